//! What the process that holds a folder of state tells the others about itself.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::Address;
use crate::exit::{Exit, Result};
use crate::home;

const FILE: &str = "address.json";
/// Windows takes two seconds to refuse a connection, and an ended process must not seem suspended.
const PING_TIMEOUT: Duration = Duration::from_secs(if cfg!(windows) { 4 } else { 1 });
/// Several short waits, because one long one would run out while this process is suspended too.
const PINGS: usize = 4;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub pid: u32,
    /// Whether it is `touchpaper host`, which runs until it is stopped.
    pub is_host: bool,
    /// A loopback port on which it closes every connection at once.
    ping_port: u16,
    /// `None` while it starts.
    #[serde(flatten)]
    pub address: Option<Address>,
}

impl Holder {
    /// Pings have a thread of their own, so a busy process is never taken for a suspended one.
    pub fn this_process(is_host: bool) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let ping_port = listener.local_addr()?.port();
        std::thread::Builder::new().spawn(move || {
            for _ in listener.incoming().filter(Result::is_err) {
                std::thread::sleep(PING_TIMEOUT / 10);
            }
        })?;
        Ok(Self { pid: std::process::id(), is_host, ping_port, address: None })
    }

    pub fn publish(&self, folder: &Path) -> Result {
        home::write_private(&folder.join(FILE), serde_json::json!(self).to_string())
    }

    pub fn withdraw(folder: &Path) {
        drop(std::fs::remove_file(folder.join(FILE)));
    }

    /// `None` if no process runs the folder's service. Fails if one holds it and is suspended.
    pub async fn of(folder: &Path) -> Result<Option<Self>> {
        let published = std::fs::read(folder.join(FILE)).unwrap_or_default();
        let Ok(holder) = serde_json::from_slice::<Self>(&published) else { return Ok(None) };
        for _ in 0..PINGS {
            match tokio::time::timeout(PING_TIMEOUT, holder.ping()).await {
                Ok(Ok(_)) => return Ok(Some(holder)),
                // A process that was killed has left the file behind.
                Ok(Err(_)) => return Ok(None),
                Err(_) => {}
            }
        }
        let (pid, folder) = (holder.pid, folder.display());
        let advice = match cfg!(windows) {
            true => format!("End it with `taskkill /F /PID {pid}`. That loses nothing."),
            false => format!(
                "Resume it with `fg` or `kill -CONT {pid}`, or end it with `kill -9 {pid}`. Either loses nothing."
            ),
        };
        let message = format!("The touchpaper process {pid} holds {folder}, and is suspended.");
        Err(Exit::failed("StateInUse", message, advice))
    }

    async fn ping(&self) -> std::io::Result<usize> {
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.ping_port)).await?.read(&mut [0]).await
    }
}

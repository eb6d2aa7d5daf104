//! `touchpaper host`

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use touchpaper_cluster::Failure;
use touchpaper_operations::{API_PREFIX, setting};

use crate::cli::{Common, KEY_VARIABLE};
use crate::exit::{Exit, Result};
use crate::local::{self, Duty, Holder, Joined, Local, Options, keys, server};
use crate::show;

const TAKEOVER_PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// The API's port; 0 takes any
    #[arg(long, value_name = "N", default_value_t = 7072)]
    port: u16,
    /// The address to listen on [default: 127.0.0.1, or 0.0.0.0 with a certificate]
    #[arg(long, value_name = "IP", requires = "certificate")]
    listen: Option<IpAddr>,
    /// Serve HTTPS, to other machines too, with this PEM certificate and its chain
    #[arg(long, value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// The certificate's private key [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "certificate")]
    certificate_key: Option<PathBuf>,
}

/// Where other machines reach the API.
struct Public {
    listener: TcpListener,
    tls: TlsAcceptor,
    url: String,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    check_usage(common)?;
    let mut interrupted = std::pin::pin!(local::interrupted());
    let mut options = Options::new(common, Duty::Host)?;
    let public = args.public(common).await?;
    match public {
        // Its callers are not only its owner, so it gets no vault by default.
        Some(_) => options.settings = common.settings(),
        None => options.port = args.port,
    }
    let mut local = tokio::select! {
        started = start(&options) => started?,
        () = &mut interrupted => return Ok(()),
    };
    let mut servers = JoinSet::new();
    let url = public.map_or(local.address.url.clone(), |Public { listener, tls, url }| {
        servers.spawn(server::run(listener, Some(tls), local.front.clone()));
        url
    });
    let ended = match announce(&url, &options, common) {
        Err(exit) => Err(exit),
        Ok(()) => tokio::select! {
            () = interrupted => Ok(()),
            exit = local.broken() => Err(exit),
        },
    };
    local.stop().await;
    show::note("Stopped. No ttl or schedule is enforced until it runs again.");
    ended
}

/// `TOUCHPAPER_SERVER` is no obstacle: it may well name this very host.
fn check_usage(common: &Common) -> Result {
    if common.sandbox || common.server.is_some() {
        let message = "`host` runs the service on this machine, against real Azure.";
        let advice = "Leave out --sandbox and --server. `touchpaper sandbox` does the same on simulated Azure.";
        return Err(Exit::bad_input("NotForHost", message, advice));
    }
    if common.key != std::env::var(KEY_VARIABLE).ok() {
        let message = "Every user of this machine could read a key that is on the command line.";
        let advice = format!("Leave out --key. The host makes its own, or takes {KEY_VARIABLE}.");
        return Err(Exit::bad_input("NotForHost", message, advice));
    }
    Ok(common.settings().identity().map(drop)?)
}

impl Args {
    async fn public(&self, common: &Common) -> Result<Option<Public>> {
        let Some(certificate) = &self.certificate else { return Ok(None) };
        let tls = server::tls(certificate, self.certificate_key.as_ref().unwrap_or(certificate))?;
        if common.settings().subscriptions().is_empty() {
            let message = "It is not set, and other machines could call this host.";
            let advice = "List the subscriptions that callers may use, with commas between.";
            return Err(Failure::invalid(setting::SUBSCRIPTIONS, message, advice).into());
        }
        let address = self.listen.unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        let (listener, port) = server::listen(SocketAddr::new(address, self.port)).await?;
        Ok(Some(Public {
            listener,
            tls,
            url: format!("https://{}", SocketAddr::new(address, port)),
        }))
    }
}

/// A command that runs the service for itself is left to end first.
async fn start(options: &Options) -> Result<Box<Local>> {
    let mut awaited = None;
    loop {
        if let Joined::Started(local) = local::join(options).await? {
            return Ok(local);
        }
        match Holder::of(&options.folder).await? {
            Some(Holder { is_host: true, pid, .. }) => {
                let message = format!(
                    "The process {pid} is already the host of {}.",
                    options.folder.display()
                );
                let advice = "Use that one, or give this one its own TOUCHPAPER_HOME.";
                return Err(Exit::failed("StateInUse", message, advice));
            }
            Some(Holder { pid, .. }) if awaited.replace(pid) != Some(pid) => {
                show::note(format!("Waiting for the touchpaper process {pid} to end."));
            }
            _ => tokio::time::sleep(TAKEOVER_PAUSE).await,
        }
    }
}

/// It never shows the key, because a service's output goes to a log.
fn announce(url: &str, options: &Options, common: &Common) -> Result {
    let key_file = keys::api_key_file(&options.folder, &options.settings);
    let page = format!("{url}{API_PREFIX}/fleet");
    match common.json {
        true => show::data(json!({"url": url, "keyFile": key_file, "page": page})),
        false => show::data(url),
    }
    let place = key_file.map_or(KEY_VARIABLE.to_owned(), |path| path.display().to_string());
    show::note(format!(
        "Other commands with this TOUCHPAPER_HOME now use this host. Its key is in {place}.\n\
         `touchpaper page` prints a link to its fleet page.\nIts state is in {}. Ctrl-C or SIGTERM stops it.",
        options.folder.display()
    ));
    show::check_output()
}

//! Where the outside programs and the public data are, and how a test runs a program or a server.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use touchpaper_azure::{Network, NetworkOptions, Seams, SystemClock};

/// Only a broken server takes this long, however busy the machine.
pub const PATIENCE: Duration = Duration::from_secs(180);

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// An installed program or folder, such as `bicep/bin/bicep`.
pub fn tool(path: &str) -> PathBuf {
    let judges =
        std::env::var_os("TOUCHPAPER_JUDGES").expect("start the suite with tests/conformance/run");
    let path = Path::new(&judges).join(path);
    assert!(
        path.exists(),
        "{} is missing: delete its folder and run tests/conformance/run",
        path.display()
    );
    path
}

/// A command that inherits no credential, proxy or setting from whoever runs the suite.
pub fn isolated(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").stdin(Stdio::null());
    command
}

/// The Python that has Microsoft's SDK.
pub fn python() -> Command {
    isolated(tool("python/bin/python"))
}

/// The product's real transport, kept to this machine and trusting one authority.
pub fn loopback(ca_pem: &str) -> Seams {
    let clock = Arc::new(SystemClock);
    let options = NetworkOptions {
        proxy: None,
        only_roots_pem: Some(ca_pem.to_owned()),
        more_roots_pem: None,
        loopback_only: true,
        clock: clock.clone(),
    };
    Seams { transport: Arc::new(Network::new(options).unwrap()), clock }
}

/// Every file below a folder, in order.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut files: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect();
    files.sort();
    files
}

/// A program that has ended.
#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Finished {
    let output =
        command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
    Finished {
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Finished {
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn assert_succeeded(&self) -> &Self {
        assert_eq!(self.status, Some(0), "{}", self.output());
        self
    }

    /// The reason is required, so that a judge that merely crashed does not count as a refusal.
    #[track_caller]
    pub fn assert_failed_with(&self, reason: &str) -> &Self {
        assert_ne!(self.status, Some(0), "{}", self.output());
        assert!(self.output().contains(reason), "no {reason:?} in:\n{}", self.output());
        self
    }
}

/// Distinct loopback ports that nothing listens on.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

/// A server process, killed on drop. A failing test prints the end of its log.
pub struct Server {
    process: Child,
    log: NamedTempFile,
}

impl Server {
    /// Returns once the server accepts connections on the loopback port.
    pub fn start(command: &mut Command, port: u16) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = File::options().append(true).open(log.path()).unwrap();
        let process = command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        let mut server = Self { process, log };
        server.wait_until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
        server
    }

    pub fn wait_until(&mut self, mut ready: impl FnMut() -> bool) {
        let started = Instant::now();
        while !ready() {
            assert_eq!(self.process.try_wait().unwrap(), None, "the server exited");
            assert!(started.elapsed() < PATIENCE, "the server did not come up");
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Either call fails only when the process has already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.log.path()).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "end of a server's log:\n{}",
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}

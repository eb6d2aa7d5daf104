//! The custom handler's process. `touchpaper-app`, which is deployed, is this and nothing else, so
//! this crate must not depend on the sandbox, the embedded host or the command line.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use touchpaper_azure::Seams;
use touchpaper_cluster::Failure;
use touchpaper_operations::{ANY_VAULT, App, Settings, setting};
use tracing_subscriber::EnvFilter;

/// The same in two programs only if they were built from the same sources.
pub const BUILD: &str =
    concat!("touchpaper-app ", env!("CARGO_PKG_VERSION"), ", of sources ", env!("SOURCES_DIGEST"));
/// The log filter for a process that works unwatched.
pub const SERVICE_LOG: &str = "warn,touchpaper=info";
const PORT: &str = "FUNCTIONS_CUSTOMHANDLER_PORT";

pub enum Error {
    Settings(Vec<Failure>),
    Network(touchpaper_azure::Error),
    /// A sentence that says why the port cannot be used.
    Port(String),
}

/// `TOUCHPAPER_LOG`, or else the default.
pub fn log_filter(default: &str) -> EnvFilter {
    EnvFilter::try_from_env("TOUCHPAPER_LOG").unwrap_or_else(|_| EnvFilter::new(default))
}

/// Sets the process's logger, and answers the Functions host until the process is ended.
pub async fn run() -> Result<(), Error> {
    // A line of JSON on stdout for each event. The Functions host takes all of stderr for errors.
    let lines = tracing_subscriber::fmt().json().flatten_event(true).with_current_span(false);
    lines.with_env_filter(log_filter(SERVICE_LOG)).init();

    let settings = Settings::from_environment();
    let authorities = settings.cloud_authorities().map_err(|it| Error::Settings(vec![it]))?;
    let seams = Seams::system(authorities).map_err(Error::Network)?;
    let (app, port) = configure(&settings, seams).map_err(Error::Settings)?;
    let unusable =
        |error| Error::Port(format!("Cannot listen on port {port} of 127.0.0.1: {error}."));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unusable)?;
    // Nagle's algorithm would delay each small reply. The Functions host times its own calls.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    axum::serve(listener, touchpaper_handlers::router(Arc::new(app))).await.map_err(unusable)
}

/// The app and its port, or every problem with the settings.
fn configure(settings: &Settings, seams: Seams) -> Result<(App, u16), Vec<Failure>> {
    let port = settings.get(PORT).and_then(|port| port.parse().ok()).ok_or_else(|| {
        Failure::invalid(
            PORT,
            "It is not set to a port.",
            "The Functions host sets it: start the app with `func start`.",
        )
    });
    let unbounded = settings.subscriptions().is_empty().then(|| {
        Failure::invalid(
            setting::SUBSCRIPTIONS,
            "It is not set.",
            "List the subscriptions that callers may use, with commas between.",
        )
    });
    let unbounded = unbounded.or_else(|| {
        settings.vaults().iter().any(|vault| vault == ANY_VAULT).then(|| {
            let message = "It allows every vault, that of the sealing key too.";
            Failure::invalid(setting::VAULTS, message, "List the vaults by name.")
        })
    });
    match (App::new(settings, seams), port, unbounded) {
        (Ok(app), Ok(port), None) => Ok((app, port)),
        (app, port, unbounded) => {
            Err(app.err().into_iter().flatten().chain(unbounded).chain(port.err()).collect())
        }
    }
}

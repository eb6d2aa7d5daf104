//! Joins the product to the sandbox, from outside: no handler knows that Azure is simulated.

mod account;
mod clocks;
mod controls;
mod faults;
mod in_memory;
mod layer;
mod pace;
mod premises;
mod shortcut;
pub(crate) mod stamp;

use std::path::PathBuf;
use std::sync::Arc;

use touchpaper_azure::Clock;
use touchpaper_handlers::{FUNCTIONS, HOST_JSON};
use touchpaper_host::Host;
use touchpaper_operations::{EVENTS_QUEUE, Settings, setting};
use touchpaper_sandbox::{Sandbox, StageTimes};

pub use self::account::{SUBSCRIPTION, read};
pub(crate) use self::clocks::FastClock;
pub use self::clocks::SteppedClock;
pub(crate) use self::controls::{AdvanceReply, Controls};
pub(crate) use self::faults::FaultReply;
pub use self::in_memory::InMemory;
pub use self::layer::{IMPORTED_HEADER, Layer};
pub(crate) use self::pace::Pace;
pub use self::premises::{provide, unknown_sizes};
pub(crate) use self::shortcut::Shortcut;

/// On every reply of a sandbox's API.
pub const HEADER: &str = "x-touchpaper-simulated";
pub const NOTICE: &str =
    "Sandbox: Azure is simulated. Nothing real is created, and times are simulated too.";

/// Every sandbox has the same tenant, so a bundle rendered in one installs in another.
const ACCOUNT_SEED: u64 = 1;

pub(crate) fn open_sandbox(
    state: Option<PathBuf>,
    seed: Option<u64>,
    clock: Arc<dyn Clock>,
) -> Result<Sandbox, touchpaper_sandbox::Error> {
    let sandbox = Sandbox::open(touchpaper_sandbox::Options {
        state,
        seed: Some(ACCOUNT_SEED),
        clock: Arc::new(move || clock.now()),
        times: StageTimes::default(),
    })?;
    // Inverted, so that a small seed cannot replay the account's and give an identity the app's id.
    let random = touchpaper_sandbox::random::Random::new(!seed.unwrap_or_else(rand::random));
    sandbox.change(|world| world.random = random);
    Ok(sandbox)
}

/// The embedded host, running the function app that is compiled in.
pub(crate) fn open_host(
    state: Option<PathBuf>,
    seed: Option<u64>,
    clock: Arc<dyn Clock>,
) -> Result<Host, touchpaper_host::Error> {
    let functions =
        FUNCTIONS.iter().map(|function| (function.name.to_owned(), function.definition.to_owned()));
    let app =
        touchpaper_host::App { host_json: HOST_JSON.to_owned(), functions: functions.collect() };
    let host = Host::open(
        app,
        touchpaper_host::Options { state, seed, clock: Arc::new(move || clock.now()) },
    )?;
    host.create_queue(EVENTS_QUEUE);
    Ok(host)
}

/// The settings with which the app signs in to the sandbox.
pub(crate) fn sign_in(sandbox: &Sandbox) -> Settings {
    let account = sandbox.account();
    let mut settings = Settings::default();
    settings.insert(setting::IDENTITY, "secret");
    settings.insert(setting::TENANT_ID, account.tenant_id);
    settings.insert(setting::CLIENT_ID, account.app.client_id);
    settings.insert(setting::CLIENT_SECRET, account.app.client_secret);
    settings
}

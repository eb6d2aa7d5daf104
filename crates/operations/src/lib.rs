//! What several functions share: the app's clients, requests, preflight, deployments, destroy and
//! diagnosis. It joins the engine to the blueprints.

pub mod access;
mod app;
pub mod audit;
mod blocking;
pub mod borrowing;
mod bounds;
pub mod cost;
pub mod deployments;
pub mod destroy;
pub mod diagnosis;
pub mod dns;
pub mod doctor;
pub mod failed_instances;
pub mod grants;
pub mod job;
pub mod late_writes;
pub mod limits;
pub mod machine_parts;
pub mod messages;
pub mod orphans;
mod pacing;
pub mod pending;
pub mod pools;
pub mod preflight;
pub mod probes;
pub mod registration;
pub mod requests;
mod run_command;
pub mod scripts;
pub mod setbacks;
mod settings;
pub mod surveys;
pub mod wording;

pub use app::{App, RECORDS_CONTAINER};
pub use blocking::blocking;
pub use doctor::Check;
pub use orphans::Orphan;
pub use preflight::{Subject, choice};
pub use requests::{NO_UID, Plan, invalid, read_uid};
pub use settings::{ANY_VAULT, Settings, SignIn, names as setting};

pub const API_PREFIX: &str = "/api/v1";
pub const REQUESTS_QUEUE: &str = "requests";
pub const EVENTS_QUEUE: &str = "events";

/// The queues that trigger a function.
pub fn trigger_queues() -> impl Iterator<Item = &'static str> {
    let phases = touchpaper_plan::Phase::ALL.map(|phase| phase.name());
    [REQUESTS_QUEUE]
        .into_iter()
        .chain(phases)
        .chain([touchpaper_engine::TEND_QUEUE, touchpaper_engine::WEBHOOK_QUEUE])
}

//! The requests that both entrances take, HTTP and the `requests` queue.

mod apply;
mod backup;
mod credentials;
mod destroy;
mod error;
mod extend;
mod fields;
mod install;
mod plan;
pub mod pools;
mod power;
mod proposal;
mod references;
mod repair;
mod retry;
mod revoke;
mod scale;
mod transfer;

use futures::future::BoxFuture;
use http::StatusCode;
use schemars::{Schema, SchemaGenerator};
use touchpaper_cluster::Failure;
use touchpaper_engine::{Action, Decision, Kind, Record, Request, RequestOutcome, State, Steps};
use touchpaper_plan::Step;

pub use self::apply::{apply, upgrade};
pub use self::credentials::{Credentials, Wanted, credentials};
pub use self::destroy::{destroy, read_uid};
pub use self::error::{RequestError, invalid};
pub use self::fields::Fields;
pub use self::install::{NO_UID, install};
pub(crate) use self::install::{read_file, submission};
pub use self::plan::{Plan, plan, plan_upgrade};
pub use self::power::{decide_power, power_step};
pub use self::proposal::Change;
pub use self::transfer::read_owner;
use crate::app::App;

/// The record, and whether this request changed it.
pub type RequestResult = Result<(Record, bool), RequestError>;

/// The requests that name a cluster and bring no file. Each is the route
/// `POST /clusters/{name}/VERB`, and the `action` of a message.
pub const VERBS: &[Verb] = &[
    retry::VERB,
    scale::VERB,
    power::STOP,
    power::START,
    extend::VERB,
    repair::VERB,
    backup::BACKUP,
    backup::RESTORE,
    revoke::VERB,
    transfer::VERB,
];

pub struct Verb {
    pub name: &'static str,
    /// For the OpenAPI document.
    pub summary: &'static str,
    /// The status of a request that succeeds.
    pub status: StatusCode,
    /// The schema of its fields, if it has any.
    pub fields: Option<fn(&mut SchemaGenerator) -> Schema>,
    pub run: for<'a> fn(Call<'a>) -> BoxFuture<'a, RequestResult>,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub app: &'a App,
    pub name: &'a str,
    pub fields: &'a Fields,
    pub request: &'a Request,
}

impl Call<'_> {
    async fn act(self, action: Action<'_>) -> RequestResult {
        touchpaper_cluster::check_name(self.name)?;
        result_of(self.name, self.app.engine.request(self.name, &action, self.request).await?)
    }
}

/// Starts an operation that needs a running cluster, and changes nothing that its file describes.
/// `None` if that very operation is running, as when a client has lost the first answer.
fn on_running_cluster(
    record: &Record,
    kind: Kind,
    steps: Vec<Step>,
    event: String,
) -> Result<Option<Decision>, Failure> {
    let running = &record.operation;
    let has = |step: &Step| running.steps.iter().any(|run| run.step.task == step.task);
    if record.state() == State::Updating && running.kind == kind && steps.iter().all(has) {
        return Ok(None);
    }
    record.check_idle()?;
    if !record.applied.is_installed() {
        let advice = "Retry it, apply a corrected file, or destroy the cluster.";
        return Err(Failure::new(
            "NotInstalled",
            "The cluster's install has not finished.",
            advice,
        ));
    }
    // A start that has failed may be waiting for this very repair or restore.
    let mends =
        matches!(kind, Kind::Repair | Kind::Restore) && record.operation.kind == Kind::Start;
    if record.is_switched_off() && !mends {
        return Err(Failure::new("NotRunning", "The cluster is not running.", "Start it first."));
    }
    let desired = record.unfinished().is_none().then(|| scale::without_failed_scale(record));
    let desired = desired.map(|it| (it, record.file_counts.clone()));
    Ok(Some(Decision { desired, ..Decision::new(Steps::New(kind, steps), event) }))
}

fn result_of(name: &str, outcome: RequestOutcome) -> RequestResult {
    match outcome {
        RequestOutcome::Accepted(record) => Ok((record, true)),
        RequestOutcome::Unchanged(record) => Ok((record, false)),
        RequestOutcome::Conflict(failure) => {
            Err(RequestError::Refused(StatusCode::CONFLICT, failure))
        }
        RequestOutcome::Forbidden(failure) => {
            Err(RequestError::Refused(StatusCode::FORBIDDEN, failure))
        }
        RequestOutcome::NotFound => Err(RequestError::not_found(name)),
    }
}

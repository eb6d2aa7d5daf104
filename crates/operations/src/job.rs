//! What a phase is handed: the clients, its claim on a record, and what it may change there.

use std::time::Duration;

use touchpaper_azure::{Reaction, ResourceId};
use touchpaper_blueprint::{Blueprint, Inputs};
use touchpaper_cluster::{Cluster, Failure, Secrets};
use touchpaper_engine::{Error, Kind, Level, Outcome, Scratch, StepRun, Turn};
use touchpaper_plan::{Applied, Task};

use crate::app::App;
use crate::pacing;

/// The wait between looks at work that takes seconds. It ends before the timer's next tick.
pub const SOON: Duration = Duration::from_secs(5);
/// The wait between looks at work that takes minutes. It skips one tick of the timer.
pub const LATER: Duration = Duration::from_secs(15);

/// The names of a record's sealed sets, besides the engine's `SUBMITTED`.
pub const BOOT: &str = "boot";
pub const ACCESS: &str = "access";
pub const UPLOAD: &str = "upload";
pub const AUTHORITY: &str = "authority";

pub struct Job<'a> {
    pub app: &'a App,
    pub turn: &'a mut Turn,
    /// These two are written back with the outcome.
    pub applied: Applied,
    pub scratch: Scratch,
    /// In DER, if the cluster's API has answered during this turn.
    pub served_certificate: Option<Vec<u8>>,
    /// A machine is still running a command, so its silence says nothing of the cluster yet.
    pub awaits_command: bool,
}

impl<'a> Job<'a> {
    pub fn start(app: &'a App, turn: &'a mut Turn) -> Self {
        let scratch = turn.record.running().current().map(|run| run.scratch.clone());
        let (applied, scratch) = (turn.record.applied.clone(), scratch.unwrap_or_default());
        Self { app, applied, scratch, turn, served_certificate: None, awaits_command: false }
    }

    pub fn finish(self, result: &Result<Outcome, Error>) {
        let is_done = matches!(result, Ok(Outcome::Done | Outcome::Skipped | Outcome::Then(_)));
        let mut applied = self.applied.clone();
        let mut inputs = self.inputs();
        // After an outage, a token or a certificate that a script has made may be long past new.
        if matches!(self.task(), Task::Run(_)) {
            inputs.now -= self.elapsed();
        }
        touchpaper_blueprint::of(inputs).note(self.task(), is_done, &mut applied);
        if is_done && self.kind() == Kind::Install && !applied.is_installed() {
            applied.built.insert(self.turn.step.name.clone());
        }
        let now = self.app.engine.now().unix_timestamp();
        if !matches!(result, Err(_) | Ok(Outcome::Failed(_) | Outcome::Skipped)) {
            applied.bill.enter(applied.bill.stage_after(self.task(), is_done), now);
        }
        let operation = self.turn.record.running();
        if is_done && matches!(self.task(), Task::RemoveEverything) {
            applied.bill.close(now);
        } else if is_done && operation.kind.is_planned() && operation.remaining().is_empty() {
            applied.bill.settle(now);
        }
        let served = self.served_certificate.as_deref();
        if let Some((start, end)) = served.and_then(touchpaper_blueprint::certificate_period) {
            applied.api_certificate = Some((start.unix_timestamp(), end.unix_timestamp()));
        }
        // Azure may go on refusing a token that it first saw before the role was assigned, so the
        // next try gets a new token.
        if matches!(result, Err(Error::Azure(error)) if error.reaction() == Reaction::AwaitGrant) {
            self.app.credential.forget();
        }
        (self.turn.changes.applied, self.turn.changes.scratch) =
            (Some(applied), Some(self.scratch));
    }

    /// Since the step started.
    pub fn elapsed(&self) -> Duration {
        let started = self.run().and_then(|run| run.started_at);
        started.and_then(|at| (self.app.engine.now() - at).try_into().ok()).unwrap_or_default()
    }

    pub fn next_look(&self, asked: Duration) -> Duration {
        let usual = self.blueprint().usual_time(&self.turn.step);
        pacing::next_look(asked, self.elapsed(), usual)
    }

    /// The step as it stood when the turn was claimed.
    pub fn run(&self) -> Option<&StepRun> {
        self.turn.record.running().current()
    }

    pub fn task(&self) -> &Task {
        &self.turn.step.task
    }

    /// For a task that [`Task::phase`] has sent to a function which does not do it.
    pub fn misdelivered(&self) -> Error {
        let message = format!("The step {} has reached the wrong function.", self.turn.step.name);
        Failure::new("InternalError", message, "Report this as a bug.").into()
    }

    pub fn kind(&self) -> Kind {
        self.turn.record.running().kind
    }

    pub fn uid(&self) -> &str {
        &self.turn.record.uid
    }

    pub fn subscription(&self) -> &str {
        self.turn.record.desired.subscription.as_deref().unwrap_or_default()
    }

    pub fn group(&self, name: &str) -> ResourceId {
        ResourceId::group(self.subscription(), name)
    }

    pub fn inputs(&self) -> Inputs<'_> {
        self.app.inputs(&self.turn.record.desired, self.uid(), &self.applied)
    }

    pub fn blueprint(&self) -> Box<dyn Blueprint + '_> {
        touchpaper_blueprint::of(self.inputs())
    }

    /// Makes this the desired description. It may differ only in what the file left open.
    pub fn fill_in(&mut self, cluster: Cluster) {
        self.turn.changes.distribution = Some(cluster.distribution.clone());
        self.turn.record.desired = cluster;
    }

    pub async fn open(&self, sets: &[&str]) -> Result<Secrets, Error> {
        self.app.engine.open(&self.turn.record, sets).await
    }

    pub async fn seal(&mut self, set: &str, secrets: &Secrets) -> Result<(), Error> {
        self.app.engine.keep(self.turn, set, secrets).await
    }

    /// Adds to the cluster's log.
    pub fn tell(&mut self, level: Level, message: impl Into<String>) {
        self.turn.changes.events.push((level, message.into()));
    }
}

//! What a record keeps for the work between operations: expiry, health and drift.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::serde::rfc3339;
use touchpaper_plan::{Step, Task};

use crate::events::Level;
use crate::news::News;
use crate::operation::{Kind, Operation};
use crate::record::{Record, State, later};

/// How long before its expiry a cluster's users are warned.
pub const EXPIRY_NOTICE: Duration = Duration::from_mins(30);
const INSPECT_EVERY: Duration = Duration::from_hours(1);
/// With the timer's tick of five minutes, this makes a look every ten.
const WATCH_EVERY: Duration = Duration::from_mins(6);
const UPKEEP_FAILED: &str = "UpkeepFailed";
/// How long Azure may go on listing what it has deleted.
const LISTING_LAG: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Upkeep {
    /// Written with the change that it tells of, and removed once it has been sent.
    pub outbox: VecDeque<News>,
    pub news_count: u64,
    /// The number of the last that the log and the webhook have, while the queue may not take it.
    pub told_count: u64,
    /// The expiry of which users have been warned.
    #[serde(with = "rfc3339::option")]
    pub warned_of: Option<OffsetDateTime>,
    #[serde(with = "rfc3339::option")]
    pub inspect_at: Option<OffsetDateTime>,
    /// When to next ask after the health of a cluster that repairs itself.
    #[serde(with = "rfc3339::option", skip_serializing_if = "Option::is_none")]
    pub watch_at: Option<OffsetDateTime>,
    /// The ids of our resources, as seen since the last operation ended.
    pub inventory: BTreeSet<String>,
    pub conditions: Vec<Condition>,
    pub health: Health,
    /// The schedule's boundaries up to this time have been dealt with.
    #[serde(with = "rfc3339::option")]
    pub schedule_heeded_at: Option<OffsetDateTime>,
    /// When a failed install has waited long enough for a retry.
    #[serde(with = "rfc3339::option", skip_serializing_if = "Option::is_none")]
    pub deallocate_at: Option<OffsetDateTime>,
}

/// Something that differs from what Touchpaper left, and that it does not undo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Condition {
    pub code: String,
    pub message: String,
    pub target: Option<String>,
    #[serde(with = "rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub since: OffsetDateTime,
}

/// Whether the cluster works, whatever became of its last operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// It passed its last check.
    Healthy,
    /// It answered, and did not pass.
    Degraded,
    Unreachable,
    /// It is not running, or has not been checked yet.
    #[default]
    Unknown,
}

/// What an inspection has found. It replaces what the last one did.
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    pub inventory: BTreeSet<String>,
    pub conditions: Vec<Condition>,
}

impl Record {
    /// Starts these steps in the background if upkeep is due, and says whether it has. A cluster that
    /// `is_watched` is also looked at between its inspections.
    pub(crate) fn begin_upkeep(
        &mut self,
        steps: &[Step],
        is_watched: bool,
        now: OffsetDateTime,
    ) -> bool {
        let is_due = self.inspection_at().into_iter().chain(self.watch_at()).any(|at| at <= now);
        if is_due {
            self.background = Some(Operation::new(Kind::Upkeep, steps.to_vec(), now));
            self.upkeep.watch_at = is_watched.then_some(now);
        }
        is_due
    }

    /// A step of upkeep that has failed leaves a condition until it succeeds, and the cluster's
    /// state as it was.
    pub(crate) fn note_upkeep_step(
        &mut self,
        is_skipped: bool,
        failure: Option<String>,
        now: OffsetDateTime,
    ) {
        let current = self.background.as_ref().and_then(Operation::current);
        let Some(run) = current.cloned() else { return };
        let (target, mut conditions) = (Some(run.step.name), self.upkeep.conditions.clone());
        conditions.retain(|it| it.code != UPKEEP_FAILED || it.target != target);
        let fails_again = failure.is_some() && conditions.len() < self.upkeep.conditions.len();
        if !is_skipped && !run.in_batch && !fails_again {
            self.announce_upkeep(&run.step.task, failure.as_deref(), now);
        }
        let code = UPKEEP_FAILED.to_owned();
        conditions.extend(failure.map(|message| Condition { code, message, target, since: now }));
        self.set_conditions(conditions, now);
    }

    pub(crate) fn note_inspection(&mut self, found: Inspection, now: OffsetDateTime) {
        self.upkeep.inventory = found.inventory;
        let failures = self.upkeep.conditions.iter().filter(|it| it.code == UPKEEP_FAILED);
        self.set_conditions(found.conditions.into_iter().chain(failures.cloned()).collect(), now);
    }

    fn conclude_upkeep(&mut self, now: OffsetDateTime) {
        let Some(upkeep) = self.background.take_if(|it| it.current().is_none()) else { return };
        if upkeep.steps.iter().any(|run| run.step.task == Task::Inspect) {
            self.upkeep.inspect_at = Some(later(now, INSPECT_EVERY));
            // What has failed before may no longer be needed.
            let has_run = |name: &String| upkeep.steps.iter().any(|run| run.step.name == *name);
            let mut conditions = self.upkeep.conditions.clone();
            conditions
                .retain(|it| it.code != UPKEEP_FAILED || it.target.as_ref().is_some_and(has_run));
            self.set_conditions(conditions, now);
        }
        let resize = upkeep.steps.iter().find(|run| matches!(run.step.task, Task::Resize { .. }));
        // A repair that has failed waits for the next inspection.
        let wait = if resize.is_some_and(|run| run.skipped) { INSPECT_EVERY } else { WATCH_EVERY };
        self.upkeep.watch_at = self.upkeep.watch_at.map(|_| later(now, wait));
        if resize.is_some_and(|run| !run.skipped) {
            self.upkeep.inspect_at = Some(later(now, LISTING_LAG));
            self.upkeep.inventory.clear();
        }
    }

    pub(crate) fn set_health(&mut self, health: Health, now: OffsetDateTime) {
        let before = std::mem::replace(&mut self.upkeep.health, health);
        if before == health {
            return;
        }
        let is_bad = |health| matches!(health, Health::Degraded | Health::Unreachable);
        let level = if is_bad(health) { Level::Warning } else { Level::Info };
        let message = format!("Health changed from {before:?} to {health:?}.").to_lowercase();
        self.events.add(now, level, None, &message.replacen('h', "H", 1));
        // The news of an install, a stop or a start already tells of the other changes.
        if is_bad(health) || is_bad(before) {
            self.announce("health", now);
        }
    }

    /// Follows a claim or an outcome, which may have ended the operation.
    pub(crate) fn conclude(&mut self, now: OffsetDateTime) {
        if self.background.is_some() {
            return self.conclude_upkeep(now);
        }
        if matches!(self.state(), State::Stopped | State::Destroyed) {
            self.set_health(Health::Unknown, now);
        }
        self.note_unfinished(now);
        let topic = match self.state() {
            State::Ready => "ready",
            State::Failed => "failed",
            State::Stopped => "stopped",
            State::Destroyed => "destroyed",
            _ => return,
        };
        self.announce_end(topic, now);
        // Azure may still list a machine that has just been removed. An inspection would add it to
        // the inventory and later report it missing, so the first one is delayed.
        let may_remove = matches!(
            self.operation.kind,
            Kind::Scale | Kind::Upgrade | Kind::Repair | Kind::Restore
        );
        let lag = if may_remove { LISTING_LAG } else { Duration::ZERO };
        self.upkeep.inspect_at = Some(later(now, lag));
        self.upkeep.inventory.clear();
        self.upkeep.conditions.clear();
    }

    /// Says whether it has warned. Each `extend` earns a new warning.
    pub fn warn_of_expiry(&mut self, now: OffsetDateTime) -> bool {
        let Some(expiry) =
            self.expires_at.filter(|_| self.warning_at().is_some_and(|at| at <= now))
        else {
            return false;
        };
        let minutes = (expiry - now).whole_minutes().max(0);
        let message =
            format!("The cluster expires in {minutes} minutes. `touchpaper extend` puts that off.");
        self.events.add(now, Level::Warning, None, &message);
        self.announce("expiring", now);
        self.upkeep.warned_of = Some(expiry);
        true
    }

    pub(crate) fn warning_at(&self) -> Option<OffsetDateTime> {
        let unwarned = self
            .expires_at
            .filter(|at| !self.is_destroy_requested() && self.upkeep.warned_of != Some(*at));
        unwarned.map(|at| at.saturating_sub(EXPIRY_NOTICE.try_into().unwrap_or_default()))
    }

    /// When there is next something to do that needs no call to Azure.
    pub fn chore_at(&self) -> Option<OffsetDateTime> {
        let news = self.upkeep.outbox.front().map(|news| news.time);
        let expiry = self.expires_at.filter(|_| self.state() != State::Destroying);
        let power = [self.boundary_at(), self.deallocation_at()];
        [news, self.warning_at(), expiry].into_iter().chain(power).flatten().min()
    }

    /// When to next compare the cluster with Azure. One that never came up has nothing to compare.
    pub fn inspection_at(&self) -> Option<OffsetDateTime> {
        let has_run = match self.state() {
            State::Failed => !matches!(self.operation.kind, Kind::Install | Kind::Destroy),
            state => matches!(state, State::Ready | State::Stopped),
        };
        self.upkeep
            .inspect_at
            .filter(|_| has_run && self.suspended.is_none() && self.background.is_none())
    }

    pub fn watch_at(&self) -> Option<OffsetDateTime> {
        self.upkeep.watch_at.filter(|_| self.inspection_at().is_some() && !self.is_switched_off())
    }

    /// Replaces the conditions, and logs those that come and go.
    pub(crate) fn set_conditions(&mut self, mut found: Vec<Condition>, now: OffsetDateTime) {
        let same = |a: &Condition, b: &Condition| (&a.code, &a.target) == (&b.code, &b.target);
        let before = std::mem::take(&mut self.upkeep.conditions);
        for condition in &mut found {
            match before.iter().find(|old| same(old, condition)) {
                Some(old) => condition.since = old.since,
                None => {
                    let message = format!("{}: {}", condition.code, condition.message);
                    self.events.add(now, Level::Warning, None, &message);
                    self.announce_condition(condition, now);
                }
            }
        }
        for gone in before.iter().filter(|old| !found.iter().any(|new| same(old, new))) {
            self.events.add(now, Level::Info, None, &format!("No longer so: {}", gone.message));
        }
        self.upkeep.conditions = found;
    }
}

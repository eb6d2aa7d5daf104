//! The stored truth about one cluster. Fields are only ever added, with defaults.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::serde::rfc3339;
use touchpaper_cluster::{Cluster, Failure};
use touchpaper_plan::{Access, Applied, Phase, Step, Task};

use crate::caller::Owner;
use crate::events::{Events, Level};
use crate::operation::{Kind, Operation, StepRun};
use crate::pools::Origin;
use crate::reservations::Amounts;
use crate::upkeep::Upkeep;

/// The version of the records and tombstones that this release writes.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: u32,
    pub uid: String,
    /// The last file that was accepted, with the counts of any scale since.
    pub desired: Cluster,
    /// That file's own counts, for the pools that have been scaled since.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub file_counts: BTreeMap<String, u32>,
    pub applied: Applied,
    #[serde(default)]
    pub access: Access,
    pub owner: Option<Owner>,
    /// Who may take the cluster from its owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offered_to: Option<Owner>,
    /// Who asked for the last operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// Present if a pool has made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Origin>,
    #[serde(with = "rfc3339")]
    pub created_at: OffsetDateTime,
    #[serde(with = "rfc3339::option")]
    pub expires_at: Option<OffsetDateTime>,
    /// Raised by every claim and every outcome, so older tickets and workers know they are stale.
    pub turn: u64,
    pub operation: Operation,
    /// Upkeep that runs while `operation` is at rest. It ends when a user's operation begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background: Option<Operation>,
    /// Steps that the next claim takes up in place of the running operation.
    pub pending_destroy: Option<Vec<Step>>,
    /// When a request that was no message, or the expiry, asked for the destroy.
    #[serde(default, with = "rfc3339::option", skip_serializing_if = "Option::is_none")]
    pub destroy_requested_at: Option<OffsetDateTime>,
    /// The operation that was running when the destroy was requested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupted: Option<Kind>,
    /// A failed install or upgrade, kept here while a stop, a repair or the like has its place in
    /// `operation`, so that it can still be retried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspended: Option<Operation>,
    /// The first and the most recent messages, so that each applies once.
    pub request_ids: VecDeque<String>,
    /// When the latest of those was sent, by the broker's clock.
    #[serde(default, with = "rfc3339::option", skip_serializing_if = "Option::is_none")]
    pub last_message_at: Option<OffsetDateTime>,
    /// Its sequence number, which orders those of one second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_message_number: Option<u64>,
    /// The blob that holds each sealed set of secrets.
    pub secrets: BTreeMap<String, String>,
    pub events: Events,
    #[serde(default)]
    pub upkeep: Upkeep,
    /// What each step of the operation takes of the subscription's quotas.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reservations: BTreeMap<String, Amounts>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Installing,
    Ready,
    Updating,
    Stopping,
    Stopped,
    Starting,
    Failed,
    Destroying,
    Destroyed,
}

impl State {
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Ready | Self::Stopped | Self::Failed | Self::Destroyed)
    }
}

impl Record {
    pub fn new(uid: String, cluster: Cluster, steps: Vec<Step>, now: OffsetDateTime) -> Self {
        Self {
            format: FORMAT,
            uid,
            created_at: now,
            expires_at: expiry(&cluster, now),
            desired: cluster,
            file_counts: BTreeMap::new(),
            applied: Applied::default(),
            access: Access::default(),
            background: None,
            owner: None,
            offered_to: None,
            actor: None,
            pool: None,
            turn: 0,
            operation: Operation::new(Kind::Install, steps, now),
            pending_destroy: None,
            destroy_requested_at: None,
            interrupted: None,
            suspended: None,
            request_ids: VecDeque::new(),
            last_message_at: None,
            last_message_number: None,
            secrets: BTreeMap::new(),
            events: Events::default(),
            upkeep: Upkeep::default(),
            reservations: BTreeMap::new(),
        }
    }

    pub fn state(&self) -> State {
        let operation = &self.operation;
        match (operation.kind, operation.current()) {
            _ if self.pending_destroy.is_some() => State::Destroying,
            _ if operation.failure.is_some() => State::Failed,
            (Kind::Install, Some(_)) => State::Installing,
            (Kind::Start, Some(_)) => State::Starting,
            (Kind::Stop, Some(_)) => State::Stopping,
            (Kind::Stop, None) => State::Stopped,
            (Kind::Destroy, Some(_)) => State::Destroying,
            (Kind::Destroy, None) => State::Destroyed,
            (_, Some(_)) => State::Updating,
            (_, None) => State::Ready,
        }
    }

    /// Why the cluster has failed. Stopping it does not hide that its install or upgrade did.
    pub fn failure(&self) -> Option<&Failure> {
        match self.state() {
            State::Failed => self.operation.failure.as_ref(),
            State::Stopped => self.suspended.as_ref()?.failure.as_ref(),
            _ => None,
        }
    }

    /// The operation that is running, has last run, or is a destroy about to begin.
    pub fn last_operation(&self) -> Kind {
        if self.is_destroy_requested() { Kind::Destroy } else { self.operation.kind }
    }

    /// The release that its file names, or else that it has reported.
    pub fn version(&self) -> Option<String> {
        self.desired.distribution.version().or(self.applied.version.clone())
    }

    /// What it costs an hour, and what has accrued. Each is `None` if a price in it is unknown.
    pub fn cost(&self, now: OffsetDateTime) -> (Option<f64>, Option<f64>) {
        let bill = &self.applied.bill;
        let is_counted = bill.since.is_some() || !self.applied.may_have_made_anything();
        let hourly = touchpaper_plan::hourly(&bill.items, bill.stage);
        (
            hourly.filter(|_| is_counted || self.state() == State::Destroyed),
            bill.accrued(now.unix_timestamp()).filter(|_| is_counted),
        )
    }

    /// True from the request on, even if the destroy has since failed.
    pub fn is_destroy_requested(&self) -> bool {
        self.pending_destroy.is_some() || self.operation.kind == Kind::Destroy
    }

    /// Whether some machines may be off: it is stopped, or a stop has failed, or a start before all
    /// were on.
    pub fn is_switched_off(&self) -> bool {
        let is_starting = |run: &StepRun| matches!(run.step.task, Task::Power(_));
        let was_switched = self.operation.kind == Kind::Stop
            || (self.operation.kind == Kind::Start
                && self.operation.current().is_some_and(is_starting));
        self.state() == State::Stopped || (self.state() == State::Failed && was_switched)
    }

    /// The cluster as its last file described it.
    pub fn as_submitted(&self) -> Cluster {
        Cluster { secret_versions: BTreeMap::new(), ..self.desired.with_counts(&self.file_counts) }
    }

    /// The operation that holds the turn, or that last held it.
    pub fn running(&self) -> &Operation {
        self.background.as_ref().unwrap_or(&self.operation)
    }

    pub(crate) fn running_mut(&mut self) -> &mut Operation {
        self.background.as_mut().unwrap_or(&mut self.operation)
    }

    /// The operation that the next claim would go on with, if no destroy is pending.
    fn next_operation(&self) -> Option<&Operation> {
        if self.state().is_settled() { self.background.as_ref() } else { Some(&self.operation) }
    }

    /// The phase that the next claim would run.
    pub fn next_phase(&self) -> Option<Phase> {
        match &self.pending_destroy {
            Some(steps) => Some(steps.first()?.task.phase()),
            None => Some(self.next_operation()?.current()?.step.task.phase()),
        }
    }

    /// When a ticket should next be sent, if ever.
    pub fn due(&self, now: OffsetDateTime) -> Option<OffsetDateTime> {
        self.next_phase()?;
        Some(match self.running().lease_ends_at {
            Some(end) if end > now => end,
            _ if self.pending_destroy.is_some() => now,
            _ => self.next_operation()?.next_check_at,
        })
    }

    /// The deadline of the running step. `None` until the step has started.
    pub(crate) fn deadline(&self) -> Option<OffsetDateTime> {
        let run = self.running().current()?;
        // The late call that a step is held for may start its work anew.
        let start = run.started_at?.max(self.held_until().unwrap_or(OffsetDateTime::UNIX_EPOCH));
        Some(later(start, self.desired.deadline(run.step.wait)))
    }

    /// Adds an event about the current step, unless that step is background upkeep.
    pub(crate) fn note(&mut self, now: OffsetDateTime, level: Level, message: &str) {
        if self.background.is_none() {
            let step = self.operation.current().map(|run| run.step.name.as_str());
            self.events.add(now, level, step, message);
        }
    }
}

pub(crate) fn expiry(cluster: &Cluster, now: OffsetDateTime) -> Option<OffsetDateTime> {
    OffsetDateTime::from_unix_timestamp(cluster.expiry(now.unix_timestamp())?).ok()
}

pub fn later(time: OffsetDateTime, span: Duration) -> OffsetDateTime {
    time.saturating_add(span.try_into().unwrap_or(time::Duration::MAX))
}

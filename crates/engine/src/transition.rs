//! The runner's two decisions, as pure changes to a record: claiming a turn, and settling it.

use std::time::Duration;

use time::OffsetDateTime;
use touchpaper_cluster::{Failure, Wait};
use touchpaper_plan::Phase;

use crate::events::{Level, shorten};
use crate::operation::{Kind, Operation, Scratch, Trouble};
use crate::outcome::{Changes, Error, Outcome};
use crate::record::{Record, later};
use crate::retry;
use crate::ticket::Ticket;

const MAX_ATTEMPTS: u32 = 5;

/// How long a phase may run. Rendering reads image layers and moves a whole bundle.
pub fn time_budget(phase: Phase) -> Duration {
    Duration::from_secs(if phase == Phase::RenderIgnition { 180 } else { 90 })
}

fn lease(phase: Phase) -> Duration {
    time_budget(phase) * 3
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    /// The ticket is stale. The record is unchanged.
    Dropped,
    Taken,
    /// Too many workers have died on this step.
    GaveUp,
}

impl Record {
    pub(crate) fn claim(&mut self, ticket: &Ticket, phase: Phase, now: OffsetDateTime) -> Claim {
        let leased = self.running().lease_ends_at.is_some_and(|end| end > now);
        let current = ticket.uid == self.uid && ticket.turn == self.turn;
        if !current || leased || self.next_phase() != Some(phase) {
            return Claim::Dropped;
        }
        self.make_way_for_the_user();
        if let Some(steps) = self.pending_destroy.take() {
            self.operation = Operation::new(Kind::Destroy, steps, now);
        }
        self.turn += 1;
        if self.running().attempts > 0 {
            self.note_lost_worker(now);
        }
        let operation = self.running_mut();
        if operation.attempts >= MAX_ATTEMPTS {
            operation.lease_ends_at = None;
            self.fail(workers_keep_dying(), now);
            self.conclude(now);
            return Claim::GaveUp;
        }
        operation.attempts += 1;
        operation.lease_ends_at = Some(later(now, lease(phase)));
        if let Some(run) = operation.current_mut().filter(|run| run.started_at.is_none()) {
            run.started_at = Some(now);
            self.note(now, Level::Info, "Started.");
        }
        Claim::Taken
    }

    /// Ends any upkeep if a user's operation waits. Says whether there was any to end.
    fn make_way_for_the_user(&mut self) -> bool {
        !self.state().is_settled() && self.background.take().is_some()
    }

    /// Whether a look that began at `claimed_at` is the one that the deadline allows last.
    pub(crate) fn is_last_look(&self, claimed_at: OffsetDateTime) -> bool {
        self.deadline().is_some_and(|end| claimed_at >= end)
    }

    pub(crate) fn settle(&mut self, report: &TurnResult, now: OffsetDateTime) {
        self.turn += 1;
        if self.make_way_for_the_user() {
            return;
        }
        self.commit(&report.changes, now);
        let held_until = self.held_until().filter(|until| *until > now);
        let operation = self.running_mut();
        (operation.attempts, operation.lease_ends_at) = (0, None);
        operation.next_check_at = now;
        let trouble = operation.trouble.take();
        match &report.result {
            Ok(Outcome::Done) if let Some(until) = held_until => {
                self.wait(until, Level::Warning, "a lost worker's last call to pass", now);
            }
            Ok(Outcome::Done) => self.advance(false, now),
            Ok(Outcome::Skipped) => self.advance(true, now),
            Ok(Outcome::Expand(batch)) => operation.expand(batch.clone()),
            Ok(Outcome::Then(next)) => {
                operation.insert(next);
                self.advance(false, now);
            }
            Ok(Outcome::Failed(failure)) => self.fail(failure.clone(), now),
            Ok(Outcome::CheckAgain { waiting_for, .. }) if report.last_look => {
                self.fail(self.timed_out(waiting_for), now);
            }
            Ok(Outcome::CheckAgain { after, waiting_for }) => {
                let next = later(now, *after);
                let until = self.deadline().map_or(next, |end| next.min(end));
                self.wait(until, Level::Info, waiting_for, now);
            }
            Err(error) => self.retry_or_fail(error, trouble, report, now),
        }
        self.conclude(now);
    }

    fn commit(&mut self, changes: &Changes, now: OffsetDateTime) {
        let changes = changes.clone();
        if let Some(applied) = changes.applied {
            self.applied = applied;
        }
        if let Some((run, scratch)) = self.running_mut().current_mut().zip(changes.scratch) {
            run.scratch = scratch;
        }
        if let Some(distribution) = changes.distribution {
            self.desired.distribution = distribution;
        }
        if let Some(reservations) = changes.reservations {
            self.reservations = reservations;
        }
        self.secrets.extend(changes.secrets);
        let step = self.running().current().map(|run| run.step.name.clone());
        for (level, message) in changes.events {
            self.events.add(now, level, step.as_deref(), &message);
        }
        if let Some(inspection) = changes.inspection {
            self.note_inspection(inspection, now);
        }
        if let Some(health) = changes.health {
            self.set_health(health, now);
        }
    }

    fn advance(&mut self, skipped: bool, now: OffsetDateTime) {
        self.note(now, Level::Info, if skipped { "Not needed." } else { "Done." });
        self.note_upkeep_step(skipped, None, now);
        self.leave_step(skipped, now);
    }

    fn leave_step(&mut self, skipped: bool, now: OffsetDateTime) {
        let operation = self.running_mut();
        if let Some(run) = operation.current_mut() {
            (run.ended_at, run.skipped) = (Some(now), skipped);
            (run.waiting_for, run.scratch) = (None, Scratch::default());
        }
        operation.position += 1;
        if operation.kind.is_planned() && operation.current().is_none() {
            let parts = self.operation.steps.iter().filter_map(|run| run.step.task.part());
            self.applied.reach(&self.desired, parts, now.unix_timestamp());
        }
    }

    fn wait(
        &mut self,
        until: OffsetDateTime,
        level: Level,
        waiting_for: &str,
        now: OffsetDateTime,
    ) {
        let (operation, text) = (self.running_mut(), Some(shorten(waiting_for)));
        operation.next_check_at = until;
        if let Some(run) = operation.current_mut().filter(|run| run.waiting_for != text) {
            run.waiting_for = text;
            self.note(now, level, &format!("Waiting for {waiting_for}"));
        }
    }

    fn retry_or_fail(
        &mut self,
        error: &Error,
        before: Option<Trouble>,
        report: &TurnResult,
        now: OffsetDateTime,
    ) {
        let trouble = match before {
            Some(Trouble { since, count }) => Trouble { since, count: count.saturating_add(1) },
            None => Trouble { since: now, count: 1 },
        };
        match retry::wait_after(error, trouble, report.last_look, now, report.jitter) {
            Some(wait) => {
                self.running_mut().trouble = Some(trouble);
                let code = error.failure().code;
                self.wait(
                    later(now, wait),
                    Level::Warning,
                    &format!("another try after {code}"),
                    now,
                );
            }
            None => self.fail(error.failure(), now),
        }
    }

    fn fail(&mut self, mut failure: Failure, now: OffsetDateTime) {
        failure.message = shorten(&failure.message);
        let (cause, operation) = (format!("{}: {}", failure.code, failure.message), self.running());
        let parent = operation.parent_position();
        let is_optional = operation.steps.get(parent).is_some_and(|it| it.step.task.is_optional());
        // One kind of upkeep that keeps failing must not hold up the others.
        if is_optional || self.background.is_some() {
            let operation = self.running_mut();
            operation.steps.drain(operation.position..parent);
            operation.attempts = 0;
            self.note(now, Level::Warning, &format!("Going on without it. {cause}"));
            self.note_upkeep_step(false, Some(cause), now);
            return self.leave_step(true, now);
        }
        self.note(now, Level::Error, &cause);
        let operation = self.running_mut();
        if let Some(run) = operation.current_mut() {
            (run.ended_at, run.waiting_for) = (Some(now), None);
            failure.step = Some(run.step.work().to_owned());
        }
        operation.failure = Some(failure);
    }

    fn timed_out(&self, waiting_for: &str) -> Failure {
        let wait = self.running().current().map_or(Wait::Cluster, |run| run.step.wait);
        let name = &self.desired.name;
        let allowed = humantime::format_duration(self.desired.deadline(wait));
        Failure::new(
            "DeadlineExceeded",
            format!("After {allowed}, still waiting for {waiting_for}"),
            format!(
                "Read `touchpaper logs {name}`. If it was only slow, run `touchpaper retry {name}`. To \
                 give it longer, raise `timeouts.{}` in its file, and apply that.",
                wait.name()
            ),
        )
    }
}

/// All that a worker brings back from one turn.
pub(crate) struct TurnResult {
    pub result: Result<Outcome, Error>,
    pub changes: Changes,
    pub last_look: bool,
    pub jitter: u8,
}

fn workers_keep_dying() -> Failure {
    Failure::new(
        "WorkerDied",
        format!("The step was started {MAX_ATTEMPTS} times, and its worker never reported back."),
        "Look in the function app's logs for crashes, timeouts or a lack of memory, then retry.",
    )
}

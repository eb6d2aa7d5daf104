//! The one place that turns a ticket into a turn of work: claim, run, write the outcome, nudge.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::task::Poll;

use async_trait::async_trait;
use futures::FutureExt;
use time::OffsetDateTime;
use tokio::time::timeout;
use touchpaper_cluster::{Failure, Secrets};
use touchpaper_plan::{Phase, Step};
use tracing::Instrument;

use crate::engine::{Engine, WRITE_TRIES};
use crate::outcome::{Changes, Error, Outcome};
use crate::record::{Record, State, later};
use crate::store::Stored;
use crate::ticket::Ticket;
use crate::transition::{Claim, TurnResult, time_budget};

/// A phase. It looks at Azure or the cluster, sends what is missing and reports. It never sleeps.
#[async_trait]
pub trait Work: Send + Sync {
    async fn run(&self, turn: &mut Turn) -> Result<Outcome, Error>;

    /// Whether ARM's request limits leave room for this record's next turn. If not, the ticket is
    /// dropped unclaimed, and the timer sends another.
    fn has_room_for(&self, record: &Record) -> bool;

    /// The steps that undo a write of the turn `late`, which may have come after its end. What
    /// they need to know goes into the record.
    fn repairs(&self, late: &Turn, record: &mut Record) -> Vec<Step>;
}

/// One claim on a record.
pub struct Turn {
    pub record: Record,
    pub step: Step,
    /// The step's deadline has passed: unless this look succeeds, the step fails.
    pub last_look: bool,
    pub changes: Changes,
    /// A phase sets this before a write that takes no condition and would undo later work if it
    /// arrived late. If the worker then stalls, [`Work::repairs`] are added to the operation.
    pub has_written: bool,
}

impl Engine {
    /// Seals a set of secrets, for later steps to open once this turn's outcome is written.
    pub async fn keep(&self, turn: &mut Turn, set: &str, secrets: &Secrets) -> Result<(), Error> {
        let blob = self.seal(&turn.record.uid, set, secrets).await?;
        turn.changes.secrets.insert(set.to_owned(), blob);
        Ok(())
    }

    /// An error means that the store failed. The record stays due, so the timer recovers.
    pub async fn run(&self, phase: Phase, ticket: &Ticket, work: &dyn Work) -> Result<(), Error> {
        let Some((claimed, at)) = self.claim(phase, ticket, work).await? else { return Ok(()) };
        let record = claimed.record.clone();
        let Some(step) = record.running().current().map(|run| run.step.clone()) else {
            return Ok(());
        };
        let span = tracing::info_span!(
            "turn",
            cluster = record.desired.name,
            operation = ?record.running().kind,
            step = step.name,
        );
        let last_look = record.is_last_look(self.now());
        let mut turn =
            Turn { record, step, last_look, changes: Changes::default(), has_written: false };
        async {
            let end = later(at, time_budget(phase));
            let run = timeout(time_budget(phase), self.until(end, guarded(work, &mut turn)));
            let (result, changes) = match run.await {
                Ok(Some(result)) => (result, std::mem::take(&mut turn.changes)),
                _ => (Err(Error::Busy("The phase ran past its time budget.")), Changes::default()),
            };
            let ([jitter], overran) = (self.random(), self.now() > end);
            let counted =
                self.settle(claimed, &TurnResult { result, changes, last_look, jitter }).await;
            if overran && !matches!(counted, Ok(true)) {
                self.report_late_write(&turn, work).await?;
            }
            counted.map(drop)
        }
        .instrument(span)
        .await
    }

    /// A timeout alone would let a process that was frozen make one more call when it wakes.
    async fn until<T>(&self, end: OffsetDateTime, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|context| match self.now() <= end {
            true => work.as_mut().poll(context).map(Some),
            false => Poll::Ready(None),
        })
        .await
    }

    async fn report_late_write(&self, late: &Turn, work: &dyn Work) -> Result<(), Error> {
        let report = |record: &mut Record| {
            let repairs = late.has_written.then(|| work.repairs(late, record));
            record.report_late_write(&late.step, repairs.unwrap_or_default(), self.now())
        };
        self.update(&late.record.desired.name, &late.record.uid, report).await.map(drop)
    }

    async fn claim(
        &self,
        phase: Phase,
        ticket: &Ticket,
        work: &dyn Work,
    ) -> Result<Option<(Stored, OffsetDateTime)>, Error> {
        for _ in 0..WRITE_TRIES {
            let stored = self.store.read(&ticket.cluster).await?;
            let Some(stored) = stored.filter(|it| it.record.uid == ticket.uid) else { break };
            if self.remove_if_recreated(&stored).await? {
                break;
            }
            let Stored { mut record, etag } = stored;
            let now = self.now();
            let claim = record.claim(ticket, phase, now);
            if claim == Claim::Dropped || !work.has_room_for(&record) {
                break;
            }
            if let Some(etag) = self.store.write(&record, Some(&etag), now).await? {
                return Ok((claim == Claim::Taken).then_some((Stored { record, etag }, now)));
            }
        }
        Ok(None)
    }

    /// Says whether the turn was still this worker's.
    async fn settle(&self, claimed: Stored, report: &TurnResult) -> Result<bool, Error> {
        let claim = Ticket::from(&claimed.record);
        let mut current = Some(claimed);
        for _ in 0..WRITE_TRIES {
            let Some(Stored { mut record, etag }) =
                current.filter(|c| Ticket::from(&c.record) == claim)
            else {
                tracing::warn!("outcome discarded: another worker has taken the turn");
                return Ok(false);
            };
            let (now, is_upkeep) = (self.now(), record.background.is_some());
            let position = (!is_upkeep).then_some(record.operation.position);
            record.settle(report, now);
            let written = if record.state() == State::Destroyed {
                self.store.write_tombstone(&record, now, now).await?;
                self.erase_secrets(&record.uid).await?;
                self.store.delete(&claim.cluster, &etag).await?
            } else {
                self.store.write(&record, Some(&etag), now).await?.is_some()
            };
            if written {
                log_outcome(&record, position, report);
                let moved_on = matches!(
                    report.result,
                    Ok(Outcome::Done | Outcome::Skipped | Outcome::Expand(_) | Outcome::Then(_))
                );
                let is_at_rest = record.state().is_settled();
                // Either the operation has ended, or upkeep has made way for one.
                if moved_on || is_at_rest != is_upkeep || record.pending_destroy.is_some() {
                    self.nudge(&record).await;
                }
                return Ok(true);
            }
            current = self.store.read(&claim.cluster).await?;
        }
        Err(Error::Busy("The record kept changing while an outcome was being written."))
    }
}

/// A bug in one cluster's phase must not take the other invocations with it.
async fn guarded(work: &dyn Work, turn: &mut Turn) -> Result<Outcome, Error> {
    AssertUnwindSafe(work.run(turn)).catch_unwind().await.unwrap_or_else(|_| {
        let advice = "Report this as a bug, with the function app's log.";
        Err(Failure::new("InternalError", "The phase crashed.", advice).into())
    })
}

fn log_outcome(record: &Record, position: Option<usize>, report: &TurnResult) {
    if let Err(Error::Azure(error)) = &report.result {
        tracing::warn!(
            code = error.code(),
            call = error.call,
            request_id = error.request_id,
            "call failed"
        );
    }
    let progress = position.and_then(|position| record.operation.steps.get(position));
    if let Some((started, ended)) = progress.and_then(|p| p.started_at.zip(p.ended_at)) {
        let code = record.operation.failure.as_ref().map(|failure| failure.code.as_str());
        let seconds = (ended - started).whole_seconds();
        tracing::info!(seconds, succeeded = code.is_none(), code, "step finished");
    }
}

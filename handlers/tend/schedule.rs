//! Starts or stops a cluster whose weekly schedule has passed a boundary, and stops one whose
//! install has failed and not been retried.

use time::OffsetDateTime;
use touchpaper_cluster::Power;
use touchpaper_engine::{Action, Error, Level, Record, RequestOutcome, State};
use touchpaper_operations::{App, requests};

/// Says whether an operation has begun.
pub async fn follow(app: &App, seen: &Record) -> Result<bool, Error> {
    let (name, now) = (&seen.desired.name, app.engine.now());
    let Some((power, cause)) = wanted(seen, now) else {
        return pass_boundary(app, seen, now).await;
    };
    // Asked again of the version that is written over, so that a user's request wins a race.
    let decide = |record: &Record| match wanted(record, now) {
        Some((power, cause)) => requests::decide_power(app, record, power, cause),
        None => Ok(None),
    };
    let switch = if power == Power::Off { "stop" } else { "start" };
    let asked = ("schedule", switch);
    let refusal = match app.engine.timed_request(seen, asked, &Action::Decide(&decide)).await? {
        RequestOutcome::Conflict(refusal) => refusal,
        answer => return Ok(matches!(answer, RequestOutcome::Accepted(_))),
    };
    // The work stays due, so each tick of `reconcile` asks again. The log is told once.
    let message = format!("The {switch} {cause} waits until it is possible. {}", refusal.message);
    let warn = |record: &mut Record| {
        let is_new = record.events.iter().next_back().is_none_or(|last| last.message != message);
        if is_new {
            record.events.add(now, Level::Warning, None, &message);
        }
        is_new
    };
    app.engine.update(name, &seen.uid, warn).await.map(|_| false)
}

/// The switch that is due, and the end of its sentence in the cluster's log.
fn wanted(record: &Record, now: OffsetDateTime) -> Option<(Power, &'static str)> {
    let state = record.state();
    if record.is_abandoned(now) {
        return (state == State::Failed).then_some((Power::Off, "after a day without a retry"));
    }
    let power = record.scheduled_power(now).filter(|_| !record.has_failed_preflight())?;
    let is_so = match power {
        Power::On if record.unfinished().is_some() => record.suspended.is_none(),
        Power::On => state == State::Ready,
        Power::Off => state == State::Stopped,
    };
    (!is_so).then_some((power, "by the schedule"))
}

/// For a boundary that asks for nothing.
async fn pass_boundary(app: &App, seen: &Record, now: OffsetDateTime) -> Result<bool, Error> {
    let pass = |record: &mut Record| {
        let is_due = record.operation == seen.operation && record.scheduled_power(now).is_some();
        if is_due {
            record.upkeep.schedule_heeded_at = Some(now);
        }
        is_due
    };
    if seen.scheduled_power(now).is_some() {
        app.engine.update(&seen.desired.name, &seen.uid, pass).await?;
    }
    Ok(false)
}

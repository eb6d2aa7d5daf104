//! Finds from two listings who has upkeep due and sends them tickets, so that a tick stays short
//! at any size of fleet.

mod dead_letters;

use std::time::Duration;

use touchpaper_engine::{Error, Health, later};
use touchpaper_operations::{App, orphans, wording};

/// Longer than any lease, backoff or slow start.
const STUCK_AFTER: Duration = Duration::from_mins(15);

pub async fn run(app: &App) -> Result<(), Error> {
    let (engine, now) = (&app.engine, app.engine.now());
    // This comes first, because it also restores a container that has been lost.
    if let Some(backup) = &app.backup
        && let Err(error) = engine.store.back_up(backup).await
    {
        tracing::error!(error = error.failure().message, "backup failed");
    }
    let (records, tombstones) =
        (engine.store.summaries().await?, engine.store.tombstones(None).await?);
    for record in
        records.iter().filter(|it| it.due.is_some_and(|(due, _)| later(due, STUCK_AFTER) < now))
    {
        tracing::error!(cluster = record.name, "operation is stuck");
    }
    for record in
        records.iter().filter(|it| matches!(it.health, Health::Degraded | Health::Unreachable))
    {
        let health = wording::word(record.health);
        tracing::warn!(cluster = record.name, health, "cluster is unhealthy");
    }
    // A failed install is never inspected, yet a retry needs its secrets.
    let uninspected: Vec<_> =
        records.iter().filter(|it| it.inspect_at.is_none()).cloned().collect();
    engine.send_upkeep_tickets(records, tombstones).await;
    dead_letters::drain(app).await;
    if app.webhook.is_some()
        && let Some(waiting) = engine.nudge_deliveries().await?
    {
        tracing::error!(waiting, "webhook is behind");
    }
    if is_hourly_tick(now.minute()) {
        if let Err(error) = engine.store.note_spend_of_all(now).await {
            tracing::error!(%error, "the fleet's spend was not noted");
        }
        engine.erase_orphaned_secrets().await?;
        for record in &uninspected {
            engine.reseal(&record.uid).await?;
            if record.due.is_none()
                && let Err(error) = engine.await_retry(&record.name).await
            {
                tracing::error!(cluster = record.name, %error, "a failed install was not looked at");
            }
        }
        if engine.is_rotating_keys() {
            for name in engine.store.pool_names().await? {
                engine.nudge_pool(&name).await;
            }
        }
        engine.store.forget_old_refusals(now).await?;
        orphans::report(app).await?;
    }
    Ok(())
}

/// Searches that cover everything run in the first tick of each hour, which this instance's clock
/// may put a little before it.
fn is_hourly_tick(minute: u8) -> bool {
    matches!(minute, 58.. | ..5)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_clock_that_is_two_minutes_off_does_not_skip_the_hourly_searches() {
        assert_eq!([58, 0, 2, 5, 55].map(super::is_hourly_tick), [true, true, true, false, false]);
    }
}

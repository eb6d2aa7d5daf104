//! Decides how much of each wait a sandbox really sits through.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use time::OffsetDateTime;
use tokio::sync::Notify;
use touchpaper_azure::Clock;
use touchpaper_engine::pools::PoolSummary;
use touchpaper_engine::{Listing, Summary, TombstoneSummary};
use touchpaper_operations::App;

use super::clocks::locked;
use super::{FastClock, Layer, Shortcut};

/// How often an idle sandbox looks for work that no message announced.
const IDLE_LOOK: Duration = Duration::from_millis(200);
/// The periods of the app's two timers, and of the searches that `reconcile` makes on the hour.
const CHECK_DUE_SECONDS: i64 = 10;
const RECONCILE_SECONDS: i64 = 5 * 60;
const SEARCH_SECONDS: i64 = 60 * 60;
/// Those searches only tidy up and write to the app's log, so an advance makes time for them once
/// a day and in its last hour.
const DAY_SECONDS: i64 = 24 * 60 * 60;
const WATCHED: time::Duration = time::Duration::hours(3);

pub struct Pace {
    clock: Arc<FastClock>,
    layer: Arc<Layer>,
    app: Arc<App>,
    shortcut: Arc<Shortcut>,
    speed: Option<f64>,
    advance: Mutex<Advance>,
    advance_requested: Notify,
}

struct Advance {
    /// The latest time that anyone has asked for.
    until: OffsetDateTime,
    /// Whatever was due by this time has run.
    reached: OffsetDateTime,
    /// When the advance was last extended. Faults are arranged only between advances.
    began: OffsetDateTime,
}

impl Pace {
    pub fn new(
        clock: Arc<FastClock>,
        layer: Arc<Layer>,
        app: Arc<App>,
        shortcut: Arc<Shortcut>,
        speed: Option<f64>,
    ) -> Self {
        let start = OffsetDateTime::UNIX_EPOCH;
        let advance = Mutex::new(Advance { until: start, reached: start, began: start });
        Self { clock, layer, app, shortcut, speed, advance, advance_requested: Notify::new() }
    }

    /// Where the clock is, or where it will be after the advance that is under way.
    pub fn destination(&self) -> OffsetDateTime {
        locked(&self.advance).until.max(self.clock.now().truncate_to_second())
    }

    /// Has every wait before `until` skipped, and tells whether that is over.
    pub fn advance_to(&self, until: OffsetDateTime) -> bool {
        let mut advance = locked(&self.advance);
        if until > advance.until {
            (advance.until, advance.began) = (until, self.clock.now());
        }
        self.advance_requested.notify_one();
        advance.reached >= until
    }

    /// Call it when the host has nothing left to run. It may return early, and during an advance
    /// it may go past `wake`.
    ///
    /// Without a speed, waits are skipped while a cluster has work to do. Otherwise time is real,
    /// so that a `ttl` does not run out the moment its cluster is ready.
    pub async fn wait_until(&self, wake: OffsetDateTime) {
        let now = self.clock.now();
        let until = {
            let mut advance = locked(&self.advance);
            advance.reached = now;
            advance.until
        };
        self.shortcut.set_open(until > now);
        if until > now {
            let next = if wake > now { self.next_busy_tick(now, until).await } else { None };
            let next = next.unwrap_or(wake).min(until);
            self.clock.count_as_advanced(next - now);
            return self.skip_to(next).await;
        }
        let left: Duration = (wake - now).try_into().unwrap_or_default();
        let (pause, skips) = match self.speed {
            Some(speed) => (left.div_f64(speed), true),
            None if self.is_busy().await => return self.skip_to(wake).await,
            None => (left.min(IDLE_LOOK), false),
        };
        let requested = tokio::time::timeout(pause, self.advance_requested.notified()).await;
        if skips && requested.is_err() {
            self.skip_to(wake).await;
        }
    }

    async fn skip_to(&self, time: OffsetDateTime) {
        let nothing_in_flight = self.layer.pause().await;
        if let Err(error) = self.clock.skip_to(time) {
            drop(nothing_in_flight);
            tracing::error!(%error, "the clock cannot be saved, so it runs in real time");
            let left = (time - self.clock.now()).min(time::Duration::seconds(CHECK_DUE_SECONDS));
            tokio::time::sleep(left.try_into().unwrap_or_default()).await;
        }
    }

    async fn is_busy(&self) -> bool {
        let now = self.clock.now();
        self.app.engine.store.listing().await.is_ok_and(|Listing { records, inbox, pools }| {
            records.iter().any(|record| record.due.is_some())
                || inbox.open().next().is_some()
                || pools.iter().any(|pool| pool.due_at.is_some_and(|at| at <= now))
        })
    }

    /// `None` if any tick may find something.
    async fn next_busy_tick(
        &self,
        now: OffsetDateTime,
        until: OffsetDateTime,
    ) -> Option<OffsetDateTime> {
        let store = &self.app.engine.store;
        let Listing { mut records, inbox, pools } = store.listing().await.ok()?;
        // Past its first hours, a look between inspections would find only what they find.
        if now - locked(&self.advance).began > WATCHED {
            records.iter_mut().for_each(|record| record.watch_at = None);
        }
        inbox.open().next().is_none().then_some(())?;
        next_busy_tick(&records, &pools, &store.tombstones(None).await.ok()?, now, until)
    }
}

/// The next tick at which a timer finds something due in the listings that it reads. A year has
/// three million ticks, and nearly all of them find nothing.
fn next_busy_tick(
    records: &[Summary],
    pools: &[PoolSummary],
    tombstones: &[TombstoneSummary],
    now: OffsetDateTime,
    until: OffsetDateTime,
) -> Option<OffsetDateTime> {
    let tick = |period: i64, due: OffsetDateTime| {
        let earliest = due.unix_timestamp().max(now.unix_timestamp() + 1);
        earliest + (-earliest).rem_euclid(period)
    };
    let turns =
        records.iter().map(|record| Some(record.due?.0)).chain(pools.iter().map(|it| it.due_at));
    let turns = turns.filter_map(|due| Some(tick(CHECK_DUE_SECONDS, due?)));
    let upkeep =
        (records.iter().flat_map(|record| [record.chore_at, record.inspect_at, record.watch_at]))
            .chain(tombstones.iter().map(|tombstone| tombstone.sweep_at))
            .filter_map(|due| Some(tick(RECONCILE_SECONDS, due?)));
    let search = tick(DAY_SECONDS, now).min(tick(SEARCH_SECONDS, until - time::Duration::HOUR));
    let first = turns.chain(upkeep).fold(search, i64::min);
    OffsetDateTime::from_unix_timestamp(first).ok()
}

#[cfg(test)]
mod tests {
    use touchpaper_handlers::FUNCTIONS;

    use super::*;

    /// An advance would skip the ticks of any other timer.
    #[test]
    fn the_apps_timers_are_the_two_whose_ticks_are_foreseen() {
        let schedules = FUNCTIONS.iter().filter_map(|function| {
            let definition: serde_json::Value = serde_json::from_str(function.definition).unwrap();
            Some(definition["bindings"][0]["schedule"].as_str()?.to_owned())
        });
        let mut schedules = Vec::from_iter(schedules);
        schedules.sort();
        let minutes = RECONCILE_SECONDS / 60;
        assert_eq!(
            schedules,
            [format!("*/{CHECK_DUE_SECONDS} * * * * *"), format!("0 */{minutes} * * * *")]
        );
    }
}

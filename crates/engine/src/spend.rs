//! Hourly readings of all that the clusters have cost, destroyed ones too.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use touchpaper_azure::Precondition;

use crate::outcome::Error;
use crate::overview::Overview;
use crate::store::{Store, parse};

const BLOB: &str = "spend";
const DAY: i64 = 24 * 60 * 60;
/// Of older readings, only each day's first is kept.
const HOURLY_FOR: i64 = 3 * DAY;
const KEPT_FOR: i64 = 400 * DAY;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// The total so far, by the time in Unix seconds.
    readings: BTreeMap<i64, f64>,
    /// The destroyed clusters' part of the last one.
    destroyed: f64,
}

impl Spend {
    /// Adds a reading for `now`. The first also dates the start of spending from the oldest cluster.
    pub fn read(&mut self, clusters: &[Overview], now: OffsetDateTime) {
        let start = clusters.iter().map(|it| it.created).fold(now, Ord::min);
        let live: f64 = clusters.iter().filter_map(|it| it.accrued(now)).sum();
        if self.readings.is_empty() {
            self.readings.insert(start.unix_timestamp(), self.destroyed);
        }
        // A cluster that has gone since the last tombstones were added up is in neither part.
        let last = self.readings.values().next_back().copied().unwrap_or_default();
        let (now, mut day) = (now.unix_timestamp(), None);
        self.readings.insert(now, last.max(self.destroyed + live));
        self.readings.retain(|at, _| {
            let is_first = day.replace(at / DAY) != Some(at / DAY);
            now - at < HOURLY_FOR || (is_first && now - at < KEPT_FOR)
        });
    }

    /// In Unix seconds.
    pub fn start(&self) -> Option<i64> {
        self.readings.keys().next().copied()
    }

    /// What was spent between two readings counts as spread evenly.
    pub fn between(&self, from: i64, to: i64) -> f64 {
        self.total_at(to) - self.total_at(from)
    }

    fn total_at(&self, time: i64) -> f64 {
        match (self.readings.range(..=time).next_back(), self.readings.range(time..).next()) {
            (Some((start, before)), Some((end, after))) if start < end => {
                before + (after - before) * (time - start) as f64 / (end - start) as f64
            }
            (before, after) => before.or(after).map_or(0.0, |(_, total)| *total),
        }
    }
}

impl Store {
    /// A damaged blob counts as none, because the readings are only for a chart.
    pub async fn spend(&self) -> Result<Spend, Error> {
        let blob = self.container.get(BLOB).await?;
        Ok(blob.and_then(|it| parse(BLOB, &it.bytes).ok()).unwrap_or_default())
    }

    pub async fn note_spend(&self, now: OffsetDateTime) -> Result<(), Error> {
        let (mut spend, mut clusters) = (self.spend().await?, self.fleet(now).await?.clusters);
        // A tombstone is written before its record goes, so it must be listed after the records.
        let tombstones = self.tombstones(None).await?;
        let gone = BTreeSet::from_iter(tombstones.iter().map(|it| &it.uid));
        clusters.retain(|it| !gone.contains(&it.uid));
        if spend.readings.is_empty() {
            let ends = tombstones.iter().filter(|it| it.spent > 0.0).map(|it| it.created_at);
            let start = ends.flatten().chain(clusters.iter().map(|it| it.created)).min();
            let Some(start) = start else { return Ok(()) };
            spend.readings.insert(start.unix_timestamp(), 0.0);
        }
        spend.destroyed = tombstones.iter().map(|it| it.spent).sum();
        spend.read(&clusters, now);
        self.put(BLOB, &spend, &BTreeMap::new(), Precondition::Always).await.map(drop)
    }
}

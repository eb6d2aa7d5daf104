//! Readings of all that the clusters have cost, destroyed ones too.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use touchpaper_azure::{Etag, Precondition};

use crate::engine::WRITE_TRIES;
use crate::outcome::Error;
use crate::overview::Overview;
use crate::store::{Store, parse};

const BLOB: &str = "spend";
const DAY: i64 = 24 * 60 * 60;
/// Of older readings, only each day's first is kept.
const ALL_KEPT_FOR: i64 = 3 * DAY;
const KEPT_FOR: i64 = 400 * DAY;
/// A cluster that has gone is read again for up to a day, in case a write has failed.
const REMEMBERED_FOR: i64 = 2 * DAY;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// The total so far, by the time in Unix seconds.
    readings: BTreeMap<i64, f64>,
    /// By `uid`, how much of each cluster's cost is in the total, and when it was last read.
    counted: BTreeMap<String, (f64, i64)>,
}

impl Spend {
    /// Adds what these clusters have cost since they were last read. The first reading also dates the
    /// start of spending from the oldest of them.
    pub fn read(&mut self, clusters: &[Overview], now: OffsetDateTime) {
        if self.readings.is_empty() {
            let start = clusters.iter().map(|it| it.created).fold(now, Ord::min);
            self.readings.insert(start.unix_timestamp(), 0.0);
        }
        let (last, mut total) =
            self.readings.last_key_value().map_or((0, 0.0), |it| (*it.0, *it.1));
        // Another instance's clock may be ahead.
        let time = now.unix_timestamp().max(last);
        for cluster in clusters {
            let (counted, read_at) = self.counted.entry(cluster.uid.clone()).or_default();
            let accrued = cluster.accrued(now).unwrap_or_default().max(*counted);
            (total, *counted, *read_at) = (total + accrued - *counted, accrued, time);
        }
        self.readings.insert(time, total);
    }

    /// `clusters` are all that there are, so any other has gone.
    fn tidy(&mut self, clusters: &[Overview], now: OffsetDateTime) {
        self.read(clusters, now);
        let (now, mut day) = (now.unix_timestamp(), None);
        self.counted.retain(|_, (_, read_at)| now - *read_at < REMEMBERED_FOR);
        self.readings.retain(|at, _| {
            let is_first = day.replace(at / DAY) != Some(at / DAY);
            now - at < ALL_KEPT_FOR || (is_first && now - at < KEPT_FOR)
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
    pub async fn spend(&self) -> Result<(Spend, Option<Etag>), Error> {
        let Some(blob) = self.container.get(BLOB).await? else { return Ok(Default::default()) };
        Ok((parse(BLOB, &blob.bytes).unwrap_or_default(), Some(blob.etag)))
    }

    pub async fn note_spend_of_all(&self, now: OffsetDateTime) -> Result<(), Error> {
        let clusters = self.fleet(now).await?.clusters;
        self.update_spend(|spend| {
            let is_new = !clusters.is_empty() || !spend.counted.is_empty();
            spend.tidy(&clusters, now);
            is_new
        })
        .await
    }

    /// For a cluster that has gone. It is safe to repeat for a day after the destroy.
    pub async fn note_last_spend(
        &self,
        cluster: Overview,
        now: OffsetDateTime,
    ) -> Result<(), Error> {
        let (amount, clusters) = (cluster.accrued(now).unwrap_or_default(), [cluster]);
        self.update_spend(|spend| {
            let is_new = spend.counted.get(&clusters[0].uid).map_or(0.0, |it| it.0) < amount;
            spend.read(&clusters, now);
            is_new
        })
        .await
    }

    /// `change` says whether there is anything to write.
    async fn update_spend(&self, change: impl Fn(&mut Spend) -> bool) -> Result<(), Error> {
        for _ in 0..WRITE_TRIES {
            let (mut spend, etag) = self.spend().await?;
            let condition = etag.map_or(Precondition::Absent, Precondition::Matches);
            if !change(&mut spend)
                || self.put(BLOB, &spend, &BTreeMap::new(), condition).await?.is_some()
            {
                return Ok(());
            }
        }
        Err(Error::Busy("The readings of spend kept changing."))
    }
}

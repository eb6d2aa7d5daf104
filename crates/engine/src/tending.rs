//! The slow timer's job: a ticket for every cluster and tombstone that has upkeep due.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use time::OffsetDateTime;
use touchpaper_plan::Step;

use crate::engine::{Engine, WRITE_TRIES};
use crate::outcome::Error;
use crate::record::Record;
use crate::store::Stored;
use crate::summary::Summary;
use crate::ticket::Ticket;
use crate::tombstones::TombstoneSummary;

pub const TEND_QUEUE: &str = "tend";
/// An inspection makes about six reads, and ARM allows a burst of 250.
const INSPECTIONS_PER_SUBSCRIPTION: usize = 25;
/// A look at a private cluster takes one of ARM's writes, and at a public one none.
const WATCHES_PER_SUBSCRIPTION: usize = 100;
const SWEEPS_PER_TICK: usize = 100;
const SENDS_AT_ONCE: usize = 16;

/// Chores are never held back. Inspections and sweeps go oldest first, and the rest wait a tick.
pub(crate) fn choose(
    mut records: Vec<Summary>,
    mut tombstones: Vec<TombstoneSummary>,
    now: OffsetDateTime,
) -> Vec<Ticket> {
    let is_due = |time: Option<OffsetDateTime>| time.is_some_and(|time| time <= now);
    let mut chosen = BTreeSet::new();
    let mut take = |due: fn(&Summary) -> Option<OffsetDateTime>, most: usize| {
        records.sort_by_key(due);
        let mut spent = BTreeMap::<&str, usize>::new();
        for record in records.iter().filter(|record| is_due(due(record))) {
            let spent = spent.entry(&record.subscription).or_default();
            *spent += usize::from(*spent < most && chosen.insert(record.name.clone()));
        }
    };
    take(|record| record.watch_at, WATCHES_PER_SUBSCRIPTION);
    take(|record| record.inspect_at, INSPECTIONS_PER_SUBSCRIPTION);
    records.retain(|record| chosen.contains(&record.name) || is_due(record.chore_at));
    tombstones.retain(|tombstone| is_due(tombstone.sweep_at));
    tombstones.sort_by_key(|tombstone| tombstone.sweep_at);
    let tombstones = tombstones
        .into_iter()
        .take(SWEEPS_PER_TICK)
        .map(|tombstone| (tombstone.name, tombstone.uid, 0));
    let records = records.into_iter().map(|record| (record.name, record.uid, record.turn));
    records.chain(tombstones).map(|(cluster, uid, turn)| Ticket::new(cluster, uid, turn)).collect()
}

impl Engine {
    pub async fn send_upkeep_tickets(
        &self,
        records: Vec<Summary>,
        tombstones: Vec<TombstoneSummary>,
    ) {
        let send = |ticket| async move {
            self.send(TEND_QUEUE, &ticket).await;
        };
        futures::stream::iter(choose(records, tombstones, self.now()))
            .for_each_concurrent(SENDS_AT_ONCE, send)
            .await;
    }

    /// Runs these steps in the background, if the cluster's upkeep is due.
    pub async fn begin_upkeep(
        &self,
        seen: &Record,
        steps: &[Step],
        is_watched: bool,
    ) -> Result<(), Error> {
        let begin = |record: &mut Record| {
            // The steps were chosen for the record as it was seen.
            record.turn == seen.turn && record.begin_upkeep(steps, is_watched, self.now())
        };
        if let Some(record) = self.update(&seen.desired.name, &seen.uid, begin).await? {
            self.nudge(&record).await;
        }
        Ok(())
    }

    /// Changes a record without touching its turn. `change` says whether there is anything to
    /// write, and runs again if another writer comes first. `None` once the cluster is gone.
    pub async fn update(
        &self,
        name: &str,
        uid: &str,
        change: impl Fn(&mut Record) -> bool,
    ) -> Result<Option<Record>, Error> {
        for _ in 0..WRITE_TRIES {
            let stored = self.store.read(name).await?.filter(|stored| stored.record.uid == uid);
            let Some(Stored { mut record, etag }) = stored else { return Ok(None) };
            if !change(&mut record)
                || self.store.write(&record, Some(&etag), self.now()).await?.is_some()
            {
                return Ok(Some(record));
            }
        }
        Err(Error::Busy("The record kept changing while it was being updated."))
    }
}

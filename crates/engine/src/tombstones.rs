//! What stays of a destroyed cluster: its last record, which still holds every planned name.

use std::collections::BTreeMap;
use std::time::Duration;

use time::OffsetDateTime;
use touchpaper_azure::Precondition;

use crate::outcome::Error;
use crate::record::{Record, later};
use crate::store::{Store, decode};
use crate::summary::{stamp, time_in};

const TOMBSTONES: &str = "tombstones/";
/// When, after the destroy, to look for what a stalled worker made late.
const SWEEPS: [Duration; 5] = [
    Duration::from_mins(10),
    Duration::from_hours(1),
    Duration::from_hours(6),
    Duration::from_hours(25),
    Duration::from_hours(7 * 24),
];
/// Far more than an instance's clock and the broker's can differ by.
const CLOCK_SKEW: Duration = Duration::from_hours(1);

/// A tombstone as a listing shows it.
#[derive(Clone, Debug)]
pub struct TombstoneSummary {
    pub name: String,
    pub uid: String,
    pub destroyed_at: OffsetDateTime,
    pub sweep_at: Option<OffsetDateTime>,
}

impl TombstoneSummary {
    /// Whether it is too soon for the first sweep.
    pub fn is_fresh(&self, now: OffsetDateTime) -> bool {
        now < later(self.destroyed_at, SWEEPS[0])
    }
}

impl Store {
    /// Writes the tombstone, with its next sweep after `now`. Unsent news makes it due at once.
    pub async fn write_tombstone(
        &self,
        record: &Record,
        destroyed_at: OffsetDateTime,
        now: OffsetDateTime,
    ) -> Result<(), Error> {
        let mut metadata = BTreeMap::from([("destroyed".to_owned(), stamp(destroyed_at))]);
        let sweep = SWEEPS.iter().map(|after| later(destroyed_at, *after)).find(|at| *at > now);
        let sweep = record.upkeep.outbox.front().map(|news| news.time).or(sweep);
        metadata.extend(sweep.map(|at| ("sweep".to_owned(), stamp(at))));
        let blob = format!("{TOMBSTONES}{}/{}", record.desired.name, record.uid);
        self.put(&blob, record, &metadata, Precondition::Always).await.map(drop)
    }

    /// The tombstones of one name, or of all.
    pub async fn tombstones(&self, name: Option<&str>) -> Result<Vec<TombstoneSummary>, Error> {
        let prefix = name.map_or(TOMBSTONES.to_owned(), |name| format!("{TOMBSTONES}{name}/"));
        let tombstones = self.container.list(&prefix).await?.into_iter().filter_map(|blob| {
            let (name, uid) = blob.name.strip_prefix(TOMBSTONES)?.split_once('/')?;
            Some(TombstoneSummary {
                name: name.to_owned(),
                uid: uid.to_owned(),
                destroyed_at: time_in(&blob.metadata, "destroyed")?,
                sweep_at: time_in(&blob.metadata, "sweep"),
            })
        });
        Ok(tombstones.collect())
    }

    pub async fn tombstone(&self, tombstone: &TombstoneSummary) -> Result<Option<Record>, Error> {
        let name = format!("{TOMBSTONES}{}/{}", tombstone.name, tombstone.uid);
        self.container.get(&name).await?.map(|blob| decode(&name, &blob.bytes)).transpose()
    }

    /// The tombstone with this `uid`. Without a `uid`, the latest tombstone of the name.
    pub(crate) async fn tombstone_with_uid(
        &self,
        name: &str,
        uid: Option<&str>,
    ) -> Result<Option<Record>, Error> {
        let tombstones = self.tombstones(Some(name)).await?;
        let tombstones =
            tombstones.iter().filter(|tombstone| uid.is_none_or(|uid| tombstone.uid == uid));
        match tombstones.max_by_key(|tombstone| tombstone.destroyed_at) {
            Some(tombstone) => self.tombstone(tombstone).await,
            None => Ok(None),
        }
    }

    /// The destroyed cluster of this name that has acted on a message, if one has.
    pub(crate) async fn spent_on(
        &self,
        name: &str,
        message: &String,
        sent_at: OffsetDateTime,
    ) -> Result<Option<Record>, Error> {
        // A name can have thousands of tombstones, so only those from about the time the message
        // was sent or later are read, and at least the latest one.
        let mut tombstones = self.tombstones(Some(name)).await?;
        tombstones.sort_by_key(|tombstone| std::cmp::Reverse(tombstone.destroyed_at));
        let recent =
            tombstones.iter().filter(|it| later(it.destroyed_at, CLOCK_SKEW) >= sent_at).count();
        for tombstone in tombstones.iter().take(recent.max(1)) {
            let earlier = self.tombstone(tombstone).await?;
            if earlier.as_ref().is_some_and(|earlier| earlier.request_ids.contains(message)) {
                return Ok(earlier);
            }
        }
        Ok(None)
    }

    /// The cluster of this name or, until the name is used again, the one that last had it.
    pub async fn find(&self, name: &str) -> Result<Option<Record>, Error> {
        self.find_with_uid(name, None).await
    }

    /// With a `uid`, that cluster, even if it is destroyed and another has its name.
    pub async fn find_with_uid(
        &self,
        name: &str,
        uid: Option<&str>,
    ) -> Result<Option<Record>, Error> {
        match self.read_with_uid(name, uid).await? {
            Some(stored) => Ok(Some(stored.record)),
            None => self.tombstone_with_uid(name, uid).await,
        }
    }
}

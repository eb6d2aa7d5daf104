//! What the fleet page shows of each cluster. A record repeats it in its blob's metadata, so that one
//! listing gives the whole fleet.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::serde::timestamp;
use touchpaper_azure::Listed;

use crate::operation::Kind;
use crate::outcome::Error;
use crate::record::{FORMAT, Record, State};
use crate::store::{RECORDS, Store};
use crate::upkeep::Health;

const KEY: &str = "overview";
/// A blob's metadata holds 8 KiB in all. A cluster with more tags than fit is read from its record.
const MOST_BYTES: usize = 4096;
const READS_AT_ONCE: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub uid: String,
    pub distribution: String,
    pub version: Option<String>,
    pub region: String,
    pub state: State,
    pub operation: Kind,
    /// The one that is running or has failed.
    pub step: Option<String>,
    pub health: Health,
    /// The code of its error, and of each kind of condition.
    pub codes: Vec<String>,
    pub owner: Option<String>,
    #[serde(with = "timestamp")]
    pub created: OffsetDateTime,
    #[serde(with = "timestamp::option")]
    pub expires: Option<OffsetDateTime>,
    pub pools: BTreeMap<String, u32>,
    pub tags: BTreeMap<String, String>,
    /// The pool of clusters that has made it, and the id of its claim.
    pub origin: Option<(String, Option<String>)>,
    pub hourly: Option<f64>,
    /// An amount, and the time in Unix seconds by which it had accrued.
    accrued: Option<(f64, i64)>,
}

#[derive(Default)]
pub struct Fleet {
    /// By name.
    pub clusters: Vec<Overview>,
    /// The names of the records that cannot be read.
    pub damaged: Vec<String>,
}

impl Overview {
    pub fn of(record: &Record, now: OffsetDateTime) -> Self {
        let (cluster, (hourly, accrued)) = (&record.desired, record.cost(now));
        let conditions = record.upkeep.conditions.iter().map(|it| &it.code);
        let mut codes = Vec::from_iter(
            record.failure().map(|it| &it.code).into_iter().chain(conditions).cloned(),
        );
        codes.dedup();
        let step = record.operation.current().filter(|_| record.pending_destroy.is_none());
        Self {
            name: cluster.name.clone(),
            uid: record.uid.clone(),
            distribution: cluster.distribution.name().to_owned(),
            version: record.version(),
            region: cluster.region.clone(),
            state: record.state(),
            operation: record.last_operation(),
            step: step.map(|run| run.step.name.clone()),
            health: record.upkeep.health,
            codes,
            owner: record.owner.as_ref().map(|it| it.label().to_owned()),
            created: record.created_at,
            expires: record.expires_at,
            pools: cluster.counts(),
            tags: cluster.tags.clone(),
            origin: (record.pool.clone()).map(|it| (it.name, it.claim.map(|(id, _)| id))),
            hourly,
            accrued: accrued.map(|amount| (amount, now.unix_timestamp())),
        }
    }

    /// `None` while something that was used has no price.
    pub fn accrued(&self, now: OffsetDateTime) -> Option<f64> {
        let (amount, at) = self.accrued?;
        Some(amount + self.hourly? * (now.unix_timestamp() - at).max(0) as f64 / 3600.0)
    }

    /// It names the record's format and length, so that it is not believed of a record that was edited.
    pub(crate) fn to_metadata(&self, length: usize) -> Option<(String, String)> {
        let text = BASE64_STANDARD.encode(serde_json::to_vec(self).ok()?);
        (text.len() <= MOST_BYTES).then(|| (KEY.to_owned(), format!("{FORMAT}.{length}.{text}")))
    }

    fn from_metadata(name: &str, Listed { metadata, bytes, .. }: &Listed) -> Option<Self> {
        let text = metadata.get(KEY)?.strip_prefix(&format!("{FORMAT}.{}.", (*bytes)?))?;
        let read = serde_json::from_slice(&BASE64_STANDARD.decode(text).ok()?).ok()?;
        Some(Self { name: name.to_owned(), uid: metadata.get("uid")?.clone(), ..read })
    }
}

impl Store {
    /// It reads only the records whose metadata has no overview.
    pub async fn fleet(&self, now: OffsetDateTime) -> Result<Fleet, Error> {
        let find = |blob: Listed| async move {
            let name = blob.name.strip_prefix(RECORDS).unwrap_or_default();
            if let Some(overview) = Overview::from_metadata(name, &blob) {
                return Ok(Some(Ok(overview)));
            }
            match self.read(name).await {
                Err(Error::Fatal(_)) => Ok(Some(Err(name.to_owned()))),
                stored => stored.map(|it| it.map(|it| Ok(Overview::of(&it.record, now)))),
            }
        };
        let listed = stream::iter(self.container.list(RECORDS).await?);
        let found: Vec<_> = listed.map(find).buffered(READS_AT_ONCE).try_collect().await?;
        let mut fleet = Fleet::default();
        for one in found.into_iter().flatten() {
            match one {
                Ok(overview) => fleet.clusters.push(overview),
                Err(name) => fleet.damaged.push(name),
            }
        }
        Ok(fleet)
    }
}

//! Records in Blob Storage: one blob per cluster, written only under an ETag condition.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use time::OffsetDateTime;
use touchpaper_azure::{Container, Etag, Listed, Precondition};
use touchpaper_cluster::Failure;

use crate::format_1;
use crate::inbox::Inbox;
use crate::outcome::Error;
use crate::overview::Overview;
use crate::pools::PoolSummary;
use crate::record::{FORMAT, Record};
use crate::summary::Summary;

pub(crate) const RECORDS: &str = "clusters/";

#[derive(Clone)]
pub struct Store {
    pub(crate) container: Container,
}

/// A record, and the version of it that was read.
#[derive(Clone, Debug)]
pub struct Stored {
    pub record: Record,
    pub etag: Etag,
}

/// All that the timer needs.
pub struct Listing {
    pub records: Vec<Summary>,
    pub inbox: Inbox,
    pub pools: Vec<PoolSummary>,
}

impl Store {
    pub fn new(container: Container) -> Self {
        Self { container }
    }

    /// Makes the container if it is not there.
    pub async fn prepare(&self) -> Result<(), Error> {
        Ok(self.container.create().await?)
    }

    pub async fn read(&self, name: &str) -> Result<Option<Stored>, Error> {
        let blob_name = format!("{RECORDS}{name}");
        let Some(blob) = self.container.get(&blob_name).await? else { return Ok(None) };
        Ok(Some(Stored { record: decode(&blob_name, &blob.bytes)?, etag: blob.etag }))
    }

    /// Likewise, but with a `uid` only if the record has that one.
    pub async fn read_with_uid(
        &self,
        name: &str,
        uid: Option<&str>,
    ) -> Result<Option<Stored>, Error> {
        Ok(self.read(name).await?.filter(|stored| uid.is_none_or(|uid| stored.record.uid == uid)))
    }

    /// Replaces the version `over`, or with `None` creates the record. Answers `None` if another
    /// writer came first.
    pub async fn write(
        &self,
        record: &Record,
        over: Option<&Etag>,
        now: OffsetDateTime,
    ) -> Result<Option<Etag>, Error> {
        let condition = over.cloned().map_or(Precondition::Absent, Precondition::Matches);
        let name = format!("{RECORDS}{}", record.desired.name);
        let (bytes, mut metadata) =
            (encode(&name, record)?, Summary::of(record, now).to_metadata());
        metadata.extend(Overview::of(record, now).to_metadata(bytes.len()));
        Ok(self.container.put(&name, bytes, &metadata, condition).await?)
    }

    /// Answers `false` if the record has changed since `etag`.
    pub async fn delete(&self, name: &str, etag: &Etag) -> Result<bool, Error> {
        Ok(self
            .container
            .delete(&format!("{RECORDS}{name}"), Precondition::Matches(etag.clone()))
            .await?)
    }

    /// Every record, by name.
    pub async fn summaries(&self) -> Result<Vec<Summary>, Error> {
        self.summaries_under("").await
    }

    /// Of the records whose names start so.
    pub(crate) async fn summaries_under(&self, start: &str) -> Result<Vec<Summary>, Error> {
        Ok(summaries_in(&self.container.list(&format!("{RECORDS}{start}")).await?))
    }

    /// It takes one call.
    pub async fn listing(&self) -> Result<Listing, Error> {
        let listed = self.container.list(RECORDS.trim_end_matches('/')).await?;
        let records = summaries_in(&listed);
        Ok(Listing {
            inbox: Inbox::of(&listed),
            pools: PoolSummary::all(&listed, &records),
            records,
        })
    }

    /// Of every record, even one that was restored without its metadata.
    pub async fn uids(&self) -> Result<BTreeSet<String>, Error> {
        let mut uids = BTreeSet::new();
        for blob in self.container.list(RECORDS).await? {
            let name = blob.name.strip_prefix(RECORDS).unwrap_or_default();
            let uid = match blob.metadata.get("uid") {
                Some(uid) => Some(uid.clone()),
                None => self.read(name).await?.map(|stored| stored.record.uid),
            };
            uids.extend(uid);
        }
        Ok(uids)
    }

    pub(crate) async fn put(
        &self,
        blob_name: &str,
        value: &impl Serialize,
        metadata: &BTreeMap<String, String>,
        condition: Precondition,
    ) -> Result<Option<Etag>, Error> {
        Ok(self.container.put(blob_name, encode(blob_name, value)?, metadata, condition).await?)
    }
}

fn encode(blob_name: &str, value: &impl Serialize) -> Result<Bytes, Failure> {
    serde_json::to_vec(value).map(Bytes::from).map_err(|error| {
        Failure::new("UnwritableRecord", error.to_string(), "Report this as a bug.").at(blob_name)
    })
}

fn summaries_in(listed: &[Listed]) -> Vec<Summary> {
    let summaries = listed.iter().filter_map(|blob| {
        let summary = Summary::from_metadata(blob.name.strip_prefix(RECORDS)?, &blob.metadata);
        if summary.is_none() {
            tracing::error!(blob = blob.name, "a record has lost its metadata");
        }
        summary
    });
    summaries.collect()
}

/// Refuses a later format outright: writing it back would lose what this release does not know.
pub(crate) fn decode(blob_name: &str, bytes: &[u8]) -> Result<Record, Error> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    match parse(blob_name, bytes)? {
        Versioned { format: FORMAT } => parse(blob_name, bytes),
        Versioned { format: 1 } => {
            format_1::migrate(parse(blob_name, bytes)?).map_err(|error| damaged(blob_name, &error))
        }
        Versioned { format } => Err(unreadable(
            blob_name,
            format!("It has format {format}; this release reads up to {FORMAT}."),
        )),
    }
}

pub(crate) fn parse<T: DeserializeOwned>(blob_name: &str, bytes: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(bytes).map_err(|error| damaged(blob_name, &error))
}

fn damaged(blob_name: &str, error: &serde_json::Error) -> Error {
    unreadable(blob_name, format!("The stored blob is damaged: {error}."))
}

pub(crate) fn unreadable(blob_name: &str, reason: String) -> Error {
    let advice = "Run the release that wrote it, or delete the blob, so that the service restores its backup.";
    Failure::new("UnreadableRecord", reason, advice).at(blob_name).into()
}

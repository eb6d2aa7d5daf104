//! Record sets in public and private DNS zones, written only on a condition.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Api, Arm, Deletion, ResourceId};
use crate::{Error, Etag, Precondition, Result, wire};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordSet {
    /// Ends in the record's type and its name within the zone, such as `/A/api.demo`.
    pub id: ResourceId,
    pub etag: Etag,
    pub ttl_seconds: u64,
    /// `None` for other types of record.
    pub data: Option<RecordData>,
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecordData {
    A(Vec<String>),
    Aaaa(Vec<String>),
    Cname(String),
}

/// The two kinds of zone spell the same properties differently.
struct Spelling {
    api: Api,
    ttl: &'static str,
    a: &'static str,
    aaaa: &'static str,
    cname: &'static str,
}

const PUBLIC: Spelling = Spelling {
    api: Api::Dns,
    ttl: "TTL",
    a: "ARecords",
    aaaa: "AAAARecords",
    cname: "CNAMERecord",
};
const PRIVATE: Spelling = Spelling {
    api: Api::PrivateDns,
    ttl: "ttl",
    a: "aRecords",
    aaaa: "aaaaRecords",
    cname: "cnameRecord",
};

fn spelling(id: &ResourceId) -> &'static Spelling {
    if id.api() == Ok(Api::PrivateDns) { &PRIVATE } else { &PUBLIC }
}

impl Arm {
    /// `id` is like `zone.child("A", "api.demo")`.
    pub async fn record_set(&self, id: &ResourceId) -> Result<Option<RecordSet>> {
        self.get(id, spelling(id).api).await?.as_ref().map(read).transpose()
    }

    /// All of a zone's sets of one type, such as `A`.
    pub async fn record_sets(&self, zone: &ResourceId, kind: &str) -> Result<Vec<RecordSet>> {
        let sets = self.list(&zone.join(kind), spelling(zone).api, None).await?;
        sets.iter().map(read).collect()
    }

    /// `None` if the condition failed.
    pub async fn put_record_set(
        &self,
        id: &ResourceId,
        data: &RecordData,
        ttl_seconds: u64,
        metadata: &BTreeMap<String, String>,
        condition: Precondition,
    ) -> Result<Option<RecordSet>> {
        let spelling = spelling(id);
        let each = |key: &str, addresses: &[String]| {
            addresses.iter().map(|address| json!({key: address})).collect()
        };
        let (key, records) = match data {
            RecordData::A(addresses) => (spelling.a, each("ipv4Address", addresses)),
            RecordData::Aaaa(addresses) => (spelling.aaaa, each("ipv6Address", addresses)),
            RecordData::Cname(target) => (spelling.cname, json!({"cname": target})),
        };
        let body =
            json!({"properties": {spelling.ttl: ttl_seconds, key: records, "metadata": metadata}});
        self.put(id, spelling.api, &body, condition)
            .await?
            .map(|reply| read(&reply.body))
            .transpose()
    }

    /// Deletes the set as it was seen. `false` if it has changed since.
    pub async fn delete_record_set(&self, seen: &RecordSet) -> Result<bool> {
        let deletion = self
            .delete(&seen.id, spelling(&seen.id).api, Precondition::Matches(seen.etag.clone()))
            .await?;
        Ok(deletion != Deletion::ConditionFailed)
    }
}

fn read(set: &Value) -> Result<RecordSet> {
    let id = ResourceId::new(&wire::required(set, "/id")?);
    let spelling = spelling(&id);
    let properties = set
        .get("properties")
        .ok_or_else(|| Error::unexpected("The record set has no properties."))?;
    let each = |list: &str, key: &str| {
        let records = properties.get(list)?.as_array()?;
        Some(records.iter().filter_map(|record| wire::text(record, key)).collect())
    };
    let a = each(spelling.a, "/ipv4Address").map(RecordData::A);
    let aaaa = each(spelling.aaaa, "/ipv6Address").map(RecordData::Aaaa);
    let cname =
        wire::text(properties, &format!("/{}/cname", spelling.cname)).map(RecordData::Cname);
    Ok(RecordSet {
        id,
        etag: Etag(wire::required(set, "/etag")?),
        ttl_seconds: properties.get(spelling.ttl).and_then(Value::as_u64).unwrap_or_default(),
        data: a.or(aaaa).or(cname),
        metadata: wire::text_map(properties, "/metadata"),
    })
}

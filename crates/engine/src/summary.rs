//! What a record repeats in its blob's metadata, so that one listing tells the timers who is due.

use std::collections::BTreeMap;

use time::OffsetDateTime;
use touchpaper_plan::{Load, Phase};

use crate::owners;
use crate::pools::MemberState;
use crate::record::Record;
use crate::reservations::{self, Amounts};
use crate::upkeep::Health;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub name: String,
    pub uid: String,
    pub turn: u64,
    pub subscription: String,
    pub due: Option<(OffsetDateTime, Phase)>,
    pub chore_at: Option<OffsetDateTime>,
    pub inspect_at: Option<OffsetDateTime>,
    pub watch_at: Option<OffsetDateTime>,
    pub destroy_requested: bool,
    pub health: Health,
    /// The quota that is reserved for the steps that have not started.
    pub reserved: Amounts,
    /// A digest of the owner's id. Empty for a cluster without an owner.
    pub owner: String,
    pub load: Load,
    /// The pool that has made it.
    pub pool: Option<(String, MemberState)>,
}

impl Summary {
    pub(crate) fn of(record: &Record, now: OffsetDateTime) -> Self {
        Self {
            name: record.desired.name.clone(),
            uid: record.uid.clone(),
            turn: record.turn,
            subscription: record.desired.subscription.clone().unwrap_or_default().to_lowercase(),
            due: record.due(now).zip(record.next_phase()),
            chore_at: record.chore_at(),
            inspect_at: record.inspection_at(),
            watch_at: record.watch_at(),
            destroy_requested: record.is_destroy_requested(),
            health: record.upkeep.health,
            reserved: record.open_reservation(),
            owner: owners::key(record.owner.as_ref()),
            load: record.applied.bill.load(),
            pool: record.pool.as_ref().map(|it| (it.name.clone(), MemberState::of(record))),
        }
    }

    pub(crate) fn to_metadata(&self) -> BTreeMap<String, String> {
        let entries = [
            ("uid", Some(self.uid.clone())),
            ("turn", Some(self.turn.to_string())),
            ("subscription", Some(self.subscription.clone())),
            ("due", self.due.map(|(time, _)| stamp(time))),
            ("queue", self.due.map(|(_, phase)| phase.name().to_owned())),
            ("chore", self.chore_at.map(stamp)),
            ("inspect", self.inspect_at.map(stamp)),
            ("watch", self.watch_at.map(stamp)),
            ("claim", reservations::to_text(&self.reserved)),
            ("owner", Some(self.owner.clone()).filter(|it| !it.is_empty())),
            ("cores", Some(self.load.cores.to_string())),
            ("micros", Some(self.load.micros.to_string())),
            ("pool", self.pool.as_ref().map(|(name, _)| name.clone())),
            ("member", self.pool.as_ref().and_then(|(_, state)| word(state))),
            ("health", word(self.health)),
            ("doomed", self.destroy_requested.then(|| "true".to_owned())),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }

    pub(crate) fn from_metadata(name: &str, metadata: &BTreeMap<String, String>) -> Option<Self> {
        let number = |key| metadata.get(key).and_then(|it: &String| it.parse().ok()).unwrap_or(0);
        Some(Self {
            owner: metadata.get("owner").cloned().unwrap_or_default(),
            load: Load { cores: number("cores"), micros: number("micros") },
            pool: metadata.get("pool").cloned().zip(word_in(metadata, "member")),
            health: word_in(metadata, "health").unwrap_or_default(),
            name: name.to_owned(),
            uid: metadata.get("uid")?.clone(),
            turn: metadata.get("turn")?.parse().ok()?,
            subscription: metadata.get("subscription").cloned().unwrap_or_default(),
            due: time_in(metadata, "due").zip(word_in(metadata, "queue")),
            chore_at: time_in(metadata, "chore"),
            inspect_at: time_in(metadata, "inspect"),
            watch_at: time_in(metadata, "watch"),
            reserved: metadata
                .get("claim")
                .map(|text| reservations::from_text(text))
                .unwrap_or_default(),
            destroy_requested: metadata.contains_key("doomed"),
        })
    }
}

/// The name of a variant, as it is stored.
pub(crate) fn word(value: impl serde::Serialize) -> Option<String> {
    Some(serde_json::json!(value).as_str()?.to_owned())
}

fn word_in<T: serde::de::DeserializeOwned>(
    metadata: &BTreeMap<String, String>,
    key: &str,
) -> Option<T> {
    serde_json::from_value(metadata.get(key)?.as_str().into()).ok()
}

pub(crate) fn stamp(time: OffsetDateTime) -> String {
    time.unix_timestamp().to_string()
}

pub(crate) fn time_in(metadata: &BTreeMap<String, String>, key: &str) -> Option<OffsetDateTime> {
    OffsetDateTime::from_unix_timestamp(metadata.get(key)?.parse().ok()?).ok()
}

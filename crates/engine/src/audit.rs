//! Who asked for what, and how it went. Each entry is a blob of its own that nothing removes.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use touchpaper_azure::Precondition;
use touchpaper_cluster::Failure;

use crate::caller::Caller;
use crate::engine::Engine;
use crate::events::shorten;
use crate::outcome::Error;
use crate::record::Record;
use crate::requests::{Action, Request, RequestOutcome};
use crate::store::{Store, parse};
use crate::summary::word;

const AUDIT: &str = "audit/";
const PAGE_SIZE: i32 = 100;
/// A page for one name is chosen from this many entries.
const SEARCHED: i32 = 1000;
const READS_AT_ONCE: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    #[serde(with = "time::serde::rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: OffsetDateTime,
    /// The caller's name, or `key`, `queue`, `expiry`, `schedule` or `pool`.
    pub actor: String,
    /// The object id of a caller who has signed in.
    pub actor_id: Option<String>,
    pub entrance: Entrance,
    pub action: String,
    /// Of the cluster.
    pub name: Option<String>,
    pub uid: Option<String>,
    /// Of the pool of clusters.
    pub pool: Option<String>,
    /// The request's own fields, such as `count`. A cluster file is never among them.
    pub fields: BTreeMap<String, String>,
    pub result: AuditResult,
    /// Why it was refused, or failed.
    pub code: Option<String>,
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Entrance {
    Http,
    Queue,
    Timer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuditResult {
    Accepted,
    Refused,
    /// The app met a fault, so the request may have taken effect.
    Failed,
    /// The request is under way, or its worker died.
    Unknown,
}

impl AuditEntry {
    pub fn new(caller: &Caller, entrance: Entrance, action: &str, time: OffsetDateTime) -> Self {
        Self {
            time,
            actor: caller.actor.clone(),
            actor_id: caller.ids.first().cloned(),
            entrance,
            action: action.to_owned(),
            name: None,
            uid: None,
            pool: None,
            fields: BTreeMap::new(),
            result: AuditResult::Unknown,
            code: None,
            message: None,
        }
    }

    #[must_use]
    pub fn ended(self, result: AuditResult, why: Option<&Failure>) -> Self {
        let (code, message) = why.map(|it| (it.code.clone(), shorten(&it.message))).unzip();
        Self { result, code, message, ..self }
    }
}

/// An entry's place in the log, which is newest first.
pub struct AuditKey(String);

impl AuditKey {
    fn new(time: OffsetDateTime, order: u64, unique: &[u8]) -> Self {
        let countdown = i128::from(i64::MAX) - time.unix_timestamp_nanos() / 1000;
        Self(format!("{AUDIT}{countdown}-{:016x}-{}", !order, hex::encode(unique)))
    }

    /// The same for every delivery of one message.
    pub fn of_message(sent_at: OffsetDateTime, number: Option<u64>, id: &str) -> Self {
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, id.as_bytes());
        Self::new(sent_at, number.unwrap_or_default(), digest.as_ref())
    }
}

impl Engine {
    pub fn new_audit_key(&self) -> AuditKey {
        AuditKey::new(self.clock.now(), self.audited.fetch_add(1, Relaxed), &self.random::<8>())
    }

    /// Makes a request of the service's own, such as an expiry's destroy. It is entered only if it would
    /// change the record as that was `seen`, because the timer asks again and again.
    pub async fn timed_request(
        &self,
        seen: &Record,
        (actor, verb): (&str, &str),
        action: &Action<'_>,
    ) -> Result<RequestOutcome, Error> {
        let request = Request {
            uid: Some(seen.uid.clone()),
            ..Request::new(Caller::trusted(actor), self.now())
        };
        match seen.clone().apply(action, &request, request.sent_at) {
            Ok(true) => {}
            Ok(false) => return Ok(RequestOutcome::Unchanged(seen.clone())),
            Err(failure) => return Ok(RequestOutcome::Conflict(failure)),
        }
        let name = &seen.desired.name;
        let (key, entry) = self.enter_own((actor, verb), name, &seen.uid).await?;
        let outcome = self.request(name, action, &request).await?;
        self.enter_result(&key, entry, matches!(outcome, RequestOutcome::Accepted(_))).await;
        Ok(outcome)
    }

    pub(crate) async fn enter_own(
        &self,
        (actor, verb): (&str, &str),
        name: &str,
        uid: &str,
    ) -> Result<(AuditKey, AuditEntry), Error> {
        let entry = AuditEntry::new(&Caller::trusted(actor), Entrance::Timer, verb, self.now());
        let entry = AuditEntry { name: Some(name.to_owned()), uid: Some(uid.to_owned()), ..entry };
        let key = self.new_audit_key();
        self.store.audit(&key, &entry).await?;
        Ok((key, entry))
    }

    pub(crate) async fn enter_result(&self, key: &AuditKey, entry: AuditEntry, is_accepted: bool) {
        let result = if is_accepted { AuditResult::Accepted } else { AuditResult::Refused };
        self.store.audit_result(key, &entry.ended(result, None)).await;
    }
}

impl Store {
    /// The request has taken its course, so a failure here only leaves its entry without a result.
    pub async fn audit_result(&self, key: &AuditKey, entry: &AuditEntry) {
        if let Err(error) = self.audit(key, entry).await {
            tracing::error!(%error, action = entry.action, "a request's result is missing from the audit log");
        }
    }

    /// Replaces any entry of that key. One with a result goes to the app's log too.
    pub async fn audit(&self, key: &AuditKey, entry: &AuditEntry) -> Result<(), Error> {
        let AuditEntry { actor, actor_id, action, name, pool, code, .. } = entry;
        if entry.result != AuditResult::Unknown {
            let (entrance, result) = (word(entry.entrance), word(entry.result));
            tracing::info!(
                actor,
                actorId = actor_id,
                entrance,
                action,
                name,
                pool,
                result,
                code,
                "audit"
            );
        }
        let subjects = [("cluster", name), ("pool", pool)].into_iter().filter_map(|(key, it)| {
            // Metadata takes only ASCII, and a refused request may have named anything.
            let name = it.clone().filter(|it| touchpaper_cluster::check_name(it).is_ok())?;
            Some((key.to_owned(), name))
        });
        self.put(&key.0, entry, &subjects.collect(), Precondition::Always).await.map(drop)
    }

    /// A page of the entries about the cluster or pool of that name, or of all, and where the next
    /// page starts.
    pub async fn audit_page(
        &self,
        name: Option<&str>,
        start: &str,
    ) -> Result<(Vec<AuditEntry>, Option<String>), Error> {
        let size = if name.is_some() { SEARCHED } else { PAGE_SIZE };
        let (mut listed, next) = self.container.list_page(AUDIT, start, size).await?;
        listed.retain(|blob| name.is_none_or(|name| blob.metadata.values().any(|it| it == name)));
        let read = |name: String| async move {
            self.container.get(&name).await?.map(|blob| parse(&name, &blob.bytes)).transpose()
        };
        let reads = stream::iter(listed.into_iter().map(|it| it.name)).map(read);
        let entries: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
        Ok((entries.into_iter().flatten().collect(), next))
    }
}

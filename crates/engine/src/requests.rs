//! What users ask of a cluster. A request is written to the record without touching its turn.

use std::time::Duration;

use time::OffsetDateTime;
use touchpaper_cluster::{Cluster, Secrets, Step};

use crate::caller::Caller;
use crate::engine::{Engine, WRITE_TRIES};
use crate::events::Level;
use crate::failure::Failure;
use crate::order::Decide;
use crate::outcome::Error;
use crate::record::{Kind, Record, SUBMITTED, State, later};
use crate::store::Stored;

const REMEMBERED_REQUESTS: usize = 32;
/// How long expiry leaves a failed destroy on show before it tries again.
const EXPIRY_RETRY: Duration = Duration::from_hours(1);

pub struct Request {
    /// A message's id. Over HTTP there is none: the caller sees the answer.
    pub id: Option<String>,
    pub sent_at: OffsetDateTime,
    pub caller: Caller,
}

pub struct Submission {
    pub cluster: Cluster,
    pub secrets: Secrets,
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
}

pub enum Action<'a> {
    Destroy(fn(&Cluster) -> Vec<Step>),
    /// Destroys the cluster only if its time is up in the very version that is written over.
    Expire(fn(&Cluster) -> Vec<Step>),
    Extend(Duration),
    /// Starts or resumes an operation, as decided from the very version that is written over.
    Begin(&'a Decide<'a>),
}

#[derive(Debug)]
pub enum Answer {
    Accepted(Record),
    /// It was already so.
    Unchanged(Record),
    Conflict(Failure),
    Forbidden(Failure),
    NotFound,
}

impl Record {
    fn has_seen(&self, request: &Request) -> bool {
        request.id.as_ref().is_some_and(|id| self.request_ids.contains(id))
    }

    fn remember(&mut self, request: &Request) {
        let Some(id) = &request.id else { return };
        self.request_ids.push_back(id.clone());
        self.last_message_at = self.last_message_at.max(Some(request.sent_at));
        if self.request_ids.len() > REMEMBERED_REQUESTS {
            self.request_ids.pop_front();
        }
    }

    /// Says whether the record has changed.
    pub(crate) fn apply(
        &mut self,
        action: &Action,
        request: &Request,
        now: OffsetDateTime,
    ) -> Result<bool, Box<Failure>> {
        if self.has_seen(request) {
            return Ok(false);
        }
        if request.id.is_some() && request.sent_at < self.created_at {
            return Err(too_old().into());
        }
        let event = match action {
            Action::Destroy(_) | Action::Expire(_) if self.state() == State::Destroying => {
                return Ok(false);
            }
            Action::Expire(_) if !self.has_expired(now) => return Ok(false),
            Action::Destroy(steps) | Action::Expire(steps) => {
                self.pending_destroy = Some(steps(&self.cluster));
                let expired = matches!(action, Action::Expire(_));
                if expired { "The cluster's ttl has passed." } else { "Destroy requested." }
                    .to_owned()
            }
            Action::Extend(by) => self.extend(*by, now)?,
            Action::Begin(decide) => match decide(self)? {
                Some(order) => self.begin(order, now)?,
                None => return Ok(false),
            },
        };
        self.events.add(now, Level::Info, None, &event);
        self.remember(request);
        Ok(true)
    }

    fn has_expired(&self, now: OffsetDateTime) -> bool {
        let failed_at = self.operation.current().and_then(|progress| progress.ended_at);
        let just_tried = self.operation.kind == Kind::Destroy
            && failed_at.is_some_and(|at| now < later(at, EXPIRY_RETRY));
        !just_tried && self.expires_at.is_some_and(|at| at <= now)
    }

    fn extend(&mut self, by: Duration, now: OffsetDateTime) -> Result<String, Box<Failure>> {
        if self.is_doomed() {
            return Err(being_destroyed().into());
        }
        let expires_at = self.expires_at.ok_or_else(|| {
            Failure::new(
                "NoExpiry",
                "The cluster has no ttl, so it never expires.",
                "Nothing needs doing.",
            )
        })?;
        self.expires_at = Some(later(expires_at.max(now), by));
        Ok(format!("Extended by {}.", humantime::format_duration(by)))
    }
}

impl Engine {
    /// Creates the cluster once, however often it is submitted.
    pub async fn submit(
        &self,
        submission: &Submission,
        request: &Request,
    ) -> Result<Answer, Error> {
        let name = &submission.cluster.name;
        for _ in 0..WRITE_TRIES {
            if let Some(existing) = self.store.read(name).await? {
                // Or this submission would be found identical to a record that is about to go.
                if self.remove_if_revenant(&existing).await? {
                    continue;
                }
                return self.compare(existing.record, submission, request).await;
            }
            // A message that is delivered again must not bring a destroyed cluster back.
            if let Some(earlier) = self.spent_on(name, request).await? {
                return Ok(Answer::Unchanged(earlier));
            }
            let record = self.draft(submission, request).await?;
            if self.store.write(&record, None, self.now()).await?.is_some() {
                self.nudge(&record).await;
                return Ok(Answer::Accepted(record));
            }
            self.erase_secrets(&record.uid).await?;
        }
        Err(Error::Busy("Others kept creating and destroying a cluster of this name."))
    }

    async fn spent_on(&self, name: &str, request: &Request) -> Result<Option<Record>, Error> {
        let Some(message) = &request.id else { return Ok(None) };
        self.store.spent_on(name, message, request.sent_at).await
    }

    /// Clocks differ, so a message that is delivered again can seem younger than this cluster. One
    /// that only has the same id was sent later than any that the predecessor saw.
    async fn was_for_a_predecessor(
        &self,
        record: &Record,
        request: &Request,
    ) -> Result<bool, Error> {
        let earlier = self.spent_on(&record.cluster.name, request).await?;
        Ok(earlier
            .is_some_and(|it| it.uid != record.uid && it.last_message_at >= Some(request.sent_at)))
    }

    /// A worker that stalled on a repeated message can write the record again after a destroy.
    pub(crate) async fn remove_if_revenant(&self, stored: &Stored) -> Result<bool, Error> {
        let Stored { record, etag } = stored;
        let is_new = record.turn == 0 && !record.is_doomed();
        let Some(message) = record.request_ids.front().filter(|_| is_new) else { return Ok(false) };
        let name = &record.cluster.name;
        if self.store.spent_on(name, message, record.created_at).await?.is_none() {
            return Ok(false);
        }
        if self.store.delete(name, etag).await? {
            self.erase_secrets(&record.uid).await?;
        }
        Ok(true)
    }

    async fn draft(&self, submission: &Submission, request: &Request) -> Result<Record, Error> {
        let (uid, now) = (hex::encode(self.random::<16>()), self.now());
        let mut record =
            Record::new(uid, submission.cluster.clone(), submission.steps.clone(), now);
        // A message's cluster dates from its sending, by the clock that dates later messages too.
        record.created_at = request.sent_at;
        let blob = self.seal(&record.uid, SUBMITTED, &submission.secrets).await?;
        record.secrets.insert(SUBMITTED.to_owned(), blob);
        record.owner = request.caller.identity.clone();
        record.remember(request);
        record.events.add(now, Level::Info, None, "Submitted.");
        for warning in &submission.warnings {
            record.events.add(now, Level::Warning, None, warning);
        }
        Ok(record)
    }

    async fn compare(
        &self,
        record: Record,
        submission: &Submission,
        request: &Request,
    ) -> Result<Answer, Error> {
        // First, because whether a submission is identical tells about the owner's secrets.
        if let Err(failure) = request.caller.may_control(&record) {
            return Ok(Answer::Forbidden(*failure));
        }
        if record.has_seen(request) {
            return Ok(Answer::Unchanged(record));
        }
        if record.is_doomed() {
            return Ok(Answer::Conflict(being_destroyed()));
        }
        if record.cluster == submission.cluster
            && self.open(&record, &[SUBMITTED]).await? == submission.secrets
        {
            return Ok(Answer::Unchanged(record));
        }
        Ok(Answer::Conflict(Failure::new(
            "ClusterExists",
            format!(
                "A cluster named {} exists, and was submitted with other settings.",
                record.cluster.name
            ),
            "Choose another name, or destroy that cluster first.",
        )))
    }

    pub async fn request(
        &self,
        name: &str,
        action: &Action<'_>,
        request: &Request,
    ) -> Result<Answer, Error> {
        for _ in 0..WRITE_TRIES {
            let Some(Stored { mut record, etag }) = self.store.read(name).await? else {
                return Ok(match (self.store.last_tombstone(name).await?, action) {
                    (Some(last), Action::Destroy(_) | Action::Expire(_)) => Answer::Unchanged(last),
                    _ => Answer::NotFound,
                });
            };
            if let Err(failure) = request.caller.may_control(&record) {
                return Ok(Answer::Forbidden(*failure));
            }
            let now = self.now();
            match record.apply(action, request, now) {
                Err(failure) => return Ok(Answer::Conflict(*failure)),
                Ok(false) => return Ok(Answer::Unchanged(record)),
                Ok(true) if self.was_for_a_predecessor(&record, request).await? => {
                    return Ok(Answer::Conflict(too_old()));
                }
                Ok(true) if self.store.write(&record, Some(&etag), now).await?.is_some() => {
                    self.nudge(&record).await;
                    return Ok(Answer::Accepted(record));
                }
                Ok(true) => {}
            }
        }
        Err(Error::Busy("The record kept changing while the request was being written."))
    }
}

pub(crate) fn being_destroyed() -> Failure {
    let advice = "Wait until it is destroyed. If its destroy has failed, destroy it again.";
    Failure::new("BeingDestroyed", "A destroy of this cluster has been requested.", advice)
}

fn too_old() -> Failure {
    let message = "The request was sent before this cluster was created.";
    Failure::new("RequestTooOld", message, "Send it again if you mean this cluster.")
}

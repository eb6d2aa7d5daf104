//! What users ask of a cluster. A request is written to the record without touching its turn.

use std::time::Duration;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use touchpaper_cluster::{Failure, ServiceLimits, limits};
use touchpaper_plan::Step;

use crate::caller::Caller;
use crate::decision::Decide;
use crate::engine::{Engine, WRITE_TRIES};
use crate::messages::too_old;
use crate::operation::Kind;
use crate::outcome::Error;
use crate::record::{Record, State, later};
use crate::store::Stored;

/// How long expiry waits before it retries a failed destroy, so that users can see the error.
const EXPIRY_RETRY: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Request {
    /// A message's id. Over HTTP there is none: the caller sees the answer.
    pub id: Option<String>,
    /// A message's sequence number in its queue.
    pub number: Option<u64>,
    pub sent_at: OffsetDateTime,
    pub caller: Caller,
    /// Confines the request to one of the clusters that have had the name.
    pub uid: Option<String>,
}

impl Request {
    /// A request that does not come from the queue, and so has no id or sequence number.
    pub fn new(caller: Caller, now: OffsetDateTime) -> Self {
        Self { id: None, number: None, sent_at: now, caller, uid: None }
    }
}

pub enum Action<'a> {
    Destroy(fn() -> Vec<Step>),
    /// Destroys the cluster only if its time is up in the very version that is written over.
    Expire(fn() -> Vec<Step>),
    Extend(Duration),
    /// Later or earlier than the present expiry.
    ExpireAt(OffsetDateTime),
    /// Decides from the version of the record that is then written over, so that no other write can
    /// come between the decision and its effect.
    Decide(&'a Decide<'a>),
}

#[derive(Debug)]
pub enum RequestOutcome {
    Accepted(Record),
    /// It was already so.
    Unchanged(Record),
    Conflict(Failure),
    Forbidden(Failure),
    NotFound,
}

impl Record {
    /// Says whether the record has changed.
    pub(crate) fn apply(
        &mut self,
        action: &Action,
        request: &Request,
        now: OffsetDateTime,
    ) -> Result<bool, Failure> {
        if self.has_seen(request) {
            return Ok(false);
        }
        if self.is_newer_than(request) {
            return Err(too_old());
        }
        let actor = &request.caller.actor;
        let event = match action {
            Action::Destroy(_) | Action::Expire(_) if self.state() == State::Destroying => {
                return Ok(false);
            }
            Action::Expire(_) if !self.has_expired(now) => return Ok(false),
            Action::Destroy(_) | Action::Expire(_) if self.desired.protect => {
                return Err(protected(&self.desired.name));
            }
            Action::Destroy(steps) | Action::Expire(steps) => {
                let running = (!self.state().is_settled()).then_some(self.operation.kind);
                self.interrupted = self.interrupted.or(running);
                self.suspended = None;
                if request.number.is_none() && !self.is_destroy_requested() {
                    self.destroy_requested_at = Some(now.truncate_to_second());
                }
                if !self.is_destroy_requested() {
                    self.actor = Some(actor.clone());
                }
                self.pending_destroy = Some(steps());
                let expired = matches!(action, Action::Expire(_));
                if expired { "The cluster's ttl has passed." } else { "Destroy requested." }
                    .to_owned()
            }
            Action::Extend(by) => self.extend(*by, now)?,
            Action::ExpireAt(at) => self.expire_at(*at, now)?,
            Action::Decide(decide) => match decide(self)? {
                Some(decision) => self.decide(decision, actor, now)?,
                // A repeat of the message must change nothing either, whatever has come between.
                None => {
                    self.remember(request);
                    return Ok(request.id.is_some());
                }
            },
        };
        self.events.add_request(now, Some(actor), &event);
        self.remember(request);
        Ok(true)
    }

    fn has_expired(&self, now: OffsetDateTime) -> bool {
        let failed_at = self.operation.current().and_then(|progress| progress.ended_at);
        let just_tried = self.operation.kind == Kind::Destroy
            && failed_at.is_some_and(|at| now < later(at, EXPIRY_RETRY));
        !just_tried && self.expires_at.is_some_and(|at| at <= now)
    }

    fn expire_at(&mut self, at: OffsetDateTime, now: OffsetDateTime) -> Result<String, Failure> {
        if self.is_destroy_requested() {
            return Err(being_destroyed());
        } else if self.desired.protect {
            return Err(protected(&self.desired.name));
        }
        self.expires_at = Some(ahead(at, now)?);
        Ok(format!("Set the expiry to {}.", at.format(&Rfc3339).unwrap_or_default()))
    }

    /// Refuses a life that is longer than the service allows, unless it was that long `before`.
    fn check_life(
        &self,
        before: Option<OffsetDateTime>,
        limits: &ServiceLimits,
    ) -> Result<(), Failure> {
        let claim = self.pool.as_ref().and_then(|origin| origin.claim.as_ref());
        let start = claim.map_or(self.created_at.unix_timestamp(), |(_, at)| *at);
        let is_longer = before.is_some_and(|old| self.expires_at.is_none_or(|new| new > old));
        let life = self.expires_at.map(|end| end.unix_timestamp() - start);
        limits.life_problem(life).filter(|_| is_longer).map_or(Ok(()), Err)
    }

    fn extend(&mut self, by: Duration, now: OffsetDateTime) -> Result<String, Failure> {
        if self.is_destroy_requested() {
            return Err(being_destroyed());
        }
        let expires_at = self.expires_at.ok_or_else(|| {
            Failure::new(
                "NoExpiry",
                "The cluster has no ttl, so it never expires.",
                "Nothing needs doing.",
            )
        })?;
        let (left, limit) = ((expires_at.max(now) - now).unsigned_abs(), *limits::TTL.end());
        if left.saturating_add(by) > limit {
            let message =
                format!("A cluster may have at most {} days left.", limit.as_secs() / 86_400);
            let hours = limit.saturating_sub(left).as_secs() / 3600;
            let advice = match hours {
                0 => "Extend it nearer to its expiry.".to_owned(),
                _ => format!("Extend it by at most {hours}h now, and again later."),
            };
            return Err(Failure::new("TtlTooLong", message, advice).at("duration"));
        }
        self.expires_at = Some(later(expires_at.max(now), by));
        Ok(format!("Extended by {}.", humantime::format_duration(by)))
    }
}

impl Engine {
    pub async fn request(
        &self,
        name: &str,
        action: &Action<'_>,
        request: &Request,
    ) -> Result<RequestOutcome, Error> {
        for _ in 0..WRITE_TRIES {
            let uid = request.uid.as_deref();
            let Some(Stored { mut record, etag }) = self.store.read_with_uid(name, uid).await?
            else {
                if matches!(action, Action::Destroy(_)) {
                    self.store.note_empty_destroy(name, request).await?;
                }
                return Ok(match (self.store.tombstone_with_uid(name, uid).await?, action) {
                    (Some(last), Action::Destroy(_) | Action::Expire(_)) => {
                        RequestOutcome::Unchanged(last)
                    }
                    _ => RequestOutcome::NotFound,
                });
            };
            if let Err(failure) = request.caller.may_control(&record) {
                return Ok(RequestOutcome::Forbidden(failure));
            }
            if record.is_spare() && !matches!(action, Action::Destroy(_) | Action::Expire(_)) {
                return Ok(RequestOutcome::Conflict(record.not_claimed()));
            }
            if self.store.has_receipt(&record, request).await? {
                return Ok(RequestOutcome::Unchanged(record));
            }
            let now = self.now();
            let dropped = record.next_id_to_drop().filter(|_| request.id.is_some()).cloned();
            let expiry = record.expires_at;
            let applied = record.apply(action, request, now);
            if let Err(failure) = record.check_life(expiry, &self.limits)
                && applied.is_ok()
            {
                return Ok(RequestOutcome::Forbidden(failure));
            }
            match applied {
                Err(failure) => return Ok(RequestOutcome::Conflict(failure)),
                Ok(false) => return Ok(RequestOutcome::Unchanged(record)),
                Ok(true) if self.was_for_a_predecessor(&record, request).await? => {
                    return Ok(RequestOutcome::Conflict(too_old()));
                }
                Ok(true) => {}
            }
            if let Some(id) = dropped {
                self.store.keep_receipt(&record.uid, &id).await?;
            }
            if self.store.write(&record, Some(&etag), now).await?.is_some() {
                self.nudge(&record).await;
                return Ok(RequestOutcome::Accepted(record));
            }
        }
        Err(Error::Busy("The record kept changing while the request was being written."))
    }

    /// Whether an earlier cluster of this name has already applied the message. The creation time
    /// cannot tell, because clocks differ. A new message that reuses an id does not count: it was
    /// sent after the last one that the earlier cluster applied.
    async fn was_for_a_predecessor(
        &self,
        record: &Record,
        request: &Request,
    ) -> Result<bool, Error> {
        let earlier = self.spent_on(&record.desired.name, request).await?;
        Ok(earlier
            .is_some_and(|it| it.uid != record.uid && it.last_message_at >= Some(request.sent_at)))
    }
}

/// A mistyped date must not destroy a cluster at once, or keep it for years.
pub fn ahead(expiry: OffsetDateTime, now: OffsetDateTime) -> Result<OffsetDateTime, Failure> {
    let days = limits::TTL.end().as_secs() / 86_400;
    let (code, message) = match expiry {
        _ if expiry <= now => ("ExpiryPassed", "That expiry has passed.".to_owned()),
        _ if expiry > later(now, *limits::TTL.end()) => {
            ("TtlTooLong", format!("A cluster may have at most {days} days left."))
        }
        _ => return Ok(expiry),
    };
    Err(Failure::new(code, message, "Check the date, the year and the time zone."))
}

pub(crate) fn being_destroyed() -> Failure {
    let advice = "Wait until it is destroyed. If its destroy has failed, destroy it again.";
    Failure::new("BeingDestroyed", "A destroy of this cluster has been requested.", advice)
}

fn protected(name: &str) -> Failure {
    Failure::new(
        "ClusterProtected",
        format!("The cluster {name} has `protect: true`, so it is not destroyed."),
        "To lift that, run `touchpaper upgrade FILE --set protect=false` with the cluster's file.",
    )
}

//! Creates a cluster's record, or compares a submission with the record that has its name.

use touchpaper_cluster::{Cluster, Failure, Secrets};
use touchpaper_plan::Step;

use crate::engine::{Engine, WRITE_TRIES};
use crate::events::Level;
use crate::messages::too_old;
use crate::outcome::Error;
use crate::record::Record;
use crate::requests::{Action, Request, RequestOutcome, being_destroyed};
use crate::secrets::SUBMITTED;
use crate::store::Stored;

pub struct Submission {
    pub cluster: Cluster,
    pub secrets: Secrets,
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
}

impl Engine {
    /// Creates the cluster once, however often it is submitted.
    pub async fn submit(
        &self,
        submission: &Submission,
        request: &Request,
    ) -> Result<RequestOutcome, Error> {
        let name = &submission.cluster.name;
        for _ in 0..WRITE_TRIES {
            let existing = self.store.read(name).await?;
            if let Some(existing) = &existing {
                // Without this check, the submission could be found identical to a record that is
                // about to be deleted.
                if self.remove_if_recreated(existing).await? {
                    continue;
                }
                if let Some(answer) = self.compare(&existing.record, submission, request).await? {
                    if matches!(answer, RequestOutcome::Unchanged(_)) && request.id.is_some() {
                        // This only makes the record remember the message.
                        let request =
                            Request { uid: Some(existing.record.uid.clone()), ..request.clone() };
                        self.request(name, &Action::Decide(&|_| Ok(None)), &request).await?;
                    }
                    return Ok(answer);
                }
            }
            // A message that is delivered again must not bring a destroyed cluster back.
            if let Some(earlier) = self.spent_on(name, request).await? {
                return Ok(RequestOutcome::Unchanged(earlier));
            }
            if self.store.has_later_destroy(name, request).await? {
                return Ok(RequestOutcome::Conflict(too_old()));
            }
            let uid = hex::encode(self.random::<16>());
            let mut record = self.draft(uid, submission, request).await?;
            let (replaced, etag) = existing.map(|it| (it.record, it.etag)).unzip();
            if let Some(Record { upkeep, .. }) = &replaced {
                record.upkeep.outbox.clone_from(&upkeep.outbox);
                record.upkeep.news_count = upkeep.news_count;
                record.upkeep.told_count = upkeep.told_count;
            }
            if self.store.write(&record, etag.as_ref(), self.now()).await?.is_some() {
                self.nudge(&record).await;
                if let Some(replaced) = replaced {
                    self.erase_secrets(&replaced.uid).await?;
                }
                return Ok(RequestOutcome::Accepted(record));
            }
            self.erase_secrets(&record.uid).await?;
        }
        Err(Error::Busy("Others kept creating and destroying a cluster of this name."))
    }

    pub(crate) async fn spent_on(
        &self,
        name: &str,
        request: &Request,
    ) -> Result<Option<Record>, Error> {
        let Some(message) = &request.id else { return Ok(None) };
        self.store.spent_on(name, message, request.sent_at).await
    }

    /// A worker that stalled on a repeated message, or on a pool's new cluster, can write the record
    /// again after a destroy.
    pub(crate) async fn remove_if_recreated(&self, stored: &Stored) -> Result<bool, Error> {
        let Stored { record, etag } = stored;
        let name = &record.desired.name;
        let earlier = match record.request_ids.front() {
            _ if record.turn > 0 || record.is_destroy_requested() => None,
            _ if record.pool.is_some() => {
                self.store.tombstone_with_uid(name, Some(&record.uid)).await?
            }
            Some(message) => self.store.spent_on(name, message, record.created_at).await?,
            None => None,
        };
        if earlier.is_none() {
            return Ok(false);
        }
        if self.store.delete(name, etag).await? {
            self.erase_secrets(&record.uid).await?;
        }
        Ok(true)
    }

    pub(crate) async fn draft(
        &self,
        uid: String,
        submission: &Submission,
        request: &Request,
    ) -> Result<Record, Error> {
        let now = self.now();
        let mut record =
            Record::new(uid, submission.cluster.clone(), submission.steps.clone(), now);
        // A message's cluster dates from its sending, by the clock that dates later messages too.
        record.created_at = request.sent_at;
        let blob = self.seal(&record.uid, SUBMITTED, &submission.secrets).await?;
        record.secrets.insert(SUBMITTED.to_owned(), blob);
        record.owner = request.caller.identity.clone();
        record.remember(request);
        record.actor = Some(request.caller.actor.clone());
        record.events.add_request(now, record.actor.as_deref(), "Submitted.");
        for warning in &submission.warnings {
            record.events.add(now, Level::Warning, None, warning);
        }
        Ok(record)
    }

    /// `None` if the submission may take the record's place, because nothing was made for that.
    async fn compare(
        &self,
        record: &Record,
        submission: &Submission,
        request: &Request,
    ) -> Result<Option<RequestOutcome>, Error> {
        // Access is checked first, because the answer "identical" would confirm a guess at the
        // owner's secrets.
        if let Err(failure) = request.caller.may_control(record) {
            return Ok(Some(RequestOutcome::Forbidden(failure)));
        }
        let is_identical = async || -> Result<bool, Error> {
            Ok(record.as_submitted() == submission.cluster
                && self.open(record, &[SUBMITTED]).await? == submission.secrets)
        };
        Ok(Some(
            if record.has_seen(request)
                || (!record.is_destroy_requested() && is_identical().await?)
            {
                RequestOutcome::Unchanged(record.clone())
            } else if record.is_newer_than(request) {
                RequestOutcome::Conflict(too_old())
            } else if record.is_destroy_requested() {
                RequestOutcome::Conflict(being_destroyed())
            } else if record.has_failed_preflight() && record.state().is_settled() {
                return Ok(None);
            } else {
                RequestOutcome::Conflict(exists(&record.desired.name))
            },
        ))
    }
}

fn exists(name: &str) -> Failure {
    Failure::new(
        "ClusterExists",
        format!("A cluster named {name} exists, and was submitted with other settings."),
        "It has not been changed. For a second cluster, choose another name. To change this one, \
         use `touchpaper apply`: `touchpaper plan` shows what can change.",
    )
}

//! Changes what is desired of a cluster, and starts or resumes an operation on it.

use std::collections::BTreeMap;

use time::OffsetDateTime;
use touchpaper_cluster::{Cluster, Failure};
use touchpaper_plan::{Access, Step};

use crate::caller::Owner;
use crate::operation::{Kind, Operation};
use crate::record::{Record, State, expiry};
use crate::requests::{ahead, being_destroyed};

/// `None` means that the cluster is already as asked, or on its way there.
pub type Decide<'a> = dyn Fn(&Record) -> Result<Option<Decision>, Failure> + Sync + 'a;

/// What a request does to a record, all in one write.
#[derive(Default)]
pub struct Decision {
    /// For the cluster's log.
    pub event: String,
    /// Without steps, only the record changes, and it may do so while an operation runs.
    pub steps: Option<Steps>,
    /// The new [`Record::desired`] and [`Record::file_counts`].
    pub desired: Option<(Cluster, BTreeMap<String, u32>)>,
    /// The blob of each set of secrets that is replaced.
    pub secrets: BTreeMap<String, String>,
    /// The new [`Record::access`].
    pub access: Option<Access>,
    /// The new [`Record::owner`] and [`Record::offered_to`].
    pub owners: Option<(Option<Owner>, Option<Owner>)>,
}

pub enum Steps {
    New(Kind, Vec<Step>),
    /// Runs these, and then the failed step and those after it. It is the suspended operation
    /// that resumes, if there is one.
    Resume(Vec<Step>),
}

impl Decision {
    pub fn new(steps: Steps, event: impl Into<String>) -> Self {
        Self { steps: Some(steps), event: event.into(), ..Self::default() }
    }
}

impl Record {
    /// Whether another operation may begin. Upkeep never stands in the way.
    pub fn check_idle(&self) -> Result<(), Failure> {
        if self.is_destroy_requested() {
            return Err(being_destroyed());
        }
        if !self.state().is_settled() {
            let message = "Another operation is running on this cluster.";
            let advice = "Wait until it ends, and ask again.";
            return Err(Failure::new("OperationRunning", message, advice));
        }
        Ok(())
    }

    /// Carries out the decision, and returns its event. `turn` stays as it is: steps begin only on
    /// a settled record, and no worker holds a claim on that record's operation.
    pub(crate) fn decide(
        &mut self,
        Decision { event, steps, desired, secrets, access, owners }: Decision,
        actor: &str,
        now: OffsetDateTime,
    ) -> Result<String, Failure> {
        match &steps {
            None if self.is_destroy_requested() => return Err(being_destroyed()),
            None => {}
            // A destroy that has failed can be resumed.
            Some(Steps::Resume(_)) if self.state() == State::Failed => {}
            Some(_) => self.check_idle()?,
        }
        if let Some((cluster, file_counts)) = desired {
            self.desire(cluster, now)?;
            self.file_counts = file_counts;
        }
        self.secrets.extend(secrets);
        if let Some(access) = access {
            self.access = access;
        }
        if let Some(owners) = owners {
            (self.owner, self.offered_to) = owners;
        }
        if let Some(steps) = steps {
            if !self.is_destroy_requested() {
                self.actor = Some(actor.to_owned());
            }
            self.begin(steps, now);
        }
        Ok(event)
    }

    /// A changed `ttl` or schedule counts from now, so that neither acts on a time that has passed.
    fn desire(&mut self, cluster: Cluster, now: OffsetDateTime) -> Result<(), Failure> {
        // An expiry that a claim or `extend` has set is in no file, so only `protect` removes it.
        if cluster.expiry(0) != self.desired.expiry(0)
            || (cluster.protect && cluster.expiry(0).is_none())
        {
            self.expires_at = expiry(&cluster, now).map(|at| ahead(at, now)).transpose()?;
        }
        if cluster.protect && self.expires_at.is_some() {
            let message = "The cluster has a ttl, so it cannot be protected from destroy.";
            let advice = "`touchpaper apply` removes the ttl, if the file has none.";
            return Err(Failure::new("CannotProtect", message, advice).at("protect"));
        }
        if cluster.schedule != self.desired.schedule {
            self.upkeep.schedule_heeded_at = Some(now);
        }
        self.desired = cluster;
        Ok(())
    }

    fn begin(&mut self, steps: Steps, now: OffsetDateTime) {
        let is_switch = matches!(steps, Steps::New(Kind::Stop | Kind::Start, _));
        if is_switch || self.suspended.is_some() {
            self.upkeep.schedule_heeded_at = Some(now);
        }
        if !is_switch {
            self.upkeep.deallocate_at = None;
        }
        let failed = self.suspended.as_ref().unwrap_or(&self.operation);
        let unfinished = failed.steps.iter().skip(failed.position);
        let held_until = unfinished.filter_map(|run| run.scratch.held_until).max();
        match steps {
            Steps::New(kind, steps) if !kind.is_planned() && self.unfinished().is_some() => {
                let last = std::mem::replace(&mut self.operation, Operation::new(kind, steps, now));
                self.suspended.get_or_insert(last);
            }
            Steps::New(kind, steps) => {
                let last = std::mem::replace(&mut self.operation, Operation::new(kind, steps, now));
                let last = self.suspended.take().unwrap_or(last);
                let failed = last.current().map(|run| run.step.work());
                for run in &mut self.operation.steps {
                    run.scratch.is_retry = !is_switch && failed == Some(run.step.work());
                }
            }
            Steps::Resume(first) => {
                if let Some(failed) = self.suspended.take() {
                    self.operation = failed;
                }
                self.operation.resume(first, now);
            }
        }
        // A lost worker's call may still come, so what goes on from its step waits for it.
        if let Some(run) = self.operation.current_mut().filter(|_| !is_switch) {
            run.scratch.held_until = held_until;
        }
    }
}

//! Decides whether a failed deployment runs again, and otherwise says why it failed.

use std::time::Duration;

use touchpaper_azure::{Api, FailedOperation, Provisioning, Reaction};
use touchpaper_blueprint::Deployment;
use touchpaper_cluster::Failure;
use touchpaper_engine::{Error, Kind, Level, Outcome, azure_failure};

use super::zones;
use crate::job::Job;
use crate::{diagnosis, failed_instances, registration};

/// Their backoffs add up to the ten minutes that a new role can need.
const MAX_RESTARTS: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_secs(20);
/// kubeadm's words. An install's workers wait only so long for the API, which an outage can delay.
const NO_API: &str = "validate the identity of the API Server";
const OTHER_FAILURES_SHOWN: usize = 10;

pub async fn react(
    job: &mut Job<'_>,
    deployment: &Deployment,
    error: &touchpaper_azure::Error,
) -> Result<Outcome, Error> {
    let (group, name) = (job.group(&deployment.group.name), &deployment.name);
    let mut operations = job.app.arm.failed_operations(&group, name).await?;
    if operations.is_empty() {
        operations.push(FailedOperation { resource: None, error: error.clone() });
    }
    // The most serious failure comes first, so that a transient one never hides a lasting one.
    operations.sort_by_key(|operation| std::cmp::Reverse(operation.error.reaction()));
    let restarts = job.scratch.restarts;
    let is_unjoined = |it: &FailedOperation| format!("{:?}", it.error).contains(NO_API);
    if !job.scratch.has_rejoined
        && job.kind() == Kind::Install
        && operations.iter().any(is_unjoined)
    {
        job.scratch.has_rejoined = true;
        job.scratch.restart_at = Some(job.app.engine.now().unix_timestamp());
        job.tell(
            Level::Warning,
            format!("Starting {name} again: its machines found no API to join."),
        );
        return Ok(Outcome::Expand(job.blueprint().before_retry(&job.turn.step)));
    }
    if restarts < MAX_RESTARTS
        && let Some(least) = make_way(job, deployment, &operations).await?
    {
        let mut jitter = [0];
        job.app.seams.clock.fill_random(&mut jitter);
        let wait = least.max(FIRST_BACKOFF * (1 << restarts));
        let wait = wait + wait * u32::from(jitter[0]) / 1024;
        job.scratch.restart_at = Some((job.app.engine.now() + wait).unix_timestamp());
        job.scratch.restarts += 1;
        job.tell(Level::Warning, format!("Starting {name} again after {error}"));
        return Ok(Outcome::wait(wait, format!("another try after {}", error.code())));
    }
    let mut failures = operations.iter().map(describe);
    let mut failure = failures.next().unwrap_or_else(|| azure_failure(error));
    failure.details.extend(failures.take(OTHER_FAILURES_SHOWN));
    let resources = Vec::from_iter(operations.into_iter().filter_map(|it| it.resource));
    Ok(Outcome::Failed(diagnosis::explain(job, &resources, failure).await))
}

/// Prepares to run a failed deployment again. Returns how long to wait first, or `None` if another
/// run cannot cure one of the failures.
async fn make_way(
    job: &mut Job<'_>,
    deployment: &Deployment,
    operations: &[FailedOperation],
) -> Result<Option<Duration>, Error> {
    let mut least = Duration::ZERO;
    for operation in operations {
        let may_pass = match operation.error.reaction() {
            Reaction::Retry { after } => {
                least = least.max(after.unwrap_or_default());
                true
            }
            Reaction::AwaitGrant => {
                job.app.credential.forget();
                true
            }
            Reaction::Register => registration::request(job, &operation.error).await?.is_some(),
            Reaction::OtherZone => {
                operation.resource.as_ref().is_some_and(|id| zones::give_up(job, deployment, id))
            }
            Reaction::Fail => {
                came_up_late(job, operation).await? || was_evicted(job, operation).await?
            }
        };
        if !may_pass {
            return Ok(None);
        }
    }
    Ok(Some(least))
}

/// Azure stops waiting for a slow machine, but does not stop it.
async fn came_up_late(job: &Job<'_>, operation: &FailedOperation) -> Result<bool, Error> {
    let timed_out = operation.error.code() == "OSProvisioningTimedOut";
    let Some(machine) = operation.resource.as_ref().filter(|_| timed_out) else { return Ok(false) };
    let found = job.app.arm.get(machine, Api::Compute).await?;
    Ok(found.is_some_and(|it| Provisioning::of(&it) == Provisioning::Succeeded))
}

/// An eviction cuts a machine's boot or its script short.
async fn was_evicted(job: &Job<'_>, operation: &FailedOperation) -> Result<bool, Error> {
    match operation.resource.as_ref().filter(|_| diagnosis::is_from_a_guest(operation.error.code()))
    {
        Some(set) => failed_instances::were_evicted(job, set).await,
        None => Ok(false),
    }
}

fn describe(FailedOperation { resource, error }: &FailedOperation) -> Failure {
    let failure = azure_failure(error);
    match resource {
        Some(id) => failure.at(id.to_string()),
        None => failure,
    }
}

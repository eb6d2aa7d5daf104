//! Runs what is left of a deployment. Machines that stand are left out of it: their custom data
//! cannot change, and writing them again would undo what the cluster has added to them.

use serde_json::Value;
use touchpaper_azure::{Api, FailedOperation, Precondition, Provisioning, ResourceId};
use touchpaper_blueprint::Deployment;
use touchpaper_cluster::Ability;
use touchpaper_engine::{Error, Level, Outcome};

use super::template::{self, DISKS, MACHINES, SCALE_SETS};
use super::zones;
use crate::job::{Job, SOON};
use crate::{diagnosis, failed_instances};

/// What to do about one machine or scale set of the template.
enum Treatment {
    Deploy,
    LeaveOut,
    NotYet(Outcome),
}

pub async fn advance(job: &mut Job<'_>, deployment: &Deployment) -> Result<Outcome, Error> {
    let (name, now) = (&deployment.name, job.app.engine.now().unix_timestamp());
    if let Some(at) = job.scratch.restart_at.filter(|at| *at > now) {
        let wait = std::time::Duration::from_secs(at.abs_diff(now));
        return Ok(Outcome::wait(wait, format!("another try at the deployment {name}")));
    }
    let group = job.group(&deployment.group.name);
    let mut rest = deployment.template.clone();
    let operations = match job.app.arm.failed_operations(&group, name).await {
        Err(error) if error.is_absent() => Vec::new(),
        listed => listed?,
    };
    let failed = Vec::from_iter(operations.iter().filter_map(|it| it.resource.clone()));
    let (mut standing, mut awaited) = (Vec::new(), None);
    for kind in [MACHINES, SCALE_SETS] {
        let wanted = Vec::from_iter(template::of_kind(&deployment.template, kind));
        let existing = if wanted.is_empty() { Vec::new() } else { all(job, &group, kind).await? };
        for resource in wanted {
            let id = template::id(resource, &group);
            let found = existing
                .iter()
                .find(|it| it["id"].as_str().map(ResourceId::new) == Some(id.clone()));
            let verdict = match found {
                Some(found) if kind == MACHINES => {
                    let failure = operations.iter().find(|it| it.resource.as_ref() == Some(&id));
                    judge_machine(job, &id, found, failure).await?
                }
                Some(found) => judge_scale_set(job, &id, found, resource).await?,
                None if failed.contains(&id) => clear_disks(job, &group, resource).await?,
                None => Treatment::Deploy,
            };
            match verdict {
                Treatment::Deploy => {}
                Treatment::LeaveOut => standing.push(resource),
                Treatment::NotYet(failure @ Outcome::Failed(_)) => return Ok(failure),
                Treatment::NotYet(wait) => awaited = awaited.or(Some(wait)),
            }
        }
    }
    if let Some(wait) = awaited {
        return Ok(wait);
    }
    zones::relocate(job, &mut rest, &standing);
    template::leave_out(&mut rest, &standing);
    let has_tag = job.app.cloud.has(Ability::NewerExtensions);
    template::force_extensions(&mut rest, &group, &failed, (now, has_tag));
    super::begin(job, deployment, &rest).await
}

async fn all(job: &Job<'_>, group: &ResourceId, kind: &str) -> Result<Vec<Value>, Error> {
    match job.app.arm.list(&group.collection(kind), Api::Compute, None).await {
        Err(error) if error.is_absent() => Ok(Vec::new()),
        listed => Ok(listed?),
    }
}

/// A failed extension also marks its machine as failed. That machine may hold the cluster's
/// state, so only one that never got as far as an extension is replaced.
async fn judge_machine(
    job: &mut Job<'_>,
    id: &ResourceId,
    found: &Value,
    failure: Option<&FailedOperation>,
) -> Result<Treatment, Error> {
    let arm = &job.app.arm;
    let waiting = Treatment::NotYet(Outcome::wait(SOON, format!("the machine {}", id.name())));
    match Provisioning::of(found) {
        Provisioning::Succeeded => return Ok(Treatment::LeaveOut),
        Provisioning::UnderWay => return Ok(waiting),
        Provisioning::Failed => {}
    }
    if !arm.list(&id.join("extensions"), Api::Compute, None).await?.is_empty() {
        return Ok(Treatment::LeaveOut);
    }
    // One that booted after Azure gave up on it may be a member of etcd by now.
    if failure.is_none_or(|it| it.error.code() == "OSProvisioningTimedOut") {
        match arm.serial_log(id).await.map_err(Error::from) {
            Ok(Some(log)) if diagnosis::has_ignited(&log) => return Ok(Treatment::LeaveOut),
            Err(error) if error.may_pass() => return Err(error),
            _ => {}
        }
    }
    arm.delete(id, Api::Compute, Precondition::Always).await?;
    job.tell(Level::Warning, format!("Replacing the machine {}, which never came up.", id.name()));
    Ok(waiting)
}

async fn judge_scale_set(
    job: &mut Job<'_>,
    id: &ResourceId,
    found: &Value,
    wanted: &Value,
) -> Result<Treatment, Error> {
    if let Some(outcome) = failed_instances::mend(job, id).await? {
        return Ok(Treatment::NotYet(outcome));
    }
    let instances = job.app.arm.instances(id).await?.len() as u64;
    let is_whole = Some(instances) >= wanted["sku"]["capacity"].as_u64()
        && (instances > 0 || Provisioning::of(found) == Provisioning::Succeeded);
    Ok(if is_whole { Treatment::LeaveOut } else { Treatment::Deploy })
}

/// A machine that was never allocated can leave disks behind, which tie it to their zone.
async fn clear_disks(
    job: &Job<'_>,
    group: &ResourceId,
    machine: &Value,
) -> Result<Treatment, Error> {
    for name in template::disposable_disks(machine) {
        let id = group.resource(DISKS, name);
        let Some(disk) = job.app.arm.get(&id, Api::Disks).await? else { continue };
        if Provisioning::of(&disk) != Provisioning::UnderWay {
            job.app.arm.delete(&id, Api::Disks, Precondition::Always).await?;
        }
        return Ok(Treatment::NotYet(Outcome::wait(SOON, format!("{name} to be deleted"))));
    }
    Ok(Treatment::Deploy)
}

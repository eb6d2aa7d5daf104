//! Starts a deployment in a group that is ours or the user's, and reads how it has gone.

mod failure;
mod fence;
mod refusal;
mod rerun;
mod template;
mod zones;

use touchpaper_azure::{DeploymentState, ResourceId};
use touchpaper_blueprint::{Deployment, Group, OWNER_KEY};
use touchpaper_cluster::{Ability, Failure};
use touchpaper_engine::{Error, Outcome};

use crate::job::{Job, LATER, SOON};
use crate::{destroy, diagnosis};

const HISTORY_PRUNED_AT_ONCE: usize = 20;

/// Safe to repeat: the name is fixed, so a second worker finds the deployment under way.
pub async fn advance(job: &mut Job<'_>, deployment: &Deployment) -> Result<Outcome, Error> {
    let state =
        job.app.arm.deployment(&job.group(&deployment.group.name), &deployment.name).await?;
    follow(job, deployment, state).await
}

/// The ids of the VMs and scale sets that it makes.
pub fn machines_of(job: &Job<'_>, deployment: &Deployment) -> Vec<ResourceId> {
    let (group, kinds) =
        (job.group(&deployment.group.name), [template::MACHINES, template::SCALE_SETS]);
    let all = kinds.into_iter().flat_map(|kind| template::of_kind(&deployment.template, kind));
    all.map(|resource| template::id(resource, &group)).collect()
}

/// Acts on the `state` that was just read.
pub async fn follow(
    job: &mut Job<'_>,
    deployment: &Deployment,
    state: Option<DeploymentState>,
) -> Result<Outcome, Error> {
    let group = job.group(&deployment.group.name);
    let name = &deployment.name;
    match state {
        Some(DeploymentState::Running) => {
            let machines = template::machines_touched(&deployment.template, &group);
            let waiting_for = format!("the deployment {name}");
            Ok(Outcome::wait(SOON, diagnosis::at_deadline_of(job, &machines, waiting_for).await))
        }
        _ if job.applied.to_redeploy.contains(&job.turn.step.name) => {
            rerun::advance(job, deployment).await
        }
        Some(DeploymentState::Succeeded { outputs }) => {
            let outputs = outputs.texts().map(|(name, value)| (name.to_owned(), value.to_owned()));
            job.applied.outputs.extend(outputs);
            job.scratch.restart_at = None;
            Ok(Outcome::Done)
        }
        _ if job.scratch.is_retry || job.scratch.restart_at.is_some() => {
            rerun::advance(job, deployment).await
        }
        None => begin(job, deployment, &deployment.template).await,
        Some(DeploymentState::Failed(error)) => failure::react(job, deployment, &error).await,
        Some(DeploymentState::Canceled) => {
            let advice = "Find out who cancelled it, in the group's activity log. Then retry.";
            let message = format!("The deployment {name} was cancelled.");
            Ok(Outcome::Failed(
                Failure::new("DeploymentCanceled", message, advice).at(group.to_string()),
            ))
        }
    }
}

/// `template` is the deployment's own, or what is left to do of it.
async fn begin(
    job: &mut Job<'_>,
    Deployment { group, name, parameters, .. }: &Deployment,
    template: &serde_json::Value,
) -> Result<Outcome, Error> {
    job.app.subscriptions.check_template(template)?;
    ensure_group(job, group).await?;
    let lease_end = job.turn.record.running().lease_ends_at.unwrap_or_else(|| job.app.engine.now());
    let (fenced, parameters) = match job.app.cloud.has(Ability::TemplateClock) {
        true => fence::until(lease_end, template, parameters),
        false => (template.clone(), parameters.clone()),
    };
    let group = job.group(&group.name);
    match job.app.arm.begin_deployment(&group, name, &fenced, &parameters).await {
        Err(error) if fence::has_refused(&error) => {
            let message = "Azure took the deployment for a late one: its clock is minutes ahead of this machine's.";
            return Err(Error::Busy(message));
        }
        Err(error) if error.has_code("DeploymentQuotaExceeded") => {
            if !prune_history(job, &group).await? {
                return Err(error.into());
            }
            return Ok(Outcome::wait(LATER, "room in the group's deployment history"));
        }
        Err(error) if error.has_code(refusal::CODE) => {
            let is_first = job.app.arm.deployment(&group, name).await?.is_none();
            return refusal::react(job, template, &error, is_first).await;
        }
        begun => begun?,
    }
    job.scratch.restart_at = None;
    job.applied.to_redeploy.remove(&job.turn.step.name);
    job.scratch.is_retry = false;
    Ok(Outcome::wait(SOON, format!("the deployment {name}")))
}

/// Says whether there was anything of ours to prune. The record has these entries' outputs.
async fn prune_history(job: &Job<'_>, group: &ResourceId) -> Result<bool, Error> {
    let prefix = job.blueprint().footprint().deployment_prefix;
    let mut history = job.app.arm.deployments(group).await?;
    history.retain(|it| {
        it.name.starts_with(&prefix) && matches!(it.state, DeploymentState::Succeeded { .. })
    });
    for entry in history.iter().take(HISTORY_PRUNED_AT_ONCE) {
        job.app.arm.delete_deployment(group, &entry.name).await?;
    }
    Ok(!history.is_empty())
}

/// Never writes to a group that exists: that would replace its tags.
async fn ensure_group(job: &mut Job<'_>, group: &Group) -> Result<(), Error> {
    let Some(tags) = &group.tags else { return Ok(()) };
    let id = job.group(&group.name);
    match job.app.arm.group(&id).await? {
        None => {
            job.app.arm.create_group(&id, &job.turn.record.desired.region, tags).await?;
            Ok(())
        }
        Some(found) if destroy::has(&found.tags, OWNER_KEY, job.uid()) => Ok(()),
        Some(_) => Err(foreign_group(&id).into()),
    }
}

pub fn foreign_group(id: &ResourceId) -> Failure {
    let message = format!("The resource group {} exists, and is not this cluster's.", id.name());
    let advice = "Each bundle installs one cluster. Render a new one, or delete that group.";
    Failure::new("ResourceGroupNotOurs", message, advice).at(id.to_string())
}

//! Changes a scale set in place, or looks at the change it started.

use serde_json::{Value, json};
use touchpaper_azure::{Progress, Provisioning, ResourceId, ScaleSet};
use touchpaper_blueprint::{SetChange, Update};
use touchpaper_cluster::Failure;
use touchpaper_engine::{Error, Outcome, SUBMITTED, azure_failure};
use touchpaper_operations::job::{BOOT, Job, LATER, SOON};
use touchpaper_operations::{diagnosis, failed_instances, pending};
use touchpaper_plan::SetUpdate;

/// Safe to repeat: each change names the state wanted, not a difference.
pub async fn run(job: &mut Job<'_>, update: &SetUpdate) -> Result<Outcome, Error> {
    let unread = job.scratch.pending.clone();
    let progress = if job.scratch.is_retry { None } else { pending::look(job).await? };
    // Most looks end here, without opening a secret or building the change again.
    let awaited = job.run().and_then(|step| step.waiting_for.clone());
    if let (Some(Progress::Running { .. }), Some(awaited)) = (&progress, awaited)
        && job.turn.record.operation.trouble.is_none()
    {
        return Ok(Outcome::wait(SOON, awaited));
    }
    let secrets =
        job.open(&[SUBMITTED, BOOT]).await.inspect_err(|_| job.scratch.pending = unread)?;
    let Update { scale_set_id, change } = job.blueprint().update(update, &secrets)?;
    let id = ResourceId::new(&scale_set_id);
    if job.scratch.is_retry {
        // Only growth makes instances. A reimage of one that holds the cluster would end it.
        if matches!(change, SetChange::Grow(_))
            && let Some(outcome) = failed_instances::mend(job, &id).await?
        {
            return Ok(outcome);
        }
        job.scratch.pending = None;
        job.scratch.is_retry = false;
    }
    match progress {
        None => start(job, &id, change).await,
        Some(Progress::Running { .. }) => Ok(waiting(&id)),
        Some(Progress::Succeeded(_)) if matches!(change, SetChange::ApplyModel) => {
            job.scratch.written += 1;
            start(job, &id, change).await
        }
        // It changes no instance, so one that has failed is the next step's concern.
        Some(Progress::Succeeded(_)) if matches!(change, SetChange::Patch(_)) => Ok(Outcome::Done),
        Some(Progress::Succeeded(_)) => confirm(job, &id, None).await,
        Some(Progress::Failed(error)) if pending::is_passing(&error) => {
            Ok(Outcome::wait(LATER, format!("another try at {} ({})", id.name(), error.message())))
        }
        Some(Progress::Failed(error)) => confirm(job, &id, Some(azure_failure(&error))).await,
    }
}

async fn start(job: &mut Job<'_>, id: &ResourceId, change: SetChange) -> Result<Outcome, Error> {
    let arm = &job.app.arm;
    let set = arm.scale_set(id).await?.ok_or_else(|| {
        let message = format!("The scale set {} no longer exists.", id.name());
        Failure::new("ResourceNotFound", message, "Destroy the cluster and install it again.")
            .at(id.to_string())
    })?;
    if set.busy {
        return Ok(waiting(id));
    }
    let takes_turns = matches!(change, SetChange::ApplyModel);
    let started = match change {
        SetChange::Patch(body) => arm.patch_scale_set(id, &set, &keep_extensions(body, &set)).await,
        // Azure may restart an instance for it, so the members take turns.
        SetChange::ApplyModel => {
            let mut instances = arm.instances(id).await?;
            instances.sort_by_key(|it| (it.id.name().len(), it.id.name().to_owned()));
            match instances.get(job.scratch.written..=job.scratch.written) {
                Some(next) => arm.upgrade_instances(id, next).await,
                None => return confirm(job, id, None).await,
            }
        }
        SetChange::Grow(capacity) if set.capacity >= capacity.into() => Ok(None),
        SetChange::Grow(capacity) => {
            arm.patch_scale_set(id, &set, &json!({ "sku": { "capacity": capacity } })).await
        }
    };
    match started {
        Ok(None) if takes_turns => job.scratch.written += 1,
        Ok(None) => return confirm(job, id, None).await,
        Ok(Some(operation)) => job.scratch.pending = Some(operation),
        Err(error) if error.status == Some(412) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(waiting(id))
}

/// Judges the change by the state of the instances, because a crash may have lost the address of
/// the operation that made them.
async fn confirm(
    job: &mut Job<'_>,
    id: &ResourceId,
    reported: Option<Failure>,
) -> Result<Outcome, Error> {
    let instances = job.app.arm.instances(id).await?;
    let in_state =
        |state| instances.iter().filter(move |it| it.state == state).map(|it| it.id.clone());
    let failed: Vec<_> = in_state(Provisioning::Failed).collect();
    let may_be_evicted =
        reported.as_ref().map_or(!failed.is_empty(), |it| diagnosis::is_from_a_guest(&it.code));
    if may_be_evicted && failed_instances::were_evicted(job, id).await? {
        return Ok(Outcome::Done);
    }
    let failure = match (reported, failed.first()) {
        (Some(failure), _) => failure,
        (None, Some(instance)) => diagnosis::own_account(job, instance).await?,
        (None, None) if in_state(Provisioning::UnderWay).count() > 0 => return Ok(waiting(id)),
        (None, None) => return Ok(Outcome::Done),
    };
    let failure = failure.at(failed.first().unwrap_or(id).to_string());
    Ok(Outcome::Failed(diagnosis::explain(job, &failed, failure).await))
}

/// A PATCH replaces the whole list, so it names the extensions that others have added. As with
/// `az vmss extension set`, they keep the protected settings that the body leaves out.
fn keep_extensions(mut body: Value, set: &ScaleSet) -> Value {
    if let Some(Value::Array(ours)) = body.pointer_mut(ScaleSet::EXTENSIONS) {
        let name = |it: &Value| it["name"].as_str().map(str::to_lowercase);
        let names = Vec::from_iter(ours.iter().map(name));
        ours.extend(set.extensions.iter().filter(|it| !names.contains(&name(it))).cloned());
    }
    body
}

fn waiting(id: &ResourceId) -> Outcome {
    Outcome::wait(SOON, format!("the change to {}", id.name()))
}

//! Azure cannot deallocate a machine with an ephemeral OS disk. So the stop of a failed install
//! deletes those that hold no data, and its retry runs their deployments again.

use touchpaper_azure::{Api, Machine, Precondition, Provisioning, ResourceId};
use touchpaper_blueprint::OWNER_KEY;
use touchpaper_blueprint::cluster_api::some_of;
use touchpaper_engine::{Error, Kind, Level, Outcome, SUBMITTED};
use touchpaper_operations::deployments;
use touchpaper_operations::destroy::has;
use touchpaper_operations::job::{BOOT, Job, SOON};
use touchpaper_plan::Task;

use super::{MACHINES_PER_LOOK, is_scale_set};

/// `None` once none is left that may be deleted.
pub async fn delete(job: &mut Job<'_>, machines: &[Machine]) -> Result<Option<Outcome>, Error> {
    let control_plane = job.blueprint().footprint().control_plane;
    // Without a control plane of their own, they run the pods of a cluster that works.
    if control_plane.is_empty() || !machines.iter().any(|it| it.ephemeral) {
        return Ok(None);
    }
    let planned = planned(job).await?;
    let candidates = machines.iter().filter(|it| {
        it.ephemeral
            && has(&it.tags, OWNER_KEY, job.uid())
            && !control_plane.iter().any(|id| ResourceId::new(id) == it.id)
    });
    let (mut chosen, mut is_recorded) = (Vec::new(), true);
    for machine in Vec::from_iter(candidates) {
        if let Some((_, step)) = planned.iter().find(|(id, _)| *id == machine.id)
            && !has_data_disks(job, machine).await?
        {
            is_recorded &= !job.applied.to_redeploy.insert(step.clone());
            chosen.push(machine);
        }
    }
    if chosen.is_empty() {
        return Ok(None);
    }
    let names = some_of(&Vec::from_iter(chosen.iter().map(|it| it.id.name())));
    // Recorded a turn ahead, so that no retry can overlook a machine that has gone.
    if is_recorded {
        let idle = chosen.iter().filter(|it| it.state != Provisioning::UnderWay);
        for machine in idle.take(MACHINES_PER_LOOK) {
            job.app.arm.delete(&machine.id, Api::Compute, Precondition::Always).await?;
        }
    } else {
        let why = "Azure cannot deallocate machines with ephemeral OS disks.";
        job.tell(Level::Warning, format!("{why} Deleting {names}, which a retry makes again."));
    }
    Ok(Some(Outcome::wait(SOON, format!("{names} to be deleted"))))
}

/// Each machine and scale set of the suspended install, with the name of the step that makes it.
async fn planned(job: &Job<'_>) -> Result<Vec<(ResourceId, String)>, Error> {
    let secrets = job.open(&[SUBMITTED, BOOT]).await?;
    let install = job.turn.record.suspended.iter().filter(|it| it.kind == Kind::Install);
    let steps = install.flat_map(|it| &it.steps).map(|it| &it.step);
    let (blueprint, mut planned) = (job.blueprint(), Vec::new());
    for step in steps {
        // A step whose template cannot be built yet has made nothing.
        if let Task::Deploy(deploy) = &step.task
            && deploy.waits
            && let Ok(Some(deployment)) = blueprint.deployment(deploy, &secrets)
        {
            let ids = deployments::machines_of(job, &deployment);
            planned.extend(ids.into_iter().map(|id| (id, step.name.clone())));
        }
    }
    Ok(planned)
}

/// A volume that the cluster has attached counts too.
async fn has_data_disks(job: &Job<'_>, machine: &Machine) -> Result<bool, Error> {
    if !is_scale_set(machine) {
        return Ok(machine.has_data_disks);
    }
    match job.app.arm.machines_of(&machine.id).await {
        Err(error) if error.is_absent() => Ok(false),
        instances => Ok(instances?.iter().any(|it| it.has_data_disks)),
    }
}

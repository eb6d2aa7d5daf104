//! Removes what an install no longer needs, such as the bootstrap machine, or everything.

use touchpaper_azure::{Condition, ResourceId, version};
use touchpaper_engine::{Error, Kind, Outcome};

use crate::amends::LATE_DEPLOYMENT;
use crate::destroy::{CONTROL_PLANE, Site};
use crate::grants;
use crate::job::{Job, LATER, SOON};

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    if job.argument() == LATE_DEPLOYMENT {
        return outwait_deployments(job).await;
    }
    if job.turn.record.operation.kind != Kind::Destroy {
        return remove_scaffolding(job).await;
    }
    let control_plane_only = job.argument() == CONTROL_PLANE;
    match Site::of(job) {
        None => Ok(Outcome::Skipped),
        Some(mut site) if control_plane_only => site.stop().await,
        Some(mut site) => site.remove_everything().await,
    }
}

async fn outwait_deployments(job: &mut Job<'_>) -> Result<Outcome, Error> {
    // One that runs this long is a later step's own, which has a deadline of its own.
    if job.turn.last_look {
        return Ok(Outcome::Done);
    }
    let Some(site) = Site::of(job) else { return Ok(Outcome::Skipped) };
    Ok(match site.running_deployments().await?.first() {
        Some((_, name)) => Outcome::wait(LATER, format!("the deployment {name}")),
        None => Outcome::Done,
    })
}

async fn remove_scaffolding(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let removal = job.ask(|blueprint, name| blueprint.removal(name))?;
    // Given up a turn ahead, so that two clusters never each leave a grant to the other.
    let (released, held): (Vec<_>, Vec<_>) =
        job.memory.grants.drain(..).partition(|grant| removal.grants.contains(grant));
    let just_released = !released.is_empty();
    job.memory.grants = held;
    job.memory.released_grants.extend(released);
    // These are earlier steps' own work, under names that only this cluster has.
    for id in removal.resources.iter().map(|id| ResourceId::new(id)) {
        let version = version::of(&id)?;
        let Some(found) = job.app.arm.get(&id, version).await? else { continue };
        if found.pointer("/properties/provisioningState").is_none_or(|state| state != "Deleting") {
            job.app.arm.delete(&id, version, Condition::Always).await?;
        }
        if job.app.arm.get(&id, version).await?.is_some() {
            return Ok(Outcome::wait(SOON, format!("{} to be deleted", id.name())));
        }
    }
    // Only a destroy reports what went and what stayed, so this works on a copy.
    let mut unreported = job.memory.clone();
    if let Some(mut site) = Site::new(job.app, &job.turn.record, &mut unreported) {
        for name in &removal.groups {
            if let Some(waiting_for) = site.delete_group(name).await? {
                return Ok(Outcome::wait(SOON, waiting_for));
            }
        }
        site.report_locks()?;
    }
    if just_released {
        return Ok(Outcome::wait(SOON, "the role assignments to be removed"));
    }
    grants::revoke(job.app, &job.turn.record, &removal.grants, &mut unreported).await?;
    Ok(Outcome::Done)
}

//! Removes what a cluster no longer needs, such as the bootstrap machine, or everything.

use touchpaper_azure::{Precondition, ResourceId};
use touchpaper_engine::{Error, Outcome};
use touchpaper_operations::destroy::{self, Remover};
use touchpaper_operations::job::{Job, LATER, SOON};
use touchpaper_operations::{cost, grants};
use touchpaper_plan::{Ledger, Removable, Task};

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let (task, last_look) = (job.task().clone(), job.turn.last_look);
    // A tombstone is never priced again.
    if matches!(task, Task::RemoveEverything) {
        cost::fill_in(job.app, &job.turn.record.desired.region, &mut job.applied.bill).await;
    }
    // Only a destroy reports what went and what stayed.
    let mut unreported = Ledger::default();
    let remover = match &task {
        Task::Remove(what) => return remove(job, what).await,
        Task::StartOver => return start_over(job).await,
        Task::StopControlPlane | Task::RemoveEverything => Remover::of(job),
        _ => Remover::new(job.app, &job.turn.record, &mut unreported),
    };
    let Some(mut remover) = remover else { return Ok(Outcome::Skipped) };
    match task {
        Task::StopControlPlane => remover.stop().await,
        Task::RemoveEverything => remover.remove_everything().await,
        Task::Clear { prefix } => remover.clear(&prefix).await,
        // This step ends at its deadline even if a deployment still runs. The later steps have
        // their own deadlines for that.
        _ => Ok(match remover.running_deployments().await?.first().filter(|_| !last_look) {
            Some((_, name)) => Outcome::wait(LATER, format!("the deployment {name}")),
            None => Outcome::Done,
        }),
    }
}

async fn start_over(job: &mut Job<'_>) -> Result<Outcome, Error> {
    // `applied` is cleared and stored in a turn of its own, before anything is deleted, so that a
    // later file cannot resume an install that is half removed.
    if let Some(before) = job.applied.cluster.take() {
        let planned = job.app.blueprint(&before, job.uid(), &job.applied).footprint();
        job.applied.footprint = planned.and(&job.applied.footprint);
        job.applied.built.clear();
        return Ok(Outcome::Expand(Vec::new()));
    }
    let mut unreported = Ledger::default();
    let Some(mut remover) = Remover::new(job.app, &job.turn.record, &mut unreported) else {
        return Ok(Outcome::Skipped);
    };
    let outcome = remover.remove_our_own().await?;
    if outcome == Outcome::Done {
        job.applied.footprint = destroy::footprint(job.app, &job.turn.record);
        job.applied.start_over();
    }
    Ok(outcome)
}

async fn remove(job: &mut Job<'_>, what: &Removable) -> Result<Outcome, Error> {
    let removal = job.blueprint().removal(what)?;
    // The grants are stored as released one turn before they are revoked. Otherwise two clusters
    // could each see that the other needs a grant, and neither would delete it.
    let released =
        Vec::from_iter(job.applied.grants.extract_if(.., |it| removal.grants.contains(it)));
    let just_released = !released.is_empty();
    job.applied.released_grants.extend(released);
    // These are earlier steps' own work, under names that only this cluster has.
    for id in removal.resources.iter().map(|id| ResourceId::new(id)) {
        let version = id.api()?;
        let Some(found) = job.app.arm.get(&id, version).await? else { continue };
        if found.pointer("/properties/provisioningState").is_none_or(|state| state != "Deleting") {
            job.app.arm.delete(&id, version, Precondition::Always).await?;
        }
        if job.app.arm.get(&id, version).await?.is_some() {
            return Ok(Outcome::wait(SOON, format!("{} to be deleted", id.name())));
        }
    }
    for blob in &removal.blobs {
        job.app.container_of(blob).await?.delete(&blob.name, Precondition::Always).await?;
    }
    let mut unreported = Ledger::default();
    if let Some(mut remover) = Remover::new(job.app, &job.turn.record, &mut unreported) {
        for name in &removal.groups {
            if let Some(waiting_for) = remover.delete_group(name).await? {
                return Ok(Outcome::wait(SOON, waiting_for));
            }
        }
        remover.report_locks()?;
    }
    if just_released {
        return Ok(Outcome::wait(SOON, "the role assignments to be removed"));
    }
    grants::revoke(job.app, &job.turn.record, &removal.grants, &mut unreported).await?;
    Ok(Outcome::Done)
}

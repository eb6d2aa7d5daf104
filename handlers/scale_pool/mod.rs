//! Looks at a pool's machines and asks the blueprint for the next batch, or deletes some of them, or
//! finds those that are to be replaced.

mod repair;

use touchpaper_azure::{Api, Deletion, Precondition, Provisioning, ResourceId};
use touchpaper_blueprint::batches::Home;
use touchpaper_blueprint::cluster_api::some_of;
use touchpaper_cluster::Failure;
use touchpaper_engine::{Error, Level, Outcome};
use touchpaper_operations::job::{Job, SOON};
use touchpaper_operations::pending;
use touchpaper_operations::surveys::{machines, survey};
use touchpaper_plan::{ApiTask, GroupId, Task};

/// After so many batches that leave the same numbers, something else keeps undoing them.
const MOST_FRUITLESS_BATCHES: u32 = 3;

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    match job.task().clone() {
        Task::Resize { pool } => resize(job, &pool).await,
        Task::RemoveMachines { group, numbers } => remove(job, &group, &numbers).await,
        Task::Repair(scope) => repair::run(job, &scope).await,
        _ => Err(job.misdelivered()),
    }
}

/// Changes nothing in Azure. The batch is stored with the outcome, before any step acts on it.
async fn resize(job: &mut Job<'_>, pool: &str) -> Result<Outcome, Error> {
    let (homes, mut surveys) = (job.blueprint().homes(pool), Vec::new());
    for home in &homes {
        match survey(job, home, |_| false).await? {
            Ok(survey) => surveys.push(survey),
            Err(busy) => return Ok(Outcome::wait(SOON, format!("a change to {busy} to end"))),
        }
    }
    let counts = Vec::from_iter(surveys.iter().map(|survey| survey.machines.len()));
    let mut applied = job.applied.clone();
    let batch = job.blueprint().next_batch(pool, surveys, &mut applied)?;
    job.applied = applied;
    if batch.is_empty() {
        return Ok(Outcome::Done);
    }
    let (before, repeats) = &job.scratch.surveyed;
    job.scratch.surveyed = (counts.clone(), if *before == counts { repeats + 1 } else { 0 });
    if job.scratch.surveyed.1 >= MOST_FRUITLESS_BATCHES {
        let message = format!(
            "The pool {pool} is as it was after {MOST_FRUITLESS_BATCHES} tries to change it."
        );
        let advice = "Look in the group's activity log for what else adds or deletes its machines, \
                      such as an autoscaler or Spot evictions. Then retry.";
        return Err(Failure::new("PoolUnstable", message, advice).into());
    }
    for step in &batch {
        if let Task::UpdateCluster(ApiTask::RemoveNodes { nodes }) = &step.task {
            job.tell(Level::Info, format!("Chose to remove {}.", some_of(nodes)));
        }
    }
    Ok(Outcome::Expand(batch))
}

async fn remove(job: &mut Job<'_>, group: &GroupId, numbers: &[u32]) -> Result<Outcome, Error> {
    let home = job.blueprint().homes(&group.pool).into_iter().find(|(id, _)| id == group);
    let Some((_, home)) = home.filter(|_| !numbers.is_empty()) else { return Ok(Outcome::Skipped) };
    let waiting = Outcome::wait(SOON, "the machines to be deleted");
    if pending::is_running(job).await? {
        return Ok(waiting);
    }
    let left =
        machines(job, &home).await?.into_iter().filter(|(number, _)| numbers.contains(number));
    let mut left = Vec::from_iter(left.map(|(_, machine)| machine));
    if left.is_empty() {
        let Home::Singles { group, prefix, .. } = &home else { return Ok(Outcome::Done) };
        let names = Vec::from_iter(numbers.iter().map(|number| format!("{prefix}{number}")));
        let has_parts =
            touchpaper_operations::machine_parts::remove(job.app, &job.group(group), &names)
                .await?;
        return Ok(if has_parts { waiting } else { Outcome::Done });
    }
    // A command that a dead machine never answers keeps it changing.
    left.retain(|machine| machine.state != Provisioning::UnderWay || job.task().removes_members());
    let arm = &job.app.arm;
    if let Home::ScaleSet { id } = &home {
        let id = ResourceId::new(id);
        if !left.is_empty() && arm.scale_set(&id).await?.is_some_and(|set| !set.busy) {
            job.scratch.pending =
                arm.delete_instances(&id, &Vec::from_iter(left.iter().map(|it| &it.id))).await?;
        }
        return Ok(waiting);
    }
    for machine in &left {
        if let Deletion::Started(operation) =
            arm.delete(&machine.id, Api::Compute, Precondition::Always).await?
        {
            job.scratch.pending = operation;
        }
    }
    Ok(waiting)
}

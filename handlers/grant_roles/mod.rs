//! Gives the cluster's own identities their roles, or takes them back.

use touchpaper_engine::{Error, Kind, Outcome};
use touchpaper_operations::grants;
use touchpaper_operations::job::Job;
use touchpaper_plan::{Ledger, Task};

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let wanted = match job.task() {
        Task::Grant(roles) => job.blueprint().grants(*roles)?,
        Task::RevokeRoles => return revoke(job).await,
        _ => return Err(job.misdelivered()),
    };
    // Recorded a turn ahead, so that no destroy, of this cluster or another, can overlook one.
    let unrecorded: Vec<_> =
        wanted.iter().filter(|grant| !job.applied.grants.contains(grant)).cloned().collect();
    if !unrecorded.is_empty() {
        // Where an assignment has no description, it can list no holder.
        if job.applied.every_grant().is_empty()
            && job.app.cloud.has(touchpaper_azure::Ability::RoleDetails)
        {
            job.applied.grant_holder = Some(job.app.engine.installation_id().await?);
        }
        job.applied.released_grants.retain(|grant| !unrecorded.contains(grant));
        job.applied.grants.extend(unrecorded);
        return Ok(Outcome::Expand(Vec::new()));
    }
    for grant in &wanted {
        grants::make(job.app, grant, grants::holder(&job.applied)).await?;
    }
    Ok(if wanted.is_empty() { Outcome::Skipped } else { Outcome::Done })
}

/// Only a destroy reports what went and what stayed.
async fn revoke(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let (all, mut unreported) = (job.applied.every_grant(), Ledger::default());
    let ledger =
        if job.kind() == Kind::Destroy { &mut job.applied.ledger } else { &mut unreported };
    grants::revoke(job.app, &job.turn.record, &all, ledger).await.map(|()| Outcome::Done)
}

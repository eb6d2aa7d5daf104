//! Replaces our own rules in each security group and load balancer.

use touchpaper_azure::{Api, Etag, Precondition, Progress, Provisioning, ResourceId};
use touchpaper_cluster::Failure;
use touchpaper_engine::{Error, Outcome, azure_failure};
use touchpaper_operations::job::{Job, SOON};
use touchpaper_operations::pending;

/// Each write is conditional on what was read, so it erases nothing that was added meanwhile, and
/// Azure refuses one that arrives late.
pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let progress = pending::look(job).await?;
    match &progress {
        Some(Progress::Succeeded(_)) => job.scratch.written += 1,
        Some(Progress::Failed(error)) if !pending::is_passing(error) => {
            return Ok(Outcome::Failed(azure_failure(error)));
        }
        _ => {}
    }
    let next = job.blueprint().rule_sets().into_iter().nth(job.scratch.written);
    let Some(rules) = next else { return Ok(Outcome::Done) };
    let (arm, id) = (&job.app.arm, ResourceId::new(&rules.id));
    let waiting = Outcome::wait(SOON, format!("the rules of {}", id.name()));
    if matches!(progress, Some(Progress::Running { .. })) {
        return Ok(waiting);
    }
    let shown = arm.get(&id, Api::Network).await?;
    let tagged = shown.and_then(|it| Some((Etag(it["etag"].as_str()?.to_owned()), it)));
    let (etag, mut resource) = tagged.ok_or_else(|| {
        let message = format!("{} no longer exists.", id.name());
        Failure::new("ResourceNotFound", message, "Destroy the cluster and install it again.")
            .at(&rules.id)
    })?;
    if Provisioning::of(&resource) != Provisioning::UnderWay {
        rules.merge_into(&mut resource);
        let reply = arm.put(&id, Api::Network, &resource, Precondition::Matches(etag)).await?;
        match reply.map(|reply| reply.operation) {
            Some(None) => job.scratch.written += 1,
            operation => job.scratch.pending = operation.flatten(),
        }
    }
    Ok(waiting)
}

//! Starts one ARM deployment, or looks at the one it started.

use touchpaper_azure::DeploymentState;
use touchpaper_engine::{Error, Outcome, SUBMITTED};

use crate::deployments;
use crate::job::{Job, SOON};
use crate::memory::{BOOT, Deploying, UPLOAD};

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    if let Some(name) = still_running(job).await? {
        return Ok(Outcome::wait(SOON, format!("the deployment {name}")));
    }
    job.memory.deploying = None;
    let secrets = job.open(&[SUBMITTED, BOOT, UPLOAD]).await?;
    let Some(deployment) = job.ask(|blueprint, name| blueprint.deployment(name, &secrets))? else {
        return Ok(Outcome::Skipped);
    };
    let outcome = deployments::advance(job, &deployment).await?;
    // A later step sees it through, and starts it again if need be.
    if job.turn.step.only_starts() && !job.is_retrying() {
        return Ok(if matches!(outcome, Outcome::Failed(_)) { outcome } else { Outcome::Done });
    }
    if matches!(outcome, Outcome::CheckAgain { .. }) && !job.turn.last_look {
        let (group, name) = (deployment.group.name, deployment.name);
        job.memory.deploying = Some(Deploying { argument: job.argument().to_owned(), group, name });
    }
    Ok(outcome)
}

/// Most looks end here, without opening a secret or building the template again.
async fn still_running(job: &Job<'_>) -> Result<Option<String>, Error> {
    let known = job
        .memory
        .deploying
        .as_ref()
        .filter(|it| it.argument == job.argument() && !job.turn.last_look);
    let Some(Deploying { group, name, .. }) = known else { return Ok(None) };
    let state = job.app.arm.deployment(&job.group(group), name).await?;
    Ok((state == Some(DeploymentState::Running)).then(|| name.clone()))
}

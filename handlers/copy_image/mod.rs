//! Has Azure copy a disk image into the cluster's storage. One step starts the copy, and a later
//! one waits for it, so that the network is built meanwhile.

use touchpaper_azure::{Container, CopyState, Reaction};
use touchpaper_blueprint::ImageCopy;
use touchpaper_cluster::Failure;
use touchpaper_engine::{Error, Outcome};
use touchpaper_operations::job::{Job, LATER};
use touchpaper_plan::Task;

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let Some(copy) = job.blueprint().image_copy()? else {
        return Ok(Outcome::Skipped);
    };
    let ((container, state), blob) = (look(job, &copy).await?, &copy.destination.name);
    match state {
        Some(CopyState::Succeeded) => return Ok(Outcome::Done),
        Some(CopyState::Failed { .. }) if job.scratch.is_retry => {
            container.start_copy(blob, &copy.source).await?;
            job.scratch.is_retry = false;
        }
        Some(CopyState::Failed { reason }) => {
            let advice = "Check that the release's disk image can still be downloaded.";
            return Ok(Outcome::Failed(
                Failure::new("ImageCopyFailed", reason, advice).at(copy.source),
            ));
        }
        Some(CopyState::Pending { .. }) => {}
        None => container.start_copy(blob, &copy.source).await?,
    }
    Ok(if *job.task() == (Task::CopyImage { waits: false }) {
        Outcome::Done
    } else {
        Outcome::wait(LATER, "the disk image's copy")
    })
}

/// Our role on a new account takes minutes to work. Until then the copy goes by the account's key,
/// where keys are allowed.
async fn look(job: &Job<'_>, copy: &ImageCopy) -> Result<(Container, Option<CopyState>), Error> {
    let (app, blob) = (job.app, &copy.destination);
    let by_role = app.container_of(blob).await?;
    let refusal = match by_role.copy_state(&blob.name).await {
        Err(error) if copy.accepts_keys && error.reaction() == Reaction::AwaitGrant => error,
        state => return Ok((by_role, state?)),
    };
    // Azure can hold a refusal against the token that first met it.
    app.credential.forget();
    let by_key = async {
        let container = app.container_by_key(blob).await?;
        container.copy_state(&blob.name).await.map(|state| (container, state))
    };
    // A policy may have turned keys off, and then it is the role that is awaited.
    by_key.await.map_err(|_| refusal.into())
}

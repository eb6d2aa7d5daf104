//! Renders the boot files once, commits them, and later uploads them.

mod installer;

use secrecy::ExposeSecret;
use touchpaper_azure::{Precondition, SasPermission};
use touchpaper_blueprint::{Rendered, Rendering, UPLOAD_URL};
use touchpaper_engine::{Error, Level, Outcome, SUBMITTED};
use touchpaper_operations::job::{ACCESS, BOOT, Job, UPLOAD};
use touchpaper_plan::Task;

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let secrets = job.open(&[SUBMITTED, BOOT]).await?;
    let clock = job.app.seams.clock.clone();
    let Task::Render(render) = *job.task() else { return Err(job.misdelivered()) };
    let rendering =
        job.blueprint().rendering(render, &secrets, &|bytes| clock.fill_random(bytes))?;
    match rendering {
        Rendering::Ready(rendered) => commit(job, rendered).await,
        Rendering::StartInstaller { release, pull_secret, output, .. } => {
            installer::start(job, &release, &pull_secret, &output, &secrets).await
        }
        Rendering::CollectInstaller { container_group, container, output } => {
            installer::collect(job, &container_group, &container, &output).await
        }
        Rendering::Upload { blob, contents, lifetime } => {
            let container = job.app.container_of(&blob).await?;
            container
                .put(&blob.name, contents.into(), &Default::default(), Precondition::Always)
                .await?;
            let url = container.sign(&blob.name, SasPermission::Read, lifetime).await?;
            job.seal(UPLOAD, &[(UPLOAD_URL, url.expose_secret())].into_iter().collect()).await?;
            Ok(Outcome::Done)
        }
    }
}

/// Nothing here counts until the runner writes the outcome, so only one rendering is ever used.
async fn commit(job: &mut Job<'_>, rendered: Rendered) -> Result<Outcome, Error> {
    // A failed call's turn is written too, so the record learns of neither set before both exist.
    let boot = job.app.engine.seal(job.uid(), BOOT, &rendered.boot).await?;
    job.seal(ACCESS, &rendered.access).await?;
    job.turn.changes.secrets.insert(BOOT.to_owned(), boot);
    job.applied.rendered = Some(rendered.summary);
    if let Some(notice) = rendered.notice {
        job.tell(Level::Warning, &notice);
        job.applied.notices.insert(notice);
    }
    Ok(Outcome::Done)
}

//! Starts the container that runs `openshift-install`, and collects what it wrote.

use std::time::Duration;

use secrecy::ExposeSecret;
use touchpaper_azure::{
    ContainerState, DeploymentState, PullSpec, Registry, ResourceId, SasPermission,
};
use touchpaper_blueprint::openshift::installer::{self, Images};
use touchpaper_blueprint::{BlobName, OWNER_KEY, Rendered};
use touchpaper_cluster::{Failure, Secrets, Wait};
use touchpaper_engine::{Error, Level, Outcome};
use touchpaper_operations::destroy::has;
use touchpaper_operations::job::{Job, SOON};
use touchpaper_operations::{SignIn, borrowing, deployments, diagnosis};
use touchpaper_plan::Applied;

/// Beyond the deadlines of the two steps: idle functions wake slowly.
const SIGNATURE_MARGIN: Duration = Duration::from_mins(15);

pub async fn start(
    job: &mut Job<'_>,
    release: &str,
    pull_secret: &str,
    output: &BlobName,
    secrets: &Secrets,
) -> Result<Outcome, Error> {
    let describe =
        |images: Images<'_>, url: &str| installer::deployment(job.inputs(), images, url, secrets);
    // Reading a release takes megabytes, and a look at a running deployment needs only its name.
    let mut deployment = describe(Images::default(), "")?;
    let state =
        job.app.arm.deployment(&job.group(&deployment.group.name), &deployment.name).await?;
    if !matches!(state, Some(DeploymentState::Running | DeploymentState::Succeeded { .. })) {
        let lifetime = job.turn.record.desired.deadline(Wait::Render) * 2 + SIGNATURE_MARGIN;
        let url = job
            .app
            .container_of(output)
            .await?
            .sign(&output.name, SasPermission::Create, lifetime)
            .await?;
        let registry =
            Registry::new(pull_secret, &job.app.seams)?.with_mirrors(installer::mirrors(secrets));
        let release = registry.release(&PullSpec::parse(release)?).await?;
        // Container Instances runs only amd64, and has refused images for several architectures.
        let image = registry.amd64_image(&release.image("installer")?).await?;
        let images = Images { release: &release.pinned.to_string(), installer: &image.to_string() };
        deployment = describe(images, url.expose_secret())?;
    }
    deployments::follow(job, &deployment, state).await
}

pub async fn collect(
    job: &mut Job<'_>,
    group: &str,
    container: &str,
    output: &BlobName,
) -> Result<Outcome, Error> {
    let group = ResourceId::new(group);
    // Read before the blob, so that a container seen to have ended has written all that it will.
    let state = job.app.arm.container_state(&group).await?;
    if let Some(tarball) = job.app.container_of(output).await?.get(&output.name).await? {
        let rendered = installer::collect(job.inputs(), &tarball.bytes)?;
        vet(job, &rendered).await?;
        return super::commit(job, rendered).await;
    }
    let ending = match state {
        Some(ContainerState::Waiting { detail }) => {
            let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
            return Ok(Outcome::wait(SOON, format!("the installer's container to start{detail}")));
        }
        Some(ContainerState::Running) if !job.turn.last_look => {
            return Ok(Outcome::wait(SOON, "the installer to finish"));
        }
        Some(ContainerState::Running) => "was still running at the deadline".to_owned(),
        Some(ContainerState::Exited { code }) => {
            format!("exited with status {code} and left no bundle")
        }
        Some(ContainerState::Failed { detail }) => {
            format!("failed: {}", detail.as_deref().unwrap_or("Azure gave no reason"))
        }
        None => "was deleted before it wrote a bundle".to_owned(),
    };
    let log =
        diagnosis::tail(&job.app.arm.container_logs(&group, container).await?.unwrap_or_default());
    job.tell(Level::Warning, format!("The installer's output ends:\n{log}"));
    let message = format!(
        "The installer's container {ending}. {}",
        log.lines().next_back().unwrap_or_default()
    );
    // The image's user is not root, and Azure does not say who may read a secret volume.
    let advice = if log.contains("Permission denied") {
        "The container's user was refused a file, which is no fault of your install-config. Report \
         this as a bug in Touchpaper, and meanwhile render a bundle and pass it as --bundle."
    } else {
        &format!(
            "`touchpaper logs {}` shows the installer's output. If that names a field of the \
             install-config, correct it and apply the file.",
            job.turn.record.desired.name
        )
    };
    Ok(Outcome::Failed(
        Failure::new("InstallerFailed", message.trim_end(), advice).at(group.to_string()),
    ))
}

/// Preflight has not seen these names. An extra manifest, or a release of the user's own, can give the
/// cluster a group that is someone else's, or resources that no admin has allowed.
async fn vet(job: &Job<'_>, rendered: &Rendered) -> Result<(), Error> {
    let describe = |rendered| {
        let applied = Applied { rendered, ..job.applied.clone() };
        let blueprint = job.app.blueprint(&job.turn.record.desired, job.uid(), &applied);
        Ok::<_, Failure>((
            blueprint.borrowed(&Secrets::default())?,
            blueprint.footprint().own_groups,
        ))
    };
    let ((named, known), (used, groups)) =
        (describe(None)?, describe(Some(rendered.summary.clone()))?);
    if job.app.sign_in == SignIn::Entra {
        borrowing::refuse_rendered(&borrowing::added(&used, &named))?;
    }
    for id in groups.iter().filter(|it| !known.contains(it)).map(|name| job.group(name)) {
        if job.app.arm.group(&id).await?.is_some_and(|it| !has(&it.tags, OWNER_KEY, job.uid())) {
            return Err(deployments::foreign_group(&id).into());
        }
    }
    Ok(())
}

//! Admits a cluster's file, and makes its record.

use http::StatusCode;
use time::OffsetDateTime;
use touchpaper_azure::ResourceId;
use touchpaper_blueprint::cluster_api::some_of;
use touchpaper_cluster::{
    Ability, Cluster, Distribution, Document, Failure, Installed, Overrides, Secrets, differences,
};
use touchpaper_engine::{Caller, Error, Record, Request, SUBMITTED, Submission, ahead};
use touchpaper_plan::Applied;

use super::{RequestError, RequestResult, references, result_of};
use crate::app::App;
use crate::settings::names::CLOUD;
use crate::{blocking, borrowing, limits};

/// The cluster that has a file's name.
pub struct Existing {
    pub record: Record,
    /// Those of its last file, or why they cannot be opened.
    pub secrets: Result<Secrets, Failure>,
}

impl Existing {
    fn with_its_bundle(&self, file: &Document) -> Option<(Cluster, Secrets)> {
        file.with_bundle_of(&self.record.desired, self.secrets.as_ref().ok()?)
    }
}

/// [`read_file`], for a request about one cluster.
pub async fn admit(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    (existing, caller): (Option<&Existing>, &Caller),
) -> Result<Document, RequestError> {
    // Boxed, because an unoptimised build copies this large future into each caller's frame.
    let mut document = Box::pin(read_file(app, file, overrides, (existing, caller))).await?;
    if document.pool.is_some() {
        let advice = "Use `touchpaper apply`, or the routes under `/pools`.";
        return Err(
            Failure::invalid("kind", "is that of a pool, and not of one cluster", advice).into()
        );
    }
    let stored = existing.map(|it| &it.record).filter(|it| !it.has_failed_preflight());
    app.engine.limits.fill_in(&mut document.cluster, stored.map(|it| &it.desired));
    if let Some(at) = document.cluster.expires_at.filter(|_| stored.is_none()) {
        let at = OffsetDateTime::from_unix_timestamp(at).unwrap_or(OffsetDateTime::UNIX_EPOCH);
        ahead(at, app.engine.now())
            .map_err(|it| Failure::invalid("expires", it.message, it.advice))?;
    }
    Ok(document)
}

/// Reads a file, and refuses what the caller may not name, and all that is wrong without asking ARM.
pub async fn read_file(
    app: &App,
    file: &[u8],
    mut overrides: Overrides,
    (existing, caller): (Option<&Existing>, &Caller),
) -> Result<Document, RequestError> {
    let existing = existing.filter(|it| !it.record.has_failed_preflight());
    if let Some(Existing { record, secrets }) = existing {
        overrides.installed = Installed::As(installed(record).into());
        overrides.installed_secrets = secrets.clone().ok();
        let subscription = record.desired.subscription.clone();
        overrides.defaults.extend(subscription.map(|id| ("subscription".to_owned(), id)));
    }
    if let Some(default) = app.subscriptions.allowed.first() {
        overrides.defaults.push(("subscription".to_owned(), default.clone()));
    }
    let document = references::read(app, file, overrides, caller).await?;
    // The bundle of an existing cluster stands in for all that rendering one would need.
    let with_bundle = existing.and_then(|it| it.with_its_bundle(&document));
    let (cluster, secrets, mut problems) = match &with_bundle {
        Some((cluster, secrets)) => (cluster, secrets, Vec::new()),
        None => (&document.cluster, &document.secrets, document.missing()),
    };
    let is_dcos = matches!(cluster.distribution, touchpaper_cluster::Distribution::Dcos(_));
    if let Some(refusal) = app.cloud.name.refusal(Ability::RunCommand).filter(|_| is_dcos) {
        let advice = "Install Kubernetes or OpenShift here, or DC/OS in another cloud.";
        problems.push(Failure::invalid("distribution", format!("DC/OS {refusal}."), advice));
    } else if cluster.home() != app.cloud {
        let message = format!("This app works in {}, not {}.", app.cloud, cluster.home());
        let advice = format!("Submit the cluster to an app whose {CLOUD} is its own cloud.");
        problems.push(Failure::invalid("cloud", message, advice));
    }
    let subscription = cluster.subscription.iter().map(|id| format!("/subscriptions/{id}"));
    problems.extend(out_of_bounds(app, subscription));
    if problems.is_empty() {
        let nothing = Applied::default();
        let applied = existing.map_or(&nothing, |it| &it.record.applied);
        match blocking(|| app.blueprint(cluster, NO_UID, applied).prerequisites(secrets)) {
            Ok(needs) => {
                let zones = needs.free_names.into_iter().map(|name| name.zone_id);
                problems
                    .extend(out_of_bounds(app, zones.chain(needs.subnets).chain(needs.resources)));
            }
            // A bundle ages while its cluster runs, and the file must stay identical. If the cluster
            // is gone before this request is stored, preflight refuses the bundle.
            Err(it) if existing.is_some() && it.code == "BundleTooOld" => {}
            Err(it) => problems.push(Failure::invalid(it.code, it.message, it.advice)),
        }
    }
    if !problems.is_empty() {
        return Err(problems.into());
    }
    if !caller.is_admin() {
        let added = blocking(|| newly_borrowed(app, (cluster, secrets), existing))?;
        borrowing::check(app, caller, &added).await?;
    }
    Ok(document)
}

/// A cluster keeps what it has, whoever owns it now.
fn newly_borrowed(
    app: &App,
    (cluster, secrets): (&Cluster, &Secrets),
    existing: Option<&Existing>,
) -> Result<Vec<ResourceId>, Failure> {
    let wanted = app.blueprint(cluster, NO_UID, &Applied::default()).borrowed(secrets);
    let wanted = wanted.map_err(|it| Failure::invalid(it.code, it.message, it.advice))?;
    let held = existing.and_then(|Existing { record, secrets }| {
        app.blueprint_of(record).borrowed(secrets.as_ref().unwrap_or(&Secrets::default())).ok()
    });
    Ok(borrowing::added(&wanted, &held.unwrap_or_default()))
}

/// What a file's omissions stand for. A change to a pool counts once it has ended well, so that the
/// file from before a failed change takes the cluster back.
fn installed(record: &Record) -> Cluster {
    let mut cluster = record.as_submitted();
    let reached = record.applied.cluster.as_ref().filter(|_| record.applied.is_installed());
    if let (Distribution::Kubernetes(config), Some(Distribution::Kubernetes(reached))) =
        (&mut cluster.distribution, reached.map(|it| &it.distribution))
    {
        for pool in &mut config.pools {
            if let Some(known) = reached.pools.iter().find(|it| it.name == pool.name) {
                pool.node.clone_from(&known.node);
            }
        }
    }
    cluster
}

fn out_of_bounds(app: &App, ids: impl Iterator<Item = String>) -> Option<Failure> {
    let failure = ids.into_iter().find_map(|id| app.subscriptions.check(&id).err())?;
    Some(Failure::invalid("subscription", failure.message, failure.advice))
}

/// The caller's own cluster of the name that the request or its file gives, unless it is being
/// destroyed.
pub async fn existing(
    app: &App,
    file: &[u8],
    overrides: &Overrides,
    caller: &Caller,
) -> Result<Option<Existing>, RequestError> {
    let name = overrides.name.clone().or_else(|| {
        let overrides = Overrides { installed: Installed::Perhaps, ..overrides.clone() };
        Some(blocking(|| touchpaper_cluster::read(file, &overrides)).ok()?.cluster.name)
    });
    let Some(name) = name.filter(|name| touchpaper_cluster::check_name(name).is_ok()) else {
        return Ok(None);
    };
    let record = app.engine.store.read(&name).await?.map(|stored| stored.record);
    let is_own = |it: &Record| !it.is_destroy_requested() && caller.may_control(it).is_ok();
    let Some(record) = record.filter(is_own) else { return Ok(None) };
    let secrets = match app.engine.open(&record, &[SUBMITTED]).await {
        Err(Error::Fatal(failure)) => Err(failure),
        opened => Ok(opened?),
    };
    Ok(Some(Existing { record, secrets }))
}

/// Stands in for the `uid` in questions asked before a cluster has one.
pub const NO_UID: &str = "00000000000000000000000000000000";

pub async fn install(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    request: &Request,
) -> RequestResult {
    let before = existing(app, file, &overrides, &request.caller).await?;
    let result = submit(app, file, overrides.clone(), before.as_ref(), request).await;
    if !matches!(result, Err(RequestError::Refused(StatusCode::CONFLICT, _))) {
        return result;
    }
    // Preflight may have written its choices into the record since the file was read against it.
    let now = existing(app, file, &overrides, &request.caller).await?;
    match now.as_ref().map(|it| &it.record.desired) == before.as_ref().map(|it| &it.record.desired)
    {
        true => result,
        false => submit(app, file, overrides, now.as_ref(), request).await,
    }
}

async fn submit(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    existing: Option<&Existing>,
    request: &Request,
) -> RequestResult {
    let document = admit(app, file, overrides, (existing, &request.caller)).await?;
    let with_bundle = existing.and_then(|it| it.with_its_bundle(&document));
    let submission = submission(app, document);
    if existing.is_none_or(|it| it.record.has_failed_preflight()) {
        let whose = (request.caller.identity.as_ref(), false);
        limits::admit(app, (&submission.cluster, &submission.secrets), None, whose).await?;
    }
    let name = &submission.cluster.name;
    back_up(app, name).await;
    let answer = app.engine.submit(&submission, request).await?;
    back_up(app, name).await;
    let mut result = result_of(name, answer);
    if let Err(RequestError::Refused(_, failure)) = &mut result
        && let Some(Existing { record, secrets: Ok(stored) }) =
            existing.filter(|_| failure.code == "ClusterExists")
    {
        let (cluster, secrets) = with_bundle.unwrap_or((submission.cluster, submission.secrets));
        let found = differences((&record.as_submitted(), stored), (&cluster, &secrets));
        let paths = Vec::from_iter(found.into_iter().map(|it| it.path));
        if !paths.is_empty() {
            failure.message += &format!(" The file differs in {}.", some_of(&paths));
        }
    }
    result
}

pub fn submission(app: &App, Document { cluster, secrets, warnings, .. }: Document) -> Submission {
    let steps = touchpaper_blueprint::plan(app.inputs(&cluster, NO_UID, &Applied::default()));
    let warnings =
        warnings.iter().map(|problem| format!("{problem}. {}", problem.advice)).collect();
    Submission { cluster, secrets, steps, warnings }
}

/// A backup account that does not answer holds up no install.
async fn back_up(app: &App, name: &str) {
    if let Some(backup) = &app.backup
        && let Err(error) = app.engine.store.back_up_record(backup, name).await
    {
        tracing::error!(cluster = name, error = error.failure().message, "backup failed");
    }
}

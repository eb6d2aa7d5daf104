//! Changes a cluster to what a file describes.

use std::collections::BTreeMap;

use http::StatusCode;
use touchpaper_blueprint::cluster_api::some_of;
use touchpaper_cluster::{Cluster, Failure, Overrides, Power, SECRET, Secrets};
use touchpaper_engine::{Action, Decision, Error, Kind, Record, Request, SUBMITTED, State, Steps};

use super::install::{Existing, admit, existing, install};
use super::proposal::Proposal;
use super::{RequestError, RequestResult, power_step, result_of, retry};
use crate::app::App;

/// How often a file is compared with the record. It is compared again whenever another request has
/// changed the record meanwhile.
const READS: usize = 3;
const OUTDATED: &str = "RecordChanged";

/// Installs the cluster, or changes it. The result says whether an operation has started.
pub async fn apply(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    request: &Request,
) -> RequestResult {
    match change(app, file, overrides.clone(), request, false).await? {
        Some(changed) => Ok(changed),
        None => install(app, file, overrides, request).await,
    }
}

/// Only changes a cluster. It keeps what other requests may have set: an expiry, unless the request
/// itself gives a `ttl`, and the count of a scaled pool, unless the file's count has changed.
pub async fn upgrade(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    request: &Request,
) -> RequestResult {
    let name = overrides.name.clone().unwrap_or_default();
    touchpaper_cluster::check_name(&name)?;
    if let Some(changed) = change(app, file, overrides, request, true).await? {
        return Ok(changed);
    }
    let record =
        app.engine.store.read(&name).await?.ok_or_else(|| RequestError::not_found(&name))?.record;
    request
        .caller
        .may_control(&record)
        .map_err(|it| RequestError::Refused(StatusCode::FORBIDDEN, it))?;
    record.check_idle().map_err(|failure| RequestError::Refused(StatusCode::CONFLICT, failure))?;
    Err(Error::Busy("The cluster was replaced while its file was read.").into())
}

/// `None` if the caller has no cluster of the file's name, or it is being destroyed.
async fn change(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    request: &Request,
    is_upgrade: bool,
) -> Result<Option<(Record, bool)>, RequestError> {
    for _ in 0..READS {
        let Some(existing) = existing(app, file, &overrides, &request.caller).await? else {
            return Ok(None);
        };
        let mut document =
            admit(app, file, overrides.clone(), (Some(&existing), &request.caller)).await?;
        let Existing { record: seen, secrets: stored } = &existing;
        let file_counts = match is_upgrade {
            true => keep_for_upgrade(&mut document.cluster, seen, &overrides),
            false => BTreeMap::new(),
        };
        let known = stored.as_ref().unwrap_or(&document.secrets);
        let proposal = crate::blocking(|| Proposal::new(app, seen, known, &document));
        if !proposal.missing.is_empty() && seen.state().is_settled() {
            return Err(proposal.missing.into());
        }
        if proposal.changes_azure && proposal.refusals().is_empty() {
            crate::limits::admit(
                app,
                (&proposal.cluster, &proposal.secrets),
                Some(seen),
                (None, false),
            )
            .await?;
        }
        let mut sealed = BTreeMap::new();
        if proposal.secrets != *known && proposal.refusals().is_empty() {
            sealed.insert(
                SUBMITTED.to_owned(),
                app.engine.seal(&seen.uid, SUBMITTED, &proposal.secrets).await?,
            );
        }
        let decide = |record: &Record| {
            if !is_as_read(record, seen) {
                return Err(Failure::new(OUTDATED, "", ""));
            }
            let decision = decide(app, record, (&proposal, &file_counts), stored, &sealed);
            decision.or_else(|refusal| {
                let will_pass = refusal.code == "OperationRunning";
                lift_protection(record, &proposal).filter(|_| !will_pass).map(Some).ok_or(refusal)
            })
        };
        let (name, request) =
            (&seen.desired.name, Request { uid: Some(seen.uid.clone()), ..request.clone() });
        match result_of(name, app.engine.request(name, &Action::Decide(&decide), &request).await?) {
            Err(RequestError::Refused(_, failure)) if failure.code == OUTDATED => {}
            result => {
                let (record, is_written) = result?;
                let has_started =
                    is_written && seen.state().is_settled() && !record.state().is_settled();
                return Ok(Some((record, has_started)));
            }
        }
    }
    Err(Error::Busy("The record kept changing while the file was read.").into())
}

/// Writes what [`upgrade`] keeps into the file. Gives the file's own counts of the pools that keep
/// another.
pub(super) fn keep_for_upgrade(
    file: &mut Cluster,
    record: &Record,
    overrides: &Overrides,
) -> BTreeMap<String, u32> {
    if overrides.ttl.is_none() && file.expires_at.is_none() && record.desired.expiry(0).is_some() {
        (file.ttl_seconds, file.expires_at) =
            (record.desired.ttl_seconds, record.desired.expires_at);
    }
    let (mut kept, mut scaled) = (file.counts(), record.desired.counts());
    kept.retain(|pool, count| record.file_counts.get(pool) == Some(count));
    scaled.retain(|pool, _| kept.contains_key(pool));
    *file = file.with_counts(&scaled);
    kept
}

/// Whether the record still matches `seen`, from which the proposal was made. The progress of a
/// running operation is ignored, because no new steps can start while it runs.
fn is_as_read(record: &Record, seen: &Record) -> bool {
    let is_running = |it: &Record| !it.state().is_settled();
    record.desired == seen.desired
        && record.secrets.get(SUBMITTED) == seen.secrets.get(SUBMITTED)
        && ((is_running(record) && is_running(seen)) || record.operation == seen.operation)
}

fn decide(
    app: &App,
    record: &Record,
    (proposal, file_counts): (&Proposal, &BTreeMap<String, u32>),
    stored: &Result<Secrets, Failure>,
    sealed: &BTreeMap<String, String>,
) -> Result<Option<Decision>, Failure> {
    let Proposal { cluster, changes, changes_azure, .. } = proposal;
    let refusals = proposal.refusals();
    if !refusals.is_empty() {
        return Err(cannot_upgrade(refusals));
    }
    let is_unfinished = record.unfinished().is_some() && record.state().is_settled();
    // A longer timeout is meant to resume what has failed, and these are not.
    let lifetime = |it: &Cluster| (it.protect, it.expiry(0), it.schedule.clone());
    let only_records = !changes_azure
        && cluster.timeout_seconds == record.desired.timeout_seconds
        && lifetime(cluster) != lifetime(&record.desired);
    let may_start = record.state().is_settled() && !record.is_switched_off();
    let steps = if *changes_azure || (may_start && !is_unfinished && !only_records) {
        new_steps(record, proposal)?
    } else if is_unfinished && !only_records {
        retry::decide(app, record)?.and_then(|decision| decision.steps)
    } else {
        None
    };
    // Without the stored secrets, nothing shows whether the file's are new.
    if *changes_azure || proposal.secrets != Secrets::default() {
        stored.as_ref().map_err(Failure::clone)?;
    }
    let submitted = cluster.with_counts(file_counts).counts();
    let is_same = *cluster == record.desired && record.as_submitted().counts() == submitted;
    if steps.is_none() && is_same && sealed.is_empty() {
        return Ok(None);
    }
    let event = match Vec::from_iter(changes.iter().map(|it| &it.path)) {
        paths if paths.is_empty() => "Applying the file.".to_owned(),
        paths => format!("Applying changes to {}.", some_of(&paths)),
    };
    Ok(Some(Decision {
        event,
        steps,
        desired: Some((cluster.clone(), file_counts.clone())),
        secrets: sealed.clone(),
        ..Decision::default()
    }))
}

fn new_steps(record: &Record, proposal: &Proposal) -> Result<Option<Steps>, Failure> {
    record.check_idle()?;
    let (mut steps, is_installed) = (proposal.steps.clone(), record.applied.is_installed());
    if record.is_switched_off() && is_installed {
        return Err(Failure::new(
            "CannotUpgrade",
            "The cluster is not running.",
            "Start it first.",
        ));
    } else if record.is_switched_off() {
        steps.insert(0, power_step(Power::On));
    }
    // Going back to the last good file may need no steps. A preflight then runs alone, so that a
    // successful operation replaces the failed one.
    if steps.is_empty() && record.state() == State::Failed {
        steps = vec![touchpaper_blueprint::preflight()];
    }
    let kind = if is_installed { Kind::Upgrade } else { Kind::Install };
    Ok((!steps.is_empty()).then_some(Steps::New(kind, steps)))
}

/// For a refused file whose other differences are all secrets. Without it, a secret that was
/// rotated or cannot be opened would make it impossible to destroy a protected cluster.
fn lift_protection(record: &Record, proposal: &Proposal) -> Option<Decision> {
    let mut others = proposal.changes.iter().filter(|it| it.path != "protect");
    let lifts = record.desired.protect && !proposal.cluster.protect;
    let cluster = Cluster { protect: false, ..record.desired.clone() };
    (lifts && others.all(|it| it.from == SECRET || it.to == SECRET)).then(|| Decision {
        event: "Applying the change to protect, and none to the secrets.".to_owned(),
        desired: Some((cluster, record.file_counts.clone())),
        ..Decision::default()
    })
}

pub(super) fn cannot_upgrade(refusals: Vec<Failure>) -> Failure {
    let paths = Vec::from_iter(refusals.iter().flat_map(|it| it.target.clone()));
    let advice = match &refusals[..] {
        [only] => only.advice.clone(),
        _ => "Each has its reason in `details`.".to_owned(),
    };
    let message =
        format!("The file changes what cannot change: {}. Nothing was done.", some_of(&paths));
    Failure::new("CannotUpgrade", message, advice).with_details(refusals)
}

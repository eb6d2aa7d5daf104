//! Runs preflight on a file, and says what applying it would make and change. It writes nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use touchpaper_blueprint::Inputs;
use touchpaper_cluster::{Choice, Document, Failure, Overrides};
use touchpaper_engine::{Caller, Error};
use touchpaper_plan::{Applied, Task};

use super::apply::{cannot_upgrade, keep_for_upgrade};
use super::install::{Existing, admit, existing};
use super::proposal::{Change, Proposal};
use super::{NO_UID, RequestError};
use crate::app::App;
use crate::cost::{self, Estimate};
use crate::job::{BOOT, UPLOAD};
use crate::limits;
use crate::preflight::{self, Purpose, Report, Subject};

/// What an install or a change would make, and what stands in its way.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub name: String,
    pub distribution: String,
    pub subscription: Option<String>,
    pub region: String,
    /// OpenShift's installer has yet to choose some of the names and images.
    pub estimated: bool,
    /// In a name, zeros stand for the cluster's uid, and `xxxxx` for the installer's choice.
    pub resources: Vec<PlannedResource>,
    pub machines: Vec<PlannedMachines>,
    /// The sizes and zones that the install would get now, where the file names none.
    #[serde(default)]
    pub choices: Vec<PlannedChoice>,
    /// Of all the machines, those that the install removes again included.
    pub cores: u64,
    /// The ranges from which the internet could reach the API. `0.0.0.0/0` is everyone.
    #[serde(default)]
    pub api_open_to: Option<Vec<String>>,
    /// How the file differs from the cluster of its name. Absent if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// The names of the steps that would run.
    #[serde(default)]
    pub steps: Vec<String>,
    #[serde(default)]
    pub cost: Estimate,
    /// The file would be refused, or stop at preflight, unless this is empty.
    pub problems: Vec<Failure>,
    pub warnings: Vec<Failure>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PlannedResource {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PlannedMachines {
    pub size: String,
    pub spot: bool,
    pub count: u64,
    /// Of all of them together.
    pub cores: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PlannedChoice {
    /// A pool, or another group of machines such as `control-plane`.
    pub group: String,
    /// Null if the file names it.
    pub size: Option<String>,
    /// Empty if the file names them, or if the machines are in none.
    pub zones: Vec<String>,
}

impl Plan {
    /// Whether what a failed install has made would be removed, and its boot files rendered again.
    pub fn starts_over(&self) -> bool {
        self.steps.iter().any(|name| name == touchpaper_blueprint::START_OVER)
    }

    /// One failure that lists every problem.
    pub fn failure(&self) -> Option<Failure> {
        match self.changes.iter().flatten().any(|change| change.reason.is_some()) {
            true => Some(cannot_upgrade(self.problems.clone())),
            false => preflight::failure(self.problems.clone()),
        }
    }
}

pub async fn plan(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    caller: &Caller,
) -> Result<Plan, RequestError> {
    plan_of(app, file, overrides, caller, false).await
}

/// The plan of an `upgrade`, which keeps the expiry and the counts of scaled pools.
pub async fn plan_upgrade(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    caller: &Caller,
) -> Result<Plan, RequestError> {
    plan_of(app, file, overrides, caller, true).await
}

async fn plan_of(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    caller: &Caller,
    is_upgrade: bool,
) -> Result<Plan, RequestError> {
    let existing = existing(app, file, &overrides, caller).await?;
    let document = admit(app, file, overrides.clone(), (existing.as_ref(), caller)).await?;
    plan_document(app, document, existing, (caller, is_upgrade.then_some(&overrides))).await
}

/// `upgrade` holds the request's overrides, if the plan is that of an `upgrade`.
pub(super) async fn plan_document(
    app: &App,
    mut document: Document,
    existing: Option<Existing>,
    (caller, upgrade): (&Caller, Option<&Overrides>),
) -> Result<Plan, RequestError> {
    let is_spare = document.pool.is_some();
    let (mut warnings, ttl) = (document.warnings.clone(), document.cluster.ttl_seconds);
    if let Some((existing, overrides)) = existing.as_ref().zip(upgrade) {
        keep_for_upgrade(&mut document.cluster, &existing.record, overrides);
    }
    if ttl.is_some() && ttl != document.cluster.ttl_seconds {
        let message = "The file's `ttl` differs, and `upgrade` keeps the cluster's expiry.";
        warnings.push(Failure::new(
            "ExpiryKept",
            message,
            "To change it, pass `--ttl` or use `apply`.",
        ));
    }
    let existing = existing.filter(|it| !it.record.has_failed_preflight());
    let (nothing, mut changes, mut refusals) = (Applied::default(), None, Vec::new());
    let (cluster, secrets, steps, uid, applied) = match &existing {
        Some(Existing { record, secrets: stored }) => {
            let proposal = crate::blocking(|| {
                Ok::<_, Failure>(Proposal::new(
                    app,
                    record,
                    stored.as_ref().map_err(Failure::clone)?,
                    &document,
                ))
            });
            let proposal = proposal.map_err(Error::from)?;
            (changes, refusals) = (Some(proposal.changes.clone()), proposal.refusals());
            if refusals.is_empty() {
                refusals = proposal.missing;
            }
            // It is no problem of the file's, and a schedule may stop the cluster every night.
            if proposal.changes_azure && record.is_switched_off() && record.applied.is_installed() {
                let message = "The cluster is not running, so these changes would be refused now.";
                warnings.push(Failure::new("NotRunning", message, "Start it first."));
            }
            let mut secrets = app.engine.open(record, &[BOOT, UPLOAD]).await?;
            secrets.merge(proposal.secrets);
            let mut applied = record.applied.clone();
            if proposal.steps.iter().any(|step| step.task == Task::StartOver) {
                applied.start_over();
            }
            (proposal.cluster, secrets, proposal.steps, record.uid.as_str(), applied)
        }
        None => {
            let name = &document.cluster.name;
            if app
                .engine
                .store
                .read(name)
                .await?
                .is_some_and(|it| !it.record.has_failed_preflight())
            {
                let message =
                    format!("A cluster named {name} exists. This is the plan of a new one.");
                warnings.push(Failure::new(
                    "NameInUse",
                    message,
                    "For a second cluster, choose another name.",
                ));
            }
            let steps = touchpaper_blueprint::plan(app.inputs(&document.cluster, NO_UID, &nothing));
            (document.cluster, document.secrets, steps, NO_UID, nothing)
        }
    };
    let subject = Subject { app, cluster: &cluster, uid, applied: &applied, steps: &steps };
    let report = match steps.is_empty() || !refusals.is_empty() {
        true => Report::default(),
        false => subject.report(&secrets, Purpose::Plan).await?,
    };
    let chosen = cluster.with_choices(&report.choices);
    let known = if report.applied.may_have_made_anything() { &report.applied } else { &applied };
    let inputs = app.inputs(&chosen, uid, known);
    let items = &cost::items(app, inputs, &secrets).await;
    let before = match &applied.cluster {
        Some(cluster) => cost::items(app, Inputs { cluster, ..inputs }, &secrets).await,
        None => Vec::new(),
    };
    let cost = Estimate::new(items, &before);
    if app.engine.limits != Default::default() && !steps.is_empty() {
        let cores = limits::cores(app, &chosen, items).await.ok().flatten().unwrap_or_default();
        let owner = existing.as_ref().map_or(&caller.identity, |it| &it.record.owner).as_ref();
        let subject =
            limits::Subject { inputs, submitted: &secrets, items, cores, owner, is_spare };
        refusals.extend(subject.problems(app, None).await?);
        warnings.extend(limits::warning(app, items));
    }
    let machines = by_size(&report);
    let Report { findings, demand, choices, .. } = report;
    let choices = choices.into_iter();
    let resources = demand.resources.into_iter();
    Ok(Plan {
        api_open_to: Some(cluster.api_open_to().iter().map(ToString::to_string).collect()),
        distribution: cluster.distribution.name().to_owned(),
        name: cluster.name,
        subscription: cluster.subscription,
        region: cluster.region,
        estimated: demand.estimated,
        resources: resources.map(|it| PlannedResource { kind: it.kind, name: it.name }).collect(),
        cores: machines.iter().map(|it| it.cores).sum(),
        machines,
        cost,
        choices: choices
            .map(|Choice { group, size, zones }| PlannedChoice { group, size, zones })
            .collect(),
        changes,
        steps: steps.into_iter().map(|step| step.name).collect(),
        problems: [refusals, findings.problems].concat(),
        warnings: [warnings, findings.warnings].concat(),
    })
}

fn by_size(report: &Report) -> Vec<PlannedMachines> {
    let mut rows: Vec<PlannedMachines> = Vec::new();
    for machines in &report.demand.machines {
        let (size, spot) = (machines.size.clone(), machines.spot);
        let (count, cores) = (machines.count, report.cores(machines));
        match rows.iter_mut().find(|row| row.size == size && row.spot == spot) {
            Some(row) => (row.count, row.cores) = (row.count + count, row.cores + cores),
            None => rows.push(PlannedMachines { size, spot, count, cores }),
        }
    }
    rows
}

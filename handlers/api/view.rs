//! What the API shows. Users' programs read these shapes, so fields are only ever added.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::serde::rfc3339;
use touchpaper_cluster::{Distribution, Failure};
use touchpaper_engine::{Condition, FailedTry, Health, Kind, Owner, Record, State, StepRun};
use touchpaper_operations::App;
use touchpaper_operations::cost::{CURRENCY, rounded};
pub use touchpaper_operations::requests::Credentials;
use touchpaper_plan::{Backup, BackupReason, Holder, Kept, Phase, Role};

pub use super::page_link::PageLink;
pub use super::pools::{ClaimState, ClaimView, PoolState, PoolView};
pub use super::timeline::{Row, Timeline};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Cluster")]
pub struct ClusterView {
    pub name: String,
    /// Tells this cluster from earlier ones of the same name.
    pub uid: String,
    pub distribution: String,
    /// The release that Touchpaper last installed or is installing, such as `1.36.4`.
    pub version: Option<String>,
    pub state: State,
    /// Whether the cluster works, whatever became of its last operation.
    #[serde(default)]
    pub health: Health,
    /// The operation that `steps` belong to.
    pub operation: Kind,
    /// The install or upgrade that had failed when the cluster was stopped, or the operation that
    /// its destroy cut short.
    pub unfinished: Option<Kind>,
    /// Whether a destroy is refused.
    #[serde(default)]
    pub protect: bool,
    pub owner: Option<Owner>,
    /// Who may take it from its owner.
    #[serde(default)]
    pub offered_to: Option<Owner>,
    /// Who asked for the operation.
    #[serde(default)]
    pub actor: Option<String>,
    pub subscription: Option<String>,
    pub region: String,
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
    #[serde(with = "rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created_at: OffsetDateTime,
    #[serde(with = "rfc3339::option")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub expires_at: Option<OffsetDateTime>,
    pub steps: Vec<StepView>,
    /// The last ten tries at those steps that have failed and been retried.
    #[serde(default)]
    pub failed_tries: Vec<FailedTry>,
    pub endpoints: BTreeMap<String, String>,
    /// The pools that can be scaled, with the counts last asked for.
    pub pools: BTreeMap<String, u32>,
    /// The oldest first.
    #[serde(default)]
    pub backups: Vec<BackupView>,
    #[serde(default)]
    pub users: Vec<UserView>,
    /// The pool of clusters that has made it, and the id of its claim. A spare has no claim yet.
    #[serde(default)]
    pub pool: Option<String>,
    #[serde(default)]
    pub claim: Option<String>,
    #[serde(default)]
    pub cost: CostView,
    pub notices: Vec<String>,
    /// How it has drifted from what Touchpaper left.
    pub conditions: Vec<Condition>,
    /// What a destroy removed, and what it left alone.
    pub removed: Vec<String>,
    pub kept: Vec<Kept>,
    pub error: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Step")]
pub struct StepView {
    pub name: String,
    pub phase: Phase,
    pub state: StepState,
    #[serde(with = "rfc3339::option")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub started_at: Option<OffsetDateTime>,
    #[serde(with = "rfc3339::option")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub ended_at: Option<OffsetDateTime>,
    pub waiting_for: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StepState {
    Pending,
    Running,
    Done,
    Skipped,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub value: Vec<T>,
    /// A path and query on the same server.
    pub next_link: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Refused {
    pub error: Failure,
}

/// A cluster's file as it now stands, without secrets.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ClusterFile {
    pub file: serde_json::Value,
    /// The same, as text.
    pub yaml: String,
    /// The paths of the secrets that are left out.
    pub secrets: Vec<String>,
}

/// An estimate from list prices, and no bill. An amount is null if a price in it is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Cost")]
pub struct CostView {
    pub currency: String,
    /// What it costs now.
    pub hourly: Option<f64>,
    pub accrued: Option<f64>,
    /// When counting began. For a cluster of an earlier release, that is later than its install.
    #[serde(with = "rfc3339::option")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub since: Option<OffsetDateTime>,
}

impl CostView {
    fn of(record: &Record, now: OffsetDateTime) -> Self {
        let (bill, (hourly, accrued)) = (&record.applied.bill, record.cost(now));
        Self {
            currency: CURRENCY.to_owned(),
            hourly: hourly.map(rounded),
            accrued: accrued.map(rounded),
            since: bill.since.and_then(|at| OffsetDateTime::from_unix_timestamp(at).ok()),
        }
    }
}

/// A snapshot of etcd.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Backup")]
pub struct BackupView {
    pub id: String,
    #[serde(with = "rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub taken_at: OffsetDateTime,
    pub reason: BackupReason,
    /// Of Kubernetes.
    pub version: String,
    pub bytes: u64,
}

/// Someone who has a valid credential.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "User")]
pub struct UserView {
    pub name: String,
    pub role: Role,
    #[serde(with = "rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: OffsetDateTime,
}

/// A tag that a cluster must have, written `KEY=VALUE`.
#[derive(Clone, Debug)]
pub struct Tag(String, String);

impl std::str::FromStr for Tag {
    type Err = Failure;

    /// An empty value comes of a script's unset variable, and must not select anything.
    fn from_str(text: &str) -> Result<Self, Failure> {
        match text.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
            Some((key, value)) if !key.is_empty() && !value.is_empty() => {
                Ok(Self(key.to_owned(), value.to_owned()))
            }
            _ => Err(Failure::invalid("tag", "is not a key and a value", "Write it as KEY=VALUE.")),
        }
    }
}

impl Tag {
    /// As in Azure, the case of a key does not count, and that of a value does.
    pub fn is_among(&self, tags: &BTreeMap<String, String>) -> bool {
        tags.iter().any(|(key, value)| key.eq_ignore_ascii_case(&self.0) && *value == self.1)
    }
}

impl ClusterView {
    pub fn of(app: &App, record: &Record) -> Self {
        let (cluster, applied, state) = (&record.desired, &record.applied, record.state());
        let users = record.access.holders.iter().filter_map(user_view);
        let (endpoints, pools, backups, users) = match state {
            State::Destroyed => Default::default(),
            _ => (
                app.blueprint_of(record).endpoints(),
                cluster.counts(),
                applied.backups.iter().filter_map(backup_view).collect(),
                users.filter(|it| it.expires_at > app.engine.now()).collect(),
            ),
        };
        Self {
            name: cluster.name.clone(),
            uid: record.uid.clone(),
            distribution: cluster.distribution.name().to_owned(),
            version: record.version(),
            state,
            health: record.upkeep.health,
            operation: record.last_operation(),
            unfinished: record.suspended.as_ref().map(|it| it.kind).or(record.interrupted),
            protect: cluster.protect,
            owner: record.owner.clone(),
            offered_to: record.offered_to.clone(),
            actor: record.actor.clone(),
            subscription: cluster.subscription.clone(),
            region: cluster.region.clone(),
            tags: cluster.tags.clone(),
            created_at: record.created_at,
            expires_at: record.expires_at,
            steps: steps(record),
            failed_tries: match record.pending_destroy {
                Some(_) => Vec::new(),
                None => record.operation.failed_tries.clone(),
            },
            endpoints,
            pools,
            backups,
            users,
            pool: record.pool.as_ref().map(|it| it.name.clone()),
            claim: record.pool.as_ref().and_then(|it| Some(it.claim.clone()?.0)),
            cost: CostView::of(record, app.engine.now()),
            notices: applied.notices.iter().cloned().chain(end_of_support(app, record)).collect(),
            conditions: record.upkeep.conditions.clone(),
            removed: applied.ledger.removed.iter().cloned().collect(),
            kept: applied.ledger.kept.iter().cloned().collect(),
            error: record.failure().cloned(),
        }
    }
}

fn backup_view(Backup { id, taken_at, reason, version, bytes, .. }: &Backup) -> Option<BackupView> {
    let taken_at = OffsetDateTime::from_unix_timestamp(*taken_at).ok()?;
    Some(BackupView {
        id: id.clone(),
        taken_at,
        reason: *reason,
        version: version.to_string(),
        bytes: *bytes,
    })
}

fn user_view(Holder { user, role, until, .. }: &Holder) -> Option<UserView> {
    Some(UserView {
        name: user.clone(),
        role: *role,
        expires_at: OffsetDateTime::from_unix_timestamp(*until).ok()?,
    })
}

fn end_of_support(app: &App, record: &Record) -> Option<String> {
    let Distribution::Kubernetes(config) = &record.desired.distribution else { return None };
    let (minor, day) = (config.version.minor, config.version.end_of_support()?);
    // Dates in this form sort as text.
    let is_past = app.engine.now().date().to_string().as_str() > day;
    (is_past && !record.is_destroy_requested()).then(|| {
        format!("Support for Kubernetes 1.{minor} ended on {day}. It gets no more security fixes.")
    })
}

fn steps(record: &Record) -> Vec<StepView> {
    if let Some(steps) = &record.pending_destroy {
        return steps.iter().map(|step| step_view(&step.clone().into(), false)).collect();
    }
    let operation = &record.operation;
    let failed = |index| operation.failure.is_some() && index == operation.position;
    operation
        .steps
        .iter()
        .enumerate()
        .map(|(index, progress)| step_view(progress, failed(index)))
        .collect()
}

fn step_view(progress: &StepRun, failed: bool) -> StepView {
    let state = match progress {
        _ if failed => StepState::Failed,
        StepRun { skipped: true, .. } => StepState::Skipped,
        StepRun { ended_at: Some(_), .. } => StepState::Done,
        StepRun { started_at: Some(_), .. } => StepState::Running,
        _ => StepState::Pending,
    };
    StepView {
        name: progress.step.name.clone(),
        phase: progress.step.task.phase(),
        state,
        started_at: progress.started_at,
        ended_at: progress.ended_at,
        waiting_for: progress.waiting_for.clone(),
    }
}

//! An operation: its steps, where it stands, and what its running step keeps between looks.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::serde::rfc3339;
use touchpaper_cluster::Failure;
use touchpaper_plan::{Script, Step, Task};

const MOST_FAILED_TRIES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Install,
    Upgrade,
    Scale,
    Stop,
    Start,
    Destroy,
    Repair,
    Backup,
    Restore,
    /// Changes who may use the cluster's API.
    Access,
    /// Only of the operation that runs in the background.
    #[schemars(skip)]
    Upkeep,
}

impl Kind {
    /// Whether its steps bring the cluster to what is desired.
    pub fn is_planned(self) -> bool {
        matches!(self, Self::Install | Self::Upgrade | Self::Scale)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub kind: Kind,
    pub steps: Vec<StepRun>,
    /// The running step, or the number of steps once all are done.
    pub position: usize,
    /// Claims since the last outcome.
    pub attempts: u32,
    #[serde(with = "rfc3339::option")]
    pub lease_ends_at: Option<OffsetDateTime>,
    #[serde(with = "rfc3339")]
    pub next_check_at: OffsetDateTime,
    pub trouble: Option<Trouble>,
    pub failure: Option<Failure>,
    /// Repairs that came due after the operation had failed. Its retry starts with them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<Step>,
    /// The oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_tries: Vec<FailedTry>,
}

/// A try at a step that failed, and has been retried since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailedTry {
    pub step: String,
    pub code: String,
    #[serde(with = "rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub started_at: OffsetDateTime,
    #[serde(with = "rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub ended_at: OffsetDateTime,
}

/// A step, and how far it has got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepRun {
    pub step: Step,
    #[serde(with = "rfc3339::option")]
    pub started_at: Option<OffsetDateTime>,
    #[serde(with = "rfc3339::option")]
    pub ended_at: Option<OffsetDateTime>,
    pub skipped: bool,
    pub waiting_for: Option<String>,
    /// Another step has expanded into it. Once it is done, the next batch takes its place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_batch: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scratch: Scratch,
}

/// What a step keeps between its looks. It ends with the step, and a retry starts it anew.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Scratch {
    /// The step has failed before, and has not started its work afresh yet.
    pub is_retry: bool,
    /// The step does not end before this, in Unix seconds, because a lost worker's call may
    /// still arrive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_until: Option<i64>,
    /// What Azure is doing at the step's request.
    pub pending: Option<touchpaper_azure::Operation>,
    /// The group and the name of the deployment that the last look saw running.
    pub deploying: Option<(String, String)>,
    /// How often the deployment has been started again after a passing fault.
    pub restarts: u32,
    /// When a failed deployment may run again, in Unix seconds.
    pub restart_at: Option<i64>,
    /// The workers have had their second try at joining.
    pub has_rejoined: bool,
    /// The steps that had lapsed have run again. That restarts the deadline, so it happens once.
    pub has_renewed: bool,
    pub full_zones: BTreeSet<String>,
    /// Chosen sizes that Azure has refused.
    pub refused_sizes: Vec<String>,
    /// The ids of the instances that have had their second try.
    pub mended: BTreeSet<String>,
    /// The ids of the Run Commands that have been sent and have not ended, by the member's node.
    pub commands: BTreeMap<String, String>,
    /// The members on which the step's script has succeeded.
    pub finished: BTreeSet<String>,
    /// The script that those members run, if the step has chosen it.
    pub script: Option<Script>,
    /// The machines that have been seen in the power state that the step wants.
    pub switched: BTreeSet<String>,
    /// The number of machines in each of a pool's groups at the last look, and how many batches in
    /// a row have left those numbers unchanged.
    pub surveyed: (Vec<usize>, u32),
    /// The resources up to this lower-case id have their tags.
    pub tagged_until: String,
    /// How many resources are done, in a step that writes one after another.
    pub written: usize,
}

/// An unbroken run of failed calls to Azure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trouble {
    #[serde(with = "rfc3339")]
    pub since: OffsetDateTime,
    pub count: u32,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<Step> for StepRun {
    fn from(step: Step) -> Self {
        let (started_at, ended_at, waiting_for, scratch) = Default::default();
        Self { step, started_at, ended_at, skipped: false, waiting_for, in_batch: false, scratch }
    }
}

impl Operation {
    pub fn new(kind: Kind, steps: Vec<Step>, now: OffsetDateTime) -> Self {
        Self {
            kind,
            steps: steps.into_iter().map(StepRun::from).collect(),
            position: 0,
            attempts: 0,
            lease_ends_at: None,
            next_check_at: now,
            trouble: None,
            failure: None,
            repairs: Vec::new(),
            failed_tries: Vec::new(),
        }
    }

    /// The step that is running or has failed.
    pub fn current(&self) -> Option<&StepRun> {
        self.steps.get(self.position)
    }

    pub(crate) fn current_mut(&mut self) -> Option<&mut StepRun> {
        self.steps.get_mut(self.position)
    }

    /// The steps after the current one.
    pub fn remaining(&self) -> Vec<Step> {
        self.steps.iter().skip(self.position + 1).map(|run| run.step.clone()).collect()
    }

    /// Inserts a batch before the current step, which runs again after it. The previous batch is
    /// removed, so that the operation stays small however many batches it takes.
    pub(crate) fn expand(&mut self, batch: Vec<Step>) {
        if let Some(run) = self.current_mut() {
            (run.started_at, run.waiting_for) = (None, None);
        }
        let rest = self.steps.split_off(self.position.min(self.steps.len()));
        self.steps.retain(|run| !run.in_batch);
        self.position = self.steps.len();
        self.steps.extend(batch.into_iter().map(|step| StepRun { in_batch: true, ..step.into() }));
        self.steps.extend(rest);
    }

    /// Inserts steps after the current one. Earlier steps of their names are dropped.
    pub(crate) fn insert(&mut self, next: &[Step]) {
        let mut rest = self.steps.split_off(self.position.min(self.steps.len()));
        self.steps.retain(|run| next.iter().all(|it| it.name != run.step.name));
        self.position = self.steps.len();
        let after = rest.len().min(1);
        rest.splice(after..after, next.iter().cloned().map(StepRun::from));
        self.steps.extend(rest);
    }

    /// The position of the current step or, in a batch, of the step that made the batch.
    pub(crate) fn parent_position(&self) -> usize {
        self.position + self.steps.iter().skip(self.position).take_while(|it| it.in_batch).count()
    }

    /// Runs `first`, and then the current step afresh. An earlier step of the same name as one of
    /// `first` is dropped, so that names stay unique and retries do not lengthen the list.
    pub(crate) fn resume(&mut self, mut first: Vec<Step>, now: OffsetDateTime) {
        first.retain(|step| self.repairs.iter().all(|repair| repair.name != step.name));
        let first = [std::mem::take(&mut self.repairs), first].concat();
        let has_failed = self.failure.is_some();
        let mut failed_tries = std::mem::take(&mut self.failed_tries);
        failed_tries.extend(self.failed_try());
        failed_tries.drain(..failed_tries.len().saturating_sub(MOST_FAILED_TRIES));
        // What a batch waited for may be gone, so the step that made the batch looks again.
        if self.current().is_some_and(|run| run.in_batch && matches!(run.step.task, Task::Check(_)))
        {
            let rest = self.steps.split_off(self.position);
            self.steps.extend(rest.into_iter().skip_while(|run| run.in_batch));
        }
        if let Some(run) = self.current_mut() {
            let is_retry = has_failed || run.scratch.is_retry;
            let scratch = Scratch { is_retry, ..Scratch::default() };
            *run = StepRun { in_batch: run.in_batch, scratch, ..run.step.clone().into() };
        }
        let mut done = std::mem::take(&mut self.steps);
        let mut rest = done.split_off(self.position.min(done.len()));
        // A deployment that was started ahead may have failed for want of the step that did.
        for run in rest.iter_mut().filter(|_| has_failed) {
            run.scratch.is_retry |= done.iter().any(|it| it.step.work() == run.step.name);
        }
        let mut first = Vec::from_iter(first.into_iter().map(StepRun::from));
        for run in &mut first {
            let same = rest.iter().find(|it| it.step.name == run.step.name);
            run.scratch.is_retry = same.is_some_and(|it| it.scratch.is_retry);
        }
        let is_other = |run: &StepRun| first.iter().all(|it| it.step.name != run.step.name);
        done.retain(is_other);
        rest.retain(is_other);
        let position = done.len();
        let steps = [done, first, rest].concat();
        *self = Self { steps, position, failed_tries, ..Self::new(self.kind, Vec::new(), now) };
    }

    fn failed_try(&self) -> Option<FailedTry> {
        let run = self.current()?;
        Some(FailedTry {
            step: run.step.name.clone(),
            code: self.failure.as_ref()?.code.clone(),
            started_at: run.started_at?,
            ended_at: run.ended_at?,
        })
    }
}

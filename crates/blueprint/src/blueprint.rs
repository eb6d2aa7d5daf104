//! The questions that phases ask of a distribution.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;
use time::OffsetDateTime;
use touchpaper_cluster::{Cluster, Difference, Distribution, Failure, Secrets};
use touchpaper_plan::*;

use crate::access::Signer;
use crate::batches::{Diagnosis, Findings, Growth, Home, Survey};
use crate::cluster_api::Unfinished;
use crate::dcos::DcosBlueprint;
use crate::kubernetes::KubernetesBlueprint;
use crate::openshift::OpenShiftBlueprint;
use crate::planning::Effect;
use crate::rules::RuleSet;
use crate::setbacks::{Attempt, Setbacks};
use crate::work::*;

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// What is desired.
    pub cluster: &'a Cluster,
    /// 32 lower-case hex digits, unique to this life of the cluster's name.
    pub uid: &'a str,
    pub applied: &'a Applied,
    pub now: OffsetDateTime,
}

/// The blueprint of the cluster's distribution.
pub fn of(inputs: Inputs<'_>) -> Box<dyn Blueprint + '_> {
    match &inputs.cluster.distribution {
        Distribution::OpenShift(config) => Box::new(OpenShiftBlueprint { inputs, config }),
        Distribution::Dcos(config) => Box::new(DcosBlueprint { inputs, config }),
        Distribution::Kubernetes(config) => Box::new(KubernetesBlueprint::new(inputs, config)),
    }
}

/// For a task that the distribution never plans.
pub(crate) fn unknown(task: impl std::fmt::Debug) -> Failure {
    let advice = "Use the version of Touchpaper that started this operation, or a later one.";
    Failure::new("UnknownStep", format!("This distribution has no task `{task:?}`."), advice)
}

pub fn only_for_kubernetes(verb: &str) -> Failure {
    let message = format!(
        "`{verb}` is only for a Kubernetes cluster whose control plane Touchpaper has installed."
    );
    Failure::new("NotSupported", message, "Use the cluster's own tools.")
}

/// Every answer is a pure function of the [`Inputs`]. A method with a default is for tasks that
/// not every distribution plans.
pub trait Blueprint: Send + Sync {
    /// What [`crate::plan`] runs after preflight: the install's steps that are not built yet, the
    /// steps of each part that differs, and the checks.
    fn steps(&self) -> Vec<Step>;

    /// For a failed install whose file has changed: the steps that remove what its failed step half
    /// made. `None` if the install must start over.
    fn before_resume(&self) -> Option<Vec<Step>>;

    /// What a difference from the description `before` takes, or why it is refused.
    fn effect(&self, before: &Cluster, change: &Difference) -> Result<Effect, String>;

    /// The pools that have machines of another model than the desired one.
    fn outdated_pools(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether one of [`Cluster::counts`] can be given its desired count.
    fn check_count(&self, pool: &str) -> Result<(), Failure>;

    /// The steps that find the cluster usable.
    fn checks(&self) -> Vec<Step>;

    /// The steps that find it usable after a start that is asked for now.
    fn after_start(&self) -> Vec<Step> {
        self.checks()
    }

    fn may_stop(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Steps that must run again before a retry of the one that `failed`.
    fn before_retry(&self, _failed: &Step) -> Vec<Step> {
        Vec::new()
    }

    /// Steps whose effect has run out while `step` waited for its turn, as in a long outage.
    fn lapsed_before(&self, _step: &Step) -> Vec<Step> {
        Vec::new()
    }

    /// About how long a step takes, where that is known and long.
    fn usual_time(&self, _step: &Step) -> Option<Duration> {
        None
    }

    /// Enters in `applied` what a look at the task has changed, beyond its outputs.
    fn note(&self, _task: &Task, _is_done: bool, _applied: &mut Applied) {}

    /// What must be true of Azure before the steps run.
    fn prerequisites(&self, submitted: &Secrets) -> Result<Prerequisites, Failure>;

    /// The id of everything outside the cluster's own groups that it uses, or gets a role on.
    fn borrowed(&self, submitted: &Secrets) -> Result<BTreeSet<String>, Failure>;

    /// `secrets` holds the submitted ones and, once rendered, the boot files.
    fn rendering(
        &self,
        render: Render,
        secrets: &Secrets,
        random: &dyn Fn(&mut [u8]),
    ) -> Result<Rendering, Failure>;

    /// `None` when this cluster turns out not to need the step. `secrets` holds the submitted
    /// ones, the boot files and the signed address of the upload.
    fn deployment(&self, deploy: &Deploy, secrets: &Secrets)
    -> Result<Option<Deployment>, Failure>;

    /// Whether the zones of single machines are ours to choose, because the user named none.
    fn may_change_zones(&self) -> bool {
        false
    }

    /// `secrets` holds the submitted ones and the boot files.
    fn update(&self, update: &SetUpdate, _secrets: &Secrets) -> Result<Update, Failure> {
        Err(unknown(update))
    }

    fn command(&self, script: &Script, _orders: Orders<'_>) -> Result<Command, Failure> {
        Err(unknown(script))
    }

    /// The steps that an inspection is followed by, because their time has come.
    fn upkeep(&self) -> Vec<Step> {
        Vec::new()
    }

    /// Whether dead workers are replaced unasked.
    fn repairs_itself(&self) -> bool {
        false
    }

    /// Whether the answers to [`Probe::Cluster`] show something that such a repair should look at.
    fn needs_repair(&self, _answers: &[Answer]) -> bool {
        false
    }

    /// Refuses a repair that could not succeed whatever it finds.
    fn check_repair(&self, _node: Option<&str>) -> Result<(), Failure> {
        Err(only_for_kubernetes("repair"))
    }

    fn diagnose(
        &self,
        scope: &Repair,
        _found: &Findings,
        _applied: &mut Applied,
    ) -> Result<Diagnosis, Failure> {
        Err(unknown(scope))
    }

    /// The step that takes a snapshot of etcd. Only a request gets one if the file turns them off.
    fn backup(&self, _reason: BackupReason) -> Option<Step> {
        None
    }

    fn backup_blob(&self, id: &str) -> Result<BlobName, Failure> {
        Err(unknown(id))
    }

    fn restore(&self, backup: &Backup) -> Result<Vec<Step>, Failure> {
        Err(unknown(&backup.id))
    }

    /// `None` if users get no credentials of their own.
    fn signer(&self) -> Option<Signer> {
        None
    }

    /// With [`Signer::Ours`], what is read before these bindings are written.
    fn binding_reads(&self, _bindings: &[Value], _access: &Secrets) -> Result<Questions, Failure> {
        Err(unknown("bindings"))
    }

    /// The group of machines whose own tags a resource of this name has, as in
    /// [`Cluster::tags_by_group`].
    fn group_of(&self, _resource_name: &str) -> Option<String> {
        None
    }

    /// Whether the cluster has made this resource in its own group, without any of our marks.
    fn has_made(&self, _resource_name: &str, _tags: &BTreeMap<String, String>) -> bool {
        false
    }

    fn grants(&self, roles: Roles) -> Result<Vec<Grant>, Failure> {
        Err(unknown(roles))
    }

    fn image_copy(&self) -> Result<Option<ImageCopy>, Failure> {
        Ok(None)
    }

    /// The public records to write.
    fn dns_records(&self) -> Result<Vec<DnsRecord>, Failure> {
        Ok(Vec::new())
    }

    /// `access` is [`Rendered::access`].
    fn check(&self, probe: &Probe, access: &Secrets) -> Result<Questions, Failure>;

    /// Reads the answers to [`Blueprint::check`], given in the order asked.
    fn judge(&self, probe: &Probe, answers: &[Answer], access: &Secrets) -> Verdict;

    /// The version that the cluster names in the answers to [`Probe::Cluster`], if it does.
    fn reported_version(&self, _answers: &[Answer]) -> Option<String> {
        None
    }

    /// Reads the cluster's answers in a task for what Azure has refused the cluster itself.
    fn setbacks(&self, _task: &Task, _answers: &[Answer], _attempt: Attempt) -> Setbacks {
        Setbacks::default()
    }

    /// What the task reads first. `None` when it has nothing to do.
    fn api_reads(&self, task: &ApiTask, _access: &Secrets) -> Result<Option<Questions>, Failure> {
        Err(unknown(task))
    }

    /// What to write, given the answers to those reads. `None` once all is as it should be.
    fn api_writes(&self, _task: &ApiTask, _answers: &[Answer]) -> Option<Unfinished> {
        None
    }

    /// Where the machines of a pool are, or are to be. Empty if the cluster makes them itself.
    fn homes(&self, _pool: &str) -> Vec<(GroupId, Home)> {
        Vec::new()
    }

    /// The steps that bring a pool nearer to what is desired, given a survey of each of its
    /// [`Blueprint::homes`]. Empty once it is there.
    fn next_batch(
        &self,
        pool: &str,
        _surveys: Vec<Survey>,
        _applied: &mut Applied,
    ) -> Result<Vec<Step>, Failure> {
        Err(unknown(pool))
    }

    /// What all those batches will ask of Azure, if they make any machine.
    fn growth(&self, _pool: &str, _secrets: &Secrets) -> Result<Option<Growth>, Failure> {
        Ok(None)
    }

    fn rule_sets(&self) -> Vec<RuleSet> {
        Vec::new()
    }

    fn removal(&self, what: &Removable) -> Result<Removal, Failure> {
        Err(unknown(what))
    }

    /// Every name that this description plans, whether or not it was made. Works from any state.
    fn footprint(&self) -> Footprint;

    /// Addresses for users, such as `api` and `console`.
    fn endpoints(&self) -> BTreeMap<String, String>;
}

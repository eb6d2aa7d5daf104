//! Reads a record of format 1 as one of today's. Nothing else knows that format.
//!
//! There, a step was a phase and a string, and the steps shared one `memory`. Every step keeps its
//! phase here, because the blob's metadata and any queued ticket name the queue of that phase.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::Error as _;
use serde_json::{Error, Value, from_value, json};
use touchpaper_cluster::kubernetes::{Kubernetes, Placement, Pool};
use touchpaper_cluster::{Choice, Cluster, Distribution, Power, Wait};
use touchpaper_plan::*;

use crate::operation::{Kind, Operation, Scratch, StepRun};
use crate::record::{FORMAT, Record};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Course {
    counts: BTreeMap<String, u32>,
    scaling: Option<Scaling>,
    spared: BTreeSet<String>,
    installed_at: Option<i64>,
    started_at: i64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Scaling {
    pool: String,
    from: u32,
    to: u32,
    requested_at: i64,
    leaving: Vec<Member>,
    joining: Vec<u32>,
    has_availability_set: bool,
    staying: Option<BTreeSet<u32>>,
}

#[derive(Clone, Deserialize)]
struct Member {
    node: String,
    number: u32,
}

#[derive(Deserialize)]
struct OldStep {
    name: String,
    phase: Phase,
    argument: String,
    wait: Wait,
}

struct Old {
    cluster: Cluster,
    course: Course,
    memory: Value,
}

pub(crate) fn migrate(mut stored: Value) -> Result<Record, Error> {
    let memory = stored["memory"].take();
    let course = from_value::<Option<Course>>(memory["facts"]["course"].clone())?;
    let cluster = from_value(stored["cluster"].take())?;
    let old = Old { cluster, course: course.unwrap_or_default(), memory };
    for key in ["operation", "suspended"] {
        let Some(operation) = stored.get_mut(key).filter(|it| it.is_object()) else { continue };
        for run in operation["steps"].as_array_mut().into_iter().flatten() {
            run["step"] = json!(old.step(run["step"].take())?);
        }
        operation["repairs"] = json!(old.steps(operation["owed"].take())?.unwrap_or_default());
    }
    stored["pendingDestroy"] = json!(old.steps(stored["pendingDestroy"].take())?);
    stored["reservations"] = stored.get("claims").cloned().unwrap_or(json!({}));
    stored["desired"] = json!(old.cluster.with_counts(&old.course.counts));
    stored["applied"] = json!({});
    stored["format"] = json!(FORMAT);

    let mut record: Record = from_value(stored)?;
    record.file_counts = old.cluster.counts();
    record.file_counts.retain(|pool, _| old.course.counts.contains_key(pool));
    record.applied = old.applied(&record)?;
    old.finish_scale(&mut record.operation);
    if let Some(members) = old.kubernetes().and_then(|it| it.control_plane.as_ref()) {
        let is_set = matches!(members.node.placement, Placement::ScaleSet { .. });
        record.applied.has_joining_model = is_set;
        let install = record.suspended.as_mut().unwrap_or(&mut record.operation);
        if install.kind == Kind::Install && finish_members(install) && install.current().is_some() {
            record.applied.built.insert("members".to_owned());
        }
    }
    for run in
        record.suspended.iter_mut().chain([&mut record.operation]).flat_map(|it| &mut it.steps)
    {
        run.scratch.is_retry = old.memory["retrying"] == *run.step.name;
    }
    if let Some(run) = record.operation.current_mut() {
        run.scratch = old.scratch(run)?;
    }
    Ok(record)
}

impl Old {
    fn kubernetes(&self) -> Option<&Kubernetes> {
        let Distribution::Kubernetes(config) = &self.cluster.distribution else { return None };
        Some(config)
    }

    fn steps(&self, list: Value) -> Result<Option<Vec<Step>>, Error> {
        let list: Option<Vec<Value>> = from_value(list)?;
        list.map(|list| list.into_iter().map(|step| self.step(step)).collect()).transpose()
    }

    fn step(&self, step: Value) -> Result<Step, Error> {
        let old: OldStep = from_value(step)?;
        let task = self.task(&old).filter(|task| task.phase() == old.phase);
        let task = task.ok_or_else(|| Error::custom(format!("unknown step `{}`", old.name)))?;
        Ok(Step::new(old.name, task, old.wait))
    }

    fn task(&self, OldStep { name, phase, argument, .. }: &OldStep) -> Option<Task> {
        use Phase::*;
        let scaling = self.course.scaling.clone().unwrap_or_default();
        let (pool, since) = (scaling.pool.clone(), self.course.started_at);
        let group = GroupId::first(&pool);
        let nodes = scaling.leaving.iter().map(|it| it.node.clone()).collect();
        let numbers = scaling.leaving.iter().map(|it| it.number).collect();
        let uncordon = self.course.spared.iter().cloned().collect();
        Some(match (phase, argument.as_str()) {
            (Preflight, _) => Task::Preflight,
            (RenderIgnition, "start-installer") => Render::StartInstaller.into(),
            (RenderIgnition, "upload") => Render::Upload.into(),
            (RenderIgnition, _) => Render::BootFiles.into(),
            (DeployTemplate, _) => {
                let waits = name.strip_prefix("start-") != Some(argument);
                Deploy { waits, ..self.deploy(argument, &scaling)? }.into()
            }
            (UpdateMachines, "add-machines") => {
                SetUpdate::Grow { group, to: scaling.to, existing: scaling.staying }.into()
            }
            (UpdateMachines, _) => SetUpdate::MemberModel.into(),
            (GrantRoles, "revoke") => Task::RevokeRoles,
            (GrantRoles, "installer-roles") => Roles::Installer.into(),
            (GrantRoles, _) => Roles::Cluster.into(),
            (CopyImage, _) => Task::CopyImage { waits: argument != "start" },
            (PublishDns, "withdraw") => Task::WithdrawDns,
            (PublishDns, _) => Task::PublishDns,
            (CheckBootstrap, _) => Probe::Bootstrap.into(),
            (CheckCluster, _) if name.ends_with("-health") => {
                Probe::Master(argument.clone()).into()
            }
            (CheckCluster, _) => match argument.strip_prefix("ready-") {
                Some(pool) => Probe::Pool(pool.to_owned()).into(),
                None => Probe::Cluster.into(),
            },
            (RemoveResources, "late-deployment") => Task::AwaitDeployments,
            (RemoveResources, "control-plane") => Task::StopControlPlane,
            (RemoveResources, "everything") => Task::RemoveEverything,
            (RemoveResources, "remove-installer") => Removable::Installer.into(),
            (RemoveResources, "remove-container") => Removable::InstallerContainer.into(),
            (RemoveResources, "remove-bootstrap") => Removable::Bootstrap.into(),
            (RemoveResources, "remove-addresses") => Removable::Addresses { group, numbers }.into(),
            (ScalePool, "survey") => Task::Resize { pool },
            (ScalePool, _) => Task::RemoveMachines { group, numbers },
            (UpdateCluster, "drain" | "uncordon") => ApiTask::Drain { nodes, uncordon }.into(),
            (UpdateCluster, "remove-nodes") => ApiTask::RemoveNodes { nodes }.into(),
            (UpdateCluster, "heartbeats") => ApiTask::Heartbeats { since }.into(),
            (UpdateCluster, "nodes" | "certificates") => ApiTask::Wake { since }.into(),
            (UpdateCluster, "machine-sets") => ApiTask::MachineSets { pool, size: None }.into(),
            (UpdateCluster, "volumes") => ApiTask::Volumes.into(),
            (SwitchPower, "pause") => Task::Pause,
            (SwitchPower, "stop-machines") => Power::Off.into(),
            (SwitchPower, "start-machines") => Power::On.into(),
            _ => return None,
        })
    }

    /// DC/OS wrote `ACTION:TARGET:REVISION`, and the others a name, perhaps with a batch's number.
    fn deploy(&self, argument: &str, scaling: &Scaling) -> Option<Deploy> {
        let add = |numbers: &[u32], has_availability_set| Template::Add {
            group: GroupId::first(&scaling.pool),
            numbers: numbers.to_vec(),
            has_availability_set,
        };
        if let [action, target, revision] = Vec::from_iter(argument.split(':'))[..] {
            let (upgrades, revision) = (action == "upgrade", revision.parse().ok()?);
            let software = |nodes| Template::Software { nodes, upgrades, revision };
            let template = match target {
                "network" => Template::Network,
                "machines" => Template::Machines,
                "add-machines" => add(&scaling.joining, scaling.has_availability_set),
                "masters" => software(Nodes::Masters),
                "agents" => software(Nodes::Agents),
                node => software(Nodes::Named(node.to_owned())),
            };
            let name = if revision == 0 { target.into() } else { format!("{target}-{revision}") };
            return Some(Deploy::new(name, template));
        }
        let template = match numbered(argument) {
            ("installer-storage", _) => Template::InstallerStorage,
            ("storage", _) => Template::Storage,
            ("image", _) => Template::Image,
            ("network", _) => Template::Network,
            ("machines", _) => Template::Machines,
            // For `join`, see `finish_members`.
            ("control-plane" | "join", _) => {
                return Some(Deploy::new("control-plane", Template::ControlPlane));
            }
            ("pools", batch) => Template::Pools { batch },
            ("jumpbox", _) => Template::Jumpbox,
            ("add-machines", batch) => {
                let config = self.kubernetes()?;
                let pool = config.pools.iter().find(|it| it.name == scaling.pool)?;
                let mut batches = scaling.joining.chunks(batch_size(config, pool));
                let numbers = batches.nth(batch.checked_sub(1)? as usize).unwrap_or_default();
                let name = format!("add-machines-{batch}-{}", scaling.requested_at);
                return Some(Deploy::new(
                    name,
                    add(numbers, scaling.has_availability_set || batch > 1),
                ));
            }
            _ => return None,
        };
        Some(Deploy::new(argument, template))
    }

    /// Converts a scale that was under way. Format 1 planned all its steps at the start, and its
    /// `survey` step filled in their data. In format 2 that step expands into the others, and runs
    /// again after them.
    fn finish_scale(&self, operation: &mut Operation) {
        let is_survey = |run: &StepRun| matches!(run.step.task, Task::Resize { .. });
        let survey = operation.steps.iter().position(is_survey);
        let Some(survey) = survey.filter(|_| operation.current().is_some()) else { return };
        let made = ["drain", "remove-machines", "remove-addresses", "remove-nodes", "add-machines"];
        let is_made = |run: &StepRun| made.contains(&numbered(&run.step.name).0);
        if operation.position <= survey {
            operation.steps.retain(|run| !is_made(run));
        } else if self.kubernetes().is_some() {
            let step = Step { name: "survey-again".into(), ..operation.steps[survey].step.clone() };
            let end = operation.steps.iter().rposition(is_made).unwrap_or(survey);
            operation.steps.insert(end.max(operation.position) + 1, step.into());
        }
    }

    fn scratch(&self, StepRun { step, scratch, .. }: &StepRun) -> Result<Scratch, Error> {
        let memory = &self.memory;
        let mut kept = json!({"isRetry": scratch.is_retry});
        for key in ["restartAt", "mended", "fullZones", "refusedSizes", "switched"] {
            if let Some(value) = memory.get(key) {
                kept[key] = value.clone();
            }
        }
        if memory["pending"]["step"] == *step.name && !admits_members(step) {
            kept["pending"] = memory["pending"]["operation"].clone();
        }
        let restarts = memory["restarts"].as_object().into_iter().flatten();
        let own = restarts.filter(|(deployment, _)| deployment.contains(step.work()));
        kept["restarts"] = json!(own.filter_map(|(_, count)| count.as_u64()).max().unwrap_or(0));
        from_value(kept)
    }

    fn applied(&self, record: &Record) -> Result<Applied, Error> {
        // Today's fields have the names of those of `memory` and its `facts`.
        let parts = [&self.memory, &self.memory["facts"]].into_iter().filter_map(Value::as_object);
        let mut applied: Applied = from_value(Value::Object(
            parts.flatten().map(|(key, value)| (key.clone(), value.clone())).collect(),
        ))?;
        applied.ledger = from_value::<Option<Ledger>>(self.memory.clone())?.unwrap_or_default();
        if !applied.may_have_made_anything() {
            return Ok(applied);
        }
        let operation = record.suspended.as_ref().unwrap_or(&record.operation);
        let (done, undone) =
            operation.steps.split_at(operation.position.min(operation.steps.len()));
        if operation.kind == Kind::Install && !undone.is_empty() {
            applied.built = done.iter().map(|run| run.step.name.clone()).collect();
        } else {
            let ended = done.last().filter(|_| operation.kind == Kind::Install);
            let ended = ended.and_then(|run| run.ended_at).unwrap_or(record.created_at);
            applied.installed_at = self.course.installed_at.or(Some(ended.unix_timestamp()));
            applied.first_counts = self.cluster.counts();
            applied.unsettled = undone.iter().filter_map(|run| run.step.task.part()).collect();
        }
        applied.cordoned = self.course.spared.clone();
        let stop = Some(&record.operation).filter(|it| it.kind == Kind::Stop);
        applied.stopped_at =
            stop.and_then(|it| Some(it.steps.first()?.started_at?.unix_timestamp()));
        let (mut before, mut reliable) = (record.desired.clone(), record.desired.counts());
        let is_scaling = operation.kind == Kind::Scale && !undone.is_empty();
        if let Some(scaling) = self.course.scaling.as_ref().filter(|_| is_scaling) {
            before = before.with_counts(&[(scaling.pool.clone(), scaling.from)].into());
            reliable.insert(scaling.pool.clone(), scaling.from.min(scaling.to));
            applied.unsettled.insert(Part::Pool(scaling.pool.clone()));
            applied.cordoned.extend(scaling.leaving.iter().map(|it| it.node.clone()));
        }
        applied.cluster = Some(before);
        if let Some(config) = self.kubernetes() {
            let group = |pool: &Pool| MachineGroup {
                proxy: None,
                generation: 0,
                pool: Pool {
                    count: reliable.get(&pool.name).copied().unwrap_or(0),
                    ..pool.clone()
                },
                version: config.version,
                registry: config.registry.clone(),
                secret_versions: BTreeMap::new(),
            };
            applied.groups = config.pools.iter().map(group).collect();
        }
        applied.masters = masters(&applied.outputs);
        Ok(applied)
    }
}

/// The steps that followed a Kubernetes install's first member: models that join, and a member at a
/// time.
fn admits_members(step: &Step) -> bool {
    step.name == "join" || step.task == SetUpdate::MemberModel.into()
}

/// Replaces those steps, unless all of them are done, which it then says. The first stays for its
/// phase. Today's script leaves alone whichever machines are members already.
fn finish_members(install: &mut Operation) -> bool {
    let mut rest = install.steps.split_off(install.position.min(install.steps.len()));
    let first = rest.iter().position(|run| admits_members(&run.step));
    if let Some(first) = first {
        let step = |name, task: Task| StepRun::from(Step::new(name, task, Wait::Machines));
        let mut later = rest.split_off(first + 1);
        later.retain(|run| !admits_members(&run.step));
        rest.extend([
            match rest[first].step.name == "join" {
                true => step("deployments", Task::AwaitDeployments),
                false => step("apply-model", SetUpdate::ApplyModel.into()),
            },
            step("add-members", Task::Resize { pool: Choice::CONTROL_PLANE.to_owned() }),
            step("members", Script::Members(Start::Init).into()),
        ]);
        rest.extend(later);
    }
    install.steps.extend(rest);
    first.is_none()
}

/// DC/OS kept what had reached its masters in the names of outputs, such as `masterhadseries2x1`.
fn masters(outputs: &BTreeMap<String, String>) -> Option<MasterRelease> {
    let series = outputs.keys().filter_map(|name| {
        let (major, minor) = name.strip_prefix("masterhadseries")?.split_once('x')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    });
    let enterprise = outputs.contains_key("masterhadenterprise");
    Some(MasterRelease { series: series.max()?, enterprise })
}

/// A name and its number, which is 1 if it has none.
fn numbered(argument: &str) -> (&str, u32) {
    let split = argument.rsplit_once('-');
    split.and_then(|(name, number)| Some((name, number.parse().ok()?))).unwrap_or((argument, 1))
}

/// How many single machines a deployment took.
fn batch_size(config: &Kubernetes, Pool { node, .. }: &Pool) -> usize {
    let twin = usize::from(node.machine.public_ip && config.network.dual_stack);
    (725 / (4 + twin + node.machine.extensions.len() + node.address_count as usize / 8)).max(1)
}

//! Chooses the machines that a repair replaces. The limits are those of Cluster API's health checks
//! and of AKS.

use std::time::Duration;

use touchpaper_cluster::kubernetes::Pool;
use touchpaper_cluster::{Choice, Failure, Wait};
use touchpaper_plan::*;

use super::KubernetesBlueprint;
use super::steps::{members, pool_check, run};
use crate::batches::{Diagnosis, Findings, Surveyed};
use crate::only_for_kubernetes;
use crate::planning::resize;

/// How long a worker is unhealthy before it counts as dead. `readiness.sh` has the same number.
const PATIENCE: Duration = Duration::from_mins(10);
/// How long an agent may take to report after its machine has started.
const AGENT_WAIT: Duration = Duration::from_mins(5);
/// How often a user's operation looks again for nodes that may recover.
const LOOK_EVERY: Duration = Duration::from_mins(1);
/// More unhealthy machines in a pool than this point to a cause that new ones would share.
const MOST_UNHEALTHY_PERCENT: usize = 40;

/// A machine, and how long its node has not been Ready.
struct Seen<'a> {
    pool: &'a str,
    machine: &'a Surveyed,
    unhealthy_for: Option<Duration>,
}

impl KubernetesBlueprint<'_> {
    pub(super) fn may_ask_for(&self, node: Option<&str>) -> Result<(), Failure> {
        let members =
            self.config.control_plane.as_ref().ok_or_else(|| only_for_kubernetes("repair"))?;
        let Some(node) = node else { return Ok(()) };
        if self.groups().iter().any(|group| node.starts_with(&self.group_name(group))) {
            Ok(())
        } else if !node.starts_with(&self.control_plane_name()) {
            Err(no_such_machine(node))
        } else if members.count == 1 {
            Err(quorum_at_risk(0, 0))
        } else {
            Ok(())
        }
    }

    pub(super) fn diagnosis(
        &self,
        scope: &Repair,
        found: &Findings,
        applied: &mut Applied,
    ) -> Result<Diagnosis, Failure> {
        let all = read(found);
        let own = Vec::from_iter(all.iter().filter(|it| it.pool == Choice::CONTROL_PLANE));
        if let Repair::Node(name) = scope
            && all.iter().all(|it| it.machine.node != *name)
        {
            return Err(no_such_machine(name));
        }
        let may_report = own.iter().any(|it| it.machine.is_silent && !it.machine.is_off);
        if *scope == Repair::SilentMembers && may_report && found.elapsed < AGENT_WAIT {
            return Ok(Diagnosis::Wait(LOOK_EVERY, "silent members to report".to_owned()));
        }
        let is_after_outage = matches!(scope, Repair::FirstWorker | Repair::Workers);
        let (mut nodes, mut steps) = self.member_repair(scope, &own)?;
        let (mut held_back, mut wait) = (None, None);
        applied.unhealthy.clear();
        applied.retiring.clear();
        for pool in self.config.pools.iter().filter(|_| *scope != Repair::SilentMembers) {
            let mut workers = Vec::from_iter(all.iter().filter(|it| it.pool == pool.name));
            let present = workers.len();
            let is_spot = pool.node.machine.spot.is_some();
            let is_named = |it: &Seen| *scope == Repair::Node(it.machine.node.clone());
            workers.retain(|it| !(is_spot && it.machine.is_off) || is_named(it));
            if !self.may_repair(scope, pool, workers.iter().any(|it| is_named(it)))? {
                continue;
            }
            let mut groups = self.groups().iter().filter(|it| it.pool.name == pool.name);
            let left_with = groups.next().map_or(0, |it| it.pool.count as usize);
            let counts = !is_spot && pool.autoscale.is_none() && !matches!(scope, Repair::Node(_));
            let held = applied.held_counts.get(&pool.name).map(|count| *count as usize);
            let missing =
                if counts && held.is_none() { left_with.saturating_sub(present) } else { 0 };
            let mut chosen = workers.clone();
            chosen.retain(|it| {
                is_named(it) || (it.unhealthy_for.is_some() && !matches!(scope, Repair::Node(_)))
            });
            if *scope == Repair::Automatic {
                let (unhealthy, total) = (chosen.len() + missing, workers.len() + missing);
                if unhealthy * 100 > total * MOST_UNHEALTHY_PERCENT {
                    held_back = Some(too_many(&pool.name, unhealthy, total));
                    continue;
                }
                // Someone has stopped it on purpose.
                chosen.retain(|it| !it.machine.is_off);
            }
            if *scope == Repair::Automatic || is_after_outage {
                let young = chosen.iter().filter_map(|it| PATIENCE.checked_sub(it.unhealthy_for?));
                let left = young.filter(|left| !left.is_zero()).min();
                wait = wait.into_iter().chain(left).min();
                chosen.retain(|it| it.unhealthy_for >= Some(PATIENCE));
            }
            if matches!(scope, Repair::Automatic | Repair::FirstWorker) {
                chosen.truncate(usize::from(nodes.is_empty()));
            }
            let is_half_done = held.is_some()
                || workers.iter().any(|it| applied.cordoned.contains(&it.machine.node));
            if chosen.is_empty() && missing == 0 && !is_half_done {
                continue;
            }
            if pool.autoscale.is_none() {
                applied.held_counts.entry(pool.name.clone()).or_insert((present + missing) as u32);
            }
            // The check of a pool would wait for its other unhealthy nodes too.
            let is_chosen =
                |it: &&Seen| chosen.iter().any(|one| one.machine.node == it.machine.node);
            let is_last = workers.iter().all(|it| it.unhealthy_for.is_none() || is_chosen(it));
            let names = chosen.iter().map(|it| it.machine.node.clone());
            let is_well = chosen.iter().all(|it| it.unhealthy_for.is_none());
            let chosen = if is_well { &mut applied.retiring } else { &mut applied.unhealthy };
            chosen.extend(names.clone());
            nodes.extend(names);
            steps.push(resize(&pool.name));
            steps.extend(is_last.then(|| pool_check(&pool.name)));
        }
        match (wait, held_back) {
            // All of a restore's workers are replaced together.
            (Some(left), _) if steps.is_empty() || *scope == Repair::Workers => {
                let left = if is_after_outage { left.min(LOOK_EVERY) } else { left };
                Ok(Diagnosis::Wait(left, "unhealthy nodes to recover".to_owned()))
            }
            (_, Some(failure)) if steps.is_empty() => Err(failure),
            _ => Ok(Diagnosis::Replace(nodes, steps)),
        }
    }

    /// A pool in the middle of a change is left to that change, which replaces what is broken too.
    fn may_repair(&self, scope: &Repair, pool: &Pool, is_named: bool) -> Result<bool, Failure> {
        let exists = self.groups().iter().any(|it| it.pool.name == pool.name);
        let is_settled = exists && self.outdated(&pool.name).is_empty();
        if is_named && !is_settled {
            let message = format!("The machines of {} are being replaced already.", pool.name);
            return Err(Failure::new(
                "PoolChanging",
                message,
                "Finish that with `touchpaper retry` or `apply`.",
            ));
        }
        Ok(is_settled
            && (pool.repairs_itself() || matches!(scope, Repair::Unhealthy | Repair::Node(_))))
    }

    /// A member leaves etcd before its successor joins, as etcd's own guide has it.
    fn member_repair(
        &self,
        scope: &Repair,
        all: &[&Seen],
    ) -> Result<(Vec<String>, Vec<Step>), Failure> {
        let (leaving, staying): (Vec<&Seen>, Vec<&Seen>) = all.iter().partition(|it| match scope {
            Repair::Automatic | Repair::FirstWorker | Repair::Workers => false,
            Repair::Unhealthy => it.unhealthy_for.is_some(),
            Repair::Node(name) => it.machine.node == *name,
            Repair::SilentMembers => it.machine.is_off || it.machine.is_silent || it.machine.broken,
        });
        let nodes = Vec::from_iter(leaving.iter().map(|it| it.machine.node.clone()));
        let numbers = leaving.iter().map(|it| it.machine.number).collect();
        let step = |name, task: Task| Step::new(name, task, Wait::Machines);
        let removal =
            Task::RemoveMachines { group: GroupId::first(Choice::CONTROL_PLANE), numbers };
        let removal = step("remove-members", removal);
        let is_short =
            *scope == Repair::Unhealthy && all.len() < self.control_plane()?.count as usize;
        if leaving.is_empty() && !is_short {
            return Ok(Default::default());
        } else if *scope == Repair::SilentMembers {
            return Ok((nodes, vec![removal]));
        }
        let healthy = staying.iter().filter(|it| it.unhealthy_for.is_none()).count();
        // One whose machine is gone may still have its vote.
        let voters = (self.control_plane()?.count as usize).saturating_sub(leaving.len());
        let voters = if is_short { staying.len() } else { voters.max(staying.len()) };
        if healthy <= voters / 2 {
            return Err(quorum_at_risk(healthy, voters));
        }
        let mut steps = vec![
            step(
                "drain-members",
                ApiTask::Drain { nodes: nodes.clone(), uncordon: Vec::new() }.into(),
            ),
            run("leave-etcd", Script::Leave(nodes.clone())),
            removal,
            step("remove-member-nodes", ApiTask::RemoveNodes { nodes: nodes.clone() }.into()),
        ];
        steps.extend(self.new_member_steps());
        steps.push(members(Start::Join));
        Ok((nodes, steps))
    }
}

fn read(found: &Findings) -> Vec<Seen<'_>> {
    let machines =
        found.surveys.iter().flat_map(|it| it.machines.iter().map(|one| (&it.group.pool, one)));
    let seen = machines.map(|(pool, machine)| {
        let unhealthy_for = match found.readiness.get(&machine.node) {
            Some('x') => Some(PATIENCE),
            // Nothing says since when it has had no Node.
            Some('-') => Some(found.elapsed),
            mark => mark.and_then(|it| it.to_digit(10)).map(|it| Duration::from_mins(it.into())),
        };
        Seen { pool, machine, unhealthy_for }
    });
    seen.collect()
}

fn no_such_machine(node: &str) -> Failure {
    let message = format!("The cluster has no machine `{node:.64}`.");
    Failure::new("NodeNotFound", message, "Use a name from `kubectl get nodes`.").at("node")
}

fn quorum_at_risk(healthy: usize, others: usize) -> Failure {
    let why = match others {
        0 => "this is its only member".to_owned(),
        _ => format!("{healthy} of the {others} other members are healthy"),
    };
    Failure::new(
        "QuorumAtRisk",
        format!("etcd would lose its quorum: {why}. Nothing was changed."),
        "Repair the unhealthy members first. For an only member, use `touchpaper restore`.",
    )
}

fn too_many(pool: &str, unhealthy: usize, total: usize) -> Failure {
    Failure::new(
        "TooManyUnhealthy",
        format!(
            "{unhealthy} of the {total} machines of {pool} are unhealthy, which is over \
             {MOST_UNHEALTHY_PERCENT}%, so none is replaced unasked. `touchpaper repair` replaces them."
        ),
        "Look for a cause that they share, such as the network.",
    )
}

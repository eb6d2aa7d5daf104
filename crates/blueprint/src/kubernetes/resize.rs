//! Brings a pool to its desired count and model, a batch at a time. New machines are Ready before
//! as many old ones are drained, so the pool never has fewer than it had or than is desired.

use touchpaper_cluster::kubernetes::{Placement, Pool};
use touchpaper_cluster::{Failure, Secrets, Wait, limits};
use touchpaper_plan::*;

use super::{KubernetesBlueprint, pools};
use crate::arm;
use crate::batches::{Growth, Survey, Surveyed, cannot_scale};

/// The most machines that leave in one batch. Each look of a drain lists the pods of every one.
const MOST_LEAVING: u32 = 100;
const PLACEMENT_GROUP_MACHINES: u32 = 100;

/// How many machines a pool has beyond its count while they are replaced.
pub(super) fn surge(count: u32) -> u32 {
    count.div_ceil(10).clamp(1, MOST_LEAVING)
}

/// How many the new group is to have next, and how many old machines may then go.
fn next_counts(wanted: u32, new: u32, old: u32) -> (u32, u32) {
    let grown = (wanted + surge(wanted)).saturating_sub(old).max(new).min(wanted);
    (grown, (old + grown).saturating_sub(wanted))
}

impl KubernetesBlueprint<'_> {
    pub(super) fn batch(
        &self,
        pool: &str,
        mut surveys: Vec<Survey>,
        applied: &mut Applied,
    ) -> Result<Vec<Step>, Failure> {
        // Nodes that cannot be drained are only removed if their install never finished.
        let (target, may_remove) = (self.target(pool), self.may_remove_machines());
        for survey in &mut surveys {
            for machine in &mut survey.machines {
                let is_chosen = applied.unhealthy.contains(&machine.node)
                    || applied.retiring.contains(&machine.node);
                machine.broken = may_remove && (machine.broken || is_chosen);
            }
            survey.sort(&applied.cordoned);
        }
        let wanted = self.wanted(pool, &surveys, applied);
        if let Some(target) = &target {
            applied.generation = applied.generation.max(target.generation);
            applied.groups.retain(|group| group.id() != target.id());
            applied.groups.push(target.clone());
        }
        let new = target.as_ref().and_then(|_| (!surveys.is_empty()).then(|| surveys.remove(0)));
        let (new, old) = (new.as_ref(), &surveys);

        if let Some((survey, target)) = new.zip(target.as_ref())
            && survey.machines.iter().any(|it| applied.retiring.contains(&it.node))
            && let Some(add) = self.add_step(survey, &target.pool, wanted + 1)
        {
            let probe = Probe::Nodes { group: survey.group.clone(), count: wanted + 1 };
            let check = Step::new("new-nodes", probe, Wait::Cluster);
            return Ok(self.token_step().into_iter().chain([add, check]).collect());
        }

        // An empty old group is removed first. Next go broken and surplus machines, and only then
        // are new ones added.
        let mut steps = Vec::from_iter(new.and_then(|it| self.forgotten_addresses(it, applied)));
        let broken = |survey: &Survey| survey.machines.iter().filter(|it| it.broken).count() as u32;
        let surplus = |survey: &Survey| broken(survey).max(survey.count().saturating_sub(wanted));
        let mut leaving = new.map(|it| (it, surplus(it))).filter(|(_, count)| *count > 0);
        leaving = leaving.or(old.iter().map(|it| (it, broken(it))).find(|(_, count)| *count > 0));
        if let Some(empty) = old.iter().find(|survey| survey.machines.is_empty()) {
            let prefix = self.group_name(self.group(&empty.group)?);
            steps.push(Step::new("remove-group", Task::Clear { prefix }, Wait::Removal));
            leaving = None;
        } else if leaving.is_none() {
            let (has, old_count) =
                (new.map_or(0, Survey::count), old.iter().map(Survey::count).sum());
            let mut grown =
                if old.is_empty() { wanted } else { next_counts(wanted, has, old_count).0 };
            if let Some((survey, target)) = new.zip(target.as_ref()) {
                if matches!(target.pool.node.placement, Placement::VirtualMachines { .. }) {
                    grown = grown.min(has + pools::most_in_a_batch(self.config, &target.pool));
                }
                let add = self.add_step(survey, &target.pool, grown);
                steps.extend(add.as_ref().and_then(|_| self.token_step()));
                steps.extend(add);
                if !old.is_empty() && grown > 0 && self.config.control_plane.is_some() {
                    let probe = Probe::Nodes { group: survey.group.clone(), count: grown };
                    steps.push(Step::new("new-nodes", probe, Wait::Cluster));
                }
            }
            // The last old group was the last to grow, so its newest nodes may never have been Ready.
            leaving = old.last().map(|it| (it, (old_count + grown).saturating_sub(wanted)));
        }

        let leaving = leaving.map(|(survey, count)| {
            let staying = survey.count().saturating_sub(count.min(MOST_LEAVING));
            (&survey.group, &survey.machines[staying as usize..])
        });
        for survey in new.into_iter().chain(old) {
            let going = leaving.filter(|(id, _)| **id == survey.group).map_or(0, |it| it.1.len());
            for group in applied.groups.iter_mut().filter(|it| it.id() == survey.group) {
                group.pool.count = wanted.min(survey.count() - going as u32);
            }
        }
        steps.extend(self.removal_steps(leaving, applied)?);
        if steps.is_empty() {
            applied.held_counts.remove(pool);
        }
        Ok(steps)
    }

    /// An autoscaled pool keeps as many machines as it has. Its autoscaler is off during a roll.
    fn wanted(&self, name: &str, surveys: &[Survey], applied: &mut Applied) -> u32 {
        let Some(pool) = self.pool(name) else { return 0 };
        if let Some(held) = applied.held_counts.get(name) {
            return *held;
        }
        if pool.autoscale.is_none()
            || surveys.iter().all(|it| !it.has_set && it.machines.is_empty())
        {
            return pool.count;
        }
        let sound =
            surveys.iter().flat_map(|it| &it.machines).filter(|it| !it.broken).count() as u32;
        if surveys.len() > 1 {
            applied.held_counts.insert(name.to_owned(), sound);
        }
        sound
    }

    /// An abandoned batch may have deleted single machines, and not their public addresses.
    fn forgotten_addresses(&self, survey: &Survey, applied: &Applied) -> Option<Step> {
        let group = self.group(&survey.group).ok().filter(|it| it.pool.node.machine.public_ip)?;
        let (prefix, present) = (format!("{}-", self.group_name(group)), survey.numbers());
        let left = applied.cordoned.iter().filter_map(|it| it.strip_prefix(&prefix)?.parse().ok());
        let numbers = Vec::from_iter(left.filter(|number| !present.contains(number)));
        let is_due = !numbers.is_empty();
        let task = Removable::Addresses { group: group.id(), numbers };
        is_due.then(|| Step::new("old-addresses", task, Wait::Removal))
    }

    /// `None` if the group has `count` machines already, and its scale set exists.
    fn add_step(&self, survey: &Survey, pool: &Pool, count: u32) -> Option<Step> {
        let (group, numbers) =
            (survey.group.clone(), survey.numbers_to_add(count, self.inputs.applied));
        let is_set = matches!(pool.node.placement, Placement::ScaleSet { .. });
        if numbers.is_empty() && (survey.has_set || !is_set) {
            return None;
        }
        let task: Task = if is_set && survey.has_set {
            SetUpdate::Grow { group, to: count, existing: Some(survey.numbers()) }.into()
        } else {
            let name = format!("add-{}-{}", pool.name, self.inputs.now.unix_timestamp());
            let has_availability_set = survey.has_set;
            Deploy::new(name, Template::Add { group, numbers, has_availability_set }).into()
        };
        Some(Step::new("add-machines", task, Wait::Machines))
    }

    /// The steps that drain and delete the leaving machines. They also uncordon the nodes that an
    /// abandoned batch has left cordoned.
    fn removal_steps(
        &self,
        leaving: Option<(&GroupId, &[Surveyed])>,
        applied: &mut Applied,
    ) -> Result<Vec<Step>, Failure> {
        let step = |name: &str, task: Task| Step::new(name, task, Wait::Machines);
        let machines = leaving.map_or(&[][..], |(_, machines)| machines);
        let nodes = Vec::from_iter(machines.iter().map(|it| it.node.clone()));
        applied.unhealthy.retain(|node| !nodes.contains(node));
        applied.retiring.retain(|node| !nodes.contains(node));
        let uncordon = applied.cordoned.iter().filter(|node| !nodes.contains(node));
        let uncordon = Vec::from_iter(uncordon.cloned());
        let drains = self.config.control_plane.is_some();
        if !self.may_remove_machines() && !machines.is_empty() {
            return Err(cannot_drain());
        }
        let mut steps = Vec::new();
        if drains && nodes.len() + uncordon.len() > 0 {
            applied.cordoned.extend(nodes.clone());
            steps.push(step("drain", ApiTask::Drain { nodes: nodes.clone(), uncordon }.into()));
        }
        let Some((group, _)) = leaving.filter(|_| !nodes.is_empty()) else { return Ok(steps) };
        let (group, numbers) = (group.clone(), Vec::from_iter(machines.iter().map(|it| it.number)));
        let node = &self.group(&group)?.pool.node;
        let removal = Task::RemoveMachines { group: group.clone(), numbers: numbers.clone() };
        steps.push(step("remove-machines", removal));
        if node.machine.public_ip && matches!(node.placement, Placement::VirtualMachines { .. }) {
            steps.push(step("remove-addresses", Removable::Addresses { group, numbers }.into()));
        }
        steps.extend(drains.then(|| step("remove-nodes", ApiTask::RemoveNodes { nodes }.into())));
        Ok(steps)
    }

    /// How many machines the pool's desired group lacks.
    pub(super) fn lacking(&self, pool: &Pool) -> u32 {
        let target = self.target(&pool.name);
        let exists = target.as_ref().is_some_and(|it| self.group(&it.id()).is_ok());
        match pool.autoscale {
            Some(_) if exists => 0,
            _ => pool.count.saturating_sub(target.map_or(0, |it| it.pool.count)),
        }
    }

    pub(super) fn growth_of(
        &self,
        name: &str,
        secrets: &Secrets,
    ) -> Result<Option<Growth>, Failure> {
        let Some((pool, target)) = self.pool(name).zip(self.target(name)) else { return Ok(None) };
        let (lacking, old) = (self.lacking(pool), self.outdated(name));
        if lacking == 0 {
            return Ok(None);
        }
        let mut template = arm::Template::new(self.inputs.cluster.cloud);
        self.add_machines(&mut template, (&target.id(), &[0], false), secrets)?;
        let old_count: u32 = old.iter().map(|group| group.pool.count).sum();
        let at_once = next_counts(pool.count, target.pool.count, old_count).0;
        let added = lacking.min(at_once.saturating_sub(target.pool.count));
        let replacing = old.first().map(|group| &group.pool.node.machine);
        let replacing = replacing.map(|it| (lacking - added, it.size.clone(), it.spot.is_some()));
        Ok(Some(Growth { sample: self.site.deployment("sample", template), added, replacing }))
    }

    /// `extra` machines must fit beside the pool's own.
    pub(super) fn check_room(&self, pool: &Pool, extra: u32) -> Result<(), Failure> {
        let most = match pool.node.placement {
            Placement::ScaleSet { single_placement_group: true } => PLACEMENT_GROUP_MACHINES,
            Placement::ScaleSet { .. } => limits::SCALE_SET_MACHINES,
            Placement::VirtualMachines { .. } => limits::SINGLE_MACHINES,
        };
        let (name, had) = (&pool.name, self.inputs.applied_count(&pool.name));
        if pool.count > most {
            let message = format!("The pool {name} can have at most {most} machines.");
            return Err(cannot_scale(message, "Ask for fewer."));
        }
        let count = pool.most() + extra;
        let count_of = |it: &Pool| if it.name == *name { count } else { it.most() };
        if let Some(shortage) = self.config.shortages(count_of).pop().filter(|_| count > had) {
            let (key, problem) = (shortage.key.join("."), shortage.message);
            let message = format!(
                "With {count} machines in {name}, there is a problem with `{key}`: {problem}."
            );
            return Err(cannot_scale(
                message,
                "Ask for fewer, or install a cluster with more room.",
            ));
        }
        if pool.count < had && !self.may_remove_machines() { Err(cannot_drain()) } else { Ok(()) }
    }

    pub(super) fn may_remove_machines(&self) -> bool {
        self.config.control_plane.is_some() || !self.inputs.applied.is_installed()
    }
}

pub(super) fn cannot_drain() -> Failure {
    cannot_scale(
        "These nodes have joined someone else's control plane, where Touchpaper may not drain them.",
        "Drain them with kubectl, and then destroy this file's pools.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_ends_and_stays_between_the_count_and_its_surge() {
        for (before, wanted) in [(1, 1), (3, 3), (25, 25), (1000, 1000), (3, 40), (300, 2), (5, 0)]
        {
            let (mut new, mut old, mut batches) = (0, before, 0);
            while old > 0 {
                let leaving;
                (new, leaving) = next_counts(wanted, new, old);
                assert!(new + old <= before.max(wanted + surge(wanted)));
                old -= leaving.min(MOST_LEAVING);
                assert!(new + old >= before.min(wanted));
                batches += 1;
                assert!(batches <= 10, "{before} to {wanted}");
            }
        }
    }
}

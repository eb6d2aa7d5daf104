//! The groups of machines that make up the pools. A pool has one group, and while its machines are
//! replaced it has more. Each is a scale set or an availability set of its own, because Azure cannot
//! change most of a model.

use touchpaper_cluster::kubernetes::{Os, Placement, Pool, secret};
use touchpaper_cluster::{Choice, Failure, Secrets};
use touchpaper_plan::{ApiTask, Applied, Deploy, GroupId, MachineGroup, Part, Task, Template};

use super::KubernetesBlueprint;
use crate::Removal;
use crate::arm::{self, kind};
use crate::batches::Home;
use crate::infrastructure::{Machine, PublicIp, ipv6_twin};

impl KubernetesBlueprint<'_> {
    pub(super) fn pool(&self, name: &str) -> Option<&Pool> {
        self.config.pools.iter().find(|pool| pool.name == name)
    }

    pub(super) fn groups(&self) -> &[MachineGroup] {
        &self.inputs.applied.groups
    }

    pub(super) fn group(&self, id: &GroupId) -> Result<&MachineGroup, Failure> {
        let found = self.groups().iter().find(|group| group.id() == *id);
        found.ok_or_else(|| Failure::not_known("The pool"))
    }

    /// An empty group of the desired model.
    fn new_group(&self, pool: &Pool, generation: u32) -> MachineGroup {
        let extensions = pool.node.machine.extensions.iter();
        let mut secrets = vec![
            secret::REGISTRY_PASSWORD,
            secret::JOIN_TOKEN,
            secret::PROXY_PASSWORD,
            secret::TRUST_BUNDLE,
        ];
        secrets.extend((pool.node.os == Os::Windows).then_some(secret::WINDOWS_PASSWORD));
        secrets.extend(extensions.filter_map(|it| it.protected_settings_secret.as_deref()));
        let mut secret_versions = self.inputs.cluster.secret_versions.clone();
        secret_versions.retain(|name, _| secrets.contains(&name.as_str()));
        let (pool, registry) = (Pool { count: 0, ..pool.clone() }, self.config.registry.clone());
        let (version, proxy) = (self.config.version, self.config.proxy.clone());
        MachineGroup { generation, pool, version, registry, proxy, secret_versions }
    }

    /// The group that the pool's machines are to be in: one that has the desired model, or else the
    /// next generation. `None` for a pool that is to go.
    pub(super) fn target(&self, name: &str) -> Option<MachineGroup> {
        let new = self.new_group(self.pool(name)?, self.inputs.applied.generation + 1);
        let mut updated = self.groups().iter().map(|group| {
            // The count, who sets it, the tags and repairs change in place.
            let mut same = MachineGroup { generation: group.generation, ..new.clone() };
            same.pool.count = group.pool.count;
            let mut retagged = group.clone();
            retagged.pool.node.machine.tags.clone_from(&new.pool.node.machine.tags);
            (retagged.pool.autoscale, retagged.pool.auto_repair) =
                (new.pool.autoscale, new.pool.auto_repair);
            (same == retagged).then_some(same)
        });
        Some(updated.find_map(|it| it).unwrap_or(new))
    }

    /// The pool's groups that are to go.
    pub(super) fn outdated(&self, name: &str) -> Vec<&MachineGroup> {
        let target = self.target(name).map(|it| it.generation);
        let own = self.groups().iter().filter(|group| group.pool.name == name);
        own.filter(|group| Some(group.generation) != target).collect()
    }

    /// With those that are to go.
    pub(super) fn changed_pools(&self) -> Vec<String> {
        let has_changed = |name: &&String| {
            !self.inputs.applied.is_installed()
                || self.inputs.count_differs(name)
                || !self.outdated(name).is_empty()
                || self.groups().iter().all(|group| group.pool.name != **name)
        };
        let desired = self.config.pools.iter().map(|pool| &pool.name);
        let mut names = Vec::from_iter(desired.filter(has_changed).cloned());
        for name in self.groups().iter().map(|group| &group.pool.name) {
            if self.pool(name).is_none() && !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }

    pub(super) fn homes_of(&self, pool: &str) -> Vec<(GroupId, Home)> {
        let home = |name: String, placement| match placement {
            Placement::ScaleSet { .. } => {
                Home::ScaleSet { id: self.site.id(kind::SCALE_SET, &name) }
            }
            Placement::VirtualMachines { .. } => Home::Singles {
                group: self.site.group.clone(),
                prefix: format!("{name}-"),
                availability_set_id: self.site.id(kind::AVAILABILITY_SET, &name),
            },
        };
        if pool == Choice::CONTROL_PLANE {
            let members = self.config.control_plane.iter().map(|it| it.node.placement);
            return members
                .map(|it| (GroupId::first(pool), home(self.control_plane_name(), it)))
                .collect();
        }
        let of_group =
            |it: &MachineGroup| (it.id(), home(self.group_name(it), it.pool.node.placement));
        self.target(pool).iter().chain(self.outdated(pool)).map(of_group).collect()
    }

    pub(super) fn note_groups(&self, task: &Task, is_done: bool, applied: &mut Applied) {
        let first_groups = |are_made: bool| {
            let group = |pool: &Pool| {
                let mut group = self.new_group(pool, 0);
                group.pool.count = if are_made { pool.count } else { 0 };
                group
            };
            self.config.pools.iter().map(group).collect()
        };
        match task {
            // The groups are entered after every look, and not only at the end, because a size that
            // Azure refuses is replaced while the step runs.
            Task::Deploy(Deploy { template: Template::Pools { .. }, waits, .. }) => {
                applied.groups = first_groups(is_done && *waits);
            }
            _ if !is_done => {}
            Task::Preflight if self.is_before_machines() => applied.groups = first_groups(false),
            // The count that a user asks for wins over that of a repair which is left half done.
            Task::Preflight => {
                let is_asked = |name: &String| {
                    let is_fixed = self.pool(name).is_none_or(|pool| pool.autoscale.is_none());
                    is_fixed && applied.unsettled.contains(&Part::Pool(name.clone()))
                };
                applied.held_counts.retain(|name, _| !is_asked(name));
            }
            Task::Clear { prefix } => applied.groups.retain(|it| self.group_name(it) != *prefix),
            Task::UpdateCluster(
                ApiTask::Drain { uncordon: nodes, .. } | ApiTask::RemoveNodes { nodes },
            ) => {
                applied.cordoned.retain(|node| !nodes.contains(node));
            }
            _ => {}
        }
    }

    /// Adds the single machines of these numbers, or a scale set with as many instances.
    pub(super) fn add_machines(
        &self,
        template: &mut arm::Template,
        (group, numbers, has_availability_set): (&GroupId, &[u32], bool),
        secrets: &Secrets,
    ) -> Result<(), Failure> {
        let pool = self.pool(&group.pool).ok_or_else(|| Failure::not_known("The pool"))?;
        let mut model = self.pool_model(pool, group.generation, secrets)?;
        let is_set = matches!(pool.node.placement, Placement::ScaleSet { .. });
        if !is_set && numbers.is_empty() {
            return Ok(());
        }
        if !is_set && pool.node.machine.zones.is_empty() && has_availability_set {
            model.extras.availability_set =
                Some(self.site.id(kind::AVAILABILITY_SET, &model.name).into());
        }
        self.add_group(template, model, (&pool.node, &pool.tags()), numbers.iter().copied())
            .map(drop)
    }

    /// A public address does not go with its machine, and cannot go before its interface.
    pub(super) fn addresses_of(&self, machines: impl Iterator<Item = String>) -> Removal {
        let ids = |name: String| {
            let address = self.site.id(kind::PUBLIC_IP, &PublicIp::of(&name).name);
            let twin = self.config.network.dual_stack.then(|| ipv6_twin(&address));
            Machine::ids(&self.site, &name).into_iter().chain([address]).chain(twin)
        };
        Removal { resources: machines.flat_map(ids).collect(), ..Removal::default() }
    }
}

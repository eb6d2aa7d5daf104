//! The steps of a Kubernetes cluster, from its install on.

use std::time::Duration;

use touchpaper_cluster::kubernetes::{Identity, Kubernetes, Os, secret};
use touchpaper_cluster::{Cluster, Wait};
use touchpaper_plan::*;

use super::{KubernetesBlueprint, config_of, pools};
use crate::planning::{deploy, resize};

pub const NETWORK: &str = "network";
pub const RENDER: &str = "render";
pub const CONTROL_PLANE: &str = "control-plane";
pub const POOLS: &str = "pools";
pub const JUMPBOX: &str = "jumpbox";
const MEMBERS: &str = "members";
const ROLES: &str = "roles";

pub(super) fn run(name: &str, script: Script) -> Step {
    Step::new(name, script, Wait::Machines)
}

pub(super) fn members(start: Start) -> Step {
    run(MEMBERS, Script::Members(start))
}

pub(super) fn roles() -> Step {
    Step::new(ROLES, Roles::Cluster, Wait::Roles)
}

pub(super) fn old_roles() -> Step {
    Step::new("old-roles", Removable::Roles, Wait::Roles)
}

impl KubernetesBlueprint<'_> {
    pub(super) fn all_steps(&self) -> Vec<Step> {
        let (inputs, applied) = (self.inputs, self.inputs.applied);
        let mut steps = Vec::from_iter(inputs.rule_step(|cluster| {
            let config = config_of(cluster)?;
            Some((config.network.allowed_addresses.clone(), config.ssh.allowed_addresses.clone()))
        }));
        steps.extend(self.before_machines().into_iter().filter(|step| self.is_due(step)));
        if self.is_before_machines() {
            steps.extend(self.first_machines());
            steps.extend(inputs.tag_step());
            steps.extend(self.addon_step());
        } else {
            steps.extend(self.members_differ().then(|| members(Start::Join)));
            // The cloud provider writes the tags that its members know, so they are told first.
            steps.extend(inputs.tag_step());
            steps.extend(self.upgrade_steps());
            steps.extend(self.addon_step());
            let pools = self.pool_steps();
            steps.extend(
                self.autoscaler_step("pause-autoscaler")
                    .filter(|_| !pools.is_empty() && self.had_autoscaler()),
            );
            steps.extend(pools);
        }
        if let Some(autoscaler) = self.autoscaler_step("autoscaler") {
            steps.extend(
                self.token_step().filter(|_| self.has_autoscaler() && !self.is_before_machines()),
            );
            steps.push(autoscaler);
        }
        if self.config.jumpbox.is_some() && !applied.has_built(JUMPBOX) {
            steps.push(inputs.deploy_machines(JUMPBOX, Template::Jumpbox));
        }
        let has_roles = steps.iter().any(|step| step.name == ROLES) && !applied.grants.is_empty();
        steps.extend(has_roles.then(old_roles));
        let changed = self.changed_pools();
        let is_whole = self.config.pools.iter().all(|pool| changed.contains(&pool.name));
        // These need no step, but only an operation's end enters them as applied.
        let upkeep = |it: &Kubernetes| {
            let repairs = it.pools.iter().filter_map(|it| Some((it.name.clone(), it.auto_repair?)));
            (it.backup, it.manifests.len(), Vec::from_iter(repairs))
        };
        if steps.is_empty()
            && applied.is_installed()
            && self.applied_config().map(upkeep) == Some(upkeep(self.config))
        {
            return steps;
        } else if is_whole || self.config.control_plane.is_none() {
            steps.extend(self.check_steps());
        } else {
            steps.push(Step::new("ready", Probe::Changed(changed), Wait::Cluster));
        }
        steps
    }

    /// Every machine is made at once, and the workers wait for the API by themselves.
    fn first_machines(&self) -> Vec<Step> {
        let inputs = self.inputs;
        let pools = Vec::from_iter((1..=pools::batches(self.config).len() as u32).map(|batch| {
            let name = if batch == 1 { POOLS.to_owned() } else { format!("{POOLS}-{batch}") };
            inputs.deploy_machines(&name, Template::Pools { batch })
        }));
        if self.config.control_plane.is_none() {
            return pools;
        }
        let mut steps = Vec::from_iter(pools.iter().filter_map(|step| inputs.start_early(step)));
        steps.push(inputs.deploy_machines(CONTROL_PLANE, Template::ControlPlane));
        // Such an identity exists only once its machine does.
        steps.extend((self.config.identity == Identity::SystemAssigned).then(roles));
        steps.push(members(Start::Init));
        [steps, pools].concat()
    }

    /// The kubelets come last, because none may be newer than any API server.
    fn upgrade_steps(&self) -> Vec<Step> {
        if !self.version_differs() || self.config.control_plane.is_none() {
            return Vec::new();
        }
        let mut steps = vec![Step::new("members-ready", Probe::Changed(Vec::new()), Wait::Cluster)];
        steps.extend(self.backup_step(BackupReason::Upgrade));
        steps.extend([
            run("upgrade-first-member", Script::Upgrade(Upgrade::First)),
            run("upgrade-members", Script::Upgrade(Upgrade::Members)),
            run("upgrade-kubelets", Script::Upgrade(Upgrade::Kubelets)),
        ]);
        steps
    }

    pub(super) fn version_differs(&self) -> bool {
        self.inputs.differs(Part::Software, |cluster| config_of(cluster).map(|it| it.version))
    }

    /// Pools that lose machines come last, once their pods can find the new machines of the others.
    fn pool_steps(&self) -> Vec<Step> {
        let shrinks = |name: &String| {
            self.pool(name).is_none_or(|pool| pool.count < self.inputs.applied_count(name))
        };
        let (last, first): (Vec<_>, Vec<_>) = self.changed_pools().into_iter().partition(shrinks);
        let waits = !last.is_empty() && self.config.control_plane.is_some();
        let checks = first.iter().filter(|_| waits).map(|pool| pool_check(pool));
        let resizes = |pools: &[String]| Vec::from_iter(pools.iter().map(|pool| resize(pool)));
        [resizes(&first), checks.collect(), resizes(&last)].concat()
    }

    /// Whether there is no cluster yet, so that anything in the boot files may still change.
    pub(super) fn is_before_machines(&self) -> bool {
        !self.inputs.applied.has_built(if self.config.control_plane.is_some() {
            MEMBERS
        } else {
            RENDER
        })
    }

    fn before_machines(&self) -> Vec<Step> {
        let mut steps = vec![
            deploy(NETWORK, Template::Network, Wait::Deployment),
            // After the network, whose addresses go into the kubeconfig.
            Step::new(RENDER, Render::BootFiles, Wait::Render),
        ];
        let is_later =
            self.config.identity == Identity::SystemAssigned && self.is_before_machines();
        steps.extend((self.config.control_plane.is_some() && !is_later).then(roles));
        let dns = Step::new("dns", Task::PublishDns, Wait::Dns);
        steps.extend(self.config.api.dns_zone.as_ref().map(|_| dns));
        steps
    }

    /// Some steps of the install run again when what they were made from has changed.
    fn is_due(&self, step: &Step) -> bool {
        let foreign_pools = |cluster: &Cluster| {
            Some(Vec::from_iter(
                config_of(cluster)?.pools.iter().flat_map(|it| it.backend_pools.clone()),
            ))
        };
        !self.inputs.applied.has_built(&step.name)
            || match &step.task {
                Task::Render(_) => self.is_before_machines(),
                Task::Grant(_) => {
                    let before = self.inputs.applied.cluster.as_ref().and_then(foreign_pools);
                    self.is_before_machines() || before != foreign_pools(self.inputs.cluster)
                }
                _ => false,
            }
    }

    pub(super) fn applied_config(&self) -> Option<&Kubernetes> {
        self.inputs.applied.cluster.as_ref().and_then(config_of)
    }

    /// Whether the tags or logins that each member holds have changed.
    pub(super) fn members_differ(&self) -> bool {
        self.config.control_plane.is_some()
            && self.inputs.differs(Part::Members, |cluster| {
                let secrets = [secret::CLIENT_SECRET, secret::REGISTRY_PASSWORD];
                let versions = secrets.map(|name| cluster.secret_versions.get(name).copied());
                let registry = config_of(cluster).map(|it| it.registry.clone());
                (cluster.tags.clone(), registry, versions, super::rendering::way_out(cluster))
            })
    }

    pub(super) fn undo_failed_step(&self) -> Option<Vec<Step>> {
        let applied = self.inputs.applied;
        let undo = if self.is_before_machines() {
            Some(Task::Clear { prefix: String::new() })
        } else {
            let may_be_begun = !applied.has_built(JUMPBOX);
            (self.config.jumpbox.is_some() && may_be_begun).then_some(Removable::Jumpbox.into())
        };
        let undo = undo.map(|task| Step::new("remove-failed", task, Wait::Removal));
        applied.has_built(NETWORK).then(|| Vec::from_iter(undo))
    }

    pub(super) fn check_steps(&self) -> Vec<Step> {
        if self.config.control_plane.is_some() {
            return vec![Step::new("ready", Probe::Cluster, Wait::Cluster)];
        }
        let pools = self.config.pools.iter().filter(|it| it.count > 0 && it.node.os != Os::Windows);
        pools.map(|pool| pool_check(&pool.name)).collect()
    }

    pub(super) fn steps_after_start(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        // Someone else's control plane has been running, and knows which nodes were silent.
        if self.config.control_plane.is_some() {
            let since = self.inputs.now.unix_timestamp();
            let heartbeats = Step::new("heartbeats", ApiTask::Heartbeats { since }, Wait::Cluster);
            steps.extend(self.steps_after_long_stop().unwrap_or_else(|| vec![heartbeats]));
            let uncordon = Vec::from_iter(self.inputs.applied.cordoned.iter().cloned());
            if !uncordon.is_empty() {
                let task = ApiTask::Drain { nodes: Vec::new(), uncordon };
                steps.push(Step::new("uncordon", task, Wait::Cluster));
            }
        }
        [steps, self.check_steps()].concat()
    }

    /// A machine joins only while the token is valid, which it may no longer be.
    pub(super) fn steps_before_retry(&self, failed: &Step) -> Vec<Step> {
        let adds_workers = match &failed.task {
            Task::Deploy(it) => {
                matches!(it.template, Template::Pools { .. } | Template::Add { .. })
            }
            task => matches!(task, Task::UpdateSet(SetUpdate::Grow { .. })),
        };
        let is_for_members = match &failed.task {
            Task::Deploy(Deploy { template: Template::Add { group, .. }, .. })
            | Task::UpdateSet(SetUpdate::Grow { group, .. }) => group.pool == CONTROL_PLANE,
            _ => false,
        };
        let has_api = !self.is_before_machines() && !is_for_members;
        Vec::from_iter(self.token_step().filter(|_| adds_workers && has_api))
    }
}

/// Rounded down from the times that published runs took.
pub fn usual_time(name: &str) -> Option<Duration> {
    match name {
        NETWORK => Some(Duration::from_mins(3)),
        CONTROL_PLANE => Some(Duration::from_mins(8)),
        "ready" => Some(Duration::from_secs(30)),
        _ => None,
    }
}

pub(super) fn pool_check(pool: &str) -> Step {
    Step::new(format!("ready-{pool}"), Probe::Pool(pool.to_owned()), Wait::Cluster)
}

//! The scripts that members run, and the steps that apply add-ons with them.

use touchpaper_cluster::kubernetes::{Kubernetes, Manifest, Version, secret};
use touchpaper_cluster::{Cluster, Failure};
use touchpaper_plan::{Applied, Bindings, Part, Script, Start, Step, Upgrade};

use super::boot::{self, Boot, Changes, Data};
use super::rendering::way_out;
use super::steps::run;
use super::{KubernetesBlueprint, config_of};
use crate::{Command, Orders, access};

impl KubernetesBlueprint<'_> {
    pub(super) fn command_for(
        &self,
        script: &Script,
        orders: Orders<'_>,
    ) -> Result<Command, Failure> {
        // A repair in the middle of an upgrade must make a member of the release that runs.
        let version = match script {
            Script::Upgrade(_) => self.config.version,
            _ => self.members_version(),
        };
        let (config, wiring) = (&Kubernetes { version, ..self.config.clone() }, &self.wiring()?);
        let boot =
            Boot { name: &self.inputs.cluster.name, config, secrets: orders.secrets, wiring };
        let bindings =
            if let Script::Bindings(bindings) = script { *bindings } else { Bindings::FIRST };
        let data = Data {
            now: self.inputs.now,
            members: orders.members,
            node: orders.node,
            bindings: access::bindings(orders.access, bindings.and(self.inputs.applied.bindings)),
            changes: self.addon_changes(),
            autoscaled: self.autoscaled_sets(),
        };
        boot.command(script, &data)
    }

    pub(super) fn members_version(&self) -> Version {
        let applied = self.inputs.applied;
        let first = self.applied_config().filter(|_| applied.is_installed()).unwrap_or(self.config);
        applied.members_version.unwrap_or(first.version)
    }

    /// Enters the add-ons that the coming steps may change.
    pub(super) fn note_addons(&self, applied: &mut Applied) {
        let Changes { addons, manifests, .. } = self.addon_changes();
        applied.unsettled_addons.extend(addons.into_iter().map(str::to_owned));
        applied.unsettled_addons.extend(manifests.iter().map(|name| format!("manifest-{name}")));
    }

    /// Enters what a script has changed.
    pub(super) fn note_script(&self, script: &Script, applied: &mut Applied) {
        let now = self.inputs.now;
        let starts = matches!(script, Script::Members(Start::Init | Start::Restore));
        if starts || *script == Script::Token {
            applied.token_ends_at = Some((now + boot::token_life(self.config)).unix_timestamp());
        }
        match script {
            Script::Members(Start::Init) => {
                applied.bindings = Some(Bindings::FIRST.and(applied.bindings))
            }
            Script::Upgrade(Upgrade::First) => applied.members_version = Some(self.config.version),
            // kubeadm renews the certificates of each member that it upgrades.
            Script::Renew | Script::Upgrade(Upgrade::Members) | Script::Members(Start::Restore) => {
                (applied.renewed_at, applied.api_certificate) = (Some(now.unix_timestamp()), None);
            }
            _ => {}
        }
    }

    /// `None` while the token has most of a day left, or six days for an autoscaler.
    pub(super) fn token_step(&self) -> Option<Step> {
        let life = boot::token_life(self.config);
        let needed = self.inputs.now + life - (life / 2u8).min(time::Duration::DAY);
        let is_due =
            self.inputs.applied.token_ends_at.is_none_or(|at| at < needed.unix_timestamp());
        (is_due && self.config.control_plane.is_some()).then(|| run("join-token", Script::Token))
    }

    /// Whether the token would end before a machine that is made now has had its time to join.
    pub(super) fn token_has_lapsed(&self) -> bool {
        let needed = self.inputs.now + time::Duration::hours(2);
        self.inputs.applied.token_ends_at.is_some_and(|at| at < needed.unix_timestamp())
    }

    pub(super) fn addon_step(&self) -> Option<Step> {
        let is_due =
            self.config.control_plane.is_some() && self.addon_changes() != Changes::default();
        is_due.then(|| run("addons", Script::Addons))
    }

    /// What differs from the applied description, and what an unfinished operation may have touched.
    pub(super) fn addon_changes(&self) -> Changes {
        let (applied, desired) = (self.inputs.applied, self.inputs.cluster);
        let state = |cluster: &Cluster, manifest: &Manifest| {
            let name = format!("{}{}", secret::MANIFEST_PREFIX, manifest.name);
            let has = config_of(cluster).is_some_and(|it| it.manifests.contains(manifest));
            (has, cluster.secret_versions.get(&name).copied())
        };
        let before = applied.cluster.as_ref().filter(|_| applied.is_installed());
        let manifests = self.config.manifests.iter().filter(|it| {
            before.map(|old| state(old, it)) != Some(state(desired, it))
                || applied.unsettled_addons.contains(&format!("manifest-{}", it.name))
        });
        // The first member applies the add-ons of the description that it is given.
        let first =
            self.applied_config().filter(|_| !self.is_before_machines()).unwrap_or(self.config);
        Changes {
            all: applied.is_installed() && (self.version_differs() || self.way_out_differs()),
            addons: Changes::of_addons(self.config, first, &applied.unsettled_addons),
            manifests: manifests.map(|it| it.name.clone()).collect(),
        }
    }

    /// The pods that call Azure read the proxy and the authorities when they start.
    fn way_out_differs(&self) -> bool {
        let before = self.inputs.applied.cluster.as_ref().map(way_out);
        before.is_some_and(|before| before != way_out(self.inputs.cluster))
    }

    pub(super) fn has_autoscaler(&self) -> bool {
        self.config.pools.iter().any(|pool| pool.autoscale.is_some())
    }

    /// Whether one may be running.
    pub(super) fn had_autoscaler(&self) -> bool {
        self.inputs.applied.unsettled.contains(&Part::Autoscaler)
            || self
                .applied_config()
                .is_some_and(|it| it.pools.iter().any(|pool| pool.autoscale.is_some()))
    }

    pub(super) fn autoscaler_step(&self, name: &str) -> Option<Step> {
        let ranges = |cluster: &Cluster| {
            let pools = config_of(cluster).into_iter().flat_map(|it| &it.pools);
            Vec::from_iter(pools.filter_map(|pool| Some((pool.name.clone(), pool.autoscale?))))
        };
        let changed = self.changed_pools();
        let is_due = self.inputs.differs(Part::Autoscaler, ranges)
            || (self.has_autoscaler() && self.way_out_differs())
            || ranges(self.inputs.cluster).iter().any(|(pool, _)| changed.contains(pool));
        is_due.then(|| run(name, Script::Autoscaler))
    }

    /// A pool whose machines are being replaced is left out, so that only one of us changes it.
    fn autoscaled_sets(&self) -> Vec<String> {
        let settled = self.config.pools.iter().filter(|pool| self.outdated(&pool.name).is_empty());
        let set = |pool: &touchpaper_cluster::kubernetes::Pool| {
            let group = self.groups().iter().find(|it| it.pool.name == pool.name)?;
            pool.autoscale.map(|it| format!("{}:{}:{}", it.min, it.max, self.group_name(group)))
        };
        settled.filter_map(set).collect()
    }
}

//! What has been made for a cluster, and what was learnt on the way. It holds no secret.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use touchpaper_cluster::kubernetes::{Placement, Pool, Registry, Version};
use touchpaper_cluster::{Choice, Cluster};

use crate::{Backup, Bill, Bindings, Footprint, Grant, Ledger};

/// Only a step's outcome changes it. Instants are Unix seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Applied {
    /// The description that the last finished operation reached, or that the install began with.
    pub cluster: Option<Cluster>,
    /// The parts that an unfinished operation may have changed since.
    pub unsettled: BTreeSet<Part>,
    /// The names of the steps that an unfinished install has done.
    pub built: BTreeSet<String>,
    pub installed_at: Option<i64>,
    /// The pools' counts at the end of the install.
    pub first_counts: BTreeMap<String, u32>,
    /// The tags that OpenShift goes on giving to what it makes, once the file has had others.
    pub first_tags: Option<BTreeMap<String, String>>,
    /// The names of tags that an unfinished operation may have written.
    pub tag_names: BTreeSet<String>,
    /// The same for Kubernetes' add-ons and manifests.
    pub unsettled_addons: BTreeSet<String>,

    /// The machines of Kubernetes' pools. Each group is entered here before it is made.
    pub groups: Vec<MachineGroup>,
    /// The last generation that any group was given, so that no name is used twice.
    pub generation: u32,
    /// The numbers of single machines that a lost worker may still delete. None is used again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<(GroupId, u32)>,
    /// Nodes that a drain may have cordoned, and that have not been removed.
    pub cordoned: BTreeSet<String>,
    /// The nodes that a repair has chosen, until a batch takes them.
    pub unhealthy: BTreeSet<String>,
    /// The same for those that are healthy, and so stay until their successors are Ready.
    pub retiring: BTreeSet<String>,
    /// The count that a pool is to have again once its machines are replaced, where that is not
    /// its file's.
    pub held_counts: BTreeMap<String, u32>,
    /// The zone that each single machine was given in place of a full one.
    pub moved: BTreeMap<String, String>,
    /// The machines that had failed already when an unfinished install or upgrade was stopped.
    pub broken: BTreeSet<String>,
    /// The steps whose machines that stop has deleted. They deploy again, even if they succeeded.
    pub to_redeploy: BTreeSet<String>,
    /// The newest release of DC/OS that has reached a master.
    pub masters: Option<MasterRelease>,

    /// The release that a Kubernetes control plane has taken up, once it has been upgraded.
    pub members_version: Option<Version>,
    /// When every member last got new certificates, if that was after the install.
    pub renewed_at: Option<i64>,
    /// When the join token ends. `None` if it has no known end.
    pub token_ends_at: Option<i64>,
    /// Since when the machines have been off, until a start has seen to their certificates.
    pub stopped_at: Option<i64>,
    pub has_backup_storage: bool,
    /// The oldest first.
    pub backups: Vec<Backup>,
    pub bindings: Option<Bindings>,
    /// Whether the model of the control plane's scale set makes a new instance a member by itself.
    pub has_joining_model: bool,

    pub tenant_id: String,
    /// As a stamp's metadata names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authority: Option<touchpaper_cluster::Authority>,
    /// The object id of the identity that deploys.
    pub deployer_id: String,
    /// The object id of the cluster's own service principal.
    pub principal_id: Option<String>,
    /// The region's machine sizes that the cluster uses, by lower-case name.
    pub sizes: BTreeMap<String, Size>,
    /// The most that an availability set can have in the region.
    pub fault_domains: Option<u32>,
    /// What preflight chose where the file was silent. The cluster's description has it too.
    pub choices: Vec<Choice>,
    /// The ranges of existing subnets, by lower-case id.
    pub subnets: BTreeMap<String, Vec<IpNet>>,
    /// The outputs of every finished deployment, by lower-case name.
    pub outputs: BTreeMap<String, String>,
    /// What the distribution chose to keep from its boot files.
    pub rendered: Option<serde_json::Value>,
    /// When the API's certificate begins and ends, as it was last seen.
    pub api_certificate: Option<(i64, i64)>,
    /// The version that the cluster reported in its last check. Its file may name none.
    pub version: Option<String>,
    pub notices: BTreeSet<String>,
    pub bill: Bill,

    /// The names that earlier descriptions planned.
    pub footprint: Footprint,
    /// Role assignments that the cluster relies on. Each is entered here before it is made.
    pub grants: Vec<Grant>,
    /// Role assignments that the cluster no longer needs. A destroy checks again that each is gone.
    pub released_grants: Vec<Grant>,
    /// The installation id under which the assignments list this cluster's app.
    pub grant_holder: Option<String>,
    pub ledger: Ledger,

    /// What a Kubernetes cluster was installed with, and keeps even if its file drops it.
    pub has_ssh_ports: bool,
    pub has_windows_network: bool,
}

/// Something that changes by steps of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Tags,
    Rules,
    /// The settings on the members of a Kubernetes control plane.
    Members,
    Software,
    Autoscaler,
    Pool(String),
}

/// The machines of a pool that were made to one model. An install's have generation 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupId {
    pub pool: String,
    pub generation: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineGroup {
    pub generation: u32,
    /// The settings that the group was made with. `count` is the number of its machines that exist
    /// and are not about to be removed.
    pub pool: Pool,
    pub version: Version,
    pub registry: Option<Registry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy: Option<touchpaper_cluster::kubernetes::Proxy>,
    /// The versions of the secrets that the group's model holds, as in
    /// [`Cluster::secret_versions`].
    pub secret_versions: BTreeMap<String, u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MasterRelease {
    /// The major and minor numbers.
    pub series: (u32, u32),
    pub enterprise: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Size {
    pub zones: Vec<String>,
    pub accelerated_networking: bool,
}

impl Applied {
    pub fn is_installed(&self) -> bool {
        self.installed_at.is_some()
    }

    /// Whether the install's step of this name is done.
    pub fn has_built(&self, step: &str) -> bool {
        self.is_installed() || (self.built.contains(step) && !self.to_redeploy.contains(step))
    }

    /// Preflight writes nothing, and records who deploys only once it has passed.
    pub fn may_have_made_anything(&self) -> bool {
        !self.deployer_id.is_empty()
    }

    pub fn choice(&self, group: &str) -> Option<&Choice> {
        self.choices.iter().find(|choice| choice.group == group)
    }

    pub fn every_grant(&self) -> Vec<Grant> {
        [&self.grants[..], &self.released_grants].concat()
    }

    /// For the end of an operation that was planned to bring these `parts` to `desired`.
    pub fn reach(&mut self, desired: &Cluster, parts: impl Iterator<Item = Part>, now: i64) {
        if !self.is_installed() {
            (self.installed_at, self.first_counts) = (Some(now), desired.counts());
            self.unsettled.clear();
        }
        self.cluster = Some(desired.clone());
        for part in parts {
            self.unsettled.remove(&part);
        }
        self.built.clear();
        self.to_redeploy.clear();
        self.tag_names.clear();
        self.unsettled_addons.clear();
    }

    /// A scale set never uses a number twice, so only single machines need this.
    pub fn retire(&mut self, group: &GroupId, numbers: &[u32]) {
        let has_singles = |id: &GroupId| {
            let mut own = self.groups.iter().filter(|it| it.id() == *id);
            own.any(|it| matches!(it.pool.node.placement, Placement::VirtualMachines { .. }))
        };
        self.retired.retain(|(id, number)| id != group || !numbers.contains(number));
        self.retired.extend(numbers.iter().map(|number| (group.clone(), *number)));
        self.retired.retain(|(id, _)| has_singles(id));
    }

    /// Forgets all that has been built, and keeps what a destroy must still look for.
    pub fn start_over(&mut self) {
        let old = std::mem::take(self);
        self.released_grants = old.every_grant();
        (self.deployer_id, self.footprint) = (old.deployer_id, old.footprint);
        (self.grant_holder, self.bill) = (old.grant_holder, old.bill);
    }
}

impl GroupId {
    /// The group that an install makes.
    pub fn first(pool: impl Into<String>) -> Self {
        Self { pool: pool.into(), generation: 0 }
    }
}

impl MachineGroup {
    pub fn id(&self) -> GroupId {
        GroupId { pool: self.pool.name.clone(), generation: self.generation }
    }
}

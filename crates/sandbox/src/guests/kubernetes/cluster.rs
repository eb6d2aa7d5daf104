//! What a cluster keeps in etcd, and what follows from that and from its machines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use time::OffsetDateTime;

use super::addons::Addons;
use super::authorities::Authorities;
use super::is_up;
use crate::guests::agenda::after;
use crate::guests::pki::Pair;
use crate::wire::Json;
use crate::world::World;

#[derive(Serialize, Deserialize)]
pub(super) struct Cluster {
    pub key: String,
    /// The minor version and the patch.
    pub version: (u32, u32),
    pub endpoint: String,
    /// The `ClusterConfiguration`, which joining members fetch.
    pub config: Value,
    /// The CA's certificate, as PEM.
    pub authority: String,
    /// Its key, which each member has on its disk.
    #[serde(default)]
    pub authority_key: String,
    pub authorities: Authorities,
    pub serving: Pair,
    /// By id.
    pub tokens: BTreeMap<String, Token>,
    pub addons: Addons,
    /// etcd's voters, by the key of the machine. One whose machine is gone still counts.
    pub members: BTreeMap<String, Member>,
    /// The machine that etcd is admitting.
    pub learner: Option<String>,
    /// By name.
    pub nodes: BTreeMap<String, Node>,
    /// By name, apart from those of DaemonSets.
    #[serde(default)]
    pub pods: BTreeMap<String, super::pods::Pod>,
    /// By name.
    #[serde(default)]
    pub workloads: BTreeMap<String, super::pods::Workload>,
    /// That of the cloud controller's last leader.
    #[serde(default)]
    pub term: Option<super::controller::Term>,
    /// The right or the setting that the running cloud controller lacks.
    pub provider_error: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Token {
    pub secret: String,
    pub expires: Option<OffsetDateTime>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    pub azure_json: String,
    /// The file that `azure.json` names, if any.
    #[serde(default)]
    pub client_certificate: String,
    /// Of its API server, once that has been upgraded.
    #[serde(default)]
    pub version: Option<(u32, u32)>,
    /// When its certificates end. Without this, the API's does.
    #[serde(default)]
    pub certified_until: Option<OffsetDateTime>,
    /// kubeadm is replacing its etcd.
    #[serde(default)]
    pub is_restarting: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Node {
    /// The key of its machine.
    pub machine: String,
    pub windows: bool,
    /// The kubelet's.
    pub version: String,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Value>,
    pub unschedulable: bool,
    pub joined: OffsetDateTime,
    /// Whether it no longer waits for the node manager.
    pub initialised: bool,
    /// Whether the cloud provider has seen to its backend pool. It does so once.
    pub balanced: bool,
    /// Such a node is Ready, but starts only pods of the host's network.
    #[serde(default)]
    pub lacks_cni_plugins: bool,
    /// As kubeadm lists them.
    #[serde(default)]
    pub kubelet_flags: Value,
    /// The kubelet's `config.json`. Empty if it has none.
    #[serde(default)]
    pub registry_logins: String,
    #[serde(default)]
    pub silent_since: Option<OffsetDateTime>,
}

impl Cluster {
    /// Whether the machine is on, and still has the disk with which it joined.
    pub fn hears_from(&self, world: &World, machine: &str) -> bool {
        let host = world.guests.kubernetes.hosts.get(machine).filter(|it| !it.has_expired_kubelet);
        let membership = host.and_then(|host| host.membership.as_ref());
        is_up(world, machine) && membership.is_some_and(|it| it.cluster == self.key)
    }

    pub fn live_members<'a>(&'a self, world: &'a World) -> impl Iterator<Item = &'a String> {
        let works =
            |it: &Member| !it.is_restarting && it.certified_until.is_none_or(|end| world.now < end);
        let live = self
            .members
            .iter()
            .filter(move |(machine, it)| works(it) && self.hears_from(world, machine));
        live.map(|(machine, _)| machine)
    }

    pub fn has_quorum(&self, world: &World) -> bool {
        self.live_members(world).count() > self.members.len() / 2
    }

    /// Why a node whose kubelet reports is not Ready, if it is not.
    pub fn lack(&self, world: &World, node: &Node) -> Option<&str> {
        let has_network =
            self.addons.of(node).network && world.now >= after(node.joined, world.times.node_ready);
        (!has_network).then_some("container runtime network not ready: cni plugin not initialized")
    }

    pub fn is_ready(&self, world: &World, node: &Node) -> bool {
        self.hears_from(world, &node.machine) && self.lack(world, node).is_none()
    }

    /// Whether new pods can go there, if they tolerate its taints.
    pub fn is_schedulable(&self, world: &World, node: &Node) -> bool {
        node.initialised && !node.unschedulable && self.is_ready(world, node)
    }

    /// Whether some node can run a pod of kubeadm's CoreDNS.
    pub fn runs_dns(&self, world: &World) -> bool {
        let is_tolerated = |taint: &Value| {
            matches!(
                (taint.text("/key"), taint.text("/effect")),
                (_, "PreferNoSchedule")
                    | ("CriticalAddonsOnly", _)
                    | ("node-role.kubernetes.io/control-plane", "NoSchedule")
            )
        };
        self.nodes.values().any(|node| {
            let is_open = !node.unschedulable && node.taints.iter().all(is_tolerated);
            let can_run = !node.windows && node.initialised && !node.lacks_cni_plugins;
            is_open && can_run && self.is_ready(world, node)
        })
    }
}

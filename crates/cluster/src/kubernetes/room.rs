//! Whether a cluster's address ranges and outbound ports hold its machines. A file and a scale are
//! held to the same rules.

use super::{Kubernetes, Node, Pool};
use crate::input::Field;
use crate::machines::{Egress, Ranges, Vnet};
use crate::values::network::{RESERVED_PER_SUBNET, blocks};

/// The prefixes of the ranges that the controller manager gives each node.
const NODE_PREFIXES: [u32; 2] = [24, 64];
/// Beside the control plane are its load balancer and the jumpbox.
const OTHER_ADDRESSES: u64 = 2;
const PORTS_PER_ADDRESS: u64 = 64_000;
/// Azure's table for sharing out ports by the size of the pool ends here.
const MOST_WITH_SHARED_PORTS: u64 = 1000;

/// Something that the cluster has too little of.
pub struct Shortage {
    /// The section of the cluster file, and the key in it, that says how much there is.
    pub key: [&'static str; 2],
    pub message: String,
    advice: String,
    /// How many nodes, addresses or machines are without room.
    excess: u64,
}

impl Kubernetes {
    /// What would run out if each pool had `count` machines.
    pub fn shortages(&self, count: impl Fn(&Pool) -> u32) -> Vec<Shortage> {
        let members = Vec::from_iter(self.control_plane.iter().map(|it| (it.count, &it.node)));
        let workers = Vec::from_iter(self.pools.iter().map(|pool| (count(pool), &pool.node)));
        let mut found = Vec::new();
        if let Some(pods) = self.pods.pods {
            found.extend(pod_ranges(pods, machines(members.iter().chain(&workers))));
        }
        if let Vnet::New { control_plane, nodes, .. } = self.network.vnet {
            let needed = addresses(&members) + OTHER_ADDRESSES;
            found.extend(subnet("controlPlaneSubnet", control_plane, needed));
            found.extend(subnet("nodeSubnet", nodes, addresses(&workers)));
        }
        let translated = workers.iter().filter(|(_, node)| !node.machine.public_ip);
        found.extend(ports(self.network.egress, machines(translated)));
        found
    }
}

pub fn check(file: &Field, cluster: &Kubernetes) {
    let shortages = |cluster: &Kubernetes| cluster.shortages(Pool::most);
    let stored = file.installed().kubernetes().map(shortages).unwrap_or_default();
    // A stored cluster that lacks room may still change in ways that make it no worse.
    let is_worse =
        |new: &Shortage| !stored.iter().any(|old| old.key == new.key && old.excess >= new.excess);
    for shortage in shortages(cluster).into_iter().filter(is_worse) {
        let Shortage { key: [section, key], message, advice, .. } = shortage;
        let (section, mut field) = (file.get(section), file.get(section).get(key));
        // A subnet that the file leaves out is cut from the address space.
        if key.ends_with("Subnet") {
            field = field.or(section.get("addressSpace"));
        }
        field.problem_if_new(message, advice);
    }
}

fn machines<'a>(groups: impl Iterator<Item = &'a (u32, &'a Node)>) -> u64 {
    groups.map(|(count, _)| u64::from(*count)).sum()
}

fn addresses(groups: &[(u32, &Node)]) -> u64 {
    groups.iter().map(|(count, node)| u64::from(*count) * u64::from(node.address_count)).sum()
}

fn pod_ranges(pods: Ranges, nodes: u64) -> impl Iterator<Item = Shortage> {
    pods.all().zip(NODE_PREFIXES).filter_map(move |(range, prefix)| {
        let room = blocks(range, prefix);
        (1..nodes).contains(&room).then(|| Shortage {
            key: ["podNetwork", "pods"],
            message: format!("{range} has room for {room} nodes, and the cluster has {nodes}"),
            advice: format!("Widen it: each node takes a /{prefix}."),
            excess: nodes - room,
        })
    })
}

fn subnet(key: &'static str, subnet: Ranges, needed: u64) -> Option<Shortage> {
    let usable = blocks(subnet.v4.into(), 32).saturating_sub(RESERVED_PER_SUBNET);
    (usable < needed).then(|| Shortage {
        key: ["network", key],
        message: format!("leaves {usable} addresses in {}, and {needed} are needed", subnet.v4),
        advice: format!("Widen `network.addressSpace`, or set `network.{key}`."),
        excess: needed - usable,
    })
}

fn ports(egress: Egress, machines: u64) -> Option<Shortage> {
    let Egress::LoadBalancer { addresses, ports, .. } = egress else { return None };
    let all = PORTS_PER_ADDRESS * u64::from(addresses);
    let room = all.checked_div(ports.into()).unwrap_or(MOST_WITH_SHARED_PORTS);
    (room < machines).then(|| Shortage {
        key: ["network", "egressPorts"],
        message: format!("gives outbound ports to {room} machines, and the pools have {machines}"),
        advice: format!(
            "Set it to {} or less, add `egressAddresses`, or use `egress: natGateway`.",
            (all / machines / 8 * 8).max(8)
        ),
        excess: machines - room,
    })
}

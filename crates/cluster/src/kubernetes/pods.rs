//! `podNetwork`, and whether all the cluster's address ranges fit together.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};

use super::{Kubernetes, Plugin, PodNetwork};
use crate::input::Field;
use crate::machines::{Network, Ranges, Vnet, read_ranges};
use crate::values::network::overlap;

const DEFAULT_PODS: Ranges = Ranges {
    v4: Ipv4Net::new_assert(Ipv4Addr::new(10, 244, 0, 0), 14),
    v6: Some(Ipv6Net::new_assert(Ipv6Addr::new(0xfd74, 0x7061, 1, 0, 0, 0, 0, 0), 48)),
};
const DEFAULT_SERVICES: Ranges = Ranges {
    v4: Ipv4Net::new_assert(Ipv4Addr::new(10, 96, 0, 0), 16),
    v6: Some(Ipv6Net::new_assert(Ipv6Addr::new(0xfd74, 0x7061, 2, 0, 0, 0, 0, 0), 108)),
};
/// On every node, kube-proxy, the cloud's node manager and Azure CNI's own pod take no address.
const HOST_NETWORK_PODS: u32 = 3;

pub fn read(field: &Field, network: &Network, has_windows: bool, joins: bool) -> PodNetwork {
    let (plugin_field, policy_field) = (field.get("plugin"), field.get("networkPolicy"));
    let policy = policy_field.flag();
    let installed = field.installed().kubernetes().map(|it| &it.pods);
    let had = |plugin| installed.is_some_and(|it| it.plugin == plugin);
    // Calico stays once the Windows pools that needed it have gone.
    let implies_calico = policy.unwrap_or(had(Plugin::Calico)) && !had(Plugin::Flannel);
    let plugin = match plugin_field.choice(&["flannel", "calico", "azure"]) {
        Some("azure") => Plugin::Azure,
        Some("calico") => Plugin::Calico,
        None if has_windows || implies_calico => Plugin::Calico,
        _ => Plugin::Flannel,
    };
    if has_windows && plugin != Plugin::Calico {
        plugin_field.problem("cannot serve Windows pools", "Use `calico`.");
    } else if plugin == Plugin::Azure && network.dual_stack {
        plugin_field.problem("cannot be dual-stack", "Use `flannel` or `calico`.");
    }
    if (plugin, policy) == (Plugin::Calico, Some(false)) {
        policy_field.problem("is always enforced by Calico", "Remove it.");
    }
    // Policies that a running cluster has ignored so far could cut its traffic.
    let usual_policy = plugin == Plugin::Calico || installed.map_or(!joins, |it| it.network_policy);
    let (pods_field, services_field) = (field.get("pods"), field.get("services"));
    if plugin == Plugin::Azure && pods_field.is_set() {
        let advice = "Remove it: pods take addresses from their node's subnet.";
        pods_field.problem("cannot be used with Azure CNI", advice);
    }
    let pods = read_ranges(&pods_field, DEFAULT_PODS, network.dual_stack);
    let services = read_ranges(&services_field, DEFAULT_SERVICES, network.dual_stack);
    check_prefixes(&pods_field, pods, [(8, 24), (48, 64)]);
    check_prefixes(&services_field, services, [(12, 28), (108, 124)]);
    let proxy_mode = field.get("proxyMode").choice(&["iptables", "ipvs", "nftables"]);
    PodNetwork {
        plugin,
        network_policy: policy.unwrap_or(usual_policy),
        pods: (plugin != Plugin::Azure).then_some(pods),
        services,
        proxy_mode: proxy_mode.unwrap_or("iptables").to_owned(),
    }
}

/// `bounds` are kubeadm's widest and narrowest prefix, for IPv4 and then IPv6.
fn check_prefixes(field: &Field, ranges: Ranges, bounds: [(u8, u8); 2]) {
    for (range, (widest, narrowest)) in ranges.all().zip(bounds) {
        if !(widest..=narrowest).contains(&range.prefix_len()) {
            let advice = format!("Use a prefix from /{widest} to /{narrowest}.");
            field.problem(format!("{range} is not a size that Kubernetes takes"), advice);
        }
    }
}

/// Checks that no two ranges overlap.
pub fn check_ranges(file: &Field, cluster: &Kubernetes) {
    let (network, pod_network) = (file.get("network"), file.get("podNetwork"));
    let mut all = vec![("service", cluster.pods.services, pod_network.get("services"))];
    all.extend(cluster.pods.pods.map(|pods| ("pod", pods, pod_network.get("pods"))));
    if let Vnet::New { space, .. } = cluster.network.vnet {
        all.push(("network", space, network.get("addressSpace")));
    }
    check_addresses(file, cluster);
    check_overlaps(&all);
    if cluster.network.dual_stack && cluster.windows.is_some() {
        let advice = "Turn it off, or remove the Windows pools.";
        network.get("dualStack").problem("cannot be used with Windows pools", advice);
    }
}

/// The scheduler counts a node's pods, and not its addresses.
fn check_addresses(file: &Field, cluster: &Kubernetes) {
    if cluster.pods.plugin != Plugin::Azure {
        return;
    }
    let control_plane = cluster.control_plane.iter().map(|it| (file.get("controlPlane"), &it.node));
    let pools = file.get("pools").items().into_iter().zip(cluster.pools.iter().map(|it| &it.node));
    for (group, node) in control_plane.chain(pools) {
        let (for_pods, most) = (node.address_count.saturating_sub(1), node.max_pods);
        if for_pods + HOST_NETWORK_PODS < most {
            group.get("addressCount").warn(
                format!("leaves {for_pods} addresses for up to {most} pods, and the rest would never start"),
                format!("Raise it to {}, remove it, or lower `maxPods`.", most + 1),
            );
        }
    }
}

fn check_overlaps(all: &[(&str, Ranges, Field)]) {
    for (index, (kind, ranges, field)) in all.iter().enumerate() {
        for (other_kind, others, other_field) in all.iter().take(index) {
            if let Some((one, other)) =
                ranges.all().zip(others.all()).find(|(a, b)| overlap(*a, *b))
            {
                // Blame a range that the user wrote, not a default.
                field.clone().or(other_field.clone()).problem(
                    format!("the {kind} range {one} overlaps the {other_kind} range {other}"),
                    "Keep `network.addressSpace`, `podNetwork.pods` and `podNetwork.services` apart.",
                );
            }
        }
    }
}

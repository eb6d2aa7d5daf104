//! `network`: a new or an existing virtual network, and the way out of it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use super::{Egress, Network, Ranges, Vnet};
use crate::Failure;
use crate::input::Field;
use crate::values::names;
use crate::values::network::{self, overlap};

const DEFAULT_SPACE: Ranges = Ranges {
    v4: Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 16),
    v6: Some(Ipv6Net::new_assert(Ipv6Addr::new(0xfd74, 0x7061, 0, 0, 0, 0, 0, 0), 48)),
};
/// Azure's default routes drop what is sent here, unless a peering or a gateway leads on.
const UNROUTED: [&str; 5] =
    ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"];
const SMALLEST_SUBNET: u8 = 29;
/// The only size of IPv6 subnet that Azure has.
const IPV6_SUBNET: u8 = 64;

/// Pools that `join` a control plane need no subnet for it.
pub fn read_network(field: &Field, joins: bool) -> Network {
    let dual_stack = field.get("dualStack").is_on();
    let existing = field.get("existing");
    let vnet = if existing.has_content() {
        existing_vnet(field, joins)
    } else {
        new_vnet(field, dual_stack)
    };
    let dns_servers = field.get("dnsServers").words(|text| {
        let refuse =
            |_| Failure::invalid_value("is not an IP address", "Write one such as `10.1.0.4`.");
        text.parse::<IpAddr>().map_err(refuse)
    });
    if let Vnet::New { space, .. } = &vnet {
        check_dns_servers(&field.get("dnsServers"), &dns_servers, *space);
    }
    Network {
        vnet,
        dual_stack,
        egress: egress(field, existing.has_content()),
        dns_servers,
        allowed_addresses: allowed_addresses(field, "allowedAddresses"),
    }
}

/// A new network holds only the cluster and is joined to no other, so its machines would look up
/// no name.
fn check_dns_servers(field: &Field, servers: &[IpAddr], space: Ranges) {
    let unrouted = UNROUTED.iter().filter_map(|range| range.parse().ok());
    let empty: Vec<IpNet> = space.all().chain(unrouted).collect();
    let is_unreachable = |server: &IpAddr| empty.iter().any(|range| range.contains(server));
    if !servers.is_empty() && servers.iter().all(is_unreachable) {
        let advice = "Name an `existing` network that reaches them, or remove `dnsServers`.";
        field
            .problem_if_new("has only private addresses, which a new network cannot reach", advice);
    }
}

/// No address at all would mean every address, and is what an unset variable gives.
pub fn allowed_addresses(holder: &Field, key: &'static str) -> Vec<IpNet> {
    let field = holder.get(key);
    let allowed = field.words(network::source);
    let has_bad_entries = field.has_problem() || (field.is_list() && field.has_content());
    if allowed.is_empty() && holder.has(key) && !has_bad_entries {
        let advice = "List who may reach it, such as `203.0.113.0/24`. To open it to everyone, remove the key or write `0.0.0.0/0`.";
        field.problem("is empty", advice);
    }
    allowed
}

/// One range of each family that the cluster has. A family that is left out gets its default.
pub fn read_ranges(field: &Field, default: Ranges, dual_stack: bool) -> Ranges {
    let (mut v4, mut v6) = (Vec::new(), Vec::new());
    for range in field.words(network::cidr) {
        match range {
            IpNet::V4(range) => v4.push(range),
            IpNet::V6(range) => v6.push(range),
        }
    }
    if v4.len() > 1 || v6.len() > 1 {
        field.problem("has two ranges of one address family", "Keep one.");
    } else if !v6.is_empty() && !dual_stack {
        let advice = "Set `network.dualStack` to `true`, or remove the range.";
        field.problem("has an IPv6 range in an IPv4 cluster", advice);
    }
    Ranges {
        v4: v4.pop().unwrap_or(default.v4),
        v6: v6.pop().or(default.v6).filter(|_| dual_stack),
    }
}

fn existing_vnet(field: &Field, joins: bool) -> Vnet {
    const REMEDY: &str = "An existing network needs its resource group, its name and both subnets.";
    let (existing, space) = (field.get("existing"), field.get("addressSpace"));
    if space.is_set() {
        space.problem("is only for a new network", "Remove it, or `existing`.");
    }
    let name = |field: Field| field.required(REMEDY).spelt(names::resource).unwrap_or_default();
    let group = existing.get("resourceGroup").required(REMEDY).spelt(names::resource_group);
    let (control_plane, nodes) = (field.get("controlPlaneSubnet"), field.get("nodeSubnet"));
    let control_plane = if joins { control_plane.or(nodes.clone()) } else { control_plane };
    Vnet::Existing {
        resource_group: group.unwrap_or_default(),
        name: name(existing.get("name")),
        control_plane: name(control_plane),
        nodes: name(nodes),
    }
}

fn new_vnet(field: &Field, dual_stack: bool) -> Vnet {
    let space_field = field.get("addressSpace");
    let mut space = read_ranges(&space_field, DEFAULT_SPACE, dual_stack);
    let defaults = default_subnets(space).or_else(|| {
        space_field.problem("is too small for two subnets", "Use a /26 and a /63, or wider.");
        space = Ranges { v6: DEFAULT_SPACE.v6.filter(|_| dual_stack), ..DEFAULT_SPACE };
        default_subnets(space)
    });
    let [control_plane, nodes] = defaults.unwrap_or([space; 2]);
    let fields = [field.get("controlPlaneSubnet"), field.get("nodeSubnet")];
    let [control_plane_field, node_field] = fields;
    let control_plane = subnet(&control_plane_field, control_plane, space);
    let nodes = subnet(&node_field, nodes, space);
    if let Some((one, other)) = control_plane.all().zip(nodes.all()).find(|(a, b)| overlap(*a, *b))
    {
        let message = format!("the subnets {one} and {other} overlap");
        let advice = "Give `controlPlaneSubnet` and `nodeSubnet` separate ranges.";
        node_field.or(control_plane_field).problem(message, advice);
    }
    Vnet::New { space, control_plane, nodes }
}

/// The control plane gets the start of the space and the nodes its second half. The rest stays free.
fn default_subnets(space: Ranges) -> Option<[Ranges; 2]> {
    let prefix = space.v4.prefix_len();
    if prefix > 26 {
        return None;
    }
    let control_plane = space.v4.subnets((prefix + 4).min(27)).ok()?.next()?;
    let nodes = space.v4.subnets(prefix + 1).ok()?.nth(1)?;
    let v6 = |index| match space.v6 {
        Some(space) => space.subnets(IPV6_SUBNET).ok()?.nth(index).map(Some),
        None => Some(None),
    };
    Some([Ranges { v4: control_plane, v6: v6(0)? }, Ranges { v4: nodes, v6: v6(1)? }])
}

fn subnet(field: &Field, default: Ranges, space: Ranges) -> Ranges {
    let subnet = read_ranges(field, default, space.v6.is_some());
    for (range, space) in subnet.all().zip(space.all()) {
        if !space.contains(&range) {
            let advice = "Choose a range within `network.addressSpace`.";
            field.problem(format!("lies outside the network's {space}"), advice);
        }
    }
    if subnet.v4.prefix_len() > SMALLEST_SUBNET {
        field.problem("is smaller than Azure allows", "Use a /29 or wider.");
    }
    if subnet.v6.is_some_and(|range| range.prefix_len() != IPV6_SUBNET) {
        field.problem("has an IPv6 range that is not a /64", "Azure allows no other size.");
    }
    subnet
}

fn egress(network: &Field, is_existing: bool) -> Egress {
    let field = network.get("egress");
    let (count, idle) = (network.get("egressAddresses"), network.get("egressIdleMinutes"));
    let addresses = count.number(1..=16).unwrap_or(1);
    let idle_minutes = idle.number(4..=120).unwrap_or(4);
    let choice = field.choice(&["loadBalancer", "natGateway", "userDefinedRouting"]);
    let ports_field = network.get("egressPorts");
    let ports = ports_field.number(0..=64_000).unwrap_or(0);
    if !ports.is_multiple_of(8) {
        ports_field.problem("is not a multiple of 8", "Azure gives out ports eight at a time.");
    } else if ports > 0 && choice.is_some_and(|it| it != "loadBalancer") {
        ports_field.problem("is only for `egress: loadBalancer`", "Remove it.");
    }
    match choice {
        Some("userDefinedRouting") => {
            if !is_existing {
                let advice = "Name an `existing` network that has its own route out.";
                field.problem("needs an existing network", advice);
            }
            for unused in [count, idle].iter().filter(|field| field.is_set()) {
                unused.problem("cannot be used with `userDefinedRouting`", "Remove it.");
            }
            Egress::UserDefinedRouting
        }
        Some("natGateway") => {
            if is_existing {
                let advice = "Attach a NAT gateway to your subnets, and use `userDefinedRouting`.";
                field.problem("would change the subnets of an existing network", advice);
            }
            Egress::NatGateway { addresses, idle_minutes }
        }
        _ => Egress::LoadBalancer { addresses, idle_minutes, ports },
    }
}

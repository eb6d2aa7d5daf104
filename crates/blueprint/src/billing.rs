//! What Azure bills a cluster for by the hour, read from its description. Traffic, what a cluster
//! makes for its workloads, and what only an install needs are left out.

use serde_json::Value;
use touchpaper_cluster::dcos::Dcos;
use touchpaper_cluster::kubernetes::{Kubernetes, Os};
use touchpaper_cluster::machines::Machine;
use touchpaper_cluster::{Choice, Distribution, Secrets};
use touchpaper_plan::{Deploy, Item, Meter, Template};

use crate::arm::kind;
use crate::json::Lookup;
use crate::{Inputs, kubernetes, openshift};

const NETWORK: &str = "network";
const INCLUDED_RULES: usize = 5;

/// Without prices. `submitted` holds OpenShift's install-config or bundle.
pub fn items(inputs: Inputs<'_>, submitted: &Secrets) -> Vec<Item> {
    let network = || {
        let deploy = Deploy::new(NETWORK, Template::Network);
        crate::of(inputs).deployment(&deploy, submitted).ok().flatten().map(|it| it.template)
    };
    let (mut items, network) = match &inputs.cluster.distribution {
        Distribution::Kubernetes(config) => {
            (of_kubernetes(config, inputs.cluster.cloud), network())
        }
        Distribution::Dcos(config) => (of_dcos(config), network()),
        Distribution::OpenShift(_) => openshift::billed(inputs, submitted).unwrap_or_default(),
    };
    let resources = network.iter().flat_map(|template| template.items("/resources"));
    items.extend(group(NETWORK, (1, 1), resources.flat_map(of_resource)));
    items
}

/// `meters` are those of one machine.
pub(crate) fn group(
    name: &str,
    (count, most): (u32, u32),
    meters: impl IntoIterator<Item = Meter>,
) -> Vec<Item> {
    let mut items = Vec::<Item>::new();
    for meter in meters {
        match items.iter_mut().find(|it| it.meter == meter) {
            Some(item) => item.each += 1,
            None => items.push(Item {
                group: name.to_owned(),
                meter,
                count,
                most,
                each: 1,
                price: None,
            }),
        }
    }
    items
}

pub(crate) fn disk(kind: &str, size_gb: impl Into<Option<u32>>) -> Meter {
    Meter::Disk { kind: kind.to_owned(), size_gb: size_gb.into() }
}

pub(crate) fn linux(size: &str) -> Meter {
    Meter::Machine { size: size.to_owned(), windows: false, spot: false }
}

fn of_resource(resource: &Value) -> Vec<Meter> {
    let rules = ["/properties/loadBalancingRules", "/properties/outboundRules"];
    let rules: usize = rules.iter().map(|it| resource.items(it).len()).sum();
    match resource.text("/type") {
        name if name == kind::PUBLIC_IP.name => vec![Meter::Address],
        name if name == kind::NAT_GATEWAY.name => vec![Meter::NatGateway],
        name if name == kind::LOAD_BALANCER.name && rules > 0 => {
            [vec![Meter::Balancer], vec![Meter::BalancerRule; rules.saturating_sub(INCLUDED_RULES)]]
                .concat()
        }
        _ => Vec::new(),
    }
}

fn of_machine(machine: &Machine, os: Os) -> Vec<Meter> {
    let (size, windows, spot) = (machine.size.clone(), os == Os::Windows, machine.spot.is_some());
    let image_gb = match os {
        _ if machine.image.is_some() => None,
        Os::Ubuntu | Os::Flatcar => Some(30),
        Os::Windows => Some(127),
    };
    let own = &machine.os_disk;
    let mut meters = vec![Meter::Machine { size, windows, spot }];
    meters.extend((!own.ephemeral).then(|| disk(&own.kind, own.size_gb.or(image_gb))));
    meters.extend(machine.data_disks.iter().map(|it| disk(&it.kind, it.size_gb)));
    meters.extend(machine.public_ip.then_some(Meter::Address));
    meters
}

fn of_kubernetes(config: &Kubernetes, cloud: touchpaper_cluster::CloudName) -> Vec<Item> {
    let members = config.control_plane.iter().flat_map(|it| {
        let etcd =
            disk(kubernetes::etcd_disk_kind(cloud, &it.node.machine.os_disk.kind), it.etcd_disk_gb);
        let meters = of_machine(&it.node.machine, it.node.os).into_iter().chain([etcd]);
        group(Choice::CONTROL_PLANE, (it.count, it.count), meters)
    });
    let pools = config.pools.iter().flat_map(|it| {
        let counts = (it.count, it.autoscale.map_or(it.count, |range| range.max));
        group(&it.name, counts, of_machine(&it.node.machine, it.node.os))
    });
    let jumpbox = config.jumpbox.iter().map(|it| of_machine(&it.machine, Os::Ubuntu));
    members.chain(pools).chain(jumpbox.flat_map(|it| group(Choice::JUMPBOX, (1, 1), it))).collect()
}

fn of_dcos(config: &Dcos) -> Vec<Item> {
    let hosts = &config.hosts;
    let all = [&hosts.bootstrap, &hosts.masters, &hosts.private_agents, &hosts.public_agents];
    let groups = Choice::DCOS_GROUPS.into_iter().zip(all).enumerate();
    let items = groups.flat_map(|(index, (name, it))| {
        let mut meters = vec![linux(&it.size), disk(&it.disk_kind, it.disk_gb)];
        if index == 0 {
            meters.push(disk(&it.disk_kind, it.disk_gb));
            meters.extend(hosts.bootstrap_public_ip.then_some(Meter::Address));
        }
        group(name, (it.count, it.count), meters)
    });
    items.collect()
}

//! `controlPlane` and `pools`: how many machines there are, and how they are placed.

use super::flags::{self, Component, Program};
use super::{
    ControlPlane, Flags, Node, Os, Placement, Plugin, PodNetwork, Pool, autoscale, labels, version,
};
use crate::input::Field;
use crate::machines::{
    Defaults, Found, Image, Machine, Network, Vnet, gigabytes, read_machine, read_size,
};
use crate::values::names;
use crate::values::resource_id::BACKEND_POOL;
use crate::{Ability, Choice, Failure, limits};

const DEFAULT_SIZE: &str = "Standard_D4s_v5";
/// Azure's limits on a scale set in one placement group, and on one from a managed image.
const PLACEMENT_GROUP_MACHINES: u32 = 100;
const MANAGED_IMAGE_MACHINES: u32 = 600;
pub const WINDOWS_IMAGE_GB: u32 = 127;

/// What the rest of the file decides for every group.
pub struct Shared<'a> {
    kubelet_field: Field<'a>,
    kubelet_flags: Flags,
    /// The cluster's kubelet, on Linux.
    kubelet: Program,
    joins: bool,
    azure_cni: bool,
    existing_network: bool,
}

impl<'a> Shared<'a> {
    pub fn read(file: &Field<'a>, network: &Network, pods: &PodNetwork, joins: bool) -> Self {
        let minor = version::read(&file.get("version")).minor;
        let kubelet = Program { component: Component::Kubelet, minor, windows: false };
        Self {
            kubelet_field: file.get("kubeletFlags"),
            kubelet_flags: flags::read_kubelet(&file.get("kubeletFlags"), kubelet, joins),
            kubelet,
            joins,
            azure_cni: pods.plugin == Plugin::Azure,
            existing_network: matches!(network.vnet, Vnet::Existing { .. }),
        }
    }
}

pub fn has_windows(file: &Field) -> bool {
    file.get("pools").items_up_to(limits::POOLS, "pools").iter().any(|pool| os(pool) == Os::Windows)
}

pub fn control_plane(field: &Field, shared: &Shared, found: &mut Found) -> ControlPlane {
    let count_field = field.get("count");
    let count = count_field.number(1..=5).unwrap_or(3);
    if count.is_multiple_of(2) {
        count_field.problem("is even, which gives etcd no more resilience", "Use 1, 3 or 5.");
    }
    let node = node(field, Choice::CONTROL_PLANE, count, shared, found);
    let machine = &node.machine;
    for (is_used, field, advice) in [
        (node.os == Os::Windows, field.get("os"), "Use `ubuntu` or `flatcar`."),
        (machine.spot.is_some(), field.get("spot"), "Remove it: an eviction could lose etcd."),
        (machine.public_ip, field.get("publicIP"), "Remove it. The load balancer has the address."),
        (!machine.data_disks.is_empty(), field.get("dataDisks"), "Use `etcdDiskGB`."),
        (machine.os_disk.ephemeral, field.get("osDisk").get("ephemeral"), "Remove it."),
    ] {
        if is_used {
            field.problem("is not for the control plane", advice);
        }
    }
    if read_size(&field.get("size")).is_some_and(|size| size.has_one_vcpu()) {
        field.get("size").problem("has one vCPU, and kubeadm needs two", "Choose a larger size.");
    }
    let flags =
        |key, component| flags::read(&field.get(key), Program { component, ..shared.kubelet });
    ControlPlane {
        count,
        node,
        etcd_disk_gb: gigabytes(&field.get("etcdDiskGB"), 8..=4095).unwrap_or(256),
        api_server_flags: flags("apiServerFlags", Component::ApiServer),
        controller_manager_flags: flags("controllerManagerFlags", Component::ControllerManager),
        scheduler_flags: flags("schedulerFlags", Component::Scheduler),
        etcd_flags: flags("etcdFlags", Component::Etcd),
        cloud_controller_flags: flags("cloudControllerFlags", Component::CloudController),
    }
}

pub fn pools(list: &Field, shared: &Shared, found: &mut Found) -> Vec<Pool> {
    let entries = list.items_up_to(limits::POOLS, "pools");
    let mut pools: Vec<Pool> = Vec::new();
    for entry in entries {
        let pool = pool(&entry, shared, found);
        if !pool.name.is_empty() && pools.iter().any(|earlier| earlier.name == pool.name) {
            entry.get("name").problem("is the name of an earlier pool", "Give each its own.");
        }
        pools.push(pool);
    }
    pools
}

fn pool(field: &Field, shared: &Shared, found: &mut Found) -> Pool {
    let name = field.get("name").required("Name the pool.").spelt(pool_name).unwrap_or_default();
    let autoscale = autoscale::read(&field.get("autoscale"));
    let mut count = field.get("count").number(0..=limits::SCALE_SET_MACHINES);
    if let Some(range) = autoscale {
        let stored = field.installed().kubernetes().into_iter().flat_map(|it| &it.pools);
        let stored = stored.filter(|it| it.name == name && it.autoscale.is_some());
        let first = stored.map(|it| it.count).next().or(count).unwrap_or(range.min);
        count = Some(first.clamp(range.min, range.max));
    }
    let count = count.unwrap_or(3);
    let subnet = field.get("subnet");
    if subnet.is_set() && !shared.existing_network {
        subnet.problem("is only for an existing network", "Remove it, or set `network.existing`.");
    }
    Pool {
        node: node(field, &name, autoscale.map_or(count, |it| it.max), shared, found),
        name,
        count,
        subnet: subnet.spelt(names::resource),
        backend_pools: found.ids(&field.get("backendPools"), BACKEND_POOL),
        autoscale,
        auto_repair: field.get("autoRepair").flag(),
    }
}

fn pool_name(text: &str) -> Result<String, Failure> {
    let is_legal = text.len() <= 12
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric());
    let advice = "Use up to 12 letters and digits, with a letter first.";
    is_legal
        .then(|| text.to_ascii_lowercase())
        .ok_or_else(|| Failure::invalid_value("is not a pool's name", advice))
}

fn os(group: &Field) -> Os {
    match group.get("os").choice(&["ubuntu", "flatcar", "windows"]) {
        Some("flatcar") => Os::Flatcar,
        Some("windows") => Os::Windows,
        _ => Os::Ubuntu,
    }
}

fn node(group: &Field, name: &str, count: u32, shared: &Shared, found: &mut Found) -> Node {
    let os = os(group);
    let installed = installed(group, name).map(|node| &node.machine);
    let defaults = Defaults {
        size: DEFAULT_SIZE,
        older_size: "Standard_DS3_v2",
        installed,
        secret_prefix: name,
        windows: os == Os::Windows,
    };
    let machine = read_machine(group, &defaults, found);
    let max_pods = group.get("maxPods").number(5..=250);
    let max_pods = max_pods.unwrap_or(if shared.azure_cni { 30 } else { 110 });
    let mut kubelet_flags = shared.kubelet_flags.clone();
    let kubelet = Program { windows: os == Os::Windows, ..shared.kubelet };
    kubelet_flags.extend(flags::read_kubelet(&group.get("kubeletFlags"), kubelet, shared.joins));
    flags::check_kubelet(&[&group.get("kubeletFlags"), &shared.kubelet_field], &kubelet_flags);
    let node = Node {
        placement: placement(group, count, &machine),
        machine,
        os,
        address_count: address_count(&group.get("addressCount"), max_pods, shared),
        max_pods,
        labels: labels::read(&group.get("labels")),
        taints: labels::taints(&group.get("taints")),
        kubelet_flags,
        sysctls: flags::sysctls(&group.get("sysctls")),
        auditd: group.get("auditd").is_on(),
    };
    check_os(group, &node);
    if node.machine.image.is_none() && os != Os::Windows {
        super::sysctls::check(&group.get("sysctls"), &node.sysctls);
    }
    node
}

/// The group of this name in the stored cluster.
fn installed<'a>(group: &Field<'a>, name: &str) -> Option<&'a Node> {
    let cluster = group.installed().kubernetes()?;
    match name {
        Choice::CONTROL_PLANE => cluster.control_plane.as_ref().map(|own| &own.node),
        _ => cluster.pools.iter().find(|pool| pool.name == name).map(|pool| &pool.node),
    }
}

fn address_count(field: &Field, max_pods: u32, shared: &Shared) -> u32 {
    if shared.azure_cni {
        return field.number(2..=256).unwrap_or(max_pods + 1);
    }
    if field.number(1..=256).is_some_and(|count| count > 1) {
        field.problem("is only for Azure CNI", "Set `podNetwork.plugin` to `azure`, or remove it.");
    }
    1
}

fn placement(group: &Field, count: u32, machine: &Machine) -> Placement {
    let [single, faults, updates] =
        ["singlePlacementGroup", "faultDomains", "updateDomains"].map(|key| group.get(key));
    let at_most = |limit: u32, what: &str| {
        if count > limit {
            let message = format!("is more than the {limit} machines that {what} can have");
            group.get("count").problem(message, "Split the pool in two.");
        }
    };
    let kind = group.get("placement").choice(&["scaleSet", "virtualMachines"]);
    let singly = kind.map_or(!group.cloud().has(Ability::ScaleSets), |it| it == "virtualMachines");
    if !singly || !machine.zones.is_empty() {
        for field in [&faults, &updates].into_iter().filter(|field| field.is_set()) {
            let advice = "Use `placement: virtualMachines` without `zones`, or remove it.";
            field.problem("is only for an availability set", advice);
        }
    }
    if !singly {
        if single.is_on() {
            at_most(PLACEMENT_GROUP_MACHINES, "one placement group");
        } else if matches!(machine.image, Some(Image::Managed { .. })) {
            at_most(MANAGED_IMAGE_MACHINES, "a scale set from a managed image");
        }
        return Placement::ScaleSet { single_placement_group: single.is_on() };
    }
    at_most(limits::SINGLE_MACHINES, "a pool of single machines");
    if single.is_set() {
        single.problem("is only for a scale set", "Remove it, or `placement`.");
    }
    if machine.spot.is_some() {
        group.get("spot").problem("is only for a scale set", "Remove `placement`.");
    }
    if machine.ultra_ssd && machine.zones.is_empty() {
        let message = "makes an availability set, which cannot have Ultra disks";
        group.get("placement").problem(message, "Add `zones`.");
    } else if machine.has_zonal_disks() && machine.zones.is_empty() {
        let advice = "Add them, unless the region has none.";
        group.get("zones").warn("are needed for Premium v2 disks", advice);
    }
    let fault_domains = faults.number(1..=3).unwrap_or(2);
    let update_domains = updates.number(1..=20).unwrap_or(5);
    if update_domains == 1 && fault_domains != 1 {
        updates.problem("can be 1 only with one fault domain", "Use 2 or more.");
    }
    Placement::VirtualMachines { fault_domains, update_domains }
}

fn check_os(group: &Field, node: &Node) {
    if node.auditd && node.os != Os::Ubuntu {
        group.get("auditd").problem("is only for Ubuntu", "Use `os: ubuntu`, or remove it.");
    }
    if node.os != Os::Windows {
        return;
    }
    let machine = &node.machine;
    if !node.sysctls.is_empty() {
        group.get("sysctls").problem("are only for Linux", "Remove them.");
    }
    if machine.arm64 {
        group.get("size").problem("is arm64, which Windows nodes cannot be", "Choose another.");
    }
    if machine.image.is_none() && machine.os_disk.size_gb.is_some_and(|gb| gb < WINDOWS_IMAGE_GB) {
        let message = format!("is smaller than the Windows image's {WINDOWS_IMAGE_GB} GB");
        group.get("osDisk").get("sizeGB").problem(message, "Use 128 or more.");
    }
}

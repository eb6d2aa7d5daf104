//! `platform.azure`: where the cluster goes, what of the user's it uses, and how it is reached.

use std::collections::BTreeSet;

use super::installer::Installer;
use super::references::References;
use super::{ExistingNetwork, Outbound, StorageKey};
use crate::input::Field;
use crate::values::tags::{self, Tags};
use crate::values::{cloud, names};
use crate::{Cloud, CloudName, Failure, limits};

const OTHER_PLATFORMS: [&str; 14] = [
    "aws",
    "gcp",
    "vsphere",
    "baremetal",
    "openstack",
    "ovirt",
    "nutanix",
    "ibmcloud",
    "powervs",
    "powervc",
    "alibabacloud",
    "libvirt",
    "external",
    "none",
];

/// The `azure` of a `platform`, at the top level or in a pool.
pub fn azure<'a>(platform: &Field<'a>) -> Field<'a> {
    if let Some(other) = OTHER_PLATFORMS.into_iter().find(|other| platform.has(other)) {
        platform.allow(&[other]);
        let advice = "Touchpaper installs on Azure only. Use `azure` here.";
        platform.problem(format!("is `{other}`"), advice);
    }
    platform.get("azure")
}

pub fn location(azure: &Field, file: &Field) -> (String, Cloud) {
    let own = azure.get("region");
    let given = file.get("region").or(own.clone()).required("Name a region, or pass `--region`.");
    let region = given.spelt(names::region).unwrap_or_default();
    own.rewrite(region.as_str());
    let (name, endpoint) = (azure.get("cloudName"), azure.get("armEndpoint"));
    if endpoint.is_set() {
        name.clone().required("With an `armEndpoint`, the installer needs `AzureStackCloud` here.");
    }
    let Some(cloud) = cloud::read(&name, &endpoint, CloudName::default()) else {
        return (region, Cloud::PUBLIC);
    };
    if let Some(home) =
        CloudName::of_region(&region).filter(|it| *it != cloud.name && !cloud.is_stamp())
    {
        let advice = format!("Set `platform.azure.cloudName` to `{}`.", home.as_str());
        given.problem(format!("is not a region of {cloud}"), advice);
    }
    (region, cloud)
}

/// Which endpoints are public.
#[derive(Clone, Copy)]
pub struct Publishing {
    pub api: bool,
    pub ingress: bool,
}

impl Publishing {
    pub fn read(config: &Field) -> Self {
        let publish = config.get("publish").choice(&["External", "Internal", "Mixed"]);
        let strategy = config.get("operatorPublishingStrategy");
        let public = |key| strategy.get(key).choice(&["External", "Internal"]) != Some("Internal");
        let mixed = Self { api: public("apiserver"), ingress: public("ingress") };
        if publish != Some("Mixed") {
            if strategy.is_mapping() {
                strategy
                    .problem_if_new("is only for `publish: Mixed`", "Set that, or remove this.");
            }
            let public = publish != Some("Internal");
            return Self { api: public, ingress: public };
        }
        if !mixed.api && !mixed.ingress {
            strategy.problem("makes nothing public", "Remove it and use `publish: Internal`.");
        }
        if !strategy.is_mapping() {
            strategy.required("With `publish: Mixed`, set `apiserver` or `ingress` to `Internal`.");
        }
        mixed
    }
}

pub fn dns_resource_group(azure: &Field, publishing: Publishing) -> Option<String> {
    let dns = azure.get("userProvisionedDNS");
    if dns.choice(&["Enabled", "Disabled"]) == Some("Enabled") {
        dns.problem("is not supported", "Remove it, and let Touchpaper write to Azure DNS.");
    }
    let field = azure.get("baseDomainResourceGroupName");
    let group = field.spelt(names::resource_group);
    if !publishing.api && !publishing.ingress {
        return None;
    }
    field
        .required("Name the resource group of the base domain's zone, or set `publish: Internal`.");
    group
}

pub fn resource_group(azure: &Field) -> Option<String> {
    let field = azure.get("resourceGroupName");
    let group = field.spelt(names::resource_group)?;
    let network = azure.get("networkResourceGroupName").text();
    if network.is_some_and(|network| network.eq_ignore_ascii_case(&group)) {
        field.problem("must be empty, but holds the virtual network", "Name another, or none.");
    }
    Some(group)
}

pub fn existing_network(azure: &Field, installer: &Installer) -> Option<ExistingNetwork> {
    const REMEDY: &str = "An existing network needs its resource group, its name and both subnets.";
    let [group, name, control_plane, compute, listed] = [
        "networkResourceGroupName",
        "virtualNetwork",
        "controlPlaneSubnet",
        "computeSubnet",
        "subnets",
    ]
    .map(|key| azure.get(key));
    if ![&group, &name, &control_plane, &compute, &listed].iter().any(|field| field.is_set()) {
        return None;
    }
    let group = group.required(REMEDY).spelt(names::resource_group);
    let name = name.required(REMEDY).spelt(names::resource);
    // The installer adds the subnets of the two older keys to those of the list.
    let (mut for_control_plane, mut for_nodes) = listed_subnets(&listed);
    for (field, subnets) in [(&control_plane, &mut for_control_plane), (&compute, &mut for_nodes)] {
        let field = if listed.is_set() { field.clone() } else { field.clone().required(REMEDY) };
        subnets.extend(field.spelt(names::resource));
    }
    let mut seen = BTreeSet::new();
    let mut names = for_control_plane.iter().chain(&for_nodes).filter(|name| !name.is_empty());
    let is_shared = !names.all(|name| seen.insert(name));
    if listed.is_set() {
        let advice = "Use `controlPlaneSubnet` and `computeSubnet`.";
        installer.require_release((4, 21), &listed, advice);
        if for_control_plane.len() != 1 || for_nodes.is_empty() {
            let message = "must have one `control-plane` subnet and at least one `node` subnet";
            listed.problem(message, "Check each subnet's `role`.");
        } else if is_shared {
            listed.problem_if_new("name a subnet twice", "Give each entry a subnet of its own.");
        }
    } else if is_shared {
        let message = "must differ from `controlPlaneSubnet` from release 4.21 on";
        installer.refuse((4, 21).., &compute, message, "Give the workers a subnet of their own.");
    }
    Some(ExistingNetwork {
        resource_group: group?,
        name: name?,
        control_plane_subnet: for_control_plane.pop()?,
        compute_subnets: Some(for_nodes).filter(|subnets| !subnets.is_empty())?,
    })
}

/// The control plane's subnets, and the nodes'.
fn listed_subnets(list: &Field) -> (Vec<String>, Vec<String>) {
    let (mut control_plane, mut nodes) = (Vec::new(), Vec::new());
    for subnet in list.items() {
        let name = subnet.get("name").required("Name the subnet.").spelt(names::resource);
        let role = subnet.get("role").required("Use `control-plane` or `node`.");
        match role.choice(&["control-plane", "node"]) {
            Some("node") => nodes.push(name.unwrap_or_default()),
            Some(_) => control_plane.push(name.unwrap_or_default()),
            None => {}
        }
    }
    (control_plane, nodes)
}

pub fn outbound(
    azure: &Field,
    publishing: Publishing,
    has_network: bool,
    installer: &Installer,
) -> Outbound {
    let field = azure.get("outboundType");
    let kinds = [
        "Loadbalancer",
        "UserDefinedRouting",
        "NatGateway",
        "NATGatewaySingleZone",
        "NATGatewayMultiZone",
    ];
    match field.choice(&kinds) {
        None | Some("Loadbalancer") => Outbound::LoadBalancer,
        Some("UserDefinedRouting") => {
            if !has_network {
                let advice = "Name a `virtualNetwork` that has its own route out.";
                field.problem("needs an existing network", advice);
            }
            Outbound::UserDefinedRouting
        }
        Some(kind) => {
            if has_network {
                let advice = "Attach a NAT gateway to your subnets, and use `UserDefinedRouting`.";
                field.problem("would change the subnets of an existing network", advice);
            } else if kind != "NatGateway" && !publishing.ingress {
                field.problem("cannot be used with internal ingress", "Use `Loadbalancer`.");
            } else {
                check_gateway(kind, &field, installer);
            }
            Outbound::NatGateway
        }
    }
}

/// The preview `NatGateway` became `NATGatewaySingleZone`, which a gateway in each zone followed.
fn check_gateway(kind: &str, field: &Field, installer: &Installer) {
    let later = "Choose a later release, or `Loadbalancer`.";
    match kind {
        "NATGatewaySingleZone" => installer.require_release((4, 20), field, later),
        "NATGatewayMultiZone" => installer.require_release((4, 21), field, later),
        _ if installer.is_tech_preview() => {
            let message = "has another name from release 4.20 on";
            installer.refuse((4, 20).., field, message, "Use `NATGatewaySingleZone`.");
        }
        _ => field.problem_if_new(
            "was a preview up to release 4.19, and has another name since",
            "Use `NATGatewaySingleZone`. Up to 4.19, add `featureSet: TechPreviewNoUpgrade`.",
        ),
    }
}

pub fn user_tags(azure: &Field, installer: &Installer, tags: &mut Tags) {
    let field = azure.get("userTags");
    if field.entries().len() > limits::USER_TAGS {
        field.too_many(limits::USER_TAGS, "tags");
    }
    let (cloud, advice) = (azure.cloud().profile(), "Use the cluster file's `tags`.");
    match cloud.openshift_tags_since {
        _ if !field.is_set() => {}
        None => field.problem(format!("is not available in {}", cloud.title), advice),
        Some(first @ (major, minor)) => {
            let message = format!("needs release {major}.{minor} or later in {}", cloud.title);
            installer.refuse(..first, &field, &message, advice);
        }
    }
    tags::read(&field, tags, check_user_tag);
}

fn check_user_tag(key: &str, value: &str) -> Result<(), Failure> {
    let only = |text: &str, symbols: &str| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || symbols.contains(c))
    };
    let starts_well = key.starts_with(|c: char| c.is_ascii_alphabetic());
    if !starts_well || !only(key, "_.-") || key.ends_with(['.', '-']) {
        let advice = "Use letters, digits and `_.-`, with a letter first and no dot or dash last.";
        return Err(Failure::invalid_value("is not a tag name that OpenShift allows", advice));
    }
    let key = key.to_ascii_lowercase();
    if key == "name" || key.starts_with("kubernetes.io") || key.starts_with("openshift.io") {
        return Err(Failure::invalid_value("is a tag name that OpenShift reserves", "Rename it."));
    }
    if value.is_empty() || !only(value, "_+,-./:;<=>?@") {
        let advice = "Use letters, digits and `_+,-./:;<=>?@`, or the cluster file's `tags`.";
        return Err(Failure::invalid_value("is not a tag value that OpenShift allows", advice));
    }
    Ok(())
}

/// Settings of the storage account that holds the boot files.
pub fn storage(azure: &Field, references: &mut References) -> Option<StorageKey> {
    azure.get("allowSharedKeyAccess").flag();
    references.customer_managed_key(&azure.get("customerManagedKey"))
}

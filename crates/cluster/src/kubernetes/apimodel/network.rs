//! The virtual network, the pod network and the API's address.

use std::net::Ipv4Addr;

use super::Model;
use super::notes::{Notes, fixed, nothing};
use crate::Ability;
use crate::Failure;
use crate::input::{Field, Node};
use crate::kubernetes::{Plugin, access};
use crate::values::{names, network};

/// aks-engine's own ranges, which peered networks and firewalls may already expect.
const SPACE_FOR_PODS_AND_NODES: &str = "10.240.0.0/12";
const SPACE_FOR_NODES: &str = "10.240.0.0/16";
pub const SERVICES: &str = "10.0.0.0/16";
/// The fork for Azure Stack Hub hardens its own images and programs to these guides.
const STIGS: [&str; 3] =
    ["enforceKubernetesDisaStig", "enforceUbuntu2004DisaStig", "enforceUbuntu2204DisaStig"];

/// The decisions that the translation of each profile depends on.
pub struct Plan {
    plugin: Plugin,
    /// Whether the apimodel has Azure CNI, whatever it becomes.
    had_azure_cni: bool,
    has_policy: bool,
    existing: Option<(Subnet, Subnet)>,
}

#[derive(Clone)]
struct Subnet {
    group: String,
    vnet: String,
    name: String,
}

impl Plan {
    pub fn new(model: &Model) -> Self {
        let (field, policy) = (model.config.get("networkPlugin"), policy(model));
        let plugins = ["azure", "kubenet", "flannel", "cilium", "antrea"];
        let original = field.choice(&plugins).unwrap_or(match policy {
            Some("calico" | "none") => "kubenet",
            Some("cilium") => "cilium",
            _ => "azure",
        });
        // Those two plug-ins enforce policies of their own accord.
        let has_policy = policy.is_some_and(|policy| policy != "none")
            || ["cilium", "antrea"].contains(&original);
        let dual_stack = model.features.get("enableIPv6DualStack").is_on();
        let overlay = if has_policy { Plugin::Calico } else { Plugin::Flannel };
        let (plugin, why) = match original {
            _ if model.has_windows() => (Plugin::Calico, "Windows pools need Calico."),
            "azure" if dual_stack => (overlay, "Azure CNI is IPv4 only here."),
            "azure" if !model.cloud.has(Ability::AzureCni) => {
                (overlay, "Touchpaper has no Azure CNI for this cloud.")
            }
            "azure" => (Plugin::Azure, ""),
            "flannel" if !has_policy => (Plugin::Flannel, ""),
            _ => (overlay, "Pods can then be reached only from inside the cluster."),
        };
        if !why.is_empty() {
            field.becomes(&format!("`{}`, an overlay network", name(plugin)), why);
        }
        Self { plugin, had_azure_cni: original == "azure", has_policy, existing: existing(model) }
    }

    pub fn network(&self, model: &Model) -> Node {
        let (config, master) = (&model.config, &model.master);
        let search = model.linux.get("customSearchDomain");
        let sources = master.get("HTTPSourceAddressPrefix");
        let is_open =
            sources.text().is_none_or(|text| text == "*" || text.eq_ignore_ascii_case("Internet"));
        let mut entries = match &self.existing {
            Some((control_plane, nodes)) => {
                let part = |text: &str| master.get("vnetSubnetID").translate(text);
                let (group, vnet) = (part(&control_plane.group), part(&control_plane.vnet));
                vec![
                    ("existing", Node::mapping([("resourceGroup", group), ("name", vnet)])),
                    ("controlPlaneSubnet", part(&control_plane.name)),
                    ("nodeSubnet", part(&nodes.name)),
                ]
            }
            None => vec![("addressSpace", self.address_space(model))],
        };
        entries.extend([
            ("dualStack", model.features.get("enableIPv6DualStack").carry()),
            ("egressAddresses", config.get("loadBalancerOutboundIPs").carry_number()),
            ("egressIdleMinutes", config.get("outboundRuleIdleTimeoutInMinutes").carry_number()),
            ("dnsServers", model.linux.get("customNodesDNS").get("dnsServer").carry()),
            ("searchDomain", search.get("name").carry()),
        ]);
        entries
            .extend((sources.is_set() && !is_open).then(|| ("allowedAddresses", sources.carry())));
        search.leave_out("realmUser realmPassword", "Nodes search the domain but do not join it.");
        master.leave_out(
            "vnetCidr agentSubnet firstConsecutiveStaticIP",
            "Azure assigns addresses. `network.addressSpace` and `api.privateAddress` set ranges.",
        );
        let sku = config.get("loadBalancerSku");
        match (sku.choice(&["Basic", "Standard"]), model.cloud.has(Ability::StandardBalancers)) {
            (Some("Basic"), true) => {
                sku.becomes("Standard", "Azure has retired Basic load balancers.")
            }
            (Some("Standard"), false) => {
                sku.becomes("Basic", "aks-engine did the same in this cloud.")
            }
            _ => {}
        }
        refuse_features(model);
        Node::mapping(entries)
    }

    fn address_space(&self, model: &Model) -> Node {
        let range = model.config.get("clusterSubnet");
        match self.plugin {
            Plugin::Azure if range.is_set() => range.carry(),
            Plugin::Azure => fixed(SPACE_FOR_PODS_AND_NODES),
            _ => fixed(SPACE_FOR_NODES),
        }
    }

    pub fn pod_network(&self, model: &Model) -> Node {
        let config = &model.config;
        let (range, services) = (config.get("clusterSubnet"), config.get("serviceCidr"));
        if self.had_azure_cni && (self.plugin != Plugin::Azure || self.existing.is_some()) {
            range.not_carried("It was the nodes' range too. `podNetwork.pods` sets an overlay's.");
        }
        check_dns_address(config);
        let policy = config.get("networkPolicy");
        Node::mapping([
            ("plugin", config.get("networkPlugin").translate(name(self.plugin))),
            ("networkPolicy", if self.has_policy { policy.translate("true") } else { nothing() }),
            ("pods", if self.had_azure_cni { nothing() } else { range.carry() }),
            ("services", if services.is_set() { services.carry() } else { fixed(SERVICES) }),
            ("proxyMode", config.get("kubeProxyMode").carry()),
        ])
    }

    pub fn address_count(&self, field: &Field) -> Node {
        match field.number(0..=256) {
            Some(1) if self.plugin == Plugin::Azure => {
                field
                    .becomes("one more than `maxPods`", "Each pod takes an address from its node.");
                nothing()
            }
            None | Some(0 | 1) => nothing(),
            Some(_) if self.plugin == Plugin::Azure => field.carry(),
            Some(_) => {
                field.not_carried("Only Azure CNI needs more than one address.");
                nothing()
            }
        }
    }

    pub fn pool_subnet(&self, profile: &Field) -> Node {
        let field = profile.get("vnetSubnetID");
        match (subnet(&field), &self.existing) {
            (Some(own), Some((_, nodes))) if own.name != nodes.name => field.translate(&*own.name),
            _ => nothing(),
        }
    }
}

fn name(plugin: Plugin) -> &'static str {
    match plugin {
        Plugin::Flannel => "flannel",
        Plugin::Calico => "calico",
        Plugin::Azure => "azure",
    }
}

/// Calico enforces the same NetworkPolicy objects as each of the others.
fn policy(model: &Model) -> Option<&'static str> {
    let field = model.config.get("networkPolicy");
    let policy = field.choice(&["calico", "azure", "cilium", "antrea", "none"]);
    if matches!(policy, Some("azure" | "cilium" | "antrea")) {
        let why = "It enforces NetworkPolicy objects, but not another plug-in's own kinds.";
        field.becomes("Calico", why);
    }
    policy.or_else(|| super::addons::enforces_policy(model).then_some("calico"))
}

/// The control plane's subnet and the nodes', if the apimodel names a network.
fn existing(model: &Model) -> Option<(Subnet, Subnet)> {
    let (own, agents) = (model.master.get("vnetSubnetID"), model.master.get("agentVnetSubnetID"));
    let pools = model.pools.iter().map(|pool| pool.get("vnetSubnetID"));
    let others = Vec::from_iter(pools.chain([agents]).filter(Field::is_set));
    if !others.is_empty() {
        own.clone().required("Give every profile a subnet, or none.");
    }
    let control_plane = subnet(&own)?;
    let mut nodes = None;
    for field in &others {
        let Some(other) = subnet(field) else { continue };
        if !other.group.eq_ignore_ascii_case(&control_plane.group)
            || !other.vnet.eq_ignore_ascii_case(&control_plane.vnet)
        {
            field.problem("is not in the control plane's network", "Use subnets of one network.");
        }
        nodes.get_or_insert(other);
    }
    Some((control_plane.clone(), nodes.unwrap_or(control_plane)))
}

/// The subscription is passed over: Azure only lets a machine join a network of its own.
fn subnet(field: &Field) -> Option<Subnet> {
    field.parse(|id| match id.trim_matches('/').split('/').collect::<Vec<_>>().as_slice() {
        [_, _, _, group, _, _, _, vnet, kind, name] if kind.eq_ignore_ascii_case("subnets") => {
            Ok(Subnet {
                group: names::resource_group(group)?,
                vnet: names::resource(vnet)?,
                name: names::resource(name)?,
            })
        }
        _ => Err(Failure::invalid_value(
            "is not the id of a subnet",
            "`az network vnet subnet show --query id` prints it.",
        )),
    })
}

fn check_dns_address(config: &Field) {
    let services = config.get("serviceCidr").text().unwrap_or(SERVICES);
    let first = services.split(',').next().and_then(|range| network::cidr(range).ok());
    let tenth = first.and_then(|range| range.hosts().nth(9));
    let field = config.get("dnsServiceIP");
    if field.text().and_then(|text| text.parse::<Ipv4Addr>().ok()).map(Into::into) != tenth {
        field.not_carried("Cluster DNS is at the tenth address of the service range.");
    }
}

fn refuse_features(model: &Model) {
    let only_v6 = model.features.get("enableIPv6Only");
    if only_v6.is_on() {
        let advice = "Turn it off, and `enableIPv6DualStack` on.";
        only_v6.problem("is not possible: every machine on Azure has an IPv4 address", advice);
    }
    // In aks-engine this is a security rule too, not only a check left out.
    let block = model.features.get("blockOutboundInternet");
    if block.is_on() {
        let instead = "Block it in your own network, with `network.egress: userDefinedRouting`, \
            `network.outboundCheck: false`, and your own `image` and `registry`.";
        block.cannot_honour(instead, "false");
    }
    for key in STIGS {
        let field = model.features.get(key);
        if field.is_on() {
            let instead = "Use a hardened `image` of your own, `auditd`, and the `…Flags` keys.";
            field.cannot_honour(instead, "false");
        }
    }
}

pub fn api(model: &Model) -> Node {
    let (private, prefix) = (model.config.get("privateCluster"), model.master.get("dnsPrefix"));
    let is_usable = prefix.text().is_some_and(|label| access::dns_label(label).is_ok());
    if prefix.is_set() && !is_usable && !model.is_private() {
        prefix.warn("cannot be a public DNS label, so one is made up", "`api.dnsLabel` sets it.");
    }
    private.leave_out("enableHostsConfigAgent", "The API's private address does not change.");
    model.master.leave_out("fqdn", "`touchpaper status` prints the API's address.");
    Node::mapping([
        ("private", private.get("enabled").carry()),
        ("dnsLabel", if is_usable && !model.is_private() { prefix.carry() } else { nothing() }),
        ("extraNames", model.master.get("subjectAltNames").carry()),
    ])
}

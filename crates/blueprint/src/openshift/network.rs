//! OpenShift's network. The names are those that its manifests and cloud controller expect.

use ipnet::{IpNet, Ipv6Net};
use touchpaper_cluster::Failure;
use touchpaper_cluster::openshift::Outbound;

use super::{OpenShiftBlueprint, Summary};
use crate::arm::kind;
use crate::infrastructure::*;

pub(super) const API_PORT: u16 = 6443;
pub(super) const PUBLIC_FRONTEND: &str = "public-lb-ip-v4";
pub(super) const API_RULE: &str = "apiserver_in";
const MACHINE_CONFIG_PORT: u16 = 22623;
const SMALLEST_SUBNET_PREFIX: u8 = 29;
/// The only size that Azure allows.
const IPV6_SUBNET_PREFIX: u8 = 64;

// Outputs, in lower case as the facts hold them.
pub(super) const INTERNAL_ADDRESS: &str = "internaladdress";
pub(super) const PUBLIC_ADDRESS: &str = "publicaddress";
pub(super) const PUBLIC_FQDN: &str = "publicfqdn";

impl OpenShiftBlueprint<'_> {
    pub(super) fn network(&self, summary: &Summary) -> Result<Network, Failure> {
        let virtual_network = match self.existing_network_id(&summary.subscription) {
            Some(id) => VirtualNetwork::Existing { id },
            None => self.new_network(summary)?,
        };
        let ssh = self.bootstrap_ssh_rule();
        // Ingress needs the security group even when nothing is attached to it.
        let attached = self.config.existing_network.is_none() || ssh.is_some();
        let mut security_group = self.api_rules(summary);
        security_group.inbound.retain(|_| attached);
        security_group.inbound.extend(ssh);
        Ok(Network {
            virtual_network,
            security_group,
            route_table: Some(summary.name("node-routetable")),
            load_balancers: self.load_balancers(summary),
            private_zone: self
                .has_private_zone()
                .then(|| PrivateZone { name: self.domain(), link: summary.name("network-link") }),
        })
    }

    /// Azure's default rules let in the network itself, and the load balancers' probes.
    pub(super) fn api_rules(&self, summary: &Summary) -> SecurityGroup {
        let sources = self.config.allowed_addresses.api.clone();
        let api = InboundRule {
            name: API_RULE.into(),
            priority: 101,
            port: API_PORT,
            sources,
            destination: None,
        };
        SecurityGroup { name: summary.name("nsg"), inbound: vec![api] }
    }

    pub(super) fn existing_network_id(&self, subscription: &str) -> Option<String> {
        let network = self.config.existing_network.as_ref()?;
        Some(resource_id(
            subscription,
            &network.resource_group,
            kind::VIRTUAL_NETWORK,
            &network.name,
        ))
    }

    pub(super) fn master_subnet(&self, summary: &Summary) -> String {
        let existing = self.config.existing_network.as_ref();
        existing.map_or_else(|| summary.name("master-subnet"), |it| it.control_plane_subnet.clone())
    }

    /// The control plane gets half of the machine network, and the compute subnets share the rest.
    fn new_network(&self, summary: &Summary) -> Result<VirtualNetwork, Failure> {
        let mut workers = summary.worker_subnets.clone();
        // The cloud controller's config names this one, even in a cluster without workers.
        workers.entry(summary.name("worker-subnet")).or_default();
        workers.remove(&self.master_subnet(summary));
        let halves = split(self.config.machine_network(false), 2)?;
        let ranges = split(halves.last(), workers.len())?;
        let mut ranges_v6 = self.ipv6_subnets();
        let master = halves.first().map(|range| Subnet {
            storage_endpoint: false,
            name: self.master_subnet(summary),
            range: *range,
            range_v6: ranges_v6.next(),
            nat_gateway: None,
        });
        let one_per_zone = workers.len() > 1;
        let workers =
            workers.into_iter().zip(ranges).zip(1..).map(|(((name, zones), range), number)| {
                let gateway = NatGateway {
                    name: summary.name(&format!("natgw-{number}")),
                    zone: zones.first().filter(|_| one_per_zone && zones.len() == 1).cloned(),
                    addresses: 1,
                    idle_minutes: 4,
                };
                let nat_gateway = (self.config.outbound == Outbound::NatGateway).then_some(gateway);
                Subnet {
                    name,
                    range,
                    range_v6: ranges_v6.next(),
                    nat_gateway,
                    storage_endpoint: false,
                }
            });
        Ok(VirtualNetwork::New {
            name: summary.name("vnet"),
            address_space: self.config.machine_networks.iter().map(IpNet::trunc).collect(),
            subnets: master.into_iter().chain(workers).collect(),
        })
    }

    fn ipv6_subnets(&self) -> impl Iterator<Item = Ipv6Net> {
        let subnets = match self.config.machine_network(true) {
            Some(IpNet::V6(range)) => range.trunc().subnets(IPV6_SUBNET_PREFIX).ok(),
            _ => None,
        };
        subnets.into_iter().flatten()
    }

    pub(super) fn load_balancers(&self, summary: &Summary) -> Vec<LoadBalancer> {
        let rule = |name: &str, port, probe: &str, path| Rule {
            name: name.into(),
            port,
            probe: Probe { name: probe.into(), https_path: Some(path) },
        };
        let internal = LoadBalancer {
            name: summary.name("internal"),
            frontend_name: "internal-lb-ip-v4",
            frontend: Frontend::Internal { subnet: self.master_subnet(summary), address: None },
            rules: vec![
                rule("api-internal-v4", API_PORT, "api-internal-probe", "/readyz"),
                rule("sint-v4", MACHINE_CONFIG_PORT, "sint-probe", "/healthz"),
            ],
            outbound: None,
            forwarding: None,
            dual_stack: self.config.is_dual_stack(),
            address_output: INTERNAL_ADDRESS,
            private_names: vec!["api", "api-int"],
        };
        let public_api = self.config.public_api;
        // NAT gateways serve only the compute subnets, so the control plane still leaves this way.
        let outbound_rule = self.config.outbound != Outbound::UserDefinedRouting;
        let label = DnsLabel { name: format!("api-{}", self.inputs.uid), fqdn_output: PUBLIC_FQDN };
        let public = (public_api || outbound_rule).then(|| LoadBalancer {
            name: summary.infra_id.clone(),
            frontend_name: PUBLIC_FRONTEND,
            frontend: Frontend::Public(PublicIp {
                name: summary.name("pip-v4"),
                zone: None,
                label: public_api.then_some(label),
            }),
            rules: Vec::from_iter(
                public_api.then(|| rule("api-v4", API_PORT, "api-probe", "/readyz")),
            ),
            outbound: (outbound_rule && !summary.has_basic_balancers).then(Default::default),
            forwarding: None,
            dual_stack: self.config.is_dual_stack(),
            address_output: PUBLIC_ADDRESS,
            private_names: Vec::new(),
        });
        [internal].into_iter().chain(public).collect()
    }
}

fn split(range: Option<&IpNet>, parts: usize) -> Result<Vec<IpNet>, Failure> {
    let ranges = range.and_then(|range| {
        let prefix = u32::from(range.prefix_len()) + parts.next_power_of_two().trailing_zeros();
        let prefix = u8::try_from(prefix).ok().filter(|it| *it <= SMALLEST_SUBNET_PREFIX)?;
        Some(range.trunc().subnets(prefix).ok()?.take(parts).collect())
    });
    ranges.ok_or_else(|| {
        Failure::new(
            "MachineNetworkTooSmall",
            "The machine network cannot be divided into the cluster's subnets.",
            "Give networking.machineNetwork a larger IPv4 range, such as 10.0.0.0/16.",
        )
    })
}

//! The network, the load balancers and the API's addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use touchpaper_cluster::Failure;
use touchpaper_cluster::kubernetes::Kubernetes;
use touchpaper_plan::DnsName;

use super::KubernetesBlueprint;
use super::names::{INTERNAL_BALANCER, NODE_BALANCER, PUBLIC_BALANCER, ROUTE_TABLE};
use crate::arm::kind;
use crate::infrastructure::*;

pub const API_PORT: u16 = 6443;
/// The names that our security rules can have.
pub const RULES: [&str; 2] = ["api", "ssh"];
const SSH_PORT: u16 = 22;
/// Of the public address, for the control plane's members. Spare ones serve replacements.
const SSH_FRONTEND_PORTS: std::ops::RangeInclusive<u16> = 2201..=2220;

// The names of outputs, in lower case as `Applied::outputs` holds them.
pub const INTERNAL_ADDRESS: &str = "internaladdress";
pub const PUBLIC_ADDRESS: &str = "publicaddress";
pub const PUBLIC_FQDN: &str = "publicfqdn";
const EGRESS_ADDRESS: &str = "egressaddress";
/// The same, from a network whose outbound rule has a pool of its own.
const OUTBOUND_ADDRESS: &str = "outboundaddress";

impl KubernetesBlueprint<'_> {
    pub(super) fn network(&self) -> Network {
        let layout = self.layout();
        let balancers = [self.internal_balancer(), self.public_balancer(), self.node_balancer()];
        Network {
            virtual_network: layout.virtual_network(),
            security_group: SecurityGroup {
                name: layout.security_group(),
                inbound: self.inbound_rules(),
            },
            route_table: self.route_table(),
            load_balancers: balancers.into_iter().flatten().collect(),
            private_zone: None,
        }
    }

    /// A subnet of the user's keeps its own routes.
    pub(super) fn route_table(&self) -> Option<String> {
        (!self.layout().is_existing()).then(|| ROUTE_TABLE.to_owned())
    }

    pub(super) fn has_public_api(&self) -> bool {
        self.config.control_plane.is_some() && !self.config.api.private
    }

    /// Below 500, where the cloud provider's rules start.
    fn inbound_rules(&self) -> Vec<InboundRule> {
        let rule = |name: &str, priority, port, sources: &[_]| InboundRule {
            name: name.into(),
            priority,
            port,
            sources: sources.to_vec(),
            destination: None,
        };
        let (clients, admins) =
            (&self.config.network.allowed_addresses, &self.config.ssh.allowed_addresses);
        let api = self.has_public_api().then(|| rule("api", 100, API_PORT, clients));
        let ssh = (!admins.is_empty()).then(|| rule("ssh", 110, SSH_PORT, admins));
        api.into_iter().chain(ssh).collect()
    }

    /// Even a lone member has one, so that nodes know an address that outlives it.
    fn internal_balancer(&self) -> Option<LoadBalancer> {
        self.config.control_plane.as_ref()?;
        let subnet = self.layout().control_plane_subnet().to_owned();
        Some(LoadBalancer {
            name: INTERNAL_BALANCER.to_owned(),
            frontend_name: "api",
            frontend: Frontend::Internal { subnet, address: self.config.api.private_address },
            rules: vec![api_rule()],
            outbound: None,
            forwarding: None,
            dual_stack: false,
            address_output: INTERNAL_ADDRESS,
            private_names: Vec::new(),
        })
    }

    /// The control plane cannot leave through the nodes' balancer, from whose pool the cloud
    /// provider would remove it.
    pub(super) fn public_balancer(&self) -> Option<LoadBalancer> {
        self.config.control_plane.as_ref()?;
        let public = self.has_public_api();
        let outbound = self.layout().outbound().map(|it| Outbound { addresses: 1, ports: 0, ..it });
        let label = DnsLabel {
            name: self.config.api.dns_label.clone().unwrap_or_else(|| self.dns_label("api")),
            fqdn_output: PUBLIC_FQDN,
        };
        let ssh =
            Forwarding { name: "ssh", frontend_ports: SSH_FRONTEND_PORTS, backend_port: SSH_PORT };
        (public || outbound.is_some()).then(|| LoadBalancer {
            name: PUBLIC_BALANCER.to_owned(),
            frontend_name: "public",
            frontend: Frontend::Public(PublicIp {
                label: public.then_some(label),
                ..PublicIp::of(PUBLIC_BALANCER)
            }),
            rules: Vec::from_iter(public.then(api_rule)),
            outbound,
            forwarding: forwards_ssh(self.config).then_some(ssh),
            dual_stack: false,
            address_output: PUBLIC_ADDRESS,
            private_names: Vec::new(),
        })
    }

    /// For a Service, the cloud provider puts every node in the pool that has the balancer's name.
    /// Azure refuses that for a node with a public address, if the outbound rule has the same pool.
    pub(super) fn node_balancer(&self) -> Option<LoadBalancer> {
        let has_public_nodes = self.config.pools.iter().any(|pool| pool.node.machine.public_ip);
        let is_deployed_with = self.output(OUTBOUND_ADDRESS).is_ok();
        let has_own_pool =
            is_deployed_with || (has_public_nodes && !self.shares_the_outbound_pool());
        let pool = has_own_pool.then_some("outbound");
        Some(LoadBalancer {
            name: NODE_BALANCER.to_owned(),
            frontend_name: "outbound",
            frontend: Frontend::Public(PublicIp::of(NODE_BALANCER)),
            rules: Vec::new(),
            outbound: Some(Outbound { pool, ..self.layout().outbound()? }),
            forwarding: None,
            dual_stack: false,
            address_output: if pool.is_some() { OUTBOUND_ADDRESS } else { EGRESS_ADDRESS },
            private_names: Vec::new(),
        })
    }

    /// Whether the nodes' balancer exists, and its outbound rule has the cloud provider's pool.
    pub(super) fn shares_the_outbound_pool(&self) -> bool {
        self.output(EGRESS_ADDRESS).is_ok()
    }

    pub(super) fn existing_subnet_ids(&self) -> Vec<String> {
        let layout = self.layout();
        let of_pools = self.config.pools.iter().filter_map(|pool| pool.subnet.as_deref());
        let names: BTreeSet<_> =
            of_pools.chain([layout.control_plane_subnet(), layout.node_subnet()]).collect();
        names
            .into_iter()
            .filter(|_| layout.is_existing())
            .map(|name| layout.subnet_id(name))
            .collect()
    }

    pub(super) fn address(&self, output: &str) -> Result<IpAddr, Failure> {
        self.output(output)?.parse().map_err(|_| Failure::not_known("The API's address"))
    }

    pub(super) fn public_name(&self) -> Option<DnsName> {
        let zone = self.config.api.dns_zone.as_ref()?;
        Some(DnsName {
            zone_id: resource_id(
                zone.subscription.as_ref().unwrap_or(&self.site.subscription),
                &zone.resource_group,
                kind::DNS_ZONE,
                &zone.name,
            ),
            name: format!("api.{}", self.inputs.cluster.name),
        })
    }

    /// All that lead to the API, starting with the one for users.
    pub(super) fn api_hosts(&self) -> Result<Vec<String>, Failure> {
        let in_zone = self.public_name().zip(self.config.api.dns_zone.as_ref());
        let mut hosts =
            Vec::from_iter(in_zone.map(|(record, zone)| format!("{}.{}", record.name, zone.name)));
        if self.has_public_api() {
            hosts.extend(
                [self.output(PUBLIC_FQDN)?, self.output(PUBLIC_ADDRESS)?].map(str::to_owned),
            );
        }
        hosts.push(self.output(INTERNAL_ADDRESS)?.to_owned());
        Ok(hosts)
    }

    pub(super) fn api_url(&self) -> Result<String, Failure> {
        match &self.config.join {
            Some(join) => Ok(format!("https://{}", join.endpoint)),
            None => Ok(url_of(self.api_hosts()?.first().map_or("", String::as_str))),
        }
    }
}

/// Whether the public balancer has a port for SSH to each member.
pub fn forwards_ssh(config: &Kubernetes) -> bool {
    let is_public = config.control_plane.is_some() && !config.api.private;
    is_public && config.jumpbox.is_none() && !config.ssh.allowed_addresses.is_empty()
}

pub fn url_of(host: &str) -> String {
    format!("https://{host}:{API_PORT}")
}

/// The ports match, so that a member can call itself by the balancer's name.
fn api_rule() -> Rule {
    Rule {
        name: "api".into(),
        port: API_PORT,
        probe: Probe { name: "readyz".into(), https_path: Some("/readyz") },
    }
}

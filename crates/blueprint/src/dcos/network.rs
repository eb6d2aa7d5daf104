//! One subnet behind a NAT gateway, the load balancers, and Exhibitor's storage.

use ipnet::IpNet;
use touchpaper_cluster::Secrets;
use touchpaper_cluster::dcos::Exhibitor;

use super::role::{self, Role};
use super::{DcosBlueprint, protection};
use crate::arm::{Template, Value};
use crate::infrastructure::*;
use crate::rules::{RuleSet, name_of};

/// Outputs.
pub const MASTERS_FQDN: &str = "mastersfqdn";
pub const PUBLIC_AGENTS_FQDN: &str = "publicagentsfqdn";
pub const BOOTSTRAP_FQDN: &str = "bootstrapfqdn";

pub const NETWORK: &str = "dcos";
pub const SUBNET: &str = "nodes";
const MASTERS: &str = "masters";
const MASTERS_INTERNAL: &str = "masters-internal";
const PUBLIC_AGENTS: &str = "public-agents";

const ADMIN_RULES: [&str; 3] = ["admin-http", "admin-https", "admin-ssh"];
const WEB: [u16; 2] = [80, 443];
const MASTER_SERVICES: [u16; 4] = [2181, 5050, 8080, 8181];

impl DcosBlueprint<'_> {
    pub(super) fn network(&self, site: &Site, secrets: &Secrets) -> Template {
        let is_fenced = self.exhibitor_account().is_some() && protection::applies(secrets);
        let range = IpNet::from(self.config.hosts.subnet);
        let gateway =
            NatGateway { name: "egress".into(), zone: None, addresses: 1, idle_minutes: 4 };
        let subnet = Subnet {
            name: SUBNET.into(),
            range,
            range_v6: None,
            nat_gateway: Some(gateway),
            storage_endpoint: is_fenced,
        };
        let balancers = Role::ALL.into_iter().flat_map(|role| self.load_balancers(role));
        let network = Network {
            virtual_network: VirtualNetwork::New {
                name: NETWORK.into(),
                address_space: vec![range],
                subnets: vec![subnet],
            },
            security_group: self.security_group(),
            route_table: None,
            load_balancers: balancers.collect(),
            private_zone: None,
        };
        let mut template = Template::new(self.inputs.cluster.cloud);
        let network = network.add_to(&mut template, site).filter(|_| is_fenced);
        if let Some(name) = self.exhibitor_account() {
            let account = StorageAccount {
                name,
                containers: vec!["dcos-exhibitor"],
                // Exhibitor knows no other way to sign in.
                shared_key_access: true,
                // It speaks only HTTP, with signed requests that do not carry the key.
                https_only: false,
                writer_id: String::new(),
                key: None,
                only_subnet: network.map(|it| Value::PartOf(it, "subnets", SUBNET.into())),
            };
            account.add_to(&mut template, site);
        }
        template
    }

    pub(super) fn own_rules(&self) -> Vec<RuleSet> {
        let site = self.site();
        let group = self.security_group().rule_set(&site, |rule| {
            let port = rule["properties"]["destinationPortRange"].as_str().unwrap_or_default();
            ADMIN_RULES.contains(&name_of(rule).as_str()) || name_of(rule) == public_rule(port)
        });
        let balancers = self.load_balancers(Role::PublicAgent).into_iter().map(|balancer| {
            balancer.rule_set(&site, |entry| {
                let ports = ["frontendPort", "port"].map(|key| entry["properties"][key].as_u64());
                let port = ports.into_iter().flatten().find_map(|it| u16::try_from(it).ok());
                port.is_some_and(|port| name_of(entry) == service(port))
            })
        });
        [group].into_iter().chain(balancers).collect()
    }

    pub(super) fn exhibitor_account(&self) -> Option<String> {
        (self.config.exhibitor == Exhibitor::OwnStorage)
            .then(|| StorageAccount::name_for(self.inputs.uid, "ex"))
    }

    /// Those that have the machines of `role` behind them.
    pub(super) fn load_balancers(&self, role: Role) -> Vec<LoadBalancer> {
        let hosts = &self.config.hosts;
        let public = |name, ports: &[u16], fqdn_output, address_output| {
            balancer(
                name,
                Frontend::Public(self.public_ip(name, fqdn_output)),
                ports,
                address_output,
            )
        };
        match role {
            Role::Master => {
                let address = Some(role::internal_frontend(hosts));
                let frontend = Frontend::Internal { subnet: SUBNET.into(), address };
                let ports = [&WEB[..], &MASTER_SERVICES].concat();
                let internal = balancer(MASTERS_INTERNAL, frontend, &ports, "internaladdress");
                let internal = self.config.balanced_discovery.then_some(internal);
                [public(MASTERS, &WEB, MASTERS_FQDN, "mastersaddress")]
                    .into_iter()
                    .chain(internal)
                    .collect()
            }
            Role::PublicAgent if hosts.public_agents.count > 0 => {
                let ports = [&WEB[..], &hosts.public_ports].concat();
                vec![public(PUBLIC_AGENTS, &ports, PUBLIC_AGENTS_FQDN, "publicagentsaddress")]
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn public_ip(&self, holder: &str, fqdn_output: &'static str) -> PublicIp {
        let cluster = self.inputs.cluster.name.replace('.', "-");
        let name = format!("{cluster:.30}-{:.12}-{holder}", self.inputs.uid);
        PublicIp { label: Some(DnsLabel { name, fqdn_output }), ..PublicIp::of(holder) }
    }

    /// Azure's own rules let the network talk to itself, and keep the rest out.
    pub(super) fn security_group(&self) -> SecurityGroup {
        let hosts = &self.config.hosts;
        let admins: Vec<IpNet> =
            self.config.admin_addresses.iter().map(|it| (*it).into()).collect();
        let rule = |name: &str, priority, port, role: Role, sources: &[IpNet]| InboundRule {
            name: name.into(),
            priority,
            port,
            sources: sources.to_vec(),
            destination: Some(role.block(hosts).into()),
        };
        let mut rules = Vec::new();
        // A rule without sources would let everyone in.
        if !admins.is_empty() {
            let [http, https, ssh] = ADMIN_RULES;
            rules.push(rule(http, 100, 80, Role::Master, &admins));
            rules.push(rule(https, 110, 443, Role::Master, &admins));
            if hosts.bootstrap_public_ip {
                rules.push(rule(ssh, 120, 22, Role::Bootstrap, &admins));
            }
        }
        if hosts.public_agents.count > 0 {
            rules.push(rule("public-http", 200, 80, Role::PublicAgent, &[]));
            rules.push(rule("public-https", 210, 443, Role::PublicAgent, &[]));
            for (port, priority) in hosts.public_ports.iter().zip((300..).step_by(2)) {
                rules.push(rule(&public_rule(port), priority, *port, Role::PublicAgent, &[]));
            }
        }
        SecurityGroup { name: NETWORK.into(), inbound: rules }
    }
}

fn public_rule(port: impl std::fmt::Display) -> String {
    format!("public-{port}")
}

/// Names a port's rule and its probe.
fn service(port: u16) -> String {
    match port {
        80 => "http".into(),
        443 => "https".into(),
        2181 => "zookeeper".into(),
        5050 => "mesos".into(),
        8080 => "marathon".into(),
        8181 => "exhibitor".into(),
        other => format!("port-{other}"),
    }
}

fn balancer(
    name: &str,
    frontend: Frontend,
    ports: &[u16],
    address_output: &'static str,
) -> LoadBalancer {
    let rule = |&port| Rule {
        name: service(port),
        port,
        probe: Probe { name: service(port), https_path: None },
    };
    LoadBalancer {
        name: name.to_owned(),
        frontend_name: "frontend",
        frontend,
        rules: ports.iter().map(rule).collect(),
        outbound: None,
        forwarding: None,
        dual_stack: false,
        address_output,
        private_names: Vec::new(),
    }
}

//! Load balancers with one group of machines behind them.

use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use touchpaper_cluster::Ability;

use super::{PublicIp, Site, SubnetId, ipv6_twin};
use crate::RuleSet;
use crate::arm::{ResourceRef, Template, Value, kind, object};

const IDLE_MINUTES: u32 = 30;
/// The Azure cloud controller expects this too.
const IPV6_SUFFIX: &str = "-IPv6";

#[derive(Clone, Debug)]
pub struct LoadBalancer {
    /// Also the name of its pool, as the Azure cloud controller expects.
    pub name: String,
    pub frontend_name: &'static str,
    pub frontend: Frontend,
    pub rules: Vec<Rule>,
    /// Gives the pool a way out through the frontend.
    pub outbound: Option<Outbound>,
    pub forwarding: Option<Forwarding>,
    /// The frontend, the pool and each rule get an IPv6 twin.
    pub dual_stack: bool,
    /// The output that gives the frontend's address.
    pub address_output: &'static str,
    /// Names in the network's private zone that resolve to the frontend.
    pub private_names: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub enum Frontend {
    Public(PublicIp),
    Internal {
        subnet: String,
        /// When absent Azure picks it, so that clusters can share a subnet.
        address: Option<Ipv4Addr>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Outbound {
    /// Of IPv4, counting the frontend's own.
    pub addresses: u32,
    pub idle_minutes: u32,
    /// For each machine, of IPv4. With 0, Azure gives fewer as the pool grows.
    pub ports: u32,
    /// Adds an IPv6 address and pool.
    pub ipv6: bool,
    /// The name of the rule's pool, where it is not the load balancer's own.
    pub pool: Option<&'static str>,
}

impl Default for Outbound {
    fn default() -> Self {
        Self { addresses: 1, idle_minutes: IDLE_MINUTES, ports: 0, ipv6: false, pool: None }
    }
}

/// Gives each machine of the pool a frontend port of its own.
#[derive(Clone, Debug)]
pub struct Forwarding {
    pub name: &'static str,
    pub frontend_ports: RangeInclusive<u16>,
    pub backend_port: u16,
}

/// What Azure assigns to a frontend and to its twin.
pub(super) struct Addresses {
    pub v4: Value,
    pub v6: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub port: u16,
    pub probe: Probe,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub name: String,
    /// A TCP probe when absent.
    pub https_path: Option<&'static str>,
}

impl LoadBalancer {
    pub fn pool_id(site: &Site, name: &str) -> String {
        format!("{}/backendAddressPools/{name}", site.id(kind::LOAD_BALANCER, name))
    }

    /// The pool that its rules serve, and that pool's IPv6 twin if it has one.
    pub(super) fn pool_ids(&self, site: &Site) -> (String, Option<String>) {
        let balancer = site.id(kind::LOAD_BALANCER, &self.name);
        let id = |pool: &str| format!("{balancer}/backendAddressPools/{pool}");
        (id(self.pool()), self.ipv6_pool().as_deref().map(id))
    }

    /// OpenShift's Machine API tells an IPv6 pool by the end of this name.
    pub fn twin_pool_id(site: &Site, name: &str) -> String {
        ipv6_twin(&Self::pool_id(site, name))
    }

    pub(super) fn add_to(
        &self,
        template: &mut Template,
        site: &Site,
        subnet_id: &SubnetId,
    ) -> Addresses {
        let (holder, path, v6) = match &self.frontend {
            Frontend::Public(ip) => {
                let (v4, v6) = self.add_public(template, site, ip);
                (v4, "ipAddress", v6.map(|ip| Value::Assigned(ip, "ipAddress")))
            }
            Frontend::Internal { subnet, address } => {
                let balancer = self.add_internal(template, site, &subnet_id(subnet), *address);
                let second = "frontendIPConfigurations[1].properties.privateIPAddress";
                let v6 = self.dual_stack.then(|| Value::Assigned(balancer.clone(), second));
                (balancer, "frontendIPConfigurations[0].properties.privateIPAddress", v6)
            }
        };
        template.output(self.address_output, &holder, path);
        Addresses { v4: Value::Assigned(holder, path), v6 }
    }

    fn add_internal(
        &self,
        template: &mut Template,
        site: &Site,
        subnet_id: &Value,
        address: Option<Ipv4Addr>,
    ) -> ResourceRef {
        let v4 = object! {
            "subnet": Value::link(subnet_id.clone()),
            "privateIPAllocationMethod": if address.is_some() { "Static" } else { "Dynamic" },
            "privateIPAddress": address.map(|it| it.to_string()),
        };
        let mut frontends = vec![Value::part(self.frontend_name, v4)];
        if self.dual_stack {
            let v6 = object! {
                "subnet": Value::link(subnet_id.clone()),
                "privateIPAllocationMethod": "Dynamic",
                "privateIPAddressVersion": "IPv6",
            };
            frontends.push(Value::part(&ipv6_twin(self.frontend_name), v6));
        }
        self.add_with(template, site, frontends, Vec::new())
    }

    /// Returns the first address of each family.
    fn add_public(
        &self,
        template: &mut Template,
        site: &Site,
        ip: &PublicIp,
    ) -> (ResourceRef, Option<ResourceRef>) {
        let frontend = |name: &str, ip: &ResourceRef| {
            Value::part(name, object! { "publicIPAddress": Value::link(ip) })
        };
        let first = ip.add_to(template, site);
        let mut names = vec![self.frontend_name.to_owned()];
        let mut frontends = vec![frontend(self.frontend_name, &first)];
        let mut rules = Vec::new();
        if let Some(outbound) = self.outbound {
            for number in 2..=outbound.addresses {
                let name = format!("{}-{number}", self.frontend_name);
                frontends.push(frontend(&name, &ip.numbered(number).add_to(template, site)));
                names.push(name);
            }
            rules.push(self.outbound_rule(site, "outbound-rule-v4", &names, self.pool(), outbound));
        }
        let v6 = self.ipv6_pool().map(|pool| {
            // A shared label resolves to both addresses, so one that serves nothing has none.
            let label = ip.label.clone().filter(|_| self.dual_stack);
            let twin = PublicIp { label, ..ip.clone() }.add_twin_to(template, site);
            let name = ipv6_twin(self.frontend_name);
            frontends.push(frontend(&name, &twin));
            // IPv6 has one address, however many IPv4 has.
            let rule = |it| {
                self.outbound_rule(
                    site,
                    "outbound-rule-v6",
                    &[name],
                    &pool,
                    Outbound { ports: 0, ..it },
                )
            };
            rules.extend(self.outbound.map(rule));
            twin
        });
        self.add_with(template, site, frontends, rules);
        (first, v6)
    }

    fn add_with(
        &self,
        template: &mut Template,
        site: &Site,
        frontends: Vec<Value>,
        outbound_rules: Vec<Value>,
    ) -> ResourceRef {
        let pools = [self.pool().to_owned()].into_iter().chain(self.ipv6_pool());
        let rules = self.rules.iter().map(|rule| self.rule(site, rule, str::to_owned));
        let twins = self.rules.iter().filter(|_| self.dual_stack);
        let rules = rules.chain(twins.map(|rule| self.rule(site, rule, ipv6_twin)));
        let properties = object! {
            "frontendIPConfigurations": Value::list(frontends),
            "backendAddressPools": Value::list(pools.map(|name| object! { "name": name })),
            "probes": Value::list(self.rules.iter().map(|rule| probe(site, rule))),
            "loadBalancingRules": Value::list(rules),
            "inboundNatRules": self.forwarding.as_ref().map(|it| [self.nat_rule(it)]),
            "outboundRules": Value::list_if_any(outbound_rules),
        };
        template.add(
            site.resource(kind::LOAD_BALANCER, &self.name)
                .with("sku", site.network_sku())
                .with("properties", properties),
        )
    }

    /// For a balancer of IPv4 alone.
    pub fn rule_set(&self, site: &Site, was_ours: fn(&serde_json::Value) -> bool) -> RuleSet {
        let id = site.id(kind::LOAD_BALANCER, &self.name);
        let rules =
            self.rules.iter().map(|rule| self.rule(site, rule, str::to_owned).plain_in(&id));
        let probes = self.rules.iter().map(|rule| probe(site, rule).plain());
        let wanted = vec![("loadBalancingRules", rules.collect()), ("probes", probes.collect())];
        RuleSet { id, wanted, was_ours }
    }

    fn pool(&self) -> &str {
        self.outbound.and_then(|it| it.pool).unwrap_or(&self.name)
    }

    fn ipv6_pool(&self) -> Option<String> {
        if self.dual_stack {
            return Some(ipv6_twin(self.pool()));
        }
        self.outbound.filter(|it| it.ipv6).map(|_| format!("{}{IPV6_SUFFIX}", self.pool()))
    }

    fn outbound_rule(
        &self,
        site: &Site,
        name: &str,
        frontends: &[String],
        pool: &str,
        outbound: Outbound,
    ) -> Value {
        let frontends = frontends.iter().map(|name| self.own("frontendIPConfigurations", name));
        let properties = object! {
            "frontendIPConfigurations": Value::list(frontends),
            "backendAddressPool": self.own("backendAddressPools", pool),
            "protocol": "All",
            // Left out, this would be 1,024, and an address would serve only 62 machines.
            "allocatedOutboundPorts": site.has(Ability::NetworkTuning).then_some(outbound.ports),
            "idleTimeoutInMinutes": outbound.idle_minutes,
        };
        Value::part(name, properties)
    }

    fn nat_rule(&self, forwarding: &Forwarding) -> Value {
        let properties = object! {
            "frontendIPConfiguration": self.own("frontendIPConfigurations", self.frontend_name),
            "backendAddressPool": self.own("backendAddressPools", self.pool()),
            "protocol": "Tcp",
            "frontendPortRangeStart": *forwarding.frontend_ports.start(),
            "frontendPortRangeEnd": *forwarding.frontend_ports.end(),
            "backendPort": forwarding.backend_port,
        };
        Value::part(forwarding.name, properties)
    }

    /// `named` gives a part's name in the rule's address family.
    fn rule(&self, site: &Site, rule: &Rule, named: fn(&str) -> String) -> Value {
        let properties = object! {
            "frontendIPConfiguration": self.own("frontendIPConfigurations", &named(self.frontend_name)),
            "backendAddressPool": self.own("backendAddressPools", &named(self.pool())),
            "probe": self.own("probes", &rule.probe.name),
            "protocol": "Tcp",
            "frontendPort": rule.port,
            "backendPort": rule.port,
            "idleTimeoutInMinutes": IDLE_MINUTES,
            "enableFloatingIP": false,
            // Egress is always explicit, and Azure demands this beside an outbound rule.
            "disableOutboundSnat": (site.is_standard && matches!(self.frontend, Frontend::Public(_))).then_some(true),
        };
        Value::part(&named(&rule.name), properties)
    }

    fn own(&self, collection: &'static str, name: &str) -> Value {
        let (owner, name) = (self.name.clone(), name.to_owned());
        Value::link(Value::OwnPart { kind: kind::LOAD_BALANCER, owner, collection, name })
    }
}

/// A Basic balancer has no HTTPS probes.
fn probe(site: &Site, rule: &Rule) -> Value {
    let path = rule.probe.https_path.filter(|_| site.is_standard);
    let properties = object! {
        "protocol": if path.is_some() { "Https" } else { "Tcp" },
        "port": rule.port,
        "requestPath": path,
        "intervalInSeconds": 5,
        "numberOfProbes": 2,
        "probeThreshold": site.has(Ability::NetworkTuning).then_some(2),
    };
    Value::part(&rule.probe.name, properties)
}

//! A cluster's network. Deploy it once: a repeat would erase what the cluster has since added.

use std::collections::BTreeMap;

use ipnet::{IpNet, Ipv6Net};
use touchpaper_cluster::Ability;

use super::load_balancer::Addresses;
use super::{LoadBalancer, Site};
use crate::RuleSet;
use crate::arm::{Resource, ResourceRef, Template, Value, kind, object};

const PRIVATE_RECORD_TTL_SECONDS: u32 = 300;

/// The id of a subnet, by its name.
pub(super) type SubnetId<'a> = dyn Fn(&str) -> Value + 'a;

#[derive(Clone, Debug)]
pub struct Network {
    pub virtual_network: VirtualNetwork,
    /// Attached to every new subnet, as is the route table.
    pub security_group: SecurityGroup,
    pub route_table: Option<String>,
    pub load_balancers: Vec<LoadBalancer>,
    pub private_zone: Option<PrivateZone>,
}

#[derive(Clone, Debug)]
pub enum VirtualNetwork {
    New {
        name: String,
        address_space: Vec<IpNet>,
        subnets: Vec<Subnet>,
    },
    /// Never written.
    Existing {
        id: String,
    },
}

#[derive(Clone, Debug)]
pub struct Subnet {
    pub name: String,
    pub range: IpNet,
    pub range_v6: Option<Ipv6Net>,
    /// Subnets that name the same gateway share it.
    pub nat_gateway: Option<NatGateway>,
    /// Its machines reach storage accounts as this subnet, and not from a public address.
    pub storage_endpoint: bool,
}

#[derive(Clone, Debug)]
pub struct NatGateway {
    pub name: String,
    pub zone: Option<String>,
    pub addresses: u32,
    pub idle_minutes: u32,
}

#[derive(Clone, Debug)]
pub struct SecurityGroup {
    pub name: String,
    pub inbound: Vec<InboundRule>,
}

/// Allows TCP to one port.
#[derive(Clone, Debug)]
pub struct InboundRule {
    pub name: String,
    /// With sources of both families, the next number is taken too.
    pub priority: u16,
    pub port: u16,
    /// Anywhere when empty.
    pub sources: Vec<IpNet>,
    /// Every machine when absent.
    pub destination: Option<IpNet>,
}

#[derive(Clone, Debug)]
pub struct PrivateZone {
    pub name: String,
    pub link: String,
}

#[derive(Clone, Debug)]
pub struct PublicIp {
    pub name: String,
    pub zone: Option<String>,
    pub label: Option<DnsLabel>,
}

#[derive(Clone, Debug)]
pub struct DnsLabel {
    /// Unique in the region, across all of Azure's customers.
    pub name: String,
    /// The output that gives the whole name.
    pub fqdn_output: &'static str,
}

/// The name of the IPv6 counterpart of an address, a pool or a rule.
pub fn ipv6_twin(name: &str) -> String {
    format!("{}-v6", name.strip_suffix("-v4").unwrap_or(name))
}

impl Network {
    /// Gives the virtual network, if it is new.
    pub fn add_to(&self, template: &mut Template, site: &Site) -> Option<ResourceRef> {
        let mut added = None;
        let rules = self.security_group.rules().map(|(name, rule)| Value::part(&name, rule));
        let rules = Value::list(rules);
        let security_group = site.resource(kind::SECURITY_GROUP, &self.security_group.name);
        let security_group =
            template.add(security_group.with("properties", object! { "securityRules": rules }));
        let route_table = self.route_table.as_ref().map(|name| {
            template.add(site.resource(kind::ROUTE_TABLE, name).with("properties", object! {}))
        });
        let (network_id, subnet_id): (Value, Box<SubnetId>) = match &self.virtual_network {
            VirtualNetwork::Existing { id } => {
                (id.into(), Box::new(move |name| format!("{id}/subnets/{name}").into()))
            }
            VirtualNetwork::New { name, address_space, subnets } => {
                let mut gateways = BTreeMap::new();
                let subnets = subnets.iter().map(|subnet| {
                    let gateway = subnet.nat_gateway.as_ref().map(|gateway| {
                        let added = gateways.entry(&gateway.name);
                        &*added.or_insert_with(|| gateway.add_to(template, site))
                    });
                    subnet.value(site, gateway, &security_group, route_table.as_ref())
                });
                let prefixes = Value::list(address_space.iter().map(IpNet::to_string));
                let properties = object! {
                    "addressSpace": object! { "addressPrefixes": prefixes },
                    "subnets": Value::list(subnets),
                };
                let new = site.resource(kind::VIRTUAL_NETWORK, name);
                let new = template.add(new.with("properties", properties));
                let id = Value::from(&*added.insert(new.clone()));
                (id, Box::new(move |name| Value::PartOf(new.clone(), "subnets", name.into())))
            }
        };
        let zone = self.private_zone.as_ref().map(|zone| zone.add_to(template, site, network_id));
        for balancer in &self.load_balancers {
            let Addresses { v4, v6 } = balancer.add_to(template, site, &subnet_id);
            let Some(zone) = &zone else { continue };
            let a = object! { "aRecords": [object! { "ipv4Address": v4 }] };
            let aaaa = v6.map(|v6| object! { "aaaaRecords": [object! { "ipv6Address": v6 }] });
            let sets = [(kind::PRIVATE_A_RECORD, Some(a)), (kind::PRIVATE_AAAA_RECORD, aaaa)];
            for (kind, records) in sets {
                let Some(records) = records else { continue };
                let properties = records.and(object! { "ttl": PRIVATE_RECORD_TTL_SECONDS });
                for name in &balancer.private_names {
                    let record = Resource::child(zone, kind, &[name]);
                    template.add(record.with("properties", properties.clone()));
                }
            }
        }
        added
    }
}

impl Subnet {
    fn value(
        &self,
        site: &Site,
        gateway: Option<&ResourceRef>,
        security_group: &ResourceRef,
        route_table: Option<&ResourceRef>,
    ) -> Value {
        let both = self.range_v6.map(|v6| [self.range.to_string(), v6.to_string()]);
        let properties = object! {
            "addressPrefix": both.is_none().then(|| self.range.to_string()),
            "addressPrefixes": both,
            "defaultOutboundAccess": site.has(Ability::NetworkTuning).then_some(false),
            "networkSecurityGroup": Value::link(security_group),
            "routeTable": route_table.map(Value::link),
            "natGateway": gateway.map(Value::link),
            "serviceEndpoints": self.storage_endpoint.then(|| Value::list([object! { "service": "Microsoft.Storage" }])),
        };
        Value::part(&self.name, properties)
    }
}

impl NatGateway {
    fn add_to(&self, template: &mut Template, site: &Site) -> ResourceRef {
        let first = PublicIp { zone: self.zone.clone(), ..PublicIp::of(&self.name) };
        let ips = (1..=self.addresses)
            .map(|number| Value::link(&first.numbered(number).add_to(template, site)));
        let properties = object! { "publicIpAddresses": Value::list(ips), "idleTimeoutInMinutes": self.idle_minutes };
        template.add(
            site.resource(kind::NAT_GATEWAY, &self.name)
                .with("sku", object! { "name": "Standard" })
                .with("zones", self.zone.as_ref().map(|zone| [zone]))
                .with("properties", properties),
        )
    }
}

impl SecurityGroup {
    /// The name and the properties of each.
    fn rules(&self) -> impl Iterator<Item = (String, Value)> {
        self.inbound.iter().flat_map(InboundRule::values)
    }

    pub fn rule_set(&self, site: &Site, was_ours: fn(&serde_json::Value) -> bool) -> RuleSet {
        let rules = self.rules().map(|(name, properties)| Value::part(&name, properties).plain());
        let wanted = vec![("securityRules", rules.collect())];
        RuleSet { id: site.id(kind::SECURITY_GROUP, &self.name), wanted, was_ours }
    }
}

impl InboundRule {
    /// The ids of the rules that this one becomes.
    pub fn ids(&self, site: &Site, security_group: &str) -> Vec<String> {
        let group = site.id(kind::SECURITY_GROUP, security_group);
        self.values().into_iter().map(|(name, _)| format!("{group}/securityRules/{name}")).collect()
    }

    /// Azure refuses a rule whose sources overlap, or are of both families.
    fn values(&self) -> Vec<(String, Value)> {
        let sources = IpNet::aggregate(&self.sources);
        let (v4, v6): (Vec<_>, Vec<_>) = sources.iter().partition(|it| it.addr().is_ipv4());
        if v4.is_empty() || v6.is_empty() {
            return vec![(self.name.clone(), self.value(self.priority, &sources))];
        }
        let twin = (ipv6_twin(&self.name), self.value(self.priority + 1, &v6));
        vec![(self.name.clone(), self.value(self.priority, &v4)), twin]
    }

    fn value(&self, priority: u16, sources: &[IpNet]) -> Value {
        let anywhere = sources.is_empty();
        let sources = Value::list(sources.iter().map(IpNet::to_string));
        object! {
            "priority": priority,
            "direction": "Inbound",
            "access": "Allow",
            "protocol": "Tcp",
            "sourceAddressPrefix": anywhere.then_some("*"),
            "sourceAddressPrefixes": (!anywhere).then_some(sources),
            "sourcePortRange": "*",
            "destinationAddressPrefix": self.destination.map_or("*".to_owned(), |it| it.to_string()),
            "destinationPortRange": self.port.to_string(),
        }
    }
}

impl PrivateZone {
    fn add_to(&self, template: &mut Template, site: &Site, network_id: Value) -> ResourceRef {
        let site = &site.for_dns();
        let zone =
            template.add(site.resource(kind::PRIVATE_ZONE, &self.name).with("location", "global"));
        let link = site.place(Resource::child(&zone, kind::PRIVATE_ZONE_LINK, &[&self.link]));
        let properties =
            object! { "virtualNetwork": Value::link(network_id), "registrationEnabled": false };
        template.add(link.with("location", "global").with("properties", properties));
        zone
    }
}

impl PublicIp {
    /// The plain address of a machine, a gateway or a load balancer.
    pub fn of(holder: &str) -> Self {
        Self { name: format!("{holder}-pip"), zone: None, label: None }
    }

    /// The first is this one, and the others have no label.
    pub(super) fn numbered(&self, number: u32) -> Self {
        match number {
            1 => self.clone(),
            _ => Self {
                name: format!("{}-{number}", self.name),
                zone: self.zone.clone(),
                label: None,
            },
        }
    }

    pub(super) fn add_to(&self, template: &mut Template, site: &Site) -> ResourceRef {
        self.add_as(template, site, "IPv4")
    }

    pub(super) fn add_twin_to(&self, template: &mut Template, site: &Site) -> ResourceRef {
        Self { name: ipv6_twin(&self.name), ..self.clone() }.add_as(template, site, "IPv6")
    }

    fn add_as(&self, template: &mut Template, site: &Site, version: &str) -> ResourceRef {
        let properties = object! {
            "publicIPAllocationMethod": "Static",
            "publicIPAddressVersion": version,
            "dnsSettings": self.label.as_ref().map(|label| object! { "domainNameLabel": &label.name }),
        };
        let ip = template.add(
            site.resource(kind::PUBLIC_IP, &self.name)
                .with("sku", site.network_sku())
                .with("zones", self.zone.as_ref().map(|zone| [zone]))
                .with("properties", properties),
        );
        if let Some(label) = &self.label {
            template.output(label.fqdn_output, &ip, "dnsSettings.fqdn");
        }
        ip
    }
}

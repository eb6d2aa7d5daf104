//! A machine's network interface: a resource of its own, or a part of a scale set's model.

use std::net::{IpAddr, Ipv4Addr};

use touchpaper_cluster::Ability;

use super::{PublicIp, Site, ipv6_twin};
use crate::arm::{ResourceRef, Template, Value, kind, object};

/// OpenShift's Machine API looks for this name.
const PRIMARY: &str = "pipConfig";
const IDLE_MINUTES: u32 = 30;

#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub subnet_id: String,
    pub pool_ids: Vec<String>,
    pub accelerated: bool,
    /// In a scale set, each instance gets an address, and only the name counts.
    pub public_ip: Option<PublicIp>,
    /// For a single machine. Azure picks one when absent.
    pub private_address: Option<Ipv4Addr>,
    /// More IPv4 addresses from the subnet, for pods.
    pub secondary_addresses: u32,
    /// An IPv6 address too, in these backend pools.
    pub ipv6_pool_ids: Option<Vec<String>>,
    /// The IPv6 address gets a twin of `public_ip`.
    pub public_ipv6: bool,
    /// For a single machine: a load balancer's rules that forward a port to each of its addresses.
    pub nat_rule: Option<ResourceRef>,
    pub ipv6_nat_rule: Option<ResourceRef>,
    /// For a subnet of the user's, to which we attach nothing.
    pub security_group_id: Option<String>,
    pub dns_servers: Vec<IpAddr>,
    pub ip_forwarding: bool,
}

// OpenShift's Machine API finds the interface by this name.
pub(super) fn interface_name(machine: &str) -> String {
    format!("{machine}-nic")
}

impl Interface {
    pub(super) fn add_to(
        &self,
        template: &mut Template,
        site: &Site,
        machine: &str,
    ) -> ResourceRef {
        let public_ip = self.public_ip.as_ref().map(|ip| ip.add_to(template, site));
        let dynamic = object! { "privateIPAllocationMethod": "Dynamic" };
        let allocation = self.private_address.map_or(dynamic.clone(), |address| {
            object! { "privateIPAllocationMethod": "Static", "privateIPAddress": address.to_string() }
        });
        let primary =
            allocation.and(object! { "publicIPAddress": public_ip.as_ref().map(Value::link) });
        let twin = self.public_ip.as_ref().filter(|_| self.public_ipv6);
        let twin = twin.map(|ip| Value::link(&ip.add_twin_to(template, site)));
        let ipv6 = dynamic.clone().and(object! { "publicIPAddress": twin });
        let forwarded = |rule: Option<&ResourceRef>| {
            object! { "loadBalancerInboundNatRules": rule.map(|rule| [Value::link(rule)]) }
        };
        let primary = primary.and(forwarded(self.nat_rule.as_ref()));
        let ipv6 = ipv6.and(forwarded(self.ipv6_nat_rule.as_ref()));
        let interface = site.resource(kind::NETWORK_INTERFACE, &interface_name(machine));
        // Where it cannot be set, it is always on.
        let ip_forwarding = self.ip_forwarding && site.has(Ability::NetworkTuning);
        let properties = Self { ip_forwarding, ..self.clone() }.properties(primary, &dynamic, ipv6);
        template.add(interface.with("properties", properties))
    }

    pub(super) fn model(&self, scale_set: &str) -> Value {
        let public = |name: Option<String>, version: Option<&str>| {
            let properties =
                object! { "idleTimeoutInMinutes": IDLE_MINUTES, "publicIPAddressVersion": version };
            let sku = object! { "sku": object! { "name": "Standard" } };
            let address = name.map(|name| Value::part(&name, properties).and(sku));
            object! { "publicIPAddressConfiguration": address }
        };
        let name = self.public_ip.as_ref().map(|ip| ip.name.clone());
        let twin = name.as_deref().filter(|_| self.public_ipv6).map(ipv6_twin);
        let properties = self
            .properties(public(name, None), &object! {}, public(twin, Some("IPv6")))
            .and(object! { "primary": true });
        Value::part(&interface_name(scale_set), properties)
    }

    /// The arguments hold the fields of an address that differ between the two forms.
    fn properties(&self, primary: Value, other: &Value, ipv6: Value) -> Value {
        let address = |name: &str, pool_ids: &[String], fields: Value| {
            let shared = object! {
                "primary": name == PRIMARY,
                "subnet": Value::link(&self.subnet_id),
                "loadBalancerBackendAddressPools": Value::list_if_any(pool_ids.iter().map(Value::link)),
            };
            Value::part(name, shared.and(fields))
        };
        let secondary = (1..=self.secondary_addresses)
            .map(|number| address(&format!("secondary{number}"), &[], other.clone()));
        let ipv6 = self.ipv6_pool_ids.as_ref().map(|pool_ids| {
            address("ipv6", pool_ids, ipv6.and(object! { "privateIPAddressVersion": "IPv6" }))
        });
        let addresses =
            [address(PRIMARY, &self.pool_ids, primary)].into_iter().chain(secondary).chain(ipv6);
        let dns_servers = Value::list_if_any(self.dns_servers.iter().map(IpAddr::to_string));
        object! {
            "enableAcceleratedNetworking": self.accelerated,
            "enableIPForwarding": self.ip_forwarding.then_some(true),
            "networkSecurityGroup": self.security_group_id.as_ref().map(Value::link),
            "dnsSettings": dns_servers.map(|servers| object! { "dnsServers": servers }),
            "ipConfigurations": Value::list(addresses),
        }
    }
}

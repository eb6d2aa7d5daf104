//! Whether a TCP connection over IPv4 arrives, worked out from Azure's resources alone.

mod balancer;
pub(crate) mod dns;
mod security;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use serde_json::Value;

pub use self::balancer::{Forwarding, Probe};
use self::security::{Direction, Party, Verdict};
use super::json::Fields;
use crate::arm::providers::{INSTANCES, MACHINES};
use crate::arm::{Cloud, Resource, id};
use crate::wire::Json;

/// Stands for any address outside a virtual network. It is reserved for documentation.
pub(crate) const OUTSIDE: IpAddr = IpAddr::V4(Ipv4Addr::new(203, 0, 113, 10));

/// A machine's primary place on the network.
pub(crate) struct Interface<'a> {
    pub machine: &'a Resource,
    pub nic: &'a Resource,
    pub address: IpAddr,
    /// The properties of the NIC's IPv4 configuration.
    configuration: &'a Value,
    pub subnet: &'a Resource,
}

#[derive(Clone, Copy)]
pub(crate) enum Caller<'a> {
    /// The function app, which is outside every network that is not peered with it.
    App,
    Machine(&'a Interface<'a>),
}

/// What a health probe finds on a port where something listens.
pub(crate) struct Listener {
    pub tls: bool,
    pub healthy_paths: &'static [&'static str],
}

/// Tells what listens on a machine's port.
pub(crate) type Listeners<'a> = &'a dyn Fn(&Resource, u16) -> Option<Listener>;

/// The machine and port that take a connection. `None` is a timeout: Azure drops, never refuses.
pub(crate) fn connect<'a>(
    cloud: &'a Cloud,
    caller: Caller,
    to: SocketAddr,
    listeners: Listeners,
) -> Option<(&'a Resource, u16)> {
    let public_ip = cloud.with_address(&to.ip().to_string()).find(|found| is_public_ip(found));
    let public = public_ip.is_some();
    let has_address = |configuration: &Value| match public_ip {
        Some(ip) => configuration.is("/publicIPAddress/id", &ip.id),
        None => address(configuration, "/privateIPAddress") == Some(to.ip()),
    };
    let source = match caller {
        Caller::Machine(from) if public => from.has_egress(cloud).then_some(Party::internet())?,
        Caller::Machine(from) => {
            let verdict = security::judge(
                cloud,
                from,
                Direction::Outbound,
                &Party::inside(to.ip()),
                to.port(),
            );
            (verdict != Verdict::Denied).then_some(Party::inside(from.address))?
        }
        Caller::App if public => Party::internet(),
        Caller::App => Party::inside(OUTSIDE),
    };

    let holders: Vec<_> = match public_ip {
        Some(ip) => cloud.referrers(&ip.id).collect(),
        None => {
            let networks = caller.networks(cloud).into_iter();
            networks.flat_map(|network| cloud.with_private_address(network, to.ip())).collect()
        }
    };
    let mut targets = Vec::new();
    for holder in holders {
        let configurations = holder.body.items("/properties/ipConfigurations");
        if configurations.iter().any(|configuration| has_address(&configuration["properties"])) {
            targets.extend(Interface::of_nic(cloud, holder).map(|target| (target, to.port())));
        }
        let backends = balancer::backends(cloud, holder, &has_address, to.port(), listeners);
        // A machine cannot reach itself through an internal load balancer.
        targets.extend(backends.into_iter().filter(|(backend, _)| {
            public || !matches!(caller, Caller::Machine(from) if from.nic.id == backend.nic.id)
        }));
    }
    let accepts = |(target, port): &(Interface, u16)| {
        target.admits(cloud, &source, *port, public) && listeners(target.machine, *port).is_some()
    };
    targets.into_iter().find(accepts).map(|(target, port)| (target.machine, port))
}

impl<'a> Caller<'a> {
    /// The networks whose private addresses it can dial.
    fn networks(self, cloud: &'a Cloud) -> Vec<&'a str> {
        match self {
            Self::App => cloud.peered_with_app.iter().map(String::as_str).collect(),
            Self::Machine(from) => vec![from.network()],
        }
    }
}

impl<'a> Interface<'a> {
    pub fn of(cloud: &'a Cloud, machine: &'a Resource) -> Option<Self> {
        let nic = cloud.get(
            primary(machine.body.items("/properties/networkProfile/networkInterfaces"))?
                .text("/id"),
        )?;
        let configuration = &primary(nic.body.items("/properties/ipConfigurations"))?["properties"];
        let subnet = cloud.get(configuration.text("/subnet/id"))?;
        let address = address(configuration, "/privateIPAddress")?;
        Some(Self { machine, nic, address, configuration, subnet })
    }

    fn of_nic(cloud: &'a Cloud, nic: &Resource) -> Option<Self> {
        // A scale set's instance holds its NICs, and any other machine refers to its own.
        let mut users = cloud.get(id::parent(&nic.id)).into_iter().chain(cloud.referrers(&nic.id));
        Self::of(cloud, users.find(|user| is_machine(user))?).filter(|it| it.nic.id == nic.id)
    }

    /// `public` says that the connection is to a public address.
    fn admits(&self, cloud: &Cloud, source: &Party, port: u16, public: bool) -> bool {
        match security::judge(cloud, self, Direction::Inbound, source, port) {
            Verdict::Allowed => true,
            // A Standard public address is closed until a security group opens it.
            Verdict::Unguarded => !public,
            Verdict::Denied => false,
        }
    }

    /// The id of its virtual network.
    pub fn network(&self) -> &str {
        id::parent(&self.subnet.id)
    }

    pub fn is_in_pool(&self, pool: &str) -> bool {
        let pools = self.configuration.items("/loadBalancerBackendAddressPools");
        pools.iter().any(|joined| joined.is("/id", pool))
    }

    /// Whether it reaches the internet over HTTPS. Only a stamp has default outbound access.
    pub fn has_egress(&self, cloud: &Cloud) -> bool {
        if security::judge(cloud, self, Direction::Outbound, &Party::internet(), 443)
            == Verdict::Denied
        {
            return false;
        }
        let subnet = &self.subnet.body["properties"];
        let table = cloud.get(subnet.text("/routeTable/id"));
        let mut routes = table.into_iter().flat_map(|table| cloud.children(&table.id, "routes"));
        let default = routes.find(|route| route.body.is("/properties/addressPrefix", "0.0.0.0/0"));
        if let Some(route) =
            default.filter(|route| !route.body.is("/properties/nextHopType", "Internet"))
        {
            return !route.body.is("/properties/nextHopType", "None");
        }
        match cloud.get(subnet.text("/natGateway/id")) {
            Some(gateway) => ["/properties/publicIpAddresses", "/properties/publicIpPrefixes"]
                .iter()
                .any(|addresses| gateway.body.given(addresses)),
            None => {
                cloud.stamp_holding(&self.nic.id).is_some()
                    || self.configuration.given("/publicIPAddress/id")
                    || balancer::translates(cloud, self)
            }
        }
    }
}

fn primary(items: &[Value]) -> Option<&Value> {
    items.iter().find(|item| item.is_true("/properties/primary")).or(items.first())
}

fn address(value: &Value, pointer: &str) -> Option<IpAddr> {
    value.text(pointer).parse().ok()
}

pub(crate) fn is_machine(resource: &Resource) -> bool {
    [MACHINES, INSTANCES].iter().any(|kind| resource.kind.eq_ignore_ascii_case(kind))
}

fn is_public_ip(resource: &Resource) -> bool {
    resource.kind.eq_ignore_ascii_case("Microsoft.Network/publicIPAddresses")
}

pub(crate) fn timeout(address: SocketAddr) -> String {
    format!("dial tcp {address}: i/o timeout")
}

pub(crate) fn no_such_host(name: &str) -> String {
    format!("dial tcp: lookup {name} on 168.63.129.16:53: no such host")
}

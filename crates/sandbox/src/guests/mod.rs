//! What runs on machines and in containers.
//!
//! `machine`, `net`, `kube`, `client` and `agenda` serve any distribution. The guests of one
//! resource group take their turn together, when it changes or when one of them asked to.

mod agenda;
pub(crate) mod client;
mod cloud_init;
mod container;
mod dcos;
mod ignition;
mod installer;
mod json;
mod kube;
mod kube_writes;
mod kubernetes;
mod machine;
mod net;
mod openshift;
pub(crate) mod pki;
mod real;
pub(crate) mod release;

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use self::agenda::{Agenda, Turn};
pub use self::container::process;
pub use self::dcos::DcosMachine;
pub use self::kubernetes::NodeCount;
pub(crate) use self::kubernetes::downloads::has as is_released;
pub(crate) use self::kubernetes::{describe as describe_nodes, is_the_controllers};
pub use self::machine::{
    agent_reports, begin_command, command, extension, reported_ready, run_command, serial_log,
};
use self::net::Caller;
pub use self::net::{Forwarding, Probe};
pub use self::real::{Placement, RealMachines};
use crate::Sandbox;
use crate::arm::id;
use crate::internet::Internet;
use crate::listen::Certificates;
use crate::registry::Registry;
pub use crate::registry::pull;
use crate::table::{Table, Tables};
use crate::wire::{Request, Response, Unreachable};
use crate::world::World;

#[derive(Default, Serialize, Deserialize)]
pub struct Guests {
    pub(crate) certificates: Certificates,
    pub(crate) registry: Registry,
    #[serde(default)]
    pub(crate) internet: Internet,
    agenda: Agenda,
    /// By the key of the machine.
    machines: Table<String, machine::Guest>,
    /// By the key of the container group.
    containers: Table<String, container::Run>,
    /// By the key of the resource group.
    openshift: Table<String, openshift::Cluster>,
    kubernetes: kubernetes::Kubernetes,
    #[serde(default)]
    dcos: dcos::Dcos,
    /// With these, no machine is simulated.
    #[serde(skip)]
    pub real: Option<Arc<dyn RealMachines>>,
}

impl Guests {
    pub(crate) fn tables(&mut self) -> Tables<'_> {
        let own: Tables = vec![
            ("guests", &mut self.machines),
            ("container runs", &mut self.containers),
            ("openshift clusters", &mut self.openshift),
            ("dcos hosts", &mut self.dcos.hosts),
        ];
        [own, self.agenda.tables(), self.kubernetes.tables()].into_iter().flatten().collect()
    }
}

/// A program on a machine or in a container, once it has started.
#[derive(Clone, Serialize, Deserialize)]
pub struct Process {
    pub started: OffsetDateTime,
    /// When it ended, and its exit code.
    pub exit: Option<(OffsetDateTime, i32)>,
    pub log: String,
}

/// How a script on a machine ends, as Azure learns it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub ended: OffsetDateTime,
    /// `None` when Azure has given up waiting.
    pub code: Option<i32>,
    pub output: String,
    #[serde(default)]
    pub errors: String,
}

impl Process {
    fn ending(self) -> Option<Ending> {
        let (ended, code) = self.exit?;
        Some(Ending { ended, code: Some(code), output: self.log, errors: String::new() })
    }
}

pub fn advance(world: &mut World) {
    notice_changes(world);
    while let Some(mut turn) = world.guests.agenda.take_due(world.now) {
        container::take_turn(world, &mut turn);
        machine::take_turn(world, &mut turn);
        openshift::take_turn(world, &mut turn);
        kubernetes::take_turn(world, &mut turn);
        world.cloud.active_groups.insert(turn.group.clone());
        world.guests.agenda.end(turn);
        notice_changes(world);
    }
    kubernetes::count_nodes(world);
}

pub fn next_event(world: &World) -> Option<OffsetDateTime> {
    world.guests.agenda.next()
}

fn notice_changes(world: &mut World) {
    let soon = agenda::after(world.now, world.times.brief);
    for key in std::mem::take(&mut world.cloud.changed) {
        world.cloud.active_groups.insert(id::group_id(&key).to_owned());
        machine::notice(world, &key);
        container::notice(world, &key);
        kubernetes::notice(world, &key);
        dcos::notice(world, &key);
        let guests = &mut world.guests;
        let group = guests.agenda.watcher(&key).unwrap_or(id::group_id(&key)).to_owned();
        if guests.openshift.contains_key(&group)
            || in_group(&guests.machines, &group).next().is_some()
            || in_group(&guests.containers, &group).next().is_some()
        {
            guests.agenda.stir(group, soon);
        }
    }
}

/// The entries whose keys lie in a resource group.
fn in_group<'a, T>(
    guests: &'a BTreeMap<String, T>,
    group: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    // '0' is the character after '/'.
    guests.range(format!("{group}/")..format!("{group}0"))
}

/// What a name means on the internet.
pub(crate) fn resolve_outside(world: &World, name: &str) -> Option<IpAddr> {
    net::dns::resolve(&world.cloud, None, name)
}

/// What the API server at `address` shows the function app.
pub(crate) fn serving_certificate(
    world: &World,
    address: SocketAddr,
) -> Result<pki::Pair, Unreachable> {
    Ok(api_server(world, address)?.serving().clone())
}

/// The reply of the API server at `address` to the function app.
pub(crate) fn answer(
    world: &World,
    address: SocketAddr,
    client: Option<&CertificateDer>,
    request: &Request,
) -> Result<Response, Unreachable> {
    Ok(kube::answer(world, api_server(world, address)?, client, request))
}

/// The same, to a request that changes something.
pub(crate) fn write(
    world: &mut World,
    address: SocketAddr,
    client: Option<&CertificateDer>,
    request: &Request,
) -> Result<Response, Unreachable> {
    let write = match kube_writes::admit(world, api_server(world, address)?, client, request) {
        Ok(write) => write,
        Err(refusal) => return Ok(*refusal),
    };
    let machine = machine::connect(world, Caller::App, address).map(|(it, _)| id::key(&it.id));
    let machine = machine.unwrap_or_default();
    let reply = kubernetes::write(world, &machine, &write);
    Ok(reply
        .or_else(|| openshift::write(world, &machine, &write))
        .unwrap_or_else(kube_writes::not_served))
}

impl Sandbox {
    /// Reads from a Kubernetes API as a client on its own network would.
    pub fn ask_from_within(&self, client_pem: &str, request: &Request) -> Option<Response> {
        let client = CertificateDer::from_pem_slice(client_pem.as_bytes()).ok();
        self.read(|world| {
            let mut machines = world.guests.machines.keys().filter_map(|key| world.cloud.get(key));
            let server = machines.find_map(|machine| kubernetes::server(world, machine))?;
            Some(kube::answer(world, server, client.as_ref(), request))
        })
    }
}

fn api_server(world: &World, address: SocketAddr) -> Result<&dyn kube::Server, Unreachable> {
    let reached = machine::connect(world, Caller::App, address);
    let (machine, _) = reached
        .filter(|(_, port)| *port == kube::PORT)
        .ok_or_else(|| Unreachable(net::timeout(address)))?;
    if let Some(server) = kubernetes::server(world, machine) {
        return Ok(server);
    }
    let cluster = world.guests.openshift.get(&id::key(id::group_id(&machine.id)));
    Ok(cluster.ok_or_else(|| Unreachable(net::timeout(address)))?)
}

#[cfg(test)]
mod tests;

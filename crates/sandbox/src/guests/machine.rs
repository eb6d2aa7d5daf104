//! A machine's life as its operating system has it: power, first boot, ports and console.

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::agenda::after;
use super::net::{self, Caller, Interface, Listener};
use super::{Ending, Turn, dcos, in_group, kubernetes, openshift};
use crate::Sandbox;
use crate::arm::{Resource, id};
use crate::wire::Json;
use crate::world::World;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Guest {
    /// The machine's serial and its disk's. When either changes, it is a new guest.
    identity: (u64, u64),
    /// When the present boot gets as far as running anything. `None` while it is off.
    up: Option<OffsetDateTime>,
    pub system: System,
    /// Its system hangs at every boot, while Azure shows it as running.
    #[serde(default)]
    is_broken: bool,
}

/// What the boot image holds.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum System {
    /// It boots and reports ready, and does nothing with its custom data.
    Plain {
        booted: bool,
    },
    CoreOs(openshift::Node),
}

impl Guest {
    pub fn is_up(&self, now: OffsetDateTime) -> bool {
        self.up.is_some_and(|up| up <= now)
    }

    fn is_ready(&self) -> bool {
        match &self.system {
            System::Plain { booted } => *booted,
            System::CoreOs(node) => node.is_provisioned(),
        }
    }
}

impl Sandbox {
    /// The lower-case ids of a resource group's machines whose systems run, in order of number.
    pub fn working_machines(&self, group: &str) -> Vec<String> {
        self.read(|world| {
            let guests = in_group(&world.guests.machines, &id::key(group));
            let working = guests.filter(|(_, guest)| guest.is_up(world.now));
            let mut keys = Vec::from_iter(working.map(|(key, _)| key.clone()));
            keys.sort_by_key(String::len);
            keys
        })
    }

    /// Does to a Spot machine what its eviction policy says.
    pub fn evict(&self, machine: &str) {
        self.change(|world| {
            let policy =
                world.cloud.get(machine).map(|it| it.body.text("/properties/evictionPolicy"));
            match policy {
                Some("Delete") => world.remove_unchecked(machine),
                _ => world.cloud.edit(machine, |it| it.notes["power"] = "deallocated".into()),
            }
        });
    }

    /// Makes a machine hang until it gets a new disk, and gives its computer name.
    pub fn break_machine(&self, machine: &str) -> String {
        self.change(|world| {
            let key = id::key(machine);
            if let Some(guest) = world.guests.machines.get_mut(&key) {
                guest.is_broken = true;
            }
            world.cloud.changed.insert(key);
            let body = world.cloud.get(machine).map(|machine| &machine.body);
            body.map(|it| id::key(it.text("/properties/osProfile/computerName")))
                .unwrap_or_default()
        })
    }
}

/// Follows a change to the resource under `key`, if it is or was a machine.
pub(super) fn notice(world: &mut World, key: &str) {
    let is_simulated = |it: &&Resource| net::is_machine(it) && world.guests.real.is_none();
    let Some(machine) = world.cloud.get(key).filter(is_simulated) else {
        world.guests.machines.remove(key);
        return;
    };
    let Some(running) = world.running(machine).filter(|_| world.require_zone(machine).is_ok())
    else {
        if let Some(guest) = world.guests.machines.get_mut(key) {
            guest.up = None;
        }
        return;
    };
    let identity = (machine.serial, running.disk);
    let up = Some(after(running.since, world.times.machines / 8));
    if let Some(guest) = world.guests.machines.get_mut(key).filter(|it| it.identity == identity) {
        guest.up = up.filter(|_| !guest.is_broken);
        return;
    }
    let system = match world.boot_image(machine) {
        Some(image) if openshift::is_core_os(&image) => System::CoreOs(openshift::Node::default()),
        _ => System::Plain { booted: false },
    };
    world.guests.machines.insert(key.to_owned(), Guest { identity, up, system, is_broken: false });
}

pub(super) fn take_turn(world: &mut World, turn: &mut Turn) {
    let keys: Vec<_> =
        in_group(&world.guests.machines, &turn.group).map(|(key, _)| key.clone()).collect();
    for key in keys {
        let Some(mut guest) = world.guests.machines.get(&key).cloned() else { continue };
        if !guest.up.is_some_and(|up| turn.has_reached(up)) {
            continue;
        }
        match &mut guest.system {
            System::Plain { booted } => *booted = true,
            System::CoreOs(node) => node.take_turn(world, &key, turn),
        }
        world.guests.machines.insert(key, guest);
    }
}

fn guest<'a>(world: &'a World, machine: &Resource) -> Option<&'a Guest> {
    let guest = world.guests.machines.get(&id::key(&machine.id))?;
    (guest.identity.0 == machine.serial).then_some(guest)
}

/// Whether the guest has told Azure that it is provisioned.
pub fn reported_ready(world: &World, machine: &Resource) -> bool {
    match &world.guests.real {
        Some(real) => real.reported_ready(machine),
        None => guest(world, machine).is_some_and(Guest::is_ready),
    }
}

pub fn serial_log(world: &World, machine: &Resource) -> String {
    if let Some(real) = &world.guests.real {
        return real.serial_log(machine);
    }
    match guest(world, machine).map(|guest| &guest.system) {
        Some(System::CoreOs(node)) => node.console(),
        Some(System::Plain { booted: true }) => format!("{} login: \n", machine.name()),
        _ => String::new(),
    }
}

/// On a simulated machine, one whose script the sandbox does not know never starts.
pub fn extension(world: &World, machine: &Resource, extension: &Resource) -> Option<Ending> {
    let Some(real) = &world.guests.real else {
        let command = kubernetes::command_by_extension(world, machine, extension.serial);
        return command.or_else(|| kubernetes::extension(world, machine, extension)?.ending());
    };
    let script = extension.body.text("/properties/protectedSettings/script");
    let job = format!("extension-{}", extension.serial);
    real.run(machine, &job, &BASE64_STANDARD.decode(script).ok()?)
}

/// A simulated machine runs the script at each call, and a real one once for each `started`.
pub fn run_command(
    world: &mut World,
    machine: &Resource,
    script: &str,
    started: OffsetDateTime,
) -> Option<Ending> {
    if let Some(real) = &world.guests.real {
        let job = format!("command-{}", started.unix_timestamp_nanos());
        return real.run(machine, &job, script.as_bytes());
    }
    if world.require_zone(machine).is_err() || guest(world, machine).is_some_and(|it| it.is_broken)
    {
        return None;
    }
    let known = kubernetes::run_command(world, machine, script)
        .or_else(|| dcos::run_command(world, machine, script));
    if let Some(process) = known {
        return process.ending();
    }
    let output = "The sandbox's machine has no agent that runs commands.\n".to_owned();
    Some(Ending { ended: world.now, code: Some(127), output, errors: String::new() })
}

/// `None` if it has no agent.
pub fn agent_reports(world: &World, machine: &Resource) -> Option<bool> {
    if let Some(real) = &world.guests.real {
        return Some(world.running(machine).is_some() && real.reported_ready(machine));
    }
    let guest = guest(world, machine).filter(|it| matches!(it.system, System::Plain { .. }))?;
    Some(guest.is_up(world.now))
}

/// Starts a script that Azure does not wait for. `serial` is its resource's.
pub fn begin_command(world: &mut World, machine: &Resource, serial: u64, script: &str) {
    match &world.guests.real {
        Some(_) => drop(command(world, machine, serial, &|| script.to_owned())),
        None => kubernetes::begin_command(world, machine, serial, script),
    }
}

/// How that script has ended, once it has.
pub fn command(
    world: &World,
    machine: &Resource,
    serial: u64,
    script: &dyn Fn() -> String,
) -> Option<Ending> {
    match &world.guests.real {
        Some(real) => real.run(machine, &format!("background-{serial}"), script().as_bytes()),
        None => kubernetes::command(world, machine, serial),
    }
}

fn listener(world: &World, machine: &Resource, port: u16) -> Option<Listener> {
    match &guest(world, machine).filter(|guest| guest.is_up(world.now))?.system {
        System::Plain { .. } => kubernetes::listener(world, machine, port)
            .or_else(|| dcos::listener(world, machine, port)),
        System::CoreOs(node) => node.listener(world, machine, port),
    }
}

/// The machine and port that take a connection, if any does.
pub(super) fn connect<'a>(
    world: &'a World,
    caller: Caller,
    to: SocketAddr,
) -> Option<(&'a Resource, u16)> {
    net::connect(&world.cloud, caller, to, &|machine, port| listener(world, machine, port))
}

/// Connects from a machine to a name, or fails in the words of a Go program.
pub(super) fn dial<'a>(
    world: &'a World,
    from: &str,
    host: &str,
    port: u16,
) -> Result<(&'a Resource, u16), String> {
    let from = interface(world, from).ok_or("dial tcp: connect: network is unreachable")?;
    let address = net::dns::resolve(&world.cloud, Some(from.network()), host);
    let to = SocketAddr::new(address.ok_or_else(|| net::no_such_host(host))?, port);
    connect(world, Caller::Machine(&from), to).ok_or_else(|| net::timeout(to))
}

pub(super) fn interface<'a>(world: &'a World, machine: &str) -> Option<Interface<'a>> {
    Interface::of(&world.cloud, world.cloud.get(machine)?)
}

/// Whether a machine reaches the internet without a proxy, or else the error that it meets.
pub(super) fn reach_internet(world: &World, machine: &str) -> Result<(), String> {
    let leaves = interface(world, machine).is_some_and(|from| from.has_egress(&world.cloud));
    leaves.then_some(()).ok_or_else(|| net::timeout(SocketAddr::new(net::OUTSIDE, 443)))
}

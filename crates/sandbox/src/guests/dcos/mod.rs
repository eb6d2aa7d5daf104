//! DC/OS, as run commands install and upgrade it from a bootstrap node.
//!
//! No shell runs. A machine reads its custom data and the command's parameters, and goes through
//! the script's steps, each of which needs what it would need in Azure.

mod bootstrap;
mod config;
mod ensemble;
mod node;
mod system;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use time::OffsetDateTime;

use self::bootstrap::Served;
use self::node::Node;
use super::Process;
use super::agenda::after;
use super::net::Listener;
use crate::Sandbox;
use crate::arm::{Resource, id};
use crate::table::Table;
use crate::world::World;

/// A script's second line is this and its name.
const HEADING: &str = "# touchpaper dcos ";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Dcos {
    /// By the key of the machine.
    pub hosts: Table<String, Host>,
    /// The names of the machines whose next install or upgrade fails.
    doomed: Vec<String>,
}

/// What a machine has on its disks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Host {
    /// The machine's serial and its OS disk's.
    identity: (u64, u64),
    prepared: bool,
    served: Option<Served>,
    node: Option<Node>,
    runs: Vec<(OffsetDateTime, OffsetDateTime)>,
}

/// What the DC/OS scripts have left on a machine.
#[derive(Clone, Debug, PartialEq)]
pub struct DcosMachine {
    /// The version that it runs or, on a bootstrap node, serves.
    pub version: Option<String>,
    /// The `config.yaml` that this was generated from.
    pub config: Value,
    /// Whether it is a master in a quorum, or an agent that has found one.
    pub is_member: bool,
    /// When each install or upgrade started and ended, failed ones included.
    pub runs: Vec<(OffsetDateTime, OffsetDateTime)>,
}

impl Sandbox {
    /// Makes the next DC/OS install or upgrade fail on a machine of this name, changing nothing.
    pub fn fail_next_dcos_command(&self, machine: &str) {
        self.change(|world| world.guests.dcos.doomed.push(machine.to_ascii_lowercase()));
    }

    /// Every machine that has run an install or an upgrade, by lower-case id.
    pub fn dcos_machines(&self) -> BTreeMap<String, DcosMachine> {
        self.read(|world| {
            let describe = |(key, host): (&String, &Host)| {
                let served = host.served.as_ref().map(|served| &served.build);
                let build = host.node.as_ref().map(|node| &node.build).or(served);
                let machine = DcosMachine {
                    version: build.map(|build| build.version.clone()),
                    config: build.map(|build| build.config.clone()).unwrap_or_default(),
                    is_member: ensemble::is_member(world, key),
                    runs: host.runs.clone(),
                };
                (key.clone(), machine)
            };
            world.guests.dcos.hosts.iter().map(describe).collect()
        })
    }
}

/// A run command's parameters.
struct Environment(BTreeMap<String, String>);

impl Environment {
    fn of(script: &str) -> Self {
        let variable = |line: &str| {
            let (name, value) = line.strip_prefix("export ")?.split_once("='")?;
            Some((name.to_owned(), value.strip_suffix('\'')?.replace(r"'\''", "'")))
        };
        Self(script.lines().skip_while(|line| line.starts_with("#!")).map_while(variable).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn require(&self, name: &str) -> Result<&str, String> {
        self.get(name).ok_or_else(|| format!("{name}: parameter null or not set"))
    }
}

/// One run of a script that changes a machine.
struct Run<'a> {
    world: &'a World,
    machine: &'a Resource,
    key: &'a str,
    environment: Environment,
    /// When the script ends, if it succeeds.
    ends: OffsetDateTime,
}

/// Gives the script's last line, or why it failed.
type Script = fn(&Run, &mut Host) -> Result<String, String>;

/// `None` if the script is some other.
pub(super) fn run_command(world: &mut World, machine: &Resource, text: &str) -> Option<Process> {
    let (key, started) = (id::key(&machine.id), world.now);
    let (script, takes): (Script, Duration) =
        match text.lines().find_map(|line| line.strip_prefix(HEADING))? {
            "bootstrap" => (bootstrap::run, world.times.node_setup * 3),
            "node" => (node::run, world.times.node_setup * 2),
            "check" => {
                let log = ensemble::report(world, &key);
                return Some(Process { started, exit: Some((started, 0)), log });
            }
            _ => return None,
        };
    let identity = (machine.serial, world.running(machine)?.disk);
    let known = world.guests.dcos.hosts.get(&key).filter(|host| host.identity == identity);
    let mut host = known.cloned().unwrap_or(Host { identity, ..Host::default() });
    let ends = after(started, takes);
    let doomed = &mut world.guests.dcos.doomed;
    let outcome = match doomed.iter().position(|name| name == id::name(&key)) {
        Some(index) => Err(format!("The sandbox was told to fail {}.", doomed.remove(index))),
        None => {
            let environment = Environment::of(text);
            script(&Run { world, machine, key: &key, environment, ends }, &mut host)
        }
    };
    let (exit, line) = match outcome {
        Ok(line) => ((ends, 0), line),
        Err(line) => ((after(started, world.times.brief), 1), line),
    };
    host.runs.push((started, exit.0));
    world.guests.dcos.hosts.insert(key, host);
    Some(Process { started, exit: Some(exit), log: line + "\n" })
}

/// Forgets the host under `key`, if it has been deleted or reimaged.
pub(super) fn notice(world: &mut World, key: &str) {
    let Some(host) = world.guests.dcos.hosts.get(key) else { return };
    let is_same = world.cloud.get(key).is_some_and(|machine| {
        let disk = world.running(machine).map_or(host.identity.1, |running| running.disk);
        (machine.serial, disk) == host.identity
    });
    if !is_same {
        world.guests.dcos.hosts.remove(key);
    }
}

pub(super) fn listener(world: &World, machine: &Resource, port: u16) -> Option<Listener> {
    let key = id::key(&machine.id);
    let listens = bootstrap::served_by(world, &key).is_some_and(|served| served.port == port)
        || ensemble::MASTER_PORTS.contains(&port) && ensemble::master(world, &key).is_some();
    listens.then_some(Listener { tls: port == 443, healthy_paths: &[] })
}

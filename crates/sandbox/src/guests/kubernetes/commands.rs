//! The Run Commands that a member is sent. They take turns, and a restart cuts them short.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::orders::Orders;
use super::provision::{Next, Obstacle, Run, Step, require_files, then};
use super::{Host, addons, backup, certificates, dial_own, etcd, update, upgrade};
use crate::arm::{Resource, id};
use crate::guests::{Ending, Process, Turn, cloud_init};
use crate::wire::Json;
use crate::world::World;

const OVERTAKEN: i32 = 75;
const EXIT_LINE: &str = "touchpaper-exit=";

pub(in crate::guests) fn begin_command(
    world: &mut World,
    machine: &Resource,
    serial: u64,
    script: &str,
) {
    let (key, now) = (id::key(&machine.id), world.now);
    let Some(running) = world.running(machine).filter(|_| super::is_up(world, &key)) else {
        return;
    };
    let (orders, identity) =
        (Orders::of_command(world, machine, script), (machine.serial, running.disk));
    let mut process = Process { started: now, exit: None, log: String::new() };
    if orders.is_none() {
        (process.exit, process.log) =
            (Some((now, 127)), "The sandbox does not know this script.".to_owned());
    }
    let holders = ["runCommands", "extensions"].map(|kind| world.cloud.children(&key, kind));
    let present = Vec::from_iter(holders.into_iter().flatten().map(|it| it.serial));
    let host = world
        .guests
        .kubernetes
        .hosts
        .entry(key)
        .or_insert_with(|| Host { identity, ..Host::default() });
    // Deleting a command kills its script.
    host.commands.retain(|run| present.contains(&run.serial));
    let next = orders.is_some().then_some((Step::Command, now));
    host.commands.push(Run { serial, process, orders: orders.unwrap_or_default(), next });
    world.guests.agenda.stir(id::key(id::group_id(&machine.id)), now);
}

pub(in crate::guests) fn command(world: &World, machine: &Resource, serial: u64) -> Option<Ending> {
    let host = world.guests.kubernetes.hosts.get(&id::key(&machine.id))?;
    let mut ending =
        host.commands.iter().find(|run| run.serial == serial)?.process.clone().ending()?;
    if ending.code != Some(0) {
        ending.errors = std::mem::take(&mut ending.output);
    }
    Some(ending)
}

/// The script of a CustomScript extension, if it wraps a command and reports that one's exit code.
fn wrapped(extension: &Resource) -> Option<String> {
    let bytes =
        STANDARD.decode(extension.body.text("/properties/protectedSettings/script")).ok()?;
    cloud_init::inflated(&bytes).filter(|script| script.contains(EXIT_LINE))
}

pub(super) fn begin_by_extension(world: &mut World, key: &str) -> Option<()> {
    let known = &world.guests.kubernetes.hosts.get(key)?.commands;
    let is_new =
        |it: &&Resource| !it.succeeded() && known.iter().all(|run| run.serial != it.serial);
    let new = Vec::from_iter(world.cloud.children(key, "extensions").filter(is_new));
    let (serial, script) = new.iter().find_map(|it| Some((it.serial, wrapped(it)?)))?;
    let machine = world.cloud.get(key)?.clone();
    begin_command(world, &machine, serial, &script);
    Some(())
}

/// How the wrapping script has ended, once it has.
pub(in crate::guests) fn command_by_extension(
    world: &World,
    machine: &Resource,
    serial: u64,
) -> Option<Ending> {
    let ending = command(world, machine, serial)?;
    let mut extensions = world.cloud.children(&machine.id, "extensions");
    let script = wrapped(extensions.find(|it| it.serial == serial)?)?;
    let line = script.rsplit_once(EXIT_LINE)?.1.split('"').next()?;
    let line = line.replace("$status", &ending.code?.to_string());
    let output = format!("{}\n{EXIT_LINE}{line}\n", ending.output);
    Some(Ending { code: Some(0), output, ..ending })
}

pub(super) fn take_turn(world: &mut World, machine: &str, turn: &mut Turn) {
    loop {
        let hosts = &mut world.guests.kubernetes.hosts;
        let waiting =
            hosts.get(machine).and_then(|it| it.commands.iter().position(|run| run.next.is_some()));
        let Some((index, host)) = waiting.and_then(|index| Some((index, hosts.get_mut(machine)?)))
        else {
            return;
        };
        let mut run = host.commands.remove(index);
        let provisioned = run.advance(world, machine, turn);
        let is_over = run.next.is_none();
        if provisioned {
            update::run(world, machine, &run.orders);
        }
        if is_over {
            run.orders = Orders::default();
        }
        let Some(host) = world.guests.kubernetes.hosts.get_mut(machine) else { return };
        host.provisioned |= provisioned;
        host.commands.insert(index, run);
        if !is_over {
            return;
        }
    }
}

pub(super) fn begin(world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let script = orders.order("script");
    let own = format!("/opt/touchpaper/{script}.sh");
    let used = orders.file(&own).lines().filter_map(|line| line.trim().strip_prefix("use "));
    let used = Vec::from_iter(used.map(|name| format!("/opt/touchpaper/{name}.sh")));
    let needed = [own.as_str(), "/opt/touchpaper/dispatch.sh"]
        .into_iter()
        .chain(used.iter().map(String::as_str));
    require_files(orders, &Vec::from_iter(needed))?;

    let sent = orders.order("sent").parse().unwrap_or_default();
    let Some(host) = world.guests.kubernetes.hosts.get_mut(machine) else { return Ok(Next::Cut) };
    if sent < host.newest_command {
        let mut overtaken = Obstacle::fatal("Failed: a later command has run on this machine");
        overtaken.exit_code = OVERTAKEN;
        return Err(overtaken);
    }
    host.newest_command = sent;
    match script {
        "members" if host.provisioned && orders.says_init() => then(Step::AwaitApi),
        "members" if host.provisioned => Ok(Next::Done),
        "members" if host.prepared.as_ref() == Some(&orders.version) => then(Step::Install),
        "members" => then(Step::CheckOutbound),
        "addons" => addons::apply(world, machine, orders).map(|()| Next::Answer(String::new())),
        "upgrade" => upgrade::begin(world, machine, orders),
        "renew" => certificates::renew(world, machine).map(|()| Next::Answer(String::new())),
        "leave" => etcd::keep_only(world, machine, &Vec::from_iter(orders.orders("keep"))),
        "readiness" => readiness(world, machine, orders),
        "snapshot" => backup::snapshot(world, machine, orders),
        "reset" => backup::reset(world, machine, orders),
        _ => Err(Obstacle::fatal("The sandbox does not know this script.")),
    }
}

/// The key of the cluster that the member's kubectl reaches.
pub(super) fn connect(world: &World, machine: &str) -> Result<String, Obstacle> {
    dial_own(world, machine).map(|cluster| cluster.key.clone()).map_err(|error| {
        Obstacle::lasting(
            Duration::from_mins(1),
            format!("Unable to connect to the server: {error}"),
        )
    })
}

fn readiness(world: &World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let cluster = super::join::standing(world, &connect(world, machine)?)?;
    let mark = |name| match cluster.nodes.get(name) {
        None => '-',
        Some(node) if cluster.is_ready(world, node) => '.',
        Some(node) => {
            let minutes = (world.now - node.silent_since.unwrap_or(node.joined)).whole_minutes();
            u32::try_from(minutes).ok().and_then(|it| char::from_digit(it, 10)).unwrap_or('x')
        }
    };
    Ok(Next::Answer(orders.orders("node").map(mark).collect()))
}

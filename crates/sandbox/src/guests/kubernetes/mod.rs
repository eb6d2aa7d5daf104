//! Kubernetes, as kubeadm makes it on machines that a script extension provisions.
//!
//! No shell runs. A machine reads the files that its custom data and its extension carry, and goes
//! through the scripts' steps, each of which needs what it would need in Azure.

mod addons;
mod api;
mod authorities;
mod backup;
mod balancer;
mod census;
mod certificates;
mod cloud_provider;
mod cluster;
mod commands;
mod controller;
mod counts;
mod description;
pub(super) mod downloads;
mod drain;
mod etcd;
mod flags;
mod identity;
mod init;
mod join;
mod kms;
mod names;
mod orders;
mod pods;
mod provision;
mod stamp;
mod sysctl;
mod tags;
mod update;
mod upgrade;
mod validation;
mod workloads;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

pub(crate) use self::balancer::is_the_controllers;
use self::cluster::Cluster;
pub(super) use self::commands::{begin_command, command, command_by_extension};
pub use self::counts::NodeCount;
pub(super) use self::counts::count_nodes;
pub(crate) use self::description::describe;
pub(super) use self::drain::write;
use self::provision::Run;
use super::kube::{self, Server};
use super::net::Listener;
use super::{Process, Turn, in_group, machine, net, pki};
use crate::Sandbox;
use crate::arm::{Resource, id};
use crate::table::{Table, Tables};
use crate::world::World;

const ETCD_PEER_PORT: u16 = 2380;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Kubernetes {
    /// By the key of the machine.
    hosts: Table<String, Host>,
    /// By the key of the first member's resource group, a slash and a number.
    clusters: Table<String, Cluster>,
    /// By the key of the resource group, which it outlives.
    inits: Table<String, u32>,
    /// What befalls the next member that etcd promotes.
    #[serde(default)]
    join_fault: Option<etcd::JoinFault>,
    #[serde(default)]
    fails_next_upgrade: bool,
    #[serde(skip)]
    counts: counts::Counts,
}

impl Kubernetes {
    pub fn tables(&mut self) -> Tables<'_> {
        vec![
            ("kubernetes hosts", &mut self.hosts),
            ("kubernetes clusters", &mut self.clusters),
            ("kubeadm inits", &mut self.inits),
        ]
    }
}

/// What a machine has on its disks.
#[derive(Default, Serialize, Deserialize)]
struct Host {
    /// The machine's serial and its OS disk's.
    identity: (u64, u64),
    /// Noted on etcd's disk, which a reimage keeps.
    has_served: bool,
    provisioned: bool,
    membership: Option<Membership>,
    /// kubeadm made it a member but did not finish, so the next run resets it.
    #[serde(default)]
    has_unfinished_join: bool,
    run: Option<Run>,
    /// The release whose programs it has, before it is provisioned.
    #[serde(default)]
    prepared: Option<String>,
    /// Run Commands, in the order in which they take the machine's lock.
    #[serde(default)]
    commands: Vec<Run>,
    #[serde(default)]
    newest_command: i64,
    /// On etcd's disk, for the next `kubeadm init`.
    #[serde(default)]
    snapshot: Option<String>,
    #[serde(default)]
    off_since: Option<OffsetDateTime>,
    /// Its kubelet does not start.
    #[serde(default)]
    has_expired_kubelet: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Membership {
    cluster: String,
    node: String,
    /// The API's `host:port`, as the machine's kubeconfigs have it.
    endpoint: String,
    /// The address that it has put on its loopback interface.
    own_address: Option<String>,
}

impl Sandbox {
    /// How many clusters `kubeadm init` has ever started in each resource group, by lower-case id.
    pub fn kubeadm_inits(&self) -> BTreeMap<String, u32> {
        self.read(|world| world.guests.kubernetes.inits.clone())
    }
}

/// Follows a change to the resource under `key`, if it is or was a host.
pub(super) fn notice(world: &mut World, key: &str) {
    let Some(host) = world.guests.kubernetes.hosts.get(key) else { return };
    world.guests.kubernetes.counts.is_stale = true;
    let Some(machine) = world.cloud.get(key).filter(|it| it.serial == host.identity.0) else {
        world.guests.kubernetes.hosts.remove(key);
        return forget_clusters_without_members(world, id::group_id(key));
    };
    let disk = world.running(machine).map_or(host.identity.1, |running| running.disk);
    let (is_on, serial) = (world.running(machine).is_some(), machine.serial);
    if disk == host.identity.1 {
        certificates::note_power(world, key, is_on);
    } else {
        let identity = (serial, disk);
        let reimaged = Host { identity, has_served: host.has_served, ..Host::default() };
        world.guests.kubernetes.hosts.insert(key.to_owned(), reimaged);
    }
}

fn forget_clusters_without_members(world: &mut World, group: &str) {
    let Kubernetes { hosts, clusters, .. } = &mut world.guests.kubernetes;
    let is_gone = |cluster: &Cluster| cluster.members.keys().all(|it| !hosts.contains_key(it));
    let gone = in_group(clusters, group).filter(|(_, cluster)| is_gone(cluster));
    for key in Vec::from_iter(gone.map(|(key, _)| key.clone())) {
        clusters.remove(&key);
    }
}

pub(super) fn take_turn(world: &mut World, turn: &mut Turn) {
    for machine in keys_in(&world.guests.machines, &turn.group) {
        if is_up(world, &machine) {
            provision::take_turn(world, &machine, turn);
            commands::take_turn(world, &machine, turn);
        }
    }
    for key in keys_in(&world.guests.kubernetes.clusters, &turn.group) {
        change_cluster(world, &key, |world, it| cloud_provider::take_turn(world, it, turn));
    }
}

/// Changes a cluster, if it exists, and lets its workloads react.
fn change_cluster<T>(
    world: &mut World,
    key: &str,
    change: impl FnOnce(&mut World, &mut Cluster) -> T,
) -> Option<T> {
    let mut cluster = world.guests.kubernetes.clusters.remove(key)?;
    let result = change(world, &mut cluster);
    cluster.replace_pods(world);
    world.guests.kubernetes.clusters.insert(key.to_owned(), cluster);
    world.guests.kubernetes.counts.is_stale = true;
    Some(result)
}

fn keys_in<T>(all: &BTreeMap<String, T>, group: &str) -> Vec<String> {
    in_group(all, group).map(|(key, _)| key.clone()).collect()
}

fn is_up(world: &World, machine: &str) -> bool {
    world.guests.machines.get(machine).is_some_and(|guest| guest.is_up(world.now))
}

fn membership<'a>(world: &'a World, machine: &str) -> Option<&'a Membership> {
    world.guests.kubernetes.hosts.get(machine)?.membership.as_ref()
}

/// The program of an extension that provisions the machine, once it has started.
pub(super) fn extension(
    world: &World,
    machine: &Resource,
    extension: &Resource,
) -> Option<Process> {
    world.guests.kubernetes.hosts.get(&id::key(&machine.id))?.run.as_ref()?.process(extension)
}

/// `None` if the script is none of those that ask a Kubernetes cluster.
pub(super) fn run_command(world: &mut World, machine: &Resource, script: &str) -> Option<Process> {
    drain::run_command(world, machine, script)
        .or_else(|| census::run_command(world, machine, script))
}

/// The cluster whose API this machine serves.
fn served<'a>(world: &'a World, machine: &str) -> Option<&'a Cluster> {
    let cluster = world.guests.kubernetes.clusters.get(&membership(world, machine)?.cluster)?;
    (cluster.live_members(world).any(|it| it == machine) && cluster.has_quorum(world))
        .then_some(cluster)
}

pub(super) fn server<'a>(world: &'a World, machine: &Resource) -> Option<&'a dyn Server> {
    Some(served(world, &id::key(&machine.id))?)
}

pub(super) fn listener(world: &World, machine: &Resource, port: u16) -> Option<Listener> {
    let listener = match port {
        kube::PORT => kube::LISTENER,
        ETCD_PEER_PORT => Listener { tls: true, healthy_paths: &[] },
        _ => return None,
    };
    server(world, machine).map(|_| listener)
}

fn split_endpoint(endpoint: &str) -> (&str, u16) {
    let parts = endpoint.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    parts.unwrap_or((endpoint, kube::PORT))
}

/// The cluster that answers a machine at an endpoint, whichever that is.
fn dial<'a>(world: &'a World, from: &str, endpoint: &str) -> Result<&'a Cluster, String> {
    let (host, port) = split_endpoint(endpoint);
    let refused = || format!("dial tcp {endpoint}: connect: connection refused");
    if membership(world, from).is_some_and(|it| it.own_address.as_deref() == Some(host)) {
        return served(world, from).filter(|_| port == kube::PORT).ok_or_else(refused);
    }
    let (target, port) = machine::dial(world, from, host, port)?;
    served(world, &id::key(&target.id)).filter(|_| port == kube::PORT).ok_or_else(refused)
}

/// The same, for a client that trusts only `authority`.
fn dial_securely<'a>(
    world: &'a World,
    from: &str,
    endpoint: &str,
    authority: &str,
) -> Result<&'a Cluster, String> {
    let cluster = dial(world, from, endpoint)?;
    let (name, _) = split_endpoint(endpoint);
    pki::verify_server(&cluster.serving.certificate, authority, name, world.now)
        .map_err(|error| format!("tls: failed to verify certificate: {error}"))?;
    Ok(cluster)
}

/// The cluster that a node's own kubeconfig leads to.
fn dial_own<'a>(world: &'a World, from: &str) -> Result<&'a Cluster, String> {
    let membership = membership(world, from).ok_or("no configuration has been provided")?;
    let own = world.guests.kubernetes.clusters.get(&membership.cluster);
    dial_securely(world, from, &membership.endpoint, own.map_or("", |it| it.client_authorities()))
}

/// Whether one machine reaches etcd on another.
fn reach_peer(world: &World, from: &str, peer: &str) -> Result<(), String> {
    let address = machine::interface(world, peer).map_or(net::OUTSIDE, |peer| peer.address);
    machine::dial(world, from, &address.to_string(), ETCD_PEER_PORT).map(drop)
}

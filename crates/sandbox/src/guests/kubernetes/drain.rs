//! What takes a node out of service: through the API, or by the script that does so from within.

use serde_json::Value;

use super::cluster::Cluster;
use super::pods::Pod;
use super::{census, change_cluster, membership};
use crate::Sandbox;
use crate::arm::{Resource, id};
use crate::guests::Process;
use crate::guests::kube::{self, failure};
use crate::guests::kube_writes::{Write, not_served, success};
use crate::wire::{Json, Response};
use crate::world::World;

const MARK: &str = "# touchpaper kubernetes nodes";
const PROTECTED: &str = "Cannot evict pod as it would violate the pod's disruption budget.";

impl Sandbox {
    /// Every Kubernetes node's name, and whether it is cordoned.
    pub fn kubernetes_nodes(&self) -> std::collections::BTreeMap<String, bool> {
        self.read(|world| {
            let nodes =
                world.guests.kubernetes.clusters.values().flat_map(|cluster| &cluster.nodes);
            nodes.map(|(name, node)| (name.clone(), node.unschedulable)).collect()
        })
    }
}

impl Cluster {
    pub(super) fn show_leases(&self, world: &World) -> Vec<Value> {
        let renewed = |node: &super::cluster::Node| {
            if self.hears_from(world, &node.machine) { world.now } else { node.joined }
        };
        self.nodes.iter().map(|(name, node)| kube::lease(name, renewed(node))).collect()
    }

    fn cordon(&mut self, name: &str, cordoned: bool) {
        if let Some(node) = self.nodes.get_mut(name) {
            node.unschedulable = cordoned;
        }
    }
}

/// `None` if the machine is no Kubernetes node.
pub(in crate::guests) fn write(
    world: &mut World,
    machine: &str,
    write: &Write,
) -> Option<Response> {
    let key = membership(world, machine)?.cluster.clone();
    change_cluster(world, &key, |world, cluster| carry_out(world, cluster, write))
}

fn carry_out(world: &World, cluster: &mut Cluster, write: &Write) -> Response {
    let (name, body) = (write.object.text("/metadata/name"), &write.body);
    match (write.action.as_str(), body.at("/spec/unschedulable").as_bool()) {
        ("PATCH nodes", Some(cordoned)) => {
            cluster.cordon(name, cordoned);
            success(200)
        }
        ("DELETE nodes", _) => {
            cluster.nodes.remove(name);
            success(200)
        }
        ("POST pods/eviction", _) if body.text("/metadata/name") != name => {
            failure(400, "BadRequest", "name in URL does not match name in Eviction object")
        }
        ("POST pods/eviction", _) if cluster.evict(world, name) => success(201),
        ("POST pods/eviction", _) => failure(429, "TooManyRequests", PROTECTED),
        _ => not_served(),
    }
}

/// `None` if the script is some other.
pub(super) fn run_command(world: &mut World, machine: &Resource, script: &str) -> Option<Process> {
    script.lines().find(|line| *line == MARK)?;
    let arguments =
        script.lines().find_map(|line| line.strip_prefix("set -- '")?.strip_suffix('\''))?;
    let [verb, first, second] = Vec::from_iter(arguments.split("' '"))[..] else { return None };
    let key = census::connect(world, &id::key(&machine.id), census::ADMIN).map(|it| it.key.clone());
    let troubles = match key {
        Ok(key) => change_cluster(world, &key, |world, it| run(world, it, verb, first, second))??,
        Err(error) => vec![error],
    };
    let log = if troubles.is_empty() { "finished".to_owned() } else { troubles.join("\n") };
    Some(Process { started: world.now, exit: Some((world.now, 0)), log: log + "\n" })
}

/// Gives what is in the way.
fn run(
    world: &World,
    cluster: &mut Cluster,
    verb: &str,
    first: &str,
    second: &str,
) -> Option<Vec<String>> {
    let (names, now) = (Vec::from_iter(first.split_whitespace()), world.now);
    if verb == "heartbeats" {
        let leases = cluster.show_leases(world);
        let silent = leases
            .iter()
            .filter(|lease| lease.text("/spec/renewTime").get(..19) < second.get(..19));
        let silent = silent.map(|lease| lease.text("/metadata/name").to_owned());
        return Some(
            silent.filter(|node| names.iter().any(|start| node.starts_with(start))).collect(),
        );
    }
    if verb == "remove-nodes" {
        cluster.nodes.retain(|name, _| !names.contains(&name.as_str()));
        return Some(Vec::new());
    }
    (verb == "drain").then_some(())?;
    second.split_whitespace().for_each(|node| cluster.cordon(node, false));
    names.iter().for_each(|node| cluster.cordon(node, true));
    let reports =
        |name| cluster.nodes.get(name).is_some_and(|it| cluster.hears_from(world, &it.machine));
    let names = Vec::from_iter(names.into_iter().filter(|name| reports(*name)));
    let is_there = |pod: &Pod| names.contains(&pod.node.as_str()) && pod.is_running(now);
    let pods = Vec::from_iter(
        cluster.pods.iter().filter(|(_, pod)| is_there(pod)).map(|(name, _)| name.clone()),
    );
    let evict = |name: String| match cluster.evict(world, &name) {
        true => {
            format!("error when waiting for pod {name:?} to terminate: global timeout reached: 10s")
        }
        false => format!(
            "error when evicting pods/{name:?} -n \"default\" (will retry after 5s): {PROTECTED}"
        ),
    };
    Some(pods.into_iter().map(evict).collect())
}

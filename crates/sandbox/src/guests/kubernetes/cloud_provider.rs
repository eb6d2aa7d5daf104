//! What Azure's node manager and a running cloud controller do for each new node.
//!
//! A controller that has started may still lack rights or settings. A real cluster is ready all the
//! same, and its Services get no address. Here the controller makes no load balancer, and
//! [`Sandbox::cloud_provider_errors`] says why.

use super::cluster::{Cluster, Node};
use super::identity::Session;
use super::{balancer, controller, tags};
use crate::Sandbox;
use crate::arm::id;
use crate::guests::Turn;
use crate::guests::agenda::after;
use crate::guests::json::Fields;
use crate::wire::Json;
use crate::world::World;

impl Sandbox {
    /// What keeps each Kubernetes cluster's running cloud controller from serving a Service.
    pub fn cloud_provider_errors(&self) -> Vec<String> {
        self.read(|world| {
            let clusters = world.guests.kubernetes.clusters.values();
            clusters.filter_map(|cluster| cluster.provider_error.clone()).collect()
        })
    }
}

pub(super) fn take_turn(world: &mut World, cluster: &mut Cluster, turn: &mut Turn) {
    let silent =
        Vec::from_iter(cluster.nodes.values().map(|it| !cluster.hears_from(world, &it.machine)));
    for (node, is_silent) in cluster.nodes.values_mut().zip(silent) {
        node.silent_since = is_silent.then(|| node.silent_since.unwrap_or(world.now));
    }
    let leader = controller::take_turn(world, cluster, turn);
    if !cluster.has_quorum(world) {
        return;
    }
    let is_due = |node: &Node, turn: &mut Turn| {
        // The node manager needs only the metadata service, which a stamp lacks.
        let has_metadata = world.stamp_of(world.cloud.region(&node.machine)).is_none();
        !node.balanced
            && (node.initialised || has_metadata && cluster.addons.of(node).node_manager)
            && cluster.hears_from(world, &node.machine)
            && turn.has_reached(after(node.joined, world.times.node_ready))
    };
    let due = cluster.nodes.iter().filter(|(_, node)| is_due(node, turn));
    let due = Vec::from_iter(due.map(|(name, _)| name.clone()));
    for name in &due {
        cluster.nodes.entry(name.clone()).and_modify(|node| node.initialised = true);
    }
    let (Some(leader), Some(name)) = (leader, cluster.addons.cloud_controller.clone()) else {
        return;
    };
    if tags::restore(world, cluster, &leader, &name).is_err() {
        turn.retry();
    }
    let has_lost_some = cluster.nodes.values().any(|node| world.cloud.get(&node.machine).is_none());
    if due.is_empty() && !has_lost_some {
        return;
    }
    let checked = check(world, cluster, &leader, &due);
    cluster.provider_error = checked.as_ref().err().cloned();
    if checked.and_then(|session| balance(world, cluster, &session, &name, &due)).is_err() {
        turn.retry();
    }
}

/// Signs in, drops the nodes whose machines are gone, and checks what the new ones need.
fn check(
    world: &mut World,
    cluster: &mut Cluster,
    leader: &str,
    due: &[String],
) -> Result<Session, String> {
    let session = cluster.sign_in(world, leader)?;
    let group = session.group("/resourceGroup");
    if !id::within(leader, &group) {
        return Err(format!("instance not found in {group}"));
    }
    cluster.nodes.retain(|_, node| world.cloud.get(&node.machine).is_some());
    if !due.is_empty() {
        check_rights(world, &session)?;
    }
    let is_lost = |name: &&String| {
        let own = cluster.nodes.get(*name).filter(|node| id::within(&node.machine, &group));
        own.is_some_and(|node| !can_find(&session, name, &node.machine))
    };
    match due.iter().find(is_lost) {
        Some(name) => Err(format!("instance not found: {name}")),
        None => Ok(session),
    }
}

fn balance(
    world: &mut World,
    cluster: &mut Cluster,
    session: &Session,
    cluster_name: &str,
    due: &[String],
) -> Result<(), String> {
    let group = session.group("/resourceGroup");
    for name in due {
        let Some(node) = cluster.nodes.get_mut(name) else { continue };
        node.balanced = !id::within(&node.machine, &group)
            || cluster.members.contains_key(&node.machine)
            || balancer::add(world, session, cluster_name, &node.machine)?;
    }
    Ok(())
}

/// A single machine is looked up by its node's name, and an instance only with `vmType` vmss.
fn can_find(session: &Session, name: &str, machine: &str) -> bool {
    match balancer::scale_set(machine) {
        Some(_) => session.config.text_or("/vmType", "vmss").eq_ignore_ascii_case("vmss"),
        None => id::name(machine) == name,
    }
}

/// Everything that `azure.json` names must be there, and the controller's to use.
fn check_rights(world: &mut World, session: &Session) -> Result<(), String> {
    let Session { config, client, object_id } = session;
    let named = |group, kind, name| session.network_id(group, kind, config.text(name));
    let security =
        named("/securityGroupResourceGroup", "networkSecurityGroups", "/securityGroupName");
    let routes = named("/routeTableResourceGroup", "routeTables", "/routeTableName");
    let (group, subnet) = (session.group("/resourceGroup"), session.subnet());
    let routes = config.given("/routeTableName").then_some(&routes);
    for resource in [&security, &subnet].into_iter().chain(routes) {
        client.get(world, resource)?;
    }
    let needs = [
        ("Microsoft.Compute/virtualMachines/read", &group),
        ("Microsoft.Compute/virtualMachineScaleSets/write", &group),
        ("Microsoft.Network/loadBalancers/write", &group),
        ("Microsoft.Network/publicIPAddresses/write", &group),
        ("Microsoft.Network/networkSecurityGroups/write", &security),
        ("Microsoft.Network/virtualNetworks/subnets/join/action", &subnet),
    ];
    match needs.into_iter().find(|(action, scope)| !world.may(object_id, action, scope)) {
        Some((action, scope)) => Err(format!("AuthorizationFailed: {action} over {scope}")),
        None => Ok(()),
    }
}

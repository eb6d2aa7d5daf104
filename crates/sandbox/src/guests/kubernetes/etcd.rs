//! How a machine leaves etcd, and what becomes of a join that ends after etcd has made it a voter.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::orders::Orders;
use super::provision::{Next, Obstacle};
use super::{membership, served};
use crate::Sandbox;
use crate::arm::{Resource, id};
use crate::wire::Json;
use crate::world::World;

const LEAVING_TIME: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum JoinFault {
    Failure,
    PowerCut,
}

impl Sandbox {
    /// Makes `kubeadm join` fail on the next member that etcd promotes.
    pub fn fail_next_member_join(&self) {
        self.change(|world| world.guests.kubernetes.join_fault = Some(JoinFault::Failure));
    }

    /// Restarts the next member that etcd promotes. Its etcd comes back, but its script does not.
    pub fn cut_next_member_join(&self) {
        self.change(|world| world.guests.kubernetes.join_fault = Some(JoinFault::PowerCut));
    }

    /// For each cluster, how many of etcd's voters are running, and how many it lists.
    pub fn etcd_voters(&self) -> Vec<(usize, usize)> {
        self.read(|world| {
            let clusters = world.guests.kubernetes.clusters.values();
            clusters.map(|it| (it.live_members(world).count(), it.members.len())).collect()
        })
    }
}

/// Gives `next`, unless a fault was planted for the member that has just been promoted.
pub(super) fn after_promotion(
    world: &mut World,
    machine: &str,
    orders: &Orders,
    next: Next,
) -> Result<Next, Obstacle> {
    let kubernetes = &mut world.guests.kubernetes;
    let (Some(fault), Some(host)) =
        (kubernetes.join_fault.take(), kubernetes.hosts.get_mut(machine))
    else {
        return Ok(next);
    };
    host.has_unfinished_join = true;
    if matches!(fault, JoinFault::PowerCut) {
        return Ok(Next::Cut);
    }
    let warning = leave(world, machine, orders).map_or_else(|why| why + "\n", |()| String::new());
    Err(Obstacle::fatal(format!(
        "{warning}error: error execution phase kubelet-wait-bootstrap: timed out waiting for the condition"
    )))
}

/// `kubeadm reset`, which stops the machine's etcd whether or not the others still count it.
pub(super) fn undo_join(world: &mut World, machine: &str, orders: &Orders) -> Result<(), Obstacle> {
    if !world.guests.kubernetes.hosts.get(machine).is_some_and(|it| it.has_unfinished_join) {
        return Ok(());
    }
    leave(world, machine, orders).map_err(|why| {
        let failed = "etcd did not confirm that this machine has left it, so nothing was reset.";
        Obstacle::lasting(LEAVING_TIME, format!("{why}\nFailed: {failed}"))
    })?;
    if let Some(host) = world.guests.kubernetes.hosts.get_mut(machine) {
        (host.membership, host.has_unfinished_join) = (None, false);
    }
    Ok(())
}

/// Scripts that lack `etcd.sh` rely on kubeadm, which removes nobody while the API is slow.
fn leave(world: &mut World, machine: &str, orders: &Orders) -> Result<(), String> {
    let cluster = membership(world, machine).map(|it| it.cluster.clone());
    match cluster.filter(|_| !orders.file("/opt/touchpaper/etcd.sh").is_empty()) {
        Some(cluster) => remove(world, &cluster, machine),
        None => Ok(()),
    }
}

/// etcd needs a quorum to remove a member, and refuses if the rest would have none.
fn remove(world: &mut World, key: &str, machine: &str) -> Result<(), String> {
    let cluster = world.guests.kubernetes.clusters.get(key).filter(|it| it.has_quorum(world));
    let cluster = cluster.ok_or("etcdserver: no leader")?;
    let rest = cluster.members.keys().filter(|it| *it != machine).count();
    if cluster.live_members(world).filter(|it| *it != machine).count() <= rest / 2 {
        return Err("etcdserver: unhealthy cluster".to_owned());
    }
    if let Some(cluster) = world.guests.kubernetes.clusters.get_mut(key) {
        cluster.members.remove(machine);
        cluster.learner.take_if(|it| it == machine);
    }
    Ok(())
}

/// Removes each member whose machine has none of these names.
pub(super) fn keep_only(
    world: &mut World,
    machine: &str,
    names: &[&str],
) -> Result<Next, Obstacle> {
    let refused = |why: String| {
        let failed = "etcd did not confirm that the members have left it.";
        Obstacle::lasting(Duration::from_mins(2), format!("{why}\nFailed: {failed}"))
    };
    let cluster =
        served(world, machine).ok_or_else(|| refused("etcdserver: no leader".to_owned()))?;
    let is_kept = |key: &&String| {
        let computer = |it: &Resource| id::key(it.body.text("/properties/osProfile/computerName"));
        world.cloud.get(key).is_some_and(|it| names.contains(&computer(it).as_str()))
    };
    let others = cluster.members.keys().chain(&cluster.learner).filter(|it| !is_kept(it));
    let (key, others) = (cluster.key.clone(), Vec::from_iter(others.cloned()));
    others.iter().try_for_each(|other| remove(world, &key, other)).map_err(refused)?;
    Ok(Next::Answer(String::new()))
}

//! An OpenShift cluster, from its bootstrap machine's first API to its operators.

mod api;
mod ingress;
mod kubelets;
mod machine_api;
mod node;
mod operators;
mod plan;
mod premises;
mod users;
mod volumes;
mod workers;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

pub(super) use self::machine_api::write;
use self::node::Role;
pub(super) use self::node::{Node, is_core_os};
use self::operators::Problems;
use self::plan::Plan;
use super::agenda::after;
use super::client::Client;
use super::machine::{self, System};
use super::{Turn, in_group};
use crate::Sandbox;
use crate::world::World;

#[derive(Serialize, Deserialize)]
pub(super) struct Cluster {
    plan: Plan,
    group: String,
    /// When the bootstrap machine began to serve.
    started: OffsetDateTime,
    stage: Stage,
    workers: Vec<workers::Worker>,
    #[serde(default)]
    kubelets: kubelets::Kubelets,
    #[serde(default)]
    classes: volumes::Classes,
    #[serde(default)]
    users: users::Users,
    /// The address that `*.apps` was last given in every zone.
    published: Option<String>,
    problems: Problems,
    /// When the operators are available, provided that no problem comes up.
    available: Option<OffsetDateTime>,
    /// When they first were.
    installed: Option<OffsetDateTime>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    /// The bootstrap machine serves the API and waits for the control plane.
    Bootstrapping,
    /// The control plane serves, but the bootstrap machine is still a member of etcd.
    HandingOver {
        until: OffsetDateTime,
    },
    Standing {
        since: OffsetDateTime,
    },
    /// The bootstrap machine went while etcd still counted on it.
    QuorumLost,
}

/// A node that has joined.
struct Member<'a> {
    key: &'a str,
    role: Role,
    joined: OffsetDateTime,
    up: bool,
}

pub(super) fn take_turn(world: &mut World, turn: &mut Turn) {
    let Some(mut cluster) = world.guests.openshift.remove(&turn.group) else { return };
    if cluster.members(world).all(|member| member.role == Role::Worker) {
        world.guests.agenda.stop_watching(&turn.group);
        return;
    }
    cluster.bootstrap(world, turn);
    cluster.follow_kubelets(world);
    if cluster.has_control_plane(world) {
        cluster.operate(world, turn);
    } else {
        cluster.available = None;
    }
    world.guests.openshift.insert(turn.group.clone(), cluster);
}

impl Sandbox {
    /// Lets the OpenShift cluster of this name act on Azure.
    fn as_cluster<T>(
        &self,
        name: &str,
        act: impl FnOnce(&mut World, &Cluster) -> Result<T, String>,
    ) -> Result<T, String> {
        self.change(|world| {
            let mut clusters = world.guests.openshift.iter();
            let found = clusters.find(|(_, it)| it.plan.domain.starts_with(&format!("{name}.")));
            let group = found.map(|(group, _)| group.clone()).unwrap_or_default();
            let cluster = world.guests.openshift.remove(&group).ok_or("no such cluster")?;
            let result = act(world, &cluster);
            world.guests.openshift.insert(group, cluster);
            result
        })
    }
}

impl Cluster {
    fn new(plan: Plan, group: String, started: OffsetDateTime) -> Self {
        Self {
            plan,
            group,
            started,
            stage: Stage::Bootstrapping,
            workers: Vec::new(),
            kubelets: kubelets::Kubelets::default(),
            classes: volumes::Classes::default(),
            users: users::Users::default(),
            published: None,
            problems: Problems::default(),
            available: None,
            installed: None,
        }
    }

    fn members<'a>(&self, world: &'a World) -> impl Iterator<Item = Member<'a>> + use<'a> {
        in_group(&world.guests.machines, &self.group).filter_map(|(key, guest)| {
            let System::CoreOs(node) = &guest.system else { return None };
            let (role, joined) = node.membership()?;
            Some(Member { key, role, joined, up: guest.is_up(world.now) })
        })
    }

    fn live<'a>(&self, world: &'a World, role: Role) -> impl Iterator<Item = Member<'a>> + use<'a> {
        self.members(world).filter(move |member| member.up && member.role == role)
    }

    fn has_control_plane(&self, world: &World) -> bool {
        matches!(self.stage, Stage::HandingOver { .. } | Stage::Standing { .. })
            && self.live(world, Role::Master).count() > self.plan.masters.len() / 2
    }

    fn bootstrap(&mut self, world: &World, turn: &mut Turn) {
        let times = &world.times;
        let has_bootstrap = self.live(world, Role::Bootstrap).next().is_some();
        if self.stage == Stage::Bootstrapping && has_bootstrap {
            let joined: Vec<_> = self.live(world, Role::Master).map(|it| it.joined).collect();
            // The stage's time runs from when machines that began together are provisioned.
            let provisioned = after(self.started, times.machines * 5 / 8);
            let from = joined.iter().copied().fold(provisioned, OffsetDateTime::max);
            let complete = after(from, times.bootstrap.saturating_sub(times.settling));
            if joined.len() >= self.plan.masters.len() && turn.has_reached(complete) {
                self.stage = Stage::HandingOver { until: after(world.now, times.settling) };
            }
        }
        if let Stage::HandingOver { until } = self.stage {
            if turn.has_reached(until) {
                self.stage = Stage::Standing { since: until };
            } else if !has_bootstrap {
                self.stage = Stage::QuorumLost;
            }
        }
    }

    /// Signs in with the credential of the operator in `namespace`, from a control plane machine.
    fn sign_in(&self, world: &mut World, namespace: &str) -> Result<Client, String> {
        let credential = self.plan.credential(namespace)?;
        if let Some(master) = self.live(world, Role::Master).next().filter(|_| !self.plan.proxied) {
            machine::reach_internet(world, master.key)?;
        }
        Client::sign_in(world, self.plan.cloud("/location"), credential)
    }
}

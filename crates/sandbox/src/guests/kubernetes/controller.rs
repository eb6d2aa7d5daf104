//! The cloud controller's pods and their leader election.
//!
//! A controller first takes the Lease, and then signs in and reads Azure's zones. If that fails it
//! exits without giving the Lease up, and the next one takes it under a new identity.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::addons::Addons;
use super::cluster::{Cluster, Node};
use super::identity::Session;
use super::stamp;
use crate::guests::Turn;
use crate::guests::agenda::after;
use crate::wire::{self, Json};
use crate::world::World;

pub(super) const NAME: &str = "cloud-controller-manager";
const LEASE_SECONDS: i64 = 15;

/// One process's time as the leader.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Term {
    /// The name of its member's node.
    node: String,
    /// How many leaders came before it.
    transitions: usize,
    began: OffsetDateTime,
    ended: Option<OffsetDateTime>,
    /// The end of its log, if it could not start.
    failure: Option<String>,
}

/// Replaces a leader that has ended, and gives the machine of the one that runs.
pub(super) fn take_turn(
    world: &mut World,
    cluster: &mut Cluster,
    turn: &mut Turn,
) -> Option<String> {
    cluster.addons.cloud_controller.as_ref()?;
    cluster.term = cluster.last_term();
    let has_quorum = cluster.has_quorum(world);
    let running = cluster.term.as_ref().filter(|term| term.ended.is_none());
    let leader = running.and_then(|term| cluster.nodes.get(&term.node)).map(|it| &it.machine);
    if let Some(leader) = leader.filter(|it| has_quorum && cluster.hears_from(world, it))
        && cluster.members.contains_key(leader)
    {
        return Some(leader.clone());
    }
    let mut transitions = 0;
    if let Some(term) = &mut cluster.term {
        let expires = *term.ended.get_or_insert(world.now) + time::Duration::seconds(LEASE_SECONDS);
        turn.has_reached(expires).then_some(())?;
        transitions = term.transitions + 1;
    }
    let candidates = Vec::from_iter(cluster.member_nodes().filter(|(_, node)| {
        has_quorum
            && cluster.hears_from(world, &node.machine)
            && turn.has_reached(after(node.joined, world.times.node_ready))
    }));
    let (name, node) = candidates.get(transitions.checked_rem(candidates.len())?)?;
    let machine = node.machine.clone();
    let failure = cluster.addons.controller_refusal.clone().or_else(|| {
        let error = start(world, cluster, &machine).err()?;
        Some(format!(
            "\"Cloud provider azure could not be initialized\" \
             err=\"could not init cloud provider azure: list zones: {error}\""
        ))
    });
    let ended = failure.is_some().then_some(world.now);
    cluster.term =
        Some(Term { node: (*name).clone(), transitions, began: world.now, ended, failure });
    if ended.is_some() {
        turn.retry();
    }
    ended.is_none().then_some(machine)
}

/// Any role anywhere in the subscription is enough for this.
fn start(world: &mut World, cluster: &Cluster, machine: &str) -> Result<(), String> {
    let Session { config, client, .. } = cluster.sign_in(world, machine)?;
    let subscription = config.text("/subscriptionId");
    client.get(world, &format!("/subscriptions/{subscription}/providers/Microsoft.Compute"))?;
    Ok(())
}

impl Cluster {
    pub(super) fn sign_in(&self, world: &mut World, member: &str) -> Result<Session, String> {
        let Addons { controller_environment: environment, controller_mounts, .. } = &self.addons;
        let is_told = environment == stamp::ENVIRONMENT && controller_mounts.contains(environment);
        if !is_told && world.stamp_of(world.cloud.region(member)).is_some() {
            return Err("could not read the file that AZURE_ENVIRONMENT_FILEPATH names".to_owned());
        }
        let own = self.members.get(member);
        let azure_json = own.map_or("", |it| &it.azure_json);
        let path = super::identity::certificate_path(azure_json);
        let seen = own.filter(|_| controller_mounts.contains(&path));
        Session::open(world, member, azure_json, seen.map_or("", |it| &it.client_certificate))
    }

    /// Ends the term of this node's controller, if it is the leader.
    pub(super) fn stop_controller(&mut self, node: &str, now: OffsetDateTime) {
        self.term = self.last_term();
        if let Some(term) = self.term.as_mut().filter(|term| term.node == node) {
            term.ended.get_or_insert(now);
            self.provider_error = None;
        }
    }

    fn member_nodes(&self) -> impl Iterator<Item = (&String, &Node)> {
        self.nodes.iter().filter(|(_, node)| self.members.contains_key(&node.machine))
    }

    /// Older state has no term. In it, only a working controller has ever balanced a node.
    fn last_term(&self) -> Option<Term> {
        self.term.clone().or_else(|| {
            let (name, node) = self.member_nodes().find(|(_, node)| node.balanced)?;
            let began = node.joined;
            Some(Term { node: name.clone(), transitions: 0, began, ended: None, failure: None })
        })
    }

    pub(super) fn show_controller_lease(&self, now: OffsetDateTime) -> Option<Value> {
        let (term, election) = (self.last_term()?, &self.addons.election);
        let micro_time = |time| seconds(time).replace('Z', ".000000Z");
        let process = format!("00000000-0000-4000-8000-{:012x}", term.transitions);
        (!election.is_off && self.addons.controller_refusal.is_none()).then(|| {
            json!({
                "metadata": {
                    "namespace": election.namespace.as_deref().unwrap_or("kube-system"),
                    "name": election.name.as_deref().unwrap_or(NAME),
                },
                "spec": {
                    "holderIdentity": format!("{}_{process}", term.node),
                    "leaseDurationSeconds": LEASE_SECONDS,
                    "acquireTime": micro_time(term.began),
                    "renewTime": micro_time(term.ended.unwrap_or(now)),
                    "leaseTransitions": term.transitions,
                },
            })
        })
    }

    /// One on each member. All of them share the state of the last leader.
    pub(super) fn show_controller_pods(&self) -> Vec<Value> {
        let Some(term) = self.last_term() else { return Vec::new() };
        let mut status = json!({"name": NAME, "ready": term.failure.is_none(), "lastState": {}});
        status["state"] = json!({"running": {"startedAt": seconds(term.began)}});
        if let Some(failure) = &term.failure {
            let mut exit = json!({"exitCode": 1, "reason": "Error"});
            if self.addons.reports_controller_log {
                exit["message"] = failure.as_str().into();
            }
            status["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
            status["lastState"] = json!({"terminated": exit});
        }
        let show = |(node, _): (&String, &Node)| {
            json!({
                "metadata": {
                    "namespace": "kube-system",
                    "name": format!("{NAME}-{node}"),
                    "uid": format!("{node}-{NAME}"),
                    "labels": {"component": NAME},
                    "ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "controller": true}],
                },
                "spec": {"nodeName": node},
                "status": {"phase": "Running", "containerStatuses": [status]},
            })
        };
        self.member_nodes().map(show).collect()
    }
}

fn seconds(time: OffsetDateTime) -> String {
    wire::timestamp(time.truncate_to_second())
}

//! One pass of the cluster's operators, and what keeps each from being available.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::node::Role;
use super::{Cluster, Stage};
use crate::arm::id;
use crate::guests::Turn;
use crate::guests::agenda::after;
use crate::guests::net::dns;
use crate::world::World;

/// By operator.
pub(super) type Problems = BTreeMap<String, Problem>;

#[derive(Serialize, Deserialize)]
pub(super) struct Problem {
    pub reason: String,
    pub message: String,
}

const ENOUGH_WORKERS: usize = 2;

impl Cluster {
    pub(super) fn operate(&mut self, world: &mut World, turn: &mut Turn) {
        self.make_workers(world);
        self.problems.clear();
        self.check_machines(world);
        if let Err(conditions) = self.serve_ingress(world) {
            self.report_ingress(&conditions);
        } else if self.plan.is_on_stamp() && !self.resolves_routes(world) {
            self.report_routes();
        }
        if !self.problems.is_empty()
            || self.workers.iter().any(|it| it.error.is_some() && !it.failed)
        {
            turn.retry();
        }
        let (Stage::Standing { since }, true) = (self.stage, self.problems.is_empty()) else {
            self.available = None;
            return;
        };
        let earliest =
            after(since, world.times.operators).max(after(world.now, world.times.settling));
        let available = *self.available.get_or_insert(earliest);
        if turn.has_reached(available) {
            self.installed.get_or_insert(available);
        }
    }

    fn report(&mut self, operator: &str, reason: &str, message: String) {
        self.problems.insert(operator.to_owned(), Problem { reason: reason.to_owned(), message });
    }

    /// Azure's refusals are not repeated here: as in a real cluster, they are on the Machines.
    fn check_machines(&mut self, world: &World) {
        let is_live = |name: &str, role| {
            self.live(world, role).any(|member| id::name(member.key).eq_ignore_ascii_case(name))
        };
        let absent = self.plan.masters.iter().filter(|name| !is_live(name, Role::Master)).count();
        let workers = self.workers.iter().map(|worker| worker.name.as_str());
        let (running, waiting): (Vec<_>, Vec<_>) =
            workers.partition(|name| is_live(name, Role::Worker));
        let running = running.len();
        if self.workers.len() >= ENOUGH_WORKERS && running < ENOUGH_WORKERS {
            let message = format!(
                "Failed when progressing towards operator: {} because minimum worker replica count ({ENOUGH_WORKERS}) not yet met: current running replicas {running}, waiting for [{}]",
                self.plan.release.version,
                waiting.join(" "),
            );
            self.report("machine-api", "SyncingFailed", message);
        }
        if absent > 0 {
            let message = format!("Missing {absent} available replica(s)");
            self.report("control-plane-machine-set", "UnavailableReplicas", message);
        }
    }

    /// Fails with the ingress controller's conditions that are not met.
    fn serve_ingress(&mut self, world: &mut World) -> Result<(), String> {
        let address = self.balance_ingress(world).map_err(|error| {
            format!(
                "LoadBalancerReady=False (SyncLoadBalancerFailed: The service-controller component is reporting SyncLoadBalancerFailed events like: Error syncing load balancer: failed to ensure load balancer: {error})"
            )
        })?;
        let address = address.ok_or(
            "LoadBalancerReady=False (LoadBalancerPending: The LoadBalancer service is pending)",
        )?;
        let failed: Vec<_> = (self.plan.zones.iter())
            .filter(|zone| self.publish_apps(world, zone, &address).is_err())
            .map(|zone| format!("{{{zone} map[]}}"))
            .collect();
        if !failed.is_empty() {
            return Err(format!(
                "DNSReady=False (FailedZones: The record failed to provision in some zones: [{}])",
                failed.join(" ")
            ));
        }
        self.published = Some(address);
        if !self.plan.masters_schedulable && self.live(world, Role::Worker).next().is_none() {
            return Err("DeploymentAvailable=False (DeploymentUnavailable: The deployment has Available status condition set to False (reason: MinimumReplicasUnavailable) with message: Deployment does not have minimum availability.)".to_owned());
        }
        Ok(())
    }

    fn report_ingress(&mut self, conditions: &str) {
        let message = format!(
            "The \"default\" ingress controller reports Available=False: IngressControllerUnavailable: One or more status conditions indicate unavailable: {conditions}"
        );
        self.report("ingress", "IngressUnavailable", message);
        self.report_routes();
    }

    /// A private cluster on a stamp has no zone, so someone else must write `*.apps`.
    fn resolves_routes(&self, world: &World) -> bool {
        let name = format!("oauth-openshift.apps.{}", self.plan.domain);
        dns::resolve(&world.cloud, None, &name).map(|address| address.to_string()) == self.published
    }

    fn report_routes(&mut self) {
        let domain = self.plan.domain.clone();
        let message = format!(
            "OAuthServerRouteEndpointAccessibleControllerAvailable: Get \"https://oauth-openshift.apps.{domain}/healthz\": context deadline exceeded"
        );
        let reason = "OAuthServerRouteEndpointAccessibleController_EndpointUnavailable";
        self.report("authentication", reason, message);
        let message = format!(
            "RouteHealthAvailable: failed to GET route (https://console-openshift-console.apps.{domain}): context deadline exceeded"
        );
        self.report("console", "RouteHealth_FailedGet", message);
    }
}

//! What a difference between two Kubernetes files takes.

use touchpaper_cluster::kubernetes::{Kubernetes, Os, Plugin, Pool};
use touchpaper_cluster::{Difference, Failure};
use touchpaper_plan::Part;

use super::resize::{cannot_drain, surge};
use super::steps::{JUMPBOX, NETWORK};
use super::{KubernetesBlueprint, boot, network};
use crate::planning::Effect::{self, InPlace, ReplacesMachines};
use crate::planning::{is_built, section};

/// The starts of the paths that the step `network` builds from.
const IN_THE_NETWORK: [&str; 12] = [
    "network.addressSpace",
    "network.controlPlaneSubnet",
    "network.nodeSubnet",
    "network.dualStack",
    "network.egress",
    "network.existing",
    "api.private",
    "api.dnsLabel",
    "identity.type",
    "identity.id",
    "encryption.type",
    "encryption.vaultSku",
];

impl KubernetesBlueprint<'_> {
    pub(super) fn effect_of(
        &self,
        before: &Kubernetes,
        change: &Difference,
    ) -> Result<Effect, String> {
        let (path, applied, after) = (change.path.as_str(), self.inputs.applied, self.config);
        let is_whole = change.from.is_null() || change.to.is_null();
        let is_reshaped = before.join.is_some() != after.join.is_some();
        if !applied.has_built(NETWORK) {
            return Ok(InPlace);
        }
        if let Some((name, field)) = path.strip_prefix("pools[").and_then(|it| it.split_once(']')) {
            return self.pool_effect(before, name, field);
        }
        match (section(path), path) {
            _ if is_reshaped || IN_THE_NETWORK.iter().any(|start| path.starts_with(start)) => {
                Err(is_built("the cluster's network and identity"))
            }
            (_, "ssh.allowedAddresses") | ("jumpbox", _)
                if network::forwards_ssh(after) && !network::forwards_ssh(before) && !applied.has_ssh_ports =>
            {
                Err("The load balancer was made without ports for SSH. Use Run Command or a bastion."
                    .to_owned())
            }
            (_, "network.allowedAddresses" | "ssh.allowedAddresses") => Ok(InPlace),
            _ if self.is_before_machines() => Ok(InPlace),
            (_, "identity.clientSecret" | "identity.clientCertificate") => {
                match before.identity.has_certificate() == after.identity.has_certificate() {
                    true => Ok(InPlace),
                    false => Err("A cluster keeps the kind of credential that it was installed with. Give a new one of that kind.".to_owned()),
                }
            }
            (_, "trustBundle") => self.replacement_of_all(),
            ("proxy", _) if before.proxy.is_some() && after.proxy.is_some() => self.replacement_of_all(),
            ("jumpbox", _) if after.jumpbox.is_some() && !applied.has_built(JUMPBOX) => Ok(InPlace),
            _ if path.starts_with("controlPlane.tags.") || path.starts_with("jumpbox.tags.") => Ok(InPlace),
            // They come and go with the Windows pools, whose own paths say what that takes.
            ("windows", _) if is_whole => Ok(InPlace),
            (_, "registry.server" | "registry.username" | "registry.password" | "windows.password") => {
                self.replacement_of_all()
            }
            (_, "join.token") if !applied.is_installed() => self.replacement_of_all(),
            ("version", _) => self.upgrade_effect(before),
            ("addons" | "manifests" | "backup", _) => Ok(InPlace),
            (_, "podNetwork.networkPolicy") if after.pods.plugin == Plugin::Flannel => Ok(InPlace),
            ("controlPlane", _) if path.contains("kubeletFlags") => {
                Err("The control plane's machines are not replaced. Set the flag on each pool instead."
                    .to_owned())
            }
            ("jumpbox", _) => Err(is_built("the jumpbox")),
            _ => Err(is_built("the cluster's machines")),
        }
    }

    fn upgrade_effect(&self, before: &Kubernetes) -> Result<Effect, String> {
        let (applied, wanted) = (self.inputs.applied, self.config.version);
        let reached = self.applied_config().unwrap_or(before).version;
        // Once an upgrade has begun, a member may have its release.
        let newest =
            if applied.unsettled.contains(&Part::Software) { before.version } else { reached };
        if !applied.is_installed() {
            return Err("The control plane is installed at its first version. Finish the install, and upgrade it then.".to_owned());
        } else if wanted < newest {
            return Err(format!(
                "Kubernetes cannot be downgraded. Give {newest} or a later version."
            ));
        } else if wanted.minor > reached.minor + 1 {
            let next = reached.minor + 1;
            return Err(format!(
                "Kubernetes cannot skip a minor version. Upgrade to 1.{next} first."
            ));
        }
        self.replacement_of_all()
    }

    fn pool_effect(&self, before: &Kubernetes, name: &str, field: &str) -> Result<Effect, String> {
        let Some(pool) = self.pool(name) else {
            return self
                .may_remove_machines()
                .then_some(ReplacesMachines)
                .ok_or(reason(cannot_drain()));
        };
        if field == ".count" {
            return self.check_room(pool, 0).map(|()| InPlace).map_err(reason);
        }
        if [".tags.", ".autoscale.", ".autoRepair"].iter().any(|start| field.starts_with(start)) {
            return Ok(InPlace);
        }
        if pool.node.machine.public_ip && self.shares_the_outbound_pool() {
            return Err(
                "The load balancer was made for machines without public addresses.".to_owned()
            );
        }
        // Calico is set up for Windows nodes, or without them.
        let is_first_windows = pool.node.os == Os::Windows
            && !boot::has_windows(before)
            && !self.inputs.applied.has_windows_network;
        if is_first_windows && !self.is_before_machines() && self.config.control_plane.is_some() {
            return Err(is_built("the pod network, which was made for Linux alone"));
        }
        if self.is_before_machines() {
            return Ok(InPlace);
        } else if !field.is_empty() {
            return self.replacement(pool);
        }
        let going = self.groups().iter().filter(|group| self.pool(&group.pool.name).is_none());
        self.with_room(pool, going.map(|group| group.pool.count).sum(), InPlace)
    }

    fn replacement_of_all(&self) -> Result<Effect, String> {
        let mut replaced =
            self.config.pools.iter().filter(|it| !self.outdated(&it.name).is_empty());
        replaced.try_fold(InPlace, |_, pool| self.replacement(pool))
    }

    fn replacement(&self, pool: &Pool) -> Result<Effect, String> {
        if !self.may_remove_machines() {
            return Err(reason(cannot_drain()));
        }
        self.with_room(pool, if pool.count == 0 { 0 } else { surge(pool.count) }, ReplacesMachines)
    }

    fn with_room(&self, pool: &Pool, extra: u32, effect: Effect) -> Result<Effect, String> {
        self.check_room(pool, extra).map(|()| effect).map_err(|failure| {
            format!("New machines are made before the old ones go. {}", failure.message)
        })
    }
}

fn reason(failure: Failure) -> String {
    format!("{} {}", failure.message, failure.advice)
}

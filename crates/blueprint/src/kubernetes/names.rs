//! Azure's names for a cluster's parts. Its group is its own, so most can be fixed.

use aws_lc_rs::digest::{SHA256, digest};
use touchpaper_cluster::kubernetes::{Os, Pool};
use touchpaper_plan::MachineGroup;

use super::KubernetesBlueprint;
use crate::Inputs;

/// The cloud provider adds its Services to this one, and makes `kubernetes-internal` itself.
pub const NODE_BALANCER: &str = "kubernetes";
pub const PUBLIC_BALANCER: &str = "control-plane";
pub const INTERNAL_BALANCER: &str = "control-plane-internal";
/// The availability set of all pools, where they share one.
pub const SHARED_SET: &str = "pools";
pub const ROUTE_TABLE: &str = "routes";
pub const IDENTITY: &str = "cloud-provider";
pub const JUMPBOX: &str = "jumpbox";
pub const BOOT_EXTENSION: &str = "touchpaper-boot";

/// A host name has 15 characters there, and a scale set adds six.
const WINDOWS_PREFIX_LENGTH: usize = 9;

pub fn group(inputs: Inputs<'_>) -> String {
    format!("{}-{:.12}", inputs.cluster.name, inputs.uid)
}

impl KubernetesBlueprint<'_> {
    /// No pool can have this name, because a pool's has no dash.
    pub(super) fn control_plane_name(&self) -> String {
        format!("control-plane-{:.6}", self.inputs.uid)
    }

    /// The start of its nodes' names. They hold some of the `uid`, because the pools of several
    /// files may join one control plane. No group's name starts with another's.
    pub(super) fn pool_name(&self, pool: &Pool, generation: u32) -> String {
        let (name, uid) = (&pool.name, self.inputs.uid);
        let generation = if generation == 0 { String::new() } else { format!("-g{generation}") };
        if pool.node.os != Os::Windows {
            return format!("{name}{generation}-{uid:.6}");
        }
        let hash = hex::encode(digest(&SHA256, format!("{uid}{name}{generation}").as_bytes()));
        format!("{:.WINDOWS_PREFIX_LENGTH$}", format!("{name:.3}{hash}"))
    }

    pub(super) fn group_name(&self, group: &MachineGroup) -> String {
        self.pool_name(&group.pool, group.generation)
    }

    /// Globally unique, and at most 24 characters.
    pub(super) fn vault_name(&self) -> String {
        format!("tp{:.20}kv", self.inputs.uid)
    }

    /// Unique in the region.
    pub(super) fn dns_label(&self, purpose: &str) -> String {
        format!("{purpose}-{}", self.inputs.uid)
    }
}

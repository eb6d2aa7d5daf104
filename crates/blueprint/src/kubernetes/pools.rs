//! The pools, in as few deployments as ARM's limits allow. Each is deployed once: a repeat would
//! take its machines out of the backend pools that the cloud provider has put them in.

use std::ops::Range;

use touchpaper_cluster::kubernetes::{Kubernetes, Placement, Pool};
use touchpaper_cluster::{Failure, Secrets};

use super::boot::Member;
use super::{KubernetesBlueprint, names};
use crate::arm::{Template, kind};
use crate::infrastructure::{AvailabilitySet, Machine};

/// A template holds 800 resources and 4 MB. A unit of weight is one resource, or about 4 KB.
const BATCH_WEIGHT: u32 = 750;
/// For a pool's boot files, which its machines share.
const POOL_WEIGHT: u32 = 25;
const ADDRESSES_PER_UNIT: u32 = 8;

/// A scale set, or some of a pool's single machines.
pub struct PoolBatch<'a> {
    pool: &'a Pool,
    indexes: Range<u32>,
}

pub fn batches(config: &Kubernetes) -> Vec<Vec<PoolBatch<'_>>> {
    let mut batches: Vec<Vec<PoolBatch>> = Vec::new();
    let mut room = 0;
    for part in config.pools.iter().flat_map(|pool| parts(config, pool)) {
        if part.weight(config) > room {
            batches.push(Vec::new());
            room = BATCH_WEIGHT;
        }
        room = room.saturating_sub(part.weight(config));
        if let Some(batch) = batches.last_mut() {
            batch.push(part);
        }
    }
    batches
}

/// No two parts of one pool fit in the same batch, because all but the last fill theirs.
fn parts<'a>(config: &Kubernetes, pool: &'a Pool) -> Vec<PoolBatch<'a>> {
    if matches!(pool.node.placement, Placement::ScaleSet { .. }) {
        return vec![PoolBatch { pool, indexes: 0..pool.count }];
    }
    let most = most_in_a_batch(config, pool);
    let starts = (0..pool.count).step_by(most as usize);
    starts.map(|start| PoolBatch { pool, indexes: start..pool.count.min(start + most) }).collect()
}

/// Of a pool's single machines.
pub fn most_in_a_batch(config: &Kubernetes, pool: &Pool) -> u32 {
    ((BATCH_WEIGHT - POOL_WEIGHT) / machine_weight(config, pool)).max(1)
}

/// The VM, its interface, public address and boot extension, and whatever else it has.
fn machine_weight(config: &Kubernetes, Pool { node, .. }: &Pool) -> u32 {
    let ipv6_address = u32::from(node.machine.public_ip && config.network.dual_stack);
    4 + ipv6_address
        + node.machine.extensions.len() as u32
        + node.address_count / ADDRESSES_PER_UNIT
}

impl PoolBatch<'_> {
    fn weight(&self, config: &Kubernetes) -> u32 {
        let machines = match self.pool.node.placement {
            Placement::ScaleSet { .. } => 1,
            Placement::VirtualMachines { .. } => self.indexes.end - self.indexes.start,
        };
        POOL_WEIGHT + machines * machine_weight(config, self.pool)
    }
}

impl KubernetesBlueprint<'_> {
    /// Batches count from 1.
    pub(super) fn add_pools(
        &self,
        template: &mut Template,
        number: u32,
        secrets: &Secrets,
    ) -> Result<(), Failure> {
        let batch = (1..).zip(batches(self.config)).find(|(own, _)| *own == number);
        let (_, parts) = batch.ok_or_else(|| Failure::not_known("The batch of pools"))?;
        for PoolBatch { pool, indexes } in parts {
            self.add_group(
                template,
                self.pool_model(pool, 0, secrets)?,
                (&pool.node, &pool.tags()),
                indexes,
            )?;
        }
        Ok(())
    }

    pub(super) fn pool_model(
        &self,
        pool: &Pool,
        generation: u32,
        secrets: &Secrets,
    ) -> Result<Machine, Failure> {
        // A machine with a public address leaves through that, and may not be in an outbound pool.
        let is_public = pool.node.machine.public_ip;
        let (layout, balancer) = (self.layout(), self.node_balancer().filter(|_| !is_public));
        let subnet = pool.subnet.as_deref().unwrap_or(layout.node_subnet());
        let mut interface = layout.interface(subnet, balancer.as_ref());
        interface.public_ipv6 = is_public && self.config.network.dual_stack;
        interface.pool_ids.extend_from_slice(&pool.backend_pools);
        let member = (Member::Pool(pool), &pool.node);
        let mut model = self.node(self.pool_name(pool, generation), member, interface, secrets)?;
        model.extras.availability_set =
            self.shared_set().map(|name| self.site.id(kind::AVAILABILITY_SET, name).into());
        Ok(model)
    }

    /// A Basic load balancer serves the machines of one availability set, and the cloud provider
    /// passes over all others without a word.
    pub(super) fn shared_set(&self) -> Option<&'static str> {
        (!self.site.is_standard).then_some(names::SHARED_SET)
    }

    /// With the most domains that any pool asks for.
    pub(super) fn add_shared_set(&self, template: &mut Template) {
        let Some(name) = self.shared_set() else { return };
        let asked = self.config.pools.iter().filter_map(|pool| match pool.node.placement {
            Placement::VirtualMachines { fault_domains, update_domains } => {
                Some((fault_domains, update_domains))
            }
            Placement::ScaleSet { .. } => None,
        });
        let most = asked.reduce(|one, other| (one.0.max(other.0), one.1.max(other.1)));
        let ((fault_domains, update_domains), name) = (most.unwrap_or((2, 5)), name.to_owned());
        AvailabilitySet { name, fault_domains, update_domains, placement_group_id: None }
            .add_to(template, &self.site);
    }
}

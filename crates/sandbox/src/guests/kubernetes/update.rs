//! What a provisioned member takes up when its extension runs again.

use super::identity::AZURE_JSON;
use super::membership;
use super::orders::{Orders, REGISTRY_LOGINS};
use crate::world::World;

/// Replaces the registry's login. If `azure.json` or its certificate differs, replaces them and
/// stops the member's cloud controller.
pub(super) fn run(world: &mut World, machine: &str, orders: &Orders) -> Option<()> {
    orders.files.get("/opt/touchpaper/update.sh")?;
    let own = membership(world, machine)?.clone();
    let cluster = world.guests.kubernetes.clusters.get_mut(&own.cluster)?;
    if let Some(node) = cluster.nodes.get_mut(&own.node) {
        orders.staged(REGISTRY_LOGINS).clone_into(&mut node.registry_logins);
    }
    let (member, wanted) = (cluster.members.get_mut(machine)?, orders.staged(AZURE_JSON));
    let certificate = orders.client_certificate();
    if member.azure_json != wanted || member.client_certificate != certificate {
        certificate.clone_into(&mut member.client_certificate);
        wanted.clone_into(&mut member.azure_json);
        cluster.stop_controller(&own.node, world.now);
    }
    Some(())
}

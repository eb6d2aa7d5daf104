//! What nodes have from their boot files, for a test to compare.

use serde_json::{Value, json};

use super::identity::AZURE_JSON;
use super::orders::{self, Orders, REGISTRY_LOGINS};
use crate::arm::providers::SCALE_SETS;
use crate::wire::Json;
use crate::world::World;

const EXTENSIONS: &str = "/properties/virtualMachineProfile/extensionProfile/extensions";

/// By the id of its machine, what each node has. By the id of a Linux scale set, what a new one would.
pub(crate) fn describe(world: &World) -> Vec<(String, Value)> {
    let mut described = Vec::new();
    for cluster in world.guests.kubernetes.clusters.values() {
        for node in cluster.nodes.values() {
            let member = cluster.members.get(&node.machine);
            let description = json!({
                "version": node.version,
                "labels": node.labels,
                "taints": node.taints,
                "flags": node.kubelet_flags,
                "ready": cluster.is_ready(world, node),
                "unschedulable": node.unschedulable,
                "registry": parsed(&node.registry_logins),
                "addons": member.map(|_| Vec::from_iter(cluster.addons.objects.keys())),
                "azure": member.map(|it| parsed(&it.azure_json)),
            });
            described.push((node.machine.clone(), json!({"node": description})));
        }
    }
    for set in world.cloud.of_kind(SCALE_SETS) {
        let scripts = set.body.items(EXTENSIONS).iter();
        let scripts =
            scripts.filter_map(|it| it.at("/properties/protectedSettings/script").as_str());
        for files in scripts.filter_map(orders::files_in) {
            let orders = Orders { files, ..Orders::default() };
            let description = json!({
                "registration": orders.document("join.yaml", "JoinConfiguration")["nodeRegistration"],
                "registry": parsed(orders.staged(REGISTRY_LOGINS)),
                "azure": parsed(orders.staged(AZURE_JSON)),
            });
            described.push((set.id.clone(), json!({"newNode": description})));
        }
    }
    described
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

//! Refuses what the cluster's cloud cannot do, beyond what its machines ask for.

use super::{Encryption, Identity, Kubernetes, Os, Placement, Plugin};
use crate::Ability::{self, *};
use crate::input::Field;
use crate::machines::Egress;

pub fn check(file: &Field, cluster: &Kubernetes) {
    let (network, remove) = (file.get("network"), "Remove it.");
    let (identity, ssh) = (file.get("identity"), file.get("ssh").get("allowedAddresses"));
    let is_managed =
        cluster.join.is_none() && !matches!(cluster.identity, Identity::ServicePrincipal(_));
    let is_forwarded = !cluster.ssh.allowed_addresses.is_empty() && cluster.jumpbox.is_none();
    let uses: [(Field, bool, Ability, &str); 9] = [
        (
            identity.get("type"),
            is_managed && identity.get("type").is_set() && !identity.get("clientId").has_problem(),
            ManagedIdentities,
            "Give `clientId` and `clientSecret`.",
        ),
        (
            file.get("encryption").get("type"),
            matches!(cluster.encryption, Encryption::Kms { .. }),
            ManagedIdentities,
            "Use `key`.",
        ),
        (network.get("dualStack"), cluster.network.dual_stack, Ipv6, remove),
        (
            network.get("egress"),
            matches!(cluster.network.egress, Egress::NatGateway { .. }),
            NatGateways,
            remove,
        ),
        (
            file.get("podNetwork").get("plugin"),
            cluster.pods.plugin == Plugin::Azure,
            AzureCni,
            "Use `flannel` or `calico`.",
        ),
        (ssh, is_forwarded, NetworkTuning, "Add a `jumpbox`, and log in through that."),
        (
            file.get("api").get("private"),
            cluster.api.private,
            RunCommand,
            "Limit the public API with `network.allowedAddresses`.",
        ),
        (file.get("join"), cluster.join.is_some(), RunCommand, "Describe a `controlPlane`."),
        (file.get("addons").get("azureFiles"), cluster.addons.azure_files, AzureFiles, remove),
    ];
    for (field, is_used, ability, advice) in uses {
        field.needs(is_used, ability, advice);
    }
    for field in ["egressAddresses", "egressIdleMinutes", "egressPorts"].map(|key| network.get(key))
    {
        field.needs(field.is_set(), NetworkTuning, remove);
    }
    for (key, ability) in
        [("useInstanceMetadata", InstanceMetadata), ("disableOutboundSNAT", StandardBalancers)]
    {
        let is_on = cluster.cloud_provider.get(key).is_some_and(|value| *value == true);
        file.get("cloudProvider").get(key).needs(is_on, ability, remove);
    }
    let members = cluster.control_plane.iter().map(|it| (file.get("controlPlane"), &it.node));
    let pools = file.get("pools").items().into_iter().zip(cluster.pools.iter().map(|it| &it.node));
    for (group, node) in members.chain(pools) {
        let is_set = matches!(node.placement, Placement::ScaleSet { .. });
        group.get("placement").needs(is_set, ScaleSets, "Use `virtualMachines`.");
        // Those two ask it for their names.
        group.get("os").needs(node.os != Os::Ubuntu, InstanceMetadata, "Use `ubuntu`.");
    }
    if !file.cloud().has(RunCommand) && !cluster.network.allowed_addresses.is_empty() {
        let advice = "Without Run Command, that is the only way to check the cluster.";
        network
            .get("allowedAddresses")
            .warn("must include the address of Touchpaper's host", advice);
    }
}

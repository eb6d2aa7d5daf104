//! `azure.json`, from which the cloud controller and the KMS plugin learn who and where they are.

use serde_json::json;
use touchpaper_cluster::kubernetes::{Identity, secret};
use touchpaper_cluster::{Ability, Authority, Failure};

use super::{Boot, missing};
use crate::cloud_init::File;

pub(super) const PATH: &str = "/etc/kubernetes/azure.json";
/// A stamp's endpoints, which no Azure client knows by name.
pub(super) const ENVIRONMENT: &str = "/etc/kubernetes/azurestackcloud.json";
/// Only the members hold it.
pub(super) const CERTIFICATE: &str = "/etc/kubernetes/azure-client.pem";

/// The node manager asks instance metadata about its machine. Without that, it would need the
/// cluster's credential on every node, so each kubelet describes its own machine instead.
pub(super) fn has_node_manager(boot: &Boot) -> bool {
    boot.wiring.cloud.has(Ability::InstanceMetadata)
}

pub(super) fn files(boot: &Boot) -> Result<Vec<File>, Failure> {
    let (cloud, mut files) = (&boot.wiring.cloud, vec![File::private(PATH, config(boot)?)]);
    if boot.config.identity.has_certificate() {
        files.push(File::private(CERTIFICATE, boot.secret(secret::CLIENT_SECRET)?));
    }
    if cloud.is_stamp() {
        // A preview has no stamp to ask.
        let authority = boot.wiring.authority.as_ref();
        let login = authority.map_or("", |it| it.adfs_origin().unwrap_or(&it.login_url));
        let audience = authority.map_or("", |it| &it.audience);
        let environment = json!({
            "name": cloud.name.as_str(),
            "resourceManagerEndpoint": format!("{cloud}/"),
            "activeDirectoryEndpoint": format!("{login}/"),
            "tokenAudience": audience,
            "serviceManagementEndpoint": audience,
            "storageEndpointSuffix": cloud.storage_suffix(),
            "keyVaultDNSSuffix": cloud.vault_suffix(),
        });
        files.push(File::private(ENVIRONMENT, format!("{environment:#}\n")));
    }
    Ok(files)
}

fn config(boot: &Boot) -> Result<String, Failure> {
    let wiring = boot.wiring;
    let mut config = json!({
        "cloud": wiring.cloud.name.as_str(),
        "tenantId": wiring.tenant_id,
        "subscriptionId": wiring.subscription_id,
        "resourceGroup": wiring.group,
        "location": wiring.region,
        // This also finds machines that are in no scale set.
        "vmType": "vmss",
        "vnetName": wiring.vnet,
        "vnetResourceGroup": wiring.vnet_group,
        "subnetName": wiring.subnet,
        "securityGroupName": wiring.security_group,
        "securityGroupResourceGroup": wiring.security_group_group,
        "loadBalancerName": wiring.load_balancer,
        "loadBalancerSku": "standard",
        "maximumLoadBalancerRuleCount": 250,
        "useInstanceMetadata": wiring.cloud.has(Ability::InstanceMetadata),
    });
    if let Some(set) = wiring.shared_set {
        config["vmType"] = "standard".into();
        config["loadBalancerSku"] = "basic".into();
        config["primaryAvailabilitySetName"] = set.into();
    }
    if let Some(table) = &wiring.route_table {
        config["routeTableName"] = json!(table);
    }
    // The older `tags` cannot hold a comma or an equals sign.
    if !wiring.tags.is_empty() {
        config["tagsMap"] = json!(wiring.tags);
    }
    match &boot.config.identity {
        Identity::SystemAssigned => config["useManagedIdentityExtension"] = true.into(),
        Identity::UserAssigned { .. } => {
            let id = wiring.identity_client_id.as_ref().ok_or_else(|| missing("identity"))?;
            config["useManagedIdentityExtension"] = true.into();
            config["userAssignedIdentityID"] = json!(id);
        }
        Identity::ServicePrincipal(principal) => {
            config["tenantId"] = json!(principal.tenant_id.as_ref().unwrap_or(&wiring.tenant_id));
            config["aadClientId"] = json!(principal.client_id);
            if principal.has_certificate {
                config["aadClientCertPath"] = CERTIFICATE.into();
            } else {
                config["aadClientSecret"] = boot.secret(secret::CLIENT_SECRET)?.into();
            }
        }
    }
    if wiring.authority.as_ref().and_then(Authority::adfs_origin).is_some() {
        config["tenantId"] = Authority::ADFS.into();
    }
    for (key, value) in &boot.config.cloud_provider {
        config[key] = value.clone();
    }
    Ok(format!("{config:#}\n"))
}

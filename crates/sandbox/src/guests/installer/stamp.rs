//! What the installer asks of Azure Stack Hub, and the manifests that only a stamp's cluster has.

use serde_json::{Value, json};

use super::{Cluster, Files, InstallConfig};
use crate::Stamp;
use crate::arm::providers::catalogue::sizes::{self, Feature, Size};
use crate::guests::json::{Fields, yaml};
use crate::signin::Audience;
use crate::wire::Json;
use crate::world::World;

pub(crate) const CLOUD_NAME: &str = "AzureStackCloud";

/// The Secret of each of a release's CredentialsRequests, by namespace.
const OPERATOR_SECRETS: [(&str, &str); 5] = [
    ("openshift-cloud-controller-manager", "azure-cloud-credentials"),
    ("openshift-cluster-csi-drivers", "azure-disk-credentials"),
    ("openshift-image-registry", "installer-cloud-credentials"),
    ("openshift-ingress-operator", "cloud-credentials"),
    ("openshift-machine-api", "azure-cloud-credentials"),
];

pub(super) fn is_for_stamp(config: &Value) -> bool {
    config.at("/platform/azure/cloudName") == CLOUD_NAME
}

impl InstallConfig {
    /// The stamp at its `armEndpoint`, if it is for one.
    pub(super) fn stamp(&self, world: &World) -> Result<Option<Stamp>, String> {
        if !is_for_stamp(&self.0) {
            return Ok(None);
        }
        let host =
            |field| Some(self.azure().text(field).parse::<http::Uri>().ok()?.host()?.to_owned());
        let named = host("/armEndpoint").unwrap_or_default();
        let stamp = world.cloud.stamps.of_host(&named).filter(|it| it.arm_host == named);
        let stamp = stamp.ok_or_else(|| {
            format!("creating Azure session: failed to get Azure environment: lookup {named}: no such host")
        })?;
        let is_there = host("/clusterOSImage").is_some_and(|it| it.ends_with(stamp.suffix()));
        if self.azure().given("/clusterOSImage") && !is_there {
            return Err(format!(
                "platform.azure.clusterOSImage: Invalid value: {}: clusterOSImage must be in the Azure Stack environment",
                self.azure()["clusterOSImage"]
            ));
        }
        Ok(Some(stamp.clone()))
    }
}

/// A stamp's sizes, in the form of the SKU listing.
pub(super) fn sizes() -> Vec<Value> {
    let describe = |size: &Size| {
        let premium = if size.has(Feature::PremiumDisks) { "True" } else { "False" };
        json!({"name": size.name, "capabilities": [
            {"name": "vCPUs", "value": size.cores.to_string()},
            {"name": "MemoryGB", "value": (size.memory_mib() / 1024.0).to_string()},
            {"name": "PremiumIO", "value": premium},
        ]})
    };
    sizes::of_stamp().map(describe).collect()
}

impl Cluster<'_> {
    /// Release 4.19 moved a stamp's clusters to Standard balancers, and renamed their set.
    fn is_on_basic(&self) -> bool {
        self.release.series < (4, 19)
    }

    pub(super) fn availability_set(&self) -> String {
        let suffix = if self.is_on_basic() { "-cluster" } else { "_control-plane-as" };
        format!("{}{suffix}", self.infra_id)
    }

    /// Turns the cloud provider's settings for the public cloud into those for a stamp.
    pub(super) fn adapt_cloud_config(&self, config: &mut Value) {
        let unset =
            ["useInstanceMetadata", "useManagedIdentityExtension", "userAssignedIdentityID"];
        if let Some(settings) = config.as_object_mut() {
            settings.retain(|name, _| !unset.contains(&name.as_str()));
        }
        config["resourceManagerEndpoint"] = self.config.at("/platform/azure/armEndpoint").clone();
        if self.is_on_basic() {
            config["loadBalancerSku"] = "basic".into();
        }
    }

    /// The key `endpoints` of the cloud provider's ConfigMap.
    pub(super) fn endpoints(&self, stamp: &Stamp) -> Value {
        let path = stamp.tenant("");
        json!({
            "name": "HybridEnvironment",
            "resourceManagerEndpoint": self.config.at("/platform/azure/armEndpoint"),
            "activeDirectoryEndpoint": format!("https://{}/{path}", stamp.login_host()),
            "storageEndpointSuffix": stamp.suffix(),
            "keyVaultDNSSuffix": stamp.vault_suffix(),
            "tokenAudience": stamp.audience(Audience::Arm),
        })
    }

    /// The Secrets that Red Hat's guide has a user add before the Ignition files are made.
    pub(super) fn operator_secrets(&self) -> Files {
        let Ok(root) = super::manifests::cloud_credentials(self) else { return Files::new() };
        let secret = |(namespace, name)| {
            let mut secret = root.clone();
            secret["metadata"] = json!({"name": name, "namespace": namespace});
            (format!("manifests/{namespace}-{name}-credentials.yaml"), yaml(secret))
        };
        OPERATOR_SECRETS.map(secret).into()
    }
}

//! What Touchpaper needs to know before the installer has run. Machines come from the bundle.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

pub use crate::machines::ServicePrincipal;

/// Names under which a submission's secrets are held.
pub mod secret {
    /// YAML with every field that the user wrote.
    pub const INSTALL_CONFIG: &str = "install-config";
    pub const PULL_SECRET: &str = "pull-secret";
    /// Followed by a file's path in the uploaded bundle.
    pub const BUNDLE_PREFIX: &str = "bundle/";
    /// Followed by the file name of an extra manifest.
    pub const MANIFEST_PREFIX: &str = "manifests/";
    pub const CLIENT_SECRET: &str = "client-secret";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenShift {
    pub base_domain: String,
    /// The group of the public zone. Absent when nothing is published.
    pub dns_resource_group: Option<String>,
    /// An empty group of the user's, to install into.
    pub resource_group: Option<String>,
    pub public_api: bool,
    pub public_ingress: bool,
    pub outbound: Outbound,
    pub machine_networks: Vec<IpNet>,
    /// How many workers the address ranges hold, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub most_workers: Option<u64>,
    pub existing_network: Option<ExistingNetwork>,
    /// The user's word that the app has a route into the existing network.
    pub network_reachable: bool,
    pub manual_credentials: bool,
    pub fips: bool,
    /// The release image's pull spec.
    pub release: Option<String>,
    pub service_principal: Option<ServicePrincipal>,
    pub has_bundle: bool,
    /// The control plane first.
    pub pools: Vec<Pool>,
    /// Ids of the user's encryption sets, identities, vaults and storage accounts that the file names.
    pub existing_resources: Vec<String>,
    /// Encrypts the storage accounts that hold the boot files.
    #[serde(default)]
    pub storage_key: Option<StorageKey>,
    /// Who may reach the bootstrap machine by SSH. If anyone may, it has public addresses.
    #[serde(default)]
    pub bootstrap_ssh: Vec<IpNet>,
    #[serde(default, skip_serializing_if = "AllowedAddresses::is_empty")]
    pub allowed_addresses: AllowedAddresses,
    /// Of the public zone. The cluster's own when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dns_subscription: Option<String>,
    /// The address of a VHD that the user has uploaded, from which the machines' image is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub os_image: Option<String>,
}

/// Who may reach each public endpoint. Anyone, when empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AllowedAddresses {
    pub api: Vec<IpNet>,
    pub ingress: Vec<IpNet>,
}

impl AllowedAddresses {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl OpenShift {
    pub fn is_dual_stack(&self) -> bool {
        self.machine_network(true).is_some()
    }

    /// The first range of a family, in which a new network's subnets lie.
    pub fn machine_network(&self, ipv6: bool) -> Option<&IpNet> {
        self.machine_networks.iter().find(|range| range.addr().is_ipv6() == ipv6)
    }
}

/// Names of a key, its vault and the identity that may use it, all in one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StorageKey {
    pub resource_group: String,
    pub vault: String,
    pub key: String,
    pub identity: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outbound {
    LoadBalancer,
    NatGateway,
    UserDefinedRouting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExistingNetwork {
    pub resource_group: String,
    pub name: String,
    pub control_plane_subnet: String,
    pub compute_subnets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    pub name: String,
    pub replicas: u32,
    /// Absent until preflight has chosen one, and where a bundle or the installer chose it.
    pub size: Option<String>,
    pub zones: Vec<String>,
    pub arm64: bool,
    pub purchase_plan: Option<PurchasePlan>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PurchasePlan {
    pub publisher: String,
    pub offer: String,
    pub plan: String,
}

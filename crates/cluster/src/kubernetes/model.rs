//! A Kubernetes cluster with its defaults filled in, and without its secrets.

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::machines::{Machine, Network, Ranges, ServicePrincipal, Ssh};

/// Names under which a submission's secrets are held.
pub mod secret {
    /// With `Identity::ServicePrincipal`.
    pub const CLIENT_SECRET: &str = "client-secret";
    /// With `supplied_ca`: the cluster's CA, in PEM. The key is PKCS #1, PKCS #8 or SEC 1.
    pub const CA_CERTIFICATE: &str = "ca-certificate";
    pub const CA_KEY: &str = "ca-key";
    /// With `Encryption::Key`, if the user gave one: base64 of 16, 24 or 32 bytes.
    pub const ENCRYPTION_KEY: &str = "encryption-key";
    /// With `windows`.
    pub const WINDOWS_PASSWORD: &str = "windows-password";
    /// With a `Registry` that has a `username`.
    pub const REGISTRY_PASSWORD: &str = "registry-password";
    /// With `join`: a bootstrap token, and an admin's kubeconfig if the user gave one.
    pub const JOIN_TOKEN: &str = "join-token";
    pub const JOIN_KUBECONFIG: &str = "join-kubeconfig";
    /// With a `Proxy` that has a `username`.
    pub const PROXY_PASSWORD: &str = "proxy-password";
    /// Authorities in PEM. No secret, but too large for the record, and often given by reference.
    pub const TRUST_BUNDLE: &str = "trust-bundle";
    /// The start of the name of a `Manifest` that has no `download`.
    pub const MANIFEST_PREFIX: &str = "manifest/";
}

/// Command-line flags by name, without the leading dashes.
pub type Flags = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kubernetes {
    pub version: Version,
    /// Exactly one of `control_plane` and `join` is present.
    pub control_plane: Option<ControlPlane>,
    pub join: Option<Join>,
    pub pools: Vec<Pool>,
    pub api: Api,
    pub network: Network,
    pub pods: PodNetwork,
    pub search_domain: Option<String>,
    /// Whether a machine proves that it reaches the registries before it installs anything.
    pub outbound_check: bool,
    pub ssh: Ssh,
    pub jumpbox: Option<Jumpbox>,
    /// Present if any pool runs Windows.
    pub windows: Option<Windows>,
    pub identity: Identity,
    /// Of Secrets in etcd.
    pub encryption: Encryption,
    pub oidc: Option<Oidc>,
    pub registry: Option<Registry>,
    pub supplied_ca: bool,
    /// Extra entries of `azure.json`, in their JSON types.
    pub cloud_provider: BTreeMap<String, serde_json::Value>,
    /// Ids of the user's images, encryption sets, identities, vaults and so on that the file names.
    pub existing_resources: Vec<String>,
    #[serde(default)]
    pub addons: Addons,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<Manifest>,
    #[serde(default)]
    pub backup: Backups,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Proxy>,
    #[serde(default, skip_serializing_if = "Mirrors::is_empty")]
    pub mirrors: Mirrors,
}

/// An HTTP proxy, through which the machines reach whatever is outside their network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proxy {
    /// Such as `http://proxy.example.com:3128`, without a login.
    pub url: String,
    pub username: Option<String>,
    pub no_proxy: Vec<String>,
}

/// Each address starts with its scheme, and has no last slash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mirrors {
    /// By the host whose files it has, under the same paths.
    pub downloads: BTreeMap<String, String>,
    /// By the registry whose repositories it has, below its own path.
    pub images: BTreeMap<String, String>,
    /// Of Ubuntu's archive.
    pub packages: Option<String>,
}

impl Mirrors {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Addons {
    pub azure_disk: bool,
    pub azure_files: bool,
    pub metrics_server: bool,
}

/// Objects of the user's own. Its text is a secret, unless a member downloads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    /// A URL, and the SHA-256 of what is there.
    pub download: Option<(String, String)>,
}

/// When etcd's snapshots are taken unasked, and how many stay.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backups {
    pub enabled: bool,
    pub every_seconds: u64,
    /// For each reason that a snapshot can have.
    pub keep: u32,
}

impl Default for Backups {
    fn default() -> Self {
        Self { enabled: true, every_seconds: 24 * 60 * 60, keep: 7 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub minor: u32,
    pub patch: u32,
}

/// Without a `v`: `1.34.3`.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}.{}", self.minor, self.patch)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlane {
    /// 1, 3 or 5.
    pub count: u32,
    /// Never Windows, never Spot, and without data disks of the user's.
    pub node: Node,
    pub etcd_disk_gb: u32,
    pub api_server_flags: Flags,
    pub controller_manager_flags: Flags,
    pub scheduler_flags: Flags,
    pub etcd_flags: Flags,
    pub cloud_controller_flags: Flags,
}

/// A control plane that someone else runs, which the pools join by `kubeadm join`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Join {
    /// `host:port`
    pub endpoint: String,
    /// Each `sha256:` and 64 hexadecimal digits.
    pub ca_hashes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    /// A lowercase letter, then up to 11 letters and digits.
    pub name: String,
    pub count: u32,
    pub node: Node,
    /// In an existing network, a subnet other than the network's `nodes`.
    pub subnet: Option<String>,
    /// Ids of backend pools in the user's own load balancers.
    pub backend_pools: Vec<String>,
    /// With this, `count` is only the number of machines that the pool starts with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autoscale: Option<Autoscale>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_repair: Option<bool>,
}

impl Pool {
    /// A repair deletes a machine's data disks, so a pool that has some must ask for it.
    pub fn repairs_itself(&self) -> bool {
        self.auto_repair.unwrap_or(self.node.machine.data_disks.is_empty())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Autoscale {
    pub min: u32,
    pub max: u32,
}

/// What the control plane and a pool both say about their machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub machine: Machine,
    pub placement: Placement,
    pub os: Os,
    /// IPv4 configurations on the NIC: 1, and with Azure CNI one more for each pod.
    pub address_count: u32,
    pub max_pods: u32,
    /// Only those that a kubelet may give itself.
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// The cluster's, with this group's own laid over them.
    pub kubelet_flags: Flags,
    pub sysctls: BTreeMap<String, String>,
    pub auditd: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Placement {
    ScaleSet {
        single_placement_group: bool,
    },
    /// Single machines: spread over `zones` if there are any, and otherwise in an availability set.
    VirtualMachines {
        fault_domains: u32,
        update_domains: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Ubuntu,
    Flatcar,
    Windows,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    pub value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    pub effect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Api {
    pub private: bool,
    /// The public address's label under `REGION.cloudapp.azure.com`. Made up when absent.
    pub dns_label: Option<String>,
    /// The internal load balancer's address. Chosen from the subnet when absent.
    pub private_address: Option<Ipv4Addr>,
    /// More host names and addresses for the serving certificate.
    pub extra_names: Vec<String>,
    /// An existing public zone, which gets `api.NAME`. Only for a public API.
    pub dns_zone: Option<DnsZone>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DnsZone {
    pub name: String,
    pub resource_group: String,
    /// The cluster's own when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subscription: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodNetwork {
    pub plugin: Plugin,
    /// Always so with `Plugin::Calico`. Calico also enforces them for Azure CNI.
    pub network_policy: bool,
    /// Absent with Azure CNI, whose pods take addresses from their node's subnet.
    pub pods: Option<Ranges>,
    /// Cluster DNS is at the tenth address.
    pub services: Ranges,
    /// kube-proxy's `iptables`, `ipvs` or `nftables`.
    pub proxy_mode: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Plugin {
    Flannel,
    /// Over VXLAN. The only one that Windows pools can have.
    Calico,
    /// Never dual-stack.
    Azure,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Jumpbox {
    /// Runs Ubuntu, and has a public address that `Ssh::allowed_addresses` may reach.
    pub machine: Machine,
    pub user: String,
    /// Never empty.
    pub keys: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Windows {
    pub user: String,
    pub automatic_updates: bool,
    /// Azure Hybrid Benefit: `licenseType: Windows_Server`.
    pub hybrid_benefit: bool,
}

/// What the cloud provider signs in as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Identity {
    /// Touchpaper makes one when `id` is absent.
    UserAssigned {
        id: Option<String>,
    },
    SystemAssigned,
    ServicePrincipal(ServicePrincipal),
}

impl Identity {
    pub fn has_certificate(&self) -> bool {
        matches!(self, Self::ServicePrincipal(it) if it.has_certificate)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Encryption {
    None,
    /// With a key on the control plane: the user's, or one that Touchpaper makes.
    Key,
    /// KMS v2, with a key in a vault that Touchpaper makes. `premium` keeps the key in an HSM.
    Kms {
        premium: bool,
    },
}

/// Sign-in through an OpenID Connect provider, such as Microsoft Entra ID.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Oidc {
    pub issuer_url: String,
    pub client_id: String,
    pub username_claim: Option<String>,
    pub groups_claim: Option<String>,
    /// Groups that are bound to `cluster-admin`.
    pub admin_groups: Vec<String>,
}

/// A private registry that every node can pull from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registry {
    /// `host` or `host:port`.
    pub server: String,
    pub username: Option<String>,
    /// Where Kubernetes' own images are mirrored, as kubeadm's `imageRepository`.
    pub image_repository: Option<String>,
}

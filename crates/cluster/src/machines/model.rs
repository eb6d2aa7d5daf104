//! Machines and networks as a user describes them, whatever runs on them. Records store these.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    pub size: String,
    /// The file names no size, and preflight has yet to choose one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub size_is_open: bool,
    /// Follows from the size, like `gpu` and `sgx`.
    pub arm64: bool,
    pub gpu: bool,
    pub sgx: bool,
    /// The size cannot boot a generation 2 image.
    pub generation1_only: bool,
    pub zones: Vec<String>,
    /// The distribution's own when absent.
    pub image: Option<Image>,
    pub os_disk: OsDisk,
    /// A disk's LUN is its index.
    pub data_disks: Vec<DataDisk>,
    /// Whether Ultra disks can be attached.
    pub ultra_ssd: bool,
    pub accelerated_networking: bool,
    pub public_ip: bool,
    pub security: Security,
    pub spot: Option<Spot>,
    /// Ids of user-assigned identities, beside any that the cluster itself needs.
    pub identities: Vec<String>,
    /// The id of an existing proximity placement group.
    pub proximity_placement_group: Option<String>,
    pub boot_diagnostics: bool,
    /// Beside the cluster's tags, none of which it repeats.
    pub tags: BTreeMap<String, String>,
    pub extensions: Vec<Extension>,
    pub vault_certificates: Vec<VaultCertificates>,
}

impl Machine {
    /// Where a region has zones, Ultra and Premium v2 disks mostly go only on machines in one.
    pub fn has_zonal_disks(&self) -> bool {
        self.ultra_ssd || self.data_disks.iter().any(|disk| disk.kind == super::disks::PREMIUM_V2)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Image {
    /// With `plan`, the purchase plan has the same publisher, offer and SKU.
    Marketplace {
        publisher: String,
        offer: String,
        sku: String,
        version: String,
        plan: bool,
    },
    /// A definition or a version in a compute gallery.
    Gallery {
        id: String,
    },
    /// `/CommunityGalleries/…`
    CommunityGallery {
        id: String,
    },
    /// `/SharedGalleries/…`
    SharedGallery {
        id: String,
    },
    Managed {
        id: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OsDisk {
    /// The image's own size when absent.
    pub size_gb: Option<u32>,
    /// Azure's `storageAccountType`, such as `Premium_LRS`.
    pub kind: String,
    pub caching: Caching,
    pub ephemeral: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataDisk {
    pub size_gb: u32,
    /// Azure's `storageAccountType`.
    pub kind: String,
    pub caching: Caching,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caching {
    None,
    ReadOnly,
    #[default]
    ReadWrite,
}

impl Caching {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "None",
            Self::ReadOnly => "ReadOnly",
            Self::ReadWrite => "ReadWrite",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Security {
    pub launch: Launch,
    pub encryption_at_host: bool,
    /// The id of the set that encrypts every managed disk of the machine.
    pub disk_encryption_set: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Launch {
    #[default]
    Standard,
    Trusted {
        secure_boot: bool,
        tpm: bool,
    },
    /// The TPM is always on.
    Confidential {
        secure_boot: bool,
        /// `DiskWithVMGuestState`, and otherwise `VMGuestStateOnly`.
        encrypt_os_disk: bool,
        /// The id of a confidential set for the OS disk.
        disk_encryption_set: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spot {
    /// An evicted machine is deallocated, and otherwise deleted.
    pub deallocate: bool,
    /// US dollars an hour. Absent means up to the regular price, which Azure writes as -1.
    pub max_price: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Extension {
    pub name: String,
    pub publisher: String,
    pub kind: String,
    /// Such as `1.0`.
    pub version: String,
    /// A JSON object.
    pub settings: serde_json::Value,
    /// The name of the secret that holds the protected settings, as the text of a JSON object.
    pub protected_settings_secret: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VaultCertificates {
    /// The vault's id.
    pub vault: String,
    pub certificates: Vec<VaultCertificate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VaultCertificate {
    pub url: String,
    /// Present on Windows, and only there.
    pub store: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Network {
    pub vnet: Vnet,
    pub dual_stack: bool,
    pub egress: Egress,
    /// Azure's own DNS when empty.
    pub dns_servers: Vec<IpAddr>,
    /// Who may reach the public endpoints. Anyone, when empty.
    pub allowed_addresses: Vec<IpNet>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Vnet {
    New {
        space: Ranges,
        control_plane: Ranges,
        nodes: Ranges,
    },
    /// The subnets go by name, and may be the same one.
    Existing {
        resource_group: String,
        name: String,
        control_plane: String,
        nodes: String,
    },
}

/// An IPv4 range, and its IPv6 twin in a dual-stack cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ranges {
    pub v4: Ipv4Net,
    pub v6: Option<Ipv6Net>,
}

impl Ranges {
    /// IPv4 first.
    pub fn all(self) -> impl Iterator<Item = IpNet> {
        [IpNet::V4(self.v4)].into_iter().chain(self.v6.map(IpNet::V6))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Egress {
    LoadBalancer {
        addresses: u32,
        idle_minutes: u32,
        /// For each machine of the pools. With 0, Azure gives fewer as the cluster grows.
        #[serde(default)]
        ports: u32,
    },
    /// Only in a new network.
    NatGateway { addresses: u32, idle_minutes: u32 },
    /// Only in an existing network, which has its own way out.
    UserDefinedRouting,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ssh {
    pub user: String,
    /// Lines of `authorized_keys`. With none, nobody can log in.
    pub keys: Vec<String>,
    /// SSH is closed to the internet when empty.
    pub allowed_addresses: Vec<IpNet>,
}

/// Its secret is held apart, under the distribution's `secret::CLIENT_SECRET`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServicePrincipal {
    /// The app's own tenant when absent.
    pub tenant_id: Option<String>,
    pub client_id: String,
    /// The secret is PEM, with a certificate and its key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_certificate: bool,
}

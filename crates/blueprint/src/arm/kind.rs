//! The resource types that templates use.

use touchpaper_cluster::{Api, CloudName};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub name: &'static str,
}

const fn kind(name: &'static str) -> Kind {
    Kind { name }
}

impl Kind {
    /// Empty for a type that the cloud lacks, which validation has refused.
    pub fn api_version(self, cloud: CloudName) -> &'static str {
        Api::of_kind(self.name).and_then(|api| api.version(cloud)).unwrap_or_default()
    }
}

pub const VIRTUAL_MACHINE: Kind = kind("Microsoft.Compute/virtualMachines");
pub const EXTENSION: Kind = kind("Microsoft.Compute/virtualMachines/extensions");
pub const RUN_COMMAND: Kind = kind("Microsoft.Compute/virtualMachines/runCommands");
pub const SCALE_SET: Kind = kind("Microsoft.Compute/virtualMachineScaleSets");
pub const AVAILABILITY_SET: Kind = kind("Microsoft.Compute/availabilitySets");
pub const DISK: Kind = kind("Microsoft.Compute/disks");
pub const IMAGE: Kind = kind("Microsoft.Compute/images");
pub const GALLERY: Kind = kind("Microsoft.Compute/galleries");
pub const GALLERY_IMAGE: Kind = kind("Microsoft.Compute/galleries/images");
pub const GALLERY_VERSION: Kind = kind("Microsoft.Compute/galleries/images/versions");

pub const VIRTUAL_NETWORK: Kind = kind("Microsoft.Network/virtualNetworks");
pub const SECURITY_GROUP: Kind = kind("Microsoft.Network/networkSecurityGroups");
pub const ROUTE_TABLE: Kind = kind("Microsoft.Network/routeTables");
pub const NAT_GATEWAY: Kind = kind("Microsoft.Network/natGateways");
pub const PUBLIC_IP: Kind = kind("Microsoft.Network/publicIPAddresses");
pub const LOAD_BALANCER: Kind = kind("Microsoft.Network/loadBalancers");
pub const NAT_RULE: Kind = kind("Microsoft.Network/loadBalancers/inboundNatRules");
pub const NETWORK_INTERFACE: Kind = kind("Microsoft.Network/networkInterfaces");

pub const DNS_ZONE: Kind = kind("Microsoft.Network/dnsZones");
pub const PRIVATE_ZONE: Kind = kind("Microsoft.Network/privateDnsZones");
pub const PRIVATE_A_RECORD: Kind = kind("Microsoft.Network/privateDnsZones/A");
pub const PRIVATE_AAAA_RECORD: Kind = kind("Microsoft.Network/privateDnsZones/AAAA");
pub const PRIVATE_ZONE_LINK: Kind = kind("Microsoft.Network/privateDnsZones/virtualNetworkLinks");

pub const STORAGE_ACCOUNT: Kind = kind("Microsoft.Storage/storageAccounts");
pub const BLOB_CONTAINER: Kind = kind("Microsoft.Storage/storageAccounts/blobServices/containers");

pub const VAULT: Kind = kind("Microsoft.KeyVault/vaults");
pub const VAULT_KEY: Kind = kind("Microsoft.KeyVault/vaults/keys");

pub const IDENTITY: Kind = kind("Microsoft.ManagedIdentity/userAssignedIdentities");
pub const ROLE_ASSIGNMENT: Kind = kind("Microsoft.Authorization/roleAssignments");
pub const CONTAINER_GROUP: Kind = kind("Microsoft.ContainerInstance/containerGroups");

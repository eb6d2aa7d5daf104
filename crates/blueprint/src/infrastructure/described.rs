//! From the machines and networks of a cluster file to those of this model.

use serde_json::Value as Json;
use touchpaper_cluster::machines::{self as file, Egress, Launch, Vnet};
use touchpaper_cluster::{Failure, Secrets};

use super::*;
use crate::arm::kind;

/// What a distribution adds to a user's description of a machine.
pub struct Setup<'a> {
    pub name: String,
    /// Unless the user chose one.
    pub image: Image,
    pub admin: Admin,
    pub interface: Interface,
    pub custom_data: String,
    /// Those of the submission, for the protected settings of extensions.
    pub secrets: &'a Secrets,
}

impl Machine {
    /// In the first of its zones. Its tags come from [`Site::tagged`].
    pub fn described(machine: &file::Machine, setup: Setup<'_>) -> Result<Self, Failure> {
        let Setup { name, image, admin, interface, custom_data, secrets } = setup;
        let encryption_set_id = &machine.security.disk_encryption_set;
        let disk = |size_gb, kind: &str, caching: file::Caching| Disk {
            size_gb,
            storage_type: kind.to_owned(),
            caching: caching.as_str().to_owned(),
            encryption_set_id: encryption_set_id.clone(),
        };
        let data_disks = machine.data_disks.iter().zip(0..).map(|(data, lun)| DataDisk {
            name_suffix: format!("data{lun}"),
            lun,
            disk: disk(Some(data.size_gb), &data.kind, data.caching),
            keep: false,
        });
        let file::OsDisk { size_gb, kind, caching, ephemeral } = &machine.os_disk;
        let (security, confidential) = launch(&machine.security.launch);
        let extensions = machine.extensions.iter().map(|it| extension(it, secrets));
        Ok(Self {
            size: machine.size.clone(),
            zone: machine.zones.first().cloned(),
            image: machine.image.clone().map_or(image, Image::from),
            os_disk: OsDisk {
                disk: disk(*size_gb, kind, *caching),
                confidential,
                ephemeral: *ephemeral,
            },
            data_disks: data_disks.collect(),
            ultra_ssd: machine.ultra_ssd,
            encryption_at_host: machine.security.encryption_at_host,
            security,
            identities: Identities {
                system_assigned: false,
                user_assigned_ids: machine.identities.clone(),
            },
            boot_diagnostics: match machine.boot_diagnostics {
                true => BootDiagnostics::Managed,
                false => BootDiagnostics::Off,
            },
            interface: Interface {
                accelerated: machine.accelerated_networking,
                public_ip: interface
                    .public_ip
                    .or_else(|| machine.public_ip.then(|| PublicIp::of(&name))),
                ..interface
            },
            admin,
            custom_data,
            extras: Extras {
                spot: machine.spot,
                placement_group_id: machine.proximity_placement_group.clone(),
                certificates: machine.vault_certificates.clone(),
                extensions: extensions.collect::<Result<_, _>>()?,
                ..Extras::default()
            },
            name,
        })
    }
}

impl From<file::Image> for Image {
    fn from(image: file::Image) -> Self {
        match image {
            file::Image::Marketplace { publisher, offer, sku, version, plan } => {
                Self::Marketplace { publisher, offer, sku, version, plan }
            }
            file::Image::Gallery { id } | file::Image::Managed { id } => Self::Id(id),
            file::Image::CommunityGallery { id } => Self::CommunityGallery(id),
            file::Image::SharedGallery { id } => Self::SharedGallery(id),
        }
    }
}

fn launch(launch: &Launch) -> (Option<Security>, Option<ConfidentialDisk>) {
    match launch.clone() {
        Launch::Standard => (None, None),
        Launch::Trusted { secure_boot, tpm } => {
            (Some(Security { confidential: false, secure_boot, virtual_tpm: tpm }), None)
        }
        Launch::Confidential { secure_boot, encrypt_os_disk, disk_encryption_set } => {
            let kind = if encrypt_os_disk { "DiskWithVMGuestState" } else { "VMGuestStateOnly" };
            let disk = ConfidentialDisk {
                encryption_type: kind.into(),
                encryption_set_id: disk_encryption_set,
            };
            (Some(Security { confidential: true, secure_boot, virtual_tpm: true }), Some(disk))
        }
    }
}

fn extension(extension: &file::Extension, secrets: &Secrets) -> Result<Extension, Failure> {
    let file::Extension { name, publisher, kind, version, settings, protected_settings_secret } =
        extension.clone();
    let protected_settings = match protected_settings_secret {
        None => Json::Null,
        Some(secret) => {
            secrets.get(&secret).and_then(|text| serde_json::from_str(text).ok()).ok_or_else(
                || Failure::not_known(&format!("The protected part of the extension {name}")),
            )?
        }
    };
    Ok(Extension { name, publisher, kind, version, settings, protected_settings })
}

/// A network with one subnet for the control plane and one for the other machines.
pub struct Layout<'a> {
    pub network: &'a file::Network,
    pub site: &'a Site,
    /// The start of the names of the network, its security group and its NAT gateway.
    pub prefix: &'a str,
}

impl Layout<'_> {
    pub fn security_group(&self) -> String {
        format!("{}-nsg", self.prefix)
    }

    /// The network's group and its name.
    pub fn place(&self) -> (String, String) {
        match &self.network.vnet {
            Vnet::New { .. } => (self.site.group.clone(), format!("{}-vnet", self.prefix)),
            Vnet::Existing { resource_group, name, .. } => (resource_group.clone(), name.clone()),
        }
    }

    pub fn is_existing(&self) -> bool {
        matches!(self.network.vnet, Vnet::Existing { .. })
    }

    pub fn id(&self) -> String {
        let (group, name) = self.place();
        resource_id(&self.site.subscription, &group, kind::VIRTUAL_NETWORK, &name)
    }

    pub fn control_plane_subnet(&self) -> &str {
        match &self.network.vnet {
            Vnet::New { .. } => "control-plane",
            Vnet::Existing { control_plane, .. } => control_plane,
        }
    }

    pub fn node_subnet(&self) -> &str {
        match &self.network.vnet {
            Vnet::New { .. } => "nodes",
            Vnet::Existing { nodes, .. } => nodes,
        }
    }

    pub fn subnet_id(&self, subnet: &str) -> String {
        format!("{}/subnets/{subnet}", self.id())
    }

    pub fn virtual_network(&self) -> VirtualNetwork {
        let Vnet::New { space, control_plane, nodes } = self.network.vnet else {
            return VirtualNetwork::Existing { id: self.id() };
        };
        let nat_gateway = match self.network.egress {
            Egress::NatGateway { addresses, idle_minutes } => Some(NatGateway {
                name: format!("{}-nat", self.prefix),
                zone: None,
                addresses,
                idle_minutes,
            }),
            _ => None,
        };
        let subnet = |name: &str, ranges: file::Ranges| Subnet {
            name: name.to_owned(),
            range: ranges.v4.into(),
            range_v6: ranges.v6,
            nat_gateway: nat_gateway.clone(),
            storage_endpoint: false,
        };
        VirtualNetwork::New {
            name: self.place().1,
            address_space: space.all().collect(),
            subnets: vec![
                subnet(self.control_plane_subnet(), control_plane),
                subnet(self.node_subnet(), nodes),
            ],
        }
    }

    /// What each public load balancer must do for its pool to have a way out.
    pub fn outbound(&self) -> Option<Outbound> {
        let ipv6 = self.network.dual_stack;
        match self.network.egress {
            // A Basic balancer has no outbound rules, and its machines need none.
            _ if !self.site.is_standard => None,
            Egress::LoadBalancer { addresses, idle_minutes, ports } => {
                Some(Outbound { addresses, idle_minutes, ports, ipv6, pool: None })
            }
            // A NAT gateway carries only IPv4, for which it wins over the load balancer.
            Egress::NatGateway { .. } if ipv6 => Some(Outbound { ipv6, ..Outbound::default() }),
            _ => None,
        }
    }

    /// An interface in `subnet`, which joins the pools of `public_balancer`.
    pub fn interface(&self, subnet: &str, public_balancer: Option<&LoadBalancer>) -> Interface {
        let (pool, ipv6_pool) = public_balancer.map(|it| it.pool_ids(self.site)).unzip();
        Interface {
            subnet_id: self.subnet_id(subnet),
            pool_ids: Vec::from_iter(pool),
            ipv6_pool_ids: self.network.dual_stack.then(|| Vec::from_iter(ipv6_pool.flatten())),
            security_group_id: self
                .is_existing()
                .then(|| self.site.id(kind::SECURITY_GROUP, &self.security_group())),
            dns_servers: self.network.dns_servers.clone(),
            ..Interface::default()
        }
    }
}

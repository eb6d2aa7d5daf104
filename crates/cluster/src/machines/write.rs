//! Machines and networks, written with the keys that their readers take.

use serde_json::{Value as Json, json};

use super::disks::{ULTRA, default_kind};
use super::*;
use crate::Secrets;
use crate::output::{Entry, Secrecy, mapping};
use crate::values::size::Size;

pub fn machine(machine: &Machine, secrets: &Secrets) -> Entry {
    let Machine {
        size,
        size_is_open,
        // These four follow from the size.
        arm64: _,
        gpu: _,
        sgx: _,
        generation1_only: _,
        zones,
        image: own_image,
        os_disk: disk,
        data_disks,
        ultra_ssd,
        accelerated_networking,
        public_ip,
        security: own_security,
        spot: own_spot,
        identities,
        proximity_placement_group,
        boot_diagnostics,
        tags,
        extensions,
        vault_certificates,
    } = machine;
    let extensions = extensions.iter().map(|it| (it.name.clone(), extension(it, secrets)));
    mapping! {
        "size": (!size_is_open).then_some(size),
        "zones": zones,
        "image": own_image.as_ref().map(image),
        "osDisk": os_disk(disk, size),
        "dataDisks": Vec::from_iter(data_disks.iter().map(data_disk)),
        "ultraSSD": Entry::unless(ultra_ssd, data_disks.iter().any(|disk| disk.kind == ULTRA)),
        "acceleratedNetworking": Entry::flag(accelerated_networking),
        "publicIP": Entry::flag(public_ip),
        "security": security(own_security),
        "spot": own_spot.map(spot),
        "identities": identities,
        "proximityPlacementGroup": proximity_placement_group,
        "bootDiagnostics": Entry::unless(boot_diagnostics, true),
        "tags": Entry::map(tags),
        "extensions": Entry::Named(extensions.collect()),
        "vaultCertificates": Vec::from_iter(vault_certificates.iter().map(vault)),
    }
}

pub fn image(image: &Image) -> Json {
    match image {
        Image::Marketplace { publisher, offer, sku, version, plan: false } => {
            format!("{publisher}:{offer}:{sku}:{version}").into()
        }
        Image::Marketplace { publisher, offer, sku, version, plan } => {
            json!({"publisher": publisher, "offer": offer, "sku": sku, "version": version, "plan": plan})
        }
        Image::Gallery { id }
        | Image::CommunityGallery { id }
        | Image::SharedGallery { id }
        | Image::Managed { id } => json!(id),
    }
}

fn os_disk(OsDisk { size_gb, kind, caching, ephemeral }: &OsDisk, size: &str) -> Entry {
    let usual_caching = if *ephemeral { Caching::ReadOnly } else { Caching::ReadWrite };
    mapping! {
        "sizeGB": size_gb,
        "type": if *ephemeral { Entry::ABSENT } else { disk_kind(kind, size) },
        "caching": Entry::unless(caching, usual_caching),
        "ephemeral": Entry::flag(ephemeral),
    }
}

pub fn disk_kind(kind: &str, size: &str) -> Entry {
    Entry::unless(kind, Size::parse(size).ok().map(|size| default_kind(&size)))
}

fn data_disk(DataDisk { size_gb, kind, caching }: &DataDisk) -> Json {
    json!({"sizeGB": size_gb, "type": kind, "caching": caching})
}

fn security(Security { launch, encryption_at_host, disk_encryption_set }: &Security) -> Entry {
    let launch = match launch {
        Launch::Standard => mapping! { "type": Entry::Default("standard".into()) },
        Launch::Trusted { secure_boot, tpm } => mapping! {
            "type": "trustedLaunch",
            "secureBoot": Entry::unless(secure_boot, true),
            "tpm": Entry::unless(tpm, true),
        },
        Launch::Confidential { secure_boot, encrypt_os_disk, disk_encryption_set } => mapping! {
            "type": "confidential",
            "secureBoot": Entry::unless(secure_boot, true),
            "encryptOSDisk": Entry::flag(encrypt_os_disk),
            "confidentialDiskEncryptionSet": disk_encryption_set,
        },
    };
    launch.and(mapping! {
        "encryptionAtHost": Entry::flag(encryption_at_host),
        "diskEncryptionSet": disk_encryption_set,
    })
}

fn spot(Spot { deallocate, max_price }: Spot) -> Json {
    let policy = if deallocate { "Deallocate" } else { "Delete" };
    mapping! { "evictionPolicy": policy, "maxPrice": max_price }.print(Secrecy::Hide)
}

fn extension(extension: &Extension, secrets: &Secrets) -> Entry {
    let Extension { name, publisher, kind, version, settings, protected_settings_secret } =
        extension;
    let protected = protected_settings_secret.as_ref().map(|it| secrets.get(it).unwrap_or("{}"));
    mapping! {
        "name": name,
        "publisher": publisher,
        "type": kind,
        "version": version,
        "settings": Entry::unless(settings, json!({})),
        "protectedSettings": Entry::json_secret(protected),
    }
}

fn vault(VaultCertificates { vault, certificates }: &VaultCertificates) -> Json {
    let certificates = certificates.iter().map(|VaultCertificate { url, store }| {
        mapping! { "url": url, "store": store }.print(Secrecy::Hide)
    });
    json!({"vault": vault, "certificates": Vec::from_iter(certificates)})
}

pub fn network(network: &Network) -> Entry {
    let Network { vnet, dual_stack, egress: own_egress, dns_servers, allowed_addresses } = network;
    let vnet = match vnet {
        Vnet::New { space, control_plane, nodes } => mapping! {
            "addressSpace": ranges(space),
            "controlPlaneSubnet": ranges(control_plane),
            "nodeSubnet": ranges(nodes),
        },
        Vnet::Existing { resource_group, name, control_plane, nodes } => mapping! {
            "existing": mapping! { "resourceGroup": resource_group, "name": name },
            "controlPlaneSubnet": control_plane,
            "nodeSubnet": nodes,
        },
    };
    vnet.and(egress(*own_egress)).and(mapping! {
        "dualStack": Entry::flag(dual_stack),
        "dnsServers": dns_servers,
        "allowedAddresses": allowed_addresses,
    })
}

pub fn ranges(Ranges { v4, v6 }: &Ranges) -> Entry {
    v6.map_or_else(|| v4.into(), |v6| (v4, v6).into())
}

fn egress(egress: Egress) -> Entry {
    let (kind, addresses, idle_minutes, ports) = match egress {
        Egress::LoadBalancer { addresses, idle_minutes, ports } => {
            ("loadBalancer", addresses, idle_minutes, ports)
        }
        Egress::NatGateway { addresses, idle_minutes } => {
            ("natGateway", addresses, idle_minutes, 0)
        }
        Egress::UserDefinedRouting => return mapping! { "egress": "userDefinedRouting" },
    };
    mapping! {
        "egress": Entry::unless(kind, "loadBalancer"),
        "egressAddresses": Entry::unless(addresses, 1),
        "egressIdleMinutes": Entry::unless(idle_minutes, 4),
        "egressPorts": Entry::unless(ports, 0),
    }
}

pub fn ssh(Ssh { user, keys, allowed_addresses }: &Ssh) -> Entry {
    mapping! {
        "user": Entry::unless(user, super::access::DEFAULT_USER),
        "keys": keys,
        "allowedAddresses": allowed_addresses,
    }
}

pub fn service_principal(principal: &ServicePrincipal, secret: Option<&str>) -> Entry {
    let ServicePrincipal { tenant_id, client_id, has_certificate } = principal;
    let proof = match has_certificate {
        true => mapping! { "clientCertificate": Entry::secret(secret) },
        false => mapping! { "clientSecret": Entry::secret(secret) },
    };
    mapping! { "tenantId": tenant_id, "clientId": client_id }.and(proof)
}

//! Public addresses, from ranges that are reserved for benchmarks and for documentation.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{NAT_GATEWAYS, PUBLIC_IPS, TOP_LEVEL};
use crate::arm::providers::quota;
use crate::arm::providers::rules::{
    Read, check_own_zones, ensure, is_label, is_reserved, referenced, remove, set_default,
};
use crate::arm::{Cloud, Fault, Kind, Resource, Write};
use crate::wire::Json;
use crate::world::{Hosts, World};

pub const COUNTERS: [&str; 2] = ["PublicIPAddresses", "StandardSkuPublicIpAddresses"];

#[derive(Default, Serialize, Deserialize)]
pub struct Register {
    issued: u32,
}

impl Register {
    pub fn issue(&mut self, ipv6: bool) -> IpAddr {
        self.issued += 1;
        if ipv6 {
            Ipv6Addr::from_bits(
                Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0).to_bits() + u128::from(self.issued),
            )
            .into()
        } else {
            Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + self.issued % (1 << 17))
                .into()
        }
    }
}

pub const PUBLIC_IP: Kind = Kind {
    name: PUBLIC_IPS,
    shape: &["sku{name=Basic|Standard tier=Regional|Global} zones[] properties{
        publicIPAllocationMethod=Static|Dynamic publicIPAddressVersion=IPv4|IPv6 idleTimeoutInMinutes#
        dnsSettings{domainNameLabel reverseFqdn ~fqdn} ipTags[{ipTagType tag}] deleteOption=Delete|Detach
        publicIPPrefix@ ~ipAddress ~ipConfiguration* ~natGateway*}"],
    check,
    check_delete: |world, address| {
        let Some(holder) = holder(&world.cloud, address) else { return Ok(()) };
        let message = format!(
            "Public IP address {} can not be deleted since it is still allocated to resource {holder}. In order to delete the public IP, disassociate/detach the Public IP address from the resource.  To learn how to do this, see aka.ms/deletepublicip.",
            address.id
        );
        Err(Fault::bad("PublicIPAddressCannotBeDeleted", message))
    },
    view: |world, address, _, body| {
        let is_dynamic = address.body.is("/properties/publicIPAllocationMethod", "Dynamic");
        if is_dynamic && holder(&world.cloud, address).is_none() {
            remove(body, "/properties/ipAddress");
        }
        if let Some(holder) = holder(&world.cloud, address) {
            let is_gateway = crate::arm::id::kind(holder).eq_ignore_ascii_case(NAT_GATEWAYS);
            body["properties"][if is_gateway { "natGateway" } else { "ipConfiguration" }] = json!({"id": holder});
        }
    },
    ..TOP_LEVEL
};

fn check(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    check_own_zones(write)?;
    let properties = &mut write.body["properties"];
    set_default(properties, "publicIPAddressVersion", "IPv4");
    set_default(properties, "idleTimeoutInMinutes", 4);
    set_default(properties, "ipTags", json!([]));
    let is_basic = world.stamp_of(&write.region).is_some() && write.body.is("/sku/name", "Basic");
    if is_basic {
        set_default(&mut write.body["properties"], "publicIPAllocationMethod", "Dynamic");
    }
    let (id, properties) = (&write.id, &write.body["properties"]);
    let version = properties.text("/publicIPAddressVersion");
    // Basic is what a request without a SKU means, and only a stamp still has it.
    ensure!(
        is_basic || write.body.is("/sku/name", "Standard"),
        &format!("{version}BasicSkuPublicIpCountLimitReached"),
        "Cannot create more than 0 {version} Basic SKU public IP addresses for this subscription in this region."
    );
    ensure!(
        is_basic || properties["publicIPAllocationMethod"] == "Static",
        "StandardAndStandardV2SkuPublicIPAddressesMustBeStatic",
        "Standard sku publicIp {id} must have AllocationMethod set to Static."
    );
    super::check_idle_timeout(id, properties, 30)?;
    ensure!(
        write
            .old
            .as_ref()
            .is_none_or(|old| old.body.is("/properties/publicIPAddressVersion", version)),
        "PublicIPAddressVersionCannotBeChanged",
        "The address version of public IP address {id} cannot be changed."
    );
    let ipv6 = version == "IPv6";
    if let Some(label) = properties.at("/dnsSettings/domainNameLabel").as_str() {
        let fqdn = free_name(&world.cloud, write, label, ipv6)?;
        write.body["properties"]["dnsSettings"]["fqdn"] = json!(fqdn);
    }
    let counters = if is_basic { &COUNTERS[..1] } else { &COUNTERS };
    quota::reserve(world, write, quota::one_of_each(counters))?;
    set_default(&mut write.body["sku"], "tier", "Regional");
    write.body["properties"]["ipAddress"] = match &write.old {
        Some(old) => old.body.at("/properties/ipAddress").clone(),
        None => json!(world.cloud.providers.public_ips.issue(ipv6)),
    };
    Ok(())
}

fn qualified(cloud: &Cloud, label: &str, region: &str) -> String {
    match cloud.stamps.of_region(region) {
        Some(stamp) => format!("{label}.{}", stamp.address_suffix()),
        None => format!("{label}.{region}.{}", Hosts::of_region(region).public_ip),
    }
}

fn free_name(cloud: &Cloud, write: &Write, label: &str, ipv6: bool) -> Result<String, Fault> {
    ensure!(
        is_label(label)
            && label.len() >= 3
            && label.starts_with(|first: char| first.is_ascii_lowercase()),
        "InvalidDomainNameLabel",
        "The domain name label {label} is invalid. It must conform to the following regular expression: ^[a-z][a-z0-9-]{{1,61}}[a-z0-9]$."
    );
    ensure!(
        !is_reserved(label),
        "DomainNameLabelReserved",
        "The domain name label {label} is invalid. The name itself or part of the name is a reserved word such as a trademark. Please use a different name."
    );
    let fqdn = qualified(cloud, label, &write.region);
    // One name can have both an A and an AAAA record.
    let rival = cloud
        .with_address(&fqdn)
        .find(|holder| !holder.id.eq_ignore_ascii_case(&write.id) && is_ipv6(holder) == ipv6);
    ensure!(
        rival.is_none(),
        "DnsRecordInUse",
        "DNS record {fqdn} is already used by another public IP."
    );
    Ok(fqdn)
}

pub const CHECK_NAME: crate::arm::Route = crate::arm::Route {
    method: "GET",
    path: "Microsoft.Network/locations/*/CheckDnsNameAvailability",
    versions: super::VERSIONS,
    answer: |world, call| {
        let region = crate::arm::providers::catalogue::region(world, call)?;
        let name = qualified(&world.cloud, &call.query("domainNameLabel"), &region);
        let holder = world.cloud.with_address(&name).next();
        Ok(crate::wire::json(200, &json!({"available": holder.is_none()})))
    },
};

pub fn is_ipv6(address: &Resource) -> bool {
    address.body.is("/properties/publicIPAddressVersion", "IPv6")
}

/// The id of the IP configuration or NAT gateway that has it.
fn holder<'a>(cloud: &'a Cloud, address: &Resource) -> Option<&'a str> {
    cloud.referrers(&address.id).find_map(|user| {
        let has_it = |it: &&Value| it.is("/properties/publicIPAddress/id", &address.id);
        let configuration = super::configurations(&user.body).find(has_it).map(|it| it.text("/id"));
        configuration.or((user.kind == NAT_GATEWAYS).then_some(&user.id))
    })
}

/// The public IP, unless another resource has it.
pub fn attachable<'a>(
    cloud: &'a Cloud,
    write: &Write,
    target: &str,
) -> Result<&'a Resource, Fault> {
    let address = referenced(cloud, write, target, PUBLIC_IPS)?;
    let Some(rival) =
        holder(cloud, address).filter(|holder| !crate::arm::id::within(holder, &write.id))
    else {
        return Ok(address);
    };
    let message = format!(
        "Resource {} is referencing public IP address {target} that is already allocated to resource {rival}.",
        write.id
    );
    Err(Fault::bad("PublicIPAddressInUse", message))
}

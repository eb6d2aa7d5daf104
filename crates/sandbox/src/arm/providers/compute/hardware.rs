//! Whether a size can be had, and what it counts against.

use serde_json::Value;

use super::profile::Profile;
use super::{invalid, offers};
use crate::arm::providers::catalogue::sizes::{self, Feature, Size};
use crate::arm::providers::quota::{self, Usage};
use crate::arm::providers::rules::{Read, check_zones, ensure};
use crate::arm::providers::{catalogue, terms};
use crate::arm::{Fault, Planned, id};
use crate::wire::Json;
use crate::world::World;

/// In dollars an hour. The sandbox has no prices, so this is half the least in 2,244 recorded Spot
/// rows of the Retail Prices API: 0.00206 for the two vCPUs of a B2ats_v2.
const LEAST_SPOT_PRICE_PER_CORE: f64 = 0.0005;

pub fn available(
    world: &World,
    id: &str,
    region: &str,
    name: &str,
    zones: &[&str],
) -> Result<&'static Size, Fault> {
    check_zones(id, region, zones)?;
    let find = if world.stamp_of(region).is_some() { sizes::find_on_stamp } else { sizes::find };
    let size = find(name).ok_or_else(|| {
        invalid("vmSize", format!("The value {name} provided for the VM size is not valid. Find out more on the available VM sizes in each region at https://aka.ms/azure-regionservices."))
    })?;
    let barred = offers::barred_zones(world, id::subscription(id), region, size);
    if barred.is_some_and(|barred| {
        barred.is_empty() || barred.iter().any(|zone| zones.contains(&zone.as_str()))
    }) {
        let message = format!(
            "The requested size for resource '{id}' is currently not available in location '{region}' zones '{}' for subscription '{}'. Please try another size or deploy to a different location or zones. See https://aka.ms/azureskunotavailable for details.",
            zones.join(","),
            id::subscription(id)
        );
        return Err(Fault::conflict("SkuNotAvailable", message));
    }
    Ok(size)
}

pub fn check_priority(Profile { fields, size, .. }: &Profile) -> Result<(), Fault> {
    if fields["priority"] != "Spot" {
        let spot_only =
            ["evictionPolicy", "billingProfile"].into_iter().find(|field| !fields[field].is_null());
        return spot_only.map_or(Ok(()), |field| {
            Err(invalid(field, format!("'{field}' can be set only on Azure Spot Virtual Machines. For more information, see http://aka.ms/AzureSpot/errormessages.")))
        });
    }
    ensure!(
        size.has(Feature::Spot),
        "OperationNotAllowed",
        "The requested VM size {} is not supported for Azure Spot.",
        size.name
    );
    if fields
        .at("/billingProfile/maxPrice")
        .as_f64()
        .is_some_and(|price| price <= 0.0 && price != -1.0)
    {
        return Err(invalid(
            "billingProfile.maxPrice",
            "The max price must be -1 or greater than zero.",
        ));
    }
    let least = size.cores as f64 * LEAST_SPOT_PRICE_PER_CORE;
    let offered = fields.at("/billingProfile/maxPrice").as_f64();
    if let Some(price) = offered.filter(|price| (0.0..least).contains(price)) {
        return Err(super::not_allowed(format!(
            "Unable to perform operation 'Create Virtual Machine Scale Set' since the provided max price '{price} USD' is lower than the current spot price '{least} USD' for Azure Spot VM size '{}'. For more information, see http://aka.ms/AzureSpot/errormessages.",
            size.name
        )));
    }
    ensure!(
        !fields.has("/storageProfile/osDisk/diffDiskSettings")
            || fields["evictionPolicy"] == "Delete",
        "OperationNotAllowed",
        "Azure Spot Virtual Machines with an ephemeral OS disk support only the eviction policy 'Delete'."
    );
    Ok(())
}

pub fn check_interfaces(size: &Size, owner: &str, interfaces: &[&Value]) -> Result<(), Fault> {
    ensure!(
        !interfaces.is_empty(),
        "VirtualMachineMustHaveAtLeastOneNetworkInterface",
        "Virtual machine {owner} must have at least one network interface."
    );
    ensure!(
        interfaces.len() as u64 <= size.most_interfaces,
        "NetworkInterfaceCountExceeded",
        "The number of network interfaces for virtual machine {owner} exceeds the maximum allowed for the virtual machine size {}.",
        size.name
    );
    ensure!(
        size.has(Feature::AcceleratedNetworking)
            || !interfaces.iter().any(|nic| nic.is_true("/properties/enableAcceleratedNetworking")),
        "VMSizeIsNotPermittedToEnableAcceleratedNetworking",
        "Virtual machine {owner} has size {}, which is not compatible with enabling Accelerated Networking on network interface(s) on the VM.",
        size.name
    );
    Ok(())
}

/// `listed` is what a machine or a model says of each of its NICs.
pub fn check_one_primary(owner: &str, listed: &[Value]) -> Result<(), Fault> {
    ensure!(
        listed.len() == 1
            || listed.iter().filter(|nic| nic.is_true("/properties/primary")).count() == 1,
        "VirtualMachineMustHaveOneNetworkInterfaceAsPrimary",
        "Virtual machine {owner} must have one network interface set as the primary."
    );
    Ok(())
}

pub fn usage(size: &Size, fields: &Value, count: u64) -> Usage {
    let counters = if fields.is("/priority", "Spot") {
        &[quota::SPOT_CORES][..]
    } else {
        &[quota::CORES, size.family]
    };
    let cores = counters.iter().map(|counter| ((*counter).to_owned(), size.cores * count));
    cores.chain([("virtualMachines".to_owned(), count)]).collect()
}

/// Refuses a template whose machines or scale sets cannot all be had.
pub fn preflight(world: &World, planned: &[Planned]) -> Result<(), Fault> {
    let is_literal = |text: &&str| !text.starts_with('[');
    let mut by_region = std::collections::BTreeMap::<_, Vec<_>>::new();
    for Planned { id, body } in planned {
        let (size, fields, count) = match body.at("/sku/name").as_str() {
            Some(size) => (
                size,
                body.at("/properties/virtualMachineProfile"),
                body.at("/sku/capacity").as_u64().unwrap_or_default(),
            ),
            None => (body.text("/properties/hardwareProfile/vmSize"), &body["properties"], 1),
        };
        let (region, zones) = (catalogue::canonical(body.text("/location")), body.texts("/zones"));
        let plan = ["/plan/publisher", "/plan/product", "/plan/name"].map(|field| body.text(field));
        if size.is_empty()
            || !zones.iter().chain(&plan).chain([&size, &region.as_str()]).all(is_literal)
        {
            continue;
        }
        if body.has("/plan") {
            terms::require_accepted(world, id::subscription(id), plan)?;
        }
        let size = available(world, id, &region, size, &zones)?;
        by_region.entry(region).or_default().push((id.as_str(), usage(size, fields, count)));
    }
    let admitted = by_region
        .iter()
        .try_for_each(|(region, wanted)| world.cloud.providers.quota.admit(region, wanted));
    admitted.map_err(|fault| Fault::bad("QuotaExceeded", fault.message))
}

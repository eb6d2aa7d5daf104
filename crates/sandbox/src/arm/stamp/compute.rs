//! A stamp's machines: their sizes, disks, images and serial logs.

use serde_json::{Value, json};

use crate::Stamp;
use crate::arm::providers::catalogue::{self, sizes};
use crate::arm::providers::compute::{MACHINES, invalid};
use crate::arm::{Fault, Resource, Route, Write, id};
use crate::wire::{self, Json};
use crate::world::World;

const LARGEST_DISK_GIB: i64 = 1023;
const DIAGNOSTICS: &str = "/diagnosticsProfile/bootDiagnostics";
const LOG_CONTAINER: &str = "bootdiagnostics-";

pub const SIZES: Route = Route {
    method: "GET",
    path: "Microsoft.Compute/locations/*/vmSizes",
    versions: &[],
    answer: |world, call| {
        catalogue::region(world, call)?;
        let describe = |size: &sizes::Size| {
            json!({
                "name": size.name,
                "numberOfCores": size.cores,
                "osDiskSizeInMB": LARGEST_DISK_GIB * 1024,
                "resourceDiskSizeInMB": size.local_disks.map_or(0, |it| it.temporary_mib),
                "memoryInMB": size.memory_mib() as u64,
                "maxDataDiskCount": size.most_data_disks,
            })
        };
        Ok(wire::json(200, &json!({"value": Vec::from_iter(sizes::of_stamp().map(describe))})))
    },
};

/// `at` points to a machine's properties, or to a scale set's model.
pub fn check_profile(world: &World, write: &Write, at: &str) -> Result<(), Fault> {
    let fields = write.body.at(at);
    check_disk_size("osDisk", fields.at("/storageProfile/osDisk"))?;
    for disk in fields.items("/storageProfile/dataDisks") {
        check_disk_size("dataDisk", disk)?;
    }
    for nic in fields.items("/networkProfile/networkInterfaceConfigurations") {
        super::network::check_interface(&write.id, nic)?;
    }
    let diagnostics = fields.at(DIAGNOSTICS);
    let uri = diagnostics.text("/storageUri").trim_end_matches('/');
    let name = uri.trim_start_matches("https://").split('.').next().unwrap_or_default();
    let endpoint = |it: &Resource| it.body.text("/properties/primaryEndpoints/blob").to_owned();
    let is_elsewhere = |account| endpoint(account).trim_end_matches('/') != uri;
    if uri.is_empty() && diagnostics.is_true("/enabled")
        || world.cloud.storage_account(name).is_some_and(is_elsewhere)
    {
        let message =
            "Boot diagnostics need the blob endpoint of a storage account in 'storageUri'.";
        return Err(invalid("bootDiagnostics.storageUri", message));
    }
    Ok(())
}

pub fn check_disk_size(noun: &str, disk: &Value) -> Result<(), Fault> {
    if disk["diskSizeGB"].as_f64().is_none_or(|gib| gib <= LARGEST_DISK_GIB as f64) {
        return Ok(());
    }
    let target = format!("{noun}.diskSizeGB");
    let message = format!(
        "The value of parameter '{target}' must be between '1' and '{LARGEST_DISK_GIB}' inclusive."
    );
    Err(invalid(&target, message))
}

pub fn check_image(stamp: &Stamp, write: &Write) -> Result<(), Fault> {
    let disk = write.body.at("/properties/storageProfile/osDisk");
    check_disk_size("osDisk", disk)?;
    let uri = disk.text("/blobUri").parse::<http::Uri>().unwrap_or_default();
    if write.caller.is_none() || uri.host().and_then(|host| stamp.account_at(host)).is_some() {
        return Ok(());
    }
    Err(invalid("blobUri", "The source blob must be in a storage account of this location."))
}

/// Where a machine on a stamp writes its console, if it does.
pub fn serial_log_uri(world: &World, machine: &Resource) -> Option<String> {
    world.cloud.stamp_holding(&machine.id)?;
    let properties = &machine.body["properties"];
    let diagnostics = Some(properties.at(DIAGNOSTICS)).filter(|it| it.is_true("/enabled"))?;
    let (name, guid) = (machine.body.text("/name"), properties.text("/vmId"));
    let short: String = id::key(name).chars().filter(char::is_ascii_alphanumeric).take(9).collect();
    Some(format!(
        "{}/{LOG_CONTAINER}{short}-{guid}/{name}.{guid}.serialconsole.log",
        diagnostics.text("/storageUri").trim_end_matches('/')
    ))
}

/// The machine whose console is the blob at this URL.
pub fn machine_logging_to<'a>(world: &'a World, url: &str) -> Option<&'a Resource> {
    let kinds = [MACHINES, crate::arm::providers::INSTANCES].into_iter();
    let mut machines =
        kinds.filter(|_| url.contains(LOG_CONTAINER)).flat_map(|kind| world.cloud.of_kind(kind));
    machines.find(|machine| serial_log_uri(world, machine).is_some_and(|own| own == url))
}

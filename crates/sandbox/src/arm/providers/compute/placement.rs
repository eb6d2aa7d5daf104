//! Availability sets and proximity placement groups.

use serde_json::{Value, json};

use super::{COMPUTE, MACHINES, check_unchanged, invalid, not_allowed};
use crate::arm::providers::rules::{Read, ensure, referenced, set_default, users};
use crate::arm::providers::{catalogue, quota};
use crate::arm::{Fault, Kind, Resource, Write, id};
use crate::wire::Json;
use crate::world::World;

const AVAILABILITY_SETS: &str = "Microsoft.Compute/availabilitySets";
const FAULT_DOMAINS_OF_STAMP: i64 = 3;
const PROXIMITY_GROUPS: &str = "Microsoft.Compute/proximityPlacementGroups";

pub const AVAILABILITY_SET: Kind = Kind {
    name: AVAILABILITY_SETS,
    shape: &[
        "sku{name} properties{platformFaultDomainCount# platformUpdateDomainCount# proximityPlacementGroup@ ~virtualMachines*}",
    ],
    check: check_set,
    written: quota::charge,
    check_delete: check_empty,
    removed: quota::release,
    view: show_machines,
    ..COMPUTE
};

pub const PROXIMITY_GROUP: Kind = Kind {
    name: PROXIMITY_GROUPS,
    shape: &[
        "zones[] properties{proximityPlacementGroupType=Standard intent{vmSizes[]} ~virtualMachines*}",
    ],
    check_delete: check_empty,
    view: show_machines,
    ..COMPUTE
};

fn check_set(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    set_default(&mut write.body, "sku", json!({"name": "Classic"}));
    let most_faults = match world.stamp_of(&write.region) {
        Some(_) => FAULT_DOMAINS_OF_STAMP,
        None => catalogue::fault_domains(&write.region),
    };
    for (field, noun, default, most) in [
        ("platformFaultDomainCount", "fault", most_faults, most_faults),
        ("platformUpdateDomainCount", "update", 5, 20),
    ] {
        set_default(&mut write.body["properties"], field, default);
        let count = write.body["properties"][field].as_i64().unwrap_or_default();
        if !(1..=most).contains(&count) {
            return Err(invalid(
                field,
                format!(
                    "The specified {noun} domain count {count} must fall in the range 1 to {most}."
                ),
            ));
        }
        check_unchanged(write, &[(&format!("/properties/{field}"), field)])?;
    }
    quota::reserve(world, write, quota::one_of_each(&["availabilitySets"]))
}

fn check_empty(world: &World, holder: &Resource) -> Result<(), Fault> {
    match world.cloud.referrers(&holder.id).next() {
        Some(member) => Err(not_allowed(format!(
            "'{}' cannot be deleted while it contains {}.",
            holder.name(),
            member.id
        ))),
        None => Ok(()),
    }
}

/// Azure shows these ids in upper case.
fn show_machines(world: &World, holder: &Resource, _expand: &str, body: &mut Value) {
    let machines = users(&world.cloud, &holder.id, MACHINES);
    body["properties"]["virtualMachines"] =
        machines.map(|machine| json!({"id": machine.id.to_ascii_uppercase()})).collect();
}

/// Checks where a machine or a scale set asks to be.
pub fn check(world: &World, write: &Write) -> Result<(), Fault> {
    let zones = write.body.texts("/zones");
    if let Some(group) = write.body.at("/properties/proximityPlacementGroup/id").as_str() {
        referenced(&world.cloud, write, group, PROXIMITY_GROUPS)?;
        let mut taken = world.cloud.referrers(group).flat_map(|member| member.body.texts("/zones"));
        ensure!(
            zones.len() <= 1 && taken.all(|taken| zones.iter().all(|zone| *zone == taken)),
            "BadRequest",
            "A proximity placement group cannot span more than one availability zone: '{group}'."
        );
    }
    let Some(set) = write.body.at("/properties/availabilitySet/id").as_str() else { return Ok(()) };
    let set = referenced(&world.cloud, write, set, AVAILABILITY_SETS)?;
    ensure!(
        zones.is_empty(),
        "BadRequest",
        "Virtual Machine cannot be created because both Availability Zone and Availability Set were specified. Deploying an Availability Set to an Availability Zone isn't supported."
    );
    ensure!(
        id::within(&set.id, id::group_id(&write.id)),
        "BadRequest",
        "A virtual machine and its availability set must be in the same resource group."
    );
    ensure!(
        !write.body.is("/properties/priority", "Spot"),
        "OperationNotAllowed",
        "Azure Spot Virtual Machine is not supported in Availability Set."
    );
    if !set.body.is("/sku/name", "Aligned") {
        return Err(not_allowed(
            "Addition of a VM with managed disks to non-managed Availability Set or addition of a VM with blob based disks to managed Availability Set is not supported. Please create an Availability Set with 'Aligned' SKU in order to add a VM with managed disks to it.",
        ));
    }
    Ok(())
}

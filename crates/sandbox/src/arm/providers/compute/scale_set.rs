//! Uniform scale sets: the model, and the actions on many instances at once.

use serde_json::{Value, json};

use super::{
    COMPUTE, INSTANCES, SCALE_SETS, VERSIONS, changes, extension, hardware, instance,
    instance_network, invalid, keep, os_profile, placement, power, profile, shapes,
};
use crate::arm::providers::catalogue::sizes;
use crate::arm::providers::network::public_ip;
use crate::arm::providers::quota::{self, Usage};
use crate::arm::providers::rules::{Read, items_mut, remove, set_default};
use crate::arm::{Call, Fault, Job, Kind, Progress, Resource, Route, Verb, Write, id};
use crate::wire::{Json, Response};
use crate::world::World;

pub const MODEL: &str = "/properties/virtualMachineProfile";
pub const EXTENSIONS: &str = "/properties/virtualMachineProfile/extensionProfile/extensions";

pub const SCALE_SET: Kind = Kind {
    name: SCALE_SETS,
    shape: &[
        shapes::HEADING,
        shapes::IDENTITY,
        "!sku{!name tier !capacity#} !properties{~uniqueId ~timeCreated orchestrationMode=Uniform|Flexible overprovision?
            doNotRunExtensionsOnOverprovisionedVMs? singlePlacementGroup? zoneBalance? platformFaultDomainCount#
            proximityPlacementGroup@ additionalCapabilities{ultraSSDEnabled?} !upgradePolicy{!mode=Manual|Automatic}
            scaleInPolicy{forceDeletion? rules[=Default|OldestVM|NewestVM]} spotRestorePolicy{enabled? restoreTimeout}
            !virtualMachineProfile{",
        shapes::PROFILE,
        instance_network::SHAPE,
        "extensionProfile{extensionsTimeBudget extensions[{!name",
        shapes::EXTENSION,
        "}]} !osProfile{!computerNamePrefix",
        shapes::OS,
        "} !storageProfile{diskControllerType",
        shapes::IMAGE,
        "!osDisk{",
        shapes::OS_DISK,
        shapes::DISK,
        "}} dataDisks[{!lun# !createOption=Empty",
        shapes::DISK,
        "}}]}}}",
    ],
    check_name: |name| super::check_name(name, 64),
    check,
    preflight: hardware::preflight,
    written,
    write_time: |world, write| if grows(write) { world.times.machines } else { world.times.brief },
    finish,
    delete_time: |times| times.machine_removal,
    removed: quota::release,
    view: |_, _, _, body| {
        os_profile::hide_secrets(&mut body["properties"]["virtualMachineProfile"]);
        items_mut(body, EXTENSIONS).iter_mut().for_each(|extension| remove(extension, "/properties/protectedSettings"));
    },
    ..COMPUTE
};

pub fn capacity(set: &Value) -> u64 {
    set["sku"]["capacity"].as_u64().unwrap_or_default()
}

fn grows(write: &Write) -> bool {
    capacity(&write.body) > write.old.as_ref().map_or(0, |old| capacity(&old.body))
}

fn check(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    complete(world, write);
    if write.body.is("/properties/orchestrationMode", "Flexible") {
        return Err(Fault::not_simulated("flexible scale sets"));
    }
    changes::check_model(write)?;
    let most = if write.body.is_true("/properties/singlePlacementGroup") { 100 } else { 1000 };
    if !write.body.number("/sku/capacity").is_some_and(|capacity| (0..=most).contains(&capacity)) {
        return Err(invalid(
            "sku.capacity",
            format!(
                "The value of parameter 'sku.capacity' must be between '0' and '{most}' inclusive."
            ),
        ));
    }
    let storage = write.body.at(MODEL).at("/storageProfile");
    if storage
        .items("/dataDisks")
        .iter()
        .chain([&storage["osDisk"]])
        .any(|disk| disk.has("/name") || disk.has("/deleteOption"))
    {
        return Err(invalid(
            "osDisk",
            "Parameters 'name' and 'deleteOption' are not allowed on the disks of a uniform scale set.",
        ));
    }
    let (size, image) = profile::check(world, write, MODEL, write.body.text("/sku/name"), None)?;
    set_default(
        &mut write.body["properties"]["virtualMachineProfile"]["storageProfile"]["osDisk"],
        "osType",
        image.system(),
    );
    placement::check(world, write)?;
    extension::check_all(
        write.body.at(MODEL),
        &write.body.items(EXTENSIONS).iter().collect::<Vec<_>>(),
    )?;
    instance_network::check(world, write, size)?;
    write.notes["image"] = json!(image);
    write.notes["model"] = json!(instance::digest(&write.body));
    quota::reserve(world, write, usage(&write.body))
}

/// Fills in defaults, and the secrets that an update leaves out.
fn complete(world: &mut World, write: &mut Write) {
    if let Some(old) = &write.old {
        for secret in os_profile::SECRETS {
            keep(&old.body, &mut write.body, &format!("{MODEL}{secret}"));
        }
        keep(&old.body, &mut write.body, "/properties/uniqueId");
        for extension in items_mut(&mut write.body, EXTENSIONS) {
            if let Some(before) =
                old.body.items(EXTENSIONS).iter().find(|before| before["name"] == extension["name"])
            {
                keep(before, extension, "/properties/protectedSettings");
            }
        }
    }
    let zonal = !write.body.items("/zones").is_empty();
    let properties = &mut write.body["properties"];
    set_default(properties, "uniqueId", world.random.guid());
    set_default(properties, "orchestrationMode", "Uniform");
    set_default(properties, "overprovision", true);
    set_default(properties, "singlePlacementGroup", !zonal);
}

fn usage(set: &Value) -> Usage {
    let name = set.text("/sku/name");
    let size = sizes::find(name).or_else(|| sizes::find_on_stamp(name));
    let mut usage =
        size.map(|size| hardware::usage(size, set.at(MODEL), capacity(set))).unwrap_or_default();
    let addresses = instance_network::public_addresses(set) * capacity(set);
    usage.extend(public_ip::COUNTERS.map(|counter| (counter.to_owned(), addresses)));
    usage.extend(quota::one_of_each(&["virtualMachineScaleSets"]));
    usage
}

fn written(world: &mut World, set: &Resource) {
    quota::charge(world, set);
    let mut existing = instance::ids(&world.cloud, &set.id);
    if set.body.is("/properties/scaleInPolicy/rules/0", "OldestVM") {
        existing.reverse();
    }
    let wanted = capacity(&set.body) as usize;
    for surplus in existing.split_off(wanted.min(existing.len())) {
        world.remove_unchecked(&surplus);
    }
    if set.body.is("/properties/upgradePolicy/mode", "Automatic") {
        existing.iter().for_each(|id| instance::upgrade(world, set, id));
    }
    instance::add(world, set, wanted - existing.len());
}

/// An instance that is deleted takes one off the capacity.
pub fn instance_removed(world: &mut World, instance: &Resource) {
    let id = id::parent(&instance.id);
    let left = world.cloud.count_in(INSTANCES, id) as u64;
    if world.cloud.get(id).is_none_or(|set| left >= capacity(&set.body)) {
        return;
    }
    world.cloud.edit(id, |set| {
        set.body["sku"]["capacity"] = json!(left);
        set.notes["usage"] = json!(usage(&set.body));
    });
    if let Some(set) = world.cloud.snapshot(id) {
        quota::charge(world, &set);
    }
}

fn finish(world: &mut World, set: &Resource, job: &Job) -> Progress {
    let concerned: Vec<String> = match &job.verb {
        Verb::Action { input, .. } => input.texts("").into_iter().map(str::to_owned).collect(),
        _ => instance::ids(&world.cloud, &set.id),
    };
    match &job.verb {
        Verb::Action { name, .. } if name == "delete" => {
            concerned.iter().for_each(|id| world.remove_unchecked(id))
        }
        Verb::Action { name, .. } if !matches!(name.as_str(), "reimage" | "manualupgrade") => {
            concerned.iter().for_each(|id| power::switch(world, id, name));
        }
        _ => return instance::settle_all(world, &concerned),
    }
    Progress::Done
}

pub const fn action(path: &'static str) -> Route {
    Route { method: "POST", path, versions: VERSIONS, answer }
}

fn answer(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let (set, action) = (call.target(world)?, id::key(id::name(call.path)));
    let chosen = match call.body.texts("/instanceIds")[..] {
        [] if matches!(action.as_str(), "delete" | "manualupgrade") => {
            return Err(invalid(
                "instanceIds",
                "Required parameter 'instanceIds' is missing (null).",
            ));
        }
        [] | ["*"] => instance::ids(&world.cloud, &set.id),
        ref numbers => {
            numbers.iter().map(|number| format!("{}/virtualMachines/{number}", set.id)).collect()
        }
    };
    for id in &chosen {
        let absent = || {
            invalid(
                "instanceIds",
                format!(
                    "The provided instanceId {} is not an active Virtual Machine Scale Set VM instanceId.",
                    id::name(id)
                ),
            )
        };
        power::check_action(world.cloud.get(id).ok_or_else(absent)?, &action)?;
    }
    let time =
        if action == "manualupgrade" { world.times.brief } else { world.times.machine_removal };
    let response = world.begin_action(call, &set.id, &action, json!(chosen), time);
    for id in chosen.iter().filter(|_| response.status().is_success()) {
        match action.as_str() {
            "manualupgrade" => instance::upgrade(world, &set, id),
            "reimage" => instance::reimage(world, id),
            _ => {}
        }
    }
    Ok(response)
}

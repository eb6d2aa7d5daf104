//! Reads and trims a finished template.

use serde_json::Value;
use touchpaper_azure::ResourceId;

pub const MACHINES: &str = "Microsoft.Compute/virtualMachines";
pub const SCALE_SETS: &str = "Microsoft.Compute/virtualMachineScaleSets";
pub const DISKS: &str = "Microsoft.Compute/disks";
const EXTENSIONS: &str = "Microsoft.Compute/virtualMachines/extensions";
const INTERFACES: &str = "Microsoft.Network/networkInterfaces";

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text<'a>(resource: &'a Value, key: &str) -> &'a str {
    resource[key].as_str().unwrap_or_default()
}

pub fn of_kind<'a>(template: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&template["resources"]).filter(move |it| it["type"] == kind)
}

pub fn resources_mut(template: &mut Value) -> impl Iterator<Item = &mut Value> {
    template.get_mut("resources").and_then(Value::as_array_mut).into_iter().flatten()
}

pub fn id(resource: &Value, group: &ResourceId) -> ResourceId {
    let mut kinds = text(resource, "type").split('/');
    let provider = group.child("providers", kinds.next().unwrap_or_default());
    kinds
        .zip(text(resource, "name").split('/'))
        .fold(provider, |id, (kind, name)| id.child(kind, name))
}

/// Machines, scale sets, and whatever runs on a machine.
pub fn machines_touched(template: &Value, group: &ResourceId) -> Vec<ResourceId> {
    let touched = items(&template["resources"]).filter(|it| text(it, "type").starts_with(MACHINES));
    touched.map(|resource| id(resource, group)).collect()
}

/// The names of the disks that go with the machine.
pub fn disposable_disks(machine: &Value) -> Vec<&str> {
    let storage = &machine["properties"]["storageProfile"];
    let disks = items(&storage["dataDisks"]).chain([&storage["osDisk"]]);
    disks.filter(|it| it["deleteOption"] != "Detach").filter_map(|it| it["name"].as_str()).collect()
}

/// Takes out these machines and scale sets, and the machines' interfaces.
pub fn leave_out(template: &mut Value, machines: &[&Value]) {
    let interfaces = of_kind(template, INTERFACES).map(dependency).filter(|interface| {
        machines.iter().any(|machine| items(&machine["dependsOn"]).any(|it| it == interface))
    });
    let going = Vec::from_iter(machines.iter().map(|it| dependency(it)).chain(interfaces));
    if let Some(Value::Array(resources)) = template.get_mut("resources") {
        resources.retain(|resource| !going.contains(&dependency(resource)));
    }
    for resource in resources_mut(template) {
        if let Some(Value::Array(needs)) = resource.get_mut("dependsOn") {
            needs.retain(|need| !going.contains(need));
        }
    }
}

/// How `dependsOn` names a top-level resource.
fn dependency(resource: &Value) -> Value {
    format!("[resourceId('{}', '{}')]", text(resource, "type"), text(resource, "name")).into()
}

/// Azure need not run an extension again whose settings are the same, unless its tag differs. Where
/// that is not known to work, CustomScript has a setting for the same purpose.
pub fn force_extensions(
    template: &mut Value,
    group: &ResourceId,
    failed: &[ResourceId],
    (now, has_tag): (i64, bool),
) {
    for resource in resources_mut(template) {
        if resource["type"] == EXTENSIONS && failed.contains(&id(resource, group)) {
            let properties = &mut resource["properties"];
            if has_tag {
                properties["forceUpdateTag"] = now.to_string().into();
            } else if properties["type"] == "CustomScript" {
                properties["settings"] =
                    serde_json::json!({"timestamp": now % i64::from(i32::MAX)});
            }
        }
    }
}

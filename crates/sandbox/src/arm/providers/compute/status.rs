//! Instance views: how a machine and its extensions are doing.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{VERSIONS, instance, power};
use crate::arm::{Resource, Route, stamp};
use crate::guests;
use crate::wire::{self, Json};
use crate::world::World;

/// The status of a machine or an extension, with what it said last.
fn provisioning(resource: &Resource, failure: Option<(&str, &str)>) -> Value {
    let state = resource.state().to_ascii_lowercase();
    let mut status = json!({"code": format!("ProvisioningState/{state}"), "level": "Info", "displayStatus": format!("Provisioning {state}")});
    if let Some((code, message)) = failure.filter(|_| state == "failed") {
        status["code"] = json!(format!("ProvisioningState/failed/{code}"));
        status["level"] = json!("Error");
        status["message"] = json!(message);
    }
    status
}

pub fn of_extension(extension: &Resource) -> Value {
    let (properties, message) = (&extension.body["properties"], extension.notes.text("/message"));
    let mut status =
        provisioning(extension, Some((&extension.notes["exitCode"].to_string(), message)));
    status["message"] = json!(message);
    json!({
        "name": extension.name(),
        "type": format!("{}.{}", properties.text("/publisher"), properties.text("/type")),
        "typeHandlerVersion": properties["typeHandlerVersion"],
        "statuses": [status],
    })
}

pub fn instance_view(world: &World, machine: &Resource) -> Value {
    let timed_out = (!power::is_provisioned(machine)).then(|| power::timed_out(machine));
    let failure = instance::failure(machine).or(timed_out);
    let power = power::state(machine);
    let mut statuses = vec![provisioning(
        machine,
        failure.as_ref().map(|fault| (fault.code.as_str(), fault.message.as_str())),
    )];
    statuses.extend((!power.is_empty()).then(|| {
        json!({"code": format!("PowerState/{power}"), "level": "Info", "displayStatus": format!("VM {power}")})
    }));
    let mut view = json!({
        "computerName": machine.body.at("/properties/osProfile/computerName"),
        "hyperVGeneration": if machine.notes.is_true("/image/generation_2") { "V2" } else { "V1" },
        "statuses": statuses,
    });
    if let Some(reports) = guests::agent_reports(world, machine) {
        let (code, shown) =
            if reports { ("succeeded", "Ready") } else { ("Unavailable", "Not Ready") };
        view["vmAgent"] = json!({"statuses": [{"code": format!("ProvisioningState/{code}"), "displayStatus": shown}]});
    }
    if machine.body.is_true("/properties/diagnosticsProfile/bootDiagnostics/enabled") {
        let log = stamp::compute::serial_log_uri(world, machine);
        view["bootDiagnostics"] =
            log.map_or(json!({}), |uri| json!({"serialConsoleLogBlobUri": uri}));
    }
    let extensions: Vec<_> =
        world.cloud.children(&machine.id, "extensions").map(of_extension).collect();
    if !extensions.is_empty() {
        view["extensions"] = extensions.into();
    }
    view
}

pub const fn route(path: &'static str) -> Route {
    Route {
        method: "GET",
        path,
        versions: VERSIONS,
        answer: |world, call| Ok(wire::json(200, &instance_view(world, &call.target(world)?))),
    }
}

pub const OF_SCALE_SET: Route = Route {
    method: "GET",
    path: "Microsoft.Compute/virtualMachineScaleSets/*/instanceView",
    versions: VERSIONS,
    answer: |world, call| {
        let set = call.target(world)?;
        let mut counts = BTreeMap::<_, u64>::new();
        for instance in instance::of(&world.cloud, &set.id) {
            *counts
                .entry(format!("ProvisioningState/{}", instance.state().to_ascii_lowercase()))
                .or_default() += 1;
        }
        let summary: Vec<_> =
            counts.into_iter().map(|(code, count)| json!({"code": code, "count": count})).collect();
        Ok(wire::json(
            200,
            &json!({"virtualMachine": {"statusesSummary": summary}, "statuses": [provisioning(&set, None)]}),
        ))
    },
};

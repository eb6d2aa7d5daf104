//! The one extension that a stamp's operator has downloaded: Custom Script for Linux 2.0.6.

use serde_json::{Value, json};

use crate::arm::providers::catalogue;
use crate::arm::providers::compute::{invalid, scale_set};
use crate::arm::providers::rules::Read;
use crate::arm::{Call, Fault, Route, Write};
use crate::wire::{self, Json, Response};
use crate::world::World;

const PUBLISHER: &str = "Microsoft.Azure.Extensions";
const TYPE: &str = "CustomScript";
const HANDLER_VERSION: &str = "2.0";
const LISTED_VERSION: &str = "2.0.6";

fn is_there(world: &World, publisher: &str, kind: &str) -> bool {
    publisher.eq_ignore_ascii_case(PUBLISHER)
        && kind.eq_ignore_ascii_case(TYPE)
        && !world.cloud.stamps.is_withdrawn(&format!("{PUBLISHER}.{TYPE}"))
}

pub const TYPES: Route = Route {
    method: "GET",
    path: "Microsoft.Compute/locations/*/publishers/*/artifacttypes/vmextension/types",
    versions: &[],
    answer: |world, call| list(world, call, TYPE, TYPE),
};

pub const VERSIONS: Route = Route {
    path: "Microsoft.Compute/locations/*/publishers/*/artifacttypes/vmextension/types/*/versions",
    answer: |world, call| list(world, call, call.names[2], LISTED_VERSION),
    ..TYPES
};

fn list(world: &World, call: &Call, kind: &str, name: &str) -> Result<Response, Fault> {
    let region = catalogue::region(world, call)?;
    if !is_there(world, call.names[1], kind) {
        return Err(Fault::new(404, "NotFound", "Artifact: VMExtension was not found."));
    }
    let only = json!({"location": region, "name": name, "id": format!("{}/{name}", call.path)});
    Ok(wire::json(200, &json!([only])))
}

pub fn check_model(world: &World, set: &Write) -> Result<(), Fault> {
    set.body.items(scale_set::EXTENSIONS).iter().try_for_each(|it| check(world, it))
}

pub fn check(world: &World, extension: &Value) -> Result<(), Fault> {
    let properties = &extension["properties"];
    let [publisher, kind, version] =
        ["/publisher", "/type", "/typeHandlerVersion"].map(|field| properties.text(field));
    if !is_there(world, publisher, kind) {
        let message = format!(
            "Extension with publisher '{publisher}', type '{kind}', and type handler version '{version}' could not be found in the extension repository."
        );
        return Err(Fault::new(404, "ArtifactNotFound", message));
    }
    if !properties.is("/typeHandlerVersion", HANDLER_VERSION) {
        let message = format!(
            "No version found in the artifact repository that satisfies the requested version '{version}' for VM extension with publisher '{publisher}' and type '{kind}'."
        );
        return Err(Fault::new(404, "ArtifactVersionNotFound", message));
    }
    for (section, is_public) in [("settings", true), ("protectedSettings", false)] {
        let mut given = properties[section].as_object().into_iter().flatten();
        if let Some((name, _)) = given.find(|(name, value)| !fits(name, value, is_public)) {
            let message =
                format!("Invalid configuration: '{name}' is unknown, or of a wrong type.");
            return Err(invalid(section, message));
        }
    }
    Ok(())
}

/// The handler's own schema. A real one reports a mismatch later, from the machine.
fn fits(name: &str, value: &Value, is_public: bool) -> bool {
    match name {
        "commandToExecute" | "script" => value.is_string(),
        "fileUris" => value.is_array(),
        "skipDos2Unix" => is_public && value.is_boolean(),
        "timestamp" => is_public && value.as_i64().is_some_and(|it| i32::try_from(it).is_ok()),
        "storageAccountName" | "storageAccountKey" => !is_public && value.is_string(),
        _ => false,
    }
}

//! Extensions, which a machine's agent runs and reports on.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{COMPUTE, VERSIONS, check_unchanged, invalid, not_allowed, power, shapes, status};
use crate::arm::providers::catalogue;
use crate::arm::providers::rules::{Read, clash, ensure, remove};
use crate::arm::{Fault, Kind, Place, Progress, Resource, Route, Write, id};
use crate::guests::{self, Ending};
use crate::wire::{self, Json};
use crate::world::World;

pub const NOT_RUNNING: &str = "Cannot modify extensions in the VM when the VM is not running.";

const TIME_LIMIT: Duration = Duration::from_secs(90 * 60);
const MOST_SCRIPT_BYTES: usize = 256 * 1024;
/// How much of a program's output Azure keeps.
const MOST_OUTPUT_BYTES: usize = 4096;

/// Each handler's publisher and type, its versions, and whether it is for Windows.
const HANDLERS: [(&str, &str, &[&str], bool); 2] = [
    ("Microsoft.Azure.Extensions", "CustomScript", &["2.0", "2.1"], false),
    ("Microsoft.Compute", "CustomScriptExtension", &["1.8", "1.9", "1.10"], true),
];

/// The first word of each publisher that the sandbox knows, from the extensions in ARM's schema of
/// Microsoft.Compute and from published output of `az vm extension image list`.
const VENDORS: &str = "acronis bmc chef ctm datadog dynatrace eset hpe microsoft octopusdeploy puppet \
                       qualys rapid7 site24x7 stackify symantec trendmicro";

/// A known vendor is taken to have every type, whose real versions the sandbox does not know.
pub const IMAGE_VERSIONS: Route = Route {
    method: "GET",
    path: "Microsoft.Compute/locations/*/publishers/*/artifacttypes/vmextension/types/*/versions",
    versions: VERSIONS,
    answer: |world, call| {
        let (region, publisher) = (catalogue::region(world, call)?, call.names[1]);
        if !is_publisher(publisher) {
            return Err(Fault::new(
                404,
                "NotFound",
                format!("Publisher: {publisher} was not found."),
            ));
        }
        let only = json!({"location": region, "name": "1.0", "id": format!("{}/1.0", call.path)});
        Ok(wire::json(200, &json!([only])))
    },
};

fn is_publisher(name: &str) -> bool {
    let vendor = name.split('.').next().unwrap_or_default();
    VENDORS.split(' ').any(|known| known.eq_ignore_ascii_case(vendor))
}

pub const ON_MACHINE: Kind = Kind {
    name: "Microsoft.Compute/virtualMachines/extensions",
    shape: &[shapes::EXTENSION],
    check,
    written: |world, extension| {
        let (serial, now) = (world.cloud.revision + 1, world.now);
        if extension.notes.is_true("/runsAgain") {
            world.cloud.edit(&extension.id, |extension| {
                (extension.serial, extension.created, extension.notes) = (serial, now, Value::Null)
            });
        }
    },
    finish: |world, extension, _| progress(world, extension),
    view: |_, extension, expand, body| {
        remove(body, "/properties/protectedSettings");
        if expand.eq_ignore_ascii_case("instanceView") {
            body["properties"]["instanceView"] = status::of_extension(extension);
        }
    },
    ..COMPUTE
};

pub const ON_INSTANCE: Kind = Kind {
    name: "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/extensions",
    place: Place::Child,
    check: |_, _| {
        Err(not_allowed(
            "The extensions of an instance of a uniform scale set come from the scale set's model.",
        ))
    },
    ..ON_MACHINE
};

fn check(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    let machine = world.cloud.require(id::parent(&write.id))?;
    power::require_running(machine, NOT_RUNNING)?;
    check_unchanged(
        write,
        &[("/properties/publisher", "publisher"), ("/properties/type", "type")],
    )?;
    if let Some(old) = &write.old {
        super::keep(&old.body, &mut write.body, "/properties/protectedSettings");
        // On a stamp, only other settings are known to run it again.
        let is_retried = old.state() == "Failed" && world.stamp_of(&write.region).is_none();
        write.notes["runsAgain"] = json!(is_retried || !runs_the_same(&old.body, &write.body));
    }
    let others =
        world.cloud.children(&machine.id, "extensions").filter(|other| other.id != write.id);
    let all: Vec<_> = others.map(|other| &other.body).chain([&write.body]).collect();
    check_all(&machine.body["properties"], &all)
}

/// `fields` describes the machine that is to have these extensions.
pub fn check_all(fields: &Value, extensions: &[&Value]) -> Result<(), Fault> {
    let agent = [
        "/allowExtensionOperations",
        "/linuxConfiguration/provisionVMAgent",
        "/windowsConfiguration/provisionVMAgent",
    ];
    if !extensions.is_empty()
        && agent.iter().any(|setting| fields["osProfile"].at(setting) == false)
    {
        return Err(not_allowed(
            "This operation cannot be performed when extension operations are disallowed. To allow, please ensure VM Agent is installed on the VM and the osProfile.allowExtensionOperations property is true.",
        ));
    }
    let windows = fields.is("/storageProfile/osDisk/osType", "Windows");
    extensions.iter().try_for_each(|extension| check_handler(&extension["properties"], windows))?;
    if let Some((one, other)) =
        clash(extensions, |one, other| one.is("/properties/type", other.text("/properties/type")))
    {
        let message = format!(
            "Multiple VMExtensions per handler not supported. VMExtension '{}' has the same handler as '{}', which is already added or specified in input.",
            other.text("/name"),
            one.text("/name")
        );
        return Err(Fault::bad("BadRequest", message));
    }
    for earlier in extensions
        .iter()
        .flat_map(|extension| extension.texts("/properties/provisionAfterExtensions"))
    {
        ensure!(
            extensions.iter().any(|it| it.is("/name", earlier)),
            "BadRequest",
            "The extension '{earlier}' in 'provisionAfterExtensions' does not exist."
        );
    }
    Ok(())
}

/// Any other extension is the user's, of which only the publisher is checked. It is taken to work.
fn is_script(extension: &Value) -> bool {
    id::key(extension.text("/type")).contains("script")
}

fn check_handler(extension: &Value, windows: bool) -> Result<(), Fault> {
    let (publisher, kind, version) = (
        extension.text("/publisher"),
        extension.text("/type"),
        extension.text("/typeHandlerVersion"),
    );
    if !is_publisher(publisher) {
        let message = format!(
            "Extension with publisher '{publisher}', type '{kind}', and type handler version '{version}' could not be found in the extension repository."
        );
        return Err(Fault::new(404, "ArtifactNotFound", message));
    }
    if !is_script(extension) {
        return Ok(());
    }
    let known = HANDLERS.iter().find(|(known, its_kind, ..)| {
        known.eq_ignore_ascii_case(publisher) && its_kind.eq_ignore_ascii_case(kind)
    });
    let (.., versions, for_windows) =
        known.ok_or_else(|| Fault::not_simulated(format!("the extension {publisher}.{kind}")))?;
    if !versions.contains(&version) {
        let message = format!(
            "No version found in the artifact repository that satisfies the requested version '{version}' for VM extension with publisher '{publisher}' and type '{kind}'."
        );
        return Err(Fault::new(404, "ArtifactVersionNotFound", message));
    }
    if *for_windows != windows {
        return Err(not_allowed(format!(
            "VM extension '{publisher}.{kind}' is not supported on this machine's operating system."
        )));
    }
    let fields = [
        "/settings/script",
        "/protectedSettings/script",
        "/settings/commandToExecute",
        "/protectedSettings/commandToExecute",
    ];
    let given: Vec<_> =
        fields.into_iter().filter(|field| !extension.text(field).is_empty()).collect();
    let is_script =
        |text: &str| !windows && text.len() <= MOST_SCRIPT_BYTES && STANDARD.decode(text).is_ok();
    match given[..] {
        [field] if !field.ends_with("/script") || is_script(extension.text(field)) => Ok(()),
        _ => Err(invalid(
            "protectedSettings",
            "Invalid configuration: give exactly one 'commandToExecute' or, on Linux, one 'script' of at most 256 KB of base64.",
        )),
    }
}

pub fn runs_the_same(one: &Value, other: &Value) -> bool {
    ["settings", "protectedSettings", "forceUpdateTag"]
        .iter()
        .all(|field| one["properties"][field] == other["properties"][field])
}

pub fn tail(output: &str) -> &str {
    &output[output.ceil_char_boundary(output.len().saturating_sub(MOST_OUTPUT_BYTES))..]
}

/// Waits for the extension's program to end, and notes what it said.
pub fn progress(world: &mut World, extension: &Resource) -> Progress {
    let Some(machine) = world.cloud.get(id::parent(&extension.id)) else { return Progress::Done };
    if !is_script(&extension.body["properties"]) {
        return Progress::Done;
    }
    let (name, deadline) = (extension.name(), extension.created + TIME_LIMIT);
    let ending = guests::extension(world, machine, extension).filter(|it| it.ended <= deadline);
    let ended = ending.as_ref().map_or(deadline, |it| it.ended);
    if ended > world.now {
        return Progress::Until(ended);
    }
    let Some(Ending { code: Some(code), output, errors, .. }) = ending else {
        let message = format!(
            "Provisioning of VM extension {name} has timed out. Extension provisioning has taken too long to complete."
        );
        return Progress::Failed(Fault::conflict("VMExtensionProvisioningTimeout", message));
    };
    let outcome = match code {
        0 => "Enable succeeded: ".to_owned(),
        code => format!(
            "Enable failed: failed to execute command: command terminated with exit status={code}"
        ),
    };
    let message = format!("{outcome}\n[stdout]\n{}\n[stderr]\n{}", tail(&output), tail(&errors));
    world.cloud.edit(&extension.id, |extension| {
        extension.notes = json!({"exitCode": code, "message": message})
    });
    let properties = &extension.body["properties"];
    if code == 0 || properties.is_true("/suppressFailures") {
        return Progress::Done;
    }
    let message = format!(
        "VM has reported a failure when processing extension '{name}' (publisher '{}' and type '{}'). Error message: '{message}'. More information on troubleshooting is available at https://aka.ms/VMExtensionCSELinuxTroubleshoot. ",
        properties.text("/publisher"),
        properties.text("/type")
    );
    Progress::Failed(Fault::conflict("VMExtensionProvisioningError", message))
}

//! Run Command, as an action and as a resource.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::extension::tail;
use super::{COMPUTE, VERSIONS, invalid, power};
use crate::arm::providers::rules::{Read, remove};
use crate::arm::{Call, Fault, Job, Kind, Progress, Resource, Route, id};
use crate::guests::{self, Ending};
use crate::wire::{self, Json, Response};
use crate::world::World;

pub const ACTION: &str = "runcommand";

/// Even the shortest script takes this long to come back.
const ROUND_TRIP: Duration = Duration::from_secs(30);
const TIME_LIMIT: Duration = Duration::from_secs(90 * 60);
const MOST_COMMANDS: usize = 25;
const NOT_RUNNING: &str = "The operation requires the VM to be running (or set to run).";

pub const ON_MACHINE: Kind = Kind {
    name: "Microsoft.Compute/virtualMachines/runCommands",
    shape: &["!properties{!source{!script} parameters[{!name !value}] protectedParameters[{!name !value}]
        asyncExecution? timeoutInSeconds# treatFailureAsDeploymentFailure? ~instanceView*}"],
    check: |world, write| {
        write.notes = Value::Null;
        let others = world.cloud.children(id::parent(&write.id), "runCommands");
        if others.filter(|it| it.id != write.id).count() >= MOST_COMMANDS {
            return Err(super::not_allowed("A machine can have at most 25 managed run commands."));
        }
        power::require_running(world.cloud.require(id::parent(&write.id))?, NOT_RUNNING)
    },
    write_time: |_, _| ROUND_TRIP,
    finish,
    view,
    ..COMPUTE
};

pub const ON_INSTANCE: Kind = Kind {
    name: "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/runCommands",
    ..ON_MACHINE
};

#[derive(PartialEq, Serialize, Deserialize)]
struct Run {
    started: OffsetDateTime,
    #[serde(flatten)]
    ending: Ending,
}

/// Named parameters reach a script as environment variables.
fn with_parameters(script: &str, settings: &Value) -> String {
    let parameters =
        settings.items("/parameters").iter().chain(settings.items("/protectedParameters"));
    let exports = parameters.map(|it| {
        format!("export {}='{}'\n", it.text("/name"), it.text("/value").replace('\'', r"'\''"))
    });
    // The line that names the interpreter must stay the first.
    let start = if script.starts_with("#!") { script.find('\n').map_or(0, |at| at + 1) } else { 0 };
    let (first, rest) = script.split_at(start);
    format!("{first}{}{rest}", exports.collect::<String>())
}

fn run(
    world: &mut World,
    machine: &Resource,
    script: &str,
    settings: &Value,
    started: OffsetDateTime,
) -> Run {
    let ending = guests::run_command(world, machine, &with_parameters(script, settings), started);
    within_limit(ending, settings, started)
}

fn within_limit(whole: Option<Ending>, settings: &Value, started: OffsetDateTime) -> Run {
    let limit = settings["timeoutInSeconds"]
        .as_u64()
        .and_then(|seconds| u32::try_from(seconds).ok())
        .filter(|seconds| *seconds > 0);
    let deadline =
        started + limit.map_or(TIME_LIMIT, |seconds| Duration::from_secs(seconds.into()));
    let mut ending =
        Ending { ended: deadline, code: None, output: String::new(), errors: String::new() };
    if let Some(whole) = whole {
        (ending.output, ending.errors) = (tail(&whole.output).into(), tail(&whole.errors).into());
        if whole.ended <= deadline {
            (ending.ended, ending.code) = (whole.ended, whole.code);
        }
    }
    Run { started, ending }
}

/// Runs the script the first time that it is asked, and keeps the outcome in the notes of `holder`.
/// A simulated machine tells the outcome at once, and a real one only when it comes.
fn run_once(
    world: &mut World,
    holder: &Resource,
    machine: &Resource,
    script: &str,
    settings: &Value,
) -> Run {
    let noted = match Run::deserialize(&holder.notes["run"]) {
        Ok(noted) if world.guests.real.is_none() => return noted,
        noted => noted.ok(),
    };
    let started = noted.as_ref().map_or(world.now, |it| it.started);
    let run = run(world, machine, script, settings, started);
    if noted.as_ref() != Some(&run) {
        world.cloud.edit(&holder.id, |holder| holder.notes["run"] = json!(run));
    }
    run
}

fn finish(world: &mut World, command: &Resource, _job: &Job) -> Progress {
    let Some(machine) = world.cloud.get(id::parent(&command.id)).cloned() else {
        return Progress::Done;
    };
    let settings = &command.body["properties"];
    if settings.is_true("/asyncExecution") {
        let (now, script) = (world.now, with_parameters(settings.text("/source/script"), settings));
        world.cloud.edit(&command.id, |command| command.notes["started"] = json!(now));
        guests::begin_command(world, &machine, command.serial, &script);
        return Progress::Done;
    }
    let run = run_once(world, command, &machine, settings.text("/source/script"), settings);
    if run.ending.ended > world.now {
        return Progress::Until(run.ending.ended);
    }
    if run.ending.code == Some(0) || !settings.is_true("/treatFailureAsDeploymentFailure") {
        return Progress::Done;
    }
    let message = format!(
        "VM has reported a failure when processing extension '{}'. Error message: '{}'.",
        command.name(),
        describe(&run, world.now)
    );
    Progress::Failed(Fault::conflict("VMExtensionProvisioningError", message))
}

fn describe(run: &Run, now: OffsetDateTime) -> Value {
    let started = wire::timestamp(run.started);
    let state = match run.ending.code {
        _ if run.ending.ended > now => {
            return json!({"executionState": "Running", "exitCode": 0, "startTime": started});
        }
        None => "TimedOut",
        Some(0) => "Succeeded",
        Some(_) => "Failed",
    };
    json!({"executionState": state, "exitCode": run.ending.code.unwrap_or(-1), "output": run.ending.output, "error": run.ending.errors, "startTime": started, "endTime": wire::timestamp(run.ending.ended)})
}

/// One that a restart has cut short is shown as running for good.
fn in_background(world: &World, command: &Resource) -> Option<Run> {
    let started = OffsetDateTime::deserialize(&command.notes["started"]).ok()?;
    let (machine, settings) =
        (world.cloud.get(id::parent(&command.id))?, &command.body["properties"]);
    let script = || with_parameters(settings.text("/source/script"), settings);
    let ending = guests::command(world, machine, command.serial, &script);
    let is_over = ending.is_some();
    let mut run = within_limit(ending, settings, started);
    if !is_over {
        run.ending.ended = world.now + ROUND_TRIP;
    }
    Some(run)
}

fn view(world: &World, command: &Resource, expand: &str, body: &mut Value) {
    remove(body, "/properties/protectedParameters");
    if expand.eq_ignore_ascii_case("instanceView") {
        let run =
            Run::deserialize(&command.notes["run"]).ok().or_else(|| in_background(world, command));
        body["properties"]["instanceView"] =
            run.map_or(json!({"executionState": "Pending"}), |run| describe(&run, world.now));
    }
}

pub const fn route(path: &'static str) -> Route {
    Route { method: "POST", path, versions: VERSIONS, answer }
}

fn answer(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let machine = call.target(world)?;
    power::require_running(&machine, NOT_RUNNING)?;
    let windows = machine.body.is("/properties/storageProfile/osDisk/osType", "Windows");
    if !call.body.is("/commandId", if windows { "RunPowerShellScript" } else { "RunShellScript" }) {
        return Err(Fault::new(
            404,
            "NotFound",
            "The entity was not found in this Azure location.",
        ));
    }
    if call.body.texts("/script").is_empty() {
        return Err(invalid("script", "Required parameter 'script' is missing (null)."));
    }
    if world.cloud.operations.job(&machine.id).is_some_and(
        |job| matches!(&job.verb, crate::arm::Verb::Action { name, .. } if name == ACTION),
    ) {
        return Err(Fault::conflict(
            "Conflict",
            "Run command extension execution is in progress. Please wait for completion before invoking a run command.",
        ));
    }
    world.cloud.edit(&machine.id, |machine| remove(&mut machine.notes, "/run"));
    Ok(world.begin_action(call, &machine.id, ACTION, call.body.clone(), ROUND_TRIP))
}

/// The action succeeds whatever the script's exit code.
pub fn finish_action(world: &mut World, machine: &Resource, input: &Value) -> Progress {
    let run = run_once(world, machine, machine, &input.texts("/script").join("\n"), input);
    if run.ending.ended > world.now {
        return Progress::Until(run.ending.ended);
    }
    if run.ending.code.is_none() {
        return Progress::Failed(Fault::conflict(
            "VMExtensionProvisioningTimeout",
            "Provisioning of VM extension RunCommandLinux has timed out.",
        ));
    }
    let Ending { output, errors, .. } = run.ending;
    let message = format!("Enable succeeded: \n[stdout]\n{output}\n[stderr]\n{errors}");
    Progress::Output(
        json!({"value": [{"code": "ProvisioningState/succeeded", "level": "Info", "displayStatus": "Provisioning succeeded", "message": message}]}),
    )
}

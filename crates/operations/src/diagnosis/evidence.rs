//! Copies the ends of boot logs and of scripts' output into the cluster's log.

use touchpaper_azure::{Provisioning, ResourceId, Status};
use touchpaper_engine::Level;

use super::tail;
use crate::job::Job;

/// Of those that failed, and again of the control plane.
const MACHINES_READ: usize = 4;

/// Each text, with the id of the machine that it came from.
type Logs = Vec<(String, String)>;

/// The control plane is read too: it may look healthy to Azure while others fail because of it.
/// A failure stands whether or not its evidence can be had.
pub async fn collect(job: &mut Job<'_>, resources: &[ResourceId]) -> Logs {
    let control_plane = job.blueprint().footprint().control_plane;
    let control_plane = Vec::from_iter(control_plane.iter().map(|id| ResourceId::new(id)));
    let mut machines = machines_of(job, resources).await;
    for member in machines_of(job, &control_plane).await {
        if !machines.contains(&member) {
            machines.push(member);
        }
    }
    let mut logs = Logs::new();
    for machine in &machines {
        let boot_log = job.app.arm.serial_log(machine).await;
        keep(job, &mut logs, machine, "boot log", boot_log);
        let extensions = failed_extensions(job, machine).await;
        keep(job, &mut logs, machine, "extension output", extensions);
    }
    for command in resources.iter().filter(|id| is(id, "/runcommands")).take(MACHINES_READ) {
        let view = job.app.arm.command(command).await;
        let output = view.map(|view| view.map(|it| format!("{}\n{}", it.output, it.errors)));
        keep(job, &mut logs, &owner(command), "command output", output);
    }
    logs
}

fn keep(
    job: &mut Job<'_>,
    logs: &mut Logs,
    machine: &ResourceId,
    what: &str,
    read: touchpaper_azure::Result<Option<String>>,
) {
    let name = name_of(machine);
    match read {
        Ok(Some(text)) if !text.trim().is_empty() => {
            job.tell(Level::Warning, format!("The {what} of {name} ends:\n{}", tail(&text)));
            logs.push((machine.to_string(), text));
        }
        Ok(_) => {}
        Err(error) => job.tell(Level::Warning, format!("No {what} for {name}: {error}")),
    }
}

async fn failed_extensions(
    job: &Job<'_>,
    machine: &ResourceId,
) -> touchpaper_azure::Result<Option<String>> {
    let Some(view) = job.app.arm.instance_view(machine).await? else { return Ok(None) };
    // On Windows, the output is in further statuses beside the one that failed.
    let failed = view.extensions.values().filter(|statuses| statuses.iter().any(is_failure));
    Ok(Some(Vec::from_iter(failed.flatten().filter_map(|it| it.message.as_deref())).join("\n")))
}

pub fn is_failure(status: &Status) -> bool {
    status.code.to_lowercase().contains("/failed")
}

/// A scale set stands for its instances, the unhealthy ones if it has any.
async fn machines_of(job: &Job<'_>, resources: &[ResourceId]) -> Vec<ResourceId> {
    let mut machines = Vec::new();
    for id in resources.iter().map(owner) {
        if machines.len() >= MACHINES_READ {
            break;
        } else if is(&id, "/virtualmachinescalesets") {
            let instances = job.app.arm.instances(&id).await.unwrap_or_default();
            let (well, unwell): (Vec<_>, Vec<_>) =
                instances.into_iter().partition(|it| it.state == Provisioning::Succeeded);
            machines
                .extend(if unwell.is_empty() { well } else { unwell }.into_iter().map(|it| it.id));
        } else if is(&id, "/virtualmachines") && !machines.contains(&id) {
            machines.push(id);
        }
    }
    machines.truncate(MACHINES_READ);
    machines
}

fn is(id: &ResourceId, ending: &str) -> bool {
    id.kind().is_some_and(|kind| kind.to_lowercase().ends_with(ending))
}

/// The machine of an extension or a run command. Anything else stands for itself.
fn owner(id: &ResourceId) -> ResourceId {
    if is(id, "/extensions") || is(id, "/runcommands") { id.parent() } else { id.clone() }
}

/// An instance's own name is only a number.
fn name_of(machine: &ResourceId) -> String {
    if is(machine, "scalesets/virtualmachines") {
        format!("{}_{}", machine.parent().name(), machine.name())
    } else {
        machine.name().to_owned()
    }
}

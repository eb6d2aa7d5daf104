//! Has the members of a Kubernetes control plane run a script, by managed Run Command.
//!
//! A crash may send a command twice, which is harmless: a machine runs one at a time, and each is safe
//! to repeat.

use std::time::Duration;

use secrecy::ExposeSecret;
use touchpaper_azure::{
    Api, CommandView, Machine, NewCommand, Precondition, ResourceId, SasPermission,
};
use touchpaper_blueprint::cluster_api::some_of;
use touchpaper_blueprint::{OVERTAKEN, Orders, UPLOAD_URL};
use touchpaper_cluster::{Ability, Failure};
use touchpaper_engine::{Error, Outcome, SUBMITTED};
use touchpaper_plan::{Audience, Script};

use crate::job::{BOOT, Job, SOON};
use crate::{diagnosis, surveys};

const PREFIX: &str = "touchpaper-";
/// How long an agent may take to report after its machine has started.
const AGENT_WAIT: Duration = Duration::from_mins(10);

/// The answer of the last member to end, or else what the step is to report.
pub async fn run(job: &mut Job<'_>, script: &Script) -> Result<Result<String, Outcome>, Error> {
    let (audience, mut answer) = (script.audience(), None);
    let mut failed = None;
    for (node, id) in job.scratch.commands.clone() {
        let id = ResourceId::new(&id);
        let view = job.app.arm.command(&id).await?;
        if view.as_ref().is_some_and(|it| it.exit_code.is_none()) {
            continue;
        }
        // Azure would run it again after a reimage. One that stays is removed before the next.
        if view.is_some() && job.app.cloud.has(Ability::RunCommand) {
            drop(job.app.arm.delete(&id, Api::Compute, Precondition::Always).await);
        }
        job.scratch.commands.remove(&node);
        match view {
            Some(CommandView { exit_code: Some(0), output, .. }) if audience == Audience::One => {
                answer = Some(output);
            }
            Some(CommandView { exit_code: Some(0), .. }) => drop(job.scratch.finished.insert(node)),
            // It may have run, so the step chooses its script anew: a blob is written only once.
            None if audience == Audience::One => {
                return Ok(Err(Outcome::wait(SOON, "another try")));
            }
            None | Some(CommandView { exit_code: Some(OVERTAKEN), .. }) => {}
            Some(view) => {
                let failure = failure(job, &node, &id, view).await;
                // A member reaches only its own API server, so another may succeed.
                if audience != Audience::One || matches!(script, Script::Upgrade(_)) {
                    return Ok(Err(Outcome::Failed(failure)));
                }
                job.scratch.finished.insert(node);
                failed = Some(failure);
            }
        }
    }
    if let Some(answer) = answer {
        job.scratch.finished.clear();
        return Ok(Ok(answer));
    } else if audience != Audience::AllAtOnce && !job.scratch.commands.is_empty() {
        return Ok(Err(waiting(job)));
    }

    let members = surveys::members(job).await?;
    let is_left = |it: &&Machine| {
        let is_leaving = matches!(script, Script::Leave(nodes) if nodes.contains(&node_of(it)));
        let scratch = &job.scratch;
        !is_leaving
            && !scratch.finished.contains(&node_of(it))
            && !scratch.commands.contains_key(&node_of(it))
    };
    let (mut able, silent): (Vec<_>, Vec<_>) =
        members.iter().filter(is_left).partition(|it| surveys::answers(it));
    // The first member of a restore must have its snapshot before any other is reset.
    if matches!(script, Script::Reset(_)) && !silent.is_empty() {
        able.clear();
    }
    able.truncate(if audience == Audience::AllAtOnce { usize::MAX } else { 1 });
    for machine in able {
        start(job, script, machine, &members).await?;
    }
    if !job.scratch.commands.is_empty() {
        return Ok(Err(waiting(job)));
    } else if audience == Audience::One && !job.scratch.finished.is_empty() {
        job.scratch.finished.clear();
        return Ok(Err(failed.map_or(Outcome::wait(SOON, "another try"), Outcome::Failed)));
    } else if silent.is_empty() && !job.scratch.finished.is_empty() {
        return Ok(Ok(String::new()));
    }
    let names = some_of(&Vec::from_iter(silent.into_iter().map(node_of)));
    if job.elapsed() < AGENT_WAIT && !names.is_empty() && !job.task().is_optional() {
        return Ok(Err(Outcome::wait(SOON, format!("Azure's agent on {names} to report"))));
    }
    let message = match names.as_str() {
        "" => "The control plane has no machine.".to_owned(),
        names => {
            format!("These members are off, or Azure's agent on them does not report: {names}.")
        }
    };
    let advice = "Start them, or run `touchpaper repair`. If etcd has lost its quorum, run `touchpaper restore`.";
    Ok(Err(Outcome::Failed(Failure::new("MemberSilent", message, advice))))
}

fn node_of(machine: &Machine) -> String {
    machine.host_name.to_lowercase()
}

fn waiting(job: &Job<'_>) -> Outcome {
    Outcome::wait(
        SOON,
        format!("a script on {}", some_of(&Vec::from_iter(job.scratch.commands.keys()))),
    )
}

async fn start(
    job: &mut Job<'_>,
    script: &Script,
    machine: &Machine,
    members: &[Machine],
) -> Result<(), Error> {
    let (arm, record) = (&job.app.arm, &job.turn.record);
    let (now, timeout) =
        (job.app.engine.now().unix_timestamp(), record.desired.deadline(job.turn.step.wait));
    if job.app.cloud.has(Ability::RunCommand) {
        remove_leftovers(job, &machine.id, now - timeout.as_secs() as i64).await?;
    }

    let mut secrets = job.open(&[SUBMITTED, BOOT]).await?;
    let blob = match script {
        Script::Snapshot(id) => Some((id, SasPermission::Create)),
        Script::Reset(backup) => Some((&backup.id, SasPermission::Read)),
        _ => None,
    };
    if let Some((id, permission)) = blob {
        let blob = job.blueprint().backup_blob(id)?;
        let url = job.app.container_of(&blob).await?.sign(&blob.name, permission, timeout).await?;
        secrets.insert(UPLOAD_URL, url.expose_secret());
    }
    let (members, node) = (&Vec::from_iter(members.iter().map(node_of)), node_of(machine));
    let orders = Orders { members, node: &node, secrets: &secrets, access: &record.access };
    let command = job.blueprint().command(script, orders)?;
    let id = machine.id.child("runCommands", &format!("{PREFIX}{}-{now}", command.verb));
    let region = &record.desired.region;
    // Entered first, because the call may take effect although it fails.
    job.scratch.commands.insert(node, id.to_string());
    let command =
        NewCommand { region, script: &command.script, secrets: &command.secrets, timeout };
    Ok(arm.begin_command(&id, command).await?)
}

/// A machine can have only 25 commands. Deleting one may kill it, so one that runs stays unless it was
/// sent `before`: then a restart has cut it short.
async fn remove_leftovers(job: &Job<'_>, machine: &ResourceId, before: i64) -> Result<(), Error> {
    let arm = &job.app.arm;
    for found in arm.list(&machine.join("runCommands"), Api::Compute, None).await? {
        let name = found["name"].as_str().filter(|name| name.starts_with(PREFIX));
        let sent = name.and_then(|name| name.rsplit('-').next()?.parse::<i64>().ok());
        let Some((name, sent)) = name.zip(sent) else { continue };
        let id = machine.child("runCommands", name);
        if found["properties"]["provisioningState"] != "Deleting"
            && (sent < before || arm.command(&id).await?.is_some_and(|it| it.exit_code.is_some()))
        {
            arm.delete(&id, Api::Compute, Precondition::Always).await?;
        }
    }
    Ok(())
}

async fn failure(
    job: &mut Job<'_>,
    node: &str,
    command: &ResourceId,
    view: CommandView,
) -> Failure {
    let words = Some(diagnosis::tail(&view.errors)).filter(|it| !it.is_empty());
    let words = words.unwrap_or_else(|| "Azure gave no reason.".to_owned());
    let advice = "Correct what the message names, then retry. The machine's /var/log/touchpaper.log has more.";
    let machine = command.to_string().rsplitn(3, '/').last().unwrap_or_default().to_owned();
    let failure =
        Failure::new("ScriptFailed", format!("The script on {node} failed:\n{words}"), advice);
    diagnosis::explain(job, &[ResourceId::new(&machine)], failure.at(machine)).await
}

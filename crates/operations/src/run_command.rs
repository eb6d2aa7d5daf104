//! Asks a cluster from within, by a script that Azure's agent runs on one of its machines.

use touchpaper_azure::{
    InstanceView, Progress, Provisioning, Reaction, ResourceId, command_output,
};
use touchpaper_engine::Error;

use crate::job::Job;
use crate::{pending, surveys};

/// The script's output, or else what is awaited. The look after an answer starts the script anew.
pub async fn ask(
    job: &mut Job<'_>,
    machine_ids: &[String],
    script: &str,
) -> Result<Result<String, String>, Error> {
    let ids = Vec::from_iter(machine_ids.iter().map(|id| ResourceId::new(id)));
    let awaited =
        format!("a command on {} to answer", ids.first().map_or("a machine", ResourceId::name));
    let refusal = match pending::look(job).await? {
        Some(Progress::Succeeded(result)) => return Ok(Ok(command_output(&result))),
        Some(Progress::Failed(error)) => Some(error),
        Some(Progress::Running { .. }) => None,
        None => start(job, ids, script).await?,
    };
    job.awaits_command |= job.scratch.pending.is_some();
    // While the script runs again, the step keeps showing what its last answer said was missing.
    // That is also the best text for the error at the deadline.
    let last = job.run().and_then(|step| step.waiting_for.clone());
    Ok(Err(match refusal {
        Some(error) => format!("{awaited} ({})", error.message()),
        None => last.unwrap_or(awaited),
    }))
}

/// Returns why the machine cannot run it just now, if that is so.
async fn start(
    job: &mut Job<'_>,
    ids: Vec<ResourceId>,
    script: &str,
) -> Result<Option<touchpaper_azure::Error>, Error> {
    let Some(machine) = choose(job, ids).await? else {
        return Ok(Some(touchpaper_azure::Error::new(
            "NoInstance",
            "No machine is running and reporting.",
        )));
    };
    match job.app.arm.start_command(&machine, script).await {
        Ok(operation) => job.scratch.pending = Some(operation),
        // It is stopped, or still runs a command whose address was lost.
        Err(error) if error.status == Some(409) && error.reaction() == Reaction::Fail => {
            job.awaits_command = error.has_code("Conflict");
            return Ok(Some(error));
        }
        Err(error) => return Err(error.into()),
    }
    Ok(None)
}

/// One whose agent reports, because a command on any other would hang for 90 minutes.
async fn choose(job: &Job<'_>, ids: Vec<ResourceId>) -> Result<Option<ResourceId>, Error> {
    let arm = &job.app.arm;
    for id in ids {
        if id.kind().is_some_and(|kind| kind.to_lowercase().ends_with("/virtualmachinescalesets")) {
            let mut instances = arm.machines_of(&id).await?;
            instances.retain(surveys::answers);
            return Ok(instances
                .into_iter()
                .min_by_key(|it| it.state != Provisioning::Succeeded)
                .map(|it| it.id));
        }
        let answers = |it: InstanceView| it.power_state() == Some("running") && !it.is_silent;
        if arm.instance_view(&id).await?.is_some_and(answers) {
            return Ok(Some(id));
        }
    }
    Ok(None)
}

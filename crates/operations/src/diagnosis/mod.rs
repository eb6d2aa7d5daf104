//! Reads what machines have to say when they fail, while they are still there to be asked.

mod causes;
mod evidence;

use touchpaper_azure::ResourceId;
use touchpaper_cluster::Failure;
use touchpaper_engine::{Error, Level};

pub use self::causes::has_ignited;
use crate::job::Job;

const LINES_KEPT: usize = 15;
const LINE_CHARS: usize = 250;

/// Whether the error of this code is of a machine that Azure did make.
pub fn is_from_a_guest(code: &str) -> bool {
    let starts = ["OSProvisioning", "VMExtension", "VMStart", "InstanceFailed", "ScriptFailed"];
    starts.iter().any(|start| code.starts_with(start))
}

/// Adds the likely cause, if the machines among `resources`, or the control plane, show one.
pub async fn explain(job: &mut Job<'_>, resources: &[ResourceId], mut failure: Failure) -> Failure {
    // A machine that Azure refused to make has no log, and the other machines' logs would only show
    // them waiting for it.
    if !is_from_a_guest(&failure.code) {
        return failure;
    }
    let mut logs = evidence::collect(job, resources).await;
    logs.extend(failure.target.clone().map(|target| (target, failure.message.clone())));
    if let Some(cause) = causes::likely(&logs) {
        let likely = format!("Likely cause: {} {}", cause.message, cause.advice);
        job.tell(Level::Warning, &likely);
        failure.advice = likely;
        failure.details.insert(0, cause);
    }
    failure
}

/// On a step's last look, adds the likely cause to what is awaited.
pub async fn at_deadline(job: &mut Job<'_>, waiting_for: String) -> String {
    if job.turn.last_look { with_cause(job, &[], waiting_for).await } else { waiting_for }
}

/// The same, for work on `machines`. Work on none has no cause in a boot log.
pub async fn at_deadline_of(
    job: &mut Job<'_>,
    machines: &[ResourceId],
    waiting_for: String,
) -> String {
    if job.turn.last_look && !machines.is_empty() {
        return with_cause(job, machines, waiting_for).await;
    }
    waiting_for
}

async fn with_cause(job: &mut Job<'_>, machines: &[ResourceId], waiting_for: String) -> String {
    match causes::likely(&evidence::collect(job, machines).await) {
        Some(Failure { code, message, advice, .. }) => {
            format!(
                "{}. Likely cause ({code}): {message} {advice}",
                waiting_for.trim_end_matches('.')
            )
        }
        None => waiting_for,
    }
}

/// Why an instance of a scale set failed, in its own words.
pub async fn own_account(job: &Job<'_>, instance: &ResourceId) -> Result<Failure, Error> {
    let view = job.app.arm.instance_view(instance).await?;
    let statuses =
        view.iter().flat_map(|view| view.extensions.values().flatten().chain(&view.statuses));
    let mut failed = statuses.filter(|status| evidence::is_failure(status));
    let words =
        failed.find_map(|status| status.message.as_deref()).unwrap_or("Azure gave no reason.");
    let message = format!("Instance {} failed:\n{}", instance.name(), tail(words));
    Ok(Failure::new("InstanceFailed", message, "Correct what the message names, then retry."))
}

pub fn tail(log: &str) -> String {
    // Control characters in a log could drive the reader's terminal.
    let printable =
        |line: &str| line.chars().filter(|c| !c.is_control()).take(LINE_CHARS).collect::<String>();
    let mut lines: Vec<_> = log
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty())
        .take(LINES_KEPT)
        .map(printable)
        .collect();
    lines.reverse();
    lines.join("\n")
}

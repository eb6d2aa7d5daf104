//! Resumes a failed operation at the step that failed. A cluster that was stopped since is started.

use http::StatusCode;
use touchpaper_cluster::{Failure, Power};
use touchpaper_engine::{Action, Decision, Record, State, Steps};
use touchpaper_plan::Phase;

use super::{Call, RequestResult, Verb, power_step};
use crate::app::App;

pub const VERB: Verb = Verb {
    name: "retry",
    summary: "Resumes a failed operation at the step that failed",
    status: StatusCode::ACCEPTED,
    fields: None,
    run: |call| Box::pin(retry(call)),
};

async fn retry(call: Call<'_>) -> RequestResult {
    call.act(Action::Decide(&|record| decide(call.app, record))).await
}

pub(super) fn decide(app: &App, record: &Record) -> Result<Option<Decision>, Failure> {
    if record.suspended.is_some() {
        record.check_idle()?;
    }
    let operation = record.suspended.as_ref().unwrap_or(&record.operation);
    let failed = match (record.state(), operation.current()) {
        (State::Failed | State::Stopped, Some(run)) => &run.step,
        (state, _) if !state.is_settled() => return Ok(None),
        _ => {
            let message = "The cluster's last operation did not fail.";
            return Err(Failure::new("NothingToRetry", message, "Nothing needs doing."));
        }
    };
    let (blueprint, mut first) = (app.blueprint_of(record), Vec::new());
    if record.suspended.is_some() {
        first.push(power_step(Power::On));
        let done = operation.steps.iter().take(operation.position).map(|run| &run.step);
        let again = Vec::from_iter(done.filter(|it| record.applied.to_redeploy.contains(&it.name)));
        first.extend(again.first().into_iter().flat_map(|step| blueprint.before_retry(step)));
        first.extend(again.into_iter().cloned());
        // Otherwise the last check would believe what the nodes said before the stop.
        if failed.task.phase() == Phase::CheckCluster
            && operation.remaining().iter().all(|it| it.task.part().is_none())
        {
            first.extend(blueprint.after_start());
        }
    }
    if !record.is_destroy_requested() {
        first.extend(blueprint.before_retry(failed));
    }
    Ok(Some(Decision::new(Steps::Resume(first), format!("Retrying from {}.", failed.name))))
}

//! Stops a cluster, or starts it. One that is so already is checked again, because someone may have
//! switched a machine by hand.

use http::StatusCode;
use touchpaper_blueprint::await_deployments;
use touchpaper_cluster::{Failure, Power, Wait};
use touchpaper_engine::{Action, Decision, Kind, Operation, Record, State, Steps};
use touchpaper_plan::{Applied, BackupReason, Phase, Step};

use super::scale::without_failed_scale;
use super::{Call, RequestResult, Verb};
use crate::access;
use crate::app::App;

pub const STOP: Verb = Verb {
    name: "stop",
    summary: "Deallocates every machine",
    status: StatusCode::ACCEPTED,
    fields: None,
    run: |call| Box::pin(switch(call, Power::Off)),
};

pub const START: Verb = Verb {
    name: "start",
    summary: "Starts every machine, and waits until the cluster is healthy",
    run: |call| Box::pin(switch(call, Power::On)),
    ..STOP
};

async fn switch(call: Call<'_>, power: Power) -> RequestResult {
    call.act(Action::Decide(&|record| decide_power(call.app, record, power, "requested"))).await
}

pub fn power_step(power: Power) -> Step {
    let name = if power == Power::On { "start-machines" } else { "stop-machines" };
    Step::new(name, power, Wait::Machines)
}

/// `cause` ends the sentence in the cluster's log.
pub fn decide_power(
    app: &App,
    record: &Record,
    power: Power,
    cause: &str,
) -> Result<Option<Decision>, Failure> {
    let (kind, under_way) = match power {
        Power::On => (Kind::Start, State::Starting),
        Power::Off => (Kind::Stop, State::Stopping),
    };
    if record.state() == under_way {
        return Ok(None);
    }
    record.check_idle()?;
    let desired = record.unfinished().is_none().then(|| without_failed_scale(record));
    let blueprint =
        app.blueprint(desired.as_ref().unwrap_or(&record.desired), &record.uid, &record.applied);
    let mut steps = vec![power_step(power)];
    match (power, record.unfinished()) {
        (Power::On, None) => {
            steps.extend(blueprint.after_start().into_iter().chain(access::step(app, record)))
        }
        (Power::On, Some(_)) => {}
        (Power::Off, None) => {
            blueprint.may_stop()?;
            steps.splice(
                ..0,
                blueprint.backup(BackupReason::Stop).filter(|_| !record.is_switched_off()),
            );
            // A repair in the background may be making a machine.
            steps.splice(..0, (!record.applied.held_counts.is_empty()).then(await_deployments));
        }
        (Power::Off, Some(failed)) => {
            may_stop_unfinished(app, record, failed)?;
            // A deployment that ran past its deadline may still be making machines.
            steps.insert(0, await_deployments());
        }
    }
    drop(blueprint);
    let decision = Decision::new(Steps::New(kind, steps), format!("{kind:?} {cause}."));
    Ok(Some(Decision { desired: desired.map(|it| (it, record.file_counts.clone())), ..decision }))
}

/// A cluster's first certificates date from before the wait for its bootstrap. Until that wait
/// there is no cluster that a stop could harm.
fn may_stop_unfinished(app: &App, record: &Record, failed: &Operation) -> Result<(), Failure> {
    let bootstrap = failed.steps.iter().find(|it| it.step.task.phase() == Phase::CheckBootstrap);
    let began = match bootstrap.map(|it| it.started_at) {
        Some(None) => return Ok(()),
        Some(began) => began,
        None => failed.steps.first().and_then(|it| it.started_at),
    };
    let installed_at = record.applied.installed_at.or(began.map(|at| at.unix_timestamp()));
    let applied = Applied { installed_at, ..record.applied.clone() };
    match app.blueprint(&record.desired, &record.uid, &applied).may_stop() {
        // The stop itself deals with such machines, which may never have been made.
        Err(failure) if failure.code == "CannotDeallocate" => Ok(()),
        other => other,
    }
}

//! Chooses the steps that put a cluster right when a stalled worker's write has reached Azure late.

use touchpaper_blueprint::day_two::{START_MACHINES, STOP_MACHINES};
use touchpaper_cluster::{Phase, Step, Wait};
use touchpaper_engine::{Amends, Kind, Record, State};

use crate::app::App;
use crate::memory::Memory;

/// The step that waits for a late deployment to end, however it ends.
pub const LATE_DEPLOYMENT: &str = "late-deployment";

pub fn for_late_write(app: &App, late: &Step, record: &Record) -> Option<Amends> {
    let mut memory = Memory::of(record).ok()?;
    let blueprint = app.blueprint(&record.cluster, &record.uid, &memory.facts);
    let step = |name, phase| record.cluster.step(name, phase, name, Wait::Machines);
    let is_off = record.operation.kind == Kind::Stop;
    let power = if is_off { STOP_MACHINES } else { START_MACHINES };
    let mut steps = Vec::new();
    if late.phase == Phase::SwitchPower {
        if late.argument == power {
            return None;
        }
        steps.push(step(power, Phase::SwitchPower));
        // A running operation ends with checks of its own.
        if record.state() == State::Ready {
            steps.extend(blueprint.after_start());
        }
    } else {
        let deploys = late.phase != Phase::GrantRoles;
        steps.extend(deploys.then(|| step(LATE_DEPLOYMENT, Phase::RemoveResources)));
        let later = blueprint.install().into_iter().skip_while(|it| it.name != late.name);
        steps.extend(later.filter(|it| is_easily_undone(it) && is_done(record, it)));
        steps.extend(is_off.then(|| step(power, Phase::SwitchPower)));
    }
    drop(blueprint);
    memory.switched.clear();
    (!steps.is_empty()).then(|| Amends { steps, memory: serde_json::to_value(memory).ok() })
}

/// A late write makes again what was removed, and writes over what was patched.
fn is_easily_undone(step: &Step) -> bool {
    matches!(step.phase, Phase::RemoveResources | Phase::UpdateMachines)
}

fn is_done(Record { operation, .. }: &Record, of_install: &Step) -> bool {
    let mut done = operation.steps.iter().take(operation.position);
    operation.kind != Kind::Install || done.any(|progress| progress.step.name == of_install.name)
}

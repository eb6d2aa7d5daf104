//! `touchpaper validate FILE`

use serde_json::{Value, json};
use touchpaper_azure::{Clock, SystemClock};
use touchpaper_blueprint::Inputs;
use touchpaper_cluster::Failure;
use touchpaper_operations::NO_UID;
use touchpaper_plan::Applied;

use crate::cli::Common;
use crate::exit::{Exit, Result};
use crate::file::FileArgs;
use crate::simulated::FastClock;
use crate::{home, show};

pub fn run(file: &FileArgs, common: &Common) -> Result {
    let document = file.read(common.sandbox)?;
    let (cluster, missing) = (&document.cluster, document.missing());
    if missing.iter().all(|problem| problem.target() == "subscription") {
        let now = if common.sandbox {
            FastClock::open(&home::state(true)?)?.now()
        } else {
            SystemClock.now()
        };
        let inputs = Inputs { cluster, uid: NO_UID, applied: &Applied::default(), now };
        touchpaper_blueprint::of(inputs)
            .prerequisites(&document.secrets)
            .map_err(Exit::BadInput)?;
    }
    for problem in &missing {
        show::note(format!("note: {problem}. {}", problem.advice));
    }
    let (name, distribution, region) = (
        document.pool.as_ref().map_or(&cluster.name, |pool| &pool.name),
        cluster.distribution.name(),
        &cluster.region,
    );
    match common.json {
        true => show::json(&json!({
            "valid": true,
            "name": name,
            "distribution": distribution,
            "region": region,
            "warnings": as_json(&document.warnings),
            "missing": as_json(&missing),
        })),
        false => show::text(format!("{name} is valid: {distribution} in {region}.")),
    }
    Ok(())
}

fn as_json(problems: &[Failure]) -> Value {
    let entry = |it: &Failure| json!({"place": it.target, "line": it.line, "message": it.message, "remedy": it.advice});
    problems.iter().map(entry).collect()
}

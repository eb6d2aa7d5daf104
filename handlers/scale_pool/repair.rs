//! Holds Azure's machines against the cluster's nodes. It changes nothing but the record.

use std::collections::BTreeSet;

use touchpaper_blueprint::batches::{Diagnosis, Findings, Survey};
use touchpaper_blueprint::cluster_api::some_of;
use touchpaper_cluster::Choice;
use touchpaper_engine::{Error, Level, Outcome};
use touchpaper_operations::job::{Job, LATER};
use touchpaper_operations::{scripts, surveys};
use touchpaper_plan::{Repair, Script};

/// A script's answer has room for a character for each of these.
const MOST_NODES: usize = 4000;

pub async fn run(job: &mut Job<'_>, scope: &Repair) -> Result<Outcome, Error> {
    let mut marks = Vec::new();
    if *scope != Repair::SilentMembers {
        let nodes = match job.scratch.script.clone() {
            Some(Script::Readiness(nodes)) => nodes,
            _ => match all_surveys(job, &BTreeSet::new()).await? {
                Ok(surveys) => Vec::from_iter(nodes_of(&surveys).take(MOST_NODES).cloned()),
                Err(outcome) => return Ok(outcome),
            },
        };
        let script = job.scratch.script.insert(Script::Readiness(nodes.clone())).clone();
        match scripts::run(job, &script).await? {
            Ok(answer) => marks.extend(nodes.into_iter().zip(answer.trim().chars())),
            Err(outcome) => return Ok(outcome),
        }
        job.scratch.script = None;
    }
    let unready = marks.iter().filter(|(_, mark)| *mark != '.').map(|(node, _)| node.clone());
    let surveys = match all_surveys(job, &unready.collect()).await? {
        Ok(surveys) => surveys,
        Err(outcome) => return Ok(outcome),
    };
    let found =
        Findings { surveys, readiness: marks.into_iter().collect(), elapsed: job.elapsed() };
    let mut applied = job.applied.clone();
    let diagnosis = job.blueprint().diagnose(scope, &found, &mut applied)?;
    Ok(match diagnosis {
        Diagnosis::Wait(time, awaited) => Outcome::wait(time, awaited),
        Diagnosis::Replace(nodes, steps) => {
            job.applied = applied;
            if !nodes.is_empty() {
                job.tell(Level::Warning, format!("Replacing {}.", some_of(&nodes)));
            }
            Outcome::Then(steps)
        }
    })
}

fn nodes_of(surveys: &[Survey]) -> impl Iterator<Item = &String> {
    surveys.iter().flat_map(|it| &it.machines).map(|it| &it.node)
}

async fn all_surveys(
    job: &Job<'_>,
    unready: &BTreeSet<String>,
) -> Result<Result<Vec<Survey>, Outcome>, Error> {
    let pools = BTreeSet::from_iter(job.applied.groups.iter().map(|it| it.pool.name.as_str()));
    let pools = [Choice::CONTROL_PLANE].into_iter().chain(pools);
    let homes = Vec::from_iter(pools.flat_map(|pool| job.blueprint().homes(pool)));
    let mut all = Vec::new();
    for home in &homes {
        match surveys::survey(job, home, |node| unready.contains(node)).await? {
            Ok(survey) => all.push(survey),
            Err(busy) => {
                return Ok(Err(Outcome::wait(LATER, format!("a change to {busy} to end"))));
            }
        }
    }
    Ok(Ok(all))
}

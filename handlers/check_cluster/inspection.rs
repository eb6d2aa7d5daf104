//! Compares what is ours with what Azure has. It restores our DNS records and shared roles,
//! adds the upkeep that is due, and only reports the rest. What the cluster or a person has added is never looked at.

use std::collections::BTreeSet;
use std::time::Duration;

use touchpaper_azure::ResourceId;
use touchpaper_blueprint::OWNER_KEY;
use touchpaper_cluster::Wait;
use touchpaper_engine::{Condition, Error, Health, Inspection, Level, Outcome, State};
use touchpaper_operations::destroy::has;
use touchpaper_operations::job::Job;
use touchpaper_operations::probes::{self, Finding};
use touchpaper_operations::{App, access, dns, grants};
use touchpaper_plan::{Probe, Repair, Step, Task};

use super::{bill, certificates};

/// How long to wait before reading the result of a command that runs on a machine.
const COMMAND_TIME: Duration = Duration::from_mins(1);
/// The most missing resources that one inspection confirms. Each costs a read from ARM.
const MISSING_CONFIRMED: usize = 20;
const GROUP_MISSING: &str = "ResourceGroupMissing";

#[derive(Default)]
struct Findings {
    inventory: BTreeSet<String>,
    conditions: Vec<Condition>,
    /// `None` if the cluster was not asked.
    health: Option<Health>,
    awaits_an_answer: bool,
    needs_repair: bool,
}

pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let (app, upkeep) = (job.app, &job.turn.record.upkeep);
    let mut findings = Findings { inventory: upkeep.inventory.clone(), ..Findings::default() };
    let last_health = upkeep.health;
    let mut looked = look(job, &mut findings).await;
    if findings.awaits_an_answer {
        return Ok(Outcome::wait(COMMAND_TIME, "a command on a machine to answer"));
    }
    let is_well = findings.health.unwrap_or(last_health) == Health::Healthy;
    // The certificates end whether or not Azure could be read.
    if !findings.has(GROUP_MISSING) {
        match certificates::conditions(job, is_well).await {
            Ok(found) => {
                found.into_iter().for_each(|(code, text)| findings.add(app, code, text, None))
            }
            Err(error) => looked = looked.and(Err(error)),
        }
    }
    looked = looked.and(bill::update(job).await);
    match looked {
        Err(error) if error.may_pass() => return Err(error),
        Err(error) => findings.add(app, "CannotInspect", error.to_string(), None),
        Ok(()) => {}
    }
    let has_group = !findings.has(GROUP_MISSING);
    let Findings { inventory, conditions, health, needs_repair, .. } = findings;
    job.turn.changes.inspection = Some(Inspection { inventory, conditions });
    job.turn.changes.health = health;
    let mut next = Vec::from_iter(needs_repair.then(repair));
    if has_group && !job.turn.record.is_switched_off() {
        next.extend(
            access::step(app, &job.turn.record).into_iter().chain(job.blueprint().upkeep()),
        );
    }
    Ok(Outcome::Then(next))
}

/// Asks only after the cluster's health.
pub async fn watch(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let Finding { health, needs_repair, .. } = probes::ask(job, &Probe::Cluster).await?;
    if health.is_none() && !job.turn.last_look {
        return Ok(Outcome::wait(COMMAND_TIME, "a command on a machine to answer"));
    }
    job.turn.changes.health = health.or(Some(Health::Unreachable));
    Ok(Outcome::Then(Vec::from_iter(needs_repair.then(repair))))
}

fn repair() -> Step {
    Step::new("repair", Repair::Automatic, Wait::Machines)
}

impl Findings {
    fn has(&self, code: &str) -> bool {
        self.conditions.iter().any(|it| it.code == code)
    }

    fn add(&mut self, app: &App, code: &str, message: String, target: Option<String>) {
        self.conditions.push(Condition {
            code: code.to_owned(),
            message,
            target,
            since: app.engine.now(),
        });
    }
}

async fn look(job: &mut Job<'_>, findings: &mut Findings) -> Result<(), Error> {
    let is_first = findings.inventory.is_empty();
    if !resources(job, findings).await? {
        // The addresses are gone, and a record for them could lead to whoever has them now.
        findings.health = Some(Health::Unreachable);
        return Ok(());
    }
    roles(job, findings).await;
    let state = job.turn.record.state();
    // An operation that has just ended well has checked the rest, unless it left out some pools.
    let last = job.turn.record.operation.steps.last().map(|run| &run.step.task);
    if is_first && state != State::Failed && !matches!(last, Some(Task::Check(Probe::Changed(_)))) {
        return Ok(());
    }
    if !findings.conditions.iter().any(|it| {
        it.target.as_ref().is_some_and(|id| id.to_lowercase().contains("/publicipaddresses/"))
    }) {
        records(job, findings).await?;
    }
    let Some(probe) = probes::last_check(job).filter(|_| state != State::Stopped) else {
        return Ok(());
    };
    let Finding { health, awaited, needs_repair } = probes::ask(job, &probe).await?;
    findings.needs_repair = needs_repair && !job.turn.record.is_switched_off();
    findings.awaits_an_answer = health.is_none() && !job.turn.last_look;
    findings.health = health.or(Some(Health::Unreachable));
    if let Some(awaited) = awaited {
        findings.add(
            job.app,
            "ClusterUnhealthy",
            format!("The cluster is not ready. Waiting for {awaited}"),
            None,
        );
    }
    Ok(())
}

/// Says whether any of the cluster's groups is still there.
async fn resources(job: &Job<'_>, findings: &mut Findings) -> Result<bool, Error> {
    let footprint = job.blueprint().footprint();
    let (mut present, mut gone) = (BTreeSet::new(), Vec::new());
    let groups: Vec<_> = footprint
        .own_groups
        .iter()
        .chain(&footprint.borrowed_groups)
        .map(|name| job.group(name))
        .collect();
    for group in &groups {
        match job.app.arm.resources_in(group).await {
            Err(error) if error.is_absent() => gone.push(group),
            listed => {
                let ours = listed?
                    .into_iter()
                    .filter(|resource| has(&resource.tags, OWNER_KEY, job.uid()));
                present.extend(ours.map(|resource| resource.id.to_string().to_lowercase()));
            }
        }
    }
    // An installer's scratch group is meant to be gone, and is never the last.
    if let Some(group) = gone.last().filter(|_| gone.len() == groups.len()) {
        let message = format!("The resource group {} has been deleted.", group.name());
        findings.add(job.app, GROUP_MISSING, message, Some(group.to_string()));
        return Ok(false);
    }
    let unlisted: Vec<_> = findings
        .inventory
        .difference(&present)
        .take(MISSING_CONFIRMED)
        .map(|id| ResourceId::new(id))
        .collect();
    for id in unlisted {
        // A listing can lag behind, or a person may only have removed the tag.
        if job.app.arm.get(&id, id.api()?).await?.is_none() {
            let is_machine = id.kind().is_some_and(|kind| kind.contains("/virtualmachine"));
            let code = if is_machine { "MachineMissing" } else { "ResourceMissing" };
            findings.add(
                job.app,
                code,
                format!("{} has been deleted.", id.name()),
                Some(id.to_string()),
            );
        }
    }
    findings.inventory.extend(present);
    Ok(true)
}

/// Only those outside the cluster's own groups can be shared with another app's clusters.
async fn roles(job: &mut Job<'_>, findings: &mut Findings) {
    let own = job.blueprint().footprint().own_groups;
    let own = Vec::from_iter(own.iter().map(|name| format!("{}/", job.group(name)).to_lowercase()));
    for grant in job.applied.grants.clone() {
        let id = grants::id_of(&grant).to_string();
        if own.iter().any(|group| id.to_lowercase().starts_with(group)) {
            continue;
        }
        match grants::restore(job.app, &grant, grants::holder(&job.applied)).await {
            Ok(false) => {}
            Ok(true) => job.tell(Level::Warning, format!("Restored the role assignment {id}.")),
            Err(error) => {
                let message = format!("A role assignment could not be confirmed. {error}");
                findings.add(job.app, "RoleUnconfirmed", message, Some(id));
            }
        }
    }
}

async fn records(job: &mut Job<'_>, findings: &mut Findings) -> Result<(), Error> {
    let records = job.blueprint().dns_records()?;
    for record in records {
        let sets = dns::sets_named(job.app, &record.name).await?;
        let Some(wanted) = dns::data_of(job, &record).await? else { continue };
        if let Some(foreign) = sets.iter().find(|set| !has(&set.metadata, OWNER_KEY, job.uid())) {
            let message = format!("The DNS record {} is now someone else's.", record.name.name);
            findings.add(job.app, "DnsRecordTaken", message, Some(foreign.id.to_string()));
        } else if !sets.iter().any(|set| set.data.as_ref() == Some(&wanted))
            && dns::publish(job, &record, &wanted).await?
        {
            job.tell(Level::Warning, format!("Restored the DNS record {}.", record.name.name));
        }
    }
    Ok(())
}

//! Asks a cluster the blueprint's questions, once.

use touchpaper_azure::{Dial, Kube};
use touchpaper_blueprint::{Answer, Questions, Verdict};
use touchpaper_engine::{Error, Health, Kind, Level, Outcome};
use touchpaper_plan::{Probe, Task};

use crate::job::{ACCESS, Job, LATER};
use crate::{diagnosis, run_command, setbacks};

/// What one look at a cluster has found.
pub struct Finding {
    /// `None` while a command on a machine has yet to answer.
    pub health: Option<Health>,
    /// `None` if the cluster has passed.
    pub awaited: Option<String>,
    pub needs_repair: bool,
}

/// Runs a step that checks the cluster.
pub async fn run(job: &mut Job<'_>, probe: &Probe) -> Result<Outcome, Error> {
    let Finding { health, awaited, .. } = ask(job, probe).await?;
    // A part that passes says nothing of the whole. An inspection follows each operation.
    let is_whole = last_check(job).as_ref() == Some(probe);
    let is_telling = match awaited {
        None => is_whole,
        Some(_) => job.turn.last_look && (is_whole || matches!(probe, Probe::Changed(_))),
    };
    if is_telling {
        job.turn.changes.health = health.or(Some(Health::Degraded));
    }
    Ok(match awaited {
        Some(awaited) => Outcome::wait(LATER, diagnosis::at_deadline(job, awaited).await),
        None => Outcome::Done,
    })
}

pub async fn ask(job: &mut Job<'_>, probe: &Probe) -> Result<Finding, Error> {
    let access = job.open(&[ACCESS]).await?;
    let check = job.blueprint().check(probe, &access)?;
    let answers = match answers(job, &check).await? {
        Ok(answers) => answers,
        Err(silence) => {
            let health = (!job.awaits_command).then_some(Health::Unreachable);
            return Ok(Finding { health, awaited: Some(silence), needs_repair: false });
        }
    };
    let (verdict, version, needs_repair) = {
        let blueprint = job.blueprint();
        let version = blueprint.reported_version(&answers).filter(|_| *probe == Probe::Cluster);
        (blueprint.judge(probe, &answers, &access), version, blueprint.needs_repair(&answers))
    };
    job.applied.version = version.or(job.applied.version.take());
    let found = setbacks::find(job, &answers);
    match verdict {
        Verdict::NotYet(awaited) => {
            setbacks::act(job, &check, found).await?;
            Ok(Finding { health: Some(Health::Degraded), awaited: Some(awaited), needs_repair })
        }
        Verdict::Complete { access: renewed } => {
            if let Some(renewed) = renewed.filter(|renewed| *renewed != access) {
                job.seal(ACCESS, &renewed).await?;
            }
            if let Some(notice) = found.notice.filter(|_| job.kind() == Kind::Install) {
                job.tell(Level::Warning, &notice);
                job.applied.notices.insert(notice);
            }
            Ok(Finding { health: Some(Health::Healthy), awaited: None, needs_repair })
        }
    }
}

/// The check with which the cluster's operations end, if it has any.
pub fn last_check(job: &Job<'_>) -> Option<Probe> {
    let Task::Check(probe) = job.blueprint().checks().pop()?.task else { return None };
    Some(probe)
}

/// The client for a check that dials the API.
pub fn client(job: &Job<'_>, check: &Questions) -> Result<Option<Kube>, Error> {
    let Questions::Api { server, address, ca_pem, certificate_pem, key_pem, .. } = check.clone()
    else {
        return Ok(None);
    };
    let dial = Dial { address, ca_pem, certificate_pem, key_pem: key_pem.into() };
    Ok(Some(Kube::new(&server, dial, &job.app.seams)?))
}

/// A cluster that does not answer is no error: it is what is being waited for.
pub async fn answers(
    job: &mut Job<'_>,
    check: &Questions,
) -> Result<Result<Vec<Answer>, String>, Error> {
    let (address, paths) = match check {
        Questions::Api { address, paths, .. } => (address, paths),
        Questions::Command { machine_ids, script } => {
            let output = run_command::ask(job, machine_ids, script).await?;
            return Ok(output.map(|body| vec![Answer { status: 200, body }]));
        }
    };
    let (Some(kube), mut answers) = (client(job, check)?, Vec::new()) else {
        return Ok(Ok(Vec::new()));
    };
    for path in paths {
        match kube.get(path).await {
            Ok((status, body)) => {
                answers.push(Answer { status, body: String::from_utf8_lossy(&body).into_owned() });
            }
            Err(error) => {
                return Ok(Err(format!("the API at {address} to answer ({})", error.message())));
            }
        }
    }
    job.served_certificate = kube.served_certificate();
    Ok(Ok(answers))
}

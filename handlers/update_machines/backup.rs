//! Has a member upload a snapshot of etcd, enters it in the record, and deletes those that are too old.

use time::macros::format_description;
use touchpaper_azure::Precondition;
use touchpaper_cluster::{Distribution, Failure, Wait};
use touchpaper_engine::{Error, Level, Outcome};
use touchpaper_operations::job::Job;
use touchpaper_operations::scripts;
use touchpaper_plan::{Backup, BackupReason, Deploy, Script, Step, Template, drop_old_backups};

pub async fn run(job: &mut Job<'_>, reason: BackupReason) -> Result<Outcome, Error> {
    let Distribution::Kubernetes(config) = job.turn.record.desired.distribution.clone() else {
        return Err(job.misdelivered());
    };
    let now = job.app.engine.now();
    if !job.applied.has_backup_storage {
        let deploy = Deploy::new(format!("backups-{}", now.unix_timestamp()), Template::Backups);
        return Ok(Outcome::Expand(vec![Step::new("backup-storage", deploy, Wait::Deployment)]));
    }
    // The record has let go of the old ones a turn before they are deleted.
    if job.scratch.written > 0 {
        return delete_unlisted(job).await.map(|()| Outcome::Done);
    }
    let id = match &job.scratch.script {
        // A blob can be written only once, so each command has an id of its own.
        Some(Script::Snapshot(id)) if !job.scratch.commands.is_empty() => id.clone(),
        _ => now
            .format(format_description!("[year][month][day]-[hour][minute][second]"))
            .unwrap_or_default(),
    };
    let blob = job.blueprint().backup_blob(&id)?;
    let container = job.app.container_of(&blob).await?;
    // A signed address has only our own rights, and a new role takes minutes to arrive. This waits for it.
    if job.scratch.commands.is_empty() {
        container.list(&blob.name).await?;
    }
    let script = job.scratch.script.insert(Script::Snapshot(id.clone())).clone();
    let answer = match scripts::run(job, &script).await? {
        Ok(answer) => answer,
        Err(outcome) => return Ok(outcome),
    };
    let stored = container.list(&blob.name).await?.into_iter().next();
    let told =
        answer.trim().split_once(' ').and_then(|(size, sum)| Some((size.parse().ok()?, sum)));
    let Some(((bytes, sha256), stored)) = told.filter(|(_, sum)| sum.len() == 64).zip(stored)
    else {
        let message = "The member reported a snapshot that storage does not have.";
        return Err(Failure::new("BackupMissing", message, "Take another.").into());
    };
    let first = job.applied.cluster.as_ref().and_then(|it| match &it.distribution {
        Distribution::Kubernetes(config) => Some(config.version),
        _ => None,
    });
    let version = job.applied.members_version.or(first).unwrap_or(config.version);
    job.tell(Level::Info, format!("Took the backup {id}."));
    let (taken_at, sha256) = (now.unix_timestamp(), sha256.to_owned());
    let md5 = stored.md5.filter(|sum| !sum.is_empty()).map(hex::encode);
    job.applied.backups.push(Backup { id, taken_at, reason, version, bytes, sha256, md5 });
    drop_old_backups(&mut job.applied.backups, config.backup.keep);
    job.scratch.written = 1;
    Ok(Outcome::Expand(Vec::new()))
}

/// Only those that are older than the newest listed one, because a later one may be on its way into
/// the record. Whatever else is in the container stays.
async fn delete_unlisted(job: &Job<'_>) -> Result<(), Error> {
    let blob = |id: &str| job.blueprint().backup_blob(id);
    let kept = job.applied.backups.iter().map(|it| blob(&it.id).map(|it| it.name));
    let kept = kept.collect::<Result<Vec<_>, _>>()?;
    let (unnamed, newest) = (blob("")?, kept.iter().max().cloned().unwrap_or_default());
    let container = job.app.container_of(&unnamed).await?;
    for found in container.list("").await? {
        let id = found.name.strip_suffix(&unnamed.name);
        let is_ours = id
            .is_some_and(|id| id.len() == 15 && id.chars().all(|c| c.is_ascii_digit() || c == '-'));
        if is_ours && found.name < newest && !kept.contains(&found.name) {
            container.delete(&found.name, Precondition::Always).await?;
        }
    }
    Ok(())
}

//! Takes a snapshot of etcd, or brings the cluster back to one.

use http::StatusCode;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use touchpaper_azure::Listed;
use touchpaper_blueprint::only_for_kubernetes;
use touchpaper_cluster::Failure;
use touchpaper_engine::{Action, Decision, Error, Kind, Record};
use touchpaper_plan::{Backup, BackupReason};

use super::{Call, RequestError, RequestResult, Verb, on_running_cluster};
use crate::app::App;

pub const BACKUP: Verb = Verb {
    name: "backup",
    summary: "Takes a snapshot of a Kubernetes cluster's etcd",
    status: StatusCode::ACCEPTED,
    fields: None,
    run: |call| Box::pin(backup(call)),
};

pub const RESTORE: Verb = Verb {
    name: "restore",
    summary: "Rebuilds a Kubernetes control plane from a snapshot. All that came after it is lost",
    status: StatusCode::ACCEPTED,
    fields: Some(SchemaGenerator::subschema_for::<Restore>),
    run: |call| Box::pin(restore(call)),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Restore {
    /// The id of one of the cluster's `backups`. Without one, the newest.
    from: Option<String>,
}

async fn backup(call: Call<'_>) -> RequestResult {
    let decide = |record: &Record| {
        let step = call.app.blueprint_of(record).backup(BackupReason::Request);
        let steps = vec![step.ok_or_else(|| only_for_kubernetes("backup"))?];
        on_running_cluster(record, Kind::Backup, steps, "Backup requested.".to_owned())
    };
    call.act(Action::Decide(&decide)).await
}

async fn restore(call: Call<'_>) -> RequestResult {
    let Restore { from } = call.fields.read()?;
    let from = from.as_deref().map(str::trim);
    touchpaper_cluster::check_name(call.name)?;
    // The first step deletes the members that are lost, with their disks, so the snapshot is looked
    // for now.
    if let Some(stored) = call.app.engine.store.read(call.name).await?
        && call.request.caller.may_control(&stored.record).is_ok()
        && let Ok(backup) = find(call.app, &stored.record, from)
        && !is_stored(call.app, &stored.record, backup).await?
    {
        let message = format!(
            "The backup {} is no longer in its storage account, or has changed.",
            backup.id
        );
        let failure = Failure::new("BackupMissing", message, "Restore another.");
        return Err(RequestError::Refused(StatusCode::CONFLICT, failure));
    }
    call.act(Action::Decide(&|record| decide(call.app, record, from))).await
}

fn decide(app: &App, record: &Record, from: Option<&str>) -> Result<Option<Decision>, Failure> {
    let backup = find(app, record, from)?;
    let steps = app.blueprint_of(record).restore(backup)?;
    on_running_cluster(record, Kind::Restore, steps, format!("Restoring the backup {}.", backup.id))
}

fn find<'a>(app: &App, record: &'a Record, id: Option<&str>) -> Result<&'a Backup, Failure> {
    app.blueprint_of(record)
        .backup(BackupReason::Request)
        .ok_or_else(|| only_for_kubernetes("restore"))?;
    let backups = &record.applied.backups;
    backups.iter().rfind(|it| id.is_none_or(|id| it.id == id)).ok_or_else(|| {
        let message = match id {
            Some(id) => format!("The cluster has no backup `{id:.40}`."),
            None => "The cluster has no backup.".to_owned(),
        };
        Failure::new("BackupNotFound", message, "`touchpaper status` lists those that it has.")
    })
}

async fn is_stored(app: &App, record: &Record, backup: &Backup) -> Result<bool, Error> {
    let blob = app.blueprint_of(record).backup_blob(&backup.id)?;
    // Anyone who may write the blob's properties can clear its sum, and the member still checks ours.
    let is_same = |it: Listed| {
        let sums = it.md5.filter(|sum| !sum.is_empty()).map(hex::encode).zip(backup.md5.as_ref());
        it.name == blob.name
            && it.bytes == Some(backup.bytes)
            && sums.is_none_or(|(now, then)| now == *then)
    };
    match async { app.container_of(&blob).await?.list(&blob.name).await }.await {
        Err(error) if error.is_absent() => Ok(false),
        listed => Ok(listed?.into_iter().any(is_same)),
    }
}

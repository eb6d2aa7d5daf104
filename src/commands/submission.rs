//! What the commands that send a file to the service share.

use http::Method;
use serde_json::Value;
use touchpaper_cluster::Document;
use touchpaper_engine::{Kind, State};
use touchpaper_handlers::view::{ClusterView, StepState};
use touchpaper_operations::Plan;
use touchpaper_plan::Phase;

use crate::cli::Common;
use crate::client::{Client, NOT_FOUND, Reply, path_of};
use crate::exit::{Exit, Result};
use crate::file::FileArgs;
use crate::local::Duty;
use crate::{progress, show};

/// Reads the file, and runs `work` with a client of the service in the file's cloud.
pub async fn with_file<T>(
    file: &FileArgs,
    common: &Common,
    duty: Duty,
    work: impl AsyncFnOnce(&mut Client, &Document, &Common) -> Result<T>,
) -> Result<T> {
    let document = file.read_for_server(common).await?;
    let common = &common.for_file(&document);
    Client::with(common, duty, async |client| {
        client.sends_imported_file = document.imported;
        client.owner.clone_from(&file.owner);
        work(client, &document, common).await
    })
    .await
}

/// The cluster that has this name, unless it is destroyed.
pub async fn existing(client: &mut Client, name: &str) -> Result<Option<Reply<ClusterView>>> {
    match client.get::<ClusterView>(&path_of(name)?).await {
        Err(Exit::Failed(failure)) if failure.code == NOT_FOUND => Ok(None),
        found => Ok(Some(found?).filter(|cluster| cluster.value.state != State::Destroyed)),
    }
}

/// [`existing`], once no cluster of this name is being destroyed. It does not wait for work that
/// nobody does, and the submission is then refused.
pub async fn existing_after_destroy(
    client: &mut Client,
    name: &str,
    duty: Duty,
) -> Result<Option<Reply<ClusterView>>> {
    let mut has_told = false;
    loop {
        let found = existing(client, name).await?;
        let is_destroying = found.as_ref().is_some_and(|it| it.value.state == State::Destroying);
        if !is_destroying || (duty == Duty::Answer && client.is_the_host()) {
            return Ok(found);
        }
        if !std::mem::replace(&mut has_told, true) {
            show::note(format!("Waiting until the earlier {name} is destroyed."));
        }
        progress::pause(client).await;
    }
}

/// Whether the install failed before it made anything, so that any file may take the name. An
/// install that was resumed with another file has steps before its preflight.
pub fn has_failed_preflight(cluster: &ClusterView) -> bool {
    let first = cluster.steps.first();
    cluster.operation == Kind::Install
        && first.is_some_and(|it| it.phase == Phase::Preflight && it.state == StepState::Failed)
}

/// The file to send and its plan. A cluster that was installed from an apimodel without that file's
/// feature gates stays without them.
pub async fn plan(
    client: &mut Client,
    document: &Document,
    query: &str,
) -> Result<(Value, Reply<Plan>)> {
    let (name, file) = (&document.cluster.name, document.to_json());
    let path = format!("{}/plan{query}", path_of(name)?);
    let changes_gates =
        |plan: &Plan| plan.changes.iter().flatten().any(|it| it.path.contains("feature-gates"));
    let plan: Reply<Plan> = client.send_file(Method::POST, &path, &file).await?;
    if let Some(file) = document.without_gates().filter(|_| changes_gates(&plan.value)) {
        let plan: Reply<Plan> = client.send_file(Method::POST, &path, file).await?;
        if !changes_gates(&plan.value) {
            warn_of_gates(name);
            return Ok((file.clone(), plan));
        }
    }
    Ok((file, plan))
}

pub fn warn_of_gates(name: &str) {
    show::note(format!("warning: {name} was installed without its `--feature-gates`."));
}

//! `touchpaper up FILE`

use http::{Method, StatusCode};
use serde_json::Value;
use touchpaper_cluster::Document;
use touchpaper_engine::{Kind, State};
use touchpaper_handlers::view::ClusterView;

use super::operation::Waiting;
use super::submission::{self, has_failed_preflight};
use crate::cli::Common;
use crate::client::{Client, Reply, path_of};
use crate::exit::{Exit, Result};
use crate::file::FileArgs;
use crate::{rendered, show, unattended};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    let duty = args.waiting.duty();
    submission::with_file(&args.file, common, duty, async |client, document, common| {
        if document.pool.is_some() {
            return Err(super::pools::only_for_apply());
        }
        let name = &document.cluster.name;
        let path = path_of(name)?;
        let existing = submission::existing_after_destroy(client, name, duty).await?;
        let submitted = submit(client, document, existing, common).await;
        let mut cluster = match (submitted, document.without_gates()) {
            (Err(Exit::Failed(failure)), Some(file)) if failure.code == "ClusterExists" => {
                let cluster = client.send_file(Method::PUT, &path, file).await?;
                submission::warn_of_gates(name);
                cluster
            }
            (submitted, _) => submitted?,
        };
        let ClusterView { state, operation, unfinished, .. } = cluster.value;
        let is_installing =
            unfinished.unwrap_or(operation) == Kind::Install && state != State::Ready;
        if cluster.status == StatusCode::OK && is_installing {
            show::note(format!("Resuming {name}."));
            if state != State::Installing {
                cluster = client.call(Method::POST, &format!("{path}/retry"), &Value::Null).await?;
            }
        } else if state == State::Stopped {
            show::note(format!("{name} is installed, but stopped. `touchpaper start` starts it."));
        }
        args.waiting.see_through(client, cluster, common).await
    })
    .await
}

async fn submit(
    client: &mut Client,
    document: &Document,
    existing: Option<Reply<ClusterView>>,
    common: &Common,
) -> Result<Reply<ClusterView>> {
    let stored = existing.as_ref().map(|it| &it.value).filter(|it| !has_failed_preflight(it));
    unattended::check_file(client, &document.cluster, stored).await?;
    let is_new = stored.is_none();
    let file = match existing {
        _ if !common.is_laptop() => document.to_json(),
        Some(it) if it.value.operation != Kind::Destroy && rendered::is_latest(document)? => {
            return Ok(it);
        }
        _ if is_new => rendered::file(document, common).await?,
        _ => document.to_json(),
    };
    client.send_file(Method::PUT, &path_of(&document.cluster.name)?, &file).await
}

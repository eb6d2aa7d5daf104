//! `touchpaper up FILE`

mod rendered;

use http::{Method, StatusCode};
use serde_json::Value;
use touchpaper_engine::{Kind, State};
use touchpaper_handlers::view::ClusterView;

use super::operation::Waiting;
use crate::cli::Common;
use crate::client::{Client, path_of};
use crate::exit::Result;
use crate::file::FileArgs;
use crate::show;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    let document = args.file.read_for_server(common).await?;
    let common = &common.for_file(&document);
    let name = &document.cluster.name;
    Client::with(common, args.waiting.duty(), async |client| {
        let path = path_of(name)?;
        let mut cluster = match common.is_laptop() {
            true => rendered::submit(client, &document, common).await?,
            false => client.call(Method::PUT, &path, &document.to_json()).await?,
        };
        let ClusterView { state, operation, .. } = cluster.value;
        if cluster.status == StatusCode::OK && operation == Kind::Install && state != State::Ready {
            show::note(format!("Resuming {name}."));
            if state == State::Failed {
                cluster = client.call(Method::POST, &format!("{path}/retry"), &Value::Null).await?;
            }
        }
        if state == State::Stopped {
            show::note(format!("{name} is installed, but stopped. `touchpaper start` starts it."));
        }
        args.waiting.see_through(client, cluster, common).await
    })
    .await
}

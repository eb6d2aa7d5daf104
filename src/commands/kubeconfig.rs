//! `touchpaper kubeconfig NAME`

use std::path::PathBuf;

use http::Method;
use serde_json::{Value, json};
use touchpaper_engine::{Kind, State};
use touchpaper_handlers::view::{ClusterView, Credentials};

use crate::cli::Common;
use crate::client::{Client, Reply, path_of};
use crate::exit::{Exit, Result};
use crate::local::Duty;
use crate::{home, progress, show};

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's name. With --json, the console's user name and password are printed too
    name: String,
    /// Whose credential it is, for `revoke` and the audit log. By default yours
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// What it may do: view, edit or admin. By default admin
    #[arg(long)]
    role: Option<String>,
    /// How long it lasts, such as 8h. By default 30d
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,
    /// Write it to this file, readable by you only
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    let wanted = json!({"user": args.user, "role": args.role, "ttl": args.ttl});
    let credentials =
        Client::with(common, Duty::Answer, async |client| fetch(client, &args.name, &wanted).await)
            .await?;
    if credentials.value.pending {
        Client::with(common, Duty::Work, async |client| await_access(client, &args.name).await)
            .await?;
    }
    let kubeconfig = || {
        let message = format!("{} is not a cluster that has a kubeconfig.", args.name);
        let advice = "`touchpaper status` shows its addresses.";
        credentials
            .value
            .kubeconfig
            .as_deref()
            .ok_or_else(|| Exit::failed("NoKubeconfig", message, advice))
    };
    match &args.out {
        Some(path) => home::write_private(path, kubeconfig()?)?,
        None if !common.json => show::verbatim(kubeconfig()?),
        None => {}
    }
    if common.json {
        show::json(&credentials.json);
    }
    Ok(())
}

async fn fetch(client: &mut Client, name: &str, wanted: &Value) -> Result<Reply<Credentials>> {
    client.call(Method::POST, &format!("{}/credentials", path_of(name)?), wanted).await
}

/// Waits for the operation that makes the cluster take a pending credential.
async fn await_access(client: &mut Client, name: &str) -> Result {
    let mut cluster = client.get::<ClusterView>(&path_of(name)?).await?;
    if cluster.value.operation == Kind::Access {
        cluster = progress::follow(client, cluster).await?;
    }
    if (cluster.value.operation, cluster.value.state) != (Kind::Access, State::Ready) {
        show::note(format!(
            "warning: {name} takes this credential only after its next start or inspection."
        ));
    }
    Ok(())
}

/// Saves a kubeconfig for the cluster among the local state, if it has any.
pub async fn save(client: &mut Client, name: &str) -> Result<Option<PathBuf>> {
    let Credentials { kubeconfig, pending, .. } = fetch(client, name, &Value::Null).await?.value;
    let Some(kubeconfig) = kubeconfig else { return Ok(None) };
    if pending {
        await_access(client, name).await?;
    }
    let path = client.kubeconfig_path(name)?;
    home::write_private(&path, kubeconfig)?;
    Ok(Some(path))
}

/// Removes the saved kubeconfig of a destroyed cluster, unless another cluster has its name by now.
pub async fn forget(client: &mut Client, name: &str) -> Result {
    let latest = client.get::<ClusterView>(&path_of(name)?).await;
    if latest.is_ok_and(|latest| latest.value.state == State::Destroyed) {
        // It may never have been saved here.
        drop(std::fs::remove_file(client.kubeconfig_path(name)?));
    }
    Ok(())
}

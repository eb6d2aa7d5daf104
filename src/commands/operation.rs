//! What every command that starts an operation does next: wait for it, and show how it ended.

use std::path::Path;

use http::{Method, StatusCode};
use serde_json::Value;
use touchpaper_engine::{Kind, State};
use touchpaper_handlers::view::ClusterView;

use super::kubeconfig;
use crate::cli::Common;
use crate::client::{Client, Reply, path_of};
use crate::exit::{Exit, Result};
use crate::local::Duty;
use crate::{progress, show, unattended};

#[derive(clap::Args)]
pub struct Waiting {
    /// Return as soon as the request is stored
    #[arg(long)]
    no_wait: bool,
}

impl Waiting {
    pub fn duty(&self) -> Duty {
        if self.no_wait { Duty::Answer } else { Duty::Work }
    }

    /// Posts to one of a cluster's actions, and sees the operation through.
    pub async fn request(&self, name: &str, action: &str, body: &Value, common: &Common) -> Result {
        let path = format!("{}/{action}", path_of(name)?);
        Client::with(common, self.duty(), async |client| {
            let started: Reply<ClusterView> = client.call(Method::POST, &path, body).await?;
            // The request needed no operation, so how the last one ended is not its result.
            if started.status == StatusCode::OK && started.value.state != State::Updating {
                print(&started, common, None);
                return Ok(());
            }
            self.see_through(client, started, common).await
        })
        .await
    }

    /// Fails if the operation does, or if a destroy overtakes it.
    pub async fn see_through(
        &self,
        client: &mut Client,
        started: Reply<ClusterView>,
        common: &Common,
    ) -> Result {
        let operation = started.value.operation;
        let cluster = match self.no_wait {
            true => started,
            false => progress::follow(client, started).await?,
        };
        let ClusterView { name, state, .. } = &cluster.value;
        let saved = match state {
            State::Ready if operation == Kind::Install => kubeconfig::save(client, name).await?,
            State::Destroyed => kubeconfig::forget(client, name).await.map(|()| None)?,
            _ => None,
        };
        unattended::warn_of_expiry(client, &cluster.value);
        print(&cluster, common, saved.as_deref());
        if let Some(path) = saved.filter(|_| client.simulated) {
            let when = match client.is_the_host() {
                true => "run `touchpaper sandbox` in another terminal, and then",
                false => "while the sandbox runs",
            };
            let path = path.display();
            show::note(format!(
                "To see its simulated nodes, {when}:\n  kubectl --kubeconfig {path} get nodes"
            ));
        }
        if client.is_the_host() && !state.is_settled() {
            let flag = if client.simulated { " --sandbox" } else { "" };
            show::note(format!(
                "Without a server, nothing runs between commands. `touchpaper status {name} --wait{flag}` goes on."
            ));
        }
        check_ending(&cluster.value, operation)
    }
}

/// Fails, after [`print`], if the cluster has failed or a destroy has overtaken the `operation`.
pub fn check_ending(cluster: &ClusterView, operation: Kind) -> Result {
    let overtaken = cluster.state == State::Destroyed && operation != Kind::Destroy;
    if overtaken {
        show::note(format!(
            "\nerror: {} was destroyed before its {} ended, on request or because its ttl ran out.",
            cluster.name,
            show::word(operation)
        ));
    }
    let has_failed = match cluster.state {
        // The error of a stopped cluster is that of its install or upgrade.
        State::Stopped => cluster.error.is_some() && operation != Kind::Stop,
        // One that has succeeded gives way again to the upgrade that had failed before it.
        State::Failed
            if matches!(operation, Kind::Repair | Kind::Backup | Kind::Restore | Kind::Access) =>
        {
            cluster.operation == operation
        }
        state => state == State::Failed,
    };
    if has_failed || overtaken { Err(Exit::Shown) } else { Ok(()) }
}

pub fn print(cluster: &Reply<ClusterView>, common: &Common, kubeconfig: Option<&Path>) {
    match common.json {
        true => show::json(&cluster.json),
        false => {
            show::text(show::cluster(&cluster.value, cluster.json["simulated"] == true, kubeconfig))
        }
    }
    if let Some(failure) = &cluster.value.error {
        show::note(format!("\n{}", show::failure(failure)));
    }
}

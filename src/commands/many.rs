//! Selects clusters by their tags, and asks one thing of each.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use touchpaper_cluster::Failure;
use touchpaper_engine::{Kind, State};
use touchpaper_handlers::view::{ClusterView, Tag};

use super::operation::{Waiting, check_ending};
use super::{kubeconfig, list};
use crate::cli::Common;
use crate::client::{Client, NOT_FOUND, Reply, path_of, with_uid};
use crate::exit::{Exit, Result};
use crate::local::Duty;
use crate::{progress, show};

#[derive(clap::Args)]
pub struct Tags {
    /// Only the clusters that have this tag; if repeated, those that have all
    #[arg(long, value_name = "KEY=VALUE")]
    tag: Vec<String>,
}

/// A cluster as the server wrote it, and as this release reads it.
pub type Listed = (Value, ClusterView);

impl Tags {
    /// They are compared here, because a route takes only one, and an earlier server none.
    pub async fn select(&self, client: &mut Client, path: &str) -> Result<Vec<Listed>> {
        let tags = self.tag.iter().map(|text| text.parse()).collect::<Result<Vec<Tag>, _>>()?;
        let read = |json: Value| ClusterView::deserialize(&json).ok().map(|view| (json, view));
        let all = client.list(path).await?.into_iter().filter_map(read);
        Ok(all.filter(|(_, view)| tags.iter().all(|tag| tag.is_among(&view.tags))).collect())
    }

    /// Without the unclaimed clusters of pools, which their pools look after.
    pub async fn targets(&self, client: &mut Client) -> Result<Vec<ClusterView>> {
        let all = self.select(client, "/clusters").await?.into_iter().map(|(_, view)| view);
        let targets = Vec::from_iter(all.filter(|it| it.pool.is_none() || it.claim.is_some()));
        if targets.is_empty() {
            let message = format!("No cluster has the tag {}.", self.tag.join(" and "));
            return Err(Exit::failed(
                NOT_FOUND,
                message,
                "`touchpaper status` shows a cluster's tags.",
            ));
        }
        Ok(targets)
    }
}

/// One cluster by its name, or many by their tags.
#[derive(clap::Args)]
pub struct Switch {
    /// The cluster's name
    #[arg(required_unless_present = "tag", conflicts_with = "tag")]
    name: Option<String>,
    #[command(flatten)]
    tags: Tags,
    #[command(flatten)]
    waiting: Waiting,
}

impl Switch {
    pub async fn run(&self, kind: Kind, common: &Common) -> Result {
        if let Some(name) = &self.name {
            return self.waiting.request(name, &show::word(kind), &Value::Null, common).await;
        }
        Client::with(common, self.waiting.duty(), async |client| {
            let targets = self.tags.targets(client).await?;
            carry_out(client, targets, kind, &self.waiting, common).await
        })
        .await
    }
}

/// Asks all before it waits for any. One that is refused or fails holds up no other, and fails the
/// command in the end.
pub async fn carry_out(
    client: &mut Client,
    targets: Vec<ClusterView>,
    kind: Kind,
    waiting: &Waiting,
    common: &Common,
) -> Result {
    let (mut started, mut problems) = (Vec::<Reply<ClusterView>>::new(), Vec::new());
    for ClusterView { name, uid, .. } in targets {
        let (method, path) = match kind {
            Kind::Destroy => (Method::DELETE, with_uid(&path_of(&name)?, &uid)),
            _ => (Method::POST, format!("{}/{}", path_of(&name)?, show::word(kind))),
        };
        match client.call(method, &path, &Value::Null).await {
            Ok(reply) => started.push(reply),
            Err(Exit::Failed(failure) | Exit::BadInput(failure)) => problems.push(failure.at(name)),
            Err(other) => return Err(other),
        }
    }
    let (mut ended, count, mut has_failed) = (Vec::new(), started.len(), false);
    for mut cluster in started {
        if waiting.duty() == Duty::Work {
            let (name, path) = (cluster.value.name.clone(), path_of(&cluster.value.name)?);
            let path = with_uid(&path, &cluster.value.uid);
            while !cluster.value.state.is_settled() {
                cluster = client.get(&path).await?;
                if !cluster.value.state.is_settled() {
                    progress::pause(client).await;
                }
            }
            show::note(format!(
                "[{}/{count}] {name}: {}",
                ended.len() + 1,
                show::word(cluster.value.state)
            ));
            if cluster.value.state == State::Destroyed {
                kubeconfig::forget(client, &name).await?;
            }
            if check_ending(&cluster.value, kind).is_err() {
                has_failed = true;
                problems.extend(cluster.value.error.clone().map(|failure| failure.at(name)));
            }
        }
        ended.push((cluster.json, cluster.value));
    }
    let (json, views): (Vec<_>, Vec<_>) = ended.into_iter().unzip();
    match common.json {
        true => show::json(&json!({"value": json, "errors": problems})),
        false => show::text(list::cluster_table(&views)),
    }
    for Failure { target, code, message, advice, .. } in &problems {
        show::note(format!(
            "error: {}: {code}: {message} {advice}",
            target.as_deref().unwrap_or_default()
        ));
    }
    if problems.is_empty() && !has_failed { Ok(()) } else { Err(Exit::Shown) }
}

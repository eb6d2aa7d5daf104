//! Brings a cluster to what its file says, for `apply` and `upgrade`.

use http::{Method, StatusCode};
use touchpaper_cluster::{Document, Failure, SECRET};
use touchpaper_engine::{Kind, State};
use touchpaper_handlers::view::ClusterView;
use touchpaper_operations::Plan;
use touchpaper_operations::requests::Change;

use super::operation::{self, Waiting};
use super::submission::{self, has_failed_preflight};
use super::{pools, scale};
use crate::cli::Common;
use crate::client::{Client, NOT_FOUND, Reply, path_of};
use crate::confirm::confirm;
use crate::exit::{Exit, Result};
use crate::file::FileArgs;
use crate::local::Duty;
use crate::{progress, rendered, show, unattended};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: FileArgs,
    /// Do not ask before a pool is removed, emptied, or made larger than 100 machines
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Apply,
    /// It never installs, and it keeps the expiry and the counts of scaled pools.
    Upgrade,
}

/// One run of the command. It sends the file again after each operation that was in its way.
struct Run<'a> {
    verb: Verb,
    args: &'a Args,
    document: &'a Document,
    common: &'a Common,
    /// As last shown. `None` if there is no plan against an existing cluster.
    changes: Option<Vec<Change>>,
    /// The pools that the user has agreed to remove.
    confirmed: Vec<String>,
}

pub async fn run(verb: Verb, args: &Args, common: &Common) -> Result {
    let duty = args.waiting.duty();
    submission::with_file(&args.file, common, duty, async |client, document, common| {
        if let Some(pool) = &document.pool {
            return match verb {
                Verb::Apply => pools::apply(client, &pool.name, document, duty, common).await,
                Verb::Upgrade => Err(pools::only_for_apply()),
            };
        }
        let name = &document.cluster.name;
        let mut existing = match verb {
            Verb::Apply => submission::existing_after_destroy(client, name, duty).await?,
            Verb::Upgrade => Some(existing_or_refusal(client, name).await?),
        };
        let mut run = Run { verb, args, document, common, changes: None, confirmed: Vec::new() };
        loop {
            match run.send(client, existing.as_ref().map(|it| &it.value)).await {
                Err(Exit::Failed(it)) if it.code == "OperationRunning" && duty != Duty::Answer => {
                    existing = Some(await_operation(client, name).await?);
                }
                sent => return run.finish(client, sent?).await,
            }
        }
    })
    .await
}

async fn existing_or_refusal(client: &mut Client, name: &str) -> Result<Reply<ClusterView>> {
    submission::existing(client, name).await?.ok_or_else(|| {
        let advice = "`upgrade` only changes a cluster. `touchpaper apply` also installs one.";
        Exit::failed(NOT_FOUND, format!("There is no cluster named {name}."), advice)
    })
}

/// Fails if the cluster is destroyed meanwhile, because the file would then install it again.
async fn await_operation(client: &mut Client, name: &str) -> Result<Reply<ClusterView>> {
    let running: Reply<ClusterView> = client.get(&path_of(name)?).await?;
    show::note(format!(
        "Waiting until the {} of {name} ends.",
        show::word(running.value.operation)
    ));
    let settled = progress::follow(client, running).await?;
    if settled.value.state == State::Destroyed {
        let message = format!("{name} was destroyed before the file could be applied.");
        return Err(Exit::failed(NOT_FOUND, message, "`touchpaper apply` installs it again."));
    }
    Ok(settled)
}

impl Run<'_> {
    async fn send(
        &mut self,
        client: &mut Client,
        existing: Option<&ClusterView>,
    ) -> Result<Reply<ClusterView>> {
        let Self { document, common, .. } = *self;
        let stored = existing.filter(|it| !has_failed_preflight(it));
        let (route, plan_query) = self.request();
        unattended::check_file(client, &document.cluster, stored).await?;
        let (mut file, mut needs_bundle) = (document.to_json(), stored.is_none());
        if let Some(cluster) = stored.filter(|it| it.operation != Kind::Destroy) {
            // A plan needs Azure and the stored secrets, and a change to the record alone does not.
            let mut changes = None;
            if let Ok((planned, plan)) = submission::plan(client, document, &plan_query).await {
                (file, changes) = (planned, self.review(&plan.value, cluster)?);
                needs_bundle = cluster.state.is_settled() && plan.value.starts_over();
            }
            self.changes = changes;
            self.confirm_removals(cluster).await?;
        }
        if needs_bundle && common.is_laptop() {
            file = rendered::file(document, common).await?;
        }
        let path = format!("{}/{route}", path_of(&document.cluster.name)?);
        let reply = client.send_file(Method::POST, &path, &file).await?;
        if common.is_laptop() {
            rendered::note_applied(document)?;
        }
        Ok(reply)
    }

    /// The route, and the query for its plan. Only a `ttl` in the query makes `upgrade` move an
    /// expiry.
    fn request(&self) -> (String, String) {
        let ttl = self.document.cluster.ttl_seconds.filter(|_| self.args.file.gives_ttl());
        match (self.verb, ttl) {
            (Verb::Apply, _) => ("apply".into(), String::new()),
            (Verb::Upgrade, None) => ("upgrade".into(), "?upgrade=true".into()),
            (Verb::Upgrade, Some(seconds)) => {
                (format!("upgrade?ttl={seconds}s"), format!("?upgrade=true&ttl={seconds}s"))
            }
        }
    }

    /// Shows and returns the plan's changes, unless the plan stands in their way.
    fn review(&self, plan: &Plan, cluster: &ClusterView) -> Result<Option<Vec<Change>>> {
        let Some(changes) = plan.changes.clone() else { return Ok(None) };
        if let Some(failure) = obstacle(plan, &changes, cluster) {
            return Err(Exit::Failed(failure));
        }
        if !changes.is_empty() && self.changes.as_ref() != Some(&changes) {
            show::note(show::changes(&changes));
        }
        for warning in plan.warnings.iter().filter(|it| it.code == "ExpiryKept") {
            show::note(format!("warning: {} {}", warning.message, warning.advice));
        }
        Ok(Some(changes))
    }

    async fn confirm_removals(&mut self, cluster: &ClusterView) -> Result {
        let kept = self.document.cluster.counts();
        let is_removed = |pool: &String| !kept.contains_key(pool) && !self.confirmed.contains(pool);
        let removed = Vec::from_iter(cluster.pools.iter().filter(|(pool, _)| is_removed(pool)));
        if self.args.yes {
            return Ok(());
        }
        for (pool, count) in &kept {
            if cluster.pools.get(pool).is_some_and(|now| now != count)
                && !self.confirmed.contains(pool)
            {
                scale::confirm_count(&cluster.name, pool, *count).await?;
            }
        }
        if removed.is_empty() {
            return Ok(());
        }
        let pools = removed.iter().map(|(pool, count)| match count {
            1 => format!("the pool {pool} (1 machine)"),
            _ => format!("the pool {pool} ({count} machines)"),
        });
        let (pools, name) = (Vec::from_iter(pools).join(" and "), &cluster.name);
        confirm(format!("Remove {pools} from {name}, with the machines' disks?"), "changed")
            .await?;
        self.confirmed.extend(removed.into_iter().map(|(pool, _)| pool.clone()));
        Ok(())
    }

    async fn finish(&self, client: &mut Client, reply: Reply<ClusterView>) -> Result {
        let ClusterView { name, state, .. } = &reply.value;
        let is_unchanged = self.changes.as_ref().is_some_and(Vec::is_empty);
        let is_under_way =
            *state == State::Updating || (*state == State::Installing && self.verb == Verb::Apply);
        if reply.status != StatusCode::OK || is_under_way {
            if is_unchanged {
                show::note(format!("Resuming {name}."));
            }
            return self.args.waiting.see_through(client, reply, self.common).await;
        }
        // The file needed no operation, so how the last one ended is not its result.
        unattended::warn_of_expiry(client, &reply.value);
        if self.changes.iter().flatten().any(|it| it.from == SECRET || it.to == SECRET) {
            show::note(
                "warning: The protection was lifted, but the changed secrets were not applied.",
            );
        }
        if is_unchanged {
            let state = show::word(state);
            show::note(format!("No changes: the file matches {name}, which is {state}."));
        }
        if !is_unchanged || self.common.json {
            operation::print(&reply, self.common, None);
        }
        Ok(())
    }
}

/// A refused change, or a problem that would only turn a ready cluster into a failed one. The
/// service judges a change of `protect` itself, because it can lift that despite a refusal.
fn obstacle(plan: &Plan, changes: &[Change], cluster: &ClusterView) -> Option<Failure> {
    let is_refused = changes.iter().any(|it| it.reason.is_some());
    let changes_protection = changes.iter().any(|it| it.path == "protect");
    plan.failure().filter(|_| (is_refused || cluster.state == State::Ready) && !changes_protection)
}

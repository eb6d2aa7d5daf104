//! Keeps a member's file to what an admin has allowed them. The app's identity gives a cluster roles on
//! what its file names, and its owner can then use those.

use std::collections::BTreeSet;

use touchpaper_azure::ResourceId;
use touchpaper_blueprint::OWNER_KEY;
use touchpaper_cluster::{Failure, Reference, VaultSecret};
use touchpaper_engine::{Caller, Error};

use crate::app::App;
use crate::requests::RequestError;
use crate::settings::names::ALLOWED;

/// The starts of the tags that prove a resource or a group to be a cluster's, in lower case.
const MARKS: [&str; 3] = [OWNER_KEY, "kubernetes.io_cluster", "k8s-azure-cluster-name"];
/// The steps in the id of a resource that has no parent.
const TOP_LEVEL: usize = 8;
const GROUP_LEVEL: usize = 4;

/// The resources of `wanted` that are not among the `held`. A child stands for its parent, because a
/// role is granted on the whole network or load balancer.
pub fn added(wanted: &BTreeSet<String>, held: &BTreeSet<String>) -> Vec<ResourceId> {
    let mut known = Vec::from_iter(held.iter().map(|id| cut(id, TOP_LEVEL)));
    let count = known.len();
    for id in wanted.iter().map(|id| cut(id, TOP_LEVEL)) {
        if !known.contains(&id) {
            known.push(id);
        }
    }
    known.split_off(count)
}

fn cut(id: &str, steps: usize) -> ResourceId {
    ResourceId::new(&Vec::from_iter(id.trim_matches('/').split('/').take(steps)).join("/"))
}

/// Azure is asked only about what is allowed, so a refusal tells nothing of the rest.
pub async fn check(app: &App, caller: &Caller, ids: &[ResourceId]) -> Result<(), RequestError> {
    let mut problems = Vec::new();
    for id in ids {
        let text = id.to_string();
        let problem = match app.allowances.allows(&caller.ids, &text) {
            true => fault_of(app, id).await?,
            false => Some(not_allowed(&text)),
        };
        problems.extend(problem.map(|it| it.at(text)));
    }
    refuse(problems)
}

pub fn check_secrets(
    app: &App,
    caller: &Caller,
    wanted: &[(&Reference, &VaultSecret)],
) -> Result<(), RequestError> {
    let refused = wanted.iter().filter(|(_, secret)| {
        !caller.is_admin() && !app.allowances.allows_secret(&caller.ids, secret)
    });
    refuse(
        refused
            .map(|(reference, secret)| not_allowed(&secret.url()).at(&reference.place))
            .collect(),
    )
}

fn not_allowed(what: &str) -> Failure {
    let advice = format!("Ask an admin to add it to {ALLOWED}, for you or for a group of yours.");
    Failure::new("NotAllowed", format!("No admin has allowed you to use {what}."), advice)
}

/// One that is absent is refused now, because a cluster might make it before a retry.
async fn fault_of(app: &App, id: &ResourceId) -> Result<Option<Failure>, Error> {
    let group = cut(&id.to_string(), GROUP_LEVEL);
    let mut tags = Vec::new();
    for id in [&group].into_iter().chain((*id != group).then_some(id)) {
        let Some(found) = app.arm.get(id, id.api()?).await? else {
            let advice =
                "Create it, or correct its name, resource group or subscription in the file.";
            return Ok(Some(Failure::new(
                "ResourceNotFound",
                format!("{id} does not exist."),
                advice,
            )));
        };
        tags.extend(found["tags"].as_object().into_iter().flatten().map(|it| it.0.to_lowercase()));
    }
    let is_a_clusters = tags.iter().any(|tag| MARKS.iter().any(|mark| tag.starts_with(mark)));
    Ok(is_a_clusters.then(|| {
        let advice =
            "Name one that is no cluster's, or leave it out so that your cluster gets its own.";
        Failure::new(
            "AnotherClusters",
            format!("{} belongs to another cluster.", id.name()),
            advice,
        )
    }))
}

/// For what an installer has rendered and its file did not name. No caller is at hand to be asked for.
pub fn refuse_rendered(ids: &[ResourceId]) -> Result<(), Failure> {
    let Some(id) = ids.first() else { return Ok(()) };
    let message =
        format!("The rendered manifests use {id}, which the cluster's file does not name.");
    let advice =
        "Name it in the install-config, or render the bundle yourself and pass it as --bundle.";
    Err(Failure::new("NotAllowed", message, advice))
}

fn refuse(problems: Vec<Failure>) -> Result<(), RequestError> {
    RequestError::forbid(problems, |count| {
        format!("The file names {count} things that you may not use.")
    })
}

//! Resources that carry our tag but belong to no record or tombstone here. They may be another
//! installation's, so they are deleted only when someone asks.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use touchpaper_azure::{Precondition, Resource, ResourceId};
use touchpaper_blueprint::OWNER_KEY;
use touchpaper_engine::Error;

use crate::app::App;
use crate::destroy::may_be_a_copy;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Orphan {
    /// The value of its `touchpaper_uid` tag.
    pub uid: String,
    /// A resource group, or a resource in a group that does not have the tag.
    pub id: String,
}

/// All that are configured or in use.
pub async fn subscriptions(app: &App) -> Result<BTreeSet<String>, Error> {
    let in_use = app.engine.store.summaries().await?.into_iter().map(|record| record.subscription);
    Ok(app.subscriptions.allowed.iter().cloned().chain(in_use).collect())
}

/// Logs them all. A subscription that cannot be read hides no other's.
pub async fn report(app: &App) -> Result<(), Error> {
    let mut outcome = Ok(());
    for subscription in subscriptions(app).await? {
        match find(app, &[subscription].into()).await {
            Ok(orphans) => orphans.iter().for_each(|Orphan { uid, id }| {
                tracing::warn!(uid, id, "a resource has our tag but no record");
            }),
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    outcome
}

pub async fn find(app: &App, subscriptions: &BTreeSet<String>) -> Result<Vec<Orphan>, Error> {
    let mut tagged = Vec::new();
    for subscription in subscriptions {
        app.subscriptions.check(&ResourceId::subscription(subscription).to_string())?;
        tagged.extend(tagged_in(app, subscription).await?);
    }
    // Listed after the search, so that a cluster made meanwhile is known. So is one just destroyed.
    let records = app.engine.store.uids().await?.into_iter();
    let tombstones = app
        .engine
        .store
        .tombstones(None)
        .await?
        .into_iter()
        .filter(|tombstone| tombstone.sweep_at.is_some());
    let known: BTreeSet<_> = records.chain(tombstones.map(|tombstone| tombstone.uid)).collect();
    tagged.retain(|orphan| !known.contains(&orphan.uid));
    Ok(tagged)
}

async fn tagged_in(app: &App, subscription: &str) -> Result<Vec<Orphan>, Error> {
    // A listing that is filtered by tag leaves the tags out.
    let groups = app.arm.groups(subscription).await?;
    let mut found: Vec<_> =
        groups.iter().filter_map(|group| tagged(&group.id, &group.tags)).collect();
    let ours: BTreeSet<_> = found.iter().map(|group| group.id.to_lowercase()).collect();
    let holders = app
        .arm
        .resources_tagged(subscription, OWNER_KEY)
        .await?
        .into_iter()
        .map(|resource| group_of(&resource.id));
    for group in holders.filter(|group| !ours.contains(group)).collect::<BTreeSet<_>>() {
        let resources = app.arm.resources_in(&ResourceId::new(&group)).await?;
        let originals = resources.iter().filter(|resource| !may_be_a_copy(resource));
        found.extend(originals.filter_map(|Resource { id, tags }| tagged(id, tags)));
    }
    Ok(found)
}

fn tagged(id: &ResourceId, tags: &BTreeMap<String, String>) -> Option<Orphan> {
    let (_, uid) = tags.iter().find(|(key, _)| key.eq_ignore_ascii_case(OWNER_KEY))?;
    Some(Orphan { uid: uid.clone(), id: id.to_string() })
}

fn group_of(id: &ResourceId) -> String {
    id.to_string().to_lowercase().split('/').take(5).collect::<Vec<_>>().join("/")
}

/// Asks Azure to delete each. One that is in use goes in a later pass.
pub async fn delete(app: &App, orphans: &[Orphan]) -> Result<(), Error> {
    for id in orphans.iter().map(|orphan| ResourceId::new(&orphan.id)) {
        let deleted = match id.kind() {
            None => app.arm.begin_delete_group(&id).await,
            Some(_) => app.arm.delete(&id, id.api()?, Precondition::Always).await,
        };
        match deleted {
            Err(error)
                if !matches!(error.status, Some(400 | 409)) || error.has_code("ScopeLocked") =>
            {
                return Err(error.into());
            }
            _ => {}
        }
    }
    Ok(())
}

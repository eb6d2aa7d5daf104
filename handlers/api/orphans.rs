//! The routes for resources that have our tag but no record.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use touchpaper_cluster::Failure;
use touchpaper_engine::Error;
use touchpaper_operations::App;
use touchpaper_operations::orphans::{self, Orphan};

use super::extract::Query;
use super::view::Page;
use crate::api::extract::Refusing;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// The one subscription to search. Otherwise all that are configured or in use.
    subscription: Option<String>,
    /// Lists only what has this `uid`.
    uid: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Deletion {
    /// The one subscription to search. Otherwise all that are configured or in use.
    subscription: Option<String>,
    /// The `uid` whose resources to delete.
    uid: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OrphanPage")]
pub struct Found {
    #[serde(flatten)]
    page: Page<Orphan>,
    /// Those that were searched. There is at least one.
    subscriptions: BTreeSet<String>,
}

async fn search(app: &App, only: Option<&str>, uid: Option<&str>) -> Result<Found, Refusing> {
    let subscriptions = match only {
        Some(only) => [only.trim().to_lowercase()].into(),
        None => orphans::subscriptions(app).await?,
    };
    if subscriptions.is_empty() {
        let message = "No subscription is configured or in use, so none was searched.";
        let advice = "Name one with `--subscription ID`, or `?subscription=ID`.";
        return Err(refused(Failure::new("NoSubscription", message, advice).into()));
    }
    let mut value = orphans::find(app, &subscriptions).await.map_err(refused)?;
    value.retain(|orphan| uid.is_none_or(|uid| orphan.uid == uid));
    Ok(Found { page: Page { value, next_link: None }, subscriptions })
}

pub async fn list(
    State(app): State<Arc<App>>,
    Query(Search { subscription, uid }): Query<Search>,
) -> Result<Json<Found>, Refusing> {
    search(&app, subscription.as_deref(), uid.as_deref()).await.map(Json)
}

pub async fn delete(
    State(app): State<Arc<App>>,
    Query(Deletion { subscription, uid }): Query<Deletion>,
) -> Result<(StatusCode, Json<Found>), Refusing> {
    let uid = uid.ok_or_else(|| {
        Failure::invalid("uid", "is required", "Name the uid whose resources to delete.")
    })?;
    let found = search(&app, subscription.as_deref(), Some(&uid)).await?;
    orphans::delete(&app, &found.page.value).await.map_err(refused)?;
    Ok((StatusCode::ACCEPTED, Json(found)))
}

/// A subscription that is out of bounds or unknown to Azure is no fault of the app's.
fn refused(error: Error) -> Refusing {
    if error.may_pass() {
        error.into()
    } else {
        Refusing::new(StatusCode::CONFLICT, error.failure())
    }
}

//! The routes that change a cluster.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;
use touchpaper_cluster::{Failure, Overrides};
use touchpaper_engine::{Record, Request};
use touchpaper_operations::App;
use touchpaper_operations::requests::{self, Call, Fields, Verb};

use super::extract::{Body, Name, Query};
use super::sign_in::Asked;
use super::view::ClusterView;
use crate::api::extract::Refusing;

type Reply = Result<(StatusCode, Json<ClusterView>), Refusing>;

/// What a file may lack.
#[derive(Deserialize, JsonSchema)]
pub struct Supplied {
    /// The subscription's id.
    subscription: Option<String>,
    /// The Azure region.
    region: Option<String>,
    /// When to destroy the cluster, such as `8h`.
    ttl: Option<String>,
    /// The object id of a group of the caller's, which is to own what is new.
    owner: Option<String>,
}

impl Supplied {
    /// Also makes the request one on behalf of the `owner`.
    pub fn with(self, name: String, request: &mut Request) -> Result<Overrides, Refusing> {
        let (Self { subscription, region, ttl, owner }, caller) = (self, &mut request.caller);
        if let Some(owner) = owner.map(|it| requests::read_owner(&it, caller)).transpose()? {
            if !caller.stands_for(Some(&owner)) {
                let message = format!("Your token does not name {} among your groups.", owner.id);
                let advice = "Name a security group that you are in. If you have just joined it, sign in again. \
                    Entra names no group of a user who is in more than 200.";
                let failure = Failure::new("NotYourGroup", message, advice).at("owner");
                return Err(Refusing::new(StatusCode::FORBIDDEN, failure));
            }
            caller.identity = Some(owner);
        }
        Ok(Overrides { name: Some(name), subscription, region, ttl, ..Overrides::default() })
    }
}

/// What to plan.
#[derive(Deserialize, JsonSchema)]
pub struct Planned {
    #[serde(flatten)]
    supplied: Supplied,
    /// With `true`, the plan is that of `upgrade` and not of `apply`.
    #[serde(default)]
    upgrade: bool,
}

/// Which cluster of a name to destroy.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// Destroys only the cluster that has this `uid`.
    uid: Option<String>,
    /// With `true`, the answer is 204 and not 404 if there is no such cluster.
    #[serde(default)]
    if_exists: bool,
}

/// A file that starts no operation gets 200.
fn accepted_if_changed(app: &App, (record, changed): (Record, bool)) -> Reply {
    let status = if changed { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok((status, Json(ClusterView::of(app, &record))))
}

pub async fn install(
    State(app): State<Arc<App>>,
    Asked(mut request): Asked,
    Name(name): Name,
    Query(supplied): Query<Supplied>,
    Body(file): Body,
) -> Reply {
    let overrides = supplied.with(name, &mut request)?;
    accepted_if_changed(&app, requests::install(&app, &file, overrides, &request).await?)
}

pub async fn plan(
    State(app): State<Arc<App>>,
    Asked(mut request): Asked,
    Name(name): Name,
    Query(Planned { supplied, upgrade }): Query<Planned>,
    Body(file): Body,
) -> Result<Json<requests::Plan>, Refusing> {
    let (overrides, caller) = (supplied.with(name, &mut request)?, &request.caller);
    Ok(Json(match upgrade {
        true => requests::plan_upgrade(&app, &file, overrides, caller).await?,
        false => requests::plan(&app, &file, overrides, caller).await?,
    }))
}

pub async fn destroy(
    State(app): State<Arc<App>>,
    Asked(request): Asked,
    Name(name): Name,
    Query(Target { uid, if_exists }): Query<Target>,
    Body(body): Body,
) -> Result<Response, Refusing> {
    // A `uid` that was put in the body must not be taken for none.
    if !matches!(body.trim_ascii(), b"" | b"{}" | b"null") {
        let advice = "Give `uid` and `ifExists` in the query.";
        return Err(Failure::invalid("body", "This route takes none.", advice).into());
    }
    Ok(match requests::destroy(&app, &name, uid.as_deref(), if_exists, &request).await? {
        Some(record) => {
            (StatusCode::ACCEPTED, Json(ClusterView::of(&app, &record))).into_response()
        }
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

pub async fn verb(
    verb: &Verb,
    State(app): State<Arc<App>>,
    Asked(request): Asked,
    Name(name): Name,
    Body(body): Body,
) -> Reply {
    let fields = match verb.fields {
        Some(_) => Fields::parse(&body, "body", "the fields that the OpenAPI document names")?,
        None => Fields::default(),
    };
    let (record, _) =
        (verb.run)(Call { app: &app, name: &name, fields: &fields, request: &request }).await?;
    Ok((verb.status, Json(ClusterView::of(&app, &record))))
}

pub async fn apply(
    State(app): State<Arc<App>>,
    Asked(mut request): Asked,
    Name(name): Name,
    Query(supplied): Query<Supplied>,
    Body(file): Body,
) -> Reply {
    let overrides = supplied.with(name, &mut request)?;
    accepted_if_changed(&app, requests::apply(&app, &file, overrides, &request).await?)
}

pub async fn upgrade(
    State(app): State<Arc<App>>,
    Asked(mut request): Asked,
    Name(name): Name,
    Query(supplied): Query<Supplied>,
    Body(file): Body,
) -> Reply {
    let overrides = supplied.with(name, &mut request)?;
    accepted_if_changed(&app, requests::upgrade(&app, &file, overrides, &request).await?)
}

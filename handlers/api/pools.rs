//! The routes of pools of clusters, and what they show.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::serde::rfc3339;
use touchpaper_cluster::Failure;
use touchpaper_engine::pools::{MemberState, Pool};
use touchpaper_engine::{Owner, Request};
use touchpaper_operations::App;
use touchpaper_operations::requests::pools::{self, ClaimId, Claimed};
use touchpaper_operations::requests::{Call, Fields, Plan};

use super::changes::Supplied;
use super::extract::{Body, Name, Query, Refusing};
use super::reads::{self, Paging};
use super::sign_in::Asked;
use super::view::{ClusterView, Page};

type Reply<T> = Result<(StatusCode, Json<T>), Refusing>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Pool")]
pub struct PoolView {
    pub name: String,
    pub distribution: String,
    pub region: String,
    pub owner: Option<Owner>,
    pub state: PoolState,
    pub size: u32,
    pub running: u32,
    pub max_size: u32,
    pub claim_ttl_seconds: Option<u64>,
    /// How many clusters a claim could get at once, and how many claims wait.
    pub ready: usize,
    pub waiting: usize,
    /// The oldest first.
    pub clusters: Vec<MemberView>,
    #[serde(with = "rfc3339::option")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub paused_until: Option<OffsetDateTime>,
    /// Why a cluster last failed, unless another has been installed since.
    pub error: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PoolState {
    /// Some unclaimed cluster is being made, switched or destroyed.
    Updating,
    Ready,
    /// Its clusters keep failing, so it makes none for a while.
    Paused,
    Destroying,
    Destroyed,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PoolCluster")]
pub struct MemberView {
    pub name: String,
    pub state: MemberState,
    /// It was made from an earlier file.
    pub outdated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Claim")]
pub struct ClaimView {
    pub pool: String,
    pub id: String,
    pub state: ClaimState,
    pub waiting_for: Option<String>,
    pub cluster: Option<ClusterView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClaimState {
    Waiting,
    Granted,
    Cancelled,
}

impl PoolView {
    pub fn of(pool: &Pool) -> Self {
        use MemberState::{Claimed, Missing, Ready, Released, Stopped, Unhealthy};
        let members = || pool.members.iter();
        let is_at_rest = members().all(|it| {
            !it.is_unwanted
                && matches!(it.state, Ready | Stopped | Unhealthy | Missing | Claimed | Released)
        });
        let state = match pool.paused_until {
            _ if pool.is_destroyed() => PoolState::Destroyed,
            _ if pool.is_destroy_requested => PoolState::Destroying,
            Some(_) => PoolState::Paused,
            None if is_at_rest => PoolState::Ready,
            None => PoolState::Updating,
        };
        let clusters = members().map(|it| MemberView {
            name: it.name.clone(),
            state: it.state,
            outdated: it.generation != pool.generation,
        });
        Self {
            name: pool.spec.name.clone(),
            distribution: pool.cluster.distribution.name().to_owned(),
            region: pool.cluster.region.clone(),
            owner: pool.owner.clone(),
            state,
            size: pool.spec.size,
            running: pool.spec.running,
            max_size: pool.spec.max_size,
            claim_ttl_seconds: pool.spec.claim_ttl_seconds,
            ready: members()
                .filter(|it| it.state == Ready && it.claim.is_none() && !it.is_unwanted)
                .count(),
            waiting: pool.waiting.len(),
            clusters: clusters.collect(),
            paused_until: pool
                .paused_until
                .and_then(|at| OffsetDateTime::from_unix_timestamp(at).ok()),
            error: pool.error.clone(),
        }
    }
}

impl ClaimView {
    fn of(app: &App, request: &Request, (pool, id, record): Claimed) -> Self {
        let owner = request.caller.identity.as_ref();
        let ahead = pool.waiting.iter().position(|it| it.is(&id, owner));
        let cause = match &pool.error {
            Some(error) if pool.paused_until.is_some() => {
                format!("the pool is paused after {}: {}", error.code, error.message)
            }
            _ if pool.members.iter().all(|it| it.state.was_claimed()) => {
                "all that `maxSize` allows are claimed".to_owned()
            }
            _ => "none is ready yet".to_owned(),
        };
        let waiting_for = match (pool.member_for(&id, owner).filter(|_| record.is_none()), ahead) {
            (Some(member), _) => Some(format!("{} to be ready", member.name)),
            (None, ahead) => {
                ahead.map(|ahead| format!("a cluster, in place {}: {cause}", ahead + 1))
            }
        };
        let state = match (&record, &waiting_for) {
            (Some(_), _) => ClaimState::Granted,
            (None, Some(_)) => ClaimState::Waiting,
            (None, None) => ClaimState::Cancelled,
        };
        let cluster = record.map(|it| ClusterView::of(app, &it));
        Self { pool: pool.spec.name, id, state, waiting_for, cluster }
    }
}

pub async fn list(
    State(app): State<Arc<App>>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<PoolView>>, Refusing> {
    let store = &app.engine.store;
    let read = |name: String| async move {
        Ok(store.pool(&name).await?.filter(|it| !it.is_destroyed()).map(|it| PoolView::of(&it)))
    };
    reads::page("pools", store.pool_names().await?, &paging.after, read).await.map(Json)
}

pub async fn get(State(app): State<Arc<App>>, Name(name): Name) -> Reply<PoolView> {
    let pool = app.engine.store.pool(&name).await?.ok_or_else(|| pools::not_found(&name))?;
    Ok((StatusCode::OK, Json(PoolView::of(&pool))))
}

pub async fn apply(
    State(app): State<Arc<App>>,
    Asked(mut request): Asked,
    Name(name): Name,
    Query(supplied): Query<Supplied>,
    Body(file): Body,
) -> Reply<PoolView> {
    let overrides = supplied.with(name, &mut request)?;
    let (pool, has_changed) = pools::apply(&app, &file, overrides, &request).await?;
    Ok((if has_changed { StatusCode::ACCEPTED } else { StatusCode::OK }, Json(PoolView::of(&pool))))
}

pub async fn plan(
    State(app): State<Arc<App>>,
    Asked(mut request): Asked,
    Name(name): Name,
    Query(supplied): Query<Supplied>,
    Body(file): Body,
) -> Reply<Plan> {
    let overrides = supplied.with(name, &mut request)?;
    Ok((StatusCode::OK, Json(pools::plan(&app, &file, overrides, &request.caller).await?)))
}

pub async fn destroy(
    State(app): State<Arc<App>>,
    Asked(request): Asked,
    Name(name): Name,
) -> Reply<PoolView> {
    Ok((StatusCode::ACCEPTED, Json(PoolView::of(&pools::destroy(&app, &name, &request).await?))))
}

pub async fn claim(
    State(app): State<Arc<App>>,
    Asked(request): Asked,
    Name(name): Name,
    Body(body): Body,
) -> Reply<ClaimView> {
    let fields = &Fields::parse(&body, "body", r#"{"id": "pr-123"}"#)?;
    let claimed = pools::claim(Call { app: &app, name: &name, fields, request: &request }).await?;
    let status = if claimed.2.is_some() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, Json(ClaimView::of(&app, &request, claimed))))
}

pub async fn get_claim(
    State(app): State<Arc<App>>,
    Asked(request): Asked,
    Name(name): Name,
    Query(ClaimId { id }): Query<ClaimId>,
) -> Reply<ClaimView> {
    let claimed = pools::read_claim(&app, &name, &id, &request.caller).await?;
    Ok((StatusCode::OK, Json(ClaimView::of(&app, &request, claimed))))
}

pub async fn cancel(
    State(app): State<Arc<App>>,
    Asked(request): Asked,
    Name(name): Name,
    Body(body): Body,
) -> Reply<ClaimView> {
    let fields = &Fields::parse(&body, "body", r#"{"id": "pr-123"}"#)?;
    let cancelled =
        pools::cancel(Call { app: &app, name: &name, fields, request: &request }).await?;
    Ok((StatusCode::ACCEPTED, Json(ClaimView::of(&app, &request, cancelled))))
}

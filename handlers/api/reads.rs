//! The routes that read a cluster, or hand out a credential for it.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use futures::{StreamExt, TryStreamExt, stream};
use http::{StatusCode, header};
use schemars::JsonSchema;
use serde::Deserialize;
use touchpaper_engine::{Error, Event, Record, Refusal, Request, SUBMITTED};
use touchpaper_operations::requests::{self, Fields, RequestError};
use touchpaper_operations::{API_PREFIX, App};

use super::extract::{Body, Name, Query};
use super::sign_in::Asked;
use super::view::{ClusterFile, ClusterView, Page, Tag};
use crate::api::extract::Refusing;

const PAGE_SIZE: usize = 100;
const READS_AT_ONCE: usize = 16;

#[derive(Deserialize, JsonSchema)]
pub struct Paging {
    /// Where to go on from, as in `nextLink`.
    #[serde(default)]
    pub after: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Selection {
    #[serde(flatten)]
    paging: Paging,
    /// Only the clusters that have this tag, as `KEY=VALUE`. A page may then be empty and not the last.
    tag: Option<String>,
}

impl Selection {
    fn narrow(&self, mut page: Page<ClusterView>) -> Result<Json<Page<ClusterView>>, Refusing> {
        if let Some(text) = &self.tag {
            let tag: Tag = text.parse()?;
            page.value.retain(|cluster| tag.is_among(&cluster.tags));
            let text = String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()));
            page.next_link = page.next_link.map(|link| format!("{link}&tag={text}"));
        }
        Ok(Json(page))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// Reads the cluster that has this `uid`, even if it is destroyed and another has its name.
    uid: Option<String>,
}

/// Reads the next page of `keys`, which are in order and safe in a query.
pub async fn page<T, F>(
    route: &str,
    mut keys: Vec<String>,
    after: &str,
    read: impl Fn(String) -> F,
) -> Result<Page<T>, Refusing>
where
    F: Future<Output = Result<Option<T>, Error>>,
{
    keys.retain(|key| key.as_str() > after);
    let more = keys.len() > PAGE_SIZE;
    keys.truncate(PAGE_SIZE);
    let next_link =
        keys.last().filter(|_| more).map(|last| format!("{API_PREFIX}/{route}?after={last}"));
    let items: Vec<_> = stream::iter(keys).map(read).buffered(READS_AT_ONCE).try_collect().await?;
    Ok(Page { value: items.into_iter().flatten().collect(), next_link })
}

pub async fn clusters(
    State(app): State<Arc<App>>,
    Query(selection): Query<Selection>,
) -> Result<Json<Page<ClusterView>>, Refusing> {
    selection.narrow(cluster_page(&app, &selection.paging.after).await?)
}

/// Every cluster that there has been, without the lists that say nothing of its cost.
pub async fn cost(
    State(app): State<Arc<App>>,
    Query(selection): Query<Selection>,
) -> Result<Json<Page<ClusterView>>, Refusing> {
    let (app, store) = (&*app, &app.engine.store);
    // A tombstone is written before its record goes, so in this order no cluster is missed.
    let mut keys = BTreeSet::from_iter(
        store.summaries().await?.iter().map(|it| format!("{}_{}", it.name, it.uid)),
    );
    keys.extend(store.tombstones(None).await?.iter().map(|it| format!("{}_{}", it.name, it.uid)));
    let read = |key: String| async move {
        let (name, uid) = key.split_once('_').unwrap_or_default();
        let view = store.find_with_uid(name, Some(uid)).await?.map(|it| ClusterView::of(app, &it));
        Ok(view.map(|it| ClusterView { steps: Vec::new(), removed: Vec::new(), ..it }))
    };
    selection.narrow(page("cost", keys.into_iter().collect(), &selection.paging.after, read).await?)
}

async fn cluster_page(app: &App, after: &str) -> Result<Page<ClusterView>, Refusing> {
    let names =
        app.engine.store.summaries().await?.into_iter().map(|summary| summary.name).collect();
    page("clusters", names, after, |name| listed(app, name)).await
}

/// One damaged record must not hide the others. Reading it by name says what is wrong.
async fn listed(app: &App, name: String) -> Result<Option<ClusterView>, Error> {
    match app.engine.store.read(&name).await {
        Err(Error::Fatal(failure)) => {
            tracing::error!(cluster = name, code = failure.code, "left out of the list");
            Ok(None)
        }
        stored => Ok(stored?.map(|stored| ClusterView::of(app, &stored.record))),
    }
}

pub async fn refusals(
    State(app): State<Arc<App>>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Refusal>>, Refusing> {
    let store = &app.engine.store;
    page("refusals", store.refusal_keys().await?, &paging.after, |key| async move {
        store.refusal(&key).await
    })
    .await
    .map(Json)
}

async fn find(app: &App, name: &str) -> Result<Record, Refusing> {
    app.engine.store.find(name).await?.ok_or_else(|| RequestError::not_found(name).into())
}

pub async fn cluster(
    State(app): State<Arc<App>>,
    Name(name): Name,
    Query(Which { uid }): Query<Which>,
) -> Result<Json<ClusterView>, Refusing> {
    let uid = uid.as_deref().map(requests::read_uid).transpose()?;
    let record = app.engine.store.find_with_uid(&name, uid.as_deref()).await?;
    let record = record.ok_or_else(|| RequestError::not_found_with_uid(&name, uid.as_deref()))?;
    Ok(Json(ClusterView::of(&app, &record)))
}

pub async fn events(
    State(app): State<Arc<App>>,
    Name(name): Name,
) -> Result<Json<Page<Event>>, Refusing> {
    let value = find(&app, &name).await?.events.iter().cloned().collect();
    Ok(Json(Page { value, next_link: None }))
}

/// For what only the cluster's owner may read.
async fn find_own(app: &App, name: &str, request: &Request) -> Result<Record, Refusing> {
    let record = find(app, name).await?;
    request.caller.may_control(&record).map_err(|it| Refusing::new(StatusCode::FORBIDDEN, it))?;
    Ok(record)
}

pub async fn file(
    State(app): State<Arc<App>>,
    Asked(request): Asked,
    Name(name): Name,
) -> Result<Json<ClusterFile>, Refusing> {
    let record = find_own(&app, &name, &request).await?;
    // Its secrets are erased, and they hold part of the file.
    if record.state() == touchpaper_engine::State::Destroyed {
        return Err(RequestError::not_found(&name).into());
    }
    let secrets = app.engine.open(&record, &[SUBMITTED]).await?;
    Ok(Json(ClusterFile {
        file: record.desired.to_file(&secrets),
        yaml: record.desired.to_yaml(&secrets),
        secrets: record.desired.secret_paths(&secrets),
    }))
}

pub async fn credentials(
    State(app): State<Arc<App>>,
    Asked(request): Asked,
    Name(name): Name,
    Body(body): Body,
) -> Result<impl IntoResponse, Refusing> {
    let record = find_own(&app, &name, &request).await?;
    let fields = Fields::parse(&body, "body", "the fields that the OpenAPI document names")?;
    let credentials = requests::credentials(&app, &record, &fields, &request).await?;
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(credentials)))
}

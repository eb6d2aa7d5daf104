//! The route that reads the audit log.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;
use touchpaper_cluster::Failure;
use touchpaper_engine::{AuditEntry, Error};
use touchpaper_operations::{API_PREFIX, App};

use super::extract::{Query, Refusing};
use super::reads::Paging;
use super::view::Page;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    #[serde(flatten)]
    paging: Paging,
    /// Only the entries about clusters and pools of this name. A page may then be empty and not the last.
    name: Option<String>,
}

pub async fn list(
    State(app): State<Arc<App>>,
    Query(Search { paging, name }): Query<Search>,
) -> Result<Json<Page<AuditEntry>>, Refusing> {
    name.as_deref().map(touchpaper_cluster::check_name).transpose()?;
    let bad_start = || Failure::invalid("after", "It is not from a `nextLink`.", "Leave it out.");
    let start =
        BASE64_URL_SAFE_NO_PAD.decode(&paging.after).ok().and_then(|it| String::from_utf8(it).ok());
    let (value, next) =
        match app.engine.store.audit_page(name.as_deref(), &start.ok_or_else(bad_start)?).await {
            Err(Error::Azure(error)) if error.status == Some(400) => return Err(bad_start().into()),
            page => page?,
        };
    let filter = name.map(|name| format!("&name={name}")).unwrap_or_default();
    let next_link = next.map(|it| {
        format!("{API_PREFIX}/audit?after={}{filter}", BASE64_URL_SAFE_NO_PAD.encode(it))
    });
    Ok(Json(Page { value, next_link }))
}

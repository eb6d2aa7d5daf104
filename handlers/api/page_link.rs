//! The route that makes a link to the fleet page.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use http::header;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use touchpaper_operations::App;
use touchpaper_operations::requests::Fields;

use super::extract::{Body, Refusing};
use crate::anonymous_page::{self, LONGEST_PASS};

const USUAL_LIFE: Duration = Duration::from_hours(1);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    /// How long the link lasts: an hour by default, and 12 hours at most.
    #[schemars(example = &"8h")]
    ttl: Option<String>,
}

// It holds a secret, so it has no `Debug`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PageLink {
    /// A path and query on the same server.
    pub link: String,
    #[serde(with = "time::serde::rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: OffsetDateTime,
}

pub async fn make(
    State(app): State<Arc<App>>,
    Body(body): Body,
) -> Result<impl IntoResponse, Refusing> {
    let Wanted { ttl } = Fields::parse(&body, "body", r#"{"ttl": "8h"}"#)?.read()?;
    let allowed = Duration::from_mins(1)..=LONGEST_PASS;
    let life = ttl.map(|text| touchpaper_cluster::parse_duration_within(&text, &allowed));
    let life = life.transpose().map_err(|it| it.at("ttl"))?.unwrap_or(USUAL_LIFE);
    let (pass, expires_at) = app.engine.issue_pass(life)?;
    let link = PageLink { link: anonymous_page::link_with(&pass), expires_at };
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(link)))
}

//! The route by which `touchpaper doctor` examines an app.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use touchpaper_engine::Caller;
use touchpaper_operations::App;
use touchpaper_operations::doctor::{self, Check};
use touchpaper_operations::wording::word;

use super::extract::Query;
use super::sign_in::Asked;
use super::view::Page;

pub const PATH: &str = "/doctor";

#[derive(Deserialize, JsonSchema)]
pub struct Focus {
    /// The one subscription to check rights in. Otherwise all that are configured.
    subscription: Option<String>,
}

pub async fn examine(
    State(app): State<Arc<App>>,
    Asked(request): Asked,
    Query(focus): Query<Focus>,
) -> Json<Page<Check>> {
    let mut value = doctor::examine(&app, focus.subscription.as_deref()).await;
    let Caller { actor, ids, role, .. } = request.caller;
    if let Some((id, groups)) = ids.split_first() {
        let found = format!(
            "{actor}, object {id}, with the role {} and {} groups",
            word(role),
            groups.len()
        );
        value.push(Check::of("caller", Ok(found)));
    }
    Json(Page { value, next_link: None })
}

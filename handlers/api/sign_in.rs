//! Learns who is calling, from the headers that the platform's authentication sets.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::request::Parts;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use touchpaper_cluster::Failure;
use touchpaper_engine::{AppRole, Caller, Owner, Request};
use touchpaper_operations::{App, SignIn};

use crate::api::extract::Refusing;

const PRINCIPAL_HEADER: &str = "x-ms-client-principal";
const ROLES: [(&str, AppRole); 3] = [
    ("Touchpaper.Admin", AppRole::Admin),
    ("Touchpaper.Member", AppRole::Member),
    ("Touchpaper.Viewer", AppRole::Viewer),
];
const GROUP_CLAIMS: [&str; 2] =
    ["groups", "http://schemas.microsoft.com/ws/2008/06/identity/claims/groups"];
const OBJECT_ID_CLAIMS: [&str; 2] =
    ["http://schemas.microsoft.com/identity/claims/objectidentifier", "oid"];
const NAME_CHARS: usize = 200;

#[derive(Deserialize)]
struct Principal {
    auth_typ: String,
    #[serde(default)]
    name_typ: String,
    #[serde(default)]
    role_typ: String,
    claims: Vec<Claim>,
}

#[derive(Deserialize)]
struct Claim {
    typ: String,
    val: String,
}

/// A request that its caller makes now.
pub struct Asked(pub Request);

impl FromRequestParts<Arc<App>> for Asked {
    type Rejection = Refusing;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusing> {
        let caller = caller(app, &parts.headers).ok_or_else(not_signed_in)?;
        Ok(Self(Request::new(caller, app.engine.now())))
    }
}

/// Of a request whose key the host has checked. `None` if it must be signed in too, and is not.
pub fn caller(app: &App, headers: &HeaderMap) -> Option<Caller> {
    match app.sign_in {
        // Anyone could have written the headers.
        SignIn::Keys => Some(key_holder()),
        SignIn::Entra => signed_in(headers),
    }
}

pub fn key_holder() -> Caller {
    Caller::trusted("key")
}

pub fn require(caller: &Caller, needed: AppRole) -> Result<(), Refusing> {
    let Some((name, _)) = ROLES.iter().find(|(_, role)| *role == needed && caller.role < needed)
    else {
        return Ok(());
    };
    let code = match needed {
        AppRole::Admin => "NotAnAdmin",
        AppRole::Member => "NotAMember",
        _ => "NoRole",
    };
    let advice = "Ask an admin to assign it to you, or to a group of yours. Then sign in again, because \
        a token keeps the roles that it was issued with.";
    let failure = Failure::new(code, format!("This needs the app role {name}."), advice);
    Err(Refusing::new(StatusCode::FORBIDDEN, failure))
}

fn signed_in(headers: &HeaderMap) -> Option<Caller> {
    let json = BASE64_STANDARD.decode(headers.get(PRINCIPAL_HEADER)?).ok()?;
    let principal: Principal = serde_json::from_slice(&json).ok()?;
    if principal.auth_typ != "aad" {
        return None;
    }
    let values = |kind| {
        principal
            .claims
            .iter()
            .filter(move |claim| claim.typ == kind)
            .map(|claim| claim.val.as_str())
    };
    let id = OBJECT_ID_CLAIMS.into_iter().flat_map(values).find(|id| !id.is_empty())?.to_owned();
    let name =
        ["preferred_username", &principal.name_typ, "name"].into_iter().flat_map(values).next();
    let name = name.map(|name| name.chars().take(NAME_CHARS).collect());
    let roles = Vec::from_iter(["roles", &principal.role_typ].into_iter().flat_map(values));
    let role = ROLES.iter().find(|(name, _)| roles.contains(name)).map_or(AppRole::None, |it| it.1);
    let groups = GROUP_CLAIMS.into_iter().flat_map(values).map(str::to_owned);
    let (ids, owner) = ([id.clone()].into_iter().chain(groups).collect(), Owner { id, name });
    Some(Caller { actor: owner.label().to_owned(), identity: Some(owner), ids, role })
}

pub fn not_signed_in() -> Refusing {
    let advice =
        "Send an Entra token for this app. The command line gets one if you pass --audience.";
    Refusing::new(
        StatusCode::UNAUTHORIZED,
        Failure::new("NotSignedIn", "This app needs to know who you are.", advice),
    )
}

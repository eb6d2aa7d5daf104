//! A disconnected stamp's AD FS: its discovery document and its client-credentials grant.

use std::collections::BTreeMap;

use serde_json::json;

use super::Stamp;
use crate::assertion::{self, Algorithms};
use crate::signin::TOKEN_SECONDS;
use crate::wire::{self, Request, Response};
use crate::world::World;

const NOT_FOUND: &str = "<HTML><HEAD><TITLE>Not Found</TITLE></HEAD><BODY><h2>Not Found</h2><hr>\
    <p>HTTP Error 404. The requested resource is not found.</p></BODY></HTML>";

impl Stamp {
    /// The `iss` of the tokens of its AD FS.
    pub(crate) fn adfs_issuer(&self, world: &World) -> String {
        format!("https://{}/adfs/{}/", self.login_host(), world.directory.account.tenant_id)
    }
}

pub fn handle(world: &World, stamp: &Stamp, request: &Request) -> Response {
    let base = format!("https://{}/adfs", stamp.login_host());
    match (request.method().as_str(), wire::path(request).trim_end_matches('/')) {
        ("POST", "/adfs/oauth2/token") => grant(world, stamp, request),
        ("GET", "/adfs/.well-known/openid-configuration") => {
            let configuration = json!({
                "issuer": base,
                "authorization_endpoint": format!("{base}/oauth2/authorize"),
                "token_endpoint": format!("{base}/oauth2/token"),
                "jwks_uri": format!("{base}/discovery/keys"),
                "token_endpoint_auth_methods_supported": ["client_secret_post", "private_key_jwt"],
                "token_endpoint_auth_signing_alg_values_supported": ["RS256"],
                "scopes_supported": ["openid", "profile", ".default"],
                "access_token_issuer": stamp.adfs_issuer(world),
            });
            wire::json(200, &configuration)
        }
        _ => wire::reply(404, "text/html; charset=us-ascii", NOT_FOUND),
    }
}

/// The codes are OAuth's. No stamp's own words for them were found.
fn grant(world: &World, stamp: &Stamp, request: &Request) -> Response {
    let form: BTreeMap<_, _> = url::form_urlencoded::parse(request.body()).collect();
    let field = |name: &str| form.get(name).map_or("", |value| value.as_ref());
    if field("grant_type") != "client_credentials" {
        return refusal("unsupported_grant_type", "The grant type is not supported.");
    }
    let Some(principal) = world.directory.by_client_id(field("client_id")) else {
        return refusal("invalid_client", "The 'client_id' parameter is missing or not valid.");
    };
    let proof = match field("client_assertion") {
        "" if principal.has_secret(field("client_secret")) => Ok(()),
        "" => Err("The client secret is not valid."),
        _ => assertion::verify(principal, request, Algorithms::Rs256, world.now),
    };
    if let Err(reason) = proof {
        return refusal("invalid_client", &format!("Client authentication failed. {reason}"));
    }
    let scoped = field("scope").split(' ').find_map(|scope| scope.strip_suffix("/.default"));
    let resource = scoped.unwrap_or(field("resource"));
    if !stamp.has_audience(resource) {
        let text = format!("The resource '{resource}' is not a registered relying party.");
        return refusal("invalid_resource", &text);
    }
    let granted = json!({
        "access_token": world.token(&principal.object_id, resource),
        "token_type": "bearer",
        "expires_in": TOKEN_SECONDS,
    });
    wire::json(200, &granted)
}

fn refusal(error: &str, text: &str) -> Response {
    wire::json(400, &json!({"error": error, "error_description": text}))
}

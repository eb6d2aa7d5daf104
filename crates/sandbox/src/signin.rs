//! Microsoft Entra ID: service principals, the client-credentials grant, and token checks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use time::OffsetDateTime;

use crate::Stamp;
use crate::assertion::{self, Algorithms};
use crate::random::Random;
use crate::table::{Table, Tables};
use crate::wire::{self, Json, Request, Response};
use crate::world::{CLOUDS, World};

pub(crate) const TOKEN_SECONDS: i64 = 3599;

/// A service principal's credentials.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Login {
    pub client_id: String,
    pub client_secret: String,
    pub object_id: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Login").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}

impl Login {
    pub(crate) fn new(random: &mut Random) -> Self {
        Self {
            client_id: random.guid(),
            client_secret: format!("sandbox~{}", BASE64.encode(random.bytes::<24>())),
            object_id: random.guid(),
        }
    }
}

/// What a new sandbox comes with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub tenant_id: String,
    pub subscription_id: String,
    /// Owner of each subscription, with no data role.
    pub app: Login,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Principal {
    pub tenant_id: String,
    pub client_id: String,
    pub object_id: String,
    /// The digests of its secrets. None for a managed identity.
    pub secrets: Vec<String>,
    /// Each as DER, in base64.
    #[serde(default)]
    pub certificates: BTreeSet<String>,
    /// From when other services can look it up.
    pub replicated: OffsetDateTime,
}

impl Principal {
    fn digest(&self, secret: &str) -> String {
        let salt = hmac::Key::new(hmac::HMAC_SHA256, self.object_id.as_bytes());
        BASE64.encode(hmac::sign(&salt, secret.as_bytes()))
    }

    pub(crate) fn has_secret(&self, secret: &str) -> bool {
        self.secrets.contains(&self.digest(secret))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Directory {
    pub account: Account,
    /// By object id.
    pub principals: Table<String, Principal>,
    pub cluster_logins: BTreeMap<String, Login>,
    signing_key: [u8; 32],
}

impl Directory {
    pub fn new(random: &mut Random, now: OffsetDateTime) -> Self {
        let account = Account {
            tenant_id: random.guid(),
            subscription_id: random.guid(),
            app: Login::new(random),
        };
        let mut directory = Self {
            account: account.clone(),
            principals: Table::default(),
            cluster_logins: BTreeMap::new(),
            signing_key: random.bytes(),
        };
        directory.register(&account.tenant_id, &account.app, now);
        directory
    }

    pub fn register(&mut self, tenant_id: &str, login: &Login, now: OffsetDateTime) {
        let principal = self.principals.entry(login.object_id.clone()).or_insert(Principal {
            tenant_id: tenant_id.to_ascii_lowercase(),
            client_id: login.client_id.to_ascii_lowercase(),
            object_id: login.object_id.clone(),
            secrets: Vec::new(),
            certificates: BTreeSet::new(),
            replicated: now,
        });
        if !principal.has_secret(&login.client_secret) {
            principal.secrets.push(principal.digest(&login.client_secret));
        }
    }

    /// For a world of format 1, which kept the secrets themselves.
    pub(crate) fn digest_clear_secrets(&mut self) {
        for (_, principal) in self.principals.range_mut(..) {
            principal.secrets = principal.secrets.iter().map(|it| principal.digest(it)).collect();
        }
    }

    pub(crate) fn tables(&mut self) -> Tables<'_> {
        vec![("principals", &mut self.principals)]
    }

    pub fn by_client_id(&self, client_id: &str) -> Option<&Principal> {
        self.principals.values().find(|known| known.client_id.eq_ignore_ascii_case(client_id))
    }

    fn key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.signing_key)
    }
}

/// Whom a valid token names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub object_id: String,
    pub client_id: String,
    pub tenant_id: String,
    /// The stamp that it calls, if any.
    #[serde(default)]
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Arm,
    Storage,
    Vault,
}

impl Audience {
    fn of(resource: &str) -> Option<Self> {
        let host = resource.strip_prefix("https://")?.trim_end_matches('/');
        let direct = host.starts_with("127.0.0.1:") || host.starts_with("localhost:");
        let arm = |cloud: &crate::world::Hosts| {
            host == cloud.arm || host.strip_prefix("management.") == Some(cloud.storage)
        };
        if direct || CLOUDS.iter().any(arm) {
            Some(Self::Arm)
        } else if CLOUDS.iter().any(|cloud| host == cloud.vault) {
            Some(Self::Vault)
        } else {
            (host == "storage.azure.com" || host.contains(".blob.core.")).then_some(Self::Storage)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadToken {
    Missing,
    Invalid,
    Expired,
    WrongAudience,
}

impl World {
    /// A token such as the instance metadata service gives to a machine with this identity.
    pub fn token(&self, object_id: &str, resource: &str) -> Option<String> {
        let principal = self.directory.principals.get(object_id)?;
        let issued = self.now.unix_timestamp();
        let mut claims = json!({
            "aud": resource,
            "iss": format!("https://sts.windows.net/{}/", principal.tenant_id),
            "iat": issued,
            "nbf": issued,
            "exp": issued + TOKEN_SECONDS,
            "appid": principal.client_id,
            "idtyp": "app",
            "oid": principal.object_id,
            "sub": principal.object_id,
            "tid": principal.tenant_id,
            "ver": "1.0",
        });
        if let Some(stamp) = self.cloud.stamps.of_audience(resource).filter(|stamp| stamp.adfs) {
            claims["iss"] = stamp.adfs_issuer(self).into();
            claims["oid"] = stamp.object_id(object_id).into();
            // No token of a stamp's AD FS was seen to have these.
            claims
                .as_object_mut()?
                .retain(|name, _| !["tid", "sub", "idtyp"].contains(&name.as_str()));
        }
        let header = BASE64.encode(r#"{"typ":"JWT","alg":"HS256"}"#);
        let signed = format!("{header}.{}", BASE64.encode(claims.to_string()));
        let signature = hmac::sign(&self.directory.key(), signed.as_bytes());
        Some(format!("{signed}.{}", BASE64.encode(signature)))
    }

    /// Checks the request's bearer token.
    pub fn caller(&self, request: &Request, audience: Audience) -> Result<Caller, BadToken> {
        let header = wire::header(request, "authorization").ok_or(BadToken::Missing)?;
        let claims = self.verified_claims(header).ok_or(BadToken::Invalid)?;
        let stamp = self.cloud.stamps.of_request(request);
        let is_meant = match stamp {
            Some(stamp) => stamp.audience(audience).is_some_and(|own| claims["aud"] == own),
            None => Audience::of(claims.text("/aud")) == Some(audience),
        };
        if !is_meant {
            return Err(BadToken::WrongAudience);
        }
        if claims["exp"].as_i64() < Some(self.now.unix_timestamp()) {
            return Err(BadToken::Expired);
        }
        let own = claims.text("/oid");
        Ok(Caller {
            object_id: stamp.and_then(|it| it.directory_id(own)).unwrap_or_else(|| own.into()),
            client_id: claims.text("/appid").into(),
            tenant_id: claims["tid"].as_str().unwrap_or(&self.directory.account.tenant_id).into(),
            stamp: stamp.cloned(),
        })
    }

    fn verified_claims(&self, authorization: &str) -> Option<Value> {
        let (signed, signature) = authorization.strip_prefix("Bearer ")?.rsplit_once('.')?;
        let signature = BASE64.decode(signature).ok()?;
        hmac::verify(&self.directory.key(), signed.as_bytes(), &signature).ok()?;
        serde_json::from_slice(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()
    }
}

/// Tells sign-in from ARM where both share one host name.
pub fn serves(request: &Request) -> bool {
    matches!(request.uri().path().split('/').nth(2), Some("oauth2" | "v2.0" | "discovery"))
}

pub fn handle(world: &World, request: &Request) -> Response {
    let path = wire::path(request).to_ascii_lowercase();
    let (tenant, rest) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
    if !world.directory.principals.values().any(|known| known.tenant_id == tenant) {
        let text = format!(
            "Tenant '{tenant}' not found. Check to make sure you have the correct tenant ID and are signing into the correct cloud."
        );
        return refusal(400, "invalid_request", 90002, &text);
    }
    match (request.method().as_str(), rest) {
        ("POST", "oauth2/v2.0/token") => grant(world, tenant, request, "scope"),
        // The first version is served for the sake of a stamp's older clients.
        ("POST", "oauth2/token") if world.cloud.stamps.has_entra() => {
            grant(world, tenant, request, "resource")
        }
        ("GET", "v2.0/.well-known/openid-configuration") => {
            let base = format!("{}/{tenant}", wire::origin(request));
            let configuration = json!({
                "issuer": format!("{base}/v2.0"),
                "authorization_endpoint": format!("{base}/oauth2/v2.0/authorize"),
                "token_endpoint": format!("{base}/oauth2/v2.0/token"),
                "token_endpoint_auth_methods_supported": ["client_secret_post"],
            });
            wire::json(200, &configuration)
        }
        _ => wire::empty(404),
    }
}

/// `target` is the field that says what the token is for.
fn grant(world: &World, tenant: &str, request: &Request, target: &str) -> Response {
    let form: BTreeMap<_, _> = url::form_urlencoded::parse(request.body()).collect();
    let field = |name: &str| form.get(name).map_or("", |value| value.as_ref());
    if let Some(name) = ["grant_type", "client_id", target].iter().find(|n| field(n).is_empty()) {
        let text = format!("The request body must contain the following parameter: '{name}'.");
        return refusal(400, "invalid_request", 900144, &text);
    }
    if field("grant_type") != "client_credentials" {
        let text =
            format!("The app requested an unsupported grant type '{}'.", field("grant_type"));
        return refusal(400, "unsupported_grant_type", 70003, &text);
    }
    let (client_id, scope) = (field("client_id"), field("scope"));
    let principal = world.directory.by_client_id(client_id);
    let Some(principal) = principal.filter(|known| known.tenant_id == tenant) else {
        let text = format!(
            "Application with identifier '{client_id}' was not found in the directory '{tenant}'."
        );
        return refusal(400, "unauthorized_client", 700016, &text);
    };
    if !principal.certificates.is_empty() && !field("client_assertion").is_empty() {
        let proof = assertion::verify(principal, request, Algorithms::Rs256AndPs256, world.now);
        if let Err(reason) = proof {
            return refusal(401, "invalid_client", 700027, reason);
        }
    } else if !principal.has_secret(field("client_secret")) {
        let text = format!(
            "Invalid client secret provided. Ensure the secret being sent in the request is the client secret value, not the client secret ID, for a secret added to app '{client_id}'."
        );
        return refusal(401, "invalid_client", 7000215, &text);
    }
    let resource = match target {
        "scope" => scope.split(' ').find_map(|scope| scope.strip_suffix("/.default")),
        _ => Some(field(target)),
    };
    let Some(resource) = resource else {
        let text = format!(
            "The provided value for scope {scope} is not valid. Client credential flows must have a scope value with /.default suffixed to the resource identifier (application ID URI)."
        );
        return refusal(400, "invalid_scope", 1002012, &text);
    };
    let is_stamps = world.cloud.stamps.of_audience(resource).is_some_and(|stamp| !stamp.adfs);
    if Audience::of(resource).is_none() && !is_stamps {
        let text = format!(
            "The resource principal named {resource} was not found in the tenant named {tenant}."
        );
        return refusal(400, "invalid_resource", 500011, &text);
    }
    let mut granted = json!({
        "token_type": "Bearer",
        "expires_in": TOKEN_SECONDS,
        "ext_expires_in": TOKEN_SECONDS,
        "access_token": world.token(&principal.object_id, resource),
    });
    if target == "resource" {
        // The first version writes its numbers as text.
        granted["expires_in"] = TOKEN_SECONDS.to_string().into();
        granted["ext_expires_in"] = granted["expires_in"].clone();
        granted["expires_on"] = (world.now.unix_timestamp() + TOKEN_SECONDS).to_string().into();
        granted["resource"] = resource.into();
    }
    wire::json(200, &granted)
}

fn refusal(status: u16, error: &str, number: u32, text: &str) -> Response {
    let description = format!("AADSTS{number}: {text}");
    wire::json(
        status,
        &json!({"error": error, "error_description": description, "error_codes": [number]}),
    )
}

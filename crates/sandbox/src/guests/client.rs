//! Azure as a guest sees it: signed in as its own principal, with only that principal's rights.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::arm::stamp::types;
use crate::signin::Audience;
use crate::wire::{Json, Response};
use crate::world::{Hosts, World};
use crate::{Stamp, assertion};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Credential {
    pub tenant_id: String,
    pub client_id: String,
    /// Empty for a managed or federated identity, which needs only to exist.
    pub secret: String,
    /// The secret is PEM, with a certificate and its key.
    #[serde(default)]
    pub is_certificate: bool,
}

pub(crate) struct Client {
    host: String,
    token: String,
    is_on_stamp: bool,
}

/// Azure's refusal, shown as its Go SDK shows one.
pub(crate) struct Refusal {
    pub status: u16,
    body: Value,
}

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> Self {
        refusal.to_string()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [code, message] = ["/code", "/message"].map(|it| Value::from(self.error().text(it)));
        write!(formatter, "StatusCode={} Code={code} Message={message}", self.status)
    }
}

impl Refusal {
    fn error(&self) -> &Value {
        self.body.get("error").unwrap_or(&self.body)
    }

    /// As the newer Go SDK shows it: the `ResponseError` of azcore.
    pub fn in_full(&self, call: &str) -> String {
        let (line, status, code) = ("-".repeat(80), self.status, self.error().text("/code"));
        let body = &self.body;
        format!("{call}\n{line}\nRESPONSE {status}\nERROR CODE: {code}\n{line}\n{body:#}\n{line}\n")
    }
}

/// Sends one request from inside the world.
pub(crate) fn send(
    world: &mut World,
    request: http::request::Builder,
    body: impl Into<Bytes>,
) -> Result<Response, String> {
    let body = body.into();
    let request = request
        .header("content-length", body.len())
        .body(body)
        .map_err(|error| error.to_string())?;
    world.handle(&request).map_err(|error| error.to_string())
}

impl Client {
    pub fn sign_in(
        world: &mut World,
        region: &str,
        credential: &Credential,
    ) -> Result<Self, String> {
        if let Some(stamp) = world.stamp_of(region).cloned() {
            return Self::sign_in_at(world, &stamp, credential);
        }
        let Hosts { login, arm: host, .. } = *Hosts::of_region(region);
        let Credential { tenant_id, client_id, secret, .. } = credential;
        let resource = format!("https://{host}/");
        if secret.is_empty() {
            let principal = world.directory.by_client_id(client_id);
            let token =
                principal.and_then(|principal| world.token(&principal.object_id, &resource));
            let token = token.ok_or_else(|| {
                format!("authentication failed: identity '{client_id}' not found")
            })?;
            return Ok(Self { host: host.to_owned(), token, is_on_stamp: false });
        }
        let url = format!("https://{login}/{tenant_id}/oauth2/v2.0/token");
        let token = request_token(world, &url, credential, &format!("{resource}.default"))?;
        Ok(Self { host: host.to_owned(), token, is_on_stamp: false })
    }

    /// Under AD FS, any other tenant than `adfs` leads to a page that does not exist.
    pub fn sign_in_at(
        world: &mut World,
        stamp: &Stamp,
        credential: &Credential,
    ) -> Result<Self, String> {
        if credential.secret.is_empty() {
            return Err(
                "ManagedIdentityCredential: no managed identity endpoint is available".to_owned()
            );
        }
        let path = if stamp.adfs { "oauth2/token" } else { "oauth2/v2.0/token" };
        let url = format!("https://{}/{}/{path}", stamp.login_host(), credential.tenant_id);
        let scope = format!("{}/.default", stamp.audience(Audience::Arm).unwrap_or_default());
        let token = request_token(world, &url, credential, &scope)?;
        Ok(Self { host: stamp.arm_host.clone(), token, is_on_stamp: true })
    }

    /// As a managed identity, whose token comes from the metadata service. A stamp has none.
    pub fn of_principal(world: &World, region: &str, object_id: &str) -> Option<Self> {
        let host = Hosts::of_region(region).arm;
        let token = world.token(object_id, &format!("https://{host}/"))?;
        world.stamp_of(region).is_none().then(|| Self {
            host: host.to_owned(),
            token,
            is_on_stamp: false,
        })
    }

    pub fn get(&self, world: &mut World, path: &str) -> Result<Value, Refusal> {
        self.call(world, "GET", path, String::new())
    }

    pub fn put(&self, world: &mut World, path: &str, body: &Value) -> Result<Value, Refusal> {
        self.call(world, "PUT", path, body.to_string())
    }

    pub fn patch(&self, world: &mut World, path: &str, body: &Value) -> Result<Value, Refusal> {
        self.call(world, "PATCH", path, body.to_string())
    }

    pub fn delete(&self, world: &mut World, path: &str) -> Result<Value, Refusal> {
        self.call(world, "DELETE", path, String::new())
    }

    fn call(
        &self,
        world: &mut World,
        method: &str,
        path: &str,
        body: String,
    ) -> Result<Value, Refusal> {
        let version = match self.is_on_stamp {
            true => types::version_for(path.split('?').next().unwrap_or_default()),
            false => api_version(path),
        };
        let separator = if path.contains('?') { '&' } else { '?' };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("https://{}{path}{separator}api-version={version}", self.host))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json");
        let response = send(world, request, body).map_err(|message| Refusal {
            status: 0,
            body: serde_json::json!({"message": message}),
        })?;
        let body = serde_json::from_slice(response.body()).unwrap_or_default();
        if response.status().is_success() {
            Ok(body)
        } else {
            Err(Refusal { status: response.status().as_u16(), body })
        }
    }
}

fn request_token(
    world: &mut World,
    url: &str,
    credential: &Credential,
    scope: &str,
) -> Result<String, String> {
    let Credential { client_id, secret, .. } = credential;
    let (kind, proof) = if credential.is_certificate {
        let signed = assertion::sign(secret, client_id, url, world.now);
        let signed = signed.ok_or("parsing the client certificate: found no private key")?;
        let kind = ("client_assertion_type", assertion::TYPE.to_owned());
        ("ClientCertificateCredential", vec![kind, ("client_assertion", signed)])
    } else {
        ("ClientSecretCredential", vec![("client_secret", secret.clone())])
    };
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .append_pair("client_id", client_id)
        .extend_pairs(proof)
        .append_pair("scope", scope)
        .finish();
    let request =
        http::Request::post(url).header("content-type", "application/x-www-form-urlencoded");
    let response = send(world, request, form)?;
    let reply: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    reply["access_token"].as_str().map(str::to_owned).ok_or_else(|| {
        let status = response.status().to_string();
        format!(
            "{kind} authentication failed: {}",
            reply["error_description"].as_str().unwrap_or(&status)
        )
    })
}

fn api_version(path: &str) -> &'static str {
    const VERSIONS: [(&str, &str); 7] = [
        ("/locations", "2022-12-01"),
        ("/microsoft.compute/skus", "2019-04-01"),
        ("/microsoft.compute/disks/", "2023-10-02"),
        ("/microsoft.compute/snapshots/", "2023-10-02"),
        ("/microsoft.compute/", "2024-03-01"),
        ("/microsoft.network/dnszones/", "2018-05-01"),
        ("/microsoft.network/privatednszones/", "2020-06-01"),
    ];
    let path = path.to_ascii_lowercase();
    VERSIONS
        .iter()
        .find(|(kind, _)| path.contains(kind))
        .map_or("2023-11-01", |(_, version)| version)
}

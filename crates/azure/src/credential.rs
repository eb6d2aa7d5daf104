//! Signs in, in one explicitly chosen way, and keeps the tokens by our clock.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use azure_core::{
    cloud::CustomConfiguration,
    credentials::{AccessToken, TokenCredential},
    http::ClientOptions,
};
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, ClientAssertionCredential,
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId,
    WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use time::{Duration, OffsetDateTime};
use tokio::sync::OnceCell;

use crate::assertion::{Assertion, Dialect};
use crate::{Authority, Cloud, Error, Result, Seams, authority, sdk, wire};

const RENEW_BEFORE: Duration = Duration::minutes(5);

#[derive(Clone, Debug)]
pub enum Identity {
    ClientSecret {
        tenant_id: String,
        client_id: String,
        secret: SecretString,
    },
    /// `pem` holds the certificate and its RSA key.
    ClientCertificate {
        tenant_id: String,
        client_id: String,
        pem: SecretString,
    },
    WorkloadIdentity {
        tenant_id: String,
        client_id: String,
        token_file: PathBuf,
    },
    /// Through the endpoint that the Functions host names in the environment.
    ManagedIdentity {
        client_id: Option<String>,
    },
    AzureCli {
        tenant_id: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Principal {
    /// Empty if AD FS does not say it.
    #[serde(rename = "oid", default)]
    pub object_id: String,
    #[serde(rename = "tid", default)]
    pub tenant_id: String,
}

/// Clones share their tokens.
#[derive(Clone, Debug)]
pub struct Credential {
    identity: Identity,
    cloud: Cloud,
    authority: Arc<OnceCell<Authority>>,
    seams: Seams,
    tokens: Arc<Mutex<HashMap<String, Token>>>,
}

#[derive(Clone, Debug)]
struct Token {
    secret: SecretString,
    renew_at: OffsetDateTime,
}

impl Credential {
    /// Calls nothing: a wrong identity shows when a token is first needed.
    pub fn new(identity: Identity, cloud: &Cloud, seams: &Seams) -> Self {
        let (cloud, seams) = (cloud.clone(), seams.clone());
        Self { identity, cloud, authority: Arc::default(), seams, tokens: Arc::default() }
    }

    pub async fn authority(&self) -> Result<&Authority> {
        self.authority.get_or_try_init(|| authority::discover(&self.cloud, &self.seams)).await
    }

    pub(crate) async fn arm_scope(&self) -> Result<String> {
        Ok(format!("{}/.default", self.authority().await?.audience))
    }

    pub async fn token(&self, scope: &str) -> Result<SecretString> {
        let now = self.seams.clock.now();
        if let Some(token) = self.tokens().get(scope).filter(|token| now < token.renew_at) {
            return Ok(token.secret.clone());
        }
        let authority = self.authority().await?;
        let is_cli = matches!(self.identity, Identity::AzureCli { .. });
        let (secret, expiry) = if authority.adfs_origin().is_some() && !is_cli {
            let (secret, life) =
                authority::adfs_token(authority, &self.identity, scope, &self.seams).await?;
            (secret, now.saturating_add(life))
        } else {
            // A new SDK credential each time, because its own cache runs on the system's clock.
            let source = self.source(&authority.login_url)?;
            let fresh = source.get_token(&[scope], None).await.map_err(sign_in_failed)?;
            (SecretString::from(fresh.token.secret()), self.expiry(&fresh, now))
        };
        let renew_at = expiry.saturating_sub(RENEW_BEFORE);
        self.tokens().insert(scope.to_owned(), Token { secret: secret.clone(), renew_at });
        Ok(secret)
    }

    /// Who signs in. Reading the token avoids Microsoft Graph and the rights that it needs.
    pub async fn principal(&self) -> Result<Principal> {
        let token = self.token(&self.arm_scope().await?).await?;
        let claims = token.expose_secret().split('.').nth(1);
        let claims = claims.and_then(|claims| BASE64_URL_SAFE_NO_PAD.decode(claims).ok());
        let principal: Option<Principal> = claims.and_then(|it| serde_json::from_slice(&it).ok());
        if self.authority().await?.adfs_origin().is_some() {
            let object_id = principal.map(|it| it.object_id).unwrap_or_default();
            return Ok(Principal { object_id, tenant_id: Authority::ADFS.to_owned() });
        }
        principal.filter(|it| !it.object_id.is_empty() && !it.tenant_id.is_empty()).ok_or_else(
            || Error::unexpected("The access token does not name its principal and tenant."),
        )
    }

    /// Makes the next call sign in again.
    pub fn forget(&self) {
        self.tokens().clear();
    }

    /// Sends with a bearer token. The caller has checked where the request goes.
    pub(crate) async fn exchange(
        &self,
        scope: &str,
        mut request: Request<Bytes>,
        seams: &Seams,
    ) -> Result<Response<Bytes>> {
        wire::authorize(&mut request, "Bearer", self.token(scope).await?.expose_secret())?;
        let reply = seams.exchange(request).await?;
        if reply.status() == StatusCode::UNAUTHORIZED {
            self.tokens().remove(scope);
        }
        Ok(reply)
    }

    fn tokens(&self) -> MutexGuard<'_, HashMap<String, Token>> {
        self.tokens.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn expiry(&self, token: &AccessToken, asked_at: OffsetDateTime) -> OffsetDateTime {
        if matches!(self.identity, Identity::ManagedIdentity { .. } | Identity::AzureCli { .. }) {
            return token.expires_on;
        }
        // Entra gives whole seconds to live, which the SDK has just added to the system's time.
        let left = token.expires_on - OffsetDateTime::now_utc();
        asked_at.saturating_add(Duration::seconds(left.whole_seconds() + 1))
    }

    fn source(&self, login_url: &str) -> Result<Arc<dyn TokenCredential>> {
        let client_options = self.client_options(login_url);
        match self.identity.clone() {
            Identity::ClientSecret { tenant_id, client_id, secret } => {
                let (secret, options) = (
                    secret.expose_secret().to_owned(),
                    ClientSecretCredentialOptions { client_options },
                );
                erase(ClientSecretCredential::new(
                    &tenant_id,
                    client_id,
                    secret.into(),
                    Some(options),
                ))
            }
            Identity::ClientCertificate { tenant_id, client_id, pem } => {
                let audience = format!("{login_url}/{tenant_id}/oauth2/v2.0/token");
                let parties = (&*client_id, &*audience);
                let assertion = Assertion::sign(&pem, parties, Dialect::Entra, &*self.seams.clock)?;
                let options = ClientAssertionCredentialOptions { client_options };
                erase(ClientAssertionCredential::new(
                    tenant_id,
                    client_id,
                    assertion,
                    Some(options),
                ))
            }
            Identity::WorkloadIdentity { tenant_id, client_id, token_file } => {
                erase(WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
                    credential_options: ClientAssertionCredentialOptions { client_options },
                    client_id: Some(client_id),
                    tenant_id: Some(tenant_id),
                    token_file_path: Some(token_file),
                })))
            }
            Identity::ManagedIdentity { client_id } => {
                require_identity_endpoint(|name| std::env::var(name).is_ok())?;
                let user_assigned_id = client_id.map(UserAssignedId::ClientId);
                erase(ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                    user_assigned_id,
                    client_options,
                })))
            }
            Identity::AzureCli { tenant_id } => {
                erase(AzureCliCredential::new(Some(AzureCliCredentialOptions {
                    tenant_id,
                    ..Default::default()
                })))
            }
        }
    }

    fn client_options(&self, login_url: &str) -> ClientOptions {
        let mut cloud = CustomConfiguration::default();
        cloud.authority_host = login_url.to_owned();
        ClientOptions { cloud: Some(Arc::new(cloud.into())), ..sdk::options(self.seams.clone()) }
    }
}

fn erase(
    made: azure_core::Result<Arc<impl TokenCredential + 'static>>,
) -> Result<Arc<dyn TokenCredential>> {
    Ok(made.map_err(sign_in_failed)?)
}

fn sign_in_failed(error: azure_core::Error) -> Error {
    Error::from_sdk(&error, Error::SIGN_IN_FAILED)
}

/// Without both settings the SDK would turn to the instance metadata address.
fn require_identity_endpoint(is_set: impl Fn(&str) -> bool) -> Result<()> {
    match ["IDENTITY_ENDPOINT", "IDENTITY_HEADER"].into_iter().find(|name| !is_set(name)) {
        None => Ok(()),
        Some(name) => Err(Error::invalid(format!(
            "{name} is not set, so there is no managed identity here. Give the function app one, or choose another way to sign in."
        ))),
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{RSA_PSS_2048_8192_SHA256, UnparsedPublicKey};
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        Reaction,
        testing::{Script, client_secret, json_reply, token},
    };

    fn assertion(script: &Script) -> String {
        let request = script.sent(0);
        url::form_urlencoded::parse(request.body())
            .find(|(name, _)| name == "client_assertion")
            .unwrap()
            .1
            .into()
    }

    #[tokio::test]
    async fn a_token_is_kept_until_our_clock_nears_its_end() {
        let script = Script::new(["a", "b", "c"].map(token));
        let credential = Credential::new(client_secret(), &Cloud::US_GOVERNMENT, &script.seams());
        for (minutes, expected) in [(0, "a"), (45, "a"), (11, "b")] {
            script.clock.advance(Duration::minutes(minutes));
            assert_eq!(credential.token("scope").await.unwrap().expose_secret(), expected);
        }
        credential.forget();
        assert_eq!(credential.token("scope").await.unwrap().expose_secret(), "c");
        assert_eq!(
            script.calls()[0],
            "POST https://login.microsoftonline.us/tenant/oauth2/v2.0/token"
        );
    }

    #[tokio::test]
    async fn the_principal_is_read_from_the_token() {
        let jwt = format!("h.{}.s", BASE64_URL_SAFE_NO_PAD.encode(r#"{"oid": "o", "tid": "t"}"#));
        let credential =
            Credential::new(client_secret(), &Cloud::PUBLIC, &Script::new([token(&jwt)]).seams());
        assert_eq!(
            credential.principal().await,
            Ok(Principal { object_id: "o".into(), tenant_id: "t".into() })
        );
        let shown = format!("{:?}{:?}", credential.identity, credential.tokens);
        assert!(!shown.contains("hunter2") && !shown.contains(&jwt));
    }

    #[tokio::test]
    async fn a_wrong_secret_fails_and_an_outage_is_retried() {
        let body = json!({"error": "invalid_client", "error_codes": [7000215], "error_description": "Invalid secret.\r\nTrace ID: 1"});
        let credential = Credential::new(
            client_secret(),
            &Cloud::PUBLIC,
            &Script::new([json_reply(401, body)]).seams(),
        );
        let error = credential.token("scope").await.unwrap_err();
        assert_eq!(
            (error.code(), error.message(), error.reaction()),
            ("AADSTS7000215", "Invalid secret.", Reaction::Fail)
        );
        assert_eq!(
            credential.token("scope").await.unwrap_err().reaction(),
            Reaction::Retry { after: None }
        );
    }

    #[tokio::test]
    async fn a_certificate_signs_an_assertion_dated_by_our_clock() {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
        let pem = key.serialize_pem()
            + &rcgen::CertificateParams::default().self_signed(&key).unwrap().pem();
        let identity = Identity::ClientCertificate {
            tenant_id: "t".into(),
            client_id: "app".into(),
            pem: pem.into(),
        };
        let script = Script::new([token("a")]);
        Credential::new(identity, &Cloud::PUBLIC, &script.seams()).token("scope").await.unwrap();

        let (jwt, decode) =
            (assertion(&script), |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap());
        let (signed, proof) = jwt.rsplit_once('.').unwrap();
        UnparsedPublicKey::new(&RSA_PSS_2048_8192_SHA256, key.public_key_raw())
            .verify(signed.as_bytes(), &decode(proof))
            .unwrap();
        let claims: Value =
            serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
        assert_eq!(claims["aud"], script.sent(0).uri().to_string());
        assert_eq!(claims["nbf"], script.seams().clock.now().unix_timestamp());
    }

    #[tokio::test]
    async fn a_workload_identity_presents_its_token_file() {
        let (file, script) = (tempfile::NamedTempFile::new().unwrap(), Script::new([token("a")]));
        std::fs::write(&file, "federated").unwrap();
        let identity = Identity::WorkloadIdentity {
            tenant_id: "t".into(),
            client_id: "app".into(),
            token_file: file.path().into(),
        };
        Credential::new(identity, &Cloud::PUBLIC, &script.seams()).token("scope").await.unwrap();
        assert_eq!(assertion(&script), "federated");
    }

    #[test]
    fn a_managed_identity_needs_both_of_the_hosts_settings() {
        assert_eq!(require_identity_endpoint(|_| true), Ok(()));
        for missing in ["IDENTITY_ENDPOINT", "IDENTITY_HEADER"] {
            assert!(
                require_identity_endpoint(|name| name != missing)
                    .unwrap_err()
                    .message()
                    .starts_with(missing)
            );
        }
    }
}

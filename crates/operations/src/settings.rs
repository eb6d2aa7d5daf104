//! The app's settings, which the host hands over as environment variables.

use std::collections::BTreeMap;

use names::*;
use touchpaper_azure::{Cloud, Identity, Webhook};
use touchpaper_cluster::{Allowances, Failure, ServiceLimits};
use touchpaper_engine::Keys;

pub mod names {
    pub const STORAGE: &str = "AzureWebJobsStorage";
    pub const STORAGE_ACCOUNT: &str = "AzureWebJobsStorage__accountName";
    pub const STORAGE_URL: &str = "AzureWebJobsStorage__blobServiceUri";
    pub const BACKUP: &str = "TOUCHPAPER_BACKUP";
    pub const BUS: &str = "Bus";
    pub const BUS_NAMESPACE: &str = "Bus__fullyQualifiedNamespace";
    pub const SEALING_KEY: &str = "TOUCHPAPER_SEALING_KEY";
    pub const CLOUD: &str = "TOUCHPAPER_CLOUD";
    pub const CLOUD_CA: &str = "TOUCHPAPER_CLOUD_CA";
    pub const SUBSCRIPTIONS: &str = "TOUCHPAPER_SUBSCRIPTIONS";
    pub const VAULTS: &str = "TOUCHPAPER_VAULTS";
    pub const LIMITS: &str = "TOUCHPAPER_LIMITS";
    pub const ALLOWED: &str = "TOUCHPAPER_ALLOWED";
    pub const WEBHOOK_URL: &str = "TOUCHPAPER_WEBHOOK_URL";
    pub const WEBHOOK_SECRET: &str = "TOUCHPAPER_WEBHOOK_SECRET";
    pub const SIGN_IN: &str = "TOUCHPAPER_SIGN_IN";
    /// The platform sets this one.
    pub const PLATFORM_AUTHENTICATION: &str = "WEBSITE_AUTH_ENABLED";
    pub const IDENTITY: &str = "TOUCHPAPER_IDENTITY";
    pub const IDENTITY_ID: &str = "TOUCHPAPER_IDENTITY_ID";
    pub const TENANT_ID: &str = "AZURE_TENANT_ID";
    pub const CLIENT_ID: &str = "AZURE_CLIENT_ID";
    pub const CLIENT_SECRET: &str = "AZURE_CLIENT_SECRET";
    pub const CERTIFICATE_PATH: &str = "AZURE_CLIENT_CERTIFICATE_PATH";
    pub const TOKEN_FILE: &str = "AZURE_FEDERATED_TOKEN_FILE";
}

/// In the list of vaults, for an app whose only caller is its owner.
pub static ANY_VAULT: &str = "*";

/// How callers of the API prove themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignIn {
    /// Whoever has the function key may do anything.
    Keys,
    /// Callers also sign in, and clusters have owners.
    Entra,
}

/// Holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Settings(pub BTreeMap<String, String>);

impl Settings {
    pub fn from_environment() -> Self {
        let texts = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self(texts.collect())
    }

    pub fn insert(&mut self, name: &str, value: impl Into<String>) {
        self.0.insert(name.to_owned(), value.into());
    }

    /// A blank setting counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn required(&self, name: &str, advice: &str) -> Result<String, Failure> {
        self.get(name)
            .map(str::to_owned)
            .ok_or_else(|| Failure::invalid(name, "It is not set.", advice))
    }

    pub fn cloud(&self) -> Result<Cloud, Failure> {
        self.get(CLOUD).map_or(Some(Cloud::PUBLIC), Cloud::parse).ok_or_else(|| {
            let names = Vec::from_iter(Cloud::named().map(|cloud| cloud.to_string())).join(", ");
            let advice = format!(
                "Use one of: {names}. For Azure Stack Hub, give the stamp's `https://management.REGION.DOMAIN`."
            );
            Failure::invalid(CLOUD, "There is no such cloud.", advice)
        })
    }

    /// The PEM of the private authorities that the cloud's hosts may have.
    pub fn cloud_authorities(&self) -> Result<Option<String>, Failure> {
        let read = |path: &str| {
            std::fs::read_to_string(path).map_err(|error| {
                let advice = "Name a PEM file that holds the stamp's root certificate.";
                Failure::invalid(CLOUD_CA, format!("Cannot read {path}: {error}."), advice)
            })
        };
        self.get(CLOUD_CA).map(read).transpose()
    }

    pub fn subscriptions(&self) -> Vec<String> {
        self.list(SUBSCRIPTIONS)
    }

    pub fn vaults(&self) -> Vec<String> {
        self.list(VAULTS)
    }

    pub fn limits(&self) -> Result<ServiceLimits, Vec<Failure>> {
        self.get(LIMITS).map_or(Ok(ServiceLimits::default()), |it| ServiceLimits::read(it, LIMITS))
    }

    pub fn allowances(&self) -> Result<Allowances, Vec<Failure>> {
        self.get(ALLOWED).map_or(Ok(Allowances::default()), |it| Allowances::read(it, ALLOWED))
    }

    pub fn webhook(&self) -> Result<Option<Webhook>, Failure> {
        let Some(url) = self.get(WEBHOOK_URL) else { return Ok(None) };
        let url = Webhook::parse_url(url).ok_or_else(|| {
            let advice = "Give one that starts with https://; only loopback may take http://. If it is a \
                Key Vault reference, check that the app's identity may read that secret.";
            Failure::invalid(WEBHOOK_URL, "It is not a URL that events may be sent to.", advice)
        })?;
        let advice = "Set it to `whsec_` followed by the output of `openssl rand -base64 32`.";
        let webhook = Webhook::new(url, &self.required(WEBHOOK_SECRET, advice)?);
        let message = "Each secret must be `whsec_`, and then 24 to 64 bytes in base64.";
        webhook.map(Some).ok_or_else(|| Failure::invalid(WEBHOOK_SECRET, message, advice))
    }

    fn list(&self, name: &str) -> Vec<String> {
        let listed = self.get(name).unwrap_or_default().split(',');
        listed.map(|id| id.trim().to_lowercase()).filter(|id| !id.is_empty()).collect()
    }

    /// Only the platform's authentication keeps a caller from writing identity headers.
    pub fn sign_in(&self) -> Result<SignIn, Failure> {
        let is_on =
            self.get(PLATFORM_AUTHENTICATION).is_some_and(|on| on.eq_ignore_ascii_case("true"));
        match self.get(SIGN_IN).unwrap_or("keys").to_lowercase().as_str() {
            "keys" => Ok(SignIn::Keys),
            "entra" if is_on => Ok(SignIn::Entra),
            "entra" => {
                let message = format!(
                    "It is entra, but {PLATFORM_AUTHENTICATION} says that the platform checks nobody."
                );
                Err(Failure::invalid(
                    SIGN_IN,
                    message,
                    "Turn on the function app's authentication, or set it to keys.",
                ))
            }
            _ => Err(Failure::invalid(
                SIGN_IN,
                "There is no such way to sign in.",
                "Set it to keys or entra.",
            )),
        }
    }

    pub fn keys(&self) -> Result<Keys, Failure> {
        let advice = "Set it to the output of `openssl rand -base64 32`. If it is a Key Vault \
                      reference, check that the app's identity may read that secret.";
        Keys::parse(&self.required(SEALING_KEY, advice)?).ok_or_else(|| {
            Failure::invalid(SEALING_KEY, "Each key must be 32 bytes, in base64.", advice)
        })
    }

    /// Always chosen by name: trying one kind after another could sign in as the wrong identity.
    pub fn identity(&self) -> Result<Identity, Failure> {
        let advice = "Set it to cli, secret, certificate, workload or managed.";
        let kind = self.required(IDENTITY, advice)?.to_lowercase();
        let needed = |name| self.required(name, &format!("{IDENTITY}={kind} needs it."));
        let optional = |name| self.get(name).map(str::to_owned);
        Ok(match kind.as_str() {
            "cli" => Identity::AzureCli { tenant_id: optional(TENANT_ID) },
            "managed" => {
                needed("IDENTITY_ENDPOINT").and(needed("IDENTITY_HEADER"))?;
                Identity::ManagedIdentity { client_id: optional(CLIENT_ID) }
            }
            "secret" => Identity::ClientSecret {
                tenant_id: needed(TENANT_ID)?,
                client_id: needed(CLIENT_ID)?,
                secret: needed(CLIENT_SECRET)?.into(),
            },
            "certificate" => Identity::ClientCertificate {
                tenant_id: needed(TENANT_ID)?,
                client_id: needed(CLIENT_ID)?,
                pem: read_certificate(&needed(CERTIFICATE_PATH)?)?.into(),
            },
            "workload" => Identity::WorkloadIdentity {
                tenant_id: needed(TENANT_ID)?,
                client_id: needed(CLIENT_ID)?,
                token_file: needed(TOKEN_FILE)?.into(),
            },
            _ => {
                return Err(Failure::invalid(IDENTITY, "There is no such way to sign in.", advice));
            }
        })
    }
}

fn read_certificate(path: &str) -> Result<String, Failure> {
    std::fs::read_to_string(path).map_err(|error| {
        let advice = "Name a PEM file that holds the certificate and its key.";
        Failure::invalid(CERTIFICATE_PATH, format!("Cannot read {path}: {error}."), advice)
    })
}

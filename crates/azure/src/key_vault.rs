//! Reads secrets from Key Vault. A vault is given by name, so a token stays within its cloud.

use bytes::Bytes;
use http::{Method, Request};
use secrecy::SecretString;

use crate::seams::{describe, succeeded};
use crate::{Api, Cloud, Credential, Error, Result, Seams, wire};

#[derive(Clone, Debug)]
pub struct KeyVault {
    cloud: Cloud,
    credential: Credential,
    seams: Seams,
}

impl KeyVault {
    pub fn new(cloud: &Cloud, credential: Credential, seams: &Seams) -> Self {
        Self { cloud: cloud.clone(), credential, seams: seams.clone() }
    }

    /// Without a version, the newest.
    pub async fn secret(
        &self,
        vault: &str,
        name: &str,
        version: Option<&str>,
    ) -> Result<SecretString> {
        if vault.is_empty() || !vault.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(Error::invalid(format!("{vault:?} is not a vault's name.")));
        }
        let suffix = self.cloud.vault_suffix();
        let base = wire::parse_url(&format!("https://{vault}.{suffix}/"), "The vault's address")?;
        let mut url = wire::below(&base, ["secrets", name].into_iter().chain(version))?;
        let version = Api::VaultData.version(self.cloud.name).unwrap_or_default();
        url.query_pairs_mut().append_pair("api-version", version);
        let request =
            || wire::request(Method::GET, &url, [("accept", "application/json")], Bytes::new());
        let audience = match self.cloud.is_stamp() {
            true => self.audience(request()?).await?,
            false => format!("https://{suffix}"),
        };
        let (call, scope) = (describe(&request()?), format!("{audience}/.default"));
        let reply = self.credential.exchange(&scope, request()?, &self.seams).await?;
        let secret: serde_json::Value = wire::json(succeeded(reply, &call)?.body(), "The secret")?;
        wire::required(&secret, "/value").map(SecretString::from)
    }

    /// A stamp's vaults name theirs only in their challenge.
    async fn audience(&self, unsigned: Request<Bytes>) -> Result<String> {
        let reply = self.seams.exchange(unsigned).await?;
        let challenge = wire::header(reply.headers(), "www-authenticate").unwrap_or_default();
        let audience = challenge.split_once("resource=\"").and_then(|it| it.1.split_once('"'));
        // No vault is given a token for ARM.
        let audience = audience.filter(|(audience, _)| audience.starts_with("https://vault."));
        audience.map(|(audience, _)| audience.to_owned()).ok_or_else(|| {
            Error::unexpected("The vault did not say which audience its tokens must have.")
        })
    }
}

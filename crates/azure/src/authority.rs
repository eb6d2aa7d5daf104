//! Asks a stamp of Azure Stack Hub who signs its users in, and signs in to AD FS, which the SDK cannot.

use bytes::Bytes;
use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use time::Duration;

use crate::assertion::{Assertion, Dialect};
use crate::{Authority, Cloud, Error, Identity, Result, Seams, wire};

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/// The stamp's address is an admin's setting, so its answer is trusted with the credential.
pub(crate) async fn discover(cloud: &Cloud, seams: &Seams) -> Result<Authority> {
    if let Some(known) = cloud.authority() {
        return Ok(known);
    }
    let url = format!("{cloud}/metadata/endpoints?api-version=2015-01-01");
    let url = wire::parse_url(&url, "The stamp's address")?;
    let request = wire::request(Method::GET, &url, [("accept", "application/json")], Bytes::new())?;
    let metadata: Value = wire::json(seams.call(request).await?.body(), "The stamp's metadata")?;
    let login = wire::required(&metadata, "/authentication/loginEndpoint")?;
    let login = wire::parse_url(&login, "The stamp's login endpoint")?;
    if login.scheme() != "https" {
        return Err(Error::unexpected("The stamp's login endpoint does not use HTTPS."));
    }
    Ok(Authority {
        login_url: login.as_str().trim_end_matches('/').to_owned(),
        audience: wire::required(&metadata, "/authentication/audiences/0")?,
    })
}

/// A token, and how long it lasts.
pub(crate) async fn adfs_token(
    authority: &Authority,
    identity: &Identity,
    scope: &str,
    seams: &Seams,
) -> Result<(SecretString, Duration)> {
    let url = format!("{}/oauth2/token", authority.login_url);
    let (client_id, proof) = match identity {
        Identity::ClientSecret { client_id, secret, .. } => {
            (client_id, vec![("client_secret", secret.clone())])
        }
        Identity::ClientCertificate { client_id, pem, .. } => {
            let signed = Assertion::sign(pem, (client_id, &url), Dialect::Adfs, &*seams.clock)?;
            let kind = ("client_assertion_type", ASSERTION_TYPE.into());
            (client_id, vec![kind, ("client_assertion", signed.0)])
        }
        _ => return Err(Error::invalid("AD FS takes only a client secret or a certificate.")),
    };
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .append_pair("client_id", client_id)
        .append_pair("resource", scope.trim_end_matches("/.default"))
        .extend_pairs(proof.iter().map(|(name, value)| (name, value.expose_secret())))
        .finish();
    let headers =
        [("accept", "application/json"), ("content-type", "application/x-www-form-urlencoded")];
    let request =
        wire::request(Method::POST, &wire::parse_url(&url, "AD FS")?, headers, form.into())?;
    let reply: Value = wire::json(seams.call(request).await?.body(), "AD FS's token")?;
    let seconds = &reply["expires_in"];
    let seconds = seconds.as_i64().or_else(|| seconds.as_str()?.parse().ok()).unwrap_or(0);
    Ok((wire::required(&reply, "/access_token")?.into(), Duration::seconds(seconds)))
}

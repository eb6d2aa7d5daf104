//! Signs in to a stamp's AD FS with the files that the manifest mounts.

use std::{env, fs};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use reqwest::{Certificate, Client};
use serde_json::{Value, json};
use time::OffsetDateTime;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::{Result, text};

pub async fn sign_in(config: &Value) -> Result {
    let stamp: Value = serde_json::from_slice(&fs::read(env::var("AZURE_ENVIRONMENT_FILEPATH")?)?)?;
    let (authority, tenant) = (text(&stamp["activeDirectoryEndpoint"]), text(&config["tenantId"]));
    let (url, client_id) =
        (format!("{authority}{tenant}/oauth2/token"), text(&config["aadClientId"]));
    let assertion = sign(&fs::read(text(&config["aadClientCertPath"]))?, client_id, &url)?;
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .append_pair("client_id", client_id)
        .append_pair("resource", text(&stamp["tokenAudience"]))
        .append_pair(
            "client_assertion_type",
            "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        )
        .append_pair("client_assertion", &assertion)
        .finish();
    let trusted = Certificate::from_pem_bundle(&fs::read("/etc/ssl/certs/ca-certificates.crt")?)?;
    let request = Client::builder().tls_certs_only(trusted).build()?.post(url).body(form);
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    request.send().await?.error_for_status()?;
    Ok(())
}

fn sign(pem: &[u8], client_id: &str, url: &str) -> Result<String> {
    let key = RsaKeyPair::from_pkcs8(PrivateKeyDer::from_pem_slice(pem)?.secret_der())?;
    let thumbprint = digest(&SHA1_FOR_LEGACY_USE_ONLY, &CertificateDer::from_pem_slice(pem)?);
    let header = json!({"alg": "RS256", "x5t": BASE64.encode(thumbprint)});
    // A slowed guest's clock is far behind the sandbox's.
    let ends = OffsetDateTime::now_utc().unix_timestamp() + 86_400;
    let claims = json!({"aud": url, "iss": client_id, "sub": client_id, "jti": "1", "exp": ends});
    let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let mut proof = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut proof)?;
    Ok(format!("{signed}.{}", BASE64.encode(proof)))
}

//! Proves possession of a certificate to Entra or AD FS. The SDK's own way needs OpenSSL.

use async_trait::async_trait;
use aws_lc_rs::{digest, rand::SystemRandom, signature};
use azure_core::http::ClientMethodOptions;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::{Clock, Error, Result};

const LIFETIME_SECONDS: i64 = 600;

/// A signed JWT, good for one sign-in.
#[derive(Debug)]
pub(crate) struct Assertion(pub SecretString);

/// AD FS takes only the older signature and thumbprint.
#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    Entra,
    Adfs,
}

impl Assertion {
    pub(crate) fn sign(
        pem: &SecretString,
        (client_id, audience): (&str, &str),
        dialect: Dialect,
        clock: &dyn Clock,
    ) -> Result<Self> {
        let pem = pem.expose_secret().as_bytes();
        let unusable = || {
            Error::invalid(
                "The client certificate must be PEM that holds the certificate and its unencrypted RSA key.",
            )
        };
        let certificate = CertificateDer::from_pem_slice(pem).map_err(|_| unusable())?;
        let key = match PrivateKeyDer::from_pem_slice(pem) {
            Ok(PrivateKeyDer::Pkcs1(key)) => {
                signature::RsaKeyPair::from_der(key.secret_pkcs1_der()).ok()
            }
            Ok(PrivateKeyDer::Pkcs8(key)) => {
                signature::RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok()
            }
            _ => None,
        };
        let key = key.ok_or_else(unusable)?;

        let (now, mut id) = (clock.now().unix_timestamp(), [0; 16]);
        clock.fill_random(&mut id);
        let thumbprint = |kind| BASE64.encode(digest::digest(kind, &certificate));
        let (header, padding) = match dialect {
            Dialect::Entra => (
                json!({"alg": "PS256", "typ": "JWT", "x5t#S256": thumbprint(&digest::SHA256)}),
                &signature::RSA_PSS_SHA256,
            ),
            Dialect::Adfs => (
                json!({"alg": "RS256", "typ": "JWT", "x5t": thumbprint(&digest::SHA1_FOR_LEGACY_USE_ONLY)}),
                &signature::RSA_PKCS1_SHA256,
            ),
        };
        let claims = json!({
            "aud": audience, "iss": client_id, "sub": client_id, "jti": hex::encode(id),
            "iat": now, "nbf": now, "exp": now + LIFETIME_SECONDS,
        });
        let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let mut proof = vec![0; key.public_modulus_len()];
        key.sign(padding, &SystemRandom::new(), signed.as_bytes(), &mut proof)
            .map_err(|_| unusable())?;
        Ok(Self(format!("{signed}.{}", BASE64.encode(proof)).into()))
    }
}

#[async_trait]
impl azure_identity::ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.expose_secret().to_owned())
    }
}

//! A principal's certificates, and the assertions that it signs with them in place of a secret.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, RSA_PSS_2048_8192_SHA256, RsaKeyPair,
    UnparsedPublicKey,
};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use time::OffsetDateTime;

use crate::Sandbox;
use crate::signin::Principal;
use crate::wire::{self, Json, Request};

pub const TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const MALFORMED: &str = "The client assertion is not a valid JWT.";
const CLOCK_SKEW_SECONDS: i64 = 300;

/// The signatures that an authority takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Algorithms {
    /// With the thumbprint `x5t` only, as AD FS does.
    Rs256,
    Rs256AndPs256,
}

impl Sandbox {
    /// Lets a known principal sign in with the key of the first certificate in `pem`.
    pub fn provide_certificate(&self, client_id: &str, pem: &str) {
        self.change(|world| {
            let der = BASE64.encode(CertificateDer::from_pem_slice(pem.as_bytes()).ok()?);
            let object_id = world.directory.by_client_id(client_id)?.object_id.clone();
            Some(world.directory.principals.get_mut(&object_id)?.certificates.insert(der))
        });
    }

    pub fn withdraw_certificates(&self, client_id: &str) {
        self.change(|world| {
            let object_id = world.directory.by_client_id(client_id)?.object_id.clone();
            world.directory.principals.get_mut(&object_id).map(|it| it.certificates.clear())
        });
    }
}

/// As a guest's Go SDK signs for AD FS. `None` if `pem` lacks the certificate or its RSA key.
pub fn sign(pem: &str, client_id: &str, url: &str, now: OffsetDateTime) -> Option<String> {
    let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
    let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
        key => RsaKeyPair::from_pkcs8(key.secret_der()),
    };
    let (key, now) = (key.ok()?, now.unix_timestamp());
    let thumbprint = BASE64.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &certificate));
    let header = json!({"alg": "RS256", "typ": "JWT", "x5t": thumbprint});
    let claims = json!({
        "aud": url, "iss": client_id, "sub": client_id, "jti": now.to_string(),
        "nbf": now, "exp": now + 600,
    });
    let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let mut proof = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut proof).ok()?;
    Some(format!("{signed}.{}", BASE64.encode(proof)))
}

/// Checks the `client_assertion` of a request for a token, or says what is wrong with it.
pub fn verify(
    principal: &Principal,
    request: &Request,
    algorithms: Algorithms,
    now: OffsetDateTime,
) -> Result<(), &'static str> {
    let form: BTreeMap<_, _> = url::form_urlencoded::parse(request.body()).collect();
    let field = |name: &str| form.get(name).map_or("", |value| value.as_ref());
    if field("client_assertion_type") != TYPE {
        return Err("The client assertion type is not supported.");
    }
    let (signed, signature) = field("client_assertion").rsplit_once('.').ok_or(MALFORMED)?;
    let (header, claims) = signed.split_once('.').ok_or(MALFORMED)?;
    let read = |part| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (header, claims) = read(header).zip(read(claims)).ok_or(MALFORMED)?;
    let is_modern = algorithms == Algorithms::Rs256AndPs256;
    let algorithm = match header.text("/alg") {
        "RS256" => &RSA_PKCS1_2048_8192_SHA256,
        "PS256" if is_modern => &RSA_PSS_2048_8192_SHA256,
        _ => return Err("The client assertion's algorithm is not supported."),
    };
    let (name, hash) = match is_modern && header.has("/x5t#S256") {
        true => ("/x5t#S256", &SHA256),
        false => ("/x5t", &SHA1_FOR_LEGACY_USE_ONLY),
    };
    let thumbprint = decode(header.text(name)).ok_or(MALFORMED)?;
    let der = (principal.certificates.iter().filter_map(|der| decode(der)))
        .find(|der| digest(hash, der).as_ref() == thumbprint)
        .ok_or("The certificate that signed the client assertion is not registered.")?;
    let (_, certificate) = x509_parser::parse_x509_certificate(&der).or(Err(MALFORMED))?;
    UnparsedPublicKey::new(algorithm, &certificate.public_key().subject_public_key.data)
        .verify(signed.as_bytes(), &decode(signature).ok_or(MALFORMED)?)
        .or(Err("The client assertion's signature is not valid."))?;
    check_claims(&claims, principal, request, now.unix_timestamp())
}

fn check_claims(
    claims: &Value,
    principal: &Principal,
    request: &Request,
    now: i64,
) -> Result<(), &'static str> {
    let names_client = |claim| claims.text(claim).eq_ignore_ascii_case(&principal.client_id);
    let time = |claim| claims.at(claim).as_f64().map(|seconds| seconds as i64);
    if claims.text("/aud") != format!("{}{}", wire::origin(request), request.uri().path()) {
        Err("The client assertion's audience is not the token endpoint.")
    } else if !names_client("/iss") || !names_client("/sub") || !claims.has("/jti") {
        Err("The client assertion needs a 'jti', and the client id as 'iss' and 'sub'.")
    } else if time("/exp") < Some(now) || time("/nbf") > Some(now + CLOCK_SKEW_SECONDS) {
        Err("The client assertion is not within its valid time range.")
    } else {
        Ok(())
    }
}

/// Microsoft's libraries pad their thumbprints.
fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.trim_end_matches('=')).ok()
}

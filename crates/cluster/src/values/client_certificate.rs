//! The certificate and key with which a service principal signs in.

use base64::prelude::{BASE64_STANDARD, Engine};
use p12_keystore::{KeyStore, Pkcs12ImportPolicy, Pkcs12Limits};
use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{KeyPair, PKCS_RSA_SHA256};
use serde::Deserialize;

use crate::Failure;

/// Well above what OpenSSL, Windows and Key Vault ask for, and still quick to refuse.
const PFX_MAX_ITERATIONS: u64 = 200_000;

/// aks-engine's form, which is also that of a certificate for a machine's `secrets`.
#[derive(Deserialize)]
struct Wrapped {
    data: String,
    #[serde(default)]
    password: String,
}

/// The certificate and then its key. It takes PEM, or base64 of a PFX file or of [`Wrapped`].
pub fn to_pem(text: &str) -> Result<String, Failure> {
    if text.contains("BEGIN ENCRYPTED") || text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(refuse("holds a key that has a passphrase"));
    }
    let blocks = match text.contains("-----BEGIN") {
        true => pem::parse_many(super::pem::tidy(text)).or(Err(refuse("is not whole PEM")))?,
        false => from_pfx(text)?,
    };
    let key = blocks.iter().find(|it| it.tag().ends_with("PRIVATE KEY"));
    let key = key.ok_or_else(|| refuse("holds no private key"))?;
    let pair = KeyPair::try_from(key.contents()).ok();
    let pair = pair.filter(|it| it.algorithm() == &PKCS_RSA_SHA256);
    let pair = pair.ok_or_else(|| refuse("holds a key that is not RSA of at least 2048 bits"))?;
    let is_own = |block: &&Pem| {
        x509_parser::parse_x509_certificate(block.contents())
            .is_ok_and(|(_, it)| it.public_key().subject_public_key.data == pair.public_key_raw())
    };
    let own =
        blocks.iter().find(is_own).ok_or_else(|| refuse("holds no certificate for its key"))?;
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    Ok([own, key].map(|block| pem::encode_config(block, config)).concat())
}

fn from_pfx(text: &str) -> Result<Vec<Pem>, Failure> {
    let decode = |text: &str| {
        let bytes = BASE64_STANDARD.decode(String::from_iter(text.split_whitespace()));
        bytes.or(Err(refuse("is neither PEM nor base64 of a PFX file")))
    };
    let bytes = decode(text)?;
    let (bytes, password) = match serde_json::from_slice(&bytes) {
        Ok(Wrapped { data, password }) => (decode(&data)?, password),
        Err(_) => (bytes, String::new()),
    };
    let limits = Pkcs12Limits::default().max_kdf_cost(PFX_MAX_ITERATIONS).allow_scrypt(false);
    let store =
        KeyStore::from_pkcs12_with_limits(&bytes, &password, Pkcs12ImportPolicy::Strict, &limits)
            .or(Err(refuse("is not a PFX file, or needs another password")))?;
    let (_, chain) = store.private_key_chain().ok_or_else(|| refuse("holds no private key"))?;
    let certificates = chain.certs().iter().map(|it| Pem::new("CERTIFICATE", it.as_der()));
    Ok(certificates.chain([Pem::new("PRIVATE KEY", chain.key().as_der())]).collect())
}

fn refuse(message: &str) -> Failure {
    let advice = "Give PEM with the certificate and its RSA key. \
        `openssl pkcs12 -in FILE.pfx -nodes` makes that from a PFX file.";
    Failure::invalid_value(message, advice)
}

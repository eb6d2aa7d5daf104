//! A certificate authority, and the client certificates that it signs.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ED25519, PublicKeyData,
};
use time::{Duration, OffsetDateTime};
use touchpaper_cluster::Failure;
use x509_parser::parse_x509_certificate;
use x509_parser::pem::parse_x509_pem;

pub(crate) const LIFETIME: Duration = Duration::days(3650);
/// Certificates start this much early, for machines whose clocks are behind ours.
const CLOCK_SKEW: Duration = Duration::hours(1);

pub(crate) type Random<'a> = &'a dyn Fn(&mut [u8]);

/// Whom a client certificate is for, and until when.
pub(crate) struct Client<'a> {
    pub name: &'a str,
    pub group: &'a str,
    pub until: OffsetDateTime,
}

pub(crate) struct Authority {
    pub certificate_pem: String,
    pub key_pem: String,
    key: KeyPair,
}

impl Authority {
    pub fn new(name: &str, now: OffsetDateTime, random: Random<'_>) -> Result<Self, Failure> {
        let key = new_key(random)?;
        let mut params = params(name, now);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        let certificate = params.self_signed(&key).map_err(|_| key_failure())?;
        Ok(Self { certificate_pem: certificate.pem(), key_pem: key.serialize_pem(), key })
    }

    /// A parser's own message could quote the key, so none is passed on.
    pub fn read(
        certificate_pem: &str,
        key_pem: &str,
        now: OffsetDateTime,
    ) -> Result<Self, Failure> {
        let not_a_certificate = || unusable("its certificate is not X.509 in PEM");
        let (_, pem) =
            parse_x509_pem(certificate_pem.as_bytes()).map_err(|_| not_a_certificate())?;
        let certificate = pem.parse_x509().map_err(|_| not_a_certificate())?;
        let key = KeyPair::from_pem(key_pem)
            .ok()
            .filter(|key| key.algorithm() != &PKCS_ED25519)
            .ok_or_else(|| unusable("its key is not an unencrypted RSA or ECDSA key in PEM"))?;

        if !certificate.is_ca() {
            return Err(unusable("its certificate may not sign others"));
        }
        if certificate.public_key().subject_public_key.data != key.der_bytes() {
            return Err(unusable("its key does not belong to its certificate"));
        }
        if !certificate.validity().is_valid_at(now.into()) {
            return Err(unusable("its certificate has expired, or is not valid yet"));
        }
        Ok(Self { certificate_pem: certificate_pem.into(), key_pem: key_pem.into(), key })
    }

    /// A certificate and its new key, in PEM.
    pub fn issue(
        &self,
        client: Client,
        now: OffsetDateTime,
        random: Random<'_>,
    ) -> Result<(String, String), Failure> {
        let (mut params, key) = (params(client.name, now), &new_key(random)?);
        params.not_after = client.until;
        params.distinguished_name.push(DnType::OrganizationName, client.group);
        params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
        let sign = || {
            let issuer = Issuer::from_ca_cert_pem(&self.certificate_pem, &self.key).ok()?;
            let signed = params.signed_by(key, &issuer).ok()?;
            // rcgen keeps one value of each kind in a name, and the chain would then be broken.
            let (_, own) = parse_x509_pem(self.certificate_pem.as_bytes()).ok()?;
            let (_, leaf) = parse_x509_certificate(signed.der()).ok()?;
            let chained = leaf.issuer().as_raw() == own.parse_x509().ok()?.subject().as_raw();
            chained.then(|| (signed.pem(), key.serialize_pem()))
        };
        sign().ok_or_else(|| unusable("its subject repeats an attribute, such as DC or OU"))
    }
}

fn params(name: &str, now: OffsetDateTime) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = now - CLOCK_SKEW;
    params.not_after = now + LIFETIME;
    params.key_usages.push(KeyUsagePurpose::DigitalSignature);
    params
}

/// A P-256 key is just a random number, where an RSA key takes a long search for primes.
pub(crate) fn new_key(random: Random<'_>) -> Result<KeyPair, Failure> {
    // RFC 5915's ECPrivateKey: the version, the number, and the curve's name.
    const BEFORE: &[u8] = b"\x30\x31\x02\x01\x01\x04\x20";
    const AFTER: &[u8] = b"\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
    let der = [BEFORE, &bytes::<32>(random), AFTER].concat();
    let key = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_ASN1_SIGNING, &der).ok();
    let pkcs8 = key.and_then(|key| key.to_pkcs8v1().ok()).ok_or_else(key_failure)?;
    KeyPair::try_from(pkcs8.as_ref()).map_err(|_| key_failure())
}

pub(crate) fn bytes<const N: usize>(random: Random<'_>) -> [u8; N] {
    let mut bytes = [0; N];
    random(&mut bytes);
    bytes
}

fn key_failure() -> Failure {
    Failure::new("KeyGenerationFailed", "A key for the cluster could not be made.", "Retry.")
}

fn unusable(why: &str) -> Failure {
    Failure::new(
        "UnusableCertificateAuthority",
        format!("The supplied certificate authority cannot be used: {why}."),
        "Supply another, or leave it out and Touchpaper makes one.",
    )
}

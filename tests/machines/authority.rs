//! A private certificate authority.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut own = CertificateParams::default();
    own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    own.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap()
}

//! TLS settings that take the date from our clock.

use std::{sync::Arc, time::Duration};

use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore,
    client::WantsClientCert,
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
    time_provider::TimeProvider,
};
use secrecy::ExposeSecret;

use super::{Failure, NetworkOptions};
use crate::{Clock, Dial};

pub(super) fn for_services(options: &NetworkOptions) -> Result<ClientConfig, Failure> {
    let mut roots = match &options.only_roots_pem {
        Some(pem) => certificates(pem, "the CA bundle")?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    if let Some(pem) = &options.more_roots_pem {
        roots.extend(certificates(pem, "the cloud's CA bundle")?);
    }
    if roots.is_empty() {
        tracing::warn!(
            "this machine has no CA certificates, so HTTPS will fail: install them or set SSL_CERT_FILE"
        );
    }
    Ok(trusting(roots, &options.clock)?.with_no_client_auth())
}

pub(super) fn for_dial(dial: &Dial, clock: &Arc<dyn Clock>) -> Result<ClientConfig, Failure> {
    let roots = certificates(&dial.ca_pem, "the cluster's CA bundle")?;
    let chain = certificates(&dial.certificate_pem, "the client certificate")?;
    let key = PrivateKeyDer::from_pem_slice(dial.key_pem.expose_secret().as_bytes())
        .map_err(|_| "the client key is not a PKCS#1, PKCS#8 or SEC1 key in PEM")?;
    Ok(trusting(roots, clock)?.with_client_auth_cert(chain, key)?)
}

fn trusting(
    roots: Vec<CertificateDer<'static>>,
    clock: &Arc<dyn Clock>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, Failure> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots);
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_details(provider, Arc::new(ClockTime(clock.clone())));
    Ok(builder.with_safe_default_protocol_versions()?.with_root_certificates(store))
}

fn certificates(pem: &str, what: &str) -> Result<Vec<CertificateDer<'static>>, Failure> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(format!("{what} holds no certificate in PEM").into()),
    }
}

#[derive(Debug)]
struct ClockTime(Arc<dyn Clock>);

impl TimeProvider for ClockTime {
    fn current_time(&self) -> Option<UnixTime> {
        let seconds = self.0.now().unix_timestamp().try_into().ok()?;
        Some(UnixTime::since_unix_epoch(Duration::from_secs(seconds)))
    }
}

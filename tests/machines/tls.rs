//! Lets axum serve HTTPS.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;

pub struct TlsListener(TcpListener, TlsAcceptor);

impl TlsListener {
    pub fn new(
        listener: TcpListener,
        certificate_pem: &str,
        key_pem: &str,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        Ok(Self(listener, acceptor(certificate_pem, key_pem)?))
    }
}

pub fn acceptor(
    certificate_pem: &str,
    key_pem: &str,
) -> Result<TlsAcceptor, Box<dyn std::error::Error>> {
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(certificate_pem.as_bytes())?],
            PrivateKeyDer::from_pem_slice(key_pem.as_bytes())?,
        )?;
    Ok(Arc::new(config).into())
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = axum::serve::Listener::accept(&mut self.0).await;
            // A guest that loses power in mid-handshake must not hold up the others for good.
            let handshake =
                tokio::time::timeout(std::time::Duration::from_secs(20), self.1.accept(stream));
            if let Ok(Ok(stream)) = handshake.await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

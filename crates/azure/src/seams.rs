//! The two things through which the product meets the world: HTTP, and time with randomness.

use std::{fmt::Debug, net::SocketAddr, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, Request, Response, header::CONTENT_LENGTH};
use secrecy::SecretString;
use time::OffsetDateTime;

use crate::{Error, Network, NetworkOptions, Result};

pub trait Clock: Send + Sync + Debug {
    fn now(&self) -> OffsetDateTime;
    fn fill_random(&self, bytes: &mut [u8]);

    /// The time as it passes for a person. A clock that skips the app's waits leaves those out.
    fn user_time(&self) -> OffsetDateTime {
        self.now()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> OffsetDateTime {
        OffsetDateTime::now_utc()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        // Keys come from here, so there is no safe way to go on without it.
        aws_lc_rs::rand::fill(bytes).expect("the system's random source failed");
    }
}

/// Sends one request with an absolute URI. It neither retries nor follows redirects.
#[async_trait]
pub trait Transport: Send + Sync + Debug {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, TransportError>;
}

/// No whole reply arrived. The request may still have taken effect.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct TransportError(pub String);

/// A request extension: connect to `address`, and use the URI's host only for TLS.
#[derive(Clone, Debug)]
pub struct Dial {
    pub address: SocketAddr,
    /// The only authorities to trust.
    pub ca_pem: String,
    pub certificate_pem: String,
    pub key_pem: SecretString,
}

/// A response extension: the certificate, in DER, with which a [`Dial`] was answered.
#[derive(Clone, Debug)]
pub struct ServedCertificate(pub Vec<u8>);

#[derive(Clone, Debug)]
pub struct Seams {
    pub transport: Arc<dyn Transport>,
    pub clock: Arc<dyn Clock>,
}

impl Seams {
    /// The system's own network, proxies, authorities and clock.
    /// `more_roots_pem` is trusted beside them.
    pub fn system(more_roots_pem: Option<String>) -> Result<Self> {
        let clock = Arc::new(SystemClock);
        let options = NetworkOptions {
            proxy: None,
            only_roots_pem: None,
            more_roots_pem,
            loopback_only: false,
            clock: clock.clone(),
        };
        Ok(Self { transport: Arc::new(Network::new(options)?), clock })
    }

    /// Any reply is `Ok`, whatever its status.
    pub(crate) async fn exchange(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        let call = describe(&request);
        // Azure answers 411 to a write that does not state its length, even an empty one.
        if [Method::PUT, Method::POST, Method::PATCH].contains(request.method()) {
            let length = request.body().len();
            request.headers_mut().insert(CONTENT_LENGTH, length.into());
        }
        let changes_azure = request.method() != Method::GET
            && request.uri().host().is_some_and(|host| host.starts_with("management."));
        let reply = self.transport.send(request).await;
        let reply = reply.map_err(|error| Error::unreachable(&error.0).during(&call))?;
        let request_id = crate::wire::request_id(reply.headers());
        let status = reply.status().as_u16();
        // A write that ARM accepts can still fail later, and support then asks for its id.
        if changes_azure {
            tracing::info!(call, status, request_id, "called");
        } else {
            tracing::debug!(call, status, request_id, "called");
        }
        Ok(reply)
    }

    /// Only a 2xx reply is `Ok`.
    pub(crate) async fn call(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let call = describe(&request);
        succeeded(self.exchange(request).await?, &call)
    }
}

pub(crate) fn succeeded(reply: Response<Bytes>, call: &str) -> Result<Response<Bytes>> {
    match reply.status().is_success() {
        true => Ok(reply),
        false => Err(Error::from_reply(&reply).during(call)),
    }
}

/// Names a call without its query, which can hold a signature.
pub(crate) fn describe(request: &Request<Bytes>) -> String {
    let uri = request.uri();
    format!("{} {}{}", request.method(), uri.host().unwrap_or_default(), uri.path())
}

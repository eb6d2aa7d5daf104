//! The app's transport in tests, where a test can change or answer any request.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, Request, Response};
use serde_json::Value;
use touchpaper::simulated::InMemory;
use touchpaper_azure::{Network, NetworkOptions, SystemClock, Transport, TransportError};

type Hook = Box<dyn FnMut(&mut Request<Bytes>) -> Option<Response<Bytes>> + Send>;

pub struct Wire {
    memory: InMemory,
    hooks: Mutex<Vec<Hook>>,
    interleaves: AtomicBool,
}

impl Wire {
    pub fn new(memory: InMemory) -> Self {
        Self { memory, hooks: Mutex::default(), interleaves: false.into() }
    }

    /// `hook` sees each request first. If it gives a reply, the request goes no further.
    pub fn intercept(
        &self,
        hook: impl FnMut(&mut Request<Bytes>) -> Option<Response<Bytes>> + Send + 'static,
    ) {
        self.hooks.lock().unwrap().push(Box::new(hook));
    }

    /// Lets `change` edit the `properties` of each deployment, on its way to Azure.
    pub fn tamper(&self, mut change: impl FnMut(&mut Value) + Send + 'static) {
        self.intercept(move |request| {
            if request.method() == Method::PUT && request.uri().path().contains("/deployments/") {
                let mut body: Value = serde_json::from_slice(request.body()).unwrap();
                change(&mut body["properties"]);
                *request.body_mut() = body.to_string().into();
                request.headers_mut().remove("content-length");
            }
            None
        });
    }

    /// From now on, requests that run at once take turns call by call.
    pub fn interleave(&self) {
        self.interleaves.store(true, Relaxed);
    }

    pub fn stop_interfering(&self) {
        self.hooks.lock().unwrap().clear();
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Wire").finish_non_exhaustive()
    }
}

#[async_trait]
impl Transport for Wire {
    async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, TransportError> {
        if self.interleaves.load(Relaxed) {
            tokio::task::yield_now().await;
        }
        let reply = self.hooks.lock().unwrap().iter_mut().find_map(|hook| hook(&mut request));
        if let Some(reply) = reply {
            return Ok(reply);
        }
        // A test's own server, such as Azurite.
        if request.uri().host() == Some("127.0.0.1") && !InMemory::is_for_host(&request) {
            let only_roots_pem = Some(self.memory.sandbox.ca_pem());
            let options = NetworkOptions {
                proxy: None,
                only_roots_pem,
                more_roots_pem: None,
                loopback_only: true,
                clock: Arc::new(SystemClock),
            };
            return Network::new(options).unwrap().send(request).await;
        }
        self.memory.send(request).await
    }
}

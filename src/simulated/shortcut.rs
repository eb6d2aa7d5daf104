//! The app's transport in a sandbox. An advance makes half a million calls for each year of a
//! cluster, so while one is under way they go without sockets and TLS.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use touchpaper_azure::{Network, Transport, TransportError};

use super::InMemory;

#[derive(Debug)]
pub struct Shortcut {
    network: Network,
    memory: InMemory,
    is_open: AtomicBool,
}

impl Shortcut {
    /// Both must lead to the same sandbox, store and queues.
    pub fn new(network: Network, memory: InMemory) -> Self {
        Self { network, memory, is_open: AtomicBool::new(false) }
    }

    pub(super) fn set_open(&self, is_open: bool) {
        self.is_open.store(is_open, Relaxed);
    }
}

#[async_trait]
impl Transport for Shortcut {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, TransportError> {
        // The webhook's receiver is the user's own, on this machine.
        match self.is_open.load(Relaxed) && !request.headers().contains_key("webhook-id") {
            true => self.memory.send(request).await,
            false => self.network.send(request).await,
        }
    }
}

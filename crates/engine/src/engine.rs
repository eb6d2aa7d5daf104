//! What every part of the engine shares.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use time::OffsetDateTime;
use touchpaper_azure::{Bus, Clock, Container};
use touchpaper_cluster::ServiceLimits;

use crate::record::Record;
use crate::seal::Keys;
use crate::store::Store;
use crate::tending::TEND_QUEUE;
use crate::ticket::{TIME_TO_LIVE, Ticket};
use crate::timer::Sent;

/// Conditional writes to try before giving up. Each lost race means another writer has won.
pub(crate) const WRITE_TRIES: usize = 8;

pub struct Engine {
    pub store: Store,
    pub bus: Bus,
    pub limits: ServiceLimits,
    pub(crate) keys: Keys,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) sent: Mutex<Sent>,
    /// Orders the audit entries of one instant.
    pub(crate) audited: AtomicU64,
}

impl Engine {
    pub fn new(container: Container, bus: Bus, keys: Keys, clock: Arc<dyn Clock>) -> Self {
        let (store, limits) = (Store::new(container), ServiceLimits::default());
        Self {
            store,
            bus,
            limits,
            keys,
            clock,
            sent: Mutex::default(),
            audited: AtomicU64::default(),
        }
    }

    /// In whole seconds, which is all that a listing's metadata holds.
    pub fn now(&self) -> OffsetDateTime {
        self.clock.now().truncate_to_second()
    }

    pub fn random<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.clock.fill_random(&mut bytes);
        bytes
    }

    /// Returns whether the ticket was sent. A failure only delays the work, because the timer sends
    /// another ticket.
    pub(crate) async fn send(&self, queue: &str, ticket: &Ticket) -> bool {
        let body = serde_json::json!(ticket).to_string();
        let sent = self.bus.send(queue, &body, Some(TIME_TO_LIVE)).await;
        if let Err(error) = &sent {
            tracing::warn!(cluster = ticket.cluster, queue, %error, "ticket not sent");
        }
        sent.is_ok()
    }

    /// Sends the record's ticket if it could be claimed at once, or if its operation has ended.
    pub(crate) async fn nudge(&self, record: &Record) {
        let now = self.now();
        match record.next_phase().zip(record.due(now)) {
            Some((phase, due)) if due <= now => self.send(phase.name(), &record.into()).await,
            Some(_) => return,
            None if record.upkeep.outbox.is_empty() => return,
            None => self.send(TEND_QUEUE, &record.into()).await,
        };
    }
}

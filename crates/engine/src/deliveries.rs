//! Events that wait for the webhook. Each is a blob of its own, so that a receiver that is down holds
//! up no record, and loses nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use touchpaper_azure::Precondition;

use crate::engine::Engine;
use crate::outcome::Error;
use crate::record::later;
use crate::store::{Store, parse};
use crate::summary::time_in;

pub const WEBHOOK_QUEUE: &str = "webhook";
const DELIVERIES: &str = "deliveries/";
/// The wait after each try. The last is repeated until one succeeds.
const WAIT_MINUTES: [u64; 4] = [1, 10, 30, 60];
const TRIES_PER_TICK: usize = 200;
const BEHIND_AFTER: Duration = Duration::from_hours(1);

#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub payload: String,
    /// Why the last try failed.
    pub error: Option<String>,
    tries: usize,
    since: i64,
    due: i64,
}

/// A delivery as a listing shows it.
pub struct Waiting {
    pub id: String,
    since: OffsetDateTime,
    due: OffsetDateTime,
}

impl Waiting {
    pub fn is_behind(&self, now: OffsetDateTime) -> bool {
        later(self.since, BEHIND_AFTER) < now
    }
}

impl Store {
    /// The oldest first.
    pub async fn deliveries(&self) -> Result<Vec<Waiting>, Error> {
        let listed = self.container.list(DELIVERIES).await?;
        let mut waiting = Vec::from_iter(listed.iter().filter_map(|blob| {
            let time = |key| time_in(&blob.metadata, key).unwrap_or(OffsetDateTime::UNIX_EPOCH);
            let id = blob.name.strip_prefix(DELIVERIES)?.to_owned();
            Some(Waiting { id, since: time("since"), due: time("due") })
        }));
        waiting.sort_by_key(|it| it.since);
        Ok(waiting)
    }

    pub async fn delivery(&self, id: &str) -> Result<Option<Delivery>, Error> {
        let name = format!("{DELIVERIES}{id}");
        self.container.get(&name).await?.map(|blob| parse(&name, &blob.bytes)).transpose()
    }

    async fn put_delivery(
        &self,
        id: &str,
        delivery: &Delivery,
        condition: Precondition,
    ) -> Result<Option<touchpaper_azure::Etag>, Error> {
        let times = [("since", delivery.since), ("due", delivery.due)];
        let metadata = BTreeMap::from(times.map(|(key, at)| (key.to_owned(), at.to_string())));
        self.put(&format!("{DELIVERIES}{id}"), delivery, &metadata, condition).await
    }
}

impl Engine {
    /// Once this has succeeded, the event is delivered whatever crashes.
    pub async fn add_delivery(&self, id: &str, payload: String) -> Result<(), Error> {
        let now = self.now().unix_timestamp();
        let delivery = Delivery { payload, error: None, tries: 0, since: now, due: now };
        if self.store.put_delivery(id, &delivery, Precondition::Absent).await?.is_some() {
            self.nudge_delivery(id).await;
        }
        Ok(())
    }

    /// Sends a message for each delivery that is due. Says how many wait, if any has for too long.
    pub async fn nudge_deliveries(&self) -> Result<Option<usize>, Error> {
        let (mut waiting, now) = (self.store.deliveries().await?, self.now());
        waiting.sort_by_key(|it| it.due);
        for delivery in waiting.iter().filter(|it| it.due <= now).take(TRIES_PER_TICK) {
            self.nudge_delivery(&delivery.id).await;
        }
        Ok(waiting.iter().any(|it| it.is_behind(now)).then_some(waiting.len()))
    }

    /// A failure only delays the delivery, because the timer sends another message.
    async fn nudge_delivery(&self, id: &str) {
        let body = serde_json::json!({ "id": id }).to_string();
        let sent = self.bus.send(WEBHOOK_QUEUE, &body, Some(crate::ticket::TIME_TO_LIVE)).await;
        if let Err(error) = sent {
            tracing::warn!(id, %error, "delivery not nudged");
        }
    }

    /// Tries a delivery, if it is due. The next try is scheduled first, so that only one worker makes
    /// this one, and a crash loses nothing.
    pub async fn deliver<F: Future<Output = Result<(), String>>>(
        &self,
        id: &str,
        send: impl FnOnce(String) -> F,
    ) -> Result<(), Error> {
        let (name, store, now) = (format!("{DELIVERIES}{id}"), &self.store, self.now());
        let Some(blob) = store.container.get(&name).await? else { return Ok(()) };
        let mut delivery: Delivery = parse(&name, &blob.bytes)?;
        if delivery.due > now.unix_timestamp() {
            return Ok(());
        }
        let minutes = WAIT_MINUTES[delivery.tries.min(WAIT_MINUTES.len() - 1)];
        delivery.due = later(now, Duration::from_mins(minutes)).unix_timestamp();
        delivery.tries += 1;
        let claimed = store.put_delivery(id, &delivery, Precondition::Matches(blob.etag)).await?;
        let Some(etag) = claimed else { return Ok(()) };
        delivery.error = send(delivery.payload.clone()).await.err();
        match &delivery.error {
            None => drop(store.container.delete(&name, Precondition::Always).await?),
            Some(error) => {
                tracing::warn!(id, error, tries = delivery.tries, "webhook failed");
                store.put_delivery(id, &delivery, Precondition::Matches(etag)).await?;
            }
        }
        Ok(())
    }
}

//! Publishes a record's outbox as CloudEvents. No phase waits for this, so neither does an install.

use serde_json::{Value, json};
use time::format_description::well_known::Rfc3339;
use touchpaper_engine::{Error, News, Record};
use touchpaper_operations::{API_PREFIX, App, EVENTS_QUEUE};

/// Sends in order, as far as the queue takes them. Gives the number of the last that went.
pub async fn publish(app: &App, record: &Record) -> Option<u64> {
    let (cluster, mut last, mut is_stuck) = (&record.desired.name, None, false);
    for news in &record.upkeep.outbox {
        let (id, event) = (id(record, news), cloud_event(record, news));
        // The webhook gets it even while the queue of events is full.
        let mut sent = hand_to_webhook(app, &id, event.clone()).await;
        if sent.is_ok() && !is_stuck {
            let queued = app.engine.bus.send_event(EVENTS_QUEUE, &id, &event.to_string()).await;
            sent = queued.map_err(Error::from);
        }
        match sent {
            _ if is_stuck => continue,
            Ok(()) => last = Some(news.number),
            Err(error) => {
                tracing::warn!(cluster, %error, "event not published yet");
                is_stuck = true;
            }
        }
        if news.topic == "failed" {
            let (operation, code) =
                (news.data["operation"].as_str(), news.data["error"]["code"].as_str());
            tracing::error!(cluster, operation, code, "operation failed");
        }
    }
    last
}

async fn hand_to_webhook(app: &App, id: &str, mut event: Value) -> Result<(), Error> {
    if app.webhook.is_none() {
        return Ok(());
    }
    // Standard Webhooks has this name for it.
    event["timestamp"] = event["time"].clone();
    app.engine.add_delivery(id, event.to_string()).await
}

/// Says whether there was anything to forget.
pub fn forget_up_to(record: &mut Record, last: u64) -> bool {
    let before = record.upkeep.outbox.len();
    record.upkeep.outbox.retain(|news| news.number > last);
    record.upkeep.outbox.len() < before
}

/// The same however often the event is sent, even by a record that has taken its cluster's place.
fn id(record: &Record, news: &News) -> String {
    format!("{}-{}", news.data["uid"].as_str().unwrap_or(&record.uid), news.number)
}

fn cloud_event(record: &Record, news: &News) -> Value {
    json!({
        "specversion": "1.0",
        "id": id(record, news),
        "source": format!("{API_PREFIX}/clusters"),
        "subject": record.desired.name,
        "type": format!("touchpaper.cluster.{}", news.topic),
        "time": news.time.format(&Rfc3339).ok(),
        "datacontenttype": "application/json",
        "data": news.data,
    })
}

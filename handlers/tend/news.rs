//! Publishes a record's outbox as CloudEvents. No phase waits for this, so neither does an install.

use serde_json::{Value, json};
use time::format_description::well_known::Rfc3339;
use touchpaper_engine::{Error, News, Record};
use touchpaper_operations::{API_PREFIX, App, EVENTS_QUEUE};

/// The numbers of the last events that have gone to the webhook and the log, and to the queue.
pub struct Published {
    told: u64,
    queued: u64,
}

/// Sends in order, as far as each takes them. A full queue holds up nothing else.
pub async fn publish(app: &App, record: &Record) -> Published {
    let (outbox, cluster) = (&record.upkeep.outbox, &record.desired.name);
    let mut done = Published { told: record.upkeep.told_count, queued: 0 };
    for news in outbox.iter().filter(|it| it.number > record.upkeep.told_count) {
        if let Err(error) = tell(app, record, news).await {
            tracing::warn!(cluster, %error, "event not handed to the webhook yet");
            break;
        }
        done.told = news.number;
    }
    for news in outbox {
        let event = cloud_event(record, news).to_string();
        if let Err(error) = app.engine.bus.send_event(EVENTS_QUEUE, &id(record, news), &event).await
        {
            tracing::warn!(cluster, %error, "event not published yet");
            break;
        }
        done.queued = news.number;
    }
    done
}

async fn tell(app: &App, record: &Record, news: &News) -> Result<(), Error> {
    if news.topic == "failed" {
        let (operation, code) =
            (news.data["operation"].as_str(), news.data["error"]["code"].as_str());
        tracing::error!(cluster = record.desired.name, operation, code, "operation failed");
    }
    if app.webhook.is_none() {
        return Ok(());
    }
    // Standard Webhooks has this name for it.
    let mut event = cloud_event(record, news);
    event["timestamp"] = event["time"].clone();
    app.engine.add_delivery(&id(record, news), event.to_string()).await
}

impl Published {
    /// Forgets what has gone everywhere. Says whether the record has changed.
    pub fn enter(&self, record: &mut Record) -> bool {
        let upkeep = &mut record.upkeep;
        let before = (upkeep.outbox.len(), upkeep.told_count);
        upkeep.told_count = upkeep.told_count.max(self.told);
        upkeep.outbox.retain(|news| news.number > self.queued.min(self.told));
        (upkeep.outbox.len(), upkeep.told_count) != before
    }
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

//! Turns messages that Service Bus gave up on into refusals, which users can see.

use serde_json::Value;
use touchpaper_azure::DeadLetter;
use touchpaper_cluster::Failure;
use touchpaper_engine::{Error, Refusal};
use touchpaper_operations::messages::{self, echo};
use touchpaper_operations::{App, REQUESTS_QUEUE, trigger_queues};

/// The rest wait for the next tick.
const PER_QUEUE: usize = 20;

pub async fn drain(app: &App) {
    let drains = trigger_queues().map(async |queue| {
        if let Err(error) = drain_queue(app, queue).await {
            tracing::error!(queue, %error, "dead letters not drained");
        }
    });
    futures::future::join_all(drains).await;
}

async fn drain_queue(app: &App, queue: &str) -> Result<(), Error> {
    for _ in 0..PER_QUEUE {
        let Some(letter) = app.engine.bus.lock_dead_letter(queue).await? else { break };
        tracing::error!(
            queue,
            id = letter.id,
            reason = letter.reason,
            "a message was dead-lettered"
        );
        // Recorded before it is removed, so that it never just vanishes.
        let refusal = refusal(app, queue, &letter);
        match queue {
            REQUESTS_QUEUE => {
                let text = encoding_rs::UTF_8.decode(&letter.body).0.into_owned();
                messages::refuse_undelivered(app, refusal, text).await?;
            }
            _ => app.engine.store.refuse(refusal).await?,
        }
        app.engine.bus.remove_dead_letter(queue, &letter).await?;
    }
    Ok(())
}

fn refusal(app: &App, queue: &str, letter: &DeadLetter) -> Refusal {
    let body: Value = serde_json::from_slice(&letter.body).unwrap_or_default();
    let echo = |key: &str| body.get(key)?.as_str().map(echo);
    let is_ticket = queue != REQUESTS_QUEUE;
    let advice = match is_ticket {
        true => {
            "The timer sends the step again. If that keeps failing, look in the function app's logs."
        }
        false => {
            "Nothing was done for it. Look in the function app's logs for the cause, and send it again."
        }
    };
    let message =
        format!("Service Bus gave up on a message in the queue {queue} ({}).", letter.reason);
    Refusal {
        message_id: letter.id.clone(),
        sent_at: letter.sent_at.unwrap_or_else(|| app.engine.now()),
        action: echo("action"),
        name: echo(if is_ticket { "cluster" } else { "name" }),
        error: Failure::new("DeadLettered", message, advice),
    }
}

//! Makes one try at delivering an event. It has a queue of its own, so that a slow receiver keeps no
//! other work waiting.

use serde::Deserialize;
use touchpaper_engine::Error;
use touchpaper_operations::App;

use crate::runtime::Message;

#[derive(Deserialize)]
struct Nudge {
    id: String,
}

pub async fn run(app: &App, message: Message) -> Result<(), Error> {
    let (Some(webhook), Ok(Nudge { id })) = (&app.webhook, serde_json::from_slice(&message.body))
    else {
        return Ok(());
    };
    // The broker would try again at once, so a failure is left to `reconcile`.
    let send = |payload| webhook.send(&id, payload, &app.seams);
    if let Err(error) = app.engine.deliver(&id, send).await {
        tracing::error!(id, %error, "a delivery could not be read or written");
    }
    Ok(())
}

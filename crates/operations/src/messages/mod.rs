//! Takes the API's requests as messages on the `requests` queue, and applies those for one cluster
//! in the order sent.

mod action;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use touchpaper_cluster::Failure;
use touchpaper_engine::{
    AuditEntry, AuditKey, AuditResult, Caller, Entrance, Error, InboxEntry, Owner, Record, Refusal,
    Request, State, later,
};

pub use self::action::FILE_ACTIONS;
use self::action::Message;
use crate::app::App;
use crate::requests::RequestError;

/// A refusal repeats the sender's words only this far.
const ECHOED_CHARS: usize = 80;
/// Service Bus does not say who has sent a message.
const ACTOR: &str = "queue";
/// How long a message is tried again after errors that may pass, before it is refused.
const PATIENCE: Duration = Duration::from_mins(30);

/// What the inbox keeps of a message. It may hold secrets, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
struct Content {
    id: String,
    text: String,
}

/// `number` is the message's sequence number in its queue.
pub async fn receive(
    app: &App,
    id: String,
    text: String,
    sent_at: Option<OffsetDateTime>,
    number: Option<u64>,
) -> Result<(), Error> {
    let (content, now) = (Content { id, text }, app.engine.now());
    let sent_at = sent_at.unwrap_or(now);
    // An invocation by hand has no number, and so no place in the order.
    let Some(number) = number else {
        let refusal = carry_out(app, &content, sent_at, None).await?;
        return conclude(app, content, (sent_at, None), (refusal, false)).await;
    };
    let message = Message::read(&content.text).ok();
    let entry = InboxEntry {
        sent_at,
        number,
        arrived_at: now,
        cluster: message.as_ref().and_then(Message::cluster).unwrap_or_default(),
        action: message.as_ref().and_then(Message::known_action).unwrap_or_default().to_owned(),
    };
    app.engine.add_to_inbox(&entry, serde_json::json!(content).to_string().into()).await?;
    // The message is safe now, and the timer tries again with a pause that the broker would not give.
    if let Err(error) = apply_waiting(app, &entry.cluster).await {
        tracing::error!(cluster = entry.cluster, %error, "a message is not applied yet");
    }
    Ok(())
}

/// Applies the inbox's messages for one name, up to the first that must wait. Several workers may
/// do so at once: a record takes each message once, and none that is older than its last.
pub async fn apply_waiting(app: &App, name: &str) -> Result<(), Error> {
    let (engine, now) = (&app.engine, app.engine.now());
    let inbox = engine.inbox().await?;
    let entries = Vec::from_iter(inbox.in_order(now).filter(|entry| entry.cluster == name));
    for (index, entry) in entries.iter().enumerate() {
        let Some(opened) = engine.read_entry(entry).await? else { continue };
        let (content, outcome) = match opened.and_then(|bytes| decode(&bytes)) {
            Ok(content) => {
                let outcome =
                    carry_out(app, &content, inbox.sent_at(entry), Some(entry.number)).await;
                (content, outcome)
            }
            Err(failure) => (stand_in(entry), Ok(Some(failure))),
        };
        let is_overtaken = async || is_overtaken(app, &entries[index..]).await;
        let has_failed = outcome.is_err();
        let refusal = match outcome {
            Err(error) if !is_overtaken().await? && has_patience(app, entry).await? => {
                return Err(error);
            }
            Err(error) => Some(error.failure()),
            Ok(Some(failure))
                if !is_overtaken().await? && will_pass(app, entry, &failure).await? =>
            {
                return Ok(());
            }
            Ok(refusal) => refusal,
        };
        // If another worker has closed the entry, no refusal is recorded: that worker may have
        // applied this message and the next, and only that made this try fail.
        if refusal.is_none() || engine.read_entry(entry).await?.is_some() {
            conclude(app, content, (entry.sent_at, Some(entry.number)), (refusal, has_failed))
                .await?;
        }
        engine.close_entry(entry).await?;
    }
    Ok(())
}

/// Whether the first of these messages need not wait, because a later one will destroy its cluster.
/// That destroy waits for an install, and for a changed file, which may protect the cluster.
async fn is_overtaken(app: &App, entries: &[&InboxEntry]) -> Result<bool, Error> {
    let Some(first) = entries.first().filter(|it| !may_install(it)) else { return Ok(false) };
    let following =
        entries.iter().take_while(|it| !["upgrade", "apply"].contains(&&*it.action)).skip(1);
    for destroy in following.filter(|it| it.action == "destroy") {
        let Some(Ok(bytes)) = app.engine.read_entry(destroy).await? else { continue };
        let Some(message) = decode(&bytes).ok().and_then(|it| Message::read(&it.text).ok()) else {
            continue;
        };
        let is_target = |record: &Record| {
            let is_named = |uid: &str| uid.trim().eq_ignore_ascii_case(&record.uid);
            !record.desired.protect && message.fields.optional("uid").is_none_or(is_named)
        };
        if app.engine.store.read(&first.cluster).await?.is_none_or(|it| is_target(&it.record)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn may_install(entry: &InboxEntry) -> bool {
    ["install", "apply"].contains(&entry.action.as_str())
}

/// The time counts from the cluster's last event too, because the message may have waited for that.
async fn has_patience(app: &App, entry: &InboxEntry) -> Result<bool, Error> {
    let stored = app.engine.store.read(&entry.cluster).await?;
    let last = stored.and_then(|it| Some(it.record.events.iter().next_back()?.time));
    let since = last.map_or(entry.arrived_at, |last| last.max(entry.arrived_at));
    Ok(app.engine.now() < later(since, PATIENCE))
}

/// Whether the refusal ends with the operation that is running.
async fn will_pass(app: &App, entry: &InboxEntry, refusal: &Failure) -> Result<bool, Error> {
    Ok(match refusal.code.as_str() {
        "OperationRunning" => true,
        "BeingDestroyed" if may_install(entry) => {
            let stored = app.engine.store.read(&entry.cluster).await?;
            stored.is_none_or(|stored| stored.record.state() != State::Failed)
        }
        _ => false,
    })
}

/// Gives the reason if the message is refused. An error may pass.
async fn carry_out(
    app: &App,
    content: &Content,
    sent_at: OffsetDateTime,
    number: Option<u64>,
) -> Result<Option<Failure>, Error> {
    let carried = async {
        let message = Message::read(&content.text)?;
        // Whoever may send to the queue is trusted, and may name whom a new cluster is for.
        let identity =
            message.fields.optional("owner").map(|id| Owner { id: echo(id), name: None });
        let request = Request::new(Caller { identity, ..Caller::trusted(ACTOR) }, sent_at);
        let request = Request { id: Some(content.id.clone()), number, ..request };
        // Boxed, because an unoptimised build copies this large future into each caller's frame.
        Box::pin(message.carry_out(app, &request)).await
    };
    match carried.await {
        Ok(()) => Ok(None),
        Err(RequestError::Refused(_, failure) | RequestError::Trouble(Error::Fatal(failure))) => {
            Ok(Some(failure))
        }
        Err(RequestError::Trouble(passing)) => Err(passing),
    }
}

/// Records a message that never reached its function.
pub async fn refuse_undelivered(app: &App, refusal: Refusal, text: String) -> Result<(), Error> {
    let content = Content { id: refusal.message_id, text };
    conclude(app, content, (refusal.sent_at, None), (Some(refusal.error), true)).await
}

/// Enters the message in the audit log, and keeps any refusal for its sender. Safe to repeat.
async fn conclude(
    app: &App,
    content: Content,
    (sent_at, number): (OffsetDateTime, Option<u64>),
    (refusal, has_failed): (Option<Failure>, bool),
) -> Result<(), Error> {
    let (store, message) = (&app.engine.store, Message::read(&content.text).ok());
    let action = message.as_ref().and_then(|it| it.action.as_deref()).map(echo);
    let name = message.as_ref().and_then(|it| it.name.as_deref()).map(echo);
    if action.as_deref() != Some("plan") {
        let (caller, verb) = (Caller::trusted(ACTOR), action.as_deref().unwrap_or_default());
        let mut entry = AuditEntry::new(&caller, Entrance::Queue, verb, sent_at);
        let subject = message.as_ref().and_then(Message::cluster);
        entry.pool = subject.as_deref().and_then(|it| it.strip_prefix("pool:")).map(str::to_owned);
        entry.name = subject.or(name.clone()).filter(|_| entry.pool.is_none());
        entry.fields = message.map(|it| crate::audit::fields(&it.fields.0)).unwrap_or_default();
        entry.fields.insert("messageId".to_owned(), echo(&content.id));
        let result = match refusal {
            None => AuditResult::Accepted,
            Some(_) if has_failed => AuditResult::Failed,
            Some(_) => AuditResult::Refused,
        };
        let key = AuditKey::of_message(sent_at, number, &content.id);
        store.audit(&key, &entry.ended(result, refusal.as_ref())).await?;
    }
    let Some(error) = refusal else { return Ok(()) };
    store.refuse(Refusal { message_id: content.id, sent_at, action, name, error }).await
}

/// As much of a sender's words as is kept.
pub fn echo(text: &str) -> String {
    text.chars().take(ECHOED_CHARS).collect()
}

fn decode(bytes: &[u8]) -> Result<Content, Failure> {
    serde_json::from_slice(bytes).map_err(|_| {
        Failure::new("UnreadableMessage", "Another release stored the message.", "Send it again.")
    })
}

/// As much as is known of a message that cannot be read.
fn stand_in(entry: &InboxEntry) -> Content {
    let text = serde_json::json!({"action": entry.action, "name": entry.cluster}).to_string();
    Content { id: format!("#{}", entry.number), text }
}

//! Looks after one cluster between its operations, or after its tombstone. All of it is safe to
//! repeat, so a ticket is only a nudge here too, and `reconcile` sends another if this one fails.
//! A ticket without a `uid` is for the messages that wait for its name. A pool has tickets too.

mod news;
mod schedule;
mod sweep;

use touchpaper_cluster::Wait;
use touchpaper_engine::pools::POOL_TICKET;
use touchpaper_engine::{Action, Error, InboxEntry, Record, Ticket};
use touchpaper_operations::{App, destroy, messages, pools};
use touchpaper_plan::{Step, Task};

use crate::runtime::Message;

pub async fn run(app: &App, message: Message) -> Result<(), Error> {
    let Ok(ticket) = serde_json::from_slice::<Ticket>(&message.body) else {
        tracing::warn!(id = message.id, "dropped a message that is no ticket");
        return Ok(());
    };
    if let Err(error) = tend(app, &ticket).await {
        tracing::error!(cluster = ticket.cluster, %error, "upkeep failed");
    }
    Ok(())
}

async fn tend(app: &App, ticket: &Ticket) -> Result<(), Error> {
    let (engine, now) = (&app.engine, app.engine.now());
    let (name, uid) = (&ticket.cluster, &ticket.uid);
    if uid.is_empty() {
        return messages::apply_waiting(app, name).await;
    } else if uid == POOL_TICKET {
        return pools::tend(app, name).await;
    }
    let note_time = |record: &mut Record| {
        record.warn_of_expiry(now) | record.access.end_password(now.unix_timestamp())
    };
    let Some(record) = engine.update(name, uid, note_time).await? else {
        return sweep::sweep(app, name, uid).await;
    };
    if !record.upkeep.outbox.is_empty() {
        let published = news::publish(app, &record).await;
        engine.update(name, uid, |record| published.enter(record)).await?;
    }
    if let Some(expiry) = record.expires_at.filter(|at| *at <= now) {
        // A message that may put the expiry off must not lose by waiting its turn. A file counts
        // only if it was sent in time, so that a stream of them cannot keep a cluster for ever.
        let may_put_off = |it: &InboxEntry| match it.action.as_str() {
            "apply" | "upgrade" => it.sent_at <= expiry,
            action => action == "extend",
        };
        if engine.inbox().await?.open().any(|it| it.cluster == *name && may_put_off(it)) {
            return Ok(());
        }
        let expire = Action::Expire(destroy::steps);
        return engine.timed_request(&record, ("expiry", "destroy"), &expire).await.map(drop);
    }
    if schedule::follow(app, &record).await? {
        return Ok(());
    }
    let subscription = record.desired.subscription.as_deref().unwrap_or_default();
    let is_due =
        |at: Option<_>| at.is_some_and(|at| at <= now) && app.arm.has_room(subscription, false);
    // Either reads at most as much as preflight, and has as long.
    let step = if is_due(record.inspection_at()) {
        engine.reseal(uid).await?;
        Step::new("inspection", Task::Inspect, Wait::Preflight)
    } else if is_due(record.watch_at()) {
        Step::new("health", Task::Watch, Wait::Preflight)
    } else {
        return Ok(());
    };
    let is_watched = app.blueprint_of(&record).repairs_itself();
    engine.begin_upkeep(&record, &[step], is_watched).await
}

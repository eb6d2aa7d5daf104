//! A worker that stalled past a destroy can still have made a group, a record or a secret.

use touchpaper_engine::{Error, Outcome, Overview, Record};
use touchpaper_operations::destroy::Remover;
use touchpaper_operations::{App, grants};

use super::news;

pub async fn sweep(app: &App, name: &str, uid: &str) -> Result<(), Error> {
    let (store, now) = (&app.engine.store, app.engine.now());
    let tombstones = store.tombstones(Some(name)).await?;
    let Some(tombstone) = tombstones
        .iter()
        .find(|tombstone| tombstone.uid == uid && tombstone.sweep_at.is_some_and(|at| at <= now))
    else {
        return Ok(());
    };
    let Some(mut record) = store.tombstone(tombstone).await? else { return Ok(()) };
    news::publish(app, &record).await.enter(&mut record);
    if now - tombstone.destroyed_at < time::Duration::DAY
        && let Err(error) = store.note_last_spend(Overview::of(&record, now), now).await
    {
        tracing::warn!(cluster = name, %error, "its last spend was not noted yet");
    }
    // The first visit, straight after the destroy, is only for the news.
    let swept = match tombstone.is_fresh(now) {
        true => Ok(true),
        false => remove_leftovers(app, &record).await,
    };
    // Work under way is looked at again next tick, and so is a fault that may pass.
    let again = match &swept {
        Ok(finished) => !finished,
        Err(error) => error.may_pass(),
    };
    store
        .write_tombstone(
            &record,
            tombstone.destroyed_at,
            if again { tombstone.destroyed_at } else { now },
        )
        .await?;
    swept.map(drop)
}

/// Says whether nothing is left.
async fn remove_leftovers(app: &App, record: &Record) -> Result<bool, Error> {
    let mut ledger = record.applied.ledger.clone();
    app.engine.erase_secrets(&record.uid).await?;
    app.engine.store.erase_receipts(record).await?;
    grants::revoke(app, record, &record.applied.every_grant(), &mut ledger).await?;
    let Some(mut remover) = Remover::new(app, record, &mut ledger) else { return Ok(true) };
    remover.trust_only_the_uid();
    Ok([remover.withdraw_dns().await?, remover.remove_everything().await?]
        == [Outcome::Done, Outcome::Done])
}

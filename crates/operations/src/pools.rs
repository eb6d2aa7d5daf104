//! Carries out what a pool has decided.

use touchpaper_cluster::{Failure, Overrides};
use touchpaper_engine::pools::{Chore, Member, Pool};
use touchpaper_engine::{Caller, Error, Owner, Record};
use touchpaper_plan::Load;

use crate::app::App;
use crate::requests::{self, RequestError};
use crate::{destroy, limits};

/// One chore that fails holds up no other. The pool stays due until all are done.
pub async fn tend(app: &App, name: &str) -> Result<(), Error> {
    let Some(pool) = app.engine.update_pool(name, None, |_| Ok::<_, Error>(())).await? else {
        return Ok(());
    };
    let mut result = Ok(());
    for (member, chore) in pool.chores(app.engine.now().unix_timestamp()) {
        let done = match chore {
            Chore::Create => create(app, &pool, member).await,
            Chore::HandOver => hand_over_or_end(app, name, member).await,
            Chore::Destroy => app.engine.destroy_member(member, destroy::steps).await,
            Chore::Switch(power) => {
                let decide =
                    |record: &Record| requests::decide_power(app, record, power, "by its pool");
                app.engine.switch_member(member, &decide).await
            }
        };
        result = result.and(done);
    }
    result
}

async fn create(app: &App, pool: &Pool, member: &Member) -> Result<(), Error> {
    let created = async {
        let overrides = Overrides { name: Some(member.name.clone()), ..Overrides::default() };
        // What the file names was held against its sender's allowances when it was applied.
        let (file, caller) = (app.engine.pool_file(pool)?, Caller::trusted("pool"));
        let document = requests::read_file(app, &file, overrides, (None, &caller)).await?;
        Ok(app.engine.create_member(pool, member, &requests::submission(app, document)).await?)
    };
    match created.await {
        Ok(()) => Ok(()),
        Err(RequestError::Refused(_, failure) | RequestError::Trouble(Error::Fatal(failure))) => {
            let give_up = |pool: &mut Pool| {
                pool.give_up(&member.uid, failure.clone(), app.engine.now().unix_timestamp());
                Ok::<_, Error>(())
            };
            app.engine.update_pool(&pool.spec.name, None, give_up).await.map(drop)
        }
        Err(RequestError::Trouble(passing)) => Err(passing),
    }
}

/// A claim that would pass a limit must not hold its cluster until it lapses.
async fn hand_over_or_end(app: &App, name: &str, member: &Member) -> Result<(), Error> {
    if hand_over(app, member).await?.is_err() {
        let cancel = |pool: &mut Pool| {
            let own = pool.members.iter_mut().filter(|it| it.uid == member.uid);
            // Another worker may have handed it over since.
            let claims = own.filter(|it| !it.state.was_claimed()).flat_map(|it| &mut it.claim);
            claims.for_each(|it| it.is_cancelled = true);
            Ok::<_, Error>(())
        };
        app.engine.update_pool(name, None, cancel).await?;
    }
    Ok(())
}

/// The inner error lists the limits that its new owner would pass.
pub(crate) async fn hand_over(
    app: &App,
    member: &Member,
) -> Result<Result<Option<Record>, Vec<Failure>>, Error> {
    let Some(claim) = member.claim.as_ref().filter(|_| !member.is_unwanted) else {
        return Ok(Ok(None));
    };
    let admit = |record: Record| async move {
        limits::passed_by_transfer(app, &record, claim.owner.as_ref()).await
    };
    app.engine.hand_over(member, claim, admit).await
}

pub(crate) fn is_same_owner(one: Option<&Owner>, other: Option<&Owner>) -> bool {
    one.map(|it| it.id.to_lowercase()) == other.map(|it| it.id.to_lowercase())
}

/// Of the largest of the pool's spares, or else the smallest of its claimed clusters. It is none until
/// one has passed its preflight.
pub(crate) async fn load_of_one(app: &App, pool: &str) -> Result<Load, Error> {
    let all = app.engine.store.summaries().await?;
    let loads = |is_claimed| {
        let own = all.iter().filter(move |it| {
            it.pool.as_ref().is_some_and(|it| it.0 == pool && it.1.was_claimed() == is_claimed)
        });
        own.map(|it| it.load).filter(|it| it.cores > 0)
    };
    let spare = loads(false).max_by_key(|it| it.cores);
    Ok(spare.or_else(|| loads(true).min_by_key(|it| it.cores)).unwrap_or_default())
}

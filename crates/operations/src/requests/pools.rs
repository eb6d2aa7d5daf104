//! The requests about a pool of clusters: its file, its destroy, and claims.

use http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use touchpaper_blueprint::Effect;
use touchpaper_cluster::pool::{self, Spec};
use touchpaper_cluster::{
    Cap, Difference, Document, Failure, Overrides, differences, limits as most,
};
use touchpaper_engine::pools::{Chore, Claim, Pool};
use touchpaper_engine::{Caller, Owner, Record, Request};
use touchpaper_plan::Load;

use super::plan::plan_document;
use super::{Call, Change, Plan, RequestError, read_file};
use crate::app::App;
use crate::{limits, pools};

const ID_LENGTH: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claiming {
    /// Any name for this claim. The same id gets the same cluster, until that is destroyed.
    #[schemars(example = &"pr-123")]
    id: String,
    /// How long the cluster lives from the claim on. By default the pool's `claimTtl`.
    #[schemars(example = &"2h")]
    ttl: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimId {
    /// That of the claim.
    #[schemars(example = &"pr-123")]
    pub id: String,
}

/// The pool, the claim's id, and its cluster if it has been handed over.
pub type Claimed = (Pool, String, Option<Record>);

pub fn not_found(name: &str) -> RequestError {
    let failure = Failure::new(
        "PoolNotFound",
        format!("There is no pool named {name}."),
        "`touchpaper pools` lists them.",
    );
    RequestError::Refused(StatusCode::NOT_FOUND, failure)
}

fn conflict(code: &str, message: String, advice: &str) -> RequestError {
    RequestError::Refused(StatusCode::CONFLICT, Failure::new(code, message, advice))
}

fn may_control(pool: &Pool, caller: &Caller, why: &str) -> Result<(), RequestError> {
    if caller.stands_for(pool.owner.as_ref()) {
        return Ok(());
    }
    let owner = pool.owner.as_ref().map_or("the admins", Owner::label);
    let message = format!("The pool {} belongs to {owner}{why}.", pool.spec.name);
    let failure = Failure::new("NotYourPool", message, "Ask its owner or an admin.");
    Err(RequestError::Refused(StatusCode::FORBIDDEN, failure))
}

async fn read(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    caller: &Caller,
) -> Result<(Spec, Document), RequestError> {
    let document = Box::pin(read_file(app, file, overrides, (None, caller))).await?;
    let advice = "Add `kind: ClusterPool`, or use the routes under `/clusters`.";
    let spec = document
        .pool
        .clone()
        .ok_or_else(|| Failure::invalid("kind", "is not that of a pool", advice))?;
    Ok((spec, document))
}

/// A claim may still name its own.
fn ttl_problem(app: &App, spec: &Spec) -> Option<Failure> {
    app.engine.limits.life_problem(Some(spec.claim_ttl_seconds? as i64))
}

/// Makes the pool, or changes it. The result says whether anything has changed.
pub async fn apply(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    request: &Request,
) -> Result<(Pool, bool), RequestError> {
    let (spec, document) = read(app, file, overrides, &request.caller).await?;
    let (name, caller, engine) = (&spec.name, &request.caller, &app.engine);
    let file = document.cluster_file().to_string().into_bytes();
    let is_same_file = |pool: &Pool| {
        let stored =
            engine.pool_file(pool).ok().and_then(|it| serde_json::from_slice::<Value>(&it).ok());
        stored.as_ref() == Some(document.cluster_file())
    };
    let before = engine.store.pool(name).await?.filter(|it| !it.is_destroyed());
    if let Some(before) = &before {
        may_control(before, caller, "")?;
    }
    let mut problems = Vec::from_iter(ttl_problem(app, &spec));
    if !before.as_ref().is_some_and(is_same_file) {
        let (file, whose) =
            ((&document.cluster, &document.secrets), (caller.identity.as_ref(), true));
        problems.extend(limits::passed_by(app, file, None, whose).await?);
    }
    // The pool's own clusters may be what the owner has.
    problems.retain(|it| before.is_none() || !it.target().starts_with("owner."));
    limits::refuse(problems)?;
    let mut new = Pool::new(spec.clone(), document.cluster.clone());
    new.is_destroy_requested = true;
    let change = |pool: &mut Pool| {
        if !pool.remember(request.id.as_ref()) {
            return Ok(());
        } else if pool.is_destroyed() {
            (pool.owner, pool.is_destroy_requested) = (caller.identity.clone(), false);
        }
        may_control(pool, caller, "")?;
        pool.take_turn(request).map_err(|it| RequestError::Refused(StatusCode::CONFLICT, it))?;
        if pool.is_destroy_requested {
            let message = format!("The pool {name} is being destroyed.");
            return Err(conflict("BeingDestroyed", message, "Wait until it is destroyed."));
        }
        if !is_same_file(pool) {
            engine.set_pool_file(pool, &file)?;
            (pool.cluster, pool.generation) = (document.cluster.clone(), pool.generation + 1);
            pool.set_shares_access(
                pool::shared_access(&document.cluster, &document.secrets).is_some(),
            );
        }
        pool.spec = spec.clone();
        pool.resume();
        Ok(())
    };
    let pool =
        engine.update_pool(name, Some(&new), change).await?.ok_or_else(|| not_found(name))?;
    engine.nudge_pool(name).await;
    let is_same =
        before.is_some_and(|it| (&it.spec, it.generation) == (&pool.spec, pool.generation));
    Ok((pool, !is_same))
}

/// The plan of one of its clusters, with how the file differs from the pool of its name.
pub async fn plan(
    app: &App,
    file: &[u8],
    overrides: Overrides,
    caller: &Caller,
) -> Result<Plan, RequestError> {
    let (spec, document) = read(app, file, overrides, caller).await?;
    let stored = app.engine.store.pool(&spec.name).await?;
    let stored =
        stored.filter(|it| !it.is_destroy_requested && caller.stands_for(it.owner.as_ref()));
    let mut changes = None;
    if let Some(stored) = stored {
        let keys = |it: &Spec| {
            let ttl = it.claim_ttl_seconds.map(|seconds| format!("{seconds}s"));
            [
                ("size", json!(it.size)),
                ("running", json!(it.running)),
                ("maxSize", json!(it.max_size)),
                ("claimTtl", json!(ttl)),
                ("schedule", json!(it.schedule)),
            ]
        };
        let own = keys(&stored.spec).into_iter().zip(keys(&spec)).filter(|(old, new)| old != new);
        let own = own.map(|((path, from), (_, to))| (path.to_owned(), from, to, Effect::InPlace));
        let old = touchpaper_cluster::read(&app.engine.pool_file(&stored)?, &Overrides::default());
        let secrets = old.map(|it| it.secrets).unwrap_or_default();
        let inner =
            differences((&stored.cluster, &secrets), (&document.cluster, &document.secrets))
                .into_iter();
        let inner = inner.map(|Difference { path, from, to }| {
            (format!("cluster.{path}"), from, to, Effect::ReplacesMachines)
        });
        let all = own.chain(inner).map(|(path, from, to, effect)| Change {
            path,
            from,
            to,
            effect,
            reason: None,
        });
        changes = Some(all.collect());
    }
    let mut plan = plan_document(app, document, None, (caller, None)).await?;
    plan.problems.extend(ttl_problem(app, &spec));
    // A pool that is full, or at its owner's limit, could not make one more cluster now, and need not.
    if changes.is_some() {
        let is_for_now =
            |it: &mut Failure| it.code == "QuotaTooLow" || it.target().starts_with("owner.");
        plan.warnings.extend(plan.problems.extract_if(.., is_for_now));
    }
    Ok(Plan { name: spec.name, changes, ..plan })
}

/// Destroys its unclaimed clusters, and drops the claims that wait.
pub async fn destroy(app: &App, name: &str, request: &Request) -> Result<Pool, RequestError> {
    pool::check_name(name)?;
    let change = |pool: &mut Pool| {
        may_control(pool, &request.caller, "")?;
        if pool.remember(request.id.as_ref()) {
            pool.take_turn(request)
                .map_err(|it| RequestError::Refused(StatusCode::CONFLICT, it))?;
            pool.is_destroy_requested = true;
        }
        Ok::<_, RequestError>(())
    };
    let pool = app.engine.update_pool(name, None, change).await?.ok_or_else(|| not_found(name))?;
    app.engine.nudge_pool(name).await;
    Ok(pool)
}

fn read_id(text: &str) -> Result<String, Failure> {
    let id = text.trim();
    if (1..=ID_LENGTH).contains(&id.len()) && id.chars().all(|c| c.is_ascii_graphic()) {
        return Ok(id.to_owned());
    }
    let advice = format!("Use up to {ID_LENGTH} ASCII letters, digits and signs, without spaces.");
    Err(Failure::invalid("id", "It is not a claim's id.", advice))
}

/// How a caller waits. It makes no claim, so one that has ended stays so.
pub async fn read_claim(
    app: &App,
    name: &str,
    id: &str,
    caller: &Caller,
) -> Result<Claimed, RequestError> {
    let (id, store) = (read_id(id)?, &app.engine.store);
    let pool = store.pool(name).await?.ok_or_else(|| not_found(name))?;
    let stored = match pool.member_for(&id, caller.identity.as_ref()) {
        Some(member) => store.read_with_uid(&member.name, Some(&member.uid)).await?,
        None => None,
    };
    Ok((pool, id, stored.map(|it| it.record).filter(|it| !it.is_spare())))
}

/// Safe to repeat.
pub async fn claim(call: Call<'_>) -> Result<Claimed, RequestError> {
    let Call { app, name, fields, request } = call;
    pool::check_name(name)?;
    let Claiming { id, ttl } = fields.read()?;
    let (id, owner, service) =
        (read_id(&id)?, request.caller.identity.as_ref(), &app.engine.limits);
    let ttl = ttl.map(|text| touchpaper_cluster::parse_duration_within(&text, &most::TTL));
    let ttl = ttl.transpose().map_err(|it| it.at("ttl"))?.map(|it| it.as_secs());
    let loads = match service.owner == Cap::default() {
        true => None,
        false => Some((pools::load_of_one(app, name).await?, app.engine.load_of(owner, "").await?)),
    };
    let enter = |pool: &mut Pool| {
        let is_known = pool.member_for(&id, owner).is_some()
            || pool.waiting.iter().any(|it| it.is(&id, owner));
        if !pool.remember(request.id.as_ref()) || is_known || pool.has_cancelled_since(&id, request)
        {
            return Ok(());
        } else if pool.is_destroy_requested {
            return Err(not_found(name));
        } else if pool.shares_access {
            may_control(
                pool,
                &request.caller,
                ", and each of its clusters holds what opens the others",
            )?;
        }
        if pool.waiting.len() >= most::POOL_CLUSTERS as usize {
            let message = format!("{} claims wait for the pool {name}.", pool.waiting.len());
            return Err(conflict(
                "TooManyClaims",
                message,
                "Try again later, or raise its `maxSize`.",
            ));
        }
        let ttl_seconds =
            ttl.or(pool.spec.claim_ttl_seconds).or(service.default_ttl.map(|it| it.as_secs()));
        limits::refuse(Vec::from_iter(service.life_problem(ttl_seconds.map(|it| it as i64))))?;
        if let Some((one, held)) =
            loads.filter(|_| !pools::is_same_owner(pool.owner.as_ref(), owner))
        {
            let spares = pool.members.iter().filter(|it| !it.state.was_claimed());
            let open = spares.flat_map(|it| &it.claim).chain(&pool.waiting);
            let others = open.filter(|it| it.is(&it.id, owner)).fold(held, |sum, _| sum + one);
            limits::refuse(limits::over("owner", service.owner, (one, Load::default()), others))?;
        }
        let (id, owner, since) = (id.clone(), owner.cloned(), app.engine.now().unix_timestamp());
        let is_trusted = request.caller.stands_for(pool.owner.as_ref());
        pool.waiting.push(Claim { id, owner, ttl_seconds, since, is_cancelled: false, is_trusted });
        Ok(())
    };
    let pool = app.engine.update_pool(name, None, enter).await?.ok_or_else(|| not_found(name))?;
    let handed = match pool.member_for(&id, owner) {
        Some(member) => pools::hand_over(app, member).await?,
        None => Ok(None),
    };
    let (chores, own) =
        (pool.chores(app.engine.now().unix_timestamp()), pool.member_for(&id, owner));
    if chores.iter().any(|(member, chore)| *chore != Chore::HandOver || own != Some(member)) {
        app.engine.nudge_pool(name).await;
    }
    match handed {
        Ok(record) => Ok((pool, id, record)),
        // The owner has got another cluster meanwhile.
        Err(problems) => {
            drop_claim(app, name, &id, request).await?;
            limits::refuse(problems).map(|()| (pool, id, None))
        }
    }
}

/// Ends a claim that waits, or destroys its cluster. It succeeds if there is no such claim.
pub async fn cancel(call: Call<'_>) -> Result<Claimed, RequestError> {
    pool::check_name(call.name)?;
    let id = read_id(&call.fields.read::<ClaimId>()?.id)?;
    Ok((drop_claim(call.app, call.name, &id, call.request).await?, id, None))
}

async fn drop_claim(
    app: &App,
    name: &str,
    id: &str,
    request: &Request,
) -> Result<Pool, RequestError> {
    let message = request.id.as_ref().map(|it| format!("{it} cancel"));
    let cancel = |pool: &mut Pool| {
        if pool.remember(message.as_ref()) {
            pool.cancel(id, request);
        }
        Ok::<_, RequestError>(())
    };
    let pool = app.engine.update_pool(name, None, cancel).await?.ok_or_else(|| not_found(name))?;
    app.engine.nudge_pool(name).await;
    Ok(pool)
}

//! `touchpaper pools`, and what `apply` and `destroy` do with a pool of clusters.

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use touchpaper_cluster::{Document, Failure, pool};
use touchpaper_engine::pools::MemberState;
use touchpaper_handlers::view::{PoolState, PoolView};

use crate::cli::Common;
use crate::client::{Client, Reply};
use crate::confirm::confirm;
use crate::exit::{Exit, Result};
use crate::local::Duty;
use crate::{progress, show, unattended};

pub const NOT_FOUND: &str = "PoolNotFound";

pub fn path_of(name: &str) -> Result<String> {
    pool::check_name(name)?;
    Ok(format!("/pools/{name}"))
}

pub fn only_for_apply() -> Exit {
    Failure::invalid("kind", "is that of a pool, and not of one cluster", "Use `touchpaper apply`.")
        .into()
}

pub async fn list(common: &Common) -> Result {
    let json =
        Client::with(common, Duty::Answer, async |client| client.list("/pools").await).await?;
    let pools = Vec::from_iter(json.iter().filter_map(|it| PoolView::deserialize(it).ok()));
    match common.json {
        true => show::json(&json!({"value": json, "nextLink": null})),
        false if pools.is_empty() => show::note("No pools."),
        false => print(&pools),
    }
    Ok(())
}

/// Waits until the pool is as its file says, and fails if it pauses first.
pub async fn apply(
    client: &mut Client,
    name: &str,
    document: &Document,
    duty: Duty,
    common: &Common,
) -> Result {
    unattended::check_pool(client)?;
    let path = format!("{}/apply", path_of(name)?);
    let reply: Reply<PoolView> = client.send_file(Method::POST, &path, &document.to_json()).await?;
    if reply.status == StatusCode::OK {
        show::note(format!("No changes: the file matches the pool {name}."));
    }
    see_through(client, reply, PoolState::Ready, duty, common).await
}

pub async fn destroy(
    client: &mut Client,
    name: &str,
    yes: bool,
    duty: Duty,
    common: &Common,
) -> Result {
    let path = path_of(name)?;
    let PoolView { clusters, .. } = client.get(&path).await?.value;
    let (claimed, unclaimed): (Vec<_>, Vec<_>) =
        clusters.iter().partition(|it| it.state.was_claimed());
    if !yes {
        let (unclaimed, claimed) = (unclaimed.len(), claimed.len());
        let question = format!(
            "Destroy the pool {name} and its {unclaimed} unclaimed clusters? The {claimed} claimed ones stay."
        );
        confirm(question, "destroyed").await?;
    }
    let reply = client.call(Method::DELETE, &path, &Value::Null).await?;
    see_through(client, reply, PoolState::Destroyed, duty, common).await
}

async fn see_through(
    client: &mut Client,
    mut pool: Reply<PoolView>,
    wanted: PoolState,
    duty: Duty,
    common: &Common,
) -> Result {
    let (path, mut shown) = (path_of(&pool.value.name)?, String::new());
    while duty == Duty::Work
        && matches!(pool.value.state, PoolState::Updating | PoolState::Destroying)
    {
        let line = format!("{}: {}", pool.value.name, counts(&pool.value));
        if line != shown {
            show::note(&line);
            shown = line;
        }
        progress::pause(client).await;
        pool = client.get(&path).await?;
    }
    match common.json {
        true => show::json(&pool.json),
        false => print(std::slice::from_ref(&pool.value)),
    }
    if duty == Duty::Work && pool.value.state != wanted { Err(Exit::Shown) } else { Ok(()) }
}

/// Such as `2 ready, 1 installing`.
fn counts(pool: &PoolView) -> String {
    let mut counts = Vec::<(MemberState, usize)>::new();
    for cluster in &pool.clusters {
        match counts.iter_mut().find(|it| it.0 == cluster.state) {
            Some((_, count)) => *count += 1,
            None => counts.push((cluster.state, 1)),
        }
    }
    let words = Vec::from_iter(
        counts.iter().map(|(state, count)| format!("{count} {}", show::word(state))),
    );
    if words.is_empty() { "none".to_owned() } else { words.join(", ") }
}

fn print(pools: &[PoolView]) {
    let mut rows = vec![
        ["NAME", "DISTRIBUTION", "REGION", "STATE", "SIZE", "MAX", "WAITING", "CLUSTERS"]
            .map(String::from),
    ];
    rows.extend(pools.iter().map(|it| {
        let [size, most] = [it.size, it.max_size].map(|number| number.to_string());
        let [name, distribution, region] =
            [&it.name, &it.distribution, &it.region].map(String::clone);
        [
            name,
            distribution,
            region,
            show::word(it.state),
            size,
            most,
            it.waiting.to_string(),
            counts(it),
        ]
    }));
    show::text(show::table(&rows));
    for PoolView { name, paused_until, error, .. } in pools {
        if let Some((until, error)) = paused_until.zip(error.as_ref()) {
            show::note(format!(
                "\n{name} makes no cluster until {}.\n{}",
                show::time(until),
                show::failure(error)
            ));
        }
    }
}

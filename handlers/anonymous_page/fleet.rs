//! The whole fleet: totals, what needs attention, spend, the list, pools of clusters and refused messages.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use maud::{Markup, html};
use touchpaper_engine::{Error, Overview, Refusal, Store};
use touchpaper_operations::App;
use touchpaper_operations::wording::{dollars, time, word};

use super::attention::Attention;
use super::frame::Frame;
use super::selection::Selection;
use super::spend::Chart;
use super::{list, pieces};
use crate::view::PoolView;

const REFUSALS_SHOWN: usize = 10;
const READS_AT_ONCE: usize = 16;

pub async fn page(app: &App, frame: &Frame, selection: &Selection) -> Result<Markup, Error> {
    let store = &app.engine.store;
    let (fleet, (mut spend, _), (pools, damaged_pools), refusals) =
        futures::try_join!(store.fleet(frame.now), store.spend(), pools(store), refusals(store))?;
    spend.read(&fleet.clusters, frame.now);
    let (chart, attention) =
        (Chart::of(&spend, frame.now), Attention::of(&fleet, &pools, frame.now));
    Ok(html! {
        h1 { "Fleet" }
        (totals(&fleet.clusters, &attention, &chart, refusals.0))
        div.pair { (attention.section()) (chart.section()) }
        (list::section(frame, &fleet.clusters, selection))
        @if !pools.is_empty() || !damaged_pools.is_empty() { (pool_table(&pools, &damaged_pools)) }
        @if refusals.0 > 0 { (refusal_table(refusals.0, &refusals.1)) }
    })
}

/// Those that are not destroyed, and the names of those that cannot be read.
async fn pools(store: &Store) -> Result<(Vec<PoolView>, Vec<String>), Error> {
    let read = |name: String| async move { (store.pool(&name).await, name) };
    let mut found = stream::iter(store.pool_names().await?).map(read).buffered(READS_AT_ONCE);
    let (mut pools, mut damaged) = (Vec::new(), Vec::new());
    while let Some((pool, name)) = found.next().await {
        match pool {
            Err(Error::Fatal(_)) => damaged.push(name),
            pool => pools.extend(pool?.filter(|it| !it.is_destroyed()).as_ref().map(PoolView::of)),
        }
    }
    Ok((pools, damaged))
}

/// How many there are, and the latest.
async fn refusals(store: &Store) -> Result<(usize, Vec<Refusal>), Error> {
    let keys = store.refusal_keys().await?;
    let (count, read) = (keys.len(), |key: String| async move { store.refusal(&key).await });
    let reads = stream::iter(keys.into_iter().take(REFUSALS_SHOWN)).map(read);
    let mut latest: Vec<_> = reads.buffered(READS_AT_ONCE).collect().await;
    // A damaged one is counted, and hides nothing else.
    latest.retain(|read| !matches!(read, Err(Error::Fatal(_))));
    Ok((count, latest.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?))
}

fn totals(clusters: &[Overview], attention: &Attention, chart: &Chart, refusals: usize) -> Markup {
    let mut states = BTreeMap::<_, usize>::new();
    clusters.iter().for_each(|it| *states.entry(word(it.state)).or_default() += 1);
    let hourly: f64 = clusters.iter().filter_map(|it| it.hourly).sum();
    let unpriced = clusters.iter().filter(|it| it.hourly.is_none()).count();
    html! {
        dl.totals {
            div {
                dt { "Clusters" }
                dd.figure { (clusters.len()) }
                dd { @for (state, count) in &states {
                    a id={ "total-" (state) } href={ (pieces::link(&[("state", state)])) "#clusters" } { (count) " " (state) } " "
                } }
            }
            div {
                dt { "Need attention" }
                dd.figure.soon[attention.count() > 0] { (attention.count()) }
                @if refusals > 0 { dd { a href="#refusals" { (pieces::count(refusals, "refused message")) } } }
            }
            div {
                dt { "Cost an hour" }
                dd.figure { (dollars(Some(hourly))) }
                dd.quiet { @if unpriced > 0 { "Without " (pieces::count(unpriced, "cluster")) " of unknown price" } @else { "An estimate, and no bill" } }
            }
            div {
                dt { "Spent in " (chart.period()) }
                dd.figure { (dollars(Some(chart.total()))) }
                dd.quiet { "With destroyed clusters" }
            }
        }
    }
}

fn pool_table(pools: &[PoolView], damaged: &[String]) -> Markup {
    html! {
        section #pools aria-labelledby="pools-title" {
            h2 #pools-title { "Pools of clusters" }
            @for name in damaged { p.notice { "The record of the pool " (name) " is damaged." } }
            table.rows {
                thead { tr { @for title in ["Name", "State", "Ready", "Claimed", "Waiting claims", "Of", "Owner"] { th { (title) } } } }
                tbody { @for pool in pools {
                    @let claimed = pool.clusters.iter().filter(|it| it.state.was_claimed()).count();
                    tr id={ "pool-" (pool.name) } {
                        th scope="row" { a.name href={ (pieces::link(&[("pool", &pool.name)])) "#clusters" } { (pool.name) } }
                        td.wide {
                            span class={ "state " (word(pool.state)) } { (word(pool.state)) }
                            @if let Some(error) = &pool.error { " " span.quiet { (error.code) } }
                        }
                        td data-label="Ready" { (pool.ready) " of " (pool.size) }
                        td data-label="Claimed" { (claimed) }
                        td data-label="Waiting claims" { (pool.waiting) }
                        td data-label="Of" { (pool.distribution) " in " (pool.region) }
                        td data-label="Owner" { span.name { (pool.owner.as_ref().map_or("—", |it| it.label())) } }
                    }
                } }
            }
        }
    }
}

fn refusal_table(count: usize, latest: &[Refusal]) -> Markup {
    html! {
        section #refusals aria-labelledby="refusals-title" {
            h2 #refusals-title { "Refused messages" }
            table.rows {
                thead { tr { @for title in ["Sent", "Action", "Name", "Reason"] { th { (title) } } } }
                tbody { @for refusal in latest {
                    tr {
                        th scope="row" { time { (time(refusal.sent_at)) } }
                        td data-label="Action" { span.name { (refusal.action.as_deref().unwrap_or("—")) } }
                        td data-label="Name" { span.name { (refusal.name.as_deref().unwrap_or("—")) } }
                        td.wide.message { strong { (refusal.error.code) } " " (pieces::prose(&refusal.error.message)) }
                    }
                } }
            }
            @if count > latest.len() { p.quiet { code { "touchpaper list" } " shows all " (count) "." } }
        }
    }
}

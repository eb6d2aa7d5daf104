//! The list of clusters, with its search, filters, sorting and pages.

use std::collections::BTreeSet;

use maud::{Markup, html};
use touchpaper_engine::{Overview, State};
use touchpaper_operations::wording::{dollars, duration, rate, word};

use super::frame::Frame;
use super::pieces;
use super::selection::Selection;

const PAGE_SIZE: usize = 100;
/// Each with its name in the address, if it sorts.
const COLUMNS: [(&str, &str); 11] = [
    ("Name", "name"),
    ("State", "state"),
    ("Health", "health"),
    ("Version", "version"),
    ("Pools", ""),
    ("Region", "region"),
    ("Owner", "owner"),
    ("Hourly", "hourly"),
    ("Spent", "spent"),
    ("Age", "age"),
    ("Expires", "expires"),
];

pub fn section(frame: &Frame, all: &[Overview], selection: &Selection) -> Markup {
    let chosen = selection.choose(all, frame.now);
    let (page, pages) = (selection.page(), chosen.len().div_ceil(PAGE_SIZE));
    let shown = chosen.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default();
    let page_link = |page: usize| selection.link_with("page", &page.to_string()) + "#clusters";
    html! {
        section #clusters aria-labelledby="clusters-title" {
            h2 #clusters-title { "Clusters" }
            (filters(all, selection))
            p #found {
                @if shown.is_empty() {
                    @if page > 1 || selection.get("after").is_some() { "No more clusters. " }
                    @else if selection.is_narrowed() { "No cluster matches. " }
                    @else { "None yet. " code { "touchpaper up FILE" } " installs one." }
                } @else if selection.is_narrowed() { (chosen.len()) " of " (pieces::count(all.len(), "cluster")) ". " }
                @for key in ["tag", "pool"] {
                    @if let Some(value) = selection.get(key) { "Only the " (key) " " code { (value) } ". " }
                }
                @if selection.is_narrowed() || (shown.is_empty() && page > 1) { a #all href="?#clusters" { "Show all clusters" } }
            }
            @if !shown.is_empty() {
                table.rows.fleet {
                    thead { tr { @for (title, column) in COLUMNS { (heading(title, column, selection)) } } }
                    tbody { @for cluster in shown { (row(frame, cluster)) } }
                }
            }
            @if pages > 1 && !shown.is_empty() {
                nav aria-label="Pages" {
                    @if page > 1 { a #previous href=(page_link(page - 1)) { "Previous page" } }
                    span { "Page " (page) " of " (pages) }
                    @if page < pages { a #next href=(page_link(page + 1)) { "Next page" } }
                }
            }
        }
    }
}

fn filters(all: &[Overview], selection: &Selection) -> Markup {
    let choice = |title: &str, key: &str, value_of: fn(&Overview) -> String| {
        let chosen = selection.get(key);
        let values = BTreeSet::from_iter(all.iter().map(value_of).chain(chosen.map(str::to_owned)));
        html! {
            label { (title) select name=(key) {
                option value="" { "Any" }
                @for value in &values { option id={ (key) ":" (value) } selected[chosen == Some(value)] { (value) } }
            } }
        }
    };
    html! {
        form role="search" action="#clusters" {
            label.search { "Search" input type="search" name="q" value=[selection.get("q")] placeholder="Name, owner, tag, version or error"; }
            (choice("State", "state", |it| word(it.state)))
            (choice("Health", "health", |it| word(it.health)))
            (choice("Distribution", "distribution", |it| it.distribution.clone()))
            (choice("Region", "region", |it| it.region.clone()))
            label.check { input type="checkbox" name="show" value="attention" checked[selection.get("show").is_some()]; "Needs attention" }
            @for key in ["tag", "pool", "sort"] {
                @if let Some(value) = selection.get(key) { input type="hidden" name=(key) value=(value); }
            }
            button { "Apply" }
        }
    }
}

fn heading(title: &str, column: &str, selection: &Selection) -> Markup {
    let (sorted, is_descending) = selection.order();
    let is_money = ["hourly", "spent"].contains(&column);
    let direction =
        (sorted == column).then_some(if is_descending { "descending" } else { "ascending" });
    let goes_down = if sorted == column { !is_descending } else { is_money };
    let sort = format!("{}{column}", if goes_down { "-" } else { "" });
    html! {
        th.number[is_money].plain[column.is_empty()] aria-sort=[direction] {
            @if column.is_empty() { (title) } @else { a href={ (selection.link_with("sort", &sort)) "#clusters" } { (title) } }
        }
    }
}

fn row(frame: &Frame, cluster: &Overview) -> Markup {
    html! {
        tr id={ "cluster-" (cluster.name) } {
            th scope="row" {
                (pieces::cluster_link(&cluster.name))
                @if let Some((pool, claim)) = &cluster.origin {
                    span.under.name { @if let Some(id) = claim { "claimed as " (id) } @else { "spare of " (pool) } }
                }
                @if !cluster.tags.is_empty() { div.tags { (pieces::tags(&cluster.name, &cluster.tags)) } }
            }
            td.wide {
                (pieces::state(cluster.state))
                @match (&cluster.step, cluster.state) {
                    (Some(step), State::Failed) => span.under { (word(cluster.operation)) " failed at " (step) },
                    (Some(step), _) => span.under { (word(cluster.operation)) ": " (step) },
                    _ => @if let Some(code) = cluster.codes.first() { span.under.soon { (code) } },
                }
            }
            td data-label="Health" { (pieces::health(cluster.health)) }
            td data-label="Version" {
                (cluster.distribution) " " span.under { (cluster.version.as_deref().unwrap_or_default()) }
            }
            td data-label="Pools" { (pieces::pools(&cluster.pools)) }
            td data-label="Region" { (cluster.region) }
            td data-label="Owner" { span.name { (cluster.owner.as_deref().unwrap_or("—")) } }
            td.number data-label="Hourly" { (rate(cluster.hourly)) }
            td.number data-label="Spent" { (dollars(cluster.accrued(frame.now))) }
            td data-label="Age" { (duration(frame.now - cluster.created)) }
            td.expiry data-label="Expires" { (pieces::expiry(cluster.expires, frame.now)) }
        }
    }
}

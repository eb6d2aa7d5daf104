//! One cluster: its error, its facts, a timeline of its steps and its log.

use maud::{Markup, html};
use touchpaper_engine::{Event, Kind, State};
use touchpaper_operations::wording::{dollars, duration, rate, time, word};

use super::frame::Frame;
use super::pieces::{self, prose};
use crate::view::{ClusterView, Timeline};

/// In percent, so that a step of a second can still be seen.
const NARROWEST_BAR: f64 = 0.6;

pub fn page(frame: &Frame, cluster: &ClusterView, events: &[&Event]) -> Markup {
    let name = &cluster.name;
    html! {
        h1 { span.name { (name) } " " (pieces::state(cluster.state)) }
        @if let Some(error) = &cluster.error {
            @let operation = cluster.unfinished.filter(|_| cluster.state == State::Stopped);
            section.error #error {
                h2 {
                    "The " (word(operation.unwrap_or(cluster.operation))) " failed"
                    @if let Some(step) = &error.step { " at " (step) }
                }
                (pieces::failure(error))
                p { "Once the cause is gone, this resumes it: " code.command { "touchpaper retry " (name) } }
            }
        }
        div #notices {
            @for condition in &cluster.conditions { p.notice { strong { (condition.code) } " " (prose(&condition.message)) } }
            @for notice in &cluster.notices { p.notice { (prose(notice)) } }
        }
        (facts(frame, cluster))
        @if cluster.operation == Kind::Destroy { (ledger(cluster)) }
        (timeline(frame, cluster))
        section #log {
            h2 { "Log " span.quiet { "also from " code.command { "touchpaper logs " (name) } } }
            ol.events {
                @for event in events {
                    li id={ "event-" (event.sequence) } class=(word(event.level)) {
                        time { (time(event.time)) }
                        span.step { (event.step.as_deref().unwrap_or_default()) }
                        span.message {
                            // Output of several lines is a program's, whose backticks are its own.
                            @if event.message.contains('\n') { (event.message) } @else { (prose(&event.message)) }
                            @if let Some(actor) = &event.actor { " " span.quiet { "by " (actor) } }
                        }
                    }
                }
            }
        }
        (pieces::way_back())
    }
}

fn facts(frame: &Frame, cluster: &ClusterView) -> Markup {
    let fact = |title: &str, value: Markup| html! { div id={ "fact-" (title.replace(' ', "-")) } { dt { (title) } dd { (value) } } };
    let destroyed_at = cluster.steps.iter().filter_map(|it| it.ended_at).max();
    let destroyed_at = destroyed_at.filter(|_| cluster.state == State::Destroyed);
    let age = destroyed_at.unwrap_or(frame.now) - cluster.created_at;
    html! {
        dl.facts {
            @if let Some(at) = destroyed_at {
                (fact("Destroyed", html! { (time(at)) (cause_of_destroy(cluster)) }))
                (fact("Lived", html! { (duration(age)) }))
            } @else {
                (fact("Health", pieces::health(cluster.health)))
                (fact("Age", html! { (duration(age)) }))
                @if cluster.state != State::Destroying { (fact("Expires", pieces::expiry(cluster.expires_at, frame.now))) }
            }
            (fact("Cluster", html! { (cluster.distribution) " " (cluster.version.as_deref().unwrap_or_default()) " in " (cluster.region) }))
            @if let Some(owner) = &cluster.owner { (fact("Owner", html! { (owner.label()) })) }
            @if let Some(next) = &cluster.offered_to { (fact("Offered to", html! { (next.label()) })) }
            @if !cluster.pools.is_empty() { (fact("Pools", pieces::pools(&cluster.pools))) }
            @if !cluster.tags.is_empty() { (fact("Tags", pieces::tags(&cluster.name, &cluster.tags))) }
            (fact("Cost", html! { (dollars(cluster.cost.accrued)) " so far, and " (rate(cluster.cost.hourly)) " an hour " span.quiet { "(an estimate)" } }))
            @if let Some(pool) = &cluster.pool {
                (fact("From the pool", html! {
                    a href={ (pieces::link(&[("pool", pool)])) "#clusters" } { (pool) }
                    @if let Some(id) = &cluster.claim { ", claimed as " (id) } @else { ", unclaimed" }
                }))
            }
            @if cluster.protect { (fact("Protected", html! { "from destroy" })) }
            @if let Some(last) = cluster.backups.last() { (fact("Last backup", html! { (time(last.taken_at)) })) }
            @for (name, address) in &cluster.endpoints {
                (fact(if name == "api" { "API" } else { name }, html! { code { (address) } }))
            }
        }
    }
}

fn cause_of_destroy(cluster: &ClusterView) -> String {
    match cluster.actor.as_deref() {
        Some("expiry") => ", because it had expired".to_owned(),
        Some("key") => ", at the request of someone who has the key".to_owned(),
        Some("queue") => ", at the request of a message".to_owned(),
        Some("pool") => ", by its pool".to_owned(),
        Some(actor) => format!(", at the request of {actor}"),
        None => String::new(),
    }
}

fn ledger(cluster: &ClusterView) -> Markup {
    html! {
        section #ledger {
            @if !cluster.kept.is_empty() {
                h2 { "Kept " span.quiet { "Azure may go on billing for these" } }
                ul { @for kept in &cluster.kept { li { code { (kept.id) } br; (prose(&kept.reason)) } } }
            }
            @if !cluster.removed.is_empty() {
                h2 { "Removed" }
                ul { @for id in &cluster.removed { li { code { (id) } } } }
            }
        }
    }
}

fn timeline(frame: &Frame, cluster: &ClusterView) -> Markup {
    let timeline = Timeline::of(cluster, Some(frame.now));
    html! {
        section #timeline {
            h2 { "Timeline of the " (word(cluster.operation)) " " span.quiet { (duration(timeline.total)) } }
            ol.timeline {
                @for row in &timeline.rows {
                    li class=(word(row.state)) {
                        span.step { (row.name) }
                        svg role="img" aria-label=(word(row.state)) {
                            @if let Some((from, to)) = row.span {
                                @let width = (timeline.fraction(to - from) * 100.0).max(NARROWEST_BAR);
                                @let start = (timeline.fraction(from) * 100.0).min(100.0 - width);
                                rect x=(format!("{start:.2}%")) width=(format!("{width:.2}%")) height="100%" rx="2" {}
                            }
                        }
                        span.took { (row.span.map_or_else(|| word(row.state), |(from, to)| duration(to - from))) }
                        @if let Some(note) = &row.note { span.waiting { (prose(note)) } }
                    }
                }
            }
        }
    }
}

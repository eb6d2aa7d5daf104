//! Small pieces that several parts of the page show.

use std::collections::BTreeMap;

use maud::{Markup, html};
use time::{Duration, OffsetDateTime};
use touchpaper_cluster::Failure;
use touchpaper_engine::{Health, State};
use touchpaper_operations::wording::{duration, time, word};
use url::form_urlencoded::Serializer;

/// A cluster that has less time left than this needs attention.
pub const EXPIRES_SOON: Duration = Duration::HOUR;

/// One route serves everything, so every link is only a query.
pub fn link(pairs: &[(&str, &str)]) -> String {
    format!("?{}", Serializer::new(String::new()).extend_pairs(pairs).finish())
}

pub fn cluster_link(name: &str) -> Markup {
    html! { a.name href=(link(&[("cluster", name)])) { (name) } }
}

pub fn way_back() -> Markup {
    html! { p { a href="?" { "Back to the fleet" } } }
}

pub fn state(state: State) -> Markup {
    html! { span class={ "state " (word(state)) } { (word(state)) } }
}

pub fn health(health: Health) -> Markup {
    html! { span class={ "health " (word(health)) } { (word(health)) } }
}

pub fn count(count: usize, one: &str) -> String {
    format!("{count} {one}{}", if count == 1 { "" } else { "s" })
}

pub fn expiry(expires_at: Option<OffsetDateTime>, now: OffsetDateTime) -> Markup {
    html! {
        @if let Some(at) = expires_at {
            span.soon[at - now < EXPIRES_SOON] { @if at <= now { "expired" } @else { "in " (duration(at - now)) } }
            " " time.quiet { (time(at)) }
        } @else { "never" }
    }
}

pub fn pools(counts: &BTreeMap<String, u32>) -> Markup {
    html! { @for (name, count) in counts { span.pool { (name) " × " (count) } " " } }
}

/// `scope` keeps the ids of two clusters' tags apart.
pub fn tags(scope: &str, tags: &BTreeMap<String, String>) -> Markup {
    html! {
        @for (key, value) in tags {
            @let text = format!("{key}={value}");
            a.tag id={ "tag-" (scope) "-" (hex::encode(key)) } href=(link(&[("tag", &text)])) { (text) } " "
        }
    }
}

/// Shows as code what stands between backticks.
pub fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, part) in text.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}

pub fn failure(failure: &Failure) -> Markup {
    html! {
        p { strong { (failure.code) } " " span.message { (prose(&failure.message)) } }
        @if let Some(target) = &failure.target { p { code { (target) } } }
        @if !failure.advice.is_empty() { p { strong { "What to do:" } " " (prose(&failure.advice)) } }
        @if !failure.details.is_empty() {
            ul { @for detail in &failure.details { li { (self::failure(detail)) } } }
        }
    }
}

//! What in the fleet needs someone's attention, the most urgent first.

use maud::{Markup, html};
use time::OffsetDateTime;
use touchpaper_engine::{Fleet, Health, Overview, State};
use touchpaper_operations::wording::{duration, word};

use super::pieces::{self, EXPIRES_SOON};
use crate::view::{PoolState, PoolView};

const SHOWN: usize = 7;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Broken,
    Warning,
}

pub fn reason(cluster: &Overview, now: OffsetDateTime) -> Option<(Urgency, String)> {
    let codes = cluster.codes.join(", ");
    let with_codes =
        |text: String| if codes.is_empty() { text } else { format!("{text}: {codes}") };
    let left = cluster.expires.map(|at| at - now).filter(|_| cluster.state != State::Destroying);
    Some(match (cluster.state, cluster.health, left) {
        (State::Failed, ..) => {
            (Urgency::Broken, with_codes(format!("{} failed", word(cluster.operation))))
        }
        (State::Destroying, ..) => return None,
        (_, Health::Unreachable, _) => (Urgency::Broken, with_codes("unreachable".to_owned())),
        (_, Health::Degraded, _) => (Urgency::Warning, with_codes("degraded".to_owned())),
        (.., Some(left)) if !left.is_positive() => (Urgency::Warning, "has expired".to_owned()),
        (.., Some(left)) if left < EXPIRES_SOON => {
            (Urgency::Warning, format!("expires in {}", duration(left)))
        }
        _ if !codes.is_empty() => (Urgency::Warning, codes),
        _ => return None,
    })
}

pub struct Attention {
    /// Each with its id on the page, and what it is about.
    items: Vec<(Urgency, String, Markup, String)>,
    clusters: usize,
}

impl Attention {
    pub fn of(fleet: &Fleet, pools: &[PoolView], now: OffsetDateTime) -> Self {
        let about = |urgency, name: &str, text| {
            (urgency, name.to_owned(), pieces::cluster_link(name), text)
        };
        let damaged = (fleet.damaged.iter()).map(|name| {
            about(Urgency::Broken, name, "its record is damaged, so it is not listed".to_owned())
        });
        let paused = pools.iter().filter(|pool| pool.state == PoolState::Paused).map(|pool| {
            let code = pool.error.as_ref().map_or("failures", |it| &it.code);
            let link = html! { a.name href={ "#pool-" (pool.name) } { (pool.name) } };
            (
                Urgency::Broken,
                format!("pool:{}", pool.name),
                link,
                format!("the pool is paused after {code}"),
            )
        });
        let mut items = Vec::from_iter(damaged.chain(paused));
        let others = items.len();
        items.extend(fleet.clusters.iter().filter_map(|cluster| {
            reason(cluster, now).map(|(urgency, text)| about(urgency, &cluster.name, text))
        }));
        let clusters = items.len() - others;
        items.sort_by_key(|it| it.0);
        Self { items, clusters }
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }

    pub fn section(&self) -> Markup {
        // Only clusters can be found in the list, so nothing else is left out here.
        let shown = SHOWN.max(self.items.len() - self.clusters);
        html! {
            section #attention aria-labelledby="attention-title" {
                h2 #attention-title { "Needs attention" }
                @if self.items.is_empty() { p.quiet { "Nothing does." } } @else {
                    ul {
                        @for (urgency, id, link, text) in self.items.iter().take(shown) {
                            li.broken[*urgency == Urgency::Broken] id={ "attention:" (id) } { (link) " " span { (text) } }
                        }
                    }
                }
                @if self.items.len() > shown {
                    p #more-attention { a href="?show=attention#clusters" { "List all " (pieces::count(self.clusters, "cluster")) } }
                }
            }
        }
    }
}

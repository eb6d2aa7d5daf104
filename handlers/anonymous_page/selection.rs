//! Which clusters the list shows, and in what order. All of it is in the address.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use time::OffsetDateTime;
use touchpaper_engine::Overview;
use touchpaper_operations::wording::word;

use super::{attention, pieces};
use crate::runtime::Visit;
use crate::view::Tag;

const KEYS: [&str; 11] = [
    "q",
    "state",
    "health",
    "distribution",
    "region",
    "tag",
    "pool",
    "show",
    "sort",
    "after",
    "page",
];
const VALUE_CHARS: usize = 800;

/// The parameters that are not empty.
pub struct Selection(BTreeMap<&'static str, String>);

impl Selection {
    pub fn of(visit: &Visit) -> Self {
        let given = KEYS.into_iter().filter_map(|key| {
            let value = format!("{:.VALUE_CHARS$}", visit.parameter(key)?.trim());
            (!value.is_empty()).then_some((key, value))
        });
        Self(given.collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The first page of the same selection with one change. An empty value removes the parameter.
    pub fn link_with(&self, key: &str, value: &str) -> String {
        let kept = self.0.iter().filter(|(own, _)| ![key, "page"].contains(own));
        let change = [(key, value)].into_iter().filter(|_| !value.is_empty());
        pieces::link(&Vec::from_iter(kept.map(|(key, value)| (*key, value.as_str())).chain(change)))
    }

    /// It counts from 1.
    pub fn page(&self) -> usize {
        self.get("page").and_then(|it| it.parse().ok()).unwrap_or(1).max(1)
    }

    /// The column, and whether it is in descending order.
    pub fn order(&self) -> (&str, bool) {
        let sort = self.get("sort").unwrap_or("name");
        (sort.trim_start_matches('-'), sort.starts_with('-'))
    }

    pub fn is_narrowed(&self) -> bool {
        self.0.keys().any(|key| !["sort", "page"].contains(key))
    }

    pub fn choose<'a>(&self, all: &'a [Overview], now: OffsetDateTime) -> Vec<&'a Overview> {
        let mut chosen = Vec::from_iter(all.iter().filter(|it| self.includes(it, now)));
        let (column, is_descending) = self.order();
        // The sort is stable, so equal clusters stay in the order of their names.
        chosen.sort_by(|a, b| match is_descending {
            true => compare(column, b, a, now),
            false => compare(column, a, b, now),
        });
        chosen
    }

    fn includes(&self, cluster: &Overview, now: OffsetDateTime) -> bool {
        self.0.iter().all(|(key, value)| match *key {
            "q" => {
                let text = searchable(cluster);
                value.to_lowercase().split_whitespace().all(|word| text.contains(word))
            }
            "state" => word(cluster.state) == *value,
            "health" => word(cluster.health) == *value,
            "distribution" => cluster.distribution == *value,
            "region" => cluster.region == *value,
            "tag" => value.parse().is_ok_and(|tag: Tag| tag.is_among(&cluster.tags)),
            "pool" => cluster.origin.as_ref().is_some_and(|(pool, _)| pool == value),
            "show" => attention::reason(cluster, now).is_some(),
            "after" => cluster.name > *value,
            _ => true,
        })
    }
}

fn searchable(cluster: &Overview) -> String {
    let Overview { name, distribution, region, version, owner, origin, codes, .. } = cluster;
    let origin = origin.iter().flat_map(|(pool, claim)| [pool].into_iter().chain(claim));
    let texts = [name, distribution, region].into_iter().chain(version).chain(owner).chain(origin);
    let tags = cluster.tags.iter().map(|(key, value)| format!("{key}={value}"));
    let words = texts.chain(codes).cloned().chain(tags).chain([word(cluster.state)]);
    Vec::from_iter(words).join(" ").to_lowercase()
}

fn compare(column: &str, a: &Overview, b: &Overview, now: OffsetDateTime) -> Ordering {
    let numbers = |it: &Overview| {
        let parts = it.version.as_deref().unwrap_or_default().split('.');
        (it.distribution.clone(), Vec::from_iter(parts.map(|part| part.parse::<u32>().ok())))
    };
    let money = |a: Option<f64>, b: Option<f64>| a.unwrap_or(-1.0).total_cmp(&b.unwrap_or(-1.0));
    match column {
        "state" => word(a.state).cmp(&word(b.state)),
        "health" => word(a.health).cmp(&word(b.health)),
        "version" => numbers(a).cmp(&numbers(b)),
        "region" => a.region.cmp(&b.region),
        "owner" => a.owner.cmp(&b.owner),
        "hourly" => money(a.hourly, b.hourly),
        "spent" => money(a.accrued(now), b.accrued(now)),
        "age" => b.created.cmp(&a.created),
        "expires" => (a.expires.is_none(), a.expires).cmp(&(b.expires.is_none(), b.expires)),
        _ => a.name.cmp(&b.name),
    }
}

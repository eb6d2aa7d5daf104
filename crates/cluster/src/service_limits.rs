//! What the service's owner allows its users, and whether a cluster's description keeps to it.

use std::time::Duration;

use crate::input::{Field, Report, UnknownKeys, yaml};
use crate::values::duration;
use crate::{Cluster, Failure, limits};

/// An empty list allows anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServiceLimits {
    pub default_ttl: Option<Duration>,
    /// The longest life, from the install or the claim on.
    pub max_ttl: Option<Duration>,
    regions: Vec<String>,
    /// In each, `*` stands for any text.
    sizes: Vec<String>,
    required_tags: Vec<String>,
    pub cluster: Cap,
    pub owner: Cap,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cap {
    pub cores: Option<u32>,
    /// In US dollars.
    pub hourly: Option<f64>,
}

pub fn limit_exceeded(limit: &str, message: String, advice: &str) -> Failure {
    Failure::new("LimitExceeded", message, format!("{advice} The service's owner sets this limit."))
        .at(limit)
}

impl ServiceLimits {
    /// `text` is JSON or YAML, and `place` names it in each problem.
    pub fn read(text: &str, place: &str) -> Result<Self, Vec<Failure>> {
        let report = Report::default();
        let root = yaml::parse(text, &report).map_err(|problem| vec![problem.at(place)])?;
        let root = Field::root(&root, place, &report);
        let ttl = |key| root.get(key).parse(|text| duration::within(text, &limits::TTL));
        let words = |key| root.get(key).words(|word| Ok(word.to_owned()));
        let cap = |key| Cap {
            cores: root.get(key).get("cores").number(0..=1_000_000),
            hourly: root.get(key).get("hourly").decimal(0.0..=1e6),
        };
        let read = Self {
            default_ttl: ttl("defaultTtl"),
            max_ttl: ttl("maxTtl"),
            regions: words("regions").iter().map(|it| it.to_lowercase().replace(' ', "")).collect(),
            sizes: words("sizes"),
            required_tags: words("requiredTags"),
            cluster: cap("cluster"),
            owner: cap("owner"),
        };
        if read.max_ttl.is_some() && read.default_ttl > read.max_ttl {
            root.get("defaultTtl").problem("is longer than `maxTtl`", "Shorten it.");
        }
        root.report_unread(UnknownKeys::Refuse);
        let (problems, _) = report.finish();
        if problems.is_empty() { Ok(read) } else { Err(problems) }
    }

    /// Gives a file that says nothing of its life the default one. A `stored` cluster keeps its own.
    pub fn fill_in(&self, cluster: &mut Cluster, stored: Option<&Cluster>) {
        let is_silent = cluster.expiry(0).is_none() && !cluster.protect;
        if is_silent && self.default_ttl.or(self.max_ttl).is_some() {
            (cluster.ttl_seconds, cluster.expires_at) = match stored {
                Some(stored) => (stored.ttl_seconds, stored.expires_at),
                None => (self.default_ttl.map(|ttl| ttl.as_secs()), None),
            };
        }
    }

    pub fn allows_size(&self, size: &str) -> bool {
        let size = size.to_lowercase();
        self.sizes.is_empty() || self.sizes.iter().any(|it| fits(&size, &it.to_lowercase()))
    }

    /// For a life of so many seconds, or one without an end.
    pub fn life_problem(&self, seconds: Option<i64>) -> Option<Failure> {
        let longest =
            self.max_ttl.filter(|it| seconds.is_none_or(|own| own > it.as_secs() as i64))?;
        let longest = crate::output::duration(longest.as_secs());
        let message =
            format!("A cluster may live for at most {longest}, from its install or its claim.");
        let advice = "Give it a ttl or an expiry within that, which rules out `protect`.";
        Some(limit_exceeded("maxTtl", message, advice))
    }

    /// What a cluster had `before` stays allowed, so that a new limit blocks no other change.
    pub fn problems(
        &self,
        cluster: &Cluster,
        before: Option<&Cluster>,
        new_sizes: &[&str],
    ) -> Vec<Failure> {
        let mut problems = Vec::new();
        if before.is_none() && !self.regions.is_empty() && !self.regions.contains(&cluster.region) {
            let message = format!("The region {} is not allowed.", cluster.region);
            problems.push(limit_exceeded(
                "regions",
                message,
                &format!("Use one of: {}.", self.regions.join(", ")),
            ));
        }
        for size in new_sizes.iter().filter(|size| !self.allows_size(size)) {
            let message = format!("The size {size} is not allowed.");
            problems.push(limit_exceeded(
                "sizes",
                message,
                &format!("Name one of: {}.", self.sizes.join(", ")),
            ));
        }
        let has = |cluster: &Cluster, tag: &str| {
            cluster
                .tags
                .iter()
                .any(|(key, value)| key.eq_ignore_ascii_case(tag) && !value.trim().is_empty())
        };
        for tag in &self.required_tags {
            if !has(cluster, tag) && before.is_none_or(|it| has(it, tag)) {
                let message = format!("Every cluster needs the tag `{tag}`.");
                problems.push(limit_exceeded("requiredTags", message, "Add it under `tags`."));
            }
        }
        problems
    }
}

fn fits(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return text == pattern };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_must_fit_a_whole_pattern() {
        let limits =
            ServiceLimits::read("sizes: standard_D*s_v5, *_E*a*_v6, Standard_B2s", "").unwrap();
        for size in ["Standard_D4s_v5", "Standard_D16as_v5", "Standard_E4as_v6", "Standard_B2s"] {
            assert!(limits.allows_size(size), "{size}");
        }
        for size in ["Standard_D4s_v4", "Standard_E4s_v6", "Standard_B2s_v2", "Standard_D"] {
            assert!(!limits.allows_size(size), "{size}");
        }
    }

    #[test]
    fn a_limit_that_is_not_understood_is_never_taken_for_none() {
        for text in [
            "{maxTTLs: 8h}",
            "{maxTtl: 8}",
            "{owner: 64}",
            "{cluster: {core: 8}}",
            "{cluster: {hourly: $5}}",
            "{defaultTtl: 2d, maxTtl: 1d}",
            "8h",
            "{",
        ] {
            let problems = ServiceLimits::read(text, "LIMITS").unwrap_err();
            assert!(problems[0].target().starts_with("LIMITS"), "{text}: {problems:?}");
        }
    }
}

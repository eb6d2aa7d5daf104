//! Hands the cluster file's tags to the parts of a cluster that make resources of their own.
//!
//! Machine API and the image registry take the install-config's `userTags`. The cloud controller,
//! which makes the addresses of routers and Services, takes only `tagsMap` in its own config.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use touchpaper_cluster::{CloudName, Cluster, Distribution, Failure, limits};

use super::bundle::Bundle;
use crate::OWNER_KEY;
use crate::json::Lookup;

const RESERVED_PREFIXES: [&str; 2] = ["kubernetes.io", "openshift.io"];

/// The install-config with as many of the cluster's tags as the installer takes, after those that
/// it has. In a group of the user's, `uid` comes last, so that `orphans` can find the workers.
pub fn with_user_tags(install_config: &str, cluster: &Cluster, uid: Option<&str>) -> String {
    let Distribution::OpenShift(openshift) = &cluster.distribution else {
        return install_config.to_owned();
    };
    let mark = uid.filter(|_| openshift.resource_group.is_some()).map(|uid| (OWNER_KEY, uid));
    let wanted = cluster.tags.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let wanted = wanted.chain(mark).filter(|(name, value)| suits_installer(name, value));
    let amended = || {
        let mut config: Value = serde_saphyr::from_str(install_config).ok()?;
        let azure = below(below(config.as_object_mut()?, "platform")?, "azure")?;
        let tags = below(azure, "userTags")?;
        let allowed =
            !tags.is_empty() || has_user_tags(cluster.cloud, openshift.release.as_deref());
        // JSON is YAML in which no value can be taken for a number or a truth.
        (allowed && add(tags, wanted, limits::USER_TAGS)).then(|| format!("{config:#}\n"))
    };
    amended().unwrap_or_else(|| install_config.to_owned())
}

/// Adds the tags to the cloud controller's config, unless it has them.
pub(super) fn add_to_cloud_config(
    bundle: &mut Bundle,
    tags: &BTreeMap<String, String>,
) -> Result<(), Failure> {
    let mut config = bundle.cloud_config.clone();
    let known = config.as_object_mut().and_then(|config| below(config, "tagsMap"));
    let wanted = tags.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    if known.is_some_and(|known| add(known, wanted, usize::MAX)) {
        bundle.replace_cloud_config(config)?;
    }
    Ok(())
}

/// Names the tags that the bundle's `userTags` lack.
pub(super) fn notice(bundle: &Bundle, tags: &BTreeMap<String, String>) -> Option<String> {
    let given = bundle.install_config.at("/platform/azure/userTags").as_object();
    let lacking = tags.keys().filter(|name| !given.is_some_and(|given| has(given, name)));
    let lacking = Vec::from_iter(lacking.map(|name| format!("`{name}`")));
    (!lacking.is_empty()).then(|| {
        format!(
            "The workers and the image registry's storage lack the tags {}. They get only `platform.azure.userTags`, which holds {} plain tags and cannot be changed in a bundle.",
            lacking.join(", "),
            limits::USER_TAGS
        )
    })
}

fn has_user_tags(cloud: CloudName, release: Option<&str>) -> bool {
    let tag = release.and_then(|release| release.rsplit(':').next()).unwrap_or_default();
    let mut numbers = tag.split('.').map(|number| number.parse().ok());
    let series = numbers.next().flatten().zip(numbers.next().flatten());
    // A release that is named by its digest shows no number, and is taken to be an early one.
    cloud.profile().openshift_tags_since.is_some_and(|first| series.unwrap_or((4, 0)) >= first)
}

/// The installer's rules, beyond Azure's own that every tag of a cluster has passed.
fn suits_installer(name: &str, value: &str) -> bool {
    let only = |text: &str, symbols: &str| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || symbols.contains(c))
    };
    let name = name.to_ascii_lowercase();
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && only(&name, "_.-")
        && !name.ends_with(['.', '-'])
        && name != "name"
        && !RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        && !value.is_empty()
        && only(value, "_+,-./:;<=>?@")
}

/// The mapping under a key in any letter case, as Go reads it. It is made if it is absent.
fn below<'a>(parent: &'a mut Map<String, Value>, key: &str) -> Option<&'a mut Map<String, Value>> {
    let found = parent.keys().find(|known| known.eq_ignore_ascii_case(key));
    let value = parent.entry(found.map_or(key, String::as_str).to_owned()).or_insert(Value::Null);
    if value.is_null() {
        *value = Map::new().into();
    }
    value.as_object_mut()
}

fn has(tags: &Map<String, Value>, name: &str) -> bool {
    tags.keys().any(|known| known.eq_ignore_ascii_case(name))
}

/// Says whether it added any.
fn add<'a>(
    tags: &mut Map<String, Value>,
    wanted: impl Iterator<Item = (&'a str, &'a str)>,
    most: usize,
) -> bool {
    let before = tags.len();
    for (name, value) in wanted {
        if tags.len() < most && !has(tags, name) {
            tags.insert(name.to_owned(), value.into());
        }
    }
    tags.len() > before
}

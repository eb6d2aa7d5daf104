//! Pools whose count the cluster autoscaler sets.

use std::collections::BTreeMap;

use super::{Autoscale, Identity, Placement, Pool};
use crate::input::Field;
use crate::limits;

const TEMPLATE: &str = "k8s.io_cluster-autoscaler_node-template";
/// Azure's limit on a scale set, less our own mark.
const MOST_TAGS: usize = 49;

impl Pool {
    /// The most machines that it can come to have.
    pub fn most(&self) -> u32 {
        self.autoscale.map_or(self.count, |it| it.max)
    }

    /// Its machines' own tags. An autoscaler learns from them what the first node of an empty pool
    /// would be like.
    pub fn tags(&self) -> BTreeMap<String, String> {
        let mut tags = self.node.machine.tags.clone();
        if self.autoscale.is_some_and(|it| it.min == 0) {
            let name = |kind, key: &str| {
                format!("{TEMPLATE}_{kind}_{}", key.replace('_', "~2").replace('/', "_"))
            };
            let (labels, taints) = (self.node.labels.iter(), self.node.taints.iter());
            tags.extend(labels.map(|(key, value)| (name("label", key), value.clone())));
            tags.extend(
                taints.map(|it| (name("taint", &it.key), format!("{}:{}", it.value, it.effect))),
            );
        }
        tags
    }
}

pub fn read(field: &Field) -> Option<Autoscale> {
    let number =
        |key, advice| field.get(key).required(advice).number(0..=limits::SCALE_SET_MACHINES);
    field.allow(&["min", "max"]);
    if !field.is_set() {
        return None;
    }
    let min = number("min", "Give the fewest machines that the pool is to have.");
    let max = number("max", "Give the most machines that the pool may have.");
    let (min, max) = min.zip(max)?;
    if max < min.max(1) {
        field.get("max").problem("is 0, or less than `min`", "Raise it.");
    }
    Some(Autoscale { min, max: max.max(min) })
}

pub fn check(field: &Field, pool: &Pool, identity: &Identity, cluster_tags: usize) {
    if pool.autoscale.is_none() {
        return;
    }
    if !matches!(pool.node.placement, Placement::ScaleSet { .. }) {
        field.problem("is only for a scale set", "Remove it, or `placement`.");
    }
    // Not every release of the autoscaler reads PEM.
    if identity.has_certificate() {
        field.problem(
            "cannot be used with `identity.clientCertificate`",
            "Give `clientSecret`, or use a managed identity.",
        );
    }
    if pool.tags().len() + cluster_tags > MOST_TAGS {
        field.get("min").problem(
            "is 0, which takes a tag for each label and taint, and Azure allows only 50 tags",
            "Raise it to 1, or use fewer tags, labels and taints.",
        );
    }
}

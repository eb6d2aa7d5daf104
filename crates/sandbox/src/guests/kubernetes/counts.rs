//! How many nodes were Ready over time, for a test that asked. Nothing of it is saved.

use std::collections::BTreeMap;

use time::OffsetDateTime;

use crate::Sandbox;
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeCount {
    pub since: OffsetDateTime,
    pub ready: usize,
    /// Those of them that are initialised and not cordoned.
    pub schedulable: usize,
    /// Whether each cluster that has such a node has the quorum of its etcd.
    pub has_quorum: bool,
}

#[derive(Default)]
pub(super) struct Counts {
    /// By the start of the nodes' names.
    series: BTreeMap<String, Vec<NodeCount>>,
    /// Whether a node may have changed since the last count.
    pub is_stale: bool,
}

impl Sandbox {
    /// Counts, from now on, the Kubernetes nodes whose names begin with `start`.
    pub fn watch_nodes(&self, start: &str) {
        self.change(|world| {
            let counts = &mut world.guests.kubernetes.counts;
            counts.series.insert(start.to_owned(), Vec::new());
            counts.is_stale = true;
        });
    }

    /// The count when [`Self::watch_nodes`] was called, and after each change. `None` if it was not.
    pub fn node_counts(&self, start: &str) -> Option<Vec<NodeCount>> {
        self.read(|world| world.guests.kubernetes.counts.series.get(start).cloned())
    }
}

pub(in crate::guests) fn count_nodes(world: &mut World) {
    let mut counts = std::mem::take(&mut world.guests.kubernetes.counts);
    let is_stale = std::mem::take(&mut counts.is_stale);
    for (start, series) in counts.series.iter_mut().filter(|_| is_stale) {
        let mut count = NodeCount { since: world.now, ready: 0, schedulable: 0, has_quorum: true };
        for cluster in world.guests.kubernetes.clusters.values() {
            let named = cluster.nodes.iter().filter(|(name, _)| name.starts_with(start));
            count.has_quorum &= named.clone().next().is_none() || cluster.has_quorum(world);
            for (_, node) in named.filter(|(_, node)| cluster.is_ready(world, node)) {
                count.ready += 1;
                count.schedulable += usize::from(node.initialised && !node.unschedulable);
            }
        }
        if series.last().is_none_or(|last| *last != NodeCount { since: last.since, ..count }) {
            series.push(count);
        }
    }
    world.guests.kubernetes.counts = counts;
}

//! The numbers of machines in the pools that can be scaled, in every distribution.

use std::collections::BTreeMap;

use crate::{Choice, Cluster, Distribution};

impl Cluster {
    /// By the pool's name.
    pub fn counts(&self) -> BTreeMap<String, u32> {
        self.clone().counts_mut().into_iter().map(|(pool, count)| (pool, *count)).collect()
    }

    /// The same cluster with these counts. A name that is no pool's is passed over.
    #[must_use]
    pub fn with_counts(&self, counts: &BTreeMap<String, u32>) -> Self {
        let mut cluster = self.clone();
        for (pool, count) in cluster.counts_mut() {
            *count = counts.get(&pool).copied().unwrap_or(*count);
        }
        cluster
    }

    fn counts_mut(&mut self) -> Vec<(String, &mut u32)> {
        match &mut self.distribution {
            Distribution::Kubernetes(config) => {
                let fixed = config.pools.iter_mut().filter(|it| it.autoscale.is_none());
                fixed.map(|it| (it.name.clone(), &mut it.count)).collect()
            }
            Distribution::OpenShift(config) => Vec::from_iter(
                config.pools.get_mut(1).map(|it| (it.name.clone(), &mut it.replicas)),
            ),
            Distribution::Dcos(config) => {
                let ([.., private, public], hosts) = (Choice::DCOS_GROUPS, &mut config.hosts);
                vec![
                    (private.to_owned(), &mut hosts.private_agents.count),
                    (public.to_owned(), &mut hosts.public_agents.count),
                ]
            }
        }
    }
}

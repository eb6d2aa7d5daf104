//! What a cluster must never lose, not even between two of the user's looks.

use std::collections::{BTreeMap, BTreeSet};

use crate::changes::Change;
use crate::run::Run;
use crate::story::Operation;
use crate::subjects::Distribution;

const REPLICAS: usize = 2;
const BUDGET: usize = 1;

/// What the cluster had at the user's last look, less what the user has given up since.
#[derive(Default)]
pub struct Capacity {
    /// The start of the names of a Kubernetes control plane's nodes.
    members: Option<String>,
    /// How many of them may be out at one time.
    members_out: usize,
    /// The fewest schedulable nodes that its first pool may have.
    nodes: Option<usize>,
    /// Each with the serial number that tells it from a successor.
    machines: BTreeSet<(String, u64)>,
    balanced: BTreeMap<(String, u64), bool>,
    /// How many calls had deallocated a machine of the cluster's.
    deallocations: usize,
}

impl Run {
    /// From here on, no member that has been Ready may stop being so.
    pub fn watch_members(&mut self) {
        let is_kubernetes = self.file().subject.distribution() == Distribution::Kubernetes;
        let record = self.record().filter(|_| is_kubernetes);
        let members = record.map(|it| format!("control-plane-{:.6}", it.uid));
        if let Some(start) = &members {
            self.sandbox().watch_nodes(start);
        }
        let deallocations = self.state().ledgers[self.at].counts.deallocations;
        self.cluster_mut().capacity = Capacity { members, deallocations, ..Capacity::default() };
    }

    /// For a cluster that is ready. A Kubernetes pool gets a workload with a disruption budget.
    pub fn watch_capacity(&mut self) {
        self.watch_members();
        let (file, sandbox) = (self.file().clone(), self.sandbox());
        self.cluster_mut().capacity.machines = self.inspector.machines(file.name);
        let Some(members) = self.cluster().capacity.members.clone() else { return };
        self.cluster_mut().capacity.balanced = self.inspector.balanced(file.name);
        sandbox.watch_nodes(&file.pool());
        sandbox.run_workload(file.name, &file.pool(), REPLICAS, BUDGET);
        self.cluster_mut().capacity.nodes = Some(file.count());

        let [members, nodes] =
            [members, file.pool()].map(|it| sandbox.node_counts(&it).unwrap()[0]);
        assert_eq!(members.ready, file.subject.members(), "`ready` is true: the members");
        assert_eq!(nodes.schedulable, file.count(), "`ready` is true: the pool's nodes");
    }

    /// The file has been edited for the operation already.
    pub fn expect_losses(&mut self, operation: Operation) {
        self.check_capacity();
        let count = self.file().count();
        let capacity = &mut self.cluster_mut().capacity;
        capacity.nodes = capacity.nodes.map(|fewest| fewest.min(count));
        let of_control_plane = |id: &str| id.contains("/control-plane-") || id.contains("master-");
        if matches!(operation, Operation::RepairMember | Operation::Apply(Change::Release)) {
            capacity.members_out = 1;
        }
        match operation {
            Operation::Destroy | Operation::Restore => *capacity = Capacity::default(),
            Operation::RepairMember => capacity.machines.retain(|(id, _)| !of_control_plane(id)),
            Operation::RepairWorker => {
                capacity.machines.retain(|(id, _)| of_control_plane(id));
                capacity.nodes = None;
            }
            _ if operation.change().is_some_and(|change| change.may_remove_machines()) => {
                capacity.machines.retain(|(id, _)| of_control_plane(id));
            }
            _ => {}
        }
    }

    pub fn check_capacity(&self) {
        let (file, capacity, sandbox) = (self.file(), &self.cluster().capacity, self.sandbox());
        let present = self.inspector.machines(file.name);
        let lost = Vec::from_iter(capacity.machines.difference(&present));
        assert!(lost.is_empty(), "no machine is removed that should stay: {lost:?}");
        for (holder, is_balanced) in self.inspector.balanced(file.name) {
            let holds = is_balanced || capacity.balanced.get(&holder) != Some(&true);
            assert!(holds, "what the cluster has added survives: {holder:?}");
        }
        // Azure cannot refuse a deallocation that comes late, so it counts as a stop.
        if self.state().ledgers[self.at].counts.deallocations > capacity.deallocations {
            return;
        }
        if let Some(start) = &capacity.members {
            let counts = sandbox.node_counts(start).unwrap();
            let mut most = 0;
            for count in &counts {
                most = most.max(count.ready);
                assert!(
                    count.ready + capacity.members_out >= most,
                    "no member is lost: {counts:?}"
                );
                // An only member has no other to serve while it restarts.
                let holds = count.has_quorum || most <= capacity.members_out;
                assert!(holds, "etcd keeps its quorum: {counts:?}");
            }
        }
        if let Some(fewest) = capacity.nodes {
            let counts = sandbox.node_counts(&file.pool()).unwrap();
            let holds = counts.iter().all(|it| it.schedulable >= fewest);
            assert!(holds, "capacity never drops below {fewest}: {counts:?}");
            let available = sandbox.fewest_available(file.name);
            assert!(available >= Some(BUDGET), "a disruption budget holds: {available:?}");
        }
    }
}

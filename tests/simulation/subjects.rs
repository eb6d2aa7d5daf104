//! The smallest clusters that take each path.

use std::time::Duration;

use touchpaper_sandbox::StageTimes;

use crate::changes::Change;

/// Of the clusters of a story, in order. Whatever has one of them in its id is that cluster's.
pub const NAMES: [&str; 3] = ["alder", "birch", "cedar"];
pub const STAMP: &str = "https://management.local.azurestack.external";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Rendered by the installer's container, and booted from a gallery image.
    OpenShift,
    Bundle,
    BundleInUsersGroup,
    /// In the user's network, with no public address for its API.
    PrivateBundle,
    /// One member and two nodes in scale sets, and a name in the user's zone.
    Kubernetes,
    /// In a scale set, with a service principal.
    ThreeMembers,
    /// Three members and a node, each a machine of its own, with a service principal.
    SingleMachines,
    /// Asked and drained by Run Command. Its node is a single machine.
    PrivateKubernetes,
    Dcos,
    ThreeMasters,
    /// A member and a node on Azure Stack Hub. An app has one cloud, so it is in no story with
    /// the others, nor in [`Self::ALL`].
    OnStamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    OpenShift,
    Kubernetes,
    Dcos,
}

impl Subject {
    pub const ALL: [Self; 10] = [
        Self::OpenShift,
        Self::Bundle,
        Self::BundleInUsersGroup,
        Self::PrivateBundle,
        Self::Kubernetes,
        Self::ThreeMembers,
        Self::SingleMachines,
        Self::PrivateKubernetes,
        Self::Dcos,
        Self::ThreeMasters,
    ];

    /// For tests that would take too long on all.
    pub const MOST_DIFFERENT: [Self; 5] = [
        Self::OpenShift,
        Self::BundleInUsersGroup,
        Self::Kubernetes,
        Self::SingleMachines,
        Self::Dcos,
    ];

    pub fn distribution(self) -> Distribution {
        match self {
            Self::Dcos | Self::ThreeMasters => Distribution::Dcos,
            _ if self == Self::OpenShift || self.has_bundle() => Distribution::OpenShift,
            _ => Distribution::Kubernetes,
        }
    }

    pub fn region(self) -> &'static str {
        if self == Self::OnStamp { "local" } else { "centralus" }
    }

    pub fn is_openshift(self) -> bool {
        self.distribution() == Distribution::OpenShift
    }

    pub fn has_bundle(self) -> bool {
        matches!(self, Self::Bundle | Self::BundleInUsersGroup | Self::PrivateBundle)
    }

    /// The machines of its control plane.
    pub fn members(self) -> usize {
        if matches!(self, Self::Kubernetes | Self::PrivateKubernetes | Self::Dcos | Self::OnStamp) {
            1
        } else {
            3
        }
    }

    /// What a newer file can change, once it is installed.
    pub fn changes(self) -> Vec<Change> {
        let mut changes = [&Change::IN_THE_RECORD[..], &[Change::Tags, Change::Count]].concat();
        match self.distribution() {
            Distribution::OpenShift => {}
            Distribution::Dcos => changes.extend([Change::Addresses, Change::Version]),
            Distribution::Kubernetes => {
                changes.extend([Change::Addresses, Change::Pool, Change::RegistrySecret]);
                changes.extend(Change::OF_THE_MODEL);
            }
        }
        if matches!(self, Self::ThreeMembers | Self::SingleMachines | Self::OnStamp) {
            changes.push(Change::IdentitySecret);
        }
        changes
    }

    /// Each change, on each cluster for which it takes other steps or makes other calls.
    pub fn distinct_changes() -> Vec<(Self, Change)> {
        use Change::*;
        let lists: [(_, &[_]); 7] = [
            (Self::Kubernetes, &Self::Kubernetes.changes()),
            (Self::ThreeMembers, &[IdentitySecret, RegistrySecret]),
            (Self::SingleMachines, &[Tags, Count, Pool, Size, Disks, IdentitySecret]),
            (Self::PrivateKubernetes, &[Count, Addresses, Size]),
            (Self::BundleInUsersGroup, &[Tags, Count]),
            (Self::Dcos, &[Tags, Count, Addresses]),
            (Self::ThreeMasters, &[Version]),
        ];
        lists.iter().flat_map(|(subject, list)| list.iter().map(|it| (*subject, *it))).collect()
    }
}

/// Short enough for a step to take a look or two, and long enough for some to find work running.
pub fn short_times() -> StageTimes {
    let seconds = Duration::from_secs;
    StageTimes {
        network: seconds(8),
        image_copy: seconds(15),
        gallery: seconds(5),
        machines: seconds(12),
        bootstrap: seconds(20),
        machine_removal: seconds(3),
        operators: seconds(30),
        settling: seconds(3),
        node_setup: seconds(2),
        kubeadm_init: seconds(2),
        member_join: seconds(3),
        node_join: seconds(2),
        node_ready: seconds(12),
        container_start: seconds(3),
        role_propagation: seconds(5),
        principal_propagation: seconds(3),
        brief: seconds(1),
        ..StageTimes::default()
    }
}

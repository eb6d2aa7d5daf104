//! A cluster's description without its secrets. Records store it, so fields are only ever added.

use std::collections::BTreeMap;
use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::choice::Choice;
use crate::dcos::Dcos;
use crate::kubernetes::Kubernetes;
use crate::openshift::{OpenShift, release_version};
use crate::schedule::Schedule;
use crate::wait::Wait;
use crate::{Cloud, CloudName};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub name: String,
    /// Absent only offline: a submission without one is refused.
    pub subscription: Option<String>,
    pub cloud: CloudName,
    /// Of its stamp of Azure Stack Hub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arm_endpoint: Option<String>,
    /// Azure's short form, such as `eastus2`.
    pub region: String,
    pub ttl_seconds: Option<u64>,
    /// In Unix seconds. A cluster has this or a ttl, and not both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<i64>,
    /// Every destroy is refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protect: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    pub tags: BTreeMap<String, String>,
    /// Only the deadlines that the file changes.
    pub timeout_seconds: BTreeMap<Wait, u64>,
    pub distribution: Distribution,
    /// How often each secret has changed since the first file, by its name. A file gives none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_versions: BTreeMap<String, u32>,
}

impl Cluster {
    /// Its cloud, with the hosts of its stamp if it has one.
    pub fn home(&self) -> Cloud {
        self.arm_endpoint.as_deref().and_then(Cloud::stamp).unwrap_or(Cloud::of(self.cloud))
    }

    /// When it is destroyed, if its life is counted from `start`.
    pub fn expiry(&self, start: i64) -> Option<i64> {
        self.expires_at.or(self.ttl_seconds.map(|ttl| start.saturating_add_unsigned(ttl)))
    }

    pub fn deadline(&self, wait: Wait) -> Duration {
        self.timeout_seconds.get(&wait).map_or(wait.default_deadline(), |s| Duration::from_secs(*s))
    }

    /// The cluster's own tags under the empty name, and those that a group of machines adds under
    /// the group's name in a [`crate::Choice`].
    pub fn tags_by_group(&self) -> BTreeMap<String, BTreeMap<String, String>> {
        let mut all = BTreeMap::from([(String::new(), self.tags.clone())]);
        if let Distribution::Kubernetes(config) = &self.distribution {
            let members = config.control_plane.iter();
            let members = members.map(|it| (Choice::CONTROL_PLANE, it.node.machine.tags.clone()));
            let pools = config.pools.iter().map(|it| (it.name.as_str(), it.tags()));
            let jumpbox =
                config.jumpbox.iter().map(|it| (Choice::JUMPBOX, it.machine.tags.clone()));
            let tagged = members.chain(pools).chain(jumpbox).filter(|(_, tags)| !tags.is_empty());
            all.extend(tagged.map(|(group, tags)| (group.to_owned(), tags)));
        }
        all
    }

    /// The ranges from which the internet can reach the cluster's API, or DC/OS's masters.
    pub fn api_open_to(&self) -> Vec<IpNet> {
        let everyone = vec![IpNet::default()];
        match &self.distribution {
            Distribution::OpenShift(config) if config.public_api => {
                let allowed = &config.allowed_addresses.api;
                if allowed.is_empty() { everyone } else { IpNet::aggregate(allowed) }
            }
            Distribution::Kubernetes(config) if config.join.is_none() && !config.api.private => {
                let allowed = &config.network.allowed_addresses;
                if allowed.is_empty() { everyone } else { IpNet::aggregate(allowed) }
            }
            Distribution::Dcos(config) => {
                config.admin_addresses.iter().map(|it| (*it).into()).collect()
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    OpenShift(Box<OpenShift>),
    Dcos(Box<Dcos>),
    Kubernetes(Box<Kubernetes>),
}

impl Distribution {
    pub fn name(&self) -> &'static str {
        match self {
            Self::OpenShift(_) => "openshift",
            Self::Dcos(_) => "dcos",
            Self::Kubernetes(_) => "kubernetes",
        }
    }

    /// Such as `1.36.4`. An OpenShift file that has only a bundle or a digest names none.
    pub fn version(&self) -> Option<String> {
        match self {
            Self::OpenShift(config) => config.release.as_deref().and_then(release_version),
            Self::Dcos(config) => config.installed.then(|| config.release.version.clone()),
            Self::Kubernetes(config) => Some(config.version.to_string()),
        }
    }
}

//! Writes a stored cluster as a cluster file, and compares two clusters by their files.
//!
//! Every writer takes its structs apart without `..`, so that a new field cannot be forgotten. A
//! field is passed over only if it follows from those that are written.

mod difference;
mod entry;

use serde_json::Value as Json;

pub use self::difference::{Difference, SECRET, differences};
pub(crate) use self::entry::{Entry, Secrecy, mapping};
use crate::envelope::API_VERSION;
use crate::input::yaml;
use crate::schedule::DAYS;
use crate::{Cluster, Distribution, Schedule, Secrets, dcos, kubernetes, openshift};

impl Cluster {
    /// The cluster file that gives this cluster, less its secrets. `secrets` are the submitted
    /// ones, which hold OpenShift's install-config.
    pub fn to_file(&self, secrets: &Secrets) -> Json {
        write(self, secrets).print(Secrecy::Hide)
    }

    /// The paths of the secrets that [`Self::to_file`] leaves out.
    pub fn secret_paths(&self, secrets: &Secrets) -> Vec<String> {
        write(self, secrets).secret_paths("")
    }

    /// [`Self::to_file`] as YAML.
    pub fn to_yaml(&self, secrets: &Secrets) -> String {
        yaml::write(&self.to_file(secrets))
    }
}

pub(crate) fn write(cluster: &Cluster, secrets: &Secrets) -> Entry {
    let own = match &cluster.distribution {
        Distribution::OpenShift(config) => openshift::write(config, secrets),
        Distribution::Kubernetes(config) => kubernetes::write(config, secrets),
        Distribution::Dcos(config) => dcos::write(config, secrets),
    };
    envelope(cluster).and(own)
}

fn envelope(cluster: &Cluster) -> Entry {
    let Cluster {
        name,
        subscription,
        // It follows from the region or the endpoint, or from the install-config.
        cloud: _,
        arm_endpoint,
        region,
        ttl_seconds,
        expires_at,
        protect,
        schedule: own_schedule,
        tags,
        timeout_seconds,
        distribution,
        // The record counts these, and no file does.
        secret_versions: _,
    } = cluster;
    let timeouts = timeout_seconds.iter().map(|(wait, seconds)| (wait.name(), duration(*seconds)));
    mapping! {
        "apiVersion": API_VERSION,
        "distribution": distribution.name(),
        "name": name,
        "subscription": subscription,
        "region": region,
        "armEndpoint": arm_endpoint.as_ref().filter(|_| matches!(distribution, Distribution::Kubernetes(_))),
        "ttl": ttl_seconds.map(duration),
        "expires": expires_at.map(crate::values::instant::write),
        "protect": Entry::flag(protect),
        "schedule": Entry::optional(own_schedule, schedule),
        "tags": Entry::map(tags),
        "timeouts": Entry::map(timeouts),
    }
}

fn schedule(Schedule { time_zone, days, start, stop }: &Schedule) -> Entry {
    let time = |(hour, minute): (i8, i8)| format!("{hour:02}:{minute:02}");
    let named = (0..).zip(DAYS).filter(|(number, _)| days.contains(number));
    mapping! {
        "timeZone": time_zone,
        "days": Entry::unless(Vec::from_iter(named.map(|(_, name)| name)), DAYS),
        "start": start.map(time),
        "stop": time(*stop),
    }
}

/// In the largest unit that leaves no remainder.
pub(crate) fn duration(seconds: u64) -> String {
    let mut units = [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter();
    let (length, unit) = units.find(|unit| seconds.is_multiple_of(unit.0)).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}

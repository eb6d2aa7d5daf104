//! Limits for each subscription and region, and a ledger of what counts against them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalogue::{self, sizes};
use super::{compute, network};
use crate::arm::{Call, Fault, Resource, Route, Write, id};
use crate::table::Table;
use crate::wire::Response;
use crate::world::World;

/// How much of each counter.
pub type Usage = BTreeMap<String, u64>;

pub const CORES: &str = "cores";
pub const SPOT_CORES: &str = "lowPriorityCores";

/// Far above a new subscription's, so that any example fits.
const MOST_CORES: u64 = 10_000;

/// Each counter's name, its name for people, and its limit.
type Counters = [(&'static str, &'static str, u64)];

const COMPUTE: &Counters = &[
    ("availabilitySets", "Availability Sets", 2500),
    (CORES, "Total Regional vCPUs", MOST_CORES),
    ("virtualMachines", "Virtual Machines", 25_000),
    ("virtualMachineScaleSets", "Virtual Machine Scale Sets", 2500),
    (SPOT_CORES, "Total Regional Low-priority vCPUs", MOST_CORES),
];
const NETWORK: &Counters = &[
    ("VirtualNetworks", "Virtual Networks", 1000),
    ("NetworkSecurityGroups", "Network Security Groups", 5000),
    ("PublicIPAddresses", "Public IP Addresses", 1000),
    ("NetworkInterfaces", "Network Interfaces", 65_536),
    ("StandardSkuLoadBalancers", "Standard Sku Load Balancers", 1000),
    ("StandardSkuPublicIpAddresses", "Standard Sku Public IP Addresses", 1000),
    ("RouteTables", "Route Tables", 600),
    ("NatGateways", "Nat Gateways", 1000),
];

/// Totals are kept as resources come and go, so that no write has to count them all.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// A world that was stored without this has had the closed series, and keeps their quota.
    #[serde(default = "stored_before_series_closed")]
    has_closed_series: bool,
    limits: Usage,
    totals: Usage,
    pub(super) charges: Table<String, Usage>,
    #[serde(default)]
    cores_are_exhausted: bool,
    /// The regions of stamps, which have closed no series.
    #[serde(default)]
    open_regions: BTreeSet<String>,
}

fn stored_before_series_closed() -> bool {
    true
}

fn account(subscription: &str, region: &str, counter: &str) -> String {
    id::key(&format!("{subscription} {region} {counter}"))
}

impl Ledger {
    pub(super) fn limit(&self, subscription: &str, region: &str, counter: &str) -> u64 {
        if self.cores_are_exhausted && [CORES, SPOT_CORES].contains(&counter) {
            return self.used(subscription, region, counter);
        }
        let default = || {
            let is_open = self.has_closed_series || self.open_regions.contains(region);
            if !is_open && sizes::is_closed_family(counter) {
                return 0;
            }
            let mut counters = COMPUTE.iter().chain(NETWORK);
            counters.find(|(name, ..)| *name == counter).map_or(MOST_CORES, |(.., limit)| *limit)
        };
        self.limits.get(&account(subscription, region, counter)).copied().unwrap_or_else(default)
    }

    fn used(&self, subscription: &str, region: &str, counter: &str) -> u64 {
        self.totals.get(&account(subscription, region, counter)).copied().unwrap_or_default()
    }

    /// Refuses unless all these resources together can have what they want.
    pub fn admit(&self, region: &str, wanted: &[(&str, Usage)]) -> Result<(), Fault> {
        let mut growth: BTreeMap<(&str, &str), u64> = BTreeMap::new();
        for (resource, usage) in wanted {
            let subscription = id::subscription(resource);
            let held = self.charges.get(&id::key(resource));
            for (counter, amount) in usage {
                let held = held.and_then(|held| held.get(&account(subscription, region, counter)));
                *growth.entry((subscription, counter)).or_default() +=
                    amount.saturating_sub(*held.unwrap_or(&0));
            }
        }
        for ((subscription, counter), more) in growth {
            let (limit, used) = (
                self.limit(subscription, region, counter),
                self.used(subscription, region, counter),
            );
            if more > 0 && used + more > limit {
                return Err(exceeded(counter, region, limit, used, more));
            }
        }
        Ok(())
    }

    /// Replaces whatever the resource was charged before.
    pub fn charge(&mut self, resource: &str, region: &str, usage: Usage) {
        for (account, amount) in self.charges.remove(&id::key(resource)).unwrap_or_default() {
            self.totals.entry(account).and_modify(|total| *total = total.saturating_sub(amount));
        }
        for (counter, amount) in usage {
            let account = account(id::subscription(resource), region, &counter);
            *self.totals.entry(account.clone()).or_default() += amount;
            self.charges.entry(id::key(resource)).or_default().insert(account, amount);
        }
    }
}

fn exceeded(counter: &str, region: &str, limit: u64, used: u64, more: u64) -> Fault {
    if counter.to_ascii_lowercase().contains("publicip") {
        let message = format!(
            "Cannot create more than {limit} public IP addresses for this subscription in this region."
        );
        return Fault::bad("PublicIPCountLimitReached", message);
    }
    if NETWORK.iter().any(|(name, ..)| *name == counter) {
        let message = format!(
            "Creating the resource would exceed the quota of '{limit}' resources of type '{counter}' in this region. The current resource count is '{used}'."
        );
        return Fault::bad("ResourceQuotaExceeded", message);
    }
    let quota = match counter {
        CORES => "Total Regional Cores".to_owned(),
        SPOT_CORES => "LowPriorityCores".to_owned(),
        family if family.ends_with("Family") => format!("{family} Cores"),
        other => other.to_owned(),
    };
    let message = format!(
        "Operation could not be completed as it results in exceeding approved {quota} quota. Additional details - Deployment Model: Resource Manager, Location: {region}, Current Limit: {limit}, Current Usage: {used}, Additional Required: {more}, (Minimum) New Limit Required: {}.",
        used + more
    );
    Fault::conflict("OperationNotAllowed", message)
}

pub fn one_of_each(counters: &[&str]) -> Usage {
    counters.iter().map(|counter| ((*counter).to_owned(), 1)).collect()
}

/// Refuses a write that does not fit, and otherwise notes its usage for [`charge`].
pub fn reserve(world: &World, write: &mut Write, usage: Usage) -> Result<(), Fault> {
    let noted = json!(usage);
    world.cloud.providers.quota.admit(&write.region, &[(&write.id, usage)])?;
    write.notes["usage"] = noted;
    Ok(())
}

pub fn charge(world: &mut World, resource: &Resource) {
    let usage = Usage::deserialize(&resource.notes["usage"]).unwrap_or_default();
    let region = resource.body["location"].as_str().unwrap_or_default();
    world.cloud.providers.quota.charge(&resource.id, region, usage);
}

pub fn release(world: &mut World, resource: &Resource) {
    world.cloud.providers.quota.charge(&resource.id, "", Usage::new());
}

impl World {
    /// While it is on, every limit of vCPUs is just what is in use.
    pub(crate) fn exhaust_cores(&mut self, on: bool) {
        self.cloud.providers.quota.cores_are_exhausted = on;
    }

    pub(crate) fn open_every_series(&mut self, region: &str) {
        self.cloud.providers.quota.open_regions.insert(region.to_owned());
    }

    /// Changes one limit, named as in the list of usages: `cores`, `standardDSv5Family`, `PublicIPAddresses`.
    pub fn set_quota(&mut self, subscription: &str, region: &str, counter: &str, limit: u64) {
        self.cloud.providers.quota.limits.insert(account(subscription, region, counter), limit);
    }

    /// Gives the subscription the quota that an older one has for this size's series, if the series
    /// is closed and its limit has not been set.
    pub fn keep_closed_series(&mut self, subscription: &str, region: &str, size: &str) {
        if let Some(size) = sizes::find(size).filter(|size| size.has(sizes::Feature::Closed)) {
            let limits = &mut self.cloud.providers.quota.limits;
            limits.entry(account(subscription, region, size.family)).or_insert(MOST_CORES);
        }
    }
}

pub const COMPUTE_USAGES: Route = Route {
    method: "GET",
    path: "Microsoft.Compute/locations/*/usages",
    versions: compute::VERSIONS,
    answer: |world, call| {
        let families = match call.caller.stamp {
            Some(_) => sizes::of_stamp().map(|size| size.family).collect(),
            None => sizes::families(),
        };
        let families = families.into_iter().map(|family| (family, family));
        usages(world, call, names(COMPUTE).chain(families))
    },
};

pub const NETWORK_USAGES: Route = Route {
    method: "GET",
    path: "Microsoft.Network/locations/*/usages",
    versions: network::VERSIONS,
    answer: |world, call| usages(world, call, names(NETWORK)),
};

fn names(counters: &'static Counters) -> impl Iterator<Item = (&'static str, &'static str)> {
    counters.iter().map(|(name, display, _)| (*name, *display))
}

fn usages(
    world: &World,
    call: &Call,
    counters: impl Iterator<Item = (&'static str, &'static str)>,
) -> Result<Response, Fault> {
    let (subscription, region) = (call.subscription(), catalogue::region(world, call)?);
    let ledger = &world.cloud.providers.quota;
    let counters = counters.filter(|(name, _)| {
        call.caller.stamp.is_none() || ![SPOT_CORES, "NatGateways"].contains(name)
    });
    let entry = |(name, display)| -> Value {
        json!({
            "limit": ledger.limit(subscription, &region, name),
            "unit": "Count",
            "currentValue": ledger.used(subscription, &region, name),
            "name": {"value": name, "localizedValue": display},
        })
    };
    Ok(crate::wire::json(200, &json!({"value": counters.map(entry).collect::<Vec<_>>()})))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_world_from_before_the_closed_series_keeps_their_quota() {
        let limit = |ledger: &Ledger| ledger.limit("s", "eastus", "standardDSv3Family");
        let stored: Ledger =
            serde_json::from_str(r#"{"limits": {}, "totals": {}, "charges": {}}"#).unwrap();
        let saved_again = |ledger| Ledger::deserialize(json!(ledger)).unwrap();
        assert_eq!(limit(&saved_again(stored)), MOST_CORES);
        assert_eq!(limit(&saved_again(Ledger::default())), 0);
    }
}

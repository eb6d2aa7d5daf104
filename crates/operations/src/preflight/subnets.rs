//! Whether the user's subnets suit the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;
use touchpaper_azure::{Api, ResourceId};
use touchpaper_blueprint::demand::Demand;
use touchpaper_cluster::Failure;
use touchpaper_engine::Error;

use super::room::Limit;
use super::{Look, existing};

/// The first four addresses of each range, and the last.
const RESERVED: u64 = 5;

pub struct Subnet {
    pub ranges: Vec<IpNet>,
    in_use: u64,
}

/// By lower-case id.
pub async fn read(look: &mut Look<'_>, ids: &[String]) -> Result<BTreeMap<String, Subnet>, Error> {
    let (mut subnets, mut networks) = (BTreeMap::new(), BTreeSet::new());
    for text in ids {
        let id = ResourceId::new(text);
        let found = look.arm().subnet(&id).await;
        match look.findings.note(found)? {
            Some(Some(subnet)) => {
                let ranges = subnet.prefixes.iter().filter_map(|it| it.parse().ok()).collect();
                let in_use = subnet.addresses_in_use as u64;
                subnets.insert(text.to_lowercase(), Subnet { ranges, in_use });
                networks.extend(text.rsplit_once("/subnets/").map(|(network, _)| network));
            }
            Some(None) => look.findings.add(existing::missing("SubnetNotFound", "subnet", &id)),
            None => {}
        }
    }
    for network in networks {
        same_region(look, &ResourceId::new(network)).await?;
    }
    Ok(subnets)
}

async fn same_region(look: &mut Look<'_>, network: &ResourceId) -> Result<(), Error> {
    let asked = look.arm().get(network, Api::Network);
    let found = look.reader.get(format!("network {network}"), asked).await;
    let found = look.findings.optional("the network's region", found)?;
    let region = found.as_deref().and_then(|it| it.as_ref()?.get("location")?.as_str());
    if let Some(region) = region.filter(|region| !region.eq_ignore_ascii_case(look.region())) {
        let message =
            format!("The network {} is in {region}, not {}.", network.name(), look.region());
        let advice = "Install in the network's region, or name another network.";
        look.findings
            .add(Failure::new("NetworkElsewhere", message, advice).at(network.to_string()));
    }
    Ok(())
}

impl Subnet {
    pub fn limit(&self, id: &str) -> Limit {
        let size = |range: &IpNet| (1u64 << (32 - range.prefix_len())).saturating_sub(RESERVED);
        Limit {
            code: "SubnetTooSmall",
            what: format!("addresses in the subnet {}", ResourceId::new(id).name()),
            used: self.in_use,
            most: self.ipv4_ranges().map(size).sum(),
            advice: "Use a larger subnet, or fewer machines. With Azure CNI, lower `maxPods`.",
        }
    }

    pub fn problems(&self, id: &str, demand: &Demand) -> Vec<Failure> {
        let mut problems = Vec::new();
        let mut add = |code, message: String, advice| {
            problems.push(Failure::new(code, message, advice).at(id))
        };
        for range in &self.ranges {
            let overlaps = |inner: &&IpNet| inner.contains(range) || range.contains(*inner);
            for inner in demand.inner_ranges.iter().filter(overlaps) {
                let message =
                    format!("The subnet's {range} overlaps {inner}, of pods or services.");
                add("RangesOverlap", message, "Give pods and services ranges outside the network.");
            }
        }
        let is_covered =
            |range: &IpNet| demand.machine_ranges.iter().any(|it| it.contains(&range.addr()));
        let outside = self.ipv4_ranges().find(|range| !is_covered(range));
        if let Some(range) = outside.filter(|_| !demand.machine_ranges.is_empty()) {
            let message = format!("The subnet's {range} is outside the machine network.");
            add("SubnetOutsideMachineNetwork", message, "Add it to `networking.machineNetwork`.");
        }
        for (subnet, address) in &demand.fixed_addresses {
            if subnet.eq_ignore_ascii_case(id) && !self.can_give(*address) {
                let message = format!("{address} is outside the subnet, or is reserved by Azure.");
                add(
                    "AddressNotUsable",
                    message,
                    "Choose one within it, but not its first four or its last.",
                );
            }
        }
        problems
    }

    fn can_give(&self, address: IpAddr) -> bool {
        // `hosts` leaves out the first address and the last.
        let is_reserved = |range: &IpNet| {
            [range.network(), range.broadcast()]
                .into_iter()
                .chain(range.hosts().take(3))
                .any(|it| it == address)
        };
        self.ranges.iter().any(|range| range.contains(&address) && !is_reserved(range))
    }

    fn ipv4_ranges(&self) -> impl Iterator<Item = &IpNet> {
        self.ranges.iter().filter(|range| range.addr().is_ipv4())
    }
}

//! Name resolution in the private zones linked to the caller's network, if it has one, then public DNS.

use std::net::IpAddr;

use super::address;
use crate::arm::{Cloud, Resource, id};
use crate::wire::Json;

const MOST_ALIASES: usize = 8;

pub(crate) fn resolve(cloud: &Cloud, network: Option<&str>, name: &str) -> Option<IpAddr> {
    let mut name = name.to_owned();
    for _ in 0..MOST_ALIASES {
        name = name.trim_end_matches('.').to_ascii_lowercase();
        if let Ok(address) = name.parse() {
            return Some(address);
        }
        let Some((zone, relative)) = authority(cloud, network, &name) else {
            return address(&cloud.with_address(&name).next()?.body, "/properties/ipAddress");
        };
        let record = &record(cloud, zone, relative)?.body["properties"];
        let target = cloud.get(record.text("/targetResource/id"));
        let answers = [
            "/aRecords/0/ipv4Address",
            "/ARecords/0/ipv4Address",
            "/cnameRecord/cname",
            "/CNAMERecord/cname",
        ];
        let answer = match target {
            Some(alias) => alias.body.at("/properties/ipAddress").as_str(),
            None => answers.iter().find_map(|answer| record.at(answer).as_str()),
        };
        name = answer?.to_owned();
    }
    None
}

/// The zone that answers for a name, and the name within it. A private zone hides the public one
/// even where it has no record.
fn authority<'a>(
    cloud: &'a Cloud,
    network: Option<&str>,
    name: &'a str,
) -> Option<(&'a Resource, &'a str)> {
    let within = |zone: &'a Resource| match name.strip_suffix(&zone.name().to_ascii_lowercase())? {
        "" => Some((zone, "@")),
        relative => Some((zone, relative.strip_suffix('.')?)),
    };
    let is_link =
        |link: &&Resource| link.kind.ends_with("/virtualNetworkLinks") && link.succeeded();
    let links = network.into_iter().flat_map(|network| cloud.referrers(network)).filter(is_link);
    let private = links.filter_map(|link| cloud.get(id::parent(&link.id)));
    let suffixes = std::iter::successors(Some(name), |name| Some(name.split_once('.')?.1));
    let public = suffixes.flat_map(|suffix| cloud.named("Microsoft.Network/dnsZones", suffix));
    let depth = |(zone, _): &(&Resource, &str)| zone.name().len();
    // A stamp's zone may have the name of a public one, and then answers for the records it has.
    let rank = |found: &(&Resource, &str)| {
        let has_record =
            cloud.stamp_holding(&found.0.id).map(|_| record(cloud, found.0, found.1).is_some());
        (depth(found), has_record.map_or(0, |has| if has { 1 } else { -1 }))
    };
    private
        .filter_map(within)
        .max_by_key(depth)
        .or_else(|| public.filter_map(within).max_by_key(rank))
}

fn record<'a>(cloud: &'a Cloud, zone: &Resource, relative: &str) -> Option<&'a Resource> {
    let wildcards = relative.match_indices('.').map(|(dot, _)| format!("*{}", &relative[dot..]));
    let mut names = [relative.to_owned()].into_iter().chain(wildcards).chain(["*".to_owned()]);
    names.find_map(|name| {
        ["A", "CNAME"].iter().find_map(|kind| cloud.get(&format!("{}/{kind}/{name}", zone.id)))
    })
}

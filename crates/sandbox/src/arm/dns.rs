//! Public and private DNS zones, their record sets, and links to networks.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Call, Fault, Kind, Place, Reply, Resource, Route, Write, id, page};
use crate::wire::{Json, Response};
use crate::world::World;

const PUBLIC_VERSIONS: &[&str] = &["2018-05-01"];
const PRIVATE_VERSIONS: &[&str] = &["2020-06-01", "2024-06-01", "2018-09-01"];
pub const ZONES: &str = "Microsoft.Network/dnszones";
const LINKS: &str = "virtualNetworkLinks";
const MOST_RECORDS: usize = 20;

const ZONE: Kind = Kind {
    name: ZONES,
    versions: PUBLIC_VERSIONS,
    shape: &["properties{zoneType=Public ~nameServers ~numberOfRecordSets ~maxNumberOfRecordSets}"],
    place: Place::Global,
    has_state: false,
    check_name: check_zone_name,
    check: |_, write| {
        write.body["properties"] = json!({"zoneType": "Public", "maxNumberOfRecordSets": 10000, "nameServers": NAME_SERVERS});
        Ok(())
    },
    written: add_apex_records,
    write_time: |_, _| Duration::ZERO,
    view: |world, zone, _, body| {
        body["properties"]["numberOfRecordSets"] = json!(records(world, &zone.id).count())
    },
    ..Kind::PLAIN
};

const NAME_SERVERS: [&str; 4] = [
    "ns1-01.azure-dns.com.",
    "ns2-01.azure-dns.net.",
    "ns3-01.azure-dns.org.",
    "ns4-01.azure-dns.info.",
];

const PRIVATE_ZONE: Kind = Kind {
    name: "Microsoft.Network/privateDnsZones",
    versions: PRIVATE_VERSIONS,
    shape: &["properties{~numberOfRecordSets}"],
    has_state: true,
    reply: Reply::Accepted,
    check: |_, _| Ok(()),
    write_time: |world, _| world.times.brief,
    check_delete: refuse_while_linked,
    ..ZONE
};

const LINK: Kind = Kind {
    name: "Microsoft.Network/privateDnsZones/virtualNetworkLinks",
    versions: PRIVATE_VERSIONS,
    shape: &["!properties{!virtualNetwork@ !registrationEnabled? ~virtualNetworkLinkState}"],
    place: Place::Global,
    reply: Reply::Accepted,
    check: check_link,
    write_time: |world, _| world.times.network / 4,
    ..Kind::PLAIN
};

const fn public(name: &'static str, shape: &'static [&'static str]) -> Kind {
    Kind {
        name,
        versions: PUBLIC_VERSIONS,
        shape,
        place: Place::Child,
        check: check_record,
        write_time: |_, _| Duration::ZERO,
        delete_time: |_| Duration::ZERO,
        ..Kind::PLAIN
    }
}

const fn private(name: &'static str, shape: &'static [&'static str]) -> Kind {
    Kind { versions: PRIVATE_VERSIONS, has_state: false, ..public(name, shape) }
}

const PUBLIC: &str = "!properties{!TTL# metadata* ~fqdn";
const PRIVATE: &str = "!properties{!ttl# metadata* ~fqdn ~isAutoRegistered";

pub const KINDS: &[&Kind] = &[
    &ZONE,
    &public(
        "Microsoft.Network/dnszones/A",
        &[PUBLIC, "targetResource{id} ARecords[{!ipv4Address}]}"],
    ),
    &public(
        "Microsoft.Network/dnszones/AAAA",
        &[PUBLIC, "targetResource{id} AAAARecords[{!ipv6Address}]}"],
    ),
    &public(
        "Microsoft.Network/dnszones/CNAME",
        &[PUBLIC, "targetResource{id} CNAMERecord{!cname}}"],
    ),
    &public("Microsoft.Network/dnszones/NS", &[PUBLIC, "NSRecords[{!nsdname}]}"]),
    &public("Microsoft.Network/dnszones/SOA", &[PUBLIC, "SOARecord{host email}}"]),
    &public("Microsoft.Network/dnszones/TXT", &[PUBLIC, "TXTRecords[{!value[]}]}"]),
    &PRIVATE_ZONE,
    &LINK,
    &private("Microsoft.Network/privateDnsZones/A", &[PRIVATE, "aRecords[{!ipv4Address}]}"]),
    &private("Microsoft.Network/privateDnsZones/AAAA", &[PRIVATE, "aaaaRecords[{!ipv6Address}]}"]),
    &private("Microsoft.Network/privateDnsZones/CNAME", &[PRIVATE, "cnameRecord{!cname}}"]),
    &private("Microsoft.Network/privateDnsZones/SOA", &[PRIVATE, "soaRecord{host email}}"]),
    &private(
        "Microsoft.Network/privateDnsZones/SRV",
        &[PRIVATE, "srvRecords[{priority# weight# port# target}]}"],
    ),
    &private("Microsoft.Network/privateDnsZones/TXT", &[PRIVATE, "txtRecords[{!value[]}]}"]),
];

pub const ROUTES: &[Route] = &[
    Route {
        method: "GET",
        path: "Microsoft.Network/dnszones/*/recordsets",
        versions: PUBLIC_VERSIONS,
        answer: list,
    },
    Route {
        method: "GET",
        path: "Microsoft.Network/dnszones/*/all",
        versions: PUBLIC_VERSIONS,
        answer: list,
    },
    Route {
        method: "GET",
        path: "Microsoft.Network/privateDnsZones/*/ALL",
        versions: PRIVATE_VERSIONS,
        answer: list,
    },
];

pub fn is_record(id: &str) -> bool {
    let kind = id::kind(id);
    let (zone, name) = kind.rsplit_once('/').unwrap_or_default();
    [ZONE.name, PRIVATE_ZONE.name].iter().any(|known| known.eq_ignore_ascii_case(zone))
        && !name.eq_ignore_ascii_case(LINKS)
}

pub fn no_record(id: &str) -> Fault {
    let (name, group, subscription) = (id::name(id), id::group(id), id::subscription(id));
    let message = format!(
        "The resource record '{name}' does not exist in resource group '{group}' of subscription '{subscription}'."
    );
    Fault::new(404, "NotFound", message).bare()
}

fn records<'a>(world: &'a World, zone: &str) -> impl Iterator<Item = &'a Resource> + use<'a> {
    world.cloud.below(zone).filter(|found| found.body["properties"].get("fqdn").is_some())
}

fn list(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let suffix = format!(".{}", id::key(&call.query("$recordsetnamesuffix")));
    let is_wanted =
        |record: &&Resource| suffix == "." || format!(".{}", record.name()).ends_with(&suffix);
    let found = records(world, &call.target(world)?.id).filter(is_wanted);
    Ok(page(call.request, found.map(|record| record.body.clone()).collect()))
}

fn bad(message: String) -> Fault {
    Fault::bad("BadRequest", message).bare()
}

fn is_domain(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

fn check_zone_name(name: &str) -> Result<(), Fault> {
    if is_domain(name) && (2..=34).contains(&name.split('.').count()) {
        return Ok(());
    }
    Err(bad(format!(
        "The domain name '{name}' is invalid. A zone name must have two or more labels of letters, digits, hyphens and underscores."
    )))
}

fn add_apex_records(world: &mut World, zone: &Resource) {
    let apex = if zone.kind == ZONE.name {
        let names = zone.body.at("/properties/nameServers");
        let servers: Value = names.items("").iter().map(|it| json!({"nsdname": it})).collect();
        vec![
            ("NS", json!({"TTL": 172800, "NSRecords": servers})),
            ("SOA", json!({"TTL": 3600, "SOARecord": {"host": names[0]}})),
        ]
    } else {
        vec![("SOA", json!({"ttl": 3600, "soaRecord": {"host": "azureprivatedns.net"}}))]
    };
    for (kind, mut properties) in apex {
        let id = format!("{}/{kind}/@", zone.id);
        if world.cloud.get(&id).is_none() {
            properties["fqdn"] = json!(format!("{}.", zone.name()));
            let etag = world.random.guid();
            world.put_unchecked(&id, json!({"etag": etag, "properties": properties}));
        }
    }
}

fn require_zone<'a>(world: &'a World, child: &str) -> Result<&'a Resource, Fault> {
    let zone = world.cloud.require(id::parent(child))?;
    if world.cloud.operations.job(&zone.id).is_some_and(|job| job.verb == super::Verb::Create) {
        let message = format!(
            "Can not perform requested operation on nested resource. Parent resource '{}' not found.",
            zone.name()
        );
        return Err(Fault::new(404, "ParentResourceNotFound", message));
    }
    Ok(zone)
}

fn check_record(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    let (zone, name) = (require_zone(world, &write.id)?, write.name());
    let fqdn = if name == "@" { zone.name().to_owned() } else { format!("{name}.{}", zone.name()) };
    if !is_domain(fqdn.strip_prefix("*.").unwrap_or(&fqdn)) {
        return Err(bad(format!(
            "The domain name '{fqdn}' is invalid. The provided record set relative name '{name}' is invalid."
        )));
    }
    let is_cname = write.body.text("/type").ends_with("/CNAME");
    let rivals: &[&str] =
        if is_cname { &["A", "AAAA", "NS", "SOA", "SRV", "TXT"] } else { &["CNAME"] };
    if rivals.iter().any(|kind| world.cloud.get(&format!("{}/{kind}/{name}", zone.id)).is_some()) {
        let message = match is_cname {
            true => {
                "The CNAME record could not be created because another record with the same name already exists in this zone."
            }
            false => {
                "The record could not be created because a CNAME record with the same name already exists in this zone."
            }
        };
        return Err(Fault::conflict("Conflict", message).bare());
    }
    check_contents(world, &write.body["properties"])?;
    // Azure accepts a key with a space, and silently loses it.
    if let Some(Value::Object(metadata)) = write.body["properties"].get_mut("metadata") {
        metadata.retain(|key, _| !key.contains(' '));
    }
    write.body["properties"]["fqdn"] = json!(format!("{fqdn}."));
    if zone.kind == PRIVATE_ZONE.name {
        write.body["properties"]["isAutoRegistered"] = json!(false);
    }
    Ok(())
}

fn check_contents(world: &World, properties: &Value) -> Result<(), Fault> {
    let records: Vec<&Value> = properties
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(|(_, value)| value.items(""))
        .collect();
    if records.len() > MOST_RECORDS {
        return Err(bad(format!(
            "The number of records in the record set exceeds the limit of {MOST_RECORDS}."
        )));
    }
    for record in &records {
        let bad_v4 =
            record["ipv4Address"].as_str().filter(|text| text.parse::<Ipv4Addr>().is_err());
        let bad_v6 =
            record["ipv6Address"].as_str().filter(|text| text.parse::<Ipv6Addr>().is_err());
        if let Some(address) = bad_v4.or(bad_v6) {
            return Err(bad(format!("The provided ip address '{address}' is not valid.")));
        }
    }
    let alias = ["/CNAMERecord/cname", "/cnameRecord/cname"]
        .iter()
        .find_map(|place| properties.at(place).as_str());
    if let Some(alias) = alias.filter(|alias| !is_domain(alias.trim_end_matches('.'))) {
        return Err(bad(format!("The domain name '{alias}' is invalid.")));
    }
    if let Some(target) = properties["targetResource"]["id"].as_str()
        && (world.cloud.get(target).is_none() || !records.is_empty())
    {
        return Err(bad(format!(
            "The target resource '{target}' does not exist, or the alias record set also has records."
        )));
    }
    if properties["metadata"].as_object().into_iter().flatten().any(|(_, value)| !value.is_string())
    {
        return Err(bad("The value of each metadata entry must be a string.".to_owned()));
    }
    Ok(())
}

fn check_link(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    let (zone, network) =
        (require_zone(world, &write.id)?, write.body.text("/properties/virtualNetwork/id"));
    let registers = |body: &Value| body.is_true("/properties/registrationEnabled");
    for other in world
        .cloud
        .referrers(network)
        .filter(|other| other.kind == LINK.name && other.id != write.id)
    {
        let message = if id::name(id::parent(&other.id)).eq_ignore_ascii_case(zone.name()) {
            format!(
                "A virtual network cannot be linked to multiple zones with overlapping namespaces, or twice to one. '{network}' is already linked to '{}'.",
                zone.name()
            )
        } else if registers(&other.body) && registers(&write.body) {
            "A virtual network can only be linked to 1 Private DNS zone(s) with auto-registration enabled.".to_owned()
        } else {
            continue;
        };
        return Err(Fault::conflict("Conflict", message).bare());
    }
    write.body["properties"]["virtualNetworkLinkState"] = json!("Completed");
    Ok(())
}

fn refuse_while_linked(world: &World, zone: &Resource) -> Result<(), Fault> {
    world.cloud.children(&zone.id, LINKS).next().map_or(Ok(()), |link| {
        let message = format!("Cannot delete resource while nested resources exist. Some existing nested resource IDs include: '{}'. Please delete all nested resources before deleting this resource.", id::split(&link.id).1);
        Err(Fault::conflict("CannotDeleteResource", message))
    })
}

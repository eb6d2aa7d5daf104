//! The lists of sizes and images that can be had.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::arm::providers::catalogue::marketplace::{self, Image};
use crate::arm::providers::catalogue::sizes::{self, Feature, Size};
use crate::arm::providers::catalogue::{self, disks};
use crate::arm::regions::REGIONS;
use crate::arm::{Call, Fault, Route, id};
use crate::wire::{self, Response};
use crate::world::World;

/// The zones in which a subscription may not have a size. None at all means the whole region.
pub type Restrictions = BTreeMap<String, Vec<String>>;

fn key(subscription: &str, region: &str, size: &str) -> String {
    id::key(&format!("{subscription} {region} {size}"))
}

impl World {
    /// Withholds a size from a subscription in these zones or, given none, in the whole region.
    pub fn restrict_size(&mut self, subscription: &str, region: &str, size: &str, zones: &[&str]) {
        let zones = zones.iter().map(|zone| (*zone).to_owned()).collect();
        self.cloud.providers.restrictions.insert(key(subscription, region, size), zones);
    }
}

impl crate::Sandbox {
    /// Whether the catalogue has this machine size. It lacks those that Azure added since.
    pub fn knows_size(name: &str) -> bool {
        sizes::find(name).is_some()
    }
}

/// A closed series is taken to show as a restriction of the whole region. That is unconfirmed.
pub fn barred_zones<'a>(
    world: &'a World,
    subscription: &str,
    region: &str,
    size: &Size,
) -> Option<&'a [String]> {
    let state = &world.cloud.providers;
    if size.has(Feature::Closed) && state.quota.limit(subscription, region, size.family) == 0 {
        return Some(&[]);
    }
    let restrictions = Some(&state.restrictions).filter(|all| !all.is_empty())?;
    restrictions.get(&key(subscription, region, &size.name)).map(Vec::as_slice)
}

pub const SKUS: Route = Route {
    method: "GET",
    path: "Microsoft.Compute/skus",
    versions: &["2019-04-01", "2021-07-01"],
    answer: skus,
};

fn skus(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let filter = call.query("$filter");
    let wanted = filter
        .strip_prefix("location eq ")
        .map(|region| catalogue::canonical(region.trim_matches('\'')));
    let regions = REGIONS
        .iter()
        .map(|(name, ..)| *name)
        .filter(|name| wanted.as_ref().is_none_or(|wanted| wanted == name));
    let mut listed = Vec::new();
    for region in regions {
        let entry = |kind, name, capabilities| {
            json!({
                "resourceType": kind,
                "name": name,
                "locations": [region],
                "locationInfo": [{"location": region, "zones": [], "zoneDetails": []}],
                "capabilities": capabilities,
                "restrictions": [],
            })
            .to_string()
        };
        let most = catalogue::fault_domains(region).to_string();
        let most = json!([{"name": "MaximumPlatformFaultDomainCount", "value": most}]);
        listed.push(entry("availabilitySets", "Aligned", most));
        listed.extend(disks::kinds(region).into_iter().map(|kind| entry("disks", kind, json!([]))));
        let ultra = disks::ultra(region);
        let (plain, with_ultra) = (place(region, &[]), place(region, ultra.zones));
        for size in sizes::all() {
            let barred = barred_zones(world, call.subscription(), region, size);
            let barred = barred.map(|zones| restriction(region, zones).to_string());
            let takes_ultra = size.has(Feature::UltraDisks);
            let place = if takes_ultra { &with_ultra } else { &plain };
            listed.push(size.listing(
                place,
                takes_ultra && ultra.regional,
                &barred.unwrap_or_default(),
            ));
        }
    }
    let body = format!(r#"{{"value":[{}]}}"#, listed.join(","));
    Ok(wire::reply(200, "application/json; charset=utf-8", body))
}

/// The members of a size's entry that say where it is.
fn place(region: &str, ultra_zones: &[&str]) -> String {
    let ultra = json!([{"name": "UltraSSDAvailable", "value": "True"}]);
    let details =
        (!ultra_zones.is_empty()).then(|| json!({"Name": ultra_zones, "capabilities": ultra}));
    let (zones, details) = (catalogue::zones(region), Vec::from_iter(details));
    let info = json!([{"location": region, "zones": zones, "zoneDetails": details}]);
    format!(r#""locations":{},"locationInfo":{info}"#, json!([region]))
}

fn restriction(region: &str, zones: &[String]) -> Value {
    let (kind, info) = match zones {
        [] => ("Location", json!({"locations": [region]})),
        zones => ("Zone", json!({"locations": [region], "zones": zones})),
    };
    json!({"type": kind, "values": [region], "restrictionInfo": info, "reasonCode": "NotAvailableForSubscription"})
}

const fn lookup(
    path: &'static str,
    answer: fn(&mut World, &Call) -> Result<Response, Fault>,
) -> Route {
    Route {
        method: "GET",
        path,
        versions: &["2024-03-01", "2023-07-03", "2024-07-01", "2024-11-01", "2026-03-01"],
        answer,
    }
}

fn absent() -> Fault {
    Fault::new(404, "NotFound", "Artifact: VMImage was not found.")
}

pub const IMAGE_VERSIONS: Route = lookup(
    "Microsoft.Compute/locations/*/publishers/*/artifacttypes/vmimage/offers/*/skus/*/versions",
    |world, call| {
        let region = catalogue::region(world, call)?;
        let versions = marketplace::versions(call.names[1], call.names[2], call.names[3]);
        let entry = |Image { version, .. }: &Image| json!({"location": region, "name": version, "id": format!("{}/{version}", call.path)});
        versions.first().ok_or_else(absent)?;
        Ok(wire::json(200, &versions.iter().map(entry).collect()))
    },
);

pub const IMAGE_VERSION: Route = lookup(
    "Microsoft.Compute/locations/*/publishers/*/artifacttypes/vmimage/offers/*/skus/*/versions/*",
    |world, call| {
        let region = catalogue::region(world, call)?;
        // Only a machine may say `latest`.
        let mut versions =
            marketplace::versions(call.names[1], call.names[2], call.names[3]).into_iter();
        let image = versions.find(|image| image.version == call.names[4]).ok_or_else(absent)?;
        let mut properties = describe(&image);
        if image.nvme {
            properties["features"] =
                json!([{"name": "DiskControllerTypes", "value": "SCSI, NVMe"}]);
        }
        properties["osDiskImage"] =
            json!({"operatingSystem": image.system(), "sizeInGb": image.disk_gib});
        if let Some([publisher, product, name]) = &image.plan {
            properties["plan"] = json!({"publisher": publisher, "name": name, "product": product});
        }
        Ok(wire::json(
            200,
            &json!({"id": call.path, "name": image.version, "location": region, "properties": properties}),
        ))
    },
);

fn describe(image: &Image) -> Value {
    json!({
        "hyperVGeneration": image.generation(),
        "architecture": if image.arm64 { "Arm64" } else { "x64" },
    })
}

fn community_versions(world: &World, call: &Call) -> Result<Vec<Image>, Fault> {
    let versions = marketplace::community_versions(
        call.names[1],
        call.names[2],
        &catalogue::region(world, call)?,
    );
    Some(versions).filter(|versions| !versions.is_empty()).ok_or_else(absent)
}

fn community_entry(call: &Call, image: &Image) -> Value {
    json!({"name": image.version, "location": call.names[0], "identifier": {"uniqueId": image.origin}, "properties": {"excludeFromLatest": false}})
}

pub const COMMUNITY_IMAGE: Route =
    lookup("Microsoft.Compute/locations/*/communityGalleries/*/images/*", |world, call| {
        let image = &community_versions(world, call)?[0];
        let mut properties = describe(image);
        properties["osType"] = json!(image.system());
        Ok(wire::json(
            200,
            &json!({"name": call.names[2], "location": call.names[0], "properties": properties}),
        ))
    });

pub const COMMUNITY_VERSIONS: Route = lookup(
    "Microsoft.Compute/locations/*/communityGalleries/*/images/*/versions",
    |world, call| {
        Ok(crate::arm::page(
            call.request,
            community_versions(world, call)?
                .iter()
                .map(|image| community_entry(call, image))
                .collect(),
        ))
    },
);

pub const COMMUNITY_VERSION: Route = lookup(
    "Microsoft.Compute/locations/*/communityGalleries/*/images/*/versions/*",
    |world, call| {
        let image = marketplace::pick(community_versions(world, call)?, call.names[3])
            .ok_or_else(absent)?;
        Ok(wire::json(200, &community_entry(call, &image)))
    },
);

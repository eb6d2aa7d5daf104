//! Lists what a resource group holds.

use std::collections::BTreeMap;

use serde::Deserialize;
use touchpaper_azure::{Resource, ResourceId};
use touchpaper_engine::Error;

use crate::app::App;

/// Asked of their providers, because the group's listing may not show the newest yet.
const BILLED_OR_IN_THE_WAY: [&str; 8] = [
    "Microsoft.Compute/virtualMachines",
    "Microsoft.Compute/virtualMachineScaleSets",
    "Microsoft.Compute/availabilitySets",
    "Microsoft.Compute/disks",
    "Microsoft.Compute/snapshots",
    "Microsoft.Network/networkInterfaces",
    "Microsoft.Network/loadBalancers",
    "Microsoft.Network/publicIPAddresses",
];

/// Everything, the newest of what is billed included. A resource may be there twice.
pub async fn contents(app: &App, group: &ResourceId) -> Result<Vec<Resource>, Error> {
    let mut all = listing(app, group).await?;
    all.extend(newest(app, group).await?);
    Ok(all)
}

pub(super) async fn listing(app: &App, group: &ResourceId) -> Result<Vec<Resource>, Error> {
    match app.arm.resources_in(group).await {
        Err(error) if error.is_absent() => Ok(Vec::new()),
        listed => Ok(listed?),
    }
}

pub(super) async fn newest(app: &App, group: &ResourceId) -> Result<Vec<Resource>, Error> {
    let mut found = Vec::new();
    for kind in BILLED_OR_IN_THE_WAY {
        let version = group.resource(kind, "any").api()?;
        let listed = match app.arm.list(&group.collection(kind), version, None).await {
            Err(error) if error.is_absent() => Vec::new(),
            listed => listed?,
        };
        found.extend(listed.iter().filter_map(|it| {
            let tags = BTreeMap::deserialize(&it["tags"]).unwrap_or_default();
            Some(Resource { id: ResourceId::new(it["id"].as_str()?), tags })
        }));
    }
    Ok(found)
}

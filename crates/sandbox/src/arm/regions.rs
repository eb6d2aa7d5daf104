//! The regions of every cloud.

use super::{Fault, GROUPS, Kind, Place, Resource};
use crate::signin::Caller;
use crate::wire::Json;
use crate::world::World;

/// The name, the display name, and whether it has availability zones.
pub type Region = (&'static str, &'static str, bool);

pub const REGIONS: &[Region] = &[
    ("australiacentral", "Australia Central", false),
    ("australiaeast", "Australia East", true),
    ("australiasoutheast", "Australia Southeast", false),
    ("austriaeast", "Austria East", true),
    ("belgiumcentral", "Belgium Central", true),
    ("brazilsouth", "Brazil South", true),
    ("canadacentral", "Canada Central", true),
    ("canadaeast", "Canada East", false),
    ("centralindia", "Central India", true),
    ("centralus", "Central US", true),
    ("chilecentral", "Chile Central", true),
    ("chinaeast", "China East", false),
    ("chinaeast2", "China East 2", false),
    ("chinaeast3", "China East 3", false),
    ("chinanorth", "China North", false),
    ("chinanorth2", "China North 2", false),
    ("chinanorth3", "China North 3", true),
    ("eastasia", "East Asia", true),
    ("eastus", "East US", true),
    ("eastus2", "East US 2", true),
    ("francecentral", "France Central", true),
    ("germanywestcentral", "Germany West Central", true),
    ("indonesiacentral", "Indonesia Central", true),
    ("israelcentral", "Israel Central", true),
    ("italynorth", "Italy North", true),
    ("japaneast", "Japan East", true),
    ("japanwest", "Japan West", true),
    ("koreacentral", "Korea Central", true),
    ("koreasouth", "Korea South", false),
    ("malaysiawest", "Malaysia West", true),
    ("mexicocentral", "Mexico Central", true),
    ("newzealandnorth", "New Zealand North", true),
    ("northcentralus", "North Central US", false),
    ("northeurope", "North Europe", true),
    ("norwayeast", "Norway East", true),
    ("polandcentral", "Poland Central", true),
    ("qatarcentral", "Qatar Central", true),
    ("southafricanorth", "South Africa North", true),
    ("southcentralus", "South Central US", true),
    ("southindia", "South India", false),
    ("southeastasia", "Southeast Asia", true),
    ("spaincentral", "Spain Central", true),
    ("swedencentral", "Sweden Central", true),
    ("switzerlandnorth", "Switzerland North", true),
    ("uaenorth", "UAE North", true),
    ("uksouth", "UK South", true),
    ("ukwest", "UK West", false),
    ("usdodcentral", "USDoD Central", false),
    ("usdodeast", "USDoD East", false),
    ("usgovarizona", "USGov Arizona", false),
    ("usgovtexas", "USGov Texas", false),
    ("usgovvirginia", "USGov Virginia", true),
    ("westcentralus", "West Central US", false),
    ("westeurope", "West Europe", true),
    ("westindia", "West India", false),
    ("westus", "West US", false),
    ("westus2", "West US 2", true),
    ("westus3", "West US 3", true),
];

/// By its name or its display name.
pub fn find(name: &str) -> Option<&'static Region> {
    let name = name.replace(' ', "");
    REGIONS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(&name))
}

/// The location of a body, as Azure will spell it.
pub(super) fn check(
    world: &World,
    caller: Option<&Caller>,
    kind: &Kind,
    body: &serde_json::Value,
    old: Option<&Resource>,
) -> Result<String, Fault> {
    let given = body.text("/location");
    if given.is_empty() {
        return Err(Fault::bad(
            "LocationRequired",
            "The location property is required for this definition.",
        ));
    }
    let found = match kind.place {
        Place::Global => given.eq_ignore_ascii_case("global").then_some("global"),
        _ => available(world, caller, given),
    };
    let location = found.ok_or_else(|| unavailable(caller, kind, given))?;
    match old.filter(|old| old.body["location"] != location) {
        Some(old) => Err(moved(old, location)),
        None => Ok(location.to_owned()),
    }
}

/// A stamp has only its own region, and no other cloud has that. The sandbox itself has them all.
pub(super) fn available<'a>(
    world: &'a World,
    caller: Option<&Caller>,
    name: &str,
) -> Option<&'a str> {
    let stamps = world.stamp_of(name).map(|stamp| stamp.region.as_str());
    let public = find(name).map(|(name, ..)| *name).filter(|name| world.stamp_of(name).is_none());
    match caller.map(|caller| &caller.stamp) {
        Some(Some(called)) => stamps.filter(|region| *region == called.region),
        Some(None) => public,
        None => stamps.or(public),
    }
}

fn unavailable(caller: Option<&Caller>, kind: &Kind, given: &str) -> Fault {
    let names: Vec<&str> = match caller.and_then(|caller| caller.stamp.as_ref()) {
        Some(stamp) => vec![&stamp.region],
        None => REGIONS.iter().map(|(name, ..)| *name).collect(),
    };
    let names = if kind.place == Place::Global { "global".to_owned() } else { names.join(",") };
    let (code, what) = match kind.name {
        GROUPS => ("LocationNotAvailableForResourceGroup", "resource group".to_owned()),
        name => ("LocationNotAvailableForResourceType", format!("resource type '{name}'")),
    };
    Fault::bad(
        code,
        format!(
            "The provided location '{given}' is not available for {what}. List of available regions is '{names}'."
        ),
    )
}

fn moved(old: &Resource, location: &str) -> Fault {
    let (name, home) = (old.name(), old.body.text("/location"));
    if old.kind == GROUPS {
        let message = format!(
            "Invalid resource group location '{location}'. The Resource group already exists in location '{home}'."
        );
        return Fault::conflict("InvalidResourceGroupLocation", message);
    }
    let message = format!(
        "The resource '{name}' already exists in location '{home}'. A resource with the same name cannot be created in location '{location}'. Please select a new resource name."
    );
    Fault::conflict("InvalidResourceLocation", message)
}

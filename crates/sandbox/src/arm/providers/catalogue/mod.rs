//! What Azure sells, and where. It is a plausible extract, not a copy of any subscription's list.

pub mod disks;
pub mod marketplace;
pub mod sizes;

use crate::arm::regions::{self, REGIONS};
use crate::arm::{Call, Fault};
use crate::world::World;

/// Out of order, as Azure lists them.
pub fn zones(region: &str) -> &'static [&'static str] {
    let has_zones = REGIONS.iter().any(|(name, _, has_zones)| *name == region && *has_zones);
    if has_zones { &["2", "3", "1"] } else { &[] }
}

/// `East US 2` as `eastus2`.
pub fn canonical(region: &str) -> String {
    region.replace(' ', "").to_ascii_lowercase()
}

/// The region that a call's path names first.
pub fn region(world: &World, call: &Call) -> Result<String, Fault> {
    let name = call.names[0];
    let found = regions::available(world, Some(call.caller), name).ok_or_else(|| {
        let message = format!("No registered resource provider found for location '{name}'.");
        Fault::bad("NoRegisteredProviderFound", message)
    });
    found.map(str::to_owned)
}

/// The most that an availability set can have.
pub fn fault_domains(region: &str) -> i64 {
    const WITH_THREE: [&str; 9] = [
        "canadacentral",
        "centralus",
        "eastus",
        "eastus2",
        "northcentralus",
        "northeurope",
        "southcentralus",
        "westeurope",
        "westus",
    ];
    if WITH_THREE.contains(&region) { 3 } else { 2 }
}

//! A stamp's DNS zones, storage accounts, vaults and roles.

use serde_json::{Value, json};

use crate::Stamp;
use crate::arm::access::{self, role_id};
use crate::arm::providers::rules::ensure;
use crate::arm::providers::vault::VAULTS;
use crate::arm::storage::ACCOUNTS;
use crate::arm::{Cloud, Fault, Kind, Write, dns, id};
use crate::wire::Json;
use crate::world::World;

/// The built-in roles that a stamp's documentation names.
const ROLES: [&str; 4] = ["Owner", "Contributor", "Reader", "User Access Administrator"];

pub fn check_zone(cloud: &Cloud, stamp: &Stamp, write: &Write) -> Result<(), Fault> {
    let is_here = |id: &str| cloud.stamp_holding(id).is_some_and(|it| it.region == stamp.region);
    if cloud.named(dns::ZONES, write.name()).any(|zone| zone.id != write.id && is_here(&zone.id)) {
        let message = format!("The zone '{}' already exists in this location.", write.name());
        return Err(Fault::conflict("Conflict", message).bare());
    }
    Ok(())
}

pub fn check_account(write: &Write) -> Result<(), Fault> {
    ensure!(
        write.body["properties"]["allowSharedKeyAccess"] != false,
        "FeatureNotSupported",
        "Shared key access cannot be turned off for storage account {}.",
        write.name()
    );
    Ok(())
}

/// Puts the stamp's host names where a provider has put the public cloud's.
pub fn name_hosts(stamp: &Stamp, kind: &Kind, write: &mut Write) {
    let (name, suffix) = (id::key(write.name()), stamp.suffix());
    let properties = &mut write.body["properties"];
    match kind.name {
        ACCOUNTS => {
            properties["primaryEndpoints"]["blob"] =
                json!(format!("https://{name}.blob.{suffix}/"));
        }
        VAULTS => {
            properties["vaultUri"] = json!(format!("https://{name}.{}/", stamp.vault_suffix()))
        }
        dns::ZONES => {
            properties["nameServers"] = json!([1, 2].map(|number| format!("ns{number}.{suffix}.")));
            properties["maxNumberOfRecordSets"] = json!(5000);
        }
        _ => {}
    }
}

pub fn has_role(role: &Value) -> bool {
    role["properties"]["type"] != "BuiltInRole"
        || ROLES.into_iter().filter_map(role_id).any(|guid| role["name"] == guid)
}

/// The directory's id for the principal that a request to a stamp names.
pub fn principal_named(stamp: &Stamp, own: &str) -> Result<String, Fault> {
    stamp.directory_id(own).ok_or_else(|| {
        let message = format!("The Principal ID '{own}' is not valid. Principal ID must be a SID.");
        Fault::bad("InvalidPrincipalId", message)
    })
}

/// An assignment is stored under the directory's id, which is what every check of rights uses.
pub fn check_assignment(world: &World, stamp: &Stamp, write: &mut Write) -> Result<(), Fault> {
    if write.caller.is_none() {
        return Ok(());
    }
    let terms = &mut write.body["properties"];
    let role = terms.text("/roleDefinitionId");
    if access::find_role(world, role).is_some_and(|role| !has_role(role)) {
        return Err(access::absent_role(400, role));
    }
    terms["principalId"] = json!(principal_named(stamp, terms.text("/principalId"))?);
    Ok(())
}

/// A body for what a user's file says exists, of a type that has no stand-in in the public cloud.
pub fn stand_in(kind: &str, region: &str) -> Value {
    match kind.eq_ignore_ascii_case(ACCOUNTS) {
        true => json!({"location": region, "kind": "Storage", "sku": {"name": "Standard_LRS"}}),
        false => json!({"location": region}),
    }
}

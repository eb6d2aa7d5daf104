//! Key vaults and their keys, as Resource Manager sees them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::rules::{ensure, is_label, set_default};
use crate::arm::{Call, Fault, Kind, Place, Route, Write, id};
use crate::table::Table;
use crate::wire::{self, Json};
use crate::world::{Hosts, World};

pub const VAULTS: &str = "Microsoft.KeyVault/vaults";
const VERSIONS: &[&str] = &["2026-02-01", "2023-07-01"];

/// By lower-case name, which stays taken until the vault is purged.
pub type Deleted = Table<String, DeletedVault>;

#[derive(Serialize, Deserialize)]
pub struct DeletedVault {
    id: String,
    protected: bool,
}

pub const VAULT: Kind = Kind {
    name: VAULTS,
    versions: VERSIONS,
    shape: &["!properties{!tenantId !sku{!family=A !name=standard|premium} createMode=recover|default ~vaultUri
        accessPolicies[{!tenantId !objectId !permissions{keys[] secrets[] certificates[]}}]
        enableRbacAuthorization? enableSoftDelete? enablePurgeProtection? softDeleteRetentionInDays#
        enabledForDeployment? enabledForDiskEncryption? enabledForTemplateDeployment? publicNetworkAccess
        networkAcls{bypass=AzureServices|None defaultAction=Allow|Deny ipRules[{!value}]}}"],
    check_name: |name| {
        ensure!(
            is_label(&id::key(name)) && (3..=24).contains(&name.len()) && !name.contains("--") && name.starts_with(char::is_alphabetic),
            "VaultNameNotValid",
            "The vault name '{name}' is invalid. A vault's name must be between 3-24 alphanumeric characters. The name must begin with a letter, end with a letter or digit, and not contain consecutive hyphens."
        );
        Ok(())
    },
    check: check_vault,
    written: |world, vault| drop(world.cloud.providers.deleted_vaults.remove(&id::key(vault.name()))),
    delete_time: |_| Duration::ZERO,
    removed: |world, vault| {
        // A stamp is not known to keep a deleted vault.
        if world.stamp_of(vault.body.text("/location")).is_some() {
            return;
        }
        let deleted = DeletedVault { id: vault.id.clone(), protected: vault.body.is_true("/properties/enablePurgeProtection") };
        world.cloud.providers.deleted_vaults.insert(id::key(vault.name()), deleted);
    },
    ..Kind::PLAIN
};

pub const KEY: Kind = Kind {
    name: "Microsoft.KeyVault/vaults/keys",
    versions: VERSIONS,
    place: Place::Child,
    shape: &["!properties{kty=EC|EC-HSM|RSA|RSA-HSM keySize# curveName=P-256|P-384|P-521|P-256K
        keyOps[=encrypt|decrypt|sign|verify|wrapKey|unwrapKey] attributes{enabled? exp# nbf#} ~keyUri ~keyUriWithVersion}"],
    check: check_key,
    write_time: |_, _| Duration::ZERO,
    ..Kind::PLAIN
};

fn check_vault(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    let (name, vault) = (write.name().to_owned(), &write.body["properties"]);
    let deleted = world.cloud.providers.deleted_vaults.get(&id::key(&name));
    let mut holders = world
        .cloud
        .named(VAULTS, &name)
        .map(|vault| &vault.id)
        .chain(deleted.map(|vault| &vault.id));
    if holders.any(|holder| !holder.eq_ignore_ascii_case(&write.id)) {
        let message = format!(
            "The vault name '{name}' is already in use. Vault names are globally unique so it is possible that the name is already taken."
        );
        return Err(Fault::conflict("VaultAlreadyExists", message));
    }
    if deleted.is_some() && vault["createMode"] != "recover" {
        let message = "A vault with the same name already exists in deleted state. You need to either recover or purge existing key vault. Follow this link https://go.microsoft.com/fwlink/?linkid=2149745 for more information on soft delete.";
        return Err(Fault::conflict("ConflictError", message));
    }
    ensure!(
        id::is_guid(vault.text("/tenantId")),
        "BadRequest",
        "An invalid value was provided for 'tenantId'."
    );
    ensure!(
        vault["enablePurgeProtection"] != false,
        "BadRequest",
        "The property \"enablePurgeProtection\" cannot be set to false. Enabling the purge protection for a vault is an irreversible action."
    );
    ensure!(
        vault["enableRbacAuthorization"] != false || vault.has("/accessPolicies"),
        "BadRequest",
        "The parameter accessPolicies is not specified."
    );
    ensure!(
        vault["softDeleteRetentionInDays"].as_i64().is_none_or(|days| (7..=90).contains(&days)),
        "BadRequest",
        "The property \"softDeleteRetentionInDays\" must be between 7 and 90."
    );
    let suffix = Hosts::of_region(&write.region).vault;
    let vault = &mut write.body["properties"];
    vault["vaultUri"] = json!(format!("https://{}.{suffix}/", id::key(&name)));
    set_default(vault, "enableSoftDelete", true);
    Ok(())
}

/// Resource Manager creates a key's first version, and never changes it.
fn check_key(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    if let Some(old) = &write.old {
        write.body = old.body.clone();
        return Ok(());
    }
    let vault = &world.cloud.require(id::parent(&write.id))?.body["properties"];
    ensure!(
        !write.body.text("/properties/kty").ends_with("HSM") || vault["sku"]["name"] == "premium",
        "BadRequest",
        "Hardware key operations are not allowed on a vault of the standard SKU."
    );
    let uri = format!("{}keys/{}", vault.text("/vaultUri"), write.name());
    let version = hex::encode(world.random.bytes::<16>());
    write.body["properties"]["keyUriWithVersion"] = json!(format!("{uri}/{version}"));
    write.body["properties"]["keyUri"] = json!(uri);
    Ok(())
}

fn find_deleted<'a>(world: &'a World, call: &Call) -> Result<&'a DeletedVault, Fault> {
    let found = world.cloud.providers.deleted_vaults.get(&id::key(call.names[1]));
    let found = found.filter(|vault| id::within(&vault.id, id::subscription_id(call.path)));
    found.ok_or_else(|| {
        Fault::new(
            404,
            "ResourceNotFound",
            format!("The deleted vault '{}' was not found.", call.names[1]),
        )
    })
}

pub const DELETED: Route = Route {
    method: "GET",
    path: "Microsoft.KeyVault/locations/*/deletedVaults/*",
    versions: VERSIONS,
    answer: |world, call| {
        let vault = find_deleted(world, call)?;
        let properties = json!({"vaultId": vault.id, "location": call.names[0], "purgeProtectionEnabled": vault.protected});
        Ok(wire::json(
            200,
            &json!({"id": call.path, "name": call.names[1], "properties": properties}),
        ))
    },
};

pub const PURGE: Route = Route {
    method: "POST",
    path: "Microsoft.KeyVault/locations/*/deletedVaults/*/purge",
    versions: VERSIONS,
    answer: |world, call| {
        if find_deleted(world, call)?.protected {
            return Err(Fault::new(
                405,
                "MethodNotAllowed",
                "Operation 'DeletedVaultPurge' is not allowed.",
            ));
        }
        world.cloud.providers.deleted_vaults.remove(&id::key(call.names[1]));
        Ok(wire::empty(200))
    },
};

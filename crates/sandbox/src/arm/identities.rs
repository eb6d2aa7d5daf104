//! Managed identities, and the principals behind them.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Fault, Kind, Place, Resource, Write, access};
use crate::signin::Principal;
use crate::wire::Json;
use crate::world::World;

const IDENTITIES: &str = "Microsoft.ManagedIdentity/userAssignedIdentities";

const IDENTITY: Kind = Kind {
    name: IDENTITIES,
    versions: &["2023-01-31", "2024-11-30", "2018-11-30"],
    shape: &["properties{~tenantId ~principalId ~clientId}"],
    has_state: false,
    check_name,
    check: complete,
    write_time: |_, _| Duration::ZERO,
    delete_time: |_| Duration::ZERO,
    ..Kind::PLAIN
};

const FEDERATED_CREDENTIAL: Kind = Kind {
    name: "Microsoft.ManagedIdentity/userAssignedIdentities/federatedIdentityCredentials",
    shape: &["!properties{!issuer !subject !audiences[]}"],
    place: Place::Child,
    check: |_, _| Ok(()),
    ..IDENTITY
};

pub const KINDS: &[&Kind] = &[&IDENTITY, &FEDERATED_CREDENTIAL];

fn check_name(name: &str) -> Result<(), Fault> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    if (3..=128).contains(&name.len()) && name.chars().all(allowed) && !name.starts_with(['-', '_'])
    {
        return Ok(());
    }
    Err(Fault::bad(
        "BadRequest",
        format!(
            "Invalid resource name '{name}'. It must have 3 to 128 letters, digits, hyphens or underscores, and start with a letter or digit."
        ),
    ))
}

fn complete(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    write.body["properties"] = match &write.old {
        Some(old) => old.body["properties"].clone(),
        None => json!({
            "tenantId": world.directory.account.tenant_id,
            "principalId": world.random.guid(),
            "clientId": world.random.guid(),
        }),
    };
    Ok(())
}

/// Checks and completes the `identity` of any resource.
pub fn assign(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    let kind = write.body.text("/identity/type").to_owned();
    if kind.is_empty() {
        return Ok(());
    }
    let listed =
        write.body["identity"]["userAssignedIdentities"].as_object().cloned().unwrap_or_default();
    if kind.contains("UserAssigned") == listed.is_empty() {
        let message = "The identity ids must be given when, and only when, the identity type is 'UserAssigned'.";
        return Err(Fault::bad("InvalidIdentityValues", message));
    }
    let mut identity = json!({"type": kind});
    for id in listed.keys() {
        access::require_linked(world, write, &format!("{IDENTITIES}/assign/action"), id)?;
        let found = world.cloud.get(id).filter(|found| found.kind == IDENTITIES).ok_or_else(|| {
            let message = format!("Identity operation for resource '{}' failed with error 'Resource '{id}' was not found.'.", write.id);
            Fault::bad("FailedIdentityOperation", message)
        })?;
        let properties = &found.body["properties"];
        identity["userAssignedIdentities"][id] =
            json!({"principalId": properties["principalId"], "clientId": properties["clientId"]});
    }
    if kind.contains("SystemAssigned") {
        let kept =
            write.old.as_ref().and_then(|old| old.body["identity"].get("principalId")).cloned();
        identity["principalId"] = kept.unwrap_or_else(|| Value::from(world.random.guid()));
        identity["tenantId"] = json!(world.directory.account.tenant_id);
    }
    write.body["identity"] = identity;
    Ok(())
}

/// The object id of the principal that lives and dies with a resource.
fn own_principal(resource: &Resource) -> Option<&str> {
    // An instance shares its scale set's.
    let holder = match resource.kind.as_str() {
        IDENTITIES => "properties",
        kind if kind.contains("ScaleSets/") => return None,
        _ => "identity",
    };
    resource.body[holder]["principalId"].as_str()
}

pub fn register(world: &mut World, resource: &Resource) {
    let Some(object_id) = own_principal(resource) else { return };
    let principal = Principal {
        tenant_id: world.directory.account.tenant_id.clone(),
        client_id: resource.body["properties"]["clientId"]
            .as_str()
            .map_or_else(|| world.random.guid(), str::to_owned),
        object_id: object_id.to_owned(),
        secrets: Vec::new(),
        certificates: Default::default(),
        replicated: world.now + world.times.principal_propagation,
    };
    world.directory.principals.entry(object_id.to_owned()).or_insert(principal);
}

/// Its role assignments stay behind, as in Azure.
pub fn unregister(world: &mut World, resource: &Resource) {
    if let Some(object_id) = own_principal(resource) {
        world.directory.principals.remove(object_id);
    }
}

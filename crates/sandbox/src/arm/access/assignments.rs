//! Role assignments: making them, listing them, and what they add up to.

use std::time::Duration;

use serde_json::{Value, json};

use super::condition::{self, Attempt};
use super::{VERSIONS, in_force, roles};
use crate::arm::{Call, Fault, Kind, Place, Resource, Write, id, page, stamp};
use crate::wire::{self, Json, Response};
use crate::world::World;

pub const ASSIGNMENTS: &str = "Microsoft.Authorization/roleAssignments";

pub const KIND: Kind = Kind {
    name: ASSIGNMENTS,
    versions: VERSIONS,
    shape: &["!properties{!roleDefinitionId !principalId description condition conditionVersion=2.0
        principalType=User|Group|ServicePrincipal|ForeignGroup|Device ~scope ~createdOn ~createdBy}"],
    place: Place::Extension,
    has_state: false,
    check_name,
    check,
    write_time: |_, _| Duration::ZERO,
    delete_time: |_| Duration::ZERO,
    ..Kind::PLAIN
};

fn check_name(name: &str) -> Result<(), Fault> {
    let message = || {
        format!(
            "The role assignment ID '{name}' is not valid. The role assignment ID must be a GUID."
        )
    };
    id::is_guid(name).then_some(()).ok_or_else(|| Fault::bad("InvalidRoleAssignmentId", message()))
}

fn check(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    let (terms, scope) = (&write.body["properties"], id::parent(&write.id));
    let role = roles::require_assignable(world, terms.text("/roleDefinitionId"), scope)?;
    check_principal(world, terms)?;
    if terms["condition"]
        .as_str()
        .is_some_and(|text| condition::holds(text, Attempt::plain("")).is_none())
    {
        return Err(Fault::bad(
            "InvalidCreateOrUpdateRoleAssignmentRequest",
            "The given role assignment condition is invalid.",
        ));
    }
    let is_same_grant = |other: &Resource| {
        let other = &other.body["properties"];
        other.text("/principalId").eq_ignore_ascii_case(terms.text("/principalId"))
            && id::name(other.text("/roleDefinitionId")) == role
            && other.text("/scope").eq_ignore_ascii_case(scope)
    };
    // A name is unique in the whole tenant, not only in its scope.
    if !world.cloud.named(ASSIGNMENTS, write.name()).all(is_same_grant) {
        return Err(Fault::bad(
            "RoleAssignmentUpdateNotPermitted",
            "Tenant ID, application ID, principal ID, and scope are not allowed to be updated.",
        ));
    }
    if write.old.is_none()
        && world.cloud.assigned(terms.text("/principalId"), scope).any(is_same_grant)
    {
        return Err(Fault::conflict("RoleAssignmentExists", "The role assignment already exists."));
    }

    if write.old.is_none() && write.caller.is_some() {
        write.notes =
            json!({"effective": (world.now + world.times.role_propagation).unix_timestamp()});
    }
    let created = write.old.as_ref().map_or(world.now, |old| old.created);
    let terms = &mut write.body["properties"];
    terms["roleDefinitionId"] = json!(roles::full_id(scope, &role));
    terms["principalType"] = json!("ServicePrincipal");
    terms["scope"] = json!(scope);
    terms["createdOn"] = json!(wire::timestamp(created));
    terms["createdBy"] = json!(write.caller.as_ref().map(|caller| &caller.object_id));
    Ok(())
}

/// Stating the type spares a new principal the wait for replication.
fn check_principal(world: &World, terms: &Value) -> Result<(), Fault> {
    let (object_id, stated) = (terms.text("/principalId"), terms["principalType"].as_str());
    if !id::is_guid(object_id) {
        return Err(Fault::bad(
            "InvalidPrincipalId",
            format!("The Principal ID '{object_id}' is not valid. Principal ID must be a GUID."),
        ));
    }
    let known = world.directory.principals.get(&id::key(object_id));
    if !known.is_some_and(|known| stated.is_some() || known.replicated <= world.now) {
        let (name, tenant) = (object_id.replace('-', ""), &world.directory.account.tenant_id);
        return Err(Fault::bad(
            "PrincipalNotFound",
            format!("Principal {name} does not exist in the directory {tenant}."),
        ));
    }
    stated.filter(|stated| *stated != "ServicePrincipal").map_or(Ok(()), |stated| {
        let message = format!("The PrincipalId '{object_id}' has type 'ServicePrincipal' , which is different from specified PrinciaplType '{stated}'.");
        Err(Fault::bad("UnmatchedPrincipalType", message))
    })
}

/// Those at, above and below the scope. `atScope()` leaves out those below.
pub fn list(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let (scope, filter) = (id::split(call.path).0, call.query("$filter"));
    if !id::group(scope).is_empty() {
        world.cloud.require(scope)?;
    }
    let (mut below_too, mut principal) = (true, None);
    for term in filter.split(" and ").filter(|term| !term.is_empty()) {
        match term.split('\'').collect::<Vec<_>>()[..] {
            ["atScope()"] => below_too = false,
            ["principalId eq ", object_id, ""] | ["assignedTo(", object_id, ")"] => {
                principal = Some(object_id)
            }
            _ => {
                let message = "The filter is not supported. Supported filters are either 'atScope()' or 'principalId eq '{value}' or assignedTo('{value}').";
                return Err(Fault::bad("UnsupportedQuery", message));
            }
        }
    }
    let principal = match (principal, &call.caller.stamp) {
        (Some(own), Some(called)) => Some(stamp::principal_named(called, own)?),
        (principal, _) => principal.map(str::to_owned),
    };
    let cloud = &world.cloud;
    let own = |holder| cloud.children(holder, &format!("providers/{ASSIGNMENTS}"));
    let below = cloud
        .of_kind_in(ASSIGNMENTS, scope)
        .filter(|found| below_too && id::parent(&found.id).len() > scope.len());
    let is_wanted = |found: &&Resource| {
        !cloud.is_hidden_from(call.caller, &found.id)
            && principal.as_ref().is_none_or(|wanted| {
                found.body.text("/properties/principalId").eq_ignore_ascii_case(wanted)
            })
    };
    let found = id::lineage(scope).flat_map(own).chain(below).filter(is_wanted);
    Ok(page(call.request, found.map(|found| found.body.clone()).collect()))
}

pub fn permissions(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let mut entries = Vec::new();
    for assignment in in_force(world, &call.caller.object_id, id::split(call.path).0) {
        let terms = &assignment.body["properties"];
        let Some(role) = roles::find(world, terms.text("/roleDefinitionId")) else { continue };
        for mut entry in role.items("/properties/permissions").iter().cloned() {
            if terms.has("/condition") {
                entry["condition"] = terms["condition"].clone();
                entry["conditionVersion"] = json!("2.0");
            }
            entries.push(entry);
        }
    }
    Ok(page(call.request, entries))
}

impl World {
    /// Gives a role, named by its GUID, with effect at once.
    pub fn grant(&mut self, object_id: &str, role: &str, scope: &str, condition: Option<&str>) {
        let mut terms = json!({
            "roleDefinitionId": roles::full_id(scope, role),
            "principalId": object_id,
            "principalType": "ServicePrincipal",
            "scope": scope,
        });
        if let Some(condition) = condition {
            terms["condition"] = json!(condition);
            terms["conditionVersion"] = json!("2.0");
        }
        let grant = id::key(&format!("{object_id} {role} {scope}"));
        let name = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, grant.as_bytes());
        self.put_unchecked(
            &format!("{scope}/providers/{ASSIGNMENTS}/{name}"),
            json!({"properties": terms}),
        );
    }

    /// Takes every role away from a principal.
    pub fn revoke_all(&mut self, object_id: &str) {
        let held: Vec<String> = self
            .cloud
            .assigned_within(object_id, "/subscriptions")
            .map(|found| found.id.clone())
            .collect();
        held.iter().for_each(|id| self.remove_unchecked(id));
    }
}

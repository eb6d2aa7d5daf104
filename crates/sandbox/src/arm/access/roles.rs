//! Role definitions: Azure's own, and those that users make.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};

use super::{ASSIGNMENTS, VERSIONS};
use crate::arm::{Call, Fault, Kind, Place, Resource, Write, id, page, stamp};
use crate::wire::{self, Json, Response};
use crate::world::World;

pub const OWNER: &str = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635";
const DEFINITIONS: &str = "Microsoft.Authorization/roleDefinitions";
const LISTS: [&str; 4] = ["actions", "notActions", "dataActions", "notDataActions"];

pub const KIND: Kind = Kind {
    name: DEFINITIONS,
    versions: VERSIONS,
    shape: &["!properties{!roleName description type !assignableScopes[]
        !permissions[{actions[] notActions[] dataActions[] notDataActions[]}]}"],
    place: Place::Extension,
    has_state: false,
    check,
    check_delete,
    write_time: |_, _| Duration::ZERO,
    delete_time: |_| Duration::ZERO,
    ..Kind::PLAIN
};

static BUILT_IN: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let table: Value =
        serde_json::from_str(include_str!("built_in_roles.json")).unwrap_or_default();
    let define = |role: &Value| {
        let mut entry = json!({});
        for list in LISTS {
            entry[list] = role.get(list).cloned().unwrap_or_else(|| json!([]));
        }
        let properties = json!({"roleName": role["name"], "type": "BuiltInRole", "assignableScopes": ["/"], "permissions": [entry]});
        json!({"name": role["id"], "type": DEFINITIONS, "properties": properties})
    };
    table.items("").iter().map(define).collect()
});

/// The GUID of a built-in role, such as `Contributor`.
pub fn role_id(name: &str) -> Option<&'static str> {
    BUILT_IN
        .iter()
        .find(|role| role["properties"]["roleName"] == name)
        .map(|role| role.text("/name"))
}

pub fn full_id(scope: &str, guid: &str) -> String {
    format!("{}/providers/{DEFINITIONS}/{guid}", id::subscription_id(scope))
}

/// By its id or its GUID.
pub fn find<'a>(world: &'a World, id: &str) -> Option<&'a Value> {
    let guid = id::key(id::name(id));
    let built_in = BUILT_IN.iter().find(|role| role["name"] == guid);
    built_in.or_else(|| world.cloud.named(DEFINITIONS, &guid).next().map(|role| &role.body))
}

fn is_assignable(role: &Value, scope: &str) -> bool {
    role.items("/properties/assignableScopes")
        .iter()
        .any(|allowed| id::within(scope, allowed.text("").trim_end_matches('/')))
}

/// Returns the role's GUID.
pub fn require_assignable(world: &World, id: &str, scope: &str) -> Result<String, Fault> {
    if !id::kind(id).eq_ignore_ascii_case(DEFINITIONS) {
        return Err(Fault::bad(
            "InvalidRoleDefinitionId",
            format!("The role definition ID '{id}' is not valid."),
        ));
    }
    let role = find(world, id).ok_or_else(|| absent(400, id))?;
    if !is_assignable(role, scope) {
        let message = format!(
            "The role {} is not available for assignment at the requested scope.",
            role.text("/properties/roleName")
        );
        return Err(Fault::bad("RoleAssignmentScopeNotAssignableToRoleDefinition", message));
    }
    Ok(id::key(id::name(id)))
}

pub fn absent(status: u16, id: &str) -> Fault {
    let message = format!(
        "The specified role definition with ID '{}' does not exist.",
        id::name(id).replace('-', "")
    );
    Fault::new(status, "RoleDefinitionDoesNotExist", message)
}

fn all(world: &World) -> impl Iterator<Item = &Value> {
    BUILT_IN.iter().chain(world.cloud.of_kind(DEFINITIONS).map(|role| &role.body))
}

fn check(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    if !id::is_guid(write.name()) {
        return Err(Fault::bad(
            "InvalidRoleDefinitionId",
            format!("The role definition ID '{}' is not valid.", write.name()),
        ));
    }
    let name = write.body.text("/properties/roleName");
    if all(world).any(|other| {
        other.text("/properties/roleName") == name && other["name"] != write.body["name"]
    }) {
        let message = "A custom role with the same name already exists in this directory. Use a different name.";
        return Err(Fault::conflict("RoleDefinitionWithSameNameExists", message));
    }
    write.body["properties"]["type"] = json!("CustomRole");
    for entry in write.body["properties"]["permissions"].as_array_mut().into_iter().flatten() {
        for list in LISTS {
            entry[list] = entry.items(&format!("/{list}")).into();
        }
    }
    Ok(())
}

fn check_delete(world: &World, role: &Resource) -> Result<(), Fault> {
    let uses = |assignment: &Resource| {
        id::name(assignment.body.text("/properties/roleDefinitionId"))
            .eq_ignore_ascii_case(role.name())
    };
    if world.cloud.of_kind(ASSIGNMENTS).any(uses) {
        return Err(Fault::conflict(
            "RoleDefinitionHasAssignments",
            "There are existing role assignments referencing role.",
        ));
    }
    Ok(())
}

fn is_offered(role: &Value, call: &Call) -> bool {
    call.caller.stamp.is_none() || stamp::has_role(role)
}

fn show(role: &Value, call: &Call) -> Value {
    let scope = if call.subscription().is_empty() { "" } else { call.path };
    let mut role = role.clone();
    role["id"] = json!(full_id(scope, role.text("/name")));
    role
}

pub fn get(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let role = find(world, call.path)
        .filter(|role| is_offered(role, call))
        .ok_or_else(|| absent(404, call.path))?;
    Ok(wire::json(200, &show(role, call)))
}

pub fn list(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let filter = call.query("$filter");
    let wanted = filter.split_once(" eq ").map(|(field, value)| (field, value.trim_matches('\'')));
    let passes = |role: &&Value| {
        is_offered(role, call)
            && is_assignable(role, call.path)
            && wanted.is_none_or(|(field, value)| role["properties"][field] == value)
    };
    Ok(page(call.request, all(world).filter(passes).map(|role| show(role, call)).collect()))
}

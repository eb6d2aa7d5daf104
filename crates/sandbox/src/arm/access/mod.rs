//! Role-based access control: who may do what, and Azure's words for a refusal.

mod assignments;
mod condition;
mod roles;

use serde_json::Value;

pub use self::assignments::ASSIGNMENTS;
use self::condition::Attempt;
pub use self::roles::{OWNER, absent as absent_role, find as find_role, role_id};
use super::{Call, Fault, GROUPS, Kind, Resource, Route, Write, id};
use crate::signin::Caller;
use crate::wire::Json;
use crate::world::World;

const VERSIONS: &[&str] = &["2022-04-01"];

pub const KINDS: &[&Kind] = &[&assignments::KIND, &roles::KIND];

pub const ROUTES: &[Route] = &[
    Route {
        method: "GET",
        path: PERMISSIONS,
        versions: VERSIONS,
        answer: assignments::permissions,
    },
    Route { method: "GET", path: ASSIGNMENTS, versions: VERSIONS, answer: assignments::list },
    Route { method: "GET", path: roles::KIND.name, versions: VERSIONS, answer: roles::list },
    Route {
        method: "GET",
        path: "Microsoft.Authorization/roleDefinitions/*",
        versions: VERSIONS,
        answer: roles::get,
    },
];

const PERMISSIONS: &str = "Microsoft.Authorization/permissions";

impl World {
    pub fn may(&self, object_id: &str, action: &str, scope: &str) -> bool {
        allows(self, object_id, scope, ["actions", "notActions"], Attempt::plain(action))
    }

    pub fn may_data(&self, object_id: &str, action: &str, scope: &str) -> bool {
        allows(self, object_id, scope, ["dataActions", "notDataActions"], Attempt::plain(action))
    }
}

/// The assignments that have taken effect for a principal at a scope.
fn in_force<'a>(
    world: &'a World,
    object_id: &str,
    scope: &'a str,
) -> impl Iterator<Item = &'a Resource> + use<'a> {
    let holders = id::lineage(scope);
    let held: Vec<_> = holders.flat_map(|holder| world.cloud.assigned(object_id, holder)).collect();
    held.into_iter().filter(|assignment| is_effective(world, assignment))
}

fn is_effective(world: &World, assignment: &Resource) -> bool {
    assignment.notes["effective"].as_i64() <= Some(world.now.unix_timestamp())
}

fn allows(
    world: &World,
    object_id: &str,
    scope: &str,
    [granted, withheld]: [&str; 2],
    attempt: Attempt,
) -> bool {
    let lists = |patterns: &Value| {
        patterns.items("").iter().any(|pattern| matches(pattern.text(""), attempt.action))
    };
    in_force(world, object_id, scope).any(|assignment| {
        let terms = &assignment.body["properties"];
        let permissions = roles::find(world, terms.text("/roleDefinitionId"))
            .map_or(&[][..], |role| role.items("/properties/permissions"));
        permissions.iter().any(|entry| lists(&entry[granted]) && !lists(&entry[withheld]))
            && terms["condition"]
                .as_str()
                .is_none_or(|text| condition::holds(text, attempt) == Some(true))
    })
}

/// `*` stands for any text, slashes included, and `a/*/b` also matches `a/b`.
fn matches(pattern: &str, action: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern.eq_ignore_ascii_case(action);
    };
    let without_segment = rest.strip_prefix('/').filter(|_| start.ends_with('/'));
    action.split_at_checked(start.len()).is_some_and(|(found, tail)| {
        found.eq_ignore_ascii_case(start)
            && (rest.is_empty()
                || without_segment.is_some_and(|rest| matches(rest, tail))
                || tail.char_indices().any(|(skip, _)| matches(rest, &tail[skip..])))
    })
}

pub fn has_any_role(world: &World, caller: &Caller, subscription: &str) -> bool {
    let scope = format!("/subscriptions/{subscription}");
    world.cloud.assigned_within(&caller.object_id, &scope).any(|it| is_effective(world, it))
}

pub fn action(kind: &Kind, verb: &str) -> String {
    action_on(kind.name, verb)
}

pub fn action_on(kind: &str, verb: &str) -> String {
    match kind {
        GROUPS => format!("Microsoft.Resources/subscriptions/resourceGroups/{verb}"),
        _ => format!("{kind}/{verb}"),
    }
}

pub fn require(world: &World, caller: &Caller, action: &str, scope: &str) -> Result<(), Fault> {
    require_attempt(world, caller, scope, Attempt::plain(action))
}

pub fn require_write(
    world: &World,
    caller: &Caller,
    kind: &Kind,
    id: &str,
    body: &Value,
) -> Result<(), Fault> {
    let action = action(kind, "write");
    require_attempt(
        world,
        caller,
        id,
        Attempt { request: &body["properties"], ..Attempt::plain(&action) },
    )
}

pub fn require_delete(
    world: &World,
    caller: &Caller,
    kind: &Kind,
    id: &str,
    old: Option<&Resource>,
) -> Result<(), Fault> {
    let action = action(kind, "delete");
    let resource = old.map_or(&Value::Null, |old| &old.body["properties"]);
    require_attempt(world, caller, id, Attempt { resource, ..Attempt::plain(&action) })
}

fn require_attempt(
    world: &World,
    caller: &Caller,
    scope: &str,
    attempt: Attempt,
) -> Result<(), Fault> {
    if allows(world, &caller.object_id, scope, ["actions", "notActions"], attempt) {
        return Ok(());
    }
    let message = format!(
        "{} does not have authorization to perform action '{}' over scope '{scope}' or the scope is invalid. If access was recently granted, please refresh your credentials.",
        client(caller),
        attempt.action
    );
    Err(Fault::new(403, "AuthorizationFailed", message))
}

pub fn client(caller: &Caller) -> String {
    let own = caller.stamp.as_ref().map(|stamp| stamp.object_id(&caller.object_id));
    format!(
        "The client '{}' with object id '{}'",
        caller.client_id,
        own.as_ref().unwrap_or(&caller.object_id)
    )
}

pub fn require_for_route(world: &World, call: &Call, route: &Route) -> Result<(), Fault> {
    if route.path == PERMISSIONS || call.subscription().is_empty() {
        return Ok(());
    }
    let verb = match route.method {
        _ if route.path.ends_with("/checkNameAvailability") => "read",
        "GET" | "HEAD" => "read",
        "POST" => "action",
        "DELETE" => "delete",
        _ => "write",
    };
    // A path that ends in an action or a list is not itself a scope.
    let scope = match call.path.matches('/').count() % 2 {
        0 => call.path.to_owned(),
        _ => id::parent(&format!("{}/*", call.path)).to_owned(),
    };
    require(world, call.caller, &format!("{}/{verb}", id::kind(call.path)), &scope)
}

/// The right to use another resource, such as joining its subnet.
pub fn require_linked(
    world: &World,
    write: &Write,
    action: &str,
    scope: &str,
) -> Result<(), Fault> {
    let Some(caller) =
        write.caller.as_ref().filter(|caller| !world.may(&caller.object_id, action, scope))
    else {
        return Ok(());
    };
    let message = format!(
        "{} has permission to perform action '{}/write' on scope '{}'; however, it does not have permission to perform action(s) '{action}' on the linked scope(s) '{scope}' (respectively) or the linked scope(s) are invalid.",
        client(caller),
        id::kind(&write.id),
        write.id
    );
    Err(Fault::new(403, "LinkedAuthorizationFailed", message))
}

//! Resource groups: their lists, and how one is emptied.

use std::time::Duration;

use serde_json::{Map, Value};

use super::{
    Call, Fault, GROUPS, Job, Kind, Place, Progress, Resource, Verb, access, catalog, delete, id,
    page,
};
use crate::wire::{self, Json, Response};
use crate::world::World;

pub const VERSIONS: &[&str] = &[
    "2024-03-01",
    "2025-04-01",
    "2025-03-01",
    "2024-11-01",
    "2024-07-01",
    "2023-07-01",
    "2022-09-01",
    "2021-04-01",
    "2020-06-01",
    "2019-10-01",
];

/// How long Azure keeps trying to delete a group's members.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

pub const KIND: Kind = Kind {
    name: GROUPS,
    versions: VERSIONS,
    shape: &["managedBy properties{}"],
    check_name,
    write_time: |_, _| Duration::ZERO,
    finish: empty,
    removed: |world, group| world.cloud.deployments.forget(&group.id),
    ..Kind::PLAIN
};

fn check_name(name: &str) -> Result<(), Fault> {
    let allowed = |letter: char| letter.is_alphanumeric() || "_-.()".contains(letter);
    if name.chars().count() <= 90 && name.chars().all(allowed) && !name.ends_with('.') {
        return Ok(());
    }
    let message = format!(
        "The provided resource group name '{name}' is invalid. It can have up to 90 letters, digits, '-', '.', '(', ')' or '_', and cannot end in '.'."
    );
    Err(Fault::bad("InvalidResourceGroup", message))
}

pub fn require_open(world: &World, id: &str) -> Result<(), Fault> {
    if world.cloud.operations.deletion(id::group_id(id)).is_none() {
        return Ok(());
    }
    let message = format!(
        "The resource group '{}' is in deprovisioning state and cannot perform this operation.",
        id::group(id)
    );
    Err(Fault::conflict("ResourceGroupBeingDeleted", message))
}

/// Deletes in waves whatever can go, until nothing is left or nothing moves any more.
fn empty(world: &mut World, group: &Resource, job: &Job) -> Progress {
    loop {
        if world.cloud.operations.below(&group.id).any(|job| job.verb == Verb::Delete) {
            return Progress::Until(world.now + Duration::from_secs(3600));
        }
        let is_member = |found: &&Resource| {
            id::parent(&found.id).len() == group.id.len()
                && catalog::rules(&found.kind).place != Place::Extension
        };
        let members: Vec<String> =
            world.cloud.below(&group.id).filter(is_member).map(|found| found.id.clone()).collect();
        if members.is_empty() {
            return Progress::Done;
        }
        let failed: Vec<Fault> =
            members.iter().filter_map(|member| delete_or_prune(world, member).err()).collect();
        if failed.len() == members.len() {
            if world.now < job.started + PATIENCE {
                return Progress::Until(world.now + Duration::from_secs(60));
            }
            let message = format!(
                "Deletion of resource group '{}' failed as resources with identifiers '{}' could not be deleted. The provisioning state of the resource group will be rolled back.",
                group.name(),
                members.iter().map(|member| id::split(member).1).collect::<Vec<_>>().join(",")
            );
            return Progress::Failed(Fault {
                details: failed,
                ..Fault::conflict("ResourceGroupDeletionBlocked", message)
            });
        }
    }
}

/// Begins to delete a resource, or else the children that keep it. Azure gives up on one that has
/// failed to go.
fn delete_or_prune(world: &mut World, id: &str) -> Result<(), Fault> {
    if world.cloud.get(id).is_none() {
        return Ok(());
    }
    if let Some(fault) = world.cloud.operations.failed_deletion(id) {
        return Err(fault.clone().target(id));
    }
    let Err(fault) = delete::begin(world, id) else { return Ok(()) };
    let is_apart = |child: &&Resource| {
        id::parent(&child.id).len() == id.len()
            && matches!(catalog::rules(&child.kind).place, Place::Regional | Place::Global)
    };
    let children: Vec<String> =
        world.cloud.below(id).filter(is_apart).map(|child| child.id.clone()).collect();
    let begun = children.iter().filter(|child| delete_or_prune(world, child).is_ok()).count();
    if begun > 0 { Ok(()) } else { Err(fault.target(id)) }
}

pub fn list(world: &World, call: &Call) -> Result<Response, Fault> {
    let groups = world.cloud.of_kind_in(GROUPS, id::subscription_id(call.path));
    let found = select(world, call, groups)?;
    Ok(page(call.request, found.into_iter().map(|group| group.body.clone()).collect()))
}

/// Only what has a location of its own is listed: no subnet, record set or role assignment.
pub fn resources(world: &World, call: &Call) -> Result<Response, Fault> {
    let scope = call.path.rsplit_once('/').unwrap_or_default().0;
    if !id::group(scope).is_empty() {
        access::require(world, call.caller, &access::action(&KIND, "read"), scope)?;
        world.cloud.require(scope)?;
    }
    let is_tracked = |found: &&Resource| {
        found.kind != GROUPS && found.body.has("/location") && !found.kind.contains("ScaleSets/")
    };
    let found = select(world, call, world.cloud.below(scope).filter(is_tracked))?;
    Ok(page(call.request, found.into_iter().map(|found| summary(found, call)).collect()))
}

fn summary(resource: &Resource, call: &Call) -> Value {
    const SHOWN: [&str; 10] =
        ["id", "type", "sku", "kind", "location", "zones", "identity", "plan", "managedBy", "tags"];
    let shown =
        SHOWN.iter().filter_map(|key| Some(((*key).to_owned(), resource.body.get(key)?.clone())));
    let mut summary: Map<String, Value> = shown.collect();
    let names: Vec<&str> = id::split(&resource.id).1.split('/').skip(2).step_by(2).collect();
    summary.insert("name".into(), names.join("/").into());
    // Azure leaves the tags out of a list that is filtered by tag.
    if call.query("$filter").contains("tagName") {
        summary.shift_remove("tags");
    }
    let expand = call.query("$expand");
    if expand.contains("provisioningState") {
        summary.insert("provisioningState".into(), resource.state().into());
    }
    if expand.contains("createdTime") {
        summary.insert("createdTime".into(), wire::timestamp(resource.created).into());
    }
    summary.into()
}

/// Those that pass the `$filter` and that the caller may read.
fn select<'a>(
    world: &World,
    call: &Call,
    all: impl Iterator<Item = &'a Resource>,
) -> Result<Vec<&'a Resource>, Fault> {
    catalog::check_version(world, call.caller, (GROUPS, VERSIONS), &call.query("api-version"))?;
    let filter = call.query("$filter");
    let mut terms = std::collections::BTreeMap::new();
    for term in filter.split(" and ").filter(|term| !term.is_empty()) {
        let (field, value) = term.split_once(" eq ").unwrap_or_default();
        let value = value.trim().strip_prefix('\'').and_then(|value| value.strip_suffix('\''));
        match (id::key(field.trim()).as_str(), value) {
            (
                field @ ("tagname" | "tagvalue" | "resourcetype" | "name" | "location"),
                Some(value),
            ) => terms.insert(field.to_owned(), value.replace("''", "'")),
            _ => {
                return Err(Fault::bad(
                    "InvalidFilterInQueryString",
                    format!("Invalid $filter '{filter}' specified in the query string."),
                ));
            }
        };
    }
    let agrees = |field: &str, actual: &str| {
        terms.get(field).is_none_or(|wanted| wanted.eq_ignore_ascii_case(actual))
    };
    let passes = |found: &&Resource| {
        let mut tags = found.body["tags"].as_object().into_iter().flatten();
        let value_agrees =
            |value: &Value| terms.get("tagvalue").is_none_or(|wanted| value == wanted);
        (!terms.contains_key("tagname")
            || tags.any(|(name, value)| agrees("tagname", name) && value_agrees(value)))
            && agrees("resourcetype", &found.kind)
            && agrees("name", found.name())
            && agrees("location", found.body.text("/location"))
    };
    let readable = |found: &&Resource| {
        !world.cloud.is_hidden_from(call.caller, &found.id)
            && world.may(&call.caller.object_id, &access::action_on(&found.kind, "read"), &found.id)
    };
    Ok(all.filter(passes).filter(readable).collect())
}

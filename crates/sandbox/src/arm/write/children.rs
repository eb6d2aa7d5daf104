//! Children that are written inside their parent's body, such as a network's subnets.

use serde_json::Value;

use super::conformity::conform;
use super::{address, check, store};
use crate::arm::{Fault, Kind, Resource, Write, catalog, id};
use crate::signin::Caller;
use crate::wire::Json;
use crate::world::World;

/// Stores all or nothing. Children are checked with their new parent and siblings in place.
pub(super) fn store_with_children(
    world: &mut World,
    kind: &Kind,
    mut write: Write,
) -> Result<Vec<Resource>, Fault> {
    let (parent, caller, old) = (write.id.clone(), write.caller.clone(), write.old.clone());
    let mut wanted = Vec::new();
    for segment in kind.embeds {
        let listed =
            write.body["properties"].as_object_mut().and_then(|all| all.shift_remove(*segment));
        for body in listed.unwrap_or_default().items("") {
            wanted.push((format!("{parent}/{segment}/{}", body.text("/name")), body.clone()));
        }
    }
    let embedded = |world: &World| -> Vec<Resource> {
        kind.embeds
            .iter()
            .flat_map(|segment| world.cloud.children(&parent, segment))
            .cloned()
            .collect()
    };
    let before = embedded(world);
    let is_wanted =
        |child: &Resource| wanted.iter().any(|(id, _)| id.eq_ignore_ascii_case(&child.id));
    for child in before.iter().filter(|child| !is_wanted(child)) {
        (catalog::rules(&child.kind).check_delete)(world, child)?;
    }
    for child in &before {
        world.cloud.take(&child.id);
    }

    let mut stored = vec![store(world, kind.name, write)];
    for (id, body) in &wanted {
        let old_child = before.iter().find(|child| child.id.eq_ignore_ascii_case(id));
        match store_child(world, caller.as_ref(), id, body.clone(), old_child) {
            Ok(child) => stored.push(child),
            Err(fault) => {
                stored.iter().for_each(|resource| drop(world.cloud.take(&resource.id)));
                old.into_iter().chain(before).for_each(|resource| world.cloud.insert(resource));
                return Err(fault);
            }
        }
    }
    for child in before.iter().filter(|child| !is_wanted(child)) {
        (catalog::rules(&child.kind).removed)(world, child);
    }
    Ok(stored)
}

fn store_child(
    world: &mut World,
    caller: Option<&Caller>,
    id: &str,
    body: Value,
    old: Option<&Resource>,
) -> Result<Resource, Fault> {
    if world.cloud.get(id).is_some() {
        return Err(Fault::bad(
            "DuplicateResourceName",
            format!(
                "Resource {} has two child resources with the same name ({}).",
                id::parent(id),
                id::name(id)
            ),
        ));
    }
    let entry = catalog::require_for(caller, &id::kind(id))?;
    let mut write = address(world, entry.kind, caller, id, body)?;
    write.notes = old.map(|old| old.notes.clone()).unwrap_or_default();
    write.old = old.cloned();
    write.embedded = true;
    // A PATCH of the parent brings its children as they are stored.
    let unchanged = old.is_some_and(|old| old.body == write.body);
    if !unchanged {
        let targets = conform(entry, &mut write.body)?;
        check(world, entry.kind, &mut write, &targets)?;
    }
    Ok(store(world, entry.kind.name, write))
}

//! A PUT, from a caller, a template or the sandbox itself: checked in Azure's order, then stored.

mod children;
mod conformity;

use serde_json::{Value, json};

use self::children::store_with_children;
use self::conformity::{conform, misshapen, take_envelope};
use super::trouble::{self, Moment};
use super::{
    Fault, GROUPS, Kind, Place, Resource, Verb, Write, catalog, etags, groups, id, identities,
    locks, operations, references, regions, stamp, subscriptions, tags,
};
use crate::signin::Caller;
use crate::world::World;

pub struct Written {
    pub created: bool,
    /// None when it is already done.
    pub operation: Option<u64>,
}

pub fn put(
    world: &mut World,
    caller: Option<&Caller>,
    id: &str,
    body: Value,
) -> Result<Written, Fault> {
    let entry = catalog::require_for(caller, &catalog::kind_of(id))?;
    let mut write = address(world, entry.kind, caller, id, body)?;
    let targets = conform(entry, &mut write.body)?;
    carry_out(world, entry.kind, write, &targets)
}

/// `merged` holds what the provider once added, so only the `patch` itself is held to the shape.
pub fn patch(
    world: &mut World,
    caller: &Caller,
    id: &str,
    merged: Value,
    patch: &Value,
) -> Result<Written, Fault> {
    let entry = catalog::require_for(Some(caller), &catalog::kind_of(id))?;
    let (mut patch, mut targets) = (patch.clone(), Vec::new());
    take_envelope(entry.kind, &mut patch)?;
    entry
        .shape
        .conform_patch(&mut patch, &mut targets)
        .map_err(|mismatch| misshapen(entry.kind, &mismatch))?;
    let write = address(world, entry.kind, Some(caller), id, merged)?;
    carry_out(world, entry.kind, write, &targets)
}

fn carry_out(
    world: &mut World,
    kind: &'static Kind,
    mut write: Write,
    targets: &[String],
) -> Result<Written, Fault> {
    if write.caller.is_some() {
        admit(world, kind, &write)?;
    }
    check(world, kind, &mut write, targets)?;
    let time = (kind.write_time)(world, &write);
    let (id, created) = (write.id.clone(), write.old.is_none());
    let at_once = time.is_zero() || write.caller.is_none();
    if write.caller.is_some() && at_once {
        trouble::strike(world, &id, &write.body, Moment::WriteEnds)?;
    }
    for stored in store_with_children(world, kind, write)? {
        identities::register(world, &stored);
        (catalog::rules(&stored.kind).written)(world, &stored);
    }
    touch_holder(world, &id, kind.name);
    let verb = if created { Verb::Create } else { Verb::Update };
    Ok(Written {
        created,
        operation: (!at_once).then(|| operations::begin(world, &id, verb, time)),
    })
}

/// Settles where the resource goes, and spells its id as Azure will.
fn address(
    world: &World,
    kind: &Kind,
    caller: Option<&Caller>,
    id: &str,
    mut body: Value,
) -> Result<Write, Fault> {
    if !body.is_object() {
        return Err(Fault::content("the body must be a JSON object"));
    }
    let (name, parent) = (id::name(id), require_parent(world, kind, id)?);
    let old = world.cloud.get(id).cloned();
    let id = match &old {
        Some(old) => old.id.clone(),
        None if kind.name == GROUPS => format!("{parent}/resourceGroups/{name}"),
        None if kind.name.matches('/').count() == 1 => {
            format!("{parent}/providers/{}/{name}", kind.name)
        }
        None => format!("{parent}/{}/{name}", id::name(kind.name)),
    };
    (kind.check_name)(name)?;
    if matches!(kind.place, Place::Regional | Place::Global) {
        body["location"] = json!(regions::check(world, caller, kind, &body, old.as_ref())?);
        tags::check(kind.name, &body["tags"])?;
    }
    let region =
        body["location"].as_str().unwrap_or_else(|| world.cloud.region(&parent)).to_owned();
    let notes = old.as_ref().map(|old| old.notes.clone()).unwrap_or_default();
    Ok(Write { id, body, notes, old, region, caller: caller.cloned(), embedded: false })
}

fn require_parent(world: &World, kind: &Kind, id: &str) -> Result<String, Fault> {
    let parent = id::parent(id);
    if id::subscription_id(id) == parent && (kind.name == GROUPS || kind.place == Place::Extension)
    {
        return Ok(id::key(parent));
    }
    let is_child = kind.name.matches('/').count() > 1;
    if !is_child && kind.place != Place::Extension && id::group_id(id) != parent {
        return Err(Fault::bad(
            "InvalidResourceId",
            format!("A resource of type '{}' belongs in a resource group.", kind.name),
        ));
    }
    world.cloud.require(id::group_id(id))?;
    match world.cloud.require(parent) {
        Ok(parent) => Ok(parent.id.clone()),
        Err(_) if is_child => {
            let message = format!(
                "Failed to perform 'write' on resource(s) of type '{}', because the parent resource '{parent}' could not be found.",
                kind.name.split_once('/').unwrap_or_default().1
            );
            Err(Fault::new(404, "ParentResourceNotFound", message))
        }
        Err(absent) => Err(absent),
    }
}

/// The types whose names are part of a public host name.
const NAMED_AS_HOSTS: [&str; 2] = ["Microsoft.KeyVault/vaults", super::storage::ACCOUNTS];

/// Resource Manager's own refusals, which come before the provider's.
fn admit(world: &mut World, kind: &Kind, write: &Write) -> Result<(), Fault> {
    groups::require_open(world, &write.id)?;
    let name = id::name(&write.id);
    if NAMED_AS_HOSTS.contains(&kind.name) && super::providers::is_reserved(name) {
        let message = format!(
            "The resource name '{name}' or a part of the name is a trademarked or reserved word."
        );
        return Err(Fault::bad("ReservedResourceName", message));
    }
    if kind.name != locks::KIND.name {
        locks::allow_write(world, &write.id)?;
    }
    subscriptions::require_registered(world, &write.id)?;
    if write.old.is_none() {
        subscriptions::require_room(world, kind, write)?;
    }
    trouble::apply_policies(world, kind, &write.id, &write.body)?;
    operations::allow_write(world, &write.id, kind)?;
    trouble::strike(world, &write.id, &write.body, Moment::WriteBegins)
}

fn check(
    world: &mut World,
    kind: &Kind,
    write: &mut Write,
    targets: &[String],
) -> Result<(), Fault> {
    write.body = with_heading(&write.id, kind.name, write.body.take());
    let old = write.old.as_ref().map_or(&Value::Null, |old| &old.body);
    if let Some(etag) = etags::next(world, kind.name, old) {
        write.body["etag"] = json!(etag);
    }
    references::check(world, write, targets)?;
    identities::assign(world, write)?;
    let Some(own) = stamp::of_write(world, write) else { return (kind.check)(world, write) };
    stamp::check(world, &own, kind, write)?;
    (kind.check)(world, write)?;
    stamp::complete(&own, kind, write);
    Ok(())
}

fn with_heading(id: &str, kind: &str, body: Value) -> Value {
    let mut whole = json!({"id": id, "name": id::name(id), "type": kind});
    if let (Some(whole), Value::Object(body)) = (whole.as_object_mut(), body) {
        for (key, value) in body {
            whole.entry(key).or_insert(value);
        }
    }
    if !whole["properties"].is_object() {
        whole["properties"] = json!({});
    }
    if catalog::rules(kind).has_state {
        whole["properties"]["provisioningState"] = json!("Succeeded");
    }
    whole
}

/// A change to an embedded child is a change to its parent.
pub fn touch_holder(world: &mut World, id: &str, kind: &str) {
    if catalog::is_embedded(kind) {
        etags::renew(world, id::parent(id));
    }
}

fn store(world: &mut World, kind: &str, Write { id, body, notes, old, .. }: Write) -> Resource {
    let (serial, created) =
        old.map_or((world.cloud.revision + 1, world.now), |old| (old.serial, old.created));
    let resource = Resource { id, kind: kind.to_owned(), serial, created, body, notes };
    world.cloud.insert(resource.clone());
    resource
}

impl World {
    /// Writes with the provider's checks and nobody's rights, and takes no time.
    pub fn put_now(&mut self, id: &str, body: Value) -> Result<(), Fault> {
        put(self, None, id, body).map(drop)
    }

    /// Stores a finished resource with no checks and no effects.
    pub fn put_unchecked(&mut self, id: &str, body: Value) {
        let kind = catalog::kind_of(id);
        let kind = catalog::find(&kind).map_or(kind.as_str(), |entry| entry.kind.name);
        let old = self.cloud.get(id).cloned();
        let notes = old.as_ref().map(|old| old.notes.clone()).unwrap_or_default();
        let body = with_heading(id, kind, body);
        store(
            self,
            kind,
            Write {
                id: id.to_owned(),
                body,
                notes,
                old,
                region: String::new(),
                caller: None,
                embedded: false,
            },
        );
    }
}

//! The calls that every type answers alike: GET, list, PUT, PATCH and DELETE.

use serde_json::{Value, json};

use super::etags::{self, Conditions};
use super::write::{self, Written};
use super::{
    Call, Fault, GROUPS, Kind, Place, Reply, Resource, access, catalog, delete, dns, id,
    operations, paging,
};
use crate::wire::{self, Json, Response, WithHeader};
use crate::world::World;

impl World {
    /// What a GET shows.
    pub fn view(&self, resource: &Resource) -> Value {
        self.view_expanded(resource, "")
    }

    fn view_expanded(&self, resource: &Resource, expand: &str) -> Value {
        let mut body = self.with_embedded(resource, |child| self.view(child));
        (catalog::rules(&resource.kind).view)(self, resource, expand, &mut body);
        body
    }

    /// The stored body, secrets and embedded children included.
    pub fn as_written(&self, resource: &Resource) -> Value {
        self.with_embedded(resource, |child| child.body.clone())
    }

    fn with_embedded(&self, resource: &Resource, show: impl Fn(&Resource) -> Value) -> Value {
        let mut body = resource.body.clone();
        for segment in catalog::rules(&resource.kind).embeds {
            body["properties"][segment] =
                self.cloud.children(&resource.id, segment).map(&show).collect();
        }
        body
    }
}

fn show(status: u16, body: &Value) -> Response {
    match body["etag"].as_str() {
        Some(etag) => wire::json(status, body).with("etag", etag),
        None => wire::json(status, body),
    }
}

pub fn get(world: &World, call: &Call, kind: &Kind) -> Result<Response, Fault> {
    access::require(world, call.caller, &access::action(kind, "read"), call.path)?;
    let resource = world.cloud.require(call.path).map_err(|absent| {
        if dns::is_record(call.path) && world.cloud.get(id::parent(call.path)).is_some() {
            dns::no_record(call.path)
        } else {
            absent
        }
    })?;
    Ok(show(200, &world.view_expanded(resource, &call.query("$expand"))))
}

pub fn list(world: &World, call: &Call, kind: &Kind) -> Result<Response, Fault> {
    let (action, member) = (access::action(kind, "read"), format!("{}/*", call.path));
    let scope = id::parent(&member);
    // A subscription's list shows whatever the caller may read, and never refuses.
    let whole_subscription = id::group(scope).is_empty();
    if !whole_subscription {
        access::require(world, call.caller, &action, scope)?;
        world.cloud.require(scope)?;
    }
    let found = world.cloud.of_kind_in(kind.name, scope);
    let found = found.filter(|found| !world.cloud.is_hidden_from(call.caller, &found.id));
    let readable = found.filter(|found| {
        !whole_subscription || world.may(&call.caller.object_id, &action, &found.id)
    });
    let expand = call.query("$expand");
    Ok(paging::page_of(call.request, readable.collect(), |found| {
        world.view_expanded(found, &expand)
    }))
}

pub fn put(
    world: &mut World,
    call: &Call,
    kind: &Kind,
    conditions: Conditions,
) -> Result<Response, Fault> {
    access::require_write(world, call.caller, kind, call.path, &call.body)?;
    conditions.check(world, call.path)?;
    let written = write::put(world, Some(call.caller), call.path, call.body.clone())?;
    answer_write(world, call, kind, &written)
}

pub fn patch(
    world: &mut World,
    call: &Call,
    kind: &Kind,
    conditions: Conditions,
) -> Result<Response, Fault> {
    access::require_write(world, call.caller, kind, call.path, &call.body)?;
    let old = world.cloud.require(call.path)?;
    conditions.check(world, call.path)?;
    if etags::is_network(kind.name) && call.body.has("/properties") {
        let message = "PATCH request content includes properties property. Only tags property is currently supported.";
        return Err(Fault::bad("OnlyTagsSupportedForPatch", message));
    }
    let mut body = world.as_written(old);
    // Tags are replaced as a whole.
    if call.body.has("/tags") {
        body["tags"] = json!({});
    }
    merge(&mut body, &call.body);
    let written = write::patch(world, call.caller, call.path, body, &call.body)?;
    answer_write(world, call, kind, &written)
}

/// JSON Merge Patch.
fn merge(target: &mut Value, patch: &Value) {
    let (Some(target), Some(patch)) = (target.as_object_mut(), patch.as_object()) else {
        return target.clone_from(patch);
    };
    for (key, value) in patch {
        if value.is_null() {
            target.shift_remove(key);
        } else {
            merge(target.entry(key).or_insert(Value::Null), value);
        }
    }
}

fn answer_write(
    world: &World,
    call: &Call,
    kind: &Kind,
    written: &Written,
) -> Result<Response, Fault> {
    let body = world.view(world.cloud.require(call.path)?);
    let response =
        show(if written.created && kind.reply != Reply::Location { 201 } else { 200 }, &body);
    let Some(number) = written.operation else { return Ok(response) };
    let urls = operations::Urls::of(world, call, number);
    Ok(match kind.reply {
        Reply::Resource => urls.add_status(response),
        Reply::Accepted => urls.add_status(urls.add_location(wire::json(202, &json!({})))),
        Reply::Location => urls.add_location(wire::empty(202)),
    })
}

pub fn delete(
    world: &mut World,
    call: &Call,
    kind: &Kind,
    conditions: Conditions,
) -> Result<Response, Fault> {
    let old = world.cloud.get(call.path);
    access::require_delete(world, call.caller, kind, call.path, old)?;
    let Some(old) = old else {
        if !id::group(call.path).is_empty() {
            world.cloud.require(id::group_id(call.path))?;
        }
        return Ok(wire::empty(204));
    };
    conditions.check(world, call.path)?;
    let last_view = (kind.place == Place::Extension).then(|| world.view(old));
    let Some(number) = delete::begin(world, call.path)? else {
        return Ok(last_view.map_or_else(|| wire::empty(200), |body| wire::json(200, &body)));
    };
    let urls = operations::Urls::of(world, call, number);
    let response = urls.add_location(wire::empty(202));
    Ok(if kind.name == GROUPS { response } else { urls.add_status(response) })
}

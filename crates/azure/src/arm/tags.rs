//! Changes tags, and leaves those that others have put there.

use std::collections::BTreeMap;

use http::Method;
use serde_json::json;

use super::Api;
use super::{Ability, Arm, Operation, ResourceId};
use crate::{Precondition, Result, wire};

type Tags = BTreeMap<String, String>;

/// How far a change has come. Repeat the call that gave it until it is `Done`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TagChange {
    /// The resource was read, and is as wanted.
    Done,
    /// A write was accepted. One that takes time has an operation, which says whether it failed.
    Started(Option<Operation>),
    /// Nothing was written, because someone else is changing the resource or just has.
    Busy,
}

impl Arm {
    /// Takes one step towards a group or a resource having `wanted` and none of `unwanted`, unless
    /// it is also wanted. Names ignore case. An absent resource needs no change.
    pub async fn change_tags(
        &self,
        id: &ResourceId,
        wanted: &Tags,
        unwanted: &[&str],
    ) -> Result<TagChange> {
        let has_api = self.cloud.has(Ability::TagsApi);
        let (id, api, pointer) = match has_api {
            true => (
                id.resource("Microsoft.Resources/tags", "default"),
                Api::Resources,
                "/properties/tags",
            ),
            false => (id.clone(), id.api()?, "/tags"),
        };
        let Some(found) = self.get(&id, api).await? else { return Ok(TagChange::Done) };
        let present = wire::text_map(&found, pointer);
        // Azure deletes a tag by its name and its value, and counts the tags after each call.
        let mut surplus = present.clone();
        surplus.retain(|name, _| {
            value_of(wanted, name).is_none() && unwanted.iter().any(|it| is_same_name(it, name))
        });
        let mut missing = wanted.clone();
        missing.retain(|name, value| value_of(&present, name) != Some(value));
        let change =
            |operation, tags| json!({"operation": operation, "properties": {"tags": tags}});
        let body = match (surplus.is_empty(), missing.is_empty()) {
            (true, true) => return Ok(TagChange::Done),
            // A PATCH of the resource itself replaces all its tags.
            _ if !has_api => {
                let mut all = present;
                all.retain(|name, _| {
                    !surplus.contains_key(name) && value_of(&missing, name).is_none()
                });
                all.extend(missing);
                json!({"tags": all})
            }
            (true, false) => change("Merge", missing),
            (false, _) => change("Delete", surplus),
        };
        let url = self.url(&id, api, &[])?;
        match self.send(Method::PATCH, &url, Some(&body), &Precondition::Always).await {
            Ok(reply) => Ok(TagChange::Started(reply.operation)),
            Err(error) if error.has_code("Conflict") => Ok(TagChange::Busy),
            Err(error) => Err(error),
        }
    }
}

fn is_same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

fn value_of<'a>(tags: &'a Tags, name: &str) -> Option<&'a String> {
    tags.iter().find(|(it, _)| is_same_name(it, name)).map(|(_, value)| value)
}

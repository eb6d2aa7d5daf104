//! Takes out of a reply what a stamp's API versions lack, and names principals as the stamp does.

use serde_json::Value;

use crate::Stamp;
use crate::arm::id;
use crate::wire::{self, Request, Response};

const NEWER_IN_ROLES: [&str; 5] =
    ["principalType", "condition", "conditionVersion", "dataActions", "notDataActions"];

pub fn reworded(stamp: &Stamp, request: &Request, response: Response) -> Response {
    let path = id::key(&wire::path(request));
    let newer: &[&str] = match id::namespace(&path) {
        "microsoft.authorization" => &NEWER_IN_ROLES,
        // The profile's version of a subscription does not name its tenant.
        "" if path.trim_matches('/').matches('/').count() < 2 => &["tenantId"],
        _ => return response,
    };
    response.map(|body| match serde_json::from_slice(&body) {
        Ok(mut value) => {
            reword(stamp, newer, &mut value);
            value.to_string().into()
        }
        Err(_) => body,
    })
}

fn reword(stamp: &Stamp, newer: &[&str], value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| reword(stamp, newer, item)),
        Value::Object(fields) => {
            fields.retain(|name, _| !newer.contains(&name.as_str()));
            for (name, field) in fields {
                match (name.as_str(), field) {
                    ("principalId" | "createdBy", Value::String(it)) => *it = stamp.object_id(it),
                    (_, other) => reword(stamp, newer, other),
                }
            }
        }
        _ => {}
    }
}

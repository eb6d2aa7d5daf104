//! What the audit log keeps of a request's fields, whichever entrance it came by.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::messages::echo;

/// The fields that are kept. None of them is ever a secret.
const FIELDS: [&str; 14] = [
    "count",
    "duration",
    "from",
    "id",
    "node",
    "owner",
    "ownerName",
    "pool",
    "role",
    "subscription",
    "ttl",
    "uid",
    "until",
    "user",
];

pub fn fields(given: &Map<String, Value>) -> BTreeMap<String, String> {
    let kept = FIELDS.into_iter().filter_map(|key| match given.get(key)? {
        Value::String(text) => Some((key.to_owned(), echo(text))),
        Value::Number(number) => Some((key.to_owned(), number.to_string())),
        _ => None,
    });
    kept.collect()
}

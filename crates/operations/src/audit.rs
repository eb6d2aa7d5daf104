//! Enters requests in the audit log, whichever entrance they came by.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use touchpaper_engine::{
    Action, AuditEntry, AuditResult, Caller, Entrance, Error, Request, RequestOutcome,
};

use crate::app::App;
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

/// Makes a request of the service's own, such as an expiry's destroy, and enters it if it is accepted.
pub async fn timed_request(
    app: &App,
    name: &str,
    (actor, verb): (&str, &str),
    action: &Action<'_>,
) -> Result<RequestOutcome, Error> {
    let (engine, request) = (&app.engine, Request::new(Caller::trusted(actor), app.engine.now()));
    let outcome = engine.request(name, action, &request).await?;
    if let RequestOutcome::Accepted(record) = &outcome {
        let entry = AuditEntry {
            name: Some(name.to_owned()),
            uid: Some(record.uid.clone()),
            result: AuditResult::Accepted,
            ..AuditEntry::new(&request.caller, Entrance::Timer, verb, request.sent_at)
        };
        engine.store.audit(&engine.new_audit_key(), &entry).await?;
    }
    Ok(outcome)
}

//! The fields of a request's body or of a message.

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use touchpaper_cluster::Failure;

/// A refusal repeats a field's name only this far.
const ECHOED_CHARS: usize = 80;

/// It may hold secrets, so it has no `Debug`.
#[derive(Default)]
pub struct Fields(pub Map<String, Value>);

impl Fields {
    /// `place` names the text in a problem, and `example` shows a good one.
    pub fn parse(bytes: &[u8], place: &str, example: &str) -> Result<Self, Failure> {
        if bytes.trim_ascii().is_empty() || bytes.trim_ascii() == b"null" {
            return Ok(Self::default());
        }
        // Serde's own message could quote a secret.
        serde_json::from_slice(bytes).map(Self).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            let message = format!("It is not a JSON object (line {line}, column {column}).");
            Failure::invalid(place, message, format!("Send {example}."))
        })
    }

    /// Reads a struct of texts and counts, and names each field that is wrong.
    pub fn read<T: DeserializeOwned + JsonSchema>(&self) -> Result<T, Vec<Failure>> {
        let schema = T::json_schema(&mut SchemaGenerator::default());
        let known = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        let known = Vec::from_iter(known);
        self.allow_only(&Vec::from_iter(known.iter().map(|(key, _)| key.as_str())))?;
        serde_json::from_value(self.0.clone().into()).map_err(|_| {
            let problems =
                known.iter().filter_map(|(key, field)| match field["type"] == "integer" {
                    true => self.count(key).err(),
                    // It is optional.
                    _ if field["type"].is_array()
                        && self.0.get(*key).is_none_or(Value::is_null) =>
                    {
                        None
                    }
                    false => self.required(key).err(),
                });
            problems.collect()
        })
    }

    pub fn optional(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    pub fn required(&self, key: &str) -> Result<&str, Failure> {
        self.optional(key).ok_or_else(|| Failure::invalid(key, "It must be a string.", "Add it."))
    }

    fn count(&self, key: &str) -> Result<u32, Failure> {
        let count = self.0.get(key).and_then(|count| count.as_u64()?.try_into().ok());
        count.ok_or_else(|| {
            Failure::invalid(
                key,
                "It must be a whole number, 0 or more.",
                "Give it without quotes.",
            )
        })
    }

    pub fn flag(&self, key: &str) -> Result<bool, Failure> {
        let flag = self.0.get(key).map_or(Some(false), Value::as_bool);
        flag.ok_or_else(|| {
            Failure::invalid(key, "It must be true or false.", "Give it without quotes.")
        })
    }

    /// A misspelt `ttl` would leave a cluster running for ever.
    pub fn allow_only(&self, known: &[&str]) -> Result<(), Vec<Failure>> {
        let advice = match known {
            [] => "Leave it out.".to_owned(),
            _ => format!("Use only: {}.", known.join(", ")),
        };
        let unknown = self.0.keys().filter(|key| !known.contains(&key.as_str())).take(20);
        let problem = |key| {
            Failure::invalid(
                format!("{key:.ECHOED_CHARS$}"),
                "This action has no such field.",
                &advice,
            )
        };
        let problems = Vec::from_iter(unknown.map(problem));
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }
}

//! The meaning of template expressions. A function that is not listed here is refused.

use std::cell::Cell;

use base64::prelude::*;
use serde_json::{Map, Value, json};
use uuid::{Uuid, uuid};

use super::expression::{self, Expression};
use crate::arm::{Fault, access, catalog, id, storage, subscriptions};
use crate::signin::Caller;
use crate::wire::{self, Json};
use crate::world::World;

const GUID_NAMESPACE: Uuid = uuid!("11fb06fb-712d-4ddd-98c7-e71bbd588830");
const DEEPEST_VARIABLE: usize = 32;

pub struct Scope<'a> {
    pub world: &'a World,
    pub caller: &'a Caller,
    pub group: &'a str,
    pub parameters: &'a Value,
    pub variables: &'a Value,
    /// The ids of the template's resources, once it runs. Until then nothing can be referenced.
    pub running: Option<&'a [&'a str]>,
    pub depth: Cell<usize>,
    /// Only a parameter's default may read the clock.
    pub is_default: bool,
}

enum Stop {
    Failed(Fault),
    /// The value is known only when the template runs.
    Later,
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

pub fn invalid(reason: impl std::fmt::Display) -> Fault {
    Fault::bad("InvalidTemplate", format!("Deployment template validation failed: '{reason}'."))
}

/// Property names in a template ignore case.
pub fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object
        .as_object()?
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

impl Scope<'_> {
    /// Evaluates every key and string. One that must wait for the run stays as it is.
    pub fn resolve(&self, value: &Value) -> Result<Value, Fault> {
        match value {
            Value::String(text) => {
                match self.evaluate(&expression::parse(text).map_err(invalid)?) {
                    Ok(result) => Ok(result),
                    Err(Stop::Later) => Ok(value.clone()),
                    Err(Stop::Failed(fault)) => Err(fault),
                }
            }
            Value::Array(items) => items.iter().map(|item| self.resolve(item)).collect(),
            Value::Object(object) => {
                let entry = |(key, value): (&String, &Value)| {
                    Ok((self.resolve_text(&json!(key))?, self.resolve(value)?))
                };
                object.iter().map(entry).collect::<Result<Map<_, _>, _>>().map(Value::Object)
            }
            other => Ok(other.clone()),
        }
    }

    /// For names and the like, which must be known before the run.
    pub fn resolve_text(&self, value: &Value) -> Result<String, Fault> {
        let text = value
            .as_str()
            .ok_or_else(|| invalid(format!("Expected a string, and found {value}")))?;
        match self.evaluate(&expression::parse(text).map_err(invalid)?) {
            Ok(Value::String(text)) => Ok(text),
            Ok(_) => Err(invalid(format!("The expression {text} must give a string"))),
            Err(Stop::Later) => {
                Err(invalid("The template function 'reference' is not expected at this location"))
            }
            Err(Stop::Failed(fault)) => Err(fault),
        }
    }

    fn evaluate(&self, expression: &Expression) -> Result<Value, Stop> {
        match expression {
            Expression::Text(text) => Ok(json!(text)),
            Expression::Number(number) => Ok(json!(number)),
            Expression::Call(name, arguments) if name.eq_ignore_ascii_case("if") => {
                self.choose(arguments)
            }
            Expression::Call(name, arguments) => {
                let arguments: Result<Vec<_>, _> =
                    arguments.iter().map(|argument| self.evaluate(argument)).collect();
                self.call(name, &arguments?)
            }
            Expression::Part(whole, part) => {
                let (whole, part) = (self.evaluate(whole)?, self.evaluate(part)?);
                let found = match part.as_u64() {
                    Some(index) => whole.get(index as usize),
                    None => member(&whole, part.text("")),
                };
                Ok(found.cloned().ok_or_else(|| lacks(&whole, &part))?)
            }
        }
    }

    /// Only the chosen branch is evaluated.
    fn choose(&self, arguments: &[Expression]) -> Result<Value, Stop> {
        let [condition, yes, no] = arguments else {
            return Err(
                invalid("The template function 'if' expects exactly three parameters").into()
            );
        };
        let holds = self.evaluate(condition)?.as_bool().ok_or_else(|| {
            invalid(
                "The template function 'if' expects its first parameter to be of type 'Boolean'",
            )
        })?;
        self.evaluate(if holds { yes } else { no })
    }

    /// Without a format, as `yyyyMMddTHHmmssZ`.
    fn now(&self) -> Result<String, Fault> {
        if !self.is_default {
            return Err(invalid(
                "The template function 'utcNow' is not expected at this location. The function can only be used with parameter default value expressions",
            ));
        }
        let now = self.world.now.to_offset(time::UtcOffset::UTC).truncate_to_second();
        Ok(wire::timestamp(now).replace(['-', ':'], ""))
    }

    fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, Stop> {
        let texts: Option<Vec<&str>> = arguments.iter().map(Value::as_str).collect();
        let subscription = id::subscription(self.group);
        let result = match (id::key(name).as_str(), texts.as_deref()) {
            ("parameters", Some([name])) => member(self.parameters, name)
                .cloned()
                .ok_or_else(|| invalid(format!("The template parameter '{name}' is not found")))?,
            ("variables", Some([name])) => self.variable(name)?,
            ("concat", _) if arguments.first().is_some_and(Value::is_array) => {
                arguments.iter().flat_map(|list| list.items("")).cloned().collect()
            }
            ("concat", _) => json!(arguments.iter().map(scalar).collect::<Result<String, _>>()?),
            ("format", _) => json!(format(arguments)?),
            ("utcnow", Some([])) => json!(self.now()?),
            ("true", Some([])) => json!(true),
            ("false", Some([])) => json!(false),
            ("lessorequals", Some([one, other])) => json!(one <= other),
            ("createobject", _) => object(arguments)?,
            ("base64", Some([text])) => json!(BASE64_STANDARD.encode(text)),
            ("guid", Some(parts @ [_, ..])) => {
                json!(Uuid::new_v5(&GUID_NAMESPACE, parts.join("-").as_bytes()))
            }
            ("resourcegroup", Some([])) => self.world.cloud.require(self.group)?.body.clone(),
            ("subscription", Some([])) => subscriptions::describe(self.world, subscription),
            ("resourceid" | "subscriptionresourceid", Some(parts)) => {
                json!(self.resource_id(name, parts)?)
            }
            ("extensionresourceid", Some([scope, kind, names @ ..])) => {
                json!(join_id(scope, kind, names)?)
            }
            ("reference", Some([target, options @ ..])) if options.len() <= 2 => {
                self.reference(target, options)?
            }
            ("listkeys", Some([target, version])) => self.list_keys(target, version)?,
            _ => Err(invalid(format!(
                "The template function '{name}' is not valid with these arguments, or the sandbox does not simulate it"
            )))?,
        };
        Ok(result)
    }

    fn variable(&self, name: &str) -> Result<Value, Fault> {
        let value = member(self.variables, name)
            .ok_or_else(|| invalid(format!("The template variable '{name}' is not found")))?;
        if self.depth.get() == DEEPEST_VARIABLE {
            return Err(invalid(format!("The template variable '{name}' refers to itself")));
        }
        self.depth.update(|depth| depth + 1);
        let result = self.resolve(value);
        self.depth.update(|depth| depth - 1);
        result
    }

    /// The type is the first argument with a slash. Those before it choose another scope.
    fn resource_id(&self, function: &str, parts: &[&str]) -> Result<String, Fault> {
        let position = parts.iter().position(|part| part.contains('/')).unwrap_or(parts.len());
        let own = id::subscription_id(self.group);
        let (scope, rest) =
            match (function.eq_ignore_ascii_case("resourceId"), parts.split_at(position)) {
                (true, ([], rest)) => (self.group.to_owned(), rest),
                (true, ([group], rest)) => (format!("{own}/resourceGroups/{group}"), rest),
                (true, ([subscription, group], rest)) => {
                    (format!("/subscriptions/{subscription}/resourceGroups/{group}"), rest)
                }
                (false, ([], rest)) => (own.to_owned(), rest),
                (false, ([subscription], rest)) => (format!("/subscriptions/{subscription}"), rest),
                _ => (String::new(), &[][..]),
            };
        let (kind, names) = rest.split_first().ok_or_else(|| {
            invalid(format!(
                "The template function '{function}' requires a fully qualified resource type"
            ))
        })?;
        join_id(&scope, kind, names)
    }

    /// An id implies no dependency, so a resource that is not yet made is not found.
    fn reference(&self, target: &str, options: &[&str]) -> Result<Value, Stop> {
        if !target.starts_with('/') {
            return Err(Fault::not_simulated("a reference by name").into());
        }
        let own = self.running.ok_or(Stop::Later)?;
        let kind = catalog::require(&id::kind(target))?.kind;
        match options.first() {
            Some(version) => catalog::check_version(
                self.world,
                self.caller,
                (kind.name, kind.versions),
                version,
            )?,
            None if own.iter().any(|id| id.eq_ignore_ascii_case(target)) => {}
            None => Err(invalid(format!(
                "The resource '{target}' is not defined in the template, so its reference requires an API version"
            )))?,
        }
        access::require(self.world, self.caller, &access::action(kind, "read"), target)?;
        let mut body = self.world.view(self.world.cloud.require(target)?);
        Ok(if options.get(1).is_some_and(|form| form.eq_ignore_ascii_case("full")) {
            body
        } else {
            body["properties"].take()
        })
    }

    fn list_keys(&self, target: &str, version: &str) -> Result<Value, Stop> {
        if !id::kind(target).eq_ignore_ascii_case(storage::ACCOUNTS) {
            return Err(
                Fault::not_simulated("listKeys of anything but a storage account's id").into()
            );
        }
        let accounts = (storage::ACCOUNTS, catalog::rules(storage::ACCOUNTS).versions);
        catalog::check_version(self.world, self.caller, accounts, version)?;
        self.running.ok_or(Stop::Later)?;
        access::require(
            self.world,
            self.caller,
            &format!("{}/listKeys/action", storage::ACCOUNTS),
            target,
        )?;
        Ok(storage::keys(self.world, target)?)
    }
}

pub fn join_id(scope: &str, kind: &str, names: &[&str]) -> Result<String, Fault> {
    let (namespace, types) = kind.trim_end_matches('/').split_once('/').unwrap_or((kind, ""));
    if types.split('/').count() != names.len()
        || names.iter().any(|name| name.is_empty() || name.contains('/'))
    {
        return Err(invalid(format!(
            "The resource '{}' of type '{kind}' has incorrect segment lengths",
            names.join("/")
        )));
    }
    let path: String =
        types.split('/').zip(names).map(|(label, name)| format!("/{label}/{name}")).collect();
    Ok(format!("{scope}/providers/{namespace}{path}"))
}

fn lacks(whole: &Value, part: &Value) -> Fault {
    let Some(name) = part.as_str() else {
        return invalid(format!(
            "The language expression property array index '{part}' is out of bounds"
        ));
    };
    let known =
        Vec::from_iter(whole.as_object().into_iter().flatten().map(|(key, _)| key.as_str()));
    invalid(format!(
        "The language expression property '{name}' doesn't exist, available properties are '{}'",
        known.join(", ")
    ))
}

fn object(arguments: &[Value]) -> Result<Value, Fault> {
    let entry = |pair: &[Value]| match pair {
        [Value::String(key), value] => Ok((key.clone(), value.clone())),
        _ => Err(invalid(
            "The template function 'createObject' expects pairs of a string and a value",
        )),
    };
    arguments.chunks(2).map(entry).collect()
}

fn scalar(value: &Value) -> Result<String, Fault> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(invalid(
            "A template function that joins text was given something other than strings and integers",
        )),
    }
}

/// .NET's composite formatting, with plain `{0}` items only.
fn format(arguments: &[Value]) -> Result<String, Fault> {
    let malformed =
        || invalid("Unable to evaluate language function 'format': the format is invalid");
    let (pattern, values) = arguments.split_first().ok_or_else(malformed)?;
    let (mut rest, mut result) = (pattern.as_str().ok_or_else(malformed)?, String::new());
    while let Some(start) = rest.find(['{', '}']) {
        let (text, item) = rest.split_at(start);
        result.push_str(text);
        if item.starts_with("{{") || item.starts_with("}}") {
            result.push_str(&item[..1]);
            rest = &item[2..];
        } else {
            let (index, after) = item
                .strip_prefix('{')
                .and_then(|item| item.split_once('}'))
                .ok_or_else(malformed)?;
            result.push_str(&scalar(
                index
                    .parse()
                    .ok()
                    .and_then(|index: usize| values.get(index))
                    .ok_or_else(malformed)?,
            )?);
            rest = after;
        }
    }
    Ok(result + rest)
}

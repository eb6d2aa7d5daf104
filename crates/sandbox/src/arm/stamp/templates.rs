//! The parts of the template language that no stamp is known to have.

use serde_json::Value;

use crate::arm::Fault;
use crate::arm::deployments::evaluate::invalid;
use crate::arm::deployments::expression::{self, Expression};
use crate::wire::Json;

const SCHEMA: &str = "/2015-01-01/deploymentTemplate.json";
const UNKNOWN_FUNCTIONS: [&str; 2] = ["utcNow", "newGuid"];

pub fn check(template: &Value) -> Result<(), Fault> {
    let schema = template.text("/$schema");
    if !schema.trim_end_matches('#').ends_with(SCHEMA) {
        return Err(invalid(format!(
            "Template schema '{schema}' is not supported. Supported versions are '2015-01-01'"
        )));
    }
    let sections = ["parameters", "outputs"].into_iter();
    let mut declared = sections.filter_map(|section| template[section].as_object()).flatten();
    let is_secure_object = |it: &Value| it.text("/type").eq_ignore_ascii_case("secureObject");
    if let Some((name, _)) = declared.find(|(_, it)| is_secure_object(it)) {
        return Err(invalid(format!("The type of '{name}' is not valid")));
    }
    match unknown_in_value(template) {
        Some(name) => Err(invalid(format!("The template function '{name}' is not valid"))),
        None => Ok(()),
    }
}

/// Looks everywhere, because a default that is never evaluated is refused all the same.
fn unknown_in_value(value: &Value) -> Option<&'static str> {
    match value {
        Value::String(text) => unknown_in(&expression::parse(text).ok()?),
        Value::Array(items) => items.iter().find_map(unknown_in_value),
        Value::Object(fields) => fields.values().find_map(unknown_in_value),
        _ => None,
    }
}

fn unknown_in(expression: &Expression) -> Option<&'static str> {
    match expression {
        Expression::Call(name, arguments) => {
            let own = UNKNOWN_FUNCTIONS.into_iter().find(|it| it.eq_ignore_ascii_case(name));
            own.or_else(|| arguments.iter().find_map(unknown_in))
        }
        Expression::Part(whole, part) => unknown_in(whole).or_else(|| unknown_in(part)),
        Expression::Text(_) | Expression::Number(_) => None,
    }
}

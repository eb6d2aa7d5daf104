//! Reads a template and its parameters into resources in dependency order, or refuses it.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::evaluate::{Scope, invalid, join_id, member};
use crate::arm::{Fault, Place, catalog, id, stamp};
use crate::signin::Caller;
use crate::wire::Json;
use crate::world::World;

const SECTIONS: [&str; 7] =
    ["$schema", "contentVersion", "metadata", "parameters", "variables", "resources", "outputs"];
const LIMITS: [(&str, usize); 4] =
    [("parameters", 256), ("variables", 256), ("resources", 800), ("outputs", 64)];
const LARGEST_RESOURCE: usize = 1024 * 1024;
const TYPES: [&str; 7] =
    ["String", "SecureString", "Int", "Bool", "Object", "SecureObject", "Array"];
/// What a template says about a resource, as opposed to what its provider is sent.
const DIRECTIONS: [&str; 7] =
    ["type", "apiVersion", "name", "dependsOn", "scope", "comments", "metadata"];

#[derive(Serialize, Deserialize)]
pub struct Template {
    pub caller: Caller,
    pub group: String,
    pub source: Value,
    /// Every parameter's value, secure ones included.
    pub parameters: Value,
    pub resources: Vec<Declared>,
}

#[derive(Serialize, Deserialize)]
pub struct Declared {
    pub id: String,
    pub name: String,
    /// Positions in the template.
    pub needs: Vec<usize>,
}

impl Template {
    pub fn read(
        world: &World,
        caller: &Caller,
        group: &str,
        request: &Value,
    ) -> Result<Self, Fault> {
        let source = request["template"].clone();
        check_outline(&source)?;
        if caller.stamp.is_some() {
            stamp::templates::check(&source)?;
        }
        let mut template = Self {
            caller: caller.clone(),
            group: group.to_owned(),
            source,
            parameters: json!({}),
            resources: Vec::new(),
        };
        template.bind(world, &request["parameters"])?;

        let (scope, sources) = (template.scope(world, None), template.source.items("/resources"));
        scope.resolve(&template.source["variables"])?;
        scope.resolve(&template.source["outputs"])?;
        let mut resources =
            sources.iter().map(|source| declare(&scope, source)).collect::<Result<Vec<_>, _>>()?;
        for (position, source) in sources.iter().enumerate() {
            let Declared { id, .. } = &resources[position];
            if resources[..position].iter().any(|other| other.id.eq_ignore_ascii_case(id)) {
                return Err(invalid(format!(
                    "The resource '{}' is defined multiple times in a template",
                    id::split(id).1
                )));
            }
            let needs = source
                .items("/dependsOn")
                .iter()
                .map(|needed| position_of(&resources, &scope.resolve_text(needed)?));
            resources[position].needs = needs.collect::<Result<_, _>>()?;
        }
        refuse_cycles(&resources)?;
        template.resources = resources;
        Ok(template)
    }

    pub fn scope<'a>(&'a self, world: &'a World, running: Option<&'a [&'a str]>) -> Scope<'a> {
        let (parameters, variables) = (&self.parameters, &self.source["variables"]);
        Scope {
            world,
            caller: &self.caller,
            group: &self.group,
            parameters,
            variables,
            running,
            depth: Cell::new(0),
            is_default: false,
        }
    }

    /// What one resource's provider is sent.
    pub fn body(&self, scope: &Scope, position: usize) -> Result<Value, Fault> {
        let mut source = self.source["resources"][position].clone();
        if let Some(source) = source.as_object_mut() {
            source.retain(|key, _| !DIRECTIONS.contains(&key.as_str()));
        }
        let body = scope.resolve(&source)?;
        if body.to_string().len() > LARGEST_RESOURCE {
            return Err(invalid(format!(
                "The resource '{}' exceeds the size limit of 1 MB",
                self.resources[position].name
            )));
        }
        Ok(body)
    }

    /// Supplied values are literal. Defaults are evaluated after them, whether or not they are used.
    fn bind(&mut self, world: &World, supplied: &Value) -> Result<(), Fault> {
        let declared = self.source["parameters"].clone();
        if let Some(name) =
            entries(supplied).map(|(name, _)| name).find(|name| member(&declared, name).is_none())
        {
            return Err(invalid(format!(
                "The template parameters '{name}' in the parameters file are not valid; they are not present in the original template and can therefore not be provided at deployment time"
            )));
        }
        let mut in_order = Vec::from_iter(entries(&declared));
        in_order.sort_by_key(|(name, _)| member(supplied, name).is_none());
        for (name, declaration) in in_order {
            let value = match (member(supplied, name), declaration.get("defaultValue")) {
                (Some(given), _) => given.get("value").cloned().ok_or_else(|| {
                    Fault::content(format!(
                        "Path 'properties.parameters.{name}' must be an object with a 'value'"
                    ))
                })?,
                (None, Some(default)) => {
                    Scope { is_default: true, ..self.scope(world, None) }.resolve(default)?
                }
                (None, None) => {
                    return Err(invalid(format!(
                        "The value for the template parameter '{name}' is not provided"
                    )));
                }
            };
            describe(name, declaration, &value)?;
            if declaration.has("/allowedValues")
                && !declaration.items("/allowedValues").contains(&value)
            {
                return Err(invalid(format!(
                    "The provided value for the template parameter '{name}' is not part of the allowed value(s)"
                )));
            }
            self.parameters[name] = value;
        }
        Ok(())
    }

    /// The parameters as history shows them.
    pub fn shown_parameters(&self) -> Result<Value, Fault> {
        let show = |(name, declaration): (&String, &Value)| {
            Ok((name.clone(), describe(name, declaration, &self.parameters[name])?))
        };
        entries(&self.source["parameters"]).map(show).collect()
    }

    pub fn outputs(&self, scope: &Scope) -> Result<Value, Fault> {
        let show = |(name, declaration): (&String, &Value)| {
            Ok((
                camel_case(name),
                describe(name, declaration, &scope.resolve(&declaration["value"])?)?,
            ))
        };
        entries(&self.source["outputs"]).map(show).collect()
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn check_outline(source: &Value) -> Result<(), Fault> {
    if let Some(name) =
        ["$schema", "contentVersion", "resources"].iter().find(|name| source[**name].is_null())
    {
        return Err(Fault::content(format!(
            "Required property '{name}' not found in JSON. Path 'properties.template'"
        )));
    }
    if let Some((name, _)) = entries(source).find(|(name, _)| !SECTIONS.contains(&name.as_str())) {
        return Err(Fault::content(format!(
            "Could not find member '{name}' on object of type 'Template'"
        )));
    }
    if !source.text("/$schema").trim_end_matches('#').ends_with("/deploymentTemplate.json")
        || !source["resources"].is_array()
    {
        return Err(invalid("The template's schema is not that of a resource group's deployment"));
    }
    for (section, limit) in LIMITS {
        let count = entries(&source[section]).count() + source[section].items("").len();
        if count > limit {
            return Err(invalid(format!(
                "The number of template {section} limit exceeded. Limit: '{limit}' and actual: '{count}'"
            )));
        }
    }
    Ok(())
}

/// `{type, value}`, without the value if it is secure.
fn describe(name: &str, declaration: &Value, value: &Value) -> Result<Value, Fault> {
    let kind = TYPES.into_iter().find(|kind| kind.eq_ignore_ascii_case(declaration.text("/type")));
    let kind = kind.ok_or_else(|| invalid(format!("The type of '{name}' is not valid")))?;
    let fits = match kind.trim_start_matches("Secure") {
        "String" => value.is_string(),
        "Int" => value.is_i64(),
        "Bool" => value.is_boolean(),
        "Object" => value.is_object(),
        _ => value.is_array(),
    };
    if !fits {
        return Err(invalid(format!(
            "The provided value for '{name}' is not valid. Expected a value of type '{kind}'"
        )));
    }
    Ok(if kind.starts_with("Secure") {
        json!({"type": kind})
    } else {
        json!({"type": kind, "value": value})
    })
}

/// Azure lowers a name's leading capitals, but for the last of several that something follows.
fn camel_case(name: &str) -> String {
    let capitals = name.bytes().take_while(u8::is_ascii_uppercase).count();
    let (head, tail) =
        name.split_at(if capitals > 1 && capitals < name.len() { capitals - 1 } else { capitals });
    head.to_ascii_lowercase() + tail
}

fn declare(scope: &Scope, source: &Value) -> Result<Declared, Fault> {
    if let Some(key) = ["copy", "condition", "resources", "resourceGroup", "subscriptionId"]
        .iter()
        .find(|key| source.get(**key).is_some())
    {
        return Err(Fault::not_simulated(format!("'{key}' on a template's resource")));
    }
    let text = |key: &str| match source.get(key) {
        Some(value) => scope.resolve_text(value),
        None => Err(Fault::content(format!(
            "Required property '{key}' not found in JSON. Path 'properties.template.resources'"
        ))),
    };
    let (kind, name) = (
        catalog::require(&text("type")?).map_err(|unknown| Fault { status: 400, ..unknown })?.kind,
        text("name")?,
    );
    catalog::check_version(
        scope.world,
        scope.caller,
        (kind.name, kind.versions),
        &text("apiVersion")?,
    )
    .map_err(|unknown| Fault { status: 400, ..unknown })?;
    let holder = match source.get("scope").map(|_| text("scope")).transpose()? {
        None => scope.group.to_owned(),
        Some(_) if kind.place != Place::Extension => {
            return Err(invalid(format!(
                "The resource '{name}' is not an extension resource, so it cannot have a scope"
            )));
        }
        Some(relative) if !relative.starts_with('/') => {
            format!("{}/providers/{relative}", scope.group)
        }
        Some(full) if id::within(&full, scope.group) => full,
        Some(full) => {
            return Err(invalid(format!(
                "The scope '{full}' of resource '{name}' must lie within the scope of the deployment"
            )));
        }
    };
    let id = join_id(&holder, kind.name, &name.split('/').collect::<Vec<_>>())?;
    Ok(Declared { id, name, needs: Vec::new() })
}

/// `dependsOn` takes an id, an id from its namespace on, or a name.
fn position_of(resources: &[Declared], needed: &str) -> Result<usize, Fault> {
    let is_meant = |resource: &Declared| {
        [&resource.id, id::split(&resource.id).1, &resource.name]
            .iter()
            .any(|form| form.eq_ignore_ascii_case(needed))
    };
    resources
        .iter()
        .position(is_meant)
        .ok_or_else(|| invalid(format!("The resource '{needed}' is not defined in the template")))
}

fn refuse_cycles(resources: &[Declared]) -> Result<(), Fault> {
    let mut placed = vec![false; resources.len()];
    while let Some(next) = (0..resources.len())
        .find(|next| !placed[*next] && resources[*next].needs.iter().all(|needed| placed[*needed]))
    {
        placed[next] = true;
    }
    let stuck = resources.iter().zip(placed).find(|(_, placed)| !placed);
    stuck.map_or(Ok(()), |(resource, _)| {
        Err(invalid(format!("Circular dependency detected on resource: '{}'", resource.id)))
    })
}

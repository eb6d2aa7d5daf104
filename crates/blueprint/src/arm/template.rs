//! Resources, and the template that holds them.

use serde_json::{Map, Value as Json, json};
use touchpaper_cluster::{Api, CloudName};

use super::value::Collected;
use super::{Kind, Value, object};

/// Only [`Template::add`] issues one, so dangling references and cycles cannot be written.
#[derive(Clone, Debug)]
pub struct ResourceRef {
    pub(super) kind: Kind,
    pub(super) names: Vec<String>,
}

#[must_use]
pub struct Resource {
    identity: ResourceRef,
    fields: Vec<(String, Value)>,
    /// What must exist first, besides what the fields refer to.
    holder: Option<ResourceRef>,
}

impl Resource {
    pub fn new(kind: Kind, name: &str) -> Self {
        let identity = ResourceRef { kind, names: vec![name.to_owned()] };
        Self { identity, fields: Vec::new(), holder: None }
    }

    /// `names` has one entry for each level of `kind` below the parent.
    pub fn child(parent: &ResourceRef, kind: Kind, names: &[&str]) -> Self {
        let mut path = parent.names.clone();
        path.extend(names.iter().map(ToString::to_string));
        let identity = ResourceRef { kind, names: path };
        Self { identity, fields: Vec::new(), holder: Some(parent.clone()) }
    }

    /// A child of a resource that an earlier deployment may have made.
    pub fn below(parent: &str, kind: Kind, name: &str) -> Self {
        let identity = ResourceRef { kind, names: vec![parent.to_owned(), name.to_owned()] };
        Self { identity, fields: Vec::new(), holder: None }
    }

    pub fn after(self, other: Option<&ResourceRef>) -> Self {
        Self { holder: other.cloned(), ..self }
    }

    /// A resource, such as a role assignment, that applies to a top-level resource.
    pub fn extension(target: &ResourceRef, kind: Kind, name: &str) -> Self {
        let scope = format!("{}/{}", target.kind.name, target.names.join("/"));
        Self { holder: Some(target.clone()), ..Self::new(kind, name) }.with("scope", scope)
    }

    /// Sets a top-level field, such as `sku` or `properties`.
    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.fields.retain(|(known, _)| known != key);
        self.fields.push((key.to_owned(), value.into()));
        self
    }
}

#[derive(Default)]
pub struct Template {
    resources: Vec<Json>,
    outputs: Map<String, Json>,
    collected: Collected,
}

impl Template {
    pub fn new(cloud: CloudName) -> Self {
        Self { collected: Collected { cloud, ..Collected::default() }, ..Self::default() }
    }

    pub fn add(&mut self, resource: Resource) -> ResourceRef {
        let Resource { identity, fields, holder } = resource;
        self.collected.depends_on.clear();
        if let Some(holder) = &holder {
            self.collected.need(holder);
        }
        let head = object! {
            "type": identity.kind.name,
            "apiVersion": identity.kind.api_version(self.collected.cloud),
            "name": identity.names.join("/"),
        };
        let mut rendered = Map::new();
        for section in [head, Value::Object(fields)] {
            if let Some(Json::Object(section)) = section.render(&mut self.collected) {
                rendered.extend(section);
            }
        }
        if !self.collected.depends_on.is_empty() {
            rendered.insert("dependsOn".to_owned(), json!(self.collected.depends_on));
        }
        self.resources.push(rendered.into());
        identity
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty()
    }

    /// Outputs are readable in the deployment's history, so only what Azure assigns can be one.
    pub fn output(&mut self, name: &str, resource: &ResourceRef, path: &'static str) {
        self.add_output(name, &Value::Assigned(resource.clone(), path));
    }

    /// The same, of a resource of the user's.
    pub fn output_of_existing(&mut self, name: &str, kind: Kind, id: &str, path: &'static str) {
        self.add_output(name, &Value::Existing { kind, id: id.to_owned(), path });
    }

    /// The object id of a machine's system-assigned identity.
    pub fn output_principal(&mut self, name: &str, machine: &ResourceRef) {
        self.add_output(name, &Value::PrincipalOf(machine.clone()));
    }

    fn add_output(&mut self, name: &str, value: &Value) {
        let value = value.render(&mut self.collected);
        self.outputs.insert(name.to_owned(), json!({ "type": "string", "value": value }));
    }

    /// The template, and the values of its parameters.
    pub fn finish(self) -> (Json, Json) {
        let date = Api::Templates.version(self.collected.cloud).unwrap_or_default();
        let schema =
            format!("https://schema.management.azure.com/schemas/{date}/deploymentTemplate.json#");
        let secrets = self.collected.secrets;
        let declared: Json =
            secrets.iter().map(|(name, _)| (name, json!({ "type": "secureString" }))).collect();
        let mut template =
            json!({"$schema": schema, "contentVersion": "1.0.0.0", "parameters": declared});
        // The macro would copy them.
        template["resources"] = self.resources.into();
        template["outputs"] = self.outputs.into();
        (
            template,
            secrets.into_iter().map(|(name, text)| (name, json!({ "value": text }))).collect(),
        )
    }
}

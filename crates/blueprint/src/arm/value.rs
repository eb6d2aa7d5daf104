//! Values in a template. No variant accepts a raw expression.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::{Kind, ResourceRef, kind};

/// Has no `Debug`, because it may hold a secret.
#[derive(Clone)]
pub enum Value {
    /// Left out of the object or list that holds it.
    Absent,
    Bool(bool),
    Number(i64),
    /// A fraction, or null.
    Scalar(Json),
    Text(String),
    /// Travels as a `secureString` parameter, whose name starts with the label.
    Secret(&'static str, String),
    IdOf(ResourceRef),
    /// The id of something that is declared inside a resource, such as a subnet.
    PartOf(ResourceRef, &'static str, String),
    /// The same, from within that resource, which cannot depend on itself.
    OwnPart {
        kind: Kind,
        owner: String,
        collection: &'static str,
        name: String,
    },
    /// A property that Azure assigns, by its path below `properties`.
    Assigned(ResourceRef, &'static str),
    /// The same, of a resource that the template does not hold.
    Existing {
        kind: Kind,
        id: String,
        path: &'static str,
    },
    /// The object id of a resource's system-assigned identity.
    PrincipalOf(ResourceRef),
    /// The first key of the storage account with this id. Only for a protected property.
    StorageKey(String),
    /// The id of a built-in role, by its GUID.
    Role(&'static str),
    List(Vec<Value>),
    Object(Vec<(String, Value)>),
}

/// Builds a [`Value::Object`] from anything that converts to a [`Value`].
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::arm::Value::Object(vec![$(($key.to_owned(), $crate::arm::Value::from($value))),*])
    };
}
pub(crate) use object;

/// What rendering has come across.
#[derive(Default)]
pub(super) struct Collected {
    pub cloud: touchpaper_cluster::CloudName,
    pub depends_on: BTreeSet<String>,
    /// Parameter names and their values.
    pub secrets: Vec<(String, String)>,
}

impl Collected {
    pub fn need(&mut self, resource: &ResourceRef) -> String {
        let call = resource_id(resource.kind.name, &resource.names);
        self.depends_on.insert(format!("[{call}]"));
        call
    }

    fn parameter(&mut self, label: &str, secret: &str) -> String {
        let known =
            self.secrets.iter().find(|(name, text)| name.starts_with(label) && text == secret);
        if let Some((name, _)) = known {
            return name.clone();
        }
        let name = format!("{label}{}", self.secrets.len());
        self.secrets.push((name.clone(), secret.to_owned()));
        name
    }
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn list_if_any(items: impl IntoIterator<Item = impl Into<Self>>) -> Option<Self> {
        let items: Vec<_> = items.into_iter().map(Into::into).collect();
        (!items.is_empty()).then_some(Self::List(items))
    }

    /// Someone else's document, with `text` applied to each of its strings.
    pub fn json(document: &Json, text: &dyn Fn(String) -> Self) -> Self {
        match document {
            Json::String(string) => text(string.clone()),
            Json::Array(items) => Self::list(items.iter().map(|item| Self::json(item, text))),
            Json::Object(fields) => Self::Object(
                fields.iter().map(|(key, value)| (key.clone(), Self::json(value, text))).collect(),
            ),
            scalar => Self::Scalar(scalar.clone()),
        }
    }

    /// An object with the fields of both.
    pub fn and(mut self, other: Self) -> Self {
        if let (Self::Object(fields), Self::Object(more)) = (&mut self, other) {
            fields.extend(more);
        }
        self
    }

    /// As the body of a direct call, in which nothing is evaluated and secrets stand in full.
    /// What only a template can say is null.
    pub fn plain(&self) -> Json {
        self.plain_in("")
    }

    /// The same, for a value that points at other parts of the resource with this id.
    pub fn plain_in(&self, id: &str) -> Json {
        let present = |value: &Self| (!matches!(value, Self::Absent)).then(|| value.plain_in(id));
        match self {
            Self::OwnPart { collection, name, .. } => format!("{id}/{collection}/{name}").into(),
            Self::Bool(value) => (*value).into(),
            Self::Number(value) => (*value).into(),
            Self::Scalar(value) => value.clone(),
            Self::Text(text) | Self::Secret(_, text) => text.as_str().into(),
            Self::List(items) => items.iter().filter_map(present).collect(),
            Self::Object(fields) => {
                fields.iter().filter_map(|(key, value)| Some((key, present(value)?))).collect()
            }
            _ => Json::Null,
        }
    }

    /// `{"id": …}`, the way one resource points at another.
    pub fn link(id: impl Into<Self>) -> Self {
        object! { "id": id.into() }
    }

    /// `{"name": …, "properties": …}`, the way a resource declares a part of itself.
    pub fn part(name: &str, properties: Self) -> Self {
        object! { "name": name, "properties": properties }
    }

    pub(super) fn render(&self, collected: &mut Collected) -> Option<Json> {
        let expression = |call: String| Json::from(format!("[{call}]"));
        Some(match self {
            Self::Absent => return None,
            Self::Bool(value) => (*value).into(),
            Self::Number(value) => (*value).into(),
            Self::Scalar(value) => value.clone(),
            Self::Text(text) => literal(text).into(),
            Self::Secret(label, secret) => {
                expression(format!("parameters('{}')", collected.parameter(label, secret)))
            }
            Self::IdOf(resource) => expression(collected.need(resource)),
            Self::PartOf(resource, collection, name) => {
                collected.need(resource);
                let kind = format!("{}/{collection}", resource.kind.name);
                expression(resource_id(&kind, resource.names.iter().chain([name])))
            }
            Self::OwnPart { kind, owner, collection, name } => {
                expression(resource_id(&format!("{}/{collection}", kind.name), [owner, name]))
            }
            Self::Assigned(resource, path) => {
                let (id, version) =
                    (collected.need(resource), resource.kind.api_version(collected.cloud));
                expression(format!("reference({id}, '{version}').{path}"))
            }
            Self::Existing { kind, id, path } => {
                let (id, version) = (id.replace('\'', "''"), kind.api_version(collected.cloud));
                expression(format!("reference('{id}', '{version}').{path}"))
            }
            Self::PrincipalOf(resource) => {
                let (id, version) =
                    (collected.need(resource), resource.kind.api_version(collected.cloud));
                expression(format!("reference({id}, '{version}', 'Full').identity.principalId"))
            }
            Self::StorageKey(id) => {
                let (id, version) =
                    (id.replace('\'', "''"), kind::STORAGE_ACCOUNT.api_version(collected.cloud));
                expression(format!("listKeys('{id}', '{version}').keys[0].value"))
            }
            Self::Role(guid) => expression(format!(
                "subscriptionResourceId('Microsoft.Authorization/roleDefinitions', '{guid}')"
            )),
            Self::List(items) => items.iter().filter_map(|item| item.render(collected)).collect(),
            // ARM evaluates keys too.
            Self::Object(fields) => fields
                .iter()
                .filter_map(|(key, value)| Some((literal(key), value.render(collected)?)))
                .collect(),
        })
    }
}

/// ARM evaluates bracketed text unless its first bracket is doubled.
fn literal(text: &str) -> String {
    if text.starts_with('[') && text.ends_with(']') { format!("[{text}") } else { text.to_owned() }
}

fn resource_id<'a>(kind: &str, names: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.replace('\'', "''")).collect();
    format!("resourceId('{kind}', '{}')", names.join("', '"))
}

macro_rules! convert {
    ($($from:ty => $make:expr),* $(,)?) => {
        $(impl From<$from> for Value {
            fn from(value: $from) -> Self {
                $make(value)
            }
        })*
    };
}

convert! {
    bool => Self::Bool,
    i32 => |number| Self::Number(i64::from(number)),
    u16 => |number| Self::Number(i64::from(number)),
    u32 => |number| Self::Number(i64::from(number)),
    f64 => |number| Self::Scalar(Json::from(number)),
    String => Self::Text,
    &String => |text| Self::Text(String::clone(text)),
    &str => |text| Self::Text(String::from(text)),
    &ResourceRef => |resource| Self::IdOf(ResourceRef::clone(resource)),
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Self::list(items)
    }
}

impl From<&BTreeMap<String, String>> for Value {
    fn from(map: &BTreeMap<String, String>) -> Self {
        Self::Object(map.iter().map(|(key, text)| (key.clone(), text.into())).collect())
    }
}

//! A file as the user wrote it. Scalars stay text until a field's type says what they mean.

use std::cell::{Cell, OnceCell, RefCell};

use serde_json::{Number, Value as Json};

#[derive(Clone, Default)]
pub struct Node {
    pub value: Value,
    /// In a mapping, the line of the key. Absent for a value that came from a flag.
    pub line: Option<u64>,
    /// For a value translated from another tool's file, its place there.
    pub origin: Option<String>,
    pub(super) reading: Reading,
}

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Scalar(String, Style),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Scalar(text.to_owned(), Style::Quoted)
    }
}

impl From<Vec<Node>> for Value {
    fn from(items: Vec<Node>) -> Self {
        Self::List(items)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Unquoted, so it may be a number or a boolean.
    Bare,
    Quoted,
    /// A `|` block, whose lines are the file's own.
    Block,
}

/// What fields have learnt about a node while reading it.
#[derive(Clone, Default)]
pub(super) struct Reading {
    /// The right spelling of this node's key.
    pub key: Cell<Option<&'static str>>,
    /// This node's value in its right type and spelling.
    pub value: RefCell<Option<Json>>,
    /// The keys that were looked for in this mapping.
    pub asked: RefCell<Vec<&'static str>>,
    /// Entries that this mapping lacks.
    pub supplied: RefCell<Vec<(&'static str, Json)>>,
    /// Whether this reference stands where a secret belongs.
    pub is_secret: Cell<bool>,
    /// The text that this reference refers to.
    pub referred: OnceCell<Box<Node>>,
}

impl Node {
    pub fn new(value: Value, line: Option<u64>) -> Self {
        Self { value, line, origin: None, reading: Reading::default() }
    }

    pub fn bare(text: &str) -> Self {
        Self::new(Value::Scalar(text.to_owned(), Style::Bare), None)
    }

    pub fn mapping<'a>(entries: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, node)| (key.to_owned(), node));
        Self::new(Value::Map(entries.collect()), None)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text, _) => Some(text),
            _ => None,
        }
    }

    /// Null and empty text both mean that the user gave no value.
    pub fn is_blank(&self) -> bool {
        matches!(self.value, Value::Null) || self.text().is_some_and(|text| text.trim().is_empty())
    }

    pub fn entries(&self) -> &[(String, Self)] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(own, _)| same_key(own, key)).map(|(_, node)| node)
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        let Value::Map(entries) = &mut self.value else { return None };
        let position = entries.iter().position(|(own, _)| same_key(own, key))?;
        Some(entries.remove(position).1)
    }

    /// The bytes of text in this node and below it.
    pub fn bytes(&self) -> usize {
        match &self.value {
            Value::Null => 0,
            Value::Scalar(text, _) => text.len(),
            Value::List(items) => items.iter().map(Self::bytes).sum(),
            Value::Map(entries) => entries.iter().map(|(key, node)| key.len() + node.bytes()).sum(),
        }
    }

    /// Everything that the user wrote: what was read in its right spelling, the rest as it stands.
    pub fn to_json(&self) -> Json {
        if let Some(value) = self.reading.value.borrow().clone() {
            return value;
        }
        if let Some(referred) = self.reading.referred.get() {
            return referred.to_json();
        }
        match &self.value {
            Value::Null => Json::Null,
            Value::Scalar(text, Style::Bare) => untyped(text),
            Value::Scalar(text, _) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => entries
                .iter()
                .map(|(key, node)| (node.reading.key.get().unwrap_or(key), node.to_json()))
                .chain(self.reading.supplied.borrow().iter().cloned())
                .collect(),
        }
    }
}

pub(super) fn same_key(one: &str, other: &str) -> bool {
    // Every lookup would otherwise walk the whole padding of every key.
    one.len().abs_diff(other.len()) <= 64 && one.trim().eq_ignore_ascii_case(other.trim())
}

/// A bare word becomes a number or a boolean only if it would be written back the same way.
fn untyped(text: &str) -> Json {
    let number = text.parse::<Number>().ok().filter(|number| number.to_string() == text);
    number.map(Json::Number).or(text.parse().ok().map(Json::Bool)).unwrap_or_else(|| text.into())
}

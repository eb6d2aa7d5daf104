//! A cursor over a file's tree. It knows its place and line, matches keys in any letter case, and
//! reports what is wrong instead of stopping. Messages never quote a value: it may be a secret.

use serde_json::Value as Json;

use super::path::place_of;
use super::tree::{Node, Value};
use super::{Ask, Report, WHOLE_FILE};
use crate::{CloudName, Failure, limits};

/// A field that the file may or may not have. Reading an absent one gives `None` or nothing.
#[derive(Clone)]
pub struct Field<'a> {
    pub(super) node: Option<&'a Node>,
    pub(super) place: String,
    /// For an absent field, the line of the mapping that lacks it.
    pub(super) line: Option<u64>,
    pub(super) report: &'a Report,
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node, place: &str, report: &'a Report) -> Self {
        Self { node: Some(node), place: place.to_owned(), line: None, report }
    }

    pub(super) fn child(&self, node: Option<&'a Node>, place: String) -> Self {
        let place = node.and_then(|node| node.origin.clone()).unwrap_or(place);
        Self { node, place, line: node.map_or(self.line, |node| node.line), report: self.report }
    }

    /// This field's value, for a translated file. Problems with it are still reported here.
    pub fn carry(&self) -> Node {
        let node = self.node.filter(|node| !node.is_blank());
        self.translate(node.map_or(Value::Null, |node| node.value.clone()))
    }

    /// A value that stands for this field in a translated file.
    pub fn translate(&self, value: impl Into<Value>) -> Node {
        Node { origin: Some(self.place.clone()), ..Node::new(value.into(), self.line) }
    }

    /// Defaults and refusals follow from it.
    pub fn cloud(&self) -> CloudName {
        self.report.cloud.get()
    }

    pub fn set_cloud(&self, cloud: CloudName) {
        self.report.cloud.set(cloud);
    }

    pub fn place(&self) -> &str {
        &self.place
    }

    /// The field under `key`, which becomes a known key of this mapping.
    pub fn get(&self, key: &'static str) -> Self {
        self.note(Ask::Key(key));
        let found = self.mapping().and_then(|node| {
            node.reading.asked.borrow_mut().push(key);
            node.get(key)
        });
        if let Some(node) = found {
            node.reading.key.set(Some(key));
        }
        self.child(found, place_of(&self.place, key))
    }

    /// The field under `key`, in a mapping whose other keys are not to be reported as unknown.
    pub fn peek(&self, key: &str) -> Self {
        self.child(self.node.and_then(|node| node.get(key)), place_of(&self.place, key))
    }

    /// Whether this mapping has `key`, without making it a known key.
    pub fn has(&self, key: &'static str) -> bool {
        self.note(Ask::Has(key));
        self.node.is_some_and(|node| node.get(key).is_some())
    }

    /// A field that the file leaves out, at this place followed by `suffix`.
    pub fn absent(&self, suffix: &str) -> Self {
        self.child(None, format!("{}{suffix}", self.place))
    }

    /// Makes `keys` known, and leaves their values as written.
    pub fn allow(&self, keys: &[&'static str]) {
        for key in keys {
            self.get(key);
        }
    }

    /// The entries of a mapping whose keys are the user's own, such as tags.
    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        self.note(Ask::Entries);
        let entries = self.mapping().map(Node::entries).unwrap_or_default();
        let field = |key, node| self.child(Some(node), place_of(&self.place, key));
        entries.iter().map(|(key, node)| (key.as_str(), field(key, node))).collect()
    }

    /// Like `entries`, but more than `limit` are a problem.
    pub fn entries_up_to(&self, limit: usize, what: &str) -> Vec<(&'a str, Self)> {
        let entries = self.entries();
        if entries.len() > limit {
            self.too_many(limit, what);
            return Vec::new();
        }
        entries
    }

    pub fn items(&self) -> Vec<Self> {
        self.note(Ask::Items);
        match self.value().map(|node| &node.value) {
            None => {}
            Some(Value::List(items)) if items.len() > limits::LIST_ITEMS => {
                self.too_many(limits::LIST_ITEMS, "entries");
            }
            Some(Value::List(items)) => {
                let item = |(i, node)| self.child(Some(node), format!("{}[{i}]", self.place));
                return items.iter().enumerate().map(item).collect();
            }
            Some(_) => self.wrong_type("must be a list", "Start each entry with `- `."),
        }
        Vec::new()
    }

    /// Like `items`, but more than `limit` are a problem.
    pub fn items_up_to(&self, limit: usize, what: &str) -> Vec<Self> {
        let items = self.items();
        if items.len() > limit {
            self.too_many(limit, what);
            return Vec::new();
        }
        items
    }

    /// Whether the user gave a value. Null, `""`, `[]` and `{}` are none.
    pub fn is_set(&self) -> bool {
        self.node.is_some_and(|node| match &node.value {
            Value::List(items) => !items.is_empty(),
            Value::Map(entries) => !entries.is_empty(),
            _ => !node.is_blank(),
        })
    }

    /// Whether the value is the file's, and not the command line's.
    pub fn is_in_file(&self) -> bool {
        self.node.is_some_and(|node| node.line.is_some())
    }

    /// Whether the value was translated from another tool's file.
    pub fn is_translated(&self) -> bool {
        self.node.is_some_and(|node| node.origin.is_some())
    }

    /// Whether anything below this field has a value. Generated files hold mappings of `""`.
    pub fn has_content(&self) -> bool {
        fn any(node: &Node) -> bool {
            match &node.value {
                Value::List(items) => items.iter().any(any),
                // A missing space makes `key:value` a key with no value, which must not be dropped.
                Value::Map(entries) => {
                    entries.iter().any(|(key, node)| key.contains(':') || any(node))
                }
                _ => !node.is_blank(),
            }
        }
        self.node.is_some_and(any)
    }

    pub fn is_mapping(&self) -> bool {
        self.note(Ask::IsMapping);
        self.holds_mapping()
    }

    /// A reference is written as a mapping, but stands for text.
    fn holds_mapping(&self) -> bool {
        self.node.is_some_and(|node| matches!(node.value, Value::Map(_))) && !self.is_reference()
    }

    pub fn is_list(&self) -> bool {
        self.note(Ask::IsList);
        self.node.is_some_and(|node| matches!(node.value, Value::List(_)))
    }

    /// This field if it is set, and otherwise `other`.
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    /// Whether a problem has been reported that accounts for this field's lack of a value.
    pub fn has_problem(&self) -> bool {
        self.report.covers(&self.place)
    }

    /// Reports the field if it has no value.
    pub fn required(self, advice: &str) -> Self {
        if !self.is_set() && !self.report.covers(&self.place) {
            self.problem("is required", advice);
        }
        self
    }

    /// Records the value's right type and spelling, for `to_json`.
    pub fn rewrite(&self, value: impl Into<Json>) {
        if let Some(node) = self.node {
            node.reading.value.replace(Some(value.into()));
        }
    }

    /// Gives this mapping a value for `key`, for `to_json`.
    pub fn supply(&self, key: &'static str, value: impl Into<Json>) {
        if let Some(node) = self.node {
            node.reading.supplied.borrow_mut().push((key, value.into()));
        }
    }

    pub fn to_json(&self) -> Json {
        self.node.map_or(Json::Null, Node::to_json)
    }

    pub fn problem(&self, message: impl Into<String>, advice: impl Into<String>) {
        self.report.problem(self.here(message, advice));
    }

    pub fn warn(&self, message: impl Into<String>, advice: impl Into<String>) {
        self.report.warn(self.here(message, advice));
    }

    pub fn too_many(&self, limit: usize, what: &str) {
        self.problem(format!("has more than {limit} {what}"), format!("Keep at most {limit}."));
    }

    pub(super) fn wrong_type(&self, message: &str, advice: &str) {
        if self.is_reference() {
            self.refuse_unless_secret();
        } else if !self.report.covers(&self.place) {
            self.problem(message, advice);
        }
    }

    /// The node, unless it is blank. Where text does not belong, blank text is rewritten as null.
    pub(super) fn value(&self) -> Option<&'a Node> {
        let node = self.node?;
        if node.is_blank() {
            self.rewrite(Json::Null);
            return None;
        }
        Some(node)
    }

    fn mapping(&self) -> Option<&'a Node> {
        let node = self.value()?;
        if !self.holds_mapping() {
            self.wrong_type("must be a mapping", "Write `key: value` lines, indented under it.");
            return None;
        }
        Some(node)
    }

    fn here(&self, message: impl Into<String>, advice: impl Into<String>) -> Failure {
        let place = if self.place.is_empty() { WHOLE_FILE } else { &self.place };
        Failure { line: self.line, ..Failure::invalid(place, message, advice) }
    }
}

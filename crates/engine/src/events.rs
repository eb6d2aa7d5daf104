//! The bounded history that a record keeps for its users.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

pub const MAX_EVENTS: usize = 200;
const MAX_MESSAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Counts from 1 and never repeats, so a reader can tell what is new.
    pub sequence: u64,
    #[serde(with = "time::serde::rfc3339")]
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: OffsetDateTime,
    pub level: Level,
    pub step: Option<String>,
    pub message: String,
    /// Who asked for it. Null for what an operation or the upkeep reports.
    pub actor: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Events(VecDeque<Event>);

impl Events {
    pub fn add(&mut self, time: OffsetDateTime, level: Level, step: Option<&str>, message: &str) {
        let sequence = self.0.back().map_or(1, |last| last.sequence + 1);
        let step = step.map(str::to_owned);
        self.0.push_back(Event {
            sequence,
            time,
            level,
            step,
            message: shorten(message),
            actor: None,
        });
        if self.0.len() > MAX_EVENTS {
            self.0.pop_front();
        }
    }

    /// Adds what someone has asked for.
    pub fn add_request(&mut self, time: OffsetDateTime, actor: Option<&str>, message: &str) {
        self.add(time, Level::Info, None, message);
        if let Some(event) = self.0.back_mut() {
            event.actor = actor.map(str::to_owned);
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.0.iter()
    }
}

/// Keeps a record small whatever Azure or a cluster replies.
pub(crate) fn shorten(message: &str) -> String {
    let (kept, cut) = message.split_at(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    if cut.is_empty() { kept.to_owned() } else { format!("{kept}…") }
}

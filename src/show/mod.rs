//! What people read. Data goes to stdout; progress and warnings go to stderr.

mod changes;
mod cluster;
mod cost;
mod failure;

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::Mutex;

use serde_json::Value;
use touchpaper_cluster::Failure;
pub use touchpaper_operations::wording::{dollars, duration, rate, time, word};

pub use self::changes::changes;
pub use self::cluster::{cluster, took};
pub use self::cost::{added, estimate, price_note};
pub use self::failure::failure;
use crate::exit::{Exit, Result};

/// The first failure to write to stdout that has not been reported.
static UNWRITTEN: Mutex<Option<std::io::Error>> = Mutex::new(None);

pub fn data(text: impl Display) {
    verbatim(&format!("{}\n", text.to_string().trim_end()));
}

/// A file's text, in which even the last line break may count.
pub fn verbatim(text: &str) {
    note_write(std::io::stdout().write_all(text.as_bytes()));
}

/// Keeps how a write to stdout ended. A reader that has gone away, as `head` does, is no error.
pub fn note_write(written: std::io::Result<()>) {
    if let Err(error) = written.and_then(|()| std::io::stdout().flush())
        && error.kind() != ErrorKind::BrokenPipe
        && let Ok(mut unwritten) = UNWRITTEN.lock()
    {
        unwritten.get_or_insert(error);
    }
}

/// Fails if output has been lost. Every command is checked at its end; one that stays checks sooner.
pub fn check_output() -> Result {
    let Some(error) = UNWRITTEN.lock().ok().and_then(|mut unwritten| unwritten.take()) else {
        return Ok(());
    };
    let advice = "Check where stdout leads, and the free space there. Only the output is lost.";
    note(failure(&Failure::new("OutputLost", format!("Cannot write to stdout: {error}."), advice)));
    Err(Exit::Shown)
}

pub fn json(value: &Value) {
    data(format!("{value:#}"));
}

/// Data with others' words in it.
pub fn text(text: impl Display) {
    data(printable(text));
}

pub fn note(text: impl Display) {
    drop(writeln!(std::io::stderr(), "{}", printable(text).trim_end()));
}

/// A control character from a file, a log or a server could drive the terminal.
pub fn printable(text: impl Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && c != '\n', " ")
}

/// Pads every column but the last.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn owner(owner: Option<&touchpaper_engine::Owner>) -> String {
    owner.map_or("-", touchpaper_engine::Owner::label).to_owned()
}

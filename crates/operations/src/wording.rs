//! Names, spans, times and amounts as people read them, on the fleet page and in the terminal.

use time::macros::format_description;
use time::{Duration, OffsetDateTime};

const UNKNOWN: &str = "unknown";

/// A name as the API spells it.
pub fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

pub fn duration(span: Duration) -> String {
    match span.whole_seconds().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..172_800 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => match (seconds + 1800) / 3600 {
            hours if hours % 24 == 0 => format!("{}d", hours / 24),
            hours => format!("{}d{:02}h", hours / 24, hours % 24),
        },
    }
}

pub fn time(time: OffsetDateTime) -> String {
    time.to_utc()
        .format(format_description!("[year]-[month]-[day] [hour]:[minute]:[second]Z"))
        .unwrap_or_default()
}

pub fn dollars(amount: Option<f64>) -> String {
    amount.map_or(UNKNOWN.to_owned(), |it| format!("${:.2}", it + 0.0))
}

/// For an hour, in which a tenth of a cent counts.
pub fn rate(amount: Option<f64>) -> String {
    amount.map_or(UNKNOWN.to_owned(), |it| format!("${:.3}", it + 0.0))
}

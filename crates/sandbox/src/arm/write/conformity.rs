//! Holds a request's body to its type's shape, and words a mismatch as its provider does.

use serde_json::{Map, Value};

use crate::arm::catalog::Entry;
use crate::arm::shape::Mismatch;
use crate::arm::{Fault, Kind, Place};

/// Holds a body to its shape, and returns the ids that it refers to.
pub(super) fn conform(entry: &Entry, body: &mut Value) -> Result<Vec<String>, Fault> {
    let (envelope, mut targets) = (take_envelope(entry.kind, body)?, Vec::new());
    entry.shape.conform(body, &mut targets).map_err(|mismatch| misshapen(entry.kind, &mismatch))?;
    for (key, value) in envelope {
        body[key] = value;
    }
    Ok(targets)
}

/// Takes out what Resource Manager reads itself, and returns the part of it that is kept.
pub(super) fn take_envelope(kind: &Kind, body: &mut Value) -> Result<Map<String, Value>, Fault> {
    let body =
        body.as_object_mut().ok_or_else(|| Fault::content("the body must be a JSON object"))?;
    let tracked = matches!(kind.place, Place::Regional | Place::Global);
    let mut kept = Map::new();
    for key in ["id", "name", "type", "location", "tags"] {
        let value = body.shift_remove(key).filter(|value| !value.is_null());
        if tracked && matches!(key, "location" | "tags") {
            kept.extend(value.map(|value| (key.to_owned(), value)));
        }
    }
    Ok(kept)
}

pub(super) fn misshapen(kind: &Kind, mismatch: &Mismatch) -> Fault {
    let (Mismatch::Unknown(path) | Mismatch::Missing(path) | Mismatch::WrongValue(path)) = mismatch;
    let member = path.rsplit('.').next().unwrap_or_default();
    let message = match mismatch {
        Mismatch::Unknown(_) => format!(
            "Could not find member '{member}' on object of type '{}'. Path '{path}'.",
            kind.name
        ),
        Mismatch::Missing(_) => {
            format!("Required parameter '{member}' is missing (null). Path '{path}'.")
        }
        Mismatch::WrongValue(_) => {
            format!("The value of parameter '{member}' is invalid. Path '{path}'.")
        }
    };
    match (kind.name.split('/').next(), mismatch) {
        (Some("Microsoft.Compute"), Mismatch::Unknown(_)) => {
            Fault::bad("BadRequest", message).target(path)
        }
        (Some("Microsoft.Compute"), _) => Fault::bad("InvalidParameter", message).target(path),
        _ => Fault::content(message.trim_end_matches('.')).target(path),
    }
}

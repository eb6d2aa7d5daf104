//! `Microsoft.Compute`. A scale set's instance is stored in the same form as a single machine.

mod attachments;
mod changes;
pub mod diagnostics;
pub mod disk;
pub mod extension;
pub mod gallery;
mod hardware;
mod image;
pub mod instance;
pub mod instance_network;
pub mod machine;
pub mod offers;
mod os_profile;
pub mod placement;
pub mod power;
mod profile;
pub mod run_command;
pub mod scale_set;
mod security;
pub mod shapes;
pub mod status;
mod storage;

use serde_json::Value;

use super::rules::is_usual_name;
use crate::arm::{Fault, Kind, Write};
use crate::wire::Json;

pub const MACHINES: &str = "Microsoft.Compute/virtualMachines";
pub const SCALE_SETS: &str = "Microsoft.Compute/virtualMachineScaleSets";
pub const INSTANCES: &str = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines";

pub const VERSIONS: &[&str] = &[
    "2024-03-01",
    "2026-03-01",
    "2024-11-01",
    "2024-07-01",
    "2023-09-01",
    "2022-03-01",
    "2020-06-01",
];

const COMPUTE: Kind =
    Kind { versions: VERSIONS, check_name: |name| check_name(name, 80), ..Kind::PLAIN };

fn check_name(name: &str, longest: usize) -> Result<(), Fault> {
    if is_usual_name(name, longest) {
        return Ok(());
    }
    Err(invalid(
        "name",
        format!(
            "The entity name '{name}' is invalid according to its validation rule: ^[^_\\W][\\w-._]{{0,{}}}(?<![-.])$.",
            longest - 1
        ),
    ))
}

pub fn invalid(target: &str, message: impl Into<String>) -> Fault {
    Fault::bad("InvalidParameter", message).target(target)
}

fn not_allowed(message: impl Into<String>) -> Fault {
    Fault::conflict("OperationNotAllowed", message)
}

fn unchangeable(target: &str) -> Fault {
    Fault::conflict(
        "PropertyChangeNotAllowed",
        format!("Changing property '{target}' is not allowed."),
    )
    .target(target)
}

/// Refuses a change to any of these properties, each with the name that Azure gives it.
fn check_unchanged(write: &Write, fixed: &[(&str, &str)]) -> Result<(), Fault> {
    let Some(old) = &write.old else { return Ok(()) };
    let same = |before: &Value, after: &Value| match (before.as_str(), after.as_str()) {
        (Some(before), Some(after)) if before.starts_with("/subscriptions/") => {
            before.eq_ignore_ascii_case(after)
        }
        _ => before == after,
    };
    let changed =
        fixed.iter().find(|(pointer, _)| !same(old.body.at(pointer), write.body.at(pointer)));
    changed.map_or(Ok(()), |(_, target)| Err(unchangeable(target)))
}

/// Keeps what a write leaves out, as one must whose sender could never read it.
fn keep(old: &Value, new: &mut Value, pointer: &str) {
    let (holder, key) = pointer.rsplit_once('/').unwrap_or_default();
    if let Some(holder) =
        new.pointer_mut(holder).filter(|holder| holder[key].is_null() && old.has(pointer))
    {
        holder[key] = old.at(pointer).clone();
    }
}

//! What a user asks for: file formats, defaults, validation and names. No I/O.
//!
//! [`read`] is the way in. `input` turns bytes into fields, `values` parses what every
//! distribution shares, and each distribution's module reads its own fields into a [`Cluster`].

mod allowances;
mod choice;
mod counts;
pub mod dcos;
mod document;
mod envelope;
mod failure;
mod input;
mod installed;
pub mod kubernetes;
pub mod limits;
pub mod machines;
mod model;
mod new_values;
pub mod openshift;
mod output;
pub mod pool;
mod reference;
mod schedule;
mod schema;
mod secrets;
mod service_limits;
mod source;
#[cfg(test)]
mod tests;
mod values;
mod wait;

pub use allowances::Allowances;
pub use choice::Choice;
pub use document::{Document, read};
pub use failure::Failure;
pub use installed::Installed;
pub use model::{Cluster, Distribution};
pub use output::{Difference, SECRET, differences};
pub use reference::{Origin, Reference, VaultSecret};
pub use schedule::{Power, Schedule};
pub use schema::schema;
pub use secrets::Secrets;
pub use service_limits::{Cap, ServiceLimits, limit_exceeded};
pub use source::Overrides;
pub use touchpaper_cloud::{Ability, Api, Authority, Cloud, CloudName};
pub use values::duration::{parse_duration, within as parse_duration_within};
pub use values::instant::parse_instant;
pub use values::names::{check_name, guid as parse_guid};
pub use wait::Wait;

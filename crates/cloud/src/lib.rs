//! Each of Azure's clouds, as data. Other code asks what a cloud has, and never which one it is.

mod ability;
mod api;
mod endpoints;
mod profile;

pub use ability::Ability;
pub use api::Api;
pub use endpoints::{Authority, Cloud};
pub use profile::{CloudName, Hosts, Profile};

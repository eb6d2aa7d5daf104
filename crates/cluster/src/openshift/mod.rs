//! OpenShift: an install-config and the envelope around it.

mod abilities;
mod capabilities;
mod credentials;
mod data_disks;
mod file;
pub(crate) mod hive;
mod install_config;
mod installer;
mod machine;
mod mirrors;
mod misplaced;
mod model;
mod networking;
mod ovn;
mod platform;
mod pools;
mod previews;
mod proxy;
mod references;
mod release;
mod security;
mod trust;
mod write;
pub mod zone_tags;

pub(crate) use file::{FORMAT, missing};
pub use model::*;
pub(crate) use release::release_version;
pub(crate) use write::write;

//! Kubernetes: the cluster file's own keys, and aks-engine's apimodel.

mod abilities;
mod access;
mod apimodel;
mod autoscale;
mod cloud_provider;
mod extras;
mod file;
mod flags;
mod groups;
mod labels;
mod model;
mod outside;
mod pods;
mod room;
mod stored;
mod sysctls;
mod trust;
mod version;
mod write;

pub(crate) use apimodel::IMPORT;
pub(crate) use file::FORMAT;
pub use model::*;
pub(crate) use write::write;

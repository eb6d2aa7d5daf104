//! Machines and networks that a cluster file describes itself, and their readers.

mod access;
mod additions;
mod disks;
mod found;
mod image;
mod machine;
mod model;
mod network;
pub(crate) mod write;

pub(crate) use access::{read_keys, read_service_principal, read_ssh, read_user};
pub(crate) use disks::DATA_DISK_KINDS;
pub(crate) use disks::gigabytes;
pub(crate) use found::Found;
pub(crate) use image::parse as parse_image;
pub(crate) use machine::{Defaults, read_machine, read_size, read_zones};
pub use model::*;
pub(crate) use network::allowed_addresses;
pub(crate) use network::{read_network, read_ranges};

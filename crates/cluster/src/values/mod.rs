//! Values that every distribution has. Each parser gives the right spelling, or a problem.

pub mod client_certificate;
pub mod cloud;
pub mod duration;
pub mod instant;
pub mod names;
pub mod network;
pub mod pem;
pub mod resource_id;
pub mod size;
pub mod ssh;
pub mod tags;

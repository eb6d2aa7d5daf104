//! Azure Resource Manager and its resource providers.

mod access;
mod catalog;
mod cloud;
mod delete;
mod deployments;
mod dns;
mod etags;
mod fault;
mod groups;
pub mod id;
mod identities;
mod kind;
mod locks;
mod operations;
mod paging;
pub mod providers;
mod references;
pub mod regions;
mod resources;
mod router;
pub mod shape;
pub(crate) mod stamp;
mod storage;
mod storage_key;
mod subscriptions;
mod tags;
#[cfg(test)]
mod tests;
mod throttle;
mod trouble;
mod write;

use time::OffsetDateTime;

pub use self::access::role_id;
pub use self::catalog::{Accepted, accepted};
pub use self::cloud::{Cloud, GROUPS, Resource};
pub use self::fault::Fault;
pub use self::kind::{Call, Job, Kind, Place, Planned, Progress, Reply, Route, Verb, Write};
pub use self::paging::page;
pub use self::router::handle;
pub use self::throttle::Calls;
pub use self::trouble::{Failure, Lasting, Moment, Policy, Rule};
use crate::world::World;

pub fn next_event(world: &World) -> Option<OffsetDateTime> {
    let cloud = &world.cloud;
    [cloud.operations.next_event(world.now), cloud.deployments.next_event(world.now)]
        .into_iter()
        .flatten()
        .min()
}

/// Does all that is due, and tells whether anything was.
pub fn advance(world: &mut World) -> bool {
    let mut moved = false;
    while operations::advance(world) | deployments::advance(world) {
        moved = true;
    }
    moved
}

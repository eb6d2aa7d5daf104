//! What Resource Manager and its providers do differently on Azure Stack Hub.
//!
//! A stamp's write passes the public cloud's rules too. Whatever no source confirms of a stamp is
//! refused, in Azure's manner where a stamp's own words are not known.

mod balancers;
pub mod compute;
mod extensions;
pub mod marketplace;
mod network;
mod replies;
mod services;
mod shapes;
pub mod templates;
pub mod types;

pub use self::replies::reworded;
pub use self::services::{has_role, principal_named, stand_in};
use super::providers::compute::{MACHINES, SCALE_SETS, disk, extension, gallery};
use super::providers::network::{
    BALANCERS, INTERFACES, NAT_RULES, NETWORKS, POOLS, PUBLIC_IPS, SUBNETS,
};
use super::providers::rules::{items_mut, remove};
use super::providers::vault::VAULTS;
use super::storage::ACCOUNTS;
use super::{Call, Fault, Kind, Route, Write, access, dns, id};
use crate::Stamp;
use crate::world::World;

/// They come before the public cloud's.
pub const ROUTES: &[Route] = &[
    compute::SIZES,
    marketplace::VERSIONS,
    marketplace::VERSION,
    extensions::TYPES,
    extensions::VERSIONS,
];

/// The stamp that a write is sent to, or that the sandbox's own write lands on.
pub fn of_write(world: &World, write: &Write) -> Option<Stamp> {
    match &write.caller {
        Some(caller) => caller.stamp.clone(),
        None => world.cloud.stamp_holding(&write.id).cloned(),
    }
}

/// Keeps each cloud's groups from the other's callers, and checks what no provider will.
pub fn admit(world: &World, call: &Call) -> Result<(), Fault> {
    let (group, rest) = (id::group_id(call.path), id::split(call.path).1);
    // The PUT of a group goes on, to be told that its name is in use elsewhere.
    let makes_group = call.request.method() == http::Method::PUT && group == call.path;
    if !makes_group && world.cloud.is_hidden_from(call.caller, call.path) {
        let message = format!("Resource group '{}' could not be found.", id::group(call.path));
        return Err(Fault::new(404, "ResourceGroupNotFound", message));
    }
    if call.caller.stamp.is_none() {
        return Ok(());
    }
    if call.query("forceDeletion") == "true" || !call.query("forceDeletionTypes").is_empty() {
        return Err(Fault::bad("BadRequest", "Forced deletion is not supported."));
    }
    let (kind, lower) = (id::kind(call.path), id::key(rest));
    if group.is_empty() && lower == "microsoft.authorization/permissions" {
        return Err(types::unknown(&kind, &call.query("api-version")));
    }
    match lower.split('/').collect::<Vec<_>>()[..] {
        [""] => types::check_own(&call.query("api-version")),
        [_] | [_, "register"] => {
            types::check_own(&call.query("api-version"))?;
            types::require_namespace(world, id::namespace(call.path)).map(drop)
        }
        _ => Ok(()),
    }
}

/// At a stamp's versions a pool can be read alone, and written only with its balancer.
pub fn allow_method(call: &Call, kind: &Kind) -> Result<(), Fault> {
    let method = call.request.method();
    if kind.name != POOLS || method.is_safe() {
        return Ok(());
    }
    Err(read_only_pool(method.as_str()))
}

fn read_only_pool(method: &str) -> Fault {
    let message =
        format!("The http method '{method}' is not supported for a resource of type '{POOLS}'.");
    Fault::new(405, "HttpMethodIsNotSupported", message)
}

/// Runs before the provider's own check.
pub fn check(world: &World, stamp: &Stamp, kind: &Kind, write: &mut Write) -> Result<(), Fault> {
    // Only the sandbox itself gets this far with a type that a stamp lacks.
    if !types::has(kind.name) {
        return Err(types::unknown(kind.name, types::version_for(&write.id)));
    }
    match kind.name {
        MACHINES => {
            compute::check_profile(world, write, "/properties")?;
            balancers::check_machine(&world.cloud, write)
        }
        SCALE_SETS => {
            compute::check_profile(world, write, "/properties/virtualMachineProfile")?;
            extensions::check_model(world, write)?;
            balancers::check_scale_set(&world.cloud, write)
        }
        disk::DISKS => compute::check_disk_size("disk", &write.body["properties"]),
        gallery::MANAGED_IMAGES => compute::check_image(stamp, write),
        name if name == extension::ON_MACHINE.name => extensions::check(world, &write.body),
        NETWORKS => network::check_prefixes(write),
        PUBLIC_IPS => network::settle_sku(write),
        INTERFACES => {
            network::check_interface(&write.id, &write.body)?;
            balancers::check_interface(&world.cloud, write)
        }
        BALANCERS => {
            network::settle_sku(write)?;
            balancers::check(&world.cloud, write)
        }
        POOLS if write.caller.is_some() && !write.embedded => Err(read_only_pool("PUT")),
        NAT_RULES => balancers::check_nat_rule(&world.cloud, write),
        dns::ZONES => services::check_zone(&world.cloud, stamp, write),
        ACCOUNTS => services::check_account(write),
        access::ASSIGNMENTS => services::check_assignment(world, stamp, write),
        _ => Ok(()),
    }
}

/// Takes back the defaults that a provider has filled in and that a stamp's API lacks, so that
/// what a GET shows can be sent again.
pub fn complete(stamp: &Stamp, kind: &Kind, write: &mut Write) {
    let newer: &[&str] = match kind.name {
        MACHINES => &["/properties/timeCreated", "/properties/storageProfile/osDisk/deleteOption"],
        SCALE_SETS => &["/properties/orchestrationMode"],
        NETWORKS => &["/properties/enableDdosProtection"],
        SUBNETS => &[
            "/properties/delegations",
            "/properties/privateEndpointNetworkPolicies",
            "/properties/privateLinkServiceNetworkPolicies",
        ],
        PUBLIC_IPS => &["/sku/tier", "/properties/ipTags"],
        BALANCERS => &["/sku/tier"],
        INTERFACES => &["/properties/enableIPForwarding"],
        VAULTS => &[
            "/properties/enableSoftDelete",
            "/properties/enablePurgeProtection",
            "/properties/enableRbacAuthorization",
        ],
        _ => &[],
    };
    newer.iter().for_each(|pointer| remove(&mut write.body, pointer));
    let mut remove_in = |list: &str, pointer: &str| {
        let items = items_mut(&mut write.body, list);
        items.iter_mut().for_each(|item| remove(item, pointer));
    };
    remove_in("/properties/storageProfile/dataDisks", "/deleteOption");
    remove_in("/properties/frontendIPConfigurations", "/properties/privateIPAddressVersion");
    services::name_hosts(stamp, kind, write);
}

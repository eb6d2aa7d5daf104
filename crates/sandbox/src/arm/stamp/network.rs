//! A stamp's networks, interfaces and public addresses.

use serde_json::{Value, json};

use crate::arm::providers::rules::{Read, ensure, set_default};
use crate::arm::{Fault, Write};
use crate::wire::Json;

pub const SKU: &str = "/sku/name";

/// A subnet must lie within its network, so only the network's prefixes can be of IPv6.
pub fn check_prefixes(write: &Write) -> Result<(), Fault> {
    let prefixes = write.body.texts("/properties/addressSpace/addressPrefixes");
    ensure!(
        !prefixes.iter().any(|prefix| prefix.contains(':')),
        "IPv6NotSupported",
        "Virtual network {} has an IPv6 address prefix, which is not supported.",
        write.id
    );
    Ok(())
}

/// An address or a balancer that names no SKU is Basic, and keeps the SKU that it was made with.
pub fn settle_sku(write: &mut Write) -> Result<(), Fault> {
    set_default(&mut write.body, "sku", json!({}));
    set_default(&mut write.body["sku"], "name", "Basic");
    ensure!(
        write.old.as_ref().is_none_or(|old| old.body.is(SKU, write.body.text(SKU))),
        "SkuCannotBeChangedOnUpdate",
        "The sku of {} cannot be changed to {}.",
        write.id,
        write.body.text(SKU)
    );
    Ok(())
}

/// `nic` is an interface, or a scale set's description of one.
pub fn check_interface(owner: &str, nic: &Value) -> Result<(), Fault> {
    ensure!(
        !nic.is_true("/properties/enableAcceleratedNetworking"),
        "AcceleratedNetworkingNotSupported",
        "Accelerated networking is not supported for {owner}."
    );
    Ok(())
}

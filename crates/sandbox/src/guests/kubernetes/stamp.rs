//! What a node must be told on a stamp of Azure Stack Hub, which has no instance metadata that it
//! can rely on, and hosts that no program knows or trusts.

use serde_json::Value;

use super::identity::AZURE_JSON;
use super::orders::Orders;
use super::provision::Obstacle;
use crate::signin::Audience;
use crate::wire::Json;
use crate::world::World;

pub(super) const ENVIRONMENT: &str = "/etc/kubernetes/azurestackcloud.json";

/// A real node would join, and its Azure clients would then fail. Here its boot does, and says why.
pub(super) fn check_node(world: &World, machine: &str, orders: &Orders) -> Result<(), Obstacle> {
    let Some(stamp) = world.stamp_of(world.cloud.region(machine)) else { return Ok(()) };
    let environment: Value = serde_json::from_str(orders.staged(ENVIRONMENT)).unwrap_or_default();
    let leads_to =
        |key, host: &str| environment.text(key).trim_end_matches('/') == format!("https://{host}");
    let faults = [
        (
            orders.setting("no-metadata") != "true",
            "Azure's instance metadata gave no computer name",
        ),
        (
            orders.setting("agent-authorities") != "true",
            "x509: certificate signed by unknown authority",
        ),
        (orders.staged(AZURE_JSON).is_empty(), "the node manager has no azure.json"),
        (
            !leads_to("/resourceManagerEndpoint", &stamp.arm_host),
            "the environment names another ARM",
        ),
        (
            !leads_to("/activeDirectoryEndpoint", &stamp.login_host()),
            "the environment names another authority",
        ),
        (
            stamp.audience(Audience::Arm).as_deref() != Some(environment.text("/tokenAudience")),
            "the environment names another audience",
        ),
    ];
    match faults.into_iter().find(|(is_so, _)| *is_so) {
        Some((_, fault)) => Err(Obstacle::fatal(format!("Failed: {fault}"))),
        None => Ok(()),
    }
}

//! What a node must be told on a stamp of Azure Stack Hub, which has no instance metadata that it
//! can rely on, and hosts that no program knows or trusts.

use serde_json::Value;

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
        (!names_itself(world, machine, orders), "the kubelet's provider id is not its machine's"),
    ];
    let members_faults = [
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
    let members_faults = members_faults.into_iter().filter(|_| orders.is_for_control_plane());
    match faults.into_iter().chain(members_faults).find(|(is_so, _)| *is_so) {
        Some((_, fault)) => Err(Obstacle::fatal(format!("Failed: {fault}"))),
        None => Ok(()),
    }
}

/// No node manager gives a node its provider id there. systemd puts the host's name for `%H`.
fn names_itself(world: &World, machine: &str, orders: &Orders) -> bool {
    let body = world.cloud.get(machine).map(|it| &it.body);
    let host = body.map_or("", |it| it.text("/properties/osProfile/computerName"));
    let unit = orders.file("/etc/systemd/system/kubelet.service.d/10-kubeadm.conf");
    let given = unit.split_whitespace().find_map(|it| it.strip_prefix("--provider-id=azure://"));
    given.is_some_and(|id| id.replace("%H", host).eq_ignore_ascii_case(machine))
}

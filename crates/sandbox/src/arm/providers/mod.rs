//! The resource providers: networks, machines, containers and vaults.
//!
//! They refuse what Azure refuses. A code and its message are Azure's where a recording or a public
//! report shows them, and in Azure's manner elsewhere.

pub(crate) mod catalogue;
pub(super) mod compute;
mod container;
pub(super) mod network;
mod quota;
pub(super) mod rules;
mod terms;
pub(super) mod vault;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::compute::diagnostics::{fetch_serial_log, serves_serial_logs};
pub use self::compute::power::Running;
pub use self::compute::{INSTANCES, MACHINES, SCALE_SETS};
pub use self::rules::is_reserved;
pub use self::terms::accept_terms;
use super::{Kind, Route, id};
use crate::table::Tables;

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    quota: quota::Ledger,
    public_ips: network::public_ip::Register,
    restrictions: compute::offers::Restrictions,
    serial_logs: compute::diagnostics::Links,
    terms: terms::Accepted,
    deleted_vaults: vault::Deleted,
}

impl State {
    pub(super) fn tables(&mut self) -> Tables<'_> {
        vec![
            ("quota charges", &mut self.quota.charges),
            ("serial log links", &mut self.serial_logs),
            ("deleted vaults", &mut self.deleted_vaults),
        ]
    }
}

pub const KINDS: &[&Kind] = &[
    &network::virtual_network::NETWORK,
    &network::virtual_network::SUBNET,
    &network::security::GROUP,
    &network::security::RULE,
    &network::routing::TABLE,
    &network::routing::ROUTE,
    &network::routing::NAT_GATEWAY,
    &network::public_ip::PUBLIC_IP,
    &network::balancer::BALANCER,
    &network::balancer::POOL,
    &network::balancer::NAT_RULE,
    &network::interface::INTERFACE,
    &compute::machine::MACHINE,
    &compute::extension::ON_MACHINE,
    &compute::extension::ON_INSTANCE,
    &compute::run_command::ON_MACHINE,
    &compute::run_command::ON_INSTANCE,
    &compute::scale_set::SCALE_SET,
    &compute::instance::INSTANCE,
    &compute::disk::DISK,
    &compute::disk::SNAPSHOT,
    &compute::disk::ENCRYPTION_SET,
    &compute::gallery::GALLERY,
    &compute::gallery::DEFINITION,
    &compute::gallery::VERSION,
    &compute::gallery::MANAGED_IMAGE,
    &compute::placement::AVAILABILITY_SET,
    &compute::placement::PROXIMITY_GROUP,
    &container::GROUP,
    &vault::VAULT,
    &vault::KEY,
];

pub const ROUTES: &[Route] = &[
    quota::COMPUTE_USAGES,
    quota::NETWORK_USAGES,
    network::virtual_network::CHECK_ADDRESS,
    network::public_ip::CHECK_NAME,
    compute::extension::IMAGE_VERSIONS,
    compute::offers::SKUS,
    compute::offers::IMAGE_VERSIONS,
    compute::offers::IMAGE_VERSION,
    compute::offers::COMMUNITY_IMAGE,
    compute::offers::COMMUNITY_VERSIONS,
    compute::offers::COMMUNITY_VERSION,
    compute::status::route("Microsoft.Compute/virtualMachines/*/instanceView"),
    compute::status::route(
        "Microsoft.Compute/virtualMachineScaleSets/*/virtualMachines/*/instanceView",
    ),
    compute::status::OF_SCALE_SET,
    compute::diagnostics::route("Microsoft.Compute/virtualMachines/*/retrieveBootDiagnosticsData"),
    compute::diagnostics::route(
        "Microsoft.Compute/virtualMachineScaleSets/*/virtualMachines/*/retrieveBootDiagnosticsData",
    ),
    compute::run_command::route("Microsoft.Compute/virtualMachines/*/runCommand"),
    compute::run_command::route(
        "Microsoft.Compute/virtualMachineScaleSets/*/virtualMachines/*/runCommand",
    ),
    compute::power::route("Microsoft.Compute/virtualMachines/*/start"),
    compute::power::route("Microsoft.Compute/virtualMachines/*/restart"),
    compute::power::route("Microsoft.Compute/virtualMachines/*/powerOff"),
    compute::power::route("Microsoft.Compute/virtualMachines/*/deallocate"),
    compute::power::route("Microsoft.Compute/virtualMachineScaleSets/*/virtualMachines/*/start"),
    compute::power::route("Microsoft.Compute/virtualMachineScaleSets/*/virtualMachines/*/restart"),
    compute::power::route("Microsoft.Compute/virtualMachineScaleSets/*/virtualMachines/*/powerOff"),
    compute::power::route(
        "Microsoft.Compute/virtualMachineScaleSets/*/virtualMachines/*/deallocate",
    ),
    compute::instance::REIMAGE,
    compute::scale_set::action("Microsoft.Compute/virtualMachineScaleSets/*/start"),
    compute::scale_set::action("Microsoft.Compute/virtualMachineScaleSets/*/restart"),
    compute::scale_set::action("Microsoft.Compute/virtualMachineScaleSets/*/powerOff"),
    compute::scale_set::action("Microsoft.Compute/virtualMachineScaleSets/*/deallocate"),
    compute::scale_set::action("Microsoft.Compute/virtualMachineScaleSets/*/delete"),
    compute::scale_set::action("Microsoft.Compute/virtualMachineScaleSets/*/reimage"),
    compute::scale_set::action("Microsoft.Compute/virtualMachineScaleSets/*/manualupgrade"),
    compute::instance_network::list(
        "Microsoft.Compute/virtualMachineScaleSets/*/networkInterfaces",
    ),
    compute::instance_network::list(
        "Microsoft.Compute/virtualMachineScaleSets/*/publicIPAddresses",
    ),
    compute::instance_network::list(
        "Microsoft.Compute/virtualMachineScaleSets/*/virtualMachines/*/networkInterfaces",
    ),
    container::LOGS,
    terms::route("GET"),
    terms::route("PUT"),
    vault::DELETED,
    vault::PURGE,
];

/// A body for a resource that a user's file says exists, and says nothing more about.
pub fn stand_in(kind: &str, region: &str) -> Option<Value> {
    let mut body = match id::key(kind).split_once('/')?.1 {
        "networksecuritygroups"
        | "routetables"
        | "galleries"
        | "proximityplacementgroups"
        | "vaults/keys" => json!({"properties": {}}),
        "loadbalancers/backendaddresspools" => return Some(json!({})),
        "natgateways" | "loadbalancers" => json!({"sku": {"name": "Standard"}}),
        "publicipaddresses" => {
            json!({"sku": {"name": "Standard"}, "properties": {"publicIPAllocationMethod": "Static"}})
        }
        "availabilitysets" => {
            json!({"sku": {"name": "Aligned"}, "properties": {"platformFaultDomainCount": 2}})
        }
        "diskencryptionsets" => json!({
            "identity": {"type": "SystemAssigned"},
            "properties": {"activeKey": {"keyUrl": "https://stand-in.vault.azure.net/keys/disks/1"}},
        }),
        "images" => {
            json!({"properties": {"storageProfile": {"osDisk": {"osType": "Linux", "osState": "Generalized"}}}})
        }
        "galleries/images" => json!({"properties": {
            "osType": "Linux",
            "osState": "Generalized",
            "identifier": {"publisher": "stand-in", "offer": "stand-in", "sku": "stand-in"},
        }}),
        "galleries/images/versions" => json!({"properties": {"storageProfile": {}}}),
        "vaults" => json!({"properties": {
            "tenantId": uuid::Uuid::nil().to_string(),
            "sku": {"family": "A", "name": "standard"},
            "enableRbacAuthorization": true,
            "enabledForDeployment": true,
            "enablePurgeProtection": true,
        }}),
        _ => return None,
    };
    body["location"] = json!(region);
    Some(body)
}

//! What a stamp's Basic and Standard load balancers each lack, and who may stand behind them.

use serde_json::Value;

use super::network::SKU;
use crate::arm::providers::network::INTERFACES;
use crate::arm::providers::network::balancer::FRONTENDS;
use crate::arm::providers::network::interface::{self, CONFIGURATIONS};
use crate::arm::providers::rules::{Read, clash, ensure, users};
use crate::arm::providers::{MACHINES, SCALE_SETS};
use crate::arm::{Cloud, Fault, Resource, Write, id};
use crate::wire::Json;

const ADDRESS: &str = "/properties/publicIPAddress/id";
const SET: &str = "/properties/availabilitySet/id";

pub fn check(cloud: &Cloud, write: &Write) -> Result<(), Fault> {
    let (id, sku) = (&write.id, write.body.text(SKU));
    for address in write.body.items(FRONTENDS).iter().filter_map(|it| cloud.get(it.text(ADDRESS))) {
        ensure!(
            address.body.is(SKU, sku),
            "PublicIPAndLBSkuDoNotMatch",
            "{sku} sku load balancer {id} cannot reference {} sku publicIP {}.",
            address.body.text(SKU),
            address.id
        );
    }
    let properties = &write.body["properties"];
    if sku == "Basic" { check_basic(id, properties) } else { check_standard(id, properties) }
}

fn check_basic(id: &str, balancer: &Value) -> Result<(), Fault> {
    ensure!(
        !balancer.items("/probes").iter().any(|probe| probe.is("/properties/protocol", "Https")),
        "ProbeProtocolHttpsNotSupportedForBasicSkuLoadBalancer",
        "Basic sku load balancer {id} can have only Tcp and Http probes."
    );
    let rules = balancer.items("/loadBalancingRules");
    ensure!(
        balancer.items("/outboundRules").is_empty()
            && !rules.iter().any(|rule| rule.is_true("/properties/disableOutboundSnat")),
        "OutboundRulesNotSupportedForBasicSkuLoadBalancer",
        "Basic sku load balancer {id} can neither have outbound rules nor disable outbound SNAT."
    );
    ensure!(
        !rules.iter().any(|rule| rule.is("/properties/protocol", "All")),
        "HAPortsNotSupportedForBasicSkuLoadBalancer",
        "Basic sku load balancer {id} cannot have a rule for all protocols and ports."
    );
    rules.iter().try_for_each(|rule| refuse_reset(id, rule))
}

fn refuse_reset(balancer: &str, rule: &Value) -> Result<(), Fault> {
    ensure!(
        !rule.is_true("/properties/enableTcpReset"),
        "EnableTcpResetOnlyAllowedForStandardSkuLoadBalancer",
        "Enable Tcp reset is only allowed for standard SKU load balancer. Load balancer {balancer} is of Basic SKU."
    );
    Ok(())
}

fn check_standard(id: &str, balancer: &Value) -> Result<(), Fault> {
    ensure!(
        balancer.items("/inboundNatPools").is_empty(),
        "InboundNatPortRangesNotSupported",
        "Standard sku load balancer {id} cannot translate a range of ports."
    );
    let ports = |rule: &Value| rule.number("/properties/allocatedOutboundPorts").unwrap_or(0);
    ensure!(
        balancer.items("/outboundRules").iter().all(|rule| ports(rule) == 0),
        "AllocatedOutboundPortsNotSupported",
        "An outbound rule of load balancer {id} cannot allocate a number of ports."
    );
    Ok(())
}

pub fn check_nat_rule(cloud: &Cloud, write: &Write) -> Result<(), Fault> {
    let balancer = cloud.require(id::parent(&write.id))?;
    if is_basic(&balancer) { refuse_reset(&balancer.id, &write.body) } else { Ok(()) }
}

fn is_basic(resource: &&Resource) -> bool {
    resource.body.is(SKU, "Basic")
}

/// The balancers whose pools or NAT rules an interface joins.
fn joined<'a>(cloud: &'a Cloud, nic: &Value) -> Vec<&'a Resource> {
    let lists =
        ["/properties/loadBalancerBackendAddressPools", "/properties/loadBalancerInboundNatRules"];
    let parts = nic.items(CONFIGURATIONS).iter().flat_map(|it| lists.map(|list| it.items(list)));
    parts.flatten().filter_map(|part| cloud.get(id::parent(part.text("/id")))).collect()
}

fn behind<'a>(cloud: &'a Cloud, machine: &Value) -> Vec<&'a Resource> {
    let listed = machine.items("/properties/networkProfile/networkInterfaces").iter();
    let nics = listed.filter_map(|nic| cloud.get(nic.text("/id")));
    nics.flat_map(|nic| joined(cloud, &nic.body)).collect()
}

/// Its availability set, or else the machine or the scale set itself.
fn placement(member: &Value) -> &str {
    member.at(SET).as_str().unwrap_or(member.text("/id"))
}

pub fn check_interface(cloud: &Cloud, write: &Write) -> Result<(), Fault> {
    let balancers = joined(cloud, &write.body);
    let addresses = write.body.items(CONFIGURATIONS).iter().map(|it| cloud.get(it.text(ADDRESS)));
    let used = Vec::from_iter(addresses.flatten().chain(balancers.iter().copied()));
    ensure!(
        clash(&used, |one, other| is_basic(one) != is_basic(other)).is_none(),
        "DifferentSkuLoadBalancersAndPublicIPAddressNotAllowed",
        "Network interface {} cannot use both Basic and Standard sku load balancers and public IP addresses.",
        write.id
    );
    match write.old.as_ref().and_then(|nic| interface::machine_of(cloud, nic)) {
        Some(machine) => check_member(cloud, &machine.body, &balancers),
        None => Ok(()),
    }
}

pub fn check_machine(cloud: &Cloud, write: &Write) -> Result<(), Fault> {
    check_member(cloud, &write.body, &behind(cloud, &write.body))
}

pub fn check_scale_set(cloud: &Cloud, write: &Write) -> Result<(), Fault> {
    let nics = "/properties/virtualMachineProfile/networkProfile/networkInterfaceConfigurations";
    let balancers = write.body.items(nics).iter().flat_map(|nic| joined(cloud, nic));
    check_member(cloud, &write.body, &Vec::from_iter(balancers))
}

/// A Basic balancer serves one availability set, which has at most one public and one internal.
fn check_member(cloud: &Cloud, member: &Value, balancers: &[&Resource]) -> Result<(), Fault> {
    let id = member.text("/id");
    for balancer in balancers.iter().copied().filter(is_basic) {
        let nics = users(cloud, &balancer.id, INTERFACES);
        let machines = nics.filter_map(|nic| interface::machine_of(cloud, nic));
        let mut others = machines.chain(users(cloud, &balancer.id, SCALE_SETS));
        ensure!(
            others.all(|other| placement(&other.body).eq_ignore_ascii_case(placement(member))),
            "NetworkInterfaceAndLoadBalancerAreInDifferentAvailabilitySets",
            "{id} is not in the same availability set as the other backends of Basic sku load balancer {}.",
            balancer.id
        );
    }
    let Some(set) = member.at(SET).as_str() else { return Ok(()) };
    let peers = users(cloud, set, MACHINES).filter(|peer| !peer.id.eq_ignore_ascii_case(id));
    let theirs = peers.flat_map(|peer| behind(cloud, &peer.body));
    let is_public = |it: &Resource| Some(it.body.items(FRONTENDS).first()?.has(ADDRESS));
    for other in theirs.filter(is_basic) {
        let rivals = |own: &&Resource| own.id != other.id && is_public(own) == is_public(other);
        ensure!(
            !balancers.iter().any(rivals),
            "NetworkInterfaceUsesMultipleLoadBalancersOfSameType",
            "The availability set of {id} already uses load balancer {}. Only one internal and one public load balancer are allowed per availability set.",
            other.id
        );
    }
    Ok(())
}

//! Load balancers, their frontends and their pools.

use serde_json::{Value, json};

use super::addresses::Addresses;
use super::{
    BALANCERS, CHILD, INTERFACES, NAT_RULES, POOLS, SUBNETS, TOP_LEVEL, balancer_rules, public_ip,
};
use crate::arm::providers::compute::SCALE_SETS;
use crate::arm::providers::quota;
use crate::arm::providers::rules::{
    Read, check_zones, clash, ensure, items_mut, referenced, set_default, users,
};
use crate::arm::{Cloud, Fault, Kind, Resource, Write, id};
use crate::wire::Json;
use crate::world::World;

pub const FRONTENDS: &str = "/properties/frontendIPConfigurations";

/// The parts that have no endpoint of their own, and so stay in the load balancer's body.
const INLINE: [&str; 5] = [
    "frontendIPConfigurations",
    "probes",
    "loadBalancingRules",
    "outboundRules",
    "inboundNatPools",
];

const POOL_SHAPE: &str = "properties{~loadBalancerBackendAddresses* ~backendIPConfigurations*
    ~loadBalancingRules* ~outboundRules* ~inboundNatRules*}";
const NAT_RULE_SHAPE: &str =
    "!properties{!frontendIPConfiguration@ !protocol=Tcp|Udp|All !backendPort#
    frontendPort# frontendPortRangeStart# frontendPortRangeEnd# backendAddressPool@
    idleTimeoutInMinutes# enableFloatingIP? enableTcpReset? ~backendIPConfiguration*}";

pub const BALANCER: Kind = Kind {
    name: BALANCERS,
    shape: &[
        "sku{name=Basic|Standard tier=Regional|Global} properties{
        frontendIPConfigurations[{!name zones[] !properties{
            publicIPAddress@ subnet@ privateIPAddress privateIPAllocationMethod=Static|Dynamic
            privateIPAddressVersion=IPv4|IPv6 ~loadBalancingRules* ~outboundRules* ~inboundNatRules*}}]
        probes[{!name !properties{!protocol=Tcp|Http|Https !port# requestPath intervalInSeconds#
            numberOfProbes# probeThreshold# ~loadBalancingRules*}}]
        loadBalancingRules[{!name !properties{!frontendIPConfiguration@ backendAddressPool@ backendAddressPools[@]
            probe@ !protocol=Tcp|Udp|All !frontendPort# backendPort# idleTimeoutInMinutes# enableFloatingIP?
            enableTcpReset? disableOutboundSnat? loadDistribution=Default|SourceIP|SourceIPProtocol}}]
        outboundRules[{!name !properties{!frontendIPConfigurations[@] !backendAddressPool@ !protocol=Tcp|Udp|All
            allocatedOutboundPorts# idleTimeoutInMinutes# enableTcpReset?}}]
        inboundNatPools[{!name !properties{!frontendIPConfiguration@ !protocol=Tcp|Udp|All !backendPort#
            !frontendPortRangeStart# !frontendPortRangeEnd# idleTimeoutInMinutes# enableFloatingIP? enableTcpReset?}}]
        backendAddressPools[{!name ",
        POOL_SHAPE,
        "}] inboundNatRules[{!name ",
        NAT_RULE_SHAPE,
        "}]}",
    ],
    embeds: &["backendAddressPools", "inboundNatRules"],
    check,
    write_time: super::quarter_of_stage,
    check_delete: check_no_scale_set,
    removed: |world, balancer| {
        quota::release(world, balancer);
        detach_interfaces(world, balancer);
    },
    view,
    ..TOP_LEVEL
};

pub const POOL: Kind = Kind {
    name: POOLS,
    shape: &[POOL_SHAPE],
    check_delete: check_no_scale_set,
    removed: detach_interfaces,
    view: |world, pool, _, body| {
        super::show_references(
            body,
            "backendIPConfigurations",
            members(&world.cloud, pool, "/properties/loadBalancerBackendAddressPools"),
        );
    },
    ..CHILD
};

pub const NAT_RULE: Kind = Kind {
    name: NAT_RULES,
    shape: &[NAT_RULE_SHAPE],
    check: |world, write| {
        let mut balancer = world.as_written(world.cloud.require(id::parent(&write.id))?);
        balancer["properties"]["inboundNatRules"] =
            json!(super::with_siblings(&world.cloud, write, "inboundNatRules"));
        balancer_rules::check(&balancer)
    },
    removed: detach_interfaces,
    view: |world, rule, _, body| {
        if let Some(member) =
            members(&world.cloud, rule, "/properties/loadBalancerInboundNatRules").next()
        {
            body["properties"]["backendIPConfiguration"] = json!({"id": member});
        }
    },
    ..CHILD
};

fn check(world: &mut World, write: &mut Write) -> Result<(), Fault> {
    let is_standard = write.body.is("/sku/name", "Standard");
    ensure!(
        is_standard || world.stamp_of(&write.region).is_some(),
        "BasicSkuLoadBalancerCountLimitReached",
        "Cannot create more than 0 Basic SKU load balancers for this subscription in this region."
    );
    set_default(&mut write.body["sku"], "tier", "Regional");
    for list in INLINE.iter().chain(BALANCER.embeds) {
        super::check_item_names(write, list)?;
    }
    for list in INLINE {
        set_default(&mut write.body["properties"], list, json!([]));
        super::identify_items(&write.id, &mut write.body, list);
    }
    check_frontends(&world.cloud, write)?;
    Addresses::new(&world.cloud, &write.id)
        .assign(items_mut(&mut write.body, FRONTENDS), write.old.as_ref())?;
    balancer_rules::check(&write.body)?;
    let counters: &[&str] = if is_standard { &["StandardSkuLoadBalancers"] } else { &[] };
    quota::reserve(world, write, quota::one_of_each(counters))
}

fn check_frontends(cloud: &Cloud, write: &Write) -> Result<(), Fault> {
    const PUBLIC: &str = "/properties/publicIPAddress/id";
    let frontends = write.body.items(FRONTENDS);
    for frontend in frontends {
        let (id, zones) = (frontend.text("/id"), frontend.texts("/zones"));
        check_zones(id, &write.region, &zones)?;
        match (frontend.at(PUBLIC).as_str(), frontend.at("/properties/subnet/id").as_str()) {
            (Some(address), None) => {
                public_ip::attachable(cloud, write, address)?;
                ensure!(
                    zones.is_empty(),
                    "LoadBalancerFrontendIPConfigCannotHaveZoneWhenReferencingPublicIPAddress",
                    "Load balancer frontendIPConfiguration {id} has zones and references a public IP address. Its zones are those of the address."
                );
            }
            (None, Some(subnet)) => drop(referenced(cloud, write, subnet, SUBNETS)?),
            (Some(_), Some(_)) => {
                let message = format!(
                    "Frontend IP Configuration {id} must not reference both a Subnet and a Public IP Address."
                );
                return Err(Fault::bad("FrontendIPConfigHasBothSubnetAndPublicIP", message));
            }
            (None, None) => {
                let message = format!(
                    "Frontend IP Configuration {id} must reference either a Subnet, Public IP Address or Public IP Prefix."
                );
                return Err(Fault::bad(
                    "FrontendIPConfigurationHasNoSubnetOrPublicIPAddressOrPublicIPPrefix",
                    message,
                ));
            }
        }
    }
    ensure!(
        clash(frontends, |one, other| one.has(PUBLIC) != other.has(PUBLIC)).is_none(),
        "LoadBalancerHasBothPublicAndPrivateFrontendIPConfigurations",
        "Load balancer {} cannot have both public and internal frontend IP configurations.",
        write.id
    );
    ensure!(
        clash(frontends, |one, other| one.has(PUBLIC) && one.is(PUBLIC, other.text(PUBLIC)))
            .is_none(),
        "PublicIPReferencedByMultipleIPConfigs",
        "A public IP address is referenced by multiple frontend IP configurations in resource {}.",
        write.id
    );
    Ok(())
}

fn check_no_scale_set(world: &World, resource: &Resource) -> Result<(), Fault> {
    let Some(set) = users(&world.cloud, &resource.id, SCALE_SETS).next() else { return Ok(()) };
    let code = if resource.kind == POOLS {
        "LoadBalancerBackendAddressPoolInUseByVirtualMachineScaleSet"
    } else {
        "LoadBalancerInUseByVirtualMachineScaleSet"
    };
    Err(Fault::bad(
        code,
        format!(
            "Cannot remove {} since it is in use by virtual machine scale set {}.",
            resource.id, set.id
        ),
    ))
}

/// The ids of the IP configurations that name a pool or NAT rule in `list`.
fn members<'a>(
    cloud: &'a Cloud,
    part: &'a Resource,
    list: &'a str,
) -> impl Iterator<Item = &'a str> {
    let configurations =
        cloud.referrers(&part.id).flat_map(|user| user.body.items("/properties/ipConfigurations"));
    configurations
        .filter(move |it| it.items(list).iter().any(|joined| joined.is("/id", &part.id)))
        .map(|it| it.text("/id"))
}

/// Unlike a scale set, a NIC does not keep a load balancer or its parts from going.
fn detach_interfaces(world: &mut World, gone: &Resource) {
    let interfaces: Vec<_> =
        users(&world.cloud, &gone.id, INTERFACES).map(|nic| nic.id.clone()).collect();
    for interface in interfaces {
        world.cloud.edit(&interface, |nic| {
            for configuration in items_mut(&mut nic.body, "/properties/ipConfigurations") {
                for list in ["loadBalancerBackendAddressPools", "loadBalancerInboundNatRules"] {
                    if let Some(Value::Array(joined)) = configuration["properties"].get_mut(list) {
                        joined.retain(|reference| !id::within(reference.text("/id"), &gone.id));
                    }
                }
            }
        });
    }
}

/// Shows on each frontend, pool and probe the rules that use it.
fn view(_world: &World, balancer: &Resource, _expand: &str, body: &mut Value) {
    for list in ["loadBalancingRules", "outboundRules"] {
        let rules = balancer.body["properties"][list].as_array().map_or(&[][..], Vec::as_slice);
        for parts in [FRONTENDS, "/properties/backendAddressPools", "/properties/probes"] {
            for part in items_mut(body, parts) {
                let id = part.text("/id").to_owned();
                let uses = |rule: &&Value| {
                    balancer_rules::references(rule)
                        .any(|(_, target)| target.eq_ignore_ascii_case(&id))
                };
                super::show_references(
                    part,
                    list,
                    rules.iter().filter(uses).map(|rule| rule.text("/id")),
                );
            }
        }
    }
}

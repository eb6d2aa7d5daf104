//! The cloud controller's own load balancer. A real cluster gets one with its first internal
//! Service, and a simulated one acts as if it had such a Service from the start.

use serde_json::{Value, json};

use super::identity::Session;
use crate::arm::providers::INSTANCES;
use crate::arm::{Resource, id};
use crate::guests::json::Fields;
use crate::guests::machine;
use crate::wire::Json;
use crate::world::World;

/// Stands for the name that the controller derives from a Service.
const SERVICE: &str = "a7c2e90b41d5f4e8a9b3306c1d2f8e47";
const MODEL_NICS: &str =
    "/properties/virtualMachineProfile/networkProfile/networkInterfaceConfigurations";
const POOLS: &str = "loadBalancerBackendAddressPools";

/// The scale set that a machine is an instance of.
pub(super) fn scale_set(machine: &str) -> Option<&str> {
    id::kind(machine).eq_ignore_ascii_case(INSTANCES).then(|| id::parent(machine))
}

/// Whether it is a load balancer that a cloud controller made.
pub(crate) fn is_the_controllers(resource: &Resource) -> bool {
    resource.body.text("/properties/frontendIPConfigurations/0/name") == SERVICE
}

/// Takes a machine one step towards the backend pool, and tells whether nothing is left to do.
pub(super) fn add(
    world: &mut World,
    session: &Session,
    cluster_name: &str,
    machine: &str,
) -> Result<bool, String> {
    let name = format!("{}-internal", session.config.text_or("/loadBalancerName", cluster_name));
    let balancer = session.network_id("/loadBalancerResourceGroup", "loadBalancers", &name);
    let pool = format!("{balancer}/backendAddressPools/{cluster_name}");
    let Some(found) = world.cloud.get(&balancer) else {
        session.client.put(world, &balancer, &describe(session, cluster_name))?;
        return Ok(false);
    };
    let holder = world.cloud.get(scale_set(machine).unwrap_or(machine));
    if !found.succeeded() || !holder.is_some_and(Resource::succeeded) {
        return Ok(false);
    }
    // A Basic balancer is for the primary set, and other machines are passed over without a word.
    let set = holder.map_or("", |it| id::name(it.body.text("/properties/availabilitySet/id")));
    if is_basic(session) && !session.config.is("/primaryAvailabilitySetName", set) {
        return Ok(true);
    }
    let Some(interface) = machine::interface(world, machine) else { return Ok(true) };
    if interface.is_in_pool(&pool) || is_behind_internal_balancer(world, interface.nic) {
        return Ok(true);
    }
    let nic = interface.nic.id.clone();
    match scale_set(machine) {
        Some(set) => {
            add_to_model(world, session, set, &pool)?;
            // This stands for the write to one instance, which the sandbox's Azure does not take.
            world.cloud.edit(&nic, |nic| {
                join(&mut nic.body, &pool);
            });
        }
        None => {
            let mut body = session.client.get(world, &nic)?;
            join(&mut body, &pool);
            session.client.put(world, &nic, &body)?;
        }
    }
    Ok(true)
}

fn is_basic(session: &Session) -> bool {
    session.config.is("/loadBalancerSku", "basic")
}

fn describe(session: &Session, pool: &str) -> Value {
    let frontend =
        json!({"subnet": {"id": session.subnet()}, "privateIPAllocationMethod": "Dynamic"});
    json!({
        "location": session.config["location"],
        "sku": {"name": if is_basic(session) { "Basic" } else { "Standard" }},
        "tags": session.config["tagsMap"].as_object().cloned().unwrap_or_default(),
        "properties": {
            "frontendIPConfigurations": [{"name": SERVICE, "properties": frontend}],
            "backendAddressPools": [{"name": pool}],
        },
    })
}

/// Azure allows a machine only one, so the controller leaves such a machine alone.
fn is_behind_internal_balancer(world: &World, nic: &Resource) -> bool {
    let configurations = nic.body.items("/properties/ipConfigurations").iter();
    let pools = configurations.flat_map(|it| it["properties"][POOLS].items(""));
    let mut balancers = pools.filter_map(|pool| world.cloud.get(id::parent(pool.text("/id"))));
    balancers.any(|it| it.body.has("/properties/frontendIPConfigurations/0/properties/subnet"))
}

fn add_to_model(world: &mut World, session: &Session, set: &str, pool: &str) -> Result<(), String> {
    let Some(found) = world.cloud.get(set) else { return Ok(()) };
    let (set, mut nics) = (found.id.clone(), found.body.at(MODEL_NICS).clone());
    if nics.get_mut(0).is_some_and(|nic| join(nic, pool)) {
        let model = json!({"networkProfile": {"networkInterfaceConfigurations": nics}});
        let patch = json!({"properties": {"virtualMachineProfile": model}});
        session.client.patch(world, &set, &patch)?;
    }
    Ok(())
}

/// Adds the pool to a NIC or to the model of one, and tells whether it was missing.
fn join(nic: &mut Value, pool: &str) -> bool {
    let Some(first) = nic.pointer_mut("/properties/ipConfigurations/0/properties") else {
        return false;
    };
    let joined = first[POOLS].items("");
    let is_missing = !joined.iter().any(|it| it.is("/id", pool));
    if is_missing {
        first[POOLS] = joined.iter().cloned().chain([json!({"id": pool})]).collect();
    }
    is_missing
}

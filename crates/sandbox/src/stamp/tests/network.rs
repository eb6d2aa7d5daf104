use serde_json::{Value, json};

use super::{Tenant, here, network, with};
use crate::Existing;
use crate::wire::Json;

impl Tenant {
    pub(super) fn address(&self, name: &str, sku: &str) -> Value {
        let body =
            with(&here(json!({"publicIPAllocationMethod": "Static"})), "/sku/name", json!(sku));
        json!({"id": self.make(&format!("Network/publicIPAddresses/{name}"), body)})
    }

    /// A body for a balancer whose one pool has its own name.
    pub(super) fn balancer(&self, name: &str, sku: &str, frontend: Value, ports: &[u16]) -> Value {
        let part =
            |path: &str| json!({"id": self.id(&format!("Network/loadBalancers/{name}/{path}"))});
        let probe = |port| json!({"name": format!("p{port}"), "properties": {"protocol": "Tcp", "port": port}});
        let rule = |port| {
            json!({"name": format!("r{port}"), "properties": {
                "protocol": "Tcp", "frontendPort": port, "backendPort": port,
                "frontendIPConfiguration": part("frontendIPConfigurations/front"),
                "backendAddressPool": part(&format!("backendAddressPools/{name}")),
                "probe": part(&format!("probes/p{port}")),
            }})
        };
        let body = here(json!({
            "frontendIPConfigurations": [{"name": "front", "properties": frontend}],
            "backendAddressPools": [{"name": name}],
            "probes": Vec::from_iter(ports.iter().map(probe)),
            "loadBalancingRules": Vec::from_iter(ports.iter().map(rule)),
        }));
        with(&body, "/sku/name", json!(sku))
    }
}

fn outbound_rule(balancer: &Value, ports: u32) -> Value {
    let rule = balancer.at("/properties/loadBalancingRules/0/properties");
    json!([{"name": "out", "properties": {
        "protocol": "All",
        "allocatedOutboundPorts": ports,
        "frontendIPConfigurations": [rule["frontendIPConfiguration"]],
        "backendAddressPool": rule["backendAddressPool"],
    }}])
}

#[test]
fn networks_interfaces_and_addresses_are_those_of_2018() {
    let tenant = Tenant::new(false);
    let id = tenant.refuses_each(
        "Network/virtualNetworks/net",
        &network(),
        &[
            (
                "/properties/addressSpace/addressPrefixes",
                json!(["10.0.0.0/16", "fd00::/48"]),
                "IPv6",
            ),
            (
                "/properties/subnets/0/properties/defaultOutboundAccess",
                json!(false),
                "defaultOutbound",
            ),
            ("/properties/subnets/0/properties/serviceEndpoints", json!([]), "serviceEndpoints"),
        ],
    );
    let wiring =
        json!({"name": "main", "properties": {"subnet": {"id": format!("{id}/subnets/nodes")}}});
    tenant.refuses_each(
        "Network/networkInterfaces/nic",
        &here(json!({"ipConfigurations": [wiring]})),
        &[
            ("/properties/enableAcceleratedNetworking", json!(true), "Accelerated"),
            ("/properties/enableIPForwarding", json!(true), "enableIPForwarding"),
        ],
    );
    let good = here(json!({"dnsSettings": {"domainNameLabel": "demo"}}));
    let id = tenant.refuses_each(
        "Network/publicIPAddresses/ip",
        &good,
        &[
            ("/zones", json!(["1"]), "zones"),
            ("/sku/tier", json!("Regional"), "tier"),
            ("/properties/publicIPAddressVersion", json!("IPv6"), "publicIPAddressVersion"),
        ],
    );
    let address = tenant.get(&id).ok();
    assert_eq!(
        address.text("/properties/dnsSettings/fqdn"),
        "demo.local.cloudapp.stack.example.com"
    );
    assert!(address["sku"]["name"] == "Basic" && !address.has("/properties/ipAddress"));
}

#[test]
fn each_sku_of_balancer_refuses_what_it_lacks() {
    let tenant = Tenant::new(false);
    let (basic, standard) =
        (tenant.address("basic", "Basic"), tenant.address("standard", "Standard"));
    let rule = "/properties/loadBalancingRules/0/properties";
    let good = tenant.balancer("basic", "Basic", json!({"publicIPAddress": basic}), &[443]);
    tenant.refuses_each(
        "Network/loadBalancers/basic",
        &good,
        &[
            ("/sku/name", json!("Standard"), "PublicIPAndLBSkuDoNotMatch"),
            ("/properties/probes/0/properties/protocol", json!("Https"), "only Tcp and Http"),
            ("/properties/probes/0/properties/probeThreshold", json!(2), "probeThreshold"),
            ("/properties/outboundRules", outbound_rule(&good, 0), "outbound rules"),
            (&format!("{rule}/enableTcpReset"), json!(true), "EnableTcpResetOnlyAllowed"),
        ],
    );
    tenant.put("Network/loadBalancers/basic/backendAddressPools/more", json!({})).refused("PUT");

    let good =
        tenant.balancer("standard", "Standard", json!({"publicIPAddress": standard}), &[443]);
    let good = with(&good, &format!("{rule}/disableOutboundSnat"), json!(true));
    let good = with(&good, "/properties/outboundRules", outbound_rule(&good, 0));
    let range = json!([{"name": "ssh", "properties": {"frontendPortRangeStart": 50000}}]);
    tenant.refuses_each(
        "Network/loadBalancers/standard",
        &good,
        &[
            ("/properties/outboundRules", outbound_rule(&good, 1024), "AllocatedOutboundPorts"),
            ("/properties/inboundNatRules", range, "frontendPortRangeStart"),
        ],
    );
}

#[test]
fn a_basic_balancer_serves_one_availability_set_whose_machines_get_out_anyway() {
    let tenant = Tenant::new(false);
    let subnet = tenant.subnet();
    let balancer = tenant.balancer("in", "Basic", json!({"subnet": {"id": subnet}}), &[443]);
    let pool =
        tenant.refuses_each("Network/loadBalancers/in", &balancer, &[]) + "/backendAddressPools/in";
    let [one, other] = ["one", "other"].map(|name| tenant.availability_set(name));
    let add = |name: &str, set: &Value| {
        let body = with(
            &tenant.machine(name, &subnet, &[&pool]),
            "/properties/availabilitySet",
            set.clone(),
        );
        tenant.put(&format!("Compute/virtualMachines/{name}"), body)
    };
    add("first", &one).ok();
    add("second", &one).ok();
    add("third", &other).refused("DifferentAvailabilitySets");
    add("third", &Value::Null).refused("DifferentAvailabilitySets");
    assert!(tenant.sandbox.read(|world| world.placements().all(|it| it.has_egress)));
}

#[test]
fn a_zones_name_is_taken_across_the_stamp_and_its_records_resolve_beside_a_public_twin() {
    let tenant = Tenant::new(false);
    let (subscription, name) = (tenant.account.subscription_id.clone(), "example.com".to_owned());
    tenant.sandbox.provide(Existing::DnsZone { subscription, group: "public".into(), name });
    let zone =
        tenant.refuses_each("Network/dnszones/example.com", &json!({"location": "global"}), &[]);
    assert_eq!(tenant.get(&zone).ok().items("/properties/nameServers").len(), 2);
    let record = json!({"properties": {"TTL": 300, "ARecords": [{"ipv4Address": "10.0.0.4"}]}});
    let alias = ("/properties/targetResource", json!({"id": zone}), "targetResource");
    tenant.refuses_each("Network/dnszones/example.com/A/api", &record, &[alias]);
    let found =
        tenant.sandbox.read(|world| crate::guests::resolve_outside(world, "api.example.com"));
    assert_eq!(found, "10.0.0.4".parse().ok());
    let second = format!("{}/resourceGroups/second", tenant.subscription);
    tenant.call("PUT", &second, here(json!({}))).ok();
    let twin = format!("{second}/providers/Microsoft.Network/dnszones/example.com");
    tenant.call("PUT", &twin, json!({"location": "global"})).refused("already exists");
}

//! Networks, addresses and ways out.

use super::*;

#[test]
fn a_users_network_is_never_written_and_its_machines_carry_the_security_group() {
    let install =
        Install::of(&format!("network: {{{EXISTING}}}\npools: [{{name: web, subnet: c}}]"));
    assert!(install.resources("network", "virtualNetworks").is_empty());
    let interface = interface(install.resources("pools", "ScaleSets")[0]);
    assert!(interface.text("/networkSecurityGroup/id").ends_with("/orchid-nsg"));
    assert!(interface.text("/ipConfigurations/0/properties/subnet/id").ends_with("/hub/subnets/c"));
    assert_eq!(install.blueprint().prerequisites(&install.secrets).unwrap().subnets.len(), 3);
}

#[test]
fn every_machine_has_an_explicit_way_out() {
    let private =
        Install::of("api: {private: true}\nnetwork: {egress: loadBalancer, egressAddresses: 3}");
    let frontends = |name| {
        let balancer = private.resource("network", "loadBalancers", name);
        assert!(balancer.items("/properties/loadBalancingRules").is_empty());
        balancer.items("/properties/outboundRules/0/properties/frontendIPConfigurations").len()
    };
    assert_eq!((frontends("control-plane"), frontends("kubernetes")), (1, 3));

    let nat = Install::of("api: {private: true}\nnetwork: {egress: natGateway}");
    assert_eq!(names(nat.resources("network", "loadBalancers")), ["control-plane-internal"]);
    assert_eq!(nat.resources("network", "natGateways").len(), 1);
    for subnet in nat.resources("network", "virtualNetworks")[0].items("/properties/subnets") {
        assert!(subnet.text("/properties/natGateway/id").contains("orchid-nat"));
    }
}

#[test]
fn dual_stack_machines_have_an_ipv6_address_and_a_way_out_for_it() {
    let install =
        Install::of("network: {dualStack: true, egress: natGateway}\npools: [{name: web}]");
    let address = interface(install.resources("pools", "ScaleSets")[0]).at("/ipConfigurations/1");
    assert_eq!(address["properties"]["privateIPAddressVersion"], "IPv6");
    assert_eq!(backend_pools(address), ["kubernetes-IPv6"]);
    let balancer = install.resource("network", "loadBalancers", "kubernetes");
    assert!(names(balancer.items("/properties/outboundRules")).contains(&"outbound-rule-v6"));
}

#[test]
fn azure_cni_gives_an_interface_an_address_for_each_pod() {
    let install = Install::of("podNetwork: {plugin: azure}\npools: [{name: web, maxPods: 20}]");
    let interface = interface(install.resources("pools", "ScaleSets")[0]);
    let addresses = interface.items("/ipConfigurations");
    assert_eq!(BTreeSet::from_iter(names(addresses)).len(), 21);
    assert_eq!(addresses.iter().filter(|it| it.is_true("/properties/primary")).count(), 1);
    assert!(!interface.is_true("/enableIPForwarding"));
}

#[test]
fn a_zone_gets_a_name_that_users_are_given_and_destroy_knows() {
    let install = Install::of("api: {dnsZone: {name: example.com, resourceGroup: dns}}");
    let blueprint = install.blueprint();
    let [record] = &blueprint.dns_records().unwrap()[..] else { panic!("not one record") };
    assert_eq!(record.name.name, "api.orchid");
    assert!(matches!(&record.target, crate::DnsTarget::Name(name) if name == "publicfqdn"));
    assert_eq!(blueprint.footprint().dns_names, std::slice::from_ref(&record.name));
    assert_eq!(blueprint.endpoints()["api"], "https://api.orchid.example.com:6443");
}

#[test]
fn machines_join_the_outbound_pool_that_their_network_was_deployed_with() {
    let mut install = Install::of("pools: [{name: inner}, {name: edge, publicIP: true}]");
    let pools = |install: &Install| {
        let deployment = install
            .blueprint()
            .deployment(&Deploy::new("pools", Template::Pools { batch: 1 }), &install.secrets)
            .unwrap()
            .unwrap();
        let template = deployment.template.to_string();
        ["outbound", "kubernetes"]
            .map(|it| template.contains(&format!("/backendAddressPools/{it}")))
    };
    assert_eq!(pools(&install), [true, false]);
    install.applied.outputs.remove("outboundaddress");
    install.applied.outputs.insert("egressaddress".into(), "203.0.113.1".into());
    assert_eq!(pools(&install), [false, true]);
}

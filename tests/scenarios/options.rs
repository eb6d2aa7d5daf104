//! OpenShift's options, as Azure holds them after an install. Each install carries several.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use serde_json::{Value, json};
use touchpaper::simulated;
use touchpaper_sandbox::Existing;

use crate::openshift_options::*;
use crate::support::World;

/// The resources of a type, such as `virtualMachines`, whose id holds `part`.
pub fn all(world: &World, kind: &str, part: &str) -> Vec<Value> {
    let inventory = world.sandbox.inventory().into_iter();
    let is_of_kind = |body: &Value| body["type"].as_str().unwrap().ends_with(&format!("/{kind}"));
    inventory.filter(|(id, body)| id.contains(part) && is_of_kind(body)).map(|it| it.1).collect()
}

/// Replaces text in a bundle's Machines and MachineSets.
pub fn edit_machines(bundle: &mut BTreeMap<String, String>, from: &str, to: &str) {
    let mut config: Value = serde_json::from_str(&bundle["bootstrap.ign"]).unwrap();
    let files = config["storage"]["files"].as_array_mut().unwrap();
    for file in files.iter_mut().filter(|it| it["path"].to_string().contains("-machine")) {
        let source = &mut file["contents"]["source"];
        let (head, data) = source.as_str().unwrap().split_once(',').unwrap();
        let text = String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap();
        let text = text.replace(from, to);
        *source = format!("{head},{}", BASE64_STANDARD.encode(text)).into();
    }
    bundle.insert("bootstrap.ign".into(), config.to_string());
}

/// There are this many, and each has a value at `pointer` whose JSON holds `expected`.
#[track_caller]
fn assert_each(resources: &[Value], count: usize, pointer: &str, expected: &str) {
    assert_eq!(resources.len(), count);
    for resource in resources {
        let found = resource.pointer(pointer).map(Value::to_string).unwrap_or_default();
        assert!(found.contains(expected), "no {expected} at {pointer} of {resource:#}");
    }
}

#[tokio::test]
async fn dual_stack_gives_every_machine_pool_and_name_ipv6_and_ssh_goes_with_the_bootstrap() {
    let world = World::new();
    world.submit(&with(&[DUAL_STACK, BOOTSTRAP_SSH])).await;
    world.run_to_step("demo", "bootstrap").await;
    assert_eq!(all(&world, "publicIPAddresses", "bootstrap").len(), 0);
    let forwarded = all(&world, "inboundNatRules", "");
    assert_each(&forwarded, 2, "/properties/frontendPort", "22");
    assert_each(&forwarded, 2, "/properties/backendIPConfiguration/id", "-bootstrap-nic/");
    let rules = all(&world, "securityRules", "ssh");
    let sources = rules.iter().map(|rule| &rule["properties"]["sourceAddressPrefixes"][0]);
    assert_eq!(Vec::from_iter(sources), ["203.0.113.7/32", "2001:db8::/32"]);

    world.settle().await;
    world.expect("demo", "ready").await;
    assert!(!world.sandbox.inventory().keys().any(|id| id.contains("bootstrap")));
    let ipv6 = "/properties/ipConfigurations/1/properties";
    let interfaces = all(&world, "networkInterfaces", "");
    assert_each(&interfaces, 6, &format!("{ipv6}/privateIPAddress"), "fd00:");
    assert_each(&interfaces, 6, &format!("{ipv6}/loadBalancerBackendAddressPools"), "-v6\"");
    assert_each(&all(&world, "AAAA", ""), 2, "/properties/aaaaRecords", "fd00:");
    assert_each(&all(&world, "loadBalancers", ""), 2, "/properties/loadBalancingRules", "-v6\"");
    let public = all(&world, "publicIPAddresses", "-pip-v");
    assert_each(&public, 2, "/properties/dnsSettings/fqdn", "api-");
}

#[tokio::test]
async fn a_private_single_node_on_arm64_has_no_public_address_and_no_ssh_rule() {
    let world = World::new();
    let options = [PRIVATE, OWN_NETWORK, OWN_ROUTES, SINGLE_NODE, ARM64, DATA_DISK, NO_DIAGNOSTICS];
    world.submit(&with(&options)).await;
    world.run_to_step("demo", "bootstrap").await;
    assert_eq!(all(&world, "securityRules", "").len(), 0);
    assert_eq!(all(&world, "publicIPAddresses", "").len(), 0);

    world.settle().await;
    world.expect("demo", "ready").await;
    assert_eq!(all(&world, "publicIPAddresses", "").len(), 0);
    let machines = all(&world, "virtualMachines", "");
    assert_each(&machines, 1, "/properties/storageProfile/imageReference/sku", "-arm");
    assert_each(&machines, 1, "/properties/storageProfile/dataDisks/0/name", "_etcd");
    assert_each(&machines, 1, "/properties/diagnosticsProfile/bootDiagnostics/enabled", "false");
}

#[tokio::test]
async fn the_users_image_keys_identity_and_log_account_reach_every_machine() {
    let world = World::new();
    let keys = [ENCRYPTION_AT_HOST, ENCRYPTION_SET, STORAGE_KEY];
    let others = [PAID_IMAGE, TRUSTED_LAUNCH, OWN_IDENTITY, OWN_DIAGNOSTICS, PINNED];
    world.submit(&with(&[&keys[..], &others].concat())).await;
    world.run_to_step("demo", "render").await;
    let key = "/properties/encryption/keyvaultproperties";
    assert_each(&all(&world, "storageAccounts", "-installer/"), 1, key, "own-vault");

    world.settle().await;
    world.expect("demo", "ready").await;
    assert_each(&all(&world, "storageAccounts", "-rg/"), 1, key, "own-vault");
    let machines = all(&world, "virtualMachines", "");
    assert_each(&machines, 6, "/plan/product", "rh-ocp-worker");
    assert_each(&machines, 6, "/identity", "userAssignedIdentities/machines");
    assert_each(&machines, 6, "/properties/securityProfile/securityType", "TrustedLaunch");
    assert_each(&machines, 6, "/properties/securityProfile/encryptionAtHost", "true");
    let disk = "/properties/storageProfile/osDisk/managedDisk";
    assert_each(&machines, 6, disk, "diskEncryptionSets/disks");
    let masters = all(&world, "virtualMachines", "master");
    assert_each(&masters, 3, "/properties/diagnosticsProfile", "https://bootlogs.blob.");
}

#[tokio::test]
async fn okd_boots_confidential_machines_from_a_gallery_behind_a_nat_gateway_in_each_zone() {
    let world = World::new();
    world.install(&with(&[OKD, CONFIDENTIAL, NAT_GATEWAYS])).await;
    let machines = all(&world, "virtualMachines", "");
    assert_each(&machines, 6, "/properties/securityProfile/securityType", "ConfidentialVM");
    assert_each(&machines, 6, "/properties/storageProfile/imageReference/id", "/galleries/");
    assert_each(&all(&world, "subnets", "worker"), 3, "/properties/natGateway/id", "natgw");
}

#[tokio::test]
async fn operators_with_their_own_credentials_work_behind_a_proxy_with_its_own_authority() {
    let world = World::new();
    let custom_data = Arc::new(Mutex::new(String::new()));
    let seen = custom_data.clone();
    world.wire.tamper(move |deployment| {
        for parameter in deployment["parameters"].as_object().unwrap().values() {
            let bytes = BASE64_STANDARD.decode(parameter["value"].as_str().unwrap());
            let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
            if text.contains("\"replace\"") {
                *seen.lock().unwrap() = text;
            }
        }
    });
    let authority = ("additionalTrustBundle".to_owned(), world.sandbox.ca_pem());
    let set = [flags(&[PROXY, FREE_IMAGE]), workload_identity(&world.sandbox), vec![authority]];
    world.install(&read(set.concat()).unwrap()).await;

    let machines = all(&world, "virtualMachines", "");
    assert_each(&machines, 6, "/properties/storageProfile/imageReference/sku", "aro_420-v2");
    assert!(machines.iter().all(|machine| machine["plan"].is_null()));
    let pointer: [Value; 1] = [serde_json::from_str(&custom_data.lock().unwrap()).unwrap()];
    assert_each(&pointer, 1, "/ignition/proxy/httpsProxy", "proxy.example.com");
    assert_each(&pointer, 1, "/ignition/security/tls/certificateAuthorities/0/source", "data:");
}

#[tokio::test]
async fn machines_boot_from_a_managed_image_that_an_edited_bundle_names() {
    const IMAGE: &str = "/resourceGroups/images/providers/Microsoft.Compute/images/rhcos-own";
    let world = World::new();
    let id = format!("/subscriptions/{}{IMAGE}", simulated::SUBSCRIPTION);
    world.sandbox.provide(Existing::Resource { id, region: "centralus".into() });
    let document = bundled(&world.sandbox, &with(&[SINGLE_NODE]), |bundle| {
        edit_machines(bundle, "resourceID: \"\"", &format!("resourceID: {IMAGE}"));
    });
    world.install(&document).await;
    let machines = all(&world, "virtualMachines", "");
    assert_each(&machines, 1, "/properties/storageProfile/imageReference/id", IMAGE);
}

#[tokio::test]
async fn a_key_that_its_identity_may_not_use_fails_before_any_boot_file_is_stored() {
    let world = World::new().without_the_layer();
    let document = with(&[STORAGE_KEY]);
    simulated::provide(&world.sandbox, &document);
    let identity = all(&world, "userAssignedIdentities", "storage").remove(0);
    let holder = identity["properties"]["principalId"].as_str().unwrap();
    world.sandbox.change(|azure| azure.revoke_all(holder));
    let error = world.try_install(&document).await["error"].clone();
    assert_eq!(error["step"], "installer-storage");
    assert!(error.to_string().contains("KeyVaultAuthenticationFailure"), "{error:#}");
}

#[tokio::test]
async fn what_validate_refuses_on_a_machine_the_sandbox_refuses_too() {
    let cases = [
        (ENCRYPTION_AT_HOST, "/properties/securityProfile", "encryptionAtHost", json!(true)),
        (
            "@type=Standard_D8s_v5",
            "/properties/hardwareProfile",
            "vmSize",
            json!("Standard_D8s_v5"),
        ),
    ];
    for (option, holder, key, value) in cases {
        assert!(read(flags(&[CONFIDENTIAL, option])).is_err(), "{option}");
        let world = World::new();
        world.wire.tamper(move |deployment| {
            let resources = deployment["template"]["resources"].as_array_mut().unwrap();
            for holder in resources.iter_mut().filter_map(|it| it.pointer_mut(holder)) {
                holder[key] = value.clone();
            }
        });
        let cluster = world.try_install(&with(&[CONFIDENTIAL, SINGLE_NODE])).await;
        assert_eq!(cluster["error"]["step"], "machines", "{option}");
    }
}

#[test]
fn ssh_to_the_bootstrap_machine_needs_a_key_and_a_public_api() {
    for other in ["sshKey=", PRIVATE] {
        let problems = read(flags(&[BOOTSTRAP_SSH, other])).unwrap_err();
        assert_eq!(Vec::from_iter(problems.iter().map(|it| it.target())), ["bootstrapSSH"]);
    }
}

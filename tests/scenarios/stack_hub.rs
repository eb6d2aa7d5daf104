//! Clusters on a stamp of Azure Stack Hub.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};
use touchpaper::simulated;
use touchpaper_cluster::{Document, Overrides};
use touchpaper_operations::setting;
use touchpaper_sandbox::arm::{Failure, Fault};
use touchpaper_sandbox::{Existing, Stamp};

use crate::apply::{apply, plan, with};
use crate::failures::{MACHINES, all_of, assert_says, dcos, error_of, plant};
use crate::kubernetes::inits;
use crate::scale::{carry_out, machines, to};
use crate::support::{World, document, example};

const HOST: &str = "management.local.azurestack.external";

/// The app's settings name the stamp, as they do beside a real one.
fn beside_a_stamp(adfs: bool, more: &[(&str, &str)]) -> World {
    let world = World::with(1, |settings| {
        settings.insert(setting::CLOUD, format!("https://{HOST}"));
        if adfs {
            settings.insert(setting::TENANT_ID, "adfs");
        }
        more.iter().for_each(|(name, value)| settings.insert(name, *value));
    });
    world.sandbox.provide_stamp(Stamp { arm_host: HOST.into(), region: "local".into(), adfs });
    world
}

fn kubernetes(set: &[(&str, &str)]) -> Document {
    document(&example("kubernetes/stack-hub.yaml"), &[&[("name", "demo")], set].concat())
}

fn small(set: &[(&str, &str)]) -> Document {
    kubernetes(&[&[("controlPlane.count", "1"), ("pools.0.count", "1")], set].concat())
}

/// A key, and then its certificate.
fn client_certificate() -> String {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
    key.serialize_pem() + &rcgen::CertificateParams::default().self_signed(&key).unwrap().pem()
}

fn azure_hosts(world: &World) -> Vec<String> {
    let ends = ["azure.com", "azure.net", "windows.net", "microsoftonline.com"];
    let called = world.sandbox.hosts_called().into_iter();
    called.filter(|host| ends.iter().any(|end| host.ends_with(end))).collect()
}

async fn assert_comes_and_goes(world: &World, cluster: &Document) {
    simulated::provide(&world.sandbox, cluster);
    let before = world.sandbox.inventory();
    world.install(cluster).await;
    world.destroy(&cluster.cluster.name).await;
    assert_eq!(world.sandbox.inventory(), before);
    assert!(world.sandbox.hosts_called().contains(HOST));
}

#[tokio::test]
async fn kubernetes_comes_and_goes_under_entra_and_under_ad_fs() {
    let world = beside_a_stamp(false, &[]);
    assert_comes_and_goes(&world, &kubernetes(&[])).await;
    assert_eq!(azure_hosts(&world), ["login.microsoftonline.com"]);

    let world = beside_a_stamp(true, &[]);
    assert_comes_and_goes(&world, &kubernetes(&[("identity.tenantId", "adfs")])).await;
    assert_eq!(azure_hosts(&world), [""; 0]);
}

#[tokio::test]
async fn a_certificate_signs_in_under_both_and_one_that_is_not_registered_does_not() {
    let (certificate, file) = (client_certificate(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &certificate).unwrap();
    let path = file.path().to_str().unwrap();
    for adfs in [false, true] {
        let settings = [(setting::IDENTITY, "certificate"), (setting::CERTIFICATE_PATH, path)];
        let cluster = small(if adfs { &[("identity.tenantId", "adfs")] } else { &[] });
        let world = beside_a_stamp(adfs, &settings);
        assert_eq!(world.try_install(&cluster).await["state"], "failed");

        let world = beside_a_stamp(adfs, &settings);
        let client = world.settings.get(setting::CLIENT_ID).unwrap();
        world.sandbox.provide_certificate(client, &certificate);
        assert_comes_and_goes(&world, &cluster).await;
    }
}

#[tokio::test]
async fn a_cluster_on_a_stamp_scales_stops_starts_changes_and_upgrades() {
    let (world, first) = (beside_a_stamp(false, &[]), kubernetes(&[("version", "1.34.3")]));
    simulated::provide(&world.sandbox, &first);
    let before = world.sandbox.inventory();
    apply(&world, &first).await;
    let installed = Vec::from_iter(world.sandbox.inventory().into_keys());
    carry_out(&world, "scale", to("general", 4), "ready").await;
    assert_eq!(world.sandbox.kubernetes_nodes().len(), 7);
    carry_out(&world, "scale", to("general", 2), "ready").await;
    assert_eq!(Vec::from_iter(world.sandbox.inventory().into_keys()), installed);
    carry_out(&world, "stop", Value::Null, "stopped").await;
    assert_eq!(carry_out(&world, "start", Value::Null, "ready").await["health"], "healthy");

    let second = with(&first, &[("tags.team", "edge"), ("pools.1.name", "more")]);
    apply(&world, &second).await;
    assert!(all_of(&world, MACHINES).iter().all(|it| it["tags"]["team"] == "edge"));
    let workers = machines(&world, "/general-");
    apply(&world, &with(&second, &[("version", "1.35.4")])).await;
    assert_eq!(world.sandbox.member_versions(), [["1.35.4"; 3]]);
    assert!(machines(&world, "/general-").iter().all(|id| !workers.contains(id)));
    assert_eq!(inits(&world), [1]);
    world.destroy("demo").await;
    assert_eq!(world.sandbox.inventory(), before);
}

/// What the machines whose ids hold `part` were sent.
fn sent_to(world: &World, part: &str) -> String {
    world.sandbox.read(|world| {
        let own = world.cloud.all().filter(|it| it.id.contains(part));
        let scripts =
            own.filter_map(|it| it.body["properties"]["protectedSettings"]["script"].as_str());
        String::from_utf8_lossy(
            &scripts.flat_map(|it| BASE64_STANDARD.decode(it).unwrap()).collect::<Vec<_>>(),
        )
        .into()
    })
}

#[tokio::test]
async fn a_stamps_workers_hold_no_credential_so_a_new_secret_leaves_them_alone() {
    let (world, first) = (beside_a_stamp(false, &[]), small(&[]));
    apply(&world, &first).await;
    let (workers, sent) = (machines(&world, "/general-"), sent_to(&world, "/general-"));
    assert!(sent.contains("/join.yaml") && !sent.contains("/azure.json"), "{sent}");
    apply(&world, &with(&first, &[("identity.clientSecret", "a-newer-secret")])).await;
    assert_eq!(machines(&world, "/general-"), workers);
    let seen = format!("{:?}{}", world.sandbox.inventory(), world.log("demo").await);
    assert!(!seen.contains("a-newer-secret") && !seen.contains("sig="));
}

#[tokio::test]
async fn the_clusters_principal_signs_in_with_a_certificate_and_takes_up_a_new_one() {
    const CLIENT_ID: &str = "5a4db0c5-0000-4000-8000-000000000007";
    let public = [
        ("cloud", ""),
        ("armEndpoint", ""),
        ("region", "centralus"),
        ("pools.0.placement", "virtualMachines"),
    ];
    for (world, place) in [
        (beside_a_stamp(false, &[]), &[][..]),
        (beside_a_stamp(true, &[]), &[("identity.tenantId", "adfs")]),
        (World::new(), &public),
    ] {
        let file = |key, value: &str| {
            small(&[place, &[("identity.clientId", CLIENT_ID), (key, value)]].concat())
        };
        let mut workers = Vec::new();
        for pem in [client_certificate(), client_certificate()] {
            world.sandbox.withdraw_certificates(CLIENT_ID);
            apply(&world, &file("identity.clientCertificate", &pem)).await;
            workers.push(machines(&world, "/general-"));
            let seen = format!("{:?}{}", world.sandbox.inventory(), world.log("demo").await);
            assert!(!seen.contains(pem.lines().nth(10).unwrap()));
        }
        assert_eq!(workers[0], workers[1]);
        // The controller must sign in again to balance the new node.
        carry_out(&world, "scale", to("general", 2), "ready").await;
        assert_eq!(world.sandbox.cloud_provider_errors(), [""; 0]);

        let planned = plan(&world, &file("identity.clientSecret", "a-secret")).await;
        assert_says(&planned, "keeps the kind of credential");
    }
}

#[tokio::test]
async fn backup_restore_and_repair_need_no_run_command() {
    let world = beside_a_stamp(false, &[]);
    world.install(&kubernetes(&[("pools.0.count", "3")])).await;
    carry_out(&world, "backup", Value::Null, "ready").await;
    let dead = machines(&world, "/general-").remove(0);
    world.sandbox.break_machine(&dead);
    world.run_for(Duration::from_mins(45)).await;
    world.settle().await;
    assert_says(&world.log("demo").await.into(), "Replacing general-");
    assert_eq!(world.cluster("demo").await["health"], "healthy");

    for machine in &machines(&world, "/control-plane-")[..2] {
        world.sandbox.break_machine(machine);
    }
    world.run_for(Duration::from_mins(30)).await;
    assert_eq!(carry_out(&world, "restore", Value::Null, "ready").await["health"], "healthy");
    assert_eq!(world.sandbox.etcd_voters(), [(3, 3)]);
}

#[tokio::test]
async fn a_failed_install_on_a_stamp_says_why_and_is_retried() {
    let world = beside_a_stamp(false, &[]);
    let fault = Fault::bad("InvalidParameter", "Planted.");
    plant(&world, Failure { times: Some(1), ..Failure::of(MACHINES, fault) });
    world.submit(&small(&[])).await;
    assert_says(&error_of(&world).await, "Planted.");
    carry_out(&world, "retry", Value::Null, "ready").await;
}

#[tokio::test]
async fn preflight_names_the_provider_image_or_extension_that_a_stamp_lacks() {
    for (what, words) in [
        ("Microsoft.Network", "does not offer Microsoft.Network"),
        ("Microsoft.Storage", "backup.enabled: false"),
        ("Canonical:0001-com-ubuntu-server-jammy:22_04-lts", "jammy"),
        ("Microsoft.Azure.Extensions.CustomScript", "CustomScript"),
    ] {
        let (world, cluster) = (beside_a_stamp(false, &[]), small(&[]));
        simulated::provide(&world.sandbox, &cluster);
        world.sandbox.withdraw_from_stamp(what);
        let before = world.sandbox.inventory();
        let tried = world.try_install(&cluster).await;
        assert_eq!(tried["error"]["step"], "preflight", "{what}");
        assert_says(&tried["error"], words);
        assert_eq!(world.sandbox.inventory(), before);
    }
}

#[tokio::test]
async fn a_cluster_still_scales_on_a_stamp_that_has_lost_its_storage() {
    let (world, cluster) = (beside_a_stamp(false, &[]), small(&[]));
    simulated::provide(&world.sandbox, &cluster);
    world.install(&cluster).await;
    world.sandbox.withdraw_from_stamp("Microsoft.Storage");
    // Preflight keeps what it has read for a while.
    crate::kubernetes_later::wait(&world, Duration::from_hours(2));
    carry_out(&world, "scale", to("general", 2), "ready").await;
}

#[tokio::test]
async fn a_secret_comes_from_a_vault_of_the_stamp() {
    let (world, cluster) = (beside_a_stamp(false, &[]), small(&[]));
    simulated::provide(&world.sandbox, &cluster);
    let (subscription, region) = (simulated::SUBSCRIPTION.to_owned(), "local".to_owned());
    let group = format!("/subscriptions/{subscription}/resourceGroups/keys");
    let id = format!("{group}/providers/Microsoft.KeyVault/vaults/team");
    let name = "keys".to_owned();
    world.sandbox.provide(Existing::Group { subscription, name, region: region.clone() });
    world.sandbox.provide(Existing::Resource { id, region });
    world.sandbox.put_secret("team", "principal", "hunter2").unwrap();
    world.sandbox.let_the_app_read_secrets("team");
    let mut file = cluster.to_json();
    let url = "https://team.vault.local.azurestack.external/secrets/principal";
    file["identity"]["clientSecret"] = json!({"fromKeyVault": url});
    let (status, reply) = world.call(Method::PUT, "/clusters/demo", file.to_string()).await;
    assert_eq!(status, 202, "{reply:#}");
    world.settle().await;
    world.expect("demo", "ready").await;
    assert!(world.sandbox.hosts_called().contains("team.vault.local.azurestack.external"));
}

#[test]
fn an_option_is_refused_by_the_ability_that_a_stamp_lacks() {
    let file = example("kubernetes/stack-hub.yaml");
    for (path, value, ability) in [
        ("pools.0.zones", "1", "availability zones"),
        ("pools.0.spot", "true", "Spot machines"),
        ("pools.0.placement", "scaleSet", "scale sets"),
        ("network.dualStack", "true", "IPv6"),
        ("network.egress", "natGateway", "NAT gateways"),
        ("podNetwork.plugin", "azure", "Azure CNI"),
        ("api.private", "true", "Run Command"),
        ("encryption.type", "kms", "managed identities"),
    ] {
        let set = vec![(path.to_owned(), value.to_owned())];
        let read = simulated::read(file.as_bytes(), &Overrides { set, ..Overrides::default() });
        let said = format!("{:?}", read.map(drop));
        assert!(said.contains(&format!("needs {ability}")), "{path}: {said}");
        assert!(said.contains("which Azure Stack Hub lacks"), "{path}: {said}");
    }
}

#[tokio::test]
async fn dcos_is_refused_on_a_stamp() {
    let (world, file) = (beside_a_stamp(false, &[]), dcos().to_json().to_string());
    let (status, reply) = world.call(Method::PUT, "/clusters/demo", file).await;
    assert_eq!(status, 400, "{reply:#}");
    assert_says(&reply, "DC/OS needs Run Command, which Azure Stack Hub lacks");
}

#[tokio::test]
async fn a_file_cannot_send_the_services_credential_to_a_stamp_of_its_choice() {
    let world = World::with(1, |settings| settings.insert(setting::CLOUD, "AzurePublicCloud"));
    let (status, reply) =
        world.call(Method::PUT, "/clusters/demo", small(&[]).to_json().to_string()).await;
    assert_eq!(status, 400, "{reply:#}");
    assert_says(&reply, setting::CLOUD);
    assert!(!world.sandbox.hosts_called().contains(HOST));
}

#[tokio::test]
async fn openshift_comes_and_goes_on_a_stamp_with_either_kind_of_balancer() {
    for (release, sku) in [("4.18.0", "Basic"), ("4.22.0", "Standard")] {
        let world = beside_a_stamp(false, &[]);
        let set = [("name", "demo"), ("release", release)];
        world.install(&document(&example("openshift/stack-hub.yaml"), &set)).await;
        let balancers = all_of(&world, "Microsoft.Network/loadBalancers");
        assert!(balancers.len() > 1 && balancers.iter().all(|it| it["sku"]["name"] == sku));
        world.sleep_for(Duration::from_hours(25)).await;
        carry_out(&world, "stop", Value::Null, "stopped").await;
        carry_out(&world, "start", Value::Null, "ready").await;
        world.destroy("demo").await;
        let is_the_users = |id: &String| {
            ["/resourcegroups/dns", "/resourcegroups/os-images-"].iter().any(|it| id.contains(it))
        };
        let mut left = world.sandbox.inventory();
        left.retain(|id, _| {
            id.contains("/resourcegroups/") && !is_the_users(id) || id.contains("/a/")
        });
        assert_eq!(Vec::from_iter(left.into_keys()), [""; 0]);
        assert_eq!(azure_hosts(&world), ["login.microsoftonline.com"]);
    }
}

#[tokio::test]
async fn openshift_on_a_stamp_asks_for_the_users_bundle() {
    let world = beside_a_stamp(false, &[]).without_the_layer();
    let file = document(&example("openshift/stack-hub.yaml"), &[]).to_json().to_string();
    let (status, reply) = world.call(Method::PUT, "/clusters/stamp", file).await;
    assert_eq!(status, 400, "{reply:#}");
    assert_says(&reply, "--bundle DIR");
}

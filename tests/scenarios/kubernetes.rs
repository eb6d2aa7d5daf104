//! Kubernetes installs, in each shape that a control plane, its network and its identity can take.

use std::time::Duration;

use serde_json::{Value, json};
use touchpaper::simulated;
use touchpaper_azure::Clock;
use touchpaper_cluster::Document;
use touchpaper_sandbox::StageTimes;

use crate::scale::{carry_out, to};
use crate::support::{World, document, example};

/// The first example, with `--set` for each pair.
pub fn demo(set: &[(&str, &str)]) -> Document {
    document(&example("kubernetes/cluster.yaml"), set)
}

/// One member and one worker, followed by more keys of the file.
pub fn small(more: &str) -> Document {
    file(&format!("controlPlane: {{count: 1}}\npools: [{{name: general, count: 1}}]\n{more}"))
}

pub fn file(keys: &str) -> Document {
    let head = "apiVersion: touchpaper/v1\ndistribution: kubernetes\nname: demo\nregion: centralus";
    document(&format!("{head}\n{keys}"), &[])
}

/// The keys of a file for each way in which machines are made and reached, with so many members and
/// workers.
pub fn each_shape(members: u32, workers: u32) -> [String; 2] {
    [("scaleSet", false), ("virtualMachines", true)].map(|(placement, private)| {
        format!(
            "controlPlane: {{count: {members}, placement: {placement}}}\napi: {{private: {private}}}\n\
             pools: [{{name: web, count: {workers}, placement: {placement}}}]\n"
        )
    })
}

/// How many clusters `kubeadm init` has started in each resource group.
pub fn inits(world: &World) -> Vec<u32> {
    world.sandbox.kubeadm_inits().into_values().collect()
}

/// Installs with exactly one init, and expects a destroy to leave what was there before.
async fn assert_comes_and_goes(cluster: &Document) -> Value {
    let world = World::for_cloud_of(cluster);
    simulated::provide(&world.sandbox, cluster);
    let before = world.sandbox.inventory();
    let installed = world.install(cluster).await;
    assert_eq!(inits(&world), [1]);
    world.destroy(&cluster.cluster.name).await;
    let after = world.sandbox.inventory();
    assert_eq!(Vec::from_iter(after.keys()), Vec::from_iter(before.keys()));
    assert_eq!(after, before);
    installed
}

#[tokio::test]
async fn every_example_installs_and_its_destroy_leaves_only_what_was_there() {
    let folder = format!("{}/examples/kubernetes", env!("CARGO_MANIFEST_DIR"));
    let paths = Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    assert!(paths.len() >= 4);
    for path in paths {
        assert_comes_and_goes(&document(&std::fs::read_to_string(path).unwrap(), &[])).await;
    }
}

#[tokio::test]
async fn the_example_is_ready_within_a_twentieth_of_its_critical_path() {
    let world = World::new();
    let (it, start) = (StageTimes::default(), world.clock.now());
    world.submit(&demo(&[])).await;
    while world.cluster("demo").await["state"] == "installing" {
        world.tick().await;
    }
    world.expect("demo", "ready").await;
    // Each resource takes a quarter of that stage, and three of them wait for one another.
    let first_member = it.network * 3 / 4 + it.machines + it.node_setup + it.kubeadm_init;
    // A Run Command tells the members to start, and takes this long to arrive.
    let path = first_member + Duration::from_secs(30) + 2 * it.member_join + it.node_ready;
    let taken = world.clock.now() - start;
    println!("Ready after {taken}, of which {path:?} are the critical path.");
    assert!(taken >= path && taken <= path.mul_f64(1.05).min(Duration::from_secs(1300)), "{taken}");
}

async fn assert_every_size_inits_once(placement: &str) {
    for count in [1, 3, 5] {
        let world = World::new();
        world.install(&file(&format!("controlPlane: {{count: {count}, {placement}}}"))).await;
        assert_eq!(inits(&world), [1], "{count} members");
    }
}

#[tokio::test]
async fn a_scale_set_of_members_inits_once() {
    assert_every_size_inits_once("placement: scaleSet").await;
}

#[tokio::test]
async fn members_in_zones_init_once() {
    assert_every_size_inits_once("placement: virtualMachines, zones: [1, 2, 3]").await;
}

#[tokio::test]
async fn members_in_an_availability_set_init_once() {
    assert_every_size_inits_once("placement: virtualMachines").await;
}

#[tokio::test]
async fn flatcar_boots_from_ignition() {
    let keys = "controlPlane: {count: 1, os: flatcar}\npools: [{name: a, count: 1, os: flatcar}]";
    assert_comes_and_goes(&file(keys)).await;
}

#[tokio::test]
async fn pools_of_single_machines_become_ready_on_linux_and_windows() {
    let keys = "controlPlane: {count: 1}
windows: {password: Not-a-real-1}
pools:
  - {name: linux, count: 2, placement: virtualMachines}
  - {name: win, count: 2, placement: virtualMachines, os: windows}";
    assert_comes_and_goes(&file(keys)).await;
}

#[tokio::test]
async fn a_private_cluster_is_found_ready_from_within() {
    let cluster = assert_comes_and_goes(&small("api: {private: true}")).await;
    assert!(cluster["endpoints"]["api"].as_str().unwrap().starts_with("https://10."), "{cluster}");
}

#[tokio::test]
async fn a_name_in_the_users_zone_is_one_that_the_api_answers_to() {
    let keys = "api: {dnsZone: {name: example.com, resourceGroup: dns}}";
    let cluster = assert_comes_and_goes(&small(keys)).await;
    assert_eq!(cluster["endpoints"]["api"], "https://api.demo.example.com:6443");
}

pub const USERS_NETWORK: &str = "network:
  existing: {resourceGroup: network, name: hub}
  controlPlaneSubnet: control-plane
  nodeSubnet: nodes";

#[tokio::test]
async fn the_users_network_serves_a_public_cluster_and_is_left_as_it_was() {
    assert_comes_and_goes(&small(USERS_NETWORK)).await;
}

#[tokio::test]
async fn the_cloud_provider_works_with_each_kind_of_identity() {
    let own = format!(
        "/subscriptions/{}/resourceGroups/ids/providers/Microsoft.ManagedIdentity/userAssignedIdentities/mine",
        simulated::SUBSCRIPTION
    );
    let principal = "clientId: 5a4db0c5-0000-4000-8000-000000000007, clientSecret: not-a-real-one";
    for identity in [
        "type: systemAssigned".to_owned(),
        format!("type: userAssigned, id: {own}"),
        format!("type: servicePrincipal, {principal}"),
    ] {
        assert_comes_and_goes(&small(&format!("identity: {{{identity}}}"))).await;
    }
    let single = "controlPlane: {placement: virtualMachines}\nidentity: {type: systemAssigned}";
    assert_comes_and_goes(&file(single)).await;
}

#[tokio::test]
async fn a_cluster_is_ready_however_its_cloud_controller_elects_a_leader() {
    let renamed = "leader-elect-resource-name: mine, leader-elect-resource-namespace: default";
    for (flags, private) in [(renamed, false), (renamed, true), ("leader-elect: false", true)] {
        let members = format!("controlPlane: {{count: 1, cloudControllerFlags: {{{flags}}}}}");
        World::new().install(&file(&format!("{members}\napi: {{private: {private}}}"))).await;
    }
}

#[tokio::test]
async fn the_control_planes_own_taint_with_a_value_is_given_to_its_node_once() {
    let taint = "node-role.kubernetes.io/control-plane=true:NoSchedule";
    for (file, path) in [
        ("cluster.yaml", "controlPlane.taints"),
        ("apimodel.json", "masterProfile.kubernetesConfig.kubeletConfig.--register-with-taints"),
    ] {
        let file = document(&example(&format!("kubernetes/{file}")), &[(path, taint)]);
        World::new().install(&file).await;
    }
}

#[tokio::test]
async fn a_cluster_whose_taints_leave_coredns_no_node_is_still_ready() {
    let world = World::new();
    let members = "controlPlane: {count: 1, taints: ['a=b:NoSchedule']}";
    world.install(&file(&format!("{members}\npools: [{{name: web, count: 0}}]"))).await;
    for count in [1, 0] {
        carry_out(&world, "scale", to("web", count), "ready").await;
    }
}

#[tokio::test]
async fn a_cloud_controller_that_lost_its_roles_while_stopped_fails_the_start() {
    let world = World::new();
    world.install(&small("timeouts: {cluster: 10m}")).await;
    carry_out(&world, "stop", Value::Null, "stopped").await;
    crate::kubernetes_broken::remove_roles(&world.sandbox, "/");
    let failed = carry_out(&world, "start", Value::Null, "failed").await;
    assert!(
        failed["error"]["message"].as_str().unwrap().contains("AuthorizationFailed"),
        "{failed}"
    );
}

#[tokio::test]
async fn a_cluster_stays_healthy_between_operations() {
    for keys in ["", "api: {private: true}"] {
        let world = World::new();
        world.install(&small(keys)).await;
        world.run_for(Duration::from_mins(80)).await;
        assert_eq!(world.cluster("demo").await["conditions"], json!([]));
    }
}

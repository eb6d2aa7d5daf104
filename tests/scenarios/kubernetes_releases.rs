//! A cluster's release: what it shows, what a stored cluster keeps, and what its machines refuse.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use touchpaper::simulated;
use touchpaper_blueprint::Inputs;
use touchpaper_cluster::{Document, Installed, Overrides};
use touchpaper_engine::{Caller, Request, Submission};
use touchpaper_operations::NO_UID;
use touchpaper_plan::Applied;

use crate::kubernetes::small;
use crate::kubernetes_later::wait;
use crate::scale::{carry_out, to};
use crate::support::{World, document, example};

const FILE: &str = "apiVersion: touchpaper/v1\ndistribution: kubernetes\nname: demo\n\
    region: centralus\ncontrolPlane: {count: 1}\npools: [{name: general, count: 1}]\n";

/// Installs past the checks of today's entrances, as an earlier release could.
async fn install_unchecked(flags: &str) -> (World, Value) {
    let pairs = flags.split_whitespace().map(|flag| flag.split_once('=').unwrap());
    let set = pairs.map(|(path, value)| (path.to_owned(), value.to_owned())).collect();
    let overrides = Overrides { set, installed: Installed::Perhaps, ..Overrides::default() };
    let (world, document) = (World::new(), simulated::read(FILE.as_bytes(), &overrides).unwrap());
    world.app.prepare().await.unwrap();
    simulated::provide(&world.sandbox, &document);
    let (Document { cluster, secrets, .. }, now) = (document, world.app.engine.now());
    let applied = &Applied::default();
    let inputs = Inputs { cluster: &cluster, uid: NO_UID, applied, now };
    let steps = touchpaper_blueprint::plan(inputs);
    let submission = Submission { cluster, secrets, steps, warnings: Vec::new() };
    let request =
        Request { id: None, number: None, uid: None, sent_at: now, caller: Caller::trusted("key") };
    world.app.engine.submit(&submission, &request).await.unwrap();
    world.settle().await;
    let cluster = world.cluster("demo").await;
    (world, cluster)
}

async fn put(world: &World, more: &str) -> u16 {
    world.call(Method::PUT, "/clusters/demo", format!("{FILE}{more}")).await.0
}

#[tokio::test]
async fn each_distribution_shows_its_version() {
    let world = World::new();
    for (path, version) in [
        ("kubernetes/cluster.yaml", "1.36.4"),
        ("openshift/install-config.yaml", "4.22.0"),
        ("dcos/cluster.yaml", "2.2.1"),
    ] {
        let name = path.split('/').next().unwrap();
        world.submit(&document(&example(path), &[("name", name)])).await;
        assert_eq!(world.cluster(name).await["version"], version);
    }
}

#[tokio::test]
async fn an_openshift_cluster_from_a_bundle_shows_the_version_that_it_reports() {
    let world = World::new();
    let cluster = crate::openshift::bundled(&world);
    assert_eq!(cluster.cluster.distribution.version(), None);
    assert_eq!(world.install(&cluster).await["version"], "4.22.0");
}

#[tokio::test]
async fn every_release_installs_and_is_noted_once_its_support_has_ended() {
    for minor in ["1.33", "1.34", "1.35", "1.36"] {
        let world = World::new();
        world.install(&small(&format!("version: '{minor}'"))).await;
        assert_eq!(world.log("demo").await.contains("end of support"), minor != "1.36");
        wait(&world, Duration::from_hours(240 * 24));
        let notices = world.cluster("demo").await["notices"].to_string();
        assert!(notices.contains(&format!("Support for Kubernetes {minor} ended on 202")));
    }
}

#[tokio::test]
async fn a_cluster_from_earlier_defaults_keeps_them_and_its_file_stays_identical() {
    let earlier = "version=1.34.7 controlPlane.size=Standard_D2s_v5 pools.0.size=Standard_D2s_v5";
    let (world, cluster) = install_unchecked(earlier).await;
    assert_eq!(cluster["state"], "ready", "{cluster:#}");
    assert_eq!(put(&world, "").await, 200);
    assert_eq!(put(&world, "version: '1.34'").await, 200);
    assert_eq!(put(&world, "version: 1.34.11").await, 409);
    assert_eq!(put(&world, "version: '1.36'").await, 409);
    // A message may leave the name to its file.
    world.send("requests", &json!({"action": "install", "cluster": FILE}).to_string()).await;
    world.settle().await;
    assert_eq!(world.get("/refusals").await["value"], json!([]));

    let scaled = carry_out(&world, "scale", to("general", 2), "ready").await;
    assert_eq!(scaled["version"], "1.34.7");
    let nodes = crate::kubernetes_later::ask(&world, "/api/v1/nodes").await.unwrap();
    let nodes = nodes["items"].as_array().unwrap().iter();
    let versions = Vec::from_iter(nodes.map(|it| &it["status"]["nodeInfo"]["kubeletVersion"]));
    assert_eq!(versions, ["v1.34.7"; 3]);

    world.destroy("demo").await;
    assert_eq!(put(&world, "").await, 202);
    assert_eq!(world.cluster("demo").await["version"], "1.36.4");
}

#[tokio::test]
async fn a_gate_that_only_the_stored_release_has_leaves_the_file_identical() {
    let gate = &format!(
        "subscription: {}\nkubeletFlags: {{feature-gates: ComponentSLIs=true}}",
        simulated::SUBSCRIPTION
    );
    let (world, _) =
        install_unchecked("version=1.34.7 kubeletFlags.feature-gates=ComponentSLIs=true").await;
    assert_eq!(put(&world, gate).await, 200);
    world.destroy("demo").await;
    assert_eq!(put(&world, gate).await, 400);
}

#[tokio::test]
async fn a_machine_fails_its_boot_on_what_its_release_lacks() {
    let windows =
        "windows.password=Corr3ct-horse pools.1.name=win pools.1.count=1 pools.1.os=windows";
    let image = "Canonical:ubuntu-24_04-lts:server:latest";
    for (flags, words) in [
        ("version=1.34.99", "1.34.99 cannot be had from dl.k8s.io"),
        // Preflight lets it pass where the machines' image might have the programs.
        (
            &*format!("version=1.34.99 controlPlane.image={image} pools.0.image={image}"),
            "cannot download https://dl.k8s.io/release/v1.34.99/",
        ),
        ("kubeletFlags.no-such-flag=1", "kubelet: unknown flag: --no-such-flag"),
        ("pools.0.kubeletFlags.register-schedulable=true", "unknown flag"),
        ("kubeletFlags.feature-gates=NoSuchGate=true", "unrecognized feature gate: NoSuchGate"),
        ("kubeletFlags.feature-gates=SidecarContainers=false", "is locked to true"),
        ("kubeletFlags.feature-gates=GangScheduling=true", "depends on features"),
        ("kubeletFlags.image-gc-high-threshold=banana", "invalid argument \"banana\""),
        ("kubeletFlags.image-gc-high-threshold=70", "80 must be less than"),
        ("kubeletFlags.eviction-soft=memory.available<1Gi", "grace period must be specified"),
        ("kubeletFlags.eviction-hard=memory.availabel<1Gi", "unsupported eviction signal"),
        ("controlPlane.apiServerFlags.enable-admission-plugins=EventRateLimit", "not be empty"),
        ("controlPlane.apiServerFlags.enable-admission-plugins=ImagePolicyWebhook", "no config"),
        ("controlPlane.apiServerFlags.authorization-mode=RBAC", "without the Node authorizer"),
        ("controlPlane.apiServerFlags.no-such-flag=1", "kube-apiserver: unknown flag"),
        ("controlPlane.apiServerFlags.enable-admission-plugins=PodPreset", "is unknown"),
        ("controlPlane.apiServerFlags.runtime-config=batch/v2alpha1", "not been registered"),
        ("controlPlane.controllerManagerFlags.node-monitor-period=5", "invalid argument"),
        ("controlPlane.schedulerFlags.port=0", "kube-scheduler: unknown flag"),
        ("controlPlane.etcdFlags.enable-v2=true", "etcd: unknown flag"),
        ("timeouts.cluster=5m controlPlane.cloudControllerFlags.port=0", "unknown flag"),
        // Azure hears nothing from Windows after its restart, so its node is only missed.
        (&format!("timeouts.cluster=25m {windows} pools.1.kubeletFlags.no-such-flag=1"), "win"),
    ] {
        let (_, cluster) = install_unchecked(flags).await;
        assert_eq!(cluster["state"], "failed", "{flags}");
        let message = cluster["error"]["message"].as_str().unwrap();
        assert!(message.contains(words), "{flags}: {message}");
    }
    let flag = "pools.1.kubeletFlags.windows-priorityclass=HIGH_PRIORITY_CLASS";
    let (_, cluster) = install_unchecked(&format!("timeouts.cluster=25m {windows} {flag}")).await;
    assert_eq!(cluster["state"], "ready", "{:#}", cluster["error"]);
}

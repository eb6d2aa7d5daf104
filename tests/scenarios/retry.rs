//! A retry takes up a failed install where it stopped, and leaves alone what already works.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};
use touchpaper_cluster::Document;
use touchpaper_sandbox::Sandbox;
use touchpaper_sandbox::arm::{Failure, Fault};

use crate::failures::{MACHINES, NETWORKS, assert_says, dcos, each_distribution, error_of, plant};
use crate::kubernetes::{file, inits, small};
use crate::kubernetes_broken::decoded;
use crate::kubernetes_later::{change, scale_set};
use crate::openshift::{bundled, demo};
use crate::sandbox_says_no::with_a_stale_signature;
use crate::support::{World, document, example};

const NETWORK_KINDS: [&str; 3] =
    [NETWORKS, "Microsoft.Network/loadBalancers", "Microsoft.Network/networkSecurityGroups"];

pub async fn ask_for_retry(world: &World) {
    let (status, body) = world.call(Method::POST, "/clusters/demo/retry", "").await;
    assert_eq!(status, 202, "{body:#}");
}

/// Expects a retry to end ready, and gives the type and name of each resource that it deployed.
async fn retry(world: &World) -> Vec<String> {
    world.wire.stop_interfering();
    let deployed = Arc::new(Mutex::new(Vec::new()));
    let seen = deployed.clone();
    world.wire.tamper(move |deployment| {
        let resources = deployment["template"]["resources"].as_array().unwrap().iter();
        seen.lock().unwrap().extend(resources.map(|it| format!("{} {}", it["type"], it["name"])));
    });
    ask_for_retry(world).await;
    world.settle().await;
    world.expect("demo", "ready").await;
    deployed.lock().unwrap().clone()
}

fn assert_none(deployed: &[String], parts: &[&str]) {
    let found = deployed.iter().find(|it| parts.iter().any(|part| it.contains(part)));
    assert_eq!(found, None);
}

fn failing_once(kind: &str, id_contains: &str) -> World {
    let (world, fault) = (World::new(), Fault::conflict("AllocationFailed", "No room."));
    let id_contains = id_contains.to_owned();
    plant(&world, Failure { times: Some(1), id_contains, ..Failure::of(kind, fault) });
    world
}

async fn fail_at(world: &World, cluster: &Document, step: &str) {
    world.submit(cluster).await;
    let error = error_of(world).await;
    assert_eq!(error["step"], step, "{error:#}");
}

#[tokio::test]
async fn a_retry_takes_its_own_group_for_its_own_and_keeps_the_tags_added_since() {
    for (world, cluster) in each_distribution() {
        let fault = Fault::conflict("QuotaExceeded", "Full.");
        plant(&world, Failure { times: Some(1), ..Failure::of(NETWORKS, fault) });
        fail_at(&world, &cluster, "network").await;
        let group = crate::destroy_obstacles::own_group(&world);
        world
            .sandbox
            .change(|it| it.cloud.edit(&group, |it| it.body["tags"]["keep"] = "yes".into()));
        retry(&world).await;
        assert_eq!(world.sandbox.inventory()[&group]["tags"]["keep"], "yes");
    }
}

#[tokio::test]
async fn a_bootstrap_machine_whose_signature_expired_is_replaced_with_a_new_one() {
    let world = with_a_stale_signature();
    fail_at(&world, &bundled(&world), "machines").await;
    assert_none(&retry(&world).await, &NETWORK_KINDS);
    assert_says(&world.log("demo").await.into(), "-bootstrap, which never came up");
}

#[tokio::test]
async fn only_the_machine_that_failed_is_made_again() {
    let world = failing_once(MACHINES, "master-1");
    fail_at(&world, &bundled(&world), "machines").await;
    let deployed = retry(&world).await;
    assert!(
        deployed.len() == 2 && deployed.iter().all(|it| it.contains("master-1")),
        "{deployed:?}"
    );

    let world = failing_once(MACHINES, "master-0");
    fail_at(&world, &dcos(), "machines").await;
    let deployed = retry(&world).await;
    assert_eq!(deployed.iter().filter(|it| it.contains("/virtualMachines\"")).count(), 1);
    assert_none(&deployed, &NETWORK_KINDS);
}

#[tokio::test]
async fn no_member_runs_init_until_its_failed_neighbour_is_replaced() {
    let world = World::new();
    world.submit(&file("controlPlane: {placement: virtualMachines}")).await;
    world.run_to_step("demo", "network").await;
    let uid = world.cluster("demo").await["uid"].as_str().unwrap().to_owned();
    let failure = Failure::of(MACHINES, Fault::conflict("AllocationFailed", "No room."));
    plant(&world, Failure { times: Some(1), id_contains: format!("plane-{uid:.6}-1"), ..failure });
    assert_eq!(error_of(&world).await["step"], "control-plane");
    assert_eq!(inits(&world), [0; 0]);
    assert_none(&retry(&world).await, &NETWORK_KINDS);
    assert_eq!(inits(&world), [1]);
}

#[tokio::test]
async fn a_scale_sets_failed_instance_is_reimaged_and_init_runs_once() {
    // Every machine is made at once, so all of them fail.
    for keys in ["", "pools: [{name: general, count: 1}]"] {
        let (world, step) = (World::new(), "control-plane");
        world.submit(&file(keys)).await;
        world.run_to_step("demo", step).await;
        let balancers = |change: fn(&mut Value)| {
            world.sandbox.change(|azure| {
                let ids =
                    Vec::from_iter(azure.cloud.of_kind(NETWORK_KINDS[1]).map(|it| it.id.clone()));
                ids.iter()
                    .for_each(|id| azure.cloud.edit(id, |it| change(&mut it.body["properties"])));
            })
        };
        balancers(|it| it["hidden"] = it["outboundRules"].take());
        assert_eq!(error_of(&world).await["step"], step);

        ask_for_retry(&world).await;
        assert_eq!(error_of(&world).await["details"][0]["code"], "NoEgress");

        balancers(|it| it["outboundRules"] = it["hidden"].take());
        assert_none(&retry(&world).await, &NETWORK_KINDS);
        assert_eq!(inits(&world), [1], "{keys}");
    }
}

const PLACEMENTS: [&str; 2] = ["scaleSet", "virtualMachines"];

async fn run_until(world: &World, is_reached: impl Fn() -> bool) {
    let deadline = world.app.engine.now() + Duration::from_hours(1);
    while !is_reached() {
        assert!(world.app.engine.now() < deadline, "{}", world.log("demo").await);
        world.run_for(Duration::from_secs(1)).await;
    }
}

/// An install of three members that has failed, because `fault` befell the one of this number.
async fn with_a_failed_member(placement: &str, number: usize, fault: fn(&Sandbox)) -> World {
    let world = World::new();
    world.submit(&file(&format!("controlPlane: {{placement: {placement}}}"))).await;
    run_until(&world, || world.sandbox.etcd_voters() == [(number - 1, number - 1)]).await;
    fault(&world.sandbox);
    let error = error_of(&world).await;
    assert_eq!(error["step"], "members", "{error:#}");
    world
}

async fn assert_a_retry_makes_three_voters(world: &World) {
    retry(world).await;
    assert_eq!((world.sandbox.etcd_voters(), inits(world)), (vec![(3, 3)], vec![1]));
}

#[tokio::test]
async fn a_voter_whose_join_fails_leaves_etcd_at_once() {
    for placement in PLACEMENTS {
        let world = with_a_failed_member(placement, 2, Sandbox::fail_next_member_join).await;
        assert_eq!(world.sandbox.etcd_voters(), [(1, 1)]);
        assert_a_retry_makes_three_voters(&world).await;
    }
}

#[tokio::test]
async fn a_voter_whose_join_was_cut_leaves_etcd_before_it_is_reset() {
    for placement in PLACEMENTS {
        for number in [2, 3] {
            let world =
                with_a_failed_member(placement, number, Sandbox::cut_next_member_join).await;
            assert_eq!(world.sandbox.etcd_voters(), [(3, 3)]);
            assert_a_retry_makes_three_voters(&world).await;
        }
    }
}

#[tokio::test]
async fn no_member_is_reset_until_another_confirms_that_etcd_has_let_it_go() {
    let world = with_a_failed_member("scaleSet", 2, Sandbox::cut_next_member_join).await;
    let set = scale_set(&world, "control-plane").id;
    let power = |action| {
        change(&world, Method::POST, &format!("{set}/{action}"), &json!({"instanceIds": ["0"]}));
    };
    power("poweroff");
    ask_for_retry(&world).await;
    assert_says(&error_of(&world).await, "nothing was reset");

    power("start");
    assert_eq!(world.sandbox.etcd_voters(), [(3, 3)]);
    assert_a_retry_makes_three_voters(&world).await;
}

#[tokio::test]
async fn a_pool_that_the_cloud_provider_has_edited_is_not_deployed_again() {
    let world = failing_once(MACHINES, "late-");
    let pools =
        "pools: [{name: early, count: 1}, {name: late, count: 1, placement: virtualMachines}]";
    fail_at(&world, &file(&format!("controlPlane: {{count: 1}}\n{pools}")), "pools").await;
    assert_none(&retry(&world).await, &["early"]);
}

#[tokio::test]
async fn a_failed_command_shows_its_output_and_runs_again() {
    let world = World::new();
    world.sandbox.fail_next_dcos_command("master-0");
    fail_at(&world, &dcos(), "masters").await;
    assert_says(&world.log("demo").await.into(), "The command output of master-0");
    assert_none(&retry(&world).await, &NETWORK_KINDS);
}

#[tokio::test]
async fn a_failed_installer_runs_again_in_a_new_container() {
    let world = World::new();
    world.wire.tamper(|deployment| {
        for parameter in deployment["parameters"].as_object_mut().unwrap().values_mut() {
            if let Some(text) =
                parameter["value"].as_str().and_then(decoded).filter(|it| it.contains("sig="))
            {
                parameter["value"] = json!(BASE64_STANDARD.encode(text.replace("sig=", "sig=x")));
            }
        }
    });
    fail_at(&world, &demo(), "render").await;
    assert_eq!(retry(&world).await.iter().filter(|it| it.contains("containerGroups")).count(), 1);
}

#[tokio::test]
async fn a_cluster_that_was_only_slow_is_resumed_and_nothing_is_deployed_twice() {
    let openshift = [("timeouts.bootstrap", "1m")];
    let dcos = [("name", "demo"), ("timeouts.machines", "1m")];
    for cluster in [
        document(&example("openshift/install-config.yaml"), &openshift),
        small("timeouts: {machines: 3m}"),
        document(&example("dcos/cluster.yaml"), &dcos),
    ] {
        let world = World::new();
        let names = Arc::new(Mutex::new(Vec::new()));
        let seen = names.clone();
        world.wire.intercept(move |request| {
            let path = request.uri().path();
            if request.method() == Method::PUT && path.contains("/deployments/") {
                seen.lock().unwrap().push(path.to_owned());
            }
            None
        });
        let mut ended = world.try_install(&cluster).await;
        assert_eq!(ended["error"]["code"], "DeadlineExceeded", "{ended:#}");
        for _ in 0..3 {
            if ended["error"]["code"] == "DeadlineExceeded" {
                world.run_for(Duration::from_mins(15)).await;
                ask_for_retry(&world).await;
                world.settle().await;
                ended = world.cluster("demo").await;
            }
        }
        world.expect("demo", "ready").await;
        assert!(names.lock().unwrap().windows(2).all(|pair| pair[0] != pair[1]));
    }
}

//! Replacing the machines of a Kubernetes cluster that have died.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use touchpaper_sandbox::arm::{Failure, Fault};

use crate::failures::{assert_says, error_of, plant};
use crate::kubernetes::{each_shape, file, inits};
use crate::kubernetes_later::change;
use crate::kubernetes_upgrade::assert_kept_quorum;
use crate::scale::{ask, carry_out, machines, refusal};
use crate::support::World;

const HALF_AN_HOUR: Duration = Duration::from_mins(30);

async fn installed(keys: &str) -> World {
    let world = World::new();
    world.install(&file(keys)).await;
    world.sandbox.watch_nodes("control-plane");
    world.sandbox.watch_nodes("web");
    world
}

/// The machines of these places among those whose ids have this part hang. Gives their nodes.
fn kill(world: &World, part: &str, places: &[usize]) -> Vec<String> {
    let all = machines(world, part);
    places.iter().map(|place| world.sandbox.break_machine(&all[*place])).collect()
}

fn ready(world: &World, pool: &str) -> usize {
    world.sandbox.node_counts(pool).unwrap().last().unwrap().ready
}

#[tokio::test]
async fn a_dead_worker_is_replaced_within_half_an_hour_whenever_it_dies() {
    for keys in each_shape(1, 3) {
        let world = installed(&keys).await;
        for pause in [0, 3, 6, 9] {
            world.run_for(Duration::from_mins(pause)).await;
            kill(&world, "/web-", &[0]);
            world.run_for(HALF_AN_HOUR).await;
            assert_eq!(ready(&world, "web"), 3, "{}", world.log("demo").await);
            world.settle().await;
            assert_eq!(world.sandbox.kubernetes_nodes().len(), 4);
            assert_eq!(machines(&world, "/web-").len(), 3);
        }
        world.run_for(HALF_AN_HOUR).await;
        let cluster = world.expect("demo", "ready").await;
        assert_eq!((&cluster["health"], &cluster["conditions"]), (&json!("healthy"), &json!([])));
    }
}

#[tokio::test]
async fn a_fault_that_takes_most_of_a_pool_replaces_nothing_until_a_person_asks() {
    let world = installed(&each_shape(1, 4)[0]).await;
    let before = machines(&world, "/web-");
    kill(&world, "/web-", &[0, 1]);
    world.run_for(3 * HALF_AN_HOUR).await;
    assert_eq!(machines(&world, "/web-"), before);
    let cluster = world.expect("demo", "ready").await;
    assert_says(&cluster["conditions"], "2 of the 4 machines of web are unhealthy");
    assert_eq!(cluster["health"], "degraded");

    carry_out(&world, "repair", Value::Null, "ready").await;
    let after = machines(&world, "/web-");
    assert_eq!((after.len(), &after[..2], ready(&world, "web")), (4, &before[2..], 4));
}

#[tokio::test]
async fn a_pool_without_auto_repair_or_with_data_disks_keeps_its_dead_worker() {
    for key in ["autoRepair: false", "dataDisks: [{sizeGB: 32}]"] {
        let pools = format!("pools: [{{name: web, count: 3, {key}}}]");
        let world = installed(&format!("controlPlane: {{count: 1}}\n{pools}")).await;
        let before = machines(&world, "/web-");
        kill(&world, "/web-", &[0]);
        world.run_for(3 * HALF_AN_HOUR).await;
        assert_eq!(machines(&world, "/web-"), before);
        assert_eq!(world.cluster("demo").await["health"], "degraded");
    }
}

#[tokio::test]
async fn an_evicted_spot_machine_neither_fails_an_install_nor_counts_as_sickness() {
    let world = World::new();
    world
        .submit(&file("controlPlane: {count: 1}\npools: [{name: web, count: 3, spot: true}]"))
        .await;
    world.run_to_step("demo", "members").await;
    world.sandbox.evict(&machines(&world, "/web-")[0]);
    world.settle().await;
    world.expect("demo", "ready").await;

    world.sandbox.evict(machines(&world, "/web-").last().unwrap());
    let left = machines(&world, "/web-");
    world.run_for(3 * HALF_AN_HOUR).await;
    let cluster = world.expect("demo", "ready").await;
    assert_eq!((&cluster["health"], &cluster["conditions"]), (&json!("healthy"), &json!([])));
    assert_eq!(machines(&world, "/web-"), left);
}

#[tokio::test]
async fn a_member_is_replaced_whether_it_is_dead_or_well() {
    for keys in each_shape(3, 1) {
        let world = installed(&keys).await;
        kill(&world, "/control-plane-", &[0]);
        world.run_for(Duration::from_mins(2)).await;
        carry_out(&world, "repair", Value::Null, "ready").await;
        assert_eq!(world.sandbox.etcd_voters(), [(3, 3)]);

        let well = world.sandbox.kubernetes_nodes().into_keys().nth(1).unwrap();
        carry_out(&world, "repair", json!({"node": well}), "ready").await;
        assert_eq!((world.sandbox.etcd_voters(), inits(&world)), (vec![(3, 3)], vec![1]));
        assert_eq!(
            (machines(&world, "/control-plane-").len(), ready(&world, "control-plane")),
            (3, 3)
        );
        assert_kept_quorum(&world);
        world.destroy("demo").await;
    }
}

#[tokio::test]
async fn a_repair_that_would_cost_the_quorum_is_refused() {
    let world = installed(&each_shape(1, 1)[0]).await;
    let only = world.sandbox.kubernetes_nodes().into_keys().next().unwrap();
    assert!(refusal(&world, "repair", json!({"node": only})).await.contains("QuorumAtRisk"));
    assert!(refusal(&world, "repair", json!({"node": "other"})).await.contains("NodeNotFound"));

    let world = installed(&each_shape(3, 1)[0]).await;
    let before = machines(&world, "/control-plane-");
    kill(&world, "/control-plane-", &[2]);
    let needed = world.sandbox.kubernetes_nodes().into_keys().next().unwrap();
    assert_eq!(ask(&world, "repair", json!({"node": needed})).await.0, 202);
    assert_eq!(error_of(&world).await["code"], "QuorumAtRisk");
    assert_eq!(machines(&world, "/control-plane-"), before);
    assert_kept_quorum(&world);
    carry_out(&world, "repair", Value::Null, "ready").await;
}

#[tokio::test]
async fn a_budget_neither_holds_up_a_dead_workers_repair_nor_is_broken_by_a_healthy_ones() {
    for keys in each_shape(1, 1) {
        let world = installed(&keys).await;
        world.sandbox.run_workload("site", "web", 2, 1);
        let well = world.sandbox.kubernetes_nodes().into_keys().next_back().unwrap();
        carry_out(&world, "repair", json!({"node": well}), "ready").await;
        assert!(!world.sandbox.kubernetes_nodes().contains_key(&well));
        assert_eq!(world.sandbox.fewest_available("site"), Some(1));

        kill(&world, "/web-", &[0]);
        carry_out(&world, "repair", Value::Null, "ready").await;
        assert_eq!((machines(&world, "/web-").len(), ready(&world, "web")), (1, 1));
    }
}

#[tokio::test]
async fn another_member_is_asked_when_the_first_ones_script_fails() {
    let world = installed(&each_shape(3, 1)[0]).await;
    let first = machines(&world, "/control-plane-").remove(0);
    // It has an agent, and no API server.
    change(&world, Method::POST, &format!("{first}/reimage"), &json!({}));
    carry_out(&world, "backup", Value::Null, "ready").await;
    carry_out(&world, "repair", Value::Null, "ready").await;
    assert_eq!((world.sandbox.etcd_voters(), inits(&world)), (vec![(3, 3)], vec![1]));
}

#[tokio::test]
async fn a_cluster_whose_start_misses_a_worker_still_repairs_it() {
    let world = installed(&each_shape(1, 3)[0]).await;
    kill(&world, "/web-", &[0]);
    carry_out(&world, "stop", Value::Null, "stopped").await;
    carry_out(&world, "start", Value::Null, "failed").await;
    world.run_for(HALF_AN_HOUR).await;
    assert_eq!(ready(&world, "web"), 3);
    carry_out(&world, "retry", Value::Null, "ready").await;
}

#[tokio::test]
async fn after_a_long_stop_no_more_workers_go_until_the_first_has_a_successor() {
    let world = installed(&each_shape(1, 3)[0]).await;
    carry_out(&world, "stop", Value::Null, "stopped").await;
    world.sleep_for(Duration::from_hours(400 * 24)).await;
    let kind = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines";
    plant(&world, Failure::of(kind, Fault::conflict("AllocationFailed", "No room.")));
    let before = machines(&world, "/web-");
    carry_out(&world, "start", Value::Null, "failed").await;
    let after = machines(&world, "/web-");
    assert_eq!(before.iter().filter(|it| after.contains(it)).count(), 2);
}

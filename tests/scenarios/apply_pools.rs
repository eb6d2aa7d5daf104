//! Adding, removing and replacing the machines of Kubernetes' pools.

use std::time::Duration;

use serde_json::{Value, json};
use touchpaper_azure::{Api, Precondition, ResourceId};
use touchpaper_cluster::Document;

use crate::apply::{apply, changes, try_apply, with};
use crate::failures::{assert_says, error_of};
use crate::kubernetes::{file, inits};
use crate::scale::{ask, carry_out, machines};
use crate::support::World;

fn web(pool: &str, more: &str) -> Document {
    file(&format!("controlPlane: {{count: 1}}\npools: [{{name: web, {pool}}}]\n{more}"))
}

/// The fewest and the most nodes of the pool that have taken pods at once.
fn range(world: &World) -> (usize, usize) {
    let counts = world.sandbox.node_counts("web").unwrap();
    let schedulable = || counts.iter().map(|it| it.schedulable);
    (schedulable().min().unwrap(), schedulable().max().unwrap())
}

/// The first machine whose id has this part stops answering.
fn hang(world: &World, part: &str) {
    world.sandbox.break_machine(&machines(world, part)[0]);
}

async fn assert_rolls(first: Document, set: (&str, &str)) {
    let world = World::new();
    apply(&world, &first).await;
    let old = machines(&world, "/web-");
    world.sandbox.watch_nodes("web");
    world.sandbox.run_workload("shop", "web", 3, 2);
    let second = with(&first, &[set]);
    let found = changes(&world, &second).await;
    assert!(
        !found.is_empty() && found.iter().all(|it| it.ends_with("replacesMachines")),
        "{found:?}"
    );
    apply(&world, &second).await;
    let new = machines(&world, "/web-");
    assert!(new.len() == 3 && new.iter().all(|id| !old.contains(id)), "{new:#?}");
    assert_eq!(range(&world), (3, 4));
    assert_eq!(world.sandbox.fewest_available("shop"), Some(2));
    assert_eq!(Vec::from_iter(world.sandbox.kubernetes_nodes().into_values()), [false; 4]);
    assert_eq!(inits(&world), [1]);
    world.destroy("demo").await;
}

#[tokio::test]
async fn a_scale_set_is_replaced_within_its_surge_and_its_disruption_budget() {
    assert_rolls(web("count: 3", ""), ("pools[0].size", "Standard_D8s_v5")).await;
}

#[tokio::test]
async fn single_machines_of_a_private_cluster_are_replaced_in_the_same_way() {
    let first = web("count: 3, placement: virtualMachines, publicIP: true", "api: {private: true}");
    assert_rolls(first, ("pools[0].labels.tier", "front")).await;
}

#[tokio::test]
async fn a_machine_that_goes_without_a_drain_shows_in_the_counts() {
    let world = World::new();
    apply(&world, &web("count: 2", "")).await;
    world.sandbox.watch_nodes("web");
    world.sandbox.run_workload("shop", "web", 2, 2);
    let machine = ResourceId::new(&machines(&world, "/web-")[0]);
    world.app.arm.delete(&machine, Api::Compute, Precondition::Always).await.unwrap();
    world.run_for(Duration::from_mins(3)).await;
    assert_eq!((range(&world), world.sandbox.fewest_available("shop")), ((1, 2), Some(1)));
}

#[tokio::test]
async fn a_replacement_that_a_budget_stops_can_go_on_or_back() {
    for goes_on in [true, false] {
        let (world, first) = (World::new(), web("count: 2", "timeouts: {machines: 20m}"));
        apply(&world, &first).await;
        let old = machines(&world, "/web-");
        let node = world.sandbox.kubernetes_nodes().pop_last().unwrap().0;
        world.sandbox.run_pod(&node, "database", true);
        world.sandbox.watch_nodes("web");
        let second = with(&first, &[("pools[0].osDisk.sizeGB", "200")]);
        let failed = try_apply(&world, &second, "failed").await;
        assert_says(&failed["error"]["message"], "disruption budget");
        assert_eq!(machines(&world, "/web-").len(), 3);
        if goes_on {
            world.sandbox.run_pod(&node, "database", false);
            carry_out(&world, "retry", Value::Null, "ready").await;
        } else {
            apply(&world, &first).await;
        }
        let now = machines(&world, "/web-");
        assert_eq!((now.len(), now == old), (2, !goes_on));
        assert_eq!(range(&world).0, 2);
        assert_eq!(Vec::from_iter(world.sandbox.kubernetes_nodes().into_values()), [false; 3]);
    }
}

#[tokio::test]
async fn a_third_file_removes_a_new_node_that_never_was_ready_before_one_that_works() {
    let (world, first) = (World::new(), web("count: 1", "timeouts: {cluster: 10m}"));
    apply(&world, &first).await;
    world.sandbox.watch_nodes("web");
    assert_eq!(
        ask(&world, "apply", with(&first, &[("pools[0].labels.a", "b")]).to_json()).await.0,
        202
    );
    while world.sandbox.kubernetes_nodes().keys().all(|name| !name.starts_with("web-g1-")) {
        world.tick().await;
    }
    hang(&world, "/web-g1-");
    assert_eq!(error_of(&world).await["step"], "new-nodes");
    apply(&world, &with(&first, &[("pools[0].labels.a", "c")])).await;
    assert_eq!(range(&world).0, 1);
}

#[tokio::test]
async fn a_dead_node_does_not_fail_a_change_to_something_else() {
    let (world, first) = (World::new(), web("count: 2", ""));
    apply(&world, &first).await;
    hang(&world, "/web-");
    world.run_for(Duration::from_mins(5)).await;
    apply(&world, &with(&first, &[("tags.a", "b")])).await;
    world.run_for(Duration::from_mins(30)).await;
    assert_eq!(world.expect("demo", "ready").await["health"], "degraded");
}

#[tokio::test]
async fn another_order_of_extensions_is_a_change() {
    let world = World::new();
    let ordered = |names: [&str; 2]| {
        let extension = |name| {
            format!(
                "{{name: {name}, publisher: Microsoft.Azure.{name}, type: {name}, version: '1.0'}}"
            )
        };
        web(&format!("count: 1, extensions: [{}]", names.map(extension).join(", ")), "")
    };
    world.submit(&ordered(["one", "two"])).await;
    world.tick().await;
    assert_eq!(changes(&world, &ordered(["two", "one"])).await.len(), 1);
}

#[tokio::test]
async fn a_pool_that_takes_over_from_another_is_there_before_that_goes() {
    let world = World::new();
    apply(&world, &web("count: 2", "")).await;
    world.sandbox.watch_nodes("web");
    world.sandbox.run_workload("shop", "web", 2, 1);
    let second = file("controlPlane: {count: 1}\npools: [{name: webb, count: 2}]");
    assert_eq!(
        changes(&world, &second).await,
        ["pools[web] replacesMachines", "pools[webb] inPlace"]
    );
    assert_eq!(apply(&world, &second).await["pools"], json!({"webb": 2}));
    assert_eq!(range(&world), (2, 4));
    assert_eq!(world.sandbox.inventory().keys().find(|id| id.contains("/web-")), None);
}

#[tokio::test]
async fn the_members_bring_the_device_plugin_for_a_first_gpu_pool() {
    let (world, first) = (World::new(), web("count: 1", ""));
    apply(&world, &first).await;
    let second = with(
        &first,
        &[
            ("pools[1].name", "gpu"),
            ("pools[1].count", "1"),
            ("pools[1].size", "Standard_NC4as_T4_v3"),
        ],
    );
    let steps = |plan: Value| plan["steps"].as_array().unwrap().clone();
    let expected = ["preflight", "addons", "pool-gpu", "ready"];
    assert_eq!(steps(crate::apply::plan(&world, &second).await), expected);
    apply(&world, &second).await;
    let larger = with(&second, &[("pools[1].count", "2")]);
    assert_eq!(
        steps(crate::apply::plan(&world, &larger).await),
        ["preflight", "pool-gpu", "ready"]
    );
}

#[tokio::test]
async fn new_secrets_reach_every_machine_and_no_answer() {
    let world = World::new();
    let login = world.sandbox.cluster_login("demo");
    let keys = |password: &str| {
        let registry =
            format!("registry: {{server: r.example.com, username: me, password: {password}}}");
        let (id, secret) = (&login.client_id, &login.client_secret);
        web(
            "count: 1",
            &format!(
                "{registry}\nidentity: {{type: servicePrincipal, clientId: {id}, clientSecret: '{secret}'}}"
            ),
        )
    };
    apply(&world, &keys("first-word")).await;
    let logins = || {
        let lines = world.sandbox.describe(str::to_owned).into_iter();
        Vec::from_iter(lines.filter(|line| line.contains("/registry/")))
    };
    let before = logins();
    let plan = crate::apply::plan(&world, &keys("second-word")).await;
    assert_eq!(plan["changes"][0]["path"], "registry.password");
    let applied = apply(&world, &keys("second-word")).await;
    let value = |line: &String| line.split_once(" = ").unwrap().1.to_owned();
    let after = logins();
    assert!(before.len() >= 3 && after.len() == before.len(), "{after:#?}");
    assert!(after.iter().all(|line| before.iter().all(|old| value(old) != value(line))));
    let shown = format!(
        "{plan}{applied}{}{}",
        world.log("demo").await,
        world.get("/clusters/demo/file").await
    );
    assert!(!shown.contains("-word") && !shown.contains(&login.client_secret));
}

#[tokio::test]
#[ignore = "It makes 2,000 machines."]
async fn a_thousand_nodes_are_replaced_with_a_small_record_and_no_loss_of_capacity() {
    let world = World::new();
    let first = web(
        "count: 1000, size: Standard_D2s_v5",
        "podNetwork: {pods: 10.128.0.0/12}\nnetwork: {egress: natGateway}",
    );
    apply(&world, &first).await;
    world.sandbox.watch_nodes("web");
    let second = with(&first, &[("pools[0].labels.tier", "front")]);
    assert_eq!(ask(&world, "apply", second.to_json()).await.0, 202);
    let mut largest = 0;
    while world.cluster("demo").await["state"] == "updating" {
        world.tick().await;
        let record = world.records().get("clusters/demo").await.unwrap().unwrap();
        largest = largest.max(record.bytes.len());
    }
    world.expect("demo", "ready").await;
    println!("The record had at most {largest} bytes.");
    assert!(largest < 64_000, "{largest}");
    assert_eq!(range(&world), (1000, 1100));
    assert_eq!((machines(&world, "/web-g1-").len(), machines(&world, "/web-").len()), (1000, 1000));
}

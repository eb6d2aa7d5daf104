//! Upgrading Kubernetes by changing `version`.

use serde_json::{Value, json};

use crate::apply::{apply, plan, try_apply, with};
use crate::failures::assert_says;
use crate::kubernetes::{each_shape, file, inits};
use crate::scale::{ask, carry_out, machines, refusal};
use crate::support::World;

/// Fails unless etcd has had its quorum ever since the members' nodes were first watched.
#[track_caller]
pub fn assert_kept_quorum(world: &World) {
    let counts = world.sandbox.node_counts("control-plane").unwrap();
    assert!(counts.iter().all(|it| it.has_quorum), "{counts:?}");
}

#[tokio::test]
async fn a_snapshot_comes_first_then_each_member_in_place_and_then_new_workers() {
    for keys in each_shape(3, 2) {
        let (world, first) = (World::new(), file(&format!("version: 1.34.3\n{keys}")));
        apply(&world, &first).await;
        let (members, workers) = (machines(&world, "/control-plane-"), machines(&world, "/web-"));
        world.sandbox.watch_nodes("control-plane");
        world.sandbox.run_workload("shop", "web", 2, 1);

        let second = with(&first, &[("version", "1.35.4")]);
        let steps = plan(&world, &second).await["steps"].to_string();
        let order =
            ["backup", "upgrade-first", "upgrade-members", "upgrade-kubelets", "addons", "web"];
        assert!(order.map(|name| steps.find(name).unwrap()).is_sorted(), "{steps}");
        let upgraded = apply(&world, &second).await;

        assert_eq!(world.sandbox.member_versions(), [["1.35.4"; 3]]);
        assert_eq!(machines(&world, "/control-plane-"), members);
        let new = machines(&world, "/web-");
        assert!(new.len() == 2 && new.iter().all(|id| !workers.contains(id)), "{new:#?}");
        let backup = &upgraded["backups"][0];
        assert_eq!([&backup["reason"], &backup["version"]], ["upgrade", "1.34.3"]);
        assert_kept_quorum(&world);
        assert!(world.sandbox.fewest_available("shop") >= Some(1));
        assert_eq!(inits(&world), [1]);
    }
}

#[tokio::test]
async fn a_skipped_minor_and_a_downgrade_are_refused() {
    let (world, first) = (World::new(), file("version: 1.34.3\ncontrolPlane: {count: 1}"));
    apply(&world, &first).await;
    for (version, why) in [("1.36", "skip"), ("1.33.4", "downgrade"), ("1.34.1", "downgrade")] {
        let said = refusal(&world, "apply", with(&first, &[("version", version)]).to_json()).await;
        assert!(said.contains("`version` cannot change") && said.contains(why), "{said}");
    }
}

#[tokio::test]
async fn a_failure_halfway_leaves_a_cluster_that_can_be_backed_up_repaired_and_retried() {
    let world = World::new();
    let first = file(&format!("version: 1.34.3\n{}", each_shape(3, 1)[0]));
    apply(&world, &first).await;
    world.sandbox.watch_nodes("control-plane");
    world.sandbox.fail_next_member_upgrade();
    let failed = try_apply(&world, &with(&first, &[("version", "1.35.4")]), "failed").await;
    assert_says(&failed["error"]["message"], "couldn't upgrade control plane");
    assert_eq!(world.sandbox.member_versions(), [["1.35.4", "1.34.3", "1.34.3"]]);
    assert!(refusal(&world, "apply", first.to_json()).await.contains("downgrade"));

    let member = world.sandbox.break_machine(&machines(&world, "/control-plane-")[2]);
    for (action, body) in [("backup", Value::Null), ("repair", json!({"node": member}))] {
        assert_eq!(ask(&world, action, body).await.0, 202);
        world.settle().await;
        assert_eq!(world.expect("demo", "failed").await["error"], failed["error"]);
    }
    carry_out(&world, "retry", Value::Null, "ready").await;
    assert_eq!(world.sandbox.member_versions(), [["1.35.4"; 3]]);
    assert_kept_quorum(&world);
}

#[tokio::test]
async fn no_member_is_upgraded_while_another_is_down() {
    let world = World::new();
    let first = file("version: 1.34.3\ncontrolPlane: {count: 3}");
    apply(&world, &first).await;
    world.sandbox.watch_nodes("control-plane");
    world.sandbox.break_machine(&machines(&world, "/control-plane-")[1]);
    try_apply(&world, &with(&first, &[("version", "1.35.4")]), "failed").await;
    assert_eq!(world.sandbox.member_versions(), [["1.34.3"; 3]]);
    assert_kept_quorum(&world);
}

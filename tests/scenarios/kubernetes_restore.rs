//! Snapshots of etcd, and bringing a cluster back to one.

use std::time::Duration;

use serde_json::{Value, json};

use crate::failures::assert_says;
use crate::kubernetes::{each_shape, file, small};
use crate::scale::{carry_out, machines, refusal, to};
use crate::support::World;

const DAY: Duration = Duration::from_hours(24);

fn reasons(cluster: &Value) -> Vec<&str> {
    let backups = cluster["backups"].as_array().unwrap();
    backups.iter().map(|it| it["reason"].as_str().unwrap()).collect()
}

async fn blobs(world: &World) -> touchpaper_azure::Container {
    let record = world.app.engine.store.find("demo").await.unwrap().unwrap();
    let blob = world.app.blueprint_of(&record).backup_blob("").unwrap();
    world.app.container_of(&blob).await.unwrap()
}

#[tokio::test]
async fn a_snapshot_is_taken_daily_and_before_a_stop_and_the_newest_of_each_kind_are_kept() {
    let world = World::new();
    world.install(&small("backup: {keep: 2}")).await;
    carry_out(&world, "stop", Value::Null, "stopped").await;
    carry_out(&world, "start", Value::Null, "ready").await;
    for _ in 0..4 {
        world.sleep_for(DAY).await;
    }
    let cluster = world.expect("demo", "ready").await;
    assert_eq!(reasons(&cluster), ["stop", "schedule", "schedule"]);
    let stored = blobs(&world).await.list("").await.unwrap().into_iter().map(|it| it.name);
    let ids = cluster["backups"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap());
    assert_eq!(Vec::from_iter(stored), Vec::from_iter(ids.map(|id| format!("{id}.db.gz"))));
}

#[tokio::test]
async fn with_backups_off_only_a_request_takes_one() {
    let world = World::new();
    world.install(&small("backup: {enabled: false}")).await;
    world.sleep_for(2 * DAY).await;
    assert!(refusal(&world, "restore", Value::Null).await.contains("BackupNotFound"));
    assert_eq!(reasons(&carry_out(&world, "backup", Value::Null, "ready").await), ["request"]);
}

#[tokio::test]
async fn a_cluster_that_cannot_take_a_snapshot_says_so_and_still_stops() {
    let world = World::new();
    world.install(&small("")).await;
    world.sandbox.break_machine(&machines(&world, "/control-plane-")[0]);
    world.sleep_for(DAY).await;
    assert_says(&world.expect("demo", "ready").await["conditions"], "backup");
    assert_eq!(carry_out(&world, "stop", Value::Null, "stopped").await["backups"], json!([]));
}

#[tokio::test]
async fn a_restore_brings_back_a_control_plane_without_its_quorum_or_its_only_member() {
    for (members, dead) in [(3, 2), (1, 1)] {
        for keys in each_shape(members, 1) {
            let world = World::new();
            touchpaper::simulated::provide(&world.sandbox, &file(&keys));
            let before = world.sandbox.inventory();
            world.install(&file(&keys)).await;
            carry_out(&world, "backup", Value::Null, "ready").await;
            // The snapshot does not know this worker.
            carry_out(&world, "scale", to("web", 2), "ready").await;
            for machine in &machines(&world, "/control-plane-")[..dead] {
                world.sandbox.break_machine(machine);
            }
            world.run_for(Duration::from_mins(30)).await;
            assert_ne!(world.cluster("demo").await["health"], "healthy");

            let restored = carry_out(&world, "restore", Value::Null, "ready").await;
            let members = members as usize;
            assert_eq!(restored["health"], "healthy");
            assert_eq!(world.sandbox.etcd_voters(), [(members, members)]);
            assert_eq!(world.sandbox.kubernetes_nodes().len(), members + 2);
            world.destroy("demo").await;
            assert_eq!(world.sandbox.inventory(), before);
        }
    }
}

#[tokio::test]
async fn a_snapshot_that_is_gone_or_changed_resets_nothing() {
    let world = World::new();
    world.install(&small("")).await;
    let backup = carry_out(&world, "backup", Value::Null, "ready").await["backups"][0].take();
    let (id, bytes) = (&backup["id"], backup["bytes"].as_u64().unwrap() as usize);
    let (blobs, name) = (blobs(&world).await, format!("{}.db.gz", id.as_str().unwrap()));
    let always = || touchpaper_azure::Precondition::Always;
    assert!(refusal(&world, "restore", json!({"from": "1"})).await.contains("BackupNotFound"));
    let saved = blobs.get(&name).await.unwrap().unwrap().bytes;
    blobs.delete(&name, always()).await.unwrap();
    assert!(refusal(&world, "restore", json!({"from": id})).await.contains("BackupMissing"));

    blobs.put(&name, "other".into(), &Default::default(), always()).await.unwrap();
    assert!(refusal(&world, "restore", Value::Null).await.contains("BackupMissing"));
    blobs.put(&name, vec![0; bytes].into(), &Default::default(), always()).await.unwrap();
    assert!(refusal(&world, "restore", Value::Null).await.contains("BackupMissing"));

    // A copy that is put back is as good, and a change after the request is still found in time.
    blobs.put(&name, saved, &Default::default(), always()).await.unwrap();
    assert_eq!(crate::scale::ask(&world, "restore", Value::Null).await.0, 202);
    blobs.put(&name, vec![0; bytes].into(), &Default::default(), always()).await.unwrap();
    world.settle().await;
    assert_says(&world.cluster("demo").await["error"]["message"], "nothing was reset");
    assert_eq!(world.sandbox.etcd_voters(), [(1, 1)]);
}

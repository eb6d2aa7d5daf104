//! A Kubernetes cluster's add-ons, its users' manifests, and its autoscaler.

use std::time::Duration;

use serde_json::json;
use touchpaper_sandbox::arm::id;

use crate::apply::{apply, with};
use crate::failures::assert_says;
use crate::kubernetes::{file, small};
use crate::kubernetes_later::scale_set;
use crate::scale::{ask, machines, to};
use crate::support::World;

fn group(world: &World) -> String {
    id::group_id(&scale_set(world, "control-plane").id).to_owned()
}

fn has(world: &World, addon: &str) -> bool {
    world.sandbox.addons_in(&group(world)).iter().any(|it| it == addon)
}

#[tokio::test]
async fn a_new_cluster_has_volumes_and_policies_and_its_destroy_accounts_for_each_volume() {
    let world = World::new();
    touchpaper::simulated::provide(&world.sandbox, &small(""));
    let before = world.sandbox.inventory();
    world.install(&small("")).await;
    assert!(has(&world, "network-policies") && !has(&world, "azure-files"));
    let disk = world.sandbox.claim_disk(&group(&world)).unwrap();
    assert_says(&world.destroy("demo").await["removed"], id::name(&disk));
    assert_eq!(world.sandbox.inventory(), before);
}

#[tokio::test]
async fn add_ons_and_manifests_come_and_go_without_touching_a_machine() {
    let world = World::new();
    let manifest = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter2}}";
    let first = small(&format!("manifests: [{{name: own, content: '{manifest}'}}]"));
    apply(&world, &first).await;
    let (before, names) = (machines(&world, ""), ["azure-disk", "azure-files", "metrics-server"]);
    assert!(has(&world, "manifest-own"));

    let set = [
        ("addons.azureDisk", "false"),
        ("addons.azureFiles", "true"),
        ("addons.metricsServer", "true"),
        ("manifests[1].name", "later"),
        ("manifests[1].content", manifest),
    ];
    let cluster = apply(&world, &with(&first, &set)).await;
    assert_eq!(names.map(|it| has(&world, it)), [false, true, true]);
    assert!(has(&world, "manifest-later"));
    assert!(!format!("{cluster}{}", world.log("demo").await).contains("hunter2"));

    apply(&world, &with(&first, &[("addons.azureDisk", "true")])).await;
    assert_eq!(names.map(|it| has(&world, it)), [true, false, false]);
    assert_eq!(machines(&world, ""), before);
}

#[tokio::test]
async fn the_count_of_an_autoscaled_pool_is_never_ours_to_set_or_to_judge() {
    let world = World::new();
    let first = file("controlPlane: {count: 1}\npools: [{name: web, autoscale: {min: 1, max: 5}}]");
    apply(&world, &first).await;
    let count = || machines(&world, "/web-").len();
    assert_eq!(count(), 1);
    let (status, reply) = ask(&world, "scale", to("web", 2)).await;
    assert!(status == 409 && reply.to_string().contains("autoscale"), "{status} {reply:#}");

    // By then the first token has ended.
    for _ in 0..5 {
        world.sleep_for(Duration::from_hours(48)).await;
    }
    world.sandbox.autoscale(&scale_set(&world, "web").id, 3).unwrap();
    world.run_for(Duration::from_mins(70)).await;
    let cluster = apply(&world, &with(&first, &[("tags.team", "red")])).await;
    assert_eq!((&cluster["health"], &cluster["conditions"]), (&json!("healthy"), &json!([])));
    assert_eq!((count(), world.sandbox.kubernetes_nodes().len()), (3, 4));

    let old = machines(&world, "/web-");
    apply(&world, &with(&first, &[("pools[0].size", "Standard_D8s_v5")])).await;
    assert!(count() == 3 && machines(&world, "/web-").iter().all(|id| !old.contains(id)));
    world.sandbox.autoscale(&scale_set(&world, "web").id, 4).unwrap();
    world.run_for(Duration::from_mins(15)).await;

    apply(&world, &file("controlPlane: {count: 1}\npools: [{name: web, count: 2}]")).await;
    assert!(count() == 2 && !has(&world, "autoscaler"));
}

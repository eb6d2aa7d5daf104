//! Records and sealed secrets come back from the backup account, and only those that should.

use std::time::Duration;

use http::Method;
use touchpaper_azure::{Container, Precondition, Seams};
use touchpaper_operations::{RECORDS_CONTAINER, setting};

use crate::kubernetes::{file, small};
use crate::scale::{carry_out, to};
use crate::support::World;

/// Longer than the time between two runs of the timer that makes the copies.
const A_ROUND: Duration = Duration::from_mins(6);

/// The records' container and the backup's come with it.
fn world() -> (World, Container, Container) {
    let world = World::with(1, |settings| {
        let connection = settings.get(setting::STORAGE).unwrap().to_owned();
        settings.insert(setting::BACKUP, connection);
    });
    let seams = Seams { transport: world.wire.clone(), clock: world.clock.clone() };
    let connection = world.settings.get(setting::STORAGE).unwrap();
    let [records, backup] = [RECORDS_CONTAINER, "touchpaper-backup"]
        .map(|name| Container::from_connection_string(connection, name, &seams).unwrap());
    (world, records, backup)
}

async fn names(container: &Container) -> Vec<String> {
    container.list("").await.unwrap().into_iter().map(|blob| blob.name).collect()
}

#[tokio::test]
async fn a_cluster_whose_blobs_were_deleted_works_again_and_leaves_no_copy_when_destroyed() {
    let (world, records, backup) = world();
    world.install(&small("ttl: 8h")).await;
    world.run_for(A_ROUND).await;
    let (status, extended) =
        world.call(Method::POST, "/clusters/demo/extend", r#"{"duration": "100h"}"#).await;
    assert!(status < 300, "{extended:#}");
    world.run_for(A_ROUND).await;

    for name in names(&records).await {
        records.delete(&name, Precondition::Always).await.unwrap();
    }
    assert_eq!(world.call(Method::GET, "/clusters/demo", "").await.0, 404);
    world.run_for(A_ROUND).await;
    assert_eq!(world.expect("demo", "ready").await["expiresAt"], extended["expiresAt"]);
    carry_out(&world, "scale", to("general", 2), "ready").await;

    world.destroy("demo").await;
    world.run_for(A_ROUND).await;
    assert_eq!(names(&backup).await, [""; 0]);
    let is_history =
        |name: &String| ["tombstones/", "audit/", "spend"].iter().any(|it| name.starts_with(it));
    assert!(names(&records).await.iter().all(is_history));
}

#[tokio::test]
async fn a_damaged_record_does_not_replace_its_copy_which_comes_back_once_it_is_deleted() {
    let (world, records, backup) = world();
    world.install(&small("")).await;
    world.run_for(A_ROUND).await;
    let (name, copies) = ("clusters/demo", names(&backup).await);
    let metadata = records.get(name).await.unwrap().unwrap().metadata;
    for metadata in [metadata, Default::default()] {
        records.put(name, "{".into(), &metadata, Precondition::Always).await.unwrap();
        world.run_for(A_ROUND).await;
        assert_eq!(names(&backup).await, copies);
    }
    records.delete(name, Precondition::Always).await.unwrap();
    world.run_for(A_ROUND).await;
    world.expect("demo", "ready").await;
}

#[tokio::test]
async fn a_record_that_has_not_changed_is_not_copied_again() {
    let (world, _, backup) = world();
    // A Kubernetes cluster's record changes with each look at its health.
    world.install(&crate::failures::dcos()).await;
    world.run_for(2 * A_ROUND).await;
    let before = backup.list("").await.unwrap();
    world.run_for(2 * A_ROUND).await;
    assert!(before.len() > 1);
    assert_eq!(backup.list("").await.unwrap(), before);
}

#[tokio::test]
async fn an_install_does_not_take_the_name_of_a_cluster_whose_record_is_lost() {
    let (world, records, _) = world();
    let uid = world.install(&small("")).await["uid"].take();
    world.run_for(A_ROUND).await;
    records.delete("clusters/demo", Precondition::Always).await.unwrap();
    let other = small("tags: {team: other}").to_json().to_string();
    assert_eq!(world.call(Method::PUT, "/clusters/demo", other).await.0, 409);
    assert_eq!(world.expect("demo", "ready").await["uid"], uid);
}

#[tokio::test]
async fn a_record_that_a_corrected_file_replaced_does_not_come_back() {
    let (world, records, _) = world();
    let failed = world.try_install(&file("controlPlane: {size: Standard_D999s_v5}")).await;
    assert_eq!(failed["error"]["step"], "preflight");
    world.run_for(A_ROUND).await;
    world.submit(&small("")).await;
    world.destroy("demo").await;
    world.run_for(A_ROUND).await;
    assert_eq!(records.get("clusters/demo").await.unwrap(), None);
}

//! The entrance on the `requests` queue.

use http::Request;
use serde_json::json;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::openshift::demo;
use crate::support::{World, example};

#[tokio::test]
async fn a_message_installs_a_cluster_and_another_destroys_it() {
    let world = World::new();
    let install = json!({"action": "install", "name": "queued", "cluster": example("openshift/install-config.yaml")});
    world.send("requests", &install.to_string()).await;
    world.send("requests", &install.to_string()).await;
    world.settle().await;
    world.expect("queued", "ready").await;
    assert_eq!(world.get("/clusters").await["value"].as_array().unwrap().len(), 1);

    world.send("requests", r#"{"action": "destroy", "name": "queued"}"#).await;
    world.settle().await;
    world.expect("queued", "destroyed").await;
    assert_eq!(world.get("/refusals").await["value"], json!([]));
}

#[tokio::test]
async fn a_message_may_hold_the_cluster_as_an_object() {
    let world = World::new();
    world
        .send("requests", &json!({"action": "install", "cluster": demo().to_json()}).to_string())
        .await;
    world.tick().await;
    world.expect("demo", "installing").await;
}

#[tokio::test]
async fn a_refused_message_is_kept_with_its_reason_and_without_its_secrets() {
    let world = World::new();
    for message in [
        r#"{"action": "install", "name": "a", "cluster": "pullSecret: hunter2"}"#,
        r#"{"action": "destroy", "name": "absent"}"#,
        r#"{"action": "polish", "name": "a"}"#,
        r#"{"action": "install", "name": "a", "cluster": {}, "tll": "1h"}"#,
        "password=hunter2",
    ] {
        world.send("requests", message).await;
    }
    world.tick().await;

    let refusals = world.get("/refusals").await["value"].clone();
    assert_eq!(refusals.as_array().unwrap().len(), 5);
    let text = refusals.to_string();
    assert!(
        text.contains("ClusterNotFound") && text.contains("tll") && !text.contains("hunter2"),
        "{text}"
    );
    assert!(world.host.messages().is_empty());
}

#[tokio::test]
async fn a_worker_that_stalled_on_a_repeated_message_does_not_bring_a_cluster_back() {
    let world = World::new();
    let store = &world.app.engine.store;
    world
        .send("requests", &json!({"action": "install", "cluster": demo().to_json()}).to_string())
        .await;
    let submit = world.host.take_message(world.host.messages()[0].sequence).unwrap();
    world.host.settle(&submit, &submit.run(&*world.handler).await);
    let mut late = store.read("demo").await.unwrap().unwrap().record;
    let uid = world.destroy("demo").await["uid"].clone();

    late.uid = "f".repeat(32);
    store.write(&late, None, world.app.engine.now()).await.unwrap().unwrap();
    world.settle().await;
    assert_eq!(world.expect("demo", "destroyed").await["uid"], uid);

    // Nor does a new install of the same file go with it.
    store.write(&late, None, world.app.engine.now()).await.unwrap().unwrap();
    world.submit(&demo()).await;
    assert_ne!(world.cluster("demo").await["uid"], late.uid);
}

#[tokio::test]
async fn a_repeated_destroy_spares_a_successor_whose_instance_had_a_slow_clock() {
    let world = World::new();
    let (engine, store) = (&world.app.engine, &world.app.engine.store);
    let deliver_destroy = async |sent_at: OffsetDateTime| {
        let invocation = json!({
            "Data": {"message": {"action": "destroy", "name": "demo"}},
            "Metadata": {"MessageId": "destroy", "EnqueuedTime": sent_at.format(&Rfc3339).unwrap()},
        });
        let call = Request::post("/submit").body(invocation.to_string().into()).unwrap();
        assert_eq!(world.handler.call(call).await.unwrap().status(), 200);
    };
    let sent_at = engine.now();
    world.submit(&demo()).await;
    deliver_destroy(sent_at).await;
    world.settle().await;

    world.submit(&demo()).await;
    let mut successor = store.read("demo").await.unwrap().unwrap();
    successor.record.created_at -= time::Duration::minutes(2);
    store.write(&successor.record, Some(&successor.etag), engine.now()).await.unwrap();
    deliver_destroy(sent_at).await;
    world.expect("demo", "installing").await;
    assert!(world.get("/refusals").await.to_string().contains("RequestTooOld"));

    // A script may give all its destroys one id.
    deliver_destroy(engine.now()).await;
    world.expect("demo", "destroying").await;
}

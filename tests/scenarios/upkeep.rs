//! What the timers do between operations: expiry, events, drift, leftovers and dead letters.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Response};
use serde_json::{Value, json};
use touchpaper::simulated::{self, SUBSCRIPTION};
use touchpaper_cluster::Document;
use touchpaper_host::Verdict;

use crate::support::{World, document, example};

fn small(set: &[(&str, &str)]) -> Document {
    let base = [
        ("name", "demo"),
        ("api.dnsZone.name", "example.com"),
        ("api.dnsZone.resourceGroup", "dns"),
    ];
    document(&example("kubernetes/cluster.yaml"), &[&base, set].concat())
}

/// Skips ahead, and lets `reconcile` tick twice.
async fn after(world: &World, span: Duration) {
    world.clock.skip_to(world.app.engine.now() + span);
    for _ in 0..2 {
        world.tick().await;
        world.clock.skip_to(world.app.engine.now() + Duration::from_mins(5));
    }
    world.settle().await;
}

pub fn events(world: &World) -> Vec<Value> {
    let messages = world.host.messages().into_iter().filter(|message| message.queue == "events");
    messages.map(|message| serde_json::from_slice(&message.body).unwrap()).collect()
}

fn topics(world: &World) -> Vec<String> {
    let topic = |event: Value| event["type"].as_str().unwrap().replace("touchpaper.cluster.", "");
    events(world).into_iter().map(topic).collect()
}

async fn conditions(world: &World) -> BTreeSet<String> {
    let cluster = world.cluster("demo").await;
    cluster["conditions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["code"].as_str().unwrap().to_owned())
        .collect()
}

fn find(world: &World, part: &str) -> String {
    world.sandbox.inventory().into_keys().find(|id| id.contains(part)).unwrap()
}

fn reply(status: u16) -> Response<Bytes> {
    Response::builder().status(status).body(Bytes::new()).unwrap()
}

#[tokio::test]
async fn a_cluster_is_warned_of_each_expiry_and_then_destroyed() {
    let world = World::new();
    let uid = world.install(&small(&[("ttl", "2h")])).await["uid"].clone();
    let expiry =
        world.app.engine.store.read("demo").await.unwrap().unwrap().record.expires_at.unwrap();
    world.clock.skip_to(expiry - Duration::from_mins(20));
    world.tick().await;
    assert_eq!(topics(&world), ["ready", "expiring"]);

    // The ticket to expire it is already on its way when the extension is acknowledged.
    world.clock.skip_to(expiry + Duration::from_mins(1));
    while let Some(tick) = world.host.take_timer() {
        assert_eq!(tick.run(&*world.handler).await, Verdict::Succeeded);
    }
    assert!(world.host.messages().iter().any(|message| message.queue == "tend"));
    assert_eq!(
        world.call(Method::POST, "/clusters/demo/extend", r#"{"duration": "1h"}"#).await.0,
        200
    );
    after(&world, Duration::ZERO).await;
    world.expect("demo", "ready").await;

    after(&world, Duration::from_hours(1)).await;
    world.expect("demo", "destroyed").await;
    assert_eq!(topics(&world), ["ready", "expiring", "backup", "expiring", "destroyed"]);
    let last = events(&world).pop().unwrap();
    assert_eq!(last["id"], format!("{}-5", uid.as_str().unwrap()));
    assert_eq!(
        (&last["specversion"], &last["subject"], &last["data"]["uid"]),
        (&json!("1.0"), &json!("demo"), &uid)
    );
}

#[tokio::test]
async fn a_full_queue_delays_only_the_events_and_a_failed_install_expires_too() {
    let world = World::new();
    world
        .wire
        .intercept(|request| request.uri().path().starts_with("/events/").then(|| reply(403)));
    world.try_install(&small(&[("ttl", "1h"), ("timeouts.deployment", "1m")])).await;
    world.expect("demo", "failed").await;
    after(&world, Duration::from_hours(1)).await;
    world.expect("demo", "destroyed").await;
    assert_eq!(topics(&world), [""; 0]);

    world.wire.stop_interfering();
    after(&world, Duration::ZERO).await;
    assert_eq!(topics(&world), ["failed", "expiring", "destroyed"]);
    assert_eq!(events(&world)[0]["data"]["error"]["code"], "DeadlineExceeded");
}

#[tokio::test]
async fn our_dns_record_is_restored_and_other_drift_is_only_reported() {
    let world = World::new();
    world.install(&small(&[("backup.enabled", "false")])).await;
    // The cluster is still making a load balancer of its own.
    after(&world, Duration::ZERO).await;
    let whole = world.sandbox.inventory();
    world.sandbox.change(|azure| {
        azure.remove_unchecked(whole.keys().find(|id| id.contains("/cname/")).unwrap())
    });
    after(&world, Duration::from_hours(1)).await;
    assert_eq!((world.sandbox.inventory(), conditions(&world).await), (whole, BTreeSet::new()));

    let machines = world
        .sandbox
        .inventory()
        .into_iter()
        .filter(|(_, it)| it["type"].as_str().unwrap().ends_with("ScaleSets"));
    machines.for_each(|(id, _)| world.sandbox.change(|azure| azure.remove_unchecked(&id)));
    let damaged = world.sandbox.inventory();
    after(&world, Duration::from_hours(1)).await;
    assert_eq!(
        conditions(&world).await,
        ["ClusterUnhealthy", "MachineMissing"].map(String::from).into()
    );
    assert_eq!(world.sandbox.inventory(), damaged);

    let group = find(&world, "/loadbalancers/").split("/providers/").next().unwrap().to_owned();
    world.sandbox.change(|azure| azure.remove_unchecked(&group));
    after(&world, Duration::from_hours(1)).await;
    assert_eq!(conditions(&world).await, ["ResourceGroupMissing".to_owned()].into());
    world.expect("demo", "ready").await;
}

#[tokio::test]
async fn a_stalled_workers_group_is_swept_but_a_strangers_goes_only_when_asked() {
    let world = World::new();
    simulated::provide(&world.sandbox, &small(&[]));
    let before = world.sandbox.inventory();
    world.submit(&small(&[])).await;
    world.run_to_step("demo", "network").await;
    let (ours, body) =
        world.sandbox.inventory().into_iter().find(|(id, _)| !before.contains_key(id)).unwrap();
    let live_uid = world.cluster("demo").await["uid"].as_str().unwrap().to_owned();
    assert_eq!(
        world.call(Method::DELETE, &format!("/orphans?uid={live_uid}"), "").await.1["value"],
        json!([])
    );
    world.destroy("demo").await;

    let strangers = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/strangers");
    world.sandbox.change(|azure| {
        azure.put_now(&ours, json!({"location": body["location"], "tags": body["tags"]})).unwrap();
        azure
            .put_now(
                &strangers,
                json!({"location": "centralus", "tags": {"touchpaper_uid": "unknown"}}),
            )
            .unwrap();
    });
    after(&world, Duration::from_hours(1)).await;
    let orphans = world.get(&format!("/orphans?subscription={SUBSCRIPTION}")).await;
    assert_eq!(orphans["value"], json!([{"uid": "unknown", "id": strangers}]));

    world
        .call(Method::DELETE, &format!("/orphans?subscription={SUBSCRIPTION}&uid=unknown"), "")
        .await;
    after(&world, Duration::ZERO).await;
    assert_eq!(world.sandbox.inventory(), before);
}

#[tokio::test]
async fn a_message_that_is_dead_lettered_becomes_a_refusal_while_others_go_on() {
    let world = World::new();
    world.wire.intercept(|request| {
        let cluster = request.headers().get("x-ms-meta-cluster");
        let is_inbox = request.uri().path().contains("/clusters-inbox/");
        cluster.is_some_and(|name| is_inbox && name == "poison").then(|| reply(500))
    });
    for name in ["poison", "demo"] {
        world
            .send(
                "requests",
                &json!({"action": "install", "name": name, "cluster": small(&[]).to_json()})
                    .to_string(),
            )
            .await;
    }
    world.settle().await;
    world.expect("demo", "ready").await;

    let refusals = world.get("/refusals").await["value"].clone();
    assert_eq!(
        (&refusals[0]["name"], &refusals[0]["error"]["code"]),
        (&json!("poison"), &json!("DeadLettered"))
    );
    assert!(world.host.messages().iter().all(|message| message.queue == "events"));
}

#[tokio::test]
async fn the_hourly_search_for_orphans_goes_on_past_a_subscription_that_it_cannot_read() {
    let closed = "00000000-0000-4000-8000-000000000001";
    let both = format!("{closed},{SUBSCRIPTION}");
    let world = World::with(1, |it| it.insert(touchpaper_operations::setting::SUBSCRIPTIONS, both));
    let (searched, paths) = std::sync::mpsc::channel();
    world.wire.intercept(move |request| {
        searched.send(request.uri().path().to_owned()).unwrap();
        request.uri().path().contains(closed).then(|| reply(403))
    });
    world.clock.skip_to(world.app.engine.now().truncate_to_hour() + Duration::from_hours(1));
    world.tick().await;
    let paths = Vec::from_iter(paths.try_iter());
    for subscription in [closed, SUBSCRIPTION] {
        assert!(paths.iter().any(|path| path.contains(subscription)), "{paths:?}");
    }
}

#[tokio::test]
async fn a_stopped_clusters_certificate_is_warned_of_until_and_after_it_expires() {
    for set in [&[][..], &[("api.private", "true")]] {
        let world = World::new();
        world.install(&crate::kubernetes::demo(set)).await;
        crate::scale::carry_out(&world, "stop", Value::Null, "stopped").await;
        let in_days = async |days: u64| {
            for span in [Duration::from_hours(24 * days), Duration::from_hours(1)] {
                after(&world, span).await;
            }
            let codes = conditions(&world).await.into_iter();
            Vec::from_iter(codes.filter(|code| code.starts_with("Certificate")))
        };
        assert_eq!(in_days(300).await, [""; 0], "{set:?}");
        assert_eq!(in_days(40).await, ["CertificateExpiring"], "{set:?}");
        assert_eq!(in_days(30).await, ["CertificateExpired", "CertificateExpiring"], "{set:?}");
        assert_eq!(in_days(100).await, ["CertificateExpired", "CertificateExpiring"], "{set:?}");
        assert!(!world.log("demo").await.contains("No longer so"));
    }
}

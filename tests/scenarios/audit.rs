//! What the audit log keeps, and for how long. `roles` tries it on every route and action.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use touchpaper_engine::MAX_EVENTS;

use crate::failures::refusal;
use crate::kubernetes::small;
use crate::scale::ask;
use crate::support::World;

/// Oldest first, through every page.
async fn entries(world: &World, query: &str) -> Vec<Value> {
    let (mut entries, mut next) = (Vec::new(), Some(format!("/audit{query}")));
    while let Some(path) = next {
        let page = world.get(&path).await;
        entries.extend(page["value"].as_array().unwrap().clone());
        next = page["nextLink"].as_str().map(|link| link.replacen("/api/v1", "", 1));
    }
    entries.into_iter().rev().collect()
}

fn outline(entry: &Value) -> String {
    ["actor", "entrance", "action", "result"].map(|key| entry[key].as_str().unwrap()).join(" ")
}

#[tokio::test]
async fn it_outlives_the_cluster_its_name_and_a_log_that_overflows() {
    let world = World::new();
    let secret = "registry: {server: a.example, username: me, password: hunter2}";
    let uid = world.install(&small(&format!("ttl: 1h\n{secret}"))).await["uid"].clone();
    let (_, credentials) = ask(&world, "credentials", json!({"user": "ci", "ttl": "2h"})).await;
    for _ in 0..MAX_EVENTS {
        assert_eq!(ask(&world, "extend", json!({"duration": "1m"})).await.0, 200);
    }
    assert!(!world.log("demo").await.contains("credential"));
    world.call(Method::DELETE, "/clusters/other", "").await;
    for _ in 0..2 {
        world.sleep_for(Duration::from_hours(400 * 24)).await;
    }
    assert_eq!(world.expect("demo", "destroyed").await["actor"], "expiry");
    let events = world.get("/clusters/demo/events").await;
    assert!(events["value"].as_array().unwrap().iter().any(|it| it["actor"] == "expiry"));
    world.submit(&small("")).await;

    let (own, all) = (entries(&world, "?name=demo").await, entries(&world, "").await);
    assert_eq!((own.len(), all.len()), (MAX_EVENTS + 4, MAX_EVENTS + 5));
    let mut outlines = Vec::from_iter(all.iter().map(outline));
    outlines.dedup();
    assert_eq!(
        outlines,
        [
            "key http install accepted",
            "key http credentials accepted",
            "key http extend accepted",
            "key http destroy refused",
            "expiry timer destroy accepted",
            "key http install accepted"
        ]
    );
    assert_eq!(own[1]["fields"], json!({"user": "ci", "role": "admin", "ttl": "2h"}));
    assert_eq!((&own[0]["uid"], &own[MAX_EVENTS + 2]["uid"]), (&uid, &uid));
    let text = json!(all).to_string();
    let key = credentials["kubeconfig"].as_str().unwrap().split("client-key-data").nth(1).unwrap();
    assert!(!text.contains("hunter2") && !text.contains(&key[4..60]));
}

#[tokio::test]
async fn a_request_that_cannot_be_entered_is_not_carried_out_and_a_lost_result_is_unknown() {
    let world = World::new();
    world.install(&small("")).await;
    for (allowed_writes, status, state) in [(0, 503, "ready"), (1, 202, "destroying")] {
        let mut writes = 0;
        world.wire.intercept(move |request| {
            let is_entry =
                request.method() == Method::PUT && request.uri().path().contains("/audit/");
            writes += usize::from(is_entry);
            (is_entry && writes > allowed_writes).then(|| refusal(503, "ServerBusy"))
        });
        assert_eq!(world.call(Method::DELETE, "/clusters/demo", "").await.0, status);
        world.wire.stop_interfering();
        assert_eq!(world.cluster("demo").await["state"], state);
    }
    let outlines = Vec::from_iter(entries(&world, "").await.iter().map(outline));
    assert_eq!(outlines, ["key http install accepted", "key http destroy unknown"]);
}

#[tokio::test]
async fn a_message_that_waits_or_is_garbled_is_entered_once() {
    let world = World::new();
    world.submit(&small("")).await;
    world.tick().await;
    world
        .send("requests", r#"{"action": "scale", "name": "demo", "pool": "general", "count": 2}"#)
        .await;
    world.send("requests", "{\"action\": \"destroy\", \"name\": \"d\u{e9}mo\"}").await;
    world.send("requests", "hunter2").await;
    world.settle().await;
    let all = entries(&world, "").await;
    assert_eq!(
        Vec::from_iter(all.iter().map(outline))[1..],
        ["queue queue scale accepted", "queue queue destroy refused", "queue queue  refused"]
    );
    assert_eq!(all[1]["fields"]["count"], "2");
    assert!(!json!(all).to_string().contains("hunter2"));
    assert_eq!(world.call(Method::GET, "/audit?after=%21", "").await.0, 400);
}

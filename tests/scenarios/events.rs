//! The events of upkeep and of changes, and their way to a webhook.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Response};
use serde_json::{Value, json};
use touchpaper_operations::setting;

use crate::apply::{apply, with};
use crate::failures::refusal;
use crate::kubernetes::{each_shape, file, small};
use crate::scale::{carry_out, machines};
use crate::support::World;
use crate::upkeep::events;

const HOUR: Duration = Duration::from_hours(1);

/// Takes the queue's events, each as its type and its result.
async fn told(world: &World) -> Vec<String> {
    world.run_for(Duration::from_mins(6)).await;
    let told = events(world).into_iter().map(|it| {
        let kind = it["type"].as_str().unwrap().replace("touchpaper.cluster.", "");
        format!(
            "{kind} {}",
            it["data"]["result"].as_str().unwrap_or(it["data"]["health"].as_str().unwrap())
        )
    });
    let told = told.collect();
    let taken = world.host.messages().into_iter().filter(|it| it.queue == "events");
    taken.for_each(|it| world.host.drop_message(it.sequence));
    told
}

#[tokio::test]
async fn upgrades_repairs_backups_and_certificates_are_told_of_whoever_starts_them() {
    let (world, cluster) = (World::new(), file(&format!("{}version: '1.35'", each_shape(1, 3)[0])));
    world.install(&cluster).await;
    assert_eq!(told(&world).await, ["ready succeeded"]);
    apply(&world, &with(&cluster, &[("version", "1.36")])).await;
    assert_eq!(events(&world).pop().unwrap()["data"]["actor"], "key");
    assert_eq!(told(&world).await, ["ready succeeded", "upgrade succeeded"]);
    carry_out(&world, "backup", Value::Null, "ready").await;
    assert_eq!(told(&world).await, ["ready succeeded", "backup succeeded"]);

    world.sandbox.break_machine(&machines(&world, "/web-")[0]);
    world.run_for(HOUR).await;
    assert_eq!(told(&world).await, ["health degraded", "repair succeeded", "health healthy"]);

    world.sleep_for(250 * 24 * HOUR).await;
    assert_eq!(told(&world).await, ["certificates succeeded", "backup succeeded"]);
}

#[tokio::test]
async fn upkeep_that_keeps_failing_is_told_of_once_and_so_is_a_certificate_that_nears_its_end() {
    let world = World::new();
    world.install(&small("")).await;
    told(&world).await;
    world.wire.intercept(|request| {
        let is_command =
            request.method() == Method::PUT && request.uri().path().contains("/runCommands/");
        is_command.then(|| refusal(400, "Planted"))
    });
    for span in [340 * 24 * HOUR, 2 * HOUR, 2 * HOUR] {
        world.sleep_for(span).await;
    }
    let message = events(&world)[1]["data"]["message"].to_string();
    assert!(message.contains("Planted"), "{message}");
    assert_eq!(
        told(&world).await,
        ["certificates expiring", "certificates failed", "backup failed"]
    );
}

#[tokio::test]
async fn a_failed_destroy_has_an_event_of_its_own() {
    let world = World::new();
    world.install(&small("")).await;
    told(&world).await;
    world.wire.intercept(|request| {
        let is_removal = request.method() == Method::DELETE
            && request.uri().host() == Some("management.azure.com");
        is_removal.then(|| refusal(409, "ScopeLocked"))
    });
    world.call(Method::DELETE, "/clusters/demo", "").await;
    world.settle().await;
    assert_eq!(told(&world).await, ["failed failed", "destroy_failed failed"]);
}

/// The status with which it answers, and the id and type of all that it has been sent.
type Receiver = Arc<Mutex<(u16, Vec<(String, String)>)>>;

fn with_a_receiver(status: u16) -> (World, Receiver) {
    let world = World::with(1, |settings| {
        settings.insert(setting::WEBHOOK_URL, "https://receiver.example/hunter2");
        settings.insert(setting::WEBHOOK_SECRET, format!("whsec_{}", "A".repeat(32)));
    });
    let receiver = Arc::new(Mutex::new((status, Vec::new())));
    let shared = receiver.clone();
    world.wire.intercept(move |request| {
        request.uri().host().filter(|host| *host == "receiver.example")?;
        let (mut receiver, event) =
            (shared.lock().unwrap(), serde_json::from_slice::<Value>(request.body()).unwrap());
        let id = request.headers()["webhook-id"].to_str().unwrap().to_owned();
        assert_eq!((&event["id"], &event["timestamp"]), (&json!(id), &event["time"]));
        receiver.1.push((id, event["type"].as_str().unwrap().replace("touchpaper.cluster.", "")));
        Response::builder().status(receiver.0).body(Bytes::new()).ok()
    });
    (world, receiver)
}

async fn webhook_check(world: &World) -> Value {
    let checks = world.get("/doctor").await;
    checks["value"].as_array().unwrap().iter().find(|it| it["name"] == "webhook").unwrap().clone()
}

#[tokio::test]
async fn a_receiver_that_is_down_for_a_month_delays_nothing_and_then_gets_every_event() {
    let mut ends = Vec::new();
    for (world, receiver) in [204, 302].map(with_a_receiver) {
        let start = world.app.engine.now();
        world.install(&small("")).await;
        world.destroy("demo").await;
        ends.push((world.app.engine.now() - start).whole_minutes());
        world.run_for(2 * HOUR).await;
        let check = webhook_check(&world).await;
        if std::mem::replace(&mut receiver.lock().unwrap().0, 200) != 204 {
            assert_eq!(
                check["error"]["message"],
                "2 events wait. The receiver answered 302 Found."
            );
            let tries = std::mem::take(&mut receiver.lock().unwrap().1).len();
            assert!((8..=11).contains(&tries), "{tries}");
        }
        for _ in 0..2 {
            world.sleep_for(30 * 24 * HOUR).await;
        }
        let mut got = receiver.lock().unwrap().1.clone();
        got.sort();
        assert_eq!(Vec::from_iter(got.iter().map(|it| it.1.as_str())), ["ready", "destroyed"]);
        assert_eq!(webhook_check(&world).await["found"], "no event waits");
    }
    // The two worlds start at different seconds between the timer's ticks.
    assert!(ends[0].abs_diff(ends[1]) <= 1, "{ends:?}");
}

#[tokio::test]
async fn no_lost_call_loses_an_event_and_neither_does_a_full_queue_of_events() {
    for (method, part) in [
        (Method::PUT, "/deliveries/"),
        (Method::GET, "/deliveries/"),
        (Method::DELETE, "/deliveries/"),
        (Method::POST, "/webhook/"),
        (Method::POST, "/events/"),
    ] {
        let (world, receiver) = with_a_receiver(200);
        let mut failures = if part == "/events/" { usize::MAX } else { 1 };
        world.wire.intercept(move |request| {
            let is_hit = request.method() == method && request.uri().path().contains(part);
            failures = failures.checked_sub(is_hit.into())?;
            is_hit.then(|| refusal(503, "ServerBusy"))
        });
        world.try_install(&small("timeouts: {deployment: 1m}")).await;
        world.destroy("demo").await;
        world.run_for(HOUR / 4).await;
        let mut got = receiver.lock().unwrap().1.clone();
        got.sort();
        // Only a delivery that could not be crossed off is repeated.
        if part == "/deliveries/" {
            got.dedup();
        }
        assert_eq!(
            Vec::from_iter(got.iter().map(|it| it.1.as_str())),
            ["failed", "destroyed"],
            "{part}"
        );
    }
}

//! Every route and action against every role, and how a cluster changes hands.

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Value, json};
use touchpaper_operations::setting;

use crate::access::{TEAM, call_as, id_of, with_entra, with_entra_and};
use crate::kubernetes::small;
use crate::pools::pool;
use crate::support::World;

/// From the least trusted on. The cluster and the pool belong to the group that `teammate` is in.
const CALLERS: [&str; 6] = ["nobody", "guest", "viewer", "member", "teammate", "admin"];

/// The route, its body, the first of [`CALLERS`] that it lets in, and its action in the audit log.
/// Destroys come last.
const MATRIX: &[(&str, &str, &str, &str)] = &[
    ("GET /clusters", "", "viewer", ""),
    ("GET /clusters/{name}", "", "viewer", ""),
    ("GET /clusters/{name}/events", "", "viewer", ""),
    ("GET /cost", "", "viewer", ""),
    ("GET /pools", "", "viewer", ""),
    ("GET /pools/{name}", "", "viewer", ""),
    ("GET /refusals", "", "viewer", ""),
    ("GET /orphans", "", "viewer", ""),
    ("GET /doctor", "", "viewer", ""),
    ("GET /openapi.json", "", "viewer", ""),
    ("POST /page", "", "viewer", "page"),
    // It takes a link from `/page`, and nothing else.
    ("GET /fleet", "", "", ""),
    ("POST /clusters/{name}/plan", "CLUSTER", "member", ""),
    ("POST /pools/{name}/plan", "POOL", "member", ""),
    ("POST /pools/{name}/claim", r#"{"id": "a"}"#, "member", "claim"),
    ("GET /pools/{name}/claim?id=a", "", "member", ""),
    ("POST /pools/{name}/cancel", r#"{"id": "a"}"#, "member", "cancel"),
    ("GET /clusters/{name}/file", "", "teammate", ""),
    ("PUT /clusters/{name}", "CLUSTER", "teammate", "install"),
    ("POST /clusters/{name}/apply", "CLUSTER", "teammate", "apply"),
    ("POST /clusters/{name}/upgrade", "CLUSTER", "teammate", "upgrade"),
    ("POST /clusters/{name}/credentials", "", "teammate", "credentials"),
    ("POST /clusters/{name}/transfer", r#"{"owner": "TEAM"}"#, "teammate", "transfer"),
    ("POST /clusters/{name}/revoke", r#"{"user": "ci"}"#, "teammate", "revoke"),
    ("POST /clusters/{name}/retry", "", "teammate", "retry"),
    ("POST /clusters/{name}/extend", r#"{"duration": "1h"}"#, "teammate", "extend"),
    ("POST /clusters/{name}/scale", r#"{"pool": "general", "count": 2}"#, "teammate", "scale"),
    ("POST /clusters/{name}/repair", "", "teammate", "repair"),
    ("POST /clusters/{name}/backup", "", "teammate", "backup"),
    ("POST /clusters/{name}/restore", "", "teammate", "restore"),
    ("POST /clusters/{name}/stop", "", "teammate", "stop"),
    ("POST /clusters/{name}/start", "", "teammate", "start"),
    ("POST /pools/{name}/apply", "POOL", "teammate", "apply"),
    ("GET /audit", "", "admin", ""),
    ("DELETE /orphans?uid=0", "", "admin", "deleteOrphans"),
    ("DELETE /pools/{name}", "", "teammate", "destroy"),
    ("DELETE /clusters/{name}", "", "teammate", "destroy"),
];

async fn audit(world: &World) -> Vec<Value> {
    let store = &world.app.engine.store;
    store.audit_page(None, "").await.unwrap().0.iter().map(|it| json!(it)).collect()
}

/// All that a request could change, but for the audit log.
async fn stored(world: &World) -> Vec<(String, String)> {
    let blobs = world.records().list("").await.unwrap().into_iter();
    blobs.filter(|it| !it.name.starts_with("audit/")).map(|it| (it.name, it.etag.0)).collect()
}

async fn with_a_teams_cluster_and_pool() -> World {
    let world = with_entra();
    for (path, file) in [
        ("clusters/demo", small("").to_json().to_string()),
        ("pools/ci", pool("size: 1\nmaxSize: 4", "")),
    ] {
        let path = format!("/{path}/apply?owner={TEAM}");
        let (status, made) = call_as(&world, "team-founder", Method::POST, &path, &file).await;
        assert_eq!((status, &made["owner"]["id"]), (202, &json!(TEAM)), "{made}");
    }
    world.settle().await;
    world
}

#[tokio::test]
async fn every_route_has_a_row_in_the_matrix() {
    let document = World::new().get("/openapi.json").await;
    let routes = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |it| format!("{} {path}", it.to_uppercase()))
    });
    let rows = MATRIX.iter().map(|row| row.0.split('?').next().unwrap().to_owned());
    assert_eq!(BTreeSet::from_iter(routes), BTreeSet::from_iter(rows));
}

#[tokio::test]
async fn each_route_refuses_all_below_its_role_changes_nothing_for_them_and_audits_everyone() {
    let world = with_a_teams_cluster_and_pool().await;
    for (route, body, first, action) in MATRIX {
        let (method, path) = route.split_once(' ').unwrap();
        let path = path.replace("{name}", if path.starts_with("/pools") { "ci" } else { "demo" });
        let body = match *body {
            "CLUSTER" => small("").to_json().to_string(),
            "POOL" => pool("size: 1\nmaxSize: 4", ""),
            fields => fields.replace("TEAM", TEAM),
        };
        let mut is_let_in = false;
        for who in CALLERS {
            is_let_in |= who == *first;
            let (method, before) =
                (method.parse().unwrap(), (stored(&world).await, audit(&world).await));
            let (status, reply) = match who {
                "nobody" => world.call(method, &path, body.clone()).await,
                _ => call_as(&world, who, method, &path, &body).await,
            };
            if is_let_in {
                assert!(matches!(status, 200 | 202 | 409), "{who}: {route}: {status} {reply}");
            } else {
                let expected = if who == "nobody" || first.is_empty() { 401 } else { 403 };
                assert_eq!((status, stored(&world).await), (expected, before.0), "{who}: {route}");
            }
            let after = audit(&world).await;
            if action.is_empty() {
                assert_eq!(after, before.1, "{who}: {route}");
                continue;
            }
            assert_eq!(after.get(1), before.1.first(), "{who}: {route}");
            let (id, result) = (
                (who != "nobody").then(|| id_of(who)),
                if status < 300 { "accepted" } else { "refused" },
            );
            let found =
                ["action", "actorId", "entrance", "result", "code"].map(|key| &after[0][key]);
            assert_eq!(
                json!(found),
                json!([action, id, "http", result, reply["error"]["code"]]),
                "{route}"
            );
        }
    }
}

/// A sender on the queue is an admin, so each action is tried on what belongs to someone else.
#[tokio::test]
async fn every_action_of_a_message_has_a_row_and_is_audited_as_its_route_is() {
    let world = with_a_teams_cluster_and_pool().await;
    world.send("requests", r#"{"action": "which"}"#).await;
    world.settle().await;
    let refusals = call_as(&world, "viewer", Method::GET, "/refusals", "").await.1;
    let advice = refusals["value"][0]["error"]["details"][0]["advice"].as_str().unwrap();
    let actions = advice.strip_prefix("Use one of: ").unwrap().trim_end_matches('.').split(", ");
    let mut actions = Vec::from_iter(actions.filter(|it| *it != "plan"));
    actions.sort_by_key(|action| MATRIX.iter().position(|row| row.3 == *action).expect(action));
    assert!(actions.len() >= 16);
    for action in actions {
        let (route, body, ..) =
            MATRIX.iter().rfind(|row| row.3 == action && row.1 != "POOL").unwrap();
        let mut message = match *body {
            "CLUSTER" => json!({"cluster": small("").to_json()}),
            fields => serde_json::from_str(&fields.replace("TEAM", TEAM)).unwrap_or(json!({})),
        };
        let (key, name) = if route.contains("/pools") { ("pool", "ci") } else { ("name", "demo") };
        (message["action"], message["name"]) = (action.into(), name.into());
        world.send("requests", &message.to_string()).await;
        world.settle().await;
        let entry = &audit(&world).await[0];
        let found = ["action", "actor", "entrance", key].map(|key| &entry[key]);
        assert_eq!(json!(found), json!([action, "queue", "queue", name]));
        assert!(!entry["code"].as_str().unwrap_or_default().starts_with("NotYour"), "{entry}");
    }
    assert_eq!(
        call_as(&world, "viewer", Method::GET, "/clusters/demo", "").await.1["state"],
        "destroyed"
    );
}

async fn transfer(world: &World, who: &str, owner: &str) -> (u16, Value) {
    call_as(
        world,
        who,
        Method::POST,
        "/clusters/demo/transfer",
        &json!({"owner": owner}).to_string(),
    )
    .await
}

async fn controls(world: &World, who: &str) -> bool {
    call_as(world, who, Method::GET, "/clusters/demo/file", "").await.0 == 200
}

async fn install_as(world: &World, who: &str, name: &str) {
    let file = small("").to_json().to_string();
    assert_eq!(call_as(world, who, Method::PUT, &format!("/clusters/{name}"), &file).await.0, 202);
    world.settle().await;
}

#[tokio::test]
async fn a_cluster_goes_to_a_group_at_once_and_to_a_stranger_only_when_they_take_it() {
    let world = with_entra();
    install_as(&world, "team-ann", "demo").await;
    assert!(!controls(&world, "team-bo").await);
    assert_eq!(transfer(&world, "team-bo", "me").await.0, 403);
    assert_eq!(transfer(&world, "team-ann", "bo@example.com").await.0, 400);
    assert_eq!(transfer(&world, "team-ann", &TEAM.to_uppercase()).await.1["owner"]["id"], TEAM);
    assert!(controls(&world, "team-bo").await && !controls(&world, "cy").await);

    let (_, offered) = transfer(&world, "team-bo", &id_of("cy")).await;
    assert_eq!(
        (&offered["owner"]["id"], &offered["offeredTo"]["id"]),
        (&json!(TEAM), &json!(id_of("cy")))
    );
    assert!(!controls(&world, "cy").await);
    for (who, owner) in [("di", "me".to_owned()), ("di", id_of("cy")), ("cy", id_of("di"))] {
        assert_eq!(transfer(&world, who, &owner).await.0, 403, "{who}");
    }
    // Naming the present owner withdraws the offer.
    assert_eq!(transfer(&world, "team-ann", TEAM).await.1["offeredTo"], Value::Null);
    assert_eq!(transfer(&world, "cy", "me").await.0, 403);

    transfer(&world, "team-bo", &id_of("cy")).await;
    let (_, taken) = transfer(&world, "cy", "me").await;
    assert_eq!((&taken["owner"]["id"], &taken["offeredTo"]), (&json!(id_of("cy")), &Value::Null));
    assert!(controls(&world, "cy").await && !controls(&world, "team-ann").await);
    assert_eq!(transfer(&world, "admin", &id_of("di")).await.1["owner"]["id"], id_of("di"));
}

#[tokio::test]
async fn nobody_installs_for_a_group_that_is_not_theirs_or_takes_a_cluster_past_their_limit() {
    let world = with_entra_and("owner: {cores: 10}");
    let (path, file) = (format!("/clusters/demo?owner={TEAM}"), small("").to_json().to_string());
    let (status, refusal) = call_as(&world, "cy", Method::PUT, &path, &file).await;
    assert_eq!((status, &refusal["error"]["code"]), (403, &json!("NotYourGroup")));

    install_as(&world, "cy", "demo").await;
    install_as(&world, "di", "other").await;
    transfer(&world, "cy", &id_of("di")).await;
    for who in ["di", "admin"] {
        assert_eq!(transfer(&world, who, &id_of("di")).await.1["error"]["code"], "LimitExceeded");
    }
    assert!(controls(&world, "cy").await);
}

#[test]
fn a_bad_setting_is_named_and_its_secret_is_not() {
    let world = World::new();
    let secret = "whsec_aHVudGVyMmh1bnRlcjJodW50ZXIyaHVudGVyMg==";
    let subnet = "/subscriptions/00000000-0000-4000-8000-000000000001/resourceGroups/a/providers/b/c/d/subnets/e";
    for (name, value) in [
        (setting::ALLOWED, "ann@example.com: []"),
        (setting::ALLOWED, "everyone: [/]"),
        (setting::ALLOWED, &format!("everyone: [{subnet}]")),
        (setting::WEBHOOK_URL, "http://receiver.example/hunter2"),
        (setting::WEBHOOK_SECRET, "hunter2"),
        (setting::WEBHOOK_SECRET, "whsec_aHVudGVyMg=="),
        (setting::WEBHOOK_SECRET, ""),
    ] {
        let mut settings = world.settings.clone();
        settings.insert(setting::WEBHOOK_URL, "https://receiver.example/hunter2");
        settings.insert(setting::WEBHOOK_SECRET, secret);
        settings.insert(name, value);
        let problems =
            json!(touchpaper_operations::App::new(&settings, world.app.seams.clone()).err());
        assert!(problems[0]["target"].as_str().unwrap().contains(name), "{value}: {problems}");
        assert!(!problems.to_string().contains("hunter2"), "{problems}");
    }
}

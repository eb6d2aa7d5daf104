//! The front door.

use serde_json::json;

use crate::rig::{Recorder, Rig, app, call, http, request};

#[tokio::test]
async fn the_key_is_needed_in_a_header_or_the_query() {
    let (rig, handler) = (Rig::new(), Recorder::new());
    let (door, key) = (rig.host.front_router(handler.clone()), rig.host.function_key());
    for (target, header, status) in [
        ("/api/v1/clusters", ("accept", "*/*"), 401),
        ("/api/v1/clusters", ("x-functions-key", "wrong"), 401),
        ("/api/v1/clusters?code=", ("accept", "*/*"), 401),
        ("/api/v1/clusters?top=1", ("x-functions-key", &key), 200),
        (&format!("/API/v1?code={key}"), ("x-azure-functions-invocationid", "mine"), 200),
    ] {
        assert_eq!(call(&door, request("GET", target, &[header], "")).await.status, status);
    }
    let seen = handler.seen.lock().unwrap();
    assert_eq!(seen.len(), 2);
    assert_eq!(seen[0].uri().path_and_query().unwrap(), "/api/v1/clusters?top=1");
    assert_ne!(seen[1].headers()["x-azure-functions-invocationid"], "mine");
}

#[tokio::test]
async fn only_an_http_functions_route_and_methods_are_passed_on() {
    let (rig, handler) = (Rig::new(), Recorder::new());
    let (door, key) = (rig.host.front_router(handler.clone()), rig.host.function_key());
    for (method, target) in [
        ("DELETE", "/api/v1/clusters"),
        ("POST", "/phase"),
        ("POST", "/api/phase"),
        ("POST", "/api/v10"),
        ("POST", "//api/v1/clusters"),
        ("POST", "/api/v1/../../phase"),
        ("POST", "/api/v1/%2e%2E/.%2e/phase"),
        ("POST", "/api/v1/..%2f..%2fphase"),
        ("POST", "/api/v1/..%5c..%5cphase"),
    ] {
        let reply = call(&door, request(method, target, &[("x-functions-key", &key)], "")).await;
        assert_eq!(reply.status, 404, "{method} {target}");
    }
    assert!(handler.payloads().is_empty());
}

#[tokio::test]
async fn a_body_past_the_cap_is_refused() {
    let rig = Rig::new();
    let request = request("POST", "/api/v1", &[("x-functions-key", &rig.host.function_key())], "");
    let large = request.map(|_| vec![0; 104_857_601].into());
    assert_eq!(call(&rig.host.front_router(Recorder::new()), large).await.status, 413);
}

#[tokio::test]
async fn routes_are_tried_by_name_and_a_second_output_wraps_the_request() {
    let mut page = http("v1/page");
    page[0]["authLevel"] = "anonymous".into();
    let blob =
        json!({"type": "blob", "direction": "out", "name": "b", "path": "a/b", "connection": "c"});
    page.as_array_mut().unwrap().push(blob);
    for (name, is_reached) in [("Another", true), ("page", false)] {
        let rig =
            Rig::open(app(&[(name, page.clone()), ("api", http("v1/{*rest}"))]), None).unwrap();
        let (handler, key) = (Recorder::new(), rig.host.function_key());
        let door = rig.host.front_router(handler.clone());
        for key in ["wrong", &key].into_iter().filter(|it| is_reached || *it == "wrong") {
            let reply =
                call(&door, request("GET", "/api/v1/page", &[("x-functions-key", key)], "")).await;
            // The recorder sets no output, which fails the invocation.
            assert_eq!(reply.status, if is_reached { 500 } else { 401 });
        }
        let payloads = handler.payloads();
        let known =
            payloads.iter().map(|it| it["Data"]["req"]["Identities"][0]["IsAuthenticated"] == true);
        assert_eq!(Vec::from_iter(known), if is_reached { vec![false, true] } else { Vec::new() });
    }
}

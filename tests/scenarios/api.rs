//! The HTTP entrance.

use bytes::Bytes;
use http::{Method, Request};
use serde_json::json;
use touchpaper_cluster::limits::SUBMISSION_BYTES;
use touchpaper_host::Handler;

use crate::support::{World, assert_is_current, example};

#[tokio::test]
async fn a_repeated_submission_is_one_cluster_and_a_different_one_conflicts() {
    let world = World::new();
    let file = example("openshift/install-config.yaml");
    let (first, created) = world.call(Method::PUT, "/clusters/demo", file.clone()).await;
    let (second, found) =
        world.call(Method::PUT, "/clusters/demo", file.replace('\n', "\r\n")).await;
    assert_eq!((first, second, &created["uid"]), (202, 200, &found["uid"]));

    let (status, body) = world.call(Method::PUT, "/clusters/demo?ttl=2h", file).await;
    assert_eq!((status, &body["error"]["code"]), (409, &json!("ClusterExists")));
    assert_eq!(world.get("/clusters").await["value"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn bad_input_lists_every_problem_with_its_place_and_remedy_and_stores_nothing() {
    let world = World::new();
    let file = example("openshift/install-config.yaml")
        .replace("10.0.0.0/16", "ten")
        .replace("replicas: 3", "replicas: many");
    let (status, body) = world.call(Method::PUT, "/clusters/demo", file).await;

    assert_eq!(status, 400);
    let details = body["error"]["details"].as_array().unwrap();
    let mut places: Vec<_> =
        details.iter().map(|problem| problem["target"].as_str().unwrap()).collect();
    places.sort_unstable();
    assert_eq!(
        places,
        ["compute[0].replicas", "controlPlane.replicas", "networking.machineNetwork[0].cidr"]
    );
    assert!(details.iter().all(|problem| problem["advice"] != "" && problem["line"].is_u64()));
    assert_eq!(world.call(Method::GET, "/clusters/demo", "").await.0, 404);
    assert!(world.host.messages().is_empty());
}

#[tokio::test]
async fn every_refusal_has_the_same_shape() {
    let world = World::new();
    for (method, path, body, expected) in [
        (Method::GET, "/clusters/absent", Bytes::new(), 404),
        (Method::DELETE, "/clusters/absent", Bytes::new(), 404),
        (Method::GET, "/clusters/Not%20a%20name", Bytes::new(), 400),
        (Method::GET, "/clusters/%FF", Bytes::new(), 400),
        (Method::GET, "/elsewhere", Bytes::new(), 404),
        (Method::POST, "/clusters", Bytes::new(), 405),
        (Method::PUT, "/clusters/demo", Bytes::from_static(b"\xff\x00\x01"), 400),
        (Method::PUT, "/clusters/demo", vec![b' '; SUBMISSION_BYTES + 1].into(), 413),
    ] {
        let (status, body) = world.call(method, path, body).await;
        assert_eq!(status, expected, "{path}");
        assert!(
            ["code", "message", "advice"]
                .iter()
                .all(|field| body["error"][field].as_str().is_some_and(|text| !text.is_empty())),
            "{body}"
        );
    }
}

#[tokio::test]
async fn a_long_list_comes_in_pages() {
    let world = World::new();
    for index in 0..101 {
        let file = example("openshift/install-config.yaml");
        assert_eq!(world.call(Method::PUT, &format!("/clusters/c{index:03}"), file).await.0, 202);
    }
    let first = world.get("/clusters").await;
    let second =
        world.get(first["nextLink"].as_str().unwrap().strip_prefix("/api/v1").unwrap()).await;
    assert_eq!(
        (&first["value"][99]["name"], &second["value"][0]["name"]),
        (&json!("c099"), &json!("c100"))
    );
    assert!(second["nextLink"].is_null());
}

#[tokio::test]
async fn every_function_answers_the_host_with_a_json_object_whatever_it_is_sent() {
    let world = World::new();
    for function in touchpaper_handlers::FUNCTIONS.iter().filter(|function| function.name != "api")
    {
        for body in ["", "null", r#"{"Data": {"message": "bm90IGEgdGlja2V0"}, "Metadata": {}}"#] {
            let request =
                Request::post(format!("/{}", function.name)).body(Bytes::from(body)).unwrap();
            let response = world.handler.call(request).await.unwrap();
            assert_eq!(response.headers()["content-type"], "application/json");
            assert!(
                serde_json::from_slice::<serde_json::Value>(response.body()).unwrap().is_object()
            );
        }
    }
}

#[tokio::test]
async fn the_published_openapi_document_is_the_one_that_is_served() {
    let served = World::new().get("/openapi.json").await;
    assert_is_current("docs/openapi.json", &format!("{served:#}\n"));
}

#[tokio::test]
async fn every_route_refuses_a_parameter_that_it_does_not_have_or_that_is_empty() {
    let world = World::new();
    let (document, mut tried) = (world.get("/openapi.json").await, 0);
    // A link to the page may have gained anything on its way through a chat.
    for (path, methods) in
        document["paths"].as_object().unwrap().iter().filter(|it| it.0 != "/fleet")
    {
        for (method, operation) in methods.as_object().unwrap() {
            let call = async |query: &str| {
                let path = format!("{}?{query}", path.replace("{name}", "demo"));
                let (status, body) =
                    world.call(method.to_uppercase().parse().unwrap(), &path, "").await;
                assert!(!body.to_string().contains("hunter2"));
                (status, body["error"]["details"][0]["target"].as_str().map(str::to_owned))
            };
            assert_eq!(call("tll=hunter2").await, (400, Some("tll".into())), "{method} {path}");
            assert_eq!(call("Code=a&clientId=default").await, call("").await, "{method} {path}");
            let parameters = operation["parameters"].as_array().unwrap().iter();
            let names = parameters.map(|it| it["name"].as_str().unwrap());
            for name in names.filter(|name| !["name", "after", "code"].contains(name)) {
                assert_eq!(call(&format!("{name}=")).await, (400, Some(name.into())), "{path}");
            }
            tried += 1;
        }
    }
    assert!(tried >= 19);
}

#[tokio::test]
async fn a_search_for_orphans_says_where_it_looked_and_is_refused_if_that_is_nowhere() {
    let world = World::new();
    for (method, path) in [(Method::GET, "/orphans"), (Method::DELETE, "/orphans?uid=a")] {
        let (status, body) = world.call(method, path, "").await;
        assert_eq!((status, &body["error"]["code"]), (409, &json!("NoSubscription")));
    }
    world.submit(&crate::openshift::demo()).await;
    let searched = [touchpaper::simulated::SUBSCRIPTION];
    assert_eq!(world.get("/orphans").await["subscriptions"], json!(searched));
}

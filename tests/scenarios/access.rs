//! Each rule of access, with the wrong caller or address refused.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Method, Request, Response};
use serde_json::{Value, json};
use touchpaper::simulated::SUBSCRIPTION;
use touchpaper_azure::Seams;
use touchpaper_host::Handler;
use touchpaper_operations::{App, Settings, setting};

use crate::openshift::{bundled, demo};
use crate::support::{World, document, example};

const FOREIGN: &str = "99999999-9999-4999-8999-999999999999";

pub const TEAM: &str = "7ea00000-0000-4000-8000-000000000001";

pub fn with_entra() -> World {
    with_entra_and("")
}

pub fn with_entra_and(limits: &str) -> World {
    World::with(1, |settings| {
        settings.insert(setting::LIMITS, limits);
        sign_in_with_entra(settings, &format!("everyone: /subscriptions/{SUBSCRIPTION}"));
    })
}

pub fn sign_in_with_entra(settings: &mut Settings, allowed: &str) {
    settings.insert(setting::ALLOWED, allowed);
    settings.insert(setting::SIGN_IN, "entra");
    settings.insert(setting::PLATFORM_AUTHENTICATION, "True");
}

/// An object id that depends on the name alone.
pub fn id_of(who: &str) -> String {
    let number = who.bytes().fold(0u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    format!("{number:08x}-0000-4000-8000-000000000000")
}

/// Calls as the platform does once it has checked the token of `who`. All are members but `admin`,
/// `viewer` and `guest`, and those whose names start with `team` are in [`TEAM`].
pub async fn call_as(
    world: &World,
    who: &str,
    method: Method,
    path: &str,
    body: &str,
) -> (u16, Value) {
    let role = match who {
        "admin" => "Touchpaper.Admin",
        "viewer" => "Touchpaper.Viewer",
        "guest" => "Other.Role",
        _ => "Touchpaper.Member",
    };
    let claims = json!([
        {"typ": "http://schemas.microsoft.com/identity/claims/objectidentifier", "val": id_of(who)},
        {"typ": "preferred_username", "val": "same-name@example.com"},
        {"typ": "roles", "val": role},
        {"typ": "groups", "val": if who.starts_with("team") { TEAM } else { FOREIGN }},
    ]);
    let principal =
        json!({"auth_typ": "aad", "name_typ": "name", "role_typ": "role", "claims": claims});
    let request = Request::builder()
        .method(method)
        .header("x-ms-client-principal", BASE64_STANDARD.encode(principal.to_string()));
    world.call_with(request, path, body.to_owned()).await
}

/// The host of every request that the app sends from now on.
fn watch_hosts(world: &World) -> Arc<Mutex<Vec<String>>> {
    let hosts = Arc::new(Mutex::new(Vec::new()));
    let seen = hosts.clone();
    world.wire.intercept(move |request| {
        seen.lock().unwrap().push(request.uri().authority().unwrap().to_string());
        None
    });
    hosts
}

#[tokio::test]
async fn a_queued_cluster_is_the_admins_unless_its_message_names_an_owner() {
    let world = with_entra();
    for (name, owner) in [("nobodys", Value::Null), ("owned", json!(id_of("owner")))] {
        let message =
            json!({"action": "install", "name": name, "owner": owner, "cluster": demo().to_json()});
        world.send("requests", &message.to_string()).await;
    }
    world.tick().await;
    assert_eq!(call_as(&world, "owner", Method::DELETE, "/clusters/nobodys", "").await.0, 403);
    assert_eq!(call_as(&world, "owner", Method::DELETE, "/clusters/owned", "").await.0, 202);
}

#[tokio::test]
async fn with_entra_the_key_alone_reads_nothing() {
    let world = with_entra();
    assert_eq!(world.call(Method::GET, "/clusters", "").await.0, 401);
    let garbled = Request::builder().header("x-ms-client-principal", "e30=");
    assert_eq!(world.call_with(garbled, "/clusters", "").await.0, 401);
}

#[tokio::test]
async fn identity_headers_count_only_when_the_platform_checks_them() {
    let world = World::new();
    let (_, cluster) =
        call_as(&world, "forger", Method::PUT, "/clusters/demo", &demo().to_json().to_string())
            .await;
    assert_eq!((&cluster["state"], &cluster["owner"]), (&json!("installing"), &Value::Null));

    let mut settings = world.settings.clone();
    settings.insert(setting::SIGN_IN, "entra");
    let problems =
        App::new(&settings, Seams { transport: world.wire.clone(), clock: world.clock.clone() })
            .err()
            .unwrap();
    assert!(problems[0].message.contains(setting::PLATFORM_AUTHENTICATION));
}

#[tokio::test]
async fn nothing_in_another_subscription_can_be_named() {
    let world = World::with(1, |settings| settings.insert(setting::SUBSCRIPTIONS, SUBSCRIPTION));
    let encryption_set = "controlPlane.platform.azure.osDisk.diskEncryptionSet";
    let [subscription, group, name] =
        ["subscriptionId", "resourceGroup", "name"].map(|key| format!("{encryption_set}.{key}"));
    for set in [
        vec![("subscription", FOREIGN)],
        vec![(&*subscription, FOREIGN), (&*group, "keys"), (&*name, "set")],
    ] {
        let file = document(&example("openshift/install-config.yaml"), &set).to_json().to_string();
        let (status, body) = world.call(Method::PUT, "/clusters/demo", file).await;
        assert!(
            status == 400 && body["error"]["message"].as_str().unwrap().contains(FOREIGN),
            "{body}"
        );
    }
}

#[tokio::test]
async fn no_cluster_is_given_the_apps_own_identity() {
    let kind = "Microsoft.ManagedIdentity/userAssignedIdentities";
    let own = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/service/providers/{kind}/app");
    let world = World::with(1, |settings| {
        settings.insert(setting::IDENTITY_ID, own.replace("service", "Service"));
    });
    let set = [("identity.type", "userAssigned"), ("identity.id", own.as_str())];
    let file = document(&example("kubernetes/cluster.yaml"), &set).to_json().to_string();
    let (status, body) = world.call(Method::PUT, "/clusters/demo", file).await;
    assert!(status == 400 && body.to_string().contains("own identity"), "{body}");
}

#[tokio::test]
async fn a_next_link_never_takes_the_token_elsewhere() {
    let world = World::new();
    let hosts = watch_hosts(&world);
    world.wire.intercept(|request| {
        let page = json!({"value": [], "nextLink": "https://elsewhere.example/page2"});
        request
            .uri()
            .path()
            .ends_with("/skus")
            .then(|| Response::new(Bytes::from(page.to_string())))
    });
    let error = world.try_install(&demo()).await["error"].to_string();
    assert!(error.contains("Refused to follow a link"), "{error}");
    assert!(!hosts.lock().unwrap().iter().any(|host| host.contains("elsewhere")));
}

/// The transport is in memory, so even a broken guard would send nothing.
#[tokio::test]
async fn a_release_on_an_internal_address_is_never_fetched() {
    for registry in ["127.0.0.2:5000", "localhost:5000", "169.254.0.1"] {
        let world = World::new();
        let hosts = watch_hosts(&world);
        let release = format!("{registry}/ocp/release:4.22.0-x86_64");
        let cluster = world
            .try_install(&document(
                &example("openshift/install-config.yaml"),
                &[("release", &release)],
            ))
            .await;
        assert!(cluster["error"].to_string().contains("Refused to call"), "{:#}", cluster["error"]);
        assert!(!hosts.lock().unwrap().iter().any(|host| host == registry));
    }
}

#[tokio::test]
async fn a_kubeconfig_that_would_run_a_command_is_refused() {
    let world = World::new();
    let mut file = bundled(&world).to_json();
    let kubeconfig = file["bundle"]["auth/kubeconfig"].as_str().unwrap();
    let with_command =
        kubeconfig.replace("    client-key-data", "    exec: {command: id}\n    client-key-data");
    assert_ne!(with_command, kubeconfig);
    file["bundle"]["auth/kubeconfig"] = with_command.into();
    let (status, body) = world.call(Method::PUT, "/clusters/demo", file.to_string()).await;
    assert!(status == 400 && body.to_string().contains("auth/kubeconfig"), "{body}");
}

#[tokio::test]
async fn no_http_route_reaches_a_queue_function() {
    let world = World::new();
    let front = world.host.front_router(world.handler.clone());
    let order = BASE64_STANDARD
        .encode(json!({"action": "install", "cluster": demo().to_json()}).to_string());
    for path in [
        "/submit",
        "/anonymous_page",
        "/api/submit",
        "/api/v1/submit",
        "/api/v1/../../submit",
        "/api/v1/%2e%2e/%2e%2e/submit",
    ] {
        let request = Request::post(path).header("x-functions-key", world.host.function_key());
        let invocation = json!({"Data": {"message": order}}).to_string();
        assert_eq!(
            front.call(request.body(invocation.into()).unwrap()).await.unwrap().status(),
            404,
            "{path}"
        );
    }
    assert_eq!(world.get("/clusters").await["value"], json!([]));
}

//! What happens to a Kubernetes cluster after it is ready: growth, reimages, others' pools and new
//! settings.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Method, Request};
use serde_json::{Value, json};
use touchpaper_sandbox::Login;
use touchpaper_sandbox::arm::{Resource, id};

use crate::apply::apply;
use crate::kubernetes::{demo, inits, small};
use crate::kubernetes_broken::decoded;
use crate::scale::{carry_out, to};
use crate::support::{World, document};

const MODEL: &str = "/properties/virtualMachineProfile";

fn resource(world: &World, kind: &str, start: &str) -> Resource {
    let found = |it: &&Resource| it.name().starts_with(start);
    world.sandbox.read(|azure| azure.cloud.of_kind(kind).find(found).unwrap().clone())
}

pub fn scale_set(world: &World, start: &str) -> Resource {
    resource(world, "Microsoft.Compute/virtualMachineScaleSets", start)
}

pub fn wait(world: &World, span: Duration) {
    world.clock.skip_to(world.app.engine.now() + span);
}

/// Changes something in Azure as its owner would, and waits for the outcome.
pub fn change(world: &World, method: Method, path: &str, body: &Value) {
    let owner = world.sandbox.account().app.object_id;
    let token = world.sandbox.read(|azure| azure.token(&owner, "https://management.azure.com/"));
    let version = if path.contains("/disks/") { "2023-10-02" } else { "2024-03-01" };
    let request = Request::builder()
        .method(method)
        .uri(format!("https://management.azure.com{path}?api-version={version}"))
        .header("authorization", format!("Bearer {}", token.unwrap()))
        .header("content-type", "application/json");
    let response = world.sandbox.handle(request.body(body.to_string().into()).unwrap()).unwrap();
    assert!(response.status().is_success(), "{response:?}");
    wait(world, Duration::from_hours(1));
}

/// Asks the public API, with the kubeconfig that the user is given.
pub async fn ask(world: &World, path: &str) -> Option<Value> {
    let (_, credentials) = world.call(Method::POST, "/clusters/demo/credentials", "").await;
    let field = |name: &str| {
        let mut lines = credentials["kubeconfig"].as_str().unwrap().lines();
        lines.find_map(|line| line.trim().strip_prefix(name)).unwrap().trim_matches([' ', '"'])
    };
    let [authority, client] = ["certificate-authority-data:", "client-certificate-data:"]
        .map(|name| decoded(field(name)).unwrap());
    let public = resource(world, "Microsoft.Network/publicIPAddresses", "control-plane");
    let address = public.body["properties"]["ipAddress"].as_str().unwrap().parse().unwrap();
    let request = Request::get(format!("{}{path}", field("server:"))).body(Default::default());
    let address = SocketAddr::new(address, 6443);
    let reply =
        world.sandbox.handle_cluster(address, &authority, &client, request.unwrap()).ok()?;
    Some(serde_json::from_slice(reply.body()).unwrap())
}

async fn ready_nodes(world: &World) -> usize {
    let nodes = ask(world, "/api/v1/nodes").await.unwrap();
    let is_ready = |node: &&Value| node["status"]["conditions"][0]["status"] == "True";
    nodes["items"].as_array().unwrap().iter().filter(is_ready).count()
}

#[tokio::test]
async fn a_month_later_a_machine_gets_in_by_a_scale_and_not_by_the_token_of_the_install() {
    let world = World::new();
    world.install(&small("version: 1.35.4")).await;
    assert_eq!(ask(&world, "/version").await.unwrap()["gitVersion"], "v1.35.4");
    wait(&world, Duration::from_hours(31 * 24));
    let grow = json!({"sku": {"capacity": 2}});
    change(&world, Method::PATCH, &scale_set(&world, "general").id, &grow);
    assert_eq!(ready_nodes(&world).await, 2);
    carry_out(&world, "scale", to("general", 2), "ready").await;
    assert_eq!(ready_nodes(&world).await, 3);
}

#[tokio::test]
async fn renewing_the_token_does_not_keep_a_stuck_scale_from_its_deadline() {
    let world = World::new();
    world.install(&small("timeouts: {machines: 24h}")).await;
    world.wire.intercept(|request| {
        let grows = String::from_utf8_lossy(request.body()).contains(r#"{"capacity":2}"#);
        let refusal =
            json!({"error": {"code": "PreconditionFailed", "message": "It has changed."}});
        let reply = http::Response::builder().status(412).body(refusal.to_string().into());
        grows.then(|| reply.unwrap())
    });
    assert_eq!(crate::scale::ask(&world, "scale", to("general", 2)).await.0, 202);
    for _ in 0..6 {
        world.run_for(Duration::from_mins(10)).await;
        wait(&world, Duration::from_hours(12));
    }
    assert_eq!(world.expect("demo", "failed").await["error"]["code"], "DeadlineExceeded");
}

#[tokio::test]
async fn after_a_reimage_a_new_worker_rejoins_and_the_first_member_starts_no_cluster() {
    let world = World::new();
    world.install(&demo(&[])).await;
    for set in ["control-plane", "general"] {
        let path = format!("{}/virtualMachines/0/reimage", scale_set(&world, set).id);
        change(&world, Method::POST, &path, &json!({}));
    }
    assert_eq!((ready_nodes(&world).await, inits(&world)), (5, vec![1]));
}

#[tokio::test]
async fn a_lone_member_that_is_reimaged_does_not_start_a_second_cluster() {
    let world = World::new();
    world.install(&small("")).await;
    let path = format!("{}/virtualMachines/0/reimage", scale_set(&world, "control-plane").id);
    change(&world, Method::POST, &path, &json!({}));
    assert_eq!((ask(&world, "/version").await, inits(&world)), (None, vec![1]));
}

#[tokio::test]
async fn an_install_keeps_the_cloud_providers_backend_pool_and_only_its_fence_keeps_a_late_deployment_off_it()
 {
    let world = World::new();
    let deployments = Arc::new(Mutex::new(Vec::new()));
    let kept = deployments.clone();
    world.wire.intercept(move |request| {
        let path = request.uri().path();
        if request.method() == Method::PUT && id::name(path).contains("pools") {
            kept.lock().unwrap().push(request.clone());
        }
        None
    });
    world.install(&small("")).await;
    wait(&world, Duration::from_mins(1));
    let is_balanced = |set| scale_set(&world, set).body.to_string().contains("kubernetes-internal");
    assert_eq!((is_balanced("general"), is_balanced("control-plane")), (true, false));

    let mut again = deployments.lock().unwrap().remove(0);
    let refusal = world.sandbox.handle(again.clone()).unwrap();
    assert!(String::from_utf8_lossy(refusal.body()).contains("DeploymentExpired"));
    let mut body: Value = serde_json::from_slice(again.body()).unwrap();
    body["properties"]["parameters"]["notAfter"]["value"] = json!("99991231T000000Z");
    *again.body_mut() = body.to_string().into();
    assert!(world.sandbox.handle(again).unwrap().status().is_success());
    wait(&world, Duration::from_hours(1));
    assert!(!is_balanced("general"));
}

/// What the owner of the cluster would hand to someone who brings a pool.
fn discovery(world: &World) -> Value {
    let place =
        format!("{MODEL}/extensionProfile/extensions/0/properties/protectedSettings/script");
    let script =
        decoded(scale_set(world, "general").body.pointer(&place).unwrap().as_str().unwrap());
    let script = script.unwrap();
    let (_, join) = script.lines().find_map(|line| line.split_once("/join.yaml ")).unwrap();
    serde_json::from_str::<Value>(&decoded(join).unwrap()).unwrap()["discovery"]["bootstrapToken"]
        .clone()
}

#[tokio::test]
async fn a_pool_joins_the_control_plane_of_another_cluster() {
    let world = World::new();
    world.install(&small("version: '1.34'")).await;
    let (discovery, network) =
        (discovery(&world), resource(&world, "Microsoft.Network/virtualNetworks", "demo"));
    let guest = json!({
        "apiVersion": "touchpaper/v1", "distribution": "kubernetes",
        "name": "guest", "region": "centralus", "version": "1.34",
        "pools": [{"name": "extra", "count": 2}],
        "network": {
            "existing": {"resourceGroup": id::group(&network.id), "name": network.name()},
            "controlPlaneSubnet": "control-plane",
            "nodeSubnet": "nodes",
        },
        "join": {
            "endpoint": discovery["apiServerEndpoint"],
            "token": discovery["token"],
            "caCertHashes": discovery["caCertHashes"],
        },
    });
    world.install(&document(&guest.to_string(), &[])).await;
    assert_eq!((ready_nodes(&world).await, inits(&world)), (4, vec![1]));

    world.destroy("guest").await;
    assert_eq!(ready_nodes(&world).await, 2);
}

#[tokio::test]
async fn the_cloud_provider_puts_its_tags_back_until_its_member_gets_new_ones() {
    let world = World::new();
    world.install(&small("tags: {team: red}")).await;
    wait(&world, Duration::from_mins(1));
    let tagged = || {
        [("networkSecurityGroups", ""), ("loadBalancers", "kubernetes-internal")]
            .map(|(kind, name)| resource(&world, &format!("Microsoft.Network/{kind}"), name))
    };
    let teams = || tagged().map(|it| it.body["tags"]["team"].clone());
    let retag = |tags: Value| {
        for resource in tagged() {
            let path = format!("{}/providers/Microsoft.Resources/tags/default", resource.id);
            let merge = json!({"operation": "Merge", "properties": {"tags": tags}});
            change(&world, Method::PATCH, &path, &merge);
        }
    };
    retag(json!({"team": "blue", "own": "kept"}));
    assert_eq!(teams(), ["red", "red"]);

    apply(&world, &small("tags: {team: blue}")).await;
    assert_eq!(teams(), ["blue", "blue"]);
    assert_eq!(tagged().map(|it| it.body["tags"]["own"].clone()), ["kept", "kept"]);

    // It ignores the case of a value.
    retag(json!({"team": "Blue"}));
    assert_eq!(teams(), ["Blue", "Blue"]);
}

#[tokio::test]
async fn the_cloud_provider_works_again_once_its_member_gets_the_new_client_secret() {
    const CLIENT: &str = "5a4db0c5-0000-4000-8000-000000000007";
    let world = World::new();
    let identity = format!(
        "identity: {{type: servicePrincipal, clientId: {CLIENT}, clientSecret: first-one}}"
    );
    world.install(&small(&identity)).await;
    world.sandbox.change(|azure| {
        let mut principal = azure.directory.by_client_id(CLIENT).unwrap().clone();
        principal.secrets.clear();
        let (tenant_id, object_id) = (principal.tenant_id.clone(), principal.object_id.clone());
        azure.directory.principals.insert(object_id.clone(), principal);
        let login =
            Login { client_id: CLIENT.into(), client_secret: "second-one".into(), object_id };
        azure.directory.register(&tenant_id, &login, azure.now);
    });
    let grow = json!({"sku": {"capacity": 2}});
    change(&world, Method::PATCH, &scale_set(&world, "general").id, &grow);
    let errors = world.sandbox.cloud_provider_errors().concat();
    assert!(errors.contains("Invalid client secret"), "{errors}");

    apply(&world, &small(&identity.replace("first-one", "second-one"))).await;
    assert_eq!(world.sandbox.cloud_provider_errors(), [""; 0]);
    // A controller that could not sign in would go on losing the Lease.
    let path =
        "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cloud-controller-manager";
    wait(&world, Duration::from_hours(1));
    assert_eq!(ask(&world, path).await.unwrap()["spec"]["leaseTransitions"], 1);
    assert_eq!(inits(&world), [1]);
}

//! The Azure side of a Kubernetes install: changes that Azure drops, and what their failures say.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{Method, Request, Response};
use serde_json::{Value, json};

use crate::kubernetes::{demo, small};
use crate::scale::{carry_out, machines, to};
use crate::support::World;

const OPERATION: &str = "https://management.azure.com/operations/scripted?api-version=2024-03-01";

fn body(request: &Request<Bytes>) -> Value {
    serde_json::from_slice(request.body()).unwrap_or_default()
}

/// Accepts the requests that `matches` picks, in Azure's place, and answers each look at their
/// operation with the next of `results`. After the last, it stops interfering.
fn script_operation(
    world: &World,
    matches: fn(&Request<Bytes>) -> bool,
    results: Vec<(u16, Value)>,
) {
    let mut results = results.into_iter();
    world.wire.intercept(move |request| {
        if request.uri() == OPERATION {
            let (status, result) = results.next()?;
            return Response::builder().status(status).body(result.to_string().into()).ok();
        }
        let accepted = Response::builder().status(202).header("azure-asyncoperation", OPERATION);
        accepted.body(Bytes::new()).ok().filter(|_| results.len() > 0 && matches(request))
    });
}

fn grows(request: &Request<Bytes>) -> bool {
    request.method() == Method::PATCH && body(request)["sku"]["capacity"].is_number()
}

#[tokio::test]
async fn a_change_that_azure_forgets_or_drops_is_made_again() {
    let world = World::new();
    world.install(&small("")).await;
    let forgotten = (404, json!({"error": {"code": "NotFound", "message": "No such operation."}}));
    let dropped = (
        200,
        json!({"status": "Failed", "error": {"code": "InternalExecutionError", "message": "Later."}}),
    );
    let changes = Arc::new(Mutex::new(0));
    let seen = changes.clone();
    world.wire.intercept(move |request| {
        *seen.lock().unwrap() += u32::from(grows(request));
        None
    });
    script_operation(&world, grows, vec![forgotten, dropped]);
    carry_out(&world, "scale", to("general", 2), "ready").await;
    assert_eq!((*changes.lock().unwrap(), machines(&world, "/general-").len()), (3, 2));
}

#[tokio::test]
async fn a_worker_that_fails_to_join_fails_its_step_with_the_scripts_words() {
    let world = World::new();
    world.install(&small("")).await;
    let error = json!({"code": "VMExtensionProvisioningError", "message": "[stderr]\nkubeadm join did not finish."});
    script_operation(&world, grows, vec![(200, json!({"status": "Failed", "error": error}))]);
    let error = carry_out(&world, "scale", to("general", 2), "failed").await["error"].take();
    assert_eq!(error["step"], "add-machines");
    assert!(error["message"].as_str().unwrap().ends_with("kubeadm join did not finish."));
}

#[tokio::test]
async fn a_private_cluster_is_asked_again_until_its_nodes_are_ready() {
    let world = World::new();
    world.submit(&demo(&[("api.private", "true")])).await;
    world.run_to_step("demo", "pools").await;
    let uid = world.app.engine.store.summaries().await.unwrap().remove(0).uid;
    let census = |nodes: u32| {
        let (member, now) = (format!("control-plane-{uid:.6}"), "2030-01-01T01:00:00Z");
        let lines = format!(
            "readyz ok\ndns 2\nheartbeat {member}0,{now}\n\
             lease 2030-01-01T00:00:00Z,{now},15,{member}0_1\n\
             ready {member} 3\nready general-{uid:.6} {nodes}\n"
        );
        let message = format!("Enable succeeded: \n[stdout]\n{lines}\n[stderr]\n");
        (
            200,
            json!({"status": "Succeeded", "properties": {"output": {"value": [{"message": message}]}}}),
        )
    };
    let commands = Arc::new(Mutex::new(0));
    let count = commands.clone();
    let is_command: fn(&Request<Bytes>) -> bool =
        |request| request.uri().path().ends_with("/runCommand");
    world.wire.intercept(move |request| {
        *count.lock().unwrap() += u32::from(is_command(request));
        None
    });
    script_operation(
        &world,
        is_command,
        vec![(200, json!({"status": "InProgress"})), census(2), census(3)],
    );
    world.settle().await;
    world.expect("demo", "ready").await;
    assert_eq!(*commands.lock().unwrap(), 2);
}

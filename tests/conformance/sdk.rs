//! Microsoft's Python SDK takes the sandbox for Azure.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use time::OffsetDateTime;
use tokio::net::TcpListener;
use touchpaper_sandbox::{Options, Sandbox};

use crate::rehearsal::{EXAMPLE, Rehearsal};
use crate::support::{checkout, python, run};

/// Slow enough that the SDK must poll, since a network takes minutes.
const SPEED: i32 = 60;

/// Runs a client in `folder` as the app's principal, and gives the JSON that it prints.
pub async fn report_of(mut command: Command, sandbox: &Sandbox, folder: &Path) -> Value {
    fs::write(folder.join("ca.pem"), sandbox.ca_pem()).unwrap();
    let account = sandbox.account();
    command
        .current_dir(folder)
        .env("REQUESTS_CA_BUNDLE", "ca.pem")
        .env("AZURE_TENANT_ID", account.tenant_id)
        .env("AZURE_SUBSCRIPTION_ID", account.subscription_id)
        .env("AZURE_CLIENT_ID", account.app.client_id)
        .env("AZURE_CLIENT_SECRET", account.app.client_secret);
    let finished = tokio::task::spawn_blocking(move || run(&mut command)).await.unwrap();
    serde_json::from_str(&finished.assert_succeeded().stdout).unwrap()
}

#[tokio::test]
async fn microsofts_sdk_deploys_our_network_to_the_sandbox_and_polls_it_to_the_end() {
    let started = OffsetDateTime::now_utc();
    let clock = Arc::new(move || started + (OffsetDateTime::now_utc() - started) * SPEED);
    let options = Options { state: None, seed: Some(1), clock, times: Default::default() };
    let sandbox = Sandbox::open(options).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(sandbox.clone().serve_direct(listener));

    let mut rehearsal = Rehearsal::new(EXAMPLE, &[]);
    rehearsal.accept_bundle().unwrap();
    let network = rehearsal.deployment("network");
    let folder = TempDir::new().unwrap();
    for (name, text) in [
        ("template.json", network.template.to_string()),
        ("parameters.json", json!({"parameters": network.parameters}).to_string()),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = python();
    command.arg(checkout().join("tests/conformance/sdk_deploy.py"));
    command.args([&url, &network.group.name, "centralus", "template.json", "parameters.json"]);
    let report = report_of(command, &sandbox, folder.path()).await;
    assert_eq!(report["state"], "Succeeded");
    let types = report["types"].as_array().unwrap();
    assert_eq!(
        types.iter().filter(|it| *it == "Microsoft.Network/loadBalancers").count(),
        2,
        "{report}"
    );
}

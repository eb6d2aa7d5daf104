//! Microsoft's Python SDK discovers a simulated Azure Stack Hub, and signs in to it.

use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;
use time::OffsetDateTime;
use tokio::net::TcpListener;
use touchpaper_sandbox::{Options, Sandbox, Stamp};

use crate::sdk::report_of;
use crate::support::{checkout, python};

const ARM_HOST: &str = "management.local.azurestack.external";

async fn makes_a_group(adfs: bool, login_host: &str) {
    let clock = Arc::new(OffsetDateTime::now_utc);
    let options = Options { state: None, seed: Some(1), clock, times: Default::default() };
    let sandbox = Sandbox::open(options).unwrap();
    sandbox.provide_stamp(Stamp { arm_host: ARM_HOST.into(), region: "local".into(), adfs });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(sandbox.clone().serve_proxy(listener));

    let mut command = python();
    command.arg(checkout().join("tests/conformance/stamp_client.py"));
    command.args([&format!("https://{ARM_HOST}"), "local", "sdk"]).env("HTTPS_PROXY", proxy);
    let report = report_of(command, &sandbox, TempDir::new().unwrap().path()).await;
    assert_eq!(report, json!({"adfs": adfs, "groups": [["sdk", "local"]], "adal": true}));
    assert_eq!(Vec::from_iter(sandbox.hosts_called()), [login_host, ARM_HOST]);
}

#[tokio::test]
async fn microsofts_sdk_discovers_a_connected_stamp_and_signs_in_at_entra() {
    makes_a_group(false, "login.microsoftonline.com").await;
}

#[tokio::test]
async fn microsofts_sdk_discovers_a_disconnected_stamp_and_signs_in_at_its_adfs() {
    makes_a_group(true, "adfs.local.azurestack.external").await;
}

//! The zip that `touchpaper package` writes, run as a process.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use axum::extract::Query;
use axum::{Json, Router};
use http::{HeaderMap, Request};
use serde_json::{Value, json};
use time::OffsetDateTime;
use tokio::net::TcpListener;
use touchpaper::simulated::SUBSCRIPTION;
use touchpaper_host::{Handler, HandlerProcess, Host};
use touchpaper_operations::{EVENTS_QUEUE, setting};
use touchpaper_sandbox::{Sandbox, StageTimes};

use crate::harness::{document, example};
use crate::infra::{app_settings, grant_only_our_rights};
use crate::infra_gate;
use crate::programs::authority::Authority;
use crate::support::{PATIENCE, isolated, run};

const IDENTITY_HEADER: &str = "proof";

/// `TOUCHPAPER_ZIP` puts a release's zip to the same tests.
pub static ZIP: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(given) = std::env::var_os("TOUCHPAPER_ZIP") {
        return fs::canonicalize(given).expect("TOUCHPAPER_ZIP names no file");
    }
    let zip = Path::new(env!("CARGO_TARGET_TMPDIR")).join("package.zip");
    run(isolated(env!("CARGO_BIN_EXE_touchpaper")).args(["package", "--out"]).arg(&zip))
        .assert_succeeded();
    zip
});

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

async fn serve(router: Router) -> String {
    let (listener, url) = listen().await;
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

fn hurried_sandbox() -> Sandbox {
    let moment = Duration::from_millis(500);
    let times = StageTimes {
        network: moment,
        machines: moment,
        node_setup: moment,
        kubeadm_init: moment,
        node_join: moment,
        node_ready: moment,
        role_propagation: moment,
        principal_propagation: moment,
        brief: moment,
        ..StageTimes::default()
    };
    let clock = Arc::new(OffsetDateTime::now_utc);
    Sandbox::open(touchpaper_sandbox::Options { state: None, seed: Some(1), clock, times }).unwrap()
}

/// App Service's token endpoint, for a user-assigned identity.
fn managed_identity(sandbox: Sandbox) -> Router {
    Router::new().fallback(async move |headers: HeaderMap, query: Query<HashMap<String, String>>| {
        let app = sandbox.account().app;
        assert_eq!(headers["x-identity-header"], IDENTITY_HEADER);
        assert_eq!(query["client_id"], app.client_id);
        Json(json!({
            "access_token": sandbox.read(|world| world.token(&app.object_id, &query["resource"])),
            "expires_on": (OffsetDateTime::now_utc().unix_timestamp() + 3000).to_string(),
            "resource": query["resource"],
            "token_type": "Bearer",
        }))
    })
}

/// Infra's settings with their expressions filled in, and what the platform adds.
async fn settings(sandbox: &Sandbox, host: &Host, scratch: &Path) -> BTreeMap<String, String> {
    let authority = Authority::generate();
    let blobs = infra_gate::STORAGE.serve(host.blob_router(), &authority).await;
    let queues = infra_gate::BUS.serve(host.bus_router(), &authority).await;
    let with_keys = host.settings(format!("https://{blobs}"), "").remove(setting::STORAGE).unwrap();
    let mut settings = app_settings();
    for (name, value) in settings.iter_mut().filter(|(_, value)| value.starts_with('[')) {
        *value = match name.as_str() {
            setting::CLIENT_ID => sandbox.account().app.client_id,
            setting::STORAGE_URL | setting::BACKUP => {
                with_keys.split_once("BlobEndpoint=").unwrap().1.into()
            }
            setting::BUS_NAMESPACE => queues.clone(),
            setting::CLOUD => "AzurePublicCloud".into(),
            setting::SUBSCRIPTIONS => SUBSCRIPTION.into(),
            setting::SIGN_IN => "keys".into(),
            setting::SEALING_KEY => format!("{}=", "A".repeat(43)),
            _ => String::new(),
        };
    }
    let (listener, proxy) = listen().await;
    tokio::spawn(sandbox.clone().serve_proxy(listener));
    let roots = scratch.join("roots.pem");
    fs::write(&roots, format!("{}\n{}", sandbox.ca_pem(), authority.pem())).unwrap();
    let endpoints = [
        ("IDENTITY_ENDPOINT", serve(managed_identity(sandbox.clone())).await),
        ("IDENTITY_HEADER", IDENTITY_HEADER.into()),
        ("SSL_CERT_FILE", roots.display().to_string()),
        // With no NO_PROXY, these keep every call and dial on loopback.
        ("HTTP_PROXY", proxy.clone()),
        ("HTTPS_PROXY", proxy),
    ];
    settings.extend(endpoints.map(|(name, value)| (name.to_owned(), value)));
    settings
}

#[tokio::test(flavor = "multi_thread")]
async fn the_unzipped_package_installs_with_infras_settings_and_logs_each_step() {
    let scratch = tempfile::tempdir().unwrap();
    let (package, log) = (scratch.path().join("package"), scratch.path().join("log"));
    run(isolated("unzip").arg(&*ZIP).arg("-d").arg(&package)).assert_succeeded();
    let sandbox = hurried_sandbox();
    grant_only_our_rights(&sandbox, SUBSCRIPTION, None);
    let options = touchpaper_host::Options {
        state: None,
        seed: None,
        clock: Arc::new(OffsetDateTime::now_utc),
    };
    let host = Host::open(touchpaper_host::App::read(&package).unwrap(), options).unwrap();
    host.create_queue(EVENTS_QUEUE);
    let settings = settings(&sandbox, &host, scratch.path()).await;
    let process =
        HandlerProcess::start(&package, &settings, File::create(&log).unwrap()).await.unwrap();
    let front = host.front_router(process.handler());
    let call = async |method: &str, path: &str, body: String| -> Value {
        let request = Request::builder().method(method).uri(format!("/api/v1{path}"));
        let request = request.header("x-functions-key", host.function_key()).body(body.into());
        serde_json::from_slice(front.call(request.unwrap()).await.unwrap().body()).unwrap()
    };

    let checks = call("GET", "/doctor", String::new()).await;
    assert!(
        checks["value"].as_array().unwrap().iter().all(|it| it["error"].is_null()),
        "{checks:#}"
    );
    let file = document(&example("kubernetes/cluster.yaml"), &[("controlPlane.count", "1")]);
    let mut cluster = call("PUT", "/clusters/demo", file.to_json().to_string()).await;
    let started = Instant::now();
    while cluster["state"] != "ready" {
        assert!(cluster["error"].is_null() && started.elapsed() < 3 * PATIENCE, "{cluster:#}");
        host.dispatch(&process.handler()).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
        cluster = call("GET", "/clusters/demo", String::new()).await;
    }
    assert_each_step_was_logged(&fs::read_to_string(log).unwrap(), &cluster);
}

/// In the shape that `infra/queries` reads.
fn assert_each_step_was_logged(log: &str, cluster: &Value) {
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut writes = lines.clone().filter(|line| line["message"] == "called");
    assert!(writes.any(|it| it["request_id"].is_string() && it["spans"][1]["cluster"] == "demo"));
    let finished: Vec<_> = lines.filter(|line| line["message"] == "step finished").collect();
    for line in &finished {
        let (invocation, turn) = (&line["spans"][0], &line["spans"][1]);
        assert!(invocation["invocation"].is_string() && line["seconds"].is_u64(), "{line}");
        assert_eq!([&turn["cluster"], &turn["operation"]], ["demo", "Install"]);
    }
    let steps = cluster["steps"].as_array().unwrap().iter();
    let logged: Vec<_> = finished.iter().map(|line| &line["spans"][1]["step"]).collect();
    assert_eq!(logged, steps.map(|step| &step["name"]).collect::<Vec<_>>());
}

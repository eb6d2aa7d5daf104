//! Outside programs use a running sandbox: Schemathesis its API, and Chromium its fleet page.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{checkout, isolated, run, tool};

/// Markup that would run, were it ever taken for anything but text.
const HOSTILE: &str = "<script>alert(1)</script><img>";

/// Ends with the test.
pub struct Child(pub std::process::Child);

pub struct Served {
    _process: Child,
    address: Value,
    pub home: TempDir,
}

impl Served {
    pub fn start() -> Self {
        Self::with(&[])
    }

    pub fn with(settings: &[(&str, &str)]) -> Self {
        let home = TempDir::new().unwrap();
        let mut process = touchpaper(home.path(), "sandbox --port 0 --json")
            .envs(settings.iter().copied())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let first =
            BufReader::new(process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { _process: Child(process), address: serde_json::from_str(&first).unwrap(), home }
    }

    pub fn field(&self, name: &str) -> &str {
        self.address[name].as_str().unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        touchpaper(self.home.path(), &format!("{line} --sandbox"))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

fn touchpaper(home: &Path, line: &str) -> Command {
    let mut command = isolated(env!("CARGO_BIN_EXE_touchpaper"));
    command.args(line.split(' ')).env("TOUCHPAPER_HOME", home).current_dir(checkout());
    command
}

#[test]
fn schemathesis_finds_no_server_error_and_no_mismatch() {
    let sandbox = Served::start();
    // The document's example name, so that replies about a real cluster are judged too.
    run(&mut sandbox.command("up examples/kubernetes/cluster.yaml --ttl 8h")).assert_succeeded();
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth";
    let api = format!("{}/api/v1", sandbox.field("url"));
    let mut command = isolated(tool("schemathesis/bin/schemathesis"));
    command.args(["run", &format!("{api}/openapi.json"), "--url", &api, "--checks", checks]);
    command.args(["--seed", "1", "--max-examples", "25", "--no-color", "--header"]);
    command
        .arg(format!("x-functions-key: {}", sandbox.field("key")))
        .current_dir(sandbox.home.path());
    assert!(run(&mut command).assert_succeeded().stdout.contains(" passed"));
}

#[test]
fn the_fleet_page_works_in_chromium() {
    let sandbox = Served::start();
    let long = "a".repeat(54);
    for line in [
        "up examples/kubernetes/cluster.yaml --name staging --set tags.team=web",
        "sandbox advance 2d",
        "up examples/dcos/cluster.yaml --name legacy",
        "stop legacy",
        "up examples/openshift/install-config.yaml --name payments --ttl 7d --set tags.team=payments",
        "sandbox advance 3d",
        "apply examples/pools/ci.yaml --set schedule= --set size=1",
        "claim ci --id pr-128 --ttl 8h",
        &format!("up examples/kubernetes/cluster.yaml --name {long}"),
    ] {
        run(&mut sandbox.command(line)).assert_succeeded();
    }
    // A bundle's notice is free text, which the page shows among the events.
    let (file, bundle) =
        ("examples/openshift/install-config.yaml --name hasty", sandbox.home.path().join("bundle"));
    run(sandbox.command(&format!("render {file}")).arg("--out").arg(&bundle)).assert_succeeded();
    std::fs::write(bundle.join("STAND-IN"), HOSTILE).unwrap();
    let mut hasty = sandbox.command(&format!("up {file} --set timeouts.bootstrap=5m"));
    run(hasty.arg("--bundle").arg(bundle)).assert_failed_with("DeadlineExceeded");

    let pictures = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fleet-page");
    let mut browser = isolated(tool("node/bin/node"));
    browser
        .arg(checkout().join("tests/conformance/fleet_page.cjs"))
        .args([sandbox.field("page"), HOSTILE])
        .arg(pictures);
    browser.arg(env!("CARGO_BIN_EXE_touchpaper")).env("TOUCHPAPER_HOME", sandbox.home.path());
    run(browser.env("NODE_PATH", tool("playwright/node_modules")).current_dir(checkout()))
        .assert_succeeded();
}

//! The commands of the guides, and the steps of the GitHub Action, against a running sandbox.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, Weekday};

use crate::interfaces::Served;
use crate::recipes::{block, shell, standing, start};
use crate::support::{checkout, isolated, run, tool};

const ACTION: &str = ".github/actions/cluster";

fn json(sandbox: &Served, line: &str) -> Value {
    serde_json::from_str(
        &shell(sandbox, &[], &format!("touchpaper {line} --json")).assert_succeeded().stdout,
    )
    .unwrap()
}

/// One job's use of the action, as a runner gives it its inputs and files.
struct Job<'a>(&'a Served, &'a [(&'a str, &'a str)]);

impl Job<'_> {
    fn step(&self, name: &str) -> Command {
        let (home, programs) =
            (self.0.home.path(), Path::new(env!("CARGO_BIN_EXE_touchpaper")).parent().unwrap());
        let mut node = isolated(tool("node/bin/node"));
        node.arg(checkout().join(ACTION).join(name)).current_dir(home).env("PATH", programs);
        node.env("HOME", home).env("RUNNER_TEMP", home).envs(self.1.iter().copied());
        node.env("INPUT_SERVER", self.0.field("url")).env("INPUT_KEY", self.0.field("key"));
        node.envs(
            self.written("STATE").into_iter().map(|(key, value)| (format!("STATE_{key}"), value)),
        );
        for file in ["STATE", "OUTPUT", "ENV"] {
            fs::write(home.join(file), "").unwrap();
            node.env(format!("GITHUB_{file}"), home.join(file));
        }
        node
    }

    fn written(&self, file: &str) -> BTreeMap<String, String> {
        let text = fs::read_to_string(self.0.home.path().join(file)).unwrap_or_default();
        let lines = Vec::from_iter(text.lines());
        let entries = lines
            .chunks_exact(3)
            .map(|it| (it[0].strip_suffix(&format!("<<{}", it[2])).unwrap(), it[1]));
        entries.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }
}

fn await_that(mut holds: impl FnMut() -> bool) {
    let looks = (0..600).map(|_| std::thread::sleep(std::time::Duration::from_millis(200)));
    assert!({ looks }.any(|()| holds()), "it never happened");
}

#[test]
fn actionlint_accepts_the_guides_workflow_and_knows_the_actions_inputs() {
    let folder = tempfile::TempDir::new().unwrap();
    for made in [".git", ".github/workflows", ".github/actions"] {
        fs::create_dir_all(folder.path().join(made)).unwrap();
    }
    std::os::unix::fs::symlink(checkout().join(ACTION), folder.path().join(ACTION)).unwrap();
    let lint = |workflow: &str| {
        fs::write(folder.path().join(".github/workflows/test.yml"), workflow).unwrap();
        run(isolated(tool("actionlint/bin/actionlint")).current_dir(&folder))
    };
    let workflow = block("pull-requests", "Use it in a workflow", "yaml");
    lint(&workflow).assert_succeeded();
    lint(&workflow.replace("pool: ci", "poll: ci")).assert_failed_with("\"poll\" is not defined");
}

#[test]
fn every_pull_request_gets_a_cluster_that_goes_when_its_job_ends_or_is_cancelled() {
    let sandbox = start();
    // Without its schedule, the pool is the same at any hour of the test.
    let make =
        block("pull-requests", "Make a pool", "sh").replace("ci.yaml", "ci.yaml --set schedule=");
    shell(&sandbox, &[], &make).assert_succeeded();
    shell(&sandbox, &[], &block("pull-requests", "Claim from any CI system", "sh"))
        .assert_succeeded();
    let claimed = || {
        let listed = json(&sandbox, "list")["value"].take();
        let is_own = |it: &&Value| {
            it["operation"] != "destroy" && (it["pool"].is_null() || it["claim"].is_string())
        };
        listed.as_array().unwrap().iter().filter(is_own).count()
    };
    assert_eq!(claimed(), 0);

    for inputs in [[("INPUT_POOL", "ci")], [("INPUT_FILE", "examples/kubernetes/cluster.yaml")]] {
        let job = Job(&sandbox, &inputs);
        run(&mut job.step("main.mjs")).assert_succeeded();
        let (kubectl, kubeconfig) =
            (tool("kubernetes/bin/kubectl"), &job.written("ENV")["KUBECONFIG"]);
        let nodes = run(isolated(kubectl)
            .env("HOME", sandbox.home.path())
            .env("KUBECONFIG", kubeconfig)
            .args(["get", "nodes"]));
        assert!(nodes.assert_succeeded().stdout.contains("general-"));
        assert_eq!(
            (claimed(), standing(&sandbox).contains(&job.written("OUTPUT")["name"])),
            (1, true)
        );
        run(&mut job.step("post.mjs")).assert_succeeded();
        assert_eq!(claimed(), 0);
    }

    // The pool is full, so the job is cancelled while its claim waits.
    json(&sandbox, "apply examples/pools/ci.yaml --set schedule= --set size=0 --set maxSize=1");
    json(&sandbox, "claim ci --id other --ttl 300d");
    let (job, waiting) = (Job(&sandbox, &[("INPUT_POOL", "ci")]), || {
        json(&sandbox, "pools")["value"][0]["waiting"].take()
    });
    let mut main =
        job.step("main.mjs").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    await_that(|| waiting() == 1);
    shell(&sandbox, &[], &format!("kill -INT {}", main.id())).assert_succeeded();
    assert!(!main.wait().unwrap().success());
    run(&mut job.step("post.mjs")).assert_succeeded();
    assert_eq!((waiting(), claimed()), (0.into(), 1));

    shell(&sandbox, &[], &block("pull-requests", "See the cost, and end it", "sh"))
        .assert_succeeded();
    assert_eq!(json(&sandbox, "pools")["value"], serde_json::json!([]));
}

#[test]
fn a_workshop_of_thirty_stops_at_night_and_is_gone_at_its_end() {
    let sandbox = start();
    let follow = |heading| {
        shell(&sandbox, &[], &block("workshop", heading, "sh")).assert_succeeded().output()
    };
    assert!(follow("See the price").contains("simulated prices"));
    let price = json(&sandbox, "plan examples/kubernetes/workshop.yaml")["cost"].take();
    let [running, stopped] =
        ["hourly", "stoppedHourly"].map(|it| 30.0 * price[it].as_f64().unwrap());
    // The sandbox's clock starts at the real time, and the workshop on a Thursday afternoon.
    let now = || {
        OffsetDateTime::parse(
            json(&sandbox, "sandbox advance 1s")["now"].as_str().unwrap(),
            &Rfc3339,
        )
        .unwrap()
    };
    let thursday = now().date().next_occurrence(Weekday::Thursday);
    let advance_to = |hour: i64| {
        let then = thursday.midnight().assume_utc() + time::Duration::hours(hour);
        json(&sandbox, &format!("sandbox advance {}s", (then - now()).whole_seconds()))
    };
    advance_to(13);
    let make = block("workshop", "Make the clusters", "sh")
        .replace("next friday", &format!("{thursday} tomorrow"));
    shell(&sandbox, &[("TZ", "UTC")], &make).assert_succeeded();
    assert_eq!(fs::read_dir(sandbox.home.path().join("kubeconfigs")).unwrap().count(), 30);
    let total =
        |of: &str| json(&sandbox, "cost --tag event=workshop")["total"][of].as_f64().unwrap();
    advance_to(20);
    assert!((total("hourly") - stopped).abs() < 0.01);
    follow("Work late");
    advance_to(24 + 12);
    assert!((total("hourly") - running).abs() < 0.01);
    advance_to(24 + 19);
    assert_eq!((standing(&sandbox), total("hourly")), (vec![], 0.0));
    assert!(follow("End early").contains("Nothing was destroyed"));
    assert!(follow("See what it cost").contains("Total"));
    assert!((running * 12.0..running * 22.0).contains(&total("accrued")));
}

/// Saves the guide's one file under that name, and runs the commands under each heading.
fn follow(page: &str, file: Option<(&str, &str)>, headings: &[&str]) -> (Served, String) {
    let sandbox = start();
    if let Some((heading, name)) = file {
        fs::write(sandbox.home.path().join(name), block(page, heading, "yaml")).unwrap();
    }
    let script = String::from_iter(headings.iter().map(|heading| block(page, heading, "sh")));
    let ran = shell(&sandbox, &[("TEAM", "7ea00000-0000-4000-8000-000000000001")], &script);
    let output = format!("{}{}", ran.assert_succeeded().stdout, ran.stderr);
    (sandbox, output)
}

#[test]
fn the_four_first_guides_can_be_followed() {
    let file = Some(("Describe the cluster", "first.yaml"));
    let (sandbox, output) =
        follow("first-cluster", file, &["Install it", "Change it", "Destroy it"]);
    assert!(output.contains("general: 3") && standing(&sandbox).is_empty(), "{output}");

    let (sandbox, output) = follow("team", None, &["Share a cluster", "Keep an eye on it"]);
    assert!(
        output.contains("mine now belongs to Platform") && output.contains("?pass="),
        "{output}"
    );
    assert_eq!(json(&sandbox, "audit mine")["value"][0]["action"], "transfer");
    let rules: Value =
        serde_json::from_str(&block("team", "Write down the rules", "json")).unwrap();
    let rule = |name: &str| rules["parameters"][name]["value"].to_string();
    touchpaper_cluster::ServiceLimits::read(&rule("limits"), "limits").unwrap();
    for allowed in [rule("allowed"), block("access", "What a member may name", "yaml")] {
        touchpaper_cluster::Allowances::read(&allowed, "allowed").unwrap();
    }

    let file = Some(("Commit the file", "cluster.yaml"));
    let (sandbox, _) = follow("git", file, &["Plan and apply", "Notice a change by hand"]);
    let by_hand = format!(
        "touchpaper scale staging general 2\n{}",
        block("git", "Notice a change by hand", "sh")
    );
    assert_eq!(shell(&sandbox, &[], &by_hand).status, Some(1));

    let (sandbox, output) = follow("troubleshooting", None, &["Make it fail", "Read why", "Go on"]);
    assert!(
        output.contains("exit status 1") && output.contains("RequestDisallowedByPolicy"),
        "{output}"
    );
    assert_eq!(json(&sandbox, "status demo")["state"], "ready");
}

//! `sandbox advance` and `sandbox fail`, with a running sandbox and without one.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use serde_json::{Value, json};
use time::format_description::well_known::Rfc3339;
use time::{Duration, OffsetDateTime};
use touchpaper_azure::{Bus, Network, NetworkOptions, Seams, SystemClock};

use crate::user::{DEMO, User};

const KUBERNETES: &str = "examples/kubernetes/cluster.yaml";

/// Runs the commands under a heading of the guide, and gives all that each printed.
fn follow_guide(user: &User, heading: &str) -> Vec<(String, String)> {
    let guide = include_str!("../../docs/rehearsal.md");
    let section = guide.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let run = |line: &str| {
        let (command, comment) = line.split_once('#').unwrap_or((line, ""));
        let ran = user.run(command);
        assert_eq!(ran.status, i32::from(comment.trim() == "fails"), "{line}\n{ran:?}");
        (command.to_owned(), ran.stdout + &ran.stderr)
    };
    section.lines().filter_map(|line| line.strip_prefix("touchpaper ")).map(run).collect()
}

#[track_caller]
fn assert_printed(outputs: &[(String, String)], command: &str, words: &str) {
    let (_, output) = outputs.iter().find(|(line, _)| line.starts_with(command)).unwrap();
    assert!(output.contains(words), "{words} in `{command}`:\n{output}");
}

fn time(value: &Value) -> OffsetDateTime {
    OffsetDateTime::parse(value.as_str().unwrap(), &Rfc3339).unwrap()
}

fn error_of(user: &User, line: &str) -> (i32, Value) {
    let ran = user.run(&format!("{line} --json"));
    (ran.status, serde_json::from_str::<Value>(&ran.stdout).unwrap()["error"]["code"].take())
}

#[test]
fn the_guides_bad_night_goes_as_it_says() {
    let outputs = follow_guide(&User::new(), "A bad night");
    assert_printed(&outputs, "status", "ClusterUnhealthy");
    assert_printed(&outputs, "scale night general 3", "quota");
    assert_printed(&outputs, "retry", "night: ready");
    let (_, log) = outputs.iter().find(|(line, _)| line.starts_with("logs")).unwrap();
    let (_, since) = log.rsplit_once("ClusterUnhealthy").unwrap();
    assert!(log.matches("ClusterUnhealthy").count() == 2 && since.contains("No longer"), "{log}");
}

#[test]
fn the_guides_year_goes_as_it_says() {
    let outputs = follow_guide(&User::new(), "A year");
    assert_printed(&outputs, "logs", "CertificateExpiring");
    assert_printed(&outputs, "status", "year: destroyed");
}

#[test]
fn an_advance_does_what_falls_due_at_its_time_and_stops_when_the_time_is_up() {
    let user = User::new();
    let schedule =
        "--set schedule.timeZone=UTC --set schedule.stop=19:00 --set schedule.start=07:00";
    user.succeed(&format!("up {KUBERNETES} --sandbox --no-wait --ttl 8d {schedule}"));
    let advanced = user.json("sandbox advance 2m");
    assert_eq!((&advanced["done"], &advanced["simulated"]), (&json!(true), &json!(true)));
    let cluster = user.json("status demo --sandbox");
    assert_eq!(cluster["state"], "installing");

    user.succeed("sandbox advance 9d");
    assert_eq!(user.json("status demo --sandbox")["state"], "destroyed");
    let events = user.json("logs demo --sandbox");
    let times_of = |words: &str| {
        let events = events["value"].as_array().unwrap().iter();
        let found = events.filter(|event| event["message"].as_str().unwrap().contains(words));
        Vec::from_iter(found.map(|event| time(&event["time"])))
    };
    let notice = time(&cluster["expiresAt"]) - times_of("The cluster expires in")[0];
    assert!((Duration::minutes(24)..=Duration::minutes(30)).contains(&notice), "{notice}");
    let stops = times_of("Stop ");
    let on_time = stops.iter().filter(|at| at.hour() == 19 && at.minute() <= 5);
    assert!(on_time.count() >= 4, "{events:#}");
}

#[test]
fn a_running_sandbox_takes_faults_and_advances_whatever_its_speed() {
    let user = User::new();
    let mut sandbox = user.start("sandbox --port 0 --speed 1");
    assert!(sandbox.progress_until("Ctrl-C stops it"));
    assert_eq!(user.json("sandbox fail policy")["lasting"], json!(["policy"]));
    user.succeed(&format!("up {KUBERNETES} --sandbox --no-wait"));
    let until = time(&user.json("sandbox advance 1h --no-wait")["until"]);
    let advanced = user.json("sandbox advance 1h");
    assert!(time(&advanced["now"]) >= until + Duration::HOUR, "two advances add up");
    let error = user.json("list --sandbox")["value"][0]["error"].to_string();
    assert!(error.contains("RequestDisallowedByPolicy"), "{error}");

    assert_eq!(user.json("sandbox fail --clear")["lasting"], json!([]));
    user.succeed("retry demo --sandbox --no-wait");
    user.succeed("sandbox advance 2h");
    assert_eq!(user.json("status demo --sandbox")["state"], "ready");
}

#[test]
fn a_member_and_a_node_of_each_distribution_can_hang_and_is_then_reported() {
    let user = User::new();
    let (_sandbox, server) = user.start_sandbox();
    for (name, file, pool, [member, node]) in [
        ("kube", KUBERNETES, "general", ["control-plane", "general"]),
        ("shift", DEMO, "worker", ["master-2", "worker"]),
        ("dcos", "examples/dcos/cluster.yaml", "private-agents", ["master-", "private-agent-"]),
    ] {
        user.succeed(&format!("up {file} --name {name} {server}"));
        let fail = |what: &str| user.json(&format!("sandbox fail {what} {server}"));
        let first = fail(&format!("node {name} {pool}"))["machine"].to_string();
        assert!(first.contains(node), "{first}");
        let second = fail(&format!("member {name}"))["machine"].to_string();
        assert!(second.contains(member), "{second}");
    }
    user.succeed(&format!("sandbox fail --clear {server}"));
    user.succeed(&format!("sandbox advance 4h {server}"));
    for name in ["kube", "shift", "dcos"] {
        let conditions = user.json(&format!("status {name} {server}"))["conditions"].take();
        assert_eq!(conditions[0]["code"], "ClusterUnhealthy", "{name}: {conditions}");
    }
}

#[test]
fn no_machine_can_be_made_in_a_zone_that_is_out() {
    let user = User::new();
    user.succeed("sandbox fail zone");
    let failed = user.run(&format!("up {KUBERNETES} --sandbox"));
    assert!(failed.status == 1 && failed.stderr.contains("ZonalAllocationFailed"), "{failed:?}");
    user.succeed("sandbox fail --clear");
    assert_eq!(user.json("retry demo --sandbox")["state"], "ready");
}

#[test]
fn a_bad_request_is_refused_with_the_usual_exit_codes() {
    let user = User::new();
    user.succeed(&format!("up {KUBERNETES} --sandbox --set controlPlane.count=1"));
    user.succeed("sandbox fail member demo");
    for (line, status, code) in [
        ("advance soon", 2, "InvalidInput"),
        ("advance 0s", 2, "InvalidInput"),
        ("advance 11y", 2, "InvalidInput"),
        ("--port 1 advance 1h", 2, "InvalidInput"),
        ("fail --clear quota", 2, "InvalidInput"),
        ("fail node demo other", 2, "PoolNotFound"),
        ("fail node other general", 1, "ClusterNotFound"),
        ("fail member demo", 1, "NoWorkingMachine"),
    ] {
        assert_eq!(error_of(&user, &format!("sandbox {line}")), (status, json!(code)), "{line}");
    }
    assert_eq!([user.run("sandbox fail").status, user.run("sandbox fail moon").status], [2, 2]);
}

#[tokio::test]
async fn messages_arrange_a_fault_and_an_advance_and_hold_up_none_behind_them() {
    let user = User::new();
    let mut sandbox = user.start("sandbox --port 0 --json --speed 1");
    let first = BufReader::new(sandbox.0.stdout.as_mut().unwrap()).lines().next().unwrap();
    let address: Value = serde_json::from_str(&first.unwrap()).unwrap();
    let clock = Arc::new(SystemClock);
    let options = NetworkOptions {
        proxy: None,
        only_roots_pem: None,
        more_roots_pem: None,
        loopback_only: true,
        clock: clock.clone(),
    };
    let seams = Seams { transport: Arc::new(Network::new(options).unwrap()), clock };
    let bus = Bus::from_connection_string(address["serviceBus"].as_str().unwrap(), &seams).unwrap();
    let cluster = include_str!("../../examples/kubernetes/cluster.yaml");
    for message in [
        json!({"action": "fail", "kind": "quota"}),
        json!({"action": "advance", "duration": "soon"}),
        json!({"action": "install", "name": "demo", "cluster": cluster}),
        json!({"action": "advance", "duration": "5m"}),
    ] {
        bus.send("requests", &message.to_string(), None).await.unwrap();
    }
    user.succeed("sandbox advance 1m");
    let error = user.json("list --sandbox")["value"][0]["error"].to_string();
    assert!(error.contains("QuotaTooLow"), "{error}");
    assert!(user.succeed("list --sandbox").stdout.contains("duration"), "the refusal is listed");
}

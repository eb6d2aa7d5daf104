//! Whole lives of clusters, over real HTTP, queues and timers.

use serde_json::json;

use crate::user::{DEMO, User};

#[test]
fn the_main_job_ends_with_addresses_a_kubeconfig_and_a_timeline() {
    let user = User::new();
    let up = user.succeed(&format!("up {DEMO} --sandbox"));
    let kubeconfig = user.path("state/sandbox/kubeconfigs/demo");
    for part in [
        "demo: ready",
        "simulated Azure",
        "stand-in",
        "https://api.demo.example.com:6443",
        "https://console-openshift-console.apps.demo.example.com",
        kubeconfig.to_str().unwrap(),
        "worker: 3",
        "Timeline of the install",
    ] {
        assert!(up.stdout.contains(part), "{part} in\n{}", up.stdout);
    }
    assert!(up.stderr.contains("bootstrap: done after"), "{}", up.stderr);

    assert_eq!(
        user.succeed("kubeconfig demo --sandbox").stdout,
        std::fs::read_to_string(&kubeconfig).unwrap()
    );
    assert_eq!(user.json("status demo --sandbox")["simulated"], true);
    assert!(user.succeed("list --sandbox").stdout.contains("demo"));
    assert!(user.succeed("logs demo --sandbox").stdout.contains("operators: Done."));
    assert_eq!(user.json("list")["value"], json!([]), "real state is apart");

    assert_eq!(user.run("destroy demo --sandbox").status, 2, "nobody confirms it");
    assert_eq!(user.json("status demo --sandbox")["state"], "ready");
    assert_eq!(user.json("destroy demo --sandbox --yes")["state"], "destroyed");
    assert!(!kubeconfig.exists());
}

#[test]
fn killed_again_and_again_the_same_up_ends_in_one_ready_cluster() {
    let user = User::new();
    let up = format!("up {DEMO} --sandbox");
    let uid = user.json(&format!("{up} --no-wait"))["uid"].clone();
    for moment in
        ["Sandbox", "preflight", "start-installer", "render", "network", "machines", "bootstrap"]
    {
        assert!(user.start(&up).progress_until(moment), "{moment}");
    }
    let cluster = user.json(&up);
    assert_eq!((&cluster["state"], &cluster["uid"]), (&json!("ready"), &uid));

    let removed = user.json("destroy demo --sandbox --yes")["removed"].clone();
    let groups = removed
        .as_array()
        .unwrap()
        .iter()
        .filter(|id| !id.as_str().unwrap().contains("/providers/"));
    assert_eq!(groups.count(), 1, "{removed:#}");
}

#[test]
fn a_second_command_takes_over_when_the_one_that_hosted_both_is_killed() {
    let user = User::new();
    let mut first = user.start(&format!("up {DEMO} --sandbox --speed 1"));
    assert!(first.progress_until("preflight"));
    let mut second = user.start(&format!("up {DEMO} --sandbox --name second"));
    assert!(second.progress_until("preflight"));
    drop(first);
    assert!(second.progress_until("operators: done"));
}

#[test]
fn a_running_sandbox_serves_those_who_have_its_key() {
    let user = User::new();
    let (_sandbox, server) = user.start_sandbox();
    let failed = user
        .run(&format!("up {DEMO} {server} --set timeouts.render=1m --set timeouts.deployment=1m"));
    assert!(
        failed.status == 1
            && failed.stderr.contains("DeadlineExceeded")
            && failed.stderr.contains("simulated"),
        "{failed:?}"
    );
    assert_eq!(user.json(&format!("list {server}"))["value"][0]["state"], "failed");

    let stranger = user.run(&format!("list {server}wrong"));
    assert!(stranger.status == 1 && stranger.stderr.contains("refused the key"), "{stranger:?}");
}

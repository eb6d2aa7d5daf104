//! Whole lives of clusters, over real HTTP, queues and timers.

use std::net::{Ipv4Addr, TcpListener, TcpStream};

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

    let saved = std::fs::read_to_string(&kubeconfig).unwrap();
    let printed = user.succeed("kubeconfig demo --sandbox").stdout;
    assert!(urls(&printed) == urls(&saved) && printed != saved, "each has its own credential");
    assert_eq!(user.json("status demo --sandbox")["simulated"], true);
    assert!(user.succeed("list --sandbox").stdout.contains("demo"));
    assert!(user.succeed("logs demo --sandbox").stdout.contains("operators: Done."));
    assert_eq!(user.json("list")["value"], json!([]), "real state is apart");

    assert_eq!(user.run("destroy demo --sandbox").status, 2, "nobody confirms it");
    assert_eq!(user.json("status demo --sandbox")["state"], "ready");
    assert_eq!(user.json("destroy demo --sandbox --yes")["state"], "destroyed");
    assert!(!kubeconfig.exists());
}

/// Every URL in a kubeconfig.
fn urls(kubeconfig: &str) -> Vec<&str> {
    let words = kubeconfig.split_whitespace().filter(|word| word.contains("://"));
    words.map(|word| word.trim_matches('"')).collect()
}

#[test]
fn the_sandbox_becomes_the_stamp_that_a_file_names_and_stays_it() {
    for distribution in ["kubernetes", "openshift"] {
        let user = User::new();
        user.succeed(&format!("up examples/{distribution}/stack-hub.yaml --sandbox"));
        user.succeed("destroy stamp --sandbox --yes");
        let status = user.succeed("status stamp --sandbox --json").stdout;
        assert!(status.contains(r#""destroyed""#), "{status}");
    }
}

#[test]
fn a_kubeconfig_leads_to_one_loopback_port_that_is_open_while_a_sandbox_runs() {
    let user = User::new();
    let up = user.succeed("up examples/kubernetes/cluster.yaml --sandbox");
    assert!(up.stderr.contains("run `touchpaper sandbox`"), "{}", up.stderr);
    let saved = std::fs::read_to_string(user.path("state/sandbox/kubeconfigs/demo")).unwrap();
    let [url] = urls(&saved)[..] else { panic!("{:?}", urls(&saved)) };
    let port: u16 = url.strip_prefix("https://127.0.0.1:").unwrap().parse().unwrap();

    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
    let printed = user.succeed("kubeconfig demo --sandbox");
    assert!(urls(&printed.stdout) == [url] && printed.stderr.contains("is not free"));
    drop(taken);

    let mut sandbox = user.start("sandbox --port 0");
    assert!(sandbox.progress_until("Ctrl-C stops it"));
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    assert_eq!(urls(user.json("kubeconfig demo --sandbox")["kubeconfig"].as_str().unwrap()), [url]);
}

#[test]
fn a_kubeconfig_saved_without_a_port_is_led_to_loopback_and_loses_every_other_way_out() {
    let user = User::new();
    let path = user.path("state/sandbox/kubeconfigs/old");
    let cluster = json!({"server": "https://a.example", "proxy-url": "http://b.example"});
    let admin = json!({"client-key-data": "a2V5", "exec": {"args": ["https://c.example"]}});
    let old = json!({
        "clusters": [{"name": "old", "cluster": cluster}, {"name": "a/b", "cluster": cluster}],
        "users": [{"name": "admin", "user": admin}],
    });
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, old.to_string()).unwrap();
    user.succeed("list --sandbox");

    let port = std::fs::read_to_string(user.path("state/sandbox/cluster-port")).unwrap();
    let new = std::fs::read_to_string(&path).unwrap();
    assert_eq!(urls(&new), [format!("https://127.0.0.1:{port}").as_str(); 2]);
    assert!(new.contains("client-key-data: a2V5"), "{new}");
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

#[test]
fn doctor_passes_against_a_running_sandbox_as_it_does_without_one() {
    let user = User::new();
    let (_sandbox, server) = user.start_sandbox();
    let names = |flags: &str| {
        let checks = user.json(&format!("doctor {flags}"))["value"].take();
        Vec::from_iter(checks.as_array().unwrap().iter().map(|check| check["name"].to_string()))
    };
    let served = names(&server);
    assert!(served.iter().any(|name| name.contains("rights in")), "{served:?}");
    assert_eq!(served, names("--sandbox"));
}

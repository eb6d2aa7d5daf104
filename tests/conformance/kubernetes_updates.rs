//! A provisioned member is sent its command again, with other tags or logins.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::*;
use serde_json::{Value, json};
use touchpaper_blueprint::kubernetes::boot::Member;
use touchpaper_cluster::kubernetes::secret;
use touchpaper_plan::Start;

use crate::kubernetes_boot::cri_settings;
use crate::kubernetes_rig::node::Node;
use crate::kubernetes_rig::{Cluster, awkward_text, azure_cni};
use crate::support::{Finished, files_under};

const CONTROL: Member = Member::ControlPlane;
const AZURE: &str = "/etc/kubernetes/azure.json";
const LOGINS: &str = "/var/lib/kubelet/config.json";
const CONTAINERD: &str = "/etc/containerd/config.toml";
const RESTART: &str = "systemctl restart containerd";
const KILL: &str = "ctr --namespace k8s.io tasks kill";
/// The first controller has exited, and so has no task.
const CONTAINERS: &str =
    "c0 cloud-controller-manager\nc1 cloud-controller-manager\ne1 etcd\nk1 azure-kms\n";
const TASKS: &str = "c1\ne1\nk1\n";

fn staged(path: &str) -> String {
    format!("/etc/touchpaper/root{path}")
}

fn mirror(user: Option<&str>) -> Value {
    json!({"server": "r.example.com", "username": user, "imageRepository": "r.example.com/k8s"})
}

fn cluster(registry: Value) -> Cluster {
    let mut changes = azure_cni();
    changes.push(("/identity", json!({"servicePrincipal": {"clientId": "app"}})));
    changes.push(("/registry", registry));
    Cluster::with(&changes)
}

fn tagged(mut cluster: Cluster) -> Cluster {
    cluster.wiring.tags.insert("team".into(), awkward_text());
    cluster
}

/// One in which the tags and both secrets differ from those of `cluster(mirror(Some("me")))`.
fn rotated() -> Cluster {
    let mut cluster = tagged(cluster(mirror(Some("me"))));
    cluster.secrets.insert(secret::CLIENT_SECRET, "second-secret");
    cluster.secrets.insert(secret::REGISTRY_PASSWORD, "second-password");
    cluster
}

fn installed(cluster: &Cluster) -> Node {
    let node = Node::booted(cluster, CONTROL);
    node.run(&cluster.script(CONTROL, Start::Init)).assert_succeeded();
    node.0.write("/world/containers", CONTAINERS);
    node.0.write("/world/tasks", TASKS);
    node
}

/// Each `Cluster` has keys and a token of its own, which the member must not take up.
fn send(node: &Node, cluster: &Cluster) -> Finished {
    node.run(&cluster.script(CONTROL, Start::Join))
}

/// Gives the paths that were written or removed, apart from the log.
fn update(node: &Node, cluster: &Cluster) -> Vec<String> {
    let files = || {
        let paths = ["/etc", "/opt", "/run", "/var/lib"]
            .iter()
            .flat_map(|it| files_under(&node.0.path(it)))
            .filter(|path| !path.ends_with("newest-command"));
        Vec::from_iter(paths.map(|path| (path.metadata().unwrap().modified().unwrap(), path)))
    };
    let before = files();
    send(node, cluster).assert_succeeded();
    let after = files();
    let changed =
        before.iter().chain(&after).filter(|it| !before.contains(it) || !after.contains(it));
    let inside = |(_, path): &(_, std::path::PathBuf)| {
        format!("/{}", path.strip_prefix(node.0.path("/")).unwrap().display())
    };
    let mut paths = Vec::from_iter(changed.map(inside));
    paths.sort();
    paths.dedup();
    paths
}

#[track_caller]
fn assert_has_values_of(node: &Node, cluster: &Cluster) {
    let wanted = cluster.script(CONTROL, Start::Join).files();
    for path in [AZURE, LOGINS] {
        for copy in [path, &staged(path)] {
            let found = fs::read_to_string(node.0.path(copy)).ok();
            assert_eq!(found.as_ref(), wanted.get(&staged(path)), "{copy}");
        }
    }
    assert_eq!(cri_settings(&node.0.read(CONTAINERD)), cri_settings(&wanted[CONTAINERD]));
}

#[test]
fn the_same_values_change_and_restart_nothing() {
    let node = installed(&rotated());
    node.assert_never(&["ctr"]);
    assert_eq!(update(&node, &rotated()), [""; 0]);
    assert_eq!(node.0.read("/world/calls"), "");
}

#[test]
fn a_new_tag_restarts_only_the_cloud_controller() {
    let (node, new) = (installed(&cluster(Value::Null)), tagged(cluster(Value::Null)));
    assert_eq!(update(&node, &new), [AZURE, &staged(AZURE)]);
    assert_has_values_of(&node, &new);
    assert_eq!((node.calls(KILL).len(), &*node.0.read("/world/tasks")), (1, "e1\nk1\n"));
    node.assert_never(&["systemctl", "kubeadm", "kubectl", "curl"]);
}

#[test]
fn a_login_for_the_kubelet_alone_comes_and_goes_without_a_restart() {
    let node = installed(&cluster(Value::Null));
    let login = |server| json!({"server": server, "username": "me"});
    for registry in [login("a.example.com"), login("b.example.com"), Value::Null] {
        let new = cluster(registry);
        assert_eq!(update(&node, &new), [&staged(LOGINS), LOGINS]);
        assert_has_values_of(&node, &new);
        node.assert_never(&["ctr", "systemctl"]);
    }
}

#[test]
fn a_mirrors_login_comes_and_goes_with_a_restart_of_containerd() {
    let flatcar = |registry| {
        let mut cluster = cluster(registry);
        let node = &mut cluster.config.control_plane.as_mut().unwrap().node;
        node.os = touchpaper_cluster::kubernetes::Os::Flatcar;
        cluster
    };
    let mut moved = mirror(Some("you"));
    moved["server"] = json!("r.example.com:443");
    let node = installed(&flatcar(mirror(None)));
    for registry in [mirror(Some("me")), mirror(Some("you")), moved, mirror(None)] {
        let new = flatcar(registry);
        assert_eq!(update(&node, &new), [CONTAINERD, &staged(LOGINS), LOGINS]);
        assert_has_values_of(&node, &new);
        assert_eq!(node.calls(RESTART).len(), 1);
        node.assert_never(&["ctr"]);
        assert_eq!(update(&node, &new), [""; 0]);
    }
}

#[test]
fn logins_that_a_person_added_stay() {
    let node = installed(&cluster(mirror(None)));
    let table = "[plugins.\"io.containerd.grpc.v1.cri\".registry.configs.\"own.example.com\".auth]\n\
        username = \"own\"\npassword = \"own\"";
    node.0.write(CONTAINERD, &(node.0.read(CONTAINERD) + table));
    node.0.write(LOGINS, "{}");
    assert_eq!(update(&node, &cluster(mirror(None))), [""; 0]);

    update(&node, &cluster(mirror(Some("me"))));
    let configs = &cri_settings(&node.0.read(CONTAINERD))["registry"]["configs"];
    assert_eq!(configs["own.example.com"]["auth"]["password"], "own");
    assert!(configs["r.example.com"]["auth"]["auth"].is_string());
}

#[test]
fn a_member_of_the_first_release_keeps_the_rest_of_its_containerd_settings() {
    let config = |password: &str| {
        let cri = r#"plugins."io.containerd.grpc.v1.cri""#;
        format!(
            "version = 2\n[{cri}]\nsandbox_image = \"r.example.com/k8s/pause:3.10\"\n\
             [{cri}.registry.configs.\"r.example.com\".auth]\nauth = \"{}\"\n\
             [{cri}.containerd.runtimes.runc]\nruntime_type = \"io.containerd.runc.v2\"\n\
             [{cri}.containerd.runtimes.runc.options]\nSystemdCgroup = true\n",
            BASE64_STANDARD.encode(format!("me:{password}"))
        )
    };
    let old = cluster(mirror(Some("me")));
    let node = installed(&old);
    node.0.write(CONTAINERD, &config(&awkward_text()));
    node.0.write("/opt/touchpaper/common.sh", include_str!("kubernetes_rig/first-common.sh"));
    for script in ["update", "etcd"] {
        fs::remove_file(node.0.path(&format!("/opt/touchpaper/{script}.sh"))).unwrap();
    }
    assert_eq!(update(&node, &old), [""; 0]);

    let changed = [CONTAINERD, AZURE, &staged(AZURE), &staged(LOGINS), LOGINS];
    assert_eq!(update(&node, &rotated()), changed);
    assert_eq!(cri_settings(&node.0.read(CONTAINERD)), cri_settings(&config("second-password")));
    node.assert_in_order(&[KILL, RESTART]);
    for path in changed {
        assert_eq!(node.0.path(path).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_run_that_is_killed_at_any_call_is_finished_by_the_next() {
    let (old, new) = (cluster(mirror(Some("me"))), rotated());
    let node = installed(&old);
    send(&node, &new).assert_succeeded();
    let calls = node.0.read("/world/calls").lines().count();
    assert!(calls > 10);
    for cut in 1..=calls {
        send(&node, &old).assert_succeeded();
        node.0.write("/world/tasks", TASKS);
        let kill = format!("(($(wc -l </world/calls) != {cut})) || {{ kill -9 $PPID; exit 1; }}");
        node.0.write("/world/override", &kill);
        send(&node, &new);
        let restarted = node.calls(RESTART).iter().any(|place| place + 1 != cut);
        for path in [AZURE, LOGINS] {
            serde_json::from_str::<Value>(&node.0.read(path)).unwrap();
        }

        fs::remove_file(node.0.path("/world/override")).unwrap();
        send(&node, &new).assert_succeeded();
        assert_has_values_of(&node, &new);
        assert!(restarted || node.calls(RESTART).len() == 1, "{cut}");
        assert_eq!(node.0.read("/world/tasks"), "e1\nk1\n", "{cut}");
    }
}

#[test]
fn a_restart_that_fails_is_reported_without_a_secret_and_made_by_the_next_run() {
    for (broken, words) in
        [(KILL, "cloud-controller-manager did not stop"), (RESTART, "Restarting containerd")]
    {
        let node = installed(&cluster(mirror(Some("me"))));
        node.0.write("/world/broken", broken);
        let failed = send(&node, &rotated());
        failed.assert_failed_with(words);
        let logs = ["/world/calls", "/var/log/touchpaper.log"].map(|it| node.0.read(it));
        let seen = format!("{}{}{}", failed.stdout, failed.stderr, logs.concat());
        let login = BASE64_STANDARD.encode("me:second-password");
        assert!(!seen.contains("second-") && !seen.contains(&login), "{seen}");
        assert!(files_under(&node.0.path("/run")).is_empty());

        fs::remove_file(node.0.path("/world/broken")).unwrap();
        send(&node, &rotated()).assert_succeeded();
        assert_eq!(node.calls(broken).len(), 1);
    }
}

#[test]
fn a_member_whose_add_on_failed_finishes_with_the_corrected_values() {
    let node = Node::booted(&rotated(), CONTROL);
    node.0.write("/world/broken", "kubectl apply");
    node.run(&cluster(mirror(Some("me"))).script(CONTROL, Start::Init))
        .assert_failed_with("did not take");
    fs::remove_file(node.0.path("/world/broken")).unwrap();
    node.0.write("/world/containers", CONTAINERS);
    node.0.write("/world/tasks", TASKS);
    node.run(&rotated().script(CONTROL, Start::Init)).assert_succeeded();
    assert_has_values_of(&node, &rotated());
    node.assert_in_order(&[KILL, "kubectl apply"]);
}

#[test]
fn a_provisioned_worker_ignores_new_values() {
    let (old, new) = (cluster(mirror(Some("me"))), rotated());
    let node = Node::booted(&old, old.pool());
    node.run(&old.script(old.pool(), Start::Join)).assert_succeeded();
    let before = node.snapshot();
    node.run(&new.script(new.pool(), Start::Join)).assert_succeeded();
    assert_eq!((node.snapshot(), node.0.read("/world/calls")), (before, String::new()));
}

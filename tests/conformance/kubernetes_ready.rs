//! Both ways to ask whether a Kubernetes cluster is ready, against a real API and kubectl.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use time::OffsetDateTime;
use touchpaper_blueprint::{Answer, Inputs, KUBECONFIG, Questions, Verdict};
use touchpaper_cluster::{Document, Secrets};
use touchpaper_plan::Probe;

use crate::kubernetes_templates::{UID, cluster_file, with_pools};
use crate::programs::apiserver::{ApiServer, kubeconfig};
use crate::programs::authority::Authority;
use crate::support::{checkout, isolated, run, tool};

const MEMBER: &str = "control-plane-01234500000a";
const CONTROLLER: &str = "cloud-controller-manager";

struct Rig {
    server: ApiServer,
    authority: Authority,
}

impl Rig {
    fn start() -> Self {
        let authority = Authority::generate();
        Self { server: ApiServer::start(&authority, "api.example.com"), authority }
    }

    /// Runs the check's own script as this user, on a machine with this host name.
    fn census(
        &self,
        document: &Document,
        probe: &Probe,
        (user, group): (&str, &str),
        host: &str,
    ) -> Option<String> {
        let Questions::Command { script, .. } =
            with_blueprint(document, |it| it.check(probe, &Secrets::default()).unwrap())
        else {
            panic!("{probe:?} is not a command");
        };
        let folder = TempDir::new().unwrap();
        let file = kubeconfig(
            &format!("https://{}", self.server.address),
            &self.authority,
            &self.authority.client(user, group),
        );
        for name in ["admin.conf", "kubelet.conf"] {
            fs::write(folder.path().join(name), &file).unwrap();
        }
        let script =
            format!("hostname() {{ echo {host}; }}\n{}", script.replace("/etc/kubernetes/", ""));
        let mut shell = isolated("/bin/sh");
        shell.env("PATH", format!("{}:/usr/bin:/bin", tool("kubernetes/bin").display()));
        let body =
            run(shell.env("HOME", folder.path()).current_dir(&folder).args(["-c", &script])).stdout;
        awaited(document, probe, &[Answer { status: 200, body }])
    }

    /// Reads the paths that the check of the same cluster with a public API names.
    fn direct(&self, keys: &str) -> Option<String> {
        let document = cluster_file(keys);
        let admin = self.authority.client("admin", "system:masters");
        let file = kubeconfig("https://api.example.com", &self.authority, &admin);
        let access: Secrets = [(KUBECONFIG, file)].into_iter().collect();
        let Questions::Api { paths, .. } =
            with_blueprint(&document, |it| it.check(&Probe::Cluster, &access).unwrap())
        else {
            panic!("it is not dialled");
        };
        let get = |path: &String| {
            let reply = self.server.kubectl(&["get", "--raw", path]);
            Answer { status: if reply.status == Some(0) { 200 } else { 404 }, body: reply.stdout }
        };
        awaited(&document, &Probe::Cluster, &Vec::from_iter(paths.iter().map(get)))
    }

    /// What both ways await, which must be the same. It is empty once the cluster is ready.
    fn both_ways(&self, keys: &str) -> String {
        let private = cluster_file(&format!("api: {{private: true}}\n{keys}"));
        let awaited = self.direct(keys);
        assert_eq!(
            self.census(&private, &Probe::Cluster, ("admin", "system:masters"), ""),
            awaited
        );
        awaited.unwrap_or_default()
    }

    fn set_status(&self, object: &str, status: Value) {
        let patch = json!({"status": status}).to_string();
        let arguments =
            ["patch", object, "-n", "kube-system", "--subresource=status", "--type=merge"];
        self.server.kubectl(&[&arguments[..], &["--patch", &patch]].concat()).assert_succeeded();
    }

    fn set_lease(&self, namespace: &str, name: &str, spec: Value) {
        let metadata = json!({"namespace": namespace, "name": name});
        self.server.apply(&[
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}),
        ]);
    }

    fn set_leader(&self, name: &str, acquired: &str, renewed: &str) {
        let spec = json!({
            "holderIdentity": "control-plane-01234500000A_9f1c",
            "leaseDurationSeconds": 15,
            "acquireTime": time(acquired),
            "renewTime": time(renewed),
        });
        self.set_lease("kube-system", name, spec);
    }

    fn set_node(&self, name: &str, ready: &str, taints: Value) {
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"taints": taints}});
        self.server.apply(&[node]);
        let conditions = json!([{"type": "MemoryPressure", "status": "False"}, {"type": "Ready", "status": ready}]);
        let patch = json!({"status": {"conditions": conditions}}).to_string();
        self.server
            .kubectl(&["patch", "node", name, "--subresource=status", "--patch", &patch])
            .assert_succeeded();
    }
}

fn with_blueprint<T>(
    document: &Document,
    ask: impl FnOnce(&dyn touchpaper_blueprint::Blueprint) -> T,
) -> T {
    ask(&*touchpaper_blueprint::of(Inputs {
        cluster: &document.cluster,
        uid: UID,
        applied: &with_pools(document, "192.0.2.1", "api.example.com"),
        now: OffsetDateTime::now_utc(),
    }))
}

fn awaited(document: &Document, probe: &Probe, answers: &[Answer]) -> Option<String> {
    match with_blueprint(document, |it| it.judge(probe, answers, &Secrets::default())) {
        Verdict::NotYet(awaited) => Some(awaited),
        Verdict::Complete { .. } => None,
    }
}

/// A minute and a second on the cluster's clock, which is years behind this machine's.
fn time(clock: &str) -> String {
    format!("2001-01-01T00:{clock}.000000Z")
}

#[test]
fn the_api_and_the_script_agree_on_which_nodes_are_ready() {
    let rig = Rig::start();
    let awaited = || rig.both_ways("controlPlane: {count: 1}\npools: [{name: web, count: 1}]");
    assert_eq!(
        awaited(),
        "nodes to be Ready (0 of 1 in control-plane-012345, 0 of 1 in web-012345)"
    );

    let waiting = "nodes to be Ready (0 of 1 in web-012345; not yet web-012345000000)";
    rig.set_node(MEMBER, "True", json!([]));
    rig.set_node("web-012345000000", "False", json!([]));
    assert_eq!(awaited(), waiting);
    let uninitialized =
        json!([{"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}]);
    rig.set_node("web-012345000000", "True", uninitialized);
    assert_eq!(awaited(), waiting);
    rig.set_node("web-012345000000", "True", json!([]));
    let rest = awaited();
    assert!(rest.starts_with("CoreDNS") && rest.contains("(it has no pod)"), "{rest}");
}

#[test]
fn the_api_and_the_script_agree_on_coredns_the_cloud_controller_and_the_addons() {
    let rig = Rig::start();
    let with = |flags: &str| {
        rig.both_ways(&format!("controlPlane: {{count: 1, cloudControllerFlags: {{{flags}}}}}"))
    };
    #[track_caller]
    fn assert_has(awaited: String, words: &str) {
        assert!(awaited.contains(words) && !awaited.contains("hunter2"), "{awaited}");
    }
    rig.set_node(MEMBER, "True", json!([]));
    rig.set_lease("kube-node-lease", MEMBER, json!({"renewTime": time("10:00")}));
    // This member's clock is ahead of the leader's.
    rig.set_lease(
        "kube-node-lease",
        "control-plane-012345000001",
        json!({"renewTime": time("20:00")}),
    );
    let metadata =
        |name, labels| json!({"namespace": "kube-system", "name": name, "labels": labels});
    let spec = json!({"nodeName": MEMBER, "containers": [{"name": "main", "image": "none"}]});
    let labels = json!({"k8s-app": "kube-dns"});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    rig.server.apply(&[
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata("default", json!({}))}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata("leader", json!({"component": CONTROLLER})), "spec": spec}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata("other", json!({})), "spec": spec}),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata("coredns", json!({})),
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }),
    ]);
    let set_pod = |pod, state: Value, log: &str| {
        let container = json!({
            "name": "main", "image": "none", "imageID": "", "ready": false, "restartCount": 1,
            "state": state, "lastState": {"terminated": {"exitCode": 1, "message": log}},
        });
        rig.set_status(pod, json!({"containerStatuses": [container]}));
    };
    let running = |since| json!({"running": {"startedAt": time(since)}});
    set_pod("pod/other", running("00:00"), "OOMKilled");
    assert_has(with(""), "kube-dns`, and for the cloud controller to keep its Lease");
    rig.set_status(
        "deployment/coredns",
        json!({"replicas": 2, "readyReplicas": 1, "availableReplicas": 1}),
    );

    let log =
        "\"Cloud provider azure could not be initialized\" err=<\n\thunter2, AADSTS7000215: x\n >";
    set_pod("pod/leader", json!({"waiting": {"reason": "CrashLoopBackOff"}}), log);
    rig.set_leader(CONTROLLER, "09:58", "09:58");
    assert_has(with(""), "for 90 seconds (AADSTS7000215: ");
    assert_has(with("leader-elect: false"), "to keep running");

    set_pod("pod/leader", running("08:00"), "could not be initialized: hunter2 i/o timeout");
    rig.set_leader(CONTROLLER, "08:00", "09:58");
    assert_has(with(""), "for 330 seconds");
    set_pod("pod/leader", running("08:00"), "");
    assert_eq!((with(""), with("leader-elect: false")), (String::new(), String::new()));
    assert_has(with("leader-elect-resource-name: mine"), "kube-system/mine");

    rig.set_leader(CONTROLLER, "00:00", "09:40");
    assert_has(with(""), "for 90 seconds; see");
    rig.set_leader("mine", "00:00", "09:58");
    assert_eq!(with("leader-elect-resource-name: mine"), "");

    let awaited = || with("leader-elect: false");
    for (name, own) in [("driver", json!({"touchpaper/addon": "a"})), ("theirs", json!({}))] {
        rig.server.apply(&[json!({
            "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata(name, own),
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        })]);
    }
    assert_has(awaited(), "the pods of driver (0 of 0 are ready)");
    let with_pods = |desired: u32, ready: u32| {
        let status = json!({"observedGeneration": 1, "desiredNumberScheduled": desired, "numberReady": ready});
        rig.set_status("daemonset/driver", status);
        awaited()
    };
    assert_has(with_pods(2, 1), "(1 of 2 are ready)");
    rig.set_node("evicted", "Unknown", json!([]));
    assert_eq!(with_pods(2, 1), "");
    assert_has(with_pods(1, 0), "(0 of 1 are ready)");
    assert_eq!(with_pods(1, 1), "");

    for (kind, name) in [("DaemonSet", "driver-windows"), ("Deployment", "scaler")] {
        rig.server.apply(&[json!({
            "apiVersion": "apps/v1", "kind": kind, "metadata": metadata(name, json!({"touchpaper/addon": "a"})),
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        })]);
    }
    let status = json!({"observedGeneration": 1, "desiredNumberScheduled": 1});
    rig.set_status("daemonset/driver-windows", status);
    rig.set_status("deployment/scaler", json!({"observedGeneration": 1}));
    assert_has(awaited(), "the pods of scaler (0 of 1 are ready)");
    rig.set_status("deployment/scaler", json!({"replicas": 1, "readyReplicas": 1}));
    assert_eq!(awaited(), "");
}

#[test]
fn a_kubelets_own_rights_are_enough_to_check_a_joined_pool() {
    let rig = Rig::start();
    let document = cluster_file(&format!(
        "version: '1.34'\npools: [{{name: web}}]\n\
         network: {{existing: {{resourceGroup: g, name: hub}}, controlPlaneSubnet: a, nodeSubnet: a}}\n\
         join: {{endpoint: 'api.example.com:6443', token: abcdef.0123456789abcdef, caCertHashes: ['sha256:{UID}{UID}']}}"
    ));
    let kubelet = ("system:node:web-01234500000a", "system:nodes");
    let ask = || rig.census(&document, &Probe::Pool("web".into()), kubelet, "web-01234500000A");
    rig.set_node("web-01234500000a", "False", json!([]));
    assert!(ask().unwrap().contains("not yet web-01234500000a"));
    rig.set_node("web-01234500000a", "True", json!([]));
    assert_eq!(ask(), None);
}

#[test]
fn the_script_passes_shellcheck() {
    let script = checkout().join("crates/blueprint/src/kubernetes/census.sh");
    run(isolated(tool("shellcheck/bin/shellcheck")).arg(script)).assert_succeeded();
}

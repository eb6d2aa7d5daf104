//! Real kubeadm adopts the rendered keys, and a real control plane without nodes starts from them.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};
use touchpaper_blueprint::access;
use touchpaper_blueprint::kubernetes::boot::{self, Changes, Data, Member};
use touchpaper_cluster::kubernetes::{Identity, Proxy, secret};
use touchpaper_cluster::machines::ServicePrincipal;
use touchpaper_cluster::{Authority, Cloud, Secrets};
use touchpaper_plan::{Access, Bindings, Role, Script, Start};

use crate::kubernetes_rig::machine::Machine;
use crate::kubernetes_rig::*;
use crate::support::{Finished, Server, files_under, free_ports, run};

const INIT: &str = "--config=/etc/touchpaper/init.yaml";
const NO_RUNTIME: &str = "unix:///none.sock";

struct ControlPlane {
    // Dropped in this order: the API server must stop before etcd.
    _signer: Server,
    _api: Server,
    _etcd: Server,
    machine: Machine,
    endpoint: String,
}

impl ControlPlane {
    fn start(cluster: &Cluster) -> Self {
        let [port, etcd_port, peer_port, signer_port] = free_ports();
        let endpoint = format!("127.0.0.1:{port}");
        let machine = first_member(cluster, &endpoint);
        let phase = |words: &str| {
            let command: Vec<_> =
                ["kubeadm", "init", "phase"].into_iter().chain(words.split(' ')).collect();
            run(machine.judged(&command).arg(INIT))
        };
        let adopted = phase("certs all").assert_succeeded().output();
        assert_eq!(adopted.matches("Using existing").count(), 3, "{adopted}");
        assert!(adopted.contains("Using the existing \"sa\" key"), "{adopted}");
        for words in ["kubeconfig all", "etcd local", "control-plane all"] {
            phase(words).assert_succeeded();
        }

        // Each program gets the flags that kubeadm wrote for it, moved to loopback.
        let etcd_url = format!("https://127.0.0.1:{etcd_port}");
        let mut etcd = machine.judged(&["etcd", "--client-cert-auth"]);
        etcd.args(flags(&machine, "etcd", |flag| {
            flag.contains("-file=") || flag.contains("-dir=")
        }));
        etcd.args(["--listen-client-urls", &etcd_url, "--advertise-client-urls", &etcd_url]);
        etcd.arg(format!("--listen-peer-urls=https://127.0.0.1:{peer_port}"));
        let etcd = Server::start(&mut etcd, etcd_port);

        let mut api = machine.judged(&["kube-apiserver", "--endpoint-reconciler-type=none"]);
        api.args(flags(&machine, "kube-apiserver", |flag| !flag.starts_with("--etcd-servers")));
        api.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"]);
        api.args([format!("--secure-port={port}"), format!("--etcd-servers={etcd_url}")]);
        let mut api = Server::start(&mut api, port);
        let super_admin = "--kubeconfig=/etc/kubernetes/super-admin.conf";
        let mut readiness = machine.judged(&["kubectl", super_admin, "get", "--raw=/readyz"]);
        api.wait_until(|| run(&mut readiness).status == Some(0));

        let mut signer = machine.judged(&["kube-controller-manager", super_admin]);
        let elsewhere =
            |flag: &str| flag.contains("kubeconfig") || flag.starts_with("--controllers");
        signer.args(flags(&machine, "kube-controller-manager", |flag| !elsewhere(flag)));
        signer.args(["--controllers=bootstrapsigner", "--leader-elect=false"]);
        signer.args([
            "--use-service-account-credentials=false",
            &format!("--secure-port={signer_port}"),
        ]);
        let signer = Server::start(&mut signer, signer_port);

        for words in ["upload-config all", "bootstrap-token"] {
            phase(words).assert_succeeded();
        }
        let real = Self { _signer: signer, _api: api, _etcd: etcd, machine, endpoint };
        real.run(&cluster.command(&Script::Token, &data())).assert_succeeded();
        real.run(&cluster.command(&Script::Bindings(Bindings::FIRST), &data())).assert_succeeded();
        let mut access = Access::default();
        real.machine
            .write("/kubeconfig", &real.credential(cluster, &mut access, "me", Role::Admin));
        real
    }

    /// Runs a command on the member, with the real kubectl and kubeadm.
    fn run(&self, sent: &Sent) -> Finished {
        self.machine.write("/script.sh", &sent.script);
        let mut command = self.machine.judged(&["PATH=/stubs:/judges/bin:/usr/bin", "/script.sh"]);
        run(command.envs(sent.variables.clone()))
    }

    fn credential(&self, cluster: &Cluster, access: &mut Access, user: &str, role: Role) -> String {
        let (now, server) = (OffsetDateTime::now_utc(), format!("https://{}", self.endpoint));
        access.grant(user, role, (now + Duration::HOUR).unix_timestamp(), now.unix_timestamp());
        let admin = boot::kubeconfig(&cluster.secrets, "orchid", &server).unwrap();
        let holder = ("orchid", access.holder(user, role).unwrap());
        access::kubeconfig(&admin, holder, &cluster.secrets, now, &random).unwrap()
    }

    /// With the kubeconfig that a user is given.
    fn kubectl(&self, arguments: &[&str]) -> Finished {
        run(self.machine.judged(&["kubectl", "--kubeconfig=/kubeconfig"]).args(arguments))
    }

    /// A worker's `kubeadm join`, as far as it goes without a kubelet.
    fn discover(&self, cluster: &Cluster, change: impl Fn(&mut Value)) -> Finished {
        let files = cluster.script(cluster.pool(), Start::Join).files();
        let mut join = documents(&files["/etc/touchpaper/join.yaml"]).remove(0);
        join["discovery"]["bootstrapToken"]["apiServerEndpoint"] = json!(self.endpoint);
        join["nodeRegistration"]["criSocket"] = NO_RUNTIME.into();
        join["nodeRegistration"]["name"] = "localhost".into();
        change(&mut join);
        let worker = scratch();
        worker.write("/join.yaml", &join.to_string());
        let preflight = ["kubeadm", "join", "phase", "preflight", "--ignore-preflight-errors=all"];
        run(worker.judged(&preflight).arg("--config=/join.yaml"))
    }

    fn assert_admin(&self) {
        assert_eq!(self.kubectl(&["auth", "can-i", "*", "*"]).assert_succeeded().stdout, "yes\n");
    }

    /// Dry-runs the add-ons that are made of built-in kinds and need no download, and counts them.
    fn dry_run_own_addons(&self, cluster: &Cluster) -> usize {
        let mut files = cluster.script(Member::ControlPlane, Start::Init).files();
        let is_left_out = |path: &str| path.contains("-calico/") || path.contains("-join-token/");
        files.retain(|path, _| path.contains("/addons/") && !is_left_out(path));
        let machine = &self.machine;
        fs::remove_dir_all(machine.path("/etc/touchpaper/addons")).unwrap();
        machine.write_all(&files);
        let folders: Vec<_> =
            files.keys().filter_map(|path| path.strip_suffix("/manifest.yaml")).collect();
        for folder in &folders {
            let apply = [
                "apply",
                "--server-side",
                "--dry-run=server",
                "--output=yaml",
                "--kustomize",
                folder,
            ];
            let applied = self.kubectl(&apply);
            assert_eq!(applied.assert_succeeded().stderr, "");
            let images = applied.stdout.lines().filter_map(|line| line.split("image: ").nth(1));
            assert_eq!(
                images.filter(|image| !image.contains(':')).count(),
                0,
                "an image has no tag"
            );
            if folder.ends_with("-cloud-provider") {
                let words = applied.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
                let host = format!("KUBERNETES_SERVICE_HOST value: {}", cluster.wiring.api_address);
                // The controller, and the node manager where there is one.
                let programs = if cluster.wiring.cloud.is_stamp() { 1 } else { 2 };
                for variable in [&host, "KUBERNETES_SERVICE_PORT value: \"6443\""] {
                    assert_eq!(words.matches(variable).count(), programs, "{words}");
                }
            }
        }
        folders.len()
    }
}

/// Its only name is `localhost`, which needs no DNS.
fn scratch() -> Machine {
    let machine = Machine::new();
    machine.write("/etc/hosts", "127.0.0.1 localhost\n");
    machine.link("/stubs/sleep", "/usr/bin/true");
    machine
}

/// The files where the script would put them, with an API on a free port and no container runtime.
fn first_member(cluster: &Cluster, endpoint: &str) -> Machine {
    let machine = scratch();
    for (path, text) in cluster.script(Member::ControlPlane, Start::Init).files() {
        let text = text.replace("127.0.0.1:6443", endpoint);
        machine.write(path.trim_start_matches("/etc/touchpaper/root"), &text);
    }
    let mut init = documents(&machine.read("/etc/touchpaper/init.yaml"));
    // kubeadm refuses to advertise loopback. Nothing here dials this address.
    init[0]["localAPIEndpoint"] = json!({"advertiseAddress": "192.0.2.10"});
    init[0]["nodeRegistration"]["criSocket"] = NO_RUNTIME.into();
    init[0]["nodeRegistration"]["name"] = "localhost".into();
    machine.write("/etc/touchpaper/init.yaml", &yaml(&init));
    machine
}

fn flags(machine: &Machine, program: &str, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let manifest = machine.read(&format!("/etc/kubernetes/manifests/{program}.yaml"));
    let items = manifest.lines().filter_map(|line| line.trim().strip_prefix("- "));
    items.filter(|item| item.starts_with("--") && wanted(item)).map(String::from).collect()
}

#[test]
fn a_real_control_plane_starts_from_our_files_and_admits_our_admin_and_nodes() {
    let cluster = Cluster::with(&every_option());
    let real = ControlPlane::start(&cluster);
    real.assert_admin();
    for name in [&boot::api_host("orchid"), "api.example.com", "203.0.113.7"] {
        real.kubectl(&["get", "--raw=/readyz", "--tls-server-name", name]).assert_succeeded();
    }

    real.discover(&cluster, |_| {}).assert_succeeded();
    let strange = json!([format!("sha256:{:064}", 0)]);
    let wrong_hash =
        |join: &mut Value| join["discovery"]["bootstrapToken"]["caCertHashes"] = strange.clone();
    real.discover(&cluster, wrong_hash).assert_failed_with("none of the public keys");
    let id = &cluster.secrets.get("bootstrap-token").unwrap()[..6];
    let wrong_token = |join: &mut Value| {
        join["discovery"]["bootstrapToken"]["token"] = format!("{id}.0000000000000000").into();
    };
    real.discover(&cluster, wrong_token).assert_failed_with("JWS signature");
    let token =
        real.kubectl(&["get", "secrets", "--namespace=kube-system", "--output=jsonpath={..data}"]);
    assert!(token.stdout.contains("token-secret") && token.stdout.contains("expiration"));

    // Beside the bindings and the cloud provider: Windows and the OIDC admins, and then Azure CNI.
    assert_eq!(real.dry_run_own_addons(&cluster), 4);
    assert_eq!(real.dry_run_own_addons(&Cluster::with(&azure_cni())), 3);
    let kms = Cluster::with(&[("/encryption", json!({"kms": {"premium": false}}))]);
    let files = kms.script(Member::ControlPlane, Start::Join).files();
    real.machine
        .write("/kms.yaml", &files["/etc/touchpaper/root/etc/kubernetes/manifests/kms.yaml"]);
    real.kubectl(&["create", "serviceaccount", "default", "--namespace=kube-system"])
        .assert_succeeded();
    real.kubectl(&["apply", "--dry-run=server", "--filename=/kms.yaml"]).assert_succeeded();

    let token = real.kubectl(&["create", "token", "default", "--namespace=kube-system"]);
    let server = format!("--server=https://{}", real.endpoint);
    let mut whoami =
        real.machine.judged(&["kubectl", "auth", "whoami", &server, "--token", &token.stdout]);
    let account = run(whoami.arg("--certificate-authority=/etc/kubernetes/pki/ca.crt"));
    assert!(account.stdout.contains("system:serviceaccount:kube-system:default"), "{account:?}");

    real.kubectl(&["create", "secret", "generic", "hidden", "--from-literal=a=the-plain-text"])
        .assert_succeeded();
    let stored = files_under(&real.machine.path("/var/lib/etcddisk/etcd/member/wal"));
    let holds = |text: &str| {
        stored.iter().any(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text))
    };
    assert!(holds("k8s:enc:secretbox:v1:key1") && !holds("the-plain-text"));

    real.kubectl(&["get", "secret", "hidden"]).assert_succeeded();
    real.kubectl(&["get", "namespace", "default"]).assert_succeeded();
    let log = real.machine.read("/var/log/kubernetes/audit/audit.log");
    let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let verbs = |name: &str| {
        let about = events.clone().filter(|it| it["objectRef"]["name"] == name);
        Vec::from_iter(about.map(|it| it["verb"].clone()))
    };
    assert_eq!(verbs("hidden"), ["create", "get"]);
    assert!(!verbs("default").contains(&json!("get")) && !log.contains("requestObject"));
}

#[test]
fn each_user_has_their_role_until_they_are_revoked() {
    let cluster = Cluster::with(&[]);
    let (real, mut access) = (ControlPlane::start(&cluster), Access::default());
    // The controller that fills `view` and `edit` is not running.
    for role in ["view", "edit"] {
        let source = format!("system:aggregate-to-{role}");
        let rules = real.kubectl(&["get", "clusterrole", &source, "--output=jsonpath={.rules}"]);
        let patch = format!(r#"{{"rules": {}}}"#, rules.stdout);
        real.kubectl(&["patch", "clusterrole", role, "--patch", &patch]).assert_succeeded();
    }
    let users = [("ann", Role::Admin), ("ben", Role::Edit), ("cat", Role::View)];
    for (user, role) in users {
        real.machine.write(user, &real.credential(&cluster, &mut access, user, role));
    }
    let may = |user: &str| {
        let file = format!("--kubeconfig=/{user}");
        [["delete", "nodes"], ["create", "pods"], ["list", "pods"]].map(|what| {
            run(real.machine.judged(&["kubectl", &file, "auth", "can-i"]).args(what)).stdout
                == "yes\n"
        })
    };
    assert_eq!(may("ann"), [true; 3]);
    assert_eq!(may("ben")[..2], [false, true]);
    assert_eq!(may("cat"), [false, false, true]);

    access.revoke("ann");
    let due = access.bindings_due(Some(Bindings::FIRST)).unwrap();
    let data = Data { bindings: access::bindings(&access, due), ..data() };
    real.run(&cluster.command(&Script::Bindings(due), &data)).assert_succeeded();
    real.machine.write("again", &real.credential(&cluster, &mut access, "ann", Role::Admin));
    assert_eq!([may("ann"), may("again")], [[false; 3], [true; 3]]);
    assert_eq!(may("cat"), [false, false, true]);
}

#[test]
fn the_api_takes_every_optional_add_on_and_each_goes_again_whole() {
    const NAMES: [&str; 4] = ["network-policies", "azure-disk", "azure-files", "metrics-server"];
    let pools = ("/pools", json!([pool("linux", "ubuntu"), pool("win", "windows")]));
    let all = json!({"azureDisk": true, "azureFiles": true, "metricsServer": true});
    let without = Cluster::with(&[]);
    let with = Cluster::with(&[("/addons", all), ("/pods/networkPolicy", json!(true)), pools]);
    let real = ControlPlane::start(&without);
    // No garbage collector runs here, for which a deletion in the foreground would wait.
    let kubectl = "#!/bin/bash\nexec /judges/bin/kubectl \"${@/foreground/background}\"";
    real.machine.write("/stubs/kubectl", kubectl);
    let send = |cluster: &Cluster, autoscaled: &[&str]| {
        let changes = Changes { addons: NAMES.into(), ..Changes::default() };
        let autoscaled = autoscaled.iter().map(|it| it.to_string()).collect();
        let data = Data { changes, autoscaled, ..data() };
        // The API of metrics has no server here, which would slow every later discovery.
        for script in [Script::Autoscaler, Script::Addons] {
            real.run(&cluster.command(&script, &data)).assert_succeeded();
        }
        cluster.command(&Script::Addons, &data).files()
    };
    let files = send(&with, &["1:5:linux-012345"]);
    let manifests = files.iter().filter(|(path, _)| path.ends_with("/manifest.yaml"));
    let lines = manifests.flat_map(|(_, text)| text.lines());
    let kinds = BTreeSet::from_iter(lines.filter_map(|line| line.strip_prefix("kind: ")));
    let kinds = Vec::from_iter(kinds).join(",");
    let labels = || {
        let output = r"--output=jsonpath={.items[*].metadata.labels.touchpaper/addon}";
        let found = real.kubectl(&["get", &kinds, "--all-namespaces", output]);
        BTreeSet::from_iter(found.assert_succeeded().stdout.split_whitespace().map(String::from))
    };
    assert_eq!(labels(), NAMES.into_iter().chain(["autoscaler"]).map(String::from).collect());
    let classes = real.kubectl(&["get", "storageclasses"]).stdout;
    assert_eq!(classes.matches("(default)").count(), 1, "{classes}");

    send(&without, &[]);
    assert_eq!(labels(), BTreeSet::new());
}

#[test]
fn the_api_takes_the_add_ons_of_a_stamp_behind_a_proxy() {
    let real = ControlPlane::start(&Cluster::with(&[]));
    let addons = json!({"azureDisk": true, "azureFiles": true, "metricsServer": false});
    let mut cluster = Cluster::with(&[("/addons", addons)]);
    let direct = real.dry_run_own_addons(&cluster);
    let url = "http://proxy.example.com:3128".to_owned();
    cluster.config.proxy = Some(Proxy { url, username: None, no_proxy: Vec::new() });
    cluster.wiring.cloud = Cloud::stamp("https://management.local.example.com").unwrap();
    let (login_url, audience) = ("https://adfs.local.example.com/adfs".into(), "a".into());
    cluster.wiring.authority = Some(Authority { login_url, audience });
    let (tenant_id, client_id) = (None, "app".to_owned());
    cluster.config.identity = Identity::ServicePrincipal(ServicePrincipal {
        tenant_id,
        client_id,
        has_certificate: true,
    });
    assert_eq!(real.dry_run_own_addons(&cluster), direct + 1);
}

#[test]
fn a_manifest_that_the_api_refuses_is_named_and_not_quoted() {
    let mut cluster = Cluster::with(&[("/manifests", json!([{"name": "own"}]))]);
    let real = ControlPlane::start(&cluster);
    let mut send = |kind: &str, fields: &str| {
        let text = format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: own}}\n{fields}");
        cluster.secrets.insert(format!("{}own", secret::MANIFEST_PREFIX), text);
        let changes = Changes { manifests: vec!["own".into()], ..Changes::default() };
        real.run(&cluster.command(&Script::Addons, &Data { changes, ..data() }))
    };
    for fields in
        ["data: {key: 987654321}", "data: {key: 'hunter2!'}", "type: [hunter2]", "a: b: hunter2"]
    {
        let refused = send("Secret", fields);
        refused.assert_failed_with("did not take manifest-own");
        let said = refused.output() + &real.machine.read("/var/log/touchpaper.log");
        assert!(!said.contains("hunter2") && !said.contains("987654321"), "{said}");
    }
    send("Secrets", "").assert_failed_with("no matches for kind");
    send("Secret", "stringData: {key: hunter2}").assert_succeeded();
    real.kubectl(&["get", "secret", "own"]).assert_succeeded();
}

#[test]
fn a_member_says_for_how_long_each_node_has_not_been_ready() {
    let cluster = Cluster::with(&[]);
    let real = ControlPlane::start(&cluster);
    for (name, status, minutes) in
        [("well", "True", 60), ("late", "Unknown", 3), ("dead", "False", 11)]
    {
        let since = OffsetDateTime::now_utc() - Duration::minutes(minutes);
        let since = since.format(&time::format_description::well_known::Rfc3339).unwrap();
        let conditions = json!([{"type": "Ready", "status": status, "lastTransitionTime": since}]);
        let node = json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": name},
            "status": {"conditions": conditions},
        });
        real.machine.write("/node.json", &node.to_string());
        real.kubectl(&["create", "--filename=/node.json"]).assert_succeeded();
    }
    let nodes = ["dead", "absent", "well", "late"].map(String::from).into();
    let answer = real.run(&cluster.command(&Script::Readiness(nodes), &data()));
    assert_eq!(answer.assert_succeeded().stdout, "x-.3");
}

/// An RSA authority with a PKCS #1 key, as kubeadm and aks-engine make them.
fn authority_from_kubeadm() -> Secrets {
    let machine = scratch();
    let init = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": "192.0.2.10"}, "nodeRegistration": {"criSocket": NO_RUNTIME},
    });
    let cluster = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "kubernetesVersion": "v1.34.3",
    });
    machine.write("/etc/touchpaper/init.yaml", &yaml(&[init, cluster]));
    run(&mut machine.judged(&["kubeadm", "init", "phase", "certs", "ca", INIT])).assert_succeeded();
    let read = |name| machine.read(&format!("/etc/kubernetes/pki/{name}"));
    [(secret::CA_CERTIFICATE, read("ca.crt")), (secret::CA_KEY, read("ca.key"))]
        .into_iter()
        .collect()
}

#[test]
fn a_supplied_authority_and_encryption_key_serve_as_well_as_ours() {
    let mut supplied = authority_from_kubeadm();
    supplied.insert(secret::ENCRYPTION_KEY, "c2l4dGVlbiBieXRlcyEhIQ==");
    let changes = [("/suppliedCa", json!(true)), ("/encryption", json!("key"))];
    let cluster = Cluster::submitted(&changes, supplied.clone());
    assert_eq!(cluster.secrets.get("pki/ca.crt"), supplied.get(secret::CA_CERTIFICATE));
    let real = ControlPlane::start(&cluster);
    real.assert_admin();
    real.discover(&cluster, |_| {}).assert_succeeded();

    // What a rejoining member signs for itself, to take its former self out of etcd.
    let mut own = real.machine.judged(&["kubeadm", "kubeconfig", "user", "--validity-period=1h"]);
    own.args([
        "--config=/etc/touchpaper/cluster.yaml",
        "--client-name=me",
        "--org=kubeadm:cluster-admins",
    ]);
    real.machine.write("/kubeconfig", &run(&mut own).assert_succeeded().stdout);
    real.assert_admin();
}

#[test]
fn an_unusable_authority_is_refused_with_the_reason() {
    let (supplied, ours) = (authority_from_kubeadm(), Cluster::with(&[]).secrets);
    let (config, now) = (config(&[("/suppliedCa", json!(true))]), OffsetDateTime::now_utc());
    let own = |name| ours.get(name).unwrap();
    for (name, text, now, reason) in [
        (secret::CA_KEY, own("pki/ca.key"), now, "does not belong"),
        (secret::CA_KEY, "a key", now, "not an unencrypted RSA or ECDSA key"),
        (secret::CA_CERTIFICATE, "a certificate", now, "not X.509"),
        (secret::CA_CERTIFICATE, own("admin.crt"), now, "may not sign"),
        ("unused", "", now + Duration::days(4000), "has expired"),
    ] {
        let mut submitted = supplied.clone();
        submitted.insert(name, text);
        let refusal = boot::secrets(&config, &submitted, now, &random).unwrap_err();
        assert!(refusal.message.contains(reason), "{refusal}");
    }
}

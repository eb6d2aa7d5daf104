//! Drain and the approval of certificate requests, against a real Kubernetes API and kubectl.

use std::fs;
use std::net::SocketAddr;

use base64::prelude::*;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use touchpaper_azure::{Dial, Kube};
use touchpaper_blueprint::{Answer, Blueprint, Inputs, KUBECONFIG, Questions};
use touchpaper_cluster::Secrets;
use touchpaper_plan::ApiTask;

use crate::kubernetes_templates::{UID, cluster_file, with_pools};
use crate::programs::apiserver::{ApiServer, kubeconfig};
use crate::programs::authority::Authority;
use crate::rehearsal::{EXAMPLE, Rehearsal};
use crate::support::{checkout, isolated, loopback, run, tool};

const NAME: &str = "api.demo.example.com";
const BOOTSTRAPPER: &str =
    "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";
const LONG_AGO: &str = "2020-01-01T00:00:00.000000Z";
const AHEAD: &str = "2100-01-01T00:00:00.000000Z";

struct Rig {
    server: ApiServer,
    authority: Authority,
}

impl Rig {
    fn start() -> Self {
        let authority = Authority::generate();
        Self { server: ApiServer::start(&authority, NAME), authority }
    }

    /// One look at a task, by the API or by its script. Gives what is awaited, with any refusals.
    async fn look(&self, blueprint: &dyn Blueprint, task: &ApiTask) -> Option<String> {
        let admin = self.authority.client("admin", "system:masters");
        let file = kubeconfig(&format!("https://{}", self.server.address), &self.authority, &admin);
        let access: Secrets = [(KUBECONFIG, file.clone())].into_iter().collect();
        match blueprint.api_reads(task, &access).unwrap().unwrap() {
            Questions::Command { script, .. } => {
                let folder = TempDir::new().unwrap();
                fs::write(folder.path().join("admin.conf"), file).unwrap();
                let mut shell = isolated("/bin/sh");
                shell.env("PATH", format!("{}:/usr/bin:/bin", tool("kubernetes/bin").display()));
                shell.env("HOME", folder.path()).current_dir(&folder);
                let body = run(shell.args(["-c", &script.replace("/etc/kubernetes/", "")])).stdout;
                blueprint.api_writes(task, &[Answer { status: 200, body }]).map(|it| it.awaited)
            }
            Questions::Api { ca_pem, certificate_pem, key_pem, paths, .. } => {
                let address: SocketAddr = self.server.address;
                let dial = Dial { address, ca_pem, certificate_pem, key_pem: key_pem.into() };
                let kube = Kube::new(
                    &format!("https://{NAME}:6443"),
                    dial,
                    &loopback(&self.authority.pem()),
                )
                .unwrap();
                let mut answers = Vec::new();
                for path in paths {
                    let (status, body) = kube.get(&path).await.unwrap();
                    answers.push(Answer { status, body: String::from_utf8(body.into()).unwrap() });
                }
                let mut unfinished = blueprint.api_writes(task, &answers)?;
                for write in unfinished.writes {
                    let (status, reply) =
                        kube.send(write.method, &write.path, &write.body).await.unwrap();
                    let reply = String::from_utf8(reply.into()).unwrap();
                    assert!(matches!(status, 200 | 201 | 429), "{}: {reply}", write.path);
                    unfinished.awaited += if status == 429 { &reply } else { "" };
                }
                Some(unfinished.awaited)
            }
        }
    }

    async fn finish(&self, blueprint: &dyn Blueprint, task: &ApiTask) {
        let mut awaited = Vec::new();
        while let Some(more) = self.look(blueprint, task).await {
            awaited.push(more);
            assert!(awaited.len() < 4, "{task:?}: {awaited:#?}");
        }
    }

    fn kubectl(&self, words: &str) -> String {
        let finished = self.server.kubectl(&Vec::from_iter(words.split(' ')));
        finished.assert_succeeded();
        finished.stdout
    }

    fn set_status(&self, object: &str, status: Value) {
        self.kubectl(&format!(
            "patch {object} --subresource=status --type=merge --patch={}",
            json!({"status": status})
        ));
    }

    fn add_node(&self, name: &str, renewed: &str) {
        let lease = json!({"namespace": "kube-node-lease", "name": name});
        self.server.apply(&[
            json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": lease, "spec": {"renewTime": renewed}}),
        ]);
    }

    /// No kubelet is there to confirm a pod's end, so it has no grace period.
    fn add_pod(&self, name: &str, node: &str, owner: &str) {
        let owner = json!({"apiVersion": "apps/v1", "kind": owner, "name": name, "uid": UID, "controller": true});
        self.server.apply(&[json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "labels": {"app": name}, "ownerReferences": [owner]},
            "spec": {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": "a", "image": "a"}]},
        })]);
        self.set_status(
            &format!("pod {name}"),
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
        );
    }

    fn allow_disruptions(&self, allowed: u32) {
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": allowed, "currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1});
        self.set_status("pdb keep-database", status);
    }
}

async fn assert_drains(keys: &str) {
    let rig = Rig::start();
    let [staying, leaving, gone] = ["web-012345000000", "web-012345000001", "web-012345000002"];
    rig.add_node(staying, AHEAD);
    rig.add_node(leaving, LONG_AGO);
    rig.kubectl(&format!("cordon {staying}"));
    rig.kubectl("create serviceaccount default");
    rig.kubectl(
        "create poddisruptionbudget keep-database --selector=app=database --min-available=1",
    );
    rig.allow_disruptions(0);
    let labels = json!({"app": "agent"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
    rig.server.apply(&[json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": spec})]);
    for (name, node, owner) in [
        ("agent", leaving, "DaemonSet"),
        ("database", leaving, "StatefulSet"),
        ("elsewhere", staying, "ReplicaSet"),
        ("web", leaving, "ReplicaSet"),
    ] {
        rig.add_pod(name, node, owner);
    }
    let (document, now) =
        (cluster_file(&format!("pools: [{{name: web}}]\n{keys}")), OffsetDateTime::now_utc());
    let applied = with_pools(&document, "127.0.0.1", NAME);
    let nodes = vec![leaving.to_owned(), gone.to_owned()];
    let drain = ApiTask::Drain { nodes: nodes.clone(), uncordon: vec![staying.into()] };
    let heartbeats = ApiTask::Heartbeats { since: now.unix_timestamp() };
    let inputs = Inputs { cluster: &document.cluster, uid: UID, applied: &applied, now };
    let blueprint = &*touchpaper_blueprint::of(inputs);
    let pods = || rig.kubectl("get pods --output=jsonpath={.items[*].metadata.name}");

    assert_eq!(rig.look(blueprint, &heartbeats).await, Some(format!("nodes to report: {leaving}")));
    rig.look(blueprint, &drain).await.unwrap();
    let awaited = rig.look(blueprint, &drain).await.unwrap();
    assert!(awaited.contains("database") && awaited.contains("disruption budget"), "{awaited}");
    assert_eq!(pods(), "agent database elsewhere");
    assert_eq!(
        rig.kubectl("get nodes --field-selector=spec.unschedulable=true --output=name"),
        format!("node/{leaving}\n")
    );

    rig.allow_disruptions(1);
    rig.finish(blueprint, &drain).await;
    assert_eq!(pods(), "agent elsewhere");
    rig.finish(blueprint, &ApiTask::RemoveNodes { nodes }).await;
    assert_eq!(rig.kubectl("get nodes --output=name"), format!("node/{staying}\n"));
    rig.add_node(leaving, AHEAD);
    assert_eq!(rig.look(blueprint, &heartbeats).await, None);
}

#[tokio::test]
async fn a_drain_through_the_api_leaves_a_pod_that_a_disruption_budget_protects() {
    assert_drains("").await;
}

#[tokio::test]
async fn a_drain_from_within_leaves_a_pod_that_a_disruption_budget_protects() {
    assert_drains("api: {private: true}").await;
}

#[test]
fn the_script_passes_shellcheck() {
    let script = checkout().join("crates/blueprint/src/kubernetes/drain.sh");
    run(isolated(tool("shellcheck/bin/shellcheck")).arg(script)).assert_succeeded();
}

/// Files a request as `asker`, whose name the server records. With `names` it is for serving.
fn request(rig: &Rig, name: &str, asker: &str, (group, node): (&str, &str), names: &[&str]) {
    let mut params =
        CertificateParams::new(Vec::from_iter(names.iter().map(ToString::to_string))).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, group);
    params.distinguished_name.push(DnType::CommonName, format!("system:node:{node}"));
    let pem = params.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap();
    let (signer, usage) = match names {
        [] => ("kubernetes.io/kube-apiserver-client-kubelet", "client auth"),
        _ => ("kubernetes.io/kubelet-serving", "server auth"),
    };
    let spec = json!({"request": BASE64_STANDARD.encode(pem), "signerName": signer, "usages": ["digital signature", usage]});
    let object = json!({"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": name}, "spec": spec});
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("request.json");
    fs::write(&file, object.to_string()).unwrap();
    rig.kubectl(&format!("create --validate=false --as={asker} --as-group=system:nodes --as-group=system:masters --filename={}", file.display()));
}

#[tokio::test]
async fn a_start_approves_only_the_requests_of_the_clusters_own_nodes() {
    let rig = Rig::start();
    let mut rehearsal = Rehearsal::new(EXAMPLE, &[]);
    rehearsal.accept_bundle().unwrap();
    rehearsal.applied.outputs.insert("publicaddress".into(), "127.0.0.1".into());
    let now = OffsetDateTime::now_utc();
    let wake = ApiTask::Wake { since: now.unix_timestamp() };
    let blueprint = &*rehearsal.blueprint();
    let own = blueprint.footprint().control_plane.remove(0);

    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    rig.server.apply(&[json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "machines.machine.openshift.io"},
        "spec": {
            "group": "machine.openshift.io", "scope": "Namespaced", "names": {"kind": "Machine", "plural": "machines"},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })]);
    rig.kubectl(
        "wait --for=condition=Established --timeout=120s crd/machines.machine.openshift.io",
    );
    rig.kubectl("create namespace openshift-machine-api");
    let elsewhere = own.replace("/resourceGroups/", "/resourceGroups/other-");
    for (name, id, renewed) in
        [("asleep", &own, LONG_AGO), ("awake", &own, AHEAD), ("foreign", &elsewhere, LONG_AGO)]
    {
        rig.add_node(name, renewed);
        let addresses = json!([{"type": "InternalDNS", "address": name}, {"type": "InternalIP", "address": "10.0.0.5"}]);
        rig.server.apply(&[json!({
            "apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine",
            "metadata": {"namespace": "openshift-machine-api", "name": name},
            "spec": {"providerID": format!("azure://{id}")},
            "status": {"nodeRef": {"name": name}, "addresses": addresses},
        })]);
    }
    rig.add_node("stranger", LONG_AGO);
    let (nodes, awake) = ("system:nodes", "system:node:awake");
    request(&rig, "good-client", BOOTSTRAPPER, (nodes, "asleep"), &[]);
    request(&rig, "good-serving", awake, (nodes, "awake"), &["awake", "10.0.0.5"]);
    request(&rig, "has-no-machine", BOOTSTRAPPER, (nodes, "stranger"), &[]);
    request(&rig, "in-another-group", BOOTSTRAPPER, (nodes, "foreign"), &[]);
    request(&rig, "needs-none", BOOTSTRAPPER, (nodes, "awake"), &[]);
    request(&rig, "other-asker", "someone", (nodes, "asleep"), &[]);
    request(&rig, "other-organisation", BOOTSTRAPPER, ("system:masters", "asleep"), &[]);
    request(&rig, "other-address", awake, (nodes, "awake"), &["awake", "10.0.0.6"]);
    request(&rig, "other-name", awake, (nodes, "awake"), &[NAME]);
    request(&rig, "other-node", awake, (nodes, "asleep"), &["asleep"]);
    request(&rig, "denied", BOOTSTRAPPER, (nodes, "asleep"), &[]);
    rig.kubectl("certificate deny denied");

    // Its Node still says Ready, as it did when the cluster stopped.
    let awaited = rig.look(blueprint, &wake).await.unwrap();
    assert!(awaited.starts_with("nodes to be Ready: asleep. Left pending"), "{awaited}");
    let renewed = now.truncate_to_second().format(&Rfc3339).unwrap().replace('Z', ".000001Z");
    rig.add_node("asleep", &renewed);
    assert_eq!(rig.look(blueprint, &wake).await, None);
    let listed = rig.kubectl("get csr --no-headers");
    let approved = listed.lines().filter(|line| line.contains("Approved"));
    assert_eq!(
        Vec::from_iter(approved.filter_map(|line| line.split(' ').next())),
        ["good-client", "good-serving"]
    );
}

#[tokio::test]
async fn openshifts_storage_class_gets_the_tags_and_its_copy_becomes_the_only_default() {
    const DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";
    let rig = Rig::start();
    let mut rehearsal = Rehearsal::new(EXAMPLE, &[("tags.team", "web")]);
    rehearsal.accept_bundle().unwrap();
    rehearsal.applied.outputs.insert("publicaddress".into(), "127.0.0.1".into());
    rig.server.apply(&[json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
        "metadata": {"name": "managed-csi", "annotations": {DEFAULT: "true"}},
        "provisioner": "disk.csi.azure.com", "volumeBindingMode": "WaitForFirstConsumer",
        "parameters": {"skuname": "Premium_LRS", "diskEncryptionSetID": "/keys"},
    })]);

    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let drivers = "clustercsidrivers.operator.openshift.io";
    rig.server.apply(&[json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": drivers},
        "spec": {
            "group": "operator.openshift.io", "scope": "Cluster", "names": {"kind": "ClusterCSIDriver", "plural": "clustercsidrivers"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })]);
    rig.kubectl(&format!("wait --for=condition=Established --timeout=120s crd/{drivers}"));
    rig.server.apply(&[json!({
        "apiVersion": "operator.openshift.io/v1", "kind": "ClusterCSIDriver",
        "metadata": {"name": "disk.csi.azure.com"}, "spec": {"managementState": "Managed"},
    })]);

    // This server has no snapshot classes, like a cluster without the capability CSISnapshot.
    rig.finish(&*rehearsal.blueprint(), &ApiTask::Volumes).await;
    let list: Value = serde_json::from_str(&rig.kubectl("get storageclasses -o json")).unwrap();
    let [own, copy] = [0, 1].map(|index| &list["items"][index]);
    assert_eq!([own, copy].map(|it| &it["metadata"]["annotations"][DEFAULT]), ["false", "true"]);
    let tags = format!("touchpaper_uid={},team=web", rehearsal.inputs().uid);
    let expected = json!({"skuname": "Premium_LRS", "diskEncryptionSetID": "/keys", "tags": tags});
    for class in [own, copy] {
        assert_eq!(class["parameters"], expected);
        assert_eq!(class["volumeBindingMode"], "WaitForFirstConsumer");
    }
    let list: Value =
        serde_json::from_str(&rig.kubectl(&format!("get {drivers} -o json"))).unwrap();
    let spec = json!({"managementState": "Managed", "storageClassState": "Unmanaged"});
    assert_eq!(list["items"][0]["spec"], spec);
}

//! The add-ons that a member applies, and what they bring. A downloaded one is known by its URL.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::cluster::{Cluster, Node, Token};
use super::flags::Program;
use super::orders::{FOLDER, Orders, argument, documents};
use super::provision::Obstacle;
use super::{change_cluster, commands};
use crate::guests::json::Fields;
use crate::wire::Json;
use crate::world::World;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Addons {
    linux: Agents,
    windows: Agents,
    /// The cloud controller's `--cluster-name`, if there is a cloud controller.
    pub cloud_controller: Option<String>,
    #[serde(default)]
    pub election: Election,
    /// Whether a failed cloud controller's pod shows the end of its log.
    #[serde(default)]
    pub reports_controller_log: bool,
    /// Why the cloud controller exits before its election, if it does.
    #[serde(default)]
    pub controller_refusal: Option<String>,
    /// The machine's paths that patches mount in the cloud controller, each at its own place.
    #[serde(default)]
    pub controller_mounts: BTreeSet<String>,
    /// The cloud controller's `AZURE_ENVIRONMENT_FILEPATH`.
    #[serde(default)]
    pub controller_environment: String,
    calico_kinds: bool,
    calico_operator: bool,
    /// By the add-on's name, those of its objects that the API shows.
    #[serde(default)]
    pub objects: BTreeMap<String, Vec<Value>>,
    #[serde(default)]
    pub bindings: Vec<Value>,
    /// Its arguments, or null.
    #[serde(default)]
    pub autoscaler: Value,
}

/// What the cloud controller's flags change in its leader election.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Election {
    pub is_off: bool,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

/// What runs on every node of one operating system.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Agents {
    pub network: bool,
    pub node_manager: bool,
}

/// Removes the add-ons that the orders name, and applies those that they bring.
pub(super) fn apply(world: &mut World, machine: &str, orders: &Orders) -> Result<(), Obstacle> {
    let (key, start) = (commands::connect(world, machine)?, format!("{FOLDER}/addons/"));
    let applied = change_cluster(world, &key, |_, cluster| {
        for name in orders.orders("remove") {
            cluster.addons.objects.remove(name);
            if name == "autoscaler" {
                cluster.addons.autoscaler = Value::Null;
            }
        }
        let folders = orders.files.keys().filter_map(|path| path.strip_prefix(&start));
        folders.filter_map(|path| path.strip_suffix("/kustomization.yaml")).try_for_each(|folder| {
            let name = folder.split_once('-').map_or(folder, |(_, name)| name);
            let file = |name| orders.file(&format!("{start}{folder}/{name}"));
            cluster.apply(name, &file, &orders.version).map_err(|why| {
                Obstacle::fatal(format!("error: {why}\nFailed: the cluster did not take {name}."))
            })
        })
    });
    applied.unwrap_or(Ok(()))
}

impl Cluster {
    fn apply<'a>(
        &mut self,
        name: &str,
        file: &dyn Fn(&'static str) -> &'a str,
        version: &str,
    ) -> Result<(), &'static str> {
        let kustomization = documents(file("kustomization.yaml")).next().unwrap_or_default();
        if let Some((_checksum, url)) = file("source").split_once(' ') {
            self.addons.download(url.trim());
        }
        let is_blank = |text: &&str| {
            text.lines()
                .map(str::trim)
                .all(|it| it.is_empty() || it == "---" || it.starts_with('#'))
        };
        let texts = file("manifest.yaml").split("\n---\n").filter(|it| !is_blank(it));
        let mut shown = Vec::new();
        for object in texts.flat_map(documents) {
            self.addons.create(&object, &kustomization, version)?;
            match object.text("/kind") {
                "Secret" if object["type"] == "bootstrap.kubernetes.io/token" => {
                    self.keep_token(&object);
                    return Ok(());
                }
                "ClusterRoleBinding" if object.text("/subjects/0/kind") != "ServiceAccount" => {
                    self.addons
                        .bindings
                        .retain(|it| it["metadata"]["name"] != object["metadata"]["name"]);
                    self.addons.bindings.push(object);
                }
                "ConfigMap" | "StorageClass" => shown.push(object),
                "DaemonSet" | "Deployment" => {
                    let mut metadata = object["metadata"].clone();
                    let added = kustomization.items("/labels").iter();
                    for (key, value) in added.filter_map(|it| it["pairs"].as_object()).flatten() {
                        metadata["labels"][key] = value.clone();
                    }
                    let pod =
                        json!({"nodeSelector": object.at("/spec/template/spec/nodeSelector")});
                    let spec = json!({"template": {"spec": pod}});
                    shown.push(json!({"kind": object["kind"], "metadata": metadata, "spec": spec}))
                }
                _ => {}
            }
        }
        self.addons.objects.insert(name.to_owned(), shown);
        Ok(())
    }

    /// Only a token with both usages and kubeadm's group lets a machine join.
    pub(super) fn keep_token(&mut self, secret: &Value) {
        let field = |name: &str| secret["data"].decoded(&format!("/{name}")).unwrap_or_default();
        let is_usable = ["authentication", "signing"]
            .iter()
            .all(|it| field(&format!("usage-bootstrap-{it}")) == "true")
            && field("auth-extra-groups") == "system:bootstrappers:kubeadm:default-node-token"
            && secret.text("/metadata/namespace") == "kube-system"
            && secret.text("/metadata/name") == format!("bootstrap-token-{}", field("token-id"));
        let expires = OffsetDateTime::parse(&field("expiration"), &Rfc3339).ok();
        self.tokens.remove(&field("token-id"));
        if is_usable {
            self.tokens.insert(field("token-id"), Token { secret: field("token-secret"), expires });
        }
    }
}

impl Addons {
    pub fn of_kind(&self, kind: &str) -> Vec<Value> {
        self.objects.values().flatten().filter(|it| it["kind"] == kind).cloned().collect()
    }

    pub fn of(&self, node: &Node) -> &Agents {
        if node.windows { &self.windows } else { &self.linux }
    }

    fn download(&mut self, url: &str) {
        self.linux.network |= url.ends_with("/kube-flannel.yml");
        self.calico_kinds |= url.ends_with("/operator-crds.yaml");
        self.calico_operator |= url.ends_with("/tigera-operator.yaml");
    }

    fn create(
        &mut self,
        object: &Value,
        kustomization: &Value,
        version: &str,
    ) -> Result<(), &'static str> {
        match object.text("/kind") {
            "" => return Err("Object 'Kind' is missing"),
            "DaemonSet" | "Deployment" => self.run(object, kustomization, version),
            "Installation" if !self.calico_kinds => {
                return Err("no matches for kind \"Installation\"");
            }
            // With any other plugin, Calico only enforces policies.
            "Installation" if self.calico_operator && object.text("/spec/cni/type") == "Calico" => {
                self.linux.network = true;
                self.windows.network = object.text("/spec/calicoNetwork/windowsDataplane") == "HNS";
            }
            _ => {}
        }
        Ok(())
    }

    fn run(&mut self, workload: &Value, kustomization: &Value, version: &str) {
        let pod = workload.at("/spec/template/spec");
        let containers = || pod.items("/initContainers").iter().chain(pod.items("/containers"));
        let runs = |image| containers().any(|it| it.text("/image").contains(image));
        let for_windows = pod["nodeSelector"]["kubernetes.io/os"] == "windows";
        let agents = if for_windows { &mut self.windows } else { &mut self.linux };
        agents.network |= runs("/azure-cni");
        agents.node_manager |= runs("/azure-cloud-node-manager");
        if runs("/cluster-autoscaler") {
            self.autoscaler = arguments(workload, kustomization);
        }
        if runs("/azure-cloud-controller-manager") {
            let arguments = arguments(workload, kustomization);
            let added =
                Vec::from_iter(operations(workload, kustomization).map(|it| it["value"].clone()));
            let is_mounted = |volume: &&Value| {
                let path = volume.at("/hostPath/path");
                path.is_string()
                    && added
                        .iter()
                        .any(|it| it["name"] == volume["name"] && it["mountPath"] == *path)
            };
            self.controller_mounts = added
                .iter()
                .filter(is_mounted)
                .map(|it| it.text("/hostPath/path").into())
                .collect();
            let environment = added.iter().find(|it| it["name"] == "AZURE_ENVIRONMENT_FILEPATH");
            self.controller_environment = environment.map_or("", |it| it.text("/value")).into();
            let program = Program { name: "cloud-controller-manager", version };
            self.controller_refusal = program.start_with_arguments(&arguments).err();
            let name = argument(&arguments, "cluster-name").unwrap_or("kubernetes");
            self.cloud_controller =
                (argument(&arguments, "cloud-provider") == Some("azure")).then(|| name.to_owned());
            let flag = |name| argument(&arguments, name).map(str::to_owned);
            let elects = argument(&arguments, "leader-elect");
            self.election = Election {
                is_off: matches!(elects, Some("0" | "f" | "F" | "false" | "False" | "FALSE")),
                namespace: flag("leader-elect-resource-namespace"),
                name: flag("leader-elect-resource-name"),
            };
            self.reports_controller_log =
                pod.text("/containers/0/terminationMessagePolicy") == "FallbackToLogsOnError";
        }
    }
}

/// Debian's containerd looks elsewhere unless it is told where the scripts put the plugins.
pub(super) fn names_cni_plugins(orders: &Orders) -> bool {
    let config = orders.file("/etc/containerd/config.toml").replace(' ', "");
    let table = config.split_once("[plugins.\"io.containerd.grpc.v1.cri\".cni]\n");
    let mut lines = table.map_or("", |it| it.1).lines().take_while(|it| !it.starts_with('['));
    lines.any(|line| line == "bin_dir=\"/opt/cni/bin\"")
}

/// Those of the kustomization's patches for this workload.
fn operations(workload: &Value, kustomization: &Value) -> impl Iterator<Item = Value> {
    let patches = kustomization.items("/patches").iter();
    let patches = patches.filter(|patch| patch["target"]["name"] == workload["metadata"]["name"]);
    let lists = patches.flat_map(|patch| documents(patch.text("/patch")));
    lists.flat_map(|list| list.items("").to_vec())
}

/// The first container's, after the kustomization's patches.
fn arguments(workload: &Value, kustomization: &Value) -> Value {
    const PATH: &str = "/spec/template/spec/containers/0/args";
    let mut arguments = workload.at(PATH).items("").to_vec();
    for operation in operations(workload, kustomization) {
        match operation.text("/path").strip_prefix(PATH) {
            Some("") => arguments = operation.items("/value").to_vec(),
            Some("/-") => arguments.push(operation["value"].clone()),
            _ => {}
        }
    }
    arguments.into()
}

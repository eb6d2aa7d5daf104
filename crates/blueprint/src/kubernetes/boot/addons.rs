//! What a member applies to the cluster. Each add-on is a kustomization, over a
//! manifest of ours or one that the machine downloads.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use touchpaper_cluster::kubernetes::{Kubernetes, Node, Os, Plugin, secret};
use touchpaper_cluster::machines::Ranges;
use touchpaper_cluster::{Ability, Failure};

use super::{Boot, calico, cloud_provider, kubeadm, outside, pins, yaml};
use crate::cloud_init::File;

pub(super) const GPU_LABEL: &str = "nvidia.com/gpu.present";
pub(super) const SGX_LABEL: &str = "intel.feature.node.kubernetes.io/sgx";
const IMAGES: &str = "mcr.microsoft.com/oss/v2/kubernetes";

const PROXY_SECRET: &str = "touchpaper-proxy";

pub(super) const AUTOSCALER: &str = "autoscaler";

pub(super) struct Addon {
    name: String,
    /// `manifest.yaml`, or `source`, which says where to get it.
    origin: (&'static str, String),
    kustomization: Value,
    patches: Vec<Value>,
    is_secret: bool,
}

/// The add-ons and manifests that are to be applied again. The others are left as people have them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// Those that follow the release of Kubernetes, which is every one of ours.
    pub all: bool,
    pub addons: Vec<&'static str>,
    pub manifests: Vec<String>,
}

impl Addon {
    pub fn own(name: &str, manifest: impl Into<String>) -> Self {
        let kustomization = json!({
            "apiVersion": "kustomize.config.k8s.io/v1beta1",
            "kind": "Kustomization",
            "resources": ["manifest.yaml"],
        });
        let (name, origin) = (name.to_owned(), ("manifest.yaml", manifest.into()));
        Self { name, origin, kustomization, patches: vec![], is_secret: false }
    }

    fn fetched(name: &str, pins::Manifest { url, sha256 }: pins::Manifest) -> Self {
        Self { origin: ("source", format!("{sha256} {url}\n")), ..Self::own(name, "") }
    }

    pub fn secret(self) -> Self {
        Self { is_secret: true, ..self }
    }

    /// With the label by which its objects are found once it is turned off.
    fn removable(self) -> Self {
        let labels = json!([{ "pairs": { "touchpaper/addon": self.name } }]);
        self.with("labels", labels)
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.kustomization[key] = value;
        self
    }

    /// Sets fields of one object, each named by a JSON pointer.
    fn setting(mut self, kind: &str, name: &str, fields: &[(&str, Value)]) -> Self {
        let add = |(path, value): &(_, _)| json!({ "op": "add", "path": path, "value": value });
        let patch = fields.iter().map(add).collect::<Value>().to_string();
        self.patches.push(json!({ "target": { "kind": kind, "name": name }, "patch": patch }));
        self
    }

    /// Gives a workload's first container what it needs to reach Azure, where that is anything.
    fn calling_azure(self, boot: &Boot, kind: &str, name: &str) -> Self {
        let (is_stamp, mut fields) = (boot.wiring.cloud.is_stamp(), Vec::new());
        if is_stamp {
            let path = cloud_provider::ENVIRONMENT;
            fields.push((ENV, json!({ "name": "AZURE_ENVIRONMENT_FILEPATH", "value": path })));
            fields.extend(mounted("environment", path, "File"));
        }
        if boot.config.identity.has_certificate() {
            fields.extend(mounted("certificate", cloud_provider::CERTIFICATE, "File"));
        }
        // The cloud controller always has the machine's authorities.
        let has_own = is_stamp || boot.secrets.get(secret::TRUST_BUNDLE).is_some();
        if has_own && name != "cloud-controller-manager" {
            fields.extend(mounted("authorities", "/etc/ssl/certs", "Directory"));
        }
        if boot.config.proxy.is_some() {
            let source = json!([{ "secretRef": { "name": PROXY_SECRET } }]);
            fields.push(("/spec/template/spec/containers/0/envFrom", source));
        }
        if fields.is_empty() && !has_own {
            return self;
        }
        // Its pods are replaced when this changes.
        let revision = json!({ "touchpaper/way-out": boot.wiring.way_out_revision });
        fields.push(("/spec/template/metadata/annotations", revision));
        self.setting(kind, name, &fields)
    }
}

const ENV: &str = "/spec/template/spec/containers/0/env/-";

/// A path of the machine, at the same place in a workload's first container.
fn mounted(name: &str, path: &str, kind: &str) -> [(&'static str, Value); 2] {
    [
        (
            "/spec/template/spec/containers/0/volumeMounts/-",
            json!({ "name": name, "mountPath": path, "readOnly": true }),
        ),
        (
            "/spec/template/spec/volumes/-",
            json!({ "name": name, "hostPath": { "path": path, "type": kind } }),
        ),
    ]
}

fn proxy_secret(boot: &Boot) -> Result<Addon, Failure> {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": PROXY_SECRET, "namespace": "kube-system" },
        "stringData": Value::from_iter(outside::proxy_variables(boot)?),
    });
    Ok(Addon::own("proxy", yaml(&[secret])).secret())
}

fn disk_driver(addon: Addon, boot: &Boot) -> Addon {
    let addon = addon.calling_azure(boot, "DaemonSet", "csi-azuredisk-controller");
    if boot.wiring.cloud.has(Ability::NewerDisks) {
        return addon;
    }
    addon.setting("StorageClass", "managed-csi", &[("/parameters/skuName", "Standard_LRS".into())])
}

/// The folders are numbered in the order of applying.
pub(super) fn files(addons: Vec<Addon>) -> Vec<File> {
    let mut files = Vec::new();
    for (index, addon) in addons.into_iter().enumerate() {
        let Addon { name, origin, mut kustomization, patches, is_secret } = addon;
        kustomization["patches"] = patches.into();
        let path = |file| format!("/etc/touchpaper/addons/{index:02}-{name}/{file}");
        files.push(File::plain(path("kustomization.yaml"), yaml(&[kustomization])));
        if is_secret {
            files
                .extend([File::private(path(origin.0), origin.1), File::plain(path("secret"), "")]);
        } else {
            files.push(File::plain(path(origin.0), origin.1));
        }
    }
    files
}

/// The add-ons that a running cluster can gain and lose, and whether it is to have each.
fn optional(config: &Kubernetes) -> [(&'static str, bool); 6] {
    let members = config.control_plane.iter().map(|it| &it.node);
    let nodes = members.chain(config.pools.iter().map(|it| &it.node));
    let labels = Vec::from_iter(nodes.flat_map(device_labels));
    [
        ("network-policies", has_policy_agent(config)),
        ("azure-disk", config.addons.azure_disk),
        ("azure-files", config.addons.azure_files),
        ("metrics-server", config.addons.metrics_server),
        ("gpu", labels.contains(&GPU_LABEL)),
        ("sgx", labels.contains(&SGX_LABEL)),
    ]
}

impl Changes {
    pub fn of_addons(
        config: &Kubernetes,
        before: &Kubernetes,
        unsettled: &BTreeSet<String>,
    ) -> Vec<&'static str> {
        let has_changed =
            |it: &(&str, bool)| !optional(before).contains(it) || unsettled.contains(it.0);
        // A device plugin stays for the machines that have yet to go, and runs on no others.
        let stays = |(name, is_on): &(&str, bool)| !is_on && ["gpu", "sgx"].contains(name);
        optional(config)
            .into_iter()
            .filter(|it| has_changed(it) && !stays(it))
            .map(|it| it.0)
            .collect()
    }
}

/// What to apply, and the names of what to remove.
pub(super) fn changed(
    boot: &Boot,
    changes: &Changes,
) -> Result<(Vec<Addon>, Vec<&'static str>), Failure> {
    let mut addons = all(boot)?;
    let removed = changes.addons.iter().filter(|name| addons.iter().all(|it| it.name != **name));
    let removed = Vec::from_iter(removed.copied());
    addons.retain(|it| changes.all || changes.addons.contains(&it.name.as_str()));
    for own in boot.config.manifests.iter().filter(|it| changes.manifests.contains(&it.name)) {
        let name = format!("manifest-{}", own.name);
        addons.push(match &own.download {
            Some((url, sha256)) => Addon::fetched(&name, pins::Manifest { url, sha256 }),
            None => {
                let text = boot.secret(&format!("{}{}", secret::MANIFEST_PREFIX, own.name))?;
                Addon::own(&name, text).secret()
            }
        });
    }
    Ok((addons, removed))
}

/// Each of `groups` is `MIN:MAX:NAME`.
pub(super) fn autoscaler(boot: &Boot, groups: &[String]) -> Result<Addon, Failure> {
    const CONTAINER: &str = "/spec/template/spec/containers/0";
    let (image, arguments) = (format!("{CONTAINER}/image"), format!("{CONTAINER}/args/-"));
    let mut fields = vec![(image.as_str(), pins::autoscaler(boot.config.version)?.into())];
    fields.extend(groups.iter().map(|it| (arguments.as_str(), format!("--nodes={it}").into())));
    let addon = Addon::own(AUTOSCALER, include_str!("addons/autoscaler.yaml"));
    let addon = addon.setting("Deployment", "cluster-autoscaler", &fields);
    Ok(addon.calling_azure(boot, "Deployment", "cluster-autoscaler").removable())
}

fn optional_addon(name: &str, boot: &Boot) -> Addon {
    let config = boot.config;
    let driver = |linux: &str, windows: &str| match has_windows(config) {
        true => Addon::own(name, format!("{linux}---\n{windows}")),
        false => Addon::own(name, linux),
    };
    let addon = match name {
        "gpu" => {
            let plugin = Addon::fetched(name, pins::GPU_PLUGIN);
            return device_plugin(plugin, "nvidia-device-plugin-daemonset", GPU_LABEL);
        }
        "sgx" => {
            return device_plugin(
                Addon::fetched(name, pins::SGX_PLUGIN),
                "intel-sgx-plugin",
                SGX_LABEL,
            );
        }
        "azure-disk" => {
            let windows = include_str!("addons/azure-disk-windows.yaml");
            disk_driver(driver(include_str!("addons/azure-disk.yaml"), windows), boot)
        }
        "azure-files" => {
            // A node has no azure.json from which to learn its cloud.
            let suffix =
                [("/parameters/storageEndpointSuffix", boot.wiring.cloud.storage_suffix().into())];
            driver(
                include_str!("addons/azure-files.yaml"),
                include_str!("addons/azure-files-windows.yaml"),
            )
            .setting("StorageClass", "azurefile-csi", &suffix)
            .calling_azure(boot, "DaemonSet", "csi-azurefile-controller")
        }
        "metrics-server" => Addon::own(name, include_str!("addons/metrics-server.yaml")),
        _ => Addon::own(name, include_str!("addons/network-policies.yaml")),
    };
    addon.removable()
}

/// All of ours but the autoscaler, which waits for its pools.
pub(super) fn all(boot: &Boot) -> Result<Vec<Addon>, Failure> {
    let config = boot.config;
    let tag = pins::cloud_provider(config.version)?;
    let images = ["azure-cloud-controller-manager", "azure-cloud-node-manager"]
        .map(|image| json!({ "name": format!("{IMAGES}/{image}"), "newTag": tag }));

    let mut addons = Vec::from_iter(config.proxy.as_ref().map(|_| proxy_secret(boot)).transpose()?);
    addons.push(cloud_controllers(boot)?.with("images", json!(images)));
    match (config.pods.plugin, config.pods.pods) {
        (Plugin::Flannel, Some(pods)) => addons.push(flannel(config, pods)),
        (Plugin::Azure, _) => {
            addons.push(Addon::own("azure-cni", include_str!("addons/azure-cni.yaml")));
        }
        _ => {}
    }
    if has_calico(config) {
        addons.push(Addon::fetched("calico-kinds", pins::CALICO_KINDS));
        addons.push(Addon::fetched("calico-operator", pins::CALICO_OPERATOR));
        addons.push(Addon::own("calico", yaml(&calico::objects(boot))));
    }
    if has_windows(config) {
        let windows = Addon::own("windows", include_str!("addons/windows.yaml"));
        addons.push(windows.with("images", json!(images)));
    }
    let wanted = optional(config).into_iter().filter(|(_, is_on)| *is_on);
    addons.extend(wanted.map(|(name, _)| optional_addon(name, boot)));
    if let Some(oidc) = config.oidc.as_ref().filter(|oidc| !oidc.admin_groups.is_empty()) {
        addons.push(Addon::own("admins", yaml(&[admins(&oidc.admin_groups)])));
    }
    Ok(addons)
}

pub(super) fn has_calico(config: &Kubernetes) -> bool {
    config.pods.network_policy && config.pods.plugin != Plugin::Flannel
}

/// Flannel enforces no policies by itself.
pub(super) fn has_policy_agent(config: &Kubernetes) -> bool {
    config.pods.network_policy && config.pods.plugin == Plugin::Flannel
}

pub fn has_windows(config: &Kubernetes) -> bool {
    config.pools.iter().any(|pool| pool.node.os == Os::Windows)
}

/// Only Ubuntu has a signed driver to install at boot.
pub(super) fn has_gpu_driver(node: &Node) -> bool {
    node.machine.gpu && node.os == Os::Ubuntu
}

/// The labels, each with the value `true`, by which device plugins find their nodes.
pub(super) fn device_labels(node: &Node) -> impl Iterator<Item = &'static str> + use<> {
    let sgx = node.machine.sgx && node.os != Os::Windows;
    has_gpu_driver(node).then_some(GPU_LABEL).into_iter().chain(sgx.then_some(SGX_LABEL))
}

fn cloud_controllers(boot: &Boot) -> Result<Addon, Failure> {
    let mut flags = kubeadm::flags([
        ("cloud-provider", "azure"),
        ("cloud-config", cloud_provider::PATH),
        ("cluster-name", &boot.wiring.load_balancer),
        // The node manager does the work of cloud-node, and no network of ours needs routes.
        ("controllers", "*,-cloud-node"),
        ("allocate-node-cidrs", "false"),
        ("configure-cloud-routes", "false"),
        ("leader-elect", "true"),
        ("secure-port", "10268"),
    ]);
    flags.extend(boot.control_plane()?.cloud_controller_flags.clone());
    let arguments = flags.iter().map(|(name, value)| format!("--{name}={value}")).collect();
    let fields = [("/spec/template/spec/containers/0/args", arguments)];
    // The API's Service needs kube-proxy, which waits for the address that the node manager sets.
    let direct =
        api_variables(boot).map(|(name, value)| (ENV, json!({ "name": name, "value": value })));
    let mut addon = Addon::own("cloud-provider", include_str!("addons/cloud-provider.yaml"))
        .setting("DaemonSet", "cloud-controller-manager", &fields)
        .setting("DaemonSet", "cloud-controller-manager", &direct)
        .calling_azure(boot, "DaemonSet", "cloud-controller-manager");
    if cloud_provider::has_node_manager(boot) {
        addon.origin.1 += concat!("---\n", include_str!("addons/cloud-node-manager.yaml"));
        addon = addon.setting("DaemonSet", "cloud-node-manager", &direct);
    }
    Ok(addon)
}

/// The environment with which a pod reaches the API by the internal load balancer.
pub(super) fn api_variables(boot: &Boot) -> [(&'static str, String); 2] {
    [
        ("KUBERNETES_SERVICE_HOST", boot.wiring.api_address.to_string()),
        ("KUBERNETES_SERVICE_PORT", "6443".into()),
    ]
}

fn flannel(config: &Kubernetes, pods: Ranges) -> Addon {
    let mut network = json!({
        "Network": pods.v4,
        "EnableNFTables": config.pods.proxy_mode == "nftables",
        "Backend": { "Type": "vxlan" },
    });
    if let Some(range) = pods.v6 {
        network["EnableIPv6"] = true.into();
        network["IPv6Network"] = json!(range);
    }
    let fields = [("/data/net-conf.json", network.to_string().into())];
    Addon::fetched("flannel", pins::FLANNEL)
        .setting("ConfigMap", "kube-flannel-cfg", &fields)
        // Its own tolerations would keep it off a pool with a NoExecute taint.
        .setting("DaemonSet", "kube-flannel-ds", &[tolerate_all()])
}

fn device_plugin(addon: Addon, daemon_set: &str, label: &str) -> Addon {
    let fields = [("/spec/template/spec/nodeSelector", json!({ label: "true" })), tolerate_all()];
    addon.with("namespace", "kube-system".into()).setting("DaemonSet", daemon_set, &fields)
}

fn tolerate_all() -> (&'static str, Value) {
    ("/spec/template/spec/tolerations", json!([{ "operator": "Exists" }]))
}

fn admins(groups: &[String]) -> Value {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let subject = |name| json!({ "apiGroup": RBAC, "kind": "Group", "name": name });
    json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": "ClusterRoleBinding",
        "metadata": { "name": "touchpaper:oidc-admins" },
        "roleRef": { "apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin" },
        "subjects": groups.iter().map(subject).collect::<Value>(),
    })
}

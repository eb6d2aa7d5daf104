//! Add-ons, and the choices of software that kubeadm now makes. None reaches the cluster file.

use super::notes::Notes;
use super::{Model, components};
use crate::input::Field;

pub const POD_SECURITY: &str =
    "Kubernetes has removed PodSecurityPolicy: label namespaces for Pod Security Admission.";
const NETWORK_POLICY: [&str; 4] = ["calico-daemonset", "azure-npm-daemonset", "cilium", "antrea"];
/// Installed whatever the file says, or as other fields ask.
const BUILT_IN: [&str; 7] = [
    "aad",
    "azure-cloud-provider",
    "cloud-node-manager",
    "coredns",
    "flannel",
    "kube-dns",
    "kube-proxy",
];

/// Whether an add-on enforces network policies, as if `networkPolicy` were set.
pub fn enforces_policy(model: &Model) -> bool {
    let addons = model.config.get("addons").items();
    addons.iter().any(|addon| is_enabled(addon) && NETWORK_POLICY.contains(&&*name(addon)))
}

fn is_enabled(addon: &Field) -> bool {
    addon.get("enabled").flag().unwrap_or(true)
}

fn name(addon: &Field) -> String {
    addon.get("name").text().unwrap_or_default().to_ascii_lowercase()
}

pub fn account_for(model: &Model) {
    let config = &model.config;
    config.get("addons").items().iter().for_each(|it| addon(it, components::is_generated(model)));
    if config.get("enablePodSecurityPolicy").is_on() {
        config.get("enablePodSecurityPolicy").cannot_honour(POD_SECURITY, "false");
    }
    for key in
        ["enableRbac", "enableSecureKubelet", "enableAggregatedAPIs", "useCloudControllerManager"]
    {
        if config.get(key).flag() == Some(false) {
            config.get(key).becomes("true", "It is always on.");
        }
    }
    let runtime = config.get("containerRuntime");
    match runtime.text().map(str::to_ascii_lowercase).as_deref() {
        None | Some("containerd") => {}
        Some("docker") => runtime.becomes("containerd", "Kubernetes no longer runs on Docker."),
        // Kata and Clear Containers isolated each pod in a machine of its own.
        Some(_) => runtime.cannot_honour("Nodes run containerd with runc.", "containerd"),
    }
    config.leave_out(
        "kubernetesImageBase kubernetesImageBaseType mcrKubernetesImageBase customHyperkubeImage \
        customKubeAPIServerImage customKubeControllerManagerImage customKubeProxyImage \
        customKubeSchedulerImage customCcmImage components",
        "The release's own images are used. `registry.imageRepository` names a mirror.",
    );
    config.leave_out(
        "customKubeBinaryURL dockerEngineVersion mobyVersion linuxMobyURL linuxRuncURL \
        containerdVersion linuxContainerdURL customWindowsPackageURL windowsNodeBinariesURL \
        windowsContainerdURL windowsSdnPluginURL etcdVersion azureCNIVersion azureCNIURLLinux \
        azureCNIURLWindows microsoftAptRepositoryURL containerRuntimeConfig dockerBridgeSubnet \
        kubeReservedCgroup networkMode",
        "The image and the Kubernetes version decide the software. Use your own `image` for other.",
    );
    config.leave_out("podSecurityPolicyConfig", POD_SECURITY);
    config.leave_out(
        "cloudProviderBackoffMode enableMultipleStandardLoadBalancers tags",
        "`cloudProvider` has the cloud provider's settings that can be changed.",
    );
    model.linux.leave_out(
        "scriptroot eth0MTU runUnattendedUpgradesOnBootstrap enableUnattendedUpgrades",
        "Machines keep the settings of their image.",
    );
    model.features.leave_out("enableTelemetry", "Touchpaper sends no telemetry.");
    model.features.leave_out("enableCSERunInBackground", "A failed boot always fails the install.");
    model.features.leave_out("enableWinDSR", "Change the Windows kube-proxy afterwards.");
    model.properties.leave_out("extensionProfiles", "Use `extensions`, or your own `image`.");
}

fn addon(addon: &Field, is_generated: bool) {
    addon.allow(&["mode", "containers", "config", "pools", "data"]);
    let (name, is_enabled) = (name(addon), is_enabled(addon));
    let is_built_in = BUILT_IN.contains(&&*name) || NETWORK_POLICY.contains(&&*name);
    // Any other text in that field is not known to be free of secrets.
    let is_plain = name.len() < 40 && name.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let shown = if is_plain { format!("the add-on `{name}`") } else { "the add-on".to_owned() };
    let has_own_policy = name == "audit-policy" && addon.get("data").is_set();
    if !is_enabled {
        if BUILT_IN.contains(&&*name) && !["aad", "flannel", "kube-dns"].contains(&&*name) {
            addon.warn(format!("{shown} cannot be turned off"), "Remove the entry.");
        }
    } else if name == "pod-security-policy" && is_generated && !addon.get("data").is_set() {
        addon.warn(
            format!("{shown}, which aks-engine turned on by itself, is not carried over"),
            POD_SECURITY,
        );
    } else if name == "pod-security-policy" {
        addon.get("enabled").cannot_honour(POD_SECURITY, "false");
    } else if has_own_policy {
        addon
            .get("enabled")
            .cannot_honour("Touchpaper installs an audit policy of its own.", "false");
    } else if name == "azure-policy" {
        let advice = "Microsoft has deprecated it. Use Azure Policy's extension for Azure Arc.";
        addon.warn(format!("{shown} is not carried over"), advice);
    } else if is_built_in {
        let message = format!("the settings of {shown} are not carried over");
        addon.warn(message, "Touchpaper installs its own. Change that afterwards.");
    } else {
        addon.warn(
            format!("{shown} is not carried over"),
            "Use a cluster file's `addons`, `autoscale` or `manifests`, or Helm.",
        );
    }
}

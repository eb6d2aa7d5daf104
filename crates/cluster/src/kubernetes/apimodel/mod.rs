//! Translates aks-engine's `vlabs` apimodel into a cluster file, which is then read like any other.
//!
//! Every field is carried, translated with a warning, named in a warning as not carried, or refused.
//! One that protects something is never just warned about.

mod addons;
mod components;
mod credentials;
mod groups;
mod network;
mod notes;
mod rules;
mod stamp;

pub use self::components::{POD_IDENTITY_TAINT, is_unusable};
use self::notes::{Notes, nothing};
use super::{FORMAT, version};
use crate::input::{Field, Node, Path, UnknownKeys};
use crate::source::Import;
use crate::values::names;
use crate::{Cloud, limits};

pub const IMPORT: Import = Import { format: &FORMAT, recognises, own_path, translate };

const PROFILES: [&str; 12] = [
    "aadProfile",
    "agentPoolProfiles",
    "certificateProfile",
    "customCloudProfile",
    "extensionProfiles",
    "featureFlags",
    "linuxProfile",
    "masterProfile",
    "orchestratorProfile",
    "servicePrincipalProfile",
    "telemetryProfile",
    "windowsProfile",
];

/// The parts of an apimodel that several translations look at.
struct Model<'a> {
    root: Field<'a>,
    properties: Field<'a>,
    /// The cluster's `kubernetesConfig`.
    config: Field<'a>,
    master: Field<'a>,
    pools: Vec<Field<'a>>,
    linux: Field<'a>,
    windows: Field<'a>,
    features: Field<'a>,
    cloud: Cloud,
}

impl<'a> Model<'a> {
    fn new(root: &Field<'a>) -> Self {
        let properties = root.get("properties");
        let advice = "Describe the control plane. For pools alone, use a cluster file's `join`.";
        Self {
            cloud: stamp::cloud(root),
            root: root.clone(),
            config: properties.get("orchestratorProfile").get("kubernetesConfig"),
            master: properties.get("masterProfile").required(advice),
            pools: properties.get("agentPoolProfiles").items_up_to(limits::POOLS, "pools"),
            linux: properties.get("linuxProfile"),
            windows: properties.get("windowsProfile"),
            features: properties.get("featureFlags"),
            properties,
        }
    }

    fn has_windows(&self) -> bool {
        self.pools.iter().any(groups::is_windows)
    }

    fn is_private(&self) -> bool {
        self.config.get("privateCluster").get("enabled").is_on()
    }
}

fn recognises(root: &Node) -> bool {
    let version = root.get("apiVersion").and_then(Node::text).unwrap_or_default();
    let has_profile = |properties: &Node| PROFILES.iter().any(|key| properties.get(key).is_some());
    version.trim().eq_ignore_ascii_case("vlabs") || root.get("properties").is_some_and(has_profile)
}

/// aks-engine's own `--set` starts below `properties`.
fn own_path(path: &Path) -> Option<Path> {
    // The translation of `aadProfile` depends on the region's cloud.
    if path.is(&["region"]) {
        return Some(Path::of(&["location"]));
    }
    if path.starts_with_any(&PROFILES) {
        return Some(path.under("properties"));
    }
    path.starts_with_any(&["properties", "location", "apiVersion"]).then(|| path.clone())
}

fn translate(root: &Field) -> Node {
    let model = Model::new(root);
    root.get("apiVersion").required("Add `\"apiVersion\": \"vlabs\"`.").choice(&["vlabs"]);
    let network = network::Plan::new(&model);
    let file = Node::mapping([
        ("name", name(&model)),
        ("region", root.get("location").carry()),
        ("armEndpoint", stamp::arm_endpoint(&model)),
        ("tags", root.get("tags").carry_texts()),
        ("version", kubernetes_version(&model)),
        ("controlPlane", groups::control_plane(&model, &network)),
        ("pools", groups::pools(&model, &network)),
        ("kubeletFlags", components::cluster_kubelet_flags(&model)),
        ("api", network::api(&model)),
        ("network", network.network(&model)),
        ("podNetwork", network.pod_network(&model)),
        ("ssh", credentials::ssh(&model)),
        ("jumpbox", credentials::jumpbox(&model)),
        ("windows", credentials::windows(&model)),
        ("identity", credentials::identity(&model)),
        ("encryption", credentials::encryption(&model)),
        ("oidc", credentials::oidc(&model)),
        ("registry", credentials::registry(&model)),
        ("certificates", credentials::certificates(&model)),
        ("cloudProvider", components::cloud_provider(&model)),
    ]);
    for profile in model.pools.iter().chain([&model.master]) {
        components::account_for_rest(&model, profile);
    }
    addons::account_for(&model);
    rules::check(&model);
    root.leave_out("id type plan", "Remove it: it describes a resource of Azure's own service.");
    model.properties.leave_out("provisioningState telemetryProfile", "Remove it.");
    // As in aks-engine. An unknown key could be a protection under a wrong name.
    root.report_unread(UnknownKeys::Refuse);
    file
}

fn name(model: &Model) -> Node {
    let (own, prefix) = (model.root.get("name"), model.master.get("dnsPrefix"));
    let is_usable = own.text().is_some_and(|name| names::check_name(&name.to_lowercase()).is_ok());
    if !is_usable {
        own.not_carried("The cluster is named by `dnsPrefix`, or by `--name`.");
    }
    let field = if is_usable { own } else { prefix };
    field.translate(field.text().unwrap_or_default().to_lowercase().as_str())
}

fn kubernetes_version(model: &Model) -> Node {
    let profile = model.properties.get("orchestratorProfile");
    let kind = profile.get("orchestratorType");
    if kind.text().is_some_and(|kind| !kind.eq_ignore_ascii_case("Kubernetes")) {
        let advice = "Only Kubernetes apimodels are read. For DC/OS, write a cluster file.";
        kind.problem("is not `Kubernetes`", advice);
    }
    profile.leave_out("dcosConfig", "Remove it.");
    let (release, exact) = (profile.get("orchestratorRelease"), profile.get("orchestratorVersion"));
    let minor = |field: &Field| field.text().and_then(version::split).map(|(minor, _)| minor);
    // So that one `--set` fixes a file that has both.
    let (chosen, other) = match (minor(&release), minor(&exact)) {
        (Some(newer), Some(older)) if newer > older => (release, exact),
        _ if exact.is_set() => (exact, release),
        _ if release.is_set() => (release, exact),
        _ => return nothing(),
    };
    if minor(&other) != minor(&chosen) {
        other.not_carried("The other version in the file is used. Remove this one.");
    }
    chosen.carry()
}

//! What the machines download while they start.

use serde_json::Value;
use touchpaper_cluster::kubernetes::{Kubernetes, Node, Os, Plugin};
use touchpaper_cluster::machines::{Extension, Machine, Vnet};
use touchpaper_cluster::{Cloud, Secrets};

use super::{addons, outside, pins, runtime};
use crate::{Download, Need};

const PUBLISHER: &str = "Its publisher may have withdrawn it. Look for a newer Touchpaper.";

pub fn downloads(config: &Kubernetes, cloud: &Cloud, secrets: &Secrets) -> Vec<Download> {
    let members = config.control_plane.iter().map(|it| &it.node);
    let nodes = Vec::from_iter(members.chain(config.pools.iter().map(|pool| &pool.node)));
    let jumpbox = config.jumpbox.iter().map(|it| &it.machine);
    let machines = nodes.iter().map(|node| &node.machine).chain(jumpbox);
    let extensions = machines.flat_map(|machine| &machine.extensions);

    let mut all = Vec::from_iter(nodes.iter().flat_map(|node| programs(config, node)));
    if config.control_plane.is_some() {
        all.extend(manifests(config, &nodes));
    }
    let own = config.manifests.iter().filter_map(|it| Some((&it.name, &it.download.as_ref()?.0)));
    all.extend(own.map(|(name, url)| {
        Download::new(format!("The manifest `{name}`"), url, Need::File, "Check its `url`.")
    }));
    all.iter_mut().for_each(|it| it.url = outside::mirrored(config, &it.url));
    all.extend(registries(config, cloud));
    all.extend(extensions.flat_map(|extension| files(extension, secrets)));
    let network = &config.network;
    let has_own_dns = !network.dns_servers.is_empty()
        || matches!(network.vnet, Vnet::Existing { .. })
        || config.proxy.is_some()
        || cloud.is_stamp();
    all.into_iter().map(|download| Download { has_own_dns, ..download }).collect()
}

fn programs(config: &Kubernetes, node: &Node) -> [Download; 2] {
    let Machine { arm64, image, .. } = &node.machine;
    // An image of the user's may have them already.
    let need = if image.is_some() { Need::OptionalFile } else { Need::File };
    let (kubeadm, (what, url)) = match node.os {
        Os::Windows => (
            format!("{}/kubeadm.exe", pins::release(config.version, "windows", false)),
            ("containerd for Windows", pins::WINDOWS_CONTAINERD.to_owned()),
        ),
        Os::Ubuntu | Os::Flatcar => (
            format!("{}/kubeadm", pins::release(config.version, "linux", *arm64)),
            ("The archive of CNI plug-ins", pins::cni_plugins(*arm64)),
        ),
    };
    let advice = format!(
        "Name a patch that has been released, or pass `--set version=1.{}`.",
        config.version.minor
    );
    [
        Download::new(format!("Kubernetes {}", config.version), &kubeadm, need, &advice),
        Download::new(what, &url, need, PUBLISHER),
    ]
}

fn manifests(config: &Kubernetes, nodes: &[&Node]) -> impl Iterator<Item = Download> + use<> {
    let has =
        |label| nodes.iter().flat_map(|node| addons::device_labels(node)).any(|it| it == label);
    let all = [
        (config.pods.plugin == Plugin::Flannel, "Flannel", pins::FLANNEL),
        (addons::has_calico(config), "Calico", pins::CALICO_KINDS),
        (addons::has_calico(config), "Calico", pins::CALICO_OPERATOR),
        (has(addons::GPU_LABEL), "the GPU plug-in", pins::GPU_PLUGIN),
        (has(addons::SGX_LABEL), "the SGX plug-in", pins::SGX_PLUGIN),
    ];
    all.into_iter().filter(|(is_used, ..)| *is_used).map(|(_, name, manifest)| {
        Download::new(format!("The manifest of {name}"), manifest.url, Need::File, PUBLISHER)
    })
}

fn registries(config: &Kubernetes, cloud: &Cloud) -> Vec<Download> {
    let needed = runtime::outbound_hosts(config, cloud);
    let own = config.registry.iter().map(|it| it.server.as_str());
    let own = own.filter(|host| config.outbound_check && !needed.iter().any(|it| it == host));
    let advice = "Check `registry.server` and `registry.imageRepository`. \
        `network.outboundCheck: false` skips this check.";
    let registry =
        |host, need| Download::new("A registry", &format!("https://{host}/v2/"), need, advice);
    let needed = needed.iter().map(|host| registry(host.as_str(), Need::Host));
    needed.chain(own.map(|host| registry(host, Need::OptionalHost))).collect()
}

/// Azure's script extensions all name what they download in `fileUris`.
fn files(extension: &Extension, secrets: &Secrets) -> Vec<Download> {
    let protected = extension.protected_settings_secret.as_ref().and_then(|name| secrets.get(name));
    let protected: Value =
        protected.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    // Storage tells a stranger that a private blob does not exist.
    let signs_in =
        ["storageAccountKey", "managedIdentity"].iter().any(|key| protected.get(key).is_some());
    let need = if signs_in { Need::Host } else { Need::File };
    let what = format!("A file of the extension `{}`", extension.name);
    let lists = [&extension.settings, &protected].map(|it| it.get("fileUris")?.as_array());
    let urls = lists.into_iter().flatten().flatten().filter_map(Value::as_str);
    urls.map(|url| Download::new(&what, url, need, "Check its `fileUris`.")).collect()
}

//! How a node gets its images: containerd's settings, and the registries that it must reach.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use touchpaper_cluster::kubernetes::{Kubernetes, Node, Plugin, Registry, secret};
use touchpaper_cluster::{Cloud, Failure};

use super::{Boot, addons, outside, pins};

const KUBERNETES_REGISTRY: &str = "registry.k8s.io";
const CRI: &str = r#"plugins."io.containerd.grpc.v1.cri""#;

/// A Linux node's. It holds the mirror's login.
pub(super) fn containerd_config(boot: &Boot, node: &Node) -> Result<String, Failure> {
    let runtime = |name: &str| {
        format!(
            "[{CRI}.containerd.runtimes.{name}]\nruntime_type = \"io.containerd.runc.v2\"\n\
             [{CRI}.containerd.runtimes.{name}.options]\nSystemdCgroup = true\n"
        )
    };
    let login = login(boot)?.map(|(_, login)| login).unwrap_or_default();
    // Otherwise a power cut leaves an image that counts as pulled, with empty files.
    let mut config = common_config(boot.config, "", "image_pull_with_sync_fs = true\n", &login)?;
    config += &hosts_table(boot, outside::HOSTS_FOLDER);
    config += &runtime("runc");
    if addons::has_gpu_driver(node) {
        config += &runtime("nvidia");
        config += "BinaryName = \"/usr/bin/nvidia-container-runtime\"\n";
        config += &format!("[{CRI}.containerd]\ndefault_runtime_name = \"nvidia\"\n");
    }
    Ok(config)
}

/// It holds no secret: the node's script fills in the empty `auth`.
pub(super) fn windows_containerd_config(boot: &Boot) -> Result<String, Failure> {
    Ok(common_config(boot.config, "C:", "", "")?
        + &hosts_table(boot, outside::WINDOWS_HOSTS_FOLDER))
}

fn hosts_table(boot: &Boot, folder: &str) -> String {
    match outside::image_mirrors(boot.config, &boot.wiring.cloud).is_empty() {
        true => String::new(),
        false => format!("[{CRI}.registry]\nconfig_path = \"{folder}\"\n"),
    }
}

/// Version 2 of the format, which containerd 1.7 and 2 both read. `keys` are for the CRI's table.
fn common_config(
    config: &Kubernetes,
    drive: &str,
    keys: &str,
    login: &str,
) -> Result<String, Failure> {
    let repository = mirror(config).unwrap_or(KUBERNETES_REGISTRY);
    // A JSON string is also a TOML string.
    let pause = json!(format!("{repository}/pause:{}", pins::pause(config.version)?));
    // Debian's containerd and Windows' look for CNI plugins elsewhere unless they are told.
    let mut text = format!(
        "version = 2\n[{CRI}]\nsandbox_image = {pause}\n{keys}\
         [{CRI}.cni]\nbin_dir = \"{drive}/opt/cni/bin\"\nconf_dir = \"{drive}/etc/cni/net.d\"\n"
    );
    // kubeadm's images and the pause image are pulled without the kubelet's credentials.
    // update.sh finds this table by its name, and takes it to be two lines long.
    let is_mirror = |it: &Registry| {
        let mut hosts = config.mirrors.images.values().map(|mirror| outside::host_of(mirror));
        it.image_repository.is_some() || hosts.any(|host| host == it.server)
    };
    let needs_login = |it: &&Registry| is_mirror(it) && it.username.is_some();
    if let Some(Registry { server, .. }) = config.registry.as_ref().filter(needs_login) {
        text += &format!("[{CRI}.registry.configs.{}.auth]\nauth = \"{login}\"\n", json!(server));
    }
    Ok(text)
}

/// The kubelet's `config.json`, if the private registry needs one.
pub(super) fn credentials(boot: &Boot) -> Result<Option<String>, Failure> {
    let Some((server, login)) = login(boot)? else { return Ok(None) };
    Ok(Some(json!({ "auths": { server: { "auth": login } } }).to_string()))
}

/// The registries that a node cannot become ready without. None when the check is off.
pub(super) fn outbound_hosts(config: &Kubernetes, cloud: &Cloud) -> Vec<String> {
    if !config.outbound_check {
        return Vec::new();
    }
    let kubernetes = mirror(config).and_then(|it| it.split('/').next());
    let mut hosts = vec![kubernetes.unwrap_or(KUBERNETES_REGISTRY)];
    // What another's cluster runs on its nodes is not known.
    if config.control_plane.is_some() {
        hosts.push("mcr.microsoft.com");
        hosts.extend((config.pods.plugin == Plugin::Flannel).then_some("ghcr.io"));
        hosts.extend(addons::has_calico(config).then_some("quay.io"));
        // The mirror is only for kubeadm's own images.
        let is_needed = addons::has_policy_agent(config) && kubernetes.is_some();
        hosts.extend(is_needed.then_some(KUBERNETES_REGISTRY));
    }
    let (mirrors, mut reached) = (outside::image_mirrors(config, cloud), Vec::new());
    for host in hosts.into_iter().map(|it| mirrors.get(it).map_or(it, |it| outside::host_of(it))) {
        if !reached.iter().any(|known| known == host) {
            reached.push(host.to_owned());
        }
    }
    reached
}

fn mirror(config: &Kubernetes) -> Option<&str> {
    config.registry.as_ref()?.image_repository.as_deref()
}

fn login<'a>(boot: &Boot<'a>) -> Result<Option<(&'a str, String)>, Failure> {
    let Some(registry) = &boot.config.registry else { return Ok(None) };
    let Some(user) = &registry.username else { return Ok(None) };
    let password = boot.secret(secret::REGISTRY_PASSWORD)?;
    Ok(Some((&registry.server, BASE64_STANDARD.encode(format!("{user}:{password}")))))
}

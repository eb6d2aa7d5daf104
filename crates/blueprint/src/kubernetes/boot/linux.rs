//! The files of an Ubuntu or Flatcar machine.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use touchpaper_cluster::kubernetes::{Jumpbox, Node, Os, Plugin};
use touchpaper_cluster::{Ability, Failure};

use super::{
    Boot, Extension, Member, addons, cloud_provider, kubeadm, outside, pins, runtime, with_files,
    within_limit, yaml,
};
use crate::cloud_init::{File, cloud_config};

const SCRIPT_MAX_BYTES: usize = 256 * 1024;
const COMMON: &str = include_str!("linux/common.sh");
const SYSTEM: &str = include_str!("linux/system.sh");
const PROVISION: &str = include_str!("linux/provision.sh");

pub(super) fn custom_data(boot: &Boot, member: Member, node: &Node) -> String {
    let mut files = vec![settings(boot, member, node)];
    files.extend(system_files(boot, node));
    files.extend(units(boot, member, node));
    files.extend(outside::public_files(boot));
    files.extend([
        script("common", COMMON),
        script("system", SYSTEM),
        script("network", include_str!("linux/network.sh")),
        // Last, because the extension takes it as the sign that the others are there.
        script("provision", PROVISION),
    ]);
    if node.os == Os::Flatcar { ignition(&files) } else { cloud_config(&files, &[]) }
}

pub(super) fn extension(boot: &Boot, member: Member, node: &Node) -> Result<Extension, Failure> {
    match member {
        Member::ControlPlane => {
            let prepare = script("prepare", include_str!("linux/prepare.sh"));
            custom_script(boot, &[vec![prepare], outside::private_files(boot)?].concat())
        }
        Member::Pool(_) => {
            let files = [vec![own("start", "join\n")], joining(boot, member, node)?].concat();
            custom_script(boot, &files)
        }
    }
}

/// What any machine needs to join, beyond its custom data.
pub(super) fn joining(boot: &Boot, member: Member, node: &Node) -> Result<Vec<File>, Failure> {
    let mut files = vec![
        own("join.yaml", yaml(&[kubeadm::join(boot, member, kubeadm::token(boot)?)?])),
        File::private("/etc/containerd/config.toml", runtime::containerd_config(boot, node)?),
        script("cluster", include_str!("linux/cluster.sh")),
        script("etcd", include_str!("linux/etcd.sh")),
    ];
    files.extend(outside::private_files(boot)?);
    let logins = runtime::credentials(boot)?;
    files.extend(logins.map(|text| staged(File::private("/var/lib/kubelet/config.json", text))));
    Ok(files)
}

/// Custom data cannot change, so a command brings today's copy of each of these.
pub(super) fn common() -> File {
    script("common", COMMON)
}

pub(super) fn system() -> File {
    script("system", SYSTEM)
}

pub(super) fn provision() -> File {
    script("provision", PROVISION)
}

pub(super) fn own(name: &str, text: impl Into<String>) -> File {
    File::private(format!("/etc/touchpaper/{name}"), text)
}

/// The script copies it into place before each attempt, because `kubeadm reset` removes it.
pub(super) fn staged(file: File) -> File {
    own(&format!("root{}", file.path), file.contents)
}

/// Installs kubectl and the kubeconfig. The jumpbox needs no custom data.
pub fn jumpbox_script(
    boot: &Boot,
    jumpbox: &Jumpbox,
    kubeconfig: &str,
) -> Result<Extension, Failure> {
    let release = pins::release(boot.config.version, "linux", jumpbox.machine.arm64);
    let settings = [("user", jumpbox.user.clone()), ("release", release)];
    let files = vec![
        settings_file(settings.into_iter().chain(outside::settings(boot))),
        File::private("/etc/touchpaper/kubeconfig", kubeconfig),
        script("common", COMMON),
        script("provision", include_str!("linux/jumpbox.sh")),
    ];
    custom_script(boot, &[files, outside::private_files(boot)?].concat())
}

/// A script that unpacks the files which follow it.
pub(super) fn unpacking(script: &str, files: &[File]) -> String {
    with_files(&script.replacen("# @unpack", include_str!("linux/unpack.sh"), 1), files)
}

fn custom_script(boot: &Boot, files: &[File]) -> Result<Extension, Failure> {
    let script = BASE64_STANDARD.encode(unpacking(include_str!("linux/extension.sh"), files));
    Ok(Extension {
        publisher: "Microsoft.Azure.Extensions",
        kind: "CustomScript",
        version: if boot.wiring.cloud.has(Ability::NewerExtensions) { "2.1" } else { "2.0" },
        protected_settings: json!({ "script": within_limit("script", script, SCRIPT_MAX_BYTES)? }),
    })
}

pub(super) fn script(name: &str, text: &str) -> File {
    File::program(format!("/opt/touchpaper/{name}.sh"), text)
}

pub(super) fn settings(boot: &Boot, member: Member, node: &Node) -> File {
    let config = boot.config;
    let control_plane = matches!(member, Member::ControlPlane);
    let mut settings = vec![
        ("os", if node.os == Os::Flatcar { "flatcar" } else { "ubuntu" }.into()),
        ("version", format!("v{}", config.version)),
        ("release", pins::release(config.version, "linux", node.machine.arm64)),
        ("cni-plugins", pins::cni_plugins(node.machine.arm64)),
        ("control-plane", control_plane.to_string()),
        ("azure-cni", (config.pods.plugin == Plugin::Azure).to_string()),
        ("gpu", addons::has_gpu_driver(node).to_string()),
        ("auditd", node.auditd.to_string()),
    ];
    settings.extend(control_plane.then(|| ("api-address", boot.wiring.api_address.to_string())));
    let hosts = runtime::outbound_hosts(config, &boot.wiring.cloud);
    settings.extend(hosts.into_iter().map(|host| ("outbound", host)));
    settings.extend(outside::settings(boot));
    let has_metadata = boot.wiring.cloud.has(Ability::InstanceMetadata);
    settings.extend((!has_metadata).then(|| ("no-metadata", "true".to_owned())));
    // Each is named after the program that it brings.
    let packages = ["containerd", "iptables"].into_iter().chain(node.auditd.then_some("auditd"));
    settings.extend(packages.map(|package| ("package", package.into())));
    settings_file(settings)
}

fn settings_file<'a>(settings: impl IntoIterator<Item = (&'a str, String)>) -> File {
    let lines = settings.into_iter().map(|(name, value)| format!("{name}={value}\n"));
    File::plain("/etc/touchpaper/settings", lines.collect::<String>())
}

fn system_files(boot: &Boot, node: &Node) -> Vec<File> {
    let config = boot.config;
    let mut modules = String::from("overlay\nbr_netfilter\n");
    if config.pods.proxy_mode == "ipvs" {
        modules += "ip_vs\nip_vs_rr\nip_vs_wrr\nip_vs_sh\nnf_conntrack\n";
    }
    let mut sysctls = kubeadm::flags([
        ("net.ipv4.ip_forward", "1"),
        ("net.bridge.bridge-nf-call-iptables", "1"),
        ("net.bridge.bridge-nf-call-ip6tables", "1"),
    ]);
    if config.network.dual_stack {
        let forwarding = ["net.ipv6.conf.all.forwarding", "net.ipv6.conf.default.forwarding"];
        sysctls.extend(kubeadm::flags(forwarding.map(|key| (key, "1"))));
    }
    // With this flag, a kubelet that would have to change one of these does not start.
    if node.kubelet_flags.contains_key("protect-kernel-defaults") {
        sysctls.extend(kubeadm::flags([
            ("vm.overcommit_memory", "1"),
            ("vm.panic_on_oom", "0"),
            ("kernel.panic", "10"),
            ("kernel.panic_on_oops", "1"),
            ("kernel.keys.root_maxkeys", "1000000"),
            ("kernel.keys.root_maxbytes", "25000000"),
        ]));
    }
    sysctls.extend(node.sysctls.clone());
    let sysctls: String = sysctls.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();

    let mut files = vec![
        File::plain("/etc/modules-load.d/touchpaper.conf", modules),
        File::plain("/etc/sysctl.d/99-touchpaper.conf", sysctls),
        File::plain("/etc/profile.d/touchpaper.sh", "export PATH=\"/opt/bin:$PATH\"\n"),
    ];
    if let Some(domain) = &config.search_domain {
        let text = format!("[Resolve]\nDomains={domain}\n");
        files.push(File::plain("/etc/systemd/resolved.conf.d/touchpaper.conf", text));
    }
    if node.auditd {
        let rules = include_str!("linux/audit.rules");
        files.push(File::private("/etc/audit/rules.d/touchpaper.rules", rules));
    }
    if config.pods.plugin == Plugin::Azure && node.os == Os::Ubuntu {
        let text = "datasource: {Azure: {apply_network_config_for_secondary_ips: false}}\n";
        files.push(File::plain("/etc/cloud/cloud.cfg.d/99-touchpaper.cfg", text));
    }
    files
}

/// It ends with the kubelet's command. All of a pool's machines have the same text, and systemd
/// puts each one's host name, which is also its name in Azure, in place of `%H`.
fn kubelet_drop_in(boot: &Boot) -> String {
    let text = include_str!("linux/kubelet.conf");
    if cloud_provider::has_node_manager(boot) {
        return text.to_owned();
    }
    let (subscription, group) = (&boot.wiring.subscription_id, boot.wiring.group.to_lowercase());
    let id = format!(
        "/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Compute/virtualMachines/%H"
    );
    format!("{} \\\n    --provider-id=azure://{id}\n", text.trim_end())
}

fn units(boot: &Boot, member: Member, node: &Node) -> Vec<File> {
    let unit = |name: &str, text: &str| File::plain(format!("/etc/systemd/system/{name}"), text);
    let mut units = vec![
        unit("kubelet.service", include_str!("linux/kubelet.service")),
        unit("kubelet.service.d/10-kubeadm.conf", &kubelet_drop_in(boot)),
        unit("touchpaper-network.service", include_str!("linux/network.service")),
    ];
    if matches!(member, Member::ControlPlane) {
        units.push(unit("var-lib-etcddisk.mount", include_str!("linux/etcd.mount")));
    }
    if node.os == Os::Flatcar {
        let text = include_str!("linux/containerd.conf");
        units.push(unit("containerd.service.d/touchpaper.conf", text));
    }
    units
}

fn ignition(files: &[File]) -> String {
    let entry = |file: &File| {
        let contents = json!({ "source": format!("data:;base64,{}", file.base64()) });
        json!({ "path": file.path, "mode": file.mode, "overwrite": true, "contents": contents })
    };
    let config = json!({
        "ignition": { "version": "3.3.0" },
        "storage": { "files": files.iter().map(entry).collect::<Value>() },
        // It would restart every node for an update, without draining any.
        "systemd": { "units": [{ "name": "locksmithd.service", "mask": true }] },
    });
    config.to_string()
}

//! The files of a Windows machine. Its script extension takes a command and no script, so custom
//! data is the script, and the few secrets that a worker needs are the command's argument.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use touchpaper_cluster::Failure;
use touchpaper_cluster::kubernetes::{Node, Pool, Taint, secret};

use super::{Boot, Extension, Member, kubeadm, outside, pins, runtime, with_files, within_limit};
use crate::cloud_init::File;

const COMMAND: &str = "copy /b /y C:\\AzureData\\CustomData.bin C:\\AzureData\\provision.ps1 && \
    powershell.exe -NoProfile -ExecutionPolicy Bypass -File C:\\AzureData\\provision.ps1";
/// cmd.exe's limit, less room for its own name.
const COMMAND_MAX_BYTES: usize = 8100;

pub(super) fn custom_data(boot: &Boot, pool: &Pool) -> Result<String, Failure> {
    let config = boot.config;
    let trusted = boot.secrets.get(secret::TRUST_BUNDLE);
    // A private authority seldom has a list of revocations, and a closed network cannot fetch one.
    let is_open =
        config.proxy.is_none() && trusted.is_none() && config.mirrors == Default::default();
    let settings = json!({
        "checksRevocation": is_open,
        "version": format!("v{}", config.version),
        "release": outside::mirrored(config, &pins::release(config.version, "windows", false)),
        "containerd": outside::mirrored(config, pins::WINDOWS_CONTAINERD),
        "outbound": runtime::outbound_hosts(config, &boot.wiring.cloud),
        "searchDomain": config.search_domain,
        "kubeletFlags": kubelet_flags(boot, &pool.node)?,
    });
    let join = kubeadm::join(boot, Member::Pool(pool), "")?;
    let mut files = vec![
        File::plain("C:/k/settings.json", settings.to_string()),
        File::plain("C:/k/join.json", join.to_string()),
        File::plain("C:/k/containerd.toml", runtime::windows_containerd_config(boot)?),
        File::plain("C:/k/kube-proxy.ps1", include_str!("windows/kube-proxy.ps1")),
    ];
    files.extend(outside::hosts_files(boot, outside::WINDOWS_HOSTS_FOLDER));
    // Certificates are public, and too long for the command.
    files.extend(trusted.map(|pem| File::plain("C:/k/trust.pem", pem)));
    Ok(with_files(include_str!("windows/provision.ps1"), &files))
}

pub(super) fn extension(boot: &Boot) -> Result<Extension, Failure> {
    let proxy =
        outside::proxy_variables(boot)?.into_iter().map(|(name, value)| format!("{name}={value}"));
    let secrets = json!({
        "token": kubeadm::token(boot)?,
        "registry": runtime::credentials(boot)?,
        "proxy": Vec::from_iter(proxy),
    });
    let command = format!("{COMMAND} {}", BASE64_STANDARD.encode(secrets.to_string()));
    let command = within_limit("command", command, COMMAND_MAX_BYTES)?;
    Ok(Extension {
        publisher: "Microsoft.Compute",
        kind: "CustomScriptExtension",
        version: "1.10",
        protected_settings: json!({ "commandToExecute": command }),
    })
}

/// A Windows service cannot read the flags that kubeadm writes, so it is given all of them.
fn kubelet_flags(boot: &Boot, node: &Node) -> Result<Vec<String>, Failure> {
    let mut flags = kubeadm::flags([
        ("windows-service", "true"),
        ("config", "C:/var/lib/kubelet/config.yaml"),
        ("cert-dir", "C:/var/lib/kubelet/pki"),
        ("kubeconfig", "C:/etc/kubernetes/kubelet.conf"),
        ("bootstrap-kubeconfig", "C:/etc/kubernetes/bootstrap-kubelet.conf"),
        ("container-runtime-endpoint", "npipe:////./pipe/containerd-containerd"),
        // The cluster's kubelet configuration has these for Linux.
        ("cgroups-per-qos", "false"),
        ("enforce-node-allocatable", ""),
        ("resolv-conf", ""),
    ]);
    let taint = |Taint { key, value, effect }: &Taint| format!("{key}={value}:{effect}");
    if !node.taints.is_empty() {
        let taints: Vec<_> = node.taints.iter().map(taint).collect();
        flags.insert("register-with-taints".into(), taints.join(","));
    }
    flags.extend(kubeadm::kubelet_flags(boot, node)?);
    Ok(flags.iter().map(|(name, value)| format!("--{name}={value}")).collect())
}

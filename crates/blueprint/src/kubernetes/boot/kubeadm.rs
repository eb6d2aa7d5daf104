//! kubeadm's configuration documents.

use serde_json::{Value, json};
use touchpaper_cluster::Failure;
use touchpaper_cluster::kubernetes::{Flags, Node, Oidc, Os, Taint, secret};
use touchpaper_cluster::machines::Ranges;

use super::{Boot, Member, addons, api_host, audit, cloud_provider, encryption, pki};

const API_VERSION: &str = "kubeadm.k8s.io/v1beta4";
/// The usual place is under `/usr`, which is read-only on Flatcar.
const VOLUME_PLUGINS: &str = "/opt/libexec/kubernetes/kubelet-plugins/volume/exec/";

pub(super) fn init(boot: &Boot) -> Result<Vec<Value>, Failure> {
    let init = json!({
        "apiVersion": API_VERSION,
        "kind": "InitConfiguration",
        "bootstrapTokens": [{ "token": token(boot)?, "ttl": "24h0m0s" }],
        "nodeRegistration": registration(boot, Member::ControlPlane)?,
        "timeouts": { "controlPlaneComponentHealthCheck": "10m0s" },
    });
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "systemd",
        "volumePluginDir": VOLUME_PLUGINS,
    });
    let proxy = json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "mode": boot.config.pods.proxy_mode,
    });
    Ok(vec![init, cluster(boot)?, kubelet, proxy])
}

pub(super) fn cluster(boot: &Boot) -> Result<Value, Failure> {
    let Boot { config, wiring, .. } = boot;
    let control_plane = boot.control_plane()?;

    let mut names = vec![api_host(boot.name)];
    for name in wiring.api_names.iter().chain(&config.api.extra_names) {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    let mut api_server = config.oidc.as_ref().map(oidc_flags).unwrap_or_default();
    api_server.extend(encryption::api_server_flags(&config.encryption));
    api_server.extend(audit::api_server_flags());
    let volumes =
        [audit::api_server_volumes(), encryption::api_server_volumes(&config.encryption)].concat();
    let mut theirs = control_plane.api_server_flags.clone();
    // Their list replaces kubeadm's, without which any kubelet may change every node and pod.
    let plugins = theirs.get_mut("enable-admission-plugins");
    if let Some(plugins) = plugins.filter(|it| !it.contains("NodeRestriction")) {
        *plugins = format!("NodeRestriction,{plugins}").trim_end_matches(',').to_owned();
    }
    let mut controllers =
        flags([("cloud-provider", "external"), ("flex-volume-plugin-dir", VOLUME_PLUGINS)]);
    if let Some(range) = config.pods.pods.and_then(|pods| pods.v6) {
        // The usual /64 for each node fits only some ranges: at most 16 bits may number the nodes.
        let prefix = range.prefix_len();
        let size = 64.clamp(prefix + 8, prefix + 16);
        controllers.insert("node-cidr-mask-size-ipv6".into(), size.to_string());
    }

    let mut cluster = json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterConfiguration",
        "clusterName": boot.name,
        "kubernetesVersion": format!("v{}", config.version),
        "controlPlaneEndpoint": endpoint(boot),
        "networking": { "serviceSubnet": listed(config.pods.services) },
        "apiServer": {
            "certSANs": names,
            "extraArgs": arguments(api_server, &theirs),
            "extraVolumes": volumes,
        },
        "controllerManager": {
            "extraArgs": arguments(controllers, &control_plane.controller_manager_flags),
        },
        "scheduler": { "extraArgs": arguments(Flags::new(), &control_plane.scheduler_flags) },
        "etcd": { "local": {
            "dataDir": "/var/lib/etcddisk/etcd",
            "extraArgs": arguments(Flags::new(), &control_plane.etcd_flags),
        }},
    });
    if let Some(pods) = config.pods.pods {
        cluster["networking"]["podSubnet"] = listed(pods).into();
    }
    // CoreDNS must serve the domain that the kubelets tell pods to search.
    if let Some(domain) = control_plane.node.kubelet_flags.get("cluster-domain") {
        cluster["networking"]["dnsDomain"] = json!(domain);
    }
    if let Some(mirror) = config.registry.as_ref().and_then(|it| it.image_repository.as_deref()) {
        cluster["imageRepository"] = mirror.into();
    }
    Ok(cluster)
}

pub(super) fn join(boot: &Boot, member: Member, token: &str) -> Result<Value, Failure> {
    let hashes = match &boot.config.join {
        Some(join) => join.ca_hashes.clone(),
        None => vec![pki::ca_hash(boot.secrets)?],
    };
    let mut join = json!({
        "apiVersion": API_VERSION,
        "kind": "JoinConfiguration",
        "discovery": { "bootstrapToken": {
            "apiServerEndpoint": endpoint(boot),
            "token": token,
            "caCertHashes": hashes,
        }},
        "nodeRegistration": registration(boot, member)?,
        "timeouts": { "discovery": "15m0s", "controlPlaneComponentHealthCheck": "10m0s" },
    });
    if matches!(member, Member::ControlPlane) {
        join["controlPlane"] = json!({ "localAPIEndpoint": { "bindPort": 6443 } });
    }
    Ok(join)
}

pub(super) fn token<'a>(boot: &Boot<'a>) -> Result<&'a str, Failure> {
    boot.secret(if boot.config.join.is_some() { secret::JOIN_TOKEN } else { pki::TOKEN })
}

fn endpoint(boot: &Boot) -> String {
    match &boot.config.join {
        Some(join) => join.endpoint.clone(),
        None => format!("{}:6443", boot.wiring.api_address),
    }
}

/// It has no name, so kubeadm takes the computer's, in lower case, as the cloud provider expects.
fn registration(boot: &Boot, member: Member) -> Result<Value, Failure> {
    let node = boot.node(member)?;
    let socket = match node.os {
        Os::Windows => "npipe:////./pipe/containerd-containerd",
        Os::Ubuntu | Os::Flatcar => "unix:///var/run/containerd/containerd.sock",
    };
    let mut taints = node.taints.clone();
    let reserved = Taint {
        key: "node-role.kubernetes.io/control-plane".into(),
        value: String::new(),
        effect: "NoSchedule".into(),
    };
    // With no Linux pool, the control plane is the only place for ordinary pods.
    let has_workers = boot.config.pools.iter().any(|pool| pool.node.os != Os::Windows);
    if matches!(member, Member::ControlPlane) {
        // A node has one taint for each key and effect, and CoreDNS tolerates only the empty value.
        let own =
            taints.iter_mut().find(|it| (&it.key, &it.effect) == (&reserved.key, &reserved.effect));
        match own {
            Some(own) => *own = reserved,
            None => taints.extend(has_workers.then_some(reserved)),
        }
    }
    Ok(json!({
        "criSocket": socket,
        "taints": taints,
        "kubeletExtraArgs": arguments(kubelet_flags(boot, node)?, &Flags::new()),
    }))
}

pub(super) fn kubelet_flags(boot: &Boot, node: &Node) -> Result<Flags, Failure> {
    let mut all = flags([("max-pods", &*node.max_pods.to_string())]);
    let mut labels = Vec::from_iter(addons::device_labels(node).map(|key| format!("{key}=true")));
    if cloud_provider::has_node_manager(boot) {
        // The node then takes no pods until the node manager has described it.
        all.insert("cloud-provider".into(), "external".into());
    } else {
        labels.push(format!("node.kubernetes.io/instance-type={}", node.machine.size));
        labels.push(format!("topology.kubernetes.io/region={}", boot.wiring.region));
    }
    all.extend(node.kubelet_flags.clone());

    labels.extend(node.labels.iter().map(|(key, value)| format!("{key}={value}")));
    labels.extend(all.remove("node-labels"));
    if !labels.is_empty() {
        all.insert("node-labels".into(), labels.join(","));
    }

    // kubeadm joins the flags with spaces and quotes nothing.
    let splits = |it: char| it.is_whitespace() || "\"'\\".contains(it);
    match all.iter().find(|(_, value)| value.contains(splits)) {
        None => Ok(all),
        Some((name, _)) => Err(Failure::new(
            "UnusableKubeletFlag",
            format!("The kubelet flag {name} has a space, a quote or a backslash in its value."),
            "Remove it: kubeadm cannot pass those characters to the kubelet.",
        )),
    }
}

fn oidc_flags(oidc: &Oidc) -> Flags {
    let usual_groups = (!oidc.admin_groups.is_empty()).then_some("groups");
    let claims = [
        ("oidc-username-claim", oidc.username_claim.as_deref()),
        ("oidc-groups-claim", oidc.groups_claim.as_deref().or(usual_groups)),
    ];
    let issuer = [("oidc-issuer-url", &*oidc.issuer_url), ("oidc-client-id", &oidc.client_id)];
    flags(claims.into_iter().filter_map(|(name, claim)| Some((name, claim?))).chain(issuer))
}

pub(super) fn flags<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Flags {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// The user's flags replace ours.
fn arguments(mut ours: Flags, theirs: &Flags) -> Value {
    ours.extend(theirs.clone());
    ours.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect()
}

fn listed(ranges: Ranges) -> String {
    ranges.all().map(|range| range.to_string()).collect::<Vec<_>>().join(",")
}

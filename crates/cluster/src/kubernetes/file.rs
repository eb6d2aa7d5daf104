//! The top level of a Kubernetes cluster file.

use super::{
    Addons, Kubernetes, Os, abilities, access, autoscale, cloud_provider, extras, groups, outside,
    pods, room, stored, trust, version,
};
use crate::envelope::Envelope;
use crate::input::Field;
use crate::machines::{Found, read_network, read_ssh};
use crate::source::Format;
use crate::values::{cloud, names};
use crate::{Cloud, CloudName, Cluster, Distribution, Secrets};

pub const FORMAT: Format = Format {
    distribution: "kubernetes",
    keys: &[
        "cloud",
        "armEndpoint",
        "version",
        "controlPlane",
        "join",
        "pools",
        "kubeletFlags",
        "api",
        "network",
        "podNetwork",
        "ssh",
        "jumpbox",
        "windows",
        "identity",
        "encryption",
        "oidc",
        "registry",
        "proxy",
        "trustBundle",
        "mirrors",
        "certificates",
        "cloudProvider",
        "addons",
        "manifests",
        "backup",
    ],
    wrapped: None,
    read,
};

/// What only the owner of a control plane decides.
const NOT_WITH_JOIN: [&str; 11] = [
    "controlPlane",
    "api",
    "jumpbox",
    "identity",
    "encryption",
    "oidc",
    "certificates",
    "cloudProvider",
    "addons",
    "manifests",
    "backup",
];

fn read(envelope: Envelope, file: &Field, _: &Field) -> (Cluster, Secrets) {
    let name = file.get("name").required("Name the cluster, or pass `--name`.");
    let name = name.spelt(|name| names::check_name(name).map(|()| name.to_owned()));
    let (region, cloud) = location(file);
    let mut found = Found::new(&envelope);
    let mut cluster = kubernetes(file, &mut found);
    stored::restore(file, &mut cluster);
    for (field, pool) in file.get("pools").items().iter().zip(&cluster.pools) {
        autoscale::check(&field.get("autoscale"), pool, &cluster.identity, envelope.tags.len());
    }
    let cluster = Kubernetes { existing_resources: found.ids.into_iter().collect(), ..cluster };
    let distribution = Distribution::Kubernetes(Box::new(cluster));
    (envelope.into_cluster(name.unwrap_or_default(), cloud, region, distribution), found.secrets)
}

fn location(file: &Field) -> (String, Cloud) {
    let field = file.get("region").required("Name a region, or pass `--region`.");
    let region = field.spelt(names::region).unwrap_or_default();
    let home = CloudName::of_region(&region).unwrap_or_default();
    let cloud = cloud::read(&file.get("cloud"), &file.get("armEndpoint"), home);
    let cloud = cloud.unwrap_or(Cloud::of(home));
    if cloud.name != home && !cloud.is_stamp() && !region.is_empty() {
        let message = format!("is not a region of {cloud}");
        field.problem(message, "Remove `cloud`, which follows from the region.");
    }
    (region, cloud)
}

fn kubernetes(file: &Field, found: &mut Found) -> Kubernetes {
    let network_field = file.get("network");
    let joins = file.get("join").has_content();
    let network = read_network(&network_field, joins);
    let has_windows = groups::has_windows(file);
    let pod_network = pods::read(&file.get("podNetwork"), &network, has_windows, joins);
    let shared = groups::Shared::read(file, &network, &pod_network, joins);
    let ssh = read_ssh(&file.get("ssh"));
    let identity = trust::identity(&file.get("identity"), found);
    let cluster = Kubernetes {
        version: version::read(&file.get("version")),
        control_plane: Some(groups::control_plane(&file.get("controlPlane"), &shared, found))
            .filter(|_| !joins),
        join: trust::join(&file.get("join"), &mut found.secrets),
        pools: groups::pools(&file.get("pools"), &shared, found),
        api: access::api(&file.get("api"), &network),
        search_domain: network_field.get("searchDomain").spelt(names::domain),
        outbound_check: network_field.get("outboundCheck").flag().unwrap_or(true),
        jumpbox: access::jumpbox(&file.get("jumpbox"), &ssh, found),
        windows: access::windows(&file.get("windows"), has_windows, &mut found.secrets),
        encryption: trust::encryption(
            &file.get("encryption"),
            &identity,
            joins,
            &mut found.secrets,
        ),
        oidc: access::oidc(&file.get("oidc")),
        registry: trust::registry(&file.get("registry"), &mut found.secrets),
        supplied_ca: trust::supplied_ca(&file.get("certificates"), &mut found.secrets),
        cloud_provider: cloud_provider::read(&file.get("cloudProvider")),
        existing_resources: Vec::new(),
        addons: if joins { Addons::default() } else { extras::addons(&file.get("addons")) },
        manifests: extras::manifests(&file.get("manifests"), &mut found.secrets),
        backup: extras::backups(&file.get("backup")),
        proxy: outside::proxy(&file.get("proxy"), &mut found.secrets),
        mirrors: outside::mirrors(&file.get("mirrors")),
        network,
        pods: pod_network,
        ssh,
        identity,
    };
    outside::trust_bundle(&file.get("trustBundle"), &mut found.secrets);
    outside::check(file, &cluster);
    abilities::check(file, &cluster);
    pods::check_ranges(file, &cluster);
    room::check(file, &cluster);
    check_sign_in(file, &cluster);
    if joins {
        check_join(file, &cluster);
    } else if cluster.pools.iter().all(|pool| pool.node.os == Os::Windows) {
        let advice = "Add one if you need a Service of type LoadBalancer: the control plane is never its backend.";
        file.get("pools").warn("has no Linux pool, so Linux pods run on the control plane", advice);
    }
    cluster
}

fn check_sign_in(file: &Field, cluster: &Kubernetes) {
    let mut flags = cluster.control_plane.iter().flat_map(|own| own.api_server_flags.keys());
    let repeats = ["oidc-issuer-url", "oidc-client-id", "oidc-username-claim", "oidc-groups-claim"];
    if cluster.oidc.is_some() && flags.any(|flag| repeats.contains(&flag.as_str())) {
        let field = file.get("controlPlane").get("apiServerFlags");
        field.problem("repeats what `oidc` sets", "Keep one of the two.");
    }
}

fn check_join(file: &Field, cluster: &Kubernetes) {
    for field in NOT_WITH_JOIN.map(|key| file.get(key)).iter().filter(|field| field.has_content()) {
        field.problem("cannot be used with `join`", "Remove it: that control plane decides this.");
    }
    for pool in file.get("pools").items() {
        for field in
            ["autoscale", "autoRepair"].map(|key| pool.get(key)).iter().filter(|it| it.is_set())
        {
            field.problem(
                "cannot be used with `join`",
                "Remove it: that control plane decides this.",
            );
        }
    }
    file.get("pools").required("List the pools that join.");
    file.get("version").required("Give the version of the control plane that they join.");
    let advice = "Name the control plane's network, or one that is peered with it.";
    file.get("network").get("existing").required(advice);
    if cluster.pools.iter().any(|pool| pool.node.os == Os::Windows) {
        let advice = "Check that the cluster runs Calico and kube-proxy for Windows, and keeps their pods from Azure's WireServer.";
        file.get("join").warn("does not install add-ons for Windows pools", advice);
    }
}

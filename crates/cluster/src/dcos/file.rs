//! A DC/OS cluster file: the variables, and the envelope around them.

use serde_json::Value as Json;

use super::variables::{self, named};
use super::{Dcos, Exhibitor, hosts, release, rules, settings};
use crate::envelope::Envelope;
use crate::input::{Field, Node, UnknownKeys};
use crate::source::{Format, Wrapped};
use crate::values::{names, tags};
use crate::{Cluster, Distribution, Failure, Secrets};

pub const FORMAT: Format = Format {
    distribution: "dcos",
    keys: &["sshKey"],
    wrapped: Some(Wrapped {
        key: "tfvars",
        shared: &[("name", &["cluster_name"]), ("region", &["azure_region"])],
        recognises: has_variables,
    }),
    read,
};

pub const BALANCED: &str = "master_http_loadbalancer";

fn has_variables(root: &Node) -> bool {
    let signs = ["dcos_", "num_of_", "num_masters", "azure_", "admin_", "cluster_name", "location"];
    let is_sign = |key: &str| signs.iter().any(|sign| key.to_ascii_lowercase().starts_with(sign));
    root.entries().iter().any(|(key, _)| is_sign(key))
}

fn read(mut envelope: Envelope, file: &Field, variables: &Field) -> (Cluster, Secrets) {
    let own_name = named(variables, &["cluster_name"]);
    let name = file.get("name").or(own_name).required("Name the cluster: pass `--name`.");
    let name = name.spelt(|name| {
        names::check_name(name).and(names::check_not_reserved(name)).map(|()| name.to_owned())
    });
    let region = named(variables, &["azure_region", "location"]).or(file.get("region"));
    let region = region.required("Pass `--region`.").spelt(names::region).unwrap_or_default();
    tags::read(&variables.get("tags"), &mut envelope.tags, |_, _| Ok(()));
    for key in ["owner", "expiration"] {
        let field = named(variables, &[key]);
        if let Some(value) = field.text() {
            tags::add(key, value, &field, &mut envelope.tags);
        }
    }
    let expiration = variables.get("expiration");
    if expiration.is_set() && !file.get("ttl").is_set() {
        expiration.warn("is only a tag, and destroys nothing", "Pass `--ttl` for that.");
    }

    let mut secrets = Secrets::default();
    let state = named(variables, &["state", "dcos_install_mode"]);
    let release = release::read(variables, &mut secrets);
    let (balanced_discovery, exhibitor) = discovery(variables);
    let dcos = Dcos {
        installed: state.choice(&["install", "upgrade", "none"]) != Some("none"),
        settings: settings::read(variables, release.enterprise, &mut secrets),
        hosts: hosts::read(variables, file),
        admin_addresses: hosts::admin_addresses(variables),
        release,
        balanced_discovery,
        exhibitor,
    };
    check_needed_settings(variables, &dcos);
    rules::check(variables, &dcos, &secrets);
    variables::report_leftovers(variables);
    variables.report_unread(UnknownKeys::Refuse);

    let cloud = crate::Cloud::of(crate::CloudName::of_region(&region).unwrap_or_default());
    let distribution = Distribution::Dcos(Box::new(dcos));
    (envelope.into_cluster(name.unwrap_or_default(), cloud, region, distribution), secrets)
}

/// Whether masters are found through a load balancer, and where Exhibitor lists them.
fn discovery(variables: &Field) -> (bool, Exhibitor) {
    let discovery = named(variables, &["dcos_master_discovery"]).choice(&["static", BALANCED]);
    let field = named(variables, &["dcos_exhibitor_storage_backend"]);
    let backend = if field.text().is_some_and(|text| text.eq_ignore_ascii_case("aws_s3")) {
        field.problem("is `aws_s3`, which is for AWS only", "Use `azure`.");
        None
    } else {
        field.choice(&["azure", "static", "zookeeper"])
    };
    let balanced = discovery.map_or(backend != Some("static"), |choice| choice == BALANCED);
    let exhibitor = match backend.unwrap_or(if balanced { "azure" } else { "static" }) {
        "static" => Exhibitor::Static,
        "zookeeper" => Exhibitor::Zookeeper,
        _ if STORAGE.iter().any(|name| variables.get(name).is_set()) => Exhibitor::ExistingStorage,
        _ => Exhibitor::OwnStorage,
    };
    if balanced && exhibitor == Exhibitor::Static {
        field.problem("can be `static` only with static discovery", "Use `azure`.");
    }
    (balanced, exhibitor)
}

const STORAGE: [&str; 2] =
    ["dcos_exhibitor_azure_account_name", "dcos_exhibitor_azure_account_key"];
const ZOOKEEPER: [&str; 2] = ["dcos_exhibitor_zk_hosts", "dcos_exhibitor_zk_path"];

fn check_needed_settings(variables: &Field, dcos: &Dcos) {
    for (backend, names) in
        [(Exhibitor::ExistingStorage, STORAGE), (Exhibitor::Zookeeper, ZOOKEEPER)]
    {
        for field in names.map(|name| variables.get(name)) {
            if dcos.exhibitor == backend {
                field.required(&format!("This backend needs both `{}`.", names.join("` and `")));
            } else if field.is_set() {
                let advice = "Remove it, or change `dcos_exhibitor_storage_backend`.";
                field.problem("belongs to another Exhibitor backend", advice);
            }
        }
    }
    let text = |key: &str| dcos.settings.get(key).and_then(Json::as_str);
    if text("exhibitor_zk_hosts").is_some_and(|hosts| hosts.starts_with("zk://")) {
        variables.get(ZOOKEEPER[0]).problem("starts with `zk://`", "Write `host:port,host:port`.");
    }
    if text("exhibitor_zk_path").is_some_and(|path| !path.starts_with('/')) {
        variables
            .get(ZOOKEEPER[1])
            .problem("does not start with `/`", "Write a path such as `/dcos`.");
    }
    if dcos.settings.get("use_proxy") == Some(&Json::Bool(true)) {
        for name in ["dcos_http_proxy", "dcos_https_proxy"] {
            variables
                .get(name)
                .required("With `dcos_use_proxy`, the installer needs both proxies.");
        }
    }
    // The first releases took a list.
    if dcos.release.series().0 >= 2
        && dcos.settings.get("dns_forward_zones").is_some_and(Json::is_array)
    {
        let advice = "Map each zone to its servers: `{\"a.example\": [\"10.0.0.4:53\"]}`.";
        variables.get("dcos_dns_forward_zones").problem("is a list", advice);
    }
    if dcos.release.enterprise && dcos.installed {
        let licence =
            variables.get("dcos_customer_key").or(variables.get("dcos_license_key_contents"));
        licence.required(
            "The enterprise edition needs `--set dcos_license_key_contents.fromEnv=VARIABLE`.",
        );
    }
}

pub fn missing(dcos: &Dcos) -> Vec<Failure> {
    let advice = "Pass `--set sshKey=\"$(cat ~/.ssh/id_ed25519.pub)\"`.";
    let key = Failure::invalid("sshKey", "is needed to install: Azure asks for one", advice);
    Vec::from_iter(dcos.hosts.ssh_keys.is_empty().then_some(key))
}

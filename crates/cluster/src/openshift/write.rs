//! An OpenShift cluster, written as its own keys of a cluster file.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value as Json, json};

use super::release::pattern;
use super::{AllowedAddresses, OpenShift, Pool, secret};
use crate::Secrets;
use crate::input::{Report, yaml};
use crate::machines::write::service_principal;
use crate::output::{Entry, mapping};

/// An install-config may hold keys that Touchpaper does not know, so credentials are told by their
/// look. A key that is no name may have a value in it, for want of a space after its colon.
static SECRET_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)secret|passw|passphrase|token|credentials?$|auths?$|(private|access|account|api)[_-]?key|[^\w./-]",
    )
});
static SECRET_TEXT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"PRIVATE KEY|auths\\*"|://\S*@|[?&]sig="#));

pub fn write(cluster: &OpenShift, secrets: &Secrets) -> Entry {
    let OpenShift {
        release,
        service_principal: principal,
        network_reachable,
        bootstrap_ssh,
        allowed_addresses: AllowedAddresses { api, ingress },
        dns_subscription,
        has_bundle,
        pools,
        // The rest follows from the install-config.
        base_domain: _,
        dns_resource_group: _,
        resource_group: _,
        public_api: _,
        public_ingress: _,
        outbound: _,
        machine_networks: _,
        most_workers: _,
        existing_network: _,
        manual_credentials: _,
        fips: _,
        existing_resources: _,
        storage_key: _,
        os_image: _,
    } = cluster;
    let manifests = secrets.under(secret::MANIFEST_PREFIX);
    let bundle = has_bundle.then(|| Json::from_iter(secrets.under(secret::BUNDLE_PREFIX)));
    mapping! {
        "release": release,
        "servicePrincipal": Entry::optional(principal, |principal| {
            service_principal(principal, secrets.get(secret::CLIENT_SECRET))
        }),
        "networkReachable": Entry::flag(network_reachable),
        "bootstrapSSH": mapping! { "allowedAddresses": bootstrap_ssh },
        "allowedAddresses": mapping! { "api": api, "ingress": ingress },
        "dnsZoneSubscription": dns_subscription,
        "manifests": Entry::map(manifests.map(|(name, text)| (name, Entry::secret(Some(text))))),
        "bundle": Entry::secret(bundle),
        "installConfig": install_config(pools, secrets),
    }
}

/// The submitted install-config, with the counts, sizes and zones that the cluster has now.
fn install_config(pools: &[Pool], secrets: &Secrets) -> Entry {
    let text = secrets.get(secret::INSTALL_CONFIG).unwrap_or_default();
    let mut config = yaml::parse(text, &Report::default()).map_or(Json::Null, |it| it.to_json());
    if let [control_plane, workers] = pools {
        lay_over(at(&mut config, "controlPlane"), control_plane);
        let compute = at(&mut config, "compute");
        let mut worker = compute.get_mut(0).map(Json::take).unwrap_or_default();
        lay_over(&mut worker, workers);
        *compute = json!([worker]);
    }
    let entries = config.as_object().into_iter().flatten();
    Entry::map(entries.map(|(key, value)| match (key.as_str(), value.get(0)) {
        ("compute", Some(pool)) => (key, Entry::Named(vec![("worker".into(), entry(key, pool))])),
        ("pullSecret", _) => (key, Entry::json_secret(value.as_str())),
        _ => (key, entry(key, value)),
    }))
}

fn lay_over(written: &mut Json, pool: &Pool) {
    // The architecture and the plan follow from the install-config.
    let Pool { name, replicas, size, zones, arm64: _, purchase_plan: _ } = pool;
    *at(written, "name") = json!(name);
    *at(written, "replicas") = json!(replicas);
    let azure = at(at(written, "platform"), "azure");
    *at(azure, "type") = json!(size);
    *at(azure, "zones") = json!((!zones.is_empty()).then_some(zones));
}

/// The value under `key`, which is made if absent.
fn at<'a>(mapping: &'a mut Json, key: &str) -> &'a mut Json {
    if !mapping.is_object() {
        *mapping = json!({});
    }
    &mut mapping[key]
}

/// A list stays one value, since its order can matter. So does `{}`, which the installer does not
/// always take for an absent key.
fn entry(key: &str, value: &Json) -> Entry {
    match value {
        _ if SECRET_KEY.is_match(key) => Entry::secret(Some(value.clone())),
        Json::Object(entries) if !entries.is_empty() => {
            Entry::map(entries.iter().map(|(key, value)| (key, entry(key, value))))
        }
        _ if !holds_secret(value) => Entry::Value(value.clone()),
        Json::String(url) if ["httpProxy", "httpsProxy"].contains(&key) => {
            let parts = url.split_once("://").zip(url.rsplit_once('@'));
            let public = parts.map(|((scheme, _), (_, host))| format!("{scheme}://{host}"));
            Entry::Secret { value: value.clone(), public: json!(public) }
        }
        _ => Entry::secret(Some(value.clone())),
    }
}

fn holds_secret(value: &Json) -> bool {
    match value {
        Json::String(text) => SECRET_TEXT.is_match(text),
        Json::Array(items) => items.iter().any(holds_secret),
        Json::Object(entries) => {
            entries.iter().any(|(key, value)| SECRET_KEY.is_match(key) || holds_secret(value))
        }
        _ => false,
    }
}

//! The top level of an install-config.

use super::installer::Installer;
use super::platform::{self, Publishing};
use super::references::References;
use super::{
    OpenShift, abilities, capabilities, mirrors, networking, pools, previews, proxy, trust,
    zone_tags,
};
use crate::envelope::Envelope;
use crate::input::Field;
use crate::values::{names, ssh};
use crate::{Ability, Cloud};

/// The installer converts the older two.
const VERSIONS: [&str; 3] = ["v1", "v1beta4", "v1beta3"];

/// What is taken from an install-config. Where a field has a problem, its value here is a filler.
pub struct InstallConfig {
    pub name: String,
    pub region: String,
    pub cloud: Cloud,
    pub pull_secret: String,
    pub cluster: OpenShift,
}

impl InstallConfig {
    pub fn read(config: &Field, file: &Field, envelope: &mut Envelope) -> Self {
        config.get("apiVersion").required("Add `apiVersion: v1`.").choice(&VERSIONS);
        config.allow(&["kind"]);
        let installer = Installer::read(config, file);
        let name = name(&config.get("metadata"), file);
        let base_domain = base_domain(config, &name);
        let azure = platform::azure(&config.get("platform"));
        let (region, cloud) = platform::location(&azure, file);
        let publishing = Publishing::read(config);
        let existing_network = platform::existing_network(&azure, &installer);
        let has_network = azure.get("virtualNetwork").is_set();
        let mut references = References::new(envelope.subscription.clone());
        let pools = pools::read(config, &azure, &installer, &mut references);
        let networks = networking::read(config, &azure, &pools, has_network, &installer);
        platform::user_tags(&azure, &installer, &mut envelope.tags);
        zone_tags::warn_of_those_left_off(&file.get("tags"), &envelope.tags);
        let storage_key = platform::storage(&azure, &mut references);
        let fips = config.get("fips").flag().unwrap_or(false);
        ssh_keys(&config.get("sshKey"), fips);
        trust::bundle(config);
        proxy::check(&config.get("proxy"), &networks.internal);
        mirrors::check(config, &installer);
        capabilities::check(&config.get("capabilities"), &installer);
        previews::os_image_stream(&config.get("osImageStream"), &installer);
        previews::pki(&config.get("pki"), &installer);
        config.get("cpuPartitioningMode").choice(&["None", "AllNodes"]);
        config.get("bootstrapInPlace").get("installationDisk").text();
        let mode = config.get("credentialsMode");
        let credentials = mode.choice(&["Passthrough", "Manual"]);
        // The installer ties the two together, and then makes Manual the default.
        mode.needs(credentials == Some("Passthrough"), Ability::ManagedIdentities, "Use `Manual`.");
        let cluster = OpenShift {
            base_domain,
            dns_resource_group: platform::dns_resource_group(&azure, publishing),
            resource_group: platform::resource_group(&azure),
            public_api: publishing.api,
            public_ingress: publishing.ingress,
            outbound: platform::outbound(&azure, publishing, has_network, &installer),
            machine_networks: networks.machines,
            // A record may be older than this field, and its unchanged file must still be identical.
            most_workers: match config.installed().openshift() {
                Some(stored) if stored.most_workers.is_none() => None,
                _ => networks.most_workers,
            },
            existing_network,
            manual_credentials: credentials == Some("Manual")
                || !cloud.has(Ability::ManagedIdentities),
            fips,
            pools,
            existing_resources: references.into_ids(),
            storage_key,
            os_image: abilities::os_image(&azure.get("clusterOSImage"), &cloud),
            // The envelope has these.
            allowed_addresses: Default::default(),
            dns_subscription: None,
            bootstrap_ssh: Vec::new(),
            network_reachable: false,
            release: None,
            service_principal: None,
            has_bundle: false,
        };
        abilities::check(config, &azure, &cluster);
        let pull_secret = trust::pull_secret(config.get("pullSecret"));
        Self { name, region, cloud, pull_secret, cluster }
    }
}

fn name(metadata: &Field, file: &Field) -> String {
    metadata.allow(&["creationTimestamp", "namespace", "labels", "annotations"]);
    let own = metadata.get("name");
    let given = file.get("name").or(own.clone()).required("Name the cluster, or pass `--name`.");
    let name = given.spelt(|name| {
        names::check_name(name).and(names::check_not_reserved(name)).map(|()| name.to_owned())
    });
    name.inspect(|name| own.rewrite(name.as_str())).unwrap_or_default()
}

fn base_domain(config: &Field, name: &str) -> String {
    let field = config.get("baseDomain").required("Give the DNS zone to put the cluster under.");
    let domain = field.spelt(names::domain).unwrap_or_default();
    if format!("console-openshift-console.apps.{name}.{domain}").len() > 253 {
        let advice = "Shorten the base domain or the cluster's name.";
        field.problem("makes the console's host name longer than DNS allows", advice);
    }
    domain
}

fn ssh_keys(field: &Field, fips: bool) {
    use ssh_key::Algorithm::{Ecdsa, Rsa};
    let keys = ssh::read(field);
    let is_unusable =
        |key: &ssh::SshKey| fips && !matches!(key.algorithm, Rsa { .. } | Ecdsa { .. });
    // The installer looks only at the first key.
    if keys.first().is_some_and(is_unusable) {
        field.problem("must be RSA or ECDSA with `fips: true`", "Run `ssh-keygen -t ecdsa`.");
    } else if keys.iter().any(is_unusable) {
        field.warn("has a key that cannot log in with `fips: true`", "Use RSA or ECDSA keys.");
    }
}

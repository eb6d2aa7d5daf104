//! An OpenShift cluster file: what the envelope adds to an install-config, and what it must add.

use ipnet::IpNet;

use super::install_config::InstallConfig;
use super::{AllowedAddresses, OpenShift, abilities, credentials, misplaced, release, secret};
use crate::envelope::Envelope;
use crate::input::{Field, Node, UnknownKeys, yaml};
use crate::machines::{allowed_addresses, read_service_principal};
use crate::source::{Format, Wrapped};
use crate::values::{names, network};
use crate::{Ability, CloudName, Cluster, Distribution, Failure, Secrets, limits};

pub const FORMAT: Format = Format {
    distribution: "openshift",
    keys: &[
        "release",
        "servicePrincipal",
        "networkReachable",
        "bootstrapSSH",
        "allowedAddresses",
        "dnsZoneSubscription",
        "manifests",
        "bundle",
    ],
    wrapped: Some(Wrapped {
        key: "installConfig",
        shared: &[("name", &["metadata", "name"]), ("region", &["platform", "azure", "region"])],
        recognises: is_install_config,
    }),
    read,
};

const PASSED_ON: &str = "Check its spelling and indentation. It goes to the installer as written.";

fn is_install_config(root: &Node) -> bool {
    let signs = ["baseDomain", "pullSecret", "platform", "controlPlane", "compute"];
    signs.iter().any(|key| root.get(key).is_some())
}

fn read(mut envelope: Envelope, file: &Field, config: &Field) -> (Cluster, Secrets) {
    let config = config.clone().required("Put the install-config under `installConfig`.");
    let read = InstallConfig::read(&config, file, &mut envelope);
    misplaced::refuse(&config);
    config.report_unread(UnknownKeys::Warn(PASSED_ON));

    let mut secrets = Secrets::default();
    secrets.insert(secret::INSTALL_CONFIG, yaml::write(&config.to_json()));
    secrets.insert(secret::PULL_SECRET, read.pull_secret);
    let (manifests, bundle) = (file.get("manifests"), file.get("bundle"));
    // What a bundle holds reaches the record, so only manifests may be references.
    let files = manifests.entries_up_to(limits::MANIFESTS, "files");
    let files = files.into_iter().map(|(name, file)| (name, file.secret()));
    read_files(files, secret::MANIFEST_PREFIX, check_manifest_name, &mut secrets);
    let files = bundle.entries_up_to(limits::FILES, "files");
    read_files(files, secret::BUNDLE_PREFIX, check_bundle_path, &mut secrets);
    if manifests.is_set() && bundle.is_set() {
        let advice = "Add them to the bundle before `openshift-install create ignition-configs`.";
        manifests.problem("cannot be added to a bundle, which is already rendered", advice);
    } else if read.cluster.manual_credentials {
        credentials::check_manifests(&manifests);
    }
    if bundle.is_mapping() && !bundle.is_set() {
        bundle.problem("is empty", "Give what `openshift-install create ignition-configs` wrote.");
    }

    let arm64 = read.cluster.pools.iter().any(|pool| pool.arm64);
    let cluster = OpenShift {
        release: file.get("release").parse(|text| release::pull_spec(text, arm64)),
        service_principal: read_service_principal(
            &file.get("servicePrincipal"),
            secret::CLIENT_SECRET,
            &mut secrets,
        ),
        network_reachable: file.get("networkReachable").flag().unwrap_or(false),
        bootstrap_ssh: bootstrap_ssh(&file.get("bootstrapSSH"), &config, read.cluster.public_api),
        allowed_addresses: allowed(&file.get("allowedAddresses"), &read.cluster),
        dns_subscription: dns_subscription(&file.get("dnsZoneSubscription"), &read.cluster),
        has_bundle: bundle.is_set(),
        ..read.cluster
    };
    let distribution = Distribution::OpenShift(Box::new(cluster));
    (envelope.into_cluster(read.name, read.cloud, read.region, distribution), secrets)
}

fn allowed(field: &Field, cluster: &OpenShift) -> AllowedAddresses {
    let [api, ingress] = [("api", cluster.public_api), ("ingress", cluster.public_ingress)].map(
        |(key, is_public)| {
            let (sources, own) = (allowed_addresses(field, key), field.get(key));
            if sources.is_empty() {
                return sources;
            } else if !is_public {
                own.problem("is only for a public endpoint", "Remove it.");
            } else if cluster.existing_network.is_some() {
                let advice = "Write the rule in the security group of your own subnets.";
                own.problem("would have no effect in an existing network", advice);
            } else if key == "api" {
                let advice = "It asks the API whether the cluster is ready and healthy.";
                own.warn("must include the address from which Touchpaper calls", advice);
            }
            sources
        },
    );
    AllowedAddresses { api, ingress }
}

fn dns_subscription(field: &Field, cluster: &OpenShift) -> Option<String> {
    if field.is_set() && !cluster.public_api && !cluster.public_ingress {
        field.problem("is only for a cluster with a public name", "Remove it.");
    }
    field.spelt(names::guid)
}

fn bootstrap_ssh(field: &Field, config: &Field, public_api: bool) -> Vec<IpNet> {
    let sources = field.get("allowedAddresses").words(network::source);
    if !sources.is_empty() && !public_api {
        let advice = "Remove it, and reach the machine from within the network.";
        field.problem("would give a private cluster a public address", advice);
    } else if !sources.is_empty() && !config.get("sshKey").is_set() {
        field.problem("is of no use without a key", "Add `sshKey` to the install-config.");
    }
    sources
}

fn read_files<'a>(
    files: impl IntoIterator<Item = (&'a str, Field<'a>)>,
    prefix: &str,
    check: fn(&str) -> Result<(), Failure>,
    secrets: &mut Secrets,
) {
    for (name, file) in files {
        if let Err(problem) = check(name) {
            file.problem(problem.message, problem.advice);
        } else if file.is_mapping() {
            file.problem("must be the file's text", "Put `|` after the file's name and its colon.");
        } else {
            secrets.insert(format!("{prefix}{name}"), file.verbatim().unwrap_or_default());
        }
    }
}

fn is_file_name(name: &str) -> bool {
    (1..=200).contains(&name.len())
        && !name.starts_with('-')
        && !name.ends_with('.')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

fn check_manifest_name(name: &str) -> Result<(), Failure> {
    // The installer passes over other files without a word.
    let is_loaded = [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending));
    if is_file_name(name) && is_loaded && !name.starts_with('.') {
        return Ok(());
    }
    let advice = "Use letters, digits and `_-.`, ending in `.yaml`, `.yml` or `.json`.";
    Err(Failure::invalid_value("is not a manifest's file name", advice))
}

fn check_bundle_path(path: &str) -> Result<(), Failure> {
    if path.len() <= 255 && path.split('/').all(is_file_name) {
        return Ok(());
    }
    let advice = "Use a path such as `auth/kubeconfig`, of letters, digits and `_-.`.";
    Err(Failure::invalid_value("is not a relative path inside the bundle", advice))
}

pub fn missing(cluster: &OpenShift, cloud: CloudName, secrets: &Secrets) -> Vec<Failure> {
    if cluster.os_image.is_none() && !cloud.has(Ability::Galleries) {
        let place = "installConfig.platform.azure.clusterOSImage";
        return vec![Failure::invalid(place, "is needed to install", abilities::UPLOAD_THE_IMAGE)];
    }
    if cluster.has_bundle {
        return Vec::new();
    }
    if let Some(refusal) = cloud.refusal(Ability::ContainerInstances) {
        let advice = "Add each operator's credential Secret to the manifests, run \
            `openshift-install create ignition-configs`, and pass `--bundle DIR`.";
        return vec![Failure::invalid(
            "bundle",
            format!("is needed to install: rendering one {refusal}"),
            advice,
        )];
    }
    if cluster.fips {
        let advice = "Run `openshift-install-fips create ignition-configs` on a FIPS host, \
            and pass `--bundle DIR`.";
        return vec![Failure::invalid("bundle", "is needed to install with `fips: true`", advice)];
    }
    let mut missing = Vec::new();
    let mut need = |place, message, advice: &str| {
        missing.push(Failure::invalid(
            place,
            message,
            format!("{advice}, or pass `--bundle DIR`."),
        ));
    };
    if cluster.release.is_none() {
        need("release", "is needed to install", "Pass `--set release=4.22.0` with your version");
    }
    if cluster.service_principal.is_none() {
        let message = if cluster.manual_credentials {
            "is needed even with manual credentials, because the installer signs in to render"
        } else {
            "is needed to install: it becomes the cluster's own credential"
        };
        let advice = "Make one with `az ad sp create-for-rbac` and set `servicePrincipal.clientId` \
            and `servicePrincipal.clientSecret`";
        need("servicePrincipal", message, advice);
    }
    if cluster.manual_credentials && secrets.under(secret::MANIFEST_PREFIX).next().is_none() {
        let advice = "Put each operator's credential Secret under `manifests`";
        need("manifests", "are needed to install with `credentialsMode: Manual`", advice);
    }
    missing
}

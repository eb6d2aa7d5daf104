//! The installer's reasons for rejecting an install-config, in the form of its field errors.

mod features;
mod networking;
mod stamp;

use serde_json::Value;

use super::config::{machine_options, named_subnets, pools};
use crate::guests::json::Fields;
use crate::guests::release::Release;
use crate::wire::Json;

const MOST_REPLICAS: u64 = 1000;

#[derive(Default)]
struct Problems(Vec<String>);

impl Problems {
    fn require(&mut self, holds: bool, field: &str, why: &str) {
        if !holds {
            self.0.push(format!("{field}: Required value: {why}"));
        }
    }

    fn check(&mut self, holds: bool, field: &str, value: &Value, why: &str) {
        if !holds {
            self.0.push(format!("{field}: Invalid value: {value}: {why}"));
        }
    }

    fn forbid(&mut self, applies: bool, field: &str, why: &str) {
        if applies {
            self.0.push(format!("{field}: Forbidden: {why}"));
        }
    }

    fn one_of(&mut self, field: &str, value: &str, supported: &[&str]) {
        if !value.is_empty() && !supported.contains(&value) {
            let supported = supported.join("\", \"");
            self.0.push(format!(
                "{field}: Unsupported value: {value:?}: supported values: \"{supported}\""
            ));
        }
    }
}

pub(super) fn validate(config: &Value, release: &Release) -> Result<(), String> {
    let mut problems = Problems::default();
    general(config, &mut problems);
    networking::check(config, release, &mut problems);
    features::capabilities(config, release, &mut problems);
    features::gates(config, release, &mut problems);
    platform(config, release, &mut problems);
    if super::stamp::is_for_stamp(config) {
        stamp::check(config, &mut problems);
    }
    for (path, pool) in pools(config) {
        machine_pool(config, release, &path, pool, &mut problems);
    }
    match problems.0.as_slice() {
        [] => Ok(()),
        [one] => Err(format!("invalid \"install-config.yaml\" file: {one}")),
        many => Err(format!("invalid \"install-config.yaml\" file: [{}]", many.join(", "))),
    }
}

fn is_subdomain(name: &str) -> bool {
    name.split('.').all(|label| {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        !label.is_empty() && label.chars().all(allowed) && label.trim_matches('-') == label
    })
}

fn general(config: &Value, problems: &mut Problems) {
    let version = &config["apiVersion"];
    let converts = ["v1", "v1beta3", "v1beta4"].contains(&version.text(""));
    problems.check(converts, "apiVersion", version, "install-config version must be \"v1\"");
    let subdomain = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.'";
    let name = config.text("/metadata/name");
    let named = is_subdomain(name) && name.len() <= 54 && name.starts_with(char::is_alphabetic);
    problems.check(named, "metadata.name", &name.into(), subdomain);
    let domain = config.text("/baseDomain");
    let domain = domain.strip_suffix('.').unwrap_or(domain);
    problems.check(is_subdomain(domain), "baseDomain", &domain.into(), subdomain);
    let pull_secret: Value = serde_json::from_str(config.text("/pullSecret")).unwrap_or_default();
    problems.require(pull_secret.given("/auths"), "pullSecret", "auths required");
    problems.one_of("publish", config.text("/publish"), &["External", "Internal", "Mixed"]);
    problems.one_of("credentialsMode", config.text("/credentialsMode"), &["Manual", "Passthrough"]);
}

fn platform(config: &Value, release: &Release, problems: &mut Problems) {
    let azure = config.at("/platform/azure");
    let region = "region should be set to one of the supported Azure regions";
    problems.require(azure.given("/region"), "platform.azure.region", region);
    problems.require(
        azure.given("/baseDomainResourceGroupName") || config["publish"] == "Internal",
        "platform.azure.baseDomainResourceGroupName",
        "baseDomainResourceGroupName is the resource group name where the azure dns zone is deployed",
    );
    let existing = azure.given("/virtualNetwork");
    for (given, field) in [
        (azure.given("/networkResourceGroupName"), "networkResourceGroupName"),
        (!named_subnets(config, true).is_empty(), "controlPlaneSubnet"),
        (!named_subnets(config, false).is_empty(), "computeSubnet"),
    ] {
        let why = "must be provided when a virtual network is specified";
        problems.require(given || !existing, &format!("platform.azure.{field}"), why);
    }
    problems.require(
        existing || !(azure.given("/controlPlaneSubnet") || azure.given("/computeSubnet")),
        "platform.azure.virtualNetwork",
        "must provide a virtual network when supplying subnets",
    );
    let (field, outbound) = ("platform.azure.outboundType", &azure["outboundType"]);
    let nat: &[&str] = match release.series {
        (4, ..20) => &["NatGateway"],
        (4, 20) => &["NATGatewaySingleZone"],
        _ => &["NATGatewaySingleZone", "NATGatewayMultiZone"],
    };
    let kinds = [&["Loadbalancer", "UserDefinedRouting"], nat].concat();
    problems.one_of(field, azure.text("/outboundType"), &kinds);
    let is_allowed = outbound != "NatGateway" || config["featureSet"] == "TechPreviewNoUpgrade";
    problems.check(is_allowed, field, outbound, "not supported in this feature set");
    let why = "UserDefinedRouting is only allowed when installing to pre-existing network";
    problems.check(existing || outbound != "UserDefinedRouting", field, outbound, why);
    let tags = azure["userTags"].as_object().map_or(0, |tags| tags.len());
    problems.check(
        tags <= 10,
        "platform.azure.userTags",
        &tags.into(),
        "must have at most 10 items",
    );
    let takes_tags = azure["cloudName"] == "AzurePublicCloud"
        || (azure["cloudName"] == "AzureUSGovernmentCloud" && release.series >= (4, 22));
    let why = "userTags support is not for this cloud";
    problems.forbid(tags > 0 && !takes_tags, "platform.azure.userTags", why);
}

fn machine_pool(
    config: &Value,
    release: &Release,
    path: &str,
    pool: &Value,
    problems: &mut Problems,
) {
    let master = path == "controlPlane";
    let replicas = pool.number("/replicas");
    let counted = (u64::from(master)..=MOST_REPLICAS).contains(&replicas);
    let why = "number of replicas is out of range";
    problems.check(counted, &format!("{path}.replicas"), &pool["replicas"], why);
    let why = "there should be exactly two fencing credentials to support the two node cluster";
    let needs_fencing = master && replicas == 2 && release.series >= (4, 19);
    problems.forbid(needs_fencing, "controlPlane.fencing.credentials", why);
    let named = master || pool["name"] == "worker";
    problems.check(named, &format!("{path}.name"), &pool["name"], "supported values: \"worker\"");
    let (field, architecture) = (format!("{path}.architecture"), pool.text("/architecture"));
    problems.one_of(&field, architecture, &["amd64", "arm64"]);
    let carried = [architecture, "multi"].contains(&release.architecture.as_str());
    let why = "the release payload does not support this architecture";
    problems.check(carried, &field, &pool["architecture"], why);

    let options = machine_options(config, pool);
    let field = |name: &str| format!("{path}.platform.azure.{name}");
    let pointer = |name: &str| format!("/{}", name.replace('.', "/"));
    let disks = ["Premium_LRS", "StandardSSD_LRS", "Standard_LRS"];
    let disks = if master { &disks[..2] } else { &disks[..] };
    problems.one_of(&field("osDisk.diskType"), options.text("/osDisk/diskType"), disks);
    for part in ["osImage.publisher", "osImage.offer", "osImage.sku", "osImage.version"] {
        let why = "must be specified for the OS image";
        problems.require(
            options.given(&pointer(part)) || !options.given("/osImage"),
            &field(part),
            why,
        );
    }
    let (identity, set) = ("identity.type", "osDisk.diskEncryptionSet.subscriptionId");
    for (part, is_checked) in
        [(identity, release.series >= (4, 19)), (set, release.series < (4, 22))]
    {
        let (parent, _) = part.rsplit_once('.').unwrap_or_default();
        let layers =
            [config.at("/platform/azure/defaultMachinePlatform"), pool.at("/platform/azure")];
        let lacks = |layer: &&Value| layer.has(&pointer(parent)) && !layer.given(&pointer(part));
        problems.require(
            !is_checked || !layers.iter().any(lacks),
            &field(part),
            "must be specified",
        );
    }
    let security = options.text("/settings/securityType");
    problems.one_of(
        &field("settings.securityType"),
        security,
        &["ConfidentialVM", "TrustedLaunch"],
    );
    for (kind, part) in [
        ("TrustedLaunch", "settings.trustedLaunch"),
        ("ConfidentialVM", "settings.confidentialVM"),
        ("ConfidentialVM", "osDisk.securityProfile.securityEncryptionType"),
    ] {
        let why = format!("should be set when securityType is {kind}");
        problems.require(security != kind || options.has(&pointer(part)), &field(part), &why);
    }
}

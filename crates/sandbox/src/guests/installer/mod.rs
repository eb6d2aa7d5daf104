//! A stand-in for `openshift-install create ignition-configs`. Its bundle has the real shape,
//! keys and Machine specs, but none of the scripts that would boot a real cluster.

mod config;
mod ignition;
mod machines;
mod manifests;
mod stamp;
mod survey;
mod tls;
mod validate;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use time::OffsetDateTime;

pub(super) use self::stamp::CLOUD_NAME as STAMP_CLOUD;
use super::json::Fields;
use super::release::Release;
use crate::Stamp;
use crate::wire::Json;

/// Text by path.
pub(crate) type Files = BTreeMap<String, String>;

pub(crate) const NOTICE_FILE: &str = "STAND-IN";
pub(crate) const NOTICE: &str = "The bundle is a stand-in: the sandbox wrote it, not openshift-install, and it cannot boot a real cluster.";

/// An install-config that has passed the checks that need no Azure.
pub(crate) struct InstallConfig(Value);

/// What the installer takes from its surroundings.
pub(crate) struct Surroundings<'a> {
    pub release: &'a Release,
    pub release_image: &'a str,
    /// The flag `--stream` of `coreos print-stream-json`.
    pub stream: Option<&'a str>,
    pub tenant: &'a str,
    pub subscription: &'a str,
    /// The client id and secret that become the cluster's own credential.
    pub client: Option<(&'a str, &'a str)>,
    /// Azure's SKU listing for the region.
    pub sizes: &'a [Value],
    pub stamp: Option<&'a Stamp>,
    /// Manifests that the user adds, by file name.
    pub extra_manifests: Files,
    pub now: OffsetDateTime,
    pub random: [u8; 41],
}

impl InstallConfig {
    pub fn read(text: &str, release: &Release) -> Result<Self, String> {
        let config = config::read(text)?;
        validate::validate(&config, release)?;
        Ok(Self(config))
    }

    pub fn azure(&self) -> &Value {
        self.0.at("/platform/azure")
    }

    pub fn render(self, surroundings: Surroundings) -> Result<Files, String> {
        let Surroundings { release, release_image, tenant, subscription, client, sizes, .. } =
            surroundings;
        let (suffix, rest) = surroundings.random.split_at(5);
        let (password, cluster_id) = rest.split_at(20);
        let cluster_id =
            uuid::Builder::from_slice(cluster_id).map_err(|error| error.to_string())?;
        let cluster = Cluster {
            infra_id: infra_id(self.0.text("/metadata/name"), suffix),
            cluster_id: cluster_id.with_version(uuid::Version::Random).into_uuid().to_string(),
            config: self.0,
            stamp: surroundings.stamp,
            release,
            release_image,
            tenant,
            subscription,
            client,
            sizes,
        };
        let tls = tls::generate(&cluster.domain(), surroundings.now)
            .map_err(|error| error.to_string())?;
        let mut manifests = manifests::render(&cluster, &tls)?;
        if cluster.stamp.is_some() {
            manifests.extend(cluster.operator_secrets());
        }
        let extras = surroundings.extra_manifests.into_iter();
        manifests.extend(extras.map(|(name, text)| (format!("manifests/{name}"), text)));
        let api = format!("api.{}", cluster.domain());
        let files = [
            ("bootstrap.ign", ignition::bootstrap(&cluster, &tls, &manifests)),
            ("master.ign", ignition::pointer(&cluster, "master", &tls)),
            ("worker.ign", ignition::pointer(&cluster, "worker", &tls)),
            ("metadata.json", cluster.metadata().to_string()),
            ("auth/kubeconfig", tls::kubeconfig(&tls, cluster.name(), &api, "admin")),
            (
                "auth/kubeadmin-password",
                password.chunks(5).map(random_text).collect::<Vec<_>>().join("-"),
            ),
            ("coreos-stream.json", format!("{:#}\n", release.stream(surroundings.stream))),
            (NOTICE_FILE, format!("{NOTICE}\n")),
        ];
        Ok(files.into_iter().map(|(path, text)| (path.to_owned(), text)).collect())
    }
}

/// One character for each byte, from the alphabet of Kubernetes' generated names.
pub(crate) fn random_text(random: &[u8]) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    random.iter().map(|byte| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()])).collect()
}

fn infra_id(name: &str, random: &[u8]) -> String {
    let words: Vec<_> = name.split(['.', '-']).filter(|word| !word.is_empty()).collect();
    let base: String = words.join("-").chars().take(21).collect();
    format!("{}-{}", base.trim_end_matches('-'), random_text(random))
}

/// The cluster being rendered, and the names that follow from its config.
struct Cluster<'a> {
    config: Value,
    infra_id: String,
    cluster_id: String,
    release: &'a Release,
    release_image: &'a str,
    tenant: &'a str,
    subscription: &'a str,
    client: Option<(&'a str, &'a str)>,
    sizes: &'a [Value],
    stamp: Option<&'a Stamp>,
}

impl Cluster<'_> {
    fn name(&self) -> &str {
        self.config.text("/metadata/name")
    }

    fn base_domain(&self) -> &str {
        self.config.text("/baseDomain").trim_end_matches('.')
    }

    fn domain(&self) -> String {
        format!("{}.{}", self.name(), self.base_domain())
    }

    fn region(&self) -> &str {
        self.config.text("/platform/azure/region")
    }

    fn cloud(&self) -> &str {
        self.config.text("/platform/azure/cloudName")
    }

    fn storage_suffix(&self) -> &str {
        if let Some(stamp) = self.stamp {
            return stamp.suffix();
        }
        match self.cloud() {
            "AzureUSGovernmentCloud" => "core.usgovcloudapi.net",
            "AzureChinaCloud" => "core.chinacloudapi.cn",
            _ => "core.windows.net",
        }
    }

    fn group(&self) -> String {
        let default = format!("{}-rg", self.infra_id);
        self.config.text_or("/platform/azure/resourceGroupName", &default).to_owned()
    }

    fn network_group(&self) -> String {
        self.config.text_or("/platform/azure/networkResourceGroupName", &self.group()).to_owned()
    }

    fn vnet(&self) -> String {
        let default = format!("{}-vnet", self.infra_id);
        self.config.text_or("/platform/azure/virtualNetwork", &default).to_owned()
    }

    /// Whether `apiserver` or `ingress` faces the internet.
    fn publishes(&self, part: &str) -> bool {
        match self.config.text("/publish") {
            "Mixed" => self.config["operatorPublishingStrategy"][part] != "Internal",
            publish => publish == "External",
        }
    }

    fn metadata(&self) -> Value {
        let azure = self.config.at("/platform/azure");
        let mut metadata = json!({
            "clusterName": self.name(),
            "clusterID": self.cluster_id,
            "infraID": self.infra_id,
            "azure": {
                "armEndpoint": azure.text("/armEndpoint"),
                "cloudName": self.cloud(),
                "region": self.region(),
                "resourceGroupName": azure.text("/resourceGroupName"),
                "baseDomainResourceGroupName": azure.text("/baseDomainResourceGroupName"),
            },
            "featureSet": self.config.text("/featureSet"),
            "customFeatureSet": null,
        });
        if self.stamp.is_some() {
            metadata["azure"]["baseDomainName"] = self.base_domain().into();
        }
        metadata
    }
}

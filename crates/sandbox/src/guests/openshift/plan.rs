//! What a cluster is to be, as its bootstrap machine reads it from its own files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use crate::Sandbox;
use crate::guests::client::Credential;
use crate::guests::ignition::text_of;
use crate::guests::installer::STAMP_CLOUD;
use crate::guests::json::Fields;
use crate::guests::pki::{self, Pair, Profile, Purpose};
use crate::guests::release::Release;
use crate::registry::{self, Registry};
use crate::wire::Json;

const ROOT_CREDENTIAL: &str = "kube-system";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub infra_id: String,
    pub domain: String,
    pub release: Release,
    pub release_image: String,
    pub serving: Pair,
    pub client_authorities: String,
    /// The certificate on port 22623.
    pub config_server: String,
    pub router_authority: String,
    /// The names of the control plane's Machines.
    pub masters: Vec<String>,
    pub machine_sets: Vec<MachineSet>,
    /// Base64, as a VM takes it.
    pub worker_data: String,
    pub masters_schedulable: bool,
    pub internal_ingress: bool,
    /// Who may reach the router. Anyone, when empty.
    #[serde(default)]
    pub ingress_sources: Vec<String>,
    /// The ids of the zones that get `*.apps`.
    pub zones: Vec<String>,
    /// A user's proxy and mirror are not simulated, and are taken to work.
    pub proxied: bool,
    /// A mirror serves only what is named by its digest (the installer's `bootstrap/common.go`).
    pub mirrored: bool,
    /// The release is named by a tag, and its own registry must not be asked.
    #[serde(default)]
    pub blocked: bool,
    cloud: Value,
    /// By namespace.
    credentials: BTreeMap<String, Credential>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct MachineSet {
    pub name: String,
    pub replicas: usize,
    /// How often it has been scaled.
    #[serde(default)]
    pub version: u64,
    pub provider: Value,
}

/// The files that Ignition wrote.
pub(super) struct Disk<'a>(pub &'a [Value]);

impl Disk<'_> {
    fn files(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().flat_map(|config| config.items("/storage/files"))
    }

    pub fn read(&self, path: &str) -> Result<String, String> {
        let file = self.files().filter(|file| file["path"] == path).last();
        file.and_then(|file| text_of(&file["contents"]))
            .ok_or_else(|| format!("open {path}: no such file or directory"))
    }

    fn tls(&self, name: &str) -> Result<String, String> {
        self.read(&format!("/opt/openshift/tls/{name}"))
    }

    pub fn manifests(&self) -> Vec<Value> {
        let folders = ["/opt/openshift/manifests/", "/opt/openshift/openshift/"];
        self.files()
            .filter(|file| folders.iter().any(|folder| file.text("/path").starts_with(folder)))
            .filter_map(|file| serde_saphyr::from_str(&text_of(&file["contents"])?).ok())
            .collect()
    }

    /// The release that the download script names.
    fn release_image(&self) -> Result<String, String> {
        let script = self.read("/usr/local/bin/release-image-download.sh")?;
        let image = script.lines().find_map(|line| line.trim().strip_prefix("RELEASE_IMAGE="));
        Ok(image.unwrap_or_default().trim_matches(['"', '\'']).to_owned())
    }

    /// The pull secret's most specific `user:password` for a repository.
    pub fn login(&self, repository: &str) -> Option<String> {
        let secret: Value =
            serde_json::from_str(&self.read("/root/.docker/config.json").ok()?).ok()?;
        let mut scopes = std::iter::successors(Some(repository), |it| Some(it.rsplit_once('/')?.0));
        scopes.find_map(|scope| secret["auths"][scope].decoded("/auth"))
    }
}

impl Plan {
    pub fn read(disk: &Disk, registry: &Registry, now: OffsetDateTime) -> Result<Self, String> {
        let manifests = disk.manifests();
        let all = |kind: &'static str| manifests.iter().filter(move |it| it["kind"] == kind);
        let named = |kind, name: &str| {
            all(kind).find(|it| it["metadata"]["name"] == name).unwrap_or(&Value::Null)
        };
        let dns = &named("DNS", "cluster")["spec"];
        let domain = dns.text("/baseDomain");
        let release_image = disk.release_image()?;
        // A real installer pins a digest that only the real registry knows.
        let unknown =
            || registry.contents(Sandbox::RELEASE).filter(|_| release_image.contains('@'));
        let release = registry.contents(&release_image).or_else(unknown).map(|image| image.release);
        let set = |set: &Value| MachineSet {
            name: set.text("/metadata/name").to_owned(),
            replicas: set.number("/spec/replicas") as usize,
            version: 0,
            provider: set.at("/spec/template/spec/providerSpec/value").clone(),
        };
        let zones = ["/privateZone/id", "/publicZone/id"].map(|zone| dns.at(zone).as_str());
        let scope = "/spec/endpointPublishingStrategy/loadBalancer/scope";
        let cloud = named("ConfigMap", "cloud-provider-config").text("/data/config");
        let (serving, router_authority) = certificates(disk, domain, now)?;
        let registries = disk.read("/etc/containers/registries.conf").unwrap_or_default();
        let by_digest = release_image.contains('@');
        let repository = registry::split(&release_image).unwrap_or_default().0;
        let blocked = registries.contains(&format!("location = {repository:?}\nblocked = true"));
        Ok(Self {
            infra_id: named("Infrastructure", "cluster").text("/status/infrastructureName").into(),
            domain: domain.to_owned(),
            release: release.ok_or_else(|| format!("{release_image}: manifest unknown"))?,
            release_image,
            serving,
            client_authorities: disk.tls("admin-kubeconfig-ca-bundle.crt")?,
            config_server: disk.tls("machine-config-server.crt")?,
            router_authority,
            masters: all("Machine").map(|it| it.text("/metadata/name").to_owned()).collect(),
            machine_sets: all("MachineSet").map(set).collect(),
            worker_data: named("Secret", "worker-user-data").text("/data/userData").to_owned(),
            masters_schedulable: named("Scheduler", "cluster").is_true("/spec/mastersSchedulable"),
            internal_ingress: named("IngressController", "default").is(scope, "Internal"),
            ingress_sources: (named("IngressController", "default"))
                .texts("/spec/endpointPublishingStrategy/loadBalancer/allowedSourceRanges")
                .into_iter()
                .map(str::to_owned)
                .collect(),
            zones: zones.into_iter().flatten().map(str::to_owned).collect(),
            proxied: named("Proxy", "cluster").given("/spec/httpsProxy"),
            mirrored: by_digest && registries.contains("[[registry.mirror]]"),
            blocked: blocked && !by_digest,
            cloud: serde_json::from_str(cloud).unwrap_or_default(),
            credentials: all("Secret").filter_map(credential).collect(),
        })
    }

    /// The repositories that a machine pulls the release from.
    pub fn repositories(&self) -> [&str; 2] {
        let release = registry::split(&self.release_image).unwrap_or_default().0;
        [release, registry::component_repository(self.release.okd)]
    }

    /// A setting of the cloud provider.
    pub fn cloud(&self, pointer: &str) -> &str {
        self.cloud.text(pointer)
    }

    pub fn is_on_stamp(&self) -> bool {
        self.cloud("/cloud") == STAMP_CLOUD
    }

    /// The SKU of the cloud controller's addresses and balancers.
    pub fn balancer_sku(&self) -> &'static str {
        if self.cloud.is("/loadBalancerSku", "basic") { "Basic" } else { "Standard" }
    }

    /// The id of a resource in one of the subscription's groups.
    pub fn id(&self, group: &str, kind: &str, name: &str) -> String {
        let subscription = self.cloud("/subscriptionId");
        format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/{kind}/{name}")
    }

    /// The cloud provider knows nothing of the installer's tag, or of `userTags`.
    pub fn cloud_tags(&self) -> Value {
        self.cloud["tagsMap"].as_object().cloned().unwrap_or_default().into()
    }

    pub fn owned_tag(&self) -> Value {
        json!({format!("kubernetes.io_cluster.{}", self.infra_id): "owned"})
    }

    /// An operator's own secret, as manual mode has it, or else a copy of the cluster's.
    pub fn credential(&self, namespace: &str) -> Result<&Credential, String> {
        let found = self.credentials.get(namespace).or(self.credentials.get(ROOT_CREDENTIAL));
        found.ok_or_else(|| format!("secret with cloud credentials not found in {namespace}"))
    }
}

pub(super) fn credential(secret: &Value) -> Option<(String, Credential)> {
    let field = |name: &str| {
        let plain = secret["stringData"][name].as_str().map(str::to_owned);
        plain.or_else(|| secret["data"][name].decoded(""))
    };
    let credential = Credential {
        is_certificate: false,
        tenant_id: field("azure_tenant_id")?,
        client_id: field("azure_client_id")?,
        secret: field("azure_client_secret").unwrap_or_default(),
    };
    Some((secret.text("/metadata/namespace").to_owned(), credential))
}

/// The API's certificate and the router's authority. The installer's own certificate must still be
/// good; one that lasts then stands for the cluster's renewals of it.
fn certificates(disk: &Disk, domain: &str, now: OffsetDateTime) -> Result<(Pair, String), String> {
    let signer = Pair {
        certificate: disk.tls("kube-apiserver-lb-signer.crt")?,
        key: disk.tls("kube-apiserver-lb-signer.key")?,
    };
    let api = format!("api.{domain}");
    pki::verify_server(&disk.tls("kube-apiserver-lb-server.crt")?, &signer.certificate, &api, now)?;
    let (from, until) = (now - Duration::DAY, now.saturating_add(Duration::days(3650)));
    let issue = |name, purpose, issuer| {
        Profile { name, purpose, from, until }.issue(issuer).map_err(|error| error.to_string())
    };
    let names = vec![api.clone(), format!("api-int.{domain}")];
    let serving = issue("system:kube-apiserver", Purpose::Server { names }, Some(&signer))?;
    Ok((serving, issue("ingress-operator", Purpose::Signer, None)?.certificate))
}

//! What `openshift-install create ignition-configs` writes. Only a few of its manifests are ever changed.
//! Refusals name a file but never quote it or a parser's message, because the files hold keys.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use flate2::read::GzDecoder;
use serde_json::Value;
use time::OffsetDateTime;
use touchpaper_cluster::Failure;
use x509_parser::pem::Pem;

use super::machine_spec::MachineSpec;
use crate::json::{self, Lookup};
use crate::kubeconfig::Kubeconfig;
use crate::{Login, ignition};

pub(super) const BOOTSTRAP: &str = "bootstrap.ign";
pub(super) const MASTER: &str = "master.ign";
const WORKER: &str = "worker.ign";
const METADATA: &str = "metadata.json";
pub(super) const KUBECONFIG_FILE: &str = "auth/kubeconfig";
pub(super) const PASSWORD: &str = "auth/kubeadmin-password";
pub(super) const STREAM: &str = "coreos-stream.json";
/// Whatever made the bundle may leave a notice for users here.
pub(super) const NOTICE: &str = "STAND-IN";

/// Each file's path, and whether it is required.
pub const BUNDLE_FILES: &[(&str, bool)] = &[
    (BOOTSTRAP, true),
    (MASTER, true),
    (WORKER, true),
    (METADATA, true),
    (KUBECONFIG_FILE, true),
    (PASSWORD, true),
    (STREAM, false),
    (NOTICE, false),
];

const BUNDLE_MAX_BYTES: u64 = 32 << 20;
/// Each value takes some hundred bytes once it is parsed. An installer writes a few thousand.
const MOST_VALUES: usize = 250_000;
/// What the certificates and manifests that are read may unpack to.
const ASSET_BYTES: usize = 8 << 20;
/// What each of those counts for at least.
const SMALLEST_ASSET: usize = 4 << 10;
const ROOT: &str = "/opt/openshift/";
const CLOUD_CONFIG: &str = "manifests/cloud-provider-config.yaml";
const MACHINES: &str = "openshift/99_openshift-cluster-api_master-machines-";
const MACHINE_SETS: &str = "openshift/99_openshift-cluster-api_worker-machineset-";
pub(super) const RENDER_AGAIN: &str =
    "Run `openshift-install create ignition-configs` in a new directory, and pass it as --bundle.";

pub struct Bundle {
    pub(super) files: BTreeMap<String, String>,
    pub(super) metadata: Value,
    /// With the installer's defaults filled in.
    pub(super) install_config: Value,
    pub(super) cloud_config: Value,
    pub(super) kubeconfig: Kubeconfig,
    /// Absent when credentials are manual.
    pub(super) login: Option<Login>,
    /// If they are: the namespaces for which a manifest holds some.
    pub(super) manual_credentials: Option<BTreeSet<String>>,
    pub(super) masters: Vec<MachineSpec>,
    pub(super) workers: Vec<MachineSpec>,
    /// When every certificate is valid.
    pub(super) valid: (OffsetDateTime, OffsetDateTime),
}

/// The subscription that a bundle was rendered for, and the cluster's own login.
pub fn bundle_identity(
    files: &BTreeMap<String, String>,
) -> Result<(String, Option<Login>), Failure> {
    let bundle = Bundle::read(|path| files.get(path).map(String::as_str))?;
    Ok((bundle.subscription().to_owned(), bundle.login))
}

impl Bundle {
    /// `file` gives the text at a path of [`BUNDLE_FILES`].
    pub fn read<'a>(file: impl Fn(&str) -> Option<&'a str>) -> Result<Self, Failure> {
        let files = gather(file)?;
        let text = |path| files.get(path).map_or("", String::as_str);
        let json = |path| serde_json::from_str::<Value>(text(path)).map_err(|_| damaged(path));
        let config = |path| {
            let config = json(path)?;
            let current = config.text("/ignition/version").starts_with("3.");
            if current { Ok(config) } else { Err(damaged(path)) }
        };
        let bootstrap = config(BOOTSTRAP)?;
        config(MASTER)?;
        config(WORKER)?;
        let assets = Assets { config: &bootstrap, allowance: Cell::new(ASSET_BYTES) };
        let install_config =
            assets.embedded("manifests/cluster-config.yaml", "/data/install-config")?;
        let is_manual = install_config.text("/credentialsMode") == "Manual";
        let bundle = Self {
            metadata: json(METADATA)?,
            install_config,
            manual_credentials: is_manual.then(|| assets.namespaces_with_credentials()),
            cloud_config: assets.embedded(CLOUD_CONFIG, "/data/config")?,
            kubeconfig: Kubeconfig::parse(text(KUBECONFIG_FILE))
                .ok_or_else(|| damaged(KUBECONFIG_FILE))?,
            login: assets.login()?,
            masters: assets.specs(MACHINES, "/spec")?,
            workers: assets.specs(MACHINE_SETS, "/spec/template/spec")?,
            valid: assets.validity()?,
            files,
        };
        if bundle.masters.is_empty() {
            return Err(Failure::new(
                "BundleWithoutMachines",
                "The bundle has no Machine manifests for the control plane, and its machines are built from them.",
                format!("Leave the manifests in place. {RENDER_AGAIN}"),
            ));
        }
        Ok(bundle)
    }

    /// Reads the gzip tarball that the installer's container uploads.
    pub fn unpack(tarball: &[u8]) -> Result<Self, Failure> {
        let mut archive = tar::Archive::new(GzDecoder::new(tarball).take(BUNDLE_MAX_BYTES));
        let mut files = BTreeMap::new();
        let read = archive.entries().and_then(|entries| {
            for entry in entries {
                let mut entry = entry?;
                let path = entry.path()?.to_string_lossy().trim_start_matches("./").to_owned();
                let plain = entry.header().entry_type().is_file();
                if plain && BUNDLE_FILES.iter().any(|(known, _)| *known == path) {
                    entry.read_to_string(files.entry(path).or_default())?;
                }
            }
            Ok(())
        });
        if archive.into_inner().limit() == 0 {
            return Err(too_large());
        }
        read.map_err(|_| damaged("archive"))?;
        Self::read(|path| files.get(path).map(String::as_str))
    }

    pub fn subscription(&self) -> &str {
        self.cloud_config.text("/subscriptionId")
    }

    pub(super) fn replace_cloud_config(&mut self, config: Value) -> Result<(), Failure> {
        let is_it = |path: &str, _: &str| path == CLOUD_CONFIG;
        let change = |manifest: &mut Value| {
            *manifest.pointer_mut("/data/config")? = format!("{config:#}\n").into();
            Some(())
        };
        self.edit_manifest(is_it, change).ok_or_else(|| damaged(CLOUD_CONFIG))?;
        self.cloud_config = config;
        Ok(())
    }

    /// Changes the first manifest that `is_it` picks by its path and text. `None` if that fails, or
    /// there is none. The installer only copies a manifest, so this is the same as editing it before.
    pub(super) fn edit_manifest(
        &mut self,
        is_it: impl Fn(&str, &str) -> bool,
        change: impl FnOnce(&mut Value) -> Option<()>,
    ) -> Option<()> {
        let mut bootstrap: Value = serde_json::from_str(self.file(BOOTSTRAP)).ok()?;
        let mut files = bootstrap.pointer_mut("/storage/files")?.as_array_mut()?.iter_mut();
        let (file, text) = files.find_map(|file| {
            let path = file.text("/path").strip_prefix(ROOT)?;
            (path.starts_with("manifests/") || path.starts_with("openshift/")).then_some(())?;
            let text = ignition::file_text(file).filter(|text| is_it(path, text))?;
            Some((file, text))
        })?;
        let mut manifest = json::from_yaml(&text)?;
        change(&mut manifest)?;
        *file.get_mut("contents")? = ignition::contents(&manifest.to_string());
        self.files.insert(BOOTSTRAP.to_owned(), bootstrap.to_string());
        Some(())
    }

    pub(super) fn add_manifest(&mut self, name: &str, manifest: &Value) -> Option<()> {
        let mut bootstrap: Value = serde_json::from_str(self.file(BOOTSTRAP)).ok()?;
        bootstrap.pointer_mut("/storage/files")?.as_array_mut()?.push(serde_json::json!({
            "path": format!("{ROOT}manifests/{name}"),
            "mode": 0o644,
            "overwrite": true,
            "contents": ignition::contents(&manifest.to_string()),
        }));
        self.files.insert(BOOTSTRAP.to_owned(), bootstrap.to_string());
        Some(())
    }

    pub(super) fn file(&self, path: &str) -> &str {
        self.files.get(path).map_or("", String::as_str)
    }

    pub(super) fn specs(&self) -> impl Iterator<Item = &MachineSpec> {
        self.masters.iter().chain(&self.workers)
    }
}

fn gather<'a>(file: impl Fn(&str) -> Option<&'a str>) -> Result<BTreeMap<String, String>, Failure> {
    let found = |path| file(path).filter(|text| !text.trim().is_empty());
    let missing = BUNDLE_FILES.iter().filter(|(path, required)| *required && found(path).is_none());
    let missing: Vec<_> = missing.map(|(path, _)| *path).collect();
    if !missing.is_empty() {
        let message = format!("The bundle lacks {}.", missing.join(", "));
        return Err(Failure::new("BundleIncomplete", message, RENDER_AGAIN));
    }
    let files = BUNDLE_FILES.iter().filter_map(|(path, _)| Some((*path, found(path)?)));
    if files.clone().map(|(_, text)| text.len() as u64).sum::<u64>() > BUNDLE_MAX_BYTES {
        return Err(too_large());
    }
    // A value follows a bracket or a comma, so these bound their number without any parsing.
    if files.clone().flat_map(|(_, text)| text.matches(['[', '{', ','])).nth(MOST_VALUES).is_some()
    {
        let message = format!("The bundle's files hold more than {MOST_VALUES} values.");
        return Err(Failure::new("BundleTooLarge", message, RENDER_AGAIN));
    }
    Ok(files.map(|(path, text)| (path.to_owned(), text.to_owned())).collect())
}

pub(super) fn damaged(what: &str) -> Failure {
    let message = format!("The bundle's {what} is not as a current installer writes it.");
    Failure::new("BundleDamaged", message, RENDER_AGAIN)
}

fn too_large() -> Failure {
    let message = format!("The bundle is larger than {} MiB.", BUNDLE_MAX_BYTES >> 20);
    Failure::new("BundleTooLarge", message, "Apply large manifests after the install instead.")
}

/// The files that `bootstrap.ign` puts below `/opt/openshift`.
struct Assets<'a> {
    config: &'a Value,
    /// What is left of [`ASSET_BYTES`]. Compression and aliases can make a small file a large one.
    allowance: Cell<usize>,
}

impl Assets<'_> {
    fn spend(&self, bytes: usize) -> Result<(), Failure> {
        let left = self.allowance.get().checked_sub(bytes).ok_or_else(|| {
            let message = format!(
                "The bundle's certificates and machines unpack to over {} MiB.",
                ASSET_BYTES >> 20
            );
            Failure::new("BundleTooLarge", message, RENDER_AGAIN)
        })?;
        self.allowance.set(left);
        Ok(())
    }

    fn text(&self, path: &str, file: &Value) -> Result<String, Failure> {
        let text = ignition::file_text(file).ok_or_else(|| damaged(path))?;
        self.spend(text.len().max(SMALLEST_ASSET)).map(|()| text)
    }

    fn document(&self, path: &str, text: &str) -> Result<Value, Failure> {
        let document = json::from_yaml(text).ok_or_else(|| damaged(path))?;
        self.spend(json::weight(&document)).map(|()| document)
    }

    fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, &Value)> {
        let files = self.config.items("/storage/files").iter();
        files
            .filter_map(|file| Some((file.text("/path").strip_prefix(ROOT)?, file)))
            .filter(move |(path, _)| path.starts_with(prefix))
    }

    fn manifests(&self, prefix: &str) -> impl Iterator<Item = Result<Value, Failure>> {
        self.under(prefix).map(|(path, file)| self.document(path, &self.text(path, file)?))
    }

    /// The document that a ConfigMap holds as text.
    fn embedded(&self, path: &str, pointer: &str) -> Result<Value, Failure> {
        let manifest = self.manifests(path).next().ok_or_else(|| damaged(path))??;
        let document = self.document(path, manifest.text(pointer))?;
        Some(document).filter(Value::is_object).ok_or_else(|| damaged(path))
    }

    fn specs(&self, prefix: &str, pointer: &str) -> Result<Vec<MachineSpec>, Failure> {
        self.manifests(prefix).map(|manifest| MachineSpec::new(&manifest?, pointer)).collect()
    }

    fn login(&self) -> Result<Option<Login>, Failure> {
        let secret = self.manifests("openshift/99_cloud-creds-secret.yaml").next().transpose()?;
        Ok(secret.and_then(|secret| {
            Some(Login {
                has_certificate: false,
                tenant_id: secret.decoded("/data/azure_tenant_id"),
                client_id: secret.decoded("/data/azure_client_id")?,
                client_secret: secret.decoded("/data/azure_client_secret")?,
            })
        }))
    }

    /// A manifest of the user's that cannot be read holds none.
    fn namespaces_with_credentials(&self) -> BTreeSet<String> {
        let files = self.under("manifests/").chain(self.under("openshift/"));
        let texts = files.filter_map(|(_, file)| ignition::file_text(file));
        let texts = texts.filter(|text| text.contains("azure_client_id"));
        let documents = texts.flat_map(|it| serde_saphyr::from_multiple(&it).unwrap_or_default());
        let documents: Vec<Value> = documents.collect();
        let objects = documents.iter().flat_map(|it| it.items("/items").iter().chain([it]));
        let holds = |object: &&Value| {
            let id = object.filled("/data/azure_client_id");
            object.text("/kind") == "Secret"
                && id.or(object.filled("/stringData/azure_client_id")).is_some()
        };
        objects.filter(holds).map(|it| it.text("/metadata/namespace").to_owned()).collect()
    }

    fn validity(&self) -> Result<(OffsetDateTime, OffsetDateTime), Failure> {
        let mut periods = Vec::new();
        for (path, file) in self.under("tls/").filter(|(path, _)| path.ends_with(".crt")) {
            let text = self.text(path, file)?;
            for pem in Pem::iter_from_buffer(text.as_bytes()) {
                let pem = pem.map_err(|_| damaged(path))?;
                let validity = pem.parse_x509().map_err(|_| damaged(path))?.validity().clone();
                periods.push((validity.not_before.to_datetime(), validity.not_after.to_datetime()));
            }
        }
        let shared = periods.into_iter().reduce(|a, b| (a.0.max(b.0), a.1.min(b.1)));
        shared.ok_or_else(|| damaged("set of certificates"))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use base64::prelude::{BASE64_STANDARD, Engine};
    use flate2::{Compression, write::GzEncoder};
    use serde_json::json;

    use super::*;

    /// The code with which `count` manifests of `text` are refused.
    fn refusal(count: usize, text: &str) -> Option<String> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(text.as_bytes()).unwrap();
        let source = format!("data:;base64,{}", BASE64_STANDARD.encode(packer.finish().unwrap()));
        let contents = json!({"source": source, "compression": "gzip"});
        let file = json!({"path": format!("{ROOT}a.yaml"), "contents": contents});
        let config = json!({"storage": {"files": vec![file; count]}});
        let assets = Assets { config: &config, allowance: Cell::new(ASSET_BYTES) };
        assets.manifests("").find_map(Result::err).map(|refusal| refusal.code)
    }

    #[test]
    fn too_many_values_are_refused_before_they_are_parsed() {
        let code = |count| {
            let values = format!("[{}0]", "0,".repeat(count));
            let file = |path: &str| Some(if path == METADATA { values.as_str() } else { "x" });
            gather(file).err().map(|refusal| refusal.code)
        };
        assert_eq!(code(MOST_VALUES - 1), None);
        assert_eq!(code(MOST_VALUES).as_deref(), Some("BundleTooLarge"));
    }

    #[test]
    fn small_files_cannot_unpack_to_a_large_bundle() {
        let long = format!("a: &a {}\n", "x".repeat(100_000));
        let repeated = |times| format!("{long}b: [{}]", "*a,".repeat(times));
        assert_eq!([refusal(10, &long), refusal(1, &repeated(10))], [None, None]);
        for (count, text) in [(50, long.as_str()), (10, &repeated(10)), (3000, "a: 1")] {
            assert_eq!(refusal(count, text).as_deref(), Some("BundleTooLarge"));
        }
        assert_eq!(refusal(1, &repeated(50)).as_deref(), Some("BundleDamaged"));
    }
}

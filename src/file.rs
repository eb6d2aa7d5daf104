//! Reads a command's `FILE`, with the flags that supply what it lacks. The file is never changed.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use touchpaper_blueprint::openshift::{BUNDLE_FILES, bundle_identity};
use touchpaper_cluster::{Document, Failure, Installed, Origin, Overrides, limits};
use touchpaper_engine::State;
use touchpaper_handlers::view::ClusterView;

use crate::cli::Common;
use crate::client::{Client, path_of};
use crate::exit::Result;
use crate::local::Duty;
use crate::{references, show, simulated};

#[derive(Args)]
pub struct FileArgs {
    /// A cluster file, an install-config.yaml, an aks-engine apimodel or DC/OS .tfvars; - for stdin
    file: PathBuf,
    /// The cluster's name
    #[arg(long)]
    name: Option<String>,
    /// The Azure subscription's id
    #[arg(long, value_name = "ID")]
    subscription: Option<String>,
    /// The Azure region
    #[arg(long)]
    region: Option<String>,
    /// Destroy the cluster after this long, such as 8h
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,
    /// Destroy the cluster at this time, such as 2027-01-08T17:00+01:00
    #[arg(long, value_name = "TIME", conflicts_with = "ttl")]
    expires: Option<String>,
    /// A folder that `openshift-install create ignition-configs` wrote
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// The object id of a group of yours in Entra, which is to own a new cluster or pool
    #[arg(long, value_name = "ID")]
    pub owner: Option<String>,
    /// Set one field, such as compute[0].replicas=5; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
}

/// A file's bytes and the flags, before either has been judged.
struct Input {
    bytes: Vec<u8>,
    overrides: Overrides,
    /// Where the paths of its references start.
    folder: PathBuf,
}

impl FileArgs {
    fn load(&self) -> Result<Input> {
        let bytes = read_bounded(&self.file)
            .map_err(|error| unreadable(&self.file, &error, "Check the path."))?;
        let bundle = self.bundle.as_deref().map(read_bundle).transpose()?;
        let identity = bundle.as_ref().map(bundle_identity).transpose()?;
        // Each takes the place of the other in the file.
        let expiry =
            self.expires.iter().flat_map(|at| ["ttl=".to_owned(), format!("expires={at}")]);
        let expiry = expiry.chain(self.ttl.as_ref().map(|_| "expires=".to_owned()));
        let set = self.set.iter().cloned().chain(expiry);
        let overrides = Overrides {
            name: self.name.clone(),
            subscription: self.subscription.clone(),
            region: self.region.clone(),
            ttl: self.ttl.clone(),
            set: set.map(|text| assignment(&text)).collect::<Result<_, _>>()?,
            defaults: Vec::from_iter(
                identity.map(|(subscription, _)| ("subscription".to_owned(), subscription)),
            ),
            bundle,
            ..Overrides::default()
        };
        let folder = self.file.parent().unwrap_or(Path::new("")).to_owned();
        Ok(Input { bytes, overrides, folder })
    }

    /// Whether a flag gives the `ttl`, as opposed to the file.
    pub fn gives_ttl(&self) -> bool {
        let is_ttl = |text: &String| assignment(text).is_ok_and(|(path, _)| path == "ttl");
        self.ttl.is_some() || self.set.iter().any(is_ttl)
    }

    /// Reads the file and shows its warnings.
    pub fn read(&self, simulated: bool) -> Result<Document> {
        self.load()?.read(simulated)
    }

    /// Likewise, for whichever server the command is aimed at. A bad file starts nothing here.
    pub async fn read_for_server(&self, common: &Common) -> Result<Document> {
        let input = self.load()?;
        let document = match input.read(common.sandbox) {
            Err(refusal) if !common.sandbox && common.server().is_some() => {
                let supplied = simulated::read(&input.bytes, &input.overrides).is_ok()
                    && Client::with(common, Duty::Answer, Client::is_simulated).await?;
                if supplied { input.read(true) } else { Err(refusal) }
            }
            read => read,
        };
        let document = match document {
            Err(_) if input.is_of_a_stored_cluster(common).await => {
                Input { overrides: input.leaving_rules_to_the_server(), ..input }
                    .read(common.sandbox)
            }
            read => read,
        }?;
        if common.sandbox {
            warn_of_vaults(&document);
            for size in simulated::unknown_sizes(&document) {
                show::note(format!(
                    "warning: The sandbox does not know the size {size}. Its list is Azure's of August 2026, without retired series."
                ));
            }
        }
        Ok(document)
    }
}

impl Input {
    fn leaving_rules_to_the_server(&self) -> Overrides {
        Overrides { installed: Installed::Perhaps, ..self.overrides.clone() }
    }

    /// Whether the file breaks only rules for new clusters, and the server has its cluster.
    async fn is_of_a_stored_cluster(&self, common: &Common) -> bool {
        let read = if common.sandbox { simulated::read } else { touchpaper_cluster::read };
        let (Err(_), Ok(document)) = (
            read(&self.bytes, &self.overrides),
            read(&self.bytes, &self.leaving_rules_to_the_server()),
        ) else {
            return false;
        };
        let ask = async |client: &mut Client| {
            client.get::<ClusterView>(&path_of(&document.cluster.name)?).await
        };
        let reply = Client::with(&common.for_file(&document), Duty::Answer, ask).await;
        reply.is_ok_and(|reply| reply.value.state != State::Destroyed)
    }

    /// The sandbox supplies what only a real Azure account has.
    fn read(&self, simulated: bool) -> Result<Document> {
        let read = if simulated { simulated::read } else { touchpaper_cluster::read };
        let mut document = read(&self.bytes, &self.overrides)?;
        let secrets = references::fetch(&document.references, &self.folder)?;
        if !secrets.is_empty() {
            document = read(&self.bytes, &Overrides { secrets, ..self.overrides.clone() })?;
        }
        for warning in &document.warnings {
            show::note(format!("warning: {warning}. {}", warning.advice));
        }
        Ok(document)
    }
}

/// The app would only report that the vault's host does not answer.
fn warn_of_vaults(document: &Document) {
    for reference in &document.references {
        if matches!(reference.origin, Origin::KeyVault(_)) {
            let place = &reference.place;
            show::note(format!(
                "warning: {place}: is in Key Vault, and the sandbox does not have your vaults. Pass --set {place}.fromEnv=VARIABLE."
            ));
        }
    }
}

/// The same cluster, to be installed from `files`, which hold its manifests and credentials.
pub fn with_bundle(document: &Document, files: BTreeMap<String, String>) -> Result<Document> {
    let mut file = document.to_json();
    if let Some(file) = file.as_object_mut() {
        file.retain(|key, _| !["manifests", "servicePrincipal"].contains(&key.as_str()));
    }
    let overrides = Overrides { bundle: Some(files), ..Overrides::default() };
    Ok(touchpaper_cluster::read(file.to_string().as_bytes(), &overrides)?)
}

/// The value may be a secret, so a refusal does not repeat it.
fn assignment(text: &str) -> Result<(String, String), Failure> {
    let (path, value) = text
        .split_once('=')
        .ok_or_else(|| Failure::invalid("--set", "has no `=`", "Write --set PATH=VALUE."))?;
    Ok((path.trim().to_owned(), value.to_owned()))
}

/// Stops just past the limit, which the reader then refuses by name.
pub fn read_bounded(path: &Path) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> = match path == Path::new("-") {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(path)?),
    };
    let mut bytes = Vec::new();
    source.take(limits::SUBMISSION_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read_bundle(folder: &Path) -> Result<BTreeMap<String, String>, Vec<Failure>> {
    let (mut files, mut problems) = (BTreeMap::new(), Vec::new());
    for (name, required) in BUNDLE_FILES {
        let path = folder.join(name);
        let text = read_bounded(&path)
            .and_then(|bytes| String::from_utf8(bytes).map_err(std::io::Error::other));
        match text {
            Ok(text) => drop(files.insert((*name).to_owned(), text)),
            Err(error) if !required && error.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => {
                let advice =
                    "Pass the folder that `openshift-install create ignition-configs` wrote.";
                problems.push(unreadable(&path, &error, advice));
            }
        }
    }
    if problems.is_empty() { Ok(files) } else { Err(problems) }
}

fn unreadable(path: &Path, error: &std::io::Error, advice: &str) -> Failure {
    Failure::invalid(path.display().to_string(), format!("cannot be read: {error}"), advice)
}

//! A file that has been read and found valid.

use std::fmt;

use serde_json::{Map, Value as Json};

use crate::envelope::{self, Envelope};
use crate::input::{Field, Node, Report, UnknownKeys, Value, WHOLE_FILE, yaml};
use crate::source::{Overrides, Source};
use crate::{Cluster, Distribution, Failure, Reference, Secrets, dcos, limits, openshift, pool};

#[derive(Clone)]
pub struct Document {
    pub cluster: Cluster,
    pub secrets: Secrets,
    pub warnings: Vec<Failure>,
    /// The secrets that `secrets` lacks. To get them in, read again with `Overrides::secrets`.
    pub references: Vec<Reference>,
    /// The file is in a retired tool's format, and was translated.
    pub imported: bool,
    /// For a pool's file. `cluster` is then any one of its clusters.
    pub pool: Option<pool::Spec>,
    /// The equivalent cluster file, which holds secrets.
    file: Json,
    pool_file: Option<Json>,
    without_gates: Option<Json>,
}

/// Reads a file of any format, told apart by content. The error is every problem that it has.
pub fn read(bytes: &[u8], overrides: &Overrides) -> Result<Document, Vec<Failure>> {
    let report = Report::new(overrides.secrets.clone(), overrides.installed.clone());
    let document = read_into(&report, bytes, overrides).map_err(|fatal| report.problem(fatal));
    match (document, report.finish()) {
        (Ok(document), (problems, warnings)) if problems.is_empty() => {
            Ok(Document { warnings, ..document })
        }
        (_, (problems, _)) => Err(problems),
    }
}

/// The document means something only if `report` is left without problems.
fn read_into(report: &Report, bytes: &[u8], overrides: &Overrides) -> Result<Document, Failure> {
    let mut source = Source::open(bytes, report)?;
    source.apply(overrides, report)?;
    let (cluster, secrets) = read_fields(&source, report);
    let pool = source.pool.as_ref().map(|pool| {
        let [pool, inner] = [pool, &source.envelope].map(|node| Field::root(node, "", report));
        pool::read(&pool, &inner, &cluster, &secrets)
    });
    let if_new = report.take_problems_if_new();
    for problem in crate::new_values::problems(if_new, (&cluster, &secrets), overrides) {
        report.problem(problem);
    }
    let references = report.take_deferred();
    if references.len() > limits::REFERENCES {
        let message = format!("has more than {} references", limits::REFERENCES);
        return Err(Failure::invalid(
            WHOLE_FILE,
            message,
            "Write the values that are not secret in the file.",
        ));
    }
    let file = cluster_file(&source, &cluster);
    let imported = source.import.is_some();
    let without_gates = imported.then(|| {
        let mut file = file.clone();
        drop_translated_gates(&source.envelope, &mut file);
        file
    });
    let without_gates = without_gates.filter(|it| *it != file);
    let warnings = Vec::new();
    let pool_file = source.pool.as_ref().map(|pool| pool::file(pool, &file));
    Ok(Document {
        cluster,
        secrets,
        warnings,
        references,
        imported,
        pool,
        file,
        pool_file,
        without_gates,
    })
}

fn drop_translated_gates(node: &Node, file: &mut Json) {
    match (&node.value, file) {
        (Value::List(nodes), Json::Array(items)) => {
            nodes.iter().zip(items).for_each(|(node, item)| drop_translated_gates(node, item));
        }
        (Value::Map(nodes), Json::Object(entries)) => {
            for (key, node) in nodes {
                let flags = entries.get_mut(key);
                let is_translated = node.get("feature-gates").is_some_and(|it| it.origin.is_some());
                match flags {
                    Some(Json::Object(flags)) if is_translated && key.ends_with("Flags") => {
                        flags.retain(|name, _| name != "feature-gates");
                    }
                    Some(entry) => drop_translated_gates(node, entry),
                    None => {}
                }
            }
        }
        _ => {}
    }
}

pub fn read_fields(source: &Source, report: &Report) -> (Cluster, Secrets) {
    let file = Field::root(&source.envelope, "", report);
    let document = Field::root(&source.document, source.document_place, report);
    file.allow(&envelope::KEYS);
    file.allow(source.format.keys);
    file.allow(source.format.wrapped.as_ref().map(|wrapped| wrapped.key).as_slice());
    file.get("distribution").choice(&[source.format.distribution]);
    let (cluster, secrets) = (source.format.read)(Envelope::read(&file), &file, &document);
    crate::schedule::check(&file, &cluster);
    file.report_unread(UnknownKeys::Refuse);
    file.refuse_misplaced_references();
    document.refuse_misplaced_references();
    (cluster, secrets)
}

fn cluster_file(source: &Source, cluster: &Cluster) -> Json {
    let mut file = Map::new();
    for key in envelope::KEYS.iter().chain(source.format.keys) {
        let value = match *key {
            "distribution" => cluster.distribution.name().into(),
            "name" => cluster.name.as_str().into(),
            "region" => cluster.region.as_str().into(),
            _ => match source.envelope.get(key).filter(|node| !node.is_blank()) {
                Some(node) => node.to_json(),
                None => continue,
            },
        };
        file.insert((*key).to_owned(), value);
    }
    if let Some(wrapped) = &source.format.wrapped {
        file.insert(wrapped.key.to_owned(), source.document.to_json());
    }
    let mut file = Json::from(file);
    if source.import.is_some() {
        drop_blanks(&mut file);
    }
    file
}

/// A translation has an entry for every field that the original could have had.
fn drop_blanks(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(drop_blanks),
        Json::Object(entries) => entries.retain(|_, value| {
            drop_blanks(value);
            match value {
                Json::Null => false,
                Json::Array(items) => !items.is_empty(),
                Json::Object(entries) => !entries.is_empty(),
                _ => true,
            }
        }),
        _ => {}
    }
}

impl Document {
    /// The equivalent Touchpaper file, secrets included.
    pub fn to_json(&self) -> Json {
        self.pool_file.as_ref().unwrap_or(&self.file).clone()
    }

    /// The equivalent Touchpaper file, secrets included.
    pub fn to_yaml(&self) -> String {
        yaml::write(&self.to_json())
    }

    /// The same, but for a pool the file of one of its clusters.
    pub fn cluster_file(&self) -> &Json {
        &self.file
    }

    /// `to_json` less the feature gates of an apimodel, if it has any. Clusters have been installed so.
    pub fn without_gates(&self) -> Option<&Json> {
        self.without_gates.as_ref()
    }

    /// This OpenShift file as if it had the bundle of the `stored` cluster, which decides the
    /// release, the principal and the manifests. `None` if it has its own, or that one has none.
    pub fn with_bundle_of(
        &self,
        stored: &Cluster,
        secrets: &Secrets,
    ) -> Option<(Cluster, Secrets)> {
        use openshift::secret::{INSTALL_CONFIG, PULL_SECRET};
        let (mut cluster, mut secrets) = (self.cluster.clone(), secrets.clone());
        let (Distribution::OpenShift(own), Distribution::OpenShift(stored)) =
            (&mut cluster.distribution, &stored.distribution)
        else {
            return None;
        };
        (stored.has_bundle && !own.has_bundle).then_some(())?;
        own.has_bundle = true;
        own.release.clone_from(&stored.release);
        own.service_principal.clone_from(&stored.service_principal);
        let given = |name| Some((name, self.secrets.get(name)?));
        secrets.merge([INSTALL_CONFIG, PULL_SECRET].into_iter().filter_map(given).collect());
        Some((cluster, secrets))
    }

    /// What this valid file still lacks before it can be installed.
    pub fn missing(&self) -> Vec<Failure> {
        let subscription = self.cluster.subscription.is_none().then(|| {
            let advice = "Pass `--subscription ID`. `az account show --query id` prints yours.";
            Failure::invalid("subscription", "is needed to install", advice)
        });
        let others = match &self.cluster.distribution {
            Distribution::OpenShift(cluster) => {
                openshift::missing(cluster, self.cluster.cloud, &self.secrets)
            }
            Distribution::Dcos(cluster) => dcos::missing(cluster),
            Distribution::Kubernetes(_) => Vec::new(),
        };
        subscription.into_iter().chain(others).collect()
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document")
            .field("cluster", &self.cluster)
            .field("secrets", &self.secrets)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

//! Reads an OpenShift release image from its registry, to learn which images it is made of.

mod session;
mod spec;

use std::{collections::BTreeMap, io::Read, path::Path};

use aws_lc_rs::digest;
use bytes::Bytes;
use serde_json::Value;

use session::Session;
use spec::PullSecret;
pub use spec::{PullSpec, RegistryLogin};

use crate::{Error, Result, Seams, network::MAX_REPLY_BYTES, wire};

const REFERENCES: &str = "release-manifests/image-references";
const MAX_REFERENCES_BYTES: u64 = 8 << 20;
const MAX_UNPACKED_BYTES: u64 = 512 << 20;
/// A release's manifests are added last, on top of an operating system that we need not fetch.
const MAX_LAYERS_SEARCHED: usize = 8;

#[derive(Clone, Debug)]
pub struct Registry {
    secret: PullSecret,
    /// Each a source and a mirror of it: a registry, or the start of repositories' names.
    mirrors: Vec<(String, String)>,
    seams: Seams,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    /// The release by digest, so that a moved tag cannot change it.
    pub pinned: PullSpec,
    /// Such as `4.19.3`.
    pub version: Option<String>,
    images: BTreeMap<String, String>,
}

impl Release {
    /// One of the release's images, such as `installer`.
    pub fn image(&self, name: &str) -> Result<PullSpec> {
        let missing =
            || Error::invalid(format!("The release {} has no image named {name}.", self.pinned));
        PullSpec::parse(self.images.get(name).ok_or_else(missing)?)
    }
}

impl Registry {
    /// `pull_secret` is JSON with `auths`.
    pub fn new(pull_secret: &str, seams: &Seams) -> Result<Self> {
        Ok(Self {
            secret: PullSecret::parse(pull_secret)?,
            mirrors: Vec::new(),
            seams: seams.clone(),
        })
    }

    pub fn with_mirrors(self, mirrors: Vec<(String, String)>) -> Self {
        Self { mirrors, ..self }
    }

    /// Asks the image's own registry first, because a mirror may be within reach of only the
    /// cluster. If none has it, the error is that of the last one that answered.
    async fn anywhere<T, F: Future<Output = Result<T>>>(
        &self,
        image: &PullSpec,
        ask: impl Fn(PullSpec) -> F,
    ) -> Result<T> {
        let mut outcome = ask(image.clone()).await;
        for copy in Vec::from_iter(self.mirrors.iter().filter_map(|it| image.mirrored(it))) {
            let Err(earlier) = outcome else { break };
            outcome = ask(copy).await.map_err(|error| match (error.status, earlier.status) {
                (None, Some(_)) => earlier,
                _ => error,
            });
        }
        outcome
    }

    pub fn login_for(&self, image: &PullSpec) -> Result<Option<RegistryLogin>> {
        self.secret.login_for(image)
    }

    /// Succeeds if the registry lets this pull secret have the image.
    pub async fn check_pull(&self, image: &PullSpec) -> Result<()> {
        self.anywhere(image, |place| async move { self.check_pull_at(&place).await }).await
    }

    async fn check_pull_at(&self, image: &PullSpec) -> Result<()> {
        let login = self.login_for(image)?;
        let mut session = Session { image, login, seams: &self.seams, authorization: None };
        session.fetch("manifests", &image.reference).await.map(drop)
    }

    /// The image itself, or its part for linux/amd64 if it is for several architectures, by
    /// the name under which it can be had.
    pub async fn amd64_image(&self, image: &PullSpec) -> Result<PullSpec> {
        self.anywhere(image, |place| async move { self.amd64_image_at(&place).await }).await
    }

    async fn amd64_image_at(&self, image: &PullSpec) -> Result<PullSpec> {
        let login = self.login_for(image)?;
        let mut session = Session { image, login, seams: &self.seams, authorization: None };
        let top = verified(&mut session, "manifests", &image.reference).await?;
        let part = for_amd64(&wire::json(&top, "The image's manifest")?);
        Ok(PullSpec { reference: part.unwrap_or_else(|| digest_of(&top)), ..image.clone() })
    }

    /// Of a release for several architectures, reads the one for linux/amd64. It keeps its own
    /// name, because the cluster turns to the mirrors by itself.
    pub async fn release(&self, image: &PullSpec) -> Result<Release> {
        let found =
            self.anywhere(image, |place| async move { self.release_at(&place).await }).await?;
        let pinned = PullSpec { reference: found.pinned.reference, ..image.clone() };
        Ok(Release { pinned, ..found })
    }

    async fn release_at(&self, image: &PullSpec) -> Result<Release> {
        let mut session = Session {
            image,
            login: self.login_for(image)?,
            seams: &self.seams,
            authorization: None,
        };
        let top = verified(&mut session, "manifests", &image.reference).await?;
        let pinned = PullSpec { reference: digest_of(&top), ..image.clone() };
        let mut manifest: Value = wire::json(&top, "The image's manifest")?;
        if manifest.get("manifests").is_some() {
            let digest = for_amd64(&manifest)
                .ok_or_else(|| Error::invalid(format!("{image} has no image for linux/amd64.")))?;
            manifest = wire::json(
                &verified(&mut session, "manifests", &digest).await?,
                "The image's manifest",
            )?;
        }
        for digest in layers_to_search(&manifest) {
            let layer = verified(&mut session, "blobs", &digest).await?;
            let found = tokio::task::spawn_blocking(move || references_in(&layer))
                .await
                .map_err(std::io::Error::other);
            let found = found.flatten().map_err(|error| {
                Error::unexpected(format!("A layer of {image} cannot be unpacked: {error}."))
            })?;
            if let Some(references) = found {
                return Ok(read_release(pinned, &wire::json(&references, REFERENCES)?));
            }
        }
        Err(Error::invalid(format!(
            "{image} is not an OpenShift release: its top layers have no {REFERENCES}."
        )))
    }
}

async fn verified(session: &mut Session<'_>, kind: &str, reference: &str) -> Result<Bytes> {
    let bytes = session.fetch(kind, reference).await?;
    if spec::is_digest(reference) && digest_of(&bytes) != reference {
        return Err(Error::unexpected(format!(
            "What {} sent does not match the digest {reference}.",
            session.image.registry
        )));
    }
    Ok(bytes)
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest::digest(&digest::SHA256, bytes)))
}

fn digest_in(descriptor: &Value) -> Option<String> {
    wire::text(descriptor, "/digest").filter(|digest| spec::is_digest(digest))
}

fn for_amd64(index: &Value) -> Option<String> {
    let is = |entry: &Value, pointer, wanted| wire::text(entry, pointer).as_deref() == Some(wanted);
    let mut entries = wire::items(index, "/manifests");
    digest_in(entries.find(|entry| {
        is(entry, "/platform/os", "linux") && is(entry, "/platform/architecture", "amd64")
    })?)
}

/// Topmost first, down to the first that is too large to fetch.
fn layers_to_search(manifest: &Value) -> Vec<String> {
    let layers: Vec<_> = wire::items(manifest, "/layers").collect();
    let fits = |layer: &&Value| {
        layer.get("size").and_then(Value::as_u64).is_none_or(|size| size <= MAX_REPLY_BYTES as u64)
    };
    layers
        .into_iter()
        .rev()
        .take_while(fits)
        .take(MAX_LAYERS_SEARCHED)
        .filter_map(digest_in)
        .collect()
}

fn references_in(layer: &[u8]) -> std::io::Result<Option<Vec<u8>>> {
    let mut archive =
        tar::Archive::new(flate2::read::MultiGzDecoder::new(layer).take(MAX_UNPACKED_BYTES));
    for entry in archive.entries()? {
        let entry = entry?;
        if Path::new("/").join(entry.path()?) == Path::new("/").join(REFERENCES) {
            let mut bytes = Vec::new();
            entry.take(MAX_REFERENCES_BYTES).read_to_end(&mut bytes)?;
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

fn read_release(pinned: PullSpec, stream: &Value) -> Release {
    let image = |tag| Some((wire::text(tag, "/name")?, wire::text(tag, "/from/name")?));
    Release {
        pinned,
        version: wire::text(stream, "/metadata/name"),
        images: wire::items(stream, "/spec/tags").filter_map(image).collect(),
    }
}

#[cfg(test)]
mod tests;

//! An image's name, and the login that a pull secret holds for it.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use secrecy::SecretString;
use serde::Deserialize;

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullSpec {
    /// A host, perhaps with a port.
    pub registry: String,
    pub repository: String,
    /// A tag, or a digest like `sha256:…`.
    pub reference: String,
}

impl PullSpec {
    /// Needs the registry, and a tag or digest. Given both, the digest counts.
    pub fn parse(text: &str) -> Result<Self> {
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
            let registry = r"[a-zA-Z0-9-]+(?:(?:\.[a-zA-Z0-9-]+)+(?::[0-9]+)?|:[0-9]+)";
            let (part, tag) = (r"[a-z0-9][a-z0-9._-]*", r"[a-zA-Z0-9_][a-zA-Z0-9._-]{0,127}");
            let pattern = format!(
                r"^({registry})/({part}(?:/{part})*)(?::({tag}))?(?:@(sha256:[0-9a-f]{{64}}))?$"
            );
            Regex::new(&pattern).expect("the pattern is valid")
        });
        let parts = SHAPE.captures(text.trim());
        let part = |index| Some(parts.as_ref()?.get(index)?.as_str().to_owned());
        match (part(1), part(2), part(4).or_else(|| part(3))) {
            (Some(registry), Some(repository), Some(reference)) => {
                Ok(Self { registry: registry.to_lowercase(), repository, reference })
            }
            _ => Err(Error::invalid(format!(
                "{text:?} is not an image's full name. Write REGISTRY/REPOSITORY:TAG or REGISTRY/REPOSITORY@sha256:DIGEST."
            ))),
        }
    }

    /// Its name at the mirror, if it lies below the source. Mirroring a release copies its tag too.
    pub(super) fn mirrored(&self, (source, mirror): &(String, String)) -> Option<Self> {
        let name = format!("{}/{}", self.registry, self.repository);
        let rest = name.strip_prefix(source).filter(|it| it.is_empty() || it.starts_with('/'))?;
        let copy = Self::parse(&format!("{mirror}{rest}:any")).ok()?;
        Some(Self { reference: self.reference.clone(), ..copy })
    }
}

impl fmt::Display for PullSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if is_digest(&self.reference) { '@' } else { ':' };
        write!(f, "{}/{}{separator}{}", self.registry, self.repository, self.reference)
    }
}

pub(super) fn is_digest(reference: &str) -> bool {
    reference.contains(':')
}

#[derive(Clone, Debug)]
pub struct RegistryLogin {
    pub server: String,
    pub username: String,
    pub password: SecretString,
}

#[derive(Clone, Deserialize)]
pub(super) struct PullSecret {
    auths: BTreeMap<String, Entry>,
}

#[derive(Clone, Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
}

impl fmt::Debug for PullSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.auths.keys()).finish()
    }
}

impl PullSecret {
    pub(super) fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json)
            .map_err(|_| Error::invalid("The pull secret is not a JSON object with `auths`."))
    }

    /// A key is a registry, or a path in one. The longest that covers the image wins.
    pub(super) fn login_for(&self, image: &PullSpec) -> Result<Option<RegistryLogin>> {
        let path = format!("{}/{}/", image.registry, image.repository);
        let scopes = self.auths.iter().map(|(key, entry)| (scope(key), entry));
        let covering = scopes.filter(|(scope, _)| path.starts_with(&format!("{scope}/")));
        let Some((scope, entry)) = covering.max_by_key(|(scope, _)| scope.len()) else {
            return Ok(None);
        };
        let (username, password) = entry.login().ok_or_else(|| {
            Error::invalid(format!(
                "The pull secret's `auth` for {scope} is not USER:PASSWORD in base64."
            ))
        })?;
        Ok(Some(RegistryLogin {
            server: image.registry.clone(),
            username,
            password: password.into(),
        }))
    }
}

/// Older tools write a key as a URL, whose path means nothing.
fn scope(key: &str) -> String {
    let scope = match key.split_once("://") {
        Some((_, rest)) => rest.split('/').next().unwrap_or(rest),
        None => key.trim_end_matches('/'),
    };
    scope.to_lowercase()
}

impl Entry {
    fn login(&self) -> Option<(String, String)> {
        let Some(auth) = self.auth.as_ref().filter(|auth| !auth.is_empty()) else {
            return self.username.clone().zip(self.password.clone());
        };
        let pair = String::from_utf8(BASE64_STANDARD.decode(auth.trim()).ok()?).ok()?;
        let (username, password) = pair.split_once(':')?;
        Some((username.to_owned(), password.to_owned()))
    }
}

//! A secret that a file names instead of holding it.

use url::Url;

use crate::Failure;

pub const KEY_VAULT: &str = "fromKeyVault";
const FILE: &str = "fromFile";
const ENVIRONMENT: &str = "fromEnv";
pub const KEYS: [&str; 3] = [KEY_VAULT, FILE, ENVIRONMENT];

/// A field whose value the reader has not been given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub place: String,
    pub line: Option<u64>,
    pub origin: Origin,
}

impl Reference {
    pub fn problem(&self, message: impl Into<String>, advice: impl Into<String>) -> Failure {
        Failure { line: self.line, ..Failure::invalid(&self.place, message, advice) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    KeyVault(VaultSecret),
    File(String),
    Environment(String),
}

impl Origin {
    /// `key` is one of [`KEYS`].
    pub(crate) fn parse(key: &str, text: &str) -> Result<Self, Failure> {
        match key {
            KEY_VAULT => VaultSecret::parse(text).map(Self::KeyVault).ok_or_else(|| {
                let advice = "Write `https://VAULT.vault.azure.net/secrets/NAME`, \
                    and `/VERSION` if you want one.";
                Failure::invalid_value("is not the URL of a secret", advice)
            }),
            FILE => Ok(Self::File(text.to_owned())),
            _ if text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
                Ok(Self::Environment(text.to_owned()))
            }
            _ => Err(Failure::invalid_value(
                "is not a variable's name",
                "Write the name, without `$`.",
            )),
        }
    }

    pub fn key(&self) -> &'static str {
        match self {
            Self::KeyVault(_) => KEY_VAULT,
            Self::File(_) => FILE,
            Self::Environment(_) => ENVIRONMENT,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VaultSecret {
    /// In lower case.
    pub vault: String,
    /// The rest of the host, which says whose vault it is.
    pub suffix: String,
    pub name: String,
    pub version: Option<String>,
}

impl VaultSecret {
    /// Without its version.
    pub fn url(&self) -> String {
        format!("https://{}.{}/secrets/{}", self.vault, self.suffix, self.name)
    }

    fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let host = url.domain()?;
        let (vault, suffix) = host.split_once('.')?;
        let steps: Vec<_> = url.path().trim_matches('/').split('/').collect();
        let (name, version) = match steps[..] {
            ["secrets", name] => (name, None),
            ["secrets", name, version] => (name, Some(version)),
            _ => return None,
        };
        let is_plain = url.as_str() == format!("https://{host}{}", url.path());
        let is_legal =
            is_name(vault, 24) && is_name(name, 127) && version.is_none_or(|it| is_name(it, 32));
        (is_plain && is_legal).then(|| Self {
            vault: vault.to_owned(),
            suffix: suffix.to_owned(),
            name: name.to_owned(),
            version: version.map(str::to_owned),
        })
    }
}

fn is_name(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

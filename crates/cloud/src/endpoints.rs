//! One installation of a cloud, and its hosts.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Ability, CloudName, Hosts};

const ARM_LABEL: &str = "management.";

/// It is shown as [`Cloud::parse`] reads it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cloud {
    pub name: CloudName,
    /// Of a stamp: what follows `management.` in ARM's host.
    domain: String,
}

/// Who gives the tokens for a cloud's ARM.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authority {
    /// Without a last slash.
    pub login_url: String,
    pub audience: String,
}

impl Authority {
    /// AD FS has this word in place of a tenant's id.
    pub const ADFS: &str = "adfs";

    /// The address before `/adfs`, if that is the authority.
    pub fn adfs_origin(&self) -> Option<&str> {
        self.login_url.strip_suffix(Self::ADFS)?.strip_suffix('/')
    }
}

impl Cloud {
    pub const PUBLIC: Self = Self::of(CloudName::AzurePublicCloud);
    pub const US_GOVERNMENT: Self = Self::of(CloudName::AzureUSGovernmentCloud);
    pub const CHINA: Self = Self::of(CloudName::AzureChinaCloud);

    pub const fn of(name: CloudName) -> Self {
        Self { name, domain: String::new() }
    }

    /// Reads a cloud's name, or the address of a stamp's ARM.
    pub fn parse(text: &str) -> Option<Self> {
        let named = |cloud: &Self| cloud.name.as_str().eq_ignore_ascii_case(text);
        Self::named().find(named).or_else(|| Self::stamp(text))
    }

    /// Those whose name is enough to find them.
    pub fn named() -> impl Iterator<Item = Self> {
        CloudName::ALL.into_iter().map(Self::of).filter(|cloud| !cloud.is_stamp())
    }

    /// `arm_endpoint` is like `https://management.local.azurestack.external/`.
    pub fn stamp(arm_endpoint: &str) -> Option<Self> {
        let text = arm_endpoint.to_ascii_lowercase();
        let host = text.strip_prefix("https://")?.trim_end_matches('/');
        let domain = host.strip_prefix(ARM_LABEL)?;
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let is_stamp = host.len() <= 200
            && domain.contains('.')
            && domain.split('.').all(is_label)
            && Self::named().all(|cloud| cloud.arm_host() != host);
        is_stamp.then(|| Self { name: CloudName::AzureStackCloud, domain: domain.to_owned() })
    }

    /// Its authority, its certificates and what it offers are its operator's choice.
    pub fn is_stamp(&self) -> bool {
        self.hosts().is_none()
    }

    pub fn has(&self, ability: Ability) -> bool {
        self.name.has(ability)
    }

    fn hosts(&self) -> Option<&'static Hosts> {
        self.name.profile().hosts.as_ref()
    }

    pub fn arm_host(&self) -> String {
        self.hosts().map_or_else(|| format!("{ARM_LABEL}{}", self.domain), |it| it.arm.to_owned())
    }

    /// Such as `core.windows.net`.
    pub fn storage_suffix(&self) -> &str {
        self.hosts().map_or(&self.domain, |it| it.storage)
    }

    pub fn vault_suffix(&self) -> String {
        self.hosts().map_or_else(|| format!("vault.{}", self.domain), |it| it.vault.to_owned())
    }

    /// Without a last slash.
    pub fn blob_endpoint(&self, account: &str) -> String {
        format!("https://{account}.blob.{}", self.storage_suffix())
    }

    pub fn serves_blobs_at(&self, host: &str) -> bool {
        let mut suffixes =
            self.hosts().map(|it| it.managed_storage).into_iter().chain([self.storage_suffix()]);
        suffixes.any(|suffix| host.ends_with(&format!(".blob.{suffix}")))
    }

    /// `None` for a stamp, which must be asked.
    pub fn authority(&self) -> Option<Authority> {
        let Hosts { login, arm, .. } = self.hosts()?;
        Some(Authority {
            login_url: format!("https://{login}"),
            audience: format!("https://{arm}"),
        })
    }
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_stamp() {
            true => write!(f, "https://{}", self.arm_host()),
            false => f.write_str(self.name.as_str()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamps_hosts_follow_from_its_address() {
        let stamp = Cloud::parse("HTTPS://Management.East.Example.com/").unwrap();
        assert_eq!(stamp.to_string(), "https://management.east.example.com");
        assert_eq!(stamp.blob_endpoint("logs"), "https://logs.blob.east.example.com");
        assert_eq!(stamp.vault_suffix(), "vault.east.example.com");
        assert!(!stamp.serves_blobs_at("logs.blob.core.windows.net"));
    }

    #[test]
    fn nothing_but_a_name_or_a_stamps_address_is_a_cloud() {
        assert_eq!(Cloud::parse("azurechinacloud"), Some(Cloud::CHINA));
        for text in [
            "AzureStackCloud",
            "http://management.east.example.com",
            "https://portal.east.example.com",
            "https://management.azure.com",
            "https://management.example.com@other.example",
            "https://management.east.example.com/path",
        ] {
            assert_eq!(Cloud::parse(text), None, "{text}");
        }
    }
}

//! The facts that hold for every installation of a cloud.

use serde::{Deserialize, Serialize};

use crate::Ability;

/// As OpenShift and aks-engine spell them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CloudName {
    #[default]
    AzurePublicCloud,
    AzureUSGovernmentCloud,
    AzureChinaCloud,
    AzureStackCloud,
}

pub struct Profile {
    name: &'static str,
    /// As a sentence names it.
    pub title: &'static str,
    /// Each stamp of Azure Stack Hub has its own, which its metadata names.
    pub hosts: Option<Hosts>,
    /// The starts of its regions' names, where those give it away.
    regions: &'static [&'static str],
    lacks: &'static [Ability],
    /// The host in the issuer of Entra's tokens of version 1.
    pub issuer_host: &'static str,
    /// Registries, each with the cloud's own mirror of it.
    pub image_mirrors: &'static [(&'static str, &'static str)],
    /// The first release of OpenShift that takes `userTags` there.
    pub openshift_tags_since: Option<(u32, u32)>,
}

pub struct Hosts {
    pub login: &'static str,
    pub arm: &'static str,
    pub storage: &'static str,
    /// Of the accounts that Azure manages itself, such as those of boot diagnostics.
    pub managed_storage: &'static str,
    pub vault: &'static str,
}

const PUBLIC: Profile = Profile {
    name: "AzurePublicCloud",
    title: "the public cloud",
    hosts: Some(Hosts {
        login: "login.microsoftonline.com",
        arm: "management.azure.com",
        storage: "core.windows.net",
        managed_storage: "storage.azure.net",
        vault: "vault.azure.net",
    }),
    regions: &[],
    lacks: &[],
    issuer_host: "sts.windows.net",
    image_mirrors: &[],
    openshift_tags_since: Some((4, 0)),
};

const US_GOVERNMENT: Profile = Profile {
    name: "AzureUSGovernmentCloud",
    title: "the US government cloud",
    hosts: Some(Hosts {
        login: "login.microsoftonline.us",
        arm: "management.usgovcloudapi.net",
        storage: "core.usgovcloudapi.net",
        managed_storage: "storage.usgovcloudapi.net",
        vault: "vault.usgovcloudapi.net",
    }),
    regions: &["usgov", "usdod"],
    lacks: &[Ability::Prices],
    openshift_tags_since: Some((4, 22)),
    ..PUBLIC
};

const CHINA: Profile = Profile {
    name: "AzureChinaCloud",
    title: "the China cloud",
    hosts: Some(Hosts {
        login: "login.chinacloudapi.cn",
        arm: "management.chinacloudapi.cn",
        storage: "core.chinacloudapi.cn",
        managed_storage: "storage.chinacloudapi.cn",
        vault: "vault.azure.cn",
    }),
    regions: &["china"],
    lacks: &[Ability::Prices],
    issuer_host: "sts.chinacloudapi.cn",
    // From Microsoft's lists of the hosts that AKS and Azure Arc need in China.
    image_mirrors: &[
        ("docker.io", "dockerhub.azk8s.cn"),
        ("mcr.microsoft.com", "mcr.azure.cn"),
        ("quay.io", "quay.azk8s.cn"),
        ("registry.k8s.io", "registryk8s.azk8s.cn"),
    ],
    openshift_tags_since: None,
};

/// Some stamps have some of the abilities, but no source shows one that all have.
const STACK_HUB: Profile = Profile {
    name: "AzureStackCloud",
    title: "Azure Stack Hub",
    hosts: None,
    lacks: Ability::ALL,
    openshift_tags_since: None,
    ..PUBLIC
};

impl CloudName {
    pub const ALL: [Self; 4] = [
        Self::AzurePublicCloud,
        Self::AzureUSGovernmentCloud,
        Self::AzureChinaCloud,
        Self::AzureStackCloud,
    ];

    pub fn profile(self) -> &'static Profile {
        [&PUBLIC, &US_GOVERNMENT, &CHINA, &STACK_HUB][self as usize]
    }

    pub fn as_str(self) -> &'static str {
        self.profile().name
    }

    pub fn has(self, ability: Ability) -> bool {
        !self.profile().lacks.contains(&ability)
    }

    /// Such as "needs IPv6, which Azure Stack Hub lacks". `None` if it has the ability.
    pub fn refusal(self, ability: Ability) -> Option<String> {
        let title = self.profile().title;
        (!self.has(ability)).then(|| format!("needs {ability}, which {title} lacks"))
    }

    /// The cloud that a region's name gives away. Other names say nothing.
    pub fn of_region(region: &str) -> Option<Self> {
        let starts = |cloud: &Self| cloud.profile().regions.iter().any(|it| region.starts_with(it));
        Self::ALL.into_iter().find(starts)
    }
}

//! The one table of API versions, for direct calls and for templates.

use crate::CloudName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Authorization,
    /// The data plane of storage accounts.
    Blobs,
    Compute,
    ContainerGroups,
    Disks,
    Dns,
    Galleries,
    Identities,
    MarketplaceTerms,
    Network,
    PrivateDns,
    Resources,
    Skus,
    Storage,
    /// The date in a template's `$schema`.
    Templates,
    /// The data plane of vaults.
    VaultData,
    Vaults,
}

/// By the start of a resource's type, the more specific first.
const BY_KIND: &[(&str, Api)] = &[
    ("microsoft.authorization/", Api::Authorization),
    ("microsoft.compute/disk", Api::Disks),
    ("microsoft.compute/galleries", Api::Galleries),
    ("microsoft.compute/snapshots", Api::Disks),
    ("microsoft.compute/", Api::Compute),
    ("microsoft.containerinstance/", Api::ContainerGroups),
    ("microsoft.keyvault/", Api::Vaults),
    ("microsoft.managedidentity/", Api::Identities),
    ("microsoft.network/dnszones", Api::Dns),
    ("microsoft.network/privatednszones", Api::PrivateDns),
    ("microsoft.network/", Api::Network),
    ("microsoft.resources/", Api::Resources),
    ("microsoft.storage/", Api::Storage),
];

impl Api {
    /// `kind` is like `Microsoft.Compute/disks`.
    pub fn of_kind(kind: &str) -> Option<Self> {
        let kind = kind.to_lowercase();
        BY_KIND.iter().find(|(start, _)| kind.starts_with(start)).map(|(_, api)| *api)
    }

    /// `None` if the cloud lacks this API. Government and China lag behind the public cloud, so
    /// they get a version that they are known to have, where one is known. A stamp's are those of
    /// the profile `2020-09-01-hybrid`.
    #[rustfmt::skip]
    pub fn version(self, cloud: CloudName) -> Option<&'static str> {
        let versions = match self {
            //                         public        Government    China         Stack Hub
            Self::Authorization =>    ["2022-04-01", "2022-04-01", "2022-04-01", "2015-07-01"],
            Self::Blobs =>            ["2026-04-06", "2020-12-06", "2020-12-06", "2019-07-07"],
            Self::Compute =>          ["2024-03-01", "2024-03-01", "2024-03-01", "2020-06-01"],
            Self::ContainerGroups =>  ["2023-05-01", "2023-05-01", "2023-05-01", ""],
            Self::Disks =>            ["2023-10-02", "2023-10-02", "2023-10-02", "2019-07-01"],
            Self::Dns =>              ["2018-05-01", "2018-05-01", "2018-05-01", "2018-05-01"],
            Self::Galleries =>        ["2023-07-03", "2023-07-03", "2023-07-03", ""],
            Self::Identities =>       ["2023-01-31", "2023-01-31", "2023-01-31", ""],
            Self::MarketplaceTerms => ["2021-01-01", "2021-01-01", "2021-01-01", ""],
            Self::Network =>          ["2023-11-01", "2023-11-01", "2023-11-01", "2018-11-01"],
            Self::PrivateDns =>       ["2020-06-01", "2020-06-01", "2020-06-01", ""],
            Self::Resources =>        ["2024-03-01", "2021-04-01", "2021-04-01", "2019-10-01"],
            Self::Skus =>             ["2021-07-01", "2021-07-01", "2021-07-01", ""],
            Self::Storage =>          ["2023-05-01", "2023-05-01", "2023-05-01", "2019-06-01"],
            Self::Templates =>        ["2019-04-01", "2019-04-01", "2019-04-01", "2015-01-01"],
            Self::VaultData =>        ["7.4",        "7.1",        "7.1",        "7.1"],
            // Azure retires every earlier one in February 2027.
            Self::Vaults =>           ["2026-02-01", "2026-02-01", "2026-02-01", "2019-09-01"],
        };
        Some(versions[cloud as usize]).filter(|version| !version.is_empty())
    }
}

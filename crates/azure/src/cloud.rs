//! The endpoints of each Azure cloud.

#[derive(Debug, PartialEq, Eq)]
pub struct Cloud {
    /// As OpenShift and aks-engine spell it.
    pub name: &'static str,
    pub login_host: &'static str,
    pub arm_host: &'static str,
    pub storage_suffix: &'static str,
    /// Of the accounts that Azure manages itself, such as those of boot diagnostics.
    pub managed_storage_suffix: &'static str,
    pub vault_suffix: &'static str,
}

impl Cloud {
    pub const PUBLIC: Self = Self {
        name: "AzurePublicCloud",
        login_host: "login.microsoftonline.com",
        arm_host: "management.azure.com",
        storage_suffix: "core.windows.net",
        managed_storage_suffix: "storage.azure.net",
        vault_suffix: "vault.azure.net",
    };
    pub const US_GOVERNMENT: Self = Self {
        name: "AzureUSGovernmentCloud",
        login_host: "login.microsoftonline.us",
        arm_host: "management.usgovcloudapi.net",
        storage_suffix: "core.usgovcloudapi.net",
        managed_storage_suffix: "storage.usgovcloudapi.net",
        vault_suffix: "vault.usgovcloudapi.net",
    };
    pub const CHINA: Self = Self {
        name: "AzureChinaCloud",
        login_host: "login.chinacloudapi.cn",
        arm_host: "management.chinacloudapi.cn",
        storage_suffix: "core.chinacloudapi.cn",
        managed_storage_suffix: "storage.chinacloudapi.cn",
        vault_suffix: "vault.azure.cn",
    };
    pub const ALL: [&'static Self; 3] = [&Self::PUBLIC, &Self::US_GOVERNMENT, &Self::CHINA];

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|cloud| cloud.name.eq_ignore_ascii_case(name))
    }

    pub fn arm_scope(&self) -> String {
        format!("https://{}/.default", self.arm_host)
    }

    /// The blob endpoint of a storage account.
    pub fn blob_url(&self, account: &str) -> crate::Result<url::Url> {
        if account.is_empty() || !account.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(crate::Error::invalid(format!(
                "{account:?} is not a storage account's name."
            )));
        }
        crate::wire::parse_url(
            &format!("https://{account}.blob.{}/", self.storage_suffix),
            "The blob endpoint",
        )
    }

    pub(crate) fn serves_blobs_at(&self, host: &str) -> bool {
        [self.storage_suffix, self.managed_storage_suffix]
            .iter()
            .any(|suffix| host.ends_with(&format!(".blob.{suffix}")))
    }
}

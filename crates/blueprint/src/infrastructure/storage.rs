//! A private storage account that the deploying identity can write to.

use touchpaper_cluster::Ability;

use super::{Identities, Site};
use crate::arm::{Resource, Template, Value, kind, object};
use crate::roles::{self, STORAGE_BLOB_DATA_CONTRIBUTOR};

#[derive(Clone)]
pub struct StorageAccount {
    pub name: String,
    pub containers: Vec<&'static str>,
    pub shared_key_access: bool,
    pub https_only: bool,
    /// The object id that may read, write and sign blobs, which even an Owner may not.
    /// Empty only when rendering offline.
    pub writer_id: String,
    pub key: Option<CustomerKey>,
    /// The id of the one subnet that may reach its data. That needs a storage endpoint.
    pub only_subnet: Option<Value>,
}

/// A key of the user's, and an identity of theirs that may already wrap and unwrap with it.
#[derive(Clone, Debug)]
pub struct CustomerKey {
    pub vault_id: String,
    pub name: String,
    pub identity_id: String,
}

impl CustomerKey {
    /// Without a version, the account follows the key's rotation.
    fn encryption(&self) -> Value {
        let vault =
            Value::Existing { kind: kind::VAULT, id: self.vault_id.clone(), path: "vaultUri" };
        object! {
            "keySource": "Microsoft.Keyvault",
            "keyvaultproperties": object! { "keyname": &self.name, "keyvaulturi": vault },
            "identity": object! { "userAssignedIdentity": &self.identity_id },
            "services": object! { "blob": object! { "enabled": true, "keyType": "Account" } },
        }
    }
}

impl StorageAccount {
    /// A globally unique name. `purpose` is at most two lower-case letters.
    pub fn name_for(uid: &str, purpose: &str) -> String {
        format!("tp{uid:.20}{purpose}")
    }

    pub fn container_id(site: &Site, account: &str, container: &str) -> String {
        let account = site.id(kind::STORAGE_ACCOUNT, account);
        format!("{account}/blobServices/default/containers/{container}")
    }

    /// The older kind, whose containers are made through its key when they are first used.
    fn add_with_keys(&self, template: &mut Template, site: &Site) {
        template.add(
            site.resource(kind::STORAGE_ACCOUNT, &self.name)
                .with("kind", "Storage")
                .with("sku", object! { "name": "Standard_LRS" })
                .with("properties", object! { "supportsHttpsTrafficOnly": self.https_only }),
        );
    }

    pub fn add_to(&self, template: &mut Template, site: &Site) {
        if !site.has(Ability::StorageTokens) {
            return self.add_with_keys(template, site);
        }
        let properties = object! {
            "allowBlobPublicAccess": false,
            "allowSharedKeyAccess": self.shared_key_access,
            "minimumTlsVersion": "TLS1_2",
            "supportsHttpsTrafficOnly": self.https_only,
            "networkAcls": self.only_subnet.as_ref().map(|id| object! {
                "defaultAction": "Deny",
                "bypass": "None",
                "virtualNetworkRules": [object! { "id": id.clone(), "action": "Allow" }],
            }),
            "encryption": self.key.as_ref().map(CustomerKey::encryption),
        };
        let user_assigned_ids = self.key.iter().map(|key| key.identity_id.clone()).collect();
        let identities = Identities { system_assigned: false, user_assigned_ids };
        let account = template.add(
            site.resource(kind::STORAGE_ACCOUNT, &self.name)
                .with("kind", "StorageV2")
                .with("identity", identities.value())
                .with("sku", object! { "name": "Standard_LRS" })
                .with("properties", properties),
        );
        for name in &self.containers {
            let container = Resource::child(&account, kind::BLOB_CONTAINER, &["default", name]);
            template.add(container.with("properties", object! { "publicAccess": "None" }));
        }
        if !self.writer_id.is_empty() {
            let scope = site.id(kind::STORAGE_ACCOUNT, &self.name);
            let grant = roles::grant(&scope, &self.writer_id, STORAGE_BLOB_DATA_CONTRIBUTOR);
            // No `principalType`: the writer may be a user.
            let properties = object! {
                "principalId": &self.writer_id,
                "roleDefinitionId": Value::Role(STORAGE_BLOB_DATA_CONTRIBUTOR),
            };
            let assignment = Resource::extension(&account, kind::ROLE_ASSIGNMENT, &grant.name);
            template.add(assignment.with("properties", properties));
        }
    }
}

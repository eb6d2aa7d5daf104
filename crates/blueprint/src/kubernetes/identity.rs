//! Who the cloud provider signs in as, and what it may touch. Only the control plane has its
//! identity, so that no pod on a pool can borrow it.

use std::collections::BTreeSet;

use touchpaper_cluster::kubernetes::{Encryption, Identity, secret};
use touchpaper_cluster::{Failure, Secrets};
use touchpaper_plan::Grant;

use super::boot::KmsKey;
use super::{KubernetesBlueprint, names};
use crate::arm::{Template, kind};
use crate::infrastructure::{Identities, KeyVault};
use crate::{Login, roles};

const PRINCIPAL_ID: &str = "identityprincipalid";
const CLIENT_ID: &str = "identityclientid";
const KMS_KEY_URL: &str = "kmskeyurl";
const KMS_KEY: &str = "etcd";

/// The output for the system-assigned identity of the scale set, or of one of the machines.
pub fn principal_output(index: usize) -> String {
    format!("member{index}principalid")
}

impl KubernetesBlueprint<'_> {
    /// A control plane that someone else runs has its own.
    fn identity(&self) -> Option<&Identity> {
        self.config.control_plane.as_ref().map(|_| &self.config.identity)
    }

    pub(super) fn login(&self, submitted: &Secrets) -> Option<Login> {
        let Some(Identity::ServicePrincipal(principal)) = self.identity() else { return None };
        Some(Login {
            tenant_id: principal.tenant_id.clone(),
            client_id: principal.client_id.clone(),
            client_secret: submitted.get(secret::CLIENT_SECRET)?.to_owned(),
            has_certificate: principal.has_certificate,
        })
    }

    pub(super) fn add_identity(&self, template: &mut Template) {
        let outputs = [(PRINCIPAL_ID, "principalId"), (CLIENT_ID, "clientId")];
        match self.identity() {
            Some(Identity::UserAssigned { id: Some(id) }) => {
                for (name, path) in outputs {
                    template.output_of_existing(name, kind::IDENTITY, id, path);
                }
            }
            Some(Identity::UserAssigned { id: None }) => {
                let identity = template.add(self.site.resource(kind::IDENTITY, names::IDENTITY));
                for (name, path) in outputs {
                    template.output(name, &identity, path);
                }
            }
            _ => {}
        }
        if let Some(vault) = self.vault() {
            vault.add_to(template, &self.site);
        }
    }

    pub(super) fn assign_identity(&self, identities: &mut Identities) {
        match &self.config.identity {
            Identity::UserAssigned { id } => {
                let id =
                    id.clone().unwrap_or_else(|| self.site.id(kind::IDENTITY, names::IDENTITY));
                identities.user_assigned_ids.retain(|other| !other.eq_ignore_ascii_case(&id));
                identities.user_assigned_ids.push(id);
            }
            Identity::SystemAssigned => identities.system_assigned = true,
            Identity::ServicePrincipal(_) => {}
        }
    }

    pub(super) fn client_id(&self) -> Result<Option<String>, Failure> {
        let assigned = matches!(self.identity(), Some(Identity::UserAssigned { .. }));
        assigned.then(|| self.output(CLIENT_ID).map(str::to_owned)).transpose()
    }

    pub(super) fn vault(&self) -> Option<KeyVault> {
        self.identity()?;
        let Encryption::Kms { premium } = self.config.encryption else { return None };
        let tenant_id = self.inputs.applied.tenant_id.clone();
        Some(KeyVault {
            name: self.vault_name(),
            tenant_id,
            key: KMS_KEY,
            premium,
            key_output: KMS_KEY_URL,
        })
    }

    pub(super) fn kms_key(&self) -> Result<Option<KmsKey>, Failure> {
        let Some(vault) = self.vault() else { return Ok(None) };
        let version = self.output(KMS_KEY_URL)?.rsplit('/').next().unwrap_or_default().to_owned();
        Ok(Some(KmsKey { vault: vault.name, name: vault.key.to_owned(), version }))
    }

    pub(super) fn cloud_provider_grants(&self) -> Result<Vec<Grant>, Failure> {
        let layout = self.layout();
        let mut rights = BTreeSet::from([(self.site.group_id(), roles::CONTRIBUTOR)]);
        let has_role = self.site.has(touchpaper_cluster::Ability::NarrowRoles);
        let on_networks = if has_role { roles::NETWORK_CONTRIBUTOR } else { roles::CONTRIBUTOR };
        // Whoever changes a machine's interface must be allowed to join all that it is in.
        rights.extend(layout.is_existing().then(|| (layout.id(), on_networks)));
        let backend_pools = self.config.pools.iter().flat_map(|pool| &pool.backend_pools);
        let balancers = backend_pools.filter_map(|id| id.rsplitn(3, '/').nth(2));
        rights.extend(balancers.map(|id| (id.to_owned(), on_networks)));
        let vault = self.vault().map(|vault| self.site.id(kind::VAULT, &vault.name));
        rights.extend(vault.map(|id| (id, roles::KEY_VAULT_CRYPTO_USER)));

        let grants =
            |holder| rights.iter().map(move |(scope, role)| roles::grant(scope, holder, role));
        Ok(self.principals()?.into_iter().flat_map(grants).collect())
    }

    fn principals(&self) -> Result<Vec<&str>, Failure> {
        match self.identity() {
            None => Ok(Vec::new()),
            Some(Identity::UserAssigned { .. }) => Ok(vec![self.output(PRINCIPAL_ID)?]),
            Some(Identity::SystemAssigned) => {
                let holders = self.control_plane_ids().len();
                (0..holders).map(|index| self.output(&principal_output(index))).collect()
            }
            Some(Identity::ServicePrincipal(_)) => {
                let id = self.inputs.applied.principal_id.as_deref();
                let id =
                    id.ok_or_else(|| Failure::not_known("The service principal's object id"))?;
                // Preflight has told the user to give the role, if AD FS did not say the id.
                Ok(Vec::from_iter(Some(id).filter(|id| !id.is_empty())))
            }
        }
    }
}

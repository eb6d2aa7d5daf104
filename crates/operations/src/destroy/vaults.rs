//! Purges the cluster's key vault, which outlives its group in a deleted state.

use touchpaper_azure::{Api, ResourceId};
use touchpaper_engine::Error;

use super::{Entries, Remover};

impl Remover<'_> {
    /// Says what is awaited. A deleted vault costs nothing and expires, so one that may not be
    /// purged is reported and fails nothing.
    pub(super) async fn purge_vaults(&mut self) -> Result<Option<String>, Error> {
        let cluster = &self.record.desired;
        let region = ResourceId::subscription(cluster.subscription.as_deref().unwrap_or_default())
            .resource("Microsoft.KeyVault/locations", &cluster.region);
        let mut awaited = None;
        for vault in self.footprint.vaults.clone().iter().map(|id| ResourceId::new(id)) {
            let deleted = region.child("deletedVaults", vault.name());
            match self.purge(&vault, &deleted).await.map_err(Error::from) {
                Ok(true) => awaited = Some(format!("the vault {} to be purged", vault.name())),
                Ok(false) => {}
                Err(error) if error.may_pass() => return Err(error),
                Err(error) => {
                    let reason = format!("It cannot be purged, and expires by itself. {error}");
                    self.ledger.keep(deleted.to_string(), &reason);
                }
            }
        }
        Ok(awaited)
    }

    /// Says whether a purge is under way.
    async fn purge(
        &mut self,
        vault: &ResourceId,
        deleted: &ResourceId,
    ) -> touchpaper_azure::Result<bool> {
        let found = self.app.arm.get(deleted, Api::Vaults).await?;
        let origin = found.and_then(|it| it["properties"]["vaultId"].as_str().map(ResourceId::new));
        if origin.as_ref() != Some(vault) {
            self.ledger.confirm_gone(deleted);
            return Ok(false);
        }
        match self.app.arm.post(&deleted.join("purge"), Api::Vaults, None).await {
            Err(error) if error.status != Some(409) && !error.is_absent() => return Err(error),
            _ => self.ledger.await_removal(deleted),
        }
        Ok(true)
    }
}

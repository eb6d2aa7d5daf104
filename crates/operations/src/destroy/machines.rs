//! Stops whatever could still make things: our deployments, then the cluster's control plane.

use std::collections::BTreeMap;

use serde::Deserialize;
use touchpaper_azure::{Deployment, DeploymentState, Precondition, ResourceId};
use touchpaper_engine::{Error, Outcome};

use super::{Entries, Remover};
use crate::job::SOON;

impl Remover<'_> {
    pub async fn stop(&mut self) -> Result<Outcome, Error> {
        let running = self.running_deployments().await?;
        for (group, name) in &running {
            self.app.arm.cancel_deployment(group, name).await?;
        }
        if !running.is_empty() {
            return Ok(Outcome::wait(SOON, "running deployments to be cancelled"));
        }
        let mut remaining = false;
        for id in self.footprint.control_plane.clone() {
            remaining |= self.delete_if_ours(&ResourceId::new(&id)).await?;
        }
        if remaining {
            return Ok(Outcome::wait(SOON, "the control plane to be deleted"));
        }
        // DNS records are withdrawn early, so that no name points at an address that has been
        // released. A failure here is only logged, because a later step withdraws them again.
        if let Err(error) = self.withdraw_dns().await {
            tracing::warn!(%error, "DNS records not withdrawn yet");
        }
        Ok(Outcome::Done)
    }

    /// Each by its group and name.
    pub async fn running_deployments(&self) -> Result<Vec<(ResourceId, String)>, Error> {
        let mut running = Vec::new();
        for name in self.footprint.own_groups.iter().chain(&self.footprint.borrowed_groups) {
            let group = self.group(name);
            let ours = self.our_deployments(&group).await?.into_iter();
            let ours = ours.filter(|deployment| deployment.state == DeploymentState::Running);
            running.extend(ours.map(|deployment| (group.clone(), deployment.name)));
        }
        Ok(running)
    }

    pub(super) async fn our_deployments(
        &self,
        group: &ResourceId,
    ) -> Result<Vec<Deployment>, Error> {
        let mut deployments = match self.app.arm.deployments(group).await {
            Err(error) if error.is_absent() => Vec::new(),
            listed => listed?,
        };
        deployments
            .retain(|deployment| deployment.name.starts_with(&self.footprint.deployment_prefix));
        Ok(deployments)
    }

    /// Says whether it is on its way out. The next step reports a lock.
    async fn delete_if_ours(&mut self, id: &ResourceId) -> Result<bool, Error> {
        let version = id.api()?;
        let Some(found) = self.app.arm.get(id, version).await? else {
            self.ledger.confirm_gone(id);
            return Ok(false);
        };
        let tags = found.get("tags").and_then(|tags| BTreeMap::deserialize(tags).ok());
        if !self.owns(&tags.unwrap_or_default()) {
            return Ok(false);
        }
        if found.pointer("/properties/provisioningState").is_none_or(|state| state != "Deleting") {
            crate::machine_parts::mark_disks(self.app, &found, &self.record.uid).await?;
            let asked = self.app.arm.delete(id, version, Precondition::Always).await;
            if self.unless_locked(id, asked)?.is_none() {
                return Ok(false);
            }
        }
        self.ledger.await_removal(id);
        Ok(true)
    }
}

//! Lists machines, and switches or removes them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Api;
use super::{Arm, Operation, Provisioning, ResourceId, compute, present};
use crate::{Result, wire};

/// A VM, a scale set, or an instance of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub id: ResourceId,
    pub tags: BTreeMap<String, String>,
    pub state: Provisioning,
    /// Empty for a scale set.
    pub host_name: String,
    /// Its OS disk lives on the host, so it cannot be deallocated.
    pub ephemeral: bool,
    pub has_data_disks: bool,
    /// Such as `running`. Only a list of instances has it.
    pub power: Option<String>,
    /// As in [`super::InstanceView`]. Only a list of instances has it.
    pub is_silent: bool,
}

impl Arm {
    /// The VMs of a group. Unlike the list of all its resources, this one does not lag.
    pub async fn machines(&self, group: &ResourceId) -> Result<Vec<Machine>> {
        self.listed(&group.collection("Microsoft.Compute/virtualMachines"), &[]).await
    }

    pub async fn scale_sets(&self, group: &ResourceId) -> Result<Vec<Machine>> {
        self.listed(&group.collection("Microsoft.Compute/virtualMachineScaleSets"), &[]).await
    }

    pub async fn machines_of(&self, scale_set: &ResourceId) -> Result<Vec<Machine>> {
        self.listed(&scale_set.join("virtualMachines"), &[("$expand", "instanceView")]).await
    }

    /// Posts `start` or `deallocate` to a VM, or to a scale set for all its instances.
    pub async fn switch(&self, id: &ResourceId, action: &str) -> Result<Option<Operation>> {
        Ok(present(self.post(&id.join(action), Api::Compute, None).await)?
            .and_then(|it| it.operation))
    }

    /// Lowers the set's capacity by as many.
    pub async fn delete_instances(
        &self,
        scale_set: &ResourceId,
        instances: &[&ResourceId],
    ) -> Result<Option<Operation>> {
        let body = json!({ "instanceIds": Vec::from_iter(instances.iter().map(|id| id.name())) });
        Ok(self.post(&scale_set.join("delete"), Api::Compute, Some(&body)).await?.operation)
    }

    async fn listed(&self, all: &ResourceId, query: &[(&str, &str)]) -> Result<Vec<Machine>> {
        self.list_with(all, Api::Compute, query).await?.iter().map(read).collect()
    }
}

fn read(found: &Value) -> Result<Machine> {
    let properties = &found["properties"];
    let profile = properties.get("virtualMachineProfile").unwrap_or(properties);
    let view = compute::read_view(&properties["instanceView"]);
    Ok(Machine {
        id: ResourceId::new(&wire::required(found, "/id")?),
        tags: wire::text_map(found, "/tags"),
        state: Provisioning::of(found),
        host_name: wire::text(profile, "/osProfile/computerName").unwrap_or_default(),
        ephemeral: wire::text(profile, "/storageProfile/osDisk/diffDiskSettings/option").is_some(),
        has_data_disks: profile.pointer("/storageProfile/dataDisks/0").is_some(),
        is_silent: view.is_silent,
        power: view.power_state().map(str::to_owned),
    })
}

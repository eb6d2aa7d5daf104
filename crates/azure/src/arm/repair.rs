//! Calls that explain or undo a failure.

use serde_json::json;

use super::{Api, Arm, Instance, ResourceId};
use crate::Result;

impl Arm {
    /// Gives instances a fresh OS disk. Their data disks stay.
    pub async fn reimage_instances(&self, set: &ResourceId, instances: &[Instance]) -> Result<()> {
        let body =
            json!({ "instanceIds": Vec::from_iter(instances.iter().map(|it| it.id.name())) });
        self.post(&set.join("reimage"), Api::Compute, Some(&body)).await.map(drop)
    }
}

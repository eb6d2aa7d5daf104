//! Calls that act on a running machine or scale set.

use http::Method;
use serde_json::{Value, json};

use super::{Api, Arm, Operation, ResourceId};
use crate::{Error, Etag, Precondition, Result, scrub, wire};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScaleSet {
    pub capacity: u64,
    /// An operation is under way.
    pub busy: bool,
    /// Those of its model. Azure shows no protected settings.
    pub extensions: Vec<Value>,
    etag: Option<String>,
}

impl ScaleSet {
    pub const EXTENSIONS: &str = "/properties/virtualMachineProfile/extensionProfile/extensions";
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: ResourceId,
    pub state: Provisioning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provisioning {
    UnderWay,
    Succeeded,
    Failed,
}

impl Provisioning {
    pub fn of(resource: &Value) -> Self {
        let state = wire::text(resource, "/properties/provisioningState");
        match state.map(|state| state.to_lowercase()).as_deref() {
            None | Some("succeeded") => Self::Succeeded,
            Some("failed" | "canceled") => Self::Failed,
            Some(_) => Self::UnderWay,
        }
    }
}

impl Arm {
    pub async fn scale_set(&self, id: &ResourceId) -> Result<Option<ScaleSet>> {
        let read = |set: Value| {
            let capacity = set.pointer("/sku/capacity").and_then(Value::as_u64);
            Ok(ScaleSet {
                capacity: capacity
                    .ok_or_else(|| Error::unexpected(format!("{id} has no capacity.")))?,
                busy: Provisioning::of(&set) == Provisioning::UnderWay,
                extensions: set
                    .pointer(ScaleSet::EXTENSIONS)
                    .and_then(Value::as_array)
                    .cloned()
                    .unwrap_or_default(),
                etag: wire::text(&set, "/etag"),
            })
        };
        self.get(id, Api::Compute).await?.map(read).transpose()
    }

    pub async fn instances(&self, scale_set: &ResourceId) -> Result<Vec<Instance>> {
        let read = |found: &Value| {
            Ok(Instance {
                id: ResourceId::new(&wire::required(found, "/id")?),
                state: Provisioning::of(found),
            })
        };
        self.list(&scale_set.join("virtualMachines"), Api::Compute, None)
            .await?
            .iter()
            .map(read)
            .collect()
    }

    /// Answers 412 if the set has changed since it was `seen`.
    pub async fn patch_scale_set(
        &self,
        id: &ResourceId,
        seen: &ScaleSet,
        body: &Value,
    ) -> Result<Option<Operation>> {
        let condition = seen
            .etag
            .clone()
            .map_or(Precondition::Always, |etag| Precondition::Matches(Etag(etag)));
        let url = self.url(id, Api::Compute, &[])?;
        Ok(self.send(Method::PATCH, &url, Some(body), &condition).await?.operation)
    }

    /// Gives instances the set's present model.
    pub async fn upgrade_instances(
        &self,
        scale_set: &ResourceId,
        instances: &[Instance],
    ) -> Result<Option<Operation>> {
        let body =
            json!({ "instanceIds": Vec::from_iter(instances.iter().map(|it| it.id.name())) });
        Ok(self.post(&scale_set.join("manualupgrade"), Api::Compute, Some(&body)).await?.operation)
    }

    /// `machine` is a Linux VM or an instance of a scale set. It runs one command at a time, and
    /// answers 409 meanwhile. [`command_output`] reads the operation's result.
    pub async fn start_command(&self, machine: &ResourceId, script: &str) -> Result<Operation> {
        let body =
            json!({ "commandId": "RunShellScript", "script": Vec::from_iter(script.lines()) });
        let reply = self.post(&machine.join("runCommand"), Api::Compute, Some(&body)).await?;
        reply
            .operation
            .ok_or_else(|| Error::unexpected("Azure gave no address for the command's result."))
    }
}

/// The standard output of a finished command, from either kind of [`Operation`].
pub fn command_output(result: &Value) -> String {
    let message =
        wire::text(result.pointer("/properties/output").unwrap_or(result), "/value/0/message");
    let message = message.unwrap_or_default();
    let output = message.split_once("[stdout]\n").map_or("", |(_, rest)| rest);
    scrub(output.rsplit_once("\n[stderr]").map_or(output, |(output, _)| output))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commands_output_is_read_from_either_kind_of_operation() {
        let result = json!({ "value": [{ "message": "Enable succeeded: \n[stdout]\nok\n\n[stderr]\nnoise\n" }] });
        assert_eq!(command_output(&result), "ok\n");
        assert_eq!(
            command_output(&json!({ "status": "Succeeded", "properties": { "output": result } })),
            "ok\n"
        );
        assert_eq!(command_output(&json!({ "status": "Succeeded" })), "");
    }
}

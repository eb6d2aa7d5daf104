//! Template deployments. Each is watched by its name, so no polling URL need be stored.

use std::collections::BTreeMap;

use http::StatusCode;
use serde_json::{Value, json};

use super::{Api, Arm, Deletion, ResourceId};
use crate::{Error, Precondition, Result, wire};

const KIND: &str = "Microsoft.Resources/deployments";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deployment {
    pub name: String,
    pub state: DeploymentState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeploymentState {
    Running,
    Succeeded { outputs: Outputs },
    Failed(Error),
    Canceled,
}

/// Looked up whatever the case, because ARM changes the case of an output's name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outputs(BTreeMap<String, Value>);

impl Outputs {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(&name.to_lowercase())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    /// Every output that is text, by its name in lower case.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedOperation {
    pub resource: Option<ResourceId>,
    pub error: Error,
}

impl Arm {
    /// `None` if the deployment, or the group that is its `scope`, does not exist.
    pub async fn deployment(
        &self,
        scope: &ResourceId,
        name: &str,
    ) -> Result<Option<DeploymentState>> {
        self.get(&scope.resource(KIND, name), Api::Resources)
            .await?
            .as_ref()
            .map(read_state)
            .transpose()
    }

    /// Starts an incremental deployment in a group; a finished one of this name runs again. Succeeds
    /// if one of this name is running. `parameters` is like `{"name": {"value": …}}`.
    pub async fn begin_deployment(
        &self,
        group: &ResourceId,
        name: &str,
        template: &Value,
        parameters: &Value,
    ) -> Result<()> {
        let body = json!({"properties": {"mode": "Incremental", "template": template, "parameters": parameters}});
        match self.write(&group.resource(KIND, name), Api::Resources, &body).await {
            Err(error) if !error.has_code("DeploymentActive") => Err(error),
            _ => Ok(()),
        }
    }

    /// Succeeds if there is nothing left to cancel. What the deployment has made stays.
    pub async fn cancel_deployment(&self, scope: &ResourceId, name: &str) -> Result<()> {
        match self.post(&scope.resource(KIND, name).join("cancel"), Api::Resources, None).await {
            Err(error) if !error.is_absent() && !error.has_code("DeploymentCannotBeCancelled") => {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    pub async fn deployments(&self, scope: &ResourceId) -> Result<Vec<Deployment>> {
        let read = |found| {
            Ok(Deployment { name: wire::required(found, "/name")?, state: read_state(found)? })
        };
        self.list(&scope.collection(KIND), Api::Resources, None).await?.iter().map(read).collect()
    }

    /// Which resources failed, and why.
    pub async fn failed_operations(
        &self,
        scope: &ResourceId,
        name: &str,
    ) -> Result<Vec<FailedOperation>> {
        let operations =
            self.list(&scope.resource(KIND, name).join("operations"), Api::Resources, None).await?;
        Ok(operations.iter().filter_map(read_failure).collect())
    }

    /// Removes the entry from the history, and none of its resources.
    pub async fn delete_deployment(&self, scope: &ResourceId, name: &str) -> Result<Deletion> {
        self.delete(&scope.resource(KIND, name), Api::Resources, Precondition::Always).await
    }
}

fn read_state(deployment: &Value) -> Result<DeploymentState> {
    let part = |pointer| deployment.pointer(pointer).unwrap_or(&Value::Null);
    Ok(match wire::required(deployment, "/properties/provisioningState")?.to_lowercase().as_str() {
        "succeeded" => {
            let outputs = part("/properties/outputs").as_object().into_iter().flatten();
            let outputs = outputs.filter_map(|(name, output)| {
                Some((name.to_lowercase(), output.get("value")?.clone()))
            });
            DeploymentState::Succeeded { outputs: Outputs(outputs.collect()) }
        }
        "failed" => DeploymentState::Failed(Error::from_json(part("/properties/error"))),
        "canceled" => DeploymentState::Canceled,
        _ => DeploymentState::Running,
    })
}

fn read_failure(operation: &Value) -> Option<FailedOperation> {
    let failed =
        wire::text(operation, "/properties/provisioningState")?.eq_ignore_ascii_case("Failed");
    failed.then(|| FailedOperation {
        resource: wire::text(operation, "/properties/targetResource/id")
            .map(|id| ResourceId::new(&id)),
        error: Error {
            status: wire::text(operation, "/properties/statusCode")
                .as_deref()
                .and_then(passing_status),
            ..Error::from_json(
                operation.pointer("/properties/statusMessage").unwrap_or(&Value::Null),
            )
        },
    })
}

/// An operation gives its HTTP status as a word, or as digits. Only those that may pass matter.
fn passing_status(word: &str) -> Option<u16> {
    [408, 429, 500, 502, 503, 504].into_iter().find(|status| {
        let reason = StatusCode::from_u16(*status).ok().and_then(|it| it.canonical_reason());
        word == status.to_string() || reason.is_some_and(|it| it.replace(' ', "") == word)
    })
}

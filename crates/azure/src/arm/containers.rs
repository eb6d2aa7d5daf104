//! A container group that runs one container once.

use serde_json::Value;

use super::{Api, Arm, ResourceId, present};
use crate::{Result, scrub, wire};

const LOG_LINES: &str = "200";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ContainerState {
    /// `detail` is Azure's latest word on why, such as a failing image pull.
    Waiting {
        detail: Option<String>,
    },
    Running,
    Exited {
        code: i64,
    },
    /// It will not run, or was stopped without an exit code.
    Failed {
        detail: Option<String>,
    },
}

impl Arm {
    /// The state of the group's first container. `None` if the group is absent.
    pub async fn container_state(
        &self,
        container_group: &ResourceId,
    ) -> Result<Option<ContainerState>> {
        Ok(self.get(container_group, Api::ContainerGroups).await?.as_ref().map(read_state))
    }

    /// The last lines of a container's output, without signatures. `None` if it is absent.
    pub async fn container_logs(
        &self,
        container_group: &ResourceId,
        container: &str,
    ) -> Result<Option<String>> {
        let logs = container_group.child("containers", container).join("logs");
        let reply = present(
            self.read(&self.url(&logs, Api::ContainerGroups, &[("tail", LOG_LINES)])?).await,
        )?;
        Ok(reply.map(|reply| scrub(&wire::text(&reply.body, "/content").unwrap_or_default())))
    }
}

fn read_state(group: &Value) -> ContainerState {
    let view =
        group.pointer("/properties/containers/0/properties/instanceView").unwrap_or(&Value::Null);
    let events =
        wire::items(group, "/properties/instanceView/events").chain(wire::items(view, "/events"));
    let warning =
        events.filter(|event| wire::text(event, "/type").as_deref() == Some("Warning")).last();
    let detail = warning
        .and_then(|event| wire::text(event, "/message"))
        .or_else(|| wire::text(view, "/currentState/detailStatus"));
    let detail = detail.filter(|detail| !detail.is_empty()).map(|detail| scrub(&detail));
    let failed = ["/properties/provisioningState", "/properties/instanceView/state"]
        .iter()
        .any(|pointer| wire::text(group, pointer).as_deref() == Some("Failed"));
    let code = view.pointer("/currentState/exitCode").and_then(Value::as_i64);
    match (wire::text(view, "/currentState/state").as_deref(), code) {
        (Some("Terminated"), Some(code)) => ContainerState::Exited { code },
        (Some("Terminated"), None) => ContainerState::Failed { detail },
        (Some("Running"), _) => ContainerState::Running,
        _ if failed => ContainerState::Failed { detail },
        _ => ContainerState::Waiting { detail },
    }
}

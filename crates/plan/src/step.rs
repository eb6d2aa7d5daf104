//! The units of an operation, and the functions that run them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use touchpaper_cluster::Wait;

use crate::Task;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// What users see. It is unique within the operation.
    pub name: String,
    pub task: Task,
    /// The entry of the cluster's `timeouts` that limits the step.
    pub wait: Wait,
}

impl Step {
    pub fn new(name: impl Into<String>, task: impl Into<Task>, wait: Wait) -> Self {
        Self { name: name.into(), task: task.into(), wait }
    }

    /// The name under which the step's work is reported. A step that only starts a deployment
    /// goes by the name of the later step that waits for it.
    pub fn work(&self) -> &str {
        match &self.task {
            Task::Deploy(deploy) if !deploy.waits => self.name.trim_start_matches("start-"),
            _ => &self.name,
        }
    }
}

/// A kind of work, with a function and a queue of its own.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Preflight,
    RenderIgnition,
    DeployTemplate,
    UpdateMachines,
    GrantRoles,
    CopyImage,
    PublishDns,
    CheckBootstrap,
    CheckCluster,
    RemoveResources,
    ScalePool,
    UpdateCluster,
    SwitchPower,
}

impl Phase {
    pub const ALL: [Self; 13] = [
        Self::Preflight,
        Self::RenderIgnition,
        Self::DeployTemplate,
        Self::UpdateMachines,
        Self::GrantRoles,
        Self::CopyImage,
        Self::PublishDns,
        Self::CheckBootstrap,
        Self::CheckCluster,
        Self::RemoveResources,
        Self::ScalePool,
        Self::UpdateCluster,
        Self::SwitchPower,
    ];

    /// The name of both the function and its queue.
    pub fn name(self) -> &'static str {
        match self {
            Self::Preflight => "preflight",
            Self::RenderIgnition => "render_ignition",
            Self::DeployTemplate => "deploy_template",
            Self::UpdateMachines => "update_machines",
            Self::GrantRoles => "grant_roles",
            Self::CopyImage => "copy_image",
            Self::PublishDns => "publish_dns",
            Self::CheckBootstrap => "check_bootstrap",
            Self::CheckCluster => "check_cluster",
            Self::RemoveResources => "remove_resources",
            Self::ScalePool => "scale_pool",
            Self::UpdateCluster => "update_cluster",
            Self::SwitchPower => "switch_power",
        }
    }
}

//! The units of an operation. Records store them, so names are never changed.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// What users see, unique within the operation.
    pub name: String,
    pub phase: Phase,
    /// Tells the blueprint which template, check or removal is meant.
    pub argument: String,
    pub wait: Wait,
    pub deadline_seconds: u64,
}

const START: &str = "start-";

impl Step {
    /// A step that only sets this one's deployment going, so that others can run in between.
    pub fn started_early(&self) -> Self {
        Self { name: format!("{START}{}", self.argument), ..self.clone() }
    }

    pub fn only_starts(&self) -> bool {
        self.name.strip_prefix(START) == Some(&self.argument)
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

/// A deadline that the cluster file can change, under `timeouts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Wait {
    Preflight,
    Render,
    Deployment,
    Roles,
    Image,
    Machines,
    Dns,
    Bootstrap,
    Cluster,
    Removal,
}

impl Wait {
    pub const ALL: [Self; 10] = [
        Self::Preflight,
        Self::Render,
        Self::Deployment,
        Self::Roles,
        Self::Image,
        Self::Machines,
        Self::Dns,
        Self::Bootstrap,
        Self::Cluster,
        Self::Removal,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Preflight => "preflight",
            Self::Render => "render",
            Self::Deployment => "deployment",
            Self::Roles => "roles",
            Self::Image => "image",
            Self::Machines => "machines",
            Self::Dns => "dns",
            Self::Bootstrap => "bootstrap",
            Self::Cluster => "cluster",
            Self::Removal => "removal",
        }
    }

    /// The OpenShift installer's own limits, with room for an idle function to wake.
    pub fn default_deadline(self) -> Duration {
        Duration::from_mins(match self {
            Self::Preflight | Self::Dns => 10,
            Self::Roles => 15,
            Self::Render | Self::Deployment => 30,
            // Azure itself gives up on a silent machine after 20 minutes, and says why.
            Self::Machines => 45,
            Self::Image => 60,
            Self::Bootstrap => 70,
            Self::Cluster => 75,
            Self::Removal => 120,
        })
    }
}

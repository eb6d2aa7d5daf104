//! What a step does, with the data that it needs. Instants are Unix seconds.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use touchpaper_cluster::{Choice, Power};

use crate::{Backup, BackupReason, Bindings, GroupId, Part, Phase};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    /// Checks what the steps after it will ask of Azure.
    Preflight,
    Render(Render),
    Deploy(Deploy),
    UpdateSet(SetUpdate),
    /// Runs a script on the members of a Kubernetes control plane.
    Run(Script),
    Backup(BackupReason),
    /// Binds the groups of the cluster's users to their roles.
    Bind(Bindings),
    /// Gives the cluster's resources the tags of its file.
    Tag,
    /// Gives the network the rules of its file, and keeps those that others have added.
    Rules,
    Grant(Roles),
    RevokeRoles,
    CopyImage {
        waits: bool,
    },
    PublishDns,
    WithdrawDns,
    Check(Probe),
    /// Compares a cluster at rest with what was applied, and asks after its health.
    Inspect,
    /// Asks only after its health.
    Watch,
    /// Finds the machines that are to be replaced, and adds the steps that do so.
    Repair(Repair),
    Remove(Removable),
    /// Deletes the machines whose names start so, with their disks, interfaces and sets.
    Clear {
        prefix: String,
    },
    /// Waits until no deployment of the cluster's runs, however they end.
    AwaitDeployments,
    StopControlPlane,
    RemoveEverything,
    /// Removes what a failed install has made, so that it can begin again.
    StartOver,
    /// Looks at a pool, and expands into the next batch until the pool is as desired.
    Resize {
        pool: String,
    },
    RemoveMachines {
        group: GroupId,
        numbers: Vec<u32>,
    },
    UpdateCluster(ApiTask),
    Power(Power),
    /// Gives a cluster time to notice that it has been started.
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Render {
    StartInstaller,
    BootFiles,
    Upload,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deploy {
    /// The end of the deployment's name in Azure. A deployment that has succeeded never runs again.
    pub name: String,
    pub template: Template,
    /// Otherwise the step ends once the deployment has started.
    pub waits: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Template {
    InstallerStorage,
    Storage,
    Image,
    Network,
    /// The first machines of OpenShift or DC/OS.
    Machines,
    /// The machines of a Kubernetes control plane. They install the programs, and wait for orders.
    ControlPlane,
    /// The storage account for snapshots of etcd.
    Backups,
    /// The pools of an install. Batches count from 1.
    Pools {
        batch: u32,
    },
    Jumpbox,
    /// Single machines of these numbers, or a new scale set with as many instances.
    Add {
        group: GroupId,
        numbers: Vec<u32>,
        has_availability_set: bool,
    },
    /// Installs DC/OS. A node that has it is changed only if `upgrades`, once for each `revision`.
    Software {
        nodes: Nodes,
        upgrades: bool,
        revision: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Nodes {
    Masters,
    Agents,
    Named(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SetUpdate {
    /// Gives the control plane's model the script that only installs the programs.
    MemberModel,
    /// Gives every member that model.
    ApplyModel,
    /// `existing` holds the numbers of the instances from before, if they are known.
    Grow { group: GroupId, to: u32, existing: Option<BTreeSet<u32>> },
}

/// Each is safe to repeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Script {
    /// Makes each machine a member, and gives it the desired tags and logins.
    Members(Start),
    /// Applies the add-ons and manifests that have changed.
    Addons,
    /// Tells the autoscaler of the pools that are its own, and that are not being replaced.
    Autoscaler,
    /// Makes the join token valid for a while.
    Token,
    Bindings(Bindings),
    Upgrade(Upgrade),
    Renew,
    /// Removes from etcd every member that has no machine, and these.
    Leave(Vec<String>),
    /// Says how long each of these nodes has not been Ready.
    Readiness(Vec<String>),
    /// Takes the snapshot of this id.
    Snapshot(String),
    /// Brings a snapshot to the first member, and makes every member forget the cluster.
    Reset(Backup),
}

/// What the first machine of a control plane does if it is no member yet. The others only join.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Start {
    Init,
    Restore,
    Join,
}

/// The stages of an upgrade, in order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Upgrade {
    First,
    Members,
    Kubelets,
}

/// Which machines a repair replaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Repair {
    /// One dead worker, unless too many of its pool are unhealthy.
    Automatic,
    /// One worker that stays unhealthy after a restore or a long stop. If its successor cannot join,
    /// the fault is not the machines'.
    FirstWorker,
    /// Then all the others.
    Workers,
    /// Every worker and member that is unhealthy now.
    Unhealthy,
    Node(String),
    /// The members that can run no script, whatever becomes of etcd. A restore follows.
    SilentMembers,
}

/// Which members run a script.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    One,
    EachInTurn,
    AllAtOnce,
}

impl Script {
    pub fn audience(&self) -> Audience {
        match self {
            Self::Members(_) => Audience::AllAtOnce,
            Self::Upgrade(Upgrade::Members | Upgrade::Kubelets) | Self::Renew | Self::Reset(_) => {
                Audience::EachInTurn
            }
            _ => Audience::One,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Roles {
    Installer,
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Probe {
    Bootstrap,
    /// Whether the whole cluster is usable.
    Cluster,
    /// The same, with the nodes of only these pools: a change does not wait for those of others.
    Changed(Vec<String>),
    /// Whether a group has this many Ready nodes.
    Nodes {
        group: GroupId,
        count: u32,
    },
    /// Whether a pool's nodes are Ready.
    Pool(String),
    /// Asks the DC/OS master of this name.
    Master(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Removable {
    Installer,
    InstallerContainer,
    Bootstrap,
    Jumpbox,
    /// The role assignments that the file no longer calls for.
    Roles,
    /// The public addresses of single machines that have been deleted.
    Addresses {
        group: GroupId,
        numbers: Vec<u32>,
    },
}

/// Work on the cluster's own API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApiTask {
    Drain {
        nodes: Vec<String>,
        uncordon: Vec<String>,
    },
    RemoveNodes {
        nodes: Vec<String>,
    },
    /// Waits until every node has reported since a start.
    Heartbeats {
        since: i64,
    },
    /// The same for OpenShift, whose nodes may need new certificates first.
    Wake {
        since: i64,
    },
    /// `size` is for an install whose workers could not be made. Those that run keep theirs.
    MachineSets {
        pool: String,
        size: Option<String>,
    },
    Volumes,
}

impl Task {
    pub fn phase(&self) -> Phase {
        match self {
            Self::Preflight => Phase::Preflight,
            Self::Render(_) => Phase::RenderIgnition,
            Self::Deploy(_) => Phase::DeployTemplate,
            Self::UpdateSet(_) | Self::Run(_) | Self::Backup(_) | Self::Tag | Self::Rules => {
                Phase::UpdateMachines
            }
            Self::Grant(_) | Self::RevokeRoles => Phase::GrantRoles,
            Self::CopyImage { .. } => Phase::CopyImage,
            Self::PublishDns | Self::WithdrawDns => Phase::PublishDns,
            Self::Check(Probe::Bootstrap) => Phase::CheckBootstrap,
            Self::Check(_) | Self::Inspect | Self::Watch => Phase::CheckCluster,
            Self::Remove(_)
            | Self::Clear { .. }
            | Self::AwaitDeployments
            | Self::StopControlPlane
            | Self::RemoveEverything
            | Self::StartOver => Phase::RemoveResources,
            Self::Resize { .. } | Self::RemoveMachines { .. } | Self::Repair(_) => Phase::ScalePool,
            Self::UpdateCluster(_) | Self::Bind(_) => Phase::UpdateCluster,
            Self::Power(_) | Self::Pause => Phase::SwitchPower,
        }
    }

    /// Whether, in an install, it deletes something that a later step makes under the same name.
    pub fn frees_names(&self) -> bool {
        match self {
            Self::Clear { prefix } => prefix.is_empty(),
            Self::Remove(what) => {
                matches!(what, Removable::InstallerContainer | Removable::Jumpbox)
            }
            _ => matches!(self, Self::StartOver | Self::RevokeRoles),
        }
    }

    /// A single machine's successor has the same name.
    pub fn removes_members(&self) -> bool {
        matches!(self, Self::RemoveMachines { group, .. } if group.pool == Choice::CONTROL_PLANE)
    }

    /// Whether the operation goes on if it fails. A broken cluster must still be able to stop.
    pub fn is_optional(&self) -> bool {
        *self == Self::Backup(BackupReason::Stop)
    }

    /// The part of a cluster that the task can leave half changed.
    pub fn part(&self) -> Option<Part> {
        Some(match self {
            Self::Tag => Part::Tags,
            Self::Rules => Part::Rules,
            Self::Run(Script::Members(_)) => Part::Members,
            Self::Run(Script::Autoscaler) => Part::Autoscaler,
            Self::Run(Script::Upgrade(_)) => Part::Software,
            Self::Deploy(deploy) => match deploy.template {
                Template::Network => Part::Rules,
                Template::Software { upgrades: true, .. } => Part::Software,
                _ => return None,
            },
            Self::Resize { pool } | Self::UpdateCluster(ApiTask::MachineSets { pool, .. }) => {
                Part::Pool(pool.clone())
            }
            _ => return None,
        })
    }
}

impl Deploy {
    pub fn new(name: impl Into<String>, template: Template) -> Self {
        Self { name: name.into(), template, waits: true }
    }
}

macro_rules! tasks_from {
    ($($variant:ident($data:ty)),*) => {$(
        impl From<$data> for Task {
            fn from(data: $data) -> Self {
                Self::$variant(data)
            }
        }
    )*};
}

tasks_from!(
    Render(Render),
    Deploy(Deploy),
    UpdateSet(SetUpdate),
    Run(Script),
    Repair(Repair),
    Grant(Roles),
    Check(Probe),
    Remove(Removable),
    UpdateCluster(ApiTask),
    Power(Power)
);

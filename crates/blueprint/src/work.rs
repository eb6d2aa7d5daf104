//! The work that a blueprint describes and a phase carries out. Ids are whole ARM resource ids.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use serde_json::Value;
use touchpaper_cluster::Secrets;
use touchpaper_plan::{Access, DnsName, Grant};

/// The tag, and the DNS metadata key, that holds the owning cluster's `uid`.
pub const OWNER_KEY: &str = "touchpaper_uid";
/// Only a cluster's snapshot class sets this tag, so no snapshot can inherit it from a disk.
pub const SNAPSHOT_KEY: &str = "touchpaper_snapshot";
/// The tag that Azure's storage drivers give to a disk or an account that they make.
pub const VOLUME_KEY: &str = "k8s-azure-created-by";
/// The secret that holds the signed address of [`Rendering::Upload`], or of a snapshot.
pub const UPLOAD_URL: &str = "upload-url";
/// Names in [`Rendered::access`].
pub const JUMPBOX_KUBECONFIG: &str = "jumpbox.kubeconfig";
pub const KUBECONFIG: &str = "kubeconfig";
pub const ADMIN_USERNAME: &str = "username";
pub const ADMIN_PASSWORD: &str = "password";

#[derive(Debug, Default)]
pub struct Prerequisites {
    /// A group of the user's that must exist and be empty.
    pub empty_group: Option<String>,
    /// A group that we will create, when its name is known already.
    pub new_group: Option<String>,
    /// Public names that must be free, in zones that must exist.
    pub free_names: Vec<DnsName>,
    pub subnets: Vec<String>,
    /// Other resources of the user's that must exist.
    pub resources: Vec<String>,
    /// Machine sizes to look up for [`touchpaper_plan::Applied::sizes`].
    pub sizes: Vec<String>,
    /// The cluster's own principal, which must be able to sign in.
    pub login: Option<Login>,
    pub downloads: Vec<crate::Download>,
}

#[derive(Clone)]
pub struct Login {
    pub tenant_id: Option<String>,
    pub client_id: String,
    pub client_secret: String,
    /// The secret is PEM, with a certificate and its key.
    pub has_certificate: bool,
}

impl std::fmt::Debug for Login {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Login").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}

pub enum Rendering {
    /// Commit these boot files.
    Ready(Rendered),
    /// Start the container of [`crate::openshift::installer`], which writes to `output`.
    StartInstaller { release: String, pull_secret: String, login: Option<Login>, output: BlobName },
    /// Read `output` once the container group has ended.
    CollectInstaller { container_group: String, container: String, output: BlobName },
    /// Upload a boot file, and sign an address to read it that lasts this long.
    Upload { blob: BlobName, contents: Vec<u8>, lifetime: Duration },
}

pub struct Rendered {
    /// Becomes [`touchpaper_plan::Applied::rendered`].
    pub summary: Value,
    /// Boot files, by relative path.
    pub boot: Secrets,
    /// What checks and users need to reach the cluster.
    pub access: Secrets,
    /// Something users must be told about where the files came from.
    pub notice: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlobName {
    /// The id of the account's group.
    pub group_id: String,
    pub account: String,
    pub container: String,
    pub name: String,
}

pub struct Deployment {
    pub group: Group,
    /// Contains the `uid`'s short form, so that it is ours even in a group of the user's.
    pub name: String,
    pub template: Value,
    /// `{"name": {"value": …}}`. Holds secrets.
    pub parameters: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    /// The tags to create it with. `None` for a group of the user's, which we never write.
    pub tags: Option<BTreeMap<String, String>>,
}

/// A change to a scale set that leaves the rest of it, and what the cluster has added, alone.
pub struct Update {
    pub scale_set_id: String,
    pub change: SetChange,
}

pub enum SetChange {
    /// The body of a PATCH. Holds secrets.
    Patch(Value),
    /// Give every instance the set's present model.
    ApplyModel,
    /// Raise the number of instances to this. Never lowers it.
    Grow(u32),
}

/// What a script needs to know beyond the cluster's description.
#[derive(Clone, Copy)]
pub struct Orders<'a> {
    /// The nodes of the control plane, in the order of their machines' numbers.
    pub members: &'a [String],
    /// The one of them that is to run it.
    pub node: &'a str,
    /// The submitted ones and the boot files. For a snapshot, also [`UPLOAD_URL`].
    pub secrets: &'a Secrets,
    pub access: &'a Access,
}

/// A script for a managed Run Command. It has no `Debug`, because it holds secrets.
pub struct Command {
    /// What it does, such as `upgrade`.
    pub verb: &'static str,
    pub script: String,
    /// Variables of its environment.
    pub secrets: Vec<(String, String)>,
}

/// The exit code of a command that was older than another on its machine, and did nothing.
pub const OVERTAKEN: i64 = 75;

pub struct ImageCopy {
    pub source: String,
    pub destination: BlobName,
    /// Of the destination's account.
    pub accepts_keys: bool,
}

pub struct DnsRecord {
    pub name: DnsName,
    pub target: DnsTarget,
    pub ttl_seconds: u32,
}

pub enum DnsTarget {
    Name(String),
    Address(String),
    /// The public address that the cluster makes in this group for a Service, `NAMESPACE/NAME`.
    Service {
        group: String,
        name: &'static str,
    },
}

#[derive(Clone)]
pub enum Questions {
    /// GET each path from a Kubernetes API. `server` names it for TLS; `address` is dialled.
    Api {
        server: String,
        address: SocketAddr,
        ca_pem: String,
        certificate_pem: String,
        key_pem: String,
        paths: Vec<String>,
    },
    /// Run a shell script as root on one of these VMs, or of a scale set's instances. The one answer
    /// has status 200 and the last 4,096 bytes of the standard output, whatever the exit status.
    Command { machine_ids: Vec<String>, script: String },
}

pub struct Answer {
    pub status: u16,
    pub body: String,
}

pub enum Verdict {
    /// Says what is awaited, and what the cluster reports as wrong.
    NotYet(String),
    /// `access`, when given, replaces [`Rendered::access`].
    Complete { access: Option<Secrets> },
}

#[derive(Debug, Default)]
pub struct Removal {
    /// Deleted in this order, each only after the one before is gone.
    pub resources: Vec<String>,
    /// Where ARM cannot delete their containers.
    pub blobs: Vec<BlobName>,
    /// Names of groups that we created.
    pub groups: Vec<String>,
    pub grants: Vec<Grant>,
}

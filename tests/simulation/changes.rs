//! What a newer file can change, and how each change shows in Azure.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::subjects::{Distribution, Subject};

/// Applied a second time, each is taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Ttl,
    Schedule,
    Timeouts,
    Protect,
    /// Changes one, and adds another.
    Tags,
    /// By one machine. DC/OS cannot remove an agent, so there it adds one each time.
    Count,
    Addresses,
    /// Adds a second pool.
    Pool,
    Size,
    Image,
    Disks,
    Labels,
    Taints,
    Flags,
    RegistrySecret,
    IdentitySecret,
    /// Of DC/OS.
    Version,
    /// Of Kubernetes, to the next minor version each time.
    Release,
}

/// Among the lines of `Sandbox::describe` that have `place`, some have the text that the file asks
/// for, and none has the other. An empty text stands for no value.
pub struct Trace {
    pub place: String,
    pub off: String,
    pub on: String,
}

pub const CLIENT_SECRETS: [&str; 2] = ["client-secret-first", "client-secret-second"];
const REGISTRY_PASSWORDS: [&str; 2] = ["registry-password-first", "registry-password-second"];
const ADDRESSES: &str = "198.51.100.0/24";
const IMAGE: &str = "Canonical:0001-com-ubuntu-server-jammy:22_04-lts-gen2:latest";

impl Change {
    pub const IN_THE_RECORD: [Self; 4] = [Self::Ttl, Self::Schedule, Self::Timeouts, Self::Protect];
    pub const OF_THE_MODEL: [Self; 6] =
        [Self::Size, Self::Image, Self::Disks, Self::Labels, Self::Taints, Self::Flags];

    pub fn replaces_machines(self) -> bool {
        Self::OF_THE_MODEL.contains(&self) || matches!(self, Self::RegistrySecret | Self::Release)
    }

    pub fn may_remove_machines(self) -> bool {
        self.replaces_machines() || matches!(self, Self::Count | Self::Pool)
    }

    pub fn adds_resources(self) -> bool {
        matches!(self, Self::Count | Self::Pool | Self::Disks | Self::Addresses)
    }

    /// What it sets in the file. `File` sets the counts, the release and the second pool.
    pub fn settings(self, subject: Subject) -> &'static [(&'static str, &'static str)] {
        match (self, subject.distribution()) {
            (Self::Ttl, _) => &[("ttl", "500h")],
            // A run starts on a Tuesday.
            (Self::Schedule, _) => &[
                ("schedule.timeZone", "UTC"),
                ("schedule.days", "mon"),
                ("schedule.stop", "23:00"),
            ],
            (Self::Timeouts, _) => &[("timeouts.cluster", "2h")],
            (Self::Protect, _) => &[("ttl", ""), ("protect", "true")],
            (Self::Tags, _) => &[("tags.stage", "tag-second"), ("tags.added", "tag-added")],
            (Self::Count | Self::Pool | Self::Release, _) => &[],
            (Self::Addresses, Distribution::Dcos) => &[("tfvars.admin_ips[0]", ADDRESSES)],
            _ if (self, subject) == (Self::Addresses, Subject::PrivateKubernetes) => {
                &[("ssh.allowedAddresses", ADDRESSES)]
            }
            (Self::Addresses, _) => &[("network.allowedAddresses", ADDRESSES)],
            (Self::Size, Distribution::Kubernetes) => &[("pools[0].size", "Standard_D2s_v5")],
            (Self::Size, Distribution::Dcos) => {
                &[("tfvars.private_agents_vm_size", "Standard_D2s_v5")]
            }
            (Self::Size, Distribution::OpenShift) => {
                &[("controlPlane.platform.azure.type", "Standard_D4s_v5")]
            }
            (Self::Image, _) => &[("pools[0].image", IMAGE)],
            (Self::Disks, _) => {
                &[("pools[0].dataDisks[0].sizeGB", "77"), ("pools[0].autoRepair", "true")]
            }
            (Self::Labels, _) => &[("pools[0].labels.tier", "label-second")],
            (Self::Taints, _) => &[("pools[0].taints", "mark=taint-added:PreferNoSchedule")],
            (Self::Flags, _) => &[("pools[0].kubeletFlags.registry-qps", "7")],
            (Self::RegistrySecret, _) => &[("registry.password", REGISTRY_PASSWORDS[1])],
            (Self::IdentitySecret, _) => &[("identity.clientSecret", CLIENT_SECRETS[1])],
            (Self::Version, _) => &[("tfvars.dcos_version", "2.1.1")],
        }
    }

    /// Counts and versions are checked apart.
    pub fn traces(self, pool: &str) -> Vec<Trace> {
        let trace = |place: &str, off: &str, on: &str| Trace {
            place: place.to_owned(),
            off: off.to_owned(),
            on: on.to_owned(),
        };
        let pool = &format!("/{pool}-");
        let logins = REGISTRY_PASSWORDS.map(|it| BASE64_STANDARD.encode(format!("puller:{it}")));
        match self {
            Self::Tags => vec![
                trace(" /tags/stage", "tag-first", "tag-second"),
                trace(" /tags/added", "", "tag-added"),
            ],
            Self::Addresses => vec![trace("/networksecuritygroups/", "", ADDRESSES)],
            Self::Size => vec![trace(pool, "Standard_D4s_v5", "Standard_D2s_v5")],
            Self::Image => vec![trace(pool, "ubuntu-24_04-lts", "ubuntu-server-jammy")],
            Self::Disks => vec![trace(pool, "", "diskSizeGB = 77 ")],
            Self::Labels => vec![trace(pool, "label-first", "label-second")],
            Self::Taints => vec![trace(pool, "", "taint-added")],
            Self::Flags => vec![trace(pool, "", "registry-qps")],
            Self::RegistrySecret => vec![trace(pool, &logins[0], &logins[1])],
            Self::IdentitySecret => {
                vec![trace("/control-plane-", CLIENT_SECRETS[0], CLIENT_SECRETS[1])]
            }
            _ => Vec::new(),
        }
    }
}

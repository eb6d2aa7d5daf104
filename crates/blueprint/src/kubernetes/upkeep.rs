//! What keeps a cluster alive for years: new certificates, a valid token, and snapshots of etcd.

use time::Duration;
use touchpaper_cluster::kubernetes::{Identity, Placement};
use touchpaper_cluster::{Choice, Failure, Wait};
use touchpaper_plan::*;

use super::KubernetesBlueprint;
use super::steps::{members, old_roles, roles, run};
use crate::BlobName;
use crate::arm;
use crate::infrastructure::StorageAccount;

/// The life that kubeadm gives a member's certificates.
pub const CERTIFICATE_LIFE: Duration = Duration::days(365);
const RENEWAL_AHEAD: Duration = Duration::days(120);
/// A kubelet renews its own certificate while a tenth of that life is left, at the latest.
const LONG_STOP: Duration = Duration::days(30);
/// A cluster that lives for less than this gets no storage account.
const FIRST_BACKUP_AFTER: Duration = Duration::HOUR;
const CONTAINER: &str = "etcd";

impl KubernetesBlueprint<'_> {
    pub(super) fn upkeep_steps(&self) -> Vec<Step> {
        let applied = self.inputs.applied;
        let mut steps = Vec::from_iter(self.is_renewal_due().then(renew));
        // Any other token is left to expire.
        steps.extend(
            self.token_step().filter(|_| self.has_autoscaler() || applied.token_ends_at.is_none()),
        );
        let every = Duration::seconds(self.config.backup.every_seconds as i64);
        let is_due = match applied.backups.last() {
            // Inspections are a little more than an hour apart.
            Some(last) => self.is_past(last.taken_at, every - Duration::HOUR),
            None => applied.installed_at.is_some_and(|at| self.is_past(at, FIRST_BACKUP_AFTER)),
        };
        steps.extend(self.backup_step(BackupReason::Schedule).filter(|_| is_due));
        steps
    }

    fn is_past(&self, start: i64, span: Duration) -> bool {
        self.inputs.now.unix_timestamp() - start >= span.whole_seconds()
    }

    fn is_renewal_due(&self) -> bool {
        let applied = self.inputs.applied;
        let issued = applied.renewed_at.or(applied.installed_at);
        let is_old = issued.is_some_and(|at| self.is_past(at, CERTIFICATE_LIFE - RENEWAL_AHEAD));
        let is_ending =
            applied.api_certificate.is_some_and(|(_, end)| self.is_past(end, -RENEWAL_AHEAD));
        let is_repeat = applied.renewed_at.is_some_and(|at| !self.is_past(at, Duration::DAY));
        self.config.control_plane.is_some() && (is_old || (is_ending && !is_repeat))
    }

    /// Any certificate may have expired by then. A worker whose own has is replaced.
    pub(super) fn steps_after_long_stop(&self) -> Option<Vec<Step>> {
        self.inputs.applied.stopped_at.filter(|at| self.is_past(*at, LONG_STOP))?;
        Some([vec![renew()], await_workers()].concat())
    }

    pub(super) fn backup_step(&self, reason: BackupReason) -> Option<Step> {
        let is_wanted = self.config.backup.enabled || reason == BackupReason::Request;
        let step = || Step::new("backup", Task::Backup(reason), Wait::Deployment);
        (is_wanted && self.config.control_plane.is_some()).then(step)
    }

    pub(super) fn blob_of(&self, id: &str) -> BlobName {
        let account = StorageAccount::name_for(self.inputs.uid, "bk");
        BlobName {
            group_id: self.site.group_id(),
            account,
            container: CONTAINER.to_owned(),
            name: format!("{id}.db.gz"),
        }
    }

    pub(super) fn add_backup_storage(&self, template: &mut arm::Template) {
        let account = StorageAccount {
            name: self.blob_of("").account,
            containers: vec![CONTAINER],
            shared_key_access: false,
            https_only: true,
            writer_id: self.inputs.applied.deployer_id.clone(),
            key: None,
            only_subnet: None,
        };
        account.add_to(template, &self.site);
    }

    /// A restore makes a new etcd, so every member forgets the old one and joins again.
    pub(super) fn restore_steps(&self, backup: &Backup) -> Result<Vec<Step>, Failure> {
        let running = self.members_version();
        if backup.version.minor + 1 < running.minor {
            let message = format!(
                "The backup {} is of Kubernetes {}, and the cluster has {running}.",
                backup.id, backup.version
            );
            let advice = "Kubernetes cannot skip a minor version. Restore a later backup.";
            return Err(Failure::new("BackupTooOld", message, advice));
        }
        let mut steps = vec![Step::new("find-lost-members", Repair::SilentMembers, Wait::Machines)];
        steps.extend(self.new_member_steps());
        steps.extend([run("reset", Script::Reset(backup.clone())), members(Start::Restore)]);
        // The snapshot may know of scale sets that have been replaced since.
        steps.extend(self.has_autoscaler().then(|| run("autoscaler", Script::Autoscaler)));
        Ok([steps, await_workers(), self.check_steps()].concat())
    }

    /// Makes the machines that the control plane lacks. Each single one has an identity of its own.
    pub(super) fn new_member_steps(&self) -> Vec<Step> {
        let add = Task::Resize { pool: Choice::CONTROL_PLANE.to_owned() };
        let mut steps = vec![Step::new("add-members", add, Wait::Machines)];
        let mut nodes = self.config.control_plane.iter().map(|it| &it.node);
        let are_singles = nodes.any(|it| matches!(it.placement, Placement::VirtualMachines { .. }));
        if are_singles && self.config.identity == Identity::SystemAssigned {
            steps.extend([roles(), old_roles()]);
        }
        steps
    }
}

fn renew() -> Step {
    run("certificates", Script::Renew)
}

/// Until the controllers notice its silence, a Node shows what was true before.
fn await_workers() -> Vec<Step> {
    vec![
        Step::new("pause", Task::Pause, Wait::Cluster),
        Step::new("find-a-lost-worker", Repair::FirstWorker, Wait::Machines),
        Step::new("find-lost-workers", Repair::Workers, Wait::Machines),
    ]
}

//! The machines of the control plane. Their model installs the programs, and holds no secret.

use touchpaper_cluster::kubernetes::{ControlPlane, Identity, Placement};
use touchpaper_cluster::{Ability, Choice, CloudName, Failure, Secrets, Wait};
use touchpaper_plan::{Deploy, GroupId, SetUpdate, Step, Template};

use super::boot::Member;
use super::identity::principal_output;
use super::names::INTERNAL_BALANCER;
use super::{KubernetesBlueprint, nodes};
use crate::arm::{self, kind};
use crate::batches::Survey;
use crate::infrastructure::{DataDisk, Disk, LoadBalancer, Machine};

const ETCD_LUN: u32 = 0;

impl KubernetesBlueprint<'_> {
    pub(super) fn control_plane(&self) -> Result<&ControlPlane, Failure> {
        self.config.control_plane.as_ref().ok_or_else(|| Failure::not_known("The control plane"))
    }

    pub(super) fn control_plane_ids(&self) -> Vec<String> {
        let ids = |it: &ControlPlane| self.ids(&self.control_plane_name(), &it.node, it.count);
        self.config.control_plane.as_ref().map(ids).unwrap_or_default()
    }

    /// Adds the single machines of these numbers, or a scale set with as many instances.
    pub(super) fn add_members(
        &self,
        template: &mut arm::Template,
        (numbers, has_availability_set): (&[u32], bool),
        secrets: &Secrets,
    ) -> Result<(), Failure> {
        let (node, mut model) = (&self.control_plane()?.node, self.member(secrets)?);
        let is_set = matches!(node.placement, Placement::ScaleSet { .. });
        if !is_set && node.machine.zones.is_empty() && has_availability_set {
            model.extras.availability_set =
                Some(self.site.id(kind::AVAILABILITY_SET, &model.name).into());
        }
        let added =
            self.add_group(template, model, (node, &node.machine.tags), numbers.iter().copied())?;
        if self.config.identity == Identity::SystemAssigned {
            for (number, holder) in numbers.iter().zip(&added) {
                template.output_principal(&principal_output(*number as usize), holder);
            }
        }
        Ok(())
    }

    /// Of a scale set: the PATCH that gives its model today's script.
    pub(super) fn member_model(&self, secrets: &Secrets) -> Result<serde_json::Value, Failure> {
        let ControlPlane { node, count, .. } = self.control_plane()?;
        Ok(nodes::scale_set(self.member(secrets)?, node, *count).extensions_patch())
    }

    /// Makes the machines that the control plane lacks. Only a repair or a restore removes any.
    pub(super) fn member_batch(&self, survey: &Survey) -> Result<Vec<Step>, Failure> {
        let (control_plane, applied) = (self.control_plane()?, self.inputs.applied);
        let (group, numbers) = (
            GroupId::first(Choice::CONTROL_PLANE),
            survey.numbers_to_add(control_plane.count, applied),
        );
        let step = |name, task: touchpaper_plan::Task| Step::new(name, task, Wait::Machines);
        let mut steps = Vec::new();
        if numbers.is_empty() {
            return Ok(steps);
        }
        if survey.has_set && matches!(control_plane.node.placement, Placement::ScaleSet { .. }) {
            steps.extend(
                // The model holds the proxy's password and the trust bundle, which may have changed.
                (applied.has_joining_model || self.has_changed_way_out())
                    .then(|| step("member-model", SetUpdate::MemberModel.into())),
            );
            let grow = SetUpdate::Grow {
                group,
                to: control_plane.count,
                existing: Some(survey.numbers()),
            };
            steps.push(step("add-machines", grow.into()));
        } else {
            let name = format!("add-members-{}", self.inputs.now.unix_timestamp());
            let template = Template::Add { group, numbers, has_availability_set: survey.has_set };
            steps.push(step("add-machines", Deploy::new(name, template).into()));
        }
        Ok(steps)
    }

    fn member(&self, secrets: &Secrets) -> Result<Machine, Failure> {
        let ControlPlane { node, etcd_disk_gb, .. } = self.control_plane()?;
        let (layout, public) = (self.layout(), self.public_balancer());
        let mut interface = layout.interface(layout.control_plane_subnet(), public.as_ref());
        interface.pool_ids.push(LoadBalancer::pool_id(&self.site, INTERNAL_BALANCER));
        let mut machine =
            self.node(self.control_plane_name(), (Member::ControlPlane, node), interface, secrets)?;
        self.assign_identity(&mut machine.identities);
        machine.data_disks.push(etcd_disk(self.site.cloud, &machine.os_disk.disk, *etcd_disk_gb));
        Ok(machine)
    }
}

/// An SSD where there is one, and a premium one if the OS disk shows that the size can have one.
pub(crate) fn etcd_disk_kind(cloud: CloudName, os_disk_kind: &str) -> &'static str {
    match os_disk_kind.starts_with("Premium") {
        true => "Premium_LRS",
        false if cloud.has(Ability::NewerDisks) => "StandardSSD_LRS",
        false => "Standard_LRS",
    }
}

fn etcd_disk(cloud: CloudName, os_disk: &Disk, size_gb: u32) -> DataDisk {
    let disk = Disk {
        size_gb: Some(size_gb),
        storage_type: etcd_disk_kind(cloud, &os_disk.storage_type).to_owned(),
        // What etcd has flushed must be on the disk, not in the host's cache.
        caching: "None".to_owned(),
        encryption_set_id: os_disk.encryption_set_id.clone(),
    };
    DataDisk { name_suffix: "etcd".to_owned(), lun: ETCD_LUN, disk, keep: false }
}

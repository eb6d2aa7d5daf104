//! What the machines of the control plane and of a pool have in common.

use std::collections::BTreeMap;

use serde_json::Value;
use touchpaper_cluster::kubernetes::{Node, Os, Placement, Plugin, secret};
use touchpaper_cluster::machines::{self, Launch};
use touchpaper_cluster::{Ability, CloudName, Failure, Secrets};

use super::boot::{self, Boot, Member};
use super::rendering::UNUSABLE_SSH_KEY;
use super::{KubernetesBlueprint, names};
use crate::arm::{ResourceRef, Template, kind};
use crate::infrastructure::*;

impl KubernetesBlueprint<'_> {
    /// The model of a group's machines, with the boot extension first.
    pub(super) fn node(
        &self,
        name: String,
        (member, node): (Member<'_>, &Node),
        interface: Interface,
        secrets: &Secrets,
    ) -> Result<Machine, Failure> {
        let wiring = self.wiring()?;
        let (cluster, config) = (&self.inputs.cluster.name, self.config);
        let boot = Boot { name: cluster, config, secrets, wiring: &wiring };
        let windows = self.config.windows.as_ref().filter(|_| node.os == Os::Windows);
        let interface = Interface {
            secondary_addresses: node.address_count.saturating_sub(1),
            // With Azure CNI, every pod's address is the interface's own.
            ip_forwarding: self.config.pods.plugin != Plugin::Azure,
            ..interface
        };
        let setup = Setup {
            name,
            image: stock_image(self.site.cloud, node.os, &node.machine),
            admin: self.admin(windows.map(|it| it.user.as_str()), secrets)?,
            interface,
            custom_data: boot.custom_data(member)?,
            secrets,
        };
        let mut machine = Machine::described(&node.machine, setup)?;
        machine.extras.extensions.insert(0, boot_extension(boot.extension(member)?));
        machine.extras.windows = windows.map(|it| Windows {
            automatic_updates: it.automatic_updates,
            hybrid_benefit: it.hybrid_benefit,
        });
        Ok(machine)
    }

    fn admin(&self, windows_user: Option<&str>, secrets: &Secrets) -> Result<Admin, Failure> {
        let kept = |name, what| {
            secrets.get(name).map(str::to_owned).ok_or_else(|| Failure::not_known(what))
        };
        let ssh = &self.config.ssh;
        let credential = match windows_user {
            Some(_) => {
                Credential::Password(kept(secret::WINDOWS_PASSWORD, "The Windows password")?)
            }
            None if ssh.keys.is_empty() => {
                Credential::SshKeys(vec![kept(UNUSABLE_SSH_KEY, "The SSH key")?])
            }
            None => Credential::SshKeys(ssh.keys.clone()),
        };
        Ok(Admin { username: windows_user.unwrap_or(&ssh.user).to_owned(), credential })
    }

    /// The scale set, or each of the machines.
    pub(super) fn ids(&self, name: &str, node: &Node, count: u32) -> Vec<String> {
        match node.placement {
            Placement::ScaleSet { .. } => vec![self.site.id(kind::SCALE_SET, name)],
            Placement::VirtualMachines { .. } => (0..count)
                .map(|index| {
                    self.site.id(kind::VIRTUAL_MACHINE, &Machine::replica_name(name, index))
                })
                .collect(),
        }
    }

    /// Adds a scale set with as many instances as `indexes`, or the single machines of those
    /// indexes.
    pub(super) fn add_group(
        &self,
        template: &mut Template,
        mut model: Machine,
        (node, tags): (&Node, &BTreeMap<String, String>),
        indexes: impl ExactSizeIterator<Item = u32>,
    ) -> Result<Vec<ResourceRef>, Failure> {
        let (site, zones) = (self.site.tagged(tags), &node.machine.zones);
        let Placement::VirtualMachines { fault_domains, update_domains } = node.placement else {
            return Ok(vec![scale_set(model, node, indexes.len() as u32).add_to(template, &site)?]);
        };
        if zones.is_empty() && model.extras.availability_set.is_none() {
            let (name, placement_group_id) =
                (model.name.clone(), model.extras.placement_group_id.clone());
            let set = AvailabilitySet { name, fault_domains, update_domains, placement_group_id };
            model.extras.availability_set = Some((&set.add_to(template, &site)).into());
        }
        indexes.map(|index| model.replica(index, zones).add_to(template, &site)).collect()
    }
}

pub fn scale_set(model: Machine, node: &Node, capacity: u32) -> ScaleSet {
    let single_placement_group =
        node.placement == Placement::ScaleSet { single_placement_group: true };
    ScaleSet { model, capacity, zones: node.machine.zones.clone(), single_placement_group }
}

pub fn boot_extension(extension: boot::Extension) -> Extension {
    Extension {
        name: names::BOOT_EXTENSION.to_owned(),
        publisher: extension.publisher.to_owned(),
        kind: extension.kind.to_owned(),
        version: extension.version.to_owned(),
        settings: Value::Null,
        protected_settings: extension.protected_settings,
    }
}

/// Kept patched by its publisher, and free of a purchase plan.
pub fn stock_image(cloud: CloudName, os: Os, machine: &machines::Machine) -> Image {
    let confidential = matches!(machine.security.launch, Launch::Confidential { .. });
    let ubuntu = |sku| Image::latest("Canonical", "ubuntu-24_04-lts", sku);
    let flatcar = |sku| Image::latest("kinvolk", "flatcar-container-linux-corevm-amd64", sku);
    // Microsoft has deprecated the 2022 images of the older offer, `WindowsServer`.
    let windows = |sku| Image::latest("MicrosoftWindowsServer", "windowsserver2022", sku);
    match os {
        // The newest that Microsoft's own engine boots on a stamp.
        _ if !cloud.has(Ability::Generation2) => {
            Image::latest("Canonical", "0001-com-ubuntu-server-jammy", "22_04-lts")
        }
        Os::Ubuntu if machine.arm64 => ubuntu("server-arm64"),
        Os::Ubuntu if confidential => ubuntu("cvm"),
        Os::Ubuntu if machine.generation1_only => ubuntu("server-gen1"),
        Os::Ubuntu => ubuntu("server"),
        Os::Flatcar if machine.arm64 => {
            Image::latest("kinvolk", "flatcar-container-linux-corevm", "stable")
        }
        Os::Flatcar if machine.generation1_only => flatcar("stable"),
        Os::Flatcar => flatcar("stable-gen2"),
        Os::Windows if machine.generation1_only => windows("2022-datacenter-core"),
        Os::Windows => windows("2022-datacenter-core-g2"),
    }
}

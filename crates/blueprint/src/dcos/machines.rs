//! The virtual machines, and what they are given at first boot, none of which is secret.

use touchpaper_cluster::dcos::Hosts;
use touchpaper_cluster::{Failure, Secrets, machines as described};

use super::DcosBlueprint;
use super::network::{BOOTSTRAP_FQDN, NETWORK, SUBNET};
use super::role::{Node, Role};
use crate::arm::{Template, Value, kind};
use crate::cloud_init::{File, cloud_config};
use crate::infrastructure::*;

const BOOTSTRAP_FILE: &str = "bootstrap.cloud-init.yaml";
const NODE_FILE: &str = "node.cloud-init.yaml";

const PREPARE: &str = "/opt/touchpaper/prepare.sh";
const MOUNT_DISK: &str = "/opt/touchpaper/mount-disk.sh";

impl Role {
    /// Gives its id.
    pub(super) fn add_availability_set(
        self,
        hosts: &Hosts,
        template: &mut Template,
        site: &Site,
    ) -> Value {
        // Every region has two fault domains. Only some have three.
        let set = AvailabilitySet {
            name: self.plural(),
            fault_domains: hosts.fault_domains.unwrap_or(2),
            update_domains: 9,
            placement_group_id: None,
        };
        (&set.add_to(template, site)).into()
    }
}

impl DcosBlueprint<'_> {
    pub(super) fn boot_files(&self) -> Secrets {
        let mut bootstrap = vec![
            File::program(MOUNT_DISK, include_str!("scripts/mount-disk.sh")),
            File::program("/opt/touchpaper/ip-detect", include_str!("scripts/ip-detect")),
            File::program(
                "/opt/touchpaper/ip-detect-public",
                include_str!("scripts/ip-detect-public"),
            ),
            File::program(
                "/opt/touchpaper/fault-domain-detect",
                include_str!("scripts/fault-domain-detect"),
            ),
        ];
        let (mut node, mut commands) = (Vec::new(), Vec::<&[&str]>::new());
        if self.config.hosts.prepare_os {
            node.push(File::program(PREPARE, include_str!("scripts/prepare.sh")));
            commands.push(&[PREPARE]);
        }
        let for_node = if node.is_empty() { String::new() } else { cloud_config(&node, &commands) };
        bootstrap.extend(node);
        commands.insert(0, &[MOUNT_DISK]);
        [(BOOTSTRAP_FILE, cloud_config(&bootstrap, &commands)), (NODE_FILE, for_node)]
            .into_iter()
            .collect()
    }

    pub(super) fn machines(&self, site: &Site, secrets: &Secrets) -> Result<Template, Failure> {
        let mut template = Template::new(self.inputs.cluster.cloud);
        for role in Role::ALL {
            let is_spread = role != Role::Bootstrap && role.group(&self.config.hosts).count > 0;
            let set = is_spread
                .then(|| role.add_availability_set(&self.config.hosts, &mut template, site));
            for node in role.nodes(&self.config.hosts) {
                let mut machine = self.machine(&node, site, secrets)?;
                machine.extras.availability_set = set.clone();
                machine.add_to(&mut template, site)?;
            }
        }
        Ok(template)
    }

    pub(super) fn machine(
        &self,
        node: &Node,
        site: &Site,
        secrets: &Secrets,
    ) -> Result<Machine, Failure> {
        let hosts = &self.config.hosts;
        let group = node.role.group(hosts);
        let is_bootstrap = node.role == Role::Bootstrap;
        let (size_gb, kind) = (group.disk_gb, group.disk_kind.clone());
        let data_disk =
            described::DataDisk { size_gb, kind: kind.clone(), caching: described::Caching::None };
        let description = described::Machine {
            size: group.size.clone(),
            os_disk: described::OsDisk { size_gb: Some(size_gb), kind, ..Default::default() },
            data_disks: Vec::from_iter(is_bootstrap.then_some(data_disk)),
            boot_diagnostics: true,
            ..Default::default()
        };
        let balancers = self.load_balancers(node.role);
        let interface = Interface {
            subnet_id: format!("{}/subnets/{SUBNET}", site.id(kind::VIRTUAL_NETWORK, NETWORK)),
            pool_ids: balancers.iter().map(|it| LoadBalancer::pool_id(site, &it.name)).collect(),
            private_address: Some(node.address),
            public_ip: (is_bootstrap && hosts.bootstrap_public_ip)
                .then(|| self.public_ip(&node.name, BOOTSTRAP_FQDN)),
            ..Interface::default()
        };
        let boot_file = secrets.get(if is_bootstrap { BOOTSTRAP_FILE } else { NODE_FILE });
        let setup = Setup {
            name: node.name.clone(),
            image: node.role.image(hosts).clone().into(),
            admin: Admin {
                username: hosts.admin_user.clone(),
                credential: Credential::SshKeys(hosts.ssh_keys.clone()),
            },
            interface,
            custom_data: boot_file.ok_or_else(|| Failure::not_known("A boot file"))?.to_owned(),
            secrets,
        };
        Machine::described(&description, setup)
    }
}

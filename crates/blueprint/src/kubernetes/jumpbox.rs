//! A machine with a public address and an admin's kubeconfig, from which to use a private cluster.

use touchpaper_cluster::kubernetes::Os;
use touchpaper_cluster::{Failure, Secrets};

use super::names::JUMPBOX;
use super::network::{INTERNAL_ADDRESS, url_of};
use super::{KubernetesBlueprint, boot, nodes};
use crate::JUMPBOX_KUBECONFIG;
use crate::arm::Template;
use crate::infrastructure::{Admin, Credential, DnsLabel, Interface, Machine, PublicIp, Setup};

const JUMPBOX_FQDN: &str = "jumpboxfqdn";

impl KubernetesBlueprint<'_> {
    pub(super) fn add_jumpbox(
        &self,
        template: &mut Template,
        secrets: &Secrets,
    ) -> Result<(), Failure> {
        let jumpbox =
            self.config.jumpbox.as_ref().ok_or_else(|| Failure::not_known("The jumpbox"))?;
        let layout = self.layout();
        let label = DnsLabel { name: self.dns_label(JUMPBOX), fqdn_output: JUMPBOX_FQDN };
        let setup = Setup {
            name: JUMPBOX.to_owned(),
            image: nodes::stock_image(self.site.cloud, Os::Ubuntu, &jumpbox.machine),
            admin: Admin {
                username: jumpbox.user.clone(),
                credential: Credential::SshKeys(jumpbox.keys.clone()),
            },
            interface: Interface {
                public_ip: Some(PublicIp { label: Some(label), ..PublicIp::of(JUMPBOX) }),
                ..layout.interface(layout.control_plane_subnet(), None)
            },
            custom_data: String::new(),
            secrets,
        };
        let mut machine = Machine::described(&jumpbox.machine, setup)?;
        if self.config.control_plane.is_some() {
            let server = url_of(self.output(INTERNAL_ADDRESS)?);
            let kubeconfig = secrets.get(JUMPBOX_KUBECONFIG).map(str::to_owned);
            let admin = || boot::kubeconfig(secrets, &self.inputs.cluster.name, &server);
            // Boot files of an earlier release have only the admin's certificate.
            let kubeconfig = kubeconfig.map_or_else(admin, Ok)?;
            let (name, wiring) = (&self.inputs.cluster.name, &self.wiring()?);
            let boot = boot::Boot { name, config: self.config, secrets, wiring };
            let script = boot::jumpbox_script(&boot, jumpbox, &kubeconfig)?;
            machine.extras.extensions.insert(0, nodes::boot_extension(script));
        }
        machine.add_to(template, &self.site.tagged(&jumpbox.machine.tags)).map(drop)
    }

    /// What to give to `ssh`.
    pub(super) fn jumpbox_login(&self) -> Option<String> {
        Some(format!("{}@{}", self.config.jumpbox.as_ref()?.user, self.output(JUMPBOX_FQDN).ok()?))
    }
}

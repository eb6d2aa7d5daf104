//! The storage, image and machines of an OpenShift cluster.

use aws_lc_rs::digest::{SHA256, digest};
use touchpaper_cluster::{Ability, Failure, Secrets};
use touchpaper_plan::{Deploy, Template as Planned};

use super::bundle::{BOOTSTRAP, Bundle, KUBECONFIG_FILE, MASTER};
use super::summary::GalleryPlan;
use super::{OpenShiftBlueprint, Summary};
use crate::arm::{Template, kind, object};
use crate::blueprint::unknown;
use crate::ignition::Pointer;
use crate::infrastructure::*;
use crate::json::Lookup;
use crate::{BlobName, Deployment, Removal, UPLOAD_URL};

pub(super) const IDENTITY_PRINCIPAL: &str = "identityprincipalid";
const IGNITION_CONTAINER: &str = "ignition";
const VHD_CONTAINER: &str = "vhd";
const IMAGE_VERSION: &str = "1.0.0";
const UPDATE_DOMAINS: u32 = 5;
/// The installer's config starts a partition 50,000 MiB into the disk.
const BOOTSTRAP_DISK_MIN_GB: u32 = 100;

impl OpenShiftBlueprint<'_> {
    pub(super) fn cluster_deployment(
        &self,
        deploy: &Deploy,
        secrets: &Secrets,
    ) -> Result<Option<Deployment>, Failure> {
        let summary = self.summary()?;
        let site = self.site(&summary);
        let mut template = Template::new(self.inputs.cluster.cloud);
        match (&deploy.template, &summary.gallery) {
            (Planned::Storage, _) => self.add_storage(&mut template, &site, &summary),
            (Planned::Network, _) => drop(self.network(&summary)?.add_to(&mut template, &site)),
            (Planned::Image, Some(plan)) => {
                self.gallery(&summary, plan).add_to(&mut template, &site)
            }
            (Planned::Image, None) => {
                let Some(vhd) = &self.config.os_image else { return Ok(None) };
                let disk = object! { "osType": "Linux", "osState": "Generalized", "blobUri": vhd };
                let properties = object! { "storageProfile": object! { "osDisk": disk } };
                template.add(
                    site.resource(kind::IMAGE, &summary.infra_id).with("properties", properties),
                );
            }
            (Planned::Machines, _) => {
                let bundle = self.bundle_to_boot(secrets)?;
                let url = secrets
                    .get(UPLOAD_URL)
                    .ok_or_else(|| Failure::not_known("The address of bootstrap.ign"))?;
                let site = with_machine_tags(&site, &bundle);
                for machine in self.machines(&mut template, &site, &summary, &bundle, url) {
                    machine.add_to(&mut template, &site)?;
                }
            }
            (other, _) => return Err(unknown(other)),
        }
        Ok(Some(site.deployment(&deploy.name, template)))
    }

    fn account(&self) -> String {
        StorageAccount::name_for(self.inputs.uid, "sa")
    }

    pub(super) fn ignition_blob(&self, summary: &Summary) -> BlobName {
        BlobName {
            group_id: self.site(summary).group_id(),
            account: self.account(),
            container: IGNITION_CONTAINER.into(),
            name: BOOTSTRAP.into(),
        }
    }

    pub(super) fn vhd_blob(&self, summary: &Summary) -> BlobName {
        BlobName {
            group_id: self.site(summary).group_id(),
            account: self.account(),
            container: VHD_CONTAINER.into(),
            name: "rhcos.vhd".into(),
        }
    }

    /// The bootstrap machine's parts, then the container that holds its config.
    pub(super) fn bootstrap_removal(&self, summary: &Summary) -> Removal {
        let site = self.site(summary);
        let container = StorageAccount::container_id(&site, &self.account(), IGNITION_CONTAINER);
        let machine = Machine::ids(&site, &summary.name("bootstrap")).into_iter();
        let resources = machine.chain(self.bootstrap_ssh_ids(&site, summary)).collect();
        let mut removal = Removal { resources, ..Removal::default() };
        match site.has(Ability::StorageTokens) {
            true => removal.resources.push(container),
            false => removal.blobs.push(self.ignition_blob(summary)),
        }
        removal
    }

    pub(super) fn storage_key(&self) -> Option<CustomerKey> {
        let key = self.config.storage_key.as_ref()?;
        let id = |kind, name| resource_id(self.subscription(), &key.resource_group, kind, name);
        Some(CustomerKey {
            vault_id: id(kind::VAULT, &key.vault),
            name: key.key.clone(),
            identity_id: id(kind::IDENTITY, &key.identity),
        })
    }

    fn add_storage(&self, template: &mut Template, site: &Site, summary: &Summary) {
        let vhd = summary.gallery.as_ref().map(|_| VHD_CONTAINER);
        let account = StorageAccount {
            only_subnet: None,
            name: self.account(),
            containers: [IGNITION_CONTAINER].into_iter().chain(vhd).collect(),
            shared_key_access: summary.shared_key_access,
            https_only: true,
            writer_id: self.inputs.applied.deployer_id.clone(),
            key: self.storage_key(),
        };
        account.add_to(template, site);
        if summary.own_identity {
            let identity = template.add(site.resource(kind::IDENTITY, &summary.name("identity")));
            template.output(IDENTITY_PRINCIPAL, &identity, "principalId");
        }
    }

    fn gallery(&self, summary: &Summary, plan: &GalleryPlan) -> Gallery {
        let images = plan.definitions.iter().map(|(name, definition)| {
            let generation_2 = *name != summary.infra_id;
            let identifier = match generation_2 {
                true => ["RedHat-gen2", "rhcos-gen2", "gen2"],
                false => ["RedHat", "rhcos", "basic"],
            };
            GalleryImage {
                name: name.clone(),
                version: IMAGE_VERSION.to_owned(),
                identifier: identifier.map(str::to_owned),
                generation_2,
                arm64: plan.arm64,
                trusted_launch: definition.trusted_launch,
                confidential: definition.confidential,
            }
        });
        let BlobName { account, container, name, .. } = self.vhd_blob(summary);
        let endpoint = self.inputs.cluster.home().blob_endpoint(&account);
        Gallery {
            name: summary.gallery_name(),
            vhd_url: format!("{endpoint}/{container}/{name}"),
            account,
            images: images.collect(),
        }
    }

    /// The bootstrap machine, then the control plane. What they need first is added to `template`.
    fn machines(
        &self,
        template: &mut Template,
        site: &Site,
        summary: &Summary,
        bundle: &Bundle,
        url: &str,
    ) -> Vec<Machine> {
        let network_id = self
            .existing_network_id(&site.subscription)
            .unwrap_or_else(|| site.id(kind::VIRTUAL_NETWORK, &summary.name("vnet")));
        let balancers = self.load_balancers(summary);
        let masters = bundle.masters.iter().map(|spec| {
            let mut master = spec.machine(site, &network_id, admin(bundle), bundle.file(MASTER));
            master.interface.pool_ids =
                balancers.iter().map(|it| LoadBalancer::pool_id(site, &it.name)).collect();
            let twins = balancers.iter().map(|it| LoadBalancer::twin_pool_id(site, &it.name));
            master.interface.ipv6_pool_ids = self.config.is_dual_stack().then(|| twins.collect());
            if let Image::Id(id) = &mut master.image {
                // A definition's id means its latest version.
                id.truncate(id.trim_end_matches("/versions/latest").len());
            }
            if diagnostics_disabled(bundle) {
                master.boot_diagnostics = BootDiagnostics::Off;
            } else if master.boot_diagnostics == BootDiagnostics::Managed
                && !site.has(Ability::ManagedBootDiagnostics)
            {
                let blob_url = self.inputs.cluster.home().blob_endpoint(&self.account());
                master.boot_diagnostics = BootDiagnostics::Account { blob_url };
            }
            master
        });
        let mut masters: Vec<_> = masters.collect();
        let mut bootstrap = masters.first().cloned().map(|mut machine| {
            machine.name = summary.name("bootstrap");
            machine.custom_data = pointer(bundle, url);
            machine.data_disks.clear();
            self.open_to_ssh(&mut machine.interface, template, site, summary);
            machine.os_disk.disk.size_gb =
                machine.os_disk.disk.size_gb.max(Some(BOOTSTRAP_DISK_MIN_GB));
            machine
        });
        if let Some(fault_domains) = summary.fault_domains {
            let set = AvailabilitySet {
                // Cluster API's name for it.
                name: summary
                    .named_set
                    .clone()
                    .unwrap_or(format!("{}_control-plane-as", summary.infra_id)),
                fault_domains,
                // Machine API gives the sets of the workers the same.
                update_domains: if fault_domains == 1 { 1 } else { UPDATE_DOMAINS },
                placement_group_id: None,
            };
            let set = set.add_to(template, site);
            // A Basic load balancer serves the machines of one set.
            let joining = bootstrap.iter_mut().filter(|_| summary.named_set.is_some());
            masters
                .iter_mut()
                .chain(joining)
                .for_each(|it| it.extras.availability_set = Some((&set).into()));
        }
        bootstrap.into_iter().chain(masters).collect()
    }
}

/// Azure demands a password, and CoreOS never applies it. This one is secret, and the same on
/// every retry.
fn admin(bundle: &Bundle) -> Admin {
    let hash = hex::encode(digest(&SHA256, bundle.file(KUBECONFIG_FILE).as_bytes()));
    Admin {
        username: "core".to_owned(),
        credential: Credential::Password(format!("Tp1!{hash:.40}")),
    }
}

fn pointer(bundle: &Bundle, url: &str) -> String {
    let config = &bundle.install_config;
    let pointer = Pointer {
        url,
        contents: bundle.file(BOOTSTRAP),
        http_proxy: config.filled("/proxy/httpProxy"),
        https_proxy: config.filled("/proxy/httpsProxy"),
        no_proxy: config.text("/proxy/noProxy"),
        trust_bundle: config.filled("/additionalTrustBundle"),
    };
    pointer.render()
}

/// A Machine is silent about diagnostics both in older releases and when the user turned them
/// off. Without SSH the boot log is the only view of a failed boot, so only the latter counts.
fn diagnostics_disabled(bundle: &Bundle) -> bool {
    let pools = ["/controlPlane/platform/azure", "/platform/azure/defaultMachinePlatform"];
    let chosen = |pool| bundle.install_config.at(pool).filled("/bootDiagnostics/type");
    pools.into_iter().find_map(chosen) == Some("Disabled")
}

fn with_machine_tags(site: &Site, bundle: &Bundle) -> Site {
    let mut site = site.clone();
    let tags = bundle.masters.iter().filter_map(|spec| spec.fields.at("/tags").as_object());
    for (name, value) in tags.flatten() {
        if !site.tags.keys().any(|known| known.eq_ignore_ascii_case(name)) {
            site.tags.insert(name.clone(), value.text("").to_owned());
        }
    }
    site
}

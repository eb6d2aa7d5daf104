//! What no template shows beforehand: the workers and the ingress, which the cluster makes itself,
//! and everything else while there is no bundle.

use ipnet::IpNet;
use serde_json::{Value, json};
use touchpaper_cluster::openshift::{Pool, secret};
use touchpaper_cluster::{Failure, Secrets};
use touchpaper_plan::{ApiTask, Applied, Deploy, Render, Step, Task, Template as Planned};

use super::bundle::Bundle;
use super::{OpenShiftBlueprint, Summary, installer, sizes, steps, uploaded};
use crate::Inputs;
use crate::arm::{Template, kind};
use crate::demand::{Addresses, Demand, Machines};
use crate::infrastructure::{Admin, Credential};
use crate::json::Lookup;

/// The cluster has made its workers by the time that this step starts.
const WORKERS_STEP: &str = steps::REMOVE_BOOTSTRAP;
/// Earlier releases boot from a gallery image that we make.
const FIRST_MARKETPLACE_RELEASE: (u32, u32) = (4, 21);

pub(crate) fn add_estimate(
    inputs: Inputs<'_>,
    steps: &[Step],
    submitted: &Secrets,
    demand: &mut Demand,
) -> Result<(), Failure> {
    let blueprint = OpenShiftBlueprint::of(inputs)?;
    let config = blueprint.config;
    let replicas = config.pools.iter().skip(1).map(|it| u64::from(it.replicas)).sum();
    if !steps.iter().any(|step| step.task == Render::BootFiles.into()) {
        for step in steps {
            if let Task::UpdateCluster(ApiTask::MachineSets { pool, size }) = &step.task {
                let added = u64::saturating_sub(replicas, inputs.applied_count(pool).into());
                let (bundle, known) =
                    (Bundle::read(|path| submitted.get(path))?, demand.machines.len());
                // Only the cluster knows how many workers have yet to get the new size.
                blueprint.add_workers(
                    &step.name,
                    added.max(size.is_some().into()),
                    &bundle,
                    demand,
                )?;
                if let Some(size) = blueprint.workers().and_then(|pool| pool.size.as_ref()) {
                    demand.machines[known..].iter_mut().for_each(|it| it.size.clone_from(size));
                }
            }
        }
        return Ok(());
    }
    let install_config = if config.has_bundle {
        let bundle = uploaded(submitted)?;
        blueprint.add_workers(WORKERS_STEP, replicas, &bundle, demand)?;
        bundle.install_config
    } else {
        let install_config = sizes::submitted_config(submitted);
        let container = installer::deployment(inputs, Default::default(), "", submitted)?;
        demand.add_deployment(steps::START_INSTALLER, &container);
        let applied =
            Applied { rendered: Some(json!(blueprint.likely_summary())), ..inputs.applied.clone() };
        OpenShiftBlueprint::of(Inputs { applied: &applied, ..inputs })?
            .add_all(&install_config, demand)?;
        install_config
    };
    if config.public_ingress {
        demand.plan(WORKERS_STEP, kind::PUBLIC_IP.name, "ingress");
    } else {
        let subnet_id = blueprint.compute_subnet_id(0);
        demand.addresses.push(Addresses { step: WORKERS_STEP.to_owned(), subnet_id, count: 1 });
    }
    if install_config.text("/platform/azure/outboundType") == "NATGatewayMultiZone" {
        demand.zonal_setting = Some("outboundType: NATGatewayMultiZone");
    }
    demand.inner_ranges = inner_ranges(install_config.at("/networking"));
    demand.machine_ranges = config.machine_networks.clone();
    Ok(())
}

/// Of pods and of services, in today's spelling, an older one, or as the installer's defaults.
fn inner_ranges(networking: &Value) -> Vec<IpNet> {
    let pods =
        networking.items("/clusterNetwork").iter().chain(networking.items("/clusterNetworks"));
    let pods = Vec::from_iter(pods.map(|it| it.text("/cidr")));
    let services = networking.items("/serviceNetwork").iter().map(|it| it.text(""));
    let services = Vec::from_iter(services.chain(networking.filled("/serviceCIDR")));
    let or_default =
        |(given, default): (Vec<_>, _)| if given.is_empty() { vec![default] } else { given };
    let all =
        [(pods, "10.128.0.0/14"), (services, "172.30.0.0/16")].into_iter().flat_map(or_default);
    all.filter_map(|range| range.parse().ok()).collect()
}

impl OpenShiftBlueprint<'_> {
    /// The installer shares the pool's replicas out among the MachineSets.
    fn add_workers(
        &self,
        step: &str,
        replicas: u64,
        bundle: &Bundle,
        demand: &mut Demand,
    ) -> Result<(), Failure> {
        let site = self.site(&self.summary()?);
        let network_id = self.existing_network_id(&site.subscription).unwrap_or_default();
        let sets = bundle.workers.len() as u64;
        for (spec, index) in bundle.workers.iter().zip(0..) {
            let admin = Admin { username: String::new(), credential: Credential::SshKeys(vec![]) };
            let mut template = Template::new(self.inputs.cluster.cloud);
            spec.machine(&site, &network_id, admin, "").add_to(&mut template, &site)?;
            let (template, _) = template.finish();
            let model = Machines::of(step, &template).pop();
            let count = replicas / sets + u64::from(index < replicas % sets);
            demand.machines.extend(model.filter(|_| count > 0).map(|it| Machines { count, ..it }));
        }
        Ok(())
    }

    /// The installer ends the infrastructure id with five random characters.
    pub(super) fn likely_summary(&self) -> Summary {
        let infra_id =
            format!("{}-xxxxx", format!("{:.21}", self.inputs.cluster.name).trim_end_matches('-'));
        Summary {
            subscription: self.subscription().to_owned(),
            group: self.config.resource_group.clone().unwrap_or(format!("{infra_id}-rg")),
            infra_id,
            ..Summary::default()
        }
    }

    fn add_all(&self, install_config: &Value, demand: &mut Demand) -> Result<(), Failure> {
        let summary = self.summary()?;
        demand.estimated = true;
        demand.release = Some((self.release()?.to_owned(), secret::PULL_SECRET));
        for (step, template) in
            [(steps::STORAGE, Planned::Storage), (steps::NETWORK, Planned::Network)]
        {
            if let Some(deployment) =
                self.cluster_deployment(&Deploy::new(step, template), &Secrets::default())?
            {
                demand.add_deployment(step, &deployment);
            }
        }
        self.cluster_grants()?.iter().for_each(|grant| demand.add_grant(steps::ROLES, grant));
        let machines = self.config.pools.iter().enumerate();
        let machines: Vec<_> = machines
            .map(|(index, pool)| self.likely_machines(index, pool, install_config))
            .collect();
        let mut kinds = vec![kind::VIRTUAL_MACHINE, kind::NETWORK_INTERFACE];
        if self.boots_from_a_gallery() && machines.iter().any(|it| it.image.is_none()) {
            demand.plan(steps::IMAGE, kind::GALLERY.name, &summary.gallery_name());
            kinds.extend([kind::GALLERY, kind::GALLERY_IMAGE, kind::GALLERY_VERSION]);
        }
        for kind in kinds {
            demand.allow(&self.site(&summary).group_id(), format!("{}/write", kind.name));
        }
        let bootstrap = machines.first().cloned();
        demand.machines.extend(bootstrap.map(|it| Machines {
            name: "bootstrap".into(),
            count: 1,
            ..it
        }));
        demand.machines.extend(machines.into_iter().filter(|it| it.count > 0));
        Ok(())
    }

    /// Pool 0 is the control plane.
    fn likely_machines(&self, index: usize, pool: &Pool, install_config: &Value) -> Machines {
        let (step, subnet_id) = match index.checked_sub(1) {
            None => (steps::MACHINES, self.control_plane_subnet_id()),
            Some(index) => (WORKERS_STEP, self.compute_subnet_id(index)),
        };
        let machines = sizes::pool_machines(index, pool, install_config);
        Machines { step: step.to_owned(), subnet_id, ..machines }
    }

    /// False for a release that is named by its digest, and so shows no version.
    fn boots_from_a_gallery(&self) -> bool {
        let tag = self.config.release.as_deref().and_then(|release| release.rsplit(':').next());
        let mut numbers = tag.unwrap_or_default().split('.').map(|number| number.parse().ok());
        let version = numbers.next().flatten().zip(numbers.next().flatten());
        version.is_some_and(|version| version < FIRST_MARKETPLACE_RELEASE)
    }

    fn control_plane_subnet_id(&self) -> String {
        self.existing_subnet_id(
            self.config.existing_network.as_ref().map(|it| &it.control_plane_subnet),
        )
    }

    fn compute_subnet_id(&self, index: usize) -> String {
        let network = self.config.existing_network.as_ref();
        self.existing_subnet_id(network.and_then(|it| it.compute_subnets.get(index)))
    }

    /// Empty in a new network, whose room was checked with the file.
    fn existing_subnet_id(&self, name: Option<&String>) -> String {
        let place = self.existing_network_id(self.subscription()).zip(name);
        place.map(|(network, name)| format!("{network}/subnets/{name}")).unwrap_or_default()
    }
}

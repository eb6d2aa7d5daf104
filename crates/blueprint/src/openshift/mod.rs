//! OpenShift: builds what the installer's own provisioning would, from the bundle that it renders.

mod azure_error;
mod billed;
mod bootstrap_ssh;
mod bundle;
mod credentials;
mod estimate;
mod health;
mod ingress;
pub mod installer;
mod machine_sets;
mod machine_spec;
mod needs;
mod network;
pub mod password;
mod running;
mod setbacks;
mod sizes;
mod steps;
mod summary;
mod tags;
mod templates;
#[cfg(test)]
mod tests;
pub mod users;
mod vetting;
mod volumes;
mod waking;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use touchpaper_cluster::openshift::{OpenShift, secret};
use touchpaper_cluster::{Ability, Cluster, Difference, Distribution, Failure, Secrets, Wait};
use touchpaper_plan::*;

pub(crate) use self::billed::billed;
pub use self::bundle::{BUNDLE_FILES, Bundle, bundle_identity};
pub(crate) use self::estimate::add_estimate;
use self::network::{API_PORT, INTERNAL_ADDRESS, PUBLIC_ADDRESS, PUBLIC_FQDN};
pub use self::sizes::install_config;
pub(crate) use self::sizes::{confidential_sets, groups};
use self::summary::Summary;
pub use self::tags::with_user_tags;
use crate::access::Signer;
use crate::arm::kind;
use crate::blueprint::unknown;
use crate::cluster_api::Unfinished;
use crate::infrastructure::{NO_SUBSCRIPTION, Site, deployment_prefix, resource_id};
use crate::kubeconfig::Kubeconfig;
use crate::setbacks::{Attempt, Setbacks};
use crate::*;

/// Beyond the machines' deadline: idle functions wake slowly, before and during that step.
const SIGNATURE_MARGIN: Duration = Duration::from_mins(15);
const DNS_TTL_SECONDS: u32 = 300;

pub(crate) struct OpenShiftBlueprint<'a> {
    pub inputs: Inputs<'a>,
    pub config: &'a OpenShift,
}

impl Blueprint for OpenShiftBlueprint<'_> {
    fn note(&self, task: &Task, _is_done: bool, applied: &mut Applied) {
        if *task == Task::Tag && applied.first_tags.is_none() {
            applied.first_tags = applied.cluster.as_ref().map(|it| it.tags.clone());
        }
    }

    fn steps(&self) -> Vec<Step> {
        self.all_steps()
    }

    fn before_resume(&self) -> Option<Vec<Step>> {
        (!self.must_start_over()).then(Vec::new)
    }

    fn effect(&self, _: &Cluster, change: &Difference) -> Result<Effect, String> {
        self.effect_of(change)
    }

    fn check_count(&self, _: &str) -> Result<(), Failure> {
        self.check_workers()
    }

    fn checks(&self) -> Vec<Step> {
        vec![steps::operators()]
    }

    fn after_start(&self) -> Vec<Step> {
        self.steps_after_start()
    }

    fn may_stop(&self) -> Result<(), Failure> {
        self.check_rotation()
    }

    fn usual_time(&self, step: &Step) -> Option<Duration> {
        steps::usual_time(&step.name)
    }

    fn before_retry(&self, failed: &Step) -> Vec<Step> {
        self.steps_before_retry(failed)
    }

    fn may_change_zones(&self) -> bool {
        self.config.pools.first().is_some_and(|control_plane| {
            let choice = self.inputs.applied.choice(&control_plane.name);
            control_plane.zones.is_empty() || choice.is_some_and(|it| !it.zones.is_empty())
        })
    }

    fn prerequisites(&self, submitted: &Secrets) -> Result<Prerequisites, Failure> {
        self.needs(submitted)
    }

    fn borrowed(&self, submitted: &Secrets) -> Result<BTreeSet<String>, Failure> {
        self.borrowed_ids(submitted)
    }

    fn rendering(
        &self,
        render: Render,
        secrets: &Secrets,
        _: &dyn Fn(&mut [u8]),
    ) -> Result<Rendering, Failure> {
        match render {
            Render::StartInstaller => self.start_installer(secrets),
            Render::BootFiles if self.config.has_bundle => {
                Ok(Rendering::Ready(self.rendered(uploaded(secrets)?)?))
            }
            Render::BootFiles => Ok(self.collect_installer()),
            Render::Upload => {
                // A retry may come long after the bundle was accepted.
                let bundle = self.bundle_to_boot(secrets)?;
                self.certificates_last(&bundle, &[Wait::Machines, Wait::Bootstrap])?;
                Ok(Rendering::Upload {
                    blob: self.ignition_blob(&self.summary()?),
                    contents: bundle.file(bundle::BOOTSTRAP).into(),
                    lifetime: self
                        .inputs
                        .cluster
                        .deadline(Wait::Machines)
                        .saturating_add(SIGNATURE_MARGIN),
                })
            }
        }
    }

    fn deployment(
        &self,
        deploy: &Deploy,
        secrets: &Secrets,
    ) -> Result<Option<Deployment>, Failure> {
        match deploy.template {
            Template::InstallerStorage => Ok(Some(self.scratch_storage(&deploy.name))),
            _ => self.cluster_deployment(deploy, secrets),
        }
    }

    fn grants(&self, roles: Roles) -> Result<Vec<Grant>, Failure> {
        match roles {
            Roles::Installer => Ok(vec![self.installer_grant()?]),
            Roles::Cluster => self.cluster_grants(),
        }
    }

    fn image_copy(&self) -> Result<Option<ImageCopy>, Failure> {
        let summary = self.summary()?;
        let destination = self.vhd_blob(&summary);
        let accepts_keys = summary.shared_key_access;
        let copy = |source| ImageCopy { source, destination, accepts_keys };
        Ok(summary.gallery.map(|plan| copy(plan.vhd_url)))
    }

    fn dns_records(&self) -> Result<Vec<DnsRecord>, Failure> {
        let output = |name| self.output_named(name).map(str::to_owned);
        let mut records = Vec::new();
        if self.has_private_zone() {
            if self.config.public_api {
                records.push(("api", DnsTarget::Name(output(PUBLIC_FQDN)?)));
            }
        } else {
            let api = if self.config.public_api { PUBLIC_ADDRESS } else { INTERNAL_ADDRESS };
            records.push(("api", DnsTarget::Address(output(api)?)));
            records.push(("api-int", DnsTarget::Address(output(INTERNAL_ADDRESS)?)));
        }
        if self.writes_apps_record() && self.inputs.applied.has_built(steps::BOOTSTRAP) {
            let group = self.summary()?.group;
            records.push(("*.apps", DnsTarget::Service { group, name: ingress::ROUTER }));
        }
        let record = |(prefix, target)| {
            Some(DnsRecord {
                name: self.public_name(prefix, true)?,
                target,
                ttl_seconds: DNS_TTL_SECONDS,
            })
        };
        Ok(records.into_iter().filter_map(record).collect())
    }

    fn rule_sets(&self) -> Vec<crate::RuleSet> {
        let set = |summary: Summary| {
            let is_ours: fn(&Value) -> bool =
                |rule| crate::rules::name_of(rule).starts_with(network::API_RULE);
            self.api_rules(&summary).rule_set(&self.site(&summary), is_ours)
        };
        Vec::from_iter(self.summary().ok().map(set))
    }

    fn check(&self, probe: &Probe, access: &Secrets) -> Result<Questions, Failure> {
        let is_bootstrap = *probe == Probe::Bootstrap;
        self.api_check(
            if is_bootstrap { health::BOOTSTRAP_PATHS } else { health::CLUSTER_PATHS },
            access,
        )
    }

    fn judge(&self, probe: &Probe, answers: &[Answer], access: &Secrets) -> Verdict {
        match probe {
            Probe::Bootstrap => health::bootstrap(answers),
            _ => health::cluster(answers, access, self.inputs.now),
        }
    }

    fn reported_version(&self, answers: &[Answer]) -> Option<String> {
        health::version(answers)
    }

    fn setbacks(&self, task: &Task, answers: &[Answer], attempt: Attempt) -> Setbacks {
        self.assess(task, answers, attempt)
    }

    fn api_reads(&self, task: &ApiTask, access: &Secrets) -> Result<Option<Questions>, Failure> {
        let paths = match task {
            ApiTask::MachineSets { .. } => machine_sets::PATHS,
            ApiTask::Wake { .. } => waking::PATHS,
            ApiTask::Volumes => volumes::PATHS,
            other => return Err(unknown(other)),
        };
        self.api_check(paths, access).map(Some)
    }

    fn api_writes(&self, task: &ApiTask, answers: &[Answer]) -> Option<Unfinished> {
        self.next_writes(task, answers).err()
    }

    fn signer(&self) -> Option<Signer> {
        Some(Signer::Ours)
    }

    fn binding_reads(&self, bindings: &[Value], access: &Secrets) -> Result<Questions, Failure> {
        self.api_check(&Vec::from_iter(users::paths(bindings).iter().map(String::as_str)), access)
    }

    fn removal(&self, what: &Removable) -> Result<Removal, Failure> {
        match what {
            Removable::Installer => Ok(Removal {
                groups: vec![self.scratch_site().group],
                grants: vec![self.installer_grant()?],
                ..Removal::default()
            }),
            Removable::InstallerContainer => {
                let site = self.scratch_site();
                let history = format!(
                    "{}/providers/Microsoft.Resources/deployments/{}{}",
                    site.group_id(),
                    deployment_prefix(self.inputs.uid),
                    installer::NAME
                );
                let resources = vec![site.id(kind::CONTAINER_GROUP, installer::NAME), history];
                Ok(Removal { resources, ..Removal::default() })
            }
            Removable::Bootstrap => Ok(self.bootstrap_removal(&self.summary()?)),
            other => Err(unknown(other)),
        }
    }

    fn footprint(&self) -> Footprint {
        let mut footprint = Footprint {
            own_groups: Vec::from_iter(
                (!self.config.has_bundle).then(|| self.scratch_site().group),
            ),
            borrowed_groups: Vec::from_iter(self.config.resource_group.clone()),
            marks: [(OWNER_KEY.to_owned(), self.inputs.uid.to_owned())].into(),
            deployment_prefix: deployment_prefix(self.inputs.uid),
            dns_names: self.public_names(),
            ..Footprint::default()
        };
        if let Ok(summary) = self.summary() {
            let site = self.site(&summary);
            let machines = [summary.name("bootstrap")].into_iter().chain(summary.masters.clone());
            footprint.control_plane =
                machines.map(|name| site.id(kind::VIRTUAL_MACHINE, &name)).collect();
            footprint.marks.extend([summary.mark()]);
            // The cloud provider puts only its own tags on the address of a router or Service.
            footprint.marks.insert("k8s-azure-cluster-name".to_owned(), summary.infra_id.clone());
            footprint.own_groups.extend((!site.borrowed).then_some(site.group));
        }
        footprint
    }

    fn endpoints(&self) -> BTreeMap<String, String> {
        let console = format!("https://console-openshift-console.apps.{}", self.domain());
        [("api".to_owned(), self.api_url()), ("console".to_owned(), console)].into()
    }
}

impl<'a> OpenShiftBlueprint<'a> {
    fn of(inputs: Inputs<'a>) -> Result<Self, Failure> {
        match &inputs.cluster.distribution {
            Distribution::OpenShift(config) => Ok(Self { inputs, config }),
            _ => Err(Failure::not_known("The install-config")),
        }
    }

    fn api_check(&self, paths: &[&str], access: &Secrets) -> Result<Questions, Failure> {
        let frontend = if self.config.public_api { PUBLIC_ADDRESS } else { INTERNAL_ADDRESS };
        let address = self
            .output_named(frontend)?
            .parse()
            .map_err(|_| Failure::not_known("The API's address"))?;
        let kubeconfig = access.get(KUBECONFIG).and_then(Kubeconfig::parse);
        let kubeconfig = kubeconfig.ok_or_else(|| Failure::not_known("The kubeconfig"))?;
        Ok(Questions::Api {
            // Users may give `api` a certificate of their own, but never `api-int`. Either load
            // balancer serves both names.
            server: format!("https://api-int.{}:{API_PORT}", self.domain()),
            address: SocketAddr::new(address, API_PORT),
            ca_pem: kubeconfig.ca_pem,
            certificate_pem: kubeconfig.certificate_pem,
            key_pem: kubeconfig.key_pem,
            paths: paths.iter().map(ToString::to_string).collect(),
        })
    }

    fn rendered(&self, mut bundle: Bundle) -> Result<Rendered, Failure> {
        let summary = self.vet(&bundle)?;
        tags::add_to_cloud_config(&mut bundle, &self.inputs.cluster.tags)?;
        let own = bundle.files.get(bundle::NOTICE).map(|text| format!("{:.500}", text.trim()));
        let tags = tags::notice(&bundle, &self.inputs.cluster.tags);
        let volumes = volumes::notice(&self.inputs.cluster.tags);
        let notices = [own, tags, volumes, credentials::notice(&bundle)].into_iter().flatten();
        let access = [
            (KUBECONFIG, bundle.file(bundle::KUBECONFIG_FILE)),
            (ADMIN_USERNAME, "kubeadmin"),
            (ADMIN_PASSWORD, bundle.file(bundle::PASSWORD).trim()),
        ];
        Ok(Rendered {
            summary: json!(summary),
            access: access.into_iter().collect(),
            notice: notices.reduce(|first, second| format!("{first} {second}")),
            boot: bundle.files.into_iter().collect(),
        })
    }

    fn summary(&self) -> Result<Summary, Failure> {
        let summary =
            self.inputs.applied.rendered.as_ref().and_then(|it| Summary::deserialize(it).ok());
        summary.ok_or_else(|| Failure::not_known("The bundle"))
    }

    fn output_named(&self, name: &str) -> Result<&'a str, Failure> {
        let output = self.inputs.applied.outputs.get(name).map(String::as_str);
        output.ok_or_else(|| Failure::not_known(&format!("The deployment output `{name}`")))
    }

    fn subscription(&self) -> &str {
        self.inputs.cluster.subscription.as_deref().unwrap_or(NO_SUBSCRIPTION)
    }

    fn site(&self, summary: &Summary) -> Site {
        let mut site = Site::new(self.inputs, &summary.subscription, &summary.group);
        site.borrowed = self.config.resource_group.is_some();
        site.is_standard = !summary.has_basic_balancers;
        site.tags.extend([summary.mark()]);
        site
    }

    fn domain(&self) -> String {
        format!("{}.{}", self.inputs.cluster.name, self.config.base_domain)
    }

    fn api_url(&self) -> String {
        format!("https://api.{}:{API_PORT}", self.domain())
    }

    fn zone_id(&self) -> Option<String> {
        let group = self.config.dns_resource_group.as_ref()?;
        let subscription = self.config.dns_subscription.as_deref().unwrap_or(self.subscription());
        Some(resource_id(subscription, group, kind::DNS_ZONE, &self.config.base_domain))
    }

    fn public_name(&self, prefix: &str, published: bool) -> Option<DnsName> {
        let zone_id = self.zone_id().filter(|_| published)?;
        Some(DnsName { zone_id, name: format!("{prefix}.{}", self.inputs.cluster.name) })
    }

    fn public_names(&self) -> Vec<DnsName> {
        let is_shared = !self.has_private_zone();
        let names = [
            ("api", self.config.public_api || is_shared),
            ("api-int", is_shared),
            ("*.apps", self.config.public_ingress),
        ];
        names
            .into_iter()
            .filter_map(|(prefix, is_there)| self.public_name(prefix, is_there))
            .collect()
    }

    /// Without one, the machines too find the API in the base domain's zone.
    fn has_private_zone(&self) -> bool {
        self.inputs.cluster.cloud.has(Ability::PrivateDns)
    }
}

fn uploaded(submitted: &Secrets) -> Result<Bundle, Failure> {
    Bundle::read(|path| submitted.get(&format!("{}{path}", secret::BUNDLE_PREFIX)))
}

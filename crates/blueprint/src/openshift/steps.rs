//! The steps of an OpenShift cluster, from its install on.

use std::time::Duration;

use touchpaper_cluster::openshift::Pool;
use touchpaper_cluster::{Cluster, Difference, Distribution, Wait};
use touchpaper_plan::*;

use super::OpenShiftBlueprint;
use crate::planning::{Effect, bind, deploy, tag};

pub const START_INSTALLER: &str = "start-installer";
pub const RENDER: &str = "render";
pub const STORAGE: &str = "storage";
pub const NETWORK: &str = "network";
pub const ROLES: &str = "roles";
pub const IMAGE: &str = "image";
pub const MACHINES: &str = "machines";
pub const REMOVE_BOOTSTRAP: &str = "remove-bootstrap";
const IMAGE_COPY: &str = "image-copy";
pub const BOOTSTRAP: &str = "bootstrap";
const OPERATORS: &str = "operators";
const VOLUMES: &str = "volumes";

fn start_installer() -> Step {
    Step::new(START_INSTALLER, Render::StartInstaller, Wait::Render)
}

fn upload() -> Step {
    Step::new("upload", Render::Upload, Wait::Render)
}

pub fn operators() -> Step {
    Step::new(OPERATORS, Probe::Cluster, Wait::Cluster)
}

fn worker_size(cluster: &Cluster) -> Option<String> {
    let Distribution::OpenShift(config) = &cluster.distribution else { return None };
    config.pools.get(1)?.size.clone()
}

impl OpenShiftBlueprint<'_> {
    /// Up to a control plane that runs by itself.
    fn install(&self) -> Vec<Step> {
        let container = [
            deploy("installer-storage", Template::InstallerStorage, Wait::Deployment),
            Step::new("installer-roles", Roles::Installer, Wait::Roles),
            start_installer(),
        ];
        let (has_bundle, mut steps) = (self.config.has_bundle, Vec::new());
        steps.extend(container.into_iter().filter(|_| !has_bundle));
        steps.push(Step::new(RENDER, Render::BootFiles, Wait::Render));
        steps.extend(
            (!has_bundle)
                .then(|| Step::new("remove-installer", Removable::Installer, Wait::Removal)),
        );
        let start_network = Deploy { waits: false, ..Deploy::new(NETWORK, Template::Network) };
        steps.extend([
            deploy(STORAGE, Template::Storage, Wait::Deployment),
            // The image takes longer than the network, which is built meanwhile.
            Step::new("start-image-copy", Task::CopyImage { waits: false }, Wait::Image),
            Step::new("start-network", start_network, Wait::Deployment),
            Step::new(ROLES, Roles::Cluster, Wait::Roles),
            Step::new(IMAGE_COPY, Task::CopyImage { waits: true }, Wait::Image),
            deploy(IMAGE, Template::Image, Wait::Image),
            deploy(NETWORK, Template::Network, Wait::Deployment),
        ]);
        // The upload is signed as late as possible, so that its address can be short-lived.
        let mut boot = vec![upload(), deploy(MACHINES, Template::Machines, Wait::Machines)];
        // Without a private zone, no master finds its config until these records exist.
        let place = if self.has_private_zone() { boot.len() } else { 0 };
        boot.insert(place, Step::new("dns", Task::PublishDns, Wait::Dns));
        steps.extend(boot);
        steps.extend([
            Step::new(BOOTSTRAP, Probe::Bootstrap, Wait::Bootstrap),
            Step::new(REMOVE_BOOTSTRAP, Removable::Bootstrap, Wait::Removal),
            bind(Bindings::FIRST),
        ]);
        let apps = Step::new("ingress-dns", Task::PublishDns, Wait::Cluster);
        steps.extend(self.writes_apps_record().then_some(apps));
        steps
    }

    pub(super) fn all_steps(&self) -> Vec<Step> {
        let (inputs, applied) = (self.inputs, self.inputs.applied);
        let mut steps = self.install();
        steps.retain(|step| !applied.has_built(&step.name));
        let first = steps.first().filter(|_| applied.cluster.is_some());
        steps.splice(..0, first.map(|failed| self.steps_before_retry(failed)).unwrap_or_default());
        let rules = inputs.rule_step(|cluster| match &cluster.distribution {
            Distribution::OpenShift(config) => config.allowed_addresses.api.clone(),
            _ => Vec::new(),
        });
        // Its checks come from one of those addresses. A network of the user's has no rule of ours.
        let has_rule = applied.has_built(NETWORK) && self.config.existing_network.is_none();
        steps.splice(..0, rules.filter(|_| has_rule));
        let may_resize = !applied.is_installed() && applied.has_built(BOOTSTRAP);
        let workers = self.workers().and_then(|Pool { name, size, .. }| {
            let is_resized = may_resize && inputs.differs(Part::Pool(name.clone()), worker_size);
            let task = ApiTask::MachineSets {
                pool: name.clone(),
                size: size.clone().filter(|_| is_resized),
            };
            (is_resized || inputs.count_differs(name)).then_some(task)
        });
        let is_scaled = workers.is_some();
        steps.extend(workers.map(|task| Step::new("machine-sets", task, Wait::Machines)));
        steps.extend((is_scaled || !applied.is_installed()).then(operators));
        // In a group of our own, the volumes go with the group and need no mark.
        let tags_volumes = self.config.resource_group.is_some() || !inputs.cluster.tags.is_empty();
        let tags = inputs.tag_step();
        if (tags_volumes && !applied.has_built(VOLUMES)) || tags.is_some() {
            steps.push(Step::new(VOLUMES, ApiTask::Volumes, Wait::Deployment));
        }
        // A new worker gets the tags that the installer was given.
        let is_retagged = applied.first_tags.as_ref().is_some_and(|it| *it != inputs.cluster.tags);
        steps.extend(tags.or((is_scaled && is_retagged).then(tag)));
        steps
    }

    /// The installer fixes every setting in the bundle, and names each resource after that bundle.
    /// Until the bootstrap has ended there is no cluster, so nothing is lost by starting over.
    pub(super) fn must_start_over(&self) -> bool {
        let rendered = |it: &Cluster| (it.distribution.clone(), it.secret_versions.clone());
        let (applied, desired) = (self.inputs.applied, self.inputs.cluster);
        !applied.has_built(BOOTSTRAP)
            && applied.cluster.as_ref().map(rendered) != Some(rendered(desired))
    }

    pub(super) fn effect_of(&self, Difference { path, .. }: &Difference) -> Result<Effect, String> {
        let pool = self.workers().map(|pool| format!("installConfig.compute[{}].", pool.name));
        let field = pool.and_then(|start| path.strip_prefix(&start));
        let is_rule = path == "allowedAddresses.api" && self.inputs.applied.has_built(BOOTSTRAP);
        if is_rule || path.starts_with("installConfig.platform.azure.userTags.") {
            Ok(Effect::InPlace)
        } else if !self.inputs.applied.has_built(BOOTSTRAP) {
            Ok(Effect::ReplacesMachines)
        } else if field == Some("platform.azure.type") && !self.inputs.applied.is_installed() {
            Ok(Effect::InPlace)
        } else if field == Some("replicas") {
            let checked = self.check_workers().map(|()| Effect::InPlace);
            checked.map_err(|failure| format!("{} {}", failure.message, failure.advice))
        } else {
            Err("OpenShift manages this itself once it runs. Change it with `oc`, or install another cluster.".to_owned())
        }
    }

    /// A container runs once, and a signed address may have expired since it was made.
    pub(super) fn steps_before_retry(&self, failed: &Step) -> Vec<Step> {
        match failed.name.as_str() {
            RENDER if !self.config.has_bundle => {
                let remove =
                    Step::new("remove-container", Removable::InstallerContainer, Wait::Removal);
                vec![remove, start_installer()]
            }
            MACHINES => vec![upload()],
            _ => Vec::new(),
        }
    }

    /// Operators need time to notice the start, and to replace what they said before the stop.
    /// A kubelet asks for its serving certificate only once it has the other.
    pub(super) fn steps_after_start(&self) -> Vec<Step> {
        let since = self.inputs.now.unix_timestamp();
        let wake = |name| Step::new(name, ApiTask::Wake { since }, Wait::Cluster);
        vec![
            wake("nodes"),
            Step::new("pause", Task::Pause, Wait::Cluster),
            wake("certificates"),
            operators(),
        ]
    }
}

/// From published runs of the OpenShift installer, rounded down.
pub fn usual_time(name: &str) -> Option<Duration> {
    let minutes = match name {
        NETWORK | IMAGE_COPY | IMAGE => 3,
        MACHINES => 7,
        OPERATORS => 12,
        BOOTSTRAP => 13,
        _ => return None,
    };
    Some(Duration::from_mins(minutes))
}

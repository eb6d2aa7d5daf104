//! Kubernetes: kubeadm on scale sets or single machines. `boot` is what runs on them, and the
//! rest is their Azure side.

pub mod boot;
mod control_plane;
mod controller;
mod daemons;
mod drain;
mod effects;
mod groups;
mod health;
mod identity;
mod jumpbox;
mod names;
mod network;
mod nodes;
mod pools;
mod rendering;
mod repair;
mod resize;
mod scripts;
pub(crate) mod steps;
#[cfg(test)]
mod tests;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use touchpaper_cluster::kubernetes::{Kubernetes, Node};
use touchpaper_cluster::{Choice, Cluster, Difference, Distribution, Failure, Power, Secrets};
use touchpaper_plan::*;

pub(crate) use self::control_plane::etcd_disk_kind;
pub use self::upkeep::CERTIFICATE_LIFE;
use crate::access::Signer;
use crate::batches::{Diagnosis, Findings, Growth, Home, Survey};
use crate::blueprint::unknown;
use crate::cluster_api::Unfinished;
use crate::infrastructure::ipv6_twin;
use crate::infrastructure::{Layout, Machine, NO_SUBSCRIPTION, Site, deployment_prefix};
use crate::rules::{RuleSet, name_of};
use crate::*;

const DNS_TTL_SECONDS: u32 = 300;

pub(crate) struct KubernetesBlueprint<'a> {
    inputs: Inputs<'a>,
    config: &'a Kubernetes,
    site: Site,
}

fn config_of(cluster: &Cluster) -> Option<&Kubernetes> {
    let Distribution::Kubernetes(config) = &cluster.distribution else { return None };
    Some(config)
}

impl Blueprint for KubernetesBlueprint<'_> {
    fn steps(&self) -> Vec<Step> {
        self.all_steps()
    }

    fn before_resume(&self) -> Option<Vec<Step>> {
        self.undo_failed_step()
    }

    fn effect(&self, before: &Cluster, change: &Difference) -> Result<Effect, String> {
        self.effect_of(config_of(before).unwrap_or(self.config), change)
    }

    fn check_count(&self, pool: &str) -> Result<(), Failure> {
        self.pool(pool).map_or(Ok(()), |pool| self.check_room(pool, 0))
    }

    fn checks(&self) -> Vec<Step> {
        self.check_steps()
    }

    fn after_start(&self) -> Vec<Step> {
        self.steps_after_start()
    }

    fn may_stop(&self) -> Result<(), Failure> {
        let control_plane =
            self.config.control_plane.iter().map(|it| ("the control plane", &it.node));
        let pools = self.config.pools.iter().filter(|pool| pool.count > 0);
        let mut groups = control_plane.chain(pools.map(|pool| (pool.name.as_str(), &pool.node)));
        match groups.find(|(_, node)| node.machine.os_disk.ephemeral) {
            None => Ok(()),
            Some((name, _)) => Err(Failure::new(
                "CannotDeallocate",
                format!(
                    "The machines of {name} have ephemeral OS disks, which Azure cannot deallocate."
                ),
                "Scale such pools to 0 first, or apply a file that gives them managed disks.",
            )),
        }
    }

    fn before_retry(&self, failed: &Step) -> Vec<Step> {
        self.steps_before_retry(failed)
    }

    fn lapsed_before(&self, step: &Step) -> Vec<Step> {
        if self.token_has_lapsed() { self.steps_before_retry(step) } else { Vec::new() }
    }

    fn usual_time(&self, step: &Step) -> Option<Duration> {
        steps::usual_time(&step.name)
    }

    fn outdated_pools(&self) -> Vec<String> {
        let names = self.config.pools.iter().map(|pool| pool.name.clone());
        names.filter(|name| self.outdated(name).iter().any(|it| it.pool.count > 0)).collect()
    }

    fn note(&self, task: &Task, is_done: bool, applied: &mut Applied) {
        self.note_groups(task, is_done, applied);
        match task {
            _ if !is_done => {}
            Task::Preflight => self.note_addons(applied),
            Task::Run(script) => self.note_script(script, applied),
            Task::UpdateSet(SetUpdate::MemberModel) => applied.has_joining_model = false,
            Task::Deploy(Deploy { template: Template::Backups, .. }) => {
                applied.has_backup_storage = true
            }
            Task::Power(Power::Off) => {
                applied.stopped_at.get_or_insert(self.inputs.now.unix_timestamp());
            }
            Task::Check(Probe::Cluster) => applied.stopped_at = None,
            _ => {}
        }
        if let Some(config) = self.applied_config().filter(|_| applied.is_installed()) {
            applied.has_ssh_ports |= network::forwards_ssh(config);
            applied.has_windows_network |= boot::has_windows(config);
        }
    }

    fn prerequisites(&self, submitted: &Secrets) -> Result<Prerequisites, Failure> {
        let jumpbox = self.config.jumpbox.iter().map(|it| &it.machine);
        let machines = self.nodes().map(|node| &node.machine).chain(jumpbox);
        let sizes: BTreeSet<_> = machines.map(|machine| machine.size.clone()).collect();
        let applied = self.inputs.applied;
        // What only new machines need does not keep a pool from shrinking.
        let makes_machines =
            !applied.is_installed() || self.config.pools.iter().any(|pool| self.lacking(pool) > 0);
        let for_machines = |ids: Vec<String>| if makes_machines { ids } else { Vec::new() };
        Ok(Prerequisites {
            new_group: Some(self.site.group.clone()),
            free_names: Vec::from_iter(self.public_name().filter(|_| !applied.has_built("dns"))),
            subnets: for_machines(self.existing_subnet_ids()),
            resources: for_machines(self.config.existing_resources.clone()),
            sizes: sizes.into_iter().collect(),
            login: self
                .login(submitted)
                .filter(|_| !applied.is_installed() || self.members_differ()),
            downloads: match applied.is_installed() && !self.version_differs() {
                true => Vec::new(),
                false => boot::downloads(self.config, &self.inputs.cluster.home(), submitted),
            },
            ..Prerequisites::default()
        })
    }

    fn borrowed(&self, _: &Secrets) -> Result<BTreeSet<String>, Failure> {
        let named = self.config.existing_resources.iter().cloned();
        let zone = self.public_name().map(|name| name.zone_id);
        Ok(named.chain(self.existing_subnet_ids()).chain(zone).collect())
    }

    fn rendering(
        &self,
        _: Render,
        secrets: &Secrets,
        random: &dyn Fn(&mut [u8]),
    ) -> Result<Rendering, Failure> {
        self.rendered(secrets, random).map(Rendering::Ready)
    }

    fn deployment(
        &self,
        deploy: &Deploy,
        secrets: &Secrets,
    ) -> Result<Option<Deployment>, Failure> {
        let mut template = arm::Template::new(self.inputs.cluster.cloud);
        match &deploy.template {
            Template::Network => {
                self.network().add_to(&mut template, &self.site);
                self.add_identity(&mut template);
                self.add_shared_set(&mut template);
            }
            Template::ControlPlane => {
                let numbers = Vec::from_iter(0..self.control_plane()?.count);
                self.add_members(&mut template, (&numbers, false), secrets)?;
            }
            Template::Add { group, numbers, has_availability_set }
                if group.pool == Choice::CONTROL_PLANE =>
            {
                self.add_members(&mut template, (numbers, *has_availability_set), secrets)?;
            }
            Template::Backups => self.add_backup_storage(&mut template),
            Template::Pools { batch } => self.add_pools(&mut template, *batch, secrets)?,
            Template::Add { group, numbers, has_availability_set } => {
                self.add_machines(&mut template, (group, numbers, *has_availability_set), secrets)?;
            }
            Template::Jumpbox => self.add_jumpbox(&mut template, secrets)?,
            other => return Err(unknown(other)),
        }
        Ok((!template.is_empty()).then(|| self.site.deployment(&deploy.name, template)))
    }

    fn update(&self, update: &SetUpdate, secrets: &Secrets) -> Result<Update, Failure> {
        let members = self.control_plane_name();
        let (name, change) = match update {
            SetUpdate::MemberModel => (members, SetChange::Patch(self.member_model(secrets)?)),
            SetUpdate::ApplyModel => (members, SetChange::ApplyModel),
            SetUpdate::Grow { group, to, .. } if group.pool == Choice::CONTROL_PLANE => {
                (members, SetChange::Grow(*to))
            }
            SetUpdate::Grow { group, to, .. } => {
                (self.group_name(self.group(group)?), SetChange::Grow(*to))
            }
        };
        Ok(Update { scale_set_id: self.site.id(arm::kind::SCALE_SET, &name), change })
    }

    fn command(&self, script: &Script, orders: Orders<'_>) -> Result<Command, Failure> {
        self.command_for(script, orders)
    }

    fn upkeep(&self) -> Vec<Step> {
        self.upkeep_steps()
    }

    fn repairs_itself(&self) -> bool {
        self.config.control_plane.is_some()
            && self.config.pools.iter().any(|pool| pool.repairs_itself())
    }

    fn needs_repair(&self, answers: &[Answer]) -> bool {
        let applied = self.inputs.applied;
        let is_half_done = applied.held_counts.keys().any(|pool| self.outdated(pool).is_empty());
        self.repairs_itself() && (is_half_done || self.lacks_workers(answers))
    }

    fn check_repair(&self, node: Option<&str>) -> Result<(), Failure> {
        self.may_ask_for(node)
    }

    fn diagnose(
        &self,
        scope: &Repair,
        found: &Findings,
        applied: &mut Applied,
    ) -> Result<Diagnosis, Failure> {
        self.diagnosis(scope, found, applied)
    }

    fn backup(&self, reason: BackupReason) -> Option<Step> {
        self.backup_step(reason)
    }

    fn backup_blob(&self, id: &str) -> Result<BlobName, Failure> {
        Ok(self.blob_of(id))
    }

    fn restore(&self, backup: &Backup) -> Result<Vec<Step>, Failure> {
        self.restore_steps(backup)
    }

    fn signer(&self) -> Option<Signer> {
        self.config.control_plane.as_ref().map(|_| Signer::Cluster)
    }

    fn group_of(&self, resource_name: &str) -> Option<String> {
        let pools = self.groups().iter().map(|it| (self.group_name(it), it.pool.name.as_str()));
        let others = [
            (self.control_plane_name(), Choice::CONTROL_PLANE),
            (names::JUMPBOX.to_owned(), Choice::JUMPBOX),
        ];
        let mut all = pools.chain(others);
        all.find(|(start, _)| resource_name.starts_with(start)).map(|(_, group)| group.to_owned())
    }

    fn grants(&self, _: Roles) -> Result<Vec<Grant>, Failure> {
        self.cloud_provider_grants()
    }

    fn dns_records(&self) -> Result<Vec<DnsRecord>, Failure> {
        let Some(name) = self.public_name() else { return Ok(Vec::new()) };
        let target = DnsTarget::Name(self.output(network::PUBLIC_FQDN)?.to_owned());
        Ok(vec![DnsRecord { name, target, ttl_seconds: DNS_TTL_SECONDS }])
    }

    fn check(&self, probe: &Probe, access: &Secrets) -> Result<Questions, Failure> {
        self.question(probe, access)
    }

    fn judge(&self, probe: &Probe, answers: &[Answer], _: &Secrets) -> Verdict {
        self.verdict(probe, answers)
    }

    fn api_reads(&self, task: &ApiTask, access: &Secrets) -> Result<Option<Questions>, Failure> {
        self.about_nodes(task, access)
    }

    fn api_writes(&self, task: &ApiTask, answers: &[Answer]) -> Option<Unfinished> {
        self.see_to_nodes(task, answers).err()
    }

    fn homes(&self, pool: &str) -> Vec<(GroupId, Home)> {
        self.homes_of(pool)
    }

    fn next_batch(
        &self,
        pool: &str,
        surveys: Vec<Survey>,
        applied: &mut Applied,
    ) -> Result<Vec<Step>, Failure> {
        match surveys.first().filter(|_| pool == Choice::CONTROL_PLANE) {
            Some(survey) => self.member_batch(survey),
            None => self.batch(pool, surveys, applied),
        }
    }

    fn growth(&self, pool: &str, secrets: &Secrets) -> Result<Option<Growth>, Failure> {
        self.growth_of(pool, secrets)
    }

    fn has_made(&self, name: &str, tags: &BTreeMap<String, String>) -> bool {
        name == format!("{}-internal", names::NODE_BALANCER)
            || tags.contains_key("k8s-azure-cluster-name")
            || tags.contains_key(VOLUME_KEY)
    }

    fn rule_sets(&self) -> Vec<RuleSet> {
        vec![self.network().security_group.rule_set(&self.site, |rule| {
            network::RULES.iter().any(|it| [it.to_string(), ipv6_twin(it)].contains(&name_of(rule)))
        })]
    }

    fn removal(&self, what: &Removable) -> Result<Removal, Failure> {
        match what {
            Removable::Roles => {
                let (wanted, mut grants) =
                    (self.cloud_provider_grants()?, self.inputs.applied.every_grant());
                grants.retain(|grant| !wanted.contains(grant));
                Ok(Removal { grants, ..Removal::default() })
            }
            Removable::Jumpbox => Ok(self.addresses_of([names::JUMPBOX.to_owned()].into_iter())),
            Removable::Addresses { group, numbers } => {
                let name = self.group_name(self.group(group)?);
                Ok(self.addresses_of(numbers.iter().map(|it| Machine::replica_name(&name, *it))))
            }
            other => Err(unknown(other)),
        }
    }

    fn footprint(&self) -> Footprint {
        Footprint {
            own_groups: vec![self.site.group.clone()],
            marks: [(OWNER_KEY.to_owned(), self.inputs.uid.to_owned())].into(),
            deployment_prefix: deployment_prefix(self.inputs.uid),
            control_plane: self.control_plane_ids(),
            dns_names: Vec::from_iter(self.public_name()),
            vaults: Vec::from_iter(self.vault().map(|it| self.site.id(arm::kind::VAULT, &it.name))),
            ..Footprint::default()
        }
    }

    fn endpoints(&self) -> BTreeMap<String, String> {
        let api = self.api_url().ok().map(|url| ("api".to_owned(), url));
        let jumpbox = self.jumpbox_login().map(|login| ("jumpbox".to_owned(), login));
        api.into_iter().chain(jumpbox).collect()
    }
}

impl<'a> KubernetesBlueprint<'a> {
    pub fn new(inputs: Inputs<'a>, config: &'a Kubernetes) -> Self {
        let subscription = inputs.cluster.subscription.as_deref().unwrap_or(NO_SUBSCRIPTION);
        Self { inputs, config, site: Site::new(inputs, subscription, &names::group(inputs)) }
    }

    fn layout(&self) -> Layout<'_> {
        Layout {
            network: &self.config.network,
            site: &self.site,
            prefix: &self.inputs.cluster.name,
        }
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        let control_plane = self.config.control_plane.iter().map(|it| &it.node);
        control_plane.chain(self.config.pools.iter().map(|pool| &pool.node))
    }

    fn output(&self, name: &str) -> Result<&'a str, Failure> {
        let output = self.inputs.applied.outputs.get(name).map(String::as_str);
        output.ok_or_else(|| Failure::not_known(&format!("The deployment output `{name}`")))
    }
}

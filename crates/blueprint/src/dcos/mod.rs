//! DC/OS: a bootstrap node runs the installer and serves the result, and every other node
//! installs or upgrades from it. Each of these is a run command in a deployment of its own.

mod agents;
mod commands;
mod config;
mod downloads;
mod effects;
mod health;
mod machines;
mod network;
mod protection;
mod role;
pub(crate) mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use touchpaper_cluster::dcos::Dcos;
use touchpaper_cluster::machines::Image;
use touchpaper_cluster::{Cluster, Difference, Distribution, Failure, Secrets, Wait};
use touchpaper_plan::*;

use self::agents::role_of;
use self::role::Role;
use crate::RuleSet;
use crate::arm::kind;
use crate::batches::{Growth, Home, Survey};
use crate::blueprint::unknown;
use crate::infrastructure::{NO_SUBSCRIPTION, Site, deployment_prefix};
use crate::*;

pub(crate) struct DcosBlueprint<'a> {
    pub inputs: Inputs<'a>,
    pub config: &'a Dcos,
}

fn config_of(cluster: &Cluster) -> Option<&Dcos> {
    let Distribution::Dcos(config) = &cluster.distribution else { return None };
    Some(config)
}

fn master_of(probe: &Probe) -> &str {
    if let Probe::Master(name) = probe { name } else { "master-0" }
}

impl Blueprint for DcosBlueprint<'_> {
    fn steps(&self) -> Vec<Step> {
        self.all_steps()
    }

    fn before_resume(&self) -> Option<Vec<Step>> {
        let applied = self.inputs.applied;
        let clear =
            Step::new("remove-failed", Task::Clear { prefix: String::new() }, Wait::Removal);
        let undo = Vec::from_iter((!applied.has_built(steps::MACHINES)).then_some(clear));
        applied.has_built(steps::NETWORK).then_some(undo)
    }

    fn effect(&self, before: &Cluster, change: &Difference) -> Result<Effect, String> {
        self.effect_of(config_of(before).unwrap_or(self.config), change)
    }

    fn check_count(&self, pool: &str) -> Result<(), Failure> {
        self.check_agents(role_of(pool)?)
    }

    fn checks(&self) -> Vec<Step> {
        self.check_steps()
    }

    fn note(&self, task: &Task, is_done: bool, applied: &mut Applied) {
        let Task::Deploy(Deploy { template: Template::Software { nodes, .. }, .. }) = task else {
            return;
        };
        if is_done && self.nodes(nodes).iter().any(|node| node.role == Role::Master) {
            let (before, release) = (applied.masters.unwrap_or_default(), &self.config.release);
            let series = before.series.max(release.series());
            applied.masters =
                Some(MasterRelease { series, enterprise: before.enterprise || release.enterprise });
        }
    }

    fn prerequisites(&self, submitted: &Secrets) -> Result<Prerequisites, Failure> {
        let hosts = &self.config.hosts;
        let groups = Role::ALL.map(|role| role.group(hosts));
        let sizes: BTreeSet<_> =
            groups.iter().filter(|it| it.count > 0).map(|it| &it.size).collect();
        Ok(Prerequisites {
            new_group: Some(self.site().group),
            sizes: sizes.into_iter().cloned().collect(),
            resources: self.borrowed(submitted)?.into_iter().collect(),
            downloads: if self.software_differs() { self.downloads(submitted) } else { Vec::new() },
            ..Prerequisites::default()
        })
    }

    fn borrowed(&self, _: &Secrets) -> Result<BTreeSet<String>, Failure> {
        let own_image = |role: Role| match role.image(&self.config.hosts) {
            Image::Gallery { id } | Image::Managed { id } => Some(id.clone()),
            _ => None,
        };
        Ok(Role::ALL.into_iter().filter_map(own_image).collect())
    }

    fn rendering(
        &self,
        _: Render,
        _: &Secrets,
        random: &dyn Fn(&mut [u8]),
    ) -> Result<Rendering, Failure> {
        Ok(Rendering::Ready(Rendered {
            summary: serde_json::json!({}),
            boot: protection::with_served_folder(self.boot_files(), random),
            access: Secrets::default(),
            notice: None,
        }))
    }

    fn deployment(
        &self,
        deploy: &Deploy,
        secrets: &Secrets,
    ) -> Result<Option<Deployment>, Failure> {
        let site = self.site();
        let template = match &deploy.template {
            Template::Network => self.network(&site, secrets),
            Template::Machines => self.machines(&site, secrets)?,
            Template::Add { group, numbers, has_availability_set } => {
                self.additions(role_of(&group.pool)?, numbers, *has_availability_set, secrets)?
            }
            Template::Software { nodes, upgrades, revision } => {
                let mut template = arm::Template::new(self.inputs.cluster.cloud);
                for node in self.nodes(nodes) {
                    let command = self.command(*upgrades, *revision, node.role, &site, secrets)?;
                    command.add_to(&mut template, &site, &node.name, None);
                }
                template
            }
            other => return Err(unknown(other)),
        };
        Ok((!template.is_empty()).then(|| site.deployment(&deploy.name, template)))
    }

    fn check(&self, probe: &Probe, _: &Secrets) -> Result<Questions, Failure> {
        let machine_id = self.site().id(kind::VIRTUAL_MACHINE, master_of(probe));
        Ok(Questions::Command { machine_ids: vec![machine_id], script: health::SCRIPT.to_owned() })
    }

    fn judge(&self, probe: &Probe, answers: &[Answer], _: &Secrets) -> Verdict {
        health::judge(self.config, master_of(probe), answers.first().map_or("", |it| &it.body))
    }

    fn homes(&self, pool: &str) -> Vec<(GroupId, Home)> {
        Vec::from_iter(role_of(pool).map(|role| self.home(role)))
    }

    fn next_batch(
        &self,
        _: &str,
        surveys: Vec<Survey>,
        _: &mut Applied,
    ) -> Result<Vec<Step>, Failure> {
        surveys.iter().filter_map(|survey| self.add_step(survey).transpose()).collect()
    }

    fn growth(&self, pool: &str, secrets: &Secrets) -> Result<Option<Growth>, Failure> {
        self.growth_of(role_of(pool)?, secrets)
    }

    fn rule_sets(&self) -> Vec<RuleSet> {
        self.own_rules()
    }

    fn footprint(&self) -> Footprint {
        Footprint {
            own_groups: vec![self.site().group],
            marks: [(OWNER_KEY.to_owned(), self.inputs.uid.to_owned())].into(),
            deployment_prefix: deployment_prefix(self.inputs.uid),
            ..Footprint::default()
        }
    }

    fn endpoints(&self) -> BTreeMap<String, String> {
        let known = [
            ("console", "https://", network::MASTERS_FQDN),
            ("publicAgents", "http://", network::PUBLIC_AGENTS_FQDN),
            ("bootstrap", "ssh://", network::BOOTSTRAP_FQDN),
        ];
        let endpoint = |(name, scheme, output): (&str, &str, &str)| {
            Some((name.to_owned(), format!("{scheme}{}", self.inputs.applied.outputs.get(output)?)))
        };
        known.into_iter().filter_map(endpoint).collect()
    }
}

impl DcosBlueprint<'_> {
    fn site(&self) -> Site {
        let Inputs { cluster, uid, .. } = self.inputs;
        let subscription = cluster.subscription.as_deref().unwrap_or(NO_SUBSCRIPTION);
        Site::new(self.inputs, subscription, &format!("{}-{uid:.12}", cluster.name))
    }
}

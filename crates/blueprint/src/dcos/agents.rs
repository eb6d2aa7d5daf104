//! Adds agents. It removes none.

use touchpaper_cluster::{Failure, Secrets, Wait, dcos};
use touchpaper_plan::{GroupId, Step, Template};

use super::role::Role;
use super::steps::{MACHINES, NETWORK};
use super::{DcosBlueprint, network};
use crate::arm::{self, kind};
use crate::batches::{Growth, Home, Survey, cannot_scale};

pub const ROLES: [Role; 2] = [Role::PrivateAgent, Role::PublicAgent];

impl DcosBlueprint<'_> {
    pub(super) fn check_agents(&self, role: Role) -> Result<(), Failure> {
        let (applied, pool, is_public) =
            (self.inputs.applied, role.plural(), role == Role::PublicAgent);
        let most = if is_public { dcos::MOST_PUBLIC_AGENTS } else { dcos::MOST_PRIVATE_AGENTS };
        let count = role.group(&self.config.hosts).count;
        if applied.has_built(MACHINES) && count < self.inputs.applied_count(&pool) {
            return Err(cannot_drain());
        }
        if count > most {
            return Err(cannot_scale(
                format!("A cluster can have at most {most} {pool}."),
                "Ask for fewer.",
            ));
        }
        let lacks_balancer = applied.has_built(NETWORK)
            && !applied.outputs.contains_key(network::PUBLIC_AGENTS_FQDN);
        if is_public && count > 0 && lacks_balancer {
            return Err(cannot_scale(
                "The cluster was installed without public agents, so it has no load balancer for them.",
                "Install a cluster with at least one.",
            ));
        }
        Ok(())
    }

    pub(super) fn home(&self, role: Role) -> (GroupId, Home) {
        let (site, prefix) = (self.site(), format!("{}-", role.name()));
        let availability_set_id = site.id(kind::AVAILABILITY_SET, &role.plural());
        (
            GroupId::first(role.plural()),
            Home::Singles { group: site.group, prefix, availability_set_id },
        )
    }

    /// `None` once the pool has its machines.
    pub(super) fn add_step(&self, survey: &Survey) -> Result<Option<Step>, Failure> {
        let wanted = role_of(&survey.group.pool)?.group(&self.config.hosts).count;
        if survey.count() > wanted {
            return Err(cannot_drain());
        }
        let (group, numbers) =
            (survey.group.clone(), survey.numbers_to_add(wanted, self.inputs.applied));
        let add = Template::Add { group, numbers, has_availability_set: survey.has_set };
        let step = self.inputs.deploy_again("add-machines", add, Wait::Machines);
        Ok((survey.count() < wanted).then_some(step))
    }

    pub(super) fn growth_of(
        &self,
        role: Role,
        secrets: &Secrets,
    ) -> Result<Option<Growth>, Failure> {
        let had = self.inputs.applied_count(&role.plural());
        let added = role.group(&self.config.hosts).count.saturating_sub(had);
        let sample = self.site().deployment("sample", self.additions(role, &[had], true, secrets)?);
        Ok((added > 0).then_some(Growth { sample, added, replacing: None }))
    }

    pub(super) fn additions(
        &self,
        role: Role,
        numbers: &[u32],
        has_availability_set: bool,
        secrets: &Secrets,
    ) -> Result<arm::Template, Failure> {
        let (site, mut template) = (self.site(), arm::Template::new(self.inputs.cluster.cloud));
        let set = match has_availability_set || numbers.is_empty() {
            true => site.id(kind::AVAILABILITY_SET, &role.plural()).into(),
            false => role.add_availability_set(&self.config.hosts, &mut template, &site),
        };
        for &number in numbers {
            let mut machine =
                self.machine(&role.node(&self.config.hosts, number), &site, secrets)?;
            machine.extras.availability_set = Some(set.clone());
            machine.add_to(&mut template, &site)?;
        }
        Ok(template)
    }
}

pub fn role_of(pool: &str) -> Result<Role, Failure> {
    ROLES
        .into_iter()
        .find(|role| role.plural() == pool)
        .ok_or_else(|| Failure::not_known("The pool"))
}

fn cannot_drain() -> Failure {
    cannot_scale(
        "Removing an agent would kill its tasks and lose its volumes. Draining it first needs a DC/OS login, which Touchpaper does not have.",
        "Run `dcos node drain` and `dcos node decommission`, and delete the machine in Azure.",
    )
}

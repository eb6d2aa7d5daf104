//! All that planned steps will ask of Azure, read from the templates that they would deploy.

mod groups;
mod machines;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;
use touchpaper_cluster::{Ability, Distribution, Secrets};
use touchpaper_plan::Step;

pub(crate) use self::groups::candidates;
pub use self::groups::{Group, Minimum, Zoning, confidential_sets, groups, new_groups};
pub(crate) use self::machines::disk_kind;
pub use self::machines::{Machines, MarketplaceImage};
use crate::arm::kind;
use crate::batches::Growth;
use crate::infrastructure::NO_SUBSCRIPTION;
use crate::json::Lookup;
use crate::{Deployment, Inputs, openshift, preview};
use touchpaper_cluster::Failure;
use touchpaper_plan::Grant;

pub const GROUP: &str = "Microsoft.Resources/resourceGroups";

#[derive(Debug, Default)]
pub struct Demand {
    pub resources: Vec<Planned>,
    /// The step that first writes each of `resources`, by kind and name.
    first_steps: BTreeMap<(String, String), String>,
    /// The groups among `resources`, in lower case.
    made_groups: BTreeSet<String>,
    pub machines: Vec<Machines>,
    /// How many each availability set has, by its name.
    pub fault_domains: BTreeMap<String, u64>,
    /// The setting that needs a region with zones.
    pub zonal_setting: Option<&'static str>,
    /// What is taken from subnets, besides the machines' addresses.
    pub addresses: Vec<Addresses>,
    /// Those that must be given exactly, each with the id of its subnet.
    pub fixed_addresses: Vec<(String, IpAddr)>,
    pub dns_labels: Vec<String>,
    /// What the deploying identity must be allowed, by lower-case scope.
    pub actions: BTreeMap<String, BTreeSet<String>>,
    /// Of pods and services. No subnet may overlap them.
    pub inner_ranges: Vec<IpNet>,
    /// Every subnet must lie within one of these, if there are any.
    pub machine_ranges: Vec<IpNet>,
    /// The release image that must be pulled, and the pull secret's name among the secrets.
    pub release: Option<(String, &'static str)>,
    /// The installer has yet to choose some of this.
    pub estimated: bool,
    subscription: String,
    /// An earlier operation has made the groups that are ours.
    has_groups: bool,
}

#[derive(Clone, Debug)]
pub struct Planned {
    /// The step that makes it.
    pub step: String,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Addresses {
    pub step: String,
    pub subnet_id: String,
    pub count: u64,
}

impl Demand {
    /// Refuses whatever a later step would refuse to render, such as a CA that has expired.
    pub fn of(
        inputs: Inputs<'_>,
        steps: &[Step],
        submitted: &Secrets,
        random: &dyn Fn(&mut [u8]),
    ) -> Result<Self, Failure> {
        let preview = preview::walk(inputs, steps, submitted, random)?;
        let needs = crate::of(inputs).prerequisites(submitted)?;
        let inputs = Inputs { applied: &preview.applied, ..inputs };
        let subscription = inputs.cluster.subscription.as_deref().unwrap_or(NO_SUBSCRIPTION);
        let mut demand =
            Self { subscription: format!("/subscriptions/{subscription}"), ..Self::default() };
        demand.has_groups = inputs.applied.has_built("network");
        for (step, deployment) in &preview.deployments {
            demand.add_deployment(step, deployment);
        }
        for (step, growth) in &preview.growth {
            demand.add_growth(step, growth);
        }
        for (step, grant) in &preview.grants {
            demand.add_grant(step, grant);
        }
        let members = crate::of(inputs).footprint().control_plane;
        let scripted = members.iter().take(preview.commands.len().min(1));
        let has_commands = inputs.cluster.cloud.has(Ability::RunCommand);
        let scripted = scripted.filter(|_| has_commands);
        let commanded = preview.commanded.iter().map(|id| (id, "runCommand/action"));
        for (machine_id, action) in commanded.chain(scripted.map(|id| (id, "runCommands/write"))) {
            let holder = match machine_id.contains(kind::SCALE_SET.name) {
                true => format!("{}/virtualMachines", kind::SCALE_SET.name),
                false => kind::VIRTUAL_MACHINE.name.to_owned(),
            };
            demand.allow(machine_id, format!("{holder}/{action}"));
        }
        match &inputs.cluster.distribution {
            Distribution::OpenShift(_) => {
                openshift::add_estimate(inputs, steps, submitted, &mut demand)?
            }
            Distribution::Kubernetes(config) if config.control_plane.is_some() => {
                let ranges = config.pods.pods.into_iter().chain([config.pods.services]);
                demand.inner_ranges = ranges.flat_map(|ranges| ranges.all()).collect();
            }
            Distribution::Kubernetes(_) | Distribution::Dcos(_) => {}
        }
        for subnet in &needs.subnets {
            demand.allow(subnet, format!("{}/subnets/join/action", kind::VIRTUAL_NETWORK.name));
        }
        for name in &needs.free_names {
            demand.allow(&name.zone_id, format!("{}/CNAME/write", kind::DNS_ZONE.name));
        }
        Ok(demand)
    }

    /// Every address that the install takes from a subnet.
    pub fn all_addresses(&self) -> impl Iterator<Item = Addresses> {
        let of_machines =
            self.machines.iter().filter(|it| it.replaces.is_none()).map(|machines| Addresses {
                step: machines.step.clone(),
                subnet_id: machines.subnet_id.clone(),
                count: machines.count * machines.addresses_each,
            });
        of_machines.chain(self.addresses.iter().cloned())
    }

    pub(crate) fn add_deployment(&mut self, step: &str, deployment: &Deployment) {
        let Deployment { group, template, .. } = deployment;
        let is_new = group.tags.is_some() && !self.has_groups;
        if is_new && !self.makes_group(&group.name) {
            self.plan(step, GROUP, &group.name);
        }
        let scope = format!("{}/resourceGroups/{}", self.subscription, group.name);
        self.allow(&scope, "Microsoft.Resources/deployments/write".to_owned());
        for verb in ["write", "delete"].into_iter().filter(|_| is_new) {
            self.allow(&scope, format!("Microsoft.Resources/subscriptions/resourceGroups/{verb}"));
        }
        self.machines.extend(Machines::of(step, template));
        for resource in template.items("/resources") {
            let (kind, name) = (resource.text("/type"), resource.text("/name"));
            self.plan(step, kind, name);
            self.allow(&scope, format!("{kind}/write"));
            self.add_links(step, resource);
            if kind == kind::AVAILABILITY_SET.name {
                let count = resource.number("/properties/platformFaultDomainCount");
                self.fault_domains.extend(count.map(|count| (name.to_owned(), count.into())));
            }
        }
    }

    fn add_growth(&mut self, step: &str, Growth { sample, added, replacing }: &Growth) {
        let known = self.resources.len();
        self.add_deployment(step, sample);
        let has_address = self.resources.drain(known..).any(|it| it.kind == kind::PUBLIC_IP.name);
        let Some(mut one) = self.machines.pop() else { return };
        one.public_address_each |= has_address;
        self.machines.push(Machines { count: (*added).into(), ..one.clone() });
        if let Some((count, size, spot)) = replacing.clone() {
            self.machines.push(Machines {
                count: count.into(),
                replaces: Some((size, spot)),
                ..one
            });
        }
    }

    pub(crate) fn add_grant(&mut self, step: &str, grant: &Grant) {
        self.plan(step, kind::ROLE_ASSIGNMENT.name, &grant.name);
        self.allow(&grant.scope, format!("{}/write", kind::ROLE_ASSIGNMENT.name));
    }

    /// What a resource uses of others'.
    fn add_links(&mut self, step: &str, resource: &Value) {
        let identities = resource.at("/identity/userAssignedIdentities").as_object();
        for id in identities.into_iter().flat_map(|all| all.keys()) {
            self.allow(id, format!("{}/assign/action", kind::IDENTITY.name));
        }
        let properties = resource.at("/properties");
        if let Some(id) = properties.filled("/virtualNetwork/id") {
            self.allow(id, format!("{}/join/action", kind::VIRTUAL_NETWORK.name));
        }
        self.dns_labels.extend(properties.filled("/dnsSettings/domainNameLabel").map(Into::into));
        for frontend in properties.items("/frontendIPConfigurations") {
            let Some(subnet) = frontend.filled("/properties/subnet/id") else { continue };
            self.addresses.push(Addresses {
                step: step.into(),
                subnet_id: subnet.into(),
                count: 1,
            });
            let address = frontend.text("/properties/privateIPAddress").parse().ok();
            self.fixed_addresses.extend(address.map(|address| (subnet.to_owned(), address)));
        }
    }

    /// A resource that a later step writes again is planned once.
    pub(crate) fn plan(&mut self, step: &str, kind: &str, name: &str) {
        let first = self.first_steps.entry((kind.to_owned(), name.to_owned()));
        if first.or_insert_with(|| step.to_owned()) == step {
            self.made_groups.extend((kind == GROUP).then(|| name.to_ascii_lowercase()));
            let [step, kind, name] = [step, kind, name].map(str::to_owned);
            self.resources.push(Planned { step, kind, name });
        }
    }

    /// A group that does not exist yet has only the rights that it will inherit.
    pub(crate) fn allow(&mut self, scope: &str, action: String) {
        // An expression names something in the template's own group.
        if scope.starts_with('/') {
            let is_new = scope.split('/').nth(4).is_some_and(|group| self.makes_group(group));
            let scope = if is_new { &self.subscription } else { scope };
            self.actions.entry(scope.to_lowercase()).or_default().insert(action);
        }
    }

    fn makes_group(&self, name: &str) -> bool {
        self.made_groups.contains(&name.to_ascii_lowercase())
    }
}

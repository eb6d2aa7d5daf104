//! Where resources go, and the tags that all of them carry.

use std::collections::BTreeMap;

use touchpaper_cluster::openshift::zone_tags;
use touchpaper_cluster::{Ability, CloudName};

use crate::arm::{Kind, Resource, Template, Value, object};
use crate::{Deployment, Group, Inputs, OWNER_KEY};

/// Stands in ids when a file is read offline, without a subscription.
pub const NO_SUBSCRIPTION: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Clone, Debug)]
pub struct Site {
    pub subscription: String,
    pub group: String,
    /// The group is the user's.
    pub borrowed: bool,
    pub cloud: CloudName,
    /// Of its load balancers and public addresses. Otherwise they are Basic.
    pub is_standard: bool,
    pub region: String,
    pub tags: BTreeMap<String, String>,
    deployment_prefix: String,
}

pub fn resource_id(subscription: &str, group: &str, kind: Kind, name: &str) -> String {
    format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/{}/{name}", kind.name)
}

/// The tags that a DNS zone takes: marks of ownership, then plain names in order.
pub fn dns_tags(tags: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let is_mark = |name: &str| name == OWNER_KEY || name.starts_with("kubernetes.io_cluster");
    let mut tags = Vec::from_iter(tags.clone());
    tags.retain(|(name, _)| zone_tags::suits_dns(name));
    tags.sort_by_key(|(name, _)| !is_mark(name));
    tags.truncate(zone_tags::MOST_ON_DNS);
    tags.into_iter().collect()
}

pub fn deployment_prefix(uid: &str) -> String {
    format!("touchpaper-{uid:.12}-")
}

impl Site {
    /// A group that we create, with the user's tags and our mark.
    pub fn new(inputs: Inputs<'_>, subscription: &str, group: &str) -> Self {
        let mut tags = inputs.cluster.tags.clone();
        tags.insert(OWNER_KEY.to_owned(), inputs.uid.to_owned());
        Self {
            subscription: subscription.to_owned(),
            group: group.to_owned(),
            borrowed: false,
            cloud: inputs.cluster.cloud,
            is_standard: inputs.cluster.cloud.has(Ability::StandardBalancers),
            region: inputs.cluster.region.clone(),
            tags,
            deployment_prefix: deployment_prefix(inputs.uid),
        }
    }

    /// With more tags, which replace those of the same name but never our mark.
    pub fn tagged(&self, tags: &BTreeMap<String, String>) -> Self {
        let mut site = self.clone();
        for (name, value) in tags.iter().filter(|(name, _)| !name.eq_ignore_ascii_case(OWNER_KEY)) {
            site.tags.retain(|known, _| !known.eq_ignore_ascii_case(name));
            site.tags.insert(name.clone(), value.clone());
        }
        site
    }

    pub fn has(&self, ability: Ability) -> bool {
        self.cloud.has(ability)
    }

    pub(super) fn network_sku(&self) -> Value {
        object! { "name": if self.is_standard { "Standard" } else { "Basic" } }
    }

    pub fn for_dns(&self) -> Self {
        Self { tags: dns_tags(&self.tags), ..self.clone() }
    }

    pub fn group_id(&self) -> String {
        format!("/subscriptions/{}/resourceGroups/{}", self.subscription, self.group)
    }

    pub fn id(&self, kind: Kind, name: &str) -> String {
        resource_id(&self.subscription, &self.group, kind, name)
    }

    pub fn resource(&self, kind: Kind, name: &str) -> Resource {
        self.place(Resource::new(kind, name))
    }

    /// Gives a resource the region and the tags.
    pub fn place(&self, resource: Resource) -> Resource {
        resource.with("location", &self.region).with("tags", &self.tags)
    }

    pub fn deployment(&self, name: &str, template: Template) -> Deployment {
        let (template, parameters) = template.finish();
        let tags = (!self.borrowed).then(|| self.tags.clone());
        Deployment {
            group: Group { name: self.group.clone(), tags },
            name: format!("{}{name}", self.deployment_prefix),
            template,
            parameters,
        }
    }
}

/// Managed identities of a machine or a container.
#[derive(Clone, Debug, Default)]
pub struct Identities {
    pub system_assigned: bool,
    pub user_assigned_ids: Vec<String>,
}

impl Identities {
    pub(crate) fn value(&self) -> Value {
        let ids = &self.user_assigned_ids;
        let kind = match (self.system_assigned, ids.is_empty()) {
            (false, true) => return Value::Absent,
            (false, false) => "UserAssigned",
            (true, true) => "SystemAssigned",
            (true, false) => "SystemAssigned, UserAssigned",
        };
        let assigned = Value::Object(ids.iter().map(|id| (id.clone(), object! {})).collect());
        object! { "type": kind, "userAssignedIdentities": (!ids.is_empty()).then_some(assigned) }
    }
}

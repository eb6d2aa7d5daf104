//! Everything that Resource Manager stores, and the indexes that keep lookups short.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use time::OffsetDateTime;

use super::access::ASSIGNMENTS;
use super::deployments::Deployments;
use super::operations::Operations;
use super::subscriptions::Subscription;
use super::throttle::Throttle;
use super::trouble::Trouble;
use super::{Fault, id};
use crate::stamp::Stamps;
use crate::table::{Changes, Row, Rows, Set, Tables};
use crate::wire::Json;

pub const GROUPS: &str = "Microsoft.Resources/resourceGroups";

#[derive(Clone, Serialize, Deserialize)]
pub struct Resource {
    pub id: String,
    pub kind: String,
    /// Differs between two resources that had the same id in turn.
    pub serial: u64,
    pub created: OffsetDateTime,
    pub body: Value,
    /// What its provider remembers and no GET shows.
    pub notes: Value,
}

impl Resource {
    pub fn name(&self) -> &str {
        id::name(&self.id)
    }

    pub fn state(&self) -> &str {
        self.body["properties"]["provisioningState"].as_str().unwrap_or("Succeeded")
    }

    pub fn succeeded(&self) -> bool {
        self.state() == "Succeeded"
    }

    /// The entries under which it is indexed, each ending in its key.
    fn index_entries(&self) -> Vec<String> {
        let mut terms =
            vec![format!("kind {}", self.kind), format!("name {} {}", self.kind, self.name())];
        if self.kind == ASSIGNMENTS {
            terms.push(format!("holder {}", self.body.text("/properties/principalId")));
        }
        let addresses = ["/properties/ipAddress", "/properties/dnsSettings/fqdn"]
            .map(|place| self.body.at(place).as_str());
        terms.extend(addresses.into_iter().flatten().map(|address| format!("address {address}")));
        for list in ["/properties/ipConfigurations", "/properties/frontendIPConfigurations"] {
            terms.extend(self.body.items(list).iter().filter_map(|it| {
                let address: IpAddr = it.text("/properties/privateIPAddress").parse().ok()?;
                Some(format!("private {address} {}", it.text("/properties/subnet/id")))
            }));
        }
        let mut targets = Vec::new();
        collect_references(&self.body["properties"], &mut targets);
        let outside = targets.into_iter().filter(|target| !id::within(target, &self.id));
        terms.extend(outside.map(|target| format!("target {target}/")));
        terms.iter().map(|term| id::key(&format!("{term}\n{}", self.id))).collect()
    }
}

fn collect_references<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_references(item, found)),
        Value::Object(object) => {
            found.extend(object.get("id").and_then(Value::as_str));
            object.values().for_each(|item| collect_references(item, found));
        }
        _ => {}
    }
}

/// Saved as a list, from which the index is rebuilt.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Resource>")]
struct Store {
    by_key: BTreeMap<String, Arc<Resource>>,
    index: BTreeSet<String>,
    changes: Changes<String>,
}

impl From<Vec<Resource>> for Store {
    fn from(resources: Vec<Resource>) -> Self {
        let index = resources.iter().flat_map(Resource::index_entries).collect();
        let by_key = resources
            .into_iter()
            .map(|resource| (id::key(&resource.id), resource.into()))
            .collect();
        Self { by_key, index, changes: Changes::default() }
    }
}

impl Serialize for Store {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let listed = self.by_key.values().take_while(|_| !self.changes.are_noted());
        serializer.collect_seq(listed.map(Arc::as_ref))
    }
}

impl Rows for Store {
    fn load(&mut self, _: &str, value: &str) -> serde_json::Result<()> {
        let resource: Resource = serde_json::from_str(value)?;
        self.index.extend(resource.index_entries());
        self.by_key.insert(id::key(&resource.id), resource.into());
        Ok(())
    }

    fn mark_all(&mut self) {
        self.changes.note_all(self.by_key.keys());
    }

    fn take_change(&mut self) -> Option<serde_json::Result<Row>> {
        self.changes.take(|key| self.by_key.get(key).map(Arc::as_ref))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Cloud {
    store: Store,
    /// Rises with every change to a resource.
    pub revision: u64,
    /// The keys of the resources that have changed since the guests last looked.
    #[serde(skip)]
    pub changed: BTreeSet<String>,
    /// The keys of the groups whose waiting operations need another look.
    #[serde(skip)]
    pub active_groups: BTreeSet<String>,
    /// The keys of the networks that the function app can reach.
    pub peered_with_app: Set<String>,
    /// By lower-case GUID.
    pub subscriptions: BTreeMap<String, Subscription>,
    pub providers: super::providers::State,
    #[serde(skip)]
    pub throttle: Throttle,
    pub trouble: Trouble,
    #[serde(default)]
    pub(crate) stamps: Stamps,
    pub(super) operations: Operations,
    pub(super) deployments: Deployments,
}

impl Cloud {
    pub(crate) fn tables(&mut self) -> Tables<'_> {
        let Self { store, peered_with_app, providers, operations, deployments, .. } = self;
        let own: Tables = vec![("resources", store), ("peered networks", peered_with_app)];
        let parts = [own, providers.tables(), operations.tables(), deployments.tables()];
        parts.into_iter().flatten().collect()
    }

    pub fn get(&self, id: &str) -> Option<&Resource> {
        self.store.by_key.get(&id::key(id)).map(Arc::as_ref)
    }

    /// As it is now, to hold while the world changes. Work that waits does this at every change.
    pub fn snapshot(&self, id: &str) -> Option<Arc<Resource>> {
        self.store.by_key.get(&id::key(id)).cloned()
    }

    /// The resource, or the 404 that Azure gives for it.
    pub fn require(&self, id: &str) -> Result<&Resource, Fault> {
        self.get(id).ok_or_else(|| self.absence(id))
    }

    fn absence(&self, id: &str) -> Fault {
        let (group, path) = (id::group(id), id::split(id).1);
        if !group.is_empty() && self.get(id::group_id(id)).is_none() {
            let message = format!("Resource group '{group}' could not be found.");
            return Fault::new(404, "ResourceGroupNotFound", message);
        }
        let message = format!(
            "The Resource '{path}' under resource group '{group}' was not found. For more details please go to https://aka.ms/ARMResourceNotFoundFix"
        );
        Fault::new(404, "ResourceNotFound", message)
    }

    /// A resource's body, or a named item inside one, such as a load balancer's probe.
    pub fn part(&self, id: &str) -> Option<&Value> {
        self.get(id)
            .map(|resource| &resource.body)
            .or_else(|| item_of(&self.get(id::parent(id))?.body, id))
    }

    pub fn all(&self) -> impl Iterator<Item = &Resource> {
        self.store.by_key.values().map(Arc::as_ref)
    }

    /// Everything under a scope, at any depth.
    pub fn below<'a>(&'a self, scope: &str) -> impl Iterator<Item = &'a Resource> + use<'a> {
        // '0' is the character after '/'.
        let scope = id::key(scope);
        self.store
            .by_key
            .range(format!("{scope}/")..format!("{scope}0"))
            .map(|(_, resource)| resource.as_ref())
    }

    /// The direct children of one type, such as a network's `subnets`.
    pub fn children<'a>(
        &'a self,
        parent: &str,
        segment: &str,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let collection = format!("{parent}/{segment}");
        let length = collection.len() + 1;
        self.below(&collection)
            .filter(move |resource| resource.id.len() - resource.name().len() == length)
    }

    pub fn of_kind<'a>(&'a self, kind: &str) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.indexed(&format!("kind {kind}\n"))
    }

    /// Those of one type in a subscription, a group or a resource.
    pub fn of_kind_in<'a>(
        &'a self,
        kind: &str,
        scope: &str,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.indexed(&format!("kind {kind}\n{scope}/"))
    }

    /// How many [`Self::of_kind_in`] would give, without finding each.
    pub fn count_in(&self, kind: &str, scope: &str) -> usize {
        let prefix = id::key(&format!("kind {kind}\n{scope}"));
        self.store.index.range(format!("{prefix}/")..format!("{prefix}0")).count()
    }

    /// Those of one type with this name, in any subscription.
    pub fn named<'a>(
        &'a self,
        kind: &str,
        name: &str,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.indexed(&format!("name {kind} {name}\n"))
    }

    /// Those whose properties hold `{"id": …}` with this id or one below it, once for each such id.
    pub fn referrers<'a>(&'a self, id: &str) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.indexed(&format!("target {id}/"))
    }

    /// Those with this public address or host name.
    pub fn with_address<'a>(
        &'a self,
        address: &str,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.indexed(&format!("address {address}\n"))
    }

    /// The interfaces and load balancers that have this address in a virtual network.
    pub fn with_private_address<'a>(
        &'a self,
        network: &str,
        address: IpAddr,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.indexed(&format!("private {address} {network}/"))
    }

    /// A principal's role assignments at exactly this scope.
    pub(super) fn assigned<'a>(
        &'a self,
        principal: &str,
        scope: &str,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.assigned_within(principal, &format!("{scope}/providers/{ASSIGNMENTS}"))
    }

    pub(super) fn assigned_within<'a>(
        &'a self,
        principal: &str,
        scope: &str,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        self.indexed(&format!("holder {principal}\n{scope}/"))
    }

    fn indexed<'a>(&'a self, prefix: &str) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let prefix = id::key(prefix);
        let entries = self.store.index.range(prefix.clone()..format!("{prefix}{}", char::MAX));
        entries
            .filter_map(|entry| self.store.by_key.get(entry.rsplit_once('\n')?.1))
            .map(Arc::as_ref)
    }

    pub fn storage_account(&self, name: &str) -> Option<&Resource> {
        self.named(super::storage::ACCOUNTS, name).next()
    }

    /// The location of a resource, or else of its nearest ancestor.
    pub fn region(&self, id: &str) -> &str {
        id::lineage(id).find_map(|id| self.get(id)?.body["location"].as_str()).unwrap_or_default()
    }

    /// Changes a stored resource, if it is there, with no checks.
    pub fn edit(&mut self, id: &str, change: impl FnOnce(&mut Resource)) {
        if let Some(mut resource) = self.take(id) {
            change(&mut resource);
            self.insert(resource);
        }
    }

    /// Sets the provisioning state of a resource that has one. No index depends on it.
    pub(super) fn set_state(&mut self, id: &str, state: &str) {
        let resource = self.store.by_key.get_mut(&id::key(id)).map(Arc::make_mut);
        if let Some(old) =
            resource.and_then(|resource| resource.body["properties"].get_mut("provisioningState"))
        {
            *old = state.into();
            self.note_change(id);
        }
    }

    pub(super) fn insert(&mut self, resource: Resource) {
        self.take(&resource.id);
        self.store.index.extend(resource.index_entries());
        self.note_change(&resource.id);
        self.store.by_key.insert(id::key(&resource.id), resource.into());
    }

    pub(super) fn take(&mut self, id: &str) -> Option<Resource> {
        let resource = self.store.by_key.remove(&id::key(id))?;
        for entry in resource.index_entries() {
            self.store.index.remove(&entry);
        }
        self.note_change(id);
        Some(Arc::unwrap_or_clone(resource))
    }

    fn note_change(&mut self, id: &str) {
        self.revision += 1;
        let key = id::key(id);
        self.store.changes.note(&key);
        self.active_groups.insert(id::group_id(&key).to_owned());
        self.changed.insert(key);
    }
}

/// The item of `body` that the last two segments of `id` name.
pub(super) fn item_of<'a>(body: &'a Value, id: &str) -> Option<&'a Value> {
    let mut segments = id.rsplit('/');
    let (name, list) = (segments.next()?, segments.next()?);
    let (_, items) =
        body["properties"].as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(list))?;
    items.as_array()?.iter().find(|item| item.text("/name").eq_ignore_ascii_case(name))
}

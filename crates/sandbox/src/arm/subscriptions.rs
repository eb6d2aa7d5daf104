//! Subscriptions: which providers each may use, and how much it may hold.

use std::collections::{BTreeMap, BTreeSet, btree_map};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::regions::REGIONS;
use super::{Call, Fault, GROUPS, Kind, Write, access, catalog, id, page, stamp};
use crate::signin::Caller;
use crate::wire::{self, Json, Response};
use crate::world::World;

#[derive(Default, Serialize, Deserialize)]
pub struct Subscription {
    /// By lower-case namespace, with the time at which a registration under way will be done.
    pub unregistered: BTreeMap<String, Option<OffsetDateTime>>,
    /// Replaces Azure's cap on a type, by its name in lower case.
    pub caps: BTreeMap<String, usize>,
}

struct Cap {
    kind: &'static str,
    limit: usize,
    per_region: bool,
    code: &'static str,
}

const CAPS: [Cap; 4] = [
    Cap { kind: GROUPS, limit: 980, per_region: false, code: "ResourceGroupQuotaExceeded" },
    Cap {
        kind: access::ASSIGNMENTS,
        limit: 4000,
        per_region: false,
        code: "RoleAssignmentLimitExceeded",
    },
    Cap {
        kind: super::storage::ACCOUNTS,
        limit: 250,
        per_region: true,
        code: "TooManyStorageAccounts",
    },
    Cap {
        kind: "Microsoft.Compute/galleries",
        limit: 100,
        per_region: true,
        code: "OperationNotAllowed",
    },
];

impl World {
    /// Adds a subscription that the sandbox's account owns, unless it is there.
    pub fn add_subscription(&mut self, id: &str) {
        if let btree_map::Entry::Vacant(entry) = self.cloud.subscriptions.entry(id::key(id)) {
            entry.insert(Subscription::default());
            let app = self.directory.account.app.object_id.clone();
            self.grant(&app, access::OWNER, &format!("/subscriptions/{id}"), None);
        }
    }

    pub fn unregister_provider(&mut self, subscription: &str, namespace: &str) {
        if let Some(subscription) = self.cloud.subscriptions.get_mut(&id::key(subscription)) {
            subscription.unregistered.insert(id::key(namespace), None);
        }
    }

    /// Changes how many groups, role assignments, storage accounts or galleries fit.
    pub fn set_cap(&mut self, subscription: &str, kind: &str, limit: usize) {
        if let Some(subscription) = self.cloud.subscriptions.get_mut(&id::key(subscription)) {
            subscription.caps.insert(id::key(kind), limit);
        }
    }
}

pub fn require<'a>(world: &'a World, id: &str) -> Result<&'a Subscription, Fault> {
    world.cloud.subscriptions.get(&id::key(id)).ok_or_else(|| match id {
        "" => Fault::new(
            404,
            "MissingSubscription",
            "The request did not have a subscription or a valid tenant level resource provider.",
        ),
        _ if id::is_guid(id) => Fault::new(
            404,
            "SubscriptionNotFound",
            format!("The subscription '{id}' could not be found."),
        ),
        _ => Fault::bad(
            "InvalidSubscriptionId",
            format!("The provided subscription identifier '{id}' is malformed or invalid."),
        ),
    })
}

pub fn describe(world: &World, id: &str) -> Value {
    json!({
        "id": format!("/subscriptions/{id}"),
        "subscriptionId": id,
        "tenantId": world.directory.account.tenant_id,
        "displayName": "Simulated subscription",
        "state": "Enabled",
    })
}

pub fn list(world: &World, call: &Call) -> Response {
    let visible = |id: &&String| access::has_any_role(world, call.caller, id);
    page(
        call.request,
        world.cloud.subscriptions.keys().filter(visible).map(|id| describe(world, id)).collect(),
    )
}

/// Any role anywhere in a subscription lets its holder see the subscription itself.
fn require_member(world: &World, call: &Call, action: &str) -> Result<(), Fault> {
    if access::has_any_role(world, call.caller, call.subscription()) {
        return Ok(());
    }
    access::require(world, call.caller, action, id::subscription_id(call.path))
}

pub fn get(world: &World, call: &Call) -> Result<Response, Fault> {
    require_member(world, call, "Microsoft.Resources/subscriptions/read")?;
    Ok(wire::json(200, &describe(world, call.subscription())))
}

pub fn locations(world: &World, call: &Call) -> Result<Response, Fault> {
    require_member(world, call, "Microsoft.Resources/subscriptions/locations/read")?;
    if let Some(stamp) = &call.caller.stamp {
        let name = &stamp.region;
        let only =
            json!({"id": format!("{}/{name}", call.path), "name": name, "displayName": name});
        return Ok(wire::json(200, &json!({"value": [only]})));
    }
    let describe = |(name, display_name, has_zones): &(&str, &str, bool)| {
        let mut location = json!({
            "id": format!("{}/{name}", call.path),
            "name": name,
            "type": "Region",
            "displayName": display_name,
            "metadata": {"regionType": "Physical"},
        });
        if *has_zones {
            let mapping =
                |zone| json!({"logicalZone": zone, "physicalZone": format!("{name}-az{zone}")});
            location["availabilityZoneMappings"] = json!(["1", "2", "3"].map(mapping));
        }
        location
    };
    Ok(wire::json(200, &json!({"value": REGIONS.iter().map(describe).collect::<Value>()})))
}

fn registration(world: &World, subscription: &str, namespace: &str) -> &'static str {
    let subscription = world.cloud.subscriptions.get(&id::key(subscription));
    match subscription.and_then(|subscription| subscription.unregistered.get(&id::key(namespace))) {
        Some(None) => "NotRegistered",
        Some(Some(done)) if *done > world.now => "Registering",
        _ => "Registered",
    }
}

fn describe_provider(world: &World, call: &Call, namespace: &str) -> Value {
    let subscription = call.subscription();
    let locations: Vec<&str> = REGIONS.iter().map(|(_, display_name, _)| *display_name).collect();
    let describe = |kind: &Kind| {
        let name = kind.name.strip_prefix(namespace)?.strip_prefix('/')?;
        Some(json!({"resourceType": name, "locations": locations, "apiVersions": kind.versions}))
    };
    let types = match &call.caller.stamp {
        Some(own) => stamp::types::listed(own, namespace),
        None => catalog::kinds().filter_map(describe).collect(),
    };
    json!({
        "id": format!("/subscriptions/{subscription}/providers/{namespace}"),
        "namespace": namespace,
        "resourceTypes": types,
        "registrationState": registration(world, subscription, namespace),
        "registrationPolicy": "RegistrationRequired",
    })
}

pub fn providers(world: &World, call: &Call) -> Response {
    let namespaces: BTreeSet<&str> = match call.caller.stamp {
        Some(_) => stamp::types::namespaces(world),
        None => catalog::namespaces().collect(),
    };
    page(
        call.request,
        namespaces.iter().map(|namespace| describe_provider(world, call, namespace)).collect(),
    )
}

pub fn provider(world: &World, call: &Call, namespace: &str) -> Result<Response, Fault> {
    require_member(world, call, "Microsoft.Resources/subscriptions/providers/read")?;
    let known = catalog::namespaces().find(|known| known.eq_ignore_ascii_case(namespace));
    let invalid = || {
        Fault::new(
            404,
            "InvalidResourceNamespace",
            format!("The resource namespace '{namespace}' is invalid."),
        )
    };
    Ok(wire::json(200, &describe_provider(world, call, known.ok_or_else(invalid)?)))
}

pub fn register(world: &mut World, call: &Call, namespace: &str) -> Result<Response, Fault> {
    begin_registration(world, call.caller, call.path)?;
    provider(world, call, namespace)
}

/// A template registers the providers of its resources, but does not wait for that.
pub fn register_if_allowed(world: &mut World, caller: &Caller, id: &str) {
    if require_registered(world, id).is_err() {
        begin_registration(world, caller, id).ok();
    }
}

fn begin_registration(world: &mut World, caller: &Caller, id: &str) -> Result<(), Fault> {
    let namespace = id::namespace(id);
    access::require(
        world,
        caller,
        &format!("{namespace}/register/action"),
        id::subscription_id(id),
    )?;
    let done = world.now + world.times.registration;
    let subscription = world.cloud.subscriptions.get_mut(&id::key(id::subscription(id)));
    if let Some(pending) =
        subscription.and_then(|subscription| subscription.unregistered.get_mut(&id::key(namespace)))
    {
        pending.get_or_insert(done);
    }
    Ok(())
}

pub fn require_registered(world: &World, id: &str) -> Result<(), Fault> {
    let namespace = id::namespace(id);
    if registration(world, id::subscription(id), namespace) == "Registered" {
        return Ok(());
    }
    let message = format!(
        "The subscription is not registered to use namespace '{namespace}'. See https://aka.ms/rps-not-found for how to register subscriptions."
    );
    Err(Fault::conflict("MissingSubscriptionRegistration", message))
}

pub fn cap(world: &World, subscription: &str, kind: &str) -> Option<usize> {
    let chosen = world.cloud.subscriptions.get(&id::key(subscription))?.caps.get(&id::key(kind));
    chosen.copied().or_else(|| CAPS.iter().find(|cap| cap.kind == kind).map(|cap| cap.limit))
}

pub fn require_room(world: &World, kind: &Kind, write: &Write) -> Result<(), Fault> {
    let Some(cap) = CAPS.iter().find(|cap| cap.kind == kind.name) else { return Ok(()) };
    let limit = self::cap(world, id::subscription(&write.id), kind.name).unwrap_or(cap.limit);
    let held = world.cloud.of_kind_in(kind.name, id::subscription_id(&write.id));
    let count =
        held.filter(|held| !cap.per_region || held.body.text("/location") == write.region).count();
    if count < limit {
        return Ok(());
    }
    let message = format!(
        "Creating '{}' would exceed the quota of '{limit}' resources of type '{}'. The current count is '{count}', please delete some before creating a new one.",
        write.name(),
        kind.name
    );
    Err(Fault::new(if kind.name == access::ASSIGNMENTS { 400 } else { 409 }, cap.code, message))
}

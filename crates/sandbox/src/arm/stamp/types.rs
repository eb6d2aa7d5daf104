//! The resource types that a stamp has, their API versions, and its words for any other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::shapes;
use crate::Stamp;
use crate::arm::catalog::{self, Entry};
use crate::arm::shape::Shape;
use crate::arm::{Fault, id};
use crate::world::World;

/// Resource Manager's own, as a stamp listed them in June 2022.
const OWN: &str = "2020-06-01,2020-05-01,2020-01-01,2019-11-01,2019-10-01,2019-09-01,2019-08-01,\
    2019-07-01,2019-06-01,2019-05-10,2019-05-01,2019-03-01,2018-11-01,2018-09-01,2018-08-01,\
    2018-07-01,2018-06-01,2018-05-01,2018-02-01,2018-01-01,2017-12-01,2017-08-01,2017-06-01,\
    2017-05-10,2017-05-01,2017-03-01,2016-09-01,2016-07-01,2016-06-01,2016-02-01,2015-11-01,\
    2015-01-01,2014-04-01-preview,2014-04-01,2014-01-01,2013-03-01,2014-02-26,2014-04";
const NETWORK: &str = "2018-11-01,2018-10-01,2018-08-01,2018-07-01,2018-06-01,2018-05-01,\
    2018-04-01,2018-03-01,2018-02-01,2018-01-01,2017-11-01,2017-10-01";
const DNS: &str = "2018-05-01,2016-04-01";
const COMPUTE: &str = "2020-06-01";
const DISKS: &str = "2019-07-01";
const STORAGE: &str = "2019-06-01";
const ROLES: &str = "2015-07-01";

const POWER: &str = "instanceView start restart powerOff deallocate";

struct Type {
    name: &'static str,
    /// The newest first, with commas between.
    versions: &'static str,
    /// Without one, it takes what the public cloud's type takes.
    shape: &'static [&'static str],
    /// The endpoints below it, without the names in their paths.
    actions: &'static [&'static str],
}

const fn plain(name: &'static str, versions: &'static str) -> Type {
    shaped(name, versions, &[])
}

const fn shaped(name: &'static str, versions: &'static str, shape: &'static [&str]) -> Type {
    Type { name, versions, shape, actions: &[] }
}

impl Type {
    const fn with(self, actions: &'static [&str]) -> Self {
        Self { actions, ..self }
    }

    fn namespace(&self) -> &'static str {
        self.name.split('/').next().unwrap_or_default()
    }

    fn has_action(&self, kind: &str) -> bool {
        let mut actions = self.actions.iter().flat_map(|list| list.split_whitespace());
        actions.any(|action| format!("{}/{action}", self.name).eq_ignore_ascii_case(kind))
    }
}

#[rustfmt::skip]
const TYPES: &[Type] = &[
    plain("Microsoft.Resources/resourceGroups", OWN),
    plain("Microsoft.Resources/deployments", OWN).with(&["validate cancel exportTemplate operations operationStatuses"]),
    plain("Microsoft.Authorization/locks", "2016-09-01"),
    plain("Microsoft.Authorization/permissions", ROLES),
    shaped("Microsoft.Authorization/roleAssignments", ROLES, shapes::ASSIGNMENT),
    shaped("Microsoft.Authorization/roleDefinitions", ROLES, shapes::ROLE),
    shaped("Microsoft.Compute/availabilitySets", COMPUTE, shapes::AVAILABILITY_SET),
    shaped("Microsoft.Compute/disks", DISKS, shapes::DISK),
    shaped("Microsoft.Compute/images", COMPUTE, shapes::IMAGE),
    plain("Microsoft.Compute/locations/publishers", COMPUTE).with(&["artifacttypes/offers/skus/versions artifacttypes/types artifacttypes/types/versions"]),
    plain("Microsoft.Compute/locations/usages", COMPUTE),
    plain("Microsoft.Compute/locations/vmSizes", COMPUTE),
    shaped("Microsoft.Compute/snapshots", DISKS, shapes::SNAPSHOT),
    shaped("Microsoft.Compute/virtualMachines", COMPUTE, shapes::MACHINE).with(&[POWER]),
    shaped("Microsoft.Compute/virtualMachines/extensions", COMPUTE, &[shapes::EXTENSION]),
    shaped("Microsoft.Compute/virtualMachineScaleSets", COMPUTE, shapes::SCALE_SET).with(&[POWER, "delete reimage manualupgrade"]),
    plain("Microsoft.Compute/virtualMachineScaleSets/virtualMachines", COMPUTE).with(&[POWER, "reimage"]),
    shaped("Microsoft.KeyVault/vaults", "2019-09-01", shapes::VAULT),
    plain("Microsoft.Network/dnszones", DNS).with(&["recordsets all"]),
    shaped("Microsoft.Network/dnszones/A", DNS, &[shapes::RECORD, "ARecords[{!ipv4Address}]}"]),
    shaped("Microsoft.Network/dnszones/CNAME", DNS, &[shapes::RECORD, "CNAMERecord{!cname}}"]),
    plain("Microsoft.Network/dnszones/NS", DNS),
    plain("Microsoft.Network/dnszones/SOA", DNS),
    plain("Microsoft.Network/dnszones/TXT", DNS),
    shaped("Microsoft.Network/loadBalancers", NETWORK, shapes::BALANCER),
    plain("Microsoft.Network/loadBalancers/backendAddressPools", NETWORK),
    shaped("Microsoft.Network/loadBalancers/inboundNatRules", NETWORK, &[shapes::NAT_RULE]),
    plain("Microsoft.Network/locations/usages", NETWORK),
    shaped("Microsoft.Network/networkInterfaces", NETWORK, shapes::INTERFACE),
    shaped("Microsoft.Network/networkSecurityGroups", NETWORK, shapes::SECURITY_GROUP),
    shaped("Microsoft.Network/networkSecurityGroups/securityRules", NETWORK, &[shapes::SECURITY_RULE]),
    shaped("Microsoft.Network/publicIPAddresses", NETWORK, shapes::PUBLIC_IP),
    plain("Microsoft.Network/routeTables", NETWORK),
    plain("Microsoft.Network/routeTables/routes", NETWORK),
    shaped("Microsoft.Network/virtualNetworks", NETWORK, shapes::NETWORK),
    shaped("Microsoft.Network/virtualNetworks/subnets", NETWORK, &[shapes::SUBNET]),
    plain("Microsoft.Storage/checkNameAvailability", STORAGE),
    shaped("Microsoft.Storage/storageAccounts", STORAGE, shapes::ACCOUNT).with(&["listKeys"]),
];

static ENTRIES: LazyLock<BTreeMap<&str, Entry>> = LazyLock::new(|| {
    let entry = |own: &Type| {
        let shape = Shape::parse(&own.shape.join(" "));
        (own.name, Entry { kind: catalog::rules(own.name), shape })
    };
    TYPES.iter().filter(|own| !own.shape.is_empty()).map(entry).collect()
});

fn find(kind: &str) -> Option<&'static Type> {
    let named = TYPES.iter().find(|own| own.name.eq_ignore_ascii_case(kind));
    named.or_else(|| TYPES.iter().find(|own| own.has_action(kind)))
}

/// A public type with the shape that it has on a stamp.
pub fn narrowed(public: &'static Entry) -> &'static Entry {
    ENTRIES.get(public.kind.name).unwrap_or(public)
}

pub fn has(kind: &str) -> bool {
    find(kind).is_some()
}

/// The version at which a client that knows stamps calls a path.
pub fn version_for(path: &str) -> &'static str {
    let versions = find(&id::kind(path)).map_or(OWN, |own| own.versions);
    versions.split(',').next().unwrap_or_default()
}

/// Refuses a type, an endpoint or a version that a stamp lacks.
pub fn check(world: &World, kind: &str, version: &str) -> Result<(), Fault> {
    let namespace = require_namespace(world, kind.split('/').next().unwrap_or_default())?;
    let own = find(kind).ok_or_else(|| unknown(kind, version))?;
    if own.versions == OWN {
        return check_own(version);
    }
    if own.versions.split(',').any(|known| known == version) {
        return Ok(());
    }
    let message = format!(
        "The resource type '{}' could not be found in the namespace '{namespace}' for api version '{version}'. The supported api-versions are '{}'.",
        &own.name[namespace.len() + 1..],
        own.versions
    );
    Err(Fault::new(404, "InvalidResourceType", message))
}

pub fn check_own(version: &str) -> Result<(), Fault> {
    if OWN.split(',').any(|known| known == version) {
        return Ok(());
    }
    let message =
        format!("The api-version '{version}' is invalid. The supported versions are '{OWN}'.");
    Err(Fault::bad("InvalidApiVersionParameter", message))
}

pub fn unknown(kind: &str, version: &str) -> Fault {
    let message = format!(
        "The resource type could not be found in the namespace '{}' for api version '{version}'.",
        kind.split('/').next().unwrap_or_default()
    );
    Fault::new(404, "InvalidResourceType", message)
}

pub fn namespaces(world: &World) -> BTreeSet<&'static str> {
    let all = TYPES.iter().map(Type::namespace);
    all.filter(|namespace| !world.cloud.stamps.is_withdrawn(namespace)).collect()
}

/// The namespace, as the stamp spells it.
pub fn require_namespace(world: &World, name: &str) -> Result<&'static str, Fault> {
    let found = namespaces(world).into_iter().find(|known| known.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        let message = format!("The resource namespace '{name}' is invalid.");
        Fault::new(404, "InvalidResourceNamespace", message)
    })
}

/// A provider's `resourceTypes`.
pub fn listed(stamp: &Stamp, namespace: &str) -> Value {
    let describe = |own: &Type| {
        let name = own.name.strip_prefix(namespace)?.strip_prefix('/')?;
        let location = if own.versions == DNS { "global" } else { &stamp.region };
        let versions = Vec::from_iter(own.versions.split(','));
        Some(json!({"resourceType": name, "locations": [location], "apiVersions": versions}))
    };
    TYPES.iter().filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The providers' rules are written for the public cloud's shapes, and would miss anything else.
    #[test]
    fn a_stamp_takes_nothing_that_the_public_cloud_refuses() {
        for (name, entry) in ENTRIES.iter() {
            let public = BTreeMap::from_iter(catalog::find(name).unwrap().shape.paths(""));
            for (path, words) in entry.shape.paths("") {
                let known = public.get(&path).unwrap_or_else(|| panic!("{name}: {path}"));
                assert!(known.is_empty() || words.iter().all(|it| known.contains(it)), "{path}");
            }
        }
    }
}

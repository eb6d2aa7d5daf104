//! Every type and endpoint that the sandbox knows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::shape::Shape;
use super::{
    Fault, GROUPS, Kind, Place, Route, access, deployments, dns, groups, id, identities, locks,
    providers, stamp, storage, tags,
};
use crate::signin::Caller;
use crate::world::World;

pub struct Entry {
    pub kind: &'static Kind,
    pub shape: Shape,
}

static ENTRIES: LazyLock<BTreeMap<String, Entry>> = LazyLock::new(|| {
    let own: [&[&Kind]; 6] = [
        &[&groups::KIND],
        &[&locks::KIND],
        access::KINDS,
        dns::KINDS,
        identities::KINDS,
        storage::KINDS,
    ];
    let kinds = own.into_iter().flatten().chain(providers::KINDS);
    let entry = |kind: &'static Kind| Entry { kind, shape: Shape::parse(&kind.shape.join(" ")) };
    kinds.map(|kind| (id::key(kind.name), entry(kind))).collect()
});

pub fn find(kind: &str) -> Option<&'static Entry> {
    ENTRIES.get(&id::key(kind))
}

pub fn kinds() -> impl Iterator<Item = &'static Kind> {
    ENTRIES.values().map(|entry| entry.kind)
}

/// The rules for a stored resource. One that no provider describes has none.
pub fn rules(kind: &str) -> &'static Kind {
    find(kind).map_or(&Kind::PLAIN, |entry| entry.kind)
}

/// The type of a resource or a group.
pub fn kind_of(id: &str) -> String {
    if id::group_id(id) == id { GROUPS.to_owned() } else { id::kind(id) }
}

pub fn require(kind: &str) -> Result<&'static Entry, Fault> {
    find(kind).ok_or_else(|| {
        let (namespace, name) = kind.split_once('/').unwrap_or((kind, ""));
        if namespaces().any(|known| known.eq_ignore_ascii_case(namespace)) {
            let message = format!(
                "The resource type '{name}' could not be found in the namespace '{namespace}'."
            );
            Fault::new(404, "InvalidResourceType", message)
        } else {
            let message = format!("The resource namespace '{namespace}' is invalid.");
            Fault::new(404, "InvalidResourceNamespace", message)
        }
    })
}

/// The type with the shape that it has in the caller's cloud.
pub fn require_for(caller: Option<&Caller>, kind: &str) -> Result<&'static Entry, Fault> {
    let is_on_stamp = caller.is_some_and(|caller| caller.stamp.is_some());
    require(kind).map(|entry| if is_on_stamp { stamp::types::narrowed(entry) } else { entry })
}

pub fn routes() -> impl Iterator<Item = &'static Route> {
    let tables = [
        access::ROUTES,
        deployments::ROUTES,
        dns::ROUTES,
        storage::ROUTES,
        tags::ROUTES,
        providers::ROUTES,
    ];
    tables.into_iter().flatten()
}

/// With repeats.
pub fn namespaces() -> impl Iterator<Item = &'static str> {
    let paths = kinds().map(|kind| kind.name).chain(routes().map(|route| route.path));
    paths.filter_map(|path| path.split('/').next())
}

/// Whether its parent's PUT and GET carry it too.
pub fn is_embedded(kind: &str) -> bool {
    kind.rsplit_once('/').is_some_and(|(parent, segment)| rules(parent).embeds.contains(&segment))
}

/// `versions` are those of the public cloud.
pub fn check_version(
    world: &World,
    caller: &Caller,
    (kind, versions): (&str, &[&str]),
    version: &str,
) -> Result<(), Fault> {
    if caller.stamp.is_some() {
        return stamp::types::check(world, kind, version);
    }
    if versions.contains(&version) {
        return Ok(());
    }
    let message = format!(
        "No registered resource provider found for API version '{version}' and type '{kind}'. The supported api-versions are '{}'.",
        versions.join(", ")
    );
    Err(Fault::bad("NoRegisteredProviderFound", message))
}

/// What the sandbox accepts in a PUT of one type, for comparison with Azure's schemas.
pub struct Accepted {
    pub kind: &'static str,
    pub version: &'static str,
    /// Paths such as `properties.subnets[].name`, each with the words that it is limited to, if any.
    pub properties: Vec<(String, Vec<String>)>,
}

pub fn accepted() -> Vec<Accepted> {
    let describe = |Entry { kind, shape }: &Entry| {
        let mut properties = shape.paths("");
        if matches!(kind.place, Place::Regional | Place::Global) {
            properties.extend(["location", "tags"].map(|name| (name.to_owned(), Vec::new())));
        }
        Some(Accepted { kind: kind.name, version: kind.versions.first()?, properties })
    };
    ENTRIES.values().filter_map(describe).collect()
}

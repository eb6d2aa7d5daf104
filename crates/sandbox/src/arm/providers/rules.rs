//! Checks and readers that several providers share.

use serde_json::Value;

use super::catalogue;
use crate::arm::{Cloud, Fault, Resource, Write, id};
use crate::wire::Json;
use crate::world::World;

/// Refuses with 400, a code and a formatted message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::arm::Fault::bad($code, format!($($message)+)));
        }
    };
}
pub(in crate::arm) use ensure;

pub trait Read: Json {
    /// Compares text as Azure compares ids and enumerations, ignoring case.
    fn is(&self, pointer: &str, expected: &str) -> bool {
        self.text(pointer).eq_ignore_ascii_case(expected)
    }

    fn number(&self, pointer: &str) -> Option<i64> {
        self.at(pointer).as_i64()
    }

    fn texts(&self, pointer: &str) -> Vec<&str> {
        self.items(pointer).iter().filter_map(Value::as_str).collect()
    }

    /// A field that is given singly, or as a list under its plural.
    fn one_or_many(&self, single: &str, plural: &str) -> Vec<&str> {
        let given = self.at(single).as_str().filter(|text| !text.is_empty());
        given.into_iter().chain(self.texts(plural)).collect()
    }
}

impl Read for Value {}

pub fn set_default(object: &mut Value, key: &str, value: impl Into<Value>) {
    if object[key].is_null() {
        object[key] = value.into();
    }
}

/// Removes a property, if it is there.
pub fn remove(value: &mut Value, pointer: &str) {
    let (holder, key) = pointer.rsplit_once('/').unwrap_or_default();
    if let Some(holder) = value.pointer_mut(holder).and_then(Value::as_object_mut) {
        holder.remove(key);
    }
}

pub fn items_mut<'a>(value: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// The first two items that clash.
pub fn clash<T>(items: &[T], clashes: impl Fn(&T, &T) -> bool) -> Option<(&T, &T)> {
    let mut pairs = items
        .iter()
        .enumerate()
        .flat_map(|(at, one)| items[at + 1..].iter().map(move |other| (one, other)));
    pairs.find(|(one, other)| clashes(one, other))
}

pub fn is_usual_name(name: &str, longest: usize) -> bool {
    name.len() <= longest
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.ends_with(|last: char| last.is_ascii_alphanumeric() || last == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.-".contains(letter))
}

/// Lower-case letters and digits, with hyphens inside.
pub fn is_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && !name.starts_with('-')
        && !name.ends_with('-')
        && name.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-'))
}

pub fn check_zones(id: &str, region: &str, zones: &[&str]) -> Result<(), Fault> {
    let offered = catalogue::zones(region);
    ensure!(
        zones.is_empty() || !offered.is_empty(),
        "LocationNotSupportAvailabilityZones",
        "The resource '{}' does not support availability zones at location '{region}'.",
        id::split(id).1
    );
    ensure!(
        zones.iter().all(|zone| offered.contains(zone)),
        "AvailabilityZoneNotSupported",
        "The zone(s) '{}' for resource '{}' is not supported. The supported zones for location '{region}' are '1,2,3'",
        zones.join(","),
        id::split(id).1
    );
    Ok(())
}

/// Checks a resource's own zones, which cannot change.
pub fn check_own_zones(write: &Write) -> Result<(), Fault> {
    let mut zones = write.body.texts("/zones");
    check_zones(&write.id, &write.region, &zones)?;
    let Some(old) = &write.old else { return Ok(()) };
    let mut before = old.body.texts("/zones");
    before.sort_unstable();
    zones.sort_unstable();
    ensure!(
        before == zones,
        "ResourceAvailabilityZonesCannotBeModified",
        "Resource {} has an existing availability zone constraint {} and the request has availability zone constraint {}, which do not match. Zones cannot be added/updated/removed once the resource is created. The resource cannot be updated from regional to zonal or vice-versa.",
        write.id,
        before.join(", "),
        zones.join(", ")
    );
    Ok(())
}

/// What a reference names, which must be of the right type, in the same region and not on its way out.
pub fn referenced<'a>(
    cloud: &'a Cloud,
    write: &Write,
    target: &str,
    kind: &str,
) -> Result<&'a Resource, Fault> {
    let found = cloud.get(target).filter(|found| found.kind.eq_ignore_ascii_case(kind));
    let found = found
        .filter(|_| cloud.region(target) == write.region)
        .ok_or_else(|| dangling(&write.id, target))?;
    let state = found.state();
    ensure!(
        state != "Deleting",
        "ReferencedResourceNotProvisioned",
        "Cannot proceed with operation because resource {target} used by resource {} is not in Succeeded state. Resource is in {state} state.",
        write.id
    );
    Ok(found)
}

pub fn dangling(id: &str, target: &str) -> Fault {
    let message = format!(
        "Resource {target} referenced by resource {id} was not found. Please make sure that the referenced resource exists, and that both resources are in the same region."
    );
    Fault::bad("InvalidResourceReference", message)
}

/// Those of one type that refer to this resource.
pub fn users<'a>(
    cloud: &'a Cloud,
    id: &str,
    kind: &'a str,
) -> impl Iterator<Item = &'a Resource> + use<'a> {
    cloud.referrers(id).filter(move |user| user.kind.eq_ignore_ascii_case(kind))
}

/// The checks that a reference of the shape `@` gets, for one that has more than an id.
pub fn check_reference(world: &World, write: &Write, target: &str) -> Result<(), Fault> {
    crate::arm::references::check(world, write, &[target.to_owned()])
}

/// Whether a name that becomes part of a public host name is one that Azure keeps for itself, by
/// its page "Resolve errors for reserved resource names".
pub fn is_reserved(name: &str) -> bool {
    const WORDS: &str = "access azure bing bizspark biztalk cortana directx dotnet dynamics excel \
        exchange forefront groove hololens hyperv kinect lync msdn o365 office office365 onedrive \
        onenote outlook powerpoint sharepoint skype visio visualstudio xbox";
    let name = name.to_ascii_lowercase();
    WORDS.split_whitespace().any(|word| word == name)
        || name.contains("microsoft")
        || name.contains("windows")
        || name.starts_with("login")
}

//! A machine's OS disk and data disks.

use super::{Caching, DataDisk, Machine, OsDisk};
use crate::input::Field;
use crate::values::size::Size;
use crate::{Ability, limits};

pub const ULTRA: &str = "UltraSSD_LRS";
pub const PREMIUM_V2: &str = "PremiumV2_LRS";
const OS_DISK_KINDS: [&str; 5] =
    ["Standard_LRS", "StandardSSD_LRS", "StandardSSD_ZRS", "Premium_LRS", "Premium_ZRS"];
pub const DATA_DISK_KINDS: [&str; 7] = [
    "Standard_LRS",
    "StandardSSD_LRS",
    "StandardSSD_ZRS",
    "Premium_LRS",
    "Premium_ZRS",
    PREMIUM_V2,
    ULTRA,
];
/// Azure's host cache takes no larger disk.
const LARGEST_CACHED_GB: u32 = 4095;
const LARGEST_EPHEMERAL_GB: u32 = 2040;

pub fn os_disk(field: &Field, size: &Size) -> OsDisk {
    let (switch, kind_field) = (field.get("ephemeral"), field.get("type"));
    let ephemeral = switch.is_on();
    let caching = caching(&field.get("caching"));
    switch.needs(ephemeral, Ability::EphemeralDisks, "Remove it.");
    if !ephemeral {
        return OsDisk {
            size_gb: gigabytes(&field.get("sizeGB"), 30..=LARGEST_CACHED_GB),
            kind: kind(&kind_field, &OS_DISK_KINDS, size).to_owned(),
            caching: caching.unwrap_or(Caching::ReadWrite),
            ephemeral,
        };
    }
    if !size.can_hold_os_disk() {
        let advice = "Choose a size with a local disk, such as `Standard_D4ds_v5`.";
        switch.problem(format!("is not available on {size}"), advice);
    }
    if caching.is_some_and(|caching| caching != Caching::ReadOnly) {
        field.get("caching").problem("must be `ReadOnly` for an ephemeral disk", "Remove it.");
    }
    if kind_field.is_set() {
        kind_field.problem("is only for a managed disk", "Remove it, or `ephemeral`.");
    }
    OsDisk {
        size_gb: field.get("sizeGB").number(30..=LARGEST_EPHEMERAL_GB),
        kind: "Standard_LRS".to_owned(),
        caching: Caching::ReadOnly,
        ephemeral,
    }
}

pub fn data_disks(list: &Field, size: &Size) -> Vec<DataDisk> {
    let entries = list.items_up_to(limits::DATA_DISKS, "disks");
    entries.iter().filter_map(|entry| data_disk(entry, size)).collect()
}

fn data_disk(field: &Field, size: &Size) -> Option<DataDisk> {
    let kind = kind(&field.get("type"), &DATA_DISK_KINDS, size);
    let given = caching(&field.get("caching"));
    let size_gb = gigabytes(&field.get("sizeGB").required("Give the disk's size."), 1..=32_767)?;
    let can_cache = size_gb <= LARGEST_CACHED_GB && ![ULTRA, PREMIUM_V2].contains(&kind);
    let caching = given.unwrap_or(if can_cache { Caching::ReadOnly } else { Caching::None });
    if caching != Caching::None && !can_cache {
        let message = "is not available on Ultra, Premium v2 or 4 TiB disks";
        field.get("caching").problem(message, "Use `None`.");
    }
    Some(DataDisk { size_gb, kind: kind.to_owned(), caching })
}

pub fn gigabytes(field: &Field, range: std::ops::RangeInclusive<u32>) -> Option<u32> {
    let size = field.number(range);
    field.needs(size > Some(1023), Ability::LargeDisks, "Use 1023 or less.");
    size
}

pub fn default_kind(size: &Size) -> &'static str {
    if size.takes_premium_disks() { "Premium_LRS" } else { "StandardSSD_LRS" }
}

fn kind(field: &Field, kinds: &[&'static str], size: &Size) -> &'static str {
    let is_newer = |kind: &str| !["Standard_LRS", "Premium_LRS"].contains(&kind);
    let usual = Some(default_kind(size))
        .filter(|kind| !is_newer(kind) || field.cloud().has(Ability::NewerDisks));
    let kind = field.choice(kinds).or(usual).unwrap_or("Standard_LRS");
    field.needs(is_newer(kind), Ability::NewerDisks, "Use one of those two.");
    if !kind.starts_with("Standard") && !size.takes_premium_disks() {
        let advice = "Choose a size with `s` in its name, or `StandardSSD_LRS`.";
        field.problem(format!("is not available on {size}"), advice);
    }
    kind
}

fn caching(field: &Field) -> Option<Caching> {
    let all = [Caching::None, Caching::ReadOnly, Caching::ReadWrite];
    let name = field.choice(&all.map(Caching::as_str))?;
    all.into_iter().find(|caching| caching.as_str() == name)
}

/// What the disks rule out in the rest of the machine.
pub fn check(group: &Field, machine: &Machine) {
    if machine.os_disk.ephemeral && machine.spot.is_some_and(|spot| spot.deallocate) {
        let policy = group.get("spot").get("evictionPolicy");
        policy.problem("cannot be `Deallocate` with an ephemeral OS disk", "Use `Delete`.");
    }
    if machine.os_disk.ephemeral && machine.security.disk_encryption_set.is_some() {
        let set = group.get("security").get("diskEncryptionSet");
        set.problem("cannot encrypt an ephemeral OS disk", "Use a managed OS disk.");
    }
}

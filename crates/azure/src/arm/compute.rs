//! VM sizes, and what a machine says about itself.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::ExposeSecret;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Ability, Api, Arm, ResourceId, present, quoted};
use crate::{BlobAuth, Container, Result, SasPermission, blob_url, download, scrub, wire};

const ULTRA: &str = "UltraSSDAvailable";
const SERIAL_LOG_BYTES: usize = 1 << 20;

/// What one subscription may have in one region.
#[derive(Debug, Default)]
pub struct Offers {
    pub sizes: Vec<Sku>,
    /// The most that an availability set can have.
    pub fault_domains: Option<u64>,
    /// Such as `Premium_ZRS`. Empty if Azure lists none.
    pub disk_kinds: BTreeSet<String>,
}

impl Offers {
    pub fn size(&self, name: &str) -> Option<&Sku> {
        self.sizes.iter().find(|sku| sku.name.eq_ignore_ascii_case(name))
    }
}

/// A VM size, as one subscription may use it in one region.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sku {
    pub name: String,
    /// The name of its quota.
    pub family: String,
    /// Where it is offered and not restricted, in order.
    pub zones: Vec<String>,
    pub restricted_zones: Vec<String>,
    /// The zones in which it can have Ultra disks. Empty if Azure gives no details by zone.
    pub ultra_zones: Vec<String>,
    /// Azure's reason, if the size cannot be used anywhere in the region.
    pub restriction: Option<String>,
    pub capabilities: BTreeMap<String, String>,
}

impl Sku {
    pub fn capability(&self, name: &str) -> Option<&str> {
        let found = self.capabilities.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// Whether a capability such as `PremiumIO` is stated and true.
    pub fn supports(&self, name: &str) -> bool {
        self.capability(name).is_some_and(|value| value.eq_ignore_ascii_case("True"))
    }

    /// Those that count against a quota.
    pub fn cores(&self) -> Option<u32> {
        self.capability("vCPUs")?.parse().ok()
    }

    /// For a machine in that zone, or in none. Azure states this only where it holds.
    pub fn takes_ultra_disks(&self, zone: Option<&String>) -> bool {
        match zone.filter(|_| !self.ultra_zones.is_empty()) {
            Some(zone) => self.ultra_zones.contains(zone),
            None => self.supports(ULTRA),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceView {
    pub statuses: Vec<Status>,
    /// By the extension's name. A script's output is among them.
    pub extensions: BTreeMap<String, Vec<Status>>,
    /// Azure has not heard from the machine's agent.
    pub is_silent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// Such as `ProvisioningState/succeeded`.
    pub code: String,
    pub message: Option<String>,
}

impl InstanceView {
    /// Such as `running` or `deallocated`.
    pub fn power_state(&self) -> Option<&str> {
        self.statuses.iter().find_map(|status| status.code.strip_prefix("PowerState/"))
    }
}

impl Arm {
    pub async fn offers(&self, subscription: &str, region: &str) -> Result<Offers> {
        if !self.cloud.has(Ability::SizeCatalog) {
            let place = ResourceId::subscription(subscription)
                .resource("Microsoft.Compute/locations", region);
            let sizes = self.list(&place.join("vmSizes"), Api::Compute, None).await?;
            return Ok(Offers {
                sizes: sizes.iter().filter_map(read_size).collect(),
                ..Offers::default()
            });
        }
        let skus = ResourceId::subscription(subscription).collection("Microsoft.Compute/skus");
        let filter = format!("location eq {}", quoted(region));
        // As one tree, the list takes ten times the memory of its text.
        let skus: Vec<Box<RawValue>> =
            self.list_with(&skus, Api::Skus, &[("$filter", &filter)]).await?;
        let mut offers = Offers::default();
        for sku in skus {
            let sku: Value = wire::json(sku.get().as_bytes(), "A size")?;
            let is_of = |kind| is(&sku["resourceType"], kind);
            if is_of("virtualMachines") {
                offers.sizes.extend(read_sku(&sku, region));
            } else if is_of("disks") {
                offers.disk_kinds.extend(text(&sku["name"]));
            } else if is_of("availabilitySets") && is(&sku["name"], "Aligned") {
                let most = capabilities(&sku).remove("MaximumPlatformFaultDomainCount");
                offers.fault_domains =
                    offers.fault_domains.or(most.and_then(|most| most.parse().ok()));
            }
        }
        Ok(offers)
    }

    /// `machine` is a VM or an instance of a scale set.
    pub async fn instance_view(&self, machine: &ResourceId) -> Result<Option<InstanceView>> {
        Ok(self.get(&machine.join("instanceView"), Api::Compute).await?.as_ref().map(read_view))
    }

    /// The end of the boot log, without signatures. `None` if the machine or its log is absent.
    pub async fn serial_log(&self, machine: &ResourceId) -> Result<Option<String>> {
        let Some(url) = present(self.serial_log_url(machine).await)?.flatten() else {
            return Ok(None);
        };
        let log = present(download(&url, SERIAL_LOG_BYTES, &self.cloud, &self.seams).await)?;
        // The log is a page blob, padded with zeros.
        Ok(log.map(|log| scrub(String::from_utf8_lossy(&log).trim_end_matches('\0'))))
    }

    /// Without managed diagnostics, the log is in an account of the machine's own group.
    async fn serial_log_url(&self, machine: &ResourceId) -> Result<Option<String>> {
        if self.cloud.has(Ability::ManagedBootDiagnostics) {
            let action = machine.join("retrieveBootDiagnosticsData");
            let links = self.post(&action, Api::Compute, None).await?;
            return Ok(wire::text(&links.body, "/serialConsoleLogBlobUri"));
        }
        let view = self.get(&machine.join("instanceView"), Api::Compute).await?.unwrap_or_default();
        let url = wire::text(&view, "/bootDiagnostics/serialConsoleLogBlobUri").unwrap_or_default();
        let place = || {
            let (host, path) = url.split_once("://")?.1.split_once('/')?;
            Some((host.split('.').next()?, path.split_once('/')?))
        };
        let Some((account, (container, blob))) = place() else { return Ok(None) };
        let group = ResourceId::new(&Vec::from_iter(machine.segments().take(4)).join("/"));
        let key =
            self.storage_key(&group.resource("Microsoft.Storage/storageAccounts", account)).await?;
        let auth = BlobAuth::SharedKey { account: account.to_owned(), key };
        let container =
            Container::new(&blob_url(&self.cloud, account)?, container, auth, &self.seams)?;
        let signed = container.sign(blob, SasPermission::Read, std::time::Duration::from_mins(5));
        Ok(Some(signed.await?.expose_secret().to_owned()))
    }
}

// A region's list has some 50,000 capabilities, which is too many to find by JSON pointers.
fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn is(value: &Value, wanted: &str) -> bool {
    value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(wanted))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn capabilities(of: &Value) -> BTreeMap<String, String> {
    let capability = |found: &Value| Some((text(&found["name"])?, text(&found["value"])?));
    items(&of["capabilities"]).iter().filter_map(capability).collect()
}

/// The older list says only how large a size is.
fn read_size(size: &Value) -> Option<Sku> {
    let numbers = [
        ("vCPUs", size["numberOfCores"].as_f64()),
        ("MemoryGB", size["memoryInMB"].as_f64().map(|megabytes| megabytes / 1024.0)),
        ("MaxDataDiskCount", size["maxDataDiskCount"].as_f64()),
    ];
    let known =
        numbers.into_iter().filter_map(|(name, it)| Some((name.to_owned(), it?.to_string())));
    Some(Sku { name: text(&size["name"])?, capabilities: known.collect(), ..Sku::default() })
}

fn read_sku(sku: &Value, region: &str) -> Option<Sku> {
    let here = items(&sku["locationInfo"]).iter().find(|place| is(&place["location"], region))?;
    let restrictions =
        |kind| items(&sku["restrictions"]).iter().filter(move |it| is(&it["type"], kind));
    let offered = BTreeSet::from_iter(items(&here["zones"]).iter().filter_map(text));
    let barred = restrictions("Zone").flat_map(|zonal| items(&zonal["restrictionInfo"]["zones"]));
    let barred = BTreeSet::from_iter(barred.filter_map(text));
    let restriction = restrictions("Location")
        .next()
        .map(|regional| text(&regional["reasonCode"]).unwrap_or_default());
    let (zones, restricted_zones) =
        offered.into_iter().partition(|zone| restriction.is_none() && !barred.contains(zone));
    let with_ultra = items(&here["zoneDetails"]).iter().filter(|detail| {
        capabilities(detail).get(ULTRA).is_some_and(|value| value.eq_ignore_ascii_case("True"))
    });
    // Azure's replies spell this `Name`, and its specification spells it `name`.
    let ultra_zones = with_ultra.flat_map(|it| items(&it["Name"]).iter().chain(items(&it["name"])));
    Some(Sku {
        name: text(&sku["name"])?,
        family: text(&sku["family"]).unwrap_or_default(),
        zones,
        restricted_zones,
        ultra_zones: Vec::from_iter(BTreeSet::from_iter(ultra_zones.filter_map(text))),
        restriction,
        capabilities: capabilities(sku),
    })
}

pub(super) fn read_view(view: &Value) -> InstanceView {
    let status = |found: &Value| {
        Some(Status {
            code: wire::text(found, "/code")?,
            message: wire::text(found, "/message").map(|text| scrub(&text)),
        })
    };
    let statuses = |of: &Value| {
        wire::items(of, "/statuses")
            .chain(wire::items(of, "/substatuses"))
            .filter_map(status)
            .collect()
    };
    let extension = |found| Some((wire::text(found, "/name")?, statuses(found)));
    InstanceView {
        statuses: statuses(view),
        is_silent: wire::items(view, "/vmAgent/statuses")
            .any(|it| is(&it["code"], "ProvisioningState/Unavailable")),
        extensions: wire::items(view, "/extensions").filter_map(extension).collect(),
    }
}

//! What an install-config's pools need of a size, and how the choice reaches the installer.

use serde_json::{Value, json};
use touchpaper_cluster::Secrets;
use touchpaper_cluster::openshift::{OpenShift, Pool, secret};

use crate::demand::{Group, Machines, MarketplaceImage, Minimum, Zoning, candidates, disk_kind};
use crate::json::Lookup;

// The installer's `controlPlaneReq` and `computeReq`.
const CONTROL_PLANE: Minimum =
    Minimum { of: "OpenShift's control plane", cores: 4.0, memory_gb: 16.0 };
const WORKER: Minimum = Minimum { of: "an OpenShift worker", cores: 2.0, memory_gb: 8.0 };

pub(super) fn submitted_config(submitted: &Secrets) -> Value {
    let text = submitted.get(secret::INSTALL_CONFIG).unwrap_or_default();
    serde_saphyr::from_str(text).unwrap_or_default()
}

pub(crate) fn groups(config: &OpenShift, submitted: &Secrets) -> Vec<Group> {
    // On a stamp, which the user's image gives away, the installer's own sizes stand.
    if config.has_bundle || config.os_image.is_some() {
        return Vec::new();
    }
    let install_config = submitted_config(submitted);
    // The installer gives a pool that names no architecture that of its release.
    let is_arm_release = config.release.as_ref().is_some_and(|it| it.ends_with("-aarch64"));
    let group = |(index, pool): (usize, &Pool)| {
        let mut machines = pool_machines(index, pool, &install_config);
        let (cores, minimum) = if index == 0 { (8, CONTROL_PLANE) } else { (4, WORKER) };
        // The bootstrap machine is a copy of a master.
        machines.count += u64::from(index == 0);
        Group {
            size_is_open: pool.size.is_none(),
            candidates: candidates(cores, pool.arm64 || is_arm_release, machines.image.is_none()),
            zoning: Zoning::Always,
            minimum: Some(minimum),
            needs_scsi: false,
            size_is_rendered: true,
            machines,
        }
    };
    config.pools.iter().enumerate().map(group).collect()
}

/// The pool's own, or else the default of all pools. Pool 0 is the control plane.
pub(super) fn setting<'a>(index: usize, install_config: &'a Value, pointer: &str) -> &'a Value {
    let own = match index.checked_sub(1) {
        None => install_config.at("/controlPlane/platform/azure"),
        Some(index) => install_config.at("/compute").at(&format!("/{index}/platform/azure")),
    };
    match own.at(pointer) {
        own if own.is_null() || own == "" => {
            install_config.at("/platform/azure/defaultMachinePlatform").at(pointer)
        }
        own => own,
    }
}

/// The caller adds the step and the subnet.
pub(super) fn pool_machines(index: usize, pool: &Pool, install_config: &Value) -> Machines {
    let setting = |pointer| setting(index, install_config, pointer);
    let os_disk = setting("/osDisk/diskType").filled("").unwrap_or("Premium_LRS").to_owned();
    let data_disks = setting("/dataDisks").items("");
    let disk_kinds = Vec::from_iter(data_disks.iter().filter_map(disk_kind).chain([os_disk]));
    Machines {
        name: pool.name.clone(),
        count: pool.replicas.into(),
        size: pool.size.clone().unwrap_or_default(),
        zones: pool.zones.clone(),
        availability_set: true,
        image: MarketplaceImage::read(setting("/osImage"), pool.purchase_plan.is_some()),
        ultra_disks: setting("/ultraSSDCapability") == "Enabled"
            || disk_kinds.iter().any(|kind| kind == "UltraSSD_LRS"),
        disk_kinds: disk_kinds.into_iter().collect(),
        data_disks: data_disks.len() as u64,
        accelerated_networking: setting("/vmNetworkingType") == "Accelerated",
        encryption_at_host: setting("/encryptionAtHost").is_true(""),
        security_type: setting("/settings/securityType").text("").to_owned(),
        addresses_each: 1,
        ..Machines::default()
    }
}

pub(crate) fn confidential_sets(config: &OpenShift, submitted: &Secrets) -> Vec<String> {
    let install_config = submitted_config(submitted);
    let pools = install_config.items("/compute").iter().chain([install_config.at("/controlPlane")]);
    let options = pools.map(|pool| pool.at("/platform/azure"));
    let options = options.chain([install_config.at("/platform/azure/defaultMachinePlatform")]);
    let id = |options: &Value| {
        let set = options.at("/osDisk/securityProfile/diskEncryptionSet");
        let (group, name) = (set.filled("/resourceGroup")?, set.filled("/name")?);
        let end = format!("/{group}/providers/Microsoft.Compute/diskEncryptionSets/{name}")
            .to_lowercase();
        config.existing_resources.iter().find(|id| id.to_lowercase().ends_with(&end)).cloned()
    };
    options.filter_map(id).collect()
}

/// The install-config to give to the installer: the submitted one, with each pool's size and zones
/// written in. Left to itself, the installer takes a closed series, and zones that are restricted.
pub fn install_config(config: &OpenShift, submitted: &Secrets) -> Option<String> {
    let text = submitted.get(secret::INSTALL_CONFIG)?;
    let original = submitted_config(submitted);
    let mut written = original.clone();
    for (index, pool) in config.pools.iter().enumerate() {
        let Some(size) = &pool.size else { continue };
        let entry = match index.checked_sub(1) {
            None => member(&mut written, "controlPlane"),
            Some(index) => item(member(&mut written, "compute"), index),
        };
        if member(entry, "name").is_null() {
            entry["name"] = json!(pool.name);
        }
        let azure = member(member(entry, "platform"), "azure");
        *member(azure, "type") = json!(size);
        if !pool.zones.is_empty() {
            azure["zones"] = json!(pool.zones);
        }
    }
    // JSON is YAML, and every reader takes its strings for strings.
    Some(if written == original { text.to_owned() } else { format!("{written:#}\n") })
}

/// Makes `value` a mapping if it is none.
fn member<'a>(value: &'a mut Value, key: &str) -> &'a mut Value {
    if !value.is_object() {
        *value = json!({});
    }
    &mut value[key]
}

/// Makes `value` a list that is long enough.
fn item(value: &mut Value, index: usize) -> &mut Value {
    let mut items = value.as_array().cloned().unwrap_or_default();
    items.resize(items.len().max(index + 1), Value::Null);
    *value = items.into();
    &mut value[index]
}

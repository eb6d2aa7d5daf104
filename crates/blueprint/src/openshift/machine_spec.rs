//! The `AzureMachineProviderSpec` of a Machine or MachineSet, in terms of the shared model.

use serde_json::Value;
use touchpaper_cluster::Failure;

use super::bundle::damaged;
use crate::arm::kind;
use crate::infrastructure::*;
use crate::json::Lookup;

/// The fields that we build, or that only Machine API reads. `*` stands for a list's index, and
/// an entry covers what lies below it.
const UNDERSTOOD: &[&str] = &[
    "acceleratedNetworking",
    "apiVersion",
    "availabilitySet",
    "credentialsSecret",
    "dataDisks.*.cachingType",
    "dataDisks.*.deletionPolicy",
    "dataDisks.*.diskSizeGB",
    "dataDisks.*.lun",
    "dataDisks.*.managedDisk.diskEncryptionSet.id",
    "dataDisks.*.managedDisk.storageAccountType",
    "dataDisks.*.nameSuffix",
    "diagnostics.boot.customerManaged.storageAccountURI",
    "diagnostics.boot.storageAccountType",
    "image.offer",
    "image.publisher",
    "image.resourceID",
    "image.sku",
    "image.type",
    "image.version",
    "internalLoadBalancer",
    "kind",
    "location",
    "managedIdentity",
    "metadata",
    "networkResourceGroup",
    "osDisk.cachingType",
    "osDisk.diskSizeGB",
    "osDisk.managedDisk.diskEncryptionSet.id",
    "osDisk.managedDisk.securityProfile.diskEncryptionSet.id",
    "osDisk.managedDisk.securityProfile.securityEncryptionType",
    "osDisk.managedDisk.storageAccountType",
    "osDisk.osType",
    "publicLoadBalancer",
    "resourceGroup",
    "securityProfile.encryptionAtHost",
    "securityProfile.settings.confidentialVM.uefiSettings",
    "securityProfile.settings.securityType",
    "securityProfile.settings.trustedLaunch.uefiSettings",
    "subnet",
    "tags",
    "ultraSSDCapability",
    "userDataSecret",
    "vmSize",
    "vnet",
    "zone",
];

pub(super) struct MachineSpec {
    pub name: String,
    pub fields: Value,
}

impl MachineSpec {
    /// `pointer` leads to the manifest's Machine `spec`.
    pub fn new(manifest: &Value, pointer: &str) -> Result<Self, Failure> {
        let name = manifest.text("/metadata/name").to_owned();
        let fields = manifest.at(pointer).at("/providerSpec/value").clone();
        let has = |pointer| fields.filled(pointer).is_some();
        let has_image = has("/image/resourceID") || has("/image/sku");
        if name.is_empty() || !has("/vmSize") || !has("/subnet") || !has_image {
            return Err(damaged(&format!("Machine manifest `{name}`")));
        }
        Ok(Self { name, fields })
    }

    /// The fields that are set and that [`Self::machine`] would leave out.
    pub fn not_understood(&self) -> Vec<String> {
        let mut found = Vec::new();
        find_unknown("", &self.fields, &mut found);
        let settings = "securityProfile.settings.securityType";
        if self.fields.filled("/securityProfile/settings/securityType").is_some()
            && self.security().is_none()
        {
            found.push(settings.to_owned());
        }
        found
    }

    pub fn zone(&self) -> Option<String> {
        self.fields.filled("/zone").map(str::to_owned)
    }

    /// Such a machine cannot be in an availability set.
    pub fn has_ultra_ssd(&self) -> bool {
        let mut disks = self.fields.items("/dataDisks").iter();
        let has_disk = disks.any(|it| it.text("/managedDisk/storageAccountType") == "UltraSSD_LRS");
        self.fields.filled("/ultraSSDCapability").map_or(has_disk, |it| it == "Enabled")
    }

    /// Machine API takes an image's id without its subscription.
    pub fn image_id(&self, subscription: &str) -> Option<String> {
        let id = self.fields.filled("/image/resourceID")?;
        let whole = id.to_lowercase().starts_with("/subscriptions/");
        Some(if whole { id.to_owned() } else { format!("/subscriptions/{subscription}{id}") })
    }

    /// A bare name stands for an identity in the cluster's group.
    pub fn identity_id(&self, site: &Site) -> Option<String> {
        let name = self.fields.filled("/managedIdentity")?;
        Some(match name.contains('/') {
            true => format!("/{}", name.trim_start_matches("azure://").trim_start_matches('/')),
            false => site.id(kind::IDENTITY, name),
        })
    }

    pub fn log_account_url(&self) -> Option<&str> {
        self.fields.filled("/diagnostics/boot/customerManaged/storageAccountURI")
    }

    pub fn encryption_set_ids(&self) -> impl Iterator<Item = String> {
        let disks = self.fields.items("/dataDisks").iter().chain([self.fields.at("/osDisk")]);
        disks
            .flat_map(|disk| [disk.at("/managedDisk"), disk.at("/managedDisk/securityProfile")])
            .filter_map(encryption_set_id)
    }

    pub fn security(&self) -> Option<Security> {
        let settings = self.fields.at("/securityProfile/settings");
        let (confidential, uefi) = match settings.text("/securityType") {
            "TrustedLaunch" => (false, settings.at("/trustedLaunch/uefiSettings")),
            "ConfidentialVM" => (true, settings.at("/confidentialVM/uefiSettings")),
            _ => return None,
        };
        Some(Security {
            confidential,
            secure_boot: uefi.text("/secureBoot") == "Enabled",
            virtual_tpm: uefi.text("/virtualizedTrustedPlatformModule") == "Enabled",
        })
    }

    /// The machine as specified, in no load balancer's pool yet.
    pub fn machine(
        &self,
        site: &Site,
        network_id: &str,
        admin: Admin,
        custom_data: &str,
    ) -> Machine {
        let fields = &self.fields;
        let data_disks: Vec<_> = fields.items("/dataDisks").iter().map(data_disk).collect();
        Machine {
            name: self.name.clone(),
            size: fields.text("/vmSize").to_owned(),
            zone: self.zone(),
            image: self.image(&site.subscription),
            os_disk: os_disk(fields.at("/osDisk")),
            data_disks,
            ultra_ssd: self.has_ultra_ssd(),
            encryption_at_host: fields.is_true("/securityProfile/encryptionAtHost"),
            security: self.security(),
            identities: Identities {
                system_assigned: false,
                user_assigned_ids: self.identity_id(site).into_iter().collect(),
            },
            boot_diagnostics: match self.log_account_url() {
                Some(url) => BootDiagnostics::Account { blob_url: url.to_owned() },
                None => BootDiagnostics::Managed,
            },
            interface: Interface {
                subnet_id: format!("{network_id}/subnets/{}", fields.text("/subnet")),
                accelerated: fields.is_true("/acceleratedNetworking"),
                ..Interface::default()
            },
            admin,
            custom_data: custom_data.to_owned(),
            extras: Extras::default(),
        }
    }

    fn image(&self, subscription: &str) -> Image {
        let text = |pointer| self.fields.at("/image").text(pointer).to_owned();
        self.image_id(subscription).map(Image::Id).unwrap_or_else(|| Image::Marketplace {
            publisher: text("/publisher"),
            offer: text("/offer"),
            sku: text("/sku"),
            version: text("/version"),
            plan: text("/type") == "MarketplaceWithPlan",
        })
    }
}

fn encryption_set_id(holder: &Value) -> Option<String> {
    holder.filled("/diskEncryptionSet/id").map(str::to_owned)
}

fn disk(spec: &Value, default_caching: &str) -> Disk {
    Disk {
        size_gb: spec.number("/diskSizeGB").filter(|size| *size > 0),
        storage_type: spec
            .filled("/managedDisk/storageAccountType")
            .unwrap_or("Premium_LRS")
            .into(),
        caching: spec.filled("/cachingType").unwrap_or(default_caching).to_owned(),
        encryption_set_id: encryption_set_id(spec.at("/managedDisk")),
    }
}

fn os_disk(spec: &Value) -> OsDisk {
    let security = spec.at("/managedDisk/securityProfile");
    let confidential = security.filled("/securityEncryptionType").map(|kind| ConfidentialDisk {
        encryption_type: kind.to_owned(),
        encryption_set_id: encryption_set_id(security),
    });
    OsDisk { disk: disk(spec, "ReadWrite"), confidential, ephemeral: false }
}

fn data_disk(spec: &Value) -> DataDisk {
    DataDisk {
        name_suffix: spec.text("/nameSuffix").to_owned(),
        lun: spec.number("/lun").unwrap_or(0),
        disk: disk(spec, "None"),
        keep: spec.text("/deletionPolicy") == "Detach",
    }
}

fn find_unknown(path: &str, value: &Value, found: &mut Vec<String>) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        _ if UNDERSTOOD.contains(&path) => {}
        Value::Null | Value::Bool(false) => {}
        Value::String(text) if text.is_empty() => {}
        // Its mere presence asks for a Spot machine.
        Value::Object(_) if path == "spotVMOptions" => found.push(path.to_owned()),
        Value::Object(map) => map.iter().for_each(|(key, it)| find_unknown(&below(key), it, found)),
        Value::Array(items) => items.iter().for_each(|it| find_unknown(&below("*"), it, found)),
        _ => found.push(path.trim_end_matches(".*").to_owned()),
    }
}

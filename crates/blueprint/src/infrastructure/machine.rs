//! A virtual machine. Its profiles also serve as the model of a scale set.

use touchpaper_cluster::{Ability, Failure};

use super::*;
use crate::arm::{ResourceRef, Template, Value, kind, object};

/// Has no `Debug`: the login and the custom data are secret.
#[derive(Clone)]
pub struct Machine {
    /// Also its host name.
    pub name: String,
    pub size: String,
    pub zone: Option<String>,
    pub image: Image,
    pub os_disk: OsDisk,
    pub data_disks: Vec<DataDisk>,
    pub ultra_ssd: bool,
    pub encryption_at_host: bool,
    pub security: Option<Security>,
    pub identities: Identities,
    pub boot_diagnostics: BootDiagnostics,
    pub interface: Interface,
    pub admin: Admin,
    /// None is sent when empty.
    pub custom_data: String,
    pub extras: Extras,
}

/// What a plain Linux machine has none of.
#[derive(Clone, Default)]
pub struct Extras {
    pub windows: Option<Windows>,
    pub spot: Option<Spot>,
    /// Its id.
    pub availability_set: Option<Value>,
    pub placement_group_id: Option<String>,
    pub certificates: Vec<VaultCertificates>,
    /// Run in this order.
    pub extensions: Vec<Extension>,
}

#[derive(Clone, Copy, Debug)]
pub struct Security {
    /// A confidential VM; otherwise trusted launch.
    pub confidential: bool,
    pub secure_boot: bool,
    pub virtual_tpm: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BootDiagnostics {
    Off,
    Managed,
    Account { blob_url: String },
}

impl Machine {
    /// The VM, its OS disk and its interface, in the order that they can be deleted.
    pub fn ids(site: &Site, name: &str) -> [String; 3] {
        [
            site.id(kind::VIRTUAL_MACHINE, name),
            site.id(kind::DISK, &disks::os_disk_name(name)),
            site.id(kind::NETWORK_INTERFACE, &interface::interface_name(name)),
        ]
    }

    pub fn replica_name(name: &str, index: u32) -> String {
        format!("{name}-{index}")
    }

    /// One of several alike, which take the zones in turn.
    pub fn replica(&self, index: u32, zones: &[String]) -> Self {
        let mut replica = self.clone();
        replica.name = Self::replica_name(&self.name, index);
        replica.zone = zones.iter().cycle().nth(index as usize).cloned();
        if let Some(ip) = &mut replica.interface.public_ip {
            *ip = PublicIp::of(&replica.name);
        }
        replica
    }

    pub fn add_to(&self, template: &mut Template, site: &Site) -> Result<ResourceRef, Failure> {
        let goes_along = site.has(Ability::DeleteOption);
        let profile = self.profile(Form::Single, goes_along)?;
        let interface = object! {
            "id": &self.interface.add_to(template, site, &self.name),
            "properties": object! { "primary": true, "deleteOption": goes_along.then_some("Delete") },
        };
        let properties = object! {
            "hardwareProfile": object! { "vmSize": &self.size },
            "networkProfile": object! { "networkInterfaces": [interface] },
            "availabilitySet": self.extras.availability_set.clone().map(Value::link),
        };
        let machine = template.add(
            site.resource(kind::VIRTUAL_MACHINE, &self.name)
                .with("zones", self.zone.as_ref().map(|zone| [zone]))
                .with("identity", self.identities.value())
                .with("plan", self.image.plan())
                .with("properties", properties.and(profile).and(self.hosting())),
        );
        let mut last = machine.clone();
        for extension in &self.extras.extensions {
            last = extension.add_to(template, site, &self.name, Some(&last));
        }
        Ok(machine)
    }

    /// The properties that a VM has in common with a scale set's `virtualMachineProfile`.
    pub(super) fn profile(&self, form: Form, has_delete_option: bool) -> Result<Value, Failure> {
        let Extras { windows, spot, .. } = &self.extras;
        let billing =
            |spot: Spot| object! { "maxPrice": spot.max_price.map_or((-1).into(), Value::from) };
        Ok(object! {
            "storageProfile": self.storage_profile(form, has_delete_option),
            "osProfile": self.os_profile(form)?,
            "securityProfile": self.security_profile(),
            "diagnosticsProfile": object! { "bootDiagnostics": self.boot_diagnostics.value() },
            "licenseType": windows.filter(|it| it.hybrid_benefit).map(|_| "Windows_Server"),
            "priority": spot.map(|_| "Spot"),
            "evictionPolicy": spot.map(|it| if it.deallocate { "Deallocate" } else { "Delete" }),
            "billingProfile": spot.map(billing),
        })
    }

    /// The properties that a VM has in common with a scale set itself.
    pub(super) fn hosting(&self) -> Value {
        object! {
            "additionalCapabilities": self.ultra_ssd.then(|| object! { "ultraSSDEnabled": true }),
            "proximityPlacementGroup": self.extras.placement_group_id.as_ref().map(Value::link),
        }
    }

    fn security_profile(&self) -> Option<Value> {
        let kind = |it: Security| if it.confidential { "ConfidentialVM" } else { "TrustedLaunch" };
        let uefi = |it: Security| object! { "secureBootEnabled": it.secure_boot, "vTpmEnabled": it.virtual_tpm };
        (self.encryption_at_host || self.security.is_some()).then(|| {
            object! {
                "encryptionAtHost": self.encryption_at_host.then_some(true),
                "securityType": self.security.map(kind),
                "uefiSettings": self.security.map(uefi),
            }
        })
    }
}

/// Whether a [`Machine`] is written as one VM, or as the model of a scale set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Single,
    Model,
}

impl BootDiagnostics {
    fn value(&self) -> Value {
        match self {
            Self::Off => object! { "enabled": false },
            Self::Managed => object! { "enabled": true },
            Self::Account { blob_url } => object! { "enabled": true, "storageUri": blob_url },
        }
    }
}

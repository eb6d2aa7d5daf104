//! A machine's image and disks.

use super::Machine;
use super::machine::Form;
use crate::arm::{Value, object};

#[derive(Clone, Debug, PartialEq)]
pub enum Image {
    Marketplace {
        publisher: String,
        offer: String,
        sku: String,
        version: String,
        plan: bool,
    },
    /// A managed image, or a gallery's definition or version.
    Id(String),
    CommunityGallery(String),
    SharedGallery(String),
}

/// What OS and data disks have in common. Names of types are Azure's.
#[derive(Clone, Debug)]
pub struct Disk {
    /// The image's own size when absent.
    pub size_gb: Option<u32>,
    pub storage_type: String,
    pub caching: String,
    pub encryption_set_id: Option<String>,
}

#[derive(Clone, Debug)]
pub struct OsDisk {
    pub disk: Disk,
    pub confidential: Option<ConfidentialDisk>,
    /// Kept on the host, and so of no storage type.
    pub ephemeral: bool,
}

#[derive(Clone, Debug)]
pub struct ConfidentialDisk {
    /// `VMGuestStateOnly` or `DiskWithVMGuestState`.
    pub encryption_type: String,
    pub encryption_set_id: Option<String>,
}

#[derive(Clone, Debug)]
pub struct DataDisk {
    pub name_suffix: String,
    pub lun: u32,
    pub disk: Disk,
    /// Outlives a single machine. A scale set's disks never do.
    pub keep: bool,
}

// OpenShift's Machine API finds the disk by this name.
pub(super) fn os_disk_name(machine: &str) -> String {
    format!("{machine}_OSDisk")
}

impl Machine {
    pub(super) fn storage_profile(&self, form: Form, has_delete_option: bool) -> Value {
        let single = form == Form::Single;
        let OsDisk { disk, confidential, ephemeral } = &self.os_disk;
        let managed = match (ephemeral, confidential) {
            (false, _) => Some(disk.managed(confidential.as_ref())),
            (true, disk) => disk.as_ref().map(|it| object! { "securityProfile": it.value() }),
        };
        let os_disk = object! {
            "name": single.then(|| os_disk_name(&self.name)),
            "osType": if self.extras.windows.is_some() { "Windows" } else { "Linux" },
            "createOption": "FromImage",
            "deleteOption": has_delete_option.then_some("Delete"),
            "caching": if *ephemeral { "ReadOnly" } else { &disk.caching },
            "diskSizeGB": disk.size_gb,
            "diffDiskSettings": ephemeral.then(|| object! { "option": "Local" }),
            "managedDisk": managed,
        };
        let data_disks = self.data_disks.iter().map(|data| {
            object! {
                "name": single.then(|| format!("{}_{}", self.name, data.name_suffix)),
                "lun": data.lun,
                "createOption": "Empty",
                "deleteOption": has_delete_option.then_some(if data.keep { "Detach" } else { "Delete" }),
                "caching": &data.disk.caching,
                "diskSizeGB": data.disk.size_gb,
                "managedDisk": data.disk.managed(None),
            }
        });
        object! {
            "imageReference": self.image.reference(),
            "osDisk": os_disk,
            "dataDisks": Value::list(data_disks),
        }
    }
}

impl Image {
    /// The latest version of a marketplace image that has no purchase plan.
    pub fn latest(publisher: &str, offer: &str, sku: &str) -> Self {
        let [publisher, offer, sku, version] = [publisher, offer, sku, "latest"].map(str::to_owned);
        Self::Marketplace { publisher, offer, sku, version, plan: false }
    }

    fn reference(&self) -> Value {
        match self {
            Self::Marketplace { publisher, offer, sku, version, .. } => {
                object! { "publisher": publisher, "offer": offer, "sku": sku, "version": version }
            }
            Self::Id(id) => Value::link(id),
            Self::CommunityGallery(id) => object! { "communityGalleryImageId": id },
            Self::SharedGallery(id) => object! { "sharedGalleryImageId": id },
        }
    }

    pub(super) fn plan(&self) -> Option<Value> {
        let Self::Marketplace { publisher, offer, sku, plan: true, .. } = self else { return None };
        Some(object! { "publisher": publisher, "product": offer, "name": sku })
    }
}

impl Disk {
    fn managed(&self, confidential: Option<&ConfidentialDisk>) -> Value {
        object! {
            "storageAccountType": &self.storage_type,
            "diskEncryptionSet": self.encryption_set_id.as_ref().map(Value::link),
            "securityProfile": confidential.map(ConfidentialDisk::value),
        }
    }
}

impl ConfidentialDisk {
    fn value(&self) -> Value {
        object! {
            "securityEncryptionType": &self.encryption_type,
            "diskEncryptionSet": self.encryption_set_id.as_ref().map(Value::link),
        }
    }
}

//! The keys that describe a group's machines, and whether Azure takes them together.

use std::collections::BTreeSet;

use super::{Found, Image, Launch, Machine, Security, Spot, additions, disks, image};
use crate::Ability;
use crate::input::Field;
use crate::values::resource_id::{ENCRYPTION_SET, IDENTITY, PLACEMENT_GROUP};
use crate::values::size::Size;
use crate::values::{names, tags};

/// What a distribution knows about a group of machines.
pub struct Defaults<'a> {
    /// Stands until preflight has chosen one.
    pub size: &'a str,
    /// Of a series that every cloud has.
    pub older_size: &'a str,
    /// The group in the stored cluster, which keeps what preflight chose for it.
    pub installed: Option<&'a Machine>,
    /// Sets this group's secrets apart from those of other groups.
    pub secret_prefix: &'a str,
    pub windows: bool,
}

pub fn read_machine(group: &Field, defaults: &Defaults, found: &mut Found) -> Machine {
    let given = read_size(&group.get("size"));
    let cloud = group.cloud();
    // Without a catalogue preflight has nothing to choose by.
    let can_choose = cloud.has(Ability::SizeCatalog);
    let size_is_open =
        can_choose && given.is_none() && defaults.installed.is_none_or(|it| it.size_is_open);
    let usual = if can_choose { defaults.size } else { defaults.older_size };
    let default = defaults.installed.map_or(usual, |it| &it.size);
    let Some(size) = given.or_else(|| Size::parse(default).ok()) else {
        return Machine::default();
    };
    let data_disks = disks::data_disks(&group.get("dataDisks"), &size);
    let has_ultra_disk = data_disks.iter().any(|disk| disk.kind == disks::ULTRA);
    let mut machine = Machine {
        size: size.to_string(),
        size_is_open,
        arm64: size.is_arm64(),
        gpu: size.has_gpu(),
        sgx: size.has_sgx(),
        generation1_only: size.is_generation1_only() || !cloud.has(Ability::Generation2),
        zones: read_zones(&group.get("zones")),
        image: image::read(&group.get("image"), found),
        os_disk: disks::os_disk(&group.get("osDisk"), &size),
        data_disks,
        ultra_ssd: group.get("ultraSSD").is_on() || has_ultra_disk,
        accelerated_networking: group.get("acceleratedNetworking").is_on(),
        public_ip: group.get("publicIP").is_on(),
        security: security(&group.get("security"), found),
        spot: spot(&group.get("spot")),
        identities: found.ids(&group.get("identities"), IDENTITY),
        proximity_placement_group: found.id(&group.get("proximityPlacementGroup"), PLACEMENT_GROUP),
        boot_diagnostics: group
            .get("bootDiagnostics")
            .flag()
            .unwrap_or(cloud.has(Ability::ManagedBootDiagnostics)),
        tags: own_tags(&group.get("tags"), found),
        extensions: additions::extensions(&group.get("extensions"), defaults, found),
        vault_certificates: additions::certificates(
            &group.get("vaultCertificates"),
            defaults,
            found,
        ),
    };
    if machine.zones.is_empty() && machine.has_zonal_disks() {
        machine.zones = defaults.installed.map(|it| it.zones.clone()).unwrap_or_default();
    }
    check_placement(group, &machine, &size);
    check_security(group, &machine, &size);
    disks::check(group, &machine);
    check_abilities(group, &machine);
    machine
}

pub fn read_size(field: &Field) -> Option<Size> {
    field.parse(Size::parse).inspect(|size| field.rewrite(size.to_string()))
}

pub fn read_zones(field: &Field) -> Vec<String> {
    let zones = field.words(names::zone);
    if BTreeSet::from_iter(&zones).len() < zones.len() {
        field.problem("lists a zone twice", "List each zone once.");
    }
    zones
}

fn own_tags(field: &Field, found: &Found) -> tags::Tags {
    let mut all = found.cluster_tags.clone();
    tags::read(field, &mut all, |_, _| Ok(()));
    all.retain(|key, _| !found.cluster_tags.contains_key(key));
    all
}

/// `spot: true`, or a mapping.
/// In dollars an hour: a quarter of the least that the Retail Prices API has been seen to list.
const LEAST_SPOT_PRICE: f64 = 0.0005;

fn spot(field: &Field) -> Option<Spot> {
    if !field.is_mapping() {
        return field.is_on().then_some(Spot { deallocate: false, max_price: None });
    }
    let price = field.get("maxPrice");
    let max_price = price.decimal(-1.0..=1000.0).filter(|price| *price != -1.0);
    if max_price.is_some_and(|price| price <= 0.0) {
        price.problem("must be above 0", "Give dollars an hour, or -1 for the regular price.");
    } else if max_price.is_some_and(|price| price < LEAST_SPOT_PRICE) {
        let advice = "Give dollars an hour, such as 0.05, or -1 for the regular price.";
        price.problem_if_new("is below the Spot price of every size", advice);
    }
    let policy = field.get("evictionPolicy").choice(&["Delete", "Deallocate"]);
    Some(Spot { deallocate: policy == Some("Deallocate"), max_price })
}

fn security(field: &Field, found: &mut Found) -> Security {
    let [secure_boot, tpm, encrypt, set] =
        ["secureBoot", "tpm", "encryptOSDisk", "confidentialDiskEncryptionSet"]
            .map(|key| field.get(key));
    let only_for = |fields: &[&Field], types: &str| {
        for field in fields.iter().filter(|field| field.is_set()) {
            field.problem(format!("is only for `type: {types}`"), "Set that, or remove this.");
        }
    };
    let launch = match field.get("type").choice(&["standard", "trustedLaunch", "confidential"]) {
        Some("trustedLaunch") => {
            only_for(&[&encrypt, &set], "confidential");
            Launch::Trusted {
                secure_boot: secure_boot.flag().unwrap_or(true),
                tpm: tpm.flag().unwrap_or(true),
            }
        }
        Some("confidential") => {
            if tpm.flag() == Some(false) {
                tpm.problem("must be on for confidential machines", "Remove it.");
            }
            Launch::Confidential {
                secure_boot: secure_boot.flag().unwrap_or(true),
                encrypt_os_disk: encrypt.is_on(),
                disk_encryption_set: found.id(&set, ENCRYPTION_SET),
            }
        }
        _ => {
            only_for(&[&secure_boot, &tpm], "trustedLaunch");
            only_for(&[&encrypt, &set], "confidential");
            Launch::Standard
        }
    };
    Security {
        launch,
        encryption_at_host: field.get("encryptionAtHost").is_on(),
        disk_encryption_set: found.id(&field.get("diskEncryptionSet"), ENCRYPTION_SET),
    }
}

fn check_abilities(group: &Field, machine: &Machine) {
    use Ability::{
        AcceleratedNetworking, DiskEncryption, Galleries, Generation2, ManagedBootDiagnostics,
        ManagedIdentities, NewerDisks, PlacementGroups, PurchasePlans, Zones,
    };
    let (security, image) = (&machine.security, machine.image.as_ref());
    let is_encrypted = security.encryption_at_host || security.disk_encryption_set.is_some();
    let is_in_gallery =
        !matches!(image, None | Some(Image::Marketplace { .. } | Image::Managed { .. }));
    for (key, is_used, ability) in [
        ("zones", !machine.zones.is_empty(), Zones),
        ("image", is_in_gallery, Galleries),
        ("image", matches!(image, Some(Image::Marketplace { plan: true, .. })), PurchasePlans),
        ("ultraSSD", group.get("ultraSSD").is_on(), NewerDisks),
        ("acceleratedNetworking", machine.accelerated_networking, AcceleratedNetworking),
        ("security", security.launch != Launch::Standard, Generation2),
        ("security", is_encrypted, DiskEncryption),
        ("size", machine.arm64, Generation2),
        ("spot", machine.spot.is_some(), Ability::Spot),
        ("identities", !machine.identities.is_empty(), ManagedIdentities),
        ("proximityPlacementGroup", machine.proximity_placement_group.is_some(), PlacementGroups),
        ("bootDiagnostics", machine.boot_diagnostics, ManagedBootDiagnostics),
    ] {
        group.get(key).needs(is_used, ability, "Remove it.");
    }
}

fn check_placement(group: &Field, machine: &Machine, size: &Size) {
    if machine.spot.is_some() && !size.can_be_spot() {
        group.get("size").problem(format!("{size} cannot be Spot"), "Choose another series.");
    }
    if machine.accelerated_networking && !size.can_accelerate_networking() {
        let field = group.get("acceleratedNetworking");
        field.problem(format!("is not available on {size}"), "Turn it off, or change the size.");
    }
    if machine.proximity_placement_group.is_some() && machine.zones.len() > 1 {
        let field = group.get("proximityPlacementGroup");
        field.problem("cannot span several zones", "Keep one zone, or remove this.");
    }
}

fn check_security(group: &Field, machine: &Machine, size: &Size) {
    let (field, size_field) = (group.get("security"), group.get("size"));
    let launch = &machine.security.launch;
    let confidential = matches!(launch, Launch::Confidential { .. });
    if confidential && !size.is_confidential() {
        let advice = "Choose a SEV-SNP or TDX size, such as `Standard_DC4ads_v5`.";
        size_field.problem("must be a confidential size", advice);
    } else if size.is_confidential() && !confidential {
        let advice = "Set `security.type` to `confidential`, or choose another size.";
        size_field.problem("is only for confidential machines", advice);
    } else if *launch != Launch::Standard && machine.generation1_only {
        let advice = "Choose a generation 2 size, such as `Standard_D4s_v5`.";
        size_field.problem(format!("{size} cannot have trusted launch"), advice);
    }
    if *launch != Launch::Standard && matches!(machine.image, Some(Image::Managed { .. })) {
        let message = "is a managed image, which trusted and confidential machines cannot boot";
        group.get("image").problem(message, "Publish it in a compute gallery.");
    }
    let Launch::Confidential { secure_boot, encrypt_os_disk, disk_encryption_set } = launch else {
        return;
    };
    if *encrypt_os_disk && !secure_boot {
        field.get("secureBoot").problem("must be on with `encryptOSDisk`", "Remove it.");
    }
    if *encrypt_os_disk && machine.security.encryption_at_host {
        let at_host = field.get("encryptionAtHost");
        at_host.problem("cannot be used with `encryptOSDisk`", "Turn one of them off.");
    }
    if disk_encryption_set.is_some() && !encrypt_os_disk {
        let set = field.get("confidentialDiskEncryptionSet");
        set.problem("is only for `encryptOSDisk: true`", "Set that, or use `diskEncryptionSet`.");
    }
}

//! Finds the image that a machine names, and checks that the machine can boot it.

use serde::Deserialize;
use serde_json::Value;

use super::profile::Profile;
use super::{gallery, invalid};
use crate::arm::providers::catalogue::marketplace::{self, Image};
use crate::arm::providers::catalogue::sizes::Feature;
use crate::arm::providers::rules::ensure;
use crate::arm::providers::{catalogue, terms};
use crate::arm::{Cloud, Fault, Resource, Write, access, id, stamp};
use crate::wire::Json;
use crate::world::World;

impl World {
    /// Where a machine's disk came from: a VHD's URL, `publisher:offer:sku:version`, or an image's id.
    pub fn boot_image(&self, machine: &Resource) -> Option<String> {
        machine.notes["image"]["origin"].as_str().map(str::to_owned)
    }
}

/// The image that a machine, a model or a gallery version was noted to have.
pub fn noted(notes: &Value) -> Option<Image> {
    Image::deserialize(&notes["image"]).ok()
}

pub fn resolve(world: &World, write: &Write, reference: &Value) -> Result<Image, Fault> {
    let platform = ["/publisher", "/offer", "/sku", "/version"].map(|field| reference.text(field));
    match (reference.text("/id"), reference.text("/communityGalleryImageId"), platform) {
        ("", "", [publisher, offer, sku, version]) if !platform.contains(&"") => {
            let found = match world.stamp_of(&write.region) {
                Some(_) => stamp::marketplace::find(world, platform),
                None => marketplace::find(publisher, offer, sku, version),
            };
            found.ok_or_else(|| {
                let message = format!(
                    "The platform image '{}' is not available. Verify that all fields in the storage profile are correct. For more details about storage profile information, please refer to https://aka.ms/storageprofile",
                    platform.join(":")
                );
                Fault::new(404, "PlatformImageNotFound", message).target("imageReference")
            })
        }
        ("", public, ["", "", "", ""]) if !public.is_empty() => {
            community(public, &write.region).ok_or_else(|| not_in_gallery(public, &write.region))
        }
        (own, "", ["", "", "", ""]) if !own.is_empty() => of_subscription(world, write, own),
        _ => Err(invalid(
            "imageReference",
            "An image reference must have either an id, or a publisher, offer, sku and version.",
        )),
    }
}

fn community(id: &str, region: &str) -> Option<Image> {
    let key = id::key(id);
    let (gallery, image, version) = match key.split('/').collect::<Vec<_>>()[..] {
        ["", "communitygalleries", gallery, "images", image] => (gallery, image, "latest"),
        ["", "communitygalleries", gallery, "images", image, "versions", version] => {
            (gallery, image, version)
        }
        _ => return None,
    };
    marketplace::pick(marketplace::community_versions(gallery, image, region), version)
}

fn not_in_gallery(id: &str, region: &str) -> Fault {
    let message = format!(
        "The gallery image {id} is not available in {region} region. Please contact image owner to replicate to this region, or change your requested region."
    );
    Fault::new(404, "GalleryImageNotFound", message).target("imageReference")
}

fn of_subscription(world: &World, write: &Write, target: &str) -> Result<Image, Fault> {
    let (cloud, kind) = (&world.cloud, id::kind(target));
    let is = |expected: &str| kind.eq_ignore_ascii_case(expected);
    if id::subscription(target).is_empty()
        || ![gallery::MANAGED_IMAGES, gallery::DEFINITIONS, gallery::VERSIONS].into_iter().any(is)
    {
        return Err(invalid(
            "imageReference.id",
            format!("The value of parameter imageReference.id is invalid: '{target}'."),
        ));
    }
    access::require_linked(world, write, &format!("{kind}/read"), target)?;
    if is(gallery::MANAGED_IMAGES) {
        let found = cloud
            .get(target)
            .filter(|image| image.succeeded() && image.body["location"] == write.region);
        let absent = || {
            Fault::new(
                404,
                "ImageNotFound",
                format!("The Image '{target}' cannot be found in '{}' region.", write.region),
            )
        };
        return found.and_then(|image| noted(&image.notes)).ok_or_else(absent);
    }
    let version = match id::name(target) {
        _ if is(gallery::DEFINITIONS) => latest(cloud, target, &write.region),
        name if name.eq_ignore_ascii_case("latest") => {
            latest(cloud, id::parent(target), &write.region)
        }
        _ => cloud.get(target).filter(|version| is_usable(version, &write.region)),
    };
    version
        .and_then(|version| noted(&version.notes))
        .ok_or_else(|| not_in_gallery(target, &write.region))
}

fn is_usable(version: &Resource, region: &str) -> bool {
    let targets = version.body.items(gallery::TARGET_REGIONS);
    matches!(version.state(), "Succeeded" | "Updating")
        && targets.iter().any(|target| catalogue::canonical(target.text("/name")) == region)
}

fn latest<'a>(cloud: &'a Cloud, definition: &str, region: &str) -> Option<&'a Resource> {
    let versions =
        cloud.children(definition, "versions").filter(|version| is_usable(version, region));
    let offered = versions
        .filter(|version| !version.body.is_true("/properties/publishingProfile/excludeFromLatest"));
    offered.max_by_key(|version| gallery::version_numbers(version.name()))
}

pub fn check_fit(world: &World, profile: &Profile) -> Result<(), Fault> {
    let Profile { size, image, .. } = profile;
    if image.unknown {
        return Ok(());
    }
    let architecture = if image.arm64 { "Arm64" } else { "x64" };
    ensure!(
        size.architecture() == architecture,
        "BadRequest",
        "Cannot create a VM of size '{}' because this VM size only supports a CPU Architecture of '{}', but an image or disk with CPU Architecture '{architecture}' was given. Please check that the CPU Architecture of the image or disk is compatible with that of the VM size.",
        size.name,
        size.architecture()
    );
    let (generation, feature) =
        if image.generation_2 { (2, Feature::Generation2) } else { (1, Feature::Generation1) };
    ensure!(
        size.has(feature),
        "BadRequest",
        "The selected VM size '{}' cannot boot Hypervisor Generation '{generation}'. If this was a Create operation please check that the Hypervisor Generation of the Image matches the Hypervisor Generation of the selected VM Size. If this was an Update operation please select a Hypervisor Generation '{generation}' VM Size. For more information, see https://aka.ms/azuregen2vm",
        size.name
    );
    if size.has(Feature::NvmeOnly) && !image.nvme {
        let message = format!(
            "The VM size '{}' cannot boot with OS image or disk. Please check that disk controller types supported by the OS image or disk is one of the supported disk controller types for the VM size '{0}'.",
            size.name
        );
        return Err(invalid("vmSize", message));
    }
    check_plan(world, profile)
}

fn check_plan(world: &World, Profile { write, image, .. }: &Profile) -> Result<(), Fault> {
    let (id, body) = (&write.id, &write.body);
    let Some([publisher, product, name]) = &image.plan else {
        ensure!(
            !body.has("/plan"),
            "ResourcePurchaseValidationFailed",
            "User failed validation to purchase resources. The image of '{id}' has no purchase plan, so the request must have no plan information."
        );
        return Ok(());
    };
    ensure!(
        body.has("/plan"),
        "VMMarketplaceInvalidInput",
        "Creating a virtual machine from Marketplace image or a custom image sourced from a Marketplace image requires Plan information in the request. VM: '{id}'."
    );
    ensure!(
        body["plan"]["publisher"] == *publisher
            && body["plan"]["product"] == *product
            && body["plan"]["name"] == *name,
        "VMMarketplaceInvalidInput",
        "The plan information in the request does not match that of the image. VM: '{id}'."
    );
    terms::require_accepted(world, id::subscription(id), [publisher, product, name])
}

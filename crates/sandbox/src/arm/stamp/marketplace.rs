//! The images that a stamp's operator has downloaded. All are of generation 1, and free.

use serde_json::json;

use crate::arm::providers::catalogue::{self, marketplace::Image};
use crate::arm::{Call, Fault, Route};
use crate::wire;
use crate::world::World;

/// Each with its one version. Only that of aks-engine's image is a published one.
const IMAGES: [(&str, &str); 4] = [
    ("Canonical:0001-com-ubuntu-server-jammy:22_04-lts", "22.04.202604010"),
    ("Canonical:UbuntuServer:16.04-LTS", "16.04.202109280"),
    ("Canonical:UbuntuServer:18.04-LTS", "18.04.202201010"),
    ("microsoft-aks:aks:aks-engine-azurestack-ubuntu-2204", "2026.139.1"),
];

/// `version` may be `latest`.
pub fn find(world: &World, [publisher, offer, sku, version]: [&str; 4]) -> Option<Image> {
    let wanted = format!("{publisher}:{offer}:{sku}");
    let (name, own) = IMAGES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&wanted))?;
    let is_meant = version == *own || version.eq_ignore_ascii_case("latest");
    (is_meant && !world.cloud.stamps.is_withdrawn(name)).then(|| Image {
        origin: format!("{name}:{own}"),
        version: (*own).to_owned(),
        disk_gib: 30,
        ..Image::default()
    })
}

fn named(world: &World, call: &Call) -> Result<Image, Fault> {
    catalogue::region(world, call)?;
    let found = find(world, [call.names[1], call.names[2], call.names[3], "latest"]);
    // Only a machine may say `latest`.
    let found = found.filter(|image| call.names.get(4).is_none_or(|it| *it == image.version));
    found.ok_or_else(|| Fault::new(404, "NotFound", "Artifact: VMImage was not found."))
}

pub const VERSIONS: Route = Route {
    method: "GET",
    path: "Microsoft.Compute/locations/*/publishers/*/artifacttypes/vmimage/offers/*/skus/*/versions",
    versions: &[],
    answer: |world, call| {
        let name = named(world, call)?.version;
        let id = format!("{}/{name}", call.path);
        Ok(wire::json(200, &json!([{"location": call.names[0], "name": name, "id": id}])))
    },
};

pub const VERSION: Route = Route {
    path: "Microsoft.Compute/locations/*/publishers/*/artifacttypes/vmimage/offers/*/skus/*/versions/*",
    answer: |world, call| {
        let image = named(world, call)?;
        let properties =
            json!({"osDiskImage": {"operatingSystem": image.system()}, "dataDiskImages": []});
        let body = json!({"id": call.path, "name": image.version, "location": call.names[0], "properties": properties});
        Ok(wire::json(200, &body))
    },
    ..VERSIONS
};

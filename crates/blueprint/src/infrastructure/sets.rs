//! The two ways to group machines.

use touchpaper_cluster::Failure;

use super::machine::Form;
use super::{Machine, Site};
use crate::arm::{ResourceRef, Template, Value, kind, object};

/// A uniform scale set. Its instances keep their model until they are told to take a new one.
#[derive(Clone)]
pub struct ScaleSet {
    /// Its name is the set's, and the start of each instance's host name.
    pub model: Machine,
    pub capacity: u32,
    pub zones: Vec<String>,
    pub single_placement_group: bool,
}

impl ScaleSet {
    pub fn add_to(&self, template: &mut Template, site: &Site) -> Result<ResourceRef, Failure> {
        let model = &self.model;
        let profile = model.profile(Form::Model, false)?.and(object! {
            "networkProfile": object! { "networkInterfaceConfigurations": [model.interface.model(&model.name)] },
            "extensionProfile": self.extension_profile(),
        });
        let properties = object! {
            "orchestrationMode": "Uniform",
            // A spare instance would boot, and join the cluster, before Azure removed it.
            "overprovision": false,
            "singlePlacementGroup": self.single_placement_group,
            "upgradePolicy": object! { "mode": "Manual" },
            "virtualMachineProfile": profile,
        };
        let sku = object! { "name": &model.size, "tier": "Standard", "capacity": self.capacity };
        Ok(template.add(
            site.resource(kind::SCALE_SET, &model.name)
                .with("sku", sku)
                .with("zones", Value::list_if_any(&self.zones))
                .with("identity", model.identities.value())
                .with("plan", model.image.plan())
                .with("properties", properties.and(model.hosting())),
        ))
    }

    /// The body of a PATCH that replaces the model's extensions, and nothing else. Holds secrets.
    pub fn extensions_patch(&self) -> serde_json::Value {
        let profile = object! { "extensionProfile": self.extension_profile() };
        object! { "properties": object! { "virtualMachineProfile": profile } }.plain()
    }

    fn extension_profile(&self) -> Option<Value> {
        let extensions = &self.model.extras.extensions;
        let before = [None].into_iter().chain(extensions.iter().map(Some));
        let parts = extensions.iter().zip(before).map(|(extension, before)| {
            let order = object! { "provisionAfterExtensions": before.map(|it| [&it.name]) };
            Value::part(&extension.name, extension.properties().and(order))
        });
        Value::list_if_any(parts).map(|parts| object! { "extensions": parts })
    }
}

#[derive(Clone, Debug)]
pub struct AvailabilitySet {
    pub name: String,
    pub fault_domains: u32,
    pub update_domains: u32,
    pub placement_group_id: Option<String>,
}

impl AvailabilitySet {
    pub fn add_to(&self, template: &mut Template, site: &Site) -> ResourceRef {
        let properties = object! {
            "platformFaultDomainCount": self.fault_domains,
            "platformUpdateDomainCount": self.update_domains,
            "proximityPlacementGroup": self.placement_group_id.as_ref().map(Value::link),
        };
        template.add(
            site.resource(kind::AVAILABILITY_SET, &self.name)
                // Managed disks need this.
                .with("sku", object! { "name": "Aligned" })
                .with("properties", properties),
        )
    }
}

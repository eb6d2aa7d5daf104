//! What refuses a whole template at once, before anything is made.

use std::collections::BTreeMap;

use super::template::Template;
use crate::arm::{Fault, Place, Planned, access, catalog, id, regions, trouble};
use crate::world::World;

const CODE: &str = "InvalidTemplateDeployment";

pub fn check(world: &World, name: &str, template: &Template) -> Result<(), Fault> {
    let scope = template.scope(world, None);
    let mut by_kind: BTreeMap<&str, Vec<Planned>> = BTreeMap::new();
    for (position, resource) in template.resources.iter().enumerate() {
        let (kind, mut body) =
            (catalog::rules(&id::kind(&resource.id)), template.body(&scope, position)?);
        if access::require_write(world, &template.caller, kind, &resource.id, &body).is_err() {
            let message = format!(
                "The template deployment failed with error: 'Authorization failed for template resource '{}' of type '{}'. {} does not have permission to perform action '{}' at scope '{}'.'.",
                resource.name,
                kind.name,
                access::client(&template.caller),
                access::action(kind, "write"),
                resource.id
            );
            return Err(Fault::bad(CODE, message));
        }
        if matches!(kind.place, Place::Regional | Place::Global) {
            let (caller, old) = (Some(&template.caller), world.cloud.get(&resource.id));
            body["location"] = regions::check(world, caller, kind, &body, old)?.into();
        }
        trouble::apply_policies(world, kind, &resource.id, &body).map_err(|cause| {
            Fault::bad(CODE, "The template deployment failed because of policy violation. Please see details for more information.").detail(cause)
        })?;
        by_kind.entry(kind.name).or_default().push(Planned { id: resource.id.clone(), body });
    }
    by_kind.iter().try_for_each(|(kind, planned)| (catalog::rules(kind).preflight)(world, planned)).map_err(|cause| {
        let message = format!("The template deployment '{name}' is not valid according to the validation procedure. See inner errors for details.");
        Fault::bad(CODE, message).detail(cause)
    })
}

//! The disks and the interface of a machine, in a cloud where they do not go with it.

use std::collections::BTreeMap;

use serde_json::Value;
use touchpaper_azure::{Ability, Api, Precondition, Provisioning, ResourceId};
use touchpaper_blueprint::OWNER_KEY;
use touchpaper_engine::Error;

use crate::app::App;

/// Deletes those of machines that are gone, in a group that is the cluster's own. Says whether any
/// is left. A successor has the same names, and could not be made beside them.
pub async fn remove(app: &App, group: &ResourceId, machines: &[String]) -> Result<bool, Error> {
    if app.cloud.has(Ability::DeleteOption) {
        return Ok(false);
    }
    let mut is_any_left = false;
    for (kind, api, joint) in [
        ("Microsoft.Compute/disks", Api::Disks, "_"),
        ("Microsoft.Network/networkInterfaces", Api::Network, "-nic"),
    ] {
        for part in app.arm.list(&group.collection(kind), api, None).await? {
            let name = part["name"].as_str().unwrap_or_default();
            if machines.iter().any(|machine| name.starts_with(&format!("{machine}{joint}"))) {
                is_any_left = true;
                if Provisioning::of(&part) != Provisioning::UnderWay {
                    app.arm.delete(&group.resource(kind, name), api, Precondition::Always).await?;
                }
            }
        }
    }
    Ok(is_any_left)
}

/// Tags the disks that were made with a machine, so that they are known as ours once it is gone.
pub async fn mark_disks(app: &App, machine: &Value, uid: &str) -> Result<(), Error> {
    if app.cloud.has(Ability::DeleteOption) {
        return Ok(());
    }
    let storage = &machine["properties"]["storageProfile"];
    let disks = storage["dataDisks"].as_array().into_iter().flatten().chain([&storage["osDisk"]]);
    let mark = BTreeMap::from([(OWNER_KEY.to_owned(), uid.to_owned())]);
    for disk in disks.filter(|it| it["createOption"] != "Attach") {
        if let Some(id) = disk["managedDisk"]["id"].as_str() {
            app.arm.change_tags(&ResourceId::new(id), &mark, &[]).await?;
        }
    }
    Ok(())
}

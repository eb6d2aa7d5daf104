//! Whether the region has the extensions that the file names, and a stamp the one that boots a node.

use std::collections::BTreeSet;

use touchpaper_cluster::{Distribution, Failure};
use touchpaper_engine::Error;

use super::Look;

const BOOT: (&str, &str) = ("Microsoft.Azure.Extensions", "CustomScript");
/// Real stamps have listed it under this name.
const LISTED_AS: &str = "CustomScriptForLinux";

pub async fn check(look: &mut Look<'_>) -> Result<(), Error> {
    let Distribution::Kubernetes(config) = &look.subject.cluster.distribution else {
        return Ok(());
    };
    let nodes = config.control_plane.iter().map(|it| &it.node);
    let nodes = nodes.chain(config.pools.iter().map(|it| &it.node));
    let machines = nodes.map(|it| &it.machine).chain(config.jumpbox.iter().map(|it| &it.machine));
    let extensions = machines.flat_map(|machine| &machine.extensions);
    let (arm, subscription, region) = (look.arm(), look.subscription(), look.region());
    let mut wanted = BTreeSet::from_iter(extensions.map(|it| (&*it.publisher, &*it.kind)));
    wanted.extend(look.subject.app.cloud.is_stamp().then_some(BOOT));
    for (publisher, kind) in wanted {
        let name = format!("extension {kind} of {publisher}");
        let asked = async {
            let has = |kind| arm.has_extension(subscription, region, publisher, kind);
            Ok::<_, touchpaper_azure::Error>(
                has(kind).await? || ((publisher, kind) == BOOT && has(LISTED_AS).await?),
            )
        };
        let found = look.reader.get(format!("{name} {subscription} {region}"), asked).await;
        if look.findings.optional(&format!("the {name}"), found)?.is_some_and(|it| !*it) {
            let advice = "`az vm extension image list --location REGION` shows those that exist.";
            let message = format!("{region} has no {name}.");
            look.findings.add(Failure::new("ExtensionNotFound", message, advice));
        }
    }
    Ok(())
}

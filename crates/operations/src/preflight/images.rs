//! Whether the images exist and may be used: the machines', and the release's.

use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::digest::{SHA256, digest};
use touchpaper_azure::{PublishedImage, PullSpec, Registry};
use touchpaper_blueprint::demand::{Demand, MarketplaceImage};
use touchpaper_blueprint::openshift::installer::mirrors;
use touchpaper_cluster::{Failure, Secrets};
use touchpaper_engine::Error;

use super::Look;

/// Microsoft deprecated these images on 9 June 2026.
const DEPRECATED_WINDOWS: &str = "microsoftwindowsserver:windowsserver:2022-";

pub async fn marketplace<'a>(
    look: &mut Look<'_>,
    demand: &'a Demand,
) -> Result<BTreeMap<&'a MarketplaceImage, PublishedImage>, Error> {
    let (arm, subscription, region) = (look.arm(), look.subscription(), look.region());
    let wanted: BTreeSet<_> = demand.machines.iter().filter_map(|it| it.image.as_ref()).collect();
    let mut found = BTreeMap::new();
    for image in wanted {
        let parts =
            [&image.publisher, &image.offer, &image.sku, &image.version].map(String::as_str);
        let urn = parts.join(":");
        let asked = arm.published_image(subscription, region, parts);
        let answer = look.reader.get(format!("image {subscription} {region} {urn}"), asked).await;
        let Some(answer) = look.findings.optional(&format!("the image {urn}"), answer)? else {
            continue;
        };
        let Some(published) = Option::clone(&answer) else {
            let advice = match urn.to_lowercase().starts_with(DEPRECATED_WINDOWS) {
                true => "Windows Server 2022 has moved to the offer `windowsserver2022`.",
                _ if look.subject.app.cloud.is_stamp() => {
                    "Ask the stamp's operator to add it to the marketplace, or name another `image`."
                }
                false => "`az vm image list --all --publisher PUBLISHER` shows those that exist.",
            };
            look.findings.add(Failure::new(
                "ImageNotFound",
                format!("{region} has no image {urn}."),
                advice,
            ));
            continue;
        };
        if image.plan != published.plan.is_some() {
            let (has, file) = if image.plan { ("no", "one") } else { ("a", "none") };
            let message = format!(
                "The image {urn} has {has} purchase plan, and the file says it has {file}."
            );
            look.findings.add(Failure::new(
                "ImagePlanMismatch",
                message,
                "Change the image's `plan`.",
            ));
        }
        if let Some(plan) = &published.plan {
            terms(look, &urn, plan).await?;
        }
        found.insert(image, published);
    }
    Ok(found)
}

async fn terms(look: &mut Look<'_>, urn: &str, plan: &[String; 3]) -> Result<(), Error> {
    let subscription = look.subscription();
    let asked = look.arm().has_accepted_terms(subscription, plan);
    let accepted = look.reader.get(format!("terms {subscription} {plan:?}"), asked).await;
    if look.findings.optional(&format!("the terms of {urn}"), accepted)?.is_some_and(|it| !*it) {
        let message = format!("The subscription has not accepted the terms of {urn}.");
        let advice = format!("Read them, and run: az vm image terms accept --urn {urn}");
        look.findings.add(Failure::new("TermsNotAccepted", message, advice));
    }
    Ok(())
}

/// A release is often public, and only the images in it need the pull secret.
pub async fn release(
    look: &mut Look<'_>,
    release: &str,
    pull_secret: &str,
    submitted: &Secrets,
) -> Result<(), Error> {
    let (seams, mirrors) = (&look.subject.app.seams, mirrors(submitted));
    let pull = async {
        let registry = Registry::new(pull_secret, seams)?.with_mirrors(mirrors.clone());
        let installer = registry.release(&PullSpec::parse(release)?).await?.image("installer")?;
        registry.check_pull(&installer).await
    };
    let secret = hex::encode(digest(&SHA256, pull_secret.as_bytes()));
    let pulled = look.reader.get(format!("release {release} {secret} {mirrors:?}"), pull).await;
    look.findings.note(pulled).map(drop)
}

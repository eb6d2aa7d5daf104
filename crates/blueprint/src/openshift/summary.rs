//! What the record keeps of a bundle. It holds no secret, and fields are only ever added.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use touchpaper_cluster::{Ability, Failure};
use url::Url;

use super::OpenShiftBlueprint;
use super::bundle::{Bundle, STREAM, damaged};
use super::machine_spec::MachineSpec;
use super::vetting::unsupported;
use crate::arm::kind;
use crate::infrastructure::Site;
use crate::json::Lookup;

/// For a region whose own limit is not known.
const USUAL_FAULT_DOMAINS: u32 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Summary {
    pub infra_id: String,
    pub subscription: String,
    pub group: String,
    pub masters: Vec<String>,
    /// The zones of the MachineSets in each compute subnet.
    pub worker_subnets: BTreeMap<String, BTreeSet<String>>,
    /// Machines use `<infraID>-identity`, which we create.
    pub own_identity: bool,
    /// Ids of the user's resources that machines use.
    pub identities: BTreeSet<String>,
    pub encryption_sets: BTreeSet<String>,
    pub images: BTreeSet<String>,
    pub gallery: Option<GalleryPlan>,
    pub shared_key_access: bool,
    /// Of the masters' availability set, if they have one.
    pub fault_domains: Option<u32>,
    /// The set that the Machines name. Machine API does not make that one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_set: Option<String>,
    /// The cloud controller adds to our load balancer, so both must be of one SKU.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_basic_balancers: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct GalleryPlan {
    pub vhd_url: String,
    pub arm64: bool,
    pub definitions: BTreeMap<String, Definition>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Definition {
    pub trusted_launch: bool,
    pub confidential: bool,
}

impl Summary {
    pub fn of(blueprint: &OpenShiftBlueprint<'_>, bundle: &Bundle) -> Result<Self, Failure> {
        let infra_id = bundle.metadata.text("/infraID");
        let legal = |c: char| c.is_ascii_alphanumeric() || c == '-';
        if !(1..=40).contains(&infra_id.len()) || !infra_id.chars().all(legal) {
            return Err(damaged("infraID"));
        }
        let mut summary = Self {
            infra_id: infra_id.to_owned(),
            subscription: bundle.subscription().to_owned(),
            group: blueprint.config.resource_group.clone().unwrap_or(format!("{infra_id}-rg")),
            masters: bundle.masters.iter().map(|spec| spec.name.clone()).collect(),
            encryption_sets: bundle.specs().flat_map(|spec| spec.encryption_set_ids()).collect(),
            named_set: named_set(bundle)?,
            has_basic_balancers: !blueprint.inputs.cluster.cloud.has(Ability::StandardBalancers)
                && bundle.cloud_config.text("/loadBalancerSku").eq_ignore_ascii_case("basic"),
            ..Self::default()
        };
        for spec in &bundle.workers {
            let subnet = spec.fields.text("/subnet").to_owned();
            summary.worker_subnets.entry(subnet).or_default().extend(spec.zone());
        }
        let site = blueprint.site(&summary);
        let own_identity = site.id(kind::IDENTITY, &summary.name("identity"));
        summary.identities = bundle.specs().filter_map(|spec| spec.identity_id(&site)).collect();
        summary.own_identity = summary.identities.remove(&own_identity);
        summary.sort_images(&site, bundle, blueprint.config.os_image.is_some())?;
        summary.check_kinds()?;
        summary.shared_key_access =
            bundle.install_config.is_true("/platform/azure/allowSharedKeyAccess");
        // Without zones, only a set keeps one host's fault from costing etcd its quorum.
        let suits_a_set = |spec: &MachineSpec| spec.zone().is_none() && !spec.has_ultra_ssd();
        let needs_a_set = bundle.masters.len() > 1 && bundle.masters.iter().all(suits_a_set);
        let most = blueprint.inputs.applied.fault_domains.unwrap_or(USUAL_FAULT_DOMAINS);
        summary.fault_domains = (needs_a_set || summary.named_set.is_some()).then_some(most);
        Ok(summary)
    }

    /// The cluster gets a role on each, so none may be a wider scope, such as a subscription.
    fn check_kinds(&self) -> Result<(), Failure> {
        let compute = |kind| format!("microsoft.compute/{kind}/");
        for (ids, kinds) in [
            (&self.identities, vec![format!("{}/", kind::IDENTITY.name.to_lowercase())]),
            (&self.encryption_sets, vec![compute("diskencryptionsets")]),
            (&self.images, vec![compute("images"), compute("galleries")]),
        ] {
            let is_of_kind = |id: &&String| {
                let rest =
                    id.trim_matches('/').splitn(6, '/').nth(5).unwrap_or_default().to_lowercase();
                kinds.iter().any(|kind| rest.starts_with(kind))
            };
            if let Some(id) = ids.iter().find(|id| !is_of_kind(id)) {
                return Err(unsupported(&format!(
                    "a machine that has {id:.200} in place of a {}",
                    kinds[0].trim_end_matches('/')
                )));
            }
        }
        Ok(())
    }

    /// The ids of the user's resources that the machines use.
    pub fn borrowed(&self) -> impl Iterator<Item = String> {
        [&self.identities, &self.encryption_sets, &self.images].into_iter().flatten().cloned()
    }

    /// `<infraID>-<suffix>`, the form of nearly every name that the manifests expect.
    pub fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.infra_id)
    }

    pub fn gallery_name(&self) -> String {
        format!("gallery_{}", self.infra_id.replace('-', "_"))
    }

    /// The tag that the cluster also puts on whatever it makes.
    pub fn mark(&self) -> (String, String) {
        (format!("kubernetes.io_cluster.{}", self.infra_id), "owned".to_owned())
    }

    /// The name of the definition in our gallery that `image_id` means.
    pub fn definition(&self, site: &Site, image_id: &str) -> Option<String> {
        let gallery = site.id(kind::GALLERY, &self.gallery_name());
        let image_id = image_id.trim_end_matches("/versions/latest");
        [self.infra_id.clone(), self.name("gen2")]
            .into_iter()
            .find(|name| image_id.eq_ignore_ascii_case(&format!("{gallery}/images/{name}")))
    }

    /// Tells the images that we must make from those that the user has.
    fn sort_images(&mut self, site: &Site, bundle: &Bundle, has_vhd: bool) -> Result<(), Failure> {
        let mut definitions = BTreeMap::<String, Definition>::new();
        let in_group = format!("{}/", site.group_id()).to_lowercase();
        for spec in bundle.specs() {
            let Some(id) = spec.image_id(&self.subscription) else { continue };
            if has_vhd && id.eq_ignore_ascii_case(&site.id(kind::IMAGE, &self.infra_id)) {
                continue;
            } else if let Some(name) = self.definition(site, &id) {
                let definition = definitions.entry(name).or_default();
                definition.confidential |= spec.security().is_some_and(|it| it.confidential);
                definition.trusted_launch |= spec.security().is_some_and(|it| !it.confidential);
            } else if id.to_lowercase().starts_with(&in_group) {
                return Err(unsupported(&format!("the image {id} of {}", spec.name)));
            } else {
                self.images.insert(id.trim_end_matches("/versions/latest").to_owned());
            }
        }
        if !definitions.is_empty() {
            let config = &bundle.install_config;
            let is_arm64 = |pool: &Value| pool.text("/architecture") == "arm64";
            let arm64 = is_arm64(config.at("/controlPlane"));
            if config.items("/compute").iter().any(|pool| is_arm64(pool) != arm64) {
                return Err(unsupported("a gallery for pools of different architectures"));
            }
            self.gallery =
                Some(GalleryPlan { vhd_url: vhd_url(bundle, arm64)?, arm64, definitions });
        }
        Ok(())
    }
}

fn named_set(bundle: &Bundle) -> Result<Option<String>, Failure> {
    let mut names = bundle.masters.iter().map(|spec| spec.fields.filled("/availabilitySet"));
    let first = names.next().flatten();
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if !names.all(|name| name == first) || !first.is_none_or(is_name) {
        return Err(unsupported("a control plane that is not in one availability set"));
    }
    Ok(first.map(str::to_owned))
}

fn vhd_url(bundle: &Bundle, arm64: bool) -> Result<String, Failure> {
    let Some(stream) = bundle.files.get(STREAM) else {
        return Err(Failure::new(
            "BundleIncomplete",
            format!(
                "The machines boot from a gallery image, and the bundle has no {STREAM} to make it from."
            ),
            format!(
                "In the bundle's directory, run `openshift-install coreos print-stream-json > {STREAM}`."
            ),
        ));
    };
    let stream: Value = serde_json::from_str(stream).map_err(|_| damaged(STREAM))?;
    let architecture = if arm64 { "aarch64" } else { "x86_64" };
    let url = stream["architectures"][architecture].text("/rhel-coreos-extensions/azure-disk/url");
    // The record keeps this address, so it must not be a signed one.
    let usable =
        |url: Url| url.scheme() == "https" && url.path().ends_with(".vhd") && url.query().is_none();
    if Url::parse(url).is_ok_and(usable) {
        return same_system(bundle, url).map(|()| url.to_owned());
    }
    Err(Failure::new(
        "ImageNotUsable",
        format!(
            "{STREAM} names no public, uncompressed VHD for {architecture}. Azure cannot boot a compressed one."
        ),
        "Use a release that publishes an Azure disk, or name a marketplace image in `osImage`.",
    ))
}

/// An installer holds a stream for each version of RHEL, and prints its default unless it is told.
fn same_system(bundle: &Bundle, vhd_url: &str) -> Result<(), Failure> {
    let stream = bundle.install_config.text("/osImageStream");
    let build = vhd_url.rsplit('/').next().and_then(|name| name.strip_prefix("rhcos-"));
    match (stream.strip_prefix("rhel-"), build.and_then(|build| build.split('.').next())) {
        (Some(wanted), Some(found)) if wanted != found => Err(Failure::new(
            "BundleMismatch",
            format!(
                "`osImageStream` is `{stream}`, but {STREAM} names the disk of another system."
            ),
            format!(
                "Render a bundle for --bundle, and in its directory run `openshift-install coreos print-stream-json --stream {stream} > {STREAM}`."
            ),
        )),
        _ => Ok(()),
    }
}

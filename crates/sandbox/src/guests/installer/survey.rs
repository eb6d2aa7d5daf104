//! What the installer asks of Azure before it renders, and a bundle made without a container.

use serde_json::Value;

use super::{Files, InstallConfig, NOTICE, Surroundings};
use crate::guests::client::{Client, Credential};
use crate::guests::json::Fields;
use crate::wire::Json;
use crate::world::World;
use crate::{Login, Sandbox, registry};

impl InstallConfig {
    /// Checks the region and any existing network, and returns the region's VM sizes.
    pub(in crate::guests) fn survey(
        &self,
        world: &mut World,
        client: &Client,
        subscription: &str,
    ) -> Result<Vec<Value>, String> {
        let azure = self.azure();
        let region = azure.text("/region");
        let mut get = |field: &str, path: String| {
            let found = client.get(world, &format!("/subscriptions/{subscription}{path}"));
            found.map_err(|refusal| format!("platform.azure.{field}: Internal error: {refusal}"))
        };
        let locations = get("region", "/locations".to_owned())?;
        if !locations.items("/value").iter().any(|location| location["name"] == region) {
            return Err(format!(
                "platform.azure.region: Invalid value: {region:?}: region {region:?} is not valid or not available for this account"
            ));
        }
        if azure.given("/virtualNetwork") {
            let (group, name) =
                (azure.text("/networkResourceGroupName"), azure.text("/virtualNetwork"));
            let networks = "providers/Microsoft.Network/virtualNetworks";
            get("virtualNetwork", format!("/resourceGroups/{group}/{networks}/{name}"))?;
        }
        if super::stamp::is_for_stamp(&self.0) {
            return Ok(super::stamp::sizes());
        }
        let filter = format!("$filter=location%20eq%20%27{region}%27");
        let skus = get("region", format!("/providers/Microsoft.Compute/skus?{filter}"))?;
        let sizes = skus.items("/value").iter();
        Ok(sizes.filter(|sku| sku["resourceType"] == "virtualMachines").cloned().collect())
    }
}

impl Sandbox {
    /// The release to install when a file names none.
    pub const RELEASE: &str = "quay.io/openshift-release-dev/ocp-release:4.22.0-x86_64";

    /// What to tell whoever is given a bundle of the sandbox's making.
    pub const STAND_IN_NOTICE: &str = NOTICE;

    /// What the installer's container would write, by path, and a file that says it is a stand-in.
    /// For a stamp it also holds the Secrets of manual mode, with `login` in each, if that is given.
    pub fn stand_in_bundle(
        &self,
        install_config: &str,
        release_image: &str,
        subscription: &str,
        login: Option<&Login>,
    ) -> Result<Files, String> {
        self.change(|world| {
            let image = world.guests.registry.contents(release_image);
            let release =
                image.ok_or_else(|| format!("{release_image}: manifest unknown"))?.release;
            let config = InstallConfig::read(install_config, &release)?;
            let account = world.directory.account.clone();
            let stamp = config.stamp(world)?;
            let named =
                |tenant: &str| stamp.as_ref().map_or(tenant, |it| it.tenant(tenant)).to_owned();
            let owner = Credential {
                is_certificate: false,
                tenant_id: named(&account.tenant_id),
                client_id: account.app.client_id,
                secret: account.app.client_secret,
            };
            let client = match &stamp {
                Some(stamp) => Client::sign_in_at(world, stamp, &owner)?,
                None => Client::sign_in(world, config.azure().text("/region"), &owner)?,
            };
            let sizes = config.survey(world, &client, subscription)?;
            let stream = config.0["osImageStream"].as_str().map(str::to_owned);
            let release_image = &registry::pinned(world, release_image);
            let principal = login.and_then(|login| world.directory.by_client_id(&login.client_id));
            let tenant = named(principal.map_or(&owner.tenant_id, |it| &it.tenant_id));
            config.render(Surroundings {
                release: &release,
                release_image,
                stream: stream.as_deref(),
                tenant: &tenant,
                subscription,
                client: login.map(|login| (login.client_id.as_str(), login.client_secret.as_str())),
                sizes: &sizes,
                stamp: stamp.as_ref(),
                extra_manifests: Files::new(),
                now: world.now,
                random: world.random.bytes(),
            })
        })
    }
}

//! Makes the sandbox the stamp of Azure Stack Hub that a file or a setting names.

use serde_json::Value;
use touchpaper_cluster::openshift::secret;
use touchpaper_cluster::{Authority, Cloud, Distribution, Document, Overrides};
use touchpaper_sandbox::{Sandbox, Stamp};

/// For the calls that come before any file. The host of a stamp usually holds its region.
pub fn provide_for_setting(sandbox: &Sandbox, cloud: &Cloud, tenant: Option<&str>) {
    let arm_host = cloud.arm_host();
    if cloud.is_stamp() && sandbox.stamp_at(&arm_host).is_none() {
        let region = arm_host.split('.').nth(1).unwrap_or_default().to_owned();
        sandbox.provide_stamp(Stamp { arm_host, region, adfs: tenant == Some(Authority::ADFS) });
    }
}

/// It has AD FS from the first file on whose principal is of that tenant.
pub fn provide(sandbox: &Sandbox, document: &Document) {
    let (cluster, cloud) = (&document.cluster, document.cluster.home());
    if !cloud.is_stamp() {
        return;
    }
    let (file, arm_host) = (document.cluster_file(), cloud.arm_host());
    let adfs =
        ["identity", "servicePrincipal"].iter().any(|key| file[key]["tenantId"] == Authority::ADFS)
            || sandbox.stamp_at(&arm_host).is_some_and(|known| known.adfs);
    sandbox.provide_stamp(Stamp { arm_host, region: cluster.region.clone(), adfs });
}

/// Whether a user would have to render this cluster's bundle.
pub fn lacks_bundle(document: &Document) -> bool {
    let cluster = &document.cluster;
    matches!(&cluster.distribution, Distribution::OpenShift(it) if !it.has_bundle && cluster.home().is_stamp())
}

/// The file with a stand-in for that bundle. It trusts the sandbox's authority, as a user's trusts
/// the stamp's, and holds the operators' credentials.
pub fn with_bundle(sandbox: &Sandbox, document: &Document) -> Option<Document> {
    let Distribution::OpenShift(config) = &document.cluster.distribution else { return None };
    let (mut file, subscription) = (document.to_json(), document.cluster.subscription.as_deref()?);
    let own = file["installConfig"]["additionalTrustBundle"].as_str().unwrap_or_default();
    let trusted = Value::from(format!("{own}{}", sandbox.ca_pem()));
    file["installConfig"]["additionalTrustBundle"] = trusted;
    let trusting =
        touchpaper_cluster::read(file.to_string().as_bytes(), &Overrides::default()).ok()?;
    let install_config = trusting.secrets.get(secret::INSTALL_CONFIG)?;
    let release = config.release.as_deref().unwrap_or(Sandbox::RELEASE);
    let login = sandbox.cluster_login(&document.cluster.name);
    let files = sandbox.stand_in_bundle(install_config, release, subscription, Some(&login));
    let files =
        files.inspect_err(|why| tracing::warn!("the stand-in installer refuses the file: {why}"));
    crate::file::with_bundle(document, files.ok()?).ok()
}

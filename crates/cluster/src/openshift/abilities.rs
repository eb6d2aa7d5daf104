//! What an install-config must have, and cannot have, in a cloud that lacks some abilities.

use url::Url;

use super::{OpenShift, Outbound};
use crate::Ability::*;
use crate::input::Field;
use crate::{Cloud, Failure};

pub const UPLOAD_THE_IMAGE: &str = "Upload the release's unpacked `azurestack` VHD to a storage \
    account of the stamp as a page blob, and give its address without a signature.";

/// The record keeps the address, so it must not be a signed one.
pub fn os_image(field: &Field, cloud: &Cloud) -> Option<String> {
    if cloud.has(Galleries) {
        if field.is_set() {
            field.problem("is only for Azure Stack Hub", "Remove it.");
        }
        return None;
    }
    field.parse(|text| {
        let is_usable = |url: &Url| {
            url.scheme() == "https"
                && url.query().is_none()
                && url.username().is_empty()
                && url.password().is_none()
                && url.path().ends_with(".vhd")
                && url.host_str().is_some_and(|host| cloud.serves_blobs_at(host))
        };
        Url::parse(text).ok().filter(is_usable).map(String::from).ok_or_else(|| {
            Failure::invalid_value("is not a VHD in the stamp's storage", UPLOAD_THE_IMAGE)
        })
    })
}

pub fn check(config: &Field, azure: &Field, cluster: &OpenShift) {
    let (remove, outbound) = ("Remove it.", azure.get("outboundType"));
    outbound.needs(cluster.outbound == Outbound::NatGateway, NatGateways, remove);
    outbound.needs(cluster.outbound == Outbound::UserDefinedRouting, NetworkTuning, remove);
    config.get("networking").needs(cluster.is_dual_stack(), Ipv6, "Remove the IPv6 ranges.");
    // Nothing would write the record of a private router.
    config.get("publish").needs(!cluster.public_ingress, PrivateDns, "Keep ingress `External`.");
    azure.get("customerManagedKey").needs(cluster.storage_key.is_some(), ManagedIdentities, remove);
    let keys = azure.get("allowSharedKeyAccess");
    keys.needs(keys.flag() == Some(false), StorageTokens, remove);

    let pools = config.get("compute").items().into_iter().chain([config.get("controlPlane")]);
    let pools = pools.map(|pool| pool.peek("platform").peek("azure"));
    for pool in pools.chain([azure.get("defaultMachinePlatform")]) {
        let disk = pool.peek("osDisk");
        for (field, ability) in [
            (pool.peek("zones"), Zones),
            (pool.peek("settings"), Generation2),
            (disk.peek("diskEncryptionSet"), DiskEncryption),
        ] {
            field.needs(field.has_content(), ability, remove);
        }
        let is = |field: &Field, word: &str| {
            field.to_json().as_str() == Some(word) || field.to_json() == true
        };
        for (field, word, ability) in [
            (pool.peek("encryptionAtHost"), "true", DiskEncryption),
            (pool.peek("vmNetworkingType"), "Accelerated", AcceleratedNetworking),
            (pool.peek("ultraSSDCapability"), "Enabled", NewerDisks),
            (pool.peek("identity").peek("type"), "UserAssigned", ManagedIdentities),
            (disk.peek("diskType"), "StandardSSD_LRS", NewerDisks),
        ] {
            field.needs(is(&field, word), ability, remove);
        }
        let size = disk.peek("diskSizeGB");
        size.needs(size.to_json().as_u64() > Some(1023), LargeDisks, "Use 1023 or less.");
    }
}

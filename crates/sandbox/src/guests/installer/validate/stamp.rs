//! What the installer refuses on Azure Stack Hub, after `pkg/types/azure/validation`.

use serde_json::Value;

use super::super::config::{machine_options, pools};
use super::Problems;
use crate::guests::json::Fields;
use crate::wire::Json;

pub(super) fn check(config: &Value, problems: &mut Problems) {
    let azure = config.at("/platform/azure");
    let why = "ARM endpoint must be set when installing on Azure Stack";
    problems.require(azure.given("/armEndpoint"), "platform.azure.armEndpoint", why);
    problems.one_of("credentialsMode", config.text("/credentialsMode"), &["Manual"]);
    let outbound = &azure["outboundType"];
    let why = "Azure Stack does not support this outbound type";
    problems.check(outbound == "Loadbalancer", "platform.azure.outboundType", outbound, why);
    let (key, field) = (&azure["customerManagedKey"], "platform.azure.customerManagedKey");
    let why = "storage account encryption is not supported on this platform";
    problems.check(!key.given(""), field, key.at("/keyVault/name"), why);
    let has_ipv6 = config.texts("/networking/serviceNetwork").iter().any(|it| it.contains(':'));
    problems.check(!has_ipv6, "networking", &"IPv6".into(), "Azure Stack does not support IPv6");
    for (path, pool) in pools(config) {
        machine_pool(&path, &machine_options(config, pool), problems);
    }
}

fn machine_pool(path: &str, options: &Value, problems: &mut Problems) {
    let mut check = |name: &str, holds: fn(&Value) -> bool, why: &str| {
        let value = options.at(&format!("/{}", name.replace('.', "/")));
        let field = format!("{path}.platform.azure.{name}");
        problems.check(!value.given("") || holds(value), &field, value, why);
    };
    check(
        "osDisk.diskSizeGB",
        |gib| (128..=1023).contains(&gib.number("")),
        "Storage DiskSizeGB must be between 128 and 1023 inclusive for Azure Stack",
    );
    check(
        "osDisk.diskType",
        |kind| kind == "Premium_LRS" || kind == "Standard_LRS",
        "disk format not supported. Must be one of [Premium_LRS Standard_LRS]",
    );
    check(
        "bootDiagnostics.type",
        |kind| kind != "Managed",
        "managed type not supported by azure stack. Use UserManaged instead.",
    );
    check(
        "vmNetworkingType",
        |kind| kind != "Accelerated",
        "vm networking type is not supported for this instance type",
    );
    for (name, why) in [
        ("osDisk.diskEncryptionSet", "disk encryption sets are not supported on this platform"),
        ("encryptionAtHost", "encryption at host is not supported on this platform"),
        ("settings.securityType", "the securityType field is not supported on AzureStackCloud."),
    ] {
        check(name, |_| false, why);
    }
}

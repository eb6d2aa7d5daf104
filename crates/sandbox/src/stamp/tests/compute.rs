use std::sync::Arc;

use base64::prelude::*;
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::{Tenant, account, here, with};
use crate::arm::Resource;
use crate::guests::{Ending, RealMachines};
use crate::wire::Json;

const MACHINE: &str = "Compute/virtualMachines/one";

#[test]
fn a_machine_is_that_of_2020_and_leaves_its_parts_behind() {
    let tenant = Tenant::new(false);
    let good = tenant.machine("one", &tenant.subnet(), &[]);
    let disks = json!([{"lun": 0, "createOption": "Empty", "diskSizeGB": 1023}]);
    let good = with(&good, "/properties/storageProfile/dataDisks", disks);
    let machine = tenant.refuses_each(
        MACHINE,
        &good,
        &[
            ("/zones", json!(["1"]), "zones"),
            ("/identity", json!({"type": "SystemAssigned"}), "identity"),
            ("/properties/userData", json!("eA=="), "userData"),
            ("/properties/priority", json!("Spot"), "priority"),
            ("/properties/securityProfile/encryptionAtHost", json!(true), "securityProfile"),
            (
                "/properties/hardwareProfile/vmSize",
                json!("Standard_D4s_v3"),
                "VM size is not valid",
            ),
            (
                "/properties/storageProfile/imageReference/sku",
                json!("22_04-lts-gen2"),
                "PlatformImage",
            ),
            ("/properties/storageProfile/osDisk/deleteOption", json!("Delete"), "deleteOption"),
            ("/properties/storageProfile/osDisk/diffDiskSettings", json!({}), "diffDiskSettings"),
            ("/properties/storageProfile/dataDisks/0/diskSizeGB", json!(1024), "'1023' inclusive"),
            ("/properties/diagnosticsProfile/bootDiagnostics/enabled", json!(true), "storageUri"),
        ],
    );
    for action in ["runCommand", "retrieveBootDiagnosticsData", "reimage"] {
        tenant
            .call("POST", &format!("{machine}/{action}"), Value::Null)
            .refused("InvalidResourceType");
    }
    tenant.call("DELETE", &machine, Value::Null).ok();
    tenant.pass(120);
    assert_eq!(tenant.get(&format!("{}/resources", tenant.group)).ok().items("/value").len(), 4);
}

#[test]
fn disks_and_availability_sets_have_a_stamps_limits() {
    let tenant = Tenant::new(false);
    let good = here(json!({"creationData": {"createOption": "Empty"}, "diskSizeGB": 1023}));
    tenant.refuses_each(
        "Compute/disks/data",
        &good,
        &[
            ("/properties/diskSizeGB", json!(1024), "'1023' inclusive"),
            ("/sku/name", json!("StandardSSD_LRS"), "sku.name"),
        ],
    );
    let too_many = ("/properties/platformFaultDomainCount", json!(4), "1 to 3");
    let good = here(json!({"platformFaultDomainCount": 3}));
    tenant.refuses_each("Compute/availabilitySets/set", &good, &[too_many]);
}

#[test]
fn a_scale_set_can_be_made_and_reimaged() {
    let tenant = Tenant::new(false);
    let subnet = tenant.subnet();
    let mut model = tenant.machine("one", &subnet, &[])["properties"].take();
    let wiring = json!([{"name": "main", "properties": {"subnet": {"id": subnet}}}]);
    let nic = json!({"name": "nic", "properties": {"primary": true, "ipConfigurations": wiring}});
    let model = json!({
        "storageProfile": model["storageProfile"].take(),
        "osProfile": {"computerNamePrefix": "n", "adminUsername": "core", "adminPassword": "Not-used-1234"},
        "networkProfile": {"networkInterfaceConfigurations": [nic]},
    });
    let good = here(json!({"upgradePolicy": {"mode": "Manual"}, "virtualMachineProfile": model}));
    let good = with(&good, "/sku", json!({"name": "Standard_A2", "capacity": 2}));
    let newer = ("/properties/orchestrationMode", json!("Uniform"), "orchestrationMode");
    let set = tenant.refuses_each("Compute/virtualMachineScaleSets/set", &good, &[newer]);
    tenant.call("POST", &format!("{set}/reimage"), json!({})).ok();
}

#[test]
fn the_lists_have_what_the_operator_has_added() {
    let tenant = Tenant::new(false);
    let list = |path: &str| {
        tenant.get(&format!(
            "{}/providers/Microsoft.Compute/locations/local/{path}",
            tenant.subscription
        ))
    };
    let sizes = list("vmSizes").ok();
    let size = sizes.items("/value").iter().find(|it| it["name"] == "Standard_DS3_v2").unwrap();
    assert_eq!((&size["numberOfCores"], &size["memoryInMB"]), (&json!(4), &json!(14336)));
    assert!(list("usages").ok().items("/value").iter().all(|usage| usage["limit"] != 0));
    for (path, name) in [
        (
            "microsoft-aks/artifacttypes/vmimage/offers/aks/skus/aks-engine-azurestack-ubuntu-2204",
            "microsoft-aks:aks:aks-engine-azurestack-ubuntu-2204",
        ),
        (
            "Microsoft.Azure.Extensions/artifacttypes/vmextension/types/CustomScript",
            "Microsoft.Azure.Extensions.CustomScript",
        ),
    ] {
        let versions = format!("publishers/{path}/versions");
        assert_eq!(list(&versions).ok().items("").len(), 1);
        tenant.sandbox.withdraw_from_stamp(name);
        list(&versions).refused("NotFound");
    }
}

#[test]
fn a_serial_log_is_a_blob_of_the_users_account() {
    let tenant = Tenant::new(false);
    tenant.make("Storage/storageAccounts/store", account());
    let diagnostics =
        json!({"enabled": true, "storageUri": "https://store.blob.stack.example.com"});
    let body = tenant.machine("one", &tenant.subnet(), &[]);
    let machine = tenant
        .make(MACHINE, with(&body, "/properties/diagnosticsProfile/bootDiagnostics", diagnostics));
    let view = tenant.get(&format!("{machine}/instanceView")).ok();
    let url = view.text("/bootDiagnostics/serialConsoleLogBlobUri");
    assert!(tenant.send("GET", url, &[], String::new()).status >= 400);
    let blob = url.splitn(4, '/').last().unwrap();
    let signed = tenant.signed_url(blob, "2019-07-07", "r");
    assert_eq!(tenant.send("GET", &signed, &[], String::new()).text, "one login: \n");
}

/// Machines whose every script prints much, and then which job it was.
struct Talkative(OffsetDateTime);

impl RealMachines for Talkative {
    fn reported_ready(&self, _: &Resource) -> bool {
        true
    }

    fn serial_log(&self, _: &Resource) -> String {
        String::new()
    }

    fn run(&self, _: &Resource, job: &str, _: &[u8]) -> Option<Ending> {
        let output = "x".repeat(5000) + job;
        Some(Ending { ended: self.0, code: Some(0), output, errors: "warning".into() })
    }
}

#[test]
fn the_custom_script_runs_again_only_when_its_settings_change() {
    let tenant = Tenant::new(false);
    tenant.sandbox.change(|world| world.guests.real = Some(Arc::new(Talkative(world.now))));
    tenant.make(MACHINE, tenant.machine("one", &tenant.subnet(), &[]));
    let good = here(json!({
        "publisher": "Microsoft.Azure.Extensions", "type": "CustomScript", "typeHandlerVersion": "2.0",
        "settings": {"timestamp": 1},
        "protectedSettings": {"script": BASE64_STANDARD.encode("true")},
    }));
    let path = format!("{MACHINE}/extensions/script");
    let id = tenant.refuses_each(
        &path,
        &good,
        &[
            ("/properties/typeHandlerVersion", json!("2.1"), "ArtifactVersionNotFound"),
            ("/properties/type", json!("RunCommandForLinux"), "ArtifactNotFound"),
            ("/properties/forceUpdateTag", json!("1"), "forceUpdateTag"),
            ("/properties/settings/timestamp", json!(1_u64 << 31), "'timestamp'"),
            ("/properties/settings/attempt", json!(1), "'attempt'"),
        ],
    );
    let said = |timestamp: u32| {
        tenant.make(&path, with(&good, "/properties/settings/timestamp", json!(timestamp)));
        let shown = tenant.get(&format!("{id}?$expand=instanceView")).ok();
        shown.text("/properties/instanceView/statuses/0/message").to_owned()
    };
    let first = said(1);
    let streams = first.strip_prefix("Enable succeeded: \n[stdout]\n").unwrap();
    assert_eq!(streams.strip_suffix("\n[stderr]\nwarning").unwrap().len(), 4096);
    assert_eq!(said(1), first);
    assert_ne!(said(2), first);
}

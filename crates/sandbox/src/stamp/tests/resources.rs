use serde_json::{Value, json};

use super::{Tenant, here, network, with};
use crate::arm::role_id;
use crate::wire::Json;

const PUBLIC_ARM: &str = "https://management.azure.com";

#[test]
fn versions_and_types_that_a_stamp_lacks_are_refused_in_its_words() {
    let tenant = Tenant::new(false);
    let at = |path: &str, version: &str| tenant.get(&format!("{path}?api-version={version}"));
    at(&tenant.group, "2019-10-01").ok();
    at(&tenant.group, "2024-03-01").refused("The api-version '2024-03-01' is invalid");
    at(&format!("{}/locations", tenant.subscription), "2022-12-01").refused("InvalidApiVersion");
    at(&tenant.id("Network/virtualNetworks"), "2017-10-01").ok();
    at(&tenant.id("Compute/virtualMachines"), "2024-03-01").refused(
        "'virtualMachines' could not be found in the namespace 'Microsoft.Compute' for api version '2024-03-01'. The supported api-versions are '2020-06-01'.",
    );
    for path in [
        "Compute/galleries/g",
        "Compute/skus",
        "Compute/virtualMachines/m/runCommands/c",
        "Network/natGateways/n",
        "Network/privateDnsZones/a.b",
        "Network/dnszones/a.b/AAAA/c",
        "Resources/tags/default",
        "Storage/storageAccounts/a/blobServices/default/containers/c",
    ] {
        assert_eq!(tenant.get(&tenant.id(path)).code(), "InvalidResourceType", "{path}");
    }
    for path in ["ManagedIdentity/userAssignedIdentities/i", "ContainerInstance/containerGroups/c"]
    {
        assert_eq!(tenant.get(&tenant.id(path)).code(), "InvalidResourceNamespace", "{path}");
    }
}

#[test]
fn providers_list_what_the_operator_has_added() {
    let tenant = Tenant::new(false);
    let providers = format!("{}/providers", tenant.subscription);
    let storage = format!("{providers}/Microsoft.Storage");
    let listed = json!({"resourceType": "storageAccounts", "locations": ["local"], "apiVersions": ["2019-06-01"]});
    assert!(tenant.get(&storage).ok().items("/resourceTypes").contains(&listed));
    tenant.sandbox.withdraw_from_stamp("Microsoft.Storage");
    tenant.get(&storage).refused("InvalidResourceNamespace");
    tenant
        .put("Storage/storageAccounts/store", super::account())
        .refused("InvalidResourceNamespace");
    assert_eq!(tenant.get(&providers).ok().items("/value").len(), 5);
}

#[test]
fn each_cloud_has_only_its_own_locations_and_groups() {
    let tenant = Tenant::new(false);
    let public = |method: &str, path: &str, body: Value| {
        let url = format!("{PUBLIC_ARM}{path}?api-version=2019-10-01");
        tenant.send_with(&tenant.token(PUBLIC_ARM), method, &url, &body)
    };
    let (groups, east) =
        (format!("{}/resourceGroups", tenant.subscription), json!({"location": "eastus"}));
    let other = format!("{groups}/other");
    public("PUT", &other, here(json!({}))).refused("LocationNotAvailable");
    tenant.call("PUT", &other, east.clone()).refused("LocationNotAvailable");
    tenant.put("Network/routeTables/t", east.clone()).refused("LocationNotAvailable");
    public("PUT", &other, east).ok();
    public("DELETE", &tenant.group, Value::Null).refused("ResourceGroupNotFound");
    tenant.get(&other).refused("ResourceGroupNotFound");
    for (listed, only) in
        [(tenant.get(&groups), "group"), (public("GET", &groups, Value::Null), "other")]
    {
        assert_eq!(
            Vec::from_iter(listed.ok().items("/value").iter().map(|it| &it["name"])),
            [only]
        );
    }
    let tagged = tenant.call("PATCH", &tenant.group, json!({"tags": {"a": "b"}})).ok();
    assert_eq!(tagged["tags"]["a"], "b");
}

#[test]
fn a_template_for_the_public_cloud_fails() {
    let tenant = Tenant::new(false);
    let mut resource = network();
    resource["type"] = json!("Microsoft.Network/virtualNetworks");
    (resource["name"], resource["apiVersion"]) = (json!("net"), json!("2018-11-01"));
    let schema = |date| {
        format!("https://schema.management.azure.com/schemas/{date}/deploymentTemplate.json#")
    };
    let good = json!({"$schema": schema("2015-01-01"), "contentVersion": "1.0.0.0", "resources": [resource]});
    let deploy = |template: Value| {
        let body = json!({"properties": {"mode": "Incremental", "template": template}});
        tenant.put("Resources/deployments/d", body)
    };
    let default = |kind: &str, value: Value| json!({"type": kind, "defaultValue": value});
    for (pointer, value, words) in [
        ("/$schema", json!(schema("2019-04-01")), "is not supported"),
        ("/languageVersion", json!("2.0"), "languageVersion"),
        ("/parameters/p", default("string", json!("[concat(utcNow())]")), "'utcNow' is not valid"),
        ("/parameters/p", default("string", json!("[newGuid()]")), "'newGuid' is not valid"),
        ("/parameters/p", default("secureObject", json!({})), "The type of 'p'"),
        ("/resources/0/apiVersion", json!("2023-11-01"), "InvalidResourceType"),
        ("/resources/0/type", json!("Microsoft.Network/natGateways"), "InvalidResourceType"),
    ] {
        deploy(with(&good, pointer, value)).refused(words);
    }
    let newer = "/resources/0/properties/subnets/0/properties/defaultOutboundAccess";
    for (template, state) in [(with(&good, newer, json!(false)), "Failed"), (good, "Succeeded")] {
        deploy(template).ok();
        tenant.pass(300);
        let deployment = tenant.get(&tenant.id("Resources/deployments/d")).ok();
        assert_eq!(deployment.text("/properties/provisioningState"), state);
    }
}

#[test]
fn roles_are_those_of_2015_and_take_a_sid_under_adfs() {
    let tenant = Tenant::new(true);
    let login = tenant.sandbox.cluster_login("demo");
    let sid = tenant.stamp.object_id(&login.object_id);
    let role = |name| {
        let roles = "providers/Microsoft.Authorization/roleDefinitions";
        json!(format!("{}/{roles}/{}", tenant.subscription, role_id(name).unwrap()))
    };
    let good = json!({"properties": {"roleDefinitionId": role("Contributor"), "principalId": sid}});
    tenant.refuses_each(
        &format!("Authorization/roleAssignments/{}", login.client_id),
        &good,
        &[
            ("/properties/principalId", json!(login.object_id), "must be a SID"),
            ("/properties/principalType", json!("ServicePrincipal"), "principalType"),
            ("/properties/condition", json!("x"), "condition"),
            ("/properties/roleDefinitionId", role("Storage Blob Data Reader"), "DoesNotExist"),
        ],
    );
    let write = "Microsoft.Compute/disks/write";
    assert!(tenant.sandbox.read(|world| world.may(&login.object_id, write, &tenant.group)));
    let filter = format!("Authorization/roleAssignments?$filter=principalId%20eq%20'{sid}'");
    assert_eq!(tenant.get(&tenant.id(&filter)).ok().text("/value/0/properties/principalId"), sid);
    let permissions = "/providers/Microsoft.Authorization/permissions";
    let granted = tenant.get(&format!("{}{permissions}", tenant.group)).ok();
    assert_eq!(granted["value"], json!([{"actions": ["*"], "notActions": []}]));
    tenant.get(&format!("{}{permissions}", tenant.subscription)).refused("InvalidResourceType");
}

#[test]
fn a_vault_tells_its_audience_only_in_its_challenge() {
    let tenant = Tenant::new(true);
    let sku = json!({"family": "A", "name": "standard"});
    let good =
        here(json!({"tenantId": tenant.account.tenant_id, "sku": sku, "accessPolicies": []}));
    let roles = ("/properties/enableRbacAuthorization", json!(true), "enableRbacAuthorization");
    let vault = tenant.refuses_each("KeyVault/vaults/safe", &good, &[roles]);
    let url = tenant.sandbox.put_secret("safe", "word", "open sesame").unwrap();
    assert!(url.starts_with("https://safe.vault.stack.example.com/"), "{url}");
    let challenge = tenant.send("GET", &url, &[], String::new());
    let audience = challenge.headers["www-authenticate"].to_str().unwrap().rsplit('"').nth(1);
    let read = |audience: &str, version: &str| {
        let url = format!("{url}?api-version={version}");
        tenant.send_with(&tenant.token(audience), "GET", &url, &Value::Null)
    };
    let audience = audience.unwrap();
    read("https://vault.stack.example.com", "7.1").refused("Unauthorized");
    read(audience, "7.1").refused("access policy");
    tenant.sandbox.let_the_app_read_secrets("safe");
    read(audience, "7.4").refused("latest supported version (7.1)");
    assert_eq!(read(audience, "7.1").ok()["value"], "open sesame");
    tenant.call("DELETE", &vault, Value::Null).ok();
    tenant.put("KeyVault/vaults/safe", good).ok();
}

//! Sizes and zones: what Azure says of one is checked, and what a file leaves open is chosen.

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Value, json};
use touchpaper::simulated::SUBSCRIPTION;
use touchpaper_cluster::Document;
use touchpaper_sandbox::Existing;

use crate::preflight::*;
use crate::support::{World, document};

const REGION: &str = "centralus";
const CONTROL_PLANE_SIZE: &str = "controlPlane.platform.azure.type";
const PULL_SECRET: (&str, &str) =
    ("pullSecret", r#"{"auths":{"quay.io":{"auth":"ZXhhbXBsZTpub3QtYS1wYXNzd29yZA=="}}}"#);
const ULTRA: (&str, &str) = ("platform.azure.defaultMachinePlatform.ultraSSDCapability", "Enabled");

/// None of these three files names a size or a zone.
fn openshift(set: &[(&str, &str)]) -> Document {
    let text = "{apiVersion: v1, baseDomain: example.com, metadata: {name: demo},
        platform: {azure: {region: centralus, baseDomainResourceGroupName: dns}}}";
    document(text, &[&[PULL_SECRET], set].concat())
}

fn kubernetes(set: &[(&str, &str)]) -> Document {
    let text =
        "{apiVersion: touchpaper/v1, distribution: kubernetes, name: demo, region: centralus,
        controlPlane: {count: 1}, pools: [{name: web, count: 2}]}";
    document(text, set)
}

fn dcos(set: &[(&str, &str)]) -> Document {
    let text = "{apiVersion: touchpaper/v1, distribution: dcos, name: demo, region: centralus,
        tfvars: {custom_dcos_download_path: 'https://files.example.com/dcos.sh', dcos_version: 2.2.1,
            num_masters: 1, num_private_agents: 1, num_public_agents: 0}}";
    document(text, set)
}

fn restrict(world: &World, size: &str, zones: &[&str]) {
    world.sandbox.change(|it| it.restrict_size(SUBSCRIPTION, REGION, size, zones));
}

fn set_quota(world: &World, family: &str, limit: u64) {
    world.sandbox.change(|it| it.set_quota(SUBSCRIPTION, REGION, family, limit));
}

/// Each size that Azure now has machines of, with the zone of each machine or scale set.
fn in_azure(world: &World) -> Vec<String> {
    let placed = world.sandbox.inventory().into_values().filter_map(|it| {
        let size = match it["type"].as_str()? {
            "Microsoft.Compute/virtualMachines" => &it["properties"]["hardwareProfile"]["vmSize"],
            "Microsoft.Compute/virtualMachineScaleSets" => &it["sku"]["name"],
            _ => return None,
        };
        let zones = it["zones"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let words = [size.as_str()?.trim_start_matches("Standard_")].into_iter().chain(zones);
        Some(Vec::from_iter(words).join(" "))
    });
    Vec::from_iter(BTreeSet::from_iter(placed))
}

async fn assert_is_identical(world: &World, document: &Document) {
    let body = document.to_json().to_string();
    let (status, reply) = world.call(Method::PUT, "/clusters/demo", body).await;
    assert_eq!(status, 200, "{reply:#}");
}

#[tokio::test]
async fn what_azure_says_of_a_size_or_a_region_is_refused_by_name() {
    let single = ("pools[0].placement", "virtualMachines");
    let ultra = ("pools[0].ultraSSD", "true");
    let gen1 = ("pools[0].image", "Canonical:ubuntu-24_04-lts:server-gen1:latest");
    let cases = [
        (openshift(&[(CONTROL_PLANE_SIZE, "F4as_v6")]), None),
        (openshift(&[(CONTROL_PLANE_SIZE, "D4ls_v5")]), Some(("SizeTooSmall", "8 GB of memory"))),
        (
            openshift(&[
                ("compute[0].replicas", "0"),
                ("compute[0].platform.azure.type", "B2ls_v2"),
            ]),
            Some(("SizeTooSmall", "worker needs 8")),
        ),
        (kubernetes(&[("controlPlane.size", "B2ts_v2")]), Some(("SizeTooSmall", "kubeadm"))),
        (kubernetes(&[("pools[0].size", "B2ts_v2"), ("controlPlane.size", "E2_v5")]), None),
        (kubernetes(&[single, ("pools[0].faultDomains", "3")]), None),
        (
            kubernetes(&[single, ("pools[0].faultDomains", "3"), ("region", "uksouth")]),
            Some(("TooManyFaultDomains", "uksouth has 2")),
        ),
        (openshift(&[ULTRA]), None),
        (
            openshift(&[ULTRA, ("platform.azure.region", "ukwest")]),
            Some(("SizeUnsuitable", "availability set")),
        ),
        (kubernetes(&[ultra, ("region", "ukwest")]), None),
        (kubernetes(&[ultra, ("region", "westcentralus")]), Some(("SizeUnsuitable", "Ultra"))),
        (
            kubernetes(&[ultra, ("pools[0].zones", "3"), ("region", "qatarcentral")]),
            Some(("SizeUnsuitable", "Ultra disks in zone 3")),
        ),
        (kubernetes(&[ultra, ("pools[0].size", "D8_v4")]), Some(("SizeUnsuitable", "Ultra"))),
        (
            kubernetes(&[("pools[0].osDisk.type", "Premium_ZRS"), ("region", "ukwest")]),
            Some(("DiskNotOffered", "Premium_ZRS")),
        ),
        (kubernetes(&[("pools[0].size", "D4s_v6")]), None),
        (kubernetes(&[("pools[0].size", "D4s_v6"), gen1]), Some(("SizeUnsuitable", "NVMe"))),
        (
            dcos(&[
                ("tfvars.bootstrap_vm_size", "D2s_v6"),
                ("tfvars.os", "OpenLogic:CentOS:7_9-gen2:latest"),
            ]),
            Some(("SizeUnsuitable", "SCSI data disk")),
        ),
        (openshift(&[(CONTROL_PLANE_SIZE, "DC8as_v5")]), Some(("SizeUnsuitable", "confidential"))),
        (openshift(&[("platform.azure.outboundType", "NATGatewayMultiZone")]), None),
        (
            openshift(&[
                ("platform.azure.outboundType", "NATGatewayMultiZone"),
                ("platform.azure.region", "ukwest"),
            ]),
            Some(("ZoneNotAvailable", "NATGatewayMultiZone")),
        ),
    ];
    for (number, (document, expected)) in cases.into_iter().enumerate() {
        let plan = plan(&World::new(), &document).await;
        let (problems, (code, words)) = (&plan["problems"], expected.unzip());
        assert_eq!(codes(problems), Vec::from_iter(code), "case {number}: {problems:#}");
        assert!(problems.to_string().contains(words.unwrap_or("")), "case {number}: {problems:#}");
    }
}

#[tokio::test]
async fn a_closed_series_is_answered_with_another_series_and_never_with_more_quota() {
    let named = openshift(&[(CONTROL_PLANE_SIZE, "Standard_D8s_v3")]);
    for (quota, problems) in [(0, &["SizeRestricted"][..]), (8, &["QuotaTooLow"]), (100, &[])] {
        let world = World::new();
        if quota > 0 {
            set_quota(&world, "standardDSv3Family", quota);
        }
        let plan = plan(&world, &named).await;
        assert_problems(&plan, problems);
        assert_eq!(codes(&plan["warnings"]).contains(&"SeriesClosed"), quota > 0);
        for problem in plan["problems"].as_array().unwrap() {
            assert!(problem["advice"].as_str().unwrap().contains("Choose a series of v5"));
        }
    }
}

#[tokio::test]
async fn a_silent_file_gets_the_first_series_that_is_unrestricted_and_has_quota() {
    let cases = [
        (
            openshift(&[]),
            &["D4ds_v5 1", "D4ds_v5 2", "D4ds_v5 3", "D8ds_v5 1", "D8ds_v5 2", "D8ds_v5 3"][..],
        ),
        (kubernetes(&[]), &["D4ds_v5"]),
        (dcos(&[]), &["D2ds_v5", "D4ds_v5"]),
    ];
    for (document, expected) in cases {
        let world = World::new();
        set_quota(&world, "standardDSv5Family", 1);
        for cores in [2, 4, 8] {
            restrict(&world, &format!("Standard_D{cores}as_v5"), &[]);
        }
        let plan = plan(&world, &document).await;
        assert!(plan["choices"][0]["size"].as_str().unwrap().ends_with("ds_v5"), "{plan:#}");

        world.submit(&document).await;
        assert_is_identical(&world, &document).await;
        world.settle().await;
        world.expect("demo", "ready").await;
        assert_eq!(in_azure(&world), expected);
        assert!(world.log("demo").await.contains("Chose Standard_D4ds_v5"));
        set_quota(&world, "standardDSv5Family", 100);
        assert_is_identical(&world, &document).await;
    }
}

#[tokio::test]
async fn groups_share_a_quota_with_named_groups_and_with_other_installs() {
    let world = World::new();
    set_quota(&world, "standardDSv5Family", 10);
    let partly_named = kubernetes(&[("pools[0].size", "D4s_v5")]);
    let expected = json!([{"group": "control-plane", "size": "Standard_D4as_v5", "zones": []}]);
    assert_eq!(plan(&world, &partly_named).await["choices"], expected);

    world.submit(&kubernetes(&[("name", "first"), ("pools[0].count", "1")])).await;
    world.run_to_step("first", "network").await;
    let second = plan(&world, &kubernetes(&[])).await;
    assert_problems(&second, &[]);
    assert_eq!(
        second["machines"],
        json!([{"size": "Standard_D4as_v5", "spot": false, "count": 3, "cores": 12}])
    );
}

#[tokio::test]
async fn without_quota_for_any_series_the_first_is_reported_and_a_retry_chooses_again() {
    let world = World::new();
    let families = ["DSv5", "DASv5", "DDSv5", "DADSv5", "DSv4", "DASv4", "Dsv6", "Dav6"];
    families.iter().for_each(|it| set_quota(&world, &format!("standard{it}Family"), 0));
    let error = world.try_install(&kubernetes(&[])).await["error"].clone();
    assert!(error["message"].as_str().unwrap().contains("standardDSv5Family"), "{error:#}");

    set_quota(&world, "standardDav6Family", 12);
    world.call(Method::POST, "/clusters/demo/retry", "").await;
    world.settle().await;
    world.expect("demo", "ready").await;
    assert_eq!(in_azure(&world), ["D4as_v6"]);
}

#[tokio::test]
async fn the_installer_gets_only_zones_that_can_be_used() {
    let world = World::new();
    restrict(&world, "Standard_E8s_v5", &["2"]);
    restrict(&world, "Standard_D4s_v5", &["3"]);
    world.install(&openshift(&[(CONTROL_PLANE_SIZE, "E8s_v5")])).await;
    // The workers' first series lacks a zone, so they get the next.
    let expected = ["D4as_v5 1", "D4as_v5 2", "D4as_v5 3", "E8s_v5 1", "E8s_v5 3"];
    assert_eq!(in_azure(&world), expected);

    restrict(&world, "Standard_E16s_v5", &["1", "2", "3"]);
    world.clock.skip_to(world.app.engine.now() + time::Duration::minutes(2));
    let nowhere = openshift(&[(CONTROL_PLANE_SIZE, "E16s_v5"), ("metadata.name", "other")]);
    assert_problems(&plan(&world, &nowhere).await, &["ZoneNotAvailable"]);
}

#[tokio::test]
async fn ultra_disks_get_the_zones_that_have_them() {
    let document = kubernetes(&[("pools[0].ultraSSD", "true"), ("region", "qatarcentral")]);
    let world = World::new();
    world.install(&document).await;
    assert_eq!(in_azure(&world), ["D4s_v5", "D4s_v5 1 2"]);
    assert_is_identical(&world, &document).await;
}

#[tokio::test]
async fn masters_leave_a_chosen_zone_for_which_azure_refuses_the_whole_template() {
    let world = World::new();
    world.submit(&openshift(&[])).await;
    world.run_to_step("demo", "network").await;
    restrict(&world, "Standard_D8s_v5", &["2"]);
    world.settle().await;
    world.expect("demo", "ready").await;
    let masters = in_azure(&world).into_iter().filter(|it| it.starts_with("D8"));
    assert_eq!(Vec::from_iter(masters), ["D8s_v5 1", "D8s_v5 3"]);
}

#[tokio::test]
async fn a_chosen_size_that_azure_refuses_is_replaced_where_no_machine_has_it_yet() {
    let cases = [
        (kubernetes(&[]), "network", &["D4as_v5"][..]),
        (dcos(&[]), "network", &["D2s_v5", "D4as_v5"]),
    ];
    for (document, step, expected) in cases {
        let world = World::new();
        world.submit(&document).await;
        world.run_to_step("demo", step).await;
        restrict(&world, "Standard_D4s_v5", &[]);
        world.settle().await;
        world.expect("demo", "ready").await;
        assert_eq!(in_azure(&world), expected);
        assert_is_identical(&world, &document).await;
    }
}

#[tokio::test]
async fn a_named_or_rendered_size_that_azure_refuses_fails_with_the_way_forward() {
    let cases = [
        (kubernetes(&[("controlPlane.size", "D8s_v5")]), "control-plane"),
        (openshift(&[]), "machines"),
    ];
    for (document, step) in cases {
        let world = World::new();
        world.submit(&document).await;
        world.run_to_step("demo", "network").await;
        restrict(&world, "Standard_D8s_v5", &[]);
        world.settle().await;
        let error = &world.expect("demo", "failed").await["error"];
        assert_eq!((&error["code"], &error["step"]), (&json!("SkuNotAvailable"), &json!(step)));
        assert!(error["advice"].as_str().unwrap().contains("and apply it"), "{error:#}");
    }
}

#[tokio::test]
async fn a_confidential_disk_and_boot_logs_need_resources_of_the_right_kind() {
    let group = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/shared/providers");
    let confidential = "{type: Standard_DC8as_v5, osDisk: {securityProfile: {
        securityEncryptionType: DiskWithVMGuestState, diskEncryptionSet: {
            subscriptionId: 5a4db0c5-0000-4000-8000-000000000001, resourceGroup: shared, name: keys}}},
        settings: {securityType: ConfidentialVM, confidentialVM: {uefiSettings: {
            secureBoot: Enabled, virtualizedTrustedPlatformModule: Enabled}}}}";
    let logs =
        "{bootDiagnostics: {type: UserManaged, resourceGroup: shared, storageAccountName: logs}}";
    for (options, id, region, words) in [
        (
            confidential,
            "Microsoft.Compute/diskEncryptionSets/keys",
            REGION,
            "a confidential disk needs",
        ),
        (logs, "Microsoft.Storage/storageAccounts/logs", "eastus", "is in eastus"),
    ] {
        let text = format!(
            "{{apiVersion: v1, baseDomain: example.com, metadata: {{name: demo}},
              controlPlane: {{platform: {{azure: {options}}}}},
              platform: {{azure: {{region: centralus, baseDomainResourceGroupName: dns}}}}}}"
        );
        let document = document(&text, &[PULL_SECRET]);
        assert_problems(&plan(&World::new(), &document).await, &[]);

        let world = World::new();
        world
            .sandbox
            .provide(Existing::Resource { id: format!("{group}/{id}"), region: region.into() });
        let plan = plan(&world, &document).await;
        assert_problems(&plan, &["ResourceUnsuitable"]);
        assert!(plan["problems"][0]["message"].as_str().unwrap().contains(words), "{plan:#}");
    }
}

#[tokio::test]
async fn an_app_that_may_not_list_sizes_takes_the_first_series_and_meets_kubeadms_own_minimum() {
    let world = World::new();
    world.wire.intercept(|request| {
        let refusal = json!({"error": {"code": "AuthorizationFailed", "message": "No."}});
        let reply = http::Response::builder().status(403).body(refusal.to_string().into());
        request.uri().path().ends_with("/skus").then(|| reply.unwrap())
    });
    let document = kubernetes(&[("controlPlane.size", "B2ts_v2")]);
    assert_eq!(plan(&world, &document).await["choices"][0]["size"], "Standard_D4s_v5");
    let error = &world.try_install(&document).await["error"];
    assert!(error.to_string().contains("[ERROR Mem]"), "{error:#}");
}

#[tokio::test]
async fn masters_leave_a_zone_that_only_azures_refusal_names() {
    let world = World::new();
    world.wire.intercept(|request| {
        let template: Value = serde_json::from_slice(request.body()).ok()?;
        let resources = template["properties"]["template"]["resources"].as_array()?;
        resources.iter().find(|it| {
            it["type"] == "Microsoft.Compute/virtualMachines" && it["zones"] == json!(["3"])
        })?;
        let message = "The requested size is currently not available in location 'centralus' zones '3'.";
        let details = json!([{"code": "SkuNotAvailable", "message": message}]);
        let error = json!({"code": "InvalidTemplateDeployment", "message": "Not valid.", "details": details});
        http::Response::builder().status(400).body(json!({"error": error}).to_string().into()).ok()
    });
    world.install(&openshift(&[("compute[0].replicas", "0")])).await;
    assert_eq!(in_azure(&world), ["D8s_v5 1", "D8s_v5 2"]);
}

//! Preflight and `plan`: every problem at once, before anything is billed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use http::Method;
use serde_json::{Value, json};
use touchpaper::simulated::{self, SUBSCRIPTION};
use touchpaper_cluster::Document;
use touchpaper_sandbox::arm::role_id;

use crate::openshift::bundled;
use crate::support::{World, document, example};

pub const OPENSHIFT: &str = "openshift/install-config.yaml";
pub const KUBERNETES: &str = "kubernetes/cluster.yaml";
pub const DCOS: &str = "dcos/cluster.yaml";
pub const IN_A_NETWORK: [&str; 2] = ["openshift/existing-network.yaml", "kubernetes/private.yaml"];

pub fn file(path: &str, set: &[(&str, &str)]) -> Document {
    document(&example(path), set)
}

/// Has what the file names, and provides nothing more.
pub fn world_for(document: &Document) -> World {
    let world = World::new().without_the_layer();
    simulated::provide(&world.sandbox, document);
    world
}

pub async fn plan(world: &World, document: &Document) -> Value {
    let path = format!("/clusters/{}/plan", document.cluster.name);
    let (status, plan) = world.call(Method::POST, &path, document.to_json().to_string()).await;
    assert_eq!(status, 200, "{plan:#}");
    plan
}

/// Sorted, each once.
pub fn codes(list: &Value) -> Vec<&str> {
    let all = list.as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap());
    all.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

#[track_caller]
pub fn assert_problems(plan: &Value, expected: &[&str]) {
    assert_eq!(codes(&plan["problems"]), expected, "{:#}", plan["problems"]);
}

fn set_cores(world: &World, limit: u64) {
    world.sandbox.change(|it| it.set_quota(SUBSCRIPTION, "centralus", "cores", limit));
}

#[tokio::test]
async fn every_example_passes_every_check_and_a_plan_writes_nothing() {
    let world = World::new();
    world.app.prepare().await.unwrap();
    world.wire.intercept(|request| {
        let signs_in = request.uri().path().ends_with("/token");
        assert!(request.method().is_safe() || signs_in, "{}", request.uri());
        None
    });
    for folder in ["openshift", "kubernetes", "dcos"] {
        let folder = format!("{}/examples/{folder}", env!("CARGO_MANIFEST_DIR"));
        for entry in std::fs::read_dir(folder).unwrap() {
            let text = std::fs::read_to_string(entry.unwrap().path()).unwrap();
            let example = document(&text, &[]);
            // A stamp cannot answer every check, and has tests of its own.
            if example.cluster.home().is_stamp() {
                continue;
            }
            let plan = plan(&world, &example).await;
            assert_problems(&plan, &[]);
            assert!(!codes(&plan["warnings"]).contains(&"NotChecked"), "{:#}", plan["warnings"]);
            assert_eq!(plan["simulated"], true);
        }
    }
}

#[tokio::test]
async fn cores_include_the_bootstrap_machine_the_workers_and_members_that_join_later() {
    let world = World::new();
    let cases = [
        (file(OPENSHIFT, &[]), 4 * 8 + 3 * 4, true),
        (bundled(&world), 4 * 8 + 3 * 4, false),
        (file(KUBERNETES, &[]), 3 * 2 + 3 * 4, false),
    ];
    for (document, cores, estimated) in cases {
        let plan = plan(&world, &document).await;
        assert_eq!((&plan["cores"], &plan["estimated"]), (&json!(cores), &json!(estimated)));
    }
}

#[tokio::test]
async fn every_problem_comes_at_once_and_nothing_is_made() {
    let named = [("tfvars.bootstrap_vm_size", "Standard_D2s_v5")];
    for document in [file(OPENSHIFT, &[]), file(KUBERNETES, &[]), file(DCOS, &named)] {
        let (world, region) = (world_for(&document), &document.cluster.region);
        let size = plan(&world, &document).await["machines"][0]["size"].clone();
        let app = world.sandbox.account().app.object_id;
        world.sandbox.change(|it| {
            it.unregister_provider(SUBSCRIPTION, "Microsoft.Network");
            it.restrict_size(SUBSCRIPTION, region, size.as_str().unwrap(), &[]);
            it.set_quota(SUBSCRIPTION, region, "cores", 4);
            it.revoke_all(&app);
            it.grant(
                &app,
                role_id("Reader").unwrap(),
                &format!("/subscriptions/{SUBSCRIPTION}"),
                None,
            );
        });
        world.clock.skip_to(world.app.engine.now() + time::Duration::minutes(2));
        let before = world.sandbox.inventory();
        let error = world.try_install(&document).await["error"].clone();
        let expected =
            ["PermissionMissing", "ProviderNotRegistered", "QuotaTooLow", "SizeRestricted"];
        assert_eq!(codes(&error["details"]), expected, "{error:#}");
        assert_eq!(world.sandbox.inventory(), before);
    }
}

#[tokio::test]
async fn a_contributor_is_told_each_scope_on_which_it_cannot_assign_roles() {
    let document = file(OPENSHIFT, &[]);
    let world = world_for(&document);
    let (app, scope) =
        (world.sandbox.account().app.object_id, format!("/subscriptions/{SUBSCRIPTION}"));
    world.sandbox.change(|it| {
        it.revoke_all(&app);
        it.grant(&app, role_id("Contributor").unwrap(), &scope, None);
    });
    let plan = plan(&world, &document).await;
    let problems = plan["problems"].as_array().unwrap();
    let scopes =
        problems.iter().map(|it| it["target"].as_str().unwrap().rsplit('/').next().unwrap());
    assert_eq!(scopes.collect::<Vec<_>>(), [SUBSCRIPTION, "example.com"]);
    let message =
        format!("The identity {app} lacks Microsoft.Authorization/roleAssignments/write.");
    assert!(problems.iter().all(|it| it["message"] == message), "{problems:#?}");
}

#[tokio::test]
async fn a_check_that_the_app_may_not_make_is_a_warning() {
    let document = file(KUBERNETES, &[]);
    let world = world_for(&document);
    world.wire.intercept(|request| {
        let path = request.uri().path();
        let body = r#"{"error": {"code": "AuthorizationFailed", "message": "No."}}"#;
        let refusal = http::Response::builder().status(403).body(body.into()).unwrap();
        ["/usages", "/skus", "/permissions"]
            .iter()
            .any(|end| path.ends_with(end))
            .then_some(refusal)
    });
    let plan = plan(&world, &document).await;
    assert_problems(&plan, &[]);
    assert_eq!(codes(&plan["warnings"]), ["NotChecked"]);
}

#[tokio::test]
async fn what_a_size_or_an_image_cannot_give_is_named() {
    let cases: [(&[_], _, _); 5] = [
        (&[("region", "nowhere")], "RegionNotAvailable", "nowhere"),
        (&[("pools[0].size", "Standard_D4s_v9")], "SizeNotOffered", "D4s_v9"),
        (
            &[("pools[0].image", "Canonical:ubuntu-24_04-lts:server-arm64:latest")],
            "SizeUnsuitable",
            "Arm64",
        ),
        (
            &[
                ("pools[0].size", "Standard_D4s_v6"),
                ("pools[0].image", "Canonical:ubuntu-24_04-lts:server-gen1:latest"),
            ],
            "SizeUnsuitable",
            "V1",
        ),
        (&[("pools[0].image", "Canonical:absent:server:latest")], "ImageNotFound", "absent"),
    ];
    let world = world_for(&file(KUBERNETES, &[]));
    for (set, code, word) in cases {
        let plan = plan(&world, &file(KUBERNETES, set)).await;
        assert_problems(&plan, &[code]);
        assert!(plan["problems"].to_string().contains(word), "{plan:#}");
    }
}

#[tokio::test]
async fn each_capability_that_azure_denies_a_size_is_named() {
    let set = [
        ("controlPlane.size", "Standard_D4ds_v5"),
        ("pools[0].size", "Standard_D4ds_v5"),
        ("pools[0].spot", "true"),
        ("pools[0].acceleratedNetworking", "true"),
        ("pools[0].osDisk.ephemeral", "true"),
        ("pools[0].security.type", "trustedLaunch"),
        ("pools[0].security.encryptionAtHost", "true"),
    ];
    let document = file(KUBERNETES, &set);
    assert_problems(&plan(&world_for(&document), &document).await, &[]);

    let stated = [
        ("PremiumIO", "False", "premium"),
        ("LowPriorityCapable", "False", "Spot"),
        ("AcceleratedNetworkingEnabled", "False", "accelerated"),
        ("EphemeralOSDiskSupported", "False", "ephemeral"),
        ("TrustedLaunchDisabled", "True", "trusted launch"),
        ("EncryptionAtHostSupported", "False", "encrypt"),
        ("MaxDataDiskCount", "0", "data disks"),
    ];
    let sku = json!({
        "resourceType": "virtualMachines",
        "name": "Standard_D4ds_v5",
        "locationInfo": [{"location": "centralus", "zones": ["3", "1", "2"]}],
        "capabilities": stated.map(|(name, value, _)| json!({"name": name, "value": value})),
    });
    let (world, listing) = (world_for(&document), json!({"value": [sku]}).to_string());
    world.wire.intercept(move |request| {
        request.uri().path().ends_with("/skus").then(|| http::Response::new(listing.clone().into()))
    });
    let plan = plan(&world, &document).await;
    assert_problems(&plan, &["SizeUnsuitable"]);
    for (.., words) in stated {
        assert!(plan["problems"].to_string().contains(words), "{words}: {:#}", plan["problems"]);
    }
}

#[tokio::test]
async fn terms_that_were_never_accepted_are_reported() {
    let image = [
        ("pools[0].image.publisher", "kinvolk"),
        ("pools[0].image.offer", "flatcar-container-linux-free"),
        ("pools[0].image.sku", "stable-gen2"),
        ("pools[0].image.version", "latest"),
        ("pools[0].image.plan", "true"),
    ];
    let (world, paid) = (world_for(&file(KUBERNETES, &[])), file(KUBERNETES, &image));
    assert_problems(&plan(&world, &paid).await, &["TermsNotAccepted"]);
    simulated::provide(&world.sandbox, &paid);
    assert_problems(&plan(&world, &paid).await, &[]);
}

#[tokio::test]
async fn spot_machines_count_against_their_own_quota_and_others_against_their_family() {
    let (regular, spot) = (file(KUBERNETES, &[]), file(KUBERNETES, &[("pools[0].spot", "true")]));
    let world = world_for(&regular);
    world.sandbox.change(|it| {
        it.set_quota(SUBSCRIPTION, "centralus", "standardDSv5Family", 6);
        it.set_quota(SUBSCRIPTION, "centralus", "lowPriorityCores", 11);
    });
    for (document, words) in [
        (regular, "standardDSv5Family in centralus: the cluster needs 18"),
        (spot, "Spot vCPUs in centralus: the cluster needs 12"),
    ] {
        let problems = plan(&world, &document).await["problems"].clone();
        assert_eq!(problems.as_array().unwrap().len(), 1, "{problems:#}");
        assert!(problems.to_string().contains(words), "{problems:#}");
    }
}

#[tokio::test]
async fn caps_and_the_pull_secret_are_checked_without_a_bundle() {
    let document = file(OPENSHIFT, &[("release", "4.19.0")]);
    let world = world_for(&document);
    world.sandbox.revoke_registry_user("example");
    world.sandbox.change(|it| {
        let galleries = format!(
            "/subscriptions/{SUBSCRIPTION}/resourceGroups/dns/providers/Microsoft.Compute/galleries"
        );
        for number in 0..100 {
            it.put_unchecked(&format!("{galleries}/g{number}"), json!({"location": "centralus"}));
        }
        // The installer's account, and the cluster's.
        it.set_cap(SUBSCRIPTION, "Microsoft.Storage/storageAccounts", 1);
    });
    let expected = ["QuotaTooLow", "SubscriptionFull", "UNAUTHORIZED"];
    assert_problems(&plan(&world, &document).await, &expected);
}

#[tokio::test]
async fn installs_that_start_together_share_the_quota_and_a_retry_sees_it_raised() {
    let documents = ["a", "b", "c"].map(|name| file(KUBERNETES, &[("name", name)]));
    let world = world_for(&documents[0]);
    set_cores(&world, 2 * 18 + 17);
    let reads = Arc::new(AtomicUsize::new(0));
    let counted = reads.clone();
    world.wire.intercept(move |request| {
        counted.fetch_add(request.uri().path().ends_with("/skus").into(), Relaxed);
        None
    });
    for document in &documents {
        world.submit(document).await;
        world.host.dispatch(&*world.handler).await;
    }
    let error = world.expect("c", "failed").await["error"].clone();
    assert!(error["message"].as_str().unwrap().contains("under way will take 36"), "{error:#}");
    assert_eq!(reads.load(Relaxed), 2, "once for all, and once to confirm the problem");

    set_cores(&world, 3 * 18);
    assert_eq!(world.call(Method::POST, "/clusters/c/retry", "").await.0, 202);
    world.host.dispatch(&*world.handler).await;
    assert_eq!(world.expect("c", "installing").await["steps"][0]["state"], "done");
}

#[tokio::test]
async fn machines_that_exist_are_not_counted_twice() {
    let world = world_for(&file(KUBERNETES, &[]));
    set_cores(&world, 2 * 18);
    world.submit(&file(KUBERNETES, &[])).await;
    world.run_to_step("demo", "pools").await;
    assert_problems(&plan(&world, &file(KUBERNETES, &[("name", "second")])).await, &[]);
}

#[tokio::test]
async fn a_plan_message_is_kept_as_a_refusal_only_if_it_has_problems() {
    let world = World::new();
    for size in ["Standard_D4s_v5", "Standard_D4s_v9"] {
        let cluster = file(KUBERNETES, &[("pools[0].size", size)]).to_json();
        world.send("requests", &json!({"action": "plan", "cluster": cluster}).to_string()).await;
    }
    world.settle().await;
    let refusals = world.get("/refusals").await["value"].clone();
    assert_eq!(refusals.as_array().unwrap().len(), 1, "{refusals:#}");
    assert_eq!(refusals[0]["error"]["code"], "SizeNotOffered");
    assert_eq!(world.get("/clusters").await["value"], json!([]));
}

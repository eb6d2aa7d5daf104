//! A member's file names only what an admin has allowed them, and nothing of another cluster's.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};
use touchpaper::simulated::{self, SUBSCRIPTION};
use touchpaper_cluster::Document;
use touchpaper_cluster::openshift::secret;
use touchpaper_operations::setting;

use crate::access::{TEAM, call_as, id_of, sign_in_with_entra, with_entra};
use crate::destroy_obstacles::own_group;
use crate::kubernetes::{USERS_NETWORK, file, small};
use crate::openshift_options::*;
use crate::pools::pool;
use crate::support::World;

fn allowing(allowed: &Value) -> World {
    World::with(1, |settings| {
        settings.insert(setting::VAULTS, "team");
        sign_in_with_entra(settings, &allowed.to_string());
    })
}

fn id(kind: &str, name: &str) -> String {
    format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/shared/providers/Microsoft.{kind}/{name}")
}

fn identity(name: &str) -> String {
    id("ManagedIdentity/userAssignedIdentities", name)
}

fn with_identity(id: &str) -> String {
    small(&format!("identity: {{type: userAssigned, id: {id}}}")).to_json().to_string()
}

/// The code, and the target of each problem.
fn refused((status, reply): (u16, Value)) -> (String, Vec<String>) {
    assert_eq!(status, 403, "{reply:#}");
    let error = &reply["error"];
    let problems = error["details"].as_array().filter(|it| !it.is_empty()).cloned();
    let targets = problems.unwrap_or(vec![error.clone()]).into_iter();
    let targets = targets.map(|it| it["target"].as_str().unwrap().to_lowercase());
    (error["code"].as_str().unwrap().to_owned(), targets.collect())
}

/// Every id in the path or the body of a write to ARM, from now on.
fn watch_writes(world: &World) -> Arc<Mutex<BTreeSet<String>>> {
    let ids = Arc::<Mutex<BTreeSet<String>>>::default();
    let (seen, start) = (ids.clone(), format!("/subscriptions/{SUBSCRIPTION}/resourcegroups/"));
    world.wire.intercept(move |request| {
        if request.method() == Method::PUT && request.uri().host() == Some("management.azure.com") {
            let text =
                format!("{} {}", request.uri().path(), String::from_utf8_lossy(request.body()));
            let text = text.to_lowercase();
            let rests =
                text.split(&start).skip(1).filter_map(|it| it.split([' ', '"', '\'']).next());
            seen.lock().unwrap().extend(rests.map(|rest| format!("{start}{rest}/")));
        }
        None
    });
    ids
}

/// What the refusal lists must be enough, and must cover all that the install then asks of Azure.
async fn assert_needs(count: usize, cluster: impl Fn(&World) -> Document) {
    let world = allowing(&json!({}));
    let file = cluster(&world).to_json().to_string();
    let (code, needed) =
        refused(call_as(&world, "team-ann", Method::PUT, "/clusters/demo", &file).await);
    assert_eq!((code.as_str(), needed.len()), ("NotAllowed", count), "{needed:#?}");

    let world = allowing(&json!({TEAM: needed}));
    let (file, written) = (cluster(&world).to_json().to_string(), watch_writes(&world));
    refused(call_as(&world, "cy", Method::PUT, "/clusters/demo", &file).await);
    let (status, reply) = call_as(&world, "team-ann", Method::PUT, "/clusters/demo", &file).await;
    assert_eq!(status, 202, "{reply:#}");
    world.settle().await;
    let record = world.app.engine.store.find("demo").await.unwrap().unwrap();
    assert_eq!(record.failure(), None);
    let own = world.app.blueprint_of(&record).footprint().own_groups.into_iter();
    let own = own.map(|name| format!("/subscriptions/{SUBSCRIPTION}/resourcegroups/{name}"));
    let scopes = Vec::from_iter(own.chain(needed).map(|it| format!("{it}/")));
    let written = written.lock().unwrap();
    assert!(written.len() > count);
    for id in written.iter() {
        assert!(scopes.iter().any(|scope| id.starts_with(scope)), "{id} was never asked for");
    }
}

#[tokio::test]
async fn all_that_a_kubernetes_or_dcos_file_names_must_be_allowed() {
    let pool = json!({
        "name": "general",
        "count": 1,
        "identities": [identity("workers")],
        "proximityPlacementGroup": id("Compute/proximityPlacementGroups", "near"),
        "security": {"diskEncryptionSet": id("Compute/diskEncryptionSets", "keys")},
    });
    let keys = format!(
        "controlPlane: {{count: 1}}\npools: [{pool}]\nidentity: {{type: userAssigned, id: {}}}\n\
         api: {{dnsZone: {{name: example.com, resourceGroup: dns}}}}\n{USERS_NETWORK}",
        identity("members")
    );
    assert_needs(6, |_| file(&keys)).await;
    let image = id("Compute/images", "centos");
    assert_needs(1, |_| crate::dcos::dev(&[("tfvars.os", &image)])).await;
}

#[tokio::test]
async fn all_that_an_install_config_or_a_bundle_names_must_be_allowed() {
    let options =
        [OWN_NETWORK, OWN_GROUP, OWN_IDENTITY, ENCRYPTION_SET, OWN_DIAGNOSTICS, STORAGE_KEY];
    assert_needs(8, |_| with(&options)).await;
    assert_needs(1, crate::openshift::bundled).await;
}

#[tokio::test]
async fn a_rendering_that_names_more_than_its_file_is_refused_before_any_role_is_granted() {
    let (world, plain, greedy) = (with_entra(), with(&[]), with(&[OWN_IDENTITY]));
    simulated::provide(&world.sandbox, &greedy);
    let other = BASE64_STANDARD.encode(greedy.secrets.get(secret::INSTALL_CONFIG).unwrap());
    world.wire.tamper(move |properties| {
        for parameter in
            properties["parameters"].as_object_mut().into_iter().flat_map(|it| it.values_mut())
        {
            let text = BASE64_STANDARD.decode(parameter["value"].as_str().unwrap_or_default());
            if String::from_utf8_lossy(&text.unwrap_or_default()).contains("baseDomain") {
                parameter["value"] = other.clone().into();
            }
        }
    });
    call_as(&world, "cy", Method::PUT, "/clusters/demo", &plain.to_json().to_string()).await;
    world.settle().await;
    let error = &call_as(&world, "cy", Method::GET, "/clusters/demo", "").await.1["error"];
    assert_eq!(
        (&error["code"], &error["step"]),
        (&json!("NotAllowed"), &json!("render")),
        "{error}"
    );
}

#[tokio::test]
async fn another_clusters_identity_or_network_is_refused_though_its_subscription_is_allowed() {
    let world = with_entra();
    call_as(&world, "owner", Method::PUT, "/clusters/first", &small("").to_json().to_string())
        .await;
    world.settle().await;
    let (group, world) = (own_group(&world), world.without_the_layer());
    let inventory = world.sandbox.inventory();
    let find = |kind: &str| {
        inventory.keys().find(|id| id.starts_with(&group) && id.contains(kind)).unwrap()
    };
    let name = |id: &str| id.rsplit('/').next().unwrap().to_owned();
    let network = format!(
        "network: {{existing: {{resourceGroup: {}, name: {}}}, controlPlaneSubnet: a, nodeSubnet: b}}",
        name(&group),
        name(find("/virtualnetworks/"))
    );
    for file in
        [with_identity(find("/userassignedidentities/")), small(&network).to_json().to_string()]
    {
        for (who, route) in [
            ("cy", "demo/apply"),
            ("cy", "demo/plan"),
            ("owner", "demo/apply"),
            ("owner", "first/apply"),
        ] {
            let reply =
                call_as(&world, who, Method::POST, &format!("/clusters/{route}"), &file).await;
            assert_eq!(refused(reply).0, "AnotherClusters", "{who} {route}");
        }
        assert_eq!(
            call_as(&world, "admin", Method::POST, "/clusters/demo/plan", &file).await.0,
            200
        );
    }
    let absent =
        call_as(&world, "cy", Method::PUT, "/clusters/demo", &with_identity(&identity("later")))
            .await;
    assert_eq!(refused(absent).0, "ResourceNotFound");
}

#[tokio::test]
async fn an_allowance_covers_no_longer_name_and_a_pool_is_held_to_it_too() {
    let world = allowing(&json!({id_of("cy"): [identity("team").to_uppercase()]}));
    let plan = async |file: String| {
        call_as(&world, "cy", Method::POST, "/clusters/demo/plan", &file).await
    };
    assert_eq!(plan(with_identity(&identity("team"))).await.0, 200);
    refused(plan(with_identity(&identity("team-admin"))).await);
    let pool = pool(
        "size: 1\nmaxSize: 4",
        &format!("identity: {{type: userAssigned, id: {}}}", identity("other")),
    );
    for route in ["plan", "apply"] {
        refused(call_as(&world, "cy", Method::POST, &format!("/pools/ci/{route}"), &pool).await);
    }
}

#[tokio::test]
async fn a_cluster_that_changes_hands_keeps_what_it_has_and_gains_nothing() {
    let (world, file) = (allowing(&json!({})), with_identity(&identity("team")));
    call_as(&world, "admin", Method::PUT, &format!("/clusters/demo?owner={}", id_of("cy")), &file)
        .await;
    world.settle().await;
    let mut file: Value = serde_json::from_str(&file).unwrap();
    file["pools"][0]["count"] = 2.into();
    assert_eq!(
        call_as(&world, "cy", Method::POST, "/clusters/demo/apply", &file.to_string()).await.0,
        202
    );
    world.settle().await;
    file["pools"][0]["identities"] = json!([identity("more")]);
    let reply =
        call_as(&world, "cy", Method::POST, "/clusters/demo/apply", &file.to_string()).await;
    assert_eq!(refused(reply).1, [identity("more").to_lowercase()]);
}

#[tokio::test]
async fn a_vault_is_not_even_asked_for_a_secret_that_the_member_may_not_name() {
    let url = |name: &str| format!("https://team.vault.azure.net/secrets/{name}");
    let world =
        allowing(&json!({"everyone": [url("pull")], TEAM: ["https://team.vault.azure.net"]}));
    let reads = Arc::new(Mutex::new(0));
    let counted = reads.clone();
    world.wire.intercept(move |request| {
        *counted.lock().unwrap() += usize::from(request.uri().path().starts_with("/secrets/"));
        None
    });
    for (who, name, status) in [
        ("cy", "pull-admin", 403),
        ("cy", "pull", 200),
        ("team-ann", "any", 200),
        ("admin", "any", 200),
    ] {
        world.sandbox.put_secret("team", name, "hunter2").unwrap();
        world.sandbox.let_the_app_read_secrets("team");
        let mut file = small("").to_json();
        file["registry"] = json!({"server": "a.example", "username": "me", "password": {"fromKeyVault": url(name)}});
        let reply =
            call_as(&world, who, Method::POST, "/clusters/demo/plan", &file.to_string()).await;
        assert_eq!(
            (reply.0, *reads.lock().unwrap() > 0),
            (status, status == 200),
            "{who}: {}",
            reply.1
        );
    }
}

#[tokio::test]
async fn an_edited_bundle_gets_no_role_on_a_wider_scope_and_no_log_account_of_anothers() {
    let (world, subscription) = (with_entra(), format!("/subscriptions/{SUBSCRIPTION}"));
    let logs = "customerManaged: {storageAccountURI: 'https://other.blob.core.windows.net'}";
    for (from, to, words) in [
        ("resourceID: \"\"", format!("resourceID: {subscription}"), "in place of"),
        ("resourceID: \"\"", "resourceID: /resourceGroups/shared".to_owned(), "in place of"),
        ("managedIdentity: ", format!("managedIdentity: {subscription} # "), "in place of"),
        ("storageAccountType: AzureManaged", logs.to_owned(), "boot log"),
    ] {
        let edit = |bundle: &mut _| crate::options::edit_machines(bundle, from, &to);
        let file = bundled(&world.sandbox, &with(&[]), edit).to_json().to_string();
        let (status, reply) = call_as(&world, "cy", Method::PUT, "/clusters/demo", &file).await;
        assert!(status == 400 && reply.to_string().contains(words), "{to}: {reply}");
    }
}

#[tokio::test]
async fn a_rendering_whose_group_is_someone_elses_is_never_adopted() {
    let world = World::new();
    world.wire.intercept(|request| {
        let (path, is_read) = (request.uri().path(), request.method() == Method::GET);
        let group = json!({"id": path, "location": "centralus", "properties": {}}).to_string();
        (is_read && path.ends_with("-rg")).then(|| http::Response::new(group.into()))
    });
    let error = &world.try_install(&with(&[])).await["error"];
    assert_eq!(
        (&error["code"], &error["step"]),
        (&json!("ResourceGroupNotOurs"), &json!("render")),
        "{error}"
    );
    assert_eq!(world.app.engine.store.find("demo").await.unwrap().unwrap().applied.rendered, None);
}

//! Changing a live cluster from its file: what every distribution can do, and what is refused.

use http::Method;
use serde_json::{Value, json};
use touchpaper_azure::{Precondition, ScaleSet};
use touchpaper_cluster::Document;

use crate::failures::{all_of, assert_says, dcos, each_distribution};
use crate::kubernetes::{file, small};
use crate::scale::{ask, carry_out, machines, to};
use crate::support::{World, document};

const SECURITY_GROUPS: &str = "Microsoft.Network/networkSecurityGroups";

/// The same file, with `--set` for each pair.
pub fn with(cluster: &Document, set: &[(&str, &str)]) -> Document {
    document(&cluster.to_json().to_string(), set)
}

pub async fn plan(world: &World, cluster: &Document) -> Value {
    let (status, plan) = ask(world, "plan", cluster.to_json()).await;
    assert_eq!(status, 200, "{plan:#}");
    plan
}

/// Each change that a plan of the file shows, as `PATH EFFECT`.
pub async fn changes(world: &World, cluster: &Document) -> Vec<String> {
    let plan = plan(world, cluster).await;
    let line = |it: &Value| format!("{} {}", it["path"], it["effect"]).replace('"', "");
    let mut lines = Vec::from_iter(plan["changes"].as_array().unwrap().iter().map(line));
    lines.sort();
    lines
}

/// Sends the file twice, as a client that lost the first answer would.
pub async fn try_apply(world: &World, cluster: &Document, state: &str) -> Value {
    for _ in 0..2 {
        let (status, reply) = ask(world, "apply", cluster.to_json()).await;
        assert!([200, 202].contains(&status), "{reply:#}");
    }
    world.settle().await;
    world.expect("demo", state).await
}

/// Also expects that nothing is left to do afterwards.
pub async fn apply(world: &World, cluster: &Document) -> Value {
    let applied = try_apply(world, cluster, "ready").await;
    let plan = plan(world, cluster).await;
    assert_eq!((&plan["changes"], &plan["steps"]), (&json!([]), &json!([])));
    applied
}

/// The names of the entries in a list of the one resource of this type that has them.
fn entries(world: &World, id_end: &str, list: &str) -> Vec<String> {
    let inventory = world.sandbox.inventory();
    let (_, body) = inventory.iter().find(|(id, _)| id.ends_with(id_end)).unwrap();
    let listed = body["properties"][list].as_array().unwrap().iter();
    let mut names = Vec::from_iter(listed.map(|it| it["name"].as_str().unwrap().to_owned()));
    names.sort();
    names
}

/// Adds a rule to the security group as a person would, and gives the end of the group's id.
fn add_a_rule(world: &World) -> String {
    let group = all_of(world, SECURITY_GROUPS)[0]["id"].as_str().unwrap().to_lowercase();
    let properties = json!({"priority": 1500, "access": "Allow", "direction": "Inbound", "protocol": "Tcp",
        "sourceAddressPrefix": "192.0.2.0/24", "sourcePortRange": "*", "destinationAddressPrefix": "*", "destinationPortRange": "9999"});
    let id = format!("{group}/securityRules/theirs");
    world.sandbox.change(|azure| azure.put_now(&id, json!({"properties": properties}))).unwrap();
    group
}

#[tokio::test]
async fn tags_change_on_all_that_has_them_and_the_tags_of_others_stay() {
    for (world, cluster) in each_distribution() {
        let first = with(&cluster, &[("tags.kept", "a"), ("tags.gone", "b")]);
        apply(&world, &first).await;
        let tagged = |name: &str, value: &str| {
            let all = world.sandbox.inventory().into_iter();
            Vec::from_iter(all.filter(|(_, it)| it["tags"][name] == value).map(|(id, _)| id))
        };
        let ids = tagged("kept", "a");
        assert!(ids.len() > 8, "{ids:#?}");
        let network =
            ids.iter().find(|id| id.rsplit('/').nth(1) == Some("virtualnetworks")).unwrap();
        world
            .sandbox
            .change(|azure| azure.cloud.edit(network, |it| it.body["tags"]["theirs"] = json!("x")));

        let second = with(&cluster, &[("tags.kept", "c"), ("tags.new", "d")]);
        let expected = ["tags.gone inPlace", "tags.kept inPlace", "tags.new inPlace"];
        let found = changes(&world, &second).await;
        assert!(expected.iter().all(|it| found.contains(&it.to_string())), "{found:?}");
        assert_eq!(apply(&world, &second).await["tags"]["new"], "d");
        assert_eq!((tagged("kept", "a"), tagged("gone", "b")), (vec![], vec![]));
        for now in [tagged("kept", "c"), tagged("new", "d")] {
            assert_eq!(Vec::from_iter(ids.iter().filter(|id| !now.contains(id))), [""; 0]);
        }
        assert_eq!(tagged("theirs", "x"), std::slice::from_ref(network));
    }
}

#[tokio::test]
async fn what_only_the_record_holds_changes_without_an_operation_in_any_state() {
    let (world, cluster) = (World::new(), small(""));
    world.submit(&cluster).await;
    let longer = with(&cluster, &[("ttl", "3d"), ("timeouts.machines", "2h")]);
    let (status, reply) = ask(&world, "apply", longer.to_json()).await;
    assert_eq!((status, &reply["state"]), (200, &json!("installing")), "{reply:#}");
    world.settle().await;
    assert!(carry_out(&world, "stop", Value::Null, "stopped").await["expiresAt"].is_string());

    let (status, kept) = ask(&world, "upgrade", cluster.to_json()).await;
    assert!(status == 200 && kept["expiresAt"].is_string(), "{kept:#}");
    let (status, reply) = ask(&world, "apply", small("protect: true").to_json()).await;
    assert_eq!((status, &reply["state"]), (200, &json!("stopped")), "{reply:#}");
    assert!(reply["expiresAt"].is_null());
    assert_eq!(world.call(Method::DELETE, "/clusters/demo", "").await.0, 409);
    assert_eq!(plan(&world, &cluster).await["warnings"], json!([]));
    assert_says(&plan(&world, &small("tags: {a: b}")).await["warnings"], "NotRunning");
    let (status, reply) = ask(&world, "apply", small("tags: {a: b}").to_json()).await;
    assert_eq!(status, 409);
    assert_says(&reply["error"]["advice"], "Start it first");
}

#[tokio::test]
async fn allowed_addresses_change_and_the_rules_of_others_stay() {
    let world = World::new();
    apply(&world, &small("ssh: {allowedAddresses: [203.0.113.0/24]}")).await;
    let group = add_a_rule(&world);
    assert_eq!(entries(&world, &group, "securityRules"), ["api", "ssh", "theirs"]);
    apply(&world, &small("network: {allowedAddresses: [198.51.100.0/24]}")).await;
    assert_eq!(entries(&world, &group, "securityRules"), ["api", "theirs"]);
    let rule = &world.sandbox.inventory()[&format!("{group}/securityrules/api")];
    assert_says(&rule["properties"]["sourceAddressPrefixes"], "198.51.100.0/24");
}

#[tokio::test]
async fn the_admins_and_public_ports_of_dcos_change_and_the_rules_of_others_stay() {
    let world = World::new();
    let ports = |ports| with(&dcos(), &[("tfvars.public_agents_additional_ports", ports)]);
    apply(&world, &ports("8080,9000")).await;
    let group = add_a_rule(&world);
    apply(&world, &with(&ports("7000,9000"), &[("tfvars.admin_ips", "198.51.100.0/24")])).await;
    let rules = entries(&world, &group, "securityRules");
    let public = Vec::from_iter(rules.iter().filter(|name| !name.starts_with("admin-")));
    assert_eq!(public, ["public-7000", "public-9000", "public-http", "public-https", "theirs"]);
    for list in ["loadBalancingRules", "probes"] {
        let names = entries(&world, "/loadbalancers/public-agents", list);
        assert_eq!(names, ["http", "https", "port-7000", "port-9000"]);
    }
    let rule = &world.sandbox.inventory()[&format!("{group}/securityrules/admin-https")];
    assert_eq!(rule["properties"]["sourceAddressPrefixes"], json!(["198.51.100.0/24"]));
}

#[tokio::test]
async fn counts_change_by_the_file_on_openshift_and_dcos() {
    let cases = [
        (crate::openshift::demo(), "installConfig.compute[0].replicas", "-worker-"),
        (dcos(), "tfvars.num_private_agents", "/private-agent-"),
    ];
    for (cluster, path, part) in cases {
        let world = World::new();
        apply(&world, &cluster).await;
        apply(&world, &with(&cluster, &[(path, "4")])).await;
        assert_eq!(machines(&world, part).len(), 4);
    }
}

#[tokio::test]
async fn a_refused_change_is_named_by_its_path_and_nothing_is_written() {
    let (world, cluster) = (World::new(), small(""));
    let installed = apply(&world, &cluster).await;
    let before = world.sandbox.inventory();
    let set =
        [("podNetwork.services", "10.100.0.0/16"), ("controlPlane.count", "3"), ("tags.a", "b")];
    let changed = with(&cluster, &set);
    let expected = ["controlPlane.count refused", "podNetwork.services refused", "tags.a inPlace"];
    assert_eq!(changes(&world, &changed).await, expected);

    let (status, reply) = ask(&world, "apply", changed.to_json()).await;
    assert_eq!((status, &reply["error"]["code"]), (409, &json!("CannotUpgrade")));
    let details = reply["error"]["details"].as_array().unwrap();
    assert_eq!(details.len(), 2);
    assert!(details.iter().all(|it| it["advice"] != "" && it["target"].is_string()));
    let (status, reply) =
        world.call(Method::PUT, "/clusters/demo", changed.to_json().to_string()).await;
    assert_eq!(status, 409);
    ["tags.a", "apply"].iter().for_each(|words| assert_says(&reply["error"], words));
    world.settle().await;
    assert_eq!(world.sandbox.inventory(), before);
    assert_eq!(world.cluster("demo").await["steps"], installed["steps"]);
}

#[tokio::test]
async fn after_a_scale_the_files_count_wins_for_apply_and_get_shows_the_clusters() {
    let (world, cluster) = (World::new(), small(""));
    apply(&world, &cluster).await;
    carry_out(&world, "scale", to("general", 3), "ready").await;
    let stored = world.get("/clusters/demo/file").await;
    assert_eq!(stored["file"]["pools"][0]["count"], 3);
    assert_eq!(changes(&world, &document(stored["yaml"].as_str().unwrap(), &[])).await, [""; 0]);
    let change = json!([{"path": "pools[general].count", "from": 3, "to": 1, "effect": "inPlace"}]);
    assert_eq!(plan(&world, &cluster).await["changes"], change);
    let (status, kept) = ask(&world, "upgrade", cluster.to_json()).await;
    assert_eq!(
        (status, &kept["pools"]["general"], &kept["expiresAt"]),
        (200, &json!(3), &Value::Null)
    );
    apply(&world, &cluster).await;
    assert_eq!(machines(&world, "/general-").len(), 1);
}

#[tokio::test]
async fn every_change_gets_preflight_before_it_makes_anything() {
    let world = World::new();
    apply(&world, &small("")).await;
    world.sandbox.begin_fault(touchpaper_sandbox::arm::Lasting::Quota);
    let before = world.sandbox.inventory();
    let larger =
        file("controlPlane: {count: 1}\npools: [{name: general, count: 1, size: Standard_D8s_v5}]");
    assert_says(&plan(&world, &larger).await["problems"], "Quota");
    assert_eq!(try_apply(&world, &larger, "failed").await["error"]["step"], "preflight");
    apply(&world, &small("")).await;
    let failed = carry_out(&world, "scale", to("general", 2), "failed").await;
    assert_eq!(failed["error"]["step"], "preflight");
    assert_eq!(world.sandbox.inventory(), before);
    assert_eq!(failed["health"], "healthy");
    apply(&world, &small("")).await;
}

#[tokio::test]
async fn files_in_messages_apply_in_their_order() {
    let world = World::new();
    for (action, count) in [("apply", "1"), ("apply", "3"), ("upgrade", "2")] {
        let cluster = with(&small(""), &[("pools[0].count", count)]).to_json();
        world
            .send(
                "requests",
                &json!({"action": action, "name": "demo", "cluster": cluster}).to_string(),
            )
            .await;
    }
    world.settle().await;
    assert_eq!(world.get("/refusals").await["value"], json!([]));
    assert_eq!(world.expect("demo", "ready").await["pools"], json!({"general": 2}));
    assert_eq!(machines(&world, "/general-").len(), 2);
}

#[tokio::test]
async fn upgrade_takes_a_first_ttl_and_says_when_it_keeps_an_expiry() {
    let world = World::new();
    apply(&world, &small("")).await;
    let expiry = ask(&world, "upgrade", small("ttl: 30d").to_json()).await.1["expiresAt"].clone();
    let shorter = small("ttl: 2h").to_json();
    assert!(expiry.is_string());
    assert_eq!(ask(&world, "upgrade", shorter.clone()).await.1["expiresAt"], expiry);
    assert_says(&ask(&world, "plan?upgrade=true", shorter).await.1["warnings"], "ExpiryKept");
}

#[tokio::test]
async fn no_secret_passes_for_unchanged_while_the_stored_ones_cannot_be_opened() {
    let world = World::new();
    let cluster =
        small("protect: true\nregistry: {server: r.example.com, username: me, password: a}");
    apply(&world, &cluster).await;
    let record = world.app.engine.store.read("demo").await.unwrap().unwrap().record;
    let blob = &record.secrets[touchpaper_engine::SUBMITTED];
    world.records().delete(blob, Precondition::Always).await.unwrap();
    let (_, reply) =
        ask(&world, "apply", with(&cluster, &[("registry.password", "b")]).to_json()).await;
    assert_eq!(reply["error"]["code"], "SecretMissing", "{reply:#}");
    assert_eq!(
        ask(&world, "apply", with(&cluster, &[("protect", "false")]).to_json()).await.0,
        200
    );
}

#[tokio::test]
async fn members_keep_the_extensions_of_others() {
    let (world, cluster) = (World::new(), file("pools: [{name: general, count: 1}]"));
    apply(&world, &cluster).await;
    let id = machines(&world, "/control-plane-")[0].rsplitn(3, '/').nth(2).unwrap().to_owned();
    let properties = json!({"publisher": "Microsoft.Azure.Monitor", "type": "AzureMonitorLinuxAgent", "typeHandlerVersion": "1.0"});
    world.sandbox.change(|azure| {
        azure.cloud.edit(&id, |set| {
            let list = set.body.pointer_mut(ScaleSet::EXTENSIONS).unwrap().as_array_mut().unwrap();
            list.push(json!({"name": "theirs", "properties": properties}));
        })
    });
    apply(&world, &with(&cluster, &[("tags.a", "b")])).await;
    assert_says(world.sandbox.inventory()[&id].pointer(ScaleSet::EXTENSIONS).unwrap(), "theirs");
}

#[tokio::test]
async fn ssh_can_be_closed_and_opened_again() {
    let (world, open) = (World::new(), small("ssh: {allowedAddresses: [203.0.113.0/24]}"));
    for cluster in [&open, &small(""), &open] {
        apply(&world, cluster).await;
    }
    let group = all_of(&world, SECURITY_GROUPS)[0]["id"].as_str().unwrap().to_lowercase();
    assert_eq!(entries(&world, &group, "securityRules"), ["api", "ssh"]);
}

//! Breaks a Kubernetes install one way at a time. Each must fail at the step that needed the thing.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};
use touchpaper_cluster::Document;
use touchpaper_sandbox::Sandbox;

use crate::kubernetes::{USERS_NETWORK, demo, file, inits, small};
use crate::support::World;

/// Ample for a sound cluster, whose nodes are Ready a minute after they join.
const IMPATIENT: &str = "timeouts: {cluster: 5m}";

type Change = Box<dyn FnMut(&mut Value) + Send>;

async fn assert_fails(cluster: Document, change: Change, step: &str, words: &[&str]) -> World {
    let world = World::new();
    world.wire.tamper(change);
    assert_install_fails(&world, &cluster, step, words).await;
    world
}

async fn assert_install_fails(world: &World, cluster: &Document, step: &str, words: &[&str]) {
    world.try_install(cluster).await;
    let error = world.expect("demo", "failed").await["error"].clone();
    assert_eq!(error["step"], step, "{error:#}");
    for words in words {
        assert!(error["message"].as_str().unwrap().contains(words), "{words} in {error:#}");
    }
}

/// Shows `visit` every value of a deployment, however deep.
fn everywhere(mut visit: impl FnMut(&mut Value) + Send + 'static) -> Change {
    fn walk(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
        visit(value);
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| walk(item, visit)),
            Value::Object(fields) => fields.values_mut().for_each(|field| walk(field, visit)),
            _ => {}
        }
    }
    Box::new(move |deployment| walk(deployment, &mut visit))
}

fn without(unwanted: fn(&Value) -> bool) -> Change {
    everywhere(move |value| {
        value.as_array_mut().into_iter().for_each(|items| items.retain(|item| !unwanted(item)));
    })
}

fn setting(key: &'static str, to: Value) -> Change {
    everywhere(move |value| value.get_mut(key).into_iter().for_each(|old| *old = to.clone()))
}

pub fn decoded(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

/// Rewrites the files whose paths end so, in each command and each extension's script.
fn editing(ending: &'static str, edit: fn(&str) -> String) -> Change {
    let edit_line = move |line: &str| match line.rsplit_once(' ') {
        Some((head, contents)) if head.starts_with("#file") && head.ends_with(ending) => {
            format!("{head} {}", BASE64_STANDARD.encode(edit(&decoded(contents).unwrap())))
        }
        _ => line.to_owned(),
    };
    everywhere(move |value| {
        let edited = |text: &str| {
            text.contains("#file ")
                .then(|| Vec::from_iter(text.split('\n').map(edit_line)).join("\n"))
        };
        let Some(text) = value.as_str() else { return };
        let encoded = || Some(BASE64_STANDARD.encode(edited(&decoded(text)?)?));
        if let Some(new) = edited(text).or_else(encoded) {
            *value = new.into();
        }
    })
}

/// Lets `change` edit each Run Command for a machine whose id ends so.
fn tamper_with_commands(world: &World, machine: &'static str, mut change: Change) {
    world.wire.intercept(move |request| {
        let target = request.uri().path().split_once("/runCommands/");
        if request.method() == Method::PUT && target.is_some_and(|(id, _)| id.ends_with(machine)) {
            let mut body: Value = serde_json::from_slice(request.body()).unwrap();
            change(&mut body);
            *request.body_mut() = body.to_string().into();
            request.headers_mut().remove("content-length");
        }
        None
    });
}

fn with_edited_commands(machine: &'static str, change: Change) -> World {
    let world = World::new();
    tamper_with_commands(&world, machine, change);
    world
}

fn with_field(document: &str, pointer: &str, to: &str) -> String {
    let mut document: Value = serde_json::from_str(document).unwrap();
    *document.pointer_mut(pointer).unwrap() = to.into();
    document.to_string()
}

fn single_members() -> Document {
    file("controlPlane: {placement: virtualMachines}")
}

#[tokio::test]
async fn without_egress_the_boot_fails_with_its_exit_code_and_last_lines() {
    let words = ["exit status=50", "cannot reach registry.k8s.io"];
    let change = setting("outboundRules", json!([]));
    let world = assert_fails(small(""), change, "control-plane", &words).await;
    assert_eq!(inits(&world), [0; 0]);
}

#[tokio::test]
async fn without_the_outbound_check_missing_egress_fails_the_download() {
    let (cluster, change) =
        (small("network: {outboundCheck: false}"), setting("outboundRules", json!([])));
    assert_fails(cluster, change, "control-plane", &["exit status=1", "cannot download"]).await;
}

#[tokio::test]
async fn cloud_init_on_a_flatcar_image_brings_no_boot_files() {
    let image = "kinvolk:flatcar-container-linux-corevm-amd64:stable-gen2:latest".split(':');
    let image = ["publisher", "offer", "sku", "version"].into_iter().zip(image).collect();
    let change = setting("imageReference", image);
    assert_fails(small(""), change, "control-plane", &["exit status=100"]).await;
}

#[tokio::test]
async fn a_member_needs_a_disk_for_etcd() {
    assert_fails(small(""), setting("dataDisks", json!([])), "members", &["LUN 0"]).await;
}

#[tokio::test]
async fn a_ca_without_its_key_starts_no_cluster() {
    let world = with_edited_commands("", editing("/etcd/ca.key", |_| String::new()));
    assert_install_fails(&world, &small(""), "members", &["failure loading etcd/ca.crt"]).await;
}

#[tokio::test]
async fn the_first_member_cannot_reach_itself_through_the_internal_balancer() {
    let change = everywhere(|value| {
        if let Some(text) = value.as_str().and_then(decoded).filter(|it| it.starts_with("#cloud")) {
            *value = BASE64_STANDARD.encode(text.replace("touchpaper-network.service", "x")).into();
        }
    });
    assert_fails(small(""), change, "members", &[":6443: i/o timeout"]).await;
}

#[tokio::test]
async fn without_a_rule_for_6443_the_second_member_neither_joins_nor_inits() {
    let change = without(|item| item["properties"]["frontendPort"] == 6443);
    let world = assert_fails(demo(&[]), change, "members", &["no other member answers"]).await;
    assert_eq!(inits(&world), [1]);
}

#[tokio::test]
async fn a_probe_of_the_wrong_path_keeps_workers_out() {
    let change = setting("requestPath", json!("/ready"));
    assert_fails(small(""), change, "pools", &[":6443: i/o timeout"]).await;
}

#[tokio::test]
async fn without_a_security_rule_for_6443_the_public_api_never_answers() {
    let change = without(|item| item["properties"]["direction"] == "Inbound");
    assert_fails(small(IMPATIENT), change, "ready", &["i/o timeout"]).await;
}

#[tokio::test]
async fn a_worker_with_the_wrong_token_is_not_let_in() {
    let change = editing("/join.yaml", |join| {
        with_field(join, "/discovery/bootstrapToken/token", "abcdef.0123456789abcdef")
    });
    let words = ["could not find a JWS signature", "kubeadm join did not finish"];
    assert_fails(small(""), change, "pools", &words).await;
}

#[tokio::test]
async fn a_worker_with_the_wrong_hash_does_not_trust_the_cluster() {
    let change = editing("/join.yaml", |join| {
        with_field(join, "/discovery/bootstrapToken/caCertHashes/0", &format!("sha256:{:064}", 0))
    });
    assert_fails(small(""), change, "pools", &["none of the public keys"]).await;
}

#[tokio::test]
async fn a_joining_member_needs_every_ca() {
    let world = with_edited_commands("-1", editing("/front-proxy-ca.crt", |_| String::new()));
    tamper_with_commands(&world, "-1", editing("/front-proxy-ca.key", |_| String::new()));
    let words = ["front-proxy-ca.crt: no such file"];
    assert_install_fails(&world, &single_members(), "members", &words).await;
}

#[tokio::test]
async fn members_that_join_together_are_refused_by_etcd() {
    let world = with_edited_commands("", editing("/touchpaper/before", |_| String::new()));
    assert_install_fails(&world, &single_members(), "members", &["too many learner members"]).await;
}

/// Takes away the cloud provider's role assignments whose ids contain `scope`.
pub fn remove_roles(sandbox: &Sandbox, scope: &str) {
    let app = sandbox.account().app.object_id;
    sandbox.change(|azure| {
        let all = azure.cloud.of_kind("Microsoft.Authorization/roleAssignments");
        let granted = all.filter(|it| it.body["properties"]["principalId"] != *app);
        let ids = Vec::from_iter(granted.map(|it| it.id.clone()));
        ids.iter().filter(|id| id.contains(scope)).for_each(|id| azure.remove_unchecked(id));
    });
}

/// Takes them away as soon as the next step deploys.
fn losing_roles(scope: &'static str) -> World {
    let world = World::new();
    let sandbox = world.sandbox.clone();
    world.wire.intercept(move |request| {
        if request.method() == Method::PUT && request.uri().path().contains("/deployments/") {
            remove_roles(&sandbox, scope);
        }
        None
    });
    world
}

#[tokio::test]
async fn without_a_role_the_cloud_controller_never_keeps_its_lease() {
    let words = ["the cloud controller to keep its Lease", "AuthorizationFailed"];
    assert_install_fails(&losing_roles("/"), &small(IMPATIENT), "ready", &words).await;
}

#[tokio::test]
async fn without_leader_election_a_cloud_controller_that_keeps_exiting_is_still_noticed() {
    let members = "controlPlane: {count: 1, cloudControllerFlags: {leader-elect: false}}";
    let (cluster, words) = (file(&format!("{members}\n{IMPATIENT}")), ["to keep running"]);
    assert_install_fails(&losing_roles("/"), &cluster, "ready", &words).await;
}

#[tokio::test]
async fn without_a_role_on_the_users_network_a_cluster_is_ready_but_gets_no_load_balancer() {
    let world = losing_roles("/virtualNetworks/");
    assert_eq!(world.try_install(&small(USERS_NETWORK)).await["state"], "ready");
    let errors = world.sandbox.cloud_provider_errors().concat();
    assert!(errors.contains("AuthorizationFailed") && errors.contains("/subnets/"), "{errors}");
    assert!(!world.sandbox.inventory().keys().any(|id| id.ends_with("/kubernetes-internal")));
}

#[tokio::test]
async fn without_the_right_to_the_key_an_api_with_kms_never_starts() {
    let (world, cluster) = (losing_roles("/vaults/"), small("encryption: {type: kms}"));
    assert_install_fails(&world, &cluster, "members", &["kms-providers", "Forbidden"]).await;
}

/// The app asks the first directly, and the second from within.
fn public_and_private(more: &str) -> [Document; 2] {
    [false, true].map(|private| small(&format!("api: {{private: {private}}}\n{IMPATIENT}\n{more}")))
}

fn editing_azure_json(edit: fn(&str) -> String) -> World {
    with_edited_commands("", editing("/azure.json", edit))
}

#[tokio::test]
async fn a_cloud_provider_that_names_another_identity_readies_no_cluster() {
    for cluster in public_and_private("") {
        let world = editing_azure_json(|config| {
            with_field(config, "/userAssignedIdentityID", "5a4db0c5-0000-4000-8000-00000000dead")
        });
        assert_install_fails(&world, &cluster, "ready", &["no token for its managed identity"])
            .await;
    }
}

#[tokio::test]
async fn a_cloud_provider_with_the_wrong_secret_readies_no_cluster() {
    let principal = "clientId: 5a4db0c5-0000-4000-8000-000000000007, clientSecret: not-a-real-one";
    for cluster in public_and_private(&format!("identity: {{type: servicePrincipal, {principal}}}"))
    {
        let world = editing_azure_json(|it| with_field(it, "/aadClientSecret", "an-older-one"));
        touchpaper::simulated::provide(&world.sandbox, &cluster);
        assert_install_fails(&world, &cluster, "ready", &["AADSTS7000215"]).await;
    }
}

#[tokio::test]
async fn a_containerd_that_cannot_find_the_cni_plugins_runs_no_dns() {
    for cluster in public_and_private("") {
        let change = || editing("/config.toml", |it| it.replace("bin_dir", "# bin_dir"));
        let world = with_edited_commands("", change());
        world.wire.tamper(change());
        assert_install_fails(&world, &cluster, "ready", &["CoreDNS to be available"]).await;
    }
}

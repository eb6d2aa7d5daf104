//! Whatever release 0.1.0 stored goes on living: its operation ends as it would have, and the
//! cluster can be scaled and destroyed.
//!
//! These tests look only at the API and at simulated Azure, so they hold for any format of record.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::time::Duration;

use futures::FutureExt;
use http::Method;
use serde_json::{Value, json};
use touchpaper::simulated;
use touchpaper_azure::Clock;
use touchpaper_cluster::Overrides;

use crate::power::powers;
use crate::released_states::{About, unpack};
use crate::scale::{self, ask, to};
use crate::support::World;
use crate::users::{credential, may_read};

/// Runs only the states whose `story/name` has this text.
const FILTER: &str = "TOUCHPAPER_STATES";
/// `cargo test` takes each state whose number is a multiple of this.
const SLICE: usize = 7;
/// Looking less often than the timer does saves most of the work.
const BETWEEN_LOOKS: Duration = Duration::from_mins(2);
const PATIENCE: Duration = Duration::from_hours(6);
/// What an operation in flight does not change.
const IDENTITY: [&str; 7] =
    ["name", "uid", "distribution", "subscription", "region", "createdAt", "expiresAt"];

macro_rules! stories {
    ($($story:ident: $steps:expr;)*) => {$(
        mod $story {
            use super::*;

            #[tokio::test]
            async fn some_states_go_on_living() {
                check_story(stringify!($story), $steps, true).await;
            }

            #[tokio::test]
            #[ignore = "takes minutes; .ci/run includes it"]
            async fn the_other_states_go_on_living() {
                check_story(stringify!($story), $steps, false).await;
            }
        }
    )*};
}

stories! {
    dcos: &[
        "23 install: preflight render network machines bootstrap masters quorum agents ready \
         end",
        "10 grow: survey add-machines agents ready end",
        "4 stop: request stop-machines end",
        "6 start: start-machines ready end",
        "24 upgrade: network bootstrap master-0 master-0-health private-agent-0 private-agent-1 \
         public-agent-0 ready end",
        "6 destroy: stop remove-resources remove-roles remove-dns end",
        "2 failed-install: machines",
        "2 failed-upgrade: master-0",
        "1 abandoned-install: masters",
        "1 vendor-install: end",
    ];
    kubernetes: &[
        "21 install: preflight network render roles control-plane join-model apply-join-model \
         dns pools ready end",
        "9 grow: survey drain remove-machines remove-nodes add-machines ready end",
        "10 shrink: survey drain remove-machines remove-nodes add-machines ready end",
        "4 stop: request stop-machines end",
        "6 start: start-machines heartbeats ready end",
        "7 destroy: stop remove-resources remove-roles remove-dns end",
        "2 failed-install: network",
        "2 failed-shrink: drain",
        "1 abandoned-install: control-plane",
        "2 late-install: late-deployment end",
        "4 late-start: start-machines heartbeats ready end",
    ];
    kubernetes_private: &[
        "10 install: preflight network render roles control-plane join-model apply-join-model \
         pools ready end",
        "7 grow: survey drain remove-machines remove-nodes add-machines ready end",
        "7 shrink: survey drain remove-machines remove-nodes add-machines ready end",
        "2 stop: stop-machines end",
        "4 start: start-machines heartbeats ready end",
        "5 destroy: stop remove-resources remove-roles remove-dns end",
    ];
    kubernetes_single_machines: &[
        "9 install: preflight network render roles control-plane join pools ready end",
        "7 grow: survey drain remove-machines remove-nodes add-machines ready end",
        "7 shrink: survey drain remove-machines remove-nodes add-machines ready end",
        "2 stop: stop-machines end",
        "4 start: start-machines heartbeats ready end",
        "5 destroy: stop remove-resources remove-roles remove-dns end",
        "2 failed-install: pools",
        "2 late-failed-install: pools late-deployment",
    ];
    kubernetes_three_members: &[
        "12 install: preflight network render roles control-plane join-model apply-join-model \
         member-2 member-3 pools ready end",
        "7 grow: survey drain remove-machines remove-nodes add-machines ready end",
        "7 shrink: survey drain remove-machines remove-nodes add-machines ready end",
        "2 stop: stop-machines end",
        "4 start: start-machines heartbeats ready end",
        "5 destroy: stop remove-resources remove-roles remove-dns end",
    ];
    openshift: &[
        "39 install: preflight installer-storage installer-roles start-installer render \
         remove-installer storage start-image-copy start-network roles image-copy image network \
         upload machines dns bootstrap remove-bootstrap operators end",
        "4 grow: machine-sets operators end",
        "4 shrink: machine-sets operators end",
        "4 stop: request stop-machines end",
        "9 start: start-machines nodes pause certificates operators end",
        "7 destroy: stop remove-resources remove-roles remove-dns end",
        "2 failed-install: machines upload",
        "1 abandoned-install: render",
    ];
    openshift_bundle: &[
        "16 install: preflight render storage start-image-copy start-network roles image-copy \
         image network upload machines dns bootstrap remove-bootstrap operators end",
        "3 grow: machine-sets operators end",
        "3 shrink: machine-sets operators end",
        "2 stop: stop-machines end",
        "6 start: start-machines nodes pause certificates operators end",
        "5 destroy: stop remove-resources remove-roles remove-dns end",
        "3 late-install: late-deployment remove-bootstrap end",
    ];
}

async fn check_story(story: &str, steps: &[&str], in_slice: bool) {
    let (story, folder) = (story.replace('_', "-"), tempfile::tempdir().unwrap());
    let filter = std::env::var(FILTER).unwrap_or_default();
    let is_wanted = |name: &str| {
        let is_in_slice = name[..3].parse::<usize>().unwrap() % SLICE == 0;
        is_in_slice == in_slice && format!("{story}/{name}").contains(&filter)
    };
    let names = unpack(&story, folder.path(), is_wanted);
    assert_eq!(steps_of(&names), steps);

    let mut broken = Vec::new();
    for name in names.iter().filter(|name| is_wanted(name)) {
        println!("{story}/{name}");
        let state = folder.path().join(name);
        if AssertUnwindSafe(check_state(&state)).catch_unwind().await.is_err() {
            broken.push(name);
        }
    }
    assert!(broken.is_empty(), "Run one alone with {FILTER}={story}/NUMBER: {broken:#?}");
}

/// A line for each operation: how many states it has, and their steps. A state's name is
/// `NUMBER.OPERATION.STEP.MOMENT`.
fn steps_of(names: &BTreeSet<String>) -> Vec<String> {
    let parts = Vec::from_iter(names.iter().map(|name| Vec::from_iter(name.split('.'))));
    let line = |states: &[Vec<&str>]| {
        let mut steps = Vec::from_iter(states.iter().map(|state| state[2]));
        steps.dedup();
        format!("{} {}: {}", states.len(), states[0][1], steps.join(" "))
    };
    parts.chunk_by(|one, next| one[1] == next[1]).map(line).collect()
}

async fn check_state(state: &Path) {
    let about = About::read(state);
    let world = World::stored(&state.join("sandbox"), about.time);
    let opened = world.cluster("demo").await;
    assert_same(&opened, &about.cluster, &IDENTITY);
    assert_same(&opened, &about.cluster, &["state", "operation", "pools", "endpoints"]);
    assert_eq!(opened["error"]["code"], about.cluster["error"]["code"]);

    finish_operation(&world, &about).await;
    if about.end.cluster["state"] == "stopped" {
        assert_powers(&world, "deallocated");
        request(&world, "start", Value::Null).await;
    }
    if about.end.cluster["state"] != "destroyed" {
        assert_is_usable(&world, &about).await;
        grow(&world).await;
        if is_last_of_an_install(state) {
            keep_up(&world).await;
        }
        let (status, reply) = world.call(Method::DELETE, "/clusters/demo", "").await;
        assert_eq!(status, 202, "{reply:#}");
        run_until(&world, "destroyed").await;
    }
    assert_eq!(resources(&world), about.before);
    assert_eq!(world.get("/refusals").await["value"], json!([]));
}

/// The operation must end as the release ended it, and lose nothing that the release kept.
async fn finish_operation(world: &World, About { cluster, end, .. }: &About) {
    let stored = resources(world);
    if cluster["state"] == "failed" {
        assert_eq!(ask(world, "retry", Value::Null).await.0, 202);
    }
    let ended = run_until(world, end.cluster["state"].as_str().unwrap()).await;
    assert_same(&ended, &end.cluster, &IDENTITY);
    assert_same(&ended, &end.cluster, &["operation", "pools"]);

    let now = resources(world);
    let is_lost = |id: &&String| !now.contains(*id) && !id.contains("/deployments/");
    let lost = Vec::from_iter(stored.intersection(&end.resources).filter(is_lost));
    assert!(lost.is_empty(), "{lost:#?}");
    assert_eq!(machines(&now).len(), machines(&end.resources).len(), "{:#?}", machines(&now));
}

async fn assert_is_usable(world: &World, About { file, end, .. }: &About) {
    let cluster = world.expect("demo", "ready").await;
    assert_eq!(cluster["conditions"], json!([]));
    let endpoints =
        |cluster: &Value| Vec::from_iter(cluster["endpoints"].as_object().unwrap().keys().cloned());
    assert_eq!(endpoints(&cluster), endpoints(&end.cluster));
    assert_powers(world, "running");
    assert!(world.sandbox.kubeadm_inits().values().all(|inits| *inits == 1));
    if cluster["distribution"] != "dcos" {
        let (status, reply) = ask(world, "credentials", Value::Null).await;
        assert!(status == 200 && reply["kubeconfig"].is_string(), "{status} {:#}", reply["error"]);
        run_until(world, "ready").await;
    }

    let (set, bundle) = (file.set.clone(), file.bundle.clone());
    let overrides = Overrides { set, bundle, ..Overrides::default() };
    let document = simulated::read(file.text.as_bytes(), &overrides).unwrap();
    let (status, reply) =
        world.call(Method::PUT, "/clusters/demo", document.to_json().to_string()).await;
    assert_eq!(status, 200, "the unchanged file is not identical: {reply:#}");
}

/// A new machine needs the cluster's sealed secrets in order to join.
async fn grow(world: &World) {
    let pools = world.cluster("demo").await["pools"].take();
    let pool = ["worker", "general", "private-agents"].into_iter().find(|it| pools[it].is_u64());
    let (pool, before) = (pool.unwrap(), machines(&resources(world)));
    let count = pools[pool].as_u64().unwrap() as u32 + 1;
    assert_eq!(request(world, "scale", to(pool, count)).await["pools"][pool], count);
    let after = machines(&resources(world));
    assert!(after.is_superset(&before) && after.len() == before.len() + 1, "{after:#?}");
}

fn is_last_of_an_install(state: &Path) -> bool {
    state.to_string_lossy().contains(".install.end.")
}

/// What a later release has learnt to do for a cluster, it does for this one too.
async fn keep_up(world: &World) {
    let cluster = world.cluster("demo").await;
    if cluster["distribution"] == "dcos" {
        return;
    }
    let ann = credential(world, json!({"user": "ann"})).await;
    world.settle().await;
    assert!(may_read(world, &ann, "/api/v1/nodes"));
    request(world, "revoke", json!({"user": "ann"})).await;
    assert!(!may_read(world, &ann, "/api/v1/nodes"));
    if cluster["distribution"] == "openshift" {
        return;
    }
    request(world, "backup", Value::Null).await;
    // One that has a `ttl` would not see the end of these.
    for _ in 0..if cluster["expiresAt"].is_null() { 10 } else { 0 } {
        world.sleep_for(Duration::from_hours(50 * 24)).await;
    }
    let cluster = world.expect("demo", "ready").await;
    assert_eq!((&cluster["health"], &cluster["conditions"]), (&json!("healthy"), &json!([])));

    let nodes = Vec::from_iter(world.sandbox.kubernetes_nodes().into_keys());
    let members = world.sandbox.etcd_voters()[0].0;
    for node in nodes.last().into_iter().chain(nodes.first().filter(|_| members > 1)) {
        request(world, "repair", json!({"node": node})).await;
    }
    world.sandbox.break_machine(&scale::machines(world, "/control-plane-")[0]);
    world.run_for(Duration::from_mins(10)).await;
    request(world, "restore", Value::Null).await;
    assert_eq!(world.sandbox.etcd_voters(), [(members, members)]);
}

async fn request(world: &World, action: &str, body: Value) -> Value {
    let (status, reply) = ask(world, action, body).await;
    assert_eq!(status, 202, "{reply:#}");
    run_until(world, "ready").await
}

async fn run_until(world: &World, state: &str) -> Value {
    let deadline = world.clock.now() + PATIENCE;
    loop {
        world.tick().await;
        let cluster = world.cluster("demo").await;
        if cluster["state"] == state || cluster["state"] == "failed" || world.clock.now() > deadline
        {
            return world.expect("demo", state).await;
        }
        world.clock.skip_to(world.clock.now() + BETWEEN_LOOKS);
    }
}

fn assert_same(found: &Value, released: &Value, fields: &[&str]) {
    for field in fields {
        assert_eq!(found[field], released[field], "{field}");
    }
}

fn assert_powers(world: &World, power: &str) {
    assert_eq!(BTreeSet::from_iter(powers(world)), BTreeSet::from([power.to_owned()]));
}

fn resources(world: &World) -> BTreeSet<String> {
    world.sandbox.inventory().into_keys().collect()
}

fn machines(resources: &BTreeSet<String>) -> BTreeSet<String> {
    let is_machine = |id: &&String| id.rsplit('/').nth(1) == Some("virtualmachines");
    resources.iter().filter(is_machine).cloned().collect()
}

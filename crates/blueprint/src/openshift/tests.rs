//! What can be tried without a bundle. The scenarios try the rest with the sandbox's stand-in.

use serde_json::{Value, json};
use time::macros::datetime;
use touchpaper_cluster::{Distribution, Overrides, Secrets};

use super::health;
use crate::{Answer, Inputs, Verdict};

fn steps(has_bundle: bool) -> String {
    let file = include_bytes!("../../../../examples/openshift/install-config.yaml");
    let mut cluster = touchpaper_cluster::read(file, &Overrides::default()).unwrap().cluster;
    let Distribution::OpenShift(config) = &mut cluster.distribution else { unreachable!() };
    config.has_bundle = has_bundle;
    let (applied, now) = (&Default::default(), datetime!(2026-03-01 09:00 UTC));
    let inputs = Inputs { cluster: &cluster, uid: &"0".repeat(32), applied, now };
    let names: Vec<_> = crate::plan(inputs).into_iter().map(|it| it.name).collect();
    names.join(" ")
}

#[test]
fn the_steps_keep_their_stored_names_and_their_order() {
    let container = "installer-storage installer-roles start-installer render remove-installer";
    let rest = "storage start-image-copy start-network roles image-copy image network upload \
        machines dns bootstrap remove-bootstrap access operators";
    assert_eq!(steps(false), format!("preflight {container} {rest}"));
    assert_eq!(steps(true), format!("preflight render {rest}"));
}

fn ok(body: Value) -> Answer {
    Answer { status: 200, body: body.to_string() }
}

fn object(name: &str, conditions: &[(&str, &str)], since: &str) -> Value {
    let conditions = conditions.iter().map(|(kind, status)| {
        json!({"type": kind, "status": status, "message": "It\n  hurts.", "lastTransitionTime": since})
    });
    json!({"metadata": {"name": name}, "status": {"conditions": conditions.collect::<Value>()}})
}

fn awaited(verdict: Verdict) -> Option<String> {
    if let Verdict::NotYet(awaited) = verdict { Some(awaited) } else { None }
}

const LONG_AGO: &str = "2026-03-01T08:00:00Z";
const HEALTHY: &[(&str, &str)] = &[("Available", "True"), ("Progressing", "False")];

fn cluster(version: &[(&str, &str)], operators: &[Value]) -> Option<String> {
    let answers = [ok(object("version", version, LONG_AGO)), ok(json!({"items": operators}))];
    awaited(health::cluster(&answers, &Secrets::default(), datetime!(2026-03-01 09:00 UTC)))
}

#[test]
fn bootstrap_is_complete_only_on_both_signals() {
    for (status, removed, complete) in
        [("complete", "True", true), ("complete", "False", false), ("progressing", "True", false)]
    {
        let etcd = object("cluster", &[("EtcdBootstrapMemberRemoved", removed)], LONG_AGO);
        let answers = [ok(json!({"data": {"status": status}})), ok(etcd)];
        assert_eq!(awaited(health::bootstrap(&answers)).is_none(), complete);
    }
}

#[test]
fn an_answer_that_cannot_be_read_is_waited_out_with_its_reason() {
    for (status, body, reason) in [(503, "", "answers 503"), (200, "<html>", "not JSON")] {
        let awaited = awaited(health::bootstrap(&[Answer { status, body: body.into() }]));
        assert!(awaited.unwrap().contains(reason));
    }
}

#[test]
fn a_cluster_is_ready_only_when_its_version_and_every_operator_have_settled() {
    let dns = |since| [object("dns", HEALTHY, since)];
    assert_eq!(cluster(HEALTHY, &dns("2026-03-01T08:59:30Z")), None);
    assert!(cluster(HEALTHY, &dns("2026-03-01T08:59:31Z")).unwrap().contains("dns is settling"));
    assert!(cluster(HEALTHY, &[]).is_some());
    assert!(cluster(&[], &dns(LONG_AGO)).is_some());
    let failing = [HEALTHY, &[("Failing", "True")]].concat();
    assert!(cluster(&failing, &dns(LONG_AGO)).unwrap().contains("failing: It hurts"));
}

#[test]
fn the_worst_operators_are_quoted_first_and_the_rest_are_named() {
    let mut operators = ["a", "b", "c", "d", "e"].map(|name| object(name, &[], LONG_AGO)).to_vec();
    operators.push(object("z", &[("Degraded", "True")], LONG_AGO));
    let awaited = cluster(HEALTHY, &operators).unwrap();
    assert!(awaited.starts_with("the operators. Operator z is degraded: It hurts."), "{awaited}");
    assert!(awaited.ends_with("Also waiting for e."), "{awaited}");
}

//! The templates and rules that only a change writes, as the app sends them. The sandbox holds
//! them to Azure's schemas, and Microsoft's template engine and resource types judge them afterwards.

use std::sync::mpsc::channel;

use http::Method;
use serde_json::{Value, json};
use touchpaper::simulated;
use touchpaper_cluster::Document;

use crate::harness::{World, document, example};
use crate::programs::template_checker::{Template, assert_all_pass, check};

const SECURITY_GROUP: &str = "Microsoft.Network/networkSecurityGroups";
const BALANCER: &str = "Microsoft.Network/loadBalancers";
const SCALE_SET: &str = "Microsoft.Compute/virtualMachineScaleSets";
const MACHINE: &str = "Microsoft.Compute/virtualMachines";
const AVAILABILITY_SET: &str = "Microsoft.Compute/availabilitySets";

/// `@` starts a resource's id.
fn kubernetes(keys: &str) -> Document {
    let head = "apiVersion: touchpaper/v1\ndistribution: kubernetes\nname: demo\nregion: centralus";
    let id =
        format!("/subscriptions/{}/resourceGroups/g/providers/Microsoft.", simulated::SUBSCRIPTION);
    document(&format!("{head}\ncontrolPlane: {{count: 1}}\n{}", keys.replace('@', &id)), &[])
}

async fn apply_in_turn(world: &World, files: &[Document]) {
    for file in files {
        let (name, text) = (&file.cluster.name, file.to_json().to_string());
        let (status, body) =
            world.call(Method::POST, &format!("/clusters/{name}/apply"), text).await;
        assert_eq!(status, 202, "{body:#}");
        world.settle().await;
        world.expect(name, "ready").await;
    }
}

/// Installs the first file and applies the others. Gives what the changes deployed.
async fn deployed_by_changes(label: &str, files: &[Document]) -> Vec<Template> {
    let world = World::new();
    world.install(&files[0]).await;
    let sent = Template::sent_by(&world, label);
    apply_in_turn(&world, &files[1..]).await;
    sent.try_iter().collect()
}

/// The same for the security groups and balancers that the changes wrote, each as a template.
async fn rules_of_changes(label: &str, files: &[Document]) -> Vec<Template> {
    let (world, label, (sender, sent)) = (World::new(), label.to_owned(), channel());
    world.install(&files[0]).await;
    world.wire.intercept(move |request| {
        let (_, path) = request.uri().path().split_once("/providers/")?;
        let (kind, name) = path.rsplit_once('/')?;
        if request.method() == Method::PUT && [SECURITY_GROUP, BALANCER].contains(&kind) {
            let version = request.uri().query().unwrap().strip_prefix("api-version=").unwrap();
            let body: Value = serde_json::from_slice(request.body()).unwrap();
            let template = json!({
                "$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
                "contentVersion": "1.0.0.0",
                "resources": [{
                    "type": kind, "apiVersion": version, "name": name,
                    "location": body["location"], "properties": body["properties"],
                }],
            });
            let label = format!("{label}, {name}");
            sender.send(Template { label, template, parameters: json!({}) }).unwrap();
        }
        None
    });
    apply_in_turn(&world, &files[1..]).await;
    sent.try_iter().collect()
}

fn resources<'a>(templates: &'a [Template], kind: &str) -> Vec<&'a Value> {
    let all = templates.iter().flat_map(|it| it.template["resources"].as_array().unwrap());
    all.filter(|resource| resource["type"] == kind).collect()
}

/// `start` begins the name of a resource of this kind.
#[track_caller]
fn assert_deploys(templates: &[Template], kind: &str, start: &str) {
    let names = resources(templates, kind).into_iter().map(|it| it["name"].as_str().unwrap());
    let names = Vec::from_iter(names);
    assert!(names.iter().any(|name| name.starts_with(start)), "no {start} in {names:?}");
}

#[track_caller]
fn assert_has_rules_for(templates: &[Template], kind: &str, values: &[&str]) {
    let rules = Value::from_iter(resources(templates, kind).into_iter().cloned()).to_string();
    for value in values {
        assert!(rules.contains(value), "no {value} in {rules}");
    }
}

#[tokio::test]
async fn the_rules_for_other_allowed_addresses_pass() {
    let file = |api: &str, ssh: &str| {
        kubernetes(&format!(
            "network: {{dualStack: true, allowedAddresses: [{api}]}}\n\
             ssh: {{allowedAddresses: [{ssh}]}}"
        ))
    };
    let files = [
        file("203.0.113.0/24", "203.0.113.7"),
        file("198.51.100.0/24, 192.0.2.0/24, '2001:db8::/32'", "198.51.100.7"),
        file("0.0.0.0/0", "198.51.100.7"),
    ];
    let mut templates = rules_of_changes("Kubernetes", &files).await;
    assert_eq!(templates.len(), 2);
    assert_has_rules_for(
        &templates,
        SECURITY_GROUP,
        &["192.0.2.0/24", "2001:db8::/32", "198.51.100.7"],
    );

    let file = |set| document(&example("dcos/cluster.yaml"), set);
    let opened = [("admin_ips", "198.51.100.0/24"), ("public_agents_additional_ports", "8080")];
    let of_dcos = rules_of_changes("DC/OS", &[file(&[]), file(&opened)]).await;
    assert_has_rules_for(&of_dcos, SECURITY_GROUP, &["198.51.100.0/24", "8080"]);
    assert_has_rules_for(&of_dcos, BALANCER, &["8080"]);
    templates.extend(of_dcos);

    let mut misspelt = templates[0].clone();
    misspelt.template["resources"][0]["properties"]["securityRules"][0]["properties"]["acess"] =
        "Allow".into();
    templates.push(misspelt);
    let mut judgements = check(&templates);
    assert!(judgements.pop().unwrap().findings.concat().contains("acess"));
    for (template, mut judgement) in templates.iter().zip(judgements) {
        // The app writes back what it has read, with the read-only properties.
        judgement.findings.retain(|finding| !finding.starts_with("BCP073"));
        assert_eq!(judgement.findings, [""; 0], "{}", template.label);
    }
}

#[tokio::test]
async fn later_generations_of_scale_sets_and_single_machines_pass() {
    let file = |tier: &str, count: u32| {
        let labels = format!("labels: {{tier: {tier}}}");
        let singles = format!("placement: virtualMachines, count: {count}, {labels}");
        kubernetes(&format!(
            "windows: {{password: Not-a-real-1}}
pools:
  - {{name: set, count: 1, {labels}, size: D4ds_v5, spot: true, publicIP: true,
     osDisk: {{ephemeral: true}}, backendPools: [@Network/loadBalancers/own/backendAddressPools/own]}}
  - {{name: single, {singles}, dataDisks: [{{sizeGB: 10}}]}}
  - {{name: zonal, {singles}, zones: [1, 2], publicIP: true}}
  - {{name: win, count: 1, {labels}, os: windows}}
  - {{name: dows, {singles}, os: windows}}"
        ))
    };
    let files = [file("one", 1), file("two", 2)];
    let templates = deployed_by_changes("replaced pools", &files).await;
    for (kind, start) in [
        (SCALE_SET, "set-g"),
        (SCALE_SET, "win"),
        (AVAILABILITY_SET, "single-g"),
        (MACHINE, "single-g"),
        (MACHINE, "zonal-g"),
        (MACHINE, "dow"),
    ] {
        assert_deploys(&templates, kind, start);
    }
    assert_all_pass(&templates);
}

#[tokio::test]
async fn machines_that_join_an_availability_set_pass() {
    let file = |tier: &str, count: u32| {
        let keys = format!("count: {count}, labels: {{tier: {tier}}}");
        kubernetes(&format!("pools: [{{name: single, placement: virtualMachines, {keys}}}]"))
    };
    let files = [file("one", 1), file("two", 1), file("two", 2)];
    let mut templates = deployed_by_changes("Kubernetes", &files).await;
    let count = |kind| resources(&templates, kind).len();
    assert_eq!((count(AVAILABILITY_SET), count(MACHINE)), (1, 2));

    let file = |set| document(&example("dcos/cluster.yaml"), set);
    let more = [("num_private_agents", "3"), ("num_public_agents", "2")];
    templates.extend(deployed_by_changes("DC/OS", &[file(&[]), file(&more)]).await);
    for start in ["single-g1-", "private-agent-2", "public-agent-1"] {
        assert_deploys(&templates, MACHINE, start);
    }
    assert_all_pass(&templates);
}

//! Failures that other installers' users have met. docs/field-reports.md links to each.

use serde_json::{Value, json};
use touchpaper::simulated::{self, SUBSCRIPTION};
use touchpaper_blueprint::{Deployment, Inputs, preview};
use touchpaper_cluster::{Document, Overrides};
use touchpaper_sandbox::arm::{Policy, Rule};

use crate::preflight::*;
use crate::rehearsal::Rehearsal;
use crate::support::{World, example};

const UID: &str = "0123456789abcdef0123456789abcdef";
const ZONE: [(&str, &str); 2] =
    [("api.dnsZone.name", "example.com"), ("api.dnsZone.resourceGroup", "dns")];

fn deployments(path: &str, set: &[(&str, &str)], uid: &str) -> Vec<Deployment> {
    let document = file(path, set);
    let (mut applied, mut secrets) = (preview::placeholder_ids(), document.secrets);
    let mut cluster = document.cluster;
    if let touchpaper_cluster::Distribution::OpenShift(config) = &mut cluster.distribution {
        let rehearsal = Rehearsal::new(&example(path), set);
        secrets =
            rehearsal.bundle.iter().map(|(path, text)| (format!("bundle/{path}"), text)).collect();
        (config.has_bundle, cluster.subscription, applied) =
            (true, rehearsal.cluster.subscription, rehearsal.applied);
    }
    let now = crate::start_time();
    let inputs = Inputs { cluster: &cluster, uid, applied: &applied, now };
    let preview = preview::install(inputs, &secrets, &|bytes| bytes.fill(7)).unwrap();
    preview.deployments.into_iter().map(|(_, deployment)| deployment).collect()
}

fn resources(deployments: &[Deployment]) -> impl Iterator<Item = &Value> {
    deployments.iter().flat_map(|it| it.template["resources"].as_array().unwrap())
}

fn global_names(deployments: &[Deployment]) -> Vec<String> {
    let name = |it: &Value| match it["type"].as_str()? {
        "Microsoft.Storage/storageAccounts" => it["name"].as_str().map(str::to_owned),
        _ => it["properties"]["dnsSettings"]["domainNameLabel"].as_str().map(str::to_owned),
    };
    let names: Vec<_> = resources(deployments).filter_map(name).collect();
    assert!(!names.is_empty());
    names
}

fn subnets(world: &World) -> Vec<String> {
    let ids = world.sandbox.inventory().into_keys();
    ids.filter(|id| id.contains("/subnets/")).collect()
}

fn plant_api_record(world: &World) -> String {
    let zone = format!(
        "/subscriptions/{SUBSCRIPTION}/resourceGroups/dns/providers/Microsoft.Network/dnszones/example.com"
    );
    let id = format!("{zone}/CNAME/api.demo");
    let record = json!({"properties": {"TTL": 60, "CNAMERecord": {"cname": "live.example.org"}}});
    world.sandbox.change(|it| it.put_now(&id, record)).unwrap();
    id.to_lowercase()
}

fn with_a_public_name() -> [Document; 2] {
    [file(OPENSHIFT, &[]), file(KUBERNETES, &ZONE)]
}

#[test]
fn a_name_is_refused_or_gives_labels_that_azure_takes() {
    for path in [KUBERNETES, DCOS] {
        for name in
            ["windows1", "amicrosoft-test", "login-ci", "1ci-test", "access1", "bloginsystem"]
        {
            let overrides = Overrides { name: Some(name.into()), ..Overrides::default() };
            if simulated::read(example(path).as_bytes(), &overrides).is_err() {
                assert!(!["access1", "bloginsystem"].contains(&name), "{name} is legal in {path}");
                continue;
            }
            for label in global_names(&deployments(path, &[("name", name)], UID)) {
                let reserved = label.contains("windows")
                    || label.contains("microsoft")
                    || label.starts_with("login");
                assert!(label.starts_with(char::is_lowercase) && !reserved, "{label} in {path}");
            }
        }
    }
}

#[test]
fn two_clusters_of_one_name_share_no_global_name() {
    for path in [OPENSHIFT, KUBERNETES, DCOS] {
        let [one, other] =
            [UID, &UID.replace('0', "f")].map(|uid| global_names(&deployments(path, &[], uid)));
        assert!(one.iter().all(|name| !other.contains(name)), "{one:?} {other:?}");
    }
}

#[test]
fn the_users_tags_are_on_every_group_and_resource() {
    for path in [OPENSHIFT, KUBERNETES, DCOS] {
        let deployments = deployments(path, &[("tags.costCenter", "x7")], UID);
        assert!(deployments.iter().all(|it| it.group.tags.as_ref().unwrap()["costCenter"] == "x7"));
        for resource in resources(&deployments).filter(|it| it["location"].is_string()) {
            assert_eq!(resource["tags"]["costCenter"], "x7", "{}", resource["name"]);
        }
    }
}

#[tokio::test]
async fn a_policy_that_denies_the_install_is_named() {
    for path in [OPENSHIFT, KUBERNETES, DCOS] {
        let world = World::new();
        let policy = Policy {
            name: "needs-cost-center".into(),
            rule: Rule::RequireTag("costCenter".into()),
        };
        simulated::provide(&world.sandbox, &file(path, &[]));
        world.sandbox.change(|it| it.cloud.trouble.policies.push(policy));
        let error = world.try_install(&file(path, &[])).await["error"].clone();
        assert!(error["message"].as_str().unwrap().contains("needs-cost-center"), "{error:#}");
    }
}

#[test]
fn no_ssh_port_is_open_unless_the_file_asks() {
    let opens_ssh = |path, set| {
        let all = deployments(path, set, UID);
        all.iter().any(|it| it.template.to_string().contains(r#""destinationPortRange":"22""#))
    };
    for path in [OPENSHIFT, KUBERNETES, DCOS] {
        assert!(!opens_ssh(path, &[]), "{path}");
    }
    assert!(opens_ssh("kubernetes/private.yaml", &[]), "it lists ssh.allowedAddresses");
}

#[tokio::test]
async fn a_subnets_room_is_counted_in_either_form() {
    // Bootstrap, masters and the API; and with Azure CNI, three nodes of 50 pods each.
    let needs = ["control-plane: the cluster needs 5 and", "nodes: the cluster needs 15"];
    for (path, need) in IN_A_NETWORK.into_iter().zip(needs) {
        let document = file(path, &[]);
        let world = world_for(&document);
        let forms = [
            (json!({"addressPrefix": "10.20.0.0/29"}), false),
            (json!({"addressPrefixes": ["10.20.0.0/29"]}), false),
            (json!({"addressPrefixes": ["10.20.0.0/29", "10.20.4.0/22", "fd00::/64"]}), true),
        ];
        for (properties, fits) in forms {
            for id in subnets(&world) {
                world.sandbox.change(|it| it.put_unchecked(&id, json!({"properties": properties})));
            }
            let plan = plan(&world, &document).await;
            assert_problems(&plan, if fits { &[] } else { &["SubnetTooSmall"] });
            assert!(fits || plan["problems"].to_string().contains(need), "{:#}", plan["problems"]);
        }
    }
}

#[tokio::test]
async fn a_subnet_must_fit_the_clusters_ranges() {
    let expected: [&[_]; 2] =
        [&["RangesOverlap", "SubnetOutsideMachineNetwork"], &["RangesOverlap"]];
    for ((path, range), expected) in
        IN_A_NETWORK.into_iter().zip(["10.128.0.0/20", "10.96.0.0/20"]).zip(expected)
    {
        let document = file(path, &[]);
        let world = world_for(&document);
        let id = &subnets(&world)[0];
        world
            .sandbox
            .change(|it| it.put_unchecked(id, json!({"properties": {"addressPrefix": range}})));
        assert_problems(&plan(&world, &document).await, expected);
    }
}

#[tokio::test]
async fn installs_share_a_subnets_room_however_they_spell_its_id() {
    let named = |name, group| {
        file(IN_A_NETWORK[1], &[("name", name), ("network.existing.resourceGroup", group)])
    };
    let first = named("first", "Team-CI");
    let world = world_for(&first);
    let nodes = subnets(&world).into_iter().find(|id| id.ends_with("/nodes")).unwrap();
    world.sandbox.change(|it| {
        it.put_unchecked(&nodes, json!({"properties": {"addressPrefix": "10.1.0.0/24"}}))
    });
    assert_problems(&plan(&world, &named("second", "TEAM-ci")).await, &[]);
    world.submit(&first).await;
    world.run_to_step("first", "render").await;
    assert_problems(&plan(&world, &named("second", "TEAM-ci")).await, &["SubnetTooSmall"]);
}

#[tokio::test]
async fn clusters_in_one_subnet_get_addresses_of_their_own() {
    for path in IN_A_NETWORK {
        let world = World::new();
        for name in ["one", "two"] {
            world.submit(&file(path, &[("name", name)])).await;
        }
        for name in ["one", "two"] {
            world.run_to_step(name, "roles").await;
        }
        let balancers = world.sandbox.inventory().into_values();
        let address = |it: Value| {
            it.pointer("/properties/frontendIPConfigurations/0/properties/privateIPAddress")
                .cloned()
        };
        let addresses: Vec<_> = balancers.filter_map(address).collect();
        assert!(matches!(&addresses[..], [one, two] if one != two), "{addresses:?}");
    }
}

#[tokio::test]
async fn a_region_without_zones_takes_only_machines_without_zones() {
    let world = World::new();
    let region = ("region", "ukwest");
    let zonal = [
        file(KUBERNETES, &[region]),
        file(OPENSHIFT, &[region, ("controlPlane.platform.azure.zones", "1,2,3")]),
    ];
    for document in zonal {
        assert_problems(&plan(&world, &document).await, &["ZoneNotAvailable"]);
    }
    for path in [OPENSHIFT, DCOS] {
        assert_problems(&plan(&world, &file(path, &[region])).await, &[]);
        assert!(resources(&deployments(path, &[region], UID)).all(|it| it["zones"].is_null()));
    }
}

#[tokio::test]
async fn a_restricted_zone_is_refused_with_those_that_remain() {
    let world = World::new();
    let documents = [file(KUBERNETES, &[]), crate::openshift::bundled(&world)];
    for (document, size) in documents.iter().zip(["Standard_D4s_v5", "Standard_D4s_v5"]) {
        world.sandbox.change(|it| it.restrict_size(SUBSCRIPTION, "centralus", size, &["2"]));
        world.clock.skip_to(world.app.engine.now() + time::Duration::minutes(2));
        let plan = plan(&world, document).await;
        assert_problems(&plan, &["ZoneNotAvailable"]);
        assert!(plan["problems"][0]["advice"].as_str().unwrap().contains("zones: 1, 3."));
    }
}

#[test]
fn a_compressed_disk_image_is_refused() {
    let mut rehearsal = Rehearsal::new(&example(OPENSHIFT), &[("release", "4.19.0")]);
    let stream = rehearsal.bundle.get_mut("coreos-stream.json").unwrap();
    *stream = stream.replace(".vhd\"", ".vhd.xz\"");
    assert_eq!(rehearsal.accept_bundle().unwrap_err().code, "ImageNotUsable");
}

#[tokio::test]
async fn what_another_cluster_holds_is_reported() {
    for document in with_a_public_name() {
        let world = world_for(&document);
        plant_api_record(&world);
        assert_problems(&plan(&world, &document).await, &["DnsNameTaken"]);
    }
    let labelled = |name| file(KUBERNETES, &[("name", name), ("api.dnsLabel", "cluster1")]);
    let world = World::new();
    world.submit(&labelled("first")).await;
    world.run_to_step("first", "render").await;
    assert_problems(&plan(&world, &labelled("second")).await, &["DnsLabelTaken"]);
}

#[tokio::test]
async fn a_name_taken_after_preflight_is_not_overwritten() {
    for document in with_a_public_name() {
        let world = World::new();
        world.submit(&document).await;
        world.run_to_step("demo", "network").await;
        let id = plant_api_record(&world);
        let before = world.sandbox.inventory()[&id].clone();
        world.settle().await;
        assert_eq!(world.expect("demo", "failed").await["error"]["code"], "DnsNameTaken");
        assert_eq!(world.sandbox.inventory()[&id], before);
    }
}

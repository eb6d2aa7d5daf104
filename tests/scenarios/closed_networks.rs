//! Zones of other subscriptions, allowed addresses, proxies, mirrors and sovereign clouds.

use std::sync::{Arc, Mutex};

use http::Method;
use serde_json::{Value, json};
use touchpaper::simulated;
use touchpaper_cluster::Document;

use crate::apply::apply;
use crate::failures::{all_of, assert_says, refusal};
use crate::kubernetes::small;
use crate::openshift_options::with;
use crate::support::{World, document, example};

const OTHER: &str = "5a4db0c5-0000-4000-8000-000000000002";

/// Gives the ids that the install added in the other subscription, after a destroy has removed them.
async fn added_elsewhere(cluster: &Document) -> Vec<String> {
    let world = World::new();
    simulated::provide(&world.sandbox, cluster);
    let before = world.sandbox.inventory();
    world.install(cluster).await;
    let all = world.sandbox.inventory().into_keys();
    let added = all.filter(|id| id.contains(OTHER) && !before.contains_key(id));
    let added = added.map(|id| id.rsplit('/').next().unwrap().to_owned()).collect();
    world.destroy("demo").await;
    assert_eq!(world.sandbox.inventory(), before);
    added
}

#[tokio::test]
async fn a_zone_of_another_subscription_gets_the_records_and_loses_them_again() {
    let openshift = with(&[&format!("dnsZoneSubscription={OTHER}")]);
    let mut names = added_elsewhere(&openshift).await;
    names.sort();
    assert_eq!(names, ["*.apps.demo", "api.demo"]);

    let zone = format!("{{name: example.com, resourceGroup: dns, subscription: {OTHER}}}");
    assert_eq!(added_elsewhere(&small(&format!("api: {{dnsZone: {zone}}}"))).await.len(), 1);
}

#[tokio::test]
async fn only_the_allowed_addresses_reach_openshifts_api_and_router() {
    let world = World::new();
    let allowed = "allowedAddresses.api=203.0.113.0/24 allowedAddresses.ingress=198.51.100.0/24";
    world.install(&with(&[allowed])).await;
    let rules = all_of(&world, "Microsoft.Network/networkSecurityGroups/securityRules");
    let rules = Vec::from_iter(rules.iter().map(|it| it["properties"].to_string()));
    for (port, source) in [("\"6443\"", "203.0.113.0/24"), ("\"443\"", "198.51.100.0/24")] {
        let open = Vec::from_iter(rules.iter().filter(|it| it.contains(port)));
        assert!(open.iter().any(|it| it.contains(source)), "{rules:#?}");
        let is_anyones = |rule: &&String| {
            ["*", "Internet"]
                .iter()
                .any(|it| rule.contains(&format!(r#""sourceAddressPrefix":"{it}""#)))
        };
        assert!(!open.iter().any(is_anyones), "{rules:#?}");
    }
}

#[tokio::test]
async fn a_release_is_read_and_rendered_from_its_mirror_when_the_registry_is_out_of_reach() {
    let (world, images) = (World::new(), Arc::new(Mutex::new(Vec::new())));
    let seen = images.clone();
    world.wire.intercept(move |request| {
        let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        let image = "/properties/template/resources/0/properties/containers/0/properties/image";
        seen.lock().unwrap().extend(body.pointer(image).map(Value::to_string));
        request.uri().host().unwrap().ends_with("quay.io").then(|| refusal(403, "Blocked"))
    });
    let mirrors = ["ocp-release", "ocp-v4.0-art-dev"].into_iter().enumerate().map(|(n, name)| {
        format!(
            "imageDigestSources.{n}.source=quay.io/openshift-release-dev/{name} \
             imageDigestSources.{n}.mirrors.0=mirror.example.com/ocp/{name} "
        )
    });
    world.install(&with(&[&String::from_iter(mirrors)])).await;
    let images = images.lock().unwrap();
    assert!(!images.is_empty() && images.iter().all(|it| it.contains("mirror.example.com/ocp/")));
}

#[tokio::test]
async fn a_proxys_password_comes_by_reference_and_is_shown_nowhere() {
    let reference = json!({"fromKeyVault": "https://team.vault.azure.net/secrets/proxy"});
    let mut kubernetes =
        document(&example("kubernetes/closed-network.yaml"), &[("name", "demo")]).to_json();
    kubernetes["proxy"]["username"] = "me".into();
    kubernetes["proxy"]["password"] = reference.clone();
    let mut openshift = with(&[]).to_json();
    openshift["installConfig"]["proxy"] = json!({"httpProxy": reference});
    for (file, secret) in
        [(kubernetes, "hunter2"), (openshift, "http://me:hunter2@proxy.example.com:3128")]
    {
        let world = World::new();
        world.sandbox.put_secret("team", "proxy", secret).unwrap();
        world.sandbox.let_the_app_read_secrets("team");
        let (status, reply) = world.call(Method::PUT, "/clusters/demo", file.to_string()).await;
        assert_eq!(status, 202, "{reply:#}");
        world.settle().await;
        let cluster = world.expect("demo", "ready").await;
        let record = world.app.engine.store.read("demo").await.unwrap().unwrap().record;
        let (stored, log) = (serde_json::to_string(&record).unwrap(), world.log("demo").await);
        let shown = format!("{cluster}{stored}{log}{:?}", world.sandbox.inventory());
        assert!(!shown.contains("hunter2"));
    }
}

#[tokio::test]
async fn a_new_proxy_replaces_the_workers() {
    let world = World::new();
    apply(&world, &small("proxy: {url: 'http://old.example.com:3128'}")).await;
    let workers = crate::scale::machines(&world, "/general-");
    apply(&world, &small("proxy: {url: 'http://new.example.com:3128'}")).await;
    assert_ne!(crate::scale::machines(&world, "/general-"), workers);
    let refused = small("mirrors: {packages: 'http://apt.example.com'}").to_json();
    assert_says(&crate::scale::refusal(&world, "apply", refused).await.into(), "mirrors");
}

#[tokio::test]
async fn a_sovereign_install_calls_only_its_own_clouds_hosts() {
    for (region, own) in
        [("chinanorth3", "chinacloudapi.cn"), ("usgovvirginia", "usgovcloudapi.net")]
    {
        let cluster = document(&example("kubernetes/cluster.yaml"), &[("region", region)]);
        let world = World::for_cloud_of(&cluster);
        world.install(&cluster).await;
        world.destroy("demo").await;
        let called = world.sandbox.hosts_called();
        assert!(called.contains(&format!("management.{own}")), "{called:?}");
        let public = ["azure.com", "azure.net", "windows.net", "microsoftonline.com"];
        assert!(
            !called.iter().any(|host| public.iter().any(|it| host.ends_with(it))),
            "{called:?}"
        );
    }
}

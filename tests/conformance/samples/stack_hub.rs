//! The published files for Azure Stack Hub, on a simulated stamp.

use std::fs;

use touchpaper::simulated;
use touchpaper_cluster::Overrides;
use touchpaper_operations::setting;

use super::shared;
use crate::harness::World;

/// Gives the hosts that were called, once the cluster has come and gone.
async fn hosts_for(path: &str, set: &[(&str, &str)], tenant: Option<&str>) -> Vec<String> {
    let set = set.iter().map(|(path, value)| (path.to_string(), value.to_string())).collect();
    let (file, overrides) =
        (fs::read(shared(path)).unwrap(), Overrides { set, ..Overrides::default() });
    let plain = simulated::read(&file, &overrides).unwrap();
    let world = World::with(1, |settings| {
        settings.insert(setting::CLOUD, plain.cluster.home().to_string());
        tenant.into_iter().for_each(|it| settings.insert(setting::TENANT_ID, it));
    });
    simulated::provide(&world.sandbox, &plain);
    world.submit(&plain).await;
    let before = Vec::from_iter(world.sandbox.inventory().into_keys());
    world.settle().await;
    world.expect(&plain.cluster.name, "ready").await;
    assert!(world.sandbox.inventory().len() > before.len() + 10);
    world.destroy(&plain.cluster.name).await;
    assert_eq!(Vec::from_iter(world.sandbox.inventory().into_keys()), before);
    Vec::from_iter(world.sandbox.hosts_called())
}

#[tokio::test]
async fn aks_engines_example_installs_under_ad_fs_and_calls_no_azure_but_the_stamp() {
    let set = [("version", "1.35"), ("properties.customCloudProfile.identitySystem", "adfs")];
    let path = "data/apimodels/azure-stack/kubernetes-azurestack.json";
    let mut hosts = hosts_for(path, &set, Some("adfs")).await;
    hosts.retain(|host| !host.ends_with(".azurestack.external"));
    // Kubernetes' programs and images come from these, unless the file names mirrors.
    let sources =
        "dl.k8s.io ghcr.io github.com mcr.microsoft.com raw.githubusercontent.com registry.k8s.io";
    assert_eq!(hosts.join(" "), sources);
}

#[tokio::test]
async fn red_hats_example_installs_and_calls_only_the_stamp_and_its_sign_in() {
    let mut hosts = hosts_for("data/install-configs/09-azure-stack-hub.yaml", &[], None).await;
    hosts.retain(|host| !host.ends_with("example.com"));
    assert_eq!(hosts, ["login.microsoftonline.com"]);
}

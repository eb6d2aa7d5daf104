//! Pools of nodes.

use super::*;

#[test]
fn a_pool_keeps_its_disks_certificates_and_each_tag_beside_its_own_image() {
    let group = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/x/providers");
    for (os, store) in [("ubuntu", ""), ("windows", ", store: My")] {
        let windows = if os == "windows" { "windows: {password: Tr0ub4dor-and-3}" } else { "" };
        let install = Install::of(&format!(
            "{windows}\npools:\n- name: web\n  os: {os}\n  image: {group}/Microsoft.Compute/images/own\n  \
             dataDisks: [{{sizeGB: 10}}, {{sizeGB: 20}}]\n  tags: {{a: one, b: \"[concat('x')]\"}}\n  \
             vaultCertificates: [{{vault: {group}/Microsoft.KeyVault/vaults/own, \
             certificates: [{{url: 'https://own.vault.azure.net/secrets/tls/{UID}'{store}}}]}}]"
        ));
        let set = install.resources("pools", "ScaleSets")[0];
        assert!(model(set).text("/storageProfile/imageReference/id").ends_with("/own"));
        assert_eq!(model(set).at("/storageProfile/dataDisks/1/lun"), 1);
        assert_eq!(model(set).items("/osProfile/secrets/0/vaultCertificates").len(), 1);
        assert_eq!(set["tags"], json!({"a": "one", "b": "[[concat('x')]", OWNER_KEY: UID}));
    }
}

#[test]
fn spot_and_ephemeral_pools_say_so_in_azures_words() {
    let install = Install::of(
        "pools: [{name: web, size: Standard_D4ds_v5, spot: {maxPrice: 0.05}, osDisk: {ephemeral: true}, publicIP: true}]",
    );
    let set = install.resources("pools", "ScaleSets")[0];
    assert_eq!(
        (model(set).text("/priority"), model(set).text("/evictionPolicy")),
        ("Spot", "Delete")
    );
    assert_eq!(model(set).at("/billingProfile/maxPrice"), 0.05);
    assert_eq!(model(set).text("/storageProfile/osDisk/diffDiskSettings/option"), "Local");
    assert_eq!(
        interface(set).text("/ipConfigurations/0/properties/publicIPAddressConfiguration/sku/name"),
        "Standard"
    );
}

#[test]
fn pools_share_one_deployment_until_it_would_pass_arms_limits() {
    let few = Install::of(
        "pools: [{name: a, count: 500}, {name: b, placement: virtualMachines, count: 50}]",
    );
    assert!(few.steps().ends_with("members pools ready"));

    let pool = |name| {
        format!(
            "{{name: {name}, placement: virtualMachines, count: 100, publicIP: true, maxPods: 60}}"
        )
    };
    let many = Install::of(&format!(
        "podNetwork: {{plugin: azure}}\npools: [{}, {}]",
        pool("a"),
        pool("b")
    ));
    let mut machines = Vec::new();
    for (step, Deployment { template, parameters, .. }) in
        many.deployments.iter().filter(|it| it.0.starts_with("pools"))
    {
        assert!(template.items("/resources").len() <= 800);
        assert!(template.to_string().len() + parameters.to_string().len() < 4_000_000);
        machines.extend(names(many.resources(step, "/virtualMachines")));
    }
    assert_eq!((machines.len(), BTreeSet::from_iter(&machines).len()), (200, 200));
}

#[test]
fn pools_that_join_another_control_plane_get_no_identity_and_no_api() {
    let install = Install::of(&format!(
        "version: '1.34'\nnetwork: {{{EXISTING}}}\npools: [{{name: web}}, {{name: idle, count: 0}}]\n\
         join: {{endpoint: 'api.example.com:6443', token: abcdef.0123456789abcdef, caCertHashes: ['sha256:{UID}{UID}']}}"
    ));
    assert_eq!(install.steps(), "preflight network render pools ready-web");
    assert_eq!(names(install.resources("network", "loadBalancers")), ["kubernetes"]);
    assert!(install.resources("network", "Identities").is_empty());
    let Ok(Questions::Command { script, .. }) =
        install.blueprint().check(&Probe::Pool("web".to_owned()), &install.secrets)
    else {
        panic!("not asked from within");
    };
    assert!(script.contains("kubelet.conf self web-012345\n"));
}

#[test]
fn a_windows_pool_boots_from_the_offer_that_microsoft_still_publishes() {
    let install =
        Install::of("windows: {password: Tr0ub4dor-and-3}\npools: [{name: web, os: windows}]");
    let set = install.resources("pools", "ScaleSets")[0];
    let image = model(set).at("/storageProfile/imageReference");
    assert_eq!(
        (image.text("/offer"), image.text("/sku")),
        ("windowsserver2022", "2022-datacenter-core-g2")
    );
}

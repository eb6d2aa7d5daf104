//! Identities, roles, SSH and secrets.

use super::*;

#[test]
fn only_the_control_plane_has_the_cloud_providers_identity() {
    for (kind, expected) in [("userAssigned", "UserAssigned"), ("systemAssigned", "SystemAssigned")]
    {
        let install = Install::of(&format!("identity: {{type: {kind}}}\npools: [{{name: web}}]"));
        assert_eq!(
            install.resources("control-plane", "ScaleSets")[0]["identity"]["type"],
            expected
        );
        assert_eq!(install.resources("pools", "ScaleSets")[0]["identity"], Value::Null);
    }
}

#[test]
fn each_system_assigned_identity_gets_its_roles_once_it_exists() {
    let install =
        Install::of("identity: {type: systemAssigned}\ncontrolPlane: {placement: virtualMachines}");
    assert!(install.steps().contains("control-plane roles members"));
    let holders = Vec::from_iter(
        install.blueprint().grants(Roles::Cluster).unwrap().into_iter().map(|it| it.principal_id),
    );
    assert_eq!(holders, ["member0principalid", "member1principalid", "member2principalid"]);
}

#[test]
fn the_cloud_provider_gets_rights_on_what_it_uses_outside_the_group() {
    let balancer = format!(
        "/subscriptions/{SUBSCRIPTION}/resourceGroups/edge/providers/Microsoft.Network/loadBalancers/own"
    );
    let install = Install::of(&format!(
        "network: {{{EXISTING}}}\nencryption: {{type: kms}}\npools: [{{name: web, backendPools: [{balancer}/backendAddressPools/x]}}]"
    ));
    let grants = install.blueprint().grants(Roles::Cluster).unwrap();
    let rights = BTreeSet::from_iter(
        grants.iter().map(|it| (it.scope.rsplit('/').next().unwrap(), it.role.as_str())),
    );
    let expected = [
        ("orchid-0123456789ab", roles::CONTRIBUTOR),
        ("hub", roles::NETWORK_CONTRIBUTOR),
        ("own", roles::NETWORK_CONTRIBUTOR),
        ("tp0123456789abcdef0123kv", roles::KEY_VAULT_CRYPTO_USER),
    ];
    assert_eq!(rights, expected.into());
}

#[test]
fn ssh_is_closed_unless_addresses_are_named() {
    let ways_in = |keys: &str| {
        let install = Install::of(keys);
        let rules =
            install.resources("network", "SecurityGroups")[0].items("/properties/securityRules");
        let balancer = install.resource("network", "loadBalancers", "control-plane");
        (names(rules).join(" "), balancer.items("/properties/inboundNatRules").len())
    };
    assert_eq!(ways_in(&format!("ssh: {{keys: [{KEY}]}}")), ("api".into(), 0));
    let open = format!("ssh: {{keys: [{KEY}], allowedAddresses: [203.0.113.0/24]}}");
    assert_eq!(ways_in(&open), ("api ssh".into(), 1));
    assert_eq!(
        ways_in(&format!("{open}\njumpbox: true\napi: {{private: true}}")),
        ("ssh".into(), 0)
    );
}

#[test]
fn without_keys_a_machine_has_one_that_nobody_holds_and_no_password() {
    let install = Install::of("");
    let profile = model(install.resources("control-plane", "ScaleSets")[0]).at("/osProfile");
    assert!(profile.is_true("/linuxConfiguration/disablePasswordAuthentication"));
    let key = profile.text("/linuxConfiguration/ssh/publicKeys/0/keyData");
    assert_eq!((&key[..37], key.len()), (&KEY[..37], KEY.len()));
}

#[test]
fn no_secret_is_in_a_template() {
    let install = Install::of(&format!(
        "identity: {{clientId: {SUBSCRIPTION}, clientSecret: client-secret-text}}\n\
         windows: {{password: Tr0ub4dor-and-3}}\nssh: {{keys: [{KEY}], allowedAddresses: [203.0.113.7]}}\njumpbox: true\n\
         pools: [{{name: win, os: windows}}, {{name: web, extensions: [{{name: agent, publisher: Own, type: Agent, \
         version: '1.0', protectedSettings: {{nested: [extension-secret-text]}}}}]}}]"
    ));
    let parameters = install.deployment("pools").parameters.to_string();
    assert!(parameters.contains("extension-secret-text") && parameters.contains("Tr0ub4dor"));
    for (step, Deployment { template, .. }) in &install.deployments {
        let text = template.to_string();
        assert!(!text.contains("secret-text") && !text.contains("Tr0ub4dor"), "{step}");
        assert!(text.split('"').all(|string| string.len() < 300), "{step} has a boot file in it");
        assert!(
            template["parameters"]
                .as_object()
                .unwrap()
                .values()
                .all(|it| it["type"] == "secureString")
        );
    }
}

//! Each rule of an install-config, and the legal files on the other side of it.

use super::*;
use crate::openshift::Outbound;

const NETWORK: &str =
    ".networkResourceGroupName=net .virtualNetwork=v .controlPlaneSubnet=a .computeSubnet=b";
const CONFIDENTIAL: &str = "@type=DC8ads_v5 @settings.securityType=ConfidentialVM \
    @settings.confidentialVM.uefiSettings.virtualizedTrustedPlatformModule=Enabled \
    @settings.confidentialVM.uefiSettings.secureBoot=Enabled \
    @osDisk.securityProfile.securityEncryptionType=DiskWithVMGuestState";
const TRUSTED: &str = "@settings.securityType=TrustedLaunch \
    @settings.trustedLaunch.uefiSettings.secureBoot=Enabled";
const DUAL: &str = "featureSet=TechPreviewNoUpgrade .ipFamily=DualStackIPv4Primary \
    networking.machineNetwork.1.cidr=fd00::/56 \
    networking.serviceNetwork.1=fd02::/112 networking.clusterNetwork.1.cidr=fd01::/48 \
    networking.clusterNetwork.1.hostPrefix=64";
const DISK: &str = "@dataDisks.0.nameSuffix=d @dataDisks.0.lun=0 @dataDisks.0.diskSizeGB=20 \
    featureSet=TechPreviewNoUpgrade controlPlane.diskSetup.0.type=etcd \
    controlPlane.diskSetup.0.etcd.platformDiskID=d";

/// Each row is one more `--set` on a valid file, and the only place that it makes wrong.
#[track_caller]
fn assert_rules(base: &str, rules: &[(&str, &str)]) {
    valid(CONFIG, base);
    for (flags, place) in rules {
        let problems = refused(CONFIG, &format!("{base} {flags}"));
        assert_eq!(places(&problems), [expand(place)], "{flags}: {problems:#?}");
    }
}

/// Each flag is refused at its own path.
#[track_caller]
fn assert_bad_values(base: &str, flags: &str) {
    let rules = flags.split_whitespace().map(|flag| (flag, flag.split_once('=').unwrap().0));
    assert_rules(base, &rules.collect::<Vec<_>>());
}

#[test]
fn the_examples_describe_their_clusters() {
    let (demo, private) = (valid(CONFIG, ""), valid(PRIVATE, ""));
    let pools =
        openshift(&demo).pools.iter().map(|p| (p.name.as_str(), p.replicas, p.size.as_deref()));
    let expected = [("master", 3, Some("Standard_D8s_v5")), ("worker", 3, Some("Standard_D4s_v5"))];
    assert_eq!(Vec::from_iter(pools), expected);
    assert_eq!(openshift(&demo).dns_resource_group.as_deref(), Some("dns"));
    let private = openshift(&private);
    assert!(private.network_reachable && !private.public_api && !private.public_ingress);
    assert_eq!(private.existing_network.as_ref().unwrap().compute_subnets, ["workers"]);
    assert_eq!(private.machine_networks[0].to_string(), "10.20.0.0/16");
}

#[test]
fn reserved_and_unusable_names_are_refused_and_their_neighbours_are_not() {
    let long = "a".repeat(54);
    for name in [
        "windows1",
        "amicrosoft-test",
        "login-ci",
        "access",
        "1ci",
        "Demo",
        "a_b",
        "a-",
        "a..b",
        "a/b",
        &format!("{long}a"),
    ] {
        assert_bad_values("", &format!("name={name} metadata.name={name}"));
    }
    for name in ["access1", "bloginsystem", "azure-dev", "a", "a.b", &long] {
        assert_eq!(valid(CONFIG, &format!("name={name}")).cluster.name, name);
    }
}

#[test]
fn a_bad_value_is_refused_at_its_own_place() {
    assert_bad_values(
        "",
        "baseDomain= baseDomain=a_b.com pullSecret= pullSecret=x pullSecret={} \
        pullSecret={\"auths\":{\"a\":{}}} sshKey=x additionalTrustBundle=x publish=Public fips=maybe \
        credentialsMode=Mint featureGates=A=true proxy.httpProxy=https://p proxy.httpsProxy=p:3128 \
        .region= .region=east/us .region=usgovvirginia .baseDomainResourceGroupName= \
        .resourceGroupName=a/b .userProvisionedDNS=Enabled \
        .outboundType=UserDefinedRouting .userTags.Name=x .userTags.a=x! .userTags.a= .userTags.1a=x \
        .userTags.azureish=x .defaultMachinePlatform.osDisk.diskType=Standard_LRS \
        controlPlane.replicas=0 compute[0].replicas=-1 compute[0].replicas=2001 compute[0].name=infra \
        @type=big @type=D2s_v3 @type=D8_v3 @type=NV8as_v4 @type=E112ibds_v5 @type=D8ps_v5 @zones=1,1 \
        @zones=a @osDisk.diskSizeGB=40 @osDisk.diskSizeGB=128GB @osDisk.diskType=Standard_LRS \
        @osDisk.securityProfile.securityEncryptionType=VMGuestStateOnly \
        subscription=mine ttl=10s timeouts.dns=2d release=4.20 release=4.10.3 release=4.22.0-aarch64 \
        tags.touchpaper-uid=x tags.a/b=x distribution=nomad apiVersion=touchpaper/v2",
    );
    assert_bad_values("@bootDiagnostics.type=Managed", "@bootDiagnostics.resourceGroup=g");
}

#[test]
fn other_clouds_platforms_and_the_old_network_plug_in_are_refused_by_name() {
    for (flags, name) in [
        (".cloudName=AzureStackCloud .armEndpoint=https://x", "a stamp's address"),
        (".cloudName=AzureGermanCloud", "German cloud"),
        ("networking.networkType=OpenShiftSDN", "OpenShiftSDN"),
        ("platform= platform.aws.region=us-east-1", "aws"),
    ] {
        let problems = refused(CONFIG, flags);
        assert!(problems.len() == 1 && problems[0].message.contains(name), "{problems:#?}");
    }
}

#[test]
fn networks_must_fit_together() {
    assert_bad_values(
        "",
        "networking.machineNetwork[0].cidr=10.0.0.1/16 networking.machineNetwork[0].cidr=10.0.0.0/28 \
        networking.machineNetwork[0].cidr=169.254.0.0/20 networking.serviceNetwork=10.0.8.0/24 \
        networking.serviceNetwork=172.30.0.0/16,172.31.0.0/16 networking.serviceNetwork=fd02::/112 \
        networking.clusterNetwork[0].cidr=10.0.0.0/8 networking.clusterNetwork[0].hostPrefix=13 \
        networking.clusterNetwork[0].hostPrefix= networking.networkType=OVNKubernets",
    );
    assert_rules(
        "",
        &[
            ("networking.clusterNetwork.0.hostPrefix=16", "networking.clusterNetwork"),
            ("networking= networking.machineCIDR=10.0.0.0/8", "networking.machineCIDR"),
        ],
    );
    assert_bad_values(
        DUAL,
        "networking.machineNetwork[1].cidr=fd00::/64 networking.clusterNetwork[1].hostPrefix=60 \
        networking.serviceNetwork=fd02::/112,172.30.0.0/16 networking.serviceNetwork=172.30.0.0/16",
    );
}

#[test]
fn an_existing_network_is_named_in_full() {
    assert_bad_values(
        NETWORK,
        ".virtualNetwork= .computeSubnet= .outboundType=NatGateway .resourceGroupName=NET",
    );
    let listed = format!(
        "{NETWORK} .controlPlaneSubnet= .computeSubnet= .outboundType=userdefinedrouting \
        .subnets.0.name=a .subnets.0.role=control-plane .subnets.1.name=b .subnets.1.role=node"
    );
    assert_rules(
        &listed,
        &[(".subnets.0.role=node", ".subnets"), (".controlPlaneSubnet=c", ".subnets")],
    );
    assert_eq!(openshift(&valid(CONFIG, &listed)).outbound, Outbound::UserDefinedRouting);
}

#[test]
fn mixed_publishing_says_which_endpoint_is_private() {
    let mixed = "publish=Mixed operatorPublishingStrategy.ingress=Internal";
    let document = valid(CONFIG, mixed);
    assert!(openshift(&document).public_api && !openshift(&document).public_ingress);
    assert_rules(
        mixed,
        &[
            ("publish=External", "operatorPublishingStrategy"),
            ("operatorPublishingStrategy=", "operatorPublishingStrategy"),
            ("operatorPublishingStrategy.apiserver=Internal", "operatorPublishingStrategy"),
            (".outboundType=NATGatewaySingleZone", ".outboundType"),
        ],
    );
}

#[test]
fn security_settings_that_azure_refuses_together_are_refused() {
    assert_bad_values(
        CONFIDENTIAL,
        "@type=D8s_v3 @type=DC8s_v3 @encryptionAtHost=true @osDisk.securityProfile.securityEncryptionType= \
        @settings.confidentialVM.uefiSettings.secureBoot=Disabled \
        @settings.confidentialVM.uefiSettings.virtualizedTrustedPlatformModule=Disabled",
    );
    assert_bad_values(TRUSTED, "@type=DC8ads_v5 @settings.trustedLaunch.uefiSettings=");
    assert_rules(TRUSTED, &[("@settings.securityType=", "@settings.trustedLaunch")]);
}

#[test]
fn settings_in_different_places_must_agree() {
    assert_rules(
        "",
        &[
            ("fips=true", "sshKey"),
            ("@type=D8ps_v5 controlPlane.architecture=arm64", "compute[0].architecture"),
            ("compute.1.name=worker", "compute[1]"),
            ("proxy.noProxy=a.com", "proxy"),
            ("tags.Team=a .userTags.team=b", ".userTags.team"),
            (".cloudName=AzureChinaCloud .userTags.a=b", ".userTags"),
            ("@osImage.publisher=p @osImage.offer=o @osImage.sku=s", "@osImage.version"),
        ],
    );
    assert_rules(
        DISK,
        &[
            (
                "@dataDisks.1.nameSuffix=e @dataDisks.1.lun=0 @dataDisks.1.diskSizeGB=9",
                "@dataDisks[1].lun",
            ),
            ("@dataDisks.0.nameSuffix=e", "controlPlane.diskSetup[0].etcd.platformDiskID"),
        ],
    );
}

#[test]
fn pools_inherit_from_the_default_and_their_own_values_win() {
    let image = ["publisher=redhat", "offer=o", "sku=s", "version=1"]
        .map(|p| format!(".defaultMachinePlatform.osImage.{p}"));
    let flags = format!(
        "{} .defaultMachinePlatform.zones=2 @zones=1 @type= .defaultMachinePlatform.type=E8s_v5",
        image.join(" ")
    );
    let document = valid(CONFIG, &flags);
    let [masters, workers] = openshift(&document).pools.as_slice() else { panic!() };
    assert_eq!(
        (masters.size.as_deref(), masters.zones.concat()),
        (Some("Standard_E8s_v5"), "1".into())
    );
    assert_eq!(
        (workers.size.as_deref(), workers.zones.concat()),
        (Some("Standard_D4s_v5"), "2".into())
    );
    assert_eq!(workers.purchase_plan.as_ref().unwrap().plan, "s");
}

#[test]
fn resources_that_the_file_names_become_ids() {
    let flags = "subscription=GUID @osDisk.diskEncryptionSet.resourceGroup=g @osDisk.diskEncryptionSet.name=set \
        .customerManagedKey.keyVault.resourceGroup=g .customerManagedKey.keyVault.name=vault \
        .customerManagedKey.keyVault.keyName=k .customerManagedKey.userAssignedIdentityKey=own";
    let expected = [
        "Compute/diskEncryptionSets/set",
        "KeyVault/vaults/vault",
        "ManagedIdentity/userAssignedIdentities/own",
    ]
    .map(|end| format!("/subscriptions/{GUID}/resourceGroups/g/providers/Microsoft.{end}"));
    assert_eq!(openshift(&valid(CONFIG, flags)).existing_resources, expected);
    assert_bad_values(
        flags,
        "@osDisk.diskEncryptionSet.name=../x .customerManagedKey.keyVault.keyName=",
    );
}

#[test]
fn keys_and_certificates_are_parsed_not_just_matched() {
    let with = |pem: &str| format!("{CONFIG}additionalTrustBundle: |\n{}", indented(pem));
    let two = CERTIFICATE.repeat(2);
    assert_eq!(forwarded(&valid(&with(&two), ""))["additionalTrustBundle"], two);
    let cut = CERTIFICATE.replace(CERTIFICATE.lines().nth(3).unwrap(), "");
    assert_refused_for(&with(&format!("{CERTIFICATE}{cut}")), "block 2 is not a valid certificate");
    assert_refused_for(
        &CONFIG.replace("AAAAC3NzaC1lZDI1NTE5AAAAI", "AAAAC3NzaC1lZDI1NTE5I"),
        "key 1",
    );
    assert_refused_for(&CONFIG.replace("ssh-ed25519", "ssh-rsa"), "key 1");
}

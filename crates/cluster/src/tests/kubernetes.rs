//! Kubernetes cluster files: defaults, options, and the combinations that are refused.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::json;

use super::*;
use crate::kubernetes::{Encryption, Identity, Os, Placement, Plugin, secret};
use crate::machines::{Caching, Egress, Image, Launch, Vnet};
use crate::{CloudName, limits};

const GROUP: &str = "/subscriptions/GUID/resourceGroups/g/providers";

fn model(flags: &str) -> Kubernetes {
    kubernetes(&valid(SMALL, flags)).clone()
}

/// Each case is flags, of which the last is the one to blame unless a place follows ` -> `.
#[track_caller]
fn assert_each_refused(file: &str, cases: &[&str]) {
    for case in cases {
        let (flags, place) = case.split_once(" -> ").unwrap_or_else(|| {
            (case, case.split(' ').next_back().unwrap().split('=').next().unwrap())
        });
        let problems = refused(file, &flags.replace("GROUP", GROUP));
        assert_eq!(places(&problems), [expand(place)], "{case}: {problems:#?}");
    }
}

#[test]
fn a_small_file_needs_only_a_subscription_and_gets_safe_defaults() {
    let document = valid(SMALL, "");
    assert_eq!(
        (places(&document.missing()), &document.warnings[..]),
        (vec!["subscription"], &[][..])
    );
    let cluster = kubernetes(&document);
    assert_eq!(cluster.version.to_string(), "1.36.4");
    assert_eq!(cluster.ssh.allowed_addresses, []);
    assert_eq!(cluster.identity, Identity::UserAssigned { id: None });
    assert_eq!(cluster.pods.plugin, Plugin::Flannel);
    assert_eq!(
        cluster.network.egress,
        Egress::LoadBalancer { addresses: 1, idle_minutes: 4, ports: 0 }
    );
    let Vnet::New { control_plane, nodes, .. } = cluster.network.vnet else { panic!() };
    assert_eq!(
        [control_plane.v4, nodes.v4].map(|r| r.to_string()),
        ["10.0.0.0/20", "10.0.128.0/17"]
    );
}

#[test]
fn defaults_meant_for_another_distribution_are_ignored() {
    let defaults = sets("subscription=GUID release=4.22.0 servicePrincipal.clientId=GUID").set;
    let document = read(SMALL.as_bytes(), &Overrides { defaults, ..sets("") }).unwrap();
    assert_eq!(document.missing(), []);
}

#[test]
fn every_example_is_valid_without_warnings_and_converts() {
    for file in [SMALL, MIXED, CLOSED] {
        let document = valid(file, "");
        assert_eq!(document.warnings, []);
        assert_converts(&document);
        let stored = serde_json::to_string(&document.cluster).unwrap();
        assert_eq!(serde_json::from_str::<crate::Cluster>(&stored).unwrap(), document.cluster);
    }
}

#[test]
fn pools_keep_their_options() {
    let document = valid(MIXED, "kubeletFlags[--v]=2 pools.1.kubeletFlags.v=4");
    let cluster = kubernetes(&document);
    let [general, batch, gpu, windows] = [0, 1, 2, 3].map(|index| &cluster.pools[index].node);
    assert_eq!(general.machine.os_disk.caching, Caching::ReadOnly);
    assert_eq!(general.machine.security.launch, Launch::Trusted { secure_boot: true, tpm: true });
    assert_eq!(batch.machine.spot.unwrap().max_price, Some(0.1));
    assert_eq!(batch.taints[0].to_string(), "example.com/spot=true:NoSchedule");
    assert_eq!([&general.kubelet_flags["v"], &batch.kubelet_flags["v"]], ["2", "4"]);
    assert!(gpu.machine.gpu && !batch.machine.gpu);
    assert_eq!((windows.os, cluster.pods.plugin), (Os::Windows, Plugin::Calico));
    assert_eq!(document.secrets.get(secret::WINDOWS_PASSWORD), Some("Of-a-test-1"));
}

#[test]
fn azure_cni_gives_each_pod_an_address() {
    let document = valid(CLOSED, "encryption.type=kms");
    let cluster = kubernetes(&document);
    let control_plane = &cluster.control_plane.as_ref().unwrap().node;
    assert_eq!((control_plane.address_count, cluster.pools[0].node.address_count), (31, 51));
    assert!(matches!(control_plane.placement, Placement::VirtualMachines { .. }));
    assert_eq!(
        (cluster.pods.pods, &cluster.encryption),
        (None, &Encryption::Kms { premium: false })
    );
    assert_eq!(cluster.jumpbox.as_ref().unwrap().keys, cluster.ssh.keys);
}

#[test]
fn a_size_says_what_its_machines_have() {
    let machine = |size| model(&format!("%size={size}")).pools[0].node.machine.clone();
    assert!(machine("D2_v3").generation1_only && !machine("D2s_v3").generation1_only);
    assert_eq!(machine("D2_v3").os_disk.kind, "StandardSSD_LRS");
    assert!(machine("DC2s_v3").sgx && machine("D4ps_v5").arm64);
}

#[test]
fn images_are_told_apart_by_their_form() {
    let image = |flags: &str| model(flags).pools[0].node.machine.image.clone().unwrap();
    assert!(matches!(image("%image=a:b:c:latest"), Image::Marketplace { plan: false, .. }));
    let planned = "%image.publisher=a %image.offer=b %image.sku=c %image.plan=yes";
    assert!(matches!(image(planned), Image::Marketplace { plan: true, .. }));
    let id = "/CommunityGalleries/g/Images/i/Versions/1.2.3".to_owned();
    assert_eq!(image(&format!("%image={}", id.to_lowercase())), Image::CommunityGallery { id });
    let id = format!("{GROUP}/Microsoft.Compute/galleries/a/images/b").replace("GUID", GUID);
    let parts = "subscription=GUID %image.resourceGroup=g %image.gallery=a %image.name=b";
    assert_eq!(model(parts).existing_resources, std::slice::from_ref(&id));
    assert_eq!(image(&format!("%image={}", id.to_lowercase())), Image::Gallery { id });
}

#[test]
fn dual_stack_fills_in_each_range_that_is_left_out() {
    let cluster = model("network.dualStack=true podNetwork.pods=fc00::/48,172.16.0.0/16");
    let pods = Vec::from_iter(cluster.pods.pods.unwrap().all().map(|range| range.to_string()));
    assert_eq!(pods, ["172.16.0.0/16", "fc00::/48"]);
    let Vnet::New { nodes, .. } = cluster.network.vnet else { panic!() };
    assert_eq!(nodes.v6.unwrap().prefix_len(), 64);
    assert!(cluster.pods.services.v6.is_some());
}

#[test]
fn the_cloud_follows_from_the_region_and_a_stamp_needs_more_than_its_name() {
    assert_eq!(valid(SMALL, "region=chinanorth3").cluster.cloud, CloudName::AzureChinaCloud);
    assert_refused_for(&format!("{SMALL}cloud: AzureStackCloud\n"), "Azure Stack Hub");
}

#[test]
fn secrets_are_held_apart_from_the_model() {
    let flags = "identity.clientId=GUID identity.clientSecret=hunter2 registry.server=r.example.com \
        registry.username=me registry.password=hunter2 %extensions.0.name=e %extensions.0.publisher=p \
        %extensions.0.type=t %extensions.0.version=1.10 %extensions.0.protectedSettings.a=hunter2";
    let document = valid(SMALL, flags);
    assert!(!format!("{document:?}").contains("hunter2"));
    let extension = &kubernetes(&document).pools[0].node.machine.extensions[0];
    assert_eq!((extension.version.as_str(), &extension.settings), ("1.10", &json!({})));
    let protected = extension.protected_settings_secret.as_deref().unwrap();
    assert_eq!(document.secrets.get(protected), Some(r#"{"a":"hunter2"}"#));
    assert_eq!(document.secrets.get(secret::CLIENT_SECRET), Some("hunter2"));
    assert_eq!(document.secrets.get(secret::REGISTRY_PASSWORD), Some("hunter2"));
    assert_converts(&document);
}

#[test]
fn a_supplied_ca_must_be_a_ca_with_its_own_key() {
    let (key, other) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let with = |is_ca, given: &KeyPair| {
        let mut params = CertificateParams::default();
        params.is_ca = is_ca;
        let certificate = params.self_signed(&key).unwrap().pem().replace('\n', "\r\n");
        let set = [("caCertificate", certificate), ("caKey", given.serialize_pem())];
        let set = set.map(|(key, text)| (format!("certificates.{key}"), text)).into();
        read(SMALL.as_bytes(), &Overrides { set, ..sets("") })
    };
    let ca = || IsCa::Ca(BasicConstraints::Unconstrained);
    let document = with(ca(), &key).unwrap();
    assert_eq!(document.secrets.get(secret::CA_KEY), Some(key.serialize_pem().as_str()));
    assert_eq!(places(&with(ca(), &other).unwrap_err()), ["certificates.caKey"]);
    assert_eq!(places(&with(IsCa::NoCa, &key).unwrap_err()), ["certificates.caCertificate"]);
}

#[test]
fn pools_can_join_a_control_plane_that_is_not_ours() {
    let join = format!(
        "join.endpoint=api.example.com join.token=abcdef.0123456789abcdef join.caCertHashes={} \
        network.existing.resourceGroup=g network.existing.name=v network.controlPlaneSubnet=a \
        network.nodeSubnet=b",
        "A".repeat(64)
    );
    assert_eq!(places(&refused(SMALL, &join)), ["controlPlane"]);
    let document = valid(SMALL, &format!("{join} controlPlane="));
    let cluster = kubernetes(&document);
    assert_eq!(cluster.control_plane, None);
    assert_eq!(cluster.join.as_ref().unwrap().endpoint, "api.example.com:6443");
    assert_eq!(document.secrets.get(secret::JOIN_TOKEN), Some("abcdef.0123456789abcdef"));
    assert_converts(&document);

    // The flag is the first pool's, and then the cluster's.
    let join = format!("{join} controlPlane=");
    for indent in ["    ", ""] {
        let file = |value| format!("{SMALL}{indent}kubeletFlags: {{cloud-provider: '{value}'}}\n");
        let document = valid(&file(""), &join);
        assert_eq!(kubernetes(&document).pools[0].node.kubelet_flags["cloud-provider"], "");
        assert_converts(&document);
        for problems in [refused(&file("azure"), &join), refused(&file(""), "")] {
            assert_eq!(problems[0].message, "is a flag that Touchpaper sets");
        }
    }
}

#[test]
fn a_cluster_without_a_linux_pool_gets_a_warning() {
    for flags in ["pools=", "%os=windows windows.password=Correct-horse-1"] {
        assert_eq!(places(&valid(SMALL, flags).warnings), ["pools"], "{flags}");
    }
}

#[test]
fn machines_that_azure_refuses_are_refused() {
    assert_each_refused(
        SMALL,
        &[
            "%osDisk.ephemeral=true",
            "%size=D4ds_v5 %osDisk.ephemeral=true %spot.evictionPolicy=Deallocate",
            "%size=D4_v5 %osDisk.type=Premium_LRS",
            "%dataDisks[0].sizeGB=5000 %dataDisks[0].caching=ReadOnly",
            "%spot=true %size=B2s",
            "%spot.maxPrice=0",
            "%size=A2_v2 %acceleratedNetworking=true",
            "%security.type=trustedLaunch %size=D4_v3",
            "%security.type=confidential -> %size",
            "%size=DC4ads_v5",
            "%security.secureBoot=true",
            "%size=DC4ads_v5 %security.type=confidential %security.encryptOSDisk=true \
                %security.encryptionAtHost=true",
            "%security.type=trustedLaunch %image=GROUP/Microsoft.Compute/images/i",
            "%security.diskEncryptionSet=GROUP/Microsoft.Compute/images/i",
            "%proximityPlacementGroup=GROUP/Microsoft.Compute/proximityPlacementGroups/p",
            "%singlePlacementGroup=true %count=101",
            "%placement=virtualMachines %count=201",
            "%placement=virtualMachines %spot=true",
            "%faultDomains=2",
            "%extensions[0].name=e %extensions[0].version=2.1 \
                %extensions[0].publisher=Microsoft.Azure.Extensions %extensions[0].type=CustomScript",
            "tags.team=a %tags.Team=b",
            "ssh.user=admin",
        ],
    );
}

#[test]
fn networks_that_cannot_work_are_refused() {
    assert_each_refused(
        SMALL,
        &[
            "network.egress=userDefinedRouting",
            "network.addressSpace=10.0.0.0/28",
            "network.addressSpace=10.244.0.0/16",
            "network.addressSpace=fd00::/48",
            "network.nodeSubnet=10.1.0.0/24",
            "network.nodeSubnet=10.0.1.0/24",
            "podNetwork.plugin=azure network.nodeSubnet=10.0.128.0/26",
            "podNetwork.pods=10.244.0.0/22",
            "podNetwork.services=172.0.0.0/8",
            "network.dualStack=true podNetwork.plugin=azure",
            "%addressCount=31",
            "%subnet=other",
            "api.privateAddress=10.0.0.3",
            "api.private=true api.dnsLabel=demo",
            "ssh.allowedAddresses=203.0.113.7/24",
        ],
    );
    assert_each_refused(CLOSED, &["network.egress=natGateway", "network.addressSpace=10.0.0.0/8"]);
}

#[test]
fn clusters_that_kubernetes_refuses_are_refused() {
    assert_each_refused(
        SMALL,
        &[
            "version=1.24",
            "version=1.99",
            "controlPlane.count=2",
            "controlPlane.spot=true",
            "controlPlane.size=B1s",
            "controlPlane.apiServerFlags.insecure-port=0",
            "controlPlane.apiServerFlags.etcd-servers=x",
            "kubeletFlags.max-pods=9",
            "kubeletFlags.v=$(id)",
            "%labels[node-role.kubernetes.io/a]= -> %labels.node-role.kubernetes.io/a",
            "%labels.a=$(id)",
            "%taints=a=b",
            "%os=flatcar %auditd=true",
            "pools[1].name=General",
            "identity.type=systemAssigned encryption.type=kms",
            "identity.type=servicePrincipal -> identity.clientId",
            "encryption.key=c2hvcnQ=",
            "%os=windows -> windows.password",
        ],
    );
    assert_each_refused(
        MIXED,
        &["windows.password=Password1", "podNetwork.plugin=azure", "network.dualStack=true"],
    );
}

#[test]
fn a_loosely_typed_file_is_the_same_cluster() {
    let loose = SMALL
        .replace("controlPlane", "CONTROLPLANE")
        .replace("kubernetes\n", "Kubernetes\n")
        .replace("centralus", "Central US")
        .replace("\"1.36\"", "v1.36")
        .replace("count: 3", "Count: '3'")
        .replace("Standard_D4s_v5", "d4s v5")
        .replace("[1, 2, 3]", "1,2 , 3");
    let saved = format!("\u{feff}---\n{loose}").replace('\n', " \r\n");
    let bytes = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(read(&bytes, &sets("")).unwrap().to_json(), valid(SMALL, "").to_json());
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    for (text, cause) in [
        (format!("```yaml\n{SMALL}```\n"), "```"),
        (format!("// ours\n{APIMODEL}"), "comments"),
        (SMALL.replace("name: demo", "name:\u{a0}demo"), "non-breaking"),
        (SMALL.replace("\n  ", "\n\t"), "tabs"),
    ] {
        let problems = refused(&text, "");
        assert!(problems[0].advice.contains(cause), "{cause}: {problems:#?}");
    }
}

#[test]
fn every_problem_comes_at_once_and_a_slip_gets_the_nearest_key() {
    let text = SMALL.replace("count: 3", "cuont: 3").replace("D4s_v5", "large");
    let problems = refused(&text, "");
    assert_eq!(places(&problems), ["controlPlane.cuont", "pools[0].cuont", "pools[0].size"]);
    assert_eq!(problems[0].advice, "Did you mean `count`?");
}

#[test]
fn a_missing_space_neither_drops_a_setting_nor_shows_a_secret() {
    for key in ["oidc", "registry", "identity", "join", "windows", "certificates"] {
        let problems = refused(&format!("{SMALL}{key}: {{password:hunter2}}\n"), "");
        assert!(!format!("{problems:?}").contains("hunter2"), "{key}");
    }
}

#[test]
fn a_cluster_past_a_limit_is_refused_by_name() {
    let many = |count, flag: &str| {
        String::from_iter((0..count).map(|n| flag.replace('#', &n.to_string()) + " "))
    };
    assert_eq!(model(&many(limits::POOLS, "pools.#.name=p#")).pools.len(), limits::POOLS);
    for (flags, place) in [
        (many(limits::POOLS + 1, "pools.#.name=p#"), "pools"),
        (many(limits::TAGS, "tags.t#=x") + "%tags.more=x", "pools[0].tags"),
        (many(limits::SETTINGS + 1, "%labels.l#=x"), "pools[0].labels"),
        (many(limits::DATA_DISKS + 1, "%dataDisks.#.sizeGB=8"), "pools[0].dataDisks"),
        ("%count=1001".to_owned(), "pools[0].count"),
    ] {
        assert_eq!(places(&refused(SMALL, &flags)), [place]);
    }
}

#[test]
fn windows_pools_take_mirrors_and_a_proxy_but_not_one_with_tls() {
    valid(MIXED, "proxy.url=http://proxy.example.com:3128 mirrors.packages=apt.example.com");
    assert_eq!(places(&refused(MIXED, "proxy.url=https://proxy.example.com:3128")), ["proxy.url"]);
}

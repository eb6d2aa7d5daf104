//! What becomes of an apimodel's fields. In flags, `K.` is the cluster's `kubernetesConfig`.

use super::*;
use crate::kubernetes::{Encryption, Identity, Placement, Plugin, secret};
use crate::machines::Vnet;

const CONFIG_PATH: &str = "properties.orchestratorProfile.kubernetesConfig.";
const SUBNET: &str =
    "/subscriptions/GUID/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v/subnets";

pub fn spell_out(flags: &str) -> String {
    flags.replace("K.", CONFIG_PATH).replace("A.", "properties.agentPoolProfiles[0].")
}

fn imported(flags: &str) -> Document {
    let document = valid(APIMODEL, &spell_out(flags));
    assert_converts(&document);
    document
}

#[track_caller]
fn assert_warns(document: &Document, place: &str, message: &str) {
    let is_it = |w: &Failure| w.target() == spell_out(place) && w.message.contains(message);
    assert!(document.warnings.iter().any(is_it), "{place}: {:#?}", document.warnings);
}

/// Follows the `--set` that the only problem's advice gives.
#[track_caller]
fn assert_refused_and_fixed(flags: &str, place: &str) {
    let flags = spell_out(flags);
    let problems = refused(APIMODEL, &flags);
    assert_eq!(places(&problems), [spell_out(place)]);
    let fix = problems[0].advice.split("`--set ").nth(1).unwrap().split('`').next().unwrap();
    valid(APIMODEL, &format!("{flags} {fix}"));
}

#[test]
fn an_apimodel_becomes_the_cluster_that_it_describes() {
    let document = imported("");
    assert_eq!((&*document.cluster.name, &*document.cluster.region), ("migrated", "centralus"));
    let cluster = kubernetes(&document);
    let (control_plane, pool) = (cluster.control_plane.as_ref().unwrap(), &cluster.pools[0]);
    assert_eq!((control_plane.count, pool.count, pool.node.max_pods), (1, 2, 60));
    assert!(matches!(control_plane.node.placement, Placement::VirtualMachines { .. }));
    assert!(matches!(pool.node.placement, Placement::ScaleSet { .. }));
    assert_eq!(Vec::from_iter(pool.node.kubelet_flags.keys()), ["image-gc-high-threshold"]);
    assert_eq!((cluster.pods.plugin, &cluster.encryption), (Plugin::Calico, &Encryption::Key));
    assert_eq!(cluster.api.dns_label.as_deref(), Some("migrated"));
    assert_eq!(cluster.pods.services.v4.to_string(), "10.0.0.0/16");
    assert!(pool.node.machine.spot.is_some() && cluster.ssh.keys.len() == 1);
}

#[test]
fn keys_in_any_case_and_a_file_saved_on_windows_change_nothing() {
    let loose = APIMODEL
        .replace("masterProfile", "MasterProfile")
        .replace("vmSize", "VMSIZE")
        .replace("properties", "Properties")
        .replace("\"count\": 2", "\"count\": \"2\"")
        .replace('\n', "\r\n");
    let bytes =
        Vec::from_iter(format!("\u{feff}{loose}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(read(&bytes, &sets("")).unwrap().to_json(), imported("").to_json());
}

#[test]
fn what_azure_has_retired_is_translated_with_a_warning() {
    for (flag, becomes) in [
        ("A.scaleSetPriority=Low", "Spot"),
        ("A.storageProfile=StorageAccount", "managed disks"),
        ("A.distro=aks-ubuntu-16.04", "Ubuntu 24.04"),
        ("A.distro=aks-ubuntu-22.04", "Ubuntu 24.04"),
        ("A.vmSize=Standard_NC6", "Standard_NC4as_T4_v3"),
        ("K.loadBalancerSku=basic", "Standard"),
        ("K.containerRuntime=docker", "containerd"),
        ("K.networkPolicy=cilium K.networkPlugin=cilium", "Calico"),
        ("properties.masterProfile.cosmosEtcd=true", "etcd"),
    ] {
        assert_warns(&imported(flag), flag.split('=').next().unwrap(), becomes);
    }
}

#[test]
fn what_is_left_out_is_named() {
    let document = imported(
        "K.etcdVersion=3.3 K.addons.0.name=tiller K.kubeletConfig[--network-plugin]=cni \
        A.kubernetesConfig.containerRuntime=docker",
    );
    let places = ["K.etcdVersion", "K.addons[0]", "K.kubeletConfig.--network-plugin"];
    for place in places.into_iter().chain(["A.kubernetesConfig.containerRuntime"]) {
        assert_warns(&document, place, "is not carried over");
    }
}

#[test]
fn protections_are_honoured() {
    let document = imported(
        "K.privateCluster.enabled=true K.enableEncryptionWithExternalKms=true K.networkPlugin=azure \
        K.networkPolicy=azure aadProfile.tenantID=GUID aadProfile.serverAppID=GUID \
        aadProfile.adminGroupID=GUID A.encryptionAtHost=true A.auditDEnabled=true \
        masterProfile.HTTPSourceAddressPrefix=203.0.113.0/24",
    );
    let cluster = kubernetes(&document);
    assert!(cluster.api.private && cluster.pods.network_policy);
    assert_eq!(cluster.encryption, Encryption::Kms { premium: false });
    assert!(
        cluster.pools[0].node.machine.security.encryption_at_host && cluster.pools[0].node.auditd
    );
    assert_eq!(cluster.network.allowed_addresses[0].to_string(), "203.0.113.0/24");
    let oidc = cluster.oidc.as_ref().unwrap();
    assert_eq!(oidc.issuer_url, format!("https://sts.windows.net/{GUID}/"));
    assert_eq!((&oidc.client_id, &*oidc.admin_groups[0]), (&format!("spn:{GUID}"), GUID));
}

#[test]
fn directory_sign_in_follows_the_cloud_of_a_region_given_by_flag() {
    let flags = sets("aadProfile.tenantID=GUID aadProfile.serverAppID=GUID");
    let overrides = Overrides { region: Some("China North 3".into()), ..flags };
    let document = read(APIMODEL.as_bytes(), &overrides).unwrap();
    let issuer = &kubernetes(&document).oidc.as_ref().unwrap().issuer_url;
    assert_eq!(*issuer, format!("https://sts.chinacloudapi.cn/{GUID}/"));
}

#[test]
fn a_count_or_size_that_is_left_out_is_not_guessed() {
    for place in ["properties.masterProfile.count", "A.vmSize"].map(spell_out) {
        assert_eq!(places(&refused(APIMODEL, &format!("{place}="))), [place]);
    }
}

#[test]
fn a_protection_that_cannot_be_given_is_refused_with_the_flag_that_gives_it_up() {
    for flag in [
        "K.enablePodSecurityPolicy=true",
        "K.containerRuntime=kata-containers",
        "K.apiServerConfig.--audit-policy-file=/etc/mine.yaml",
        "K.apiServerConfig.--enable-admission-plugins=PodSecurityPolicy",
        "properties.featureFlags.blockOutboundInternet=true",
        "properties.featureFlags.enforceKubernetesDisaStig=true",
        "properties.featureFlags.enforceUbuntu2004DisaStig=true",
        "properties.featureFlags.enforceUbuntu2204DisaStig=true",
    ] {
        assert_refused_and_fixed(flag, flag.split('=').next().unwrap());
    }
    assert_refused_and_fixed("K.addons.0.name=pod-security-policy", "K.addons[0].enabled");
}

#[test]
fn a_protection_in_a_place_where_it_would_be_lost_is_refused() {
    for flag in
        ["A.kubernetesConfig.enableEncryptionWithExternalKms=true", "K.privateClustre.enabled=true"]
    {
        assert_eq!(refused(APIMODEL, &spell_out(flag)).len(), 1, "{flag}");
    }
    assert_eq!(refused(APIMODEL, "aadProfile.adminGroupID=GUID").len(), 2);
}

#[test]
fn an_old_version_is_refused_with_the_flag_that_fixes_it() {
    let old = "orchestratorProfile.orchestratorRelease=1.22 \
        orchestratorProfile.orchestratorVersion=1.22.15";
    assert_refused_and_fixed(old, "properties.orchestratorProfile.orchestratorVersion");
    let document = imported(&format!("{old} orchestratorProfile.orchestratorRelease=1.35"));
    assert_eq!(kubernetes(&document).version.minor, 35);
}

#[test]
fn a_problem_is_reported_at_the_apimodels_own_field_and_line() {
    let text = APIMODEL.replace("\"count\": 1", "\"count\": 2");
    let problems = refused(&text, "");
    assert_eq!(places(&problems), ["properties.masterProfile.count"]);
    assert_eq!(problems[0].line, line_number(&text, "masterProfile"));
}

#[test]
fn set_reaches_both_the_apimodel_and_the_cluster_file() {
    let document =
        imported("agentPoolProfiles[0].count=7 %zones=1,2 ssh.allowedAddresses=10.1.1.1");
    let cluster = kubernetes(&document);
    assert_eq!((cluster.pools[0].count, cluster.pools[0].node.machine.zones.len()), (7, 2));
    assert_eq!(cluster.ssh.allowed_addresses[0].to_string(), "10.1.1.1/32");
}

#[test]
fn defaults_fill_the_apimodels_own_blanks_and_no_more() {
    let defaults = sets("properties.masterProfile.dnsPrefix=filled location=westus2").set;
    let text = APIMODEL.replace("migrated", "");
    let cluster = read(text.as_bytes(), &Overrides { defaults, ..sets("") }).unwrap().cluster;
    assert_eq!((&*cluster.name, &*cluster.region), ("filled", "centralus"));
}

#[test]
fn subnets_name_an_existing_network() {
    let flags = format!("masterProfile.vnetSubnetId={SUBNET}/a A.vnetSubnetID={SUBNET}/b");
    let Vnet::Existing { resource_group, name, control_plane, nodes } =
        kubernetes(&imported(&flags)).network.vnet.clone()
    else {
        panic!()
    };
    assert_eq!([resource_group, name, control_plane, nodes], ["g", "v", "a", "b"]);
    let problems = refused(APIMODEL, &spell_out(&flags.replace("/v/subnets/b", "/w/subnets/b")));
    assert_eq!(places(&problems), [spell_out("A.vnetSubnetID")]);
}

#[test]
fn the_identity_is_the_one_that_the_apimodel_asks_for() {
    let principal = "servicePrincipalProfile.clientId=GUID servicePrincipalProfile.secret=hunter2";
    let document = imported(&format!("{principal} K.privateAzureRegistryServer=a.azurecr.io"));
    assert!(matches!(kubernetes(&document).identity, Identity::ServicePrincipal(_)));
    assert_eq!(document.secrets.get(secret::REGISTRY_PASSWORD), Some("hunter2"));
    let managed = imported(&format!("{principal} K.useManagedIdentity=true"));
    assert_eq!(kubernetes(&managed).identity, Identity::SystemAssigned);
    assert!(!format!("{managed:?}{}", managed.to_yaml()).contains("hunter2"));
}

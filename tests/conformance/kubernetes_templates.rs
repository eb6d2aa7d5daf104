//! Microsoft's template engine and resource types judge the templates of Kubernetes clusters.

use std::collections::HashSet;
use std::fs;

use time::OffsetDateTime;
use touchpaper_blueprint::{Inputs, preview};
use touchpaper_cluster::{Document, Overrides, read};
use touchpaper_plan::{Applied, Deploy};

use crate::programs::template_checker::{Template, assert_all_pass, check};
use crate::support::{checkout, files_under};

pub const UID: &str = "0123456789abcdef0123456789abcdef";

/// Each line is the ways to write one part of a file. `@` starts a resource's id.
const CHOICES: &[&[&str]] = &[
    &[
        "controlPlane: {count: 1, os: flatcar}",
        "controlPlane: {count: 3, zones: [1, 2, 3], security: {type: trustedLaunch, encryptionAtHost: true}}",
        "controlPlane: {count: 3, placement: virtualMachines, proximityPlacementGroup: @Compute/proximityPlacementGroups/near}",
        "controlPlane: {count: 5, placement: virtualMachines, zones: [1, 2], size: Standard_D4ps_v5}",
    ],
    &[
        "identity: {type: userAssigned}\nencryption: {type: kms, vaultSku: premium}",
        "identity: {id: @ManagedIdentity/userAssignedIdentities/own}",
        "identity: {type: systemAssigned}",
        "identity: {clientId: 11111111-1111-1111-1111-111111111111, clientSecret: \"[concat('x')]\"}",
    ],
    &[
        "network: {egress: loadBalancer, egressAddresses: 3, dnsServers: [168.63.129.16]}",
        "network: {egress: natGateway, egressAddresses: 2, dualStack: true}",
        "network: {dualStack: true, allowedAddresses: [203.0.113.0/24, '2001:db8::/32']}",
        "network: {existing: {resourceGroup: g, name: hub}, controlPlaneSubnet: a, nodeSubnet: b, egress: userDefinedRouting}",
    ],
    &[
        "api: {dnsLabel: own-label}",
        "api: {dnsZone: {name: example.com, resourceGroup: dns}}",
        "api: {private: true}\njumpbox: true",
    ],
];

const POOLS: &str = r#"
ssh:
  keys: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPcgAWPiyzY2L996d/iUWvWkH1NQpUgDb2Bh7pqeUdiD
  allowedAddresses: [203.0.113.7]
pools:
  - name: spot
    size: Standard_D4ds_v5
    spot: {maxPrice: 0.05}
    osDisk: {ephemeral: true}
    publicIP: true
    acceleratedNetworking: true
    image: /CommunityGalleries/own-0000/Images/node/Versions/1.0.0
    backendPools: [@Network/loadBalancers/own/backendAddressPools/own]
    tags: {note: "[value()]"}
    extensions: &extensions
      - {name: agent, publisher: Datadog.Agent, type: Agent, version: "1.0", settings: {"[key()]": ["[value()]", 1.5, null]}, protectedSettings: {key: "[secret()]"}}
  - name: single
    count: 2
    placement: virtualMachines
    zones: [1]
    publicIP: true
    image: {publisher: own, offer: node, sku: one, plan: true}
    dataDisks: [{sizeGB: 10}, {sizeGB: 20, type: UltraSSD_LRS}]
    security: {diskEncryptionSet: @Compute/diskEncryptionSets/own}
    vaultCertificates:
      - vault: @KeyVault/vaults/own
        certificates: [{url: "https://own.vault.azure.net/secrets/tls/00000000000000000000000000000000"}]
    extensions: *extensions
  - name: secret
    size: Standard_DC4as_v5
    security: {type: confidential, encryptOSDisk: true}
"#;

pub fn cluster_file(keys: &str) -> Document {
    let start =
        "/subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/g/providers/Microsoft.";
    let file = format!(
        "apiVersion: touchpaper/v1\ndistribution: kubernetes\nname: demo\nregion: centralus\n{keys}"
    );
    read(file.replace('@', start).as_bytes(), &Overrides::default())
        .unwrap_or_else(|problems| panic!("{keys}\n{problems:#?}"))
}

/// What a check of the cluster needs of its install: its pools, and where its API is.
pub fn with_pools(document: &Document, address: &str, host: &str) -> Applied {
    let (start, now) = (preview::placeholder_ids(), OffsetDateTime::now_utc());
    let inputs = Inputs { cluster: &document.cluster, uid: UID, applied: &start, now };
    let pools = Deploy::new("pools", touchpaper_plan::Template::Pools { batch: 1 });
    let mut applied = start.clone();
    touchpaper_blueprint::of(inputs).note(&pools.into(), true, &mut applied);
    let outputs = [("publicaddress", address), ("internaladdress", address), ("publicfqdn", host)];
    applied.outputs.extend(outputs.map(|(name, value)| (name.into(), value.into())));
    applied
}

pub fn templates(label: &str, document: &Document) -> Vec<Template> {
    let (applied, now) = (preview::placeholder_ids(), OffsetDateTime::now_utc());
    let inputs = Inputs { cluster: &document.cluster, uid: UID, applied: &applied, now };
    let preview = preview::install(inputs, &document.secrets, &|bytes| bytes.fill(7));
    let deployments = preview.unwrap_or_else(|refusal| panic!("{label}: {refusal}")).deployments;
    deployments.into_iter().map(|(_, deployment)| Template::of(label, deployment)).collect()
}

/// Many files share some of their templates, and each takes the judge a while.
pub fn assert_each_passes(templates: impl IntoIterator<Item = Template>) {
    let mut seen = HashSet::new();
    assert_all_pass(&Vec::from_iter(
        templates.into_iter().filter(|it| seen.insert(it.template.to_string())),
    ));
}

#[test]
fn the_examples_pass() {
    let examples = files_under(&checkout().join("examples/kubernetes"));
    let rendered = examples.iter().flat_map(|path| {
        let file = fs::read(path).unwrap();
        let document = touchpaper::simulated::read(&file, &Overrides::default()).unwrap();
        templates(&path.display().to_string(), &document)
    });
    assert_each_passes(rendered);
}

/// The rows of an orthogonal array of order 5, in which any two columns hold every pair.
#[test]
fn every_pair_of_choices_passes() {
    let mut rendered = Vec::new();
    for (first, step) in (0..5).flat_map(|first| (0..5).map(move |step| (first, step))) {
        let chosen = CHOICES
            .iter()
            .enumerate()
            .map(|(column, ways)| ways[(first + column * step) % 5 % ways.len()]);
        let keys = Vec::from_iter(chosen).join("\n");
        rendered.extend(templates(&keys, &cluster_file(&format!("{keys}{POOLS}"))));
    }
    assert_each_passes(rendered);
}

#[test]
fn windows_pools_and_azure_cni_pass_as_scale_sets_and_as_single_machines() {
    let files = [
        "windows: {password: Tr0ub4dor-and-3, hybridBenefit: true}\n\
         pools: [{name: a, os: windows}, {name: b, os: windows, placement: virtualMachines}]",
        "podNetwork: {plugin: azure}\npools: [{name: a}, {name: b, placement: virtualMachines}]",
    ];
    assert_each_passes(files.iter().flat_map(|keys| templates(keys, &cluster_file(keys))));
}

#[test]
fn a_users_brackets_reach_tags_and_extensions_as_text() {
    let pools = templates("brackets", &cluster_file(POOLS)).pop().unwrap();
    let expanded = check(&[pools]).remove(0).expanded.to_string();
    // The engine writes text out with its first bracket doubled again.
    for text in [
        r#""note":"[[value()]""#,
        r#""[[key()]":["[[value()]",1.5,null]"#,
        r#""key":"[[secret()]""#,
    ] {
        assert!(expanded.contains(text), "no {text} in {expanded}");
    }
}

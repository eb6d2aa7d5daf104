//! Install-configs from public sources are accepted or refused as their origin leads one to expect.

use std::fs;
use std::path::PathBuf;

use http::Method;
use touchpaper::simulated;
use touchpaper_cluster::{Overrides, read};

use super::shared;
use crate::harness::World;
use crate::openshift_options::{OKD, OWN_NETWORK, bundled, flags, workload_identity};
use crate::programs::template_checker::assert_all_pass;
use crate::support::files_under;
use crate::templates::rehearsed_files;

const SAMPLES: [&str; 15] = [
    "01-minimal",
    "02-custom-pools",
    "03-private-udr",
    "05-marketplace-workers",
    "06-trusted-launch",
    "08-etcd-data-disk",
    "09-azure-stack-hub",
    "10-hive-zero-values",
    "11-ci-fips-integer-zones",
    "13-arm64",
    "14-mirror-registry",
    "16-workload-identity",
    "17-okd-one-plus-one",
    "19-reject-openshift-sdn",
    "20-reject-no-dns-group",
];

const REFUSED: [(&str, &str); 2] = [
    ("19-reject-openshift-sdn", "networking.networkType"),
    ("20-reject-no-dns-group", "platform.azure.baseDomainResourceGroupName"),
];

/// Files that the installer accepts but that need more to install here, and what the refusal names.
const NEED_MORE: [(&str, &str); 4] = [
    ("03-private-udr", "networkReachable"),
    ("11-ci-fips-integer-zones", "--bundle"),
    ("14-mirror-registry", "networkReachable"),
    ("16-workload-identity", "manifests"),
];

/// The sizes in these files are of series that only an older subscription can still use.
const CLOSED_SIZES: [(&str, &str); 3] = [
    ("02-custom-pools", "Standard_DS4_v2"),
    ("03-private-udr", "Standard_D8s_v3"),
    ("11-ci-fips-integer-zones", "Standard_D8s_v3"),
];

fn samples() -> Vec<PathBuf> {
    let mut files = files_under(&shared("data/install-configs"));
    files.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    files.sort();
    let names = files.iter().map(|path| path.file_stem().unwrap().to_str().unwrap());
    assert_eq!(Vec::from_iter(names), SAMPLES);
    files
}

#[tokio::test]
async fn every_valid_install_config_installs_or_says_what_it_needs_and_then_installs() {
    let mut failures = String::new();
    for path in samples() {
        let name = path.file_stem().unwrap().to_str().unwrap();
        // The module `stack_hub` installs the stamp's.
        if REFUSED.iter().any(|(refused, _)| *refused == name) || name.ends_with("stack-hub") {
            continue;
        }
        let (world, file) = (World::new(), fs::read(&path).unwrap());
        let read =
            |set| simulated::read(&file, &Overrides { set, ..Overrides::default() }).unwrap();
        let plain = read(Vec::new());
        if let Some((_, size)) = CLOSED_SIZES.iter().find(|(older, _)| *older == name) {
            simulated::provide(&world.sandbox, &plain);
            let (subscription, region) = (simulated::SUBSCRIPTION, &plain.cluster.region);
            world.sandbox.change(|world| world.keep_closed_series(subscription, region, size));
        }
        if let Some((_, need)) = NEED_MORE.iter().find(|(needy, _)| *needy == name) {
            let route = format!("/clusters/{}", plain.cluster.name);
            let (status, body) = world.call(Method::PUT, &route, plain.to_json().to_string()).await;
            assert!(status == 400 && body.to_string().contains(need), "{name}: {body}");
        }
        let document = match name {
            "03-private-udr" => read(flags(&["networkReachable=true"])),
            "11-ci-fips-integer-zones" => bundled(&world.sandbox, &plain, |_| {}),
            "14-mirror-registry" => read(flags(&[OWN_NETWORK])),
            "16-workload-identity" => read(workload_identity(&world.sandbox)),
            "17-okd-one-plus-one" => read(flags(&[OKD])),
            _ => plain,
        };
        let cluster = world.try_install(&document).await;
        if cluster["state"] != "ready" {
            failures += &format!("{name}: {}\n", cluster["error"]);
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn public_install_configs_convert_or_are_refused_at_the_expected_field() {
    for path in samples() {
        let result = read(&fs::read(&path).unwrap(), &Overrides::default());
        let name = path.file_stem().unwrap().to_str().unwrap();
        if let Some((_, place)) = REFUSED.iter().find(|(refused, _)| *refused == name) {
            let problems = result.expect_err(name);
            assert_eq!(Vec::from_iter(problems.iter().map(|it| it.target())), [*place], "{name}");
            continue;
        }
        let document = result.unwrap_or_else(|problems| panic!("{name}: {problems:#?}"));
        let unknown =
            document.warnings.iter().find(|warning| warning.message.contains("known key"));
        assert_eq!(unknown, None, "{name}");
        let again = read(document.to_yaml().as_bytes(), &Overrides::default()).unwrap();
        assert_eq!((again.cluster, again.secrets), (document.cluster, document.secrets), "{name}");
    }
}

#[test]
fn the_templates_of_public_install_configs_pass() {
    assert_all_pass(&rehearsed_files(samples()));
}

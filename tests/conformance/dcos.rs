//! DC/OS: outside programs judge its templates, scripts and boot files, and its scripts really run.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};
use tempfile::TempDir;
use time::OffsetDateTime;
use touchpaper_blueprint::preview::{self, Preview};
use touchpaper_blueprint::{Answer, Deployment, Inputs, Questions, Verdict, plan};
use touchpaper_cluster::dcos::secret;
use touchpaper_cluster::{Document, Failure, Overrides, Secrets};
use touchpaper_plan::{Applied, Probe, Step, Task};

use crate::dcos_machine::{Machine, STORAGE_KEY, stub, write};
use crate::programs::template_checker::{Template, assert_all_pass};
use crate::support::{checkout, files_under, isolated, python, run, tool};

const EXAMPLE: &str = include_str!("../../examples/dcos/cluster.yaml");
pub const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPcgAWPiyzY2L996d/iUWvWkH1NQpUgDb2Bh7pqeUdiD";
const INSTALLER: &str = "https://files.example.com/dcos/dcos_generate_config.sh";
const FOLDER: &str = "abababababababababababababababab";
const GENCONF: &str = "var/lib/dcos-bootstrap/genconf";
const OLDER: Flags = &[("dcos_version", "2.1.0")];

pub type Flags<'a> = &'a [(&'a str, &'a str)];

pub fn read(text: &str, set: Flags) -> Result<Document, Vec<Failure>> {
    let owned = |flags: Flags| {
        flags.iter().map(|(path, value)| (path.to_string(), value.to_string())).collect()
    };
    let defaults = owned(&[("name", "sample"), ("sshKey", KEY)]);
    touchpaper_cluster::read(
        text.as_bytes(),
        &Overrides { set: owned(set), defaults, ..Overrides::default() },
    )
}

fn inputs<'a>(document: &'a Document, applied: &'a Applied, second: i64) -> Inputs<'a> {
    let now = OffsetDateTime::from_unix_timestamp(1_790_000_000 + second).unwrap();
    let uid = "0123456789abcdef0123456789abcdef";
    Inputs { cluster: &document.cluster, uid, applied, now }
}

pub fn install(document: &Document) -> Preview {
    let applied = preview::placeholder_ids();
    preview::install(inputs(document, &applied, 0), &document.secrets, &|it| it.fill(0xab)).unwrap()
}

/// The deployments of the planned steps, by their names.
fn planned(inputs: Inputs, steps: Vec<Step>, secrets: &Secrets) -> Vec<(String, Deployment)> {
    let blueprint = touchpaper_blueprint::of(inputs);
    let deployment = |step: Step| match step.task {
        Task::Deploy(deploy) => {
            Some((step.name, blueprint.deployment(&deploy, secrets).unwrap().unwrap()))
        }
        _ => None,
    };
    steps.into_iter().filter_map(deployment).collect()
}

/// The deployments of an upgrade to the example, from its install with an older release.
fn upgrade(set: Flags, second: i64) -> Vec<(String, Deployment)> {
    let (before, after) = (read(EXAMPLE, OLDER).unwrap(), read(EXAMPLE, set).unwrap());
    let Preview { boot, mut applied, .. } = install(&before);
    applied.reach(&before.cluster, std::iter::empty(), 0);
    let mut secrets = after.secrets.clone();
    secrets.merge(boot);
    let inputs = inputs(&after, &applied, second);
    planned(inputs, plan(inputs), &secrets)
}

fn step<'a>(deployments: &'a [(String, Deployment)], name: &str) -> &'a Deployment {
    &deployments.iter().find(|(step, _)| step == name).unwrap().1
}

/// A cluster's install, and the web that its machines see.
struct Stage {
    install: Preview,
    web: TempDir,
    bootstrap: Machine,
}

impl Stage {
    fn new(text: &str, set: Flags) -> Self {
        let (install, web) = (install(&read(text, set).unwrap()), TempDir::new().unwrap());
        let bootstrap =
            Machine::boot("bootstrap", &install.files()["custom-data/bootstrap"], web.path());
        let server = web.path().join("10.32.0.10:80");
        fs::create_dir(&server).unwrap();
        symlink(bootstrap.path(GENCONF).join("serve"), server.join(FOLDER)).unwrap();
        let stage = Self { install, web, bootstrap };
        let version = set.iter().find(|(name, _)| *name == "dcos_version");
        stage.publish_installer(version.map_or("2.2.1", |(_, version)| version));
        stage
    }

    /// At the address that the example names.
    fn publish_installer(&self, version: &str) {
        let installer = fs::read_to_string(stub("installer")).unwrap();
        self.publish(
            INSTALLER.trim_start_matches("https://"),
            &installer.replace("@VERSION@", version),
        );
    }

    fn publish(&self, url: &str, contents: &str) {
        write(&self.web.path().join(url), contents);
    }

    fn node(&self, name: &'static str) -> Machine {
        Machine::boot(name, &self.install.files()[&format!("custom-data/{name}")], self.web.path())
    }

    fn step(&self, name: &str) -> &Deployment {
        step(&self.install.deployments, name)
    }
}

#[test]
fn every_variable_of_the_terraform_module_is_known_and_none_is_dropped_in_silence() {
    let names = include_str!("../fixtures/dcos-variables.txt").lines().skip(1);
    assert_eq!(names.clone().count(), 152);
    let start = "azure_region = \"eastus2\"\n";
    let before = read(start, &[]).unwrap();
    let is_lost = |name: &&str| match read(start, &[(name, "7")]) {
        Ok(after) => {
            (&after.cluster, &after.secrets, &after.warnings)
                == (&before.cluster, &before.secrets, &before.warnings)
        }
        Err(problems) => problems.iter().any(|problem| problem.message == "is not a known key"),
    };
    assert_eq!(Vec::from_iter(names.filter(is_lost)), [""; 0]);
}

#[test]
fn templates_of_installs_and_upgrades_pass() {
    let flags = [
        ("dcos_master_discovery", "static"),
        ("bootstrap_public_ip", "true"),
        ("owner", "[concat('x')]"),
        ("public_agents_additional_ports", "8080,9090"),
    ];
    let installed = install(&read(EXAMPLE, &flags).unwrap()).deployments;
    let mut templates = Vec::new();
    for (label, deployments) in [("static", installed), ("upgrade", upgrade(&[], 1))] {
        assert!(!deployments.is_empty(), "{label}");
        templates
            .extend(deployments.into_iter().map(|(_, deployment)| Template::of(label, deployment)));
    }
    assert_all_pass(&templates);
}

#[test]
fn scripts_pass_shellcheck_and_boot_files_pass_cloud_inits_schema() {
    let scripts = files_under(&checkout().join("crates/blueprint/src/dcos/scripts"));
    run(isolated(tool("shellcheck/bin/shellcheck")).args(scripts)).assert_succeeded();

    let folder = TempDir::new().unwrap();
    for prepare in ["true", "false"] {
        let boot = install(&read(EXAMPLE, &[("enable_os_setup_script", prepare)]).unwrap()).boot;
        for (name, text) in boot.under("").filter(|(_, text)| !["", FOLDER].contains(text)) {
            write(&folder.path().join(format!("{prepare}-{name}")), text);
        }
    }
    let files = files_under(folder.path());
    assert_eq!(files.len(), 3);
    for file in files {
        let mut schema = python();
        schema.env("PYTHONPATH", tool("debian/usr/lib/python3/dist-packages"));
        schema.arg(tool("debian/usr/bin/cloud-init")).args(["schema", "--config-file"]).arg(file);
        run(&mut schema).assert_succeeded();
    }
}

#[test]
fn config_yaml_holds_every_value_intact_for_the_installers_own_yaml_parser() {
    let printable: String = ('!'..='~').collect();
    let awkward =
        format!("{printable} $(id) `id` [concat('x')]\nEOF\n\t- a: b\r\n\u{7f}\u{85}\u{2028}é😀\\");
    let credentials =
        json!({ "auths": { "registry.example": { "auth": awkward, "on": "no", "n": 1 } } });
    let file = json!({
        "apiVersion": "touchpaper/v1",
        "region": "eastus2",
        "tfvars": { "dcos_cluster_docker_credentials": { "auths": { "registry.example": { "on": "no", "n": 1 } } } },
    });
    let script = "#!/bin/sh\necho \"it's\" $(id)";
    let flags = [
        ("dcos_cluster_docker_credentials.auths[registry.example].auth", awkward.as_str()),
        ("dcos_license_key_contents", &awkward),
        ("dcos_cluster_name", &awkward),
        ("dcos_superuser_username", "0123"),
        ("dcos_overlay_enable", "no"),
        ("dcos_ip_detect_contents", script),
        ("dcos_ip_detect_public_contents", script),
        ("dcos_fault_domain_detect_contents", script),
        ("custom_dcos_download_path", INSTALLER),
    ];
    let stage = Stage::new(&file.to_string(), &flags);
    stage.bootstrap.apply(stage.step("bootstrap")).assert_succeeded();

    let genconf = stage.bootstrap.path(GENCONF);
    let load = "import json, sys, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1]))))";
    let loaded = run(python().args(["-c", load]).arg(genconf.join("config.yaml")));
    let expected = json!({
        "bootstrap_url": format!("http://10.32.0.10:80/{FOLDER}"),
        "cluster_docker_credentials": credentials,
        "cluster_name": awkward,
        "dcos_overlay_enable": false,
        "exhibitor_address": "10.32.0.4",
        "exhibitor_azure_account_key": STORAGE_KEY,
        "exhibitor_azure_account_name": "tp0123456789abcdef0123ex",
        "exhibitor_azure_prefix": "sample-0123456789ab",
        "exhibitor_storage_backend": "azure",
        "ip_detect_public_filename": "genconf/ip-detect-public",
        "license_key_contents": awkward,
        "master_discovery": "master_http_loadbalancer",
        "master_external_loadbalancer": "placeholder.invalid",
        "num_masters": 3,
        "resolvers": ["168.63.129.16"],
        "superuser_username": "0123",
    });
    assert_eq!(serde_json::from_str::<Value>(&loaded.assert_succeeded().stdout).unwrap(), expected);
    assert_eq!(
        fs::metadata(genconf.join("config.yaml")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    for name in ["ip-detect", "ip-detect-public", "fault-domain-detect"] {
        assert_eq!(fs::read_to_string(genconf.join(name)).unwrap(), format!("{script}\n"));
    }
}

#[test]
fn nodes_install_only_once_the_bootstrap_node_serves_and_a_repeat_changes_nothing() {
    let stage = Stage::new(EXAMPLE, &[]);
    let (master, agent) = (stage.node("master-2"), stage.node("public-agent-0"));
    master
        .apply(stage.step("masters"))
        .assert_failed_with("Could not fetch http://10.32.0.10:80/dcos_install.sh");
    for _ in 0..2 {
        stage.bootstrap.apply(stage.step("bootstrap")).assert_succeeded();
        master.apply(stage.step("masters")).assert_succeeded();
        agent.apply(stage.step("agents")).assert_succeeded();
    }
    assert_eq!(master.calls("dcos-"), ["dcos-install master"]);
    assert_eq!(agent.calls("dcos-"), ["dcos-install slave_public"]);
    assert_eq!((master.calls("yum").len(), stage.bootstrap.calls("mkfs").len()), (1, 1));
    assert!(stage.bootstrap.calls("docker run")[0].contains("--publish 80:80"));
    assert!(stage.bootstrap.calls("docker run")[0].contains(&format!("/html/{FOLDER}:ro")));
}

#[test]
fn a_nodes_error_does_not_give_the_served_folder_away() {
    let stage = Stage::new(EXAMPLE, &[]);
    let script = format!("echo 'ERROR: no http://10.32.0.10:80/{FOLDER}/packages'; exit 1");
    write(&stage.bootstrap.path(GENCONF).join("serve/dcos_install.sh"), script);
    let finished = stage.node("master-0").apply(stage.step("masters"));
    let output = finished.assert_failed_with("ERROR: no http://10.32.0.10:80/packages").output();
    assert!(!output.contains(FOLDER), "{output}");
}

#[test]
fn a_cluster_of_an_earlier_release_keeps_its_network_its_address_and_its_installer() {
    let (stage, mut document) = (Stage::new(EXAMPLE, &[]), read(EXAMPLE, &[]).unwrap());
    document.secrets.insert(secret::INSTALLER_URL, INSTALLER.replace("https:", "http:"));
    let new = install(&document);
    let finished = stage.bootstrap.apply(step(&new.deployments, "bootstrap"));
    finished.assert_failed_with("must come over HTTPS");

    let steps = plan(inputs(&document, &Applied::default(), 0));
    let mut secrets = document.secrets.clone();
    for (name, text) in stage.install.boot.under("").filter(|(_, text)| *text != FOLDER) {
        secrets.insert(name, text);
    }
    let deployments = planned(inputs(&document, &stage.install.applied, 0), steps, &secrets);
    let stored = |name: &str| step(&deployments, name);
    for word in ["serviceEndpoints", "networkAcls"] {
        assert!(stage.step("network").template.to_string().contains(word));
        assert!(!stored("network").template.to_string().contains(word));
    }
    let server = stage.web.path().join("10.32.0.10:80");
    fs::remove_dir_all(&server).unwrap();
    symlink(stage.bootstrap.path(GENCONF).join("serve"), server).unwrap();
    stage.bootstrap.apply(stored("bootstrap")).assert_succeeded();
    assert!(stage.bootstrap.calls("docker run")[0].contains("/html:ro"));
    stage.node("master-0").apply(stored("masters")).assert_succeeded();
}

#[test]
fn no_package_comes_from_a_mirror_that_is_gone() {
    let stage = Stage::new(EXAMPLE, &[]);
    let path = |name: &str| stage.bootstrap.path(&format!("etc/yum.repos.d/{name}.repo"));
    let openlogic = "baseurl=http://olcentgbl.trafficmanager.net/centos/7/os/\n";
    let centos = "mirrorlist=http://mirrorlist.centos.org/\n#baseurl=http://mirror.centos.org/centos/7/os/\n";
    write(&path("CentOS-Base"), format!("{centos}{openlogic}"));
    write(&path("OpenLogicCentOS"), openlogic);
    stage.bootstrap.apply(stage.step("bootstrap")).assert_succeeded();
    let text = fs::read_to_string(path("CentOS-Base")).unwrap();
    let used = Vec::from_iter(text.lines().filter(|line| !line.starts_with('#')));
    assert_eq!(used, ["baseurl=https://vault.centos.org/centos/7/os/"; 2]);
    assert!(!path("OpenLogicCentOS").exists());
}

#[test]
fn an_image_whose_cloud_init_is_turned_off_fails_with_that_cause() {
    let stage = Stage::new(EXAMPLE, &[]);
    fs::remove_dir_all(stage.bootstrap.path("opt/touchpaper")).unwrap();
    stage.bootstrap.apply(stage.step("bootstrap")).assert_failed_with("cloud-init did not");
}

#[test]
fn an_upgrade_that_failed_part_way_is_finished_by_the_next_from_each_nodes_own_version() {
    let stage = Stage::new(EXAMPLE, OLDER);
    let (first, second) = (stage.node("master-0"), stage.node("master-1"));
    stage.bootstrap.apply(stage.step("bootstrap")).assert_succeeded();
    for master in [&first, &second] {
        master.apply(stage.step("masters")).assert_succeeded();
    }

    stage.publish_installer("2.2.1");
    let failing = upgrade(&[], 1);
    write(&second.path("broken"), "");
    stage.bootstrap.apply(step(&failing, "bootstrap")).assert_succeeded();
    first.apply(step(&failing, "master-0")).assert_succeeded();
    first.apply(step(&failing, "master-0")).assert_succeeded();
    second.apply(step(&failing, "master-1")).assert_failed_with("ERROR: this node is broken");

    let next = upgrade(&[("dcos_gc_delay", "1days")], 2);
    fs::remove_file(second.path("broken")).unwrap();
    stage.bootstrap.apply(step(&next, "bootstrap")).assert_succeeded();
    first.apply(step(&next, "master-0")).assert_succeeded();
    assert_eq!(second.apply(step(&next, "master-1")).stdout, "This master has DC/OS 2.2.1.\n");
    assert_eq!(first.calls("dcos-upgrade"), ["dcos-upgrade-from 2.1.0", "dcos-upgrade-from 2.2.1"]);
    assert_eq!(second.calls("dcos-upgrade"), ["dcos-upgrade-from 2.1.0"; 2]);
}

#[test]
fn a_bad_installer_fails_the_bootstrap_node_with_the_cause_and_no_secret() {
    let digest = "0".repeat(64);
    let cases = [
        (("dcos_installer_sha256", digest.as_str()), "does not match"),
        (
            ("custom_dcos_download_path", "https://files.example/gone?sig=hush"),
            "could not be downloaded",
        ),
        (("dcos_dns_search", "refused-by-the-installer"), "installer failed"),
    ];
    for (flag, cause) in cases {
        let stage =
            Stage::new(EXAMPLE, &[flag, ("dcos_http_proxy", "http://me:hush@proxy.example")]);
        let output =
            stage.bootstrap.apply(stage.step("bootstrap")).assert_failed_with(cause).output();
        assert!(!output.contains("hush") && stage.bootstrap.calls("docker").is_empty(), "{output}");
    }
}

#[test]
fn an_installer_with_the_right_digest_is_run() {
    let installer = fs::read_to_string(stub("installer")).unwrap();
    let digest = run(isolated("sha256sum").arg(stub("installer"))).stdout;
    let flags = [
        ("dcos_installer_sha256", &digest[..64]),
        ("custom_dcos_download_path", "https://files.example/own"),
    ];
    let stage = Stage::new(EXAMPLE, &flags);
    stage.publish("files.example/own", &installer);
    assert_eq!(
        stage.bootstrap.apply(stage.step("bootstrap")).stdout,
        "Serving DC/OS 2.2.1 on port 80.\n"
    );
}

#[test]
fn the_detection_scripts_print_what_the_stub_metadata_says() {
    let stage = Stage::new(EXAMPLE, &[]);
    let metadata = |path: &str, value| {
        stage.publish(&format!("169.254.169.254/metadata/instance/{path}"), value)
    };
    let detect = |name: &str| {
        run(stage.bootstrap.shell().arg(stage.bootstrap.path("opt/touchpaper").join(name)))
    };
    assert_ne!(detect("ip-detect").status, Some(0));
    let address = "network/interface/0/ipv4/ipAddress/0";
    metadata(&format!("{address}/privateIpAddress"), "10.32.0.16");
    metadata(&format!("{address}/publicIpAddress"), "");
    assert_eq!(detect("ip-detect").stdout, "10.32.0.16");
    assert_eq!(detect("ip-detect-public").stdout, "10.32.0.16\n");
    metadata(&format!("{address}/publicIpAddress"), "203.0.113.9");
    assert_eq!(detect("ip-detect-public").stdout, "203.0.113.9\n");
    metadata("compute/location", "eastus2");
    metadata("compute/platformFaultDomain", "1");
    let domain =
        json!({ "region": { "name": "azure/eastus2" }, "zone": { "name": "azure/eastus2-1" } });
    let printed: Value = serde_json::from_str(&detect("fault-domain-detect").stdout).unwrap();
    assert_eq!(printed, json!({ "fault_domain": domain }));
}

#[test]
fn the_health_check_reads_what_its_script_prints() {
    let (stage, document, applied) =
        (Stage::new(EXAMPLE, &[]), read(EXAMPLE, &[]).unwrap(), Applied::default());
    let (blueprint, master) =
        (touchpaper_blueprint::of(inputs(&document, &applied, 0)), stage.node("master-0"));
    let probe = Probe::Master("master-0".into());
    let Ok(Questions::Command { script, .. }) = blueprint.check(&probe, &document.secrets) else {
        panic!()
    };
    let is_ready = || {
        let answer =
            Answer { status: 200, body: run(master.shell().arg("-c").arg(&script)).stdout };
        matches!(blueprint.judge(&probe, &[answer], &document.secrets), Verdict::Complete { .. })
    };
    stage.publish("127.0.0.1/dcos-metadata/dcos-version.json", "{\n  \"version\": \"2.2.1\"\n}\n");
    assert!(!is_ready());
    let members = json!(vec![json!({ "code": 3, "description": "serving" }); 3]);
    stage.publish("127.0.0.1/exhibitor/exhibitor/v1/cluster/status", &format!("{members:#}"));
    assert!(is_ready());
}

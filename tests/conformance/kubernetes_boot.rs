//! Each kind of boot file passes the checker of the program that will read it.

use serde_json::{Value, json};
use touchpaper_blueprint::kubernetes::boot::Member;
use touchpaper_cluster::kubernetes::{Os, Proxy, secret};
use touchpaper_plan::Start;

use crate::kubernetes_rig::machine::Machine;
use crate::kubernetes_rig::*;
use crate::programs::ignition;
use crate::support::{Finished, isolated, python, run, tool};

fn clusters() -> Vec<Cluster> {
    let dual_stack = |pods| {
        vec![
            ("/network/dualStack", json!(true)),
            ("/pods/pods/v6", json!(pods)),
            ("/pods/services/v6", json!("fd00:1::/108")),
            ("/pods/proxyMode", json!("nftables")),
        ]
    };
    let flatcar = vec![
        ("/controlPlane/node/os", json!("flatcar")),
        ("/encryption", json!({"kms": {"premium": false}})),
        ("/pools", json!([])),
    ];
    let join =
        json!({"endpoint": "api.example.com:443", "caHashes": [format!("sha256:{:064}", 0)]});
    let guest = vec![("/controlPlane", Value::Null), ("/join", join)];
    let all = [
        every_option(),
        azure_cni(),
        dual_stack("fd00::/56"),
        dual_stack("fd00::/8"),
        flatcar,
        guest,
    ];
    all.iter().map(|changes| Cluster::with(changes)).collect()
}

fn members(cluster: &Cluster, os: Os) -> Vec<Member<'_>> {
    let control_plane =
        cluster.config.control_plane.iter().map(|it| (Member::ControlPlane, &it.node));
    let pools = cluster.config.pools.iter().map(|pool| (Member::Pool(pool), &pool.node));
    control_plane.chain(pools).filter(|(_, node)| node.os == os).map(|(member, _)| member).collect()
}

/// The distinct results of `render` for every machine of these systems.
fn rendered(systems: &[Os], render: impl Fn(&Cluster, Member) -> Vec<String>) -> Vec<String> {
    let mut texts = Vec::new();
    for cluster in clusters() {
        for member in systems.iter().flat_map(|os| members(&cluster, *os)) {
            texts.extend(render(&cluster, member));
        }
    }
    texts.sort();
    texts.dedup();
    assert!(!texts.is_empty());
    texts
}

fn linux_files(endings: &[&str]) -> Vec<String> {
    rendered(&[Os::Ubuntu, Os::Flatcar], |cluster, member| {
        let mut files = written_by(&cluster.custom_data(member));
        files.extend(cluster.script(member, Start::Init).files());
        files.retain(|path, _| endings.iter().any(|ending| path.ends_with(ending)));
        files.into_values().collect()
    })
}

#[test]
fn kubeadm_accepts_every_configuration() {
    let machine = Machine::new();
    let validate = |text: &str| {
        // Left out, kubeadm would look for this machine's own default route.
        let mut documents = documents(text);
        for document in &mut documents {
            let address = json!({"advertiseAddress": "192.0.2.10"});
            if document["kind"] == "InitConfiguration" {
                document["localAPIEndpoint"] = address;
            } else if let Some(control_plane) = document.get_mut("controlPlane") {
                control_plane["localAPIEndpoint"] = address;
            }
        }
        machine.write("/config.yaml", &yaml(&documents));
        run(&mut machine.judged(&["kubeadm", "config", "validate", "--config=/config.yaml"]))
    };
    let mut configs = linux_files(&["/init.yaml", "/join.yaml"]);
    configs.extend(rendered(&[Os::Windows], |cluster, member| {
        let join = &carried_by(&cluster.custom_data(member))["C:/k/join.json"];
        vec![join.replace(r#""token":"""#, r#""token":"abcdef.0123456789abcdef""#)]
    }));
    for config in &configs {
        validate(config).assert_succeeded();
    }
    validate(&configs[0].replace("criSocket", "criSockets")).assert_failed_with("unknown field");
}

#[test]
fn kubeadm_passes_an_empty_cloud_provider_to_a_kubelet_that_takes_it() {
    let cluster = Cluster::with(&[("/pools/0/node/kubeletFlags", json!({"cloud-provider": ""}))]);
    let files = cluster.script(cluster.pool(), Start::Join).files();
    // The same phase of `join` needs a cluster, and writes the flags with the same function.
    let init = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": "192.0.2.10"},
        "nodeRegistration": documents(&files["/etc/touchpaper/join.yaml"])[0]["nodeRegistration"],
    });
    let release = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "kubernetesVersion": "v1.34.3",
    });
    let machine = Machine::new();
    machine.write("/config.yaml", &yaml(&[init, release]));
    let phase = ["/judges/bin/kubeadm", "init", "phase", "kubelet-start", "--config=/config.yaml"];
    run(&mut machine.offline(&phase)).assert_succeeded();
    let written = machine.read("/var/lib/kubelet/kubeadm-flags.env");
    let flags = Vec::from_iter(written.split('"').nth(1).unwrap().split(' '));
    assert!(flags.contains(&"--cloud-provider="), "{written}");

    // The kubelet looks for its kubeconfig only after it has accepted its flags.
    let mut kubelet = machine.offline(&["/judges/bin/kubelet", "--kubeconfig=/absent"]);
    run(kubelet.args(flags)).assert_failed_with("invalid kubeconfig");
}

#[test]
fn a_cluster_with_windows_pools_denies_pods_the_wireserver_and_nothing_else() {
    let script = Cluster::with(&every_option()).script(Member::ControlPlane, Start::Init);
    let files = script.files();
    let (_, calico) = files.iter().find(|(it, _)| it.ends_with("-calico/manifest.yaml")).unwrap();
    let objects = documents(calico);
    let of_kind = |kind| objects.iter().find(|it| it["kind"] == kind).unwrap();
    let (tier, policy) = (of_kind("Tier"), &of_kind("GlobalNetworkPolicy")["spec"]);
    // In a tier that does not pass, the policy would deny all that it does not allow.
    assert!(policy["tier"] == tier["metadata"]["name"] && tier["spec"]["defaultAction"] == "Pass");
    // Calico's last tier has the order 10,000,000.
    assert!(tier["spec"]["order"].as_u64() > Some(10_000_000));
    let to = json!({"nets": ["168.63.129.16/32"], "ports": [80, 32526]});
    assert_eq!(policy["egress"], json!([{"action": "Deny", "protocol": "TCP", "destination": to}]));
}

#[test]
fn cloud_init_accepts_every_cloud_config() {
    let machine = Machine::new();
    let validate = |text: &str| {
        machine.write("/config", text);
        let mut schema = python();
        schema.env("PYTHONPATH", tool("debian/usr/lib/python3/dist-packages"));
        schema.arg(tool("debian/usr/bin/cloud-init")).args(["schema", "--config-file"]);
        run(schema.arg(machine.path("/config")))
    };
    let configs = rendered(&[Os::Ubuntu], |cluster, member| vec![cluster.custom_data(member)]);
    for config in &configs {
        validate(config).assert_succeeded();
    }
    validate(&configs[0].replace("permissions", "mode")).assert_failed_with("mode");
}

#[test]
fn ignition_accepts_every_flatcar_config() {
    for config in rendered(&[Os::Flatcar], |cluster, member| vec![cluster.custom_data(member)]) {
        ignition::assert_valid(&config);
    }
}

#[test]
fn shellcheck_accepts_every_script_with_its_data() {
    let (cluster, machine) = (Cluster::with(&every_option()), Machine::new());
    let mut files = written_by(&cluster.custom_data(Member::ControlPlane));
    files.extend(cluster.script(Member::ControlPlane, Start::Init).files());
    files.retain(|path, _| path.starts_with("/opt/"));
    files.insert("/init.sh".into(), cluster.script(Member::ControlPlane, Start::Init).script);
    files.insert("/join.sh".into(), cluster.extension(cluster.pool()).script);
    machine.write_all(&files);
    let paths = files.keys().map(|path| machine.path(path));
    run(isolated(tool("shellcheck/bin/shellcheck")).args(paths)).assert_succeeded();
}

/// The CRI plugin's settings, as Python's TOML parser reads them.
pub fn cri_settings(toml: &str) -> Value {
    let convert = "import json, sys, tomllib; print(json.dumps(tomllib.loads(sys.argv[1])))";
    let read = run(python().args(["-c", convert, toml]));
    let config: Value = serde_json::from_str(&read.assert_succeeded().stdout).unwrap();
    config["plugins"]["io.containerd.grpc.v1.cri"].clone()
}

#[test]
fn every_containerd_finds_our_cni_plugins_and_uses_the_pause_image_that_kubeadm_pulls() {
    let list = ["kubeadm", "config", "images", "list", "--kubernetes-version=v1.34.3"];
    let images = run(&mut Machine::new().judged(&list));
    let pause = images.stdout.lines().find(|image| image.contains("/pause:")).unwrap();
    let windows = rendered(&[Os::Windows], |cluster, member| {
        vec![carried_by(&cluster.custom_data(member))["C:/k/containerd.toml"].clone()]
    });
    for (drive, configs) in [("", linux_files(&[".toml"])), ("C:", windows)] {
        for config in configs {
            let settings = cri_settings(&config);
            let mirrored = config.contains("r.example.com");
            let repository = if mirrored { "r.example.com/k8s" } else { "registry.k8s.io" };
            assert_eq!(settings["sandbox_image"], pause.replace("registry.k8s.io", repository));
            assert_eq!(settings["cni"]["bin_dir"], format!("{drive}/opt/cni/bin"));
        }
    }
}

/// Defines the script's functions, and runs none. They find their files beside it.
const FUNCTIONS: &str = "$ErrorActionPreference = 'Stop'; $Folder = Split-Path $env:SCRIPT
    $tree = [Management.Automation.Language.Parser]::ParseFile($env:SCRIPT, [ref] $null, [ref] $null)
    $tree.EndBlock.Statements | Where-Object Name | ForEach-Object { Invoke-Expression $_ }";

#[test]
fn a_windows_node_in_a_closed_network_has_the_proxy_the_authorities_and_the_mirrors() {
    let (mut cluster, machine) = (Cluster::with(&every_option()), Machine::new());
    let (url, username) = ("http://proxy.example.com:3128".into(), Some("me".into()));
    cluster.config.proxy = Some(Proxy { url, username, no_proxy: Vec::new() });
    cluster.secrets.insert(secret::PROXY_PASSWORD, "w0rd= $x");
    let pems = ["pki/ca.crt", "pki/etcd/ca.crt"].map(|it| cluster.secrets.get(it).unwrap());
    cluster.secrets.insert(secret::TRUST_BUNDLE, pems.concat());
    let mirrors = &mut cluster.config.mirrors;
    mirrors.downloads.insert("dl.k8s.io".into(), "https://files.example.com/k".into());
    mirrors.images.insert("quay.io".into(), "https://images.example.com/q".into());
    let windows = Member::Pool(&cluster.config.pools[1]);
    let script = cluster.custom_data(windows);
    let files = carried_by(&script);

    assert!(files.values().all(|text| !text.contains("w0rd")));
    assert!(files["C:/k/settings.json"].contains("\"https://files.example.com/k/release/"));
    let folder = cri_settings(&files["C:/k/containerd.toml"])["registry"]["config_path"].clone();
    let linux = written_by(&cluster.custom_data(cluster.pool()));
    assert_eq!(
        files[&format!("{}/quay.io/hosts.toml", folder.as_str().unwrap())],
        linux["/etc/containerd/certs.d/quay.io/hosts.toml"]
    );

    machine.write("/settings.json", &files["C:/k/settings.json"]);
    machine.write("/trust.pem", &files["C:/k/trust.pem"]);
    machine.write("/secrets.json", &windows_secrets(&cluster, windows));
    let calls = "function Invoke-Program($Program, $Arguments) { \"$env:https_proxy $Arguments\" }
        Invoke-Curl '--head' 1; \"[$env:https_proxy]\"; @(Get-Authorities).Count";
    let said = powershell(&machine, &script, &format!("{FUNCTIONS}; {calls}"));
    let curl = "http://me:w0rd%3D%20%24x@proxy.example.com:3128 --head --ssl-no-revoke";
    assert_eq!(Vec::from_iter(said.assert_succeeded().stdout.lines()), [curl, "[]", "2"]);
}

#[test]
fn a_windows_node_without_a_proxy_checks_revocations_unless_it_has_mirrors() {
    let (mut cluster, machine) = (Cluster::with(&every_option()), Machine::new());
    for arguments in ["--head\n", "--head --ssl-no-revoke\n"] {
        let windows = Member::Pool(&cluster.config.pools[1]);
        let script = cluster.custom_data(windows);
        machine.write("/settings.json", &carried_by(&script)["C:/k/settings.json"]);
        machine.write("/secrets.json", &windows_secrets(&cluster, windows));
        let calls =
            "function Invoke-Program($Program, $Arguments) { \"$env:https_proxy$Arguments\" }
            Add-Authorities; Set-ContainerdProxy; Invoke-Curl '--head' 1";
        let said = powershell(&machine, &script, &format!("{FUNCTIONS}; {calls}"));
        assert_eq!(said.assert_succeeded().stdout, arguments);
        cluster.config.mirrors.images.insert("quay.io".into(), "https://images.example.com".into());
    }
}

#[test]
fn a_windows_node_gives_containerd_the_same_login_as_a_linux_node() {
    let (cluster, machine) = (Cluster::with(&every_option()), Machine::new());
    let windows = Member::Pool(&cluster.config.pools[1]);
    let script = cluster.custom_data(windows);
    let public = &carried_by(&script)["C:/k/containerd.toml"];
    machine.write("/containerd.toml", public);
    machine.write("/secrets.json", &windows_secrets(&cluster, windows));
    let filled = powershell(&machine, &script, &format!("{FUNCTIONS}; Get-ContainerdConfig"));

    let login =
        |toml| cri_settings(toml)["registry"]["configs"]["r.example.com"]["auth"]["auth"].clone();
    let linux = cluster.script(cluster.pool(), Start::Join).files();
    let wanted = login(&linux["/etc/containerd/config.toml"]);
    assert_eq!(decoded(wanted.as_str().unwrap()), format!("me:{}", awkward_text()));
    assert_eq!([login(public), login(&filled.assert_succeeded().stdout)], [json!(""), wanted]);
}

fn windows_secrets(cluster: &Cluster, pool: Member) -> String {
    let settings = cluster.boot().extension(pool).unwrap().protected_settings;
    decoded(settings["commandToExecute"].as_str().unwrap().rsplit(' ').next().unwrap())
}

/// The command finds the script's path in `$env:SCRIPT`.
fn powershell(machine: &Machine, script: &str, command: &str) -> Finished {
    machine.write("/script.ps1", script);
    let mut powershell = isolated(tool("powershell/bin/pwsh"));
    powershell.env("HOME", machine.path("/tmp")).env("SCRIPT", machine.path("/script.ps1"));
    powershell.envs([("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off")]);
    powershell.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    run(powershell.args(["-NoProfile", "-Command", command]))
}

fn parse_powershell(script: &str) -> Finished {
    let parse = "$problems = $null
        $null = [Management.Automation.Language.Parser]::ParseFile($env:SCRIPT, [ref] $null, [ref] $problems)
        $problems.Message; exit $problems.Count";
    powershell(&Machine::new(), script, parse)
}

#[test]
fn powershell_parses_every_windows_script() {
    let scripts = rendered(&[Os::Windows], |cluster, member| {
        let script = cluster.custom_data(member);
        vec![carried_by(&script)["C:/k/kube-proxy.ps1"].clone(), script]
    });
    for script in &scripts {
        // Windows PowerShell reads a file with no byte-order mark in the local code page.
        assert!(script.is_ascii());
        parse_powershell(script).assert_succeeded();
    }
    parse_powershell("if ($true) {").assert_failed_with("Missing closing");
}

#[test]
fn no_secret_is_in_custom_data_or_a_commands_script_and_no_key_reaches_a_pool() {
    let mut cluster = Cluster::with(&every_option());
    // The rig gives the same text to flags, which are no secret.
    cluster.secrets.insert("client-secret", "only-the-client-secret");
    let holds = |files: &Files, name: &str| {
        let secret = cluster.secrets.get(name).unwrap();
        let escaped = json!(secret).to_string();
        files.values().any(|text| text.contains(secret) || text.contains(&escaped))
    };
    let keys =
        ["pki/ca.key", "pki/etcd/ca.key", "pki/front-proxy-ca.key", "pki/sa.key", "secretbox-key"];
    let private = [&keys[..], &["client-secret"]].concat();

    let windows = Member::Pool(&cluster.config.pools[1]);
    let mut public = vec![carried_by(&cluster.custom_data(windows))];
    for member in [members(&cluster, Os::Ubuntu), members(&cluster, Os::Flatcar)].concat() {
        public.push(written_by(&cluster.custom_data(member)));
        let protected = cluster.script(member, Start::Join).files();
        for name in &private {
            assert_eq!(holds(&protected, name), matches!(member, Member::ControlPlane), "{name}");
        }
    }
    // Azure shows a command's script, and the model of a member is no place for a key either.
    public.push(carried_by(&cluster.script(Member::ControlPlane, Start::Init).script));
    public.push(cluster.extension(Member::ControlPlane).files());
    for name in private.iter().chain(&["bootstrap-token"]) {
        assert!(!public.iter().any(|files| holds(files, name)), "{name}");
    }

    let argument = windows_secrets(&cluster, windows);
    let given: Value = serde_json::from_str(&argument).unwrap();
    assert_eq!(given["token"].as_str(), cluster.secrets.get("bootstrap-token"));
    assert!(!argument.contains("PRIVATE KEY"));
}

#[test]
fn what_would_not_reach_a_machine_whole_is_refused() {
    let spaced = Cluster::with(&[("/pools/0/node/kubeletFlags", json!({"v": "1 --rogue"}))]);
    let refusal = spaced.boot().extension(spaced.pool()).err().unwrap();
    assert_eq!(refusal.code, "UnusableKubeletFlag");

    let huge = Cluster::with(&[("/pools/0/node/sysctls", json!({"a": "1".repeat(50_000)}))]);
    assert_eq!(huge.boot().custom_data(huge.pool()).unwrap_err().code, "BootFilesTooLarge");
}

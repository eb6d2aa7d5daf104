//! The rendered node scripts run for real, in a scratch root whose system programs are stand-ins.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use touchpaper_blueprint::kubernetes::boot::{self, Member};
use touchpaper_cluster::kubernetes::Jumpbox;
use touchpaper_plan::{Script, Start};

use crate::kubernetes_rig::node::{Node, STUB};
use crate::kubernetes_rig::{Cluster, Sent, awkward_text, azure_cni, data, decoded, every_option};

const CONTROL: Member = Member::ControlPlane;
const DOWNLOAD: &str = "curl --fail --silent --show-error --location";
const INIT: &str = "kubeadm init --config";

/// Azure CNI, because its add-ons need no download.
fn cluster() -> Cluster {
    Cluster::with(&azure_cni())
}

#[test]
fn the_first_member_installs_everything_then_starts_the_cluster() {
    let cluster = cluster();
    let node = Node::booted(&cluster, CONTROL);
    node.run(&cluster.extension(CONTROL)).assert_succeeded();
    node.assert_in_order(&["curl --silent --show-error --head", "apt-get", DOWNLOAD]);
    node.assert_never(&[INIT, "kubeadm join"]);

    node.run(&cluster.script(CONTROL, Start::Init)).assert_succeeded();
    node.assert_in_order(&[
        "netplan apply",
        "iptables",
        "mkfs.ext4",
        "ip address replace 127.0.0.1/32",
        INIT,
        "kubectl get --raw /readyz",
        "kubectl apply",
    ]);
    node.assert_never(&["kubeadm join", "kubeadm reset", "apt-get", DOWNLOAD]);
    // The token, the users' bindings, the cloud provider and the pod network.
    assert_eq!(node.calls("kubectl apply").len(), 4);

    let key = "/etc/kubernetes/pki/etcd/ca.key";
    assert_eq!(Some(&*node.0.read(key)), cluster.secrets.get("pki/etcd/ca.key"));
    for path in [key, &format!("/etc/touchpaper/root{key}"), "/etc/touchpaper/join.yaml"] {
        assert_eq!(node.0.path(path).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let seen = node.0.read("/world/calls") + &node.0.read("/var/log/touchpaper.log");
    assert!(
        !seen.contains(cluster.secrets.get("bootstrap-token").unwrap()) && !seen.contains("KEY")
    );
}

#[test]
fn a_second_run_only_applies_the_add_ons_again_and_only_if_told_to_init() {
    let cluster = cluster();
    let node = Node::booted(&cluster, CONTROL);
    node.run(&cluster.script(CONTROL, Start::Init)).assert_succeeded();
    let before = node.snapshot();
    for sent in [cluster.script(CONTROL, Start::Join), cluster.extension(CONTROL)] {
        node.run(&sent).assert_succeeded();
        assert_eq!(node.0.read("/world/calls"), "");
        assert_eq!(node.snapshot(), before);
    }
    node.run(&cluster.script(CONTROL, Start::Init)).assert_succeeded();
    assert_eq!(node.0.read("/world/calls").lines().count(), node.calls("kubectl apply").len());
}

#[test]
fn a_command_that_comes_after_a_later_one_does_nothing() {
    let cluster = cluster();
    let node = Node::booted(&cluster, CONTROL);
    node.run(&cluster.script(CONTROL, Start::Init)).assert_succeeded();
    let mut earlier = data();
    earlier.now -= time::Duration::SECOND;
    let overtaken = node.run(&cluster.command(&Script::Token, &earlier));
    assert_eq!(overtaken.status.map(i64::from), Some(touchpaper_blueprint::OVERTAKEN));
    assert_eq!(node.0.read("/world/calls"), "");
}

#[test]
fn a_joiner_never_inits_even_when_no_member_answers() {
    let cluster = cluster();
    let node = Node::booted(&cluster, CONTROL);
    let script = cluster.script(CONTROL, Start::Join);
    node.run(&script).assert_failed_with("will not start a second cluster");
    node.assert_never(&[INIT, "kubeadm join"]);

    node.0.write("/world/api", "");
    node.run(&script).assert_succeeded();
    node.assert_in_order(&["kubeadm join", "ip address replace"]);
    node.assert_never(&[INIT, "mkfs", DOWNLOAD]);
    assert!(!node.0.read("/world/calls").contains("--kustomize"));
}

#[test]
fn a_worker_joins_and_holds_no_key() {
    let cluster = cluster();
    let node = Node::booted(&cluster, cluster.pool());
    node.run(&cluster.extension(cluster.pool())).assert_succeeded();
    assert_eq!(node.calls("kubeadm join").len(), 1);
    node.assert_never(&[INIT, "mkfs", "ip address"]);
    assert!(!node.0.path("/etc/kubernetes").exists());
}

#[test]
fn a_reimaged_first_member_keeps_its_data_and_starts_no_second_cluster() {
    let cluster = cluster();
    let node = Node::booted(&cluster, CONTROL);
    let script = cluster.script(CONTROL, Start::Init);
    node.run(&script).assert_succeeded();
    node.0.write("/var/lib/etcddisk/etcd/member/db", "the cluster");

    node.reimage(&cluster);
    node.run(&script).assert_failed_with("will not start a second cluster");
    node.assert_never(&[INIT, "kubeadm reset", "mkfs"]);
    assert_eq!(node.0.read("/var/lib/etcddisk/etcd/member/db"), "the cluster");
}

#[test]
fn a_reimaged_member_takes_its_own_place_in_etcd_and_no_other() {
    let cluster = cluster();
    let node = Node::booted(&cluster, CONTROL);
    let script = cluster.script(CONTROL, Start::Init);
    node.run(&script).assert_succeeded();

    node.reimage(&cluster);
    node.0.write("/world/api", "");
    let members = [
        r#"{"ID":"1", "name":"control000000", "peerURLs":["https://192.0.2.9:2380"]}"#,
        r#"{"ID":"2", "name":"control0000001", "peerURLs":["https://192.0.2.44:2380"]}"#,
        r#"{"ID":"3", "peerURLs":["https://192.0.2.4:2380"], "isLearner":true}"#,
        r#"{"ID":"4", "peerURLs":["https://192.0.2.5:2380"], "isLearner":true}"#,
    ];
    node.0.write("/world/etcd", &members.join("\n"));
    node.run(&script).assert_succeeded();
    assert_eq!(Vec::from_iter(node.0.read("/world/etcd").lines()), [members[1], members[3]]);
    node.assert_in_order(&["kubectl delete node control000000", "kubeadm join"]);
    node.assert_never(&[INIT]);
}

#[test]
fn a_list_of_members_that_cannot_be_read_confirms_nothing() {
    let cluster = cluster();
    let node = Node::booted(&cluster, CONTROL);
    node.0.write("/world/api", "");
    node.0.write("/world/etcd", r#"{"id":1}"#);
    node.run(&cluster.script(CONTROL, Start::Join)).assert_failed_with("etcd did not confirm");
    node.assert_never(&["kubeadm join"]);
}

#[test]
fn the_extensions_scripts_replace_those_of_an_earlier_releases_custom_data() {
    let cluster = cluster();
    let node = Node::booted(&cluster, cluster.pool());
    // Custom data arrives while the extension waits.
    fs::rename(node.0.path("/opt/touchpaper"), node.0.path("/world/late")).unwrap();
    node.0.write("/world/late/cluster.sh", "exit 7");
    fs::remove_file(node.0.path("/stubs/sleep")).unwrap();
    node.0.write("/stubs/sleep", "#!/bin/bash\ninstall -D -t /opt/touchpaper /world/late/*");
    node.run(&cluster.script(cluster.pool(), Start::Join)).assert_succeeded();
}

#[test]
fn no_node_joins_before_its_pods_are_kept_from_the_wireserver() {
    let cluster = cluster();
    for member in [CONTROL, cluster.pool()] {
        let (node, script) = (Node::booted(&cluster, member), cluster.script(member, Start::Init));
        node.0.write("/world/broken", "--table mangle");
        node.run(&script).assert_failed_with("Failed: Configuring the system");
        node.assert_never(&[INIT, "kubeadm join"]);

        fs::remove_file(node.0.path("/world/broken")).unwrap();
        node.run(&script).assert_succeeded();
        assert_eq!(
            node.0.read("/world/mangle"),
            "FORWARD --destination 168.63.129.16 --protocol tcp --match multiport \
             --dports 80,32526 --jump DROP\n"
        );
    }
}

#[test]
fn the_host_takes_its_computer_name_before_it_joins() {
    let cluster = cluster();
    let node = Node::booted(&cluster, cluster.pool());
    let script = cluster.script(cluster.pool(), Start::Join);
    node.0.write("/world/host-name", "general_10");
    node.0.write("/world/computer-name", "");
    node.run(&script).assert_failed_with("gave no computer name");

    node.0.write("/world/computer-name", "general00000A");
    node.run(&script).assert_succeeded();
    node.assert_in_order(&["hostnamectl set-hostname general00000A", "kubeadm join"]);
}

#[test]
fn the_error_ends_with_kubeadms_own_and_has_no_noise() {
    let cluster = cluster();
    let node = Node::booted(&cluster, cluster.pool());
    let fail_with = |output: &str| {
        node.0.write("/world/kubeadm-fails", output);
        let said = node.run(&cluster.script(cluster.pool(), Start::Join)).stderr;
        let (_, said) = said.split_once("== Joining the cluster\n").unwrap();
        let last =
            "Failed: kubeadm join did not finish. The whole log is /var/log/touchpaper.log.\n";
        said.strip_suffix(last).unwrap().to_owned()
    };
    let (check, phase) =
        ("\t[ERROR Mem]: too little\n", "error: error execution phase preflight\n");
    let trace = "To see the stack trace of this error execute with --v=5 or higher\n";
    assert_eq!(
        fail_with(&format!("{check}\x1b[0;37mOS\x1b[0m: \x1b[0;32mLinux\x1b[0m\n{phase}{trace}")),
        format!("OS: Linux\n{check}{phase}")
    );

    let retries = "{\"level\":\"warn\",\"msg\":\"retrying of unary invoker failed\"}\n".repeat(30);
    let phase = "error: error execution phase kubelet-wait-bootstrap: timed out\nits cause\n";
    assert_eq!(
        fail_with(&format!("[kubelet-start] Starting the kubelet\n{retries}{phase}")),
        format!("[kubelet-start] Starting the kubelet\nthe kubelet's log\n{phase}")
    );
}

#[test]
fn a_new_machine_with_old_orders_joins_the_cluster_that_answers() {
    let cluster = cluster();
    let node = Node::booted(&cluster, CONTROL);
    node.0.write("/world/api", "");
    node.run(&cluster.script(CONTROL, Start::Init)).assert_succeeded();
    assert_eq!(node.calls("kubeadm join").len(), 1);
    node.assert_never(&[INIT]);
}

#[test]
fn a_failure_at_any_stage_says_where_and_the_next_run_finishes() {
    let cluster = cluster();
    let script = cluster.script(CONTROL, Start::Init);
    for (broken, last_line, inits_again) in [
        ("apt-get", "Failed: Installing packages", 1),
        (
            "/kubectl",
            "Failed: cannot download https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl",
            1,
        ),
        ("sysctl", "Failed: Configuring the system", 1),
        ("blkid", "Failed: cannot tell what is on", 1),
        ("kubeadm init", "Failed: kubeadm init did not finish", 1),
        ("kubectl apply", "Failed: the cluster did not take join-token", 0),
    ] {
        let node = Node::booted(&cluster, CONTROL);
        node.0.write("/world/broken", broken);
        let failed = node.run(&script);
        assert_eq!(failed.status, Some(1));
        assert!(failed.stderr.contains("the stub was told to fail"), "{}", failed.stderr);
        assert!(failed.stderr.lines().last().unwrap().starts_with(last_line), "{}", failed.stderr);

        fs::remove_file(node.0.path("/world/broken")).unwrap();
        node.run(&script).assert_succeeded();
        assert_eq!(node.calls(INIT).len(), inits_again, "{broken}");
        assert_eq!(node.calls("kubeadm reset").len(), usize::from(broken == "kubeadm init"));
    }
}

#[test]
fn a_machine_with_no_way_out_exits_50_unless_the_check_is_off() {
    for (check, status) in [(true, 50), (false, 0)] {
        let cluster = Cluster::with(&[("/outboundCheck", json!(check))]);
        let node = Node::booted(&cluster, cluster.pool());
        node.0.write("/world/broken", "--head ");
        let finished = node.run(&cluster.script(cluster.pool(), Start::Join));
        assert_eq!(finished.status, Some(status));
        assert_eq!(finished.stderr.contains("cannot reach registry.k8s.io"), check);
    }
}

#[test]
fn a_machine_that_ignored_its_custom_data_exits_100() {
    let finished = Node::blank().run(&cluster().extension(CONTROL));
    assert_eq!(finished.assert_failed_with("never arrived").status, Some(100));
}

#[test]
fn a_manifest_with_the_wrong_checksum_is_not_applied() {
    let cluster = Cluster::with(&[]);
    let node = Node::booted(&cluster, CONTROL);
    let finished = node.run(&cluster.script(CONTROL, Start::Init));
    finished.assert_failed_with("kube-flannel.yml has the checksum");
    assert!(!node.0.read("/world/calls").contains("-flannel/\n"));
}

#[test]
fn an_image_that_has_the_programs_downloads_nothing() {
    let cluster = cluster();
    let node = Node::booted(&cluster, cluster.pool());
    for program in ["/stubs/kubeadm", "/stubs/kubelet", "/stubs/containerd", "/opt/cni/bin/portmap"]
    {
        node.0.write(program, STUB);
    }
    node.run(&cluster.script(cluster.pool(), Start::Join)).assert_succeeded();
    node.assert_never(&["apt-get", DOWNLOAD]);
}

#[test]
fn flatcar_needs_no_package_manager() {
    let cluster = Cluster::with(&[("/pools/0/node/os", json!("flatcar"))]);
    let node = Node::booted(&cluster, cluster.pool());
    node.run(&cluster.script(cluster.pool(), Start::Join)).assert_succeeded();
    node.assert_never(&["apt-get", "cloud-init"]);
    node.assert_in_order(&[DOWNLOAD, "kubeadm join"]);
}

#[test]
fn a_pool_with_every_option_is_set_up_before_it_joins() {
    let cluster = Cluster::with(&every_option());
    let node = Node::booted(&cluster, cluster.pool());
    node.run(&cluster.script(cluster.pool(), Start::Join)).assert_succeeded();
    node.assert_in_order(&[
        "ubuntu-drivers",
        "systemctl restart systemd-resolved",
        "augenrules",
        "kubeadm join",
    ]);
    let calls = node.0.read("/world/calls");
    for ending in
        ["containerd auditd", "nvidia-580-server-open-6.8.0-1-azure", "nvidia-container-toolkit"]
    {
        assert!(calls.contains(&format!("{ending}\n")), "{calls}");
    }
    let login: Value = serde_json::from_str(&node.0.read("/var/lib/kubelet/config.json")).unwrap();
    let login = decoded(login["auths"]["r.example.com"]["auth"].as_str().unwrap());
    assert_eq!(login, format!("me:{}", awkward_text()));
}

#[test]
fn a_secret_of_every_printable_character_arrives_unchanged_and_runs_nothing() {
    let mut changes = azure_cni();
    changes.push(("/identity", json!({"servicePrincipal": {"clientId": "app"}})));
    let cluster = Cluster::with(&changes);
    let node = Node::booted(&cluster, CONTROL);
    node.run(&cluster.script(CONTROL, Start::Init)).assert_succeeded();
    let config: Value = serde_json::from_str(&node.0.read("/etc/kubernetes/azure.json")).unwrap();
    assert_eq!(config["aadClientSecret"], awkward_text());
    assert!(!node.0.path("/spliced").exists());
}

#[test]
fn the_jumpbox_gets_kubectl_and_the_kubeconfig() {
    let jumpbox = Jumpbox { machine: Default::default(), user: "root".into(), keys: vec![] };
    let extension = boot::jumpbox_script(&cluster().boot(), &jumpbox, "the kubeconfig").unwrap();
    let node = Node::blank();
    node.0.write("/etc/passwd", "root:x:0:0::/home/root:/bin/sh\n");
    node.run(&Sent::of(&extension)).assert_succeeded();
    assert_eq!(node.0.read("/home/root/.kube/config"), "the kubeconfig");
    assert_eq!(node.0.read("/opt/bin/kubectl"), STUB);
}

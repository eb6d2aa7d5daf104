//! Boots that go wrong, and what `retry` makes of them.

use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::cloud::Cloud;
use crate::guests::Guest;
use crate::machine::Machine;
use crate::say;
use crate::user::{CLUSTER, User};

/// Misspells a kernel module in custom data. A fault in a script there would not last, since a
/// member's command brings its own scripts.
fn plant_fault(machine: &mut Machine) {
    let decode = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap();
    let config = decode(&machine.custom_data);
    let mut config: Value =
        serde_json::from_str(config.strip_prefix("#cloud-config").unwrap()).unwrap();
    for file in config["write_files"].as_array_mut().unwrap() {
        let text =
            decode(file["content"].as_str().unwrap()).replace("br_netfilter", "br_netfliter");
        file["content"] = BASE64_STANDARD.encode(text).into();
    }
    machine.custom_data = BASE64_STANDARD.encode(format!("#cloud-config\n{config}"));
}

#[test]
fn a_planted_fault_fails_the_install_in_the_scripts_own_words() {
    let cloud = Cloud::start("planted-fault", 2, plant_fault);
    let error = User::new(&cloud, "controlPlane: {count: 1}").reach("failed", "up cluster.yaml");
    assert_eq!(error["code"], "ScriptFailed", "{error:#}");
    let message = error["message"].as_str().unwrap();
    for words in ["Module br_netfliter not found", "Failed: Configuring the system: xargs modprobe"]
    {
        assert!(message.contains(words), "{message}");
    }
}

/// Runs a command of the product, and cuts a guest's power once `moment` has ended on it. Gives
/// what that script printed.
fn cut_power(cloud: &Cloud, user: &User, line: &str, member: usize, moment: &str) -> String {
    thread::scope(|scope| {
        let command = scope.spawn(|| user.reach("failed", line));
        let node =
            cloud.wait_for("the member", || cloud.nodes("control-plane").into_iter().nth(member));
        let printed = cloud.run(&node, moment);
        cloud.guest(&node, Guest::cut_power);
        let code = &command.join().unwrap()["code"];
        assert!(code == "VMExtensionProvisioningTimeout" || code == "ScriptFailed", "{code}");
        printed
    })
}

/// A single machine keeps its disks for the retry, and a private API is asked by Run Command.
#[test]
fn power_cuts_in_the_middle_of_a_boot_are_mended_by_retries() {
    let cloud = Cloud::start("power-cuts", 4, |_| {});
    let user = User::new(
        &cloud,
        "controlPlane: {count: 1, placement: virtualMachines}\napi: {private: true}",
    );
    let retry = format!("retry {CLUSTER}");
    let until = |path: &str| format!("until [[ -e {path} ]]; do sleep 1; done");

    // While dpkg unpacks containerd.
    cut_power(&cloud, &user, "up cluster.yaml", 0, &until("/usr/bin/containerd.dpkg-new"));
    let member = cloud.nodes("control-plane").remove(0);
    // While images are pulled. This boot also starts with a wrong name, as one of Flatcar may.
    let pulled = until("/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots/3");
    let moment = format!("hostnamectl set-hostname wrong; {pulled}; uname -n");
    assert_eq!(cut_power(&cloud, &user, &retry, 0, &moment).trim(), member);
    // Once kubeadm has started etcd.
    cut_power(&cloud, &user, &retry, 0, &until("/var/lib/etcddisk/etcd/member"));

    user.reach("ready", &retry);
    assert!(
        cloud.run(&member, "cat /var/log/touchpaper.log").contains("Undoing an unfinished attempt")
    );
}

/// The second member loses power when etcd has just made it a voter, and so needs it.
#[test]
fn members_join_fail_and_are_replaced_without_losing_quorum() {
    // Neither a learner nor a member without a quorum answers this.
    const LIST: &str = "cd /etc/kubernetes/pki/etcd && curl --fail --silent --max-time 10 \
        --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key \
        --data '{\"linearizable\": true}' https://127.0.0.1:2379/v3/cluster/member/list";
    const KUBECTL: &str = "/opt/bin/kubectl --kubeconfig /etc/kubernetes/admin.conf";
    let cloud = Cloud::start("members", 8, |_| {});
    // Other tests have the add-ons, whose containers would slow three emulated members down.
    let user = User::new(
        &cloud,
        "controlPlane: {count: 3}\naddons: {azureDisk: false}\npodNetwork: {networkPolicy: false}",
    );
    let listed =
        format!("until [[ -d /var/lib/etcddisk/etcd/member ]] && {LIST}; do sleep 2; done");
    let voters = |list: String| {
        let list: Value = serde_json::from_str(&list).unwrap();
        list["members"].as_array().unwrap().iter().filter(|it| it["isLearner"] != true).count()
    };

    assert_eq!(voters(cut_power(&cloud, &user, "up cluster.yaml", 1, &listed)), 2);
    let first = cloud.nodes("control-plane").remove(0);
    assert_eq!(voters(cloud.run(&first, &listed)), 2);
    say("The second member has restarted, and etcd has its quorum again");
    cloud.run(
        &first,
        &format!(
            "until {KUBECTL} create configmap witness --dry-run=client --output json |
        {KUBECTL} apply --filename -; do sleep 5; done"
        ),
    );

    user.reach("ready", &format!("retry {CLUSTER}"));
    user.reach("ready", &format!("repair {CLUSTER} {first}"));
    assert!(!cloud.nodes("control-plane").contains(&first));
    for member in cloud.nodes("control-plane") {
        assert_eq!(voters(cloud.run(&member, &listed)), 3);
        cloud.run(&member, &format!("{KUBECTL} get configmap witness"));
    }
}

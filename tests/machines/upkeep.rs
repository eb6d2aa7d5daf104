//! What keeps a cluster alive: access, restores, certificates, upgrades and repairs.

use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::Value;
use touchpaper::simulated::InMemory;
use touchpaper_azure::{Container, Precondition, Seams, SystemClock};
use touchpaper_operations::{RECORDS_CONTAINER, setting};

use crate::cloud::Cloud;
use crate::say;
use crate::user::{CLUSTER, User};

const NAMES: &str = "--output jsonpath={..metadata.name}";

/// Reissues each of a member's certificates so that it has ended a second later.
const EXPIRE: &str = "cd /etc/kubernetes
    sed '0,/{/s//{\"certificateValidityPeriod\": \"1s\",/' /etc/touchpaper/cluster.yaml >/run/brief.yaml
    /opt/bin/kubeadm certs renew all --config /run/brief.yaml
    cat pki/apiserver-kubelet-client.{crt,key} >/var/lib/kubelet/pki/kubelet-client-current.pem
    sleep 2; sync; ! openssl x509 -checkend 0 -noout -in pki/etcd/server.crt";

#[test]
fn a_restore_brings_an_object_back_but_no_revoked_user_and_a_start_renews_what_has_expired() {
    let cloud = Cloud::start("restore", 4, |_| {});
    let user = User::new(&cloud, "controlPlane: {count: 1}\npools: []");
    user.reach("ready", "up cluster.yaml");
    let member = cloud.nodes("control-plane").remove(0);
    assert!(user.touchpaper(&format!("kubeconfig {CLUSTER} --user ann --role view --out ann")).0);
    let as_ann = |verb: &str| {
        let output = user.kubectl(&["--kubeconfig=ann", verb, "configmap", "witness"]).output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    user.ask("create configmap witness");
    user.ask("create secret generic witness --from-literal key=value");
    assert_eq!(as_ann("get"), "");
    assert!(as_ann("delete").contains("Forbidden"));

    user.reach("ready", &format!("backup {CLUSTER}"));
    user.reach("ready", &format!("revoke {CLUSTER} ann"));
    assert!(as_ann("get").contains("Forbidden"));
    user.ask("delete configmap,secret witness");
    user.ask("create configmap later");

    user.reach("ready", &format!("restore {CLUSTER} --yes"));
    assert_eq!(user.ask(&format!("get configmaps {NAMES}")), "kube-root-ca.crt witness");
    assert_eq!(user.ask("get secret witness --output jsonpath={.data.key}"), "dmFsdWU=");
    assert!(as_ann("get").contains("Forbidden"));

    cloud.run(&member, EXPIRE);
    user.reach("stopped", &format!("stop {CLUSTER}"));
    backdate_stop(&cloud);
    user.reach("ready", &format!("start {CLUSTER}"));
    user.ask("get configmap witness");
    cloud.run(
        &member,
        "for file in /etc/kubernetes/pki/{,etcd/}*.crt /var/lib/kubelet/pki/kubelet-client-current.pem
        do openssl x509 -checkend $((300 * 86400)) -noout -in $file; done",
    );
}

/// Makes the record say that the cluster has been off for over a year.
fn backdate_stop(cloud: &Cloud) {
    let (folder, clock) = (cloud.folder.join(".touchpaper/azure"), Arc::new(SystemClock));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let local = InMemory::open(Some(&folder), clock.clone(), None).unwrap();
        let seams = Seams { transport: Arc::new(local.clone()), clock };
        let connection = local.settings.get(setting::STORAGE).unwrap();
        let records = Container::from_connection_string(connection, RECORDS_CONTAINER, &seams);
        let (records, name) = (records.unwrap(), format!("clusters/{CLUSTER}"));
        let blob = records.get(&name).await.unwrap().unwrap();
        let mut record: Value = serde_json::from_slice(&blob.bytes).unwrap();
        let at = &mut record["applied"]["stoppedAt"];
        *at = (at.as_i64().unwrap() - 400 * 86_400).into();
        let bytes = record.to_string().into();
        records.put(&name, bytes, &blob.metadata, Precondition::Always).await.unwrap();
        local.host.close();
    });
}

#[test]
fn a_workload_answers_through_an_upgrade_and_a_worker_is_replaced() {
    let keys = |version| {
        format!(
            "version: {version}\ncontrolPlane: {{count: 1}}\npools: [{{name: general, count: 1}}]"
        )
    };
    let cloud = Cloud::start("upgrade", 6, |_| {});
    let user = User::new(&cloud, &keys("1.33.4"));
    user.reach("ready", "up cluster.yaml");
    user.ask(concat!("apply --filename ", env!("CARGO_MANIFEST_DIR"), "/tests/machines/web.yaml"));
    user.ask("rollout status deployment web --timeout 10m");
    let address = cloud.guest(&cloud.nodes("control-plane")[0], |it| it.machine.address);
    let answers = || {
        let url = format!("http://{address}:30080");
        let curl = Command::new("curl").args(["--noproxy", "*", "-sm", "30", &url]).output();
        curl.unwrap().stdout == b"answer\n"
    };
    cloud.wait_for("the workload", || answers().then_some(()));

    user.write_file(&keys("1.34.3"));
    let (mut asked, mut unanswered) = (0, 0);
    thread::scope(|scope| {
        let command = scope.spawn(|| user.reach("ready", "apply cluster.yaml"));
        while !command.is_finished() {
            (asked, unanswered) = (asked + 1, unanswered + u32::from(!answers()));
            thread::sleep(Duration::from_secs(3));
        }
    });
    say(&format!("The workload was asked {asked} times, and gave no answer {unanswered} times"));
    let versions = "get nodes --output jsonpath={..kubeletVersion}";
    assert_eq!(user.ask(versions), "v1.34.3 v1.34.3");
    assert!(user.ask("get --raw /version").contains("v1.34.3"));
    assert_eq!(user.status()["backups"][0]["reason"], "upgrade");

    let worker = cloud.nodes("general").remove(0);
    user.reach("ready", &format!("repair {CLUSTER} {worker}"));
    let workers = cloud.nodes("general");
    assert!(workers.len() == 1 && workers[0] != worker, "{workers:?}");
    let nodes = user.ask(&format!("get nodes {NAMES}"));
    assert_eq!(nodes.split(' ').nth(1), Some(&*workers[0]), "{nodes}");
    assert!(answers() && unanswered == 0);
}

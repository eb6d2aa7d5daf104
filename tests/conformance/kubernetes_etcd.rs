//! The rendered scripts change the membership of real etcd processes, and never cost them their
//! quorum. Each member has a network namespace of its own, and there is no route out.

use std::fs;

use touchpaper_blueprint::kubernetes::boot::{Data, Member};
use touchpaper_plan::{Script, Start, Upgrade};

use crate::kubernetes_rig::network::{Host, Network};
use crate::kubernetes_rig::node::Node;
use crate::kubernetes_rig::{Cluster, Sent, azure_cni, data};
use crate::support::{Finished, run};

const DATA: &str = "/var/lib/etcddisk/etcd/member/snap/db";
/// Between a script's tries. Together they still outlast etcd's five seconds of refusal.
const PAUSE_SECONDS: &str = "1";

struct ControlPlane {
    cluster: Cluster,
    machines: Vec<(Node, Host)>,
    _network: Network,
}

impl ControlPlane {
    /// Three machines, of which so many are members.
    fn of(members: usize) -> Self {
        let (mut cluster, network) = (Cluster::with(&azure_cni()), Network::new());
        cluster.wiring.api_address = [192, 0, 2, 100].into();
        let machine = |index: u8| {
            let (node, name) = (Node::booted(&cluster, Member::ControlPlane), format!("m{index}"));
            node.0.write("/world/override", include_str!("kubernetes_rig/real-etcd.sh"));
            node.0.write("/world/computer-name", &name);
            node.0.write("/world/address", &format!("192.0.2.1{index}"));
            node.0.write(
                "/world/others",
                if index == 0 { "192.0.2.11:2379" } else { "192.0.2.10:2379" },
            );
            for program in ["etcdctl", "power"] {
                node.0.link(&format!("/stubs/{program}"), "/world/stub");
            }
            fs::remove_file(node.0.path("/stubs/sleep")).unwrap();
            node.0.write("/stubs/sleep", "#!/bin/bash\nexec /usr/bin/sleep $(</world/pause)");
            node.0.write("/world/pause", PAUSE_SECONDS);
            (node, network.host(&name, 10 + index))
        };
        let machines = (0..3).map(machine).collect();
        let plane = Self { cluster, machines, _network: network };
        plane.run(0, &plane.cluster.script(Member::ControlPlane, Start::Init)).assert_succeeded();
        for index in 1..members {
            plane.join(index, "succeeds").assert_succeeded();
        }
        plane
    }

    fn node(&self, index: usize) -> &Node {
        &self.machines[index].0
    }

    fn call(&self, index: usize, command: &[&str]) -> Finished {
        let (node, host) = &self.machines[index];
        run(&mut node.0.on(host, command))
    }

    fn run(&self, index: usize, sent: &Sent) -> Finished {
        let (node, host) = &self.machines[index];
        run(node.0.on(host, &[node.receive(sent)]).envs(sent.variables.clone()))
    }

    /// `ending` is one of those that `real-etcd.sh` knows.
    fn join(&self, index: usize, ending: &str) -> Finished {
        self.node(index).0.write("/world/api", "");
        self.node(index).0.write("/world/join", ending);
        self.command(index, &Script::Members(Start::Join))
    }

    /// Without pauses, because no try can succeed.
    fn join_in_vain(&self, index: usize) -> Finished {
        self.node(index).0.write("/world/pause", "0");
        let finished = self.join(index, "succeeds");
        self.node(index).0.write("/world/pause", PAUSE_SECONDS);
        finished
    }

    fn power(&self, index: usize, state: &str) {
        self.call(index, &["power", state]).assert_succeeded();
    }

    fn reimage(&self, index: usize) {
        self.power(index, "off");
        self.node(index).reimage(&self.cluster);
    }

    fn command(&self, index: usize, script: &Script) -> Finished {
        let members = ["m0", "m1", "m2"].map(String::from);
        let data = Data { members: &members, node: &members[index], ..data() };
        self.run(index, &self.cluster.command(script, &data))
    }

    /// Has the first member remove another, as a repair does.
    fn remove(&self, name: &str) -> Finished {
        self.command(0, &Script::Leave(vec![name.to_owned()]))
    }

    /// The read needs a quorum.
    #[track_caller]
    fn assert_members(&self, wanted: &[&str]) {
        let ask = |command: &[&str]| self.call(0, command).assert_succeeded().stdout.clone();
        let list = ask(&["etcdctl", "member", "list"]);
        let mut names = Vec::from_iter(list.lines().map(|it| it.split(", ").nth(2).unwrap()));
        names.sort();
        assert_eq!(names, wanted);
        assert_eq!(ask(&["etcdctl", "get", "cluster"]), "cluster\nintact\n");
    }
}

#[test]
fn a_second_member_whose_join_fails_leaves_at_once_and_joins_at_the_next_try() {
    let plane = ControlPlane::of(1);
    for ending in ["fails as a voter", "fails as a learner", "fails as an unstarted learner"] {
        let failed = plane.join(1, ending);
        let last = Vec::from_iter(failed.stderr.lines().rev().take(2));
        assert!(last[0].starts_with("Failed: kubeadm join"), "{}", failed.stderr);
        assert!(last[1].ends_with("too slow"), "{}", failed.stderr);
        plane.power(1, "off");
        plane.assert_members(&["m0"]);
    }
    plane.join(1, "succeeds").assert_succeeded();
    plane.assert_members(&["m0", "m1"]);
}

#[test]
fn a_second_voter_whose_join_was_cut_leaves_before_it_is_reset() {
    let plane = ControlPlane::of(1);
    plane.join(1, "is cut as a voter");
    plane.assert_members(&["m0", "m1"]);
    plane.power(1, "off");
    plane.power(1, "on");

    plane.join(1, "succeeds").assert_succeeded();
    plane.node(1).assert_in_order(&["kubeadm reset", "kubeadm join"]);
    plane.assert_members(&["m0", "m1"]);
}

#[test]
fn a_third_member_that_fails_leaves_the_other_two() {
    let plane = ControlPlane::of(2);
    plane.join(2, "fails as a voter").assert_failed_with("too slow");
    plane.assert_members(&["m0", "m1"]);
    plane.join(2, "succeeds").assert_succeeded();
    plane.assert_members(&["m0", "m1", "m2"]);
}

#[test]
fn a_member_waits_for_the_one_before_it() {
    let plane = ControlPlane::of(1);
    plane.join_in_vain(2).assert_failed_with("m1 has not joined");
    plane.node(2).assert_never(&["kubeadm join"]);
}

#[test]
fn no_member_is_upgraded_or_removed_while_another_that_the_quorum_needs_is_off() {
    let plane = ControlPlane::of(3);
    let upgrade = Script::Upgrade(Upgrade::First);
    plane.power(2, "off");
    plane.node(0).0.write("/world/pause", "0");
    plane.command(0, &upgrade).assert_failed_with("etcd has a member that is not healthy");
    plane.node(0).assert_never(&["kubeadm upgrade"]);
    plane.remove("m1").assert_failed_with("etcd did not confirm");
    plane.assert_members(&["m0", "m1", "m2"]);

    plane.node(0).0.write("/world/pause", PAUSE_SECONDS);
    plane.remove("m2").assert_succeeded();
    plane.command(0, &upgrade).assert_succeeded();
    plane.node(0).assert_in_order(&["kubeadm upgrade apply v1.34.3 --yes"]);
    plane.assert_members(&["m0", "m1"]);
}

#[test]
fn a_reimaged_member_of_three_takes_its_own_place() {
    let plane = ControlPlane::of(3);
    plane.reimage(2);
    plane.join(2, "succeeds").assert_succeeded();
    plane.power(1, "off");
    plane.assert_members(&["m0", "m1", "m2"]);
}

#[test]
fn a_healthy_member_removes_one_that_is_to_be_replaced() {
    let plane = ControlPlane::of(1);
    plane.remove("m1").assert_succeeded();
    for (ending, listed) in [("is cut as a voter", "m1"), ("is cut as an unstarted learner", "")] {
        plane.join(1, ending);
        let mut before = ["m0", listed];
        before.sort();
        plane.assert_members(&before);
        plane.remove("m1").assert_succeeded();
        plane.reimage(1);
        plane.assert_members(&["m0"]);
    }
    plane.node(0).0.write("/world/pause", "0");
    plane.remove("m0").assert_failed_with("etcd did not confirm");
    plane.join(1, "succeeds").assert_succeeded();
    plane.assert_members(&["m0", "m1"]);
}

#[test]
fn without_a_quorum_nothing_is_reset_or_confirmed_and_the_cluster_can_come_back() {
    let plane = ControlPlane::of(1);
    plane.join(1, "is cut as a voter");
    plane.power(1, "off");

    plane.join_in_vain(1).assert_failed_with("nothing was reset");
    plane.node(1).assert_never(&["kubeadm reset", "kubeadm join"]);
    assert!(plane.node(1).0.path(DATA).exists());
    plane.node(0).0.write("/world/pause", "0");
    plane.remove("m1").assert_failed_with("no leader");

    plane.power(1, "on");
    plane.join(1, "succeeds").assert_succeeded();
    plane.assert_members(&["m0", "m1"]);
}

#[test]
fn a_member_that_was_reimaged_without_a_quorum_keeps_its_data() {
    let plane = ControlPlane::of(2);
    plane.reimage(1);
    plane.join_in_vain(1).assert_failed_with("etcd did not confirm");
    plane.node(1).assert_never(&["kubeadm join"]);
    assert!(plane.node(1).0.path(DATA).exists());
}

//! A machine on which the rendered scripts run, with stand-ins for its system programs.

use std::fs;

use touchpaper_blueprint::kubernetes::boot::Member;

use super::machine::Machine;
use super::{Cluster, Sent, written_by};
use crate::support::{Finished, files_under, run};

pub const STUB: &str = include_str!("stub");
/// A program in neither list is not found, so a script cannot reach a real one by accident.
const REAL: &str = "base64 basename bash cat chmod cut find flock grep gunzip gzip install mkdir \
    mktemp mv rm sed sha256sum sort stat tail tar timeout touch tr uniq wc xargs";
const STUBBED: &str = "apt-get augenrules blkid cloud-init ctr curl dpkg-query getent \
    hostnamectl ip iptables journalctl ln mkfs.ext4 modprobe mountpoint netplan swapoff sync sysctl \
    systemctl ubuntu-drivers uname dpkg";

pub struct Node(pub Machine);

impl Node {
    pub fn blank() -> Self {
        let machine = Machine::new();
        for program in REAL.split(' ') {
            machine.link(&format!("/stubs/{program}"), &format!("/usr/bin/{program}"));
        }
        for program in STUBBED.split(' ') {
            machine.link(&format!("/stubs/{program}"), "/world/stub");
        }
        machine.link("/stubs/sleep", "/usr/bin/true");
        machine.write("/world/stub", STUB);
        machine.write("/world/portmap", "");
        machine.write("/world/computer-name", "Control000000");
        machine.write("/world/host-name", "Control000000");
        machine.write("/world/etcd", r#"{"ID":"2","name":"control000001"}"#);
        machine.write("/dev/disk/azure/scsi1/lun0", "");
        Self(machine)
    }

    pub fn booted(cluster: &Cluster, member: Member) -> Self {
        let node = Self::blank();
        node.0.write_all(&written_by(&cluster.custom_data(member)));
        node
    }

    /// Azure replaces the OS disk, and keeps the data disks.
    pub fn reimage(&self, cluster: &Cluster) {
        for folder in ["/etc", "/opt", "/var/lib/touchpaper"] {
            fs::remove_dir_all(self.0.path(folder)).unwrap();
        }
        self.0.write_all(&written_by(&cluster.custom_data(Member::ControlPlane)));
    }

    pub fn run(&self, sent: &Sent) -> Finished {
        run(self.0.offline(&[self.receive(sent)]).envs(sent.variables.clone()))
    }

    /// Gives the script's path.
    pub fn receive(&self, sent: &Sent) -> &'static str {
        self.0.write("/world/calls", "");
        self.0.write("/world/script.sh", &sent.script);
        "/world/script.sh"
    }

    /// The places, among the last run's calls, of those that start so.
    pub fn calls(&self, start: &str) -> Vec<usize> {
        let calls = self.0.read("/world/calls");
        calls
            .lines()
            .enumerate()
            .filter(|(_, call)| call.starts_with(start))
            .map(|it| it.0)
            .collect()
    }

    #[track_caller]
    pub fn assert_in_order(&self, starts: &[&str]) {
        let first = |start: &&str| self.calls(start).first().copied();
        let places: Option<Vec<_>> = starts.iter().map(first).collect();
        assert!(places.is_some_and(|it| it.is_sorted()), "{}", self.0.read("/world/calls"));
    }

    #[track_caller]
    pub fn assert_never(&self, starts: &[&str]) {
        let called = starts.iter().any(|start| !self.calls(start).is_empty());
        assert!(!called, "{}", self.0.read("/world/calls"));
    }

    pub fn snapshot(&self) -> Vec<impl PartialEq + std::fmt::Debug + use<>> {
        let files =
            ["/etc", "/opt", "/var"].into_iter().flat_map(|it| files_under(&self.0.path(it)));
        let files = files.filter(|path| !path.ends_with("newest-command"));
        files.map(|path| (path.metadata().unwrap().modified().unwrap(), path)).collect()
    }
}

//! One run of the script extension, or of a command: its steps in order, and how long each waits for what it needs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::orders::{Kind, Orders};
use super::{
    Host, addons, commands, dial_own, dial_securely, downloads, etcd, init, join, membership,
    names, update, upgrade,
};
use crate::arm::Resource;
use crate::guests::agenda::after;
use crate::guests::{Process, Turn, kube, machine};
use crate::wire::Json;
use crate::world::World;

const LINES_REPORTED: usize = 20;
const NO_WAY_OUT: i32 = 50;
const NO_BOOT_FILES: i32 = 100;
const NODE_FILES: [&str; 8] = [
    "/opt/touchpaper/common.sh",
    "/opt/touchpaper/system.sh",
    "/opt/touchpaper/cluster.sh",
    "/etc/touchpaper/settings",
    "/etc/modules-load.d/touchpaper.conf",
    "/etc/sysctl.d/99-touchpaper.conf",
    "/etc/systemd/system/kubelet.service",
    "/etc/containerd/config.toml",
];

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    /// The serial of the extension or the command.
    pub serial: u64,
    pub process: Process,
    pub orders: Orders,
    /// The step that is to come, and when it is first tried.
    pub next: Option<(Step, OffsetDateTime)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Step {
    AwaitBootFiles,
    CheckOutbound,
    Install,
    MountEtcdDisk,
    Choose,
    Init,
    AwaitMember,
    Discover,
    AddLearner {
        cluster: String,
    },
    Register {
        cluster: String,
    },
    AwaitApi,
    AwaitTurn,
    /// The first step of a command.
    Command,
    EndUpgrade,
}

pub(super) enum Next {
    /// That step follows after so long.
    After(Duration, Step),
    /// The extension succeeds, and a task takes that step once the machine has restarted.
    Restart(Step),
    /// The machine restarts. The extension neither ends nor runs the script again.
    Cut,
    /// The machine is provisioned.
    Done,
    /// The script ends well, with this output.
    Answer(String),
}

/// Why a step cannot be taken now.
pub(super) struct Obstacle {
    lines: String,
    /// How long the step is tried before the script gives up.
    patience: Duration,
    pub exit_code: i32,
}

impl Obstacle {
    pub fn fatal(lines: impl Into<String>) -> Self {
        Self::lasting(Duration::ZERO, lines)
    }

    pub fn lasting(patience: Duration, lines: impl Into<String>) -> Self {
        Self { lines: lines.into(), patience, exit_code: 1 }
    }

    /// Adds what the script says when kubeadm fails.
    pub fn in_kubeadm(mut self, verb: &str) -> Self {
        self.lines += &format!("\nFailed: kubeadm {verb} did not finish.");
        self
    }
}

pub(super) fn take_turn(world: &mut World, machine: &str, turn: &mut Turn) {
    commands::begin_by_extension(world, machine);
    start_new_run(world, machine);
    let hosts = &mut world.guests.kubernetes.hosts;
    let run = hosts.get_mut(machine).and_then(|host| host.run.take_if(|run| run.next.is_some()));
    let Some(mut run) = run else { return };
    let provisioned = run.advance(world, machine, turn);
    if provisioned {
        update::run(world, machine, &run.orders);
    }
    if run.next.is_none() {
        run.orders = Orders::default();
    }
    if let Some(host) = world.guests.kubernetes.hosts.get_mut(machine) {
        host.provisioned |= provisioned;
        host.run = Some(run);
    }
}

fn start_new_run(world: &mut World, key: &str) -> Option<()> {
    let known = world.guests.kubernetes.hosts.get(key);
    let last = known.and_then(|host| host.run.as_ref()).map(|run| run.serial);
    let machine = world.cloud.get(key)?;
    let (serial, orders) = (world.cloud.children(key, "extensions"))
        .filter(|extension| Some(extension.serial) != last && !extension.succeeded())
        .find_map(|it| Some((it.serial, Orders::read(world, machine, it)?)))?;
    let identity = (machine.serial, world.running(machine)?.disk);
    if known.is_some_and(|host| host.provisioned) {
        update::run(world, key, &orders);
    }

    let hosts = &mut world.guests.kubernetes.hosts;
    let host = hosts.entry(key.to_owned()).or_insert_with(|| Host { identity, ..Host::default() });
    let process = Process { started: world.now, exit: None, log: String::new() };
    let mut run = Run { serial, process, orders, next: Some((Step::AwaitBootFiles, world.now)) };
    if host.provisioned {
        run.orders = Orders::default();
        run.next = None;
        run.exit(world.now, 0, "This machine is already provisioned.");
    }
    host.run = Some(run);
    Some(())
}

impl Run {
    pub fn process(&self, extension: &Resource) -> Option<Process> {
        (self.serial == extension.serial).then(|| self.process.clone())
    }

    /// Takes every step whose time has come, and tells whether the last is behind it.
    pub fn advance(&mut self, world: &mut World, machine: &str, turn: &mut Turn) -> bool {
        while let Some((step, since)) = self.next.clone().filter(|(_, at)| turn.has_reached(*at)) {
            let now = world.now;
            match step.take(world, machine, &self.orders) {
                Ok(Next::After(wait, step)) => self.next = Some((step, later(now, wait))),
                Ok(Next::Restart(step)) => {
                    self.exit(now, 0, "");
                    self.next = Some((step, after(now, world.times.windows_restart)));
                }
                Ok(Next::Cut) => self.next = None,
                Ok(Next::Answer(output)) => {
                    self.exit(now, 0, &output);
                    self.next = None;
                }
                Ok(Next::Done) => {
                    self.exit(now, 0, "");
                    self.next = None;
                    return true;
                }
                Err(obstacle) if turn.has_reached(later(since, obstacle.patience)) => {
                    self.exit(now, obstacle.exit_code, &obstacle.lines);
                    self.next = None;
                }
                Err(_) => {
                    turn.retry();
                    break;
                }
            }
        }
        false
    }

    /// Azure hears nothing of what happens after a restart.
    fn exit(&mut self, now: OffsetDateTime, code: i32, output: &str) {
        if self.process.exit.is_none() {
            let lines = Vec::from_iter(output.lines());
            self.process.log = lines[lines.len().saturating_sub(LINES_REPORTED)..].join("\n");
            self.process.exit = Some((now, code));
        }
    }
}

fn later(time: OffsetDateTime, wait: Duration) -> OffsetDateTime {
    if wait.is_zero() { time } else { after(time, wait) }
}

pub(super) fn then(step: Step) -> Result<Next, Obstacle> {
    Ok(Next::After(Duration::ZERO, step))
}

impl Step {
    fn take(self, world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
        let joining = |obstacle: Obstacle| obstacle.in_kubeadm("join");
        match self {
            Self::AwaitBootFiles => await_boot_files(orders),
            Self::CheckOutbound => check_outbound(world, machine, orders),
            Self::Install => install(world, machine, orders),
            Self::MountEtcdDisk => mount_etcd_disk(world, machine, orders),
            Self::Choose => choose(world, machine, orders),
            Self::Init => init::run(world, machine, orders).map_err(|it| it.in_kubeadm("init")),
            Self::AwaitMember => await_member(world, machine, orders),
            Self::Discover => join::discover(world, machine, orders).map_err(joining),
            Self::AddLearner { cluster } => {
                join::add_learner(world, machine, cluster).map_err(joining)
            }
            Self::Register { cluster } => {
                join::register(world, machine, orders, &cluster).map_err(joining)
            }
            Self::AwaitApi => await_api(world, machine, orders),
            Self::AwaitTurn => await_turn(world, machine, orders),
            Self::Command => commands::begin(world, machine, orders),
            Self::EndUpgrade => upgrade::end(world, machine, orders),
        }
    }
}

fn await_boot_files(orders: &Orders) -> Result<Next, Obstacle> {
    if orders.kind != Kind::Windows && orders.file("/opt/touchpaper/provision.sh").is_empty() {
        let lines = "The boot files never arrived: the image must run cloud-init or Ignition.";
        let obstacle = Obstacle::lasting(Duration::from_mins(20), lines);
        return Err(Obstacle { exit_code: NO_BOOT_FILES, ..obstacle });
    }
    then(Step::CheckOutbound)
}

fn check_outbound(world: &World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let has_egress = machine::reach_internet(world, machine).is_ok();
    for host in &orders.outbound {
        let error = match has_egress {
            _ if !names::resolves(world, machine, host) => "(6) Could not resolve host",
            false => "(28) Connection timed out after 5001 milliseconds",
            true => continue,
        };
        let lines = format!(
            "== Checking the way out to {host}\ncurl: {error}\n\
             Failed: cannot reach {host}. Check the subnet's egress, firewall and DNS servers."
        );
        let obstacle = Obstacle::lasting(Duration::from_secs(200), lines);
        return Err(Obstacle { exit_code: NO_WAY_OUT, ..obstacle });
    }
    Ok(Next::After(world.times.node_setup, Step::Install))
}

fn install(world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let reached = match names::reaches_a_dns_server(world, machine) {
        true => machine::reach_internet(world, machine),
        false => Err("curl: (6) Could not resolve host".to_owned()),
    };
    reached.map_err(|error| {
        let lines = format!("== Installing Kubernetes\n{error}\nFailed: cannot download");
        Obstacle::lasting(Duration::from_secs(150), lines)
    })?;
    // A jumpbox is told only where to download from.
    let named = orders.setting("release").split('/').find(|part| part.starts_with("v1."));
    let version = named.unwrap_or(&orders.version);
    if !downloads::has(version, world.now) {
        return Err(Obstacle::fatal(format!(
            "== Installing Kubernetes\ncurl: (22) The requested URL returned error: 404\n\
             Failed: cannot download https://dl.k8s.io/release/{version}/bin"
        )));
    }
    match orders.kind {
        Kind::Windows => Ok(Next::Restart(Step::Discover)),
        Kind::Jumpbox => {
            let (user, body) =
                (orders.setting("user"), world.cloud.get(machine).map(|it| &it.body));
            if body.is_none_or(|body| body.text("/properties/osProfile/adminUsername") != user) {
                return Err(Obstacle::fatal(format!("Failed: there is no user {user}")));
            }
            Ok(Next::Done)
        }
        Kind::Linux if orders.only_prepares() => {
            require_files(orders, &NODE_FILES[..2])?;
            if let Some(host) = world.guests.kubernetes.hosts.get_mut(machine) {
                host.prepared = Some(orders.version.clone());
            }
            Ok(Next::Answer(String::new()))
        }
        Kind::Linux => {
            require_files(orders, &NODE_FILES)?;
            let sources = orders.file("/opt/touchpaper/cluster.sh").lines();
            let sources = Vec::from_iter(sources.filter_map(|it| it.strip_prefix("source ")));
            require_files(orders, &sources)?;
            load_sysctls(world, machine, orders)?;
            super::stamp::check_node(world, machine, orders)?;
            then(if orders.is_for_control_plane() { Step::MountEtcdDisk } else { Step::Choose })
        }
    }
}

/// The kernel of a user's own image may have any setting.
fn load_sysctls(world: &World, machine: &str, orders: &Orders) -> Result<(), Obstacle> {
    let image = world.cloud.get(machine).and_then(|machine| world.boot_image(machine));
    if image.is_some_and(|image| image.starts_with('/')) {
        return Ok(());
    }
    let path = "/etc/sysctl.d/99-touchpaper.conf";
    super::sysctl::load(orders.file(path)).map_err(|error| {
        Obstacle::fatal(format!("{error}\nFailed: Configuring the system: sysctl --load {path}"))
    })
}

pub(super) fn require_files(orders: &Orders, paths: &[&str]) -> Result<(), Obstacle> {
    match paths.iter().find(|path| orders.file(path).is_empty()) {
        Some(path) => Err(Obstacle::fatal(format!("Failed: {path}: No such file or directory"))),
        None => Ok(()),
    }
}

fn mount_etcd_disk(world: &World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let machine = world.cloud.get(machine).into_iter();
    let mut disks = machine.flat_map(|it| it.body.items("/properties/storageProfile/dataDisks"));
    if !disks.any(|disk| disk["lun"] == 0) {
        let lines = "== Mounting etcd's disk\nFailed: no disk is attached at LUN 0 for etcd";
        return Err(Obstacle::lasting(Duration::from_mins(2), lines));
    }
    require_files(orders, &["/etc/systemd/system/var-lib-etcddisk.mount"])?;
    then(Step::Choose)
}

fn choose(world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    etcd::undo_join(world, machine, orders)?;
    let is_member = membership(world, machine).is_some();
    let has_served = world.guests.kubernetes.hosts.get(machine).is_some_and(|it| it.has_served);
    if !orders.is_for_control_plane() {
        then(Step::Discover)
    } else if is_member {
        then(Step::AwaitApi)
    } else if orders.says_init() && !has_served && ask_for_member(world, machine, orders).is_err() {
        Ok(Next::After(world.times.kubeadm_init, Step::Init))
    } else {
        then(Step::AwaitMember)
    }
}

fn ask_for_member(world: &World, machine: &str, orders: &Orders) -> Result<(), String> {
    let endpoint = format!("{}:{}", orders.setting("api-address"), kube::PORT);
    let authority = orders.staged("/etc/kubernetes/pki/ca.crt");
    dial_securely(world, machine, &endpoint, authority).map(drop).map_err(|error| {
        format!(
            "== Joining the cluster\n{error}\nFailed: no other member answers at {endpoint}, \
             and this machine will not start a second cluster."
        )
    })
}

fn await_member(world: &World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    // An extension waits for five minutes, and a command for fifteen.
    let is_command = !orders.order("script").is_empty();
    let patience = Duration::from_mins(if is_command { 15 } else { 5 });
    ask_for_member(world, machine, orders).map_err(|lines| Obstacle::lasting(patience, lines))?;
    then(if is_command { Step::AwaitTurn } else { Step::Discover })
}

/// Waits until the member before it is a voter, and makes the token valid.
fn await_turn(world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let (before, endpoint) =
        (orders.own("before"), format!("{}:{}", orders.setting("api-address"), kube::PORT));
    let late = |why| {
        Obstacle::lasting(
            Duration::from_mins(20),
            format!("{why}\nFailed: {before} has not joined, and comes first."),
        )
    };
    let cluster = super::dial(world, machine, &endpoint).map_err(late)?;
    if !before.is_empty()
        && !cluster.nodes.get(before).is_some_and(|it| cluster.members.contains_key(&it.machine))
    {
        return Err(late(format!("== Waiting for {before} to join")));
    }
    let key = cluster.key.clone();
    if let Some(cluster) = world.guests.kubernetes.clusters.get_mut(&key) {
        cluster.nodes.retain(|_, node| node.machine != machine);
        cluster.keep_token(&orders.document("token.yaml", "Secret"));
    }
    then(Step::Discover)
}

fn await_api(world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    dial_own(world, machine).map_err(|error| {
        let lines = format!("== Waiting for the API\nUnable to connect to the server: {error}");
        Obstacle::lasting(Duration::from_mins(5), lines)
    })?;
    if orders.says_init() {
        addons::apply(world, machine, orders)?;
    }
    if let Some(host) = world.guests.kubernetes.hosts.get_mut(machine) {
        host.has_served = true;
    }
    Ok(Next::Done)
}

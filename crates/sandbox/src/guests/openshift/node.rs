//! A CoreOS machine: Ignition, then the release's images, then its place in the cluster.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::plan::{Disk, Plan};
use super::{Cluster, Stage};
use crate::arm::{Resource, id};
use crate::guests::agenda::after;
use crate::guests::ignition::{Fetch, Get, Stop};
use crate::guests::json::Fields;
use crate::guests::net::{self, Listener};
use crate::guests::{Turn, client, kube, machine, pki};
use crate::wire::{self, Json, Response};
use crate::world::World;

const CONFIG_PORT: u16 = 22623;
const ROLE_FILE: &str = "/etc/kubernetes/role";
const SECONDS_PER_ATTEMPT: u64 = 5;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Role {
    Bootstrap,
    Master,
    Worker,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::guests) struct Node {
    state: State,
    /// When Ignition began.
    began: Option<OffsetDateTime>,
    console: Vec<String>,
    /// What its latest failed try wrote, which stands for all of them.
    trying: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
enum State {
    #[default]
    Fetching,
    Emergency,
    /// It booted, with a config that gives it nothing to do.
    Idle,
    /// The bootstrap machine, with its login for each of the plan's repositories.
    Founding {
        plan: Box<Plan>,
        logins: [Option<String>; 2],
        at: OffsetDateTime,
    },
    Joining {
        role: Role,
        at: OffsetDateTime,
    },
    Joined {
        role: Role,
        at: OffsetDateTime,
    },
}

/// Goes by a VHD's file name, or a marketplace image's publisher and offer.
pub(in crate::guests) fn is_core_os(image: &str) -> bool {
    let image = image.to_ascii_lowercase();
    ["/rhcos-", "/scos-", "azureopenshift:", ":rh-ocp-", ":rh-opp-", ":rh-oke-"]
        .iter()
        .any(|mark| image.contains(mark))
}

impl Node {
    /// CoreOS reports ready to Azure only once Ignition has its config.
    pub fn is_provisioned(&self) -> bool {
        !matches!(self.state, State::Fetching | State::Emergency)
    }

    pub fn console(&self) -> String {
        self.console.iter().chain(&self.trying).map(|line| format!("{line}\r\n")).collect()
    }

    pub(super) fn membership(&self) -> Option<(Role, OffsetDateTime)> {
        match self.state {
            State::Joined { role, at } => Some((role, at)),
            _ => None,
        }
    }

    pub fn listener(&self, world: &World, machine: &Resource, port: u16) -> Option<Listener> {
        let cluster = cluster_of(world, &machine.id)?;
        let serves = match self.membership()?.0 {
            Role::Bootstrap => cluster.stage == Stage::Bootstrapping,
            Role::Master => cluster.has_control_plane(world),
            Role::Worker => false,
        };
        match port {
            kube::PORT if serves => Some(kube::LISTENER),
            CONFIG_PORT if serves => Some(Listener { tls: true, healthy_paths: &["healthz"] }),
            _ => None,
        }
    }

    pub fn take_turn(&mut self, world: &mut World, key: &str, turn: &mut Turn) {
        if matches!(self.state, State::Fetching) {
            self.ignite(world, key, turn);
        }
        let (role, result) = match &self.state {
            State::Founding { plan, logins, at } if turn.has_reached(*at) => {
                (Role::Bootstrap, found(world, key, plan, logins))
            }
            State::Joining { role, at } if turn.has_reached(*at) => {
                (*role, join(world, key, *role))
            }
            _ => return,
        };
        match result {
            Ok(()) => {
                self.state = State::Joined { role, at: world.now };
                self.trying.clear();
            }
            Err(error) => {
                self.trying = self.stamped(world, [error]);
                turn.retry();
            }
        }
    }

    fn ignite(&mut self, world: &mut World, key: &str, turn: &mut Turn) {
        let Some(running) = world.cloud.get(key).and_then(|it| world.running(it)) else { return };
        let waited = (world.now - *self.began.get_or_insert(world.now)).unsigned_abs();
        let attempt = 1 + waited.as_secs() / SECONDS_PER_ATTEMPT;
        let mut fetch = Fetch { get: &mut |it| get(world, key, it), attempt, console: Vec::new() };
        let result = fetch.run(&running.custom_data);
        let lines = fetch.console;
        let lines = self.stamped(world, lines);
        if let Err(Stop::Retry) = result {
            self.trying = lines;
            return turn.retry();
        }
        self.console = [std::mem::take(&mut self.trying), lines].concat();
        self.state =
            result.map_or(State::Emergency, |configs| self.boot(world, key, &Disk(&configs)));
    }

    fn boot(&mut self, world: &World, key: &str, disk: &Disk) -> State {
        self.console.push(format!("{} login: ", id::name(key)));
        let at = after(world.now, world.times.machines / 4);
        match disk.read(ROLE_FILE).as_deref() {
            Ok("master") => return State::Joining { role: Role::Master, at },
            Ok("worker") => return State::Joining { role: Role::Worker, at },
            _ if disk.read("/usr/local/bin/bootkube.sh").is_err() => return State::Idle,
            _ => {}
        }
        match Plan::read(disk, &world.guests.registry, world.now) {
            Ok(plan) => {
                let logins = plan.repositories().map(|repository| disk.login(repository));
                State::Founding { plan: Box::new(plan), logins, at }
            }
            Err(error) => {
                self.trying = self.stamped(world, [format!("bootkube.sh[2411]: Error: {error}")]);
                State::Idle
            }
        }
    }

    /// Lines as the kernel shows them, behind the seconds since boot.
    fn stamped(&self, world: &World, lines: impl IntoIterator<Item = String>) -> Vec<String> {
        let seconds = 4.0 + (world.now - self.began.unwrap_or(world.now)).as_seconds_f64();
        lines.into_iter().map(|line| format!("[{seconds:12.6}] {line}")).collect()
    }
}

fn cluster_of<'a>(world: &'a World, machine: &str) -> Option<&'a Cluster> {
    world.guests.openshift.get(&id::key(id::group_id(machine)))
}

/// One of Ignition's requests, to Blob Storage or to a cluster's config server.
fn get(world: &mut World, key: &str, get: &Get) -> Result<Response, String> {
    let (host, port) = (get.url.host_str().unwrap_or_default(), get.url.port());
    let Some(port) = port else {
        if !get.through_proxy {
            machine::reach_internet(world, key)?;
        }
        if world.cloud.stamps.of_host(host).is_some() && get.url.scheme() == "https" {
            verify_stamp(world, host, &get.authorities)?;
        }
        let request = http::Request::get(get.url.as_str());
        return client::send(world, request, "").map_err(|_| net::no_such_host(host));
    };
    if get.through_proxy {
        // A proxy is outside the network, where the cluster's own names mean nothing.
        return Err("Service Unavailable".to_owned());
    }
    let (server, port) = machine::dial(world, key, host, port)?;
    let cluster = cluster_of(world, &server.id).filter(|_| port == CONFIG_PORT);
    let certificate = cluster.map_or("", |cluster| &cluster.plan.config_server);
    pki::verify_server(certificate, &get.authorities, host, world.now)?;
    let Some(role @ ("master" | "worker")) = get.url.path().strip_prefix("/config/") else {
        return Ok(wire::empty(404));
    };
    let file = json!({"path": ROLE_FILE, "contents": {"source": format!("data:,{role}")}});
    let config: Value = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}});
    Ok(wire::json(200, &config))
}

/// A stamp's certificates come from a private authority, which CoreOS does not come with.
fn verify_stamp(world: &mut World, host: &str, authorities: &str) -> Result<(), String> {
    let serving =
        world.guests.certificates.for_names(&[host]).map_err(|error| error.to_string())?;
    pki::verify_server(&serving.certificate, authorities, host, world.now).map_err(|_| {
        "tls: failed to verify certificate: x509: certificate signed by unknown authority"
            .to_owned()
    })
}

fn reach_registry(world: &World, key: &str, plan: &Plan) -> Result<(), String> {
    if plan.blocked {
        return Err("registry is blocked in /etc/containers/registries.conf".to_owned());
    }
    if plan.proxied || plan.mirrored {
        return Ok(());
    }
    machine::reach_internet(world, key).map_err(|error| {
        format!("pinging container registry quay.io: Get \"https://quay.io/v2/\": {error}")
    })
}

/// Pulls the release and starts the first API server.
fn found(
    world: &mut World,
    key: &str,
    plan: &Plan,
    logins: &[Option<String>; 2],
) -> Result<(), String> {
    for (repository, login) in plan.repositories().into_iter().zip(logins) {
        let login = login.as_deref().and_then(|login| login.split_once(':'));
        let authorise = |()| match plan.mirrored {
            true => Ok(()),
            false => world.guests.registry.authorise(repository, login),
        };
        reach_registry(world, key, plan).and_then(authorise).map_err(|error| {
            let source = format!("initializing source docker://{repository}");
            format!("release-image-download.sh[1873]: Error: {source}: {error}")
        })?;
    }
    let group = id::group_id(key).to_owned();
    let cluster = Cluster::new(plan.clone(), group.clone(), world.now);
    world.guests.openshift.entry(group).or_insert(cluster);
    // The other machines are trying all the time, however long they have waited.
    world.cloud.edit(key, |_| {});
    Ok(())
}

fn join(world: &World, key: &str, role: Role) -> Result<(), String> {
    let register = || {
        let cluster = cluster_of(world, key).ok_or("connect: connection refused")?;
        reach_registry(world, key, &cluster.plan)?;
        machine::dial(world, key, &format!("api-int.{}", cluster.plan.domain), kube::PORT)?;
        let machine = world.cloud.require(key).or(Err("instance not found"))?;
        if !machine.body.is("/properties/osProfile/computerName", machine.name()) {
            let host = machine.body.text("/properties/osProfile/computerName");
            return Err(format!(
                "failed to get instance metadata for node {host}: instance not found"
            ));
        }
        // Only the bootstrap machine approves the certificate of a node that has no Machine.
        let expected = role == Role::Master || cluster.has_worker(machine.name());
        if !expected && cluster.stage != Stage::Bootstrapping {
            return Err("User \"system:anonymous\" cannot create resource \"nodes\"".to_owned());
        }
        Ok(())
    };
    register().map_err(|error| format!("kubenswrapper[2290]: Unable to register node: {error}"))
}

//! `kubeadm join`, into whichever cluster answers at the endpoint.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::authorities::{self, Authorities};
use super::cluster::{Cluster, Member, Node};
use super::flags::Program;
use super::orders::{Kind, Orders, REGISTRY_LOGINS, flag};
use super::provision::{Next, Obstacle, Step, then};
use super::{Membership, dial, dial_securely, etcd, init, is_up, kms, reach_peer};
use crate::arm::id;
use crate::guests::agenda::after;
use crate::guests::json::Fields;
use crate::wire::Json;
use crate::world::World;

const API_VERSION: &str = "kubeadm.k8s.io/v1beta4";
const USUAL_DISCOVERY_TIME: Duration = Duration::from_mins(5);
const ETCD_CALL_TIME: Duration = Duration::from_mins(2);
const USUAL_HEALTH_CHECK_TIME: Duration = Duration::from_mins(4);
const ROLE_LABELS: &str = "node-role.kubernetes.io/";

/// Checks what `init` and `join` both need, and gives the node that the kubelet would register.
pub(super) fn preflight(
    world: &World,
    machine: &str,
    orders: &Orders,
    config: &Value,
) -> Result<(String, Node), Obstacle> {
    if config["apiVersion"] != API_VERSION {
        return Err(Obstacle::fatal(format!("the configuration has no document of {API_VERSION}")));
    }
    let (windows, registration) = (orders.kind == Kind::Windows, &config["nodeRegistration"]);
    if windows != registration.text("/criSocket").starts_with("npipe:") {
        return Err(Obstacle::fatal("[ERROR CRI]: could not connect to the container runtime"));
    }
    super::names::pull_pause(world, machine, orders).map_err(Obstacle::fatal)?;
    if !windows && !forwards_packets(orders) {
        return Err(Obstacle::fatal("/proc/sys/net/ipv4/ip_forward contents are not set to 1"));
    }
    let flags = &registration["kubeletExtraArgs"];
    start_kubelet(orders, flags).map_err(unhealthy)?;
    let labels = flag(flags, "node-labels").split(',').filter_map(|it| it.split_once('='));
    let labels: BTreeMap<_, _> =
        labels.map(|(key, value)| (key.to_owned(), value.into())).collect();
    if let Some(label) = labels.keys().find(|key| key.starts_with(ROLE_LABELS)) {
        return Err(Obstacle::fatal(format!(
            "unknown 'kubernetes.io' or 'k8s.io' labels specified with --node-labels: [{label}]"
        )));
    }
    check_taints(registration.items("/taints"), flag(flags, "cloud-provider") == "external")?;
    let computer = world.cloud.get(machine).map(|it| &it.body);
    let computer = computer.map_or("", |body| body.text("/properties/osProfile/computerName"));
    let node = Node {
        machine: machine.to_owned(),
        windows,
        version: orders.version.clone(),
        labels,
        taints: registration.items("/taints").to_vec(),
        unschedulable: false,
        joined: world.now,
        initialised: flag(flags, "cloud-provider") != "external",
        balanced: false,
        lacks_cni_plugins: !windows && !super::addons::names_cni_plugins(orders),
        kubelet_flags: flags.clone(),
        registry_logins: orders.staged(REGISTRY_LOGINS).to_owned(),
        silent_since: None,
    };
    Ok((registration.text_or("/name", computer).to_ascii_lowercase(), node))
}

/// The Windows service has its own list of flags.
fn start_kubelet(orders: &Orders, flags: &Value) -> Result<(), String> {
    let version = &orders.version;
    if orders.kind != Kind::Windows {
        return Program { name: "kubelet", version }.start_with_list(flags);
    }
    let settings: Value =
        serde_json::from_str(orders.file("C:/k/settings.json")).unwrap_or_default();
    Program { name: "kubelet.exe", version }.start_with_arguments(&settings["kubeletFlags"])
}

/// For a program that exits at its start, which kubeadm goes on waiting for.
pub(super) fn unhealthy(log: String) -> Obstacle {
    Obstacle::lasting(USUAL_HEALTH_CHECK_TIME, log)
}

/// The API's `validateNodeTaints`. Under an external cloud provider, the kubelet adds one itself.
fn check_taints(taints: &[Value], is_external: bool) -> Result<(), Obstacle> {
    let own =
        is_external.then_some(("node.cloudprovider.kubernetes.io/uninitialized", "NoSchedule"));
    let mut all =
        Vec::from_iter(taints.iter().map(|it| (it.text("/key"), it.text("/effect"))).chain(own));
    all.sort_unstable();
    if all.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(Obstacle::fatal(
            "Node is invalid: taints must be unique by key and effect pair",
        ));
    }
    Ok(())
}

fn forwards_packets(orders: &Orders) -> bool {
    let mut lines = orders.file("/etc/sysctl.d/99-touchpaper.conf").lines();
    lines.any(|line| line.replace(' ', "") == "net.ipv4.ip_forward=1")
}

/// A bootstrap token's id and its secret.
pub(super) fn split_token(token: &str) -> Result<(&str, &str), &'static str> {
    let is_word = |word: &str, length| {
        word.len() == length
            && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    (token.split_once('.').filter(|(id, secret)| is_word(id, 6) && is_word(secret, 16)))
        .ok_or("the bootstrap token is not of the form [a-z0-9]{6}.[a-z0-9]{16}")
}

pub(super) fn discover(world: &World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let (name, _) = preflight(world, machine, orders, &orders.join)?;
    let cluster = find_cluster(world, machine, &orders.join)?;
    if cluster.nodes.get(&name).is_some_and(|node| cluster.is_ready(world, node)) {
        return Err(Obstacle::fatal(format!(
            "a Node with name {name:?} and status \"Ready\" already exists in the cluster."
        )));
    }
    let minor = init::parse_version(&orders.version).map_or(0, |(minor, _)| minor);
    if !(cluster.version.0.saturating_sub(1)..=cluster.version.0).contains(&minor) {
        return Err(Obstacle::fatal(format!(
            "kubeadm {} cannot join a cluster of 1.{}",
            orders.version, cluster.version.0
        )));
    }
    let key = cluster.key.clone();
    if !orders.join.has("/controlPlane") {
        return Ok(Next::After(world.times.node_join, Step::Register { cluster: key }));
    }
    if !cluster.config.given("/controlPlaneEndpoint") {
        return Err(Obstacle::fatal(
            "unable to add a new control plane instance to a cluster that doesn't have a stable controlPlaneEndpoint address",
        ));
    }
    Authorities::adopt(orders, world.now)
        .and_then(|own| own.check_against(&cluster.authorities))
        .map_err(Obstacle::fatal)?;
    then(Step::AddLearner { cluster: key })
}

/// Fetches `cluster-info`, and believes it if the token signs it and its CA is pinned.
fn find_cluster<'a>(
    world: &'a World,
    machine: &str,
    join: &Value,
) -> Result<&'a Cluster, Obstacle> {
    let patience = join.at("/timeouts/discovery").as_str().and_then(init::duration);
    let unproven = |why: &str| format!("couldn't validate the identity of the API Server: {why}");
    let not_yet =
        |why: String| Obstacle::lasting(patience.unwrap_or(USUAL_DISCOVERY_TIME), unproven(&why));
    let discovery = join.at("/discovery/bootstrapToken");
    let (id, secret) = split_token(discovery.text("/token")).map_err(Obstacle::fatal)?;
    let endpoint = discovery.text("/apiServerEndpoint");

    let cluster = dial(world, machine, endpoint).map_err(not_yet)?;
    let token = cluster.tokens.get(id).filter(|it| it.expires.is_none_or(|end| world.now < end));
    let token = token.ok_or_else(|| {
        not_yet(format!(
            "could not find a JWS signature in the cluster-info ConfigMap for token ID {id:?}"
        ))
    })?;
    if token.secret != secret {
        return Err(Obstacle::fatal(unproven(
            "failed to verify JWS signature of received cluster info object, won't trust this API Server",
        )));
    }
    let pin = authorities::pin(&cluster.authority).unwrap_or_default();
    if !discovery.texts("/caCertHashes").iter().any(|it| it.eq_ignore_ascii_case(&pin)) {
        return Err(Obstacle::fatal(unproven(&format!(
            "cluster CA found in cluster-info ConfigMap is invalid: none of the public keys {pin:?} are pinned"
        ))));
    }
    dial_securely(world, machine, endpoint, &cluster.authority).map_err(not_yet)?;
    // From here on it uses the endpoint that `cluster-info` gives.
    if cluster.endpoint != endpoint {
        dial_securely(world, machine, &cluster.endpoint, &cluster.authority).map_err(not_yet)?;
    }
    Ok(cluster)
}

pub(super) fn standing<'a>(world: &'a World, cluster: &str) -> Result<&'a Cluster, Obstacle> {
    let cluster = world.guests.kubernetes.clusters.get(cluster).filter(|it| it.has_quorum(world));
    cluster.ok_or_else(|| Obstacle::lasting(ETCD_CALL_TIME, "the API server has stopped answering"))
}

/// etcd admits one new member at a time.
pub(super) fn add_learner(world: &mut World, machine: &str, key: String) -> Result<Next, Obstacle> {
    let refused = |why: &str| {
        Obstacle::lasting(ETCD_CALL_TIME, format!("error creating local etcd static pod: {why}"))
    };
    let cluster = standing(world, &key)?;
    for peer in cluster.live_members(world) {
        reach_peer(world, machine, peer).map_err(|error| refused(&error))?;
    }
    if cluster.learner.as_ref().is_some_and(|other| other != machine && is_up(world, other)) {
        return Err(refused("etcdserver: too many learner members in cluster"));
    }
    if let Some(cluster) = world.guests.kubernetes.clusters.get_mut(&key) {
        // The script has removed whatever an earlier life of this machine left in etcd.
        cluster.members.remove(machine);
        cluster.learner = Some(machine.to_owned());
    }
    Ok(Next::After(world.times.member_join, Step::Register { cluster: key }))
}

pub(super) fn register(
    world: &mut World,
    machine: &str,
    orders: &Orders,
    cluster: &str,
) -> Result<Next, Obstacle> {
    let config = standing(world, cluster)?.config.clone();
    let is_member = orders.join.has("/controlPlane");
    if is_member {
        kms::check(world, machine, orders, &config)?;
    }
    let node = preflight(world, machine, orders, &orders.join)?;
    let next = enrol(world, machine, orders, cluster, node)?;
    if is_member { etcd::after_promotion(world, machine, orders, next) } else { Ok(next) }
}

/// Makes the machine a node, and a member of the control plane if it started the cluster or is
/// etcd's learner.
pub(super) fn enrol(
    world: &mut World,
    machine: &str,
    orders: &Orders,
    key: &str,
    (name, mut node): (String, Node),
) -> Result<Next, Obstacle> {
    let kubernetes = &mut world.guests.kubernetes;
    let (Some(cluster), Some(host)) =
        (kubernetes.clusters.get_mut(key), kubernetes.hosts.get_mut(machine))
    else {
        return Err(Obstacle::fatal("the API server has stopped answering"));
    };
    if cluster.learner.take_if(|it| it == machine).is_some() || cluster.members.is_empty() {
        let azure_json = orders.staged(super::identity::AZURE_JSON).to_owned();
        let certified_until = Some(world.now + super::certificates::YEAR);
        let client_certificate = orders.client_certificate().to_owned();
        let member = Member {
            azure_json,
            client_certificate,
            version: None,
            certified_until,
            is_restarting: false,
        };
        cluster.members.insert(machine.to_owned(), member);
        authorities::file(orders, "ca.key").clone_into(&mut cluster.authority_key);
        node.labels.insert(format!("{ROLE_LABELS}control-plane"), String::new());
    }
    host.membership = Some(Membership {
        cluster: key.to_owned(),
        node: name.clone(),
        endpoint: cluster.endpoint.clone(),
        own_address: orders.own_address(),
    });
    cluster.nodes.insert(name, node);
    if id::group_id(key) != id::group_id(machine) {
        let soon = after(world.now, world.times.brief);
        world.guests.agenda.stir(id::group_id(key).to_owned(), soon);
    }
    if orders.is_for_control_plane() { then(Step::AwaitApi) } else { Ok(Next::Done) }
}

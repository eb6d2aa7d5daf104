//! `kubeadm init`, which always makes a new cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use time::OffsetDateTime;

use super::addons::Addons;
use super::authorities::{self, Authorities};
use super::certificates::YEAR;
use super::cluster::{Cluster, Token};
use super::flags::Program;
use super::orders::Orders;
use super::provision::{Next, Obstacle};
use super::{join, kms, split_endpoint};
use crate::arm::id;
use crate::arm::providers::catalogue::sizes;
use crate::guests::json::Fields;
use crate::guests::machine;
use crate::guests::pki::{Pair, Profile, Purpose};
use crate::wire::Json;
use crate::world::World;

const USUAL_TOKEN_LIFE: Duration = Duration::from_hours(24);

pub(super) fn run(world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let init = orders.document("init.yaml", "InitConfiguration");
    let config = orders.document("init.yaml", "ClusterConfiguration");
    check_memory(world, machine)?;
    let node = join::preflight(world, machine, orders, &init)?;
    let version = parse_version(config.text("/kubernetesVersion"))
        .filter(|(minor, _)| parse_version(&orders.version).is_some_and(|own| own.0 == *minor))
        .ok_or_else(|| {
            Obstacle::fatal("this version of kubeadm cannot deploy kubernetesVersion")
        })?;
    let tokens = init.items("/bootstrapTokens").iter().map(|it| token(it, world.now));
    let tokens: BTreeMap<_, _> = tokens.collect::<Result<_, _>>().map_err(Obstacle::fatal)?;
    let authorities = Authorities::adopt(orders, world.now).map_err(Obstacle::fatal)?;
    kms::check(world, machine, orders, &config)?;
    start_static_pods(&config)?;

    let address = machine::interface(world, machine).map(|it| it.address.to_string());
    let address = address.unwrap_or_default();
    let endpoint = config.text_or("/controlPlaneEndpoint", &address).to_owned();
    let names = [split_endpoint(&endpoint).0, &address, &node.0, "kubernetes.default.svc"];
    let names = names.into_iter().chain(config.texts("/apiServer/certSANs")).map(str::to_owned);
    let (authority, serving) = certify(orders, names.collect(), world.now).map_err(|error| {
        Obstacle::fatal(format!("error execution phase certs/apiserver: {error}"))
    })?;

    if orders.own("start").trim() == "restore" {
        let mut cluster = super::backup::restored(world, machine)?;
        (cluster.version, cluster.config, cluster.serving) = (version, config, serving);
        cluster.tokens.extend(tokens);
        let key = cluster.key.clone();
        world.guests.kubernetes.clusters.insert(key.clone(), cluster);
        return join::enrol(world, machine, orders, &key, node);
    }
    let (kubernetes, group) = (&mut world.guests.kubernetes, id::group_id(machine));
    let inits = kubernetes.inits.entry(group.to_owned()).or_default();
    *inits += 1;
    let key = format!("{group}/{inits}");
    let cluster = Cluster {
        key: key.clone(),
        version,
        endpoint,
        config,
        authority,
        authority_key: String::new(),
        authorities,
        serving,
        tokens,
        addons: Addons::default(),
        members: BTreeMap::new(),
        learner: None,
        nodes: BTreeMap::new(),
        workloads: Default::default(),
        pods: BTreeMap::new(),
        term: None,
        provider_error: None,
    };
    kubernetes.clusters.insert(key.clone(), cluster);
    join::enrol(world, machine, orders, &key, node)
}

/// kubeadm's `ControlPlaneMem`.
fn check_memory(world: &World, machine: &str) -> Result<(), Obstacle> {
    let size =
        world.cloud.get(machine).map(|it| it.body.text("/properties/hardwareProfile/vmSize"));
    match size.and_then(sizes::find).map(sizes::Size::memory_mib).filter(|mib| *mib < 1700.0) {
        Some(mib) => Err(Obstacle::fatal(format!(
            "[ERROR Mem]: the system RAM ({mib} MB) is less than the minimum 1700 MB"
        ))),
        None => Ok(()),
    }
}

/// kubeadm waits for each of them to be healthy.
pub(super) fn start_static_pods(config: &Value) -> Result<(), Obstacle> {
    let version = config.text("/kubernetesVersion");
    for (name, flags) in [
        ("etcd", "/etcd/local/extraArgs"),
        ("kube-apiserver", "/apiServer/extraArgs"),
        ("kube-controller-manager", "/controllerManager/extraArgs"),
        ("kube-scheduler", "/scheduler/extraArgs"),
    ] {
        Program { name, version }.start_with_list(config.at(flags)).map_err(join::unhealthy)?;
    }
    Ok(())
}

/// The cluster's CA certificate, and the API server's.
fn certify(
    orders: &Orders,
    names: Vec<String>,
    now: OffsetDateTime,
) -> Result<(String, Pair), rcgen::Error> {
    let profile = |name, purpose, life| Profile { name, purpose, from: now, until: now + life };
    let [certificate, key] = ["ca.crt", "ca.key"].map(|it| authorities::file(orders, it).into());
    let mut authority = Pair { certificate, key };
    if authority.certificate.is_empty() {
        authority = profile("kubernetes", Purpose::Signer, 10 * YEAR).issue(None)?;
    }
    let serving = profile("kube-apiserver", Purpose::Server { names }, YEAR);
    let serving = serving.issue(Some(&authority))?;
    Ok((authority.certificate, serving))
}

/// The minor version and the patch of `v1.34.7`.
pub(super) fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (minor, patch) = text.strip_prefix("v1.")?.split_once('.')?;
    Some((minor.parse().ok()?, patch.parse().ok()?))
}

fn token(entry: &Value, now: OffsetDateTime) -> Result<(String, Token), String> {
    let (id, secret) = join::split_token(entry.text("/token"))?;
    let life = match entry["ttl"].as_str() {
        None => USUAL_TOKEN_LIFE,
        Some(ttl) => duration(ttl).ok_or_else(|| format!("time: invalid duration {ttl:?}"))?,
    };
    let expires = (!life.is_zero()).then(|| now + life);
    Ok((id.to_owned(), Token { secret: secret.to_owned(), expires }))
}

/// As Go writes one, such as `1h30m0s`.
pub(super) fn duration(text: &str) -> Option<Duration> {
    let part = |part: &str| {
        let (number, unit) = part.split_at_checked(part.len().checked_sub(1)?)?;
        let (_, seconds) =
            [("h", 3600), ("m", 60), ("s", 1)].into_iter().find(|it| it.0 == unit)?;
        Some(Duration::from_secs(u64::from(number.parse::<u16>().ok()?) * seconds))
    };
    text.split_inclusive(char::is_alphabetic).map(part).sum()
}

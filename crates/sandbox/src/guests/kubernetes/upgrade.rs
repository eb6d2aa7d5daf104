//! `kubeadm upgrade` on one member, and the upgrade of its kubelet.

use std::time::Duration;

use super::init::{parse_version, start_static_pods};
use super::orders::Orders;
use super::provision::{Next, Obstacle, Step};
use super::{certificates, change_cluster, commands, downloads, join, membership};
use crate::Sandbox;
use crate::world::World;

impl Sandbox {
    /// Makes the next `kubeadm upgrade node` fail, and roll its member back.
    pub fn fail_next_member_upgrade(&self) {
        self.change(|world| world.guests.kubernetes.fails_next_upgrade = true);
    }

    /// For each cluster, the versions of its members' API servers.
    pub fn member_versions(&self) -> Vec<Vec<String>> {
        self.read(|world| {
            let clusters = world.guests.kubernetes.clusters.values();
            let text = |(minor, patch)| format!("1.{minor}.{patch}");
            clusters
                .map(|it| {
                    it.members.values().map(|own| text(own.version.unwrap_or(it.version))).collect()
                })
                .collect()
        })
    }
}

pub(super) fn begin(world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let (name, stage) = (&orders.version, orders.order("stage"));
    let wanted = parse_version(name).filter(|_| downloads::has(name, world.now));
    let wanted = wanted.ok_or_else(|| {
        Obstacle::fatal(format!("Failed: cannot download https://dl.k8s.io/release/{name}/bin"))
    })?;
    let key = commands::connect(world, machine)?;
    let cluster = join::standing(world, &key)?;
    let version_of = |machine: &str| {
        cluster.members.get(machine).and_then(|it| it.version).unwrap_or(cluster.version)
    };
    if stage == "kubelets" {
        if cluster.members.keys().any(|member| version_of(member).0 < wanted.0) {
            return Err(Obstacle::fatal("A kubelet may not be newer than any API server."));
        }
        change_cluster(world, &key, |_, cluster| {
            let own = cluster.nodes.values_mut().filter(|node| node.machine == machine);
            own.for_each(|node| node.version.clone_from(name));
        });
        return Ok(Next::Answer(String::new()));
    } else if version_of(machine) == wanted {
        return Ok(Next::Answer(String::new()));
    }
    if cluster.live_members(world).count() < cluster.members.len() {
        let lines = "Failed: etcd has a member that is not healthy, so this one was not restarted.";
        return Err(Obstacle::lasting(Duration::from_mins(2), lines));
    }
    if wanted.0 > version_of(machine).0 + 1 || wanted < version_of(machine) {
        return Err(Obstacle::fatal(format!(
            "[upgrade/version] FATAL: the --version argument is invalid: {name}"
        )));
    } else if stage != "first" && cluster.version != wanted {
        return Err(Obstacle::fatal(
            "`kubeadm upgrade node` takes its version from the cluster, which is not upgraded.",
        ));
    }
    let mut config = cluster.config.clone();
    config["kubernetesVersion"] = name.as_str().into();
    start_static_pods(&config)?;
    change_cluster(world, &key, |_, cluster| {
        for (own, member) in &mut cluster.members {
            member.version.get_or_insert(cluster.version);
            member.is_restarting |= own == machine;
        }
    });
    Ok(Next::After(world.times.kubeadm_init, Step::EndUpgrade))
}

pub(super) fn end(world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let key = membership(world, machine).map(|it| it.cluster.clone()).unwrap_or_default();
    let fails = orders.order("stage") != "first"
        && std::mem::take(&mut world.guests.kubernetes.fails_next_upgrade);
    let wanted = parse_version(&orders.version).filter(|_| !fails);
    change_cluster(world, &key, |_, cluster| {
        if let Some(member) = cluster.members.get_mut(machine) {
            (member.is_restarting, member.version) = (false, wanted.or(member.version));
        }
        if let Some(wanted) = wanted {
            (cluster.version, cluster.config["kubernetesVersion"]) =
                (wanted, orders.version.as_str().into());
        }
    });
    if fails {
        return Err(Obstacle::fatal(
            "couldn't upgrade control plane. kubeadm has tried to recover everything into the earlier state.",
        ));
    }
    certificates::renew(world, machine).map(|()| Next::Answer(String::new()))
}

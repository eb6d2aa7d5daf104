//! Whether a cluster is usable: the API answers `/readyz`, every expected node is Ready, CoreDNS is
//! available, and the cloud controller and the add-ons run.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde_json::Value;
use touchpaper_cluster::kubernetes::{Node, Os, Taint};
use touchpaper_cluster::{Failure, Secrets};
use touchpaper_plan::{MachineGroup, Part, Probe};

use super::controller::{self, Controller, Election};
use super::daemons::{self, Daemon};
use super::network::{API_PORT, PUBLIC_ADDRESS};
use super::{KubernetesBlueprint, config_of};
use crate::cluster_api::{LEASES, listed};
use crate::json::Lookup;
use crate::kubeconfig::Kubeconfig;
use crate::{Answer, KUBECONFIG, Questions, Verdict};

const DNS: &str = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
const DNS_AWAITED: &str =
    "CoreDNS to be available; see `kubectl -n kube-system describe pods -l k8s-app=kube-dns`";
const CENSUS_SCRIPT: &str = include_str!("census.sh");
/// Until the cloud provider takes it off, a Ready node runs no ordinary pod.
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
const NODES_NAMED: usize = 10;

/// How many nodes must be Ready, by the start of their names.
type Expected = BTreeMap<String, u32>;

impl KubernetesBlueprint<'_> {
    /// The app is outside the network, and need not be among the addresses that the API allows,
    /// unless it has no other way to ask.
    pub(super) fn is_dialled(&self) -> bool {
        let (applied, desired) = (self.inputs.applied, self.inputs.cluster);
        let mut configs = applied.cluster.iter().chain([desired]).filter_map(config_of);
        let is_open = configs.all(|config| config.network.allowed_addresses.is_empty())
            && !applied.unsettled.contains(&Part::Rules);
        self.has_public_api()
            && (is_open || !self.site.has(touchpaper_cluster::Ability::RunCommand))
    }

    /// Once a pool has been resized, it has one group.
    fn asked_group(&self, probe: &Probe) -> Option<&MachineGroup> {
        let Probe::Pool(name) = probe else { return None };
        self.groups().iter().rfind(|group| group.pool.name == *name)
    }

    fn expected(&self, probe: &Probe) -> Expected {
        let expect = |group: &MachineGroup, count: u32| {
            // An autoscaler or an eviction can take any machine away. A roll still needs to see that
            // the new ones work.
            let is_roll = matches!(probe, Probe::Nodes { .. });
            let count = match (is_spot(group), self.is_autoscaled(group)) {
                (true, _) => count.min(is_roll.into()),
                (_, true) if !is_roll => 0,
                _ => count,
            };
            (self.group_name(group), count)
        };
        match probe {
            Probe::Pool(_) => Expected::from_iter(self.asked_group(probe).map(|it| {
                // In someone else's cluster, a kubelet may read only its own node.
                expect(it, if self.config.join.is_some() { 1 } else { it.pool.count })
            })),
            Probe::Nodes { group, count } => {
                Expected::from_iter(self.group(group).map(|it| expect(it, *count)))
            }
            _ => {
                let members = self.config.control_plane.iter();
                let members = members.map(|it| (self.control_plane_name(), it.count));
                let groups = self.groups().iter().filter(|group| match probe {
                    Probe::Changed(pools) => pools.contains(&group.pool.name),
                    _ => true,
                });
                members.chain(groups.map(|it| expect(it, it.pool.count))).collect()
            }
        }
    }

    fn is_autoscaled(&self, group: &MachineGroup) -> bool {
        self.pool(&group.pool.name).is_some_and(|pool| pool.autoscale.is_some())
    }

    /// Whether a pool that repairs itself lacks a node, or has one that is not Ready.
    pub(super) fn lacks_workers(&self, answers: &[Answer]) -> bool {
        let expected = self.expected(&Probe::Cluster);
        let Ok(census) = Census::of(answers, &expected) else { return false };
        let groups = self.groups().iter();
        groups.filter(|it| self.pool(&it.pool.name).is_some_and(|pool| pool.repairs_itself())).any(
            |group| {
                let name = self.group_name(group);
                census.ready.get(&name).unwrap_or(&0) < expected.get(&name).unwrap_or(&0)
                    || census.waiting.iter().any(|node| node.starts_with(&name))
            },
        )
    }

    /// `None` in someone else's cluster.
    fn election(&self) -> Option<Election<'_>> {
        self.config.control_plane.as_ref().map(|it| Election::of(&it.cloud_controller_flags))
    }

    /// The file's own taints may leave CoreDNS no node, until its owner gives it a toleration.
    fn has_node_for_dns(&self) -> bool {
        let pools = self.groups().iter().map(|it| &it.pool).filter(|pool| pool.count > 0);
        let members = self.config.control_plane.iter().map(|it| &it.node);
        members.chain(pools.map(|pool| &pool.node)).any(can_run_dns)
    }

    pub(super) fn question(&self, probe: &Probe, access: &Secrets) -> Result<Questions, Failure> {
        let Some(election) = self.election().filter(|_| self.is_dialled()) else {
            return self.question_from_within(probe);
        };
        // The nodes' Leases come first, so that a slow answer cannot make the other look expired.
        let lease = &election.path();
        let paths = ["/readyz", "/api/v1/nodes", DNS, LEASES, lease, controller::PODS];
        self.api_check(paths.into_iter().chain(daemons::PATHS).map(str::to_owned).collect(), access)
    }

    pub(super) fn api_check(
        &self,
        paths: Vec<String>,
        access: &Secrets,
    ) -> Result<Questions, Failure> {
        let kubeconfig = access.get(KUBECONFIG).and_then(Kubeconfig::parse);
        let kubeconfig = kubeconfig.ok_or_else(|| Failure::not_known("The kubeconfig"))?;
        Ok(Questions::Api {
            server: self.api_url()?,
            address: SocketAddr::new(self.address(PUBLIC_ADDRESS)?, API_PORT),
            ca_pem: kubeconfig.ca_pem,
            certificate_pem: kubeconfig.certificate_pem,
            key_pem: kubeconfig.key_pem,
            paths,
        })
    }

    fn question_from_within(&self, probe: &Probe) -> Result<Questions, Failure> {
        let joined = self.asked_group(probe).filter(|_| self.config.join.is_some());
        let (machines, view) = match joined {
            Some(group) => (
                self.ids(&self.group_name(group), &group.pool.node, 1),
                "/etc/kubernetes/kubelet.conf self",
            ),
            None => (self.control_plane_ids(), "/etc/kubernetes/admin.conf all"),
        };
        // These names hold only letters, digits and dashes.
        let groups = Vec::from_iter(self.expected(probe).into_keys()).join(" ");
        let variables = self.election().map(|Election { namespace, name, .. }| {
            let (members, signs) = (self.control_plane_name(), controller::signs());
            format!(
                "members='{members}'\nlease_namespace='{namespace}'\nlease_name='{name}'\n\
                 signs='{signs}'\n"
            )
        });
        let arguments = format!("{}set -- {view} {groups}", variables.unwrap_or_default());
        let script = CENSUS_SCRIPT.replacen("# @arguments", &arguments, 1);
        Ok(Questions::Command { machine_ids: machines, script })
    }

    pub(super) fn verdict(&self, probe: &Probe, answers: &[Answer]) -> Verdict {
        match self.check_answers(probe, answers) {
            Ok(()) => Verdict::Complete { access: None },
            Err(awaited) => Verdict::NotYet(awaited.chars().filter(|c| !c.is_control()).collect()),
        }
    }

    /// Each `Err` says what is awaited.
    fn check_answers(&self, probe: &Probe, answers: &[Answer]) -> Result<(), String> {
        let expected = &self.expected(probe);
        let census = Census::of(answers, expected)?;
        // Of a Spot pool's nodes, only those that report are waited for.
        let spot = self.groups().iter().filter(|it| is_spot(it) && !self.is_autoscaled(it));
        let mut wanted = expected.clone();
        for name in spot.map(|group| self.group_name(group)) {
            let reporting =
                [&census.ready, &census.starting].map(|it| it.get(&name).copied().unwrap_or(0));
            wanted
                .entry(name)
                .and_modify(|count| *count = reporting.iter().sum::<u32>().max(*count));
        }
        let uncounted = census.nodes.saturating_sub(expected.values().sum());
        census.reaches(&wanted)?;
        let (dns_pods, controller, daemons): (_, _, Vec<_>) = match answers {
            [_, _, dns, node_leases, lease, pods, sets, deployments] => {
                let controller = Controller::from_api(
                    &listed(Some(node_leases), "node leases")?,
                    &object(lease),
                    &listed(Some(pods), "the cloud controller's pods")?,
                    &self.control_plane_name(),
                );
                let [sets, deployments] =
                    [sets, deployments].map(|it| listed(Some(it), daemons::UNLISTED));
                let daemons = sets?.iter().chain(&deployments?).map(Daemon::from_api).collect();
                (object(dns).number("/status/availableReplicas"), controller, daemons)
            }
            [Answer { body, .. }] => {
                // This line is missing from a joined pool's answer, and from the answer to an
                // earlier release's script. Those are judged by their nodes alone, so that a
                // healthy cluster is not reported as unhealthy.
                let Some(dns) = body.lines().find_map(|line| line.strip_prefix("dns")) else {
                    return Ok(());
                };
                if body.lines().any(|line| line == "daemons unlisted") {
                    return Err(format!("the list of {}", daemons::UNLISTED));
                }
                let daemons = body.lines().filter_map(Daemon::from_script).collect();
                (dns.trim().parse().ok(), Controller::from_script(body), daemons)
            }
            _ => return Err("the cluster to answer".to_owned()),
        };
        // CoreDNS may be waiting for these very nodes, and the last step checks the rest.
        if matches!(probe, Probe::Nodes { .. } | Probe::Pool(_)) {
            return Ok(());
        }
        let lacks_dns = self.has_node_for_dns() && dns_pods.unwrap_or_default() == 0;
        let controller = self.election().and_then(|election| controller.check(&election).err());
        let daemon = daemons.iter().find_map(|it| it.awaited(uncounted));
        let awaited = [lacks_dns.then(|| DNS_AWAITED.to_owned()), controller, daemon];
        let awaited = Vec::from_iter(awaited.into_iter().flatten());
        if awaited.is_empty() { Ok(()) } else { Err(awaited.join(", and for ")) }
    }
}

/// The nodes of a cluster whose API is ready. Each `Err` says what is awaited.
#[derive(Default)]
struct Census {
    /// All that the cluster has.
    nodes: u32,
    ready: BTreeMap<String, u32>,
    /// Those that report, and are not usable yet.
    starting: BTreeMap<String, u32>,
    waiting: Vec<String>,
}

impl Census {
    fn of(answers: &[Answer], expected: &Expected) -> Result<Self, String> {
        match answers {
            [readyz, nodes, ..] => Self::from_api(readyz, nodes, expected),
            [Answer { body, .. }] => Self::from_script(body),
            [] => Err("the cluster to answer".to_owned()),
        }
    }

    fn from_api(readyz: &Answer, nodes: &Answer, expected: &Expected) -> Result<Self, String> {
        if readyz.status != 200 {
            let failing: Vec<_> =
                readyz.body.lines().filter(|line| line.starts_with("[-]")).collect();
            return Err(api_awaited(
                format!("status {} {}", readyz.status, failing.join("; ")).trim(),
            ));
        }
        let list = serde_json::from_str::<Value>(&nodes.body).ok().filter(|_| nodes.status == 200);
        let list = list.ok_or_else(|| format!("the list of nodes (status {})", nodes.status))?;
        let mut census = Self::default();
        for node in list.items("/items") {
            census.nodes += 1;
            let name = node.text("/metadata/name");
            match expected.keys().find(|group| name.starts_with(*group)) {
                Some(group) if is_usable(node) => {
                    *census.ready.entry(group.clone()).or_default() += 1
                }
                Some(group) => {
                    census.waiting.push(name.to_owned());
                    *census.starting.entry(group.clone()).or_default() +=
                        u32::from(readiness(node) != "Unknown");
                }
                None => {}
            }
        }
        Ok(census)
    }

    fn from_script(output: &str) -> Result<Self, String> {
        let lines = |label| output.lines().filter_map(move |line| line.strip_prefix(label));
        match lines("readyz ").next() {
            Some("ok") => {}
            other => return Err(api_awaited(other.unwrap_or("no answer"))),
        }
        let count = |line: &str| {
            line.split_once(' ').and_then(|(group, n)| Some((group.to_owned(), n.parse().ok()?)))
        };
        Ok(Self {
            nodes: lines("nodes ").find_map(|it| it.parse().ok()).unwrap_or_default(),
            ready: lines("ready ").filter_map(count).collect(),
            starting: lines("starting ").filter_map(count).collect(),
            waiting: lines("waiting ").map(str::to_owned).collect(),
        })
    }

    fn reaches(mut self, expected: &Expected) -> Result<(), String> {
        let shortfall = |(group, wanted): (&String, &u32)| {
            let ready = self.ready.get(group).copied().unwrap_or_default();
            (ready < *wanted).then(|| format!("{ready} of {wanted} in {group}"))
        };
        let short: Vec<_> = expected.iter().filter_map(shortfall).collect();
        if short.is_empty() {
            return Ok(());
        }
        self.waiting.truncate(NODES_NAMED);
        let named =
            (!self.waiting.is_empty()).then(|| format!("; not yet {}", self.waiting.join(", ")));
        Err(format!("nodes to be Ready ({}{})", short.join(", "), named.unwrap_or_default()))
    }
}

/// Null if the API has no such object.
fn object(answer: &Answer) -> Value {
    serde_json::from_str(&answer.body).ok().filter(|_| answer.status == 200).unwrap_or_default()
}

/// By the selector and the tolerations that kubeadm gives CoreDNS.
fn can_run_dns(node: &Node) -> bool {
    let is_tolerated = |taint: &Taint| {
        matches!(
            (taint.key.as_str(), taint.effect.as_str()),
            (_, "PreferNoSchedule")
                | ("CriticalAddonsOnly", _)
                | ("node-role.kubernetes.io/control-plane", "NoSchedule")
        )
    };
    node.os != Os::Windows && node.taints.iter().all(is_tolerated)
}

fn api_awaited(answer: &str) -> String {
    format!("the API to be ready (/readyz: {answer:.300})")
}

fn is_spot(group: &MachineGroup) -> bool {
    group.pool.node.machine.spot.is_some()
}

fn readiness(node: &Value) -> &str {
    let ready = node.items("/status/conditions").iter().find(|it| it.text("/type") == "Ready");
    ready.map_or("", |it| it.text("/status"))
}

fn is_usable(node: &Value) -> bool {
    readiness(node) == "True"
        && node.items("/spec/taints").iter().all(|taint| taint.text("/key") != UNINITIALIZED)
}

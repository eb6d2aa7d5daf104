//! What is asked of the nodes: to be drained, removed, or heard from again. A cluster that the app
//! cannot dial does the same from within, with `drain.sh`.

use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use touchpaper_cluster::{Failure, Secrets};
use touchpaper_plan::ApiTask;

use super::KubernetesBlueprint;
use crate::blueprint::unknown;
use crate::cluster_api::*;
use crate::json::Lookup;
use crate::{Answer, Questions};

const SCRIPT: &str = include_str!("drain.sh");
const NODES: &str = "/api/v1/nodes";
/// A dead node never confirms that a pod has ended. `drain.sh` has the same number.
const OVERDUE_SECONDS: i64 = 300;

type Finished = Result<(), Unfinished>;

impl KubernetesBlueprint<'_> {
    pub(super) fn about_nodes(
        &self,
        task: &ApiTask,
        access: &Secrets,
    ) -> Result<Option<Questions>, Failure> {
        let pods = |node| format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}");
        let (paths, words) = match task {
            ApiTask::Drain { nodes, uncordon } if nodes.len() + uncordon.len() == 0 => {
                return Ok(None);
            }
            ApiTask::RemoveNodes { nodes } if nodes.is_empty() => return Ok(None),
            ApiTask::Drain { nodes, uncordon } => (
                [NODES.to_owned()].into_iter().chain(nodes.iter().map(pods)).collect(),
                ["drain".to_owned(), nodes.join(" "), uncordon.join(" ")],
            ),
            ApiTask::RemoveNodes { nodes } => (
                vec![NODES.to_owned()],
                ["remove-nodes".to_owned(), nodes.join(" "), String::new()],
            ),
            ApiTask::Heartbeats { since } => {
                let since = OffsetDateTime::from_unix_timestamp(*since);
                let since = since.ok().and_then(|at| at.format(&Rfc3339).ok()).unwrap_or_default();
                (
                    vec![LEASES.to_owned()],
                    ["heartbeats".to_owned(), self.prefixes().join(" "), since],
                )
            }
            other => return Err(unknown(other)),
        };
        if self.is_dialled() {
            return self.api_check(paths, access).map(Some);
        }
        // Azure allows no quote in a host name.
        let script = SCRIPT.replacen("# @arguments", &format!("set -- '{}'", words.join("' '")), 1);
        Ok(Some(Questions::Command { machine_ids: self.control_plane_ids(), script }))
    }

    pub(super) fn see_to_nodes(&self, task: &ApiTask, answers: &[Answer]) -> Finished {
        match task {
            _ if !self.is_dialled() => read_script(task, answers.first().map_or("", |it| &it.body)),
            ApiTask::Heartbeats { since } => self.heartbeats(*since, answers),
            ApiTask::RemoveNodes { nodes } => remove_nodes(nodes, answers),
            ApiTask::Drain { nodes, uncordon } => self.drain(nodes, uncordon, answers),
            other => Err(unknown(other).message.into()),
        }
    }

    /// Every node is cordoned before any pod is evicted, so that none moves to one that is leaving.
    fn drain(&self, leaving: &[String], uncordon: &[String], answers: &[Answer]) -> Finished {
        let cordon = |node: &Value| {
            let (name, is_cordoned) = (name_of(node), node.is_true("/spec/unschedulable"));
            let is_wrong =
                (if is_cordoned { uncordon } else { leaving }).iter().any(|it| it == name);
            let body = json!({"spec": {"unschedulable": !is_cordoned}});
            is_wrong.then(|| ApiWrite { method: "PATCH", path: format!("{NODES}/{name}"), body })
        };
        let nodes = listed(answers.first(), "nodes")?;
        let writes = Vec::from_iter(nodes.iter().filter_map(cordon));
        if !writes.is_empty() {
            return Err(Unfinished {
                writes,
                awaited: "the nodes that leave to be cordoned".to_owned(),
            });
        }
        let mut pods = Vec::new();
        for (index, name) in leaving.iter().enumerate() {
            if !nodes.iter().any(|node| name_of(node) == name && is_silent(node)) {
                pods.extend(listed(answers.get(index + 1), "pods")?);
            }
        }
        pods.retain(|pod| must_leave(pod, self.inputs.now.unix_timestamp()));
        if pods.is_empty() {
            return Ok(());
        }
        let names =
            pods.iter().map(|pod| format!("{}/{}", pod.text("/metadata/namespace"), name_of(pod)));
        let staying = pods.iter().filter(|pod| pod.filled("/metadata/deletionTimestamp").is_none());
        Err(Unfinished {
            writes: staying.map(eviction).collect(),
            awaited: format!("pods to be evicted: {}", some_of(&Vec::from_iter(names))),
        })
    }

    fn heartbeats(&self, since: i64, answers: &[Answer]) -> Finished {
        let (leases, prefixes) = (listed(answers.first(), "node leases")?, self.prefixes());
        let silent = leases.iter().filter(|lease| !has_heard(lease, since)).map(name_of);
        let silent = silent.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
        match Vec::from_iter(silent) {
            silent if silent.is_empty() => Ok(()),
            silent => Err(format!("nodes to report: {}", some_of(&silent)).into()),
        }
    }

    /// Of the nodes that must report. A Spot machine may have been evicted.
    fn prefixes(&self) -> Vec<String> {
        let pools = self.groups().iter().filter(|group| group.pool.node.machine.spot.is_none());
        let pools = pools.map(|group| self.group_name(group));
        pools.chain([self.control_plane_name()]).collect()
    }
}

fn remove_nodes(leaving: &[String], answers: &[Answer]) -> Finished {
    let nodes = listed(answers.first(), "nodes")?;
    let left = nodes.iter().map(name_of).filter(|name| leaving.iter().any(|it| it == name));
    let delete =
        |name| ApiWrite { method: "DELETE", path: format!("{NODES}/{name}"), body: Value::Null };
    match Vec::from_iter(left.map(delete)) {
        writes if writes.is_empty() => Ok(()),
        writes => Err(Unfinished { writes, awaited: "the Nodes to be removed".to_owned() }),
    }
}

/// Its pods count as unavailable already. A budget that they leave unmet would refuse their eviction
/// for good.
fn is_silent(node: &Value) -> bool {
    let is_unknown = |it: &Value| it.text("/type") == "Ready" && it.text("/status") == "Unknown";
    node.items("/status/conditions").iter().any(is_unknown)
}

/// As `kubectl drain` has it: a DaemonSet's pods and static pods go with their machine.
fn must_leave(pod: &Value, now: i64) -> bool {
    let is_daemon =
        |owner: &Value| owner.is_true("/controller") && owner.text("/kind") == "DaemonSet";
    let stays = pod.items("/metadata/ownerReferences").iter().any(is_daemon)
        || pod.at("/metadata/annotations").get("kubernetes.io/config.mirror").is_some();
    let has_ended = matches!(pod.text("/status/phase"), "Succeeded" | "Failed")
        || instant(pod, "/metadata/deletionTimestamp").is_some_and(|at| now - at > OVERDUE_SECONDS);
    !stays && !has_ended
}

/// Of this very pod: a StatefulSet gives its successor the same name.
fn eviction(pod: &Value) -> ApiWrite {
    let (namespace, name) = (pod.text("/metadata/namespace"), name_of(pod));
    ApiWrite {
        method: "POST",
        path: format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction"),
        body: json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name},
            "deleteOptions": {"preconditions": {"uid": pod.at("/metadata/uid")}},
        }),
    }
}

fn read_script(task: &ApiTask, output: &str) -> Finished {
    let lines = Vec::from_iter(output.lines().map(str::trim).filter(|line| !line.is_empty()));
    let awaited = match task {
        _ if lines.last() == Some(&"finished") => return Ok(()),
        ApiTask::Heartbeats { .. } => "nodes to report",
        ApiTask::RemoveNodes { .. } => "the Nodes to be removed",
        _ => "pods to be evicted",
    };
    let said: String = lines.join("; ").chars().filter(|c| !c.is_control()).collect();
    Err(format!("{awaited}: {said:.600}").into())
}

//! The part of a Kubernetes API server that can be read: health, version, discovery, get and list.

mod admin;
mod discovery;
pub(super) mod rbac;
mod table;

use rustls::pki_types::CertificateDer;
use serde_json::{Value, json};

use super::net::Listener;
use super::pki::{self, Pair};
use crate::wire::{self, Request, Response};
use crate::world::World;

pub(super) const PORT: u16 = 6443;
pub(super) const LISTENER: Listener = Listener { tls: true, healthy_paths: &HEALTH };
const HEALTH: [&str; 3] = ["readyz", "healthz", "livez"];

/// What a distribution supplies.
pub(super) trait Server {
    fn serving(&self) -> &Pair;

    /// Who signs administrators' certificates, as PEM.
    fn client_authorities(&self) -> &str;

    /// The ClusterRoleBindings that have been added.
    fn bindings(&self) -> &[Value];

    /// The minor version of Kubernetes, and the patch.
    fn version(&self) -> (u32, u32);

    /// The kind and the objects of a resource, such as `nodes` of `v1`, if it is served yet.
    fn objects(&self, world: &World, version: &str, resource: &str) -> Option<Objects>;

    /// The same, but it may leave out those that `target` does not select.
    fn candidates(&self, world: &World, target: &Target) -> Option<Objects> {
        self.objects(world, &target.version, target.resource)
    }
}

pub(super) type Objects = (&'static str, Vec<Value>);

/// What a request's path names.
pub(super) struct Target<'a> {
    pub version: String,
    namespace: Option<&'a str>,
    pub resource: &'a str,
    pub name: Option<&'a str>,
    pub subresource: Option<&'a str>,
    /// From a `fieldSelector`.
    pub node: Option<&'a str>,
    /// A `labelSelector`.
    labels: &'a str,
    /// Whether the caller wants rows to print, in place of objects.
    as_table: bool,
}

impl<'a> Target<'a> {
    pub fn of(segments: &[&'a str]) -> Option<Self> {
        let (version, rest) = match segments {
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
            _ => (None, rest),
        };
        let (resource, name, subresource) =
            (*rest.first()?, rest.get(1).copied(), rest.get(2).copied());
        (rest.len() <= 3).then_some(Self {
            version,
            namespace,
            resource,
            name,
            subresource,
            node: None,
            labels: "",
            as_table: false,
        })
    }
}

pub(super) fn answer(
    world: &World,
    server: &dyn Server,
    client: Option<&CertificateDer>,
    request: &Request,
) -> Response {
    if client.is_some_and(|it| !pki::is_trusted_client(it, server.client_authorities(), world.now))
    {
        return failure(401, "Unauthorized", "Unauthorized");
    }
    let path = wire::path(request);
    let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let selector = wire::query(request, "fieldSelector");
    let labels = &wire::query(request, "labelSelector").unwrap_or_default();
    let as_table = wire::header(request, "accept").is_some_and(|it| it.contains("as=Table"));
    let node = selector.as_deref().and_then(|selector| selector.strip_prefix("spec.nodeName="));
    match segments[..] {
        [check] if HEALTH.contains(&check) => wire::reply(200, "text/plain; charset=utf-8", "ok"),
        ["version"] => {
            let minor = server.version().0.to_string();
            let version = json!({"major": "1", "minor": minor, "gitVersion": git_version(server)});
            wire::json(200, &version)
        }
        _ if client.is_none() => {
            let message = format!("forbidden: User \"system:anonymous\" cannot get path {path:?}");
            failure(403, "Forbidden", &message)
        }
        _ if selector.is_some() && node.is_none() => {
            failure(400, "BadRequest", "field label not supported")
        }
        _ if labels.contains(['(', '<', '>']) => {
            failure(400, "BadRequest", "a simulated cluster selects labels only by =, != and key")
        }
        _ if wire::query(request, "watch").is_some() => {
            failure(405, "MethodNotAllowed", "a simulated cluster cannot be watched")
        }
        _ => {
            let target = Target::of(&segments).filter(|target| target.subresource.is_none());
            let found = match target {
                Some(target) => client
                    .and_then(|it| rbac::refusal(server, it, target.resource, false))
                    .or_else(|| read(world, server, &Target { node, labels, as_table, ..target })),
                None => {
                    discovery::document(world, server, &segments).map(|it| wire::json(200, &it))
                }
            };
            found.unwrap_or_else(|| {
                failure(404, "NotFound", "the server could not find the requested resource")
            })
        }
    }
}

pub(super) fn read(world: &World, server: &dyn Server, target: &Target) -> Option<Response> {
    let Target { version, namespace, resource, name, node, labels, as_table, .. } = target;
    let (kind, mut items) = server.candidates(world, target)?;
    items.retain(|item| namespace.is_none_or(|wanted| item["metadata"]["namespace"] == wanted));
    items.retain(|item| node.is_none_or(|wanted| item["spec"]["nodeName"] == wanted));
    items.retain(|item| has_labels(item, labels));
    items.retain(|item| name.is_none_or(|wanted| item["metadata"]["name"] == wanted));
    for item in &mut items {
        item["apiVersion"] = version.as_str().into();
        item["kind"] = kind.into();
    }
    Some(match (name, items.first()) {
        (Some(name), None) => failure(404, "NotFound", &format!("{resource} {name:?} not found")),
        _ if *as_table && kind == "Node" => wire::json(200, &table::of_nodes(&items, world.now)),
        (Some(_), Some(item)) => wire::json(200, item),
        (None, _) => {
            let kind = format!("{kind}List");
            let list = json!({"kind": kind, "apiVersion": version, "metadata": {}, "items": items});
            wire::json(200, &list)
        }
    })
}

fn has_labels(item: &Value, selector: &str) -> bool {
    let label = |key: &str| item["metadata"]["labels"][key.trim()].as_str();
    selector.split_terminator(',').all(|term| match term.split_once('=') {
        Some((key, value)) => {
            let is_equal = label(key.trim_end_matches('!')) == Some(value.trim_matches(['=', ' ']));
            is_equal != key.ends_with('!')
        }
        None => match term.trim().strip_prefix('!') {
            Some(key) => label(key).is_none(),
            None => label(term).is_some(),
        },
    })
}

pub(super) fn failure(code: u16, reason: &str, message: &str) -> Response {
    let status = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {},
        "status": "Failure", "message": message, "reason": reason, "code": code,
    });
    wire::json(code, &status)
}

fn git_version(server: &dyn Server) -> String {
    let (minor, patch) = server.version();
    format!("v1.{minor}.{patch}")
}

pub(super) fn condition(kind: &str, holds: bool, since: time::OffsetDateTime) -> Value {
    json!({
        "type": kind,
        "status": if holds { "True" } else { "False" },
        "lastTransitionTime": wire::timestamp(since.truncate_to_second()),
    })
}

pub(super) fn lease(node: &str, renewed: time::OffsetDateTime) -> Value {
    let renewed = wire::timestamp(renewed.truncate_to_second()).replace('Z', ".000000Z");
    json!({"metadata": {"namespace": "kube-node-lease", "name": node}, "spec": {"renewTime": renewed}})
}

/// A Node. One whose machine is off has stopped reporting.
pub(super) fn node(
    world: &World,
    server: &dyn Server,
    machine: &str,
    roles: &[&str],
    joined: time::OffsetDateTime,
    is_silent: bool,
) -> Option<Value> {
    let interface = super::machine::interface(world, machine)?;
    let mut ready = condition("Ready", true, joined);
    if is_silent || !world.guests.machines.get(machine)?.is_up(world.now) {
        ready["status"] = "Unknown".into();
        ready["reason"] = "NodeStatusUnknown".into();
        ready["message"] = "Kubelet stopped posting node status.".into();
    }
    let labels: Value =
        roles.iter().map(|role| (format!("node-role.kubernetes.io/{role}"), "")).collect();
    Some(json!({
        "metadata": {"name": interface.machine.name(), "labels": labels},
        "spec": {"providerID": format!("azure://{}", interface.machine.id)},
        "status": {
            "conditions": [ready],
            "addresses": [{"type": "InternalIP", "address": interface.address}],
            "nodeInfo": {"kubeletVersion": git_version(server)},
        },
    }))
}

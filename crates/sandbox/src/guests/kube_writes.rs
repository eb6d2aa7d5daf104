//! The writes that a Kubernetes API server takes, up to where a distribution carries them out.

use rustls::pki_types::CertificateDer;
use serde_json::{Value, json};

use super::kube::{self, Server, Target, failure};
use super::pki;
use crate::wire::{self, Request, Response};
use crate::world::World;

/// An administrator's request about an object that exists, or to add one to a list.
pub(super) struct Write {
    /// Such as `PATCH nodes` or `POST pods/eviction`.
    pub action: String,
    pub object: Value,
    pub body: Value,
}

pub(super) fn admit(
    world: &World,
    server: &dyn Server,
    client: Option<&CertificateDer>,
    request: &Request,
) -> Result<Write, Box<Response>> {
    let refuse = |code, reason, message: &str| Box::new(failure(code, reason, message));
    let client =
        client.ok_or_else(|| refuse(403, "Forbidden", "User \"system:anonymous\" cannot write"))?;
    if !pki::is_trusted_client(client, server.client_authorities(), world.now) {
        return Err(refuse(401, "Unauthorized", "Unauthorized"));
    }
    let path = wire::path(request);
    let segments = Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty()));
    let method = request.method().as_str();
    let target = Target::of(&segments).filter(|it| it.name.is_some() || method == "POST");
    if let Some(refusal) =
        target.as_ref().and_then(|it| kube::rbac::refusal(server, client, it.resource, true))
    {
        return Err(Box::new(refusal));
    }
    let found = target.and_then(|target| Some((kube::read(world, server, &target)?, target)));
    let (found, target) = found.ok_or_else(|| Box::new(not_served()))?;
    if found.status() != 200 {
        return Err(Box::new(found));
    }
    let mut body = Value::Null;
    if method != "DELETE" {
        let wanted =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        if request.headers().get("content-type").is_none_or(|kind| kind != wanted) {
            return Err(refuse(
                415,
                "UnsupportedMediaType",
                "the body of the request was in an unknown format",
            ));
        }
        body = serde_json::from_slice(request.body())
            .map_err(|error| refuse(400, "BadRequest", &error.to_string()))?;
    }
    let below = target.subresource.map(|it| format!("/{it}")).unwrap_or_default();
    let object = serde_json::from_slice(found.body()).unwrap_or_default();
    Ok(Write { action: format!("{method} {}{below}", target.resource), object, body })
}

pub(super) fn success(code: u16) -> Response {
    wire::json(
        code,
        &json!({"kind": "Status", "apiVersion": "v1", "status": "Success", "code": code}),
    )
}

pub(super) fn not_served() -> Response {
    failure(405, "MethodNotAllowed", "the sandbox's clusters do not take this request")
}

//! What guests call: instance metadata, the WireServer, the mirrors and storage.

use std::collections::HashMap;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{ConnectInfo, FromRequestParts, Path, Query, Request};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bytes::Bytes;
use http::{HeaderMap, StatusCode, Uri};
use serde_json::json;
use time::OffsetDateTime;
use tokio::net::TcpListener;
use touchpaper_sandbox::Sandbox;
use touchpaper_sandbox::guests::Ending;

use crate::guests::{Guest, Guests, Job};
use crate::network::{METADATA, MIRRORS, WIRE_SERVER};
use crate::programs::cached;
use crate::say;
use crate::tls::TlsListener;

const GOAL_STATE: &str = "<GoalState><Incarnation>1</Incarnation><Container><ContainerId>container</ContainerId>\
    <RoleInstanceList><RoleInstance><InstanceId>instance</InstanceId><Configuration/></RoleInstance>\
    </RoleInstanceList></Container></GoalState>";

type Shared = (Sandbox, Arc<Guests>);
type Reply<T> = Result<T, StatusCode>;
type Parameters = Query<HashMap<String, String>>;

/// Azure knows a caller by its address, which a pod shares with its node.
struct Caller {
    address: SocketAddr,
    sandbox: Sandbox,
    guests: Arc<Guests>,
}

impl FromRequestParts<Shared> for Caller {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut http::request::Parts, shared: &Shared) -> Reply<Self> {
        let ConnectInfo(address) = *parts.extensions.get().unwrap();
        Ok(Self { address, sandbox: shared.0.clone(), guests: shared.1.clone() })
    }
}

impl Caller {
    fn guest<T>(&self, act: impl FnOnce(&mut Guest) -> T) -> Reply<T> {
        self.guests.with(|it| it.address == self.address.ip(), act).ok_or(StatusCode::FORBIDDEN)
    }
}

pub async fn start(sandbox: Sandbox, guests: Arc<Guests>) {
    let listen =
        async |address: Ipv4Addr, port: u16| TcpListener::bind((address, port)).await.unwrap();
    let metadata = Router::new()
        .route("/metadata/instance", get(instance))
        .route("/metadata/instance/{*leaf}", get(instance))
        .route("/metadata/identity/oauth2/token", get(token));
    let wire_server = Router::new()
        .route("/machine/", get(GOAL_STATE))
        .route("/machine", post(async |caller: Caller| caller.guest(|it| it.reported_ready = true)))
        .route("/certificates", get(certificates))
        .route("/jobs", get(next_job))
        .route("/jobs/{job}", get(start_job))
        .route("/jobs/{job}/{code}", post(end_job));
    let mirrors = Router::new().fallback(mirror);
    for (address, port, router) in [
        (METADATA, 80, metadata),
        (WIRE_SERVER, 80, wire_server.clone()),
        (WIRE_SERVER, 32526, wire_server),
        (MIRRORS, 80, mirrors),
    ] {
        let router = router.with_state((sandbox.clone(), guests.clone()));
        let service = router.into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(listen(address, port).await, service).into_future());
    }
    let [certificate, key] =
        ["crt", "key"].map(|it| fs::read_to_string(cached(&format!("mirrors/web.{it}"))).unwrap());
    let secure = TlsListener::new(listen(MIRRORS, 443).await, &certificate, &key).unwrap();
    let web = async move |request: Request| web(&sandbox, request).await;
    tokio::spawn(axum::serve(secure, Router::new().fallback(web)).into_future());
}

/// The sandbox's storage accounts, and the mirrors for every other host.
pub async fn web(sandbox: &Sandbox, request: Request) -> Response {
    if request.headers()["host"].to_str().unwrap().ends_with(".blob.core.windows.net") {
        return ask(sandbox, request).await;
    }
    mirror(request.uri().clone(), request.headers().clone()).await
}

pub async fn ask(sandbox: &Sandbox, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let host = parts.headers["host"].to_str().unwrap();
    parts.uri = format!("https://{host}{}", parts.uri).parse().unwrap();
    let body = to_bytes(body, usize::MAX).await.unwrap();
    sandbox.handle(Request::from_parts(parts, body)).unwrap().map(Body::from)
}

fn check_metadata_request(headers: &HeaderMap, query: &Parameters) -> Reply<()> {
    let is_sound =
        headers.get("metadata").is_some_and(|it| it == "true") && query.contains_key("api-version");
    is_sound.then_some(()).ok_or(StatusCode::BAD_REQUEST)
}

/// A leaf is served only as text.
async fn instance(
    caller: Caller,
    uri: Uri,
    headers: HeaderMap,
    query: Parameters,
) -> Reply<String> {
    check_metadata_request(&headers, &query)?;
    let pointer = uri.path().trim_start_matches("/metadata/instance");
    let found = caller.guest(|guest| guest.machine.metadata.pointer(pointer).cloned())?;
    let found = found.ok_or(StatusCode::NOT_FOUND)?;
    match (found.as_str(), query.get("format").is_some_and(|it| it == "text")) {
        (Some(leaf), true) => Ok(leaf.to_owned()),
        (None, false) => Ok(found.to_string()),
        _ => Err(StatusCode::BAD_REQUEST),
    }
}

/// Only for an identity that the machine has.
async fn token(caller: Caller, headers: HeaderMap, query: Parameters) -> Reply<String> {
    check_metadata_request(&headers, &query)?;
    let own = caller.guest(|guest| guest.machine.identity.clone())?;
    let mut assigned =
        own["userAssignedIdentities"].as_object().into_iter().flat_map(|it| it.values());
    let identity = match query.get("client_id").filter(|id| !id.is_empty()) {
        Some(id) => assigned.find(|it| it["clientId"] == **id),
        None => Some(&own),
    };
    let token = caller
        .sandbox
        .read(|world| world.token(identity?["principalId"].as_str()?, query.get("resource")?));
    Ok(json!({"access_token": token.ok_or(StatusCode::BAD_REQUEST)?}).to_string())
}

async fn certificates(caller: Caller) -> Reply<String> {
    caller.guests.stamp_authority.get().cloned().ok_or(StatusCode::NOT_FOUND)
}

/// Waits for one, because every call costs an emulated guest dearly.
async fn next_job(caller: Caller) -> Reply<String> {
    loop {
        let queued = |guest: &mut Guest| {
            guest
                .jobs
                .iter()
                .find(|(_, job)| matches!(job, Job::Queued(_)))
                .map(|(name, _)| name.clone())
        };
        if let Some(name) = caller.guest(queued)? {
            return Ok(name);
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

async fn start_job(caller: Caller, Path(name): Path<String>) -> Reply<Vec<u8>> {
    caller.guest(|guest| {
        let Some(Job::Queued(script)) = guest.jobs.get(&name) else {
            return Err(StatusCode::NOT_FOUND);
        };
        let script = script.clone();
        guest.jobs.insert(name, Job::Started);
        Ok(script)
    })?
}

async fn end_job(
    caller: Caller,
    Path((name, code)): Path<(String, i32)>,
    body: Bytes,
) -> Reply<()> {
    let body = String::from_utf8_lossy(&body);
    let (output, errors) = body.rsplit_once('\0').unwrap();
    let (output, errors) = (output.to_owned(), errors.to_owned());
    caller.guest(|guest| {
        if !name.starts_with("suite") {
            say(&format!("{name} on {} ends with {code}", guest.machine.computer_name));
        }
        let ending = Ending { ended: OffsetDateTime::now_utc(), code: Some(code), output, errors };
        guest.jobs.insert(name, Job::Ended(ending));
    })
}

pub async fn mirror(uri: Uri, headers: HeaderMap) -> Response {
    let place = format!("{}{}", headers["host"].to_str().unwrap(), uri.path());
    if place.starts_with('/') || place.contains("..") {
        return StatusCode::BAD_REQUEST.into_response();
    }
    let kind = match place.contains("/manifests/") {
        true => "application/vnd.oci.image.manifest.v1+json",
        false => "application/octet-stream",
    };
    match tokio::fs::read(cached("mirrors/web").join(place)).await {
        Ok(bytes) => ([("content-type", kind)], bytes).into_response(),
        Err(_) => StatusCode::NOT_FOUND.into_response(),
    }
}

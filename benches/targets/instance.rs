//! One instance of the app in a process of its own, so that its CPU time and memory are its alone.
//! It is `serve` with the sandbox's proxy and clock, and a count of its calls.

use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::routing::get;
use axum::{Json, Router};
use bytes::Bytes;
use http::{Method, Request, Response};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use tokio::net::TcpListener;
use touchpaper::simulated::SteppedClock;
use touchpaper_azure::{Clock, Network, NetworkOptions, Seams, Transport, TransportError};
use touchpaper_host::{Handler, HttpHandler};
use touchpaper_operations::{App, Settings};
use wait4::Wait4;

use crate::cold_start::{free_port, peak_mebibytes};
use crate::support::World;

/// The argument with which the benchmark starts itself as an instance.
pub const ROLE: &str = "instance";
const PORT: &str = "INSTANCE_PORT";
const PROXY: &str = "INSTANCE_PROXY";
const ROOTS: &str = "INSTANCE_ROOTS";
/// The clock stands still while anything is in flight, so each invocation can bring the time.
const NOW: &str = "x-simulated-time";

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Calls {
    pub arm_reads: f64,
    pub arm_writes: f64,
    pub throttled: f64,
    pub listings: f64,
    pub other_storage: f64,
}

pub struct Usage {
    pub calls: Calls,
    pub cpu_milliseconds: f64,
    pub peak_mebibytes: f64,
}

pub struct Instance {
    process: Child,
    pub door: Arc<Door>,
}

pub struct Door(HttpHandler, Arc<SteppedClock>);

#[async_trait]
impl Handler for Door {
    async fn call(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        request.headers_mut().insert(NOW, self.1.now().unix_timestamp().into());
        self.0.call(request).await
    }
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

async fn answer_on(listener: TcpListener, router: Router) {
    use axum::serve::ListenerExt;
    axum::serve(listener.tap_io(|it| it.set_nodelay(true).unwrap()), router).await.unwrap();
}

impl Instance {
    /// It reaches the world's store, queues and sandbox over loopback.
    pub async fn start(world: &World) -> Self {
        let (blobs, queues, proxy) = (listen().await, listen().await, listen().await);
        tokio::spawn(answer_on(blobs.0, world.host.blob_router()));
        tokio::spawn(answer_on(queues.0, world.host.bus_router()));
        tokio::spawn(world.sandbox.clone().serve_proxy(proxy.0));
        let port = free_port();
        let mut process = Command::new(std::env::current_exe().unwrap())
            .arg(ROLE)
            .env_clear()
            .envs(&world.settings.0)
            .envs(world.host.settings(blobs.1, queues.1))
            .envs([(PORT, port.to_string()), (PROXY, proxy.1), (ROOTS, world.sandbox.ca_pem())])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let door = Arc::new(Door(HttpHandler::new(port), world.clock.clone()));
        while door.call(Request::default()).await.is_err() {
            assert!(process.try_wait().unwrap().is_none(), "the instance ended");
        }
        Self { process, door }
    }

    pub async fn calls(&self) -> Calls {
        let reply = self.door.call(Request::get("/calls").body(Bytes::new()).unwrap()).await;
        serde_json::from_slice(reply.unwrap().body()).unwrap()
    }

    pub async fn end(mut self) -> Usage {
        let calls = self.calls().await;
        let peak_mebibytes = peak_mebibytes(self.process.id());
        self.process.kill().unwrap();
        let usage = self.process.wait4().unwrap().rusage;
        let cpu_milliseconds = (usage.utime + usage.stime).as_secs_f64() * 1e3;
        Usage { calls, cpu_milliseconds, peak_mebibytes }
    }
}

#[derive(Debug)]
struct Counting(Network, Arc<Mutex<Calls>>);

#[async_trait]
impl Transport for Counting {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, TransportError> {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let reply = self.0.send(request).await;
        let is_listing = uri.query().is_some_and(|query| query.contains("comp=list"));
        let mut calls = self.1.lock().unwrap();
        match uri.host() {
            Some("management.azure.com") if method == Method::GET => calls.arm_reads += 1.0,
            Some("management.azure.com") => calls.arm_writes += 1.0,
            Some("127.0.0.1") if is_listing => calls.listings += 1.0,
            Some("127.0.0.1") if !uri.path().contains("/messages") => calls.other_storage += 1.0,
            _ => {}
        }
        calls.throttled += f64::from(reply.as_ref().is_ok_and(|reply| reply.status() == 429));
        reply
    }
}

#[tokio::main]
pub async fn serve() {
    tracing_subscriber::fmt().json().with_env_filter("warn,touchpaper=info").init();
    let variable = |name| std::env::var(name).unwrap();
    let (clock, calls) =
        (Arc::new(SteppedClock::new(OffsetDateTime::UNIX_EPOCH, 2)), Arc::default());
    let network = Network::new(NetworkOptions {
        proxy: variable(PROXY).parse().ok(),
        only_roots_pem: Some(variable(ROOTS)),
        more_roots_pem: None,
        loopback_only: true,
        clock: clock.clone(),
    });
    let transport = Arc::new(Counting(network.unwrap(), Arc::clone(&calls)));
    let seams = Seams { transport, clock: clock.clone() };
    let app = Arc::new(App::new(&Settings::from_environment(), seams).unwrap());
    let set_clock = move |request: axum::extract::Request| {
        let now = request.headers()[NOW].to_str().unwrap().parse().unwrap();
        clock.skip_to(OffsetDateTime::from_unix_timestamp(now).unwrap());
        std::future::ready(request)
    };
    let router = touchpaper_handlers::router(app)
        .route("/calls", get(move || std::future::ready(Json(*calls.lock().unwrap()))))
        .layer(axum::middleware::map_request(set_clock));
    let address = format!("127.0.0.1:{}", variable(PORT));
    answer_on(TcpListener::bind(address).await.unwrap(), router).await;
}

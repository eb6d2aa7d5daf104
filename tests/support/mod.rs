//! The real handlers, engine and clients against the embedded host and the sandbox, in one process
//! and on a clock that only the test moves.

// Each test program uses its own part of this.
#![allow(dead_code)]

mod wire;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use bytes::Bytes;
use http::{Method, Request};
use serde_json::Value;
use time::OffsetDateTime;
use touchpaper::simulated::{self, InMemory, Layer, SteppedClock};
use touchpaper_azure::{Bus, Clock, Container, Seams};
use touchpaper_cluster::{Document, Overrides};
use touchpaper_engine::Listing;
use touchpaper_host::{Handler, Host};
use touchpaper_operations::{API_PREFIX, App, RECORDS_CONTAINER, Settings, setting};
use touchpaper_sandbox::Sandbox;

pub use self::wire::Wire;

/// Longer than every deadline of an install added up.
const PATIENCE: Duration = Duration::from_hours(24);

pub struct World {
    pub clock: Arc<SteppedClock>,
    pub sandbox: Sandbox,
    pub host: Host,
    pub app: Arc<App>,
    /// Everything that the app sends passes through here.
    pub wire: Arc<Wire>,
    pub settings: Settings,
    /// The app behind the sandbox's layer, as the host calls it.
    pub handler: Arc<dyn Handler>,
    front: Router,
}

/// A file from `examples/`.
pub fn example(path: &str) -> String {
    std::fs::read_to_string(format!("{}/examples/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Fails if a generated file is stale, and leaves the new one among the build's files.
pub fn assert_is_current(path: &str, generated: &str) {
    let published = std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR")))
        .unwrap_or_default();
    let fresh = format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), path.replace('/', "-"));
    std::fs::write(&fresh, generated).unwrap();
    assert!(published == generated, "{path} is stale. Run: cp {fresh} {path}");
}

/// Reads a file as `--sandbox` does, with `--set` for each pair.
pub fn document(file: &str, set: &[(&str, &str)]) -> Document {
    let set = set.iter().map(|(path, value)| (path.to_string(), value.to_string())).collect();
    simulated::read(file.as_bytes(), &Overrides { set, ..Overrides::default() }).unwrap()
}

impl World {
    pub fn new() -> Self {
        Self::with(1, |_| {})
    }

    /// One whose app works in the cloud of this cluster.
    pub fn for_cloud_of(document: &Document) -> Self {
        let cloud = document.cluster.home().to_string();
        Self::with(1, |settings| settings.insert(setting::CLOUD, cloud))
    }

    pub fn with(seed: u64, configure: impl FnOnce(&mut Settings)) -> Self {
        let clock = Arc::new(SteppedClock::new(crate::start_time().truncate_to_second(), seed));
        Self::around(InMemory::new(clock.clone(), Some(seed)).unwrap(), clock, configure)
    }

    pub fn starting_at(now: OffsetDateTime) -> Self {
        let clock = Arc::new(SteppedClock::new(now.truncate_to_second(), 1));
        Self::around(InMemory::new(clock.clone(), Some(1)).unwrap(), clock, |_| {})
    }

    /// Opens a sandbox's folder at the time `now`, and keeps its state there.
    pub fn stored(folder: &Path, now: OffsetDateTime) -> Self {
        let clock = Arc::new(SteppedClock::new(now, 1));
        let memory = InMemory::open(Some(folder), clock.clone(), Some(1)).unwrap();
        let key = std::fs::read_to_string(folder.join("sealing-key")).unwrap();
        Self::around(memory, clock, |settings| settings.insert(setting::SEALING_KEY, key))
    }

    fn around(
        memory: InMemory,
        clock: Arc<SteppedClock>,
        configure: impl FnOnce(&mut Settings),
    ) -> Self {
        let InMemory { sandbox, host, mut settings, .. } = memory.clone();
        configure(&mut settings);
        let wire = Arc::new(Wire::new(memory));
        let app = Arc::new(
            App::new(&settings, Seams { transport: wire.clone(), clock: clock.clone() }).unwrap(),
        );
        let handler = Arc::new(Layer::new(
            Arc::new(touchpaper_handlers::router(app.clone())),
            sandbox.clone(),
        ));
        Self {
            front: host.front_router(handler.clone()),
            handler,
            clock,
            sandbox,
            host,
            app,
            wire,
            settings,
        }
    }

    /// From now on, the sandbox neither completes a submission nor creates what it names.
    pub fn without_the_layer(mut self) -> Self {
        self.handler = Arc::new(touchpaper_handlers::router(self.app.clone()));
        self.front = self.host.front_router(self.handler.clone());
        self
    }

    /// From now on, the host invokes this in place of the world's own app.
    pub fn served_by(mut self, handler: Arc<dyn Handler>) -> Self {
        self.handler = Arc::new(Layer::new(handler, self.sandbox.clone()));
        self.front = self.host.front_router(self.handler.clone());
        self
    }

    /// Calls the API through the host's front door. `path` follows `/api/v1`.
    pub async fn call(&self, method: Method, path: &str, body: impl Into<Bytes>) -> (u16, Value) {
        self.call_with(Request::builder().method(method), path, body).await
    }

    /// The same, for a request that has headers of its own.
    pub async fn call_with(
        &self,
        request: http::request::Builder,
        path: &str,
        body: impl Into<Bytes>,
    ) -> (u16, Value) {
        let request = request.uri(format!("{API_PREFIX}{path}"));
        let request =
            request.header("x-functions-key", self.host.function_key()).body(body.into()).unwrap();
        let response = self.front.call(request).await.unwrap();
        (response.status().as_u16(), serde_json::from_slice(response.body()).unwrap_or_default())
    }

    pub async fn get(&self, path: &str) -> Value {
        let (status, body) = self.call(Method::GET, path, "").await;
        assert_eq!(status, 200, "{body:#}");
        body
    }

    pub async fn cluster(&self, name: &str) -> Value {
        self.get(&format!("/clusters/{name}")).await
    }

    /// The cluster's events, a line each.
    pub async fn log(&self, name: &str) -> String {
        let events = self.get(&format!("/clusters/{name}/events")).await;
        let line = |event: &Value| {
            format!("{} {}: {}\n", event["time"], event["step"], event["message"].as_str().unwrap())
        };
        events["value"].as_array().unwrap().iter().map(line).collect()
    }

    pub async fn submit(&self, document: &Document) {
        let path = format!("/clusters/{}", document.cluster.name);
        let (status, body) = self.call(Method::PUT, &path, document.to_json().to_string()).await;
        assert_eq!(status, 202, "{body:#}");
    }

    /// Submits a cluster, and gives it as it is once everything has settled.
    pub async fn try_install(&self, document: &Document) -> Value {
        self.submit(document).await;
        self.settle().await;
        self.cluster(&document.cluster.name).await
    }

    pub async fn install(&self, document: &Document) -> Value {
        self.try_install(document).await;
        self.expect(&document.cluster.name, "ready").await
    }

    pub async fn destroy(&self, name: &str) -> Value {
        let (status, body) = self.call(Method::DELETE, &format!("/clusters/{name}"), "").await;
        assert_eq!(status, 202, "{body:#}");
        self.settle().await;
        self.expect(name, "destroyed").await
    }

    pub async fn expect(&self, name: &str, state: &str) -> Value {
        let cluster = self.cluster(name).await;
        assert_eq!(cluster["state"], state, "{:#}\n{}", cluster["error"], self.log(name).await);
        if state == "ready" {
            // A cluster is ready even if its cloud controller lacks a right that Services need.
            assert_eq!(self.sandbox.cloud_provider_errors(), [""; 0]);
        }
        cluster
    }

    /// The container that holds the app's records.
    pub fn records(&self) -> Container {
        let seams = Seams { transport: self.wire.clone(), clock: self.clock.clone() };
        let connection = self.settings.get(setting::STORAGE).unwrap();
        Container::from_connection_string(connection, RECORDS_CONTAINER, &seams).unwrap()
    }

    /// Puts a message on a queue, as an outside sender would.
    pub async fn send(&self, queue: &str, body: &str) {
        let seams = Seams { transport: self.wire.clone(), clock: self.clock.clone() };
        let bus =
            Bus::from_connection_string(self.settings.get(setting::BUS).unwrap(), &seams).unwrap();
        bus.send(queue, body, None).await.unwrap();
    }

    /// Runs what can run now, and then moves the clock to the next timer.
    pub async fn tick(&self) {
        self.host.dispatch(&*self.handler).await;
        self.clock.skip_to(self.host.next_wake().unwrap());
    }

    pub async fn run_for(&self, span: Duration) {
        let end = self.clock.now() + span;
        while self.clock.now() < end {
            self.tick().await;
        }
    }

    /// Moves the clock on with nothing running, as in an outage of the app, and lets it catch up.
    pub async fn sleep_for(&self, span: Duration) {
        self.clock.skip_to(self.clock.now() + span);
        self.settle().await;
    }

    /// Runs until no cluster or pool has work left, and no message waits for its turn.
    pub async fn settle(&self) {
        let end = self.clock.now() + PATIENCE;
        loop {
            self.tick().await;
            let Listing { records, inbox, pools } = self.app.engine.store.listing().await.unwrap();
            let pools =
                pools.iter().filter(|it| it.due_at.is_some_and(|at| at <= self.clock.now()));
            let waiting = inbox.open().count() + pools.count();
            if waiting == 0 && records.iter().all(|record| record.due.is_none()) {
                return;
            }
            assert!(self.clock.now() < end, "still not settled: {records:?}");
        }
    }

    /// Runs until the named step has started.
    pub async fn run_to_step(&self, name: &str, step: &str) {
        loop {
            self.tick().await;
            let cluster = self.cluster(name).await;
            let found =
                cluster["steps"].as_array().unwrap().iter().find(|found| found["name"] == step);
            if found.unwrap()["state"] != "pending" {
                return;
            }
            assert_ne!(cluster["state"], "failed", "{:#}", cluster["error"]);
        }
    }
}

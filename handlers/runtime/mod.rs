//! Turns an invocation from the Functions host into a typed call.

mod envelope;
mod payload;

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{MethodRouter, any, get, post};
use axum::{Json, Router};
use bytes::Bytes;
pub use envelope::{Reply, Visit};
use futures::future::BoxFuture;
pub use payload::Message;
use serde_json::{Value, json};
use touchpaper_cluster::Failure;
use touchpaper_engine::{Error, Outcome, Record, Ticket, Turn, Work};
use touchpaper_operations::job::Job;
use touchpaper_operations::{App, late_writes, registration};
use touchpaper_plan::{Phase, Step};
use tower::ServiceExt;
use tracing::Instrument;

type Call<'a, T> = BoxFuture<'a, Result<T, Error>>;
type Routes = fn(&Arc<App>) -> Router<Arc<App>>;
type PhaseCall = for<'a> fn(&'a mut Job<'_>) -> Call<'a, Outcome>;

/// A Premium namespace's largest message, after the host's base64 and metadata.
const MAX_INVOCATION_BYTES: usize = 4 << 20;

pub struct Function {
    pub name: &'static str,
    /// The text of its `function.json`.
    pub definition: &'static str,
    pub(crate) trigger: Trigger,
}

impl Function {
    /// The queue that triggers it, if one does.
    pub fn queue(&self) -> Option<String> {
        let definition: Value = serde_json::from_str(self.definition).ok()?;
        Some(definition.pointer("/bindings/0/queueName")?.as_str()?.to_owned())
    }
}

pub(crate) enum Trigger {
    /// The host passes requests through on their own paths.
    Http(Routes),
    /// The host wraps each request in an invocation, which also says whether its key is right.
    Page(for<'a> fn(&'a App, Visit) -> BoxFuture<'a, Reply>),
    Queue(for<'a> fn(&'a App, Message) -> Call<'a, ()>),
    Timer(for<'a> fn(&'a App) -> Call<'a, ()>),
    Phase(Phase, PhaseCall),
}

/// Joins a folder's `function.json` to the `run` function of its module.
macro_rules! function {
    ($name:ident, http) => {
        function!(@ $name, Trigger::Http($name::routes))
    };
    ($name:ident, page) => {
        function!(@ $name, Trigger::Page(|app, visit| Box::pin($name::run(app, visit))))
    };
    ($name:ident, queue) => {
        function!(@ $name, Trigger::Queue(|app, message| Box::pin($name::run(app, message))))
    };
    ($name:ident, timer) => {
        function!(@ $name, Trigger::Timer(|app| Box::pin($name::run(app))))
    };
    ($name:ident, $phase:path) => {
        function!(@ $name, Trigger::Phase($phase, |job| Box::pin($name::run(job))))
    };
    (@ $name:ident, $trigger:expr) => {
        Function {
            name: stringify!($name),
            definition: include_str!(concat!(stringify!($name), "/function.json")),
            trigger: $trigger,
        }
    };
}
pub(crate) use function;

pub(crate) fn router(functions: &'static [Function], app: Arc<App>) -> Router {
    // The host pings the root to see that the process is up.
    let mut router = Router::new().route("/", get(async || Json(json!({}))));
    for function in functions {
        router = match function.trigger {
            Trigger::Http(routes) => router.fallback(on_first_use(routes, app.clone())),
            _ => {
                let call = post(move |app, headers, body| answer(function, app, headers, body));
                router.route(
                    &format!("/{}", function.name),
                    call.layer(DefaultBodyLimit::max(MAX_INVOCATION_BYTES)),
                )
            }
        };
    }
    router.with_state(app)
}

/// Every function gets instances of its own, so most never need the HTTP routes.
fn on_first_use(routes: Routes, app: Arc<App>) -> MethodRouter<Arc<App>> {
    let build = move || routes(&app).with_state(app);
    let router: Arc<LazyLock<Router, _>> = Arc::new(LazyLock::new(build));
    any(move |request: Request| Router::clone(&router).oneshot(request))
}

pub(crate) fn invocation_span(function: &str, headers: &HeaderMap) -> tracing::Span {
    let invocation = headers.get("x-azure-functions-invocationid").and_then(|id| id.to_str().ok());
    tracing::info_span!("invocation", function, invocation)
}

/// Always a JSON object: on an empty reply the host never settles the message.
async fn answer(
    function: &'static Function,
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Result<Bytes, axum::extract::rejection::BytesRejection>,
) -> (StatusCode, Json<Value>) {
    let span = invocation_span(function.name, &headers);
    match invoke(function, &app, &body.unwrap_or_default()).instrument(span.clone()).await {
        Ok(outputs) => {
            (StatusCode::OK, Json(json!({"Outputs": outputs, "Logs": [], "ReturnValue": null})))
        }
        Err(error) => {
            tracing::error!(parent: &span, %error, "invocation failed");
            (StatusCode::INTERNAL_SERVER_ERROR, Json(json!({"error": error.failure()})))
        }
    }
}

/// Gives the function's outputs.
async fn invoke(function: &Function, app: &App, invocation: &[u8]) -> Result<Value, Error> {
    // A ticket is proof that the records' container exists, which spares a cold start one call.
    if matches!(function.trigger, Trigger::Timer(_) | Trigger::Queue(_)) {
        app.prepare().await?;
    }
    let invalid = || {
        let advice = "Only the Functions host calls this route.";
        Error::from(Failure::new("InvalidInvocation", "It lacks the function's input.", advice))
    };
    let message = || Message::read(invocation).ok_or_else(invalid);
    match function.trigger {
        Trigger::Http(_) => {}
        Trigger::Page(run) => {
            let visit = Visit::read(invocation).ok_or_else(invalid)?;
            return Ok(json!({"response": run(app, visit).await}));
        }
        Trigger::Timer(run) => run(app).await?,
        Trigger::Queue(run) => run(app, message()?).await?,
        Trigger::Phase(phase, run) => run_ticket(app, phase, run, &message()?).await,
    }
    Ok(json!({}))
}

/// A ticket is never worth delivering again: the broker would do so at once, without backoff,
/// and the timer sends a fresh one anyway.
async fn run_ticket(app: &App, phase: Phase, run: PhaseCall, message: &Message) {
    let Ok(ticket) = serde_json::from_slice::<Ticket>(&message.body) else {
        return tracing::warn!(id = message.id, "dropped a message that is no ticket");
    };
    if let Err(error) = app.engine.run(phase, &ticket, &PhaseWork { app, run }).await {
        tracing::error!(cluster = ticket.cluster, %error, "the record could not be read or written");
    }
}

struct PhaseWork<'a> {
    app: &'a App,
    run: PhaseCall,
}

#[async_trait]
impl Work for PhaseWork<'_> {
    async fn run(&self, turn: &mut Turn) -> Result<Outcome, Error> {
        let mut job = Job::start(self.app, turn);
        let lapsed = job.blueprint().lapsed_before(&job.turn.step);
        let result = if lapsed.is_empty() || job.scratch.has_renewed {
            (self.run)(&mut job).await
        } else {
            job.scratch.has_renewed = true;
            Ok(Outcome::Expand(lapsed))
        };
        let mut result = registration::recover(&job, result).await;
        if let Ok(Outcome::CheckAgain { after, .. }) = &mut result {
            *after = job.next_look(*after);
        }
        job.finish(&result);
        result
    }

    fn has_room_for(&self, record: &Record) -> bool {
        let subscription = record.desired.subscription.as_deref().unwrap_or_default();
        self.app.arm.has_room(subscription, record.is_destroy_requested())
    }

    fn repairs(&self, late: &Turn, record: &mut Record) -> Vec<Step> {
        late_writes::repairs(self.app, late, record)
    }
}

//! The transport of every instance of the app. It lets one call through at a time, so that the
//! scheduler decides how workers interleave, and it is where calls go wrong.

use std::fmt::{self, Write};
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, Request, Response};
use time::OffsetDateTime;
use touchpaper::simulated::{InMemory, SteppedClock};
use touchpaper_azure::{Clock, Transport, TransportError};
use touchpaper_engine::{Record, Ticket};

use crate::faults::{Call, Fault, Plan, Refusal};
use crate::ledger::Ledger;
use crate::secrecy::Secrecy;
use crate::subjects::NAMES;

const LOGIN: &str = "login.microsoftonline.com";

pub struct Wire {
    memory: InMemory,
    clock: Arc<SteppedClock>,
    secrecy: Secrecy,
    state: Mutex<State>,
}

pub struct State {
    pub plan: Box<dyn Plan>,
    /// One for each of the names.
    pub ledgers: [Ledger; NAMES.len()],
    /// A line for every call, fault and request.
    pub trace: Vec<String>,
    /// The worker that is being polled.
    pub actor: Actor,
    pub may_call: bool,
    /// The worker waits for leave to make a call.
    pub parked: bool,
    /// A fault that only the scheduler can carry out.
    pub fate: Option<Fault>,
    pub faults: usize,
    /// When the last fault so far ends.
    pub calm_at: OffsetDateTime,
    storm: Option<(Refusal, OffsetDateTime)>,
}

#[derive(Default)]
pub struct Actor {
    pub number: usize,
    pub place: String,
    pub ticket: Option<Ticket>,
    pub history: String,
    /// A call that is on its way, and arrives whether or not its worker still waits for it.
    pub stalled: Option<Request<Bytes>>,
    pub late_reply: Option<Result<Response<Bytes>, TransportError>>,
}

impl State {
    pub fn note(&mut self, now: OffsetDateTime, line: fmt::Arguments) {
        let (hour, minute, second) = now.to_hms();
        self.trace.push(format!("{:02} {hour:02}:{minute:02}:{second:02} {line}", now.day()));
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.ledgers.iter().filter_map(|ledger| ledger.record.as_ref())
    }

    pub fn disturb(&mut self, until: OffsetDateTime) {
        self.faults += 1;
        self.calm_at = self.calm_at.max(until);
    }

    fn decide(&mut self, request: &Request<Bytes>, now: OffsetDateTime) -> Option<Fault> {
        let history = format!("{}{}", self.actor.history, outline(request));
        let is_write = !request.method().is_safe();
        let changes_azure =
            is_write && !InMemory::is_for_host(request) && request.uri().host() != Some(LOGIN);
        let call = Call { place: &self.actor.place, history: &history, is_write, changes_azure };
        let fault = self.plan.fault(&call)?;
        let span = match fault {
            Fault::Stall(span) | Fault::Storm(_, span) | Fault::Outage(span) => span,
            _ => Duration::ZERO,
        };
        self.disturb(now + span);
        if let Fault::Storm(refusal, _) = fault {
            self.storm = Some((refusal, now + span));
        }
        let (number, method, path) = (self.actor.number, request.method(), request.uri().path());
        self.note(now, format_args!("#{number} FAULT {fault:?} at {method} {path}"));
        Some(fault)
    }
}

impl Wire {
    pub fn new(
        memory: InMemory,
        clock: Arc<SteppedClock>,
        secrecy: Secrecy,
        plan: Box<dyn Plan>,
    ) -> Self {
        let state = State {
            plan,
            ledgers: Default::default(),
            trace: Vec::new(),
            actor: Actor::default(),
            may_call: false,
            parked: false,
            fate: None,
            faults: 0,
            calm_at: clock.now(),
            storm: None,
        };
        Self { memory, clock, secrecy, state: Mutex::new(state) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn wait_for_leave(&self) {
        poll_fn(|context| {
            let mut state = self.state();
            if std::mem::take(&mut state.may_call) {
                return Poll::Ready(());
            }
            state.parked = true;
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Returns only if the scheduler lets the worker go on.
    async fn suffer(&self, fault: Fault) {
        self.state().fate = Some(fault);
        self.wait_for_leave().await;
    }

    pub async fn deliver_what_stalled(&self) {
        let stalled = self.state().actor.stalled.take();
        if let Some(request) = stalled {
            let reply = self.deliver(request).await;
            self.state().actor.late_reply = Some(reply);
        }
    }

    async fn deliver(&self, request: Request<Bytes>) -> Result<Response<Bytes>, TransportError> {
        let now = self.clock.now();
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let (path, body, outline) = (path_of(&request), request.body().clone(), outline(&request));
        let is_for_host = InMemory::is_for_host(&request);
        self.secrecy.watch(&request, is_for_host && !path.contains("/secrets/"));

        let storm =
            self.state().storm.filter(|(_, end)| now < *end && uri.host().is_some_and(is_arm));
        let reply = match storm {
            Some((refusal, _)) => Ok(refusal.reply()),
            None => self.memory.send(request).await,
        };

        if let (Ok(reply), true) = (&reply, path.ends_with("/listKeys"))
            && let Ok(listed) = serde_json::from_slice::<serde_json::Value>(reply.body())
            && let Some(key) = listed["keys"][0]["value"].as_str()
        {
            self.secrecy.add("a storage account's key", key);
        }
        let status = reply.as_ref().map_or(0, |reply| reply.status().as_u16());
        let state = &mut *self.state();
        let (number, place) = (state.actor.number, state.actor.place.clone());
        let host = uri.host().filter(|_| !is_for_host).unwrap_or_default();
        state.note(now, format_args!("#{number} {place}: {method} {host}{path} {status}"));
        // Only a new instance signs in and makes the container, and its turn is the same for that.
        if host != LOGIN && !path.ends_with("/touchpaper") {
            write!(state.actor.history, "{outline} {status}, ").unwrap();
        }
        let named = NAMES.iter().position(|name| path.contains(name));
        if let Some(index) = named.filter(|_| (200..300).contains(&status)) {
            let (ledger, ticket) = (&mut state.ledgers[index], state.actor.ticket.as_ref());
            let is_record = is_for_host && path.contains("/clusters/");
            match method {
                Method::PUT if is_record => ledger.written(&body, ticket),
                Method::DELETE if is_record => ledger.deleted(ticket),
                _ => ledger.counts.deallocations += usize::from(path.ends_with("/deallocate")),
            }
        }
        reply
    }
}

#[async_trait]
impl Transport for Wire {
    async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, TransportError> {
        self.wait_for_leave().await;
        let lost = || Err(TransportError("connection reset".to_owned()));
        let fault = self.state().decide(&request, self.clock.now());
        match fault {
            Some(Fault::LoseRequest) => return lost(),
            Some(Fault::ErrorBefore) => return Ok(Refusal::Unavailable.reply()),
            Some(fault @ (Fault::CrashBefore | Fault::Outage(_))) => self.suffer(fault).await,
            Some(fault @ Fault::Stall(_)) => {
                self.state().actor.stalled = Some(request);
                self.suffer(fault).await;
                return self.state().actor.late_reply.take().unwrap();
            }
            _ => {}
        }
        let reply = self.deliver(request).await;
        match fault {
            Some(Fault::LoseReply) => return lost(),
            Some(Fault::ErrorAfter) => return Ok(Refusal::Unavailable.reply()),
            Some(fault @ Fault::CrashAfter) => self.suffer(fault).await,
            _ => {}
        }
        reply
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Wire").finish_non_exhaustive()
    }
}

fn is_arm(host: &str) -> bool {
    host.starts_with("management.")
}

fn path_of(request: &Request<Bytes>) -> String {
    request.uri().path().replace("%2F", "/")
}

/// A call without its names, which differ from run to run.
fn outline(request: &Request<Bytes>) -> String {
    let path = path_of(request);
    let segments: Vec<_> = path.split('/').skip(1).collect();
    let kind = match request.uri().host() {
        // Types and names alternate.
        Some(host) if is_arm(host) => segments.iter().step_by(2).next_back().copied(),
        Some(LOGIN) => Some("token"),
        _ if InMemory::is_for_host(request) => segments.get(2).or(segments.last()).copied(),
        // Of a cluster's API, the type of object, or what is done to one.
        _ if segments.first().is_some_and(|it| it.starts_with("api")) => {
            let kinds = ["eviction", "approval", "scale", "nodes"];
            kinds.into_iter().find(|kind| segments.contains(kind))
        }
        _ => None,
    };
    // A record's metadata tells an outcome that ends a step from one that waits.
    let next = request.headers().get("x-ms-meta-queue").and_then(|queue| queue.to_str().ok());
    format!("{} {} {}", request.method(), kind.unwrap_or("elsewhere"), next.unwrap_or_default())
}

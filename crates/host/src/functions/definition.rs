//! An app's functions, checked. What the embedded host cannot honour is refused, never ignored.

use std::collections::BTreeSet;

use cron::Schedule;
use serde::Deserialize;

use super::{App, app::HostJson, route::Route};
use crate::{Error, bus};

pub struct Definition {
    pub host: HostJson,
    pub http: Vec<HttpFunction>,
    pub queues: Vec<QueueFunction>,
    pub timers: Vec<TimerFunction>,
}

pub struct HttpFunction {
    pub name: String,
    /// The names of its trigger and its reply, if a second output keeps requests from passing through.
    pub envelope: Option<(String, String)>,
    pub route: Route,
    /// Empty allows every method.
    pub methods: Vec<String>,
    pub needs_key: bool,
}

pub struct QueueFunction {
    pub name: String,
    pub binding: String,
    /// In lower case.
    pub queue: String,
    pub binary: bool,
}

#[derive(Clone)]
pub struct TimerFunction {
    pub name: String,
    pub binding: String,
    pub schedule: Schedule,
}

#[derive(Deserialize)]
struct FunctionJson {
    bindings: Vec<Binding>,
}

#[derive(Deserialize)]
struct Binding {
    name: String,
    direction: String,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
enum Kind {
    Http {},
    /// An output that a function declares and may never set.
    Blob {
        #[serde(rename = "path")]
        _path: String,
        #[serde(rename = "connection")]
        _connection: String,
    },
    HttpTrigger {
        auth_level: Option<AuthLevel>,
        route: Option<String>,
        #[serde(default)]
        methods: Vec<String>,
    },
    ServiceBusTrigger {
        queue_name: String,
        connection: String,
        data_type: Option<DataType>,
    },
    TimerTrigger {
        schedule: String,
    },
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum AuthLevel {
    Anonymous,
    Function,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum DataType {
    Binary,
    String,
}

impl Definition {
    pub fn parse(app: &App) -> Result<Self, Error> {
        let mut definition =
            Self { host: app.host()?, http: Vec::new(), queues: Vec::new(), timers: Vec::new() };
        let mut names = BTreeSet::new();
        for (name, json) in &app.functions {
            let invalid = |problem| Error::App { file: format!("{name}/function.json"), problem };
            if !is_function_name(name) {
                return Err(invalid("its folder's name cannot be a function's".into()));
            }
            if !names.insert(name.to_lowercase()) {
                return Err(invalid("another function has the same name".into()));
            }
            definition.add(name, json).map_err(invalid)?;
        }
        // The host knows no precedence of routes, and tries the functions in the order of their names.
        definition.http.sort_by_key(|function| function.name.to_uppercase());
        Ok(definition)
    }

    pub fn has_queue(&self, name: &str) -> bool {
        self.queues
            .iter()
            .any(|function| function.queue.trim_end_matches(bus::DEAD_LETTERS) == name)
    }

    pub fn listener(&self, queue: &str) -> Option<&QueueFunction> {
        self.queues.iter().find(|function| function.queue == queue)
    }

    fn add(&mut self, name: &str, json: &str) -> Result<(), String> {
        let FunctionJson { bindings } = serde_json::from_str(json).map_err(|e| e.to_string())?;
        bindings.iter().try_for_each(check_binding)?;
        let (blobs, bindings): (Vec<_>, Vec<_>) =
            bindings.into_iter().partition(|binding| matches!(binding.kind, Kind::Blob { .. }));
        let (outputs, triggers): (Vec<_>, Vec<_>) =
            bindings.into_iter().partition(|binding| matches!(binding.kind, Kind::Http {}));
        let Ok([Binding { name: binding, kind, .. }]) = <[_; 1]>::try_from(triggers) else {
            return Err("a function needs exactly one trigger".into());
        };
        let name = name.to_owned();
        match (kind, &outputs[..], blobs.len()) {
            (Kind::HttpTrigger { auth_level, route, methods }, [reply], others) => {
                if !self.host.custom_handler.enable_proxying_http_request {
                    return Err("it needs enableProxyingHttpRequest in host.json".into());
                }
                let prefix = &self.host.extensions.http.route_prefix;
                let route = Route::parse(&format!("{prefix}/{}", route.as_ref().unwrap_or(&name)))?;
                let needs_key = auth_level != Some(AuthLevel::Anonymous);
                let envelope = (others > 0).then(|| (binding, reply.name.clone()));
                self.http.push(HttpFunction { name, envelope, route, methods, needs_key });
            }
            (Kind::ServiceBusTrigger { queue_name, connection, data_type }, [], 0) => {
                if connection != bus::CONNECTION {
                    return Err(format!("connection must be {:?}", bus::CONNECTION));
                }
                let binary = data_type == Some(DataType::Binary);
                let queue = self.free_queue(&queue_name)?;
                self.queues.push(QueueFunction { name, binding, queue, binary });
            }
            (Kind::TimerTrigger { schedule }, [], 0) => {
                let schedule = parse_schedule(&schedule)?;
                self.timers.push(TimerFunction { name, binding, schedule });
            }
            _ => return Err("an httpTrigger needs one http output, and other triggers none".into()),
        }
        Ok(())
    }

    fn free_queue(&self, name: &str) -> Result<String, String> {
        let queue = name.to_lowercase();
        let base = queue.strip_suffix(bus::DEAD_LETTERS).unwrap_or(&queue);
        let is_edge = |edge: char| edge.is_ascii_alphanumeric();
        if !(is_made_of(base, "._-", 260) && base.starts_with(is_edge) && base.ends_with(is_edge)) {
            Err(format!("{name:?} is not a queue's name"))
        } else if let Some(other) = self.listener(&queue) {
            Err(format!("{} already listens to {name:?}", other.name))
        } else {
            Ok(queue)
        }
    }
}

fn check_binding(Binding { name, direction, kind }: &Binding) -> Result<(), String> {
    let expected = if matches!(kind, Kind::Http {} | Kind::Blob { .. }) { "out" } else { "in" };
    let is_return = name == "$return" && expected == "out";
    if direction != expected {
        Err(format!("the direction of {name:?} must be {expected:?}"))
    } else if is_return || (starts_with_letter(name) && is_made_of(name, "", 128)) {
        Ok(())
    } else {
        Err(format!("{name:?} is not a binding's name"))
    }
}

fn parse_schedule(text: &str) -> Result<Schedule, String> {
    let Ok([.., weekdays]) = <[_; 6]>::try_from(text.split_whitespace().collect::<Vec<_>>()) else {
        return Err("a schedule has six fields, seconds first".into());
    };
    // Azure counts days from 0, and the library from 1.
    if weekdays.contains(|digit: char| digit.is_ascii_digit()) {
        return Err("write a schedule's days of the week as names, such as Mon-Fri".into());
    }
    text.parse().map_err(|cause| format!("bad schedule: {cause}"))
}

fn is_function_name(name: &str) -> bool {
    starts_with_letter(name) && is_made_of(name, "_-", 128) && !name.eq_ignore_ascii_case("host")
}

fn starts_with_letter(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
}

fn is_made_of(name: &str, punctuation: &str, limit: usize) -> bool {
    name.len() <= limit
        && name.chars().all(|next| next.is_ascii_alphanumeric() || punctuation.contains(next))
}

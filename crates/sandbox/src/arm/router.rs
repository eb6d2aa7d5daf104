//! The front door: who is calling, whether they may, and who answers.

use serde_json::Value;

use super::etags::Conditions;
use super::{
    Call, Fault, GROUPS, Route, access, catalog, groups, id, locks, operations, resources, stamp,
    subscriptions, throttle,
};
use crate::signin::{Audience, BadToken, Caller};
use crate::wire::{self, Request, Response, WithHeader};
use crate::world::World;

const LARGEST_BODY: usize = 4 * 1024 * 1024;

pub fn handle(world: &mut World, request: &Request) -> Response {
    let path = wire::path(request);
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    let path: String = segments.flat_map(|segment| ["/", segment]).collect();

    let mut response = match world.caller(request, Audience::Arm) {
        Ok(caller) => throttle::metered(world, &caller, request, &path, |world| {
            admit(world, request, &caller, &path).unwrap_or_else(|fault| fault.response())
        }),
        Err(bad) => unauthenticated(bad),
    };
    if request.method() == http::Method::HEAD {
        response.body_mut().clear();
    }
    // Not drawn at random, because a read must leave the saved world as it was.
    let call = format!("{} {} {path}", world.now, request.method());
    let id = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, call.as_bytes()).to_string();
    response.with("x-ms-request-id", &id).with("x-ms-correlation-request-id", &id)
}

fn unauthenticated(bad: BadToken) -> Response {
    let (code, message) = match bad {
        BadToken::Missing => (
            "AuthenticationFailed",
            "Authentication failed. The 'Authorization' header is missing.",
        ),
        BadToken::Invalid => ("InvalidAuthenticationToken", "The access token is invalid."),
        BadToken::Expired => (
            "ExpiredAuthenticationToken",
            "The access token expiry UTC time is earlier than current UTC time.",
        ),
        BadToken::WrongAudience => (
            "InvalidAuthenticationTokenAudience",
            "The access token has been obtained for wrong audience or resource.",
        ),
    };
    Fault::new(401, code, message)
        .response()
        .with("www-authenticate", "Bearer error=\"invalid_token\"")
}

fn admit(
    world: &mut World,
    request: &Request,
    caller: &Caller,
    path: &str,
) -> Result<Response, Fault> {
    if wire::query(request, "api-version").is_none() {
        let message =
            "The api-version query parameter (?api-version=) is required for all requests.";
        return Err(Fault::bad("MissingApiVersionParameter", message));
    }
    let call = Call { request, caller, path, names: Vec::new(), body: read_body(request)? };
    stamp::admit(world, &call)?;
    if path.eq_ignore_ascii_case("/subscriptions") {
        return Ok(subscriptions::list(world, &call));
    }
    if !id::within(path, "/providers") {
        subscriptions::require(world, call.subscription())?;
    }
    let lower = id::key(path);
    let segments: Vec<&str> = lower.split('/').skip(3).collect();
    match (request.method().as_str(), segments.as_slice()) {
        _ if call.subscription().is_empty() => provider(world, call),
        (
            "GET",
            ["operationresults", name] | ["providers", _, "locations", _, "operationresults", name],
        ) => operations::result(world, &call, name),
        ("GET", ["providers", _, "locations", _, "operations", name]) => {
            operations::status(world, name)
        }
        ("GET", []) => subscriptions::get(world, &call),
        ("GET", ["locations"]) => subscriptions::locations(world, &call),
        ("GET", ["providers"]) => Ok(subscriptions::providers(world, &call)),
        ("GET", ["providers", namespace]) => subscriptions::provider(world, &call, namespace),
        ("POST", ["providers", namespace, "register"]) => {
            subscriptions::register(world, &call, namespace)
        }
        ("GET", ["resourcegroups"]) => groups::list(world, &call),
        ("GET", ["resources"] | ["resourcegroups", _, "resources"]) => {
            groups::resources(world, &call)
        }
        (_, ["resourcegroups", _]) => resource(world, &call, GROUPS),
        ("GET", ["resourcegroups", _, "deployments", ..]) => {
            let group = id::group_id(path);
            let path = format!("{group}/providers/Microsoft.Resources{}", &path[group.len()..]);
            provider(world, Call { path: &path, ..call })
        }
        _ => provider(world, call),
    }
}

fn read_body(request: &Request) -> Result<Value, Fault> {
    if request.body().is_empty() {
        return Ok(Value::Null);
    }
    if request.body().len() > LARGEST_BODY {
        let message = "The request content size exceeds the maximum size of 4 MB.";
        return Err(Fault::new(413, "RequestContentTooLarge", message));
    }
    let media_type = wire::header(request, "content-type").unwrap_or("<null>");
    if !media_type.starts_with("application/json") {
        let message = format!(
            "The content media type '{media_type}' is not supported. Only 'application/json' is supported."
        );
        return Err(Fault::new(415, "UnsupportedMediaType", message));
    }
    serde_json::from_slice(request.body()).map_err(Fault::content)
}

fn provider(world: &mut World, mut call: Call) -> Result<Response, Fault> {
    let (rest, method) = (id::split(call.path).1, call.request.method().as_str());
    let kind = id::kind(call.path);
    let version = call.query("api-version");
    if call.caller.stamp.is_some() {
        stamp::types::check(world, &kind, &version)?;
    }
    let own = stamp::ROUTES.iter().filter(|_| call.caller.stamp.is_some());
    let found =
        own.chain(catalog::routes()).find_map(|route| Some((route, names(route, method, rest)?)));
    let Some((route, names)) = found else {
        return resource(world, &call, &kind);
    };
    catalog::check_version(world, call.caller, (&kind, route.versions), &version)?;
    access::require_for_route(world, &call, route)?;
    if !id::group(call.path).is_empty() {
        world.cloud.require(id::group_id(call.path))?;
    }
    if method != "GET" {
        locks::allow_write(world, call.path)?;
    }
    call.names = names;
    (route.answer)(world, &call)
}

/// What each `*` stands for, if the route matches.
fn names<'a>(route: &Route, method: &str, path: &'a str) -> Option<Vec<&'a str>> {
    if route.method != method {
        return None;
    }
    let (mut names, mut segments) = (Vec::new(), path.split('/'));
    for wanted in route.path.split('/') {
        let segment = segments.next()?;
        if wanted == "*" {
            names.push(segment);
        } else if !wanted.eq_ignore_ascii_case(segment) {
            return None;
        }
    }
    segments.next().is_none().then_some(names)
}

fn resource(world: &mut World, call: &Call, kind: &str) -> Result<Response, Fault> {
    let kind = catalog::require(kind)?.kind;
    let version = call.query("api-version");
    catalog::check_version(world, call.caller, (kind.name, kind.versions), &version)?;
    if call.caller.stamp.is_some() {
        stamp::allow_method(call, kind)?;
    }
    let is_list = call.path.matches('/').count() % 2 == 1;
    let conditions = Conditions::of(call.request, kind);
    match (call.request.method().as_str(), is_list) {
        ("GET", true) => resources::list(world, call, kind),
        ("GET", false) => resources::get(world, call, kind),
        ("HEAD", false) => resources::get(world, call, kind).map(|_| wire::empty(204)),
        ("PUT", false) => resources::put(world, call, kind, conditions),
        ("PATCH", false) => resources::patch(world, call, kind, conditions),
        ("DELETE", false) => resources::delete(world, call, kind, conditions),
        (method, _) => {
            let message = format!(
                "The http method '{method}' is not supported for a resource of type '{}'.",
                kind.name
            );
            Err(Fault::new(405, "HttpMethodIsNotSupported", message))
        }
    }
}

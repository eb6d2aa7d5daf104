//! The URLs at which callers watch an operation, and what they answer.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{Operation, SUPERSEDED};
use crate::arm::{Call, Fault, Reply, Verb, catalog, id};
use crate::wire::{self, Response, WithHeader};
use crate::world::World;

/// Where to poll an operation.
pub struct Urls {
    status: String,
    result: String,
    seconds: &'static str,
}

impl Urls {
    pub fn of(world: &World, call: &Call, number: u64) -> Self {
        let resource =
            world.cloud.operations.all.get(&number).map_or("", |operation| &operation.resource);
        let base = format!("{}{}", wire::origin(call.request), id::subscription_id(resource));
        let end =
            format!("{}?api-version={}", Uuid::from_u128(number.into()), call.query("api-version"));
        let provider = format!(
            "{base}/providers/{}/locations/{}",
            id::namespace(resource),
            world.cloud.region(resource)
        );
        let status = format!("{provider}/operations/{end}");
        if id::group_id(resource) == resource {
            Self { status, result: format!("{base}/operationresults/{end}"), seconds: "15" }
        } else {
            Self { status, result: format!("{provider}/operationResults/{end}"), seconds: "10" }
        }
    }

    pub fn add_status(&self, response: Response) -> Response {
        response.with("azure-asyncoperation", &self.status).with("retry-after", self.seconds)
    }

    pub fn add_location(&self, response: Response) -> Response {
        response.with("location", &self.result).with("retry-after", self.seconds)
    }
}

fn find<'a>(world: &'a World, name: &str) -> Result<(u64, &'a Operation), Fault> {
    let number = Uuid::try_parse(name).ok().and_then(|name| u64::try_from(name.as_u128()).ok());
    let found = number.and_then(|number| Some((number, world.cloud.operations.all.get(&number)?)));
    found.ok_or_else(|| Fault::new(404, "NotFound", format!("Operation {name} was not found.")))
}

/// What an `Azure-AsyncOperation` URL answers.
pub fn status(world: &World, name: &str) -> Result<Response, Fault> {
    let (_, operation) = find(world, name)?;
    let mut body = json!({"name": name, "startTime": wire::timestamp(operation.job.started), "status": "Succeeded"});
    match &operation.outcome {
        None => {
            body["status"] = json!("InProgress");
            let reply = catalog::rules(&id::kind(&operation.resource)).reply;
            return Ok(wire::json(if reply == Reply::Accepted { 202 } else { 200 }, &body)
                .with("retry-after", "10"));
        }
        Some(Ok(Value::Null)) => {}
        Some(Ok(output)) => body["properties"] = json!({"output": output}),
        Some(Err(fault)) => {
            body["status"] = json!(if fault.code == SUPERSEDED { "Canceled" } else { "Failed" });
            body["error"] = fault.json();
        }
    }
    Ok(wire::json(200, &body))
}

/// What a `Location` URL answers.
pub fn result(world: &World, call: &Call, name: &str) -> Result<Response, Fault> {
    let (number, operation) = find(world, name)?;
    match (&operation.outcome, &operation.job.verb) {
        (None, _) => Ok(Urls::of(world, call, number).add_location(wire::empty(202))),
        (Some(Err(fault)), _) => Err(fault.clone()),
        (Some(Ok(_)), Verb::Create | Verb::Update) => {
            Ok(wire::json(200, &world.view(world.cloud.require(&operation.resource)?)))
        }
        (Some(Ok(Value::Null)), _) => Ok(wire::empty(200)),
        (Some(Ok(output)), _) => Ok(wire::json(200, output)),
    }
}

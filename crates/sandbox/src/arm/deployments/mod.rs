//! Template deployments in a resource group, and their history.

pub(super) mod evaluate;
pub(super) mod expression;
mod preflight;
mod run;
mod template;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use time::OffsetDateTime;

use self::run::{Deployment, End};
use self::template::Template;
use super::{Call, Fault, Route, groups, id, page, subscriptions, tags};
use crate::table::{Set, Table, Tables};
use crate::wire::{self, Json, Response, WithHeader};
use crate::world::World;

const DEPLOYMENTS: &str = "Microsoft.Resources/deployments";
const LONGEST_HISTORY: usize = 800;
/// How long a deployment stays `Accepted`.
const QUEUED: Duration = Duration::from_secs(1);

const fn route(
    method: &'static str,
    path: &'static str,
    answer: fn(&mut World, &Call) -> Result<Response, Fault>,
) -> Route {
    Route { method, path, versions: groups::VERSIONS, answer }
}

pub const ROUTES: &[Route] = &[
    route("GET", DEPLOYMENTS, list),
    route("PUT", "Microsoft.Resources/deployments/*", put),
    route("GET", "Microsoft.Resources/deployments/*", get),
    route("HEAD", "Microsoft.Resources/deployments/*", |world, call| {
        find(world, call).map(|_| wire::empty(204))
    }),
    route("DELETE", "Microsoft.Resources/deployments/*", delete),
    route("POST", "Microsoft.Resources/deployments/*/validate", validate),
    route("POST", "Microsoft.Resources/deployments/*/cancel", cancel),
    route("POST", "Microsoft.Resources/deployments/*/exportTemplate", |world, call| {
        Ok(wire::json(200, &json!({"template": find(world, call)?.template.source})))
    }),
    route("GET", "Microsoft.Resources/deployments/*/operations", |world, call| {
        Ok(page(call.request, find(world, call)?.operations()))
    }),
    route("GET", "Microsoft.Resources/deployments/*/operationStatuses/*", status),
];

#[derive(Default, Serialize, Deserialize)]
pub struct Deployments {
    by_key: Table<String, Deployment>,
    /// When each has something to do.
    queue: Set<(OffsetDateTime, String)>,
    /// The operations that each waits for.
    watchers: Set<(u64, String)>,
    runs: u64,
}

impl Deployments {
    pub(super) fn tables(&mut self) -> Tables<'_> {
        vec![
            ("deployments", &mut self.by_key),
            ("due deployments", &mut self.queue),
            ("watching deployments", &mut self.watchers),
        ]
    }

    pub fn next_event(&self, now: OffsetDateTime) -> Option<OffsetDateTime> {
        self.queue.iter().map(|(due, _)| *due).find(|due| *due > now)
    }

    pub fn forget(&mut self, group: &str) {
        self.by_key.remove_where(keys_below(group), |_, _| true);
    }
}

fn keys_below(scope: &str) -> std::ops::Range<String> {
    format!("{}/", id::key(scope))..format!("{}0", id::key(scope))
}

impl World {
    /// All that a reader of the groups could learn from their deployments, templates included.
    pub fn deployment_history(&self) -> Vec<Value> {
        let describe = |deployment: &Deployment| {
            let mut view = deployment.view();
            view["template"] = deployment.template.source.clone();
            view["operations"] = deployment.operations().into();
            view
        };
        self.cloud.deployments.by_key.values().map(describe).collect()
    }
}

pub fn operation_ended(world: &mut World, number: u64) {
    let Deployments { watchers, queue, .. } = &mut world.cloud.deployments;
    for (_, key) in watchers.take_range((number, String::new())..(number + 1, String::new())) {
        queue.insert((world.now, key));
    }
}

/// Deleting a group stops its deployments.
pub fn cancel_all(world: &mut World, scope: &str) {
    for (_, deployment) in world.cloud.deployments.by_key.range_mut(keys_below(scope)) {
        if deployment.end.is_none() {
            deployment.finish(End::Canceled, world.now);
        }
    }
}

/// Tells whether any deployment moved.
pub fn advance(world: &mut World) -> bool {
    let mut moved = false;
    while let Some((_, key)) = world.cloud.deployments.queue.pop_first_if(|it| it.0 <= world.now) {
        let Some(mut deployment) = world.cloud.deployments.by_key.remove(&key) else { continue };
        if deployment.end.is_none() {
            deployment.proceed(world);
            moved = true;
        }
        world.cloud.deployments.by_key.insert(key, deployment);
    }
    moved
}

fn key(call: &Call) -> String {
    id::key(&format!("{}/providers/{DEPLOYMENTS}/{}", id::split(call.path).0, name(call)))
}

fn name<'a>(call: &Call<'a>) -> &'a str {
    call.names.first().copied().unwrap_or_default()
}

fn find<'a>(world: &'a World, call: &Call) -> Result<&'a Deployment, Fault> {
    let absent = || {
        Fault::new(
            404,
            "DeploymentNotFound",
            format!("Deployment '{}' could not be found.", name(call)),
        )
    };
    world.cloud.deployments.by_key.get(&key(call)).ok_or_else(absent)
}

fn prepare(world: &World, call: &Call) -> Result<Deployment, Fault> {
    let (scope, name, request) = (id::split(call.path).0, name(call), &call.body["properties"]);
    if id::group_id(scope) != scope {
        return Err(Fault::not_simulated("deployments outside a resource group"));
    }
    if name.len() > 64
        || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.-()".contains(letter))
    {
        let message = format!(
            "The provided deployment name '{name}' is invalid. It can have up to 64 letters, digits, '-', '.', '(', ')' or '_'."
        );
        return Err(Fault::bad("InvalidDeployment", message));
    }
    if call.body.has("/location") {
        return Err(Fault::bad(
            "InvalidDeployment",
            format!("The 'location' property is not allowed for '{name}' at resource group scope."),
        ));
    }
    match id::key(request.text("/mode")).as_str() {
        "incremental" => {}
        "complete" => return Err(Fault::not_simulated("the mode Complete")),
        _ => {
            return Err(Fault::content(
                "Required property 'mode' not found in JSON. Path 'properties'",
            ));
        }
    }
    tags::check(DEPLOYMENTS, &call.body["tags"])?;
    groups::require_open(world, scope)?;
    let group = &world.cloud.require(scope)?.id;
    let template = Template::read(world, call.caller, group, request)?;
    preflight::check(world, name, &template)?;
    Ok(Deployment {
        id: format!("{group}/providers/{DEPLOYMENTS}/{name}"),
        run: world.cloud.deployments.runs + 1,
        tags: call.body["tags"].clone(),
        shown_parameters: template.shown_parameters()?,
        started: world.now,
        changed: world.now,
        steps: vec![None; template.resources.len()],
        template,
        end: None,
    })
}

fn validate(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let deployment = prepare(world, call)?;
    let mut view = deployment.view();
    view["properties"]["provisioningState"] = json!("Succeeded");
    view["properties"]["validatedResources"] =
        deployment.template.resources.iter().map(|resource| json!({"id": resource.id})).collect();
    Ok(wire::json(200, &view))
}

fn refuse_while_active(world: &World, call: &Call) -> Result<(), Fault> {
    find(world, call).ok().filter(|old| old.end.is_none()).map_or(Ok(()), |old| {
        let message = format!(
            "Unable to edit or replace deployment '{}': previous deployment from '{}' is still active (expiration time is '{}'). Please see https://aka.ms/arm-deploy for usage details.",
            name(call),
            wire::timestamp(old.started),
            wire::timestamp(old.started + time::Duration::WEEK)
        );
        Err(Fault::conflict("DeploymentActive", message))
    })
}

fn put(world: &mut World, call: &Call) -> Result<Response, Fault> {
    refuse_while_active(world, call)?;
    let (deployment, key) = (prepare(world, call)?, key(call));
    let history = &world.cloud.deployments.by_key;
    let is_new = !history.contains_key(&key);
    if is_new && history.range(keys_below(&deployment.template.group)).count() >= LONGEST_HISTORY {
        let message = format!(
            "Creating the deployment '{}' would exceed the quota of '{LONGEST_HISTORY}'.",
            name(call)
        );
        return Err(Fault::conflict("DeploymentQuotaExceeded", message));
    }
    for resource in &deployment.template.resources {
        subscriptions::register_if_allowed(world, call.caller, &resource.id);
    }
    let status_url = format!(
        "{}{}/operationStatuses/{:020}?api-version={}",
        wire::origin(call.request),
        call.request.uri().path(),
        deployment.run,
        call.query("api-version")
    );
    let response = wire::json(if is_new { 201 } else { 200 }, &deployment.view())
        .with("azure-asyncoperation", status_url);
    let deployments = &mut world.cloud.deployments;
    deployments.runs += 1;
    deployments.queue.insert((world.now + QUEUED, key.clone()));
    deployments.by_key.insert(key, deployment);
    Ok(response)
}

fn get(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let deployment = find(world, call)?;
    let response = wire::json(200, &deployment.view());
    Ok(if deployment.end.is_none() { response.with("retry-after", "5") } else { response })
}

fn status(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let deployment = find(world, call)?;
    let mut body = json!({"status": deployment.state()});
    if let Some(End::Failed(fault)) = &deployment.end {
        body["error"] = fault.json();
    }
    Ok(wire::json(200, &body))
}

fn list(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let filter = call.query("$filter");
    let wanted = filter.strip_prefix("provisioningState eq ").map(|state| state.trim_matches('\''));
    let history = world
        .cloud
        .deployments
        .by_key
        .range(keys_below(&format!("{}/providers", id::split(call.path).0)));
    let found = history
        .map(|(_, found)| found)
        .filter(|found| wanted.is_none_or(|state| found.state() == state));
    Ok(page(call.request, found.map(Deployment::view).collect()))
}

/// Resources that are being made go on being made.
fn cancel(world: &mut World, call: &Call) -> Result<Response, Fault> {
    let state = find(world, call)?.state();
    let running =
        world.cloud.deployments.by_key.get_mut(&key(call)).filter(|found| found.end.is_none());
    let message = || {
        format!(
            "The deployment '{}' cannot be cancelled because it has provisioning state '{state}'.",
            name(call)
        )
    };
    running
        .ok_or_else(|| Fault::conflict("DeploymentCannotBeCancelled", message()))?
        .finish(End::Canceled, world.now);
    Ok(wire::empty(204))
}

fn delete(world: &mut World, call: &Call) -> Result<Response, Fault> {
    refuse_while_active(world, call)?;
    world.cloud.deployments.by_key.remove(&key(call));
    Ok(wire::empty(204))
}

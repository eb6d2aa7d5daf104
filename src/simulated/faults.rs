//! Arranges a fault that a user asks for. The sandbox knows machines by their ids, so this finds
//! the ones that a cluster's name and a pool's stand for.

use std::collections::BTreeSet;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use touchpaper_blueprint::batches::Home;
use touchpaper_blueprint::{Blueprint, Inputs};
use touchpaper_cluster::Failure;
use touchpaper_engine::{Record, State};
use touchpaper_operations::App;
use touchpaper_sandbox::Sandbox;
use touchpaper_sandbox::arm::{Lasting, id};

use super::controls::RequestError;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FaultRequest {
    kind: Option<String>,
    name: Option<String>,
    pool: Option<String>,
    #[serde(default)]
    clear: bool,
}

#[derive(Serialize, Deserialize)]
pub struct FaultReply {
    /// The name of the machine that this request has broken.
    pub machine: Option<String>,
    /// The faults that now last until they are cleared.
    pub lasting: Vec<Lasting>,
}

pub(super) async fn arrange(
    app: &App,
    sandbox: &Sandbox,
    FaultRequest { kind, name, pool, clear }: FaultRequest,
) -> Result<FaultReply, RequestError> {
    let mut machine = None;
    match (clear, kind.as_deref(), name, pool.as_deref()) {
        (true, None, None, None) => sandbox.clear_faults(),
        (false, Some("quota"), None, None) => sandbox.begin_fault(Lasting::Quota),
        (false, Some("policy"), None, None) => sandbox.begin_fault(Lasting::Policy),
        (false, Some("zone"), None, None) => sandbox.begin_fault(Lasting::Zone),
        (false, Some("node"), Some(name), pool @ Some(_))
        | (false, Some("member"), Some(name), pool @ None) => {
            machine = Some(break_one(sandbox, &find(app, &name).await?, pool)?);
        }
        _ => {
            let advice = "Give `node` with a name and a pool, `member` with a name, `quota`, \
                          `policy` or `zone`. Or give `clear` alone.";
            return Err(Failure::invalid("kind", "is no fault with these fields", advice).into());
        }
    }
    Ok(FaultReply { machine, lasting: sandbox.lasting_faults() })
}

fn deny(status: StatusCode, code: &str, message: String, advice: &str) -> RequestError {
    RequestError(status, Failure::new(code, message, advice))
}

async fn find(app: &App, name: &str) -> Result<Record, RequestError> {
    touchpaper_cluster::check_name(name)?;
    let trouble = |error: touchpaper_engine::Error| {
        RequestError(StatusCode::SERVICE_UNAVAILABLE, error.failure())
    };
    app.prepare().await.map_err(trouble)?;
    let record = app.engine.store.find(name).await.map_err(trouble)?;
    record.filter(|record| record.state() != State::Destroyed).ok_or_else(|| {
        let (message, advice) =
            (format!("There is no cluster {name}."), "List the clusters to see their names.");
        deny(StatusCode::NOT_FOUND, "ClusterNotFound", message, advice)
    })
}

/// A machine of the pool or, without one, of the control plane.
fn break_one(
    sandbox: &Sandbox,
    record: &Record,
    pool: Option<&str>,
) -> Result<String, RequestError> {
    let cluster = &record.desired;
    let now = sandbox.read(|world| world.now);
    let inputs = Inputs { cluster, uid: &record.uid, applied: &record.applied, now };
    let blueprint = touchpaper_blueprint::of(inputs);
    let mut pools = BTreeSet::from_iter(cluster.counts().into_keys());
    pools.extend(record.applied.groups.iter().map(|group| group.pool.name.clone()));
    let pools = Vec::from_iter(pools);
    if pool.is_some_and(|pool| !pools.iter().any(|known| known == pool)) {
        let message = format!("The cluster {} has no such pool.", cluster.name);
        let advice = format!("Its pools are: {}.", pools.join(", "));
        return Err(deny(StatusCode::BAD_REQUEST, "PoolNotFound", message, &advice));
    }
    let footprint = blueprint.footprint();
    let subscription = cluster.subscription.as_deref().unwrap_or_default();
    let groups = footprint.own_groups.iter().chain(&footprint.borrowed_groups);
    let groups = groups.map(|name| format!("/subscriptions/{subscription}/resourceGroups/{name}"));
    let mut machines = groups.flat_map(|group| sandbox.working_machines(&group));
    let chosen = machines.rfind(|machine| match pool {
        Some(pool) => is_in_pool(&*blueprint, machine, pool),
        None => is_member(&footprint.control_plane, machine),
    });
    chosen.map(|machine| sandbox.break_machine(&machine)).ok_or_else(|| {
        let place = pool.map_or("control plane".to_owned(), |pool| format!("pool {pool}"));
        let message = format!("The {place} of {} has no working machine.", cluster.name);
        deny(StatusCode::CONFLICT, "NoWorkingMachine", message, "See `touchpaper status`.")
    })
}

fn is_member(control_plane: &[String], machine: &str) -> bool {
    // DC/OS recreates nothing, so its footprint names no control plane.
    control_plane.iter().any(|holder| id::within(machine, holder))
        || control_plane.is_empty() && is_numbered(machine, "master-")
}

fn is_in_pool(blueprint: &dyn Blueprint, machine: &str, pool: &str) -> bool {
    let homes = blueprint.homes(pool);
    // OpenShift makes its own workers, and ends their names in POOL-PLACE-RANDOM.
    homes.is_empty() && id::name(machine).rsplit('-').nth(2) == Some(pool)
        || homes.iter().any(|(_, home)| match home {
            Home::ScaleSet { id } => id::within(machine, id),
            Home::Singles { prefix, .. } => is_numbered(machine, prefix),
        })
}

fn is_numbered(machine: &str, prefix: &str) -> bool {
    id::name(machine).strip_prefix(prefix).is_some_and(|number| number.parse::<u32>().is_ok())
}

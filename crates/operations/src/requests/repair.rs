//! Replaces a machine, or each that is unhealthy.

use http::StatusCode;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use touchpaper_cluster::{Failure, Wait};
use touchpaper_engine::{Action, Decision, Kind, Record};
use touchpaper_plan::{Probe, Repair, Step};

use super::{Call, RequestResult, Verb, on_running_cluster};
use crate::app::App;

pub const VERB: Verb = Verb {
    name: "repair",
    summary: "Replaces a machine of a Kubernetes cluster, or each that is unhealthy",
    status: StatusCode::ACCEPTED,
    fields: Some(SchemaGenerator::subschema_for::<Replacement>),
    run: |call| Box::pin(repair(call)),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Replacement {
    /// The name of its node. Without one, each machine whose node is not Ready.
    node: Option<String>,
}

async fn repair(call: Call<'_>) -> RequestResult {
    let Replacement { node } = call.fields.read()?;
    let node = node.map(|name| name.trim().to_lowercase());
    call.act(Action::Decide(&|record| decide(call.app, record, node.as_deref()))).await
}

fn decide(app: &App, record: &Record, node: Option<&str>) -> Result<Option<Decision>, Failure> {
    app.blueprint_of(record).check_repair(node)?;
    let (scope, check) = match node {
        // Other nodes may be unhealthy too, and are not this repair's concern.
        Some(node) => (Repair::Node(node.to_owned()), Probe::Changed(Vec::new())),
        None if record.unfinished().is_some() => (Repair::Unhealthy, Probe::Changed(Vec::new())),
        None => (Repair::Unhealthy, Probe::Cluster),
    };
    let steps = vec![
        Step::new("diagnose", scope, Wait::Machines),
        Step::new("ready", check, Wait::Cluster),
    ];
    on_running_cluster(record, Kind::Repair, steps, "Repair requested.".to_owned())
}

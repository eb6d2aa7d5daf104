//! Failures and policies that a test plants.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fault, Kind, Place, catalog, id};
use crate::wire::Json;
use crate::world::World;

#[derive(Default, Serialize, Deserialize)]
pub struct Trouble {
    pub failures: Vec<Failure>,
    pub policies: Vec<Policy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Moment {
    /// The PUT is refused, and nothing is stored.
    WriteBegins,
    /// The PUT is accepted, and the resource ends in the state `Failed`.
    WriteEnds,
    DeleteBegins,
    DeleteEnds,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub kind: String,
    /// Only resources whose id contains this.
    pub id_contains: String,
    pub zone: Option<String>,
    pub moment: Moment,
    /// None for always.
    pub times: Option<u32>,
    pub fault: Fault,
}

impl Failure {
    /// Every write of this type ends in the fault. Narrow it through the fields.
    pub fn of(kind: &str, fault: Fault) -> Self {
        Self {
            kind: kind.to_owned(),
            id_contains: String::new(),
            zone: None,
            moment: Moment::WriteEnds,
            times: None,
            fault,
        }
    }
}

/// An Azure Policy assignment with the effect `deny`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    pub name: String,
    pub rule: Rule,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Rule {
    DenyKind(String),
    RequireTag(String),
}

/// Fails if a planted failure applies, and counts it.
pub fn strike(world: &mut World, id: &str, body: &Value, moment: Moment) -> Result<(), Fault> {
    let applies = |failure: &&mut Failure| {
        failure.moment == moment
            && failure.times != Some(0)
            && failure.kind.eq_ignore_ascii_case(&catalog::kind_of(id))
            && id::key(id).contains(&id::key(&failure.id_contains))
            && failure
                .zone
                .as_ref()
                .is_none_or(|zone| body.items("/zones").iter().any(|used| used == zone))
    };
    let Some(failure) = world.cloud.trouble.failures.iter_mut().find(applies) else {
        return Ok(());
    };
    failure.times = failure.times.map(|times| times - 1);
    Err(failure.fault.clone())
}

pub fn apply_policies(world: &World, kind: &Kind, id: &str, body: &Value) -> Result<(), Fault> {
    let denies = |policy: &&Policy| match &policy.rule {
        Rule::DenyKind(denied) => denied.eq_ignore_ascii_case(kind.name),
        Rule::RequireTag(name) => {
            matches!(kind.place, Place::Regional | Place::Global) && body["tags"][name].is_null()
        }
    };
    let Some(Policy { name, .. }) = world.cloud.trouble.policies.iter().find(denies) else {
        return Ok(());
    };
    let assignment = format!(
        "{}/providers/Microsoft.Authorization/policyAssignments/{name}",
        id::subscription_id(id)
    );
    let identifiers = serde_json::json!([{"policyAssignment": {"name": name, "id": assignment}, "policyDefinition": {"name": name}}]);
    let message = format!(
        "Resource '{}' was disallowed by policy. Policy identifiers: '{identifiers}'.",
        id::name(id)
    );
    Err(Fault::new(403, "RequestDisallowedByPolicy", message).target(id::name(id)))
}

//! Gives a cluster another owner: a user, a service principal or a group.

use http::StatusCode;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use touchpaper_cluster::Failure;
use touchpaper_engine::{Action, AppRole, Caller, Decision, Owner, Record, Request};

use super::{Call, RequestError, RequestResult, Verb};
use crate::limits;
use crate::messages::echo;

pub const VERB: Verb = Verb {
    name: "transfer",
    summary: "Gives the cluster another owner. To one whom the caller does not stand for, it is only offered",
    status: StatusCode::OK,
    fields: Some(SchemaGenerator::subschema_for::<Transfer>),
    run: |call| Box::pin(transfer(call)),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Transfer {
    /// An object id in Entra, or `me`.
    #[schemars(example = &"me")]
    owner: String,
    /// What to show in place of the id.
    owner_name: Option<String>,
}

/// The caller's own id keeps its name.
pub fn read_owner(text: &str, caller: &Caller) -> Result<Owner, Failure> {
    let is_caller =
        |own: &&Owner| ["me", &own.id].iter().any(|it| it.eq_ignore_ascii_case(text.trim()));
    if let Some(own) = caller.identity.as_ref().filter(is_caller) {
        return Ok(own.clone());
    }
    let id = touchpaper_cluster::parse_guid(text.trim()).map_err(|_| {
        let advice =
            "Give the object id of a user or a group in Entra. Who has signed in may write `me`.";
        Failure::invalid("owner", "It is not an object id.", advice)
    })?;
    Ok(Owner { id, name: None })
}

async fn transfer(call: Call<'_>) -> RequestResult {
    let Call { app, name, request, .. } = call;
    touchpaper_cluster::check_name(name)?;
    let (Transfer { owner, owner_name }, caller) = (call.fields.read()?, &request.caller);
    let owner = read_owner(&owner, caller)?;
    let seen =
        app.engine.store.read(name).await?.ok_or_else(|| RequestError::not_found(name))?.record;
    let owner = Owner { name: owner_name.as_deref().map(echo).or(owner.name), ..owner };
    if !is_accepted_offer(&seen, &owner, caller) {
        caller.may_control(&seen).map_err(|it| RequestError::Refused(StatusCode::FORBIDDEN, it))?;
    }
    if caller.stands_for(Some(&owner)) && seen.state().is_settled() {
        limits::refuse(limits::passed_by_transfer(app, &seen, Some(&owner)).await?)?;
    }
    // Whoever accepts an offer is not the owner yet, so `decide` checks the caller in place of the engine.
    let trusted = Caller { role: AppRole::Admin, ..caller.clone() };
    let request = &Request { caller: trusted, uid: Some(seen.uid.clone()), ..request.clone() };
    let decide = |record: &Record| {
        // The limits were checked only if the cluster was at rest.
        seen.check_idle().and_then(|()| decide(record, &owner, caller))
    };
    Call { request, ..call }.act(Action::Decide(&decide)).await
}

fn is_accepted_offer(record: &Record, owner: &Owner, caller: &Caller) -> bool {
    let is_offered =
        record.offered_to.as_ref().is_some_and(|it| it.id.eq_ignore_ascii_case(&owner.id));
    is_offered && caller.stands_for(Some(owner))
}

/// A cluster counts against its owner's limits, so nobody is given one without their word.
fn decide(record: &Record, owner: &Owner, caller: &Caller) -> Result<Option<Decision>, Failure> {
    if !is_accepted_offer(record, owner, caller) {
        caller.may_control(record)?;
    }
    record.check_idle()?;
    if record.pool.is_some() {
        let message = "A cluster from a pool stays with whoever has claimed it.";
        return Err(Failure::new(
            "NotSupported",
            message,
            "Its new owner can claim one of their own.",
        ));
    }
    let mut known = record.offered_to.iter().chain(&record.owner);
    let known =
        known.find(|it| it.id.eq_ignore_ascii_case(&owner.id)).and_then(|it| it.name.clone());
    let owner = Owner { id: owner.id.clone(), name: owner.name.clone().or(known) };
    let (event, owners) = match caller.stands_for(Some(&owner)) {
        true => (format!("The owner is now {}.", owner.label()), (Some(owner), None)),
        false => (format!("Offered to {}.", owner.label()), (record.owner.clone(), Some(owner))),
    };
    let is_new = (&owners.0, &owners.1) != (&record.owner, &record.offered_to);
    Ok(is_new.then(|| Decision { event, owners: Some(owners), ..Decision::default() }))
}

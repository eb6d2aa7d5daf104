//! Gives each failed instance of a scale set one more try.

use touchpaper_azure::{Api, Instance, InstanceView, Provisioning, ResourceId};
use touchpaper_cluster::Failure;
use touchpaper_engine::{Error, Level, Outcome};
use touchpaper_plan::{SetUpdate, Task};

use crate::diagnosis;
use crate::job::{Job, SOON};

/// The most failed instances that one turn examines. Each costs a read from ARM.
pub const MENDED_AT_ONCE: usize = 50;

/// `None` once no instance is failed or changing.
///
/// An instance is reimaged, which keeps its name and address. Only one that has no host is deleted,
/// and the caller's next write makes another.
pub async fn mend(job: &mut Job<'_>, set: &ResourceId) -> Result<Option<Outcome>, Error> {
    let arm = &job.app.arm;
    let waiting = Some(Outcome::wait(SOON, format!("the instances of {}", set.name())));
    let Some(found) = arm.scale_set(set).await? else { return Ok(None) };
    let mut instances = arm.instances(set).await?;
    if found.busy || instances.iter().any(|it| it.state == Provisioning::UnderWay) {
        return Ok(waiting);
    }
    instances.retain(|it| it.state == Provisioning::Failed);
    let (again, untried): (Vec<_>, Vec<_>) =
        instances.into_iter().partition(|it| job.scratch.mended.contains(&it.id.to_string()));
    if let Some(Instance { id, .. }) = again.first() {
        let failure = diagnosis::own_account(job, id).await?.at(id.to_string());
        let failed = Vec::from_iter(again.iter().map(|it| it.id.clone()));
        return Ok(Some(Outcome::Failed(diagnosis::explain(job, &failed, failure).await)));
    }
    let (mut booted, mut unallocated, mut blank) = (Vec::new(), Vec::new(), Vec::new());
    for instance in untried.into_iter().take(MENDED_AT_ONCE) {
        let view = arm.instance_view(&instance.id).await?;
        match view {
            Some(view) if has_booted(&view) => booted.push(instance),
            _ if may_run_pods(job, &instance) => return Ok(Some(needs_a_drain(&instance))),
            Some(view) if !has_host(&view) => unallocated.push(instance),
            _ => blank.push(instance),
        }
    }
    let (treated, how) = if !booted.is_empty() {
        arm.upgrade_instances(set, &booted).await?;
        (booted, "Running the failed extensions again on")
    } else if !unallocated.is_empty() {
        arm.delete_instances(set, &Vec::from_iter(unallocated.iter().map(|it| &it.id))).await?;
        (unallocated, "Azure found no host for some machines. Replacing")
    } else if !blank.is_empty() {
        arm.reimage_instances(set, &blank).await?;
        (blank, "Reimaging")
    } else {
        return Ok(None);
    };
    let names = Vec::from_iter(treated.iter().map(|it| it.id.name())).join(", ");
    job.tell(Level::Warning, format!("{how} these instances of {}: {names}.", set.name()));
    job.scratch.mended.extend(treated.iter().map(|it| it.id.to_string()));
    Ok(waiting)
}

/// Whether it is a Spot scale set, and each instance that has failed has been evicted since. Azure
/// documents no error for an eviction in the middle of a creation, so only their state can tell.
pub async fn were_evicted(job: &Job<'_>, set: &ResourceId) -> Result<bool, Error> {
    let is_set =
        set.kind().is_some_and(|kind| kind.to_lowercase().ends_with("/virtualmachinescalesets"));
    let found = if is_set { job.app.arm.get(set, Api::Compute).await? } else { None };
    if found.is_none_or(|it| it["properties"]["virtualMachineProfile"]["priority"] != "Spot") {
        return Ok(false);
    }
    let mut failed = job.app.arm.machines_of(set).await?;
    failed.retain(|it| it.state == Provisioning::Failed);
    Ok(failed.iter().all(|it| matches!(it.power.as_deref(), Some("deallocating" | "deallocated"))))
}

/// An instance that was there before a scale may be a worker, whatever Azure says of it.
fn may_run_pods(job: &Job<'_>, instance: &Instance) -> bool {
    let Task::UpdateSet(SetUpdate::Grow { existing, .. }) = job.task() else { return false };
    let known = existing.as_ref().zip(instance.id.name().parse().ok());
    known.is_none_or(|(existing, number)| existing.contains(&number))
}

fn needs_a_drain(Instance { id, .. }: &Instance) -> Outcome {
    let message = format!(
        "Instance {} has failed, and was not reimaged, because it may still run pods.",
        id.name()
    );
    let advice = "Run the same scale again, which drains and replaces it. In a pool that has joined \
        another control plane, drain it with kubectl, delete the instance, and retry.";
    Outcome::Failed(Failure::new("UnsafeToReimage", message, advice).at(id.to_string()))
}

fn has_host(view: &InstanceView) -> bool {
    view.power_state().is_some_and(|power| !["deallocated", "unknown"].contains(&power))
}

/// The boot script is the first extension, so once any has succeeded the machine may be a node.
pub fn has_booted(view: &InstanceView) -> bool {
    let mut statuses = view.extensions.values().flatten();
    statuses.any(|status| status.code.eq_ignore_ascii_case("ProvisioningState/succeeded"))
}

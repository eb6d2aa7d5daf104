//! Lists the machines of a group, and tells which of them can be asked anything.

use touchpaper_azure::{Api, Machine, Provisioning, ResourceId};
use touchpaper_blueprint::batches::{Home, Survey, Surveyed};
use touchpaper_cluster::Choice;
use touchpaper_engine::Error;
use touchpaper_plan::GroupId;

use crate::failed_instances;
use crate::job::Job;

/// Each with its number in the group, in order.
pub async fn machines(job: &Job<'_>, home: &Home) -> Result<Vec<(u32, Machine)>, Error> {
    let (all, prefix) = match home {
        Home::ScaleSet { id } => match job.app.arm.machines_of(&ResourceId::new(id)).await {
            Err(error) if error.is_absent() => return Ok(Vec::new()),
            listed => (listed?, ""),
        },
        Home::Singles { group, prefix, .. } => {
            (job.app.arm.machines(&job.group(group)).await?, prefix.as_str())
        }
    };
    let numbered = |it: Machine| Some((it.id.name().strip_prefix(prefix)?.parse().ok()?, it));
    let mut found = Vec::from_iter(all.into_iter().filter_map(numbered));
    found.sort_by_key(|(number, _)| *number);
    Ok(found)
}

/// The machines of a Kubernetes control plane, in order, with their power and their agents' state.
pub async fn members(job: &Job<'_>) -> Result<Vec<Machine>, Error> {
    let mut members = Vec::new();
    let homes = job.blueprint().homes(Choice::CONTROL_PLANE);
    for (_, home) in homes {
        for (_, mut machine) in machines(job, &home).await? {
            read_power(job, &home, &mut machine).await?;
            members.push(machine);
        }
    }
    Ok(members)
}

/// Whether it can run a script.
pub fn answers(machine: &Machine) -> bool {
    machine.power.as_deref() == Some("running") && !machine.is_silent
}

/// Only a scale set's list has it already.
async fn read_power(job: &Job<'_>, home: &Home, machine: &mut Machine) -> Result<(), Error> {
    if matches!(home, Home::Singles { .. })
        && let Some(view) = job.app.arm.instance_view(&machine.id).await?
    {
        (machine.power, machine.is_silent) =
            (view.power_state().map(str::to_owned), view.is_silent);
    }
    Ok(())
}

/// The inner error names something that is still changing. A single machine's power costs a read, so
/// it is known only for those that `needs_power` picks by their nodes' names.
pub async fn survey(
    job: &Job<'_>,
    (group, home): &(GroupId, Home),
    needs_power: impl Fn(&str) -> bool,
) -> Result<Result<Survey, String>, Error> {
    let (Home::ScaleSet { id } | Home::Singles { availability_set_id: id, .. }) = home;
    let (arm, id) = (&job.app.arm, ResourceId::new(id));
    let set = arm.get(&id, Api::Compute).await?;
    // A member also counts as changing while it is given a script that it may never answer.
    let is_member = group.pool == Choice::CONTROL_PLANE;
    if set.as_ref().is_some_and(|set| Provisioning::of(set) == Provisioning::UnderWay) {
        return Ok(Err(id.name().to_owned()));
    }
    let (mut found, mut reads) = (Vec::new(), 0..failed_instances::MENDED_AT_ONCE);
    for (number, mut machine) in machines(job, home).await? {
        let node = machine.host_name.to_lowercase();
        if is_member || needs_power(&node) {
            read_power(job, home, &mut machine).await?;
        }
        if machine.state == Provisioning::UnderWay && !(is_member && machine.is_silent) {
            return Ok(Err(machine.host_name));
        }
        let failed = machine.state == Provisioning::Failed;
        let broken = failed
            && reads.next().is_some()
            && !arm
                .instance_view(&machine.id)
                .await?
                .is_some_and(|it| failed_instances::has_booted(&it));
        let is_off = machine.power.is_some_and(|power| !["running", "starting"].contains(&&*power));
        found.push(Surveyed { node, number, failed, broken, is_off, is_silent: machine.is_silent });
    }
    Ok(Ok(Survey { group: group.clone(), has_set: set.is_some(), machines: found }))
}

//! Gives the cluster's resources the tags of its file. A tag that no file of the cluster's has named
//! is left alone.

use std::collections::BTreeMap;

use touchpaper_azure::{ResourceId, TagChange};
use touchpaper_blueprint::OWNER_KEY;
use touchpaper_blueprint::infrastructure::dns_tags;
use touchpaper_engine::{Error, Outcome};
use touchpaper_operations::destroy::{self, has, is_marked, may_be_a_copy};
use touchpaper_operations::failed_instances::has_booted;
use touchpaper_operations::job::{Job, SOON};

/// Each takes up to three reads and two writes, and as many for each of its children.
const RESOURCES_PER_LOOK: usize = 20;
/// The children that have tags of their own, by the end of their parent's type. A listing may omit
/// them, so they are tagged with their parent.
const CHILDREN: [(&str, &str); 3] = [
    ("/virtualmachines", "extensions"),
    ("/virtualmachines", "runCommands"),
    ("/privatednszones", "virtualNetworkLinks"),
];

/// Goes through the resources once, in the order of their ids.
pub async fn run(job: &mut Job<'_>) -> Result<Outcome, Error> {
    let all = resources(job).await?;
    let left = Vec::from_iter(all.iter().filter(|(key, _)| **key > job.scratch.tagged_until));
    let mut awaited = None;
    job.turn.has_written = true;
    for (key, id) in left.iter().take(RESOURCES_PER_LOOK) {
        if !retag(job, id).await? {
            awaited.get_or_insert(id.name());
        } else if awaited.is_none() {
            job.scratch.tagged_until.clone_from(key);
        }
    }
    Ok(match awaited.or(left.get(RESOURCES_PER_LOOK).map(|(_, id)| id.name())) {
        Some(name) => Outcome::wait(SOON, format!("the tags of {name}")),
        None => Outcome::Done,
    })
}

/// Our groups, and whatever is the cluster's in any group, by lower-case id.
async fn resources(job: &Job<'_>) -> Result<BTreeMap<String, ResourceId>, Error> {
    let (footprint, mut ids) = (destroy::footprint(job.app, &job.turn.record), Vec::new());
    for name in footprint.groups() {
        let Some(group) = job.app.arm.group(&job.group(name)).await? else { continue };
        let listed = destroy::contents(job.app, &group.id).await?.into_iter();
        let (is_ours, blueprint) = (has(&group.tags, OWNER_KEY, job.uid()), job.blueprint());
        let own = listed.filter(|it| {
            (is_marked(&it.tags, &footprint, job.uid()) && !may_be_a_copy(it))
                || (is_ours && blueprint.has_made(it.id.name(), &it.tags))
        });
        ids.extend(own.map(|resource| resource.id));
        ids.extend(is_ours.then_some(group.id));
    }
    ids.retain(|id| {
        let kind = id.kind().unwrap_or_default().to_lowercase();
        !CHILDREN
            .iter()
            .any(|(parent, own)| kind.ends_with(&format!("{parent}/{own}").to_lowercase()))
    });
    Ok(ids.into_iter().map(|id| (id.to_string().to_lowercase(), id)).collect())
}

/// Any write can clear a machine's failed state, by which a later step knows to replace it.
async fn is_broken(job: &Job<'_>, machine: &ResourceId) -> Result<bool, Error> {
    let Some(view) = job.app.arm.instance_view(machine).await? else { return Ok(false) };
    let mut codes = view.statuses.iter().map(|status| status.code.to_lowercase());
    Ok(codes.any(|code| code.starts_with("provisioningstate/failed")) && !has_booted(&view))
}

/// Says whether the resource and its children have their tags.
async fn retag(job: &Job<'_>, id: &ResourceId) -> Result<bool, Error> {
    let (arm, kind) = (&job.app.arm, id.kind().unwrap_or_default().to_lowercase());
    if kind.ends_with("/virtualmachines") && is_broken(job, id).await? {
        return Ok(true);
    }
    let mut by_group = job.turn.record.desired.tags_by_group();
    let mut wanted = by_group.remove("").unwrap_or_default();
    let group = job.blueprint().group_of(id.name()).filter(|_| !kind.is_empty());
    wanted.extend(group.and_then(|group| by_group.remove(&group)).unwrap_or_default());
    if kind.ends_with("dnszones") {
        wanted.extend(
            job.blueprint()
                .footprint()
                .marks
                .into_iter()
                .filter(|(name, _)| !name.starts_with("k8s-")),
        );
        wanted = dns_tags(&wanted);
    }
    let mut ids = vec![id.clone()];
    let exists = |own: &str| {
        own != "runCommands" || job.app.cloud.has(touchpaper_azure::Ability::RunCommand)
    };
    for (_, children) in
        CHILDREN.iter().filter(|(parent, own)| kind.ends_with(parent) && exists(own))
    {
        let listed = match arm.list(&id.join(children), id.api()?, None).await {
            Err(error) if error.is_absent() => Vec::new(),
            listed => listed?,
        };
        let own = listed.iter().filter(|child| child["tags"][OWNER_KEY] == job.uid());
        ids.extend(own.filter_map(|child| child["id"].as_str().map(ResourceId::new)));
    }
    let first = job.applied.first_tags.iter().flat_map(BTreeMap::keys);
    let unwanted = Vec::from_iter(job.applied.tag_names.iter().chain(first).map(String::as_str));
    for id in &ids {
        let mut change = arm.change_tags(id, &wanted, &unwanted).await?;
        // A removal and then an addition may each be done at once.
        for _ in 0..2 {
            if change == TagChange::Started(None) {
                change = arm.change_tags(id, &wanted, &unwanted).await?;
            }
        }
        if change != TagChange::Done {
            return Ok(false);
        }
    }
    Ok(true)
}

//! Resource groups and what lies in them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Ability, Api, Arm, Deletion, ResourceId, quoted};
use crate::{Precondition, Result, wire};

/// These skip their graceful shutdown.
const FORCED: &str = "Microsoft.Compute/virtualMachines,Microsoft.Compute/virtualMachineScaleSets";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub id: ResourceId,
    pub region: String,
    pub tags: BTreeMap<String, String>,
    pub deleting: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub id: ResourceId,
    pub tags: BTreeMap<String, String>,
}

impl Arm {
    pub async fn group(&self, group: &ResourceId) -> Result<Option<Group>> {
        self.get(group, Api::Resources).await?.as_ref().map(read_group).transpose()
    }

    /// On a group that exists, this replaces its tags: read it first.
    pub async fn create_group(
        &self,
        group: &ResourceId,
        region: &str,
        tags: &BTreeMap<String, String>,
    ) -> Result<Group> {
        read_group(
            &self
                .write(group, Api::Resources, &json!({"location": region, "tags": tags}))
                .await?
                .body,
        )
    }

    pub async fn begin_delete_group(&self, group: &ResourceId) -> Result<Deletion> {
        // A cloud whose API is too old for `deleteOption` lacks this too.
        let forced =
            self.cloud.has(Ability::DeleteOption).then_some(("forceDeletionTypes", FORCED));
        let url = self.url(group, Api::Resources, forced.as_slice())?;
        self.delete_at(&url, &Precondition::Always).await
    }

    /// ARM lists only top-level resources, and from an index that can lag behind.
    pub async fn resources_in(&self, group: &ResourceId) -> Result<Vec<Resource>> {
        self.list(&group.join("resources"), Api::Resources, None)
            .await?
            .iter()
            .map(read_resource)
            .collect()
    }

    pub async fn groups(&self, subscription: &str) -> Result<Vec<Group>> {
        let groups = ResourceId::subscription(subscription).join("resourceGroups");
        self.list(&groups, Api::Resources, None).await?.iter().map(read_group).collect()
    }

    /// Resources that have the tag, with any value. ARM leaves their tags out of such a listing.
    pub async fn resources_tagged(&self, subscription: &str, tag: &str) -> Result<Vec<Resource>> {
        let (all, filter) = (
            ResourceId::subscription(subscription).join("resources"),
            format!("tagName eq {}", quoted(tag)),
        );
        self.list(&all, Api::Resources, Some(&filter)).await?.iter().map(read_resource).collect()
    }
}

fn read_resource(resource: &Value) -> Result<Resource> {
    Ok(Resource {
        id: ResourceId::new(&wire::required(resource, "/id")?),
        tags: wire::text_map(resource, "/tags"),
    })
}

fn read_group(group: &Value) -> Result<Group> {
    let Resource { id, tags } = read_resource(group)?;
    let state = wire::text(group, "/properties/provisioningState").unwrap_or_default();
    Ok(Group {
        id,
        tags,
        region: wire::required(group, "/location")?,
        deleting: state.eq_ignore_ascii_case("Deleting"),
    })
}

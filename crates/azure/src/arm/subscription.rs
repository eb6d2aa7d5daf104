//! What a subscription has room for: providers, quotas and existing subnets.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Api, Arm, ResourceId};
use crate::{Error, Result, wire};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Such as `cores`, a VM family or `PublicIPAddresses`.
    pub name: String,
    pub used: u64,
    pub limit: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subnet {
    pub prefixes: Vec<String>,
    pub security_group: Option<ResourceId>,
    pub route_table: Option<ResourceId>,
    pub nat_gateway: Option<ResourceId>,
    pub addresses_in_use: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provider {
    pub is_registered: bool,
    /// The API versions of each type, by its whole name in lower case.
    pub versions: BTreeMap<String, Vec<String>>,
}

impl Arm {
    /// `namespace` is like `Microsoft.Compute`. `None` if the cloud has no such provider.
    pub async fn provider(&self, subscription: &str, namespace: &str) -> Result<Option<Provider>> {
        let id = ResourceId::subscription(subscription).child("providers", namespace);
        let found = match self.get(&id, Api::Resources).await {
            Err(error) if error.has_code("InvalidResourceNamespace") => None,
            found => found?,
        };
        let versions = |kind: &Value| {
            let name = format!("{namespace}/{}", wire::text(kind, "/resourceType")?);
            Some((name.to_lowercase(), wire::texts(kind, "/apiVersions")))
        };
        Ok(found.map(|found| Provider {
            is_registered: wire::text(&found, "/registrationState")
                .is_some_and(|state| state.eq_ignore_ascii_case("Registered")),
            versions: wire::items(&found, "/resourceTypes").filter_map(versions).collect(),
        }))
    }

    /// Registration goes on after this returns.
    pub async fn register(&self, subscription: &str, namespace: &str) -> Result<()> {
        let action =
            ResourceId::subscription(subscription).child("providers", namespace).join("register");
        self.post(&action, Api::Resources, None).await.map(drop)
    }

    /// The quotas of `Microsoft.Compute`, `Microsoft.Network` or `Microsoft.Storage` in a region.
    pub async fn usages(
        &self,
        subscription: &str,
        namespace: &str,
        region: &str,
    ) -> Result<Vec<Usage>> {
        let region = ResourceId::subscription(subscription)
            .child("providers", namespace)
            .child("locations", region);
        self.list(&region.join("usages"), region.api()?, None)
            .await?
            .iter()
            .map(read_usage)
            .collect()
    }

    pub async fn subnet(&self, subnet: &ResourceId) -> Result<Option<Subnet>> {
        Ok(self.get(subnet, Api::Network).await?.as_ref().map(read_subnet))
    }
}

fn read_usage(usage: &Value) -> Result<Usage> {
    let name = wire::required(usage, "/name/value")?;
    // Counts have arrived as `0.0`.
    let count = |key| {
        let count = usage.get(key).and_then(Value::as_f64).map(|count| count as u64);
        count.ok_or_else(|| Error::unexpected(format!("The quota {name} has no {key}.")))
    };
    Ok(Usage { used: count("currentValue")?, limit: count("limit")?, name })
}

fn read_subnet(subnet: &Value) -> Subnet {
    let linked =
        |name| wire::text(subnet, &format!("/properties/{name}/id")).map(|id| ResourceId::new(&id));
    let mut prefixes = wire::texts(subnet, "/properties/addressPrefixes");
    if prefixes.is_empty() {
        prefixes.extend(wire::text(subnet, "/properties/addressPrefix"));
    }
    Subnet {
        prefixes,
        security_group: linked("networkSecurityGroup"),
        route_table: linked("routeTable"),
        nat_gateway: linked("natGateway"),
        addresses_in_use: wire::items(subnet, "/properties/ipConfigurations").count(),
    }
}

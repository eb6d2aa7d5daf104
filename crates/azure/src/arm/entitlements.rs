//! What a subscription may have: images, labels, and room under its caps.

use serde_json::Value;

use super::{Api, Arm, ResourceId};
use crate::{Result, wire};

/// One version of a marketplace image.
#[derive(Clone, Debug)]
pub struct PublishedImage {
    /// `V1` or `V2`.
    pub generation: Option<String>,
    /// `x64` or `Arm64`.
    pub architecture: Option<String>,
    /// Whether it says that it boots from an NVMe disk.
    pub nvme: bool,
    /// Its publisher, product and name.
    pub plan: Option<[String; 3]>,
}

impl Arm {
    /// The version may be `latest`.
    pub async fn published_image(
        &self,
        subscription: &str,
        region: &str,
        [publisher, offer, sku, wanted]: [&str; 4],
    ) -> Result<Option<PublishedImage>> {
        let versions = ResourceId::subscription(subscription)
            .resource("Microsoft.Compute/locations", region)
            .child("publishers", publisher)
            .child("artifacttypes", "vmimage")
            .child("offers", offer)
            .child("skus", sku)
            .join("versions");
        let mut name = wanted.to_owned();
        if wanted.eq_ignore_ascii_case("latest") {
            // This list is a bare array, in the order of its names as text.
            let listed = self.get(&versions, Api::Compute).await?.unwrap_or_default();
            let names = wire::items(&listed, "").filter_map(|it| wire::text(it, "/name"));
            let numbers =
                |name: &String| Vec::from_iter(name.split('.').map(|it| it.parse::<u64>().ok()));
            let Some(latest) = names.max_by_key(numbers) else { return Ok(None) };
            name = latest;
        }
        Ok(self.get(&versions.join(&name), Api::Compute).await?.as_ref().map(read_image))
    }

    /// Only a 404 counts as no, because a list may leave out versions that can still be installed.
    pub async fn has_extension(
        &self,
        subscription: &str,
        region: &str,
        publisher: &str,
        kind: &str,
    ) -> Result<bool> {
        let versions = ResourceId::subscription(subscription)
            .resource("Microsoft.Compute/locations", region)
            .child("publishers", publisher)
            .child("artifacttypes", "vmextension")
            .child("types", kind)
            .join("versions");
        Ok(self.get(&versions, Api::Compute).await?.is_some())
    }

    pub async fn has_accepted_terms(&self, subscription: &str, plan: &[String; 3]) -> Result<bool> {
        let [publisher, product, name] = plan;
        let agreement = ResourceId::subscription(subscription)
            .resource("Microsoft.MarketplaceOrdering/offerTypes", "virtualmachine")
            .child("publishers", publisher)
            .child("offers", product)
            .child("plans", name)
            .child("agreements", "current");
        let agreement = self.get(&agreement, Api::MarketplaceTerms).await?.unwrap_or_default();
        Ok(agreement.pointer("/properties/accepted") == Some(&Value::Bool(true)))
    }

    /// Whether no public address in the region, of any customer, has this label.
    pub async fn is_label_free(
        &self,
        subscription: &str,
        region: &str,
        label: &str,
    ) -> Result<bool> {
        let check = ResourceId::subscription(subscription)
            .resource("Microsoft.Network/locations", region)
            .join("CheckDnsNameAvailability");
        let reply =
            self.read(&self.url(&check, Api::Network, &[("domainNameLabel", label)])?).await?;
        Ok(reply.body.get("available") != Some(&Value::Bool(false)))
    }

    pub async fn count_galleries(&self, subscription: &str, region: &str) -> Result<usize> {
        let galleries =
            ResourceId::subscription(subscription).collection("Microsoft.Compute/galleries");
        let galleries = self.list(&galleries, Api::Galleries, None).await?;
        let regions = galleries.iter().filter_map(|it| wire::text(it, "/location"));
        Ok(regions.filter(|found| found.eq_ignore_ascii_case(region)).count())
    }

    /// Leaves out those of management groups, which have a cap of their own.
    pub async fn count_role_assignments(&self, subscription: &str) -> Result<usize> {
        let all = ResourceId::subscription(subscription)
            .collection("Microsoft.Authorization/roleAssignments");
        let all = self.list(&all, Api::Authorization, None).await?;
        let scopes = all.iter().filter_map(|it| wire::text(it, "/properties/scope"));
        Ok(scopes.filter(|scope| scope.to_lowercase().starts_with("/subscriptions/")).count())
    }
}

fn read_image(image: &Value) -> PublishedImage {
    let property = |path: &str| wire::text(image, &format!("/properties/{path}"));
    let plan =
        || Some([property("plan/publisher")?, property("plan/product")?, property("plan/name")?]);
    PublishedImage {
        generation: property("hyperVGeneration"),
        architecture: property("architecture"),
        nvme: wire::items(image, "/properties/features").any(|feature| {
            let text = |pointer| wire::text(feature, pointer).unwrap_or_default().to_lowercase();
            text("/name") == "diskcontrollertypes" && text("/value").contains("nvme")
        }),
        plan: plan(),
    }
}

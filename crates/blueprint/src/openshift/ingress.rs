//! Tells the ingress operator, through the bundle, what the cluster file says about the router.

use std::cell::Cell;

use serde_json::{Value, json};
use touchpaper_cluster::{Failure, Secrets};

use super::OpenShiftBlueprint;
use super::bundle::{Bundle, damaged};
use super::network::PUBLIC_ADDRESS;
use crate::json::Lookup;

const DNS_CONFIG: &str = "manifests/cluster-dns-02-config.yml";
const CONTROLLER: &str = "cluster-ingress-default-ingresscontroller.yaml";
pub(super) const ROUTER: &str = "openshift-ingress/router-default";

impl OpenShiftBlueprint<'_> {
    /// The operator writes only to zones of its own subscription, so we write its record elsewhere.
    pub(super) fn writes_apps_record(&self) -> bool {
        let zone = self.config.dns_subscription.as_deref();
        self.config.public_ingress && zone.is_some_and(|it| it != self.subscription())
    }

    /// The stored bundle, as the bootstrap machine is to get it once the network is built.
    pub(super) fn bundle_to_boot(&self, secrets: &Secrets) -> Result<Bundle, Failure> {
        let mut bundle = Bundle::read(|path| secrets.get(path))?;
        if self.writes_apps_record() {
            let forget = |config: &mut Value| {
                config.get_mut("spec")?.as_object_mut()?.remove("publicZone");
                Some(())
            };
            bundle
                .edit_manifest(|path, _| path == DNS_CONFIG, forget)
                .ok_or_else(|| damaged(DNS_CONFIG))?;
        }
        if !self.config.allowed_addresses.ingress.is_empty() {
            self.limit_router(&mut bundle).ok_or_else(|| damaged("default IngressController"))?;
        }
        Ok(bundle)
    }

    /// The cluster's own address is allowed too, because its operators check their routes.
    fn limit_router(&self, bundle: &mut Bundle) -> Option<()> {
        let allowed = self.config.allowed_addresses.ingress.iter();
        let ranges = allowed.chain(&self.config.machine_networks).map(ToString::to_string);
        let own = self.output_named(PUBLIC_ADDRESS).ok().map(|address| format!("{address}/32"));
        let ranges = Value::from_iter(ranges.chain(own));
        let limit = |controller: &mut Value| {
            let is_default = controller.text("/kind") == "IngressController"
                && controller.text("/metadata/name") == "default";
            is_default.then_some(())?;
            let strategy = below(below(controller, "spec")?, "endpointPublishingStrategy")?;
            let kind =
                strategy.as_object_mut()?.entry("type").or_insert("LoadBalancerService".into());
            (kind == "LoadBalancerService").then_some(())?;
            let balancer = below(strategy, "loadBalancer")?.as_object_mut()?;
            balancer.entry("scope").or_insert("External".into());
            balancer.insert("allowedSourceRanges".to_owned(), ranges.clone());
            Some(())
        };
        // A second manifest for it would be passed over, and the router left open.
        let has_one = Cell::new(false);
        let is_it = |_: &str, text: &str| {
            let documents: Vec<Value> = match text.contains("IngressController") {
                true => serde_saphyr::from_multiple(text).unwrap_or_default(),
                false => Vec::new(),
            };
            let mut objects = documents.iter().flat_map(|it| it.items("/items").iter().chain([it]));
            has_one.set(objects.any(|it| {
                it.text("/kind") == "IngressController" && it.text("/metadata/name") == "default"
            }));
            has_one.get()
        };
        let edited = bundle.edit_manifest(is_it, limit);
        if has_one.get() {
            return edited;
        }
        let mut controller = json!({
            "apiVersion": "operator.openshift.io/v1",
            "kind": "IngressController",
            "metadata": { "name": "default", "namespace": "openshift-ingress-operator" },
        });
        limit(&mut controller)?;
        bundle.add_manifest(CONTROLLER, &controller)
    }
}

/// The mapping under a key, which is made if it is absent.
fn below<'a>(parent: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    Some(parent.as_object_mut()?.entry(key).or_insert_with(|| json!({})))
}

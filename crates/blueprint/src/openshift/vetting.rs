//! Holds a bundle against the cluster that it is to install.

use std::time::Duration;

use serde_json::Value;
use time::OffsetDateTime;
use touchpaper_cluster::openshift::Outbound;
use touchpaper_cluster::{Failure, Wait};

use super::bundle::{Bundle, RENDER_AGAIN, damaged};
use super::{OpenShiftBlueprint, Summary, credentials};
use crate::json::Lookup;

const CLOCK_SKEW: Duration = Duration::from_mins(5);
/// Certificates last 24 hours, so long deadlines must not rule out a fresh bundle.
const MOST_LIFE_DEMANDED: Duration = Duration::from_hours(12);

impl OpenShiftBlueprint<'_> {
    pub(super) fn vet(&self, bundle: &Bundle) -> Result<Summary, Failure> {
        self.same_cluster(bundle)?;
        self.same_options(&bundle.install_config)?;
        credentials::require(bundle)?;
        let summary = Summary::of(self, bundle)?;
        self.same_places(bundle, &summary)?;
        for master in &bundle.masters {
            let fields = master.not_understood().join(", ");
            if !fields.is_empty() {
                return Err(unsupported(&format!("{fields} on the Machine {}", master.name)));
            }
        }
        use Wait::*;
        self.certificates_last(
            bundle,
            &[Deployment, Roles, Image, Machines, Dns, Bootstrap, Cluster],
        )?;
        Ok(summary)
    }

    fn same_cluster(&self, bundle: &Bundle) -> Result<(), Failure> {
        let (cluster, config) = (self.inputs.cluster, &bundle.install_config);
        same("cluster name", bundle.metadata.text("/clusterName"), &cluster.name)?;
        same(
            "base domain",
            config.text("/baseDomain").trim_end_matches('.'),
            &self.config.base_domain,
        )?;
        same("API address", bundle.kubeconfig.server(), &self.api_url())?;
        same("region", bundle.metadata.text("/azure/region"), &cluster.region)?;
        let cloud = bundle.metadata.filled("/azure/cloudName").unwrap_or("AzurePublicCloud");
        same("cloud", cloud, cluster.cloud.as_str())?;
        if let Some(wanted) = &cluster.arm_endpoint {
            let found = bundle.metadata.text("/azure/armEndpoint").trim_end_matches('/');
            same("stamp", found, wanted)?;
        }
        if bundle.subscription().is_empty() {
            return Err(damaged("cloud provider config"));
        }
        if let Some(subscription) = &cluster.subscription {
            same("subscription", bundle.subscription(), subscription)?;
        }
        let reach = |public| if public { "External" } else { "Internal" };
        let published = |part| match config.text("/publish") {
            "Mixed" => reach(config.at("/operatorPublishingStrategy").text(part) != "Internal"),
            publish => reach(publish != "Internal"),
        };
        same("API publishing", published("/apiserver"), reach(self.config.public_api))?;
        same("ingress publishing", published("/ingress"), reach(self.config.public_ingress))?;
        let outbound = config.filled("/platform/azure/outboundType").unwrap_or("Loadbalancer");
        let nat = outbound.to_lowercase().starts_with("natgateway");
        let wanted = match self.config.outbound {
            Outbound::LoadBalancer => "Loadbalancer",
            Outbound::NatGateway => "NatGateway",
            Outbound::UserDefinedRouting => "UserDefinedRouting",
        };
        same("outbound type", if nat { "NatGateway" } else { outbound }, wanted)
    }

    /// What we build from the file, though the bundle was rendered with it too.
    fn same_options(&self, config: &Value) -> Result<(), Failure> {
        let azure = config.at("/platform/azure");
        if azure.text("/userProvisionedDNS") == "Enabled" {
            return Err(unsupported("platform.azure.userProvisionedDNS"));
        }
        let family = |dual| if dual { "dual stack" } else { "IPv4" };
        let ranges = config.items("/networking/machineNetwork");
        let dual = ranges.iter().any(|range| range.text("/cidr").contains(':'));
        same("machine network", family(dual), family(self.config.is_dual_stack()))?;
        let found = azure.filled("/customerManagedKey/keyVault/keyName").unwrap_or("none");
        let wanted = self.config.storage_key.as_ref().map_or("none", |it| &it.key);
        same("customer-managed key", found, wanted)
    }

    /// The manifests must point at what we build, or the cluster cannot add machines or ingress.
    fn same_places(&self, bundle: &Bundle, summary: &Summary) -> Result<(), Failure> {
        let existing = self.config.existing_network.as_ref();
        let network = existing.map_or_else(|| summary.name("vnet"), |it| it.name.clone());
        let network_group = existing.map_or(&summary.group, |it| &it.resource_group);
        let expected = [
            ("/resourceGroup", &summary.group),
            ("/location", &self.inputs.cluster.region),
            ("/vnet", &network),
            ("/networkResourceGroup", network_group),
            ("/publicLoadBalancer", &summary.infra_id),
            ("/internalLoadBalancer", &summary.name("internal")),
        ];
        for spec in bundle.specs() {
            for (field, wanted) in expected {
                let what = format!("{} of {}", field.trim_start_matches('/'), spec.name);
                same(&what, spec.fields.filled(field).unwrap_or(wanted), wanted)?;
            }
        }
        for master in &bundle.masters {
            let what = format!("subnet of {}", master.name);
            same(&what, master.fields.text("/subnet"), &self.master_subnet(summary))?;
        }
        let security_group = summary.name("nsg");
        let found = bundle.cloud_config.filled("/securityGroupName").unwrap_or(&security_group);
        same("security group", found, &security_group)
    }

    /// Refuses certificates that could expire before the `waits` are over.
    pub(super) fn certificates_last(&self, bundle: &Bundle, waits: &[Wait]) -> Result<(), Failure> {
        let ((from, until), now) = (bundle.valid, self.inputs.now);
        if from - now > CLOCK_SKEW {
            return Err(Failure::new(
                "BundleNotYetValid",
                format!("The bundle's certificates are not valid until {}.", minute(from)),
                format!("Correct the clock of the machine that rendered it. {RENDER_AGAIN}"),
            ));
        }
        let deadlines = waits.iter().map(|wait| self.inputs.cluster.deadline(*wait));
        let needed =
            deadlines.fold(Duration::ZERO, Duration::saturating_add).min(MOST_LIFE_DEMANDED);
        if until - now < needed {
            let message = format!(
                "The bundle is too old: its certificates last until {}, and the install may take {} more minutes.",
                minute(until),
                needed.as_secs() / 60
            );
            let advice = if self.config.has_bundle {
                RENDER_AGAIN
            } else {
                "Destroy the cluster and install it again."
            };
            return Err(Failure::new("BundleTooOld", message, advice));
        }
        Ok(())
    }
}

pub(super) fn unsupported(what: &str) -> Failure {
    Failure::new(
        "NotSupported",
        format!("Touchpaper does not build {what}."),
        "Remove it, and render the bundle again if you supplied one.",
    )
}

fn same(what: &str, found: &str, wanted: &str) -> Result<(), Failure> {
    if found.eq_ignore_ascii_case(wanted) {
        return Ok(());
    }
    Err(Failure::new(
        "BundleMismatch",
        format!("The {what} is `{found}` in the bundle, but `{wanted}` for this cluster."),
        "Submit the install-config that the bundle was rendered from, or render the bundle again.",
    ))
}

fn minute(time: OffsetDateTime) -> String {
    format!("{} {:02}:{:02} UTC", time.date(), time.hour(), time.minute())
}

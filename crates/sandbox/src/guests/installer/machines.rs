//! Machine and MachineSet manifests, from a pool's options and what Azure says of its VM size.

use serde_json::{Value, json};

use super::Cluster;
use super::config::{machine_options, named_subnets};
use crate::guests::json::{Fields, set_if_given};
use crate::wire::Json;

pub(super) struct Pool<'a> {
    cluster: &'a Cluster<'a>,
    pool: &'a Value,
    options: Value,
    /// The VM size, as Azure's SKU listing describes it.
    size: &'a Value,
    /// One empty name where the region has no zones.
    zones: Vec<String>,
}

impl<'a> Pool<'a> {
    pub fn resolve(cluster: &'a Cluster, path: &str, pool: &'a Value) -> Result<Self, String> {
        let options = machine_options(&cluster.config, pool);
        let master = pool["name"] == "master";
        let family = match (pool.text("/architecture"), cluster.release.series) {
            ("arm64", _) => "ps_v5",
            (_, (5.., _)) => "as_v5",
            _ => "s_v3",
        };
        let default = match cluster.stamp {
            Some(_) => format!("Standard_DS{}_v2", if master { 4 } else { 3 }),
            None => format!("Standard_D{}{family}", if master { 8 } else { 4 }),
        };
        let name = options.text_or("/type", &default);
        let invalid =
            |why: &str| format!("{path}.platform.azure.type: Invalid value: {name:?}: {why}");
        let size = (cluster.sizes.iter().find(|size| size.is("/name", name)))
            .ok_or_else(|| invalid(&format!("not found in region {}", cluster.region())))?;
        let (cores, memory) = if master { (4.0, 16.0) } else { (2.0, 8.0) };
        let has =
            |name, least: f64| capability(size, name).parse().is_ok_and(|has: f64| has >= least);
        if !has("vCPUs", cores) || !has("MemoryGB", memory) {
            let least = format!("{cores} vCPUs and {memory} GB Memory");
            return Err(invalid(&format!(
                "instance type does not meet minimum resource requirements of {least}"
            )));
        }
        if (capability(size, "CpuArchitectureType") == "Arm64") != (pool["architecture"] == "arm64")
        {
            return Err(invalid(
                "instance type architecture does not match install config architecture",
            ));
        }

        let is_premium = options.text_or("/osDisk/diskType", "Premium_LRS") == "Premium_LRS";
        if cluster.stamp.is_some() && is_premium && capability(size, "PremiumIO") != "True" {
            return Err(invalid("PremiumIO not supported for this instance type"));
        }
        let mut zones = options.texts("/zones");
        if zones.is_empty() {
            zones = size.texts("/locationInfo/0/zones");
            zones.sort_unstable();
        }
        if zones.is_empty() {
            zones.push("");
        }
        let zones = zones.into_iter().map(str::to_owned).collect();
        Ok(Self { cluster, pool, options, size, zones })
    }

    fn role(&self) -> &str {
        self.pool.text("/name")
    }

    fn labels(&self) -> Value {
        json!({
            "machine.openshift.io/cluster-api-cluster": self.cluster.infra_id,
            "machine.openshift.io/cluster-api-machine-role": self.role(),
            "machine.openshift.io/cluster-api-machine-type": self.role(),
        })
    }

    fn machine_spec(&self, index: usize) -> Value {
        let provider = self.provider_spec(index);
        json!({"lifecycleHooks": {}, "metadata": {}, "providerSpec": {"value": provider}})
    }

    pub fn machines(&self) -> Vec<Value> {
        let machine = |index| {
            let name = format!("{}-{}-{index}", self.cluster.infra_id, self.role());
            json!({
                "apiVersion": "machine.openshift.io/v1beta1",
                "kind": "Machine",
                "metadata": metadata(&name, self.labels()),
                "spec": self.machine_spec(index),
                "status": {},
            })
        };
        (0..self.pool.number("/replicas") as usize).map(machine).collect()
    }

    /// One set for each zone, even where that leaves it with no replicas.
    pub fn machine_sets(&self) -> Vec<Value> {
        let (total, zones) = (self.pool.number("/replicas") as usize, self.zones.len());
        let id = &self.cluster.infra_id;
        let set = |(index, zone): (usize, &String)| {
            let name = format!("{id}-{}-{}{zone}", self.role(), self.cluster.region());
            let mut labels = self.labels();
            labels["machine.openshift.io/cluster-api-machineset"] = name.clone().into();
            json!({
                "apiVersion": "machine.openshift.io/v1beta1",
                "kind": "MachineSet",
                "metadata": metadata(&name, self.labels()),
                "spec": {
                    "replicas": total / zones + usize::from(index < total % zones),
                    "selector": {"matchLabels": {
                        "machine.openshift.io/cluster-api-cluster": id,
                        "machine.openshift.io/cluster-api-machineset": name,
                    }},
                    "template": {"metadata": {"labels": labels}, "spec": self.machine_spec(index)},
                },
                "status": {"replicas": 0},
            })
        };
        self.zones.iter().enumerate().map(set).collect()
    }

    pub fn control_plane_machine_set(&self) -> Value {
        let mut template =
            json!({"metadata": {"labels": self.labels()}, "spec": self.machine_spec(0)});
        if self.zones.len() > 1 {
            let zones: Vec<_> = self.zones.iter().map(|zone| json!({"zone": zone})).collect();
            template["failureDomains"] = json!({"platform": "Azure", "azure": zones});
            template["spec"]["providerSpec"]["value"]["zone"] = "".into();
        }
        let labels = json!({"machine.openshift.io/cluster-api-cluster": self.cluster.infra_id});
        json!({
            "apiVersion": "machine.openshift.io/v1",
            "kind": "ControlPlaneMachineSet",
            "metadata": metadata("cluster", labels),
            "spec": {
                "replicas": self.pool["replicas"],
                "selector": {"matchLabels": self.labels()},
                "state": "Active",
                "template": {
                    "machineType": "machines_v1beta1_machine_openshift_io",
                    "machines_v1beta1_machine_openshift_io": template,
                },
            },
        })
    }

    fn provider_spec(&self, index: usize) -> Value {
        let (cluster, options) = (self.cluster, &self.options);
        let (id, azure) = (&cluster.infra_id, cluster.config.at("/platform/azure"));
        let mut spec = json!({
            "apiVersion": "machine.openshift.io/v1beta1",
            "kind": "AzureMachineProviderSpec",
            "credentialsSecret": {"name": "azure-cloud-credentials", "namespace": "openshift-machine-api"},
            "diagnostics": self.diagnostics(),
            "image": self.image(),
            "location": cluster.region(),
            "metadata": {"creationTimestamp": null},
            "networkResourceGroup": cluster.network_group(),
            "osDisk": self.os_disk(),
            "publicIP": false,
            "resourceGroup": cluster.group(),
            "securityProfile": self.security_profile(),
            "subnet": self.subnet(index),
            "userDataSecret": {"name": format!("{}-user-data", self.role())},
            "vmSize": options.text_or("/type", self.size.text("/name")),
            "vnet": cluster.vnet(),
        });
        let accelerated = match options.text("/vmNetworkingType") {
            "" => capability(self.size, "AcceleratedNetworkingEnabled") == "True",
            chosen => chosen == "Accelerated",
        };
        set_if_given(&mut spec, "acceleratedNetworking", accelerated);
        set_if_given(
            &mut spec,
            "dataDisks",
            options.items("/dataDisks").iter().map(data_disk).collect::<Value>(),
        );
        set_if_given(&mut spec, "managedIdentity", self.identity());
        set_if_given(&mut spec, "tags", azure["userTags"].clone());
        set_if_given(&mut spec, "ultraSSDCapability", options.text("/ultraSSDCapability"));
        set_if_given(&mut spec, "zone", self.zones[index % self.zones.len()].as_str());
        if cluster.stamp.is_some() {
            spec["availabilitySet"] = cluster.availability_set().into();
        }
        if azure["outboundType"] != "UserDefinedRouting" {
            spec["publicLoadBalancer"] = id.as_str().into();
        }
        if self.role() == "master" {
            spec["internalLoadBalancer"] = format!("{id}-internal").into();
        }
        spec
    }

    fn subnet(&self, index: usize) -> String {
        let named = named_subnets(&self.cluster.config, self.role() == "master");
        if !named.is_empty() {
            return named[index % named.len()].to_owned();
        }
        let subnet = format!("{}-{}-subnet", self.cluster.infra_id, self.role());
        let zonal = self.cluster.config.at("/platform/azure/outboundType") == "NATGatewayMultiZone";
        match index {
            1.. if zonal && self.role() == "worker" => format!("{subnet}-{}", index + 1),
            _ => subnet,
        }
    }

    fn image(&self) -> Value {
        let (cluster, chosen) = (self.cluster, &self.options["osImage"]);
        let generation_2 = capability(self.size, "HyperVGenerations").contains("V2");
        let marketplace = |image: &Value, kind: &str| {
            json!({
                "publisher": image["publisher"], "offer": image["offer"], "sku": image["sku"],
                "version": image["version"], "resourceID": "", "type": kind,
            })
        };
        if chosen.given("/publisher") {
            let free = chosen["plan"] == "NoPurchasePlan";
            return marketplace(
                chosen,
                if free { "MarketplaceNoPlan" } else { "MarketplaceWithPlan" },
            );
        }
        let own = |path: String| json!({"publisher": "", "offer": "", "sku": "", "version": "", "resourceID": path});
        if cluster.stamp.is_some() {
            let (group, id) = (cluster.group(), &cluster.infra_id);
            return own(format!("/resourceGroups/{group}/providers/Microsoft.Compute/images/{id}"));
        }
        let default =
            cluster.release.marketplace_image(self.pool.text("/architecture"), generation_2);
        let confidential = self.options.at("/settings/securityType") == "ConfidentialVM";
        if let Some(image) = default.filter(|_| !confidential) {
            return marketplace(&image, "MarketplaceNoPlan");
        }
        let id = &cluster.infra_id;
        let resource = format!(
            "/resourceGroups/{}/providers/Microsoft.Compute/galleries/gallery_{}/images/{id}{}{}",
            cluster.group(),
            id.replace('-', "_"),
            if generation_2 { "-gen2" } else { "" },
            // Newer installers name the definition alone, which also means its latest version.
            if cluster.release.series < (4, 21) { "/versions/latest" } else { "" },
        );
        own(resource)
    }

    fn encryption_set(&self, set: &Value) -> Value {
        if !set.given("/name") {
            return json!({});
        }
        json!({"id": format!(
            "/subscriptions/{}/resourceGroups/{}/providers/Microsoft.Compute/diskEncryptionSets/{}",
            set.text_or("/subscriptionId", self.cluster.subscription),
            set.text("/resourceGroup"),
            set.text("/name"),
        )})
    }

    fn os_disk(&self) -> Value {
        let disk = &self.options["osDisk"];
        let mut security = json!({"diskEncryptionSet": self.encryption_set(disk.at("/securityProfile/diskEncryptionSet"))});
        let encryption = disk.text("/securityProfile/securityEncryptionType");
        set_if_given(&mut security, "securityEncryptionType", encryption);
        let mut managed = json!({
            "securityProfile": security,
            "storageAccountType": disk.text_or("/diskType", "Premium_LRS"),
        });
        set_if_given(
            &mut managed,
            "diskEncryptionSet",
            self.encryption_set(&disk["diskEncryptionSet"]),
        );
        let default =
            if self.role() == "master" && self.cluster.stamp.is_none() { 1024 } else { 128 };
        let size = disk["diskSizeGB"].as_u64().unwrap_or(default);
        json!({"diskSettings": {}, "diskSizeGB": size, "managedDisk": managed, "osType": "Linux"})
    }

    fn security_profile(&self) -> Value {
        let chosen = &self.options["settings"];
        let mut settings = json!({});
        set_if_given(&mut settings, "securityType", chosen.text("/securityType"));
        for (kind, key) in
            [("TrustedLaunch", "trustedLaunch"), ("ConfidentialVM", "confidentialVM")]
        {
            if chosen["securityType"] == kind {
                set_if_given(&mut settings, key, chosen[key].clone());
            }
        }
        let mut profile = json!({"settings": settings});
        set_if_given(&mut profile, "encryptionAtHost", self.options["encryptionAtHost"].clone());
        profile
    }

    fn diagnostics(&self) -> Value {
        let chosen = &self.options["bootDiagnostics"];
        match chosen.text_or("/type", if self.role() == "master" { "Managed" } else { "Disabled" })
        {
            "Managed" => json!({"boot": {"storageAccountType": "AzureManaged"}}),
            "UserManaged" => {
                let (account, suffix) =
                    (chosen.text("/storageAccountName"), self.cluster.storage_suffix());
                json!({"boot": {
                    "storageAccountType": "CustomerManaged",
                    "customerManaged": {"storageAccountURI": format!("https://{account}.blob.{suffix}")},
                }})
            }
            _ => json!({}),
        }
    }

    fn identity(&self) -> String {
        match self.options.items("/identity/userAssignedIdentities").first() {
            Some(identity) => format!(
                "/subscriptions/{}/resourcegroups/{}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{}",
                identity.text("/subscription"),
                identity.text("/resourceGroup"),
                identity.text("/name"),
            ),
            None if self.cluster.stamp.is_some() => String::new(),
            None if self.options.at("/identity/type") == "None" => String::new(),
            None => format!("{}-identity", self.cluster.infra_id),
        }
    }
}

fn capability<'a>(size: &'a Value, name: &str) -> &'a str {
    let found = size.items("/capabilities").iter().find(|capability| capability["name"] == name);
    found.map_or("", |capability| capability.text("/value"))
}

fn metadata(name: &str, labels: Value) -> Value {
    json!({"creationTimestamp": null, "labels": labels, "name": name, "namespace": "openshift-machine-api"})
}

fn data_disk(disk: &Value) -> Value {
    let mut spec = json!({
        "deletionPolicy": "Delete",
        "diskSizeGB": disk.number("/diskSizeGB"),
        "lun": disk.number("/lun"),
        "managedDisk": {},
        "nameSuffix": disk.text("/nameSuffix"),
    });
    set_if_given(&mut spec, "cachingType", disk.text("/cachingType"));
    for key in ["storageAccountType", "diskEncryptionSet"] {
        set_if_given(&mut spec["managedDisk"], key, disk["managedDisk"][key].clone());
    }
    spec
}

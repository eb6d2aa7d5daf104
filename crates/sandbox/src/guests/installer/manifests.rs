//! The manifests under /opt/openshift, by their paths there.

use serde_json::{Value, json};

use super::config::{named_subnets, pools};
use super::machines::Pool;
use super::{Cluster, Files, ignition};
use crate::guests::json::{Fields, base64, set_if_given, yaml};
use crate::wire::Json;

pub(super) fn render(cluster: &Cluster, tls: &Files) -> Result<Files, String> {
    let config = &cluster.config;
    let pull_secret = json!({".dockerconfigjson": base64(config.text("/pullSecret"))});
    let mut pull_secret = object("Secret", "openshift-config", "pull-secret", pull_secret);
    pull_secret["type"] = "kubernetes.io/dockerconfigjson".into();
    let mut manifests = vec![
        ("manifests/cluster-config.yaml", cluster_config(config)),
        ("manifests/cluster-infrastructure-02-config.yml", infrastructure(cluster)),
        ("manifests/cluster-dns-02-config.yml", dns(cluster)),
        (
            "manifests/cluster-network-02-config.yml",
            setting("Network", config["networking"].clone()),
        ),
        ("manifests/cluster-proxy-01-config.yaml", proxy(config)),
        ("manifests/cluster-scheduler-02-config.yml", scheduler(config)),
        ("manifests/cvo-overrides.yaml", cluster_version(cluster)),
        ("manifests/openshift-config-secret-pull-secret.yaml", pull_secret),
    ];
    if config.given("/additionalTrustBundle") {
        let data = json!({"ca-bundle.crt": config["additionalTrustBundle"]});
        let bundle = object("ConfigMap", "openshift-config", "user-ca-bundle", data);
        manifests.push(("manifests/user-ca-bundle-config.yaml", bundle));
    }
    if !cluster.publishes("ingress") {
        manifests
            .push(("manifests/cluster-ingress-default-ingresscontroller.yaml", internal_ingress()));
    }
    if config["credentialsMode"] != "Manual" {
        manifests.push(("openshift/99_cloud-creds-secret.yaml", cloud_credentials(cluster)?));
    }
    let mut files: Files =
        manifests.into_iter().map(|(path, manifest)| (path.to_owned(), yaml(manifest))).collect();
    files.insert("manifests/cloud-provider-config.yaml".into(), cloud_provider_config(cluster));
    files.extend(machines(cluster, tls)?);
    Ok(files)
}

fn machines(cluster: &Cluster, tls: &Files) -> Result<Files, String> {
    let mut files = Files::new();
    let mut add = |name: &str, manifest| {
        files.insert(format!("openshift/99_openshift-{name}.yaml"), yaml(manifest));
    };
    for (path, pool) in pools(&cluster.config) {
        let role = pool.text("/name");
        let pool = Pool::resolve(cluster, &path, pool)?;
        let (kind, manifests) = if role == "master" {
            add("machine-api_master-control-plane-machine-set", pool.control_plane_machine_set());
            ("machines", pool.machines())
        } else {
            ("machineset", pool.machine_sets())
        };
        for (index, manifest) in manifests.into_iter().enumerate() {
            add(&format!("cluster-api_{role}-{kind}-{index}"), manifest);
        }
        let user_data = base64(ignition::pointer(cluster, role, tls));
        let data = json!({"disableTemplating": base64("true\n"), "userData": user_data});
        let secret = object("Secret", "openshift-machine-api", &format!("{role}-user-data"), data);
        add(&format!("cluster-api_{role}-user-data-secret"), secret);
    }
    Ok(files)
}

fn object(kind: &str, namespace: &str, name: &str, data: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data})
}

fn setting(kind: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": kind,
        "metadata": {"creationTimestamp": null, "name": "cluster"},
        "spec": spec,
        "status": {},
    })
}

fn cluster_config(config: &Value) -> Value {
    let mut redacted = config.clone();
    redacted["pullSecret"] = "".into();
    object(
        "ConfigMap",
        "kube-system",
        "cluster-config-v1",
        json!({"install-config": yaml(redacted)}),
    )
}

/// The installer indents the JSON with tabs, so its YAML library quotes the text and folds it.
fn cloud_provider_config(cluster: &Cluster) -> String {
    let id = &cluster.infra_id;
    let subnet = format!("{id}-worker-subnet");
    let mut config = json!({
        "cloud": cluster.cloud(),
        "tenantId": cluster.tenant,
        "aadClientId": "",
        "aadClientSecret": "",
        "useManagedIdentityExtension": true,
        "userAssignedIdentityID": "",
        "subscriptionId": cluster.subscription,
        "resourceGroup": cluster.group(),
        "location": cluster.region(),
        "vnetName": cluster.vnet(),
        "vnetResourceGroup": cluster.network_group(),
        "subnetName": named_subnets(&cluster.config, false).first().unwrap_or(&subnet.as_str()),
        "securityGroupName": format!("{id}-nsg"),
        "routeTableName": format!("{id}-node-routetable"),
        "vmType": "standard",
        "loadBalancerSku": "standard",
        "cloudProviderBackoff": true,
        "useInstanceMetadata": true,
        "excludeMasterFromStandardLB": false,
    });
    if cluster.stamp.is_some() {
        cluster.adapt_cloud_config(&mut config);
    }
    let quoted = Value::from(format!("{config:#}\n").replace("\n  ", "\n\t")).to_string();
    let mut lines = vec!["  config:".to_owned()];
    for word in quoted.split(' ') {
        match lines.last_mut().filter(|line| line.len() <= 80) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("    {word}")),
        }
    }
    if let Some(stamp) = cluster.stamp {
        lines.push(format!("  endpoints: {}", Value::from(cluster.endpoints(stamp).to_string())));
    }
    let metadata = "metadata:\n  name: cloud-provider-config\n  namespace: openshift-config";
    format!("apiVersion: v1\ndata:\n{}\nkind: ConfigMap\n{metadata}\n", lines.join("\n"))
}

fn workers(config: &Value) -> u64 {
    config.items("/compute").iter().map(|pool| pool.number("/replicas")).sum()
}

fn infrastructure(cluster: &Cluster) -> Value {
    let topology = |replicas| if replicas == 1 { "SingleReplica" } else { "HighlyAvailable" };
    let masters = cluster.config.number("/controlPlane/replicas");
    let mut azure = json!({
        "cloudName": cluster.cloud(),
        "networkResourceGroupName": cluster.network_group(),
        "resourceGroupName": cluster.group(),
    });
    let tags = cluster.config.at("/platform/azure/userTags").as_object().into_iter().flatten();
    let tags: Value = tags.map(|(key, value)| json!({"key": key, "value": value})).collect();
    set_if_given(&mut azure, "resourceTags", tags);
    if cluster.stamp.is_some() {
        azure["armEndpoint"] = cluster.config.at("/platform/azure/armEndpoint").clone();
    }
    let spec = json!({
        "cloudConfig": {"key": "config", "name": "cloud-provider-config"},
        "platformSpec": {"type": "Azure"},
    });
    let mut manifest = setting("Infrastructure", spec);
    manifest["status"] = json!({
        "apiServerInternalURI": format!("https://api-int.{}:6443", cluster.domain()),
        "apiServerURL": format!("https://api.{}:6443", cluster.domain()),
        "controlPlaneTopology": topology(masters),
        "cpuPartitioning": "None",
        "etcdDiscoveryDomain": "",
        "infrastructureName": cluster.infra_id,
        "infrastructureTopology": topology(match workers(&cluster.config) {
            0 => masters,
            workers => workers,
        }),
        "platform": "Azure",
        "platformStatus": {"azure": azure, "type": "Azure"},
    });
    manifest
}

fn dns(cluster: &Cluster) -> Value {
    let zone = |group: &str, kind: &str, name: &str| {
        let subscription = cluster.subscription;
        json!({"id": format!(
            "/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Network/{kind}/{name}"
        )})
    };
    let mut spec = json!({"baseDomain": cluster.domain()});
    if cluster.stamp.is_none() {
        spec["privateZone"] = zone(&cluster.group(), "privateDnsZones", &cluster.domain());
    }
    if cluster.publishes("ingress") {
        let group = cluster.config.text("/platform/azure/baseDomainResourceGroupName");
        spec["publicZone"] = zone(group, "dnszones", cluster.base_domain());
    }
    setting("DNS", spec)
}

fn proxy(config: &Value) -> Value {
    let trusts = config.given("/additionalTrustBundle")
        && (config.given("/proxy") || config["additionalTrustBundlePolicy"] == "Always");
    let mut spec = json!({"trustedCA": {"name": if trusts { "user-ca-bundle" } else { "" }}});
    for key in ["httpProxy", "httpsProxy", "noProxy"] {
        set_if_given(&mut spec, key, config["proxy"][key].clone());
    }
    setting("Proxy", spec)
}

fn scheduler(config: &Value) -> Value {
    setting(
        "Scheduler",
        json!({"mastersSchedulable": workers(config) == 0, "policy": {"name": ""}}),
    )
}

fn cluster_version(cluster: &Cluster) -> Value {
    let (major, minor) = cluster.release.series;
    let spec =
        json!({"channel": format!("stable-{major}.{minor}"), "clusterID": cluster.cluster_id});
    let mut manifest = setting("ClusterVersion", spec);
    manifest["metadata"]["name"] = "version".into();
    manifest
}

fn internal_ingress() -> Value {
    json!({
        "apiVersion": "operator.openshift.io/v1",
        "kind": "IngressController",
        "metadata": {"name": "default", "namespace": "openshift-ingress-operator"},
        "spec": {"endpointPublishingStrategy": {
            "loadBalancer": {"scope": "Internal"},
            "type": "LoadBalancerService",
        }},
    })
}

pub(super) fn cloud_credentials(cluster: &Cluster) -> Result<Value, String> {
    let (client_id, client_secret) = cluster.client.ok_or(
        "authentication with client certificates or managed identity is only supported in manual credentials mode",
    )?;
    let data = json!({
        "azure_subscription_id": base64(cluster.subscription),
        "azure_client_id": base64(client_id),
        "azure_client_secret": base64(client_secret),
        "azure_tenant_id": base64(cluster.tenant),
        "azure_resource_prefix": base64(&cluster.infra_id),
        "azure_resourcegroup": base64(cluster.group()),
        "azure_region": base64(cluster.region()),
    });
    Ok(object("Secret", "kube-system", "azure-credentials", data))
}

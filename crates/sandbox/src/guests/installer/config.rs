//! Reads an install-config as leniently as the installer does, and fills in its defaults.

use serde_json::{Map, Value, json};

use crate::guests::json::{Fields, is_blank, set_if_given};
use crate::wire::Json;

/// Go matches keys in any letter case and writes them back in these spellings.
const KEYS: &str = "additionalTrustBundle additionalTrustBundlePolicy allowSharedKeyAccess \
    apiserver apiVersion architecture armEndpoint azure baseDomain baseDomainResourceGroupName \
    bootDiagnostics cachingType capabilities cidr cloudName clusterNetwork clusterNetworks \
    clusterOSImage compute computeSubnet confidentialVM controlPlane controlPlaneSubnet \
    credentialsMode customerManagedKey dataDisks defaultMachinePlatform diskEncryptionSet \
    diskSetup diskSizeGB diskType encryptionAtHost featureGates featureSet fips hostPrefix \
    httpProxy httpsProxy hyperthreading identity imageContentSources imageDigestSources ingress \
    ipFamily keyName keyVault lun machineCIDR machineNetwork managedDisk metadata mirrors name \
    nameSuffix networking networkResourceGroupName networkType noProxy offer \
    operatorPublishingStrategy osDisk osImage outboundType plan platform proxy publish publisher \
    pullSecret region replicas resourceGroup resourceGroupName role secureBoot \
    securityEncryptionType securityProfile securityType serviceCIDR serviceNetwork settings sku \
    source sshKey storageAccountName storageAccountType subnets subscription subscriptionId \
    trustedLaunch type uefiSettings ultraSSDCapability userAssignedIdentities \
    userAssignedIdentityKey userProvisionedDNS userTags version virtualizedTrustedPlatformModule \
    virtualNetwork vmNetworkingType zones";

/// Keys whose numbers stay numbers. Elsewhere a number is read as text.
const NUMBERS: [&str; 6] =
    ["replicas", "diskSizeGB", "hostPrefix", "lun", "clusterNetworkMTU", "hostSubnetLength"];

pub(super) fn read(text: &str) -> Result<Value, String> {
    // The parser's own message quotes the file, which holds secrets.
    let document: Value = serde_saphyr::from_str(text).map_err(|error| {
        let line = error.location().map_or(0, |location| location.line());
        format!("failed to unmarshal install-config.yaml: error converting YAML to JSON: yaml: line {line}")
    })?;
    let mut config = respell("", document)?;
    let objects = ["/metadata", "/networking", "/platform", "/platform/azure", "/controlPlane"];
    let mut nested = objects.iter().map(|path| config.at(path)).chain(config.items("/compute"));
    if !config.is_object() || nested.any(|value| !value.is_object() && !value.is_null()) {
        return Err(wrong_type("InstallConfig"));
    }
    fill_defaults(&mut config);
    Ok(config)
}

fn wrong_type(field: &str) -> String {
    format!(
        "failed to unmarshal install-config.yaml: cannot unmarshal value into Go struct field {field}"
    )
}

fn respell(key: &str, value: Value) -> Result<Value, String> {
    Ok(match value {
        Value::Object(fields) => {
            let mut respelt = Map::new();
            for (name, value) in fields {
                if key == "userTags" {
                    respelt.insert(name, respell("", value)?);
                } else {
                    let known = KEYS.split(' ').find(|known| known.eq_ignore_ascii_case(&name));
                    let name = known.map_or(name, str::to_owned);
                    respelt.insert(name.clone(), respell(&name, value)?);
                }
            }
            respelt.into()
        }
        Value::Array(items) => {
            items.into_iter().map(|item| respell(key, item)).collect::<Result<_, _>>()?
        }
        other if NUMBERS.contains(&key) && !other.is_null() && !other.is_u64() => {
            return Err(wrong_type(key));
        }
        Value::Number(number) if !NUMBERS.contains(&key) => number.to_string().into(),
        other => other,
    })
}

fn default(object: &mut Value, key: &str, value: impl Into<Value>) {
    if is_blank(&object[key]) {
        object[key] = value.into();
    }
}

fn fill_defaults(config: &mut Value) {
    default(config, "publish", "External");
    default(config, "additionalTrustBundlePolicy", "Proxyonly");
    if super::stamp::is_for_stamp(config) {
        default(config, "credentialsMode", "Manual");
    }
    fill_networking(&mut config["networking"]);
    config["controlPlane"]["name"] = "master".into();
    fill_pool(&mut config["controlPlane"], "amd64");
    let architecture = config.text("/controlPlane/architecture").to_owned();
    if config.items("/compute").is_empty() {
        config["compute"] = json!([{"name": "worker"}]);
    }
    for pool in config["compute"].as_array_mut().into_iter().flatten() {
        fill_pool(pool, &architecture);
    }
    if config.given("/platform/azure") {
        default(&mut config["platform"]["azure"], "cloudName", "AzurePublicCloud");
        default(&mut config["platform"]["azure"], "outboundType", "Loadbalancer");
    }
}

fn fill_networking(networking: &mut Value) {
    let old = networking.clone();
    let machines = old.text_or("/machineCIDR", "10.0.0.0/16");
    default(networking, "machineNetwork", json!([{"cidr": machines}]));
    default(networking, "serviceNetwork", json!([old.text_or("/serviceCIDR", "172.30.0.0/16")]));
    default(networking, "networkType", old.text_or("/type", "OVNKubernetes"));
    default(networking, "clusterNetwork", old["clusterNetworks"].clone());
    default(networking, "clusterNetwork", json!([{"cidr": "10.128.0.0/14", "hostPrefix": 23}]));
}

fn fill_pool(pool: &mut Value, architecture: &str) {
    default(pool, "architecture", architecture);
    default(pool, "hyperthreading", "Enabled");
    default(pool, "platform", json!({}));
    if pool["replicas"].is_null() {
        pool["replicas"] = 3.into();
    }
}

/// The control plane, then each compute pool, with the path that errors name it by.
pub(super) fn pools(config: &Value) -> Vec<(String, &Value)> {
    let compute = config.items("/compute").iter().enumerate();
    std::iter::once(("controlPlane".to_owned(), &config["controlPlane"]))
        .chain(compute.map(|(index, pool)| (format!("compute[{index}]"), pool)))
        .collect()
}

/// A pool's Azure options laid over `defaultMachinePlatform`.
pub(super) fn machine_options(config: &Value, pool: &Value) -> Value {
    let mut options = json!({"osDisk": {}});
    for layer in [config.at("/platform/azure/defaultMachinePlatform"), pool.at("/platform/azure")] {
        for (key, value) in layer.as_object().into_iter().flatten() {
            if key != "osDisk" {
                set_if_given(&mut options, key, value.clone());
            }
        }
        for (key, value) in layer["osDisk"].as_object().into_iter().flatten() {
            set_if_given(&mut options["osDisk"], key, value.clone());
        }
    }
    options
}

/// The subnets that the user names for a role, in either spelling.
pub(super) fn named_subnets(config: &Value, master: bool) -> Vec<&str> {
    let azure = config.at("/platform/azure");
    let (role, field) =
        if master { ("control-plane", "/controlPlaneSubnet") } else { ("node", "/computeSubnet") };
    let listed = azure.items("/subnets").iter().filter(|subnet| subnet.text("/role") == role);
    let names = listed.map(|subnet| subnet.text("/name")).chain([azure.text(field)]);
    names.filter(|name| !name.is_empty()).collect()
}

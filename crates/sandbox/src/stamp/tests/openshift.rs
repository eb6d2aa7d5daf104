use std::collections::BTreeMap;

use base64::prelude::*;
use serde_json::{Value, json};

use super::{ARM, Tenant, here, with};
use crate::arm::role_id;
use crate::wire::Json;

const IMAGE: &str = "https://images.blob.stack.example.com/vhd/coreos.vhd";
const INTERNAL_ADDRESS: &str = "10.0.0.100";

fn install_config(workers: usize) -> Value {
    json!({
        "apiVersion": "v1",
        "baseDomain": "example.com",
        "metadata": {"name": "demo"},
        "compute": [{"name": "worker", "replicas": workers}],
        "platform": {"azure": {
            "cloudName": "AzureStackCloud", "armEndpoint": ARM, "region": "local", "clusterOSImage": IMAGE,
            "resourceGroupName": "group", "baseDomainResourceGroupName": "group",
        }},
        "pullSecret": json!({"auths": {"quay.io": {"auth": BASE64_STANDARD.encode("user:password")}}}).to_string(),
    })
}

struct Site {
    tenant: Tenant,
    bundle: BTreeMap<String, String>,
    id: String,
    api: String,
}

impl Tenant {
    fn render(&self, config: &Value, series: &str) -> Result<BTreeMap<String, String>, String> {
        let login = self.sandbox.cluster_login("demo");
        let role = role_id("Contributor").unwrap();
        self.sandbox.change(|world| world.grant(&login.object_id, role, &self.group, None));
        let release = format!("quay.io/openshift-release-dev/ocp-release:{series}.0-x86_64");
        let subscription = &self.account.subscription_id;
        self.sandbox.stand_in_bundle(&config.to_string(), &release, subscription, Some(&login))
    }
}

impl Site {
    /// Everything but the machines, as Red Hat's templates for a stamp make it.
    fn prepare(adfs: bool, series: &str, workers: usize, sku: &str) -> Self {
        let tenant = Tenant::new(adfs);
        let bundle = tenant.render(&install_config(workers), series).unwrap();
        let metadata: Value = serde_json::from_str(&bundle["metadata.json"]).unwrap();
        let id = metadata.text("/infraID").to_owned();
        tenant.sandbox.provide_os_image(IMAGE);
        let disk = json!({"osType": "Linux", "osState": "Generalized", "blobUri": IMAGE});
        tenant.make(
            &format!("Compute/images/{id}"),
            here(json!({"storageProfile": {"osDisk": disk}})),
        );
        let rule = json!({"name": "api", "properties": {
            "priority": 101, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
            "sourceAddressPrefix": "*", "sourcePortRange": "*",
            "destinationAddressPrefix": "*", "destinationPortRange": "6443",
        }});
        let guard = tenant.make(
            &format!("Network/networkSecurityGroups/{id}-nsg"),
            here(json!({"securityRules": [rule]})),
        );
        let subnets =
            [("master", "10.0.0.0/24"), ("worker", "10.0.1.0/24")].map(|(role, prefix)| {
                let properties =
                    json!({"addressPrefix": prefix, "networkSecurityGroup": {"id": guard}});
                json!({"name": format!("{id}-{role}-subnet"), "properties": properties})
            });
        let network = with(&super::network(), "/properties/subnets", json!(subnets));
        let network = tenant.make(&format!("Network/virtualNetworks/{id}-vnet"), network);
        let address = tenant.address("api", sku);
        let api = tenant.get(address.text("/id")).ok().text("/properties/ipAddress").to_owned();
        let inside = json!({
            "subnet": {"id": format!("{network}/subnets/{id}-master-subnet")},
            "privateIPAllocationMethod": "Static", "privateIPAddress": INTERNAL_ADDRESS,
        });
        for (name, frontend, ports) in [
            (id.clone(), json!({"publicIPAddress": address}), &[6443][..]),
            (format!("{id}-internal"), inside, &[6443, 22623]),
        ] {
            tenant.make(
                &format!("Network/loadBalancers/{name}"),
                tenant.balancer(&name, sku, frontend, ports),
            );
        }
        tenant.make("Network/dnszones/example.com", json!({"location": "global"}));
        for (name, address) in [("api", api.as_str()), ("api-int", INTERNAL_ADDRESS)] {
            let record =
                json!({"properties": {"TTL": 300, "ARecords": [{"ipv4Address": address}]}});
            tenant.make(&format!("Network/dnszones/example.com/A/{name}.demo"), record);
        }
        Self { tenant, bundle, id, api }
    }

    fn boot(&self, set: &str, authority: &str) {
        let Self { tenant, id, bundle, .. } = self;
        let authority = format!("data:;base64,{}", BASE64_STANDARD.encode(authority));
        let pointer = json!({"ignition": {
            "version": "3.2.0",
            "config": {"replace": {"source": tenant.publish(&bundle["bootstrap.ign"])}},
            "security": {"tls": {"certificateAuthorities": [{"source": authority}]}},
        }});
        let set = tenant.availability_set(&format!("{id}{set}"));
        let subnet =
            tenant.id(&format!("Network/virtualNetworks/{id}-vnet/subnets/{id}-master-subnet"));
        let [outer, inner] = [id.clone(), format!("{id}-internal")].map(|name| {
            tenant.id(&format!("Network/loadBalancers/{name}/backendAddressPools/{name}"))
        });
        for role in ["bootstrap", "master-0", "master-1", "master-2"] {
            let name = format!("{id}-{role}");
            let data = if role == "bootstrap" {
                pointer.to_string()
            } else {
                bundle["master.ign"].clone()
            };
            let mut body = tenant.machine(&name, &subnet, &[&outer, &inner]);
            let properties = &mut body["properties"];
            properties["availabilitySet"] = set.clone();
            properties["osProfile"]["customData"] = BASE64_STANDARD.encode(data).into();
            properties["storageProfile"]["imageReference"] =
                json!({"id": tenant.id(&format!("Compute/images/{id}"))});
            tenant.put(&format!("Compute/virtualMachines/{name}"), body).ok();
        }
        tenant.pass(3600);
    }

    fn read(&self, path: &str) -> Value {
        let config: Value = serde_saphyr::from_str(&self.bundle["auth/kubeconfig"]).unwrap();
        let [authority, client] = [
            "/clusters/0/cluster/certificate-authority-data",
            "/users/0/user/client-certificate-data",
        ]
        .map(|field| {
            String::from_utf8(BASE64_STANDARD.decode(config.text(field)).unwrap()).unwrap()
        });
        let request = http::Request::get(format!("https://api.demo.example.com:6443{path}"));
        let (address, request) =
            (format!("{}:6443", self.api).parse().unwrap(), request.body("".into()).unwrap());
        let response = self.tenant.sandbox.handle_cluster(address, &authority, &client, request);
        serde_json::from_slice(response.unwrap().body()).unwrap()
    }

    fn available(&self, path: &str) -> Value {
        let object = self.read(&format!("/apis/config.openshift.io/v1/{path}"));
        object
            .items("/status/conditions")
            .iter()
            .find(|it| it["type"] == "Available")
            .unwrap()
            .clone()
    }
}

#[test]
fn each_release_installs_on_its_own_sku_and_in_its_own_set() {
    for (adfs, series, workers, sku, set) in [
        (true, "4.18", 2, "Basic", "-cluster"),
        (false, "4.22", 2, "Standard", "_control-plane-as"),
        (true, "4.22", 0, "Standard", "_control-plane-as"),
    ] {
        let site = Site::prepare(adfs, series, workers, sku);
        site.boot(set, &site.tenant.sandbox.ca_pem());
        let ingress = site.available("clusteroperators/ingress");
        assert_eq!(
            site.available("clusterversions/version")["status"],
            "True",
            "{series}: {ingress}"
        );
        assert_eq!(site.read("/api/v1/nodes").items("/items").len(), 3 + workers);
        let set =
            site.tenant.get(&site.tenant.id(&format!("Compute/availabilitySets/{}{set}", site.id)));
        assert_eq!(set.ok().items("/properties/virtualMachines").len(), 4 + workers);
        let called = site.tenant.sandbox.hosts_called();
        assert!(
            !adfs || called.iter().all(|host| host.ends_with(".stack.example.com")),
            "{called:?}"
        );
    }
}

#[test]
fn ingress_fails_on_balancers_of_another_sku_than_the_releases() {
    let site = Site::prepare(true, "4.22", 0, "Basic");
    site.boot("_control-plane-as", &site.tenant.sandbox.ca_pem());
    let ingress = site.available("clusteroperators/ingress");
    assert!(ingress.text("/message").contains("PublicIPAndLBSkuDoNotMatch"), "{ingress}");
}

#[test]
fn ignition_does_not_trust_a_stamps_storage_unless_it_is_told_to() {
    let site = Site::prepare(true, "4.22", 0, "Standard");
    site.boot("_control-plane-as", "");
    let bootstrap = site.tenant.id(&format!("Compute/virtualMachines/{}-bootstrap", site.id));
    let log = site
        .tenant
        .sandbox
        .read(|world| crate::guests::serial_log(world, world.cloud.get(&bootstrap).unwrap()));
    assert!(log.contains("certificate signed by unknown authority"), "{log}");
}

#[test]
fn the_installer_refuses_what_a_stamp_lacks() {
    let tenant = Tenant::new(true);
    let pool = |path: &str| format!("/compute/0/platform/azure/{path}");
    for (pointer, value, words) in [
        ("/credentialsMode".into(), json!("Passthrough"), "credentialsMode"),
        ("/platform/azure/armEndpoint".into(), json!(""), "ARM endpoint must be set"),
        (
            "/platform/azure/armEndpoint".into(),
            json!("https://management.a.invalid"),
            "no such host",
        ),
        ("/platform/azure/region".into(), json!("eastus"), "is not valid"),
        ("/platform/azure/outboundType".into(), json!("NATGatewaySingleZone"), "outbound type"),
        (
            "/platform/azure/clusterOSImage".into(),
            json!("https://a.invalid/a.vhd"),
            "Azure Stack environment",
        ),
        (pool("osDisk/diskSizeGB"), json!(1024), "between 128 and 1023"),
        (pool("osDisk/diskType"), json!("StandardSSD_LRS"), "disk format"),
        (pool("encryptionAtHost"), json!(true), "encryption at host"),
        (pool("bootDiagnostics/type"), json!("Managed"), "managed type"),
        (pool("type"), json!("Standard_D4s_v3"), "not found in region"),
        (pool("type"), json!("Standard_D4_v3"), "PremiumIO"),
    ] {
        let refusal =
            tenant.render(&with(&install_config(2), &pointer, value), "4.22").unwrap_err();
        assert!(refusal.contains(words), "{pointer}: {refusal}");
    }
}

//! The Machine API: makes each MachineSet's machines in Azure, with the cluster's credential.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Cluster;
use super::plan::Plan;
use crate::guests::installer::random_text;
use crate::guests::json::{Fields, set_if_given};
use crate::wire::Json;
use crate::world::World;

const NAMESPACE: &str = "openshift-machine-api";
const NICS: &str = "Microsoft.Network/networkInterfaces";
const DISKS: &str = "Microsoft.Compute/disks";
const MACHINES: &str = "Microsoft.Compute/virtualMachines";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Worker {
    pub name: String,
    pub set: usize,
    /// Since when its set has had no use for it.
    #[serde(default)]
    pub leaving: Option<time::OffsetDateTime>,
    /// Why Azure would not make it.
    pub error: Option<String>,
    #[serde(default)]
    pub created: Option<time::OffsetDateTime>,
    /// Machine API has given up on it, and its set makes no other until it is deleted.
    #[serde(default)]
    pub failed: bool,
}

/// Why a step towards a worker was not taken.
enum Setback {
    Passing(String),
    Final(String),
}

impl From<String> for Setback {
    fn from(error: String) -> Self {
        Self::Passing(error)
    }
}

impl Worker {
    pub fn is_in(&self, set: usize) -> bool {
        self.set == set && self.leaving.is_none()
    }
}

impl Cluster {
    pub(super) fn has_worker(&self, name: &str) -> bool {
        self.workers.iter().any(|worker| worker.name.eq_ignore_ascii_case(name))
    }

    /// Takes each missing or surplus worker one step further.
    pub(super) fn make_workers(&mut self, world: &mut World) {
        for (set, wanted) in self.plan.machine_sets.iter().enumerate() {
            while self.workers.iter().filter(|worker| worker.is_in(set)).count() < wanted.replicas {
                let name = format!("{}-{}", wanted.name, random_text(&world.random.bytes::<5>()));
                let created = Some(world.now);
                let worker =
                    Worker { name, set, leaving: None, error: None, created, failed: false };
                self.workers.push(worker);
            }
            for surplus in self.workers.iter_mut().filter(|it| it.is_in(set)).skip(wanted.replicas)
            {
                surplus.leaving = Some(world.now);
            }
        }
        for index in 0..self.workers.len() {
            let worker = &self.workers[index];
            let result = match worker.leaving {
                Some(_) => self.remove(world, worker).map_err(Setback::Passing),
                None if worker.failed => continue,
                None => self.make(world, worker),
            };
            let worker = &mut self.workers[index];
            worker.failed = matches!(result, Err(Setback::Final(_)));
            worker.error = result.err().map(|(Setback::Passing(it) | Setback::Final(it))| it);
        }
        let remains = |worker: &Worker| world.cloud.get(&self.spec(worker).nic_id()).is_some();
        let workers = self.workers.iter().filter(|it| it.leaving.is_none() || remains(it));
        self.workers = workers.cloned().collect();
    }

    fn spec<'a>(&'a self, worker: &'a Worker) -> Spec<'a> {
        let plan = &self.plan;
        Spec { plan, name: &worker.name, provider: &plan.machine_sets[worker.set].provider }
    }

    /// The VM, then the disk that a stamp leaves behind, and then its interface.
    fn remove(&self, world: &mut World, worker: &Worker) -> Result<(), String> {
        let spec = self.spec(worker);
        let ids =
            [spec.id(MACHINES, &worker.name), spec.id(DISKS, &spec.disk_name()), spec.nic_id()];
        let next = ids.iter().find_map(|id| world.cloud.get(id));
        if let Some(id) = next.filter(|it| it.state() != "Deleting").map(|it| it.id.clone()) {
            self.sign_in(world, NAMESPACE)?.delete(world, &id)?;
        }
        Ok(())
    }

    /// machine-api-provider-azure, `actuators/machine/actuator.go`: any 4xx status but 401 from the
    /// newer SDK is final. VMs are made with that one, and interfaces with the older.
    fn make(&self, world: &mut World, worker: &Worker) -> Result<(), Setback> {
        let (spec, name) = (self.spec(worker), worker.name.as_str());
        let (machine, nic) = (spec.id(MACHINES, name), spec.nic_id());
        if let Some(machine) = world.cloud.get(&machine) {
            let failed = machine.state() == "Failed";
            return if failed {
                Err(format!("vm {name} is in state Failed").into())
            } else {
                Ok(())
            };
        }
        if let Some(reason) = spec.unfit_for_stamp() {
            return Err(Setback::Final(format!("{reason} not supported on Azure Stack Hub")));
        }
        let client = self.sign_in(world, NAMESPACE)?;
        match world.cloud.get(&nic).map(|nic| nic.state()) {
            Some("Succeeded") => {
                client.put(world, &machine, &spec.machine()).map(drop).map_err(|refusal| {
                    let error = refusal.in_full(&format!("PUT {machine}"));
                    let error = format!("failed to create vm {name}: failed to create VM: {error}");
                    match refusal.status {
                        400 | 402..500 => Setback::Final(error),
                        _ => Setback::Passing(error),
                    }
                })
            }
            None | Some("Failed") => {
                let failed = |refusal| format!("failed to create nic {name}-nic: {refusal}");
                let mut pools = Vec::new();
                if let Some(balancer) = spec.provider["publicLoadBalancer"].as_str() {
                    let balancer = spec.id("Microsoft.Network/loadBalancers", balancer);
                    let balancer = client.get(world, &balancer).map_err(failed)?;
                    let all = balancer.items("/properties/backendAddressPools").iter();
                    pools.extend(all.map(|pool| json!({"id": pool["id"]})));
                }
                let subnet = client.get(world, &spec.subnet_id()).map_err(failed)?;
                Ok(client.put(world, &nic, &spec.nic(&subnet, &pools)).map(drop).map_err(failed)?)
            }
            Some(_) => Ok(()),
        }
    }
}

/// One Machine's provider spec, as Azure resources.
struct Spec<'a> {
    plan: &'a Plan,
    name: &'a str,
    provider: &'a Value,
}

impl Spec<'_> {
    fn id(&self, kind: &str, name: &str) -> String {
        self.plan.id(self.provider.text("/resourceGroup"), kind, name)
    }

    fn nic_id(&self) -> String {
        self.id(NICS, &format!("{}-nic", self.name))
    }

    fn disk_name(&self) -> String {
        format!("{}_OSDisk", self.name)
    }

    fn unfit_for_stamp(&self) -> Option<&'static str> {
        let spec = Some(self.provider).filter(|_| self.plan.is_on_stamp())?;
        if spec.is("/diagnostics/boot/storageAccountType", "AzureManaged") {
            return Some("AzureManaged boot diagnostics is");
        }
        spec.given("/dataDisks").then_some("data disks are")
    }

    fn resource(&self, properties: Value) -> Value {
        let mut tags = self.plan.owned_tag();
        for (key, value) in self.provider["tags"].as_object().into_iter().flatten() {
            tags[key] = value.clone();
        }
        json!({"location": self.provider["location"], "tags": tags, "properties": properties})
    }

    fn subnet_id(&self) -> String {
        let spec = self.provider;
        self.plan.id(
            spec.text("/networkResourceGroup"),
            "Microsoft.Network/virtualNetworks",
            &format!("{}/subnets/{}", spec.text("/vnet"), spec.text("/subnet")),
        )
    }

    /// The subnet says whether there is an IPv6 address, and a pool's name which address joins it.
    fn nic(&self, subnet: &Value, pools: &[Value]) -> Value {
        let address = |name: &str, ipv6: bool| {
            let pools = pools.iter().filter(|pool| pool.text("/id").ends_with("-v6") == ipv6);
            json!({"name": name, "properties": {
                "primary": !ipv6,
                "subnet": {"id": self.subnet_id()},
                "privateIPAllocationMethod": "Dynamic",
                "privateIPAddressVersion": if ipv6 { "IPv6" } else { "IPv4" },
                "loadBalancerBackendAddressPools": Vec::from_iter(pools),
            }})
        };
        let mut addresses = vec![address("pipConfig", false)];
        if subnet.texts("/properties/addressPrefixes").iter().any(|range| range.contains(':')) {
            addresses.push(address("pipConfig-v6", true));
        }
        self.resource(json!({
            "enableAcceleratedNetworking": self.provider.is_true("/acceleratedNetworking"),
            "ipConfigurations": addresses,
        }))
    }

    fn machine(&self) -> Value {
        let spec = self.provider;
        let mut properties = json!({
            "hardwareProfile": {"vmSize": spec["vmSize"]},
            "storageProfile": self.storage(),
            "osProfile": {
                "computerName": self.name,
                "adminUsername": "capi",
                "adminPassword": "CoreOS-ignores-this-1",
                "customData": self.plan.worker_data,
            },
            "networkProfile": {"networkInterfaces": [{"id": self.nic_id(), "properties": {"primary": true}}]},
        });
        set_if_given(&mut properties, "securityProfile", self.security());
        let ultra = json!({"ultraSSDEnabled": spec.is("/ultraSSDCapability", "Enabled")});
        set_if_given(&mut properties, "additionalCapabilities", ultra);
        if self.plan.is_on_stamp() {
            let set = self.id("Microsoft.Compute/availabilitySets", spec.text("/availabilitySet"));
            properties["availabilitySet"] = json!({"id": set});
            if let Some(disk) = properties["storageProfile"]["osDisk"].as_object_mut() {
                disk.shift_remove("deleteOption");
            }
        }
        let mut machine = self.resource(properties);
        if spec.given("/zone") {
            machine["zones"] = json!([spec["zone"]]);
        }
        let identity = spec["managedIdentity"].as_str().filter(|_| !self.plan.is_on_stamp());
        if let Some(identity) = identity.filter(|it| !it.is_empty()) {
            let id = match identity.starts_with('/') {
                true => identity.to_owned(),
                false => self.id("Microsoft.ManagedIdentity/userAssignedIdentities", identity),
            };
            machine["identity"] =
                json!({"type": "UserAssigned", "userAssignedIdentities": {id: {}}});
        }
        let image = &spec["image"];
        if image["type"] == "MarketplaceWithPlan" {
            machine["plan"] = json!({"publisher": image["publisher"], "product": image["offer"], "name": image["sku"]});
        }
        machine
    }

    fn storage(&self) -> Value {
        let (image, disk) = (&self.provider["image"], &self.provider["osDisk"]);
        let image = match image.text("/resourceID") {
            "" => given(image, &["publisher", "offer", "sku", "version"]),
            path => {
                json!({"id": format!("/subscriptions/{}{path}", self.plan.cloud("/subscriptionId"))})
            }
        };
        let managed = |disk: &Value| {
            let mut managed =
                given(&disk["managedDisk"], &["storageAccountType", "diskEncryptionSet"]);
            let security = disk.at("/managedDisk/securityProfile");
            let security = given(security, &["securityEncryptionType", "diskEncryptionSet"]);
            set_if_given(&mut managed, "securityProfile", security);
            managed
        };
        let data_disk = |disk: &Value| {
            json!({
                "name": format!("{}_{}", self.name, disk.text("/nameSuffix")),
                "lun": disk["lun"],
                "createOption": "Empty",
                "deleteOption": "Delete",
                "diskSizeGB": disk["diskSizeGB"],
                "caching": disk.text_or("/cachingType", "None"),
                "managedDisk": managed(disk),
            })
        };
        json!({
            "imageReference": image,
            "osDisk": {
                "name": self.disk_name(),
                "osType": "Linux",
                "createOption": "FromImage",
                "deleteOption": "Delete",
                "diskSizeGB": disk["diskSizeGB"],
                "managedDisk": managed(disk),
            },
            "dataDisks": self.provider.items("/dataDisks").iter().map(data_disk).collect::<Value>(),
        })
    }

    fn security(&self) -> Value {
        let chosen = &self.provider["securityProfile"];
        let mut profile = given(chosen, &["encryptionAtHost"]);
        let uefi = match chosen.text("/settings/securityType") {
            "TrustedLaunch" => chosen.at("/settings/trustedLaunch/uefiSettings"),
            "ConfidentialVM" => chosen.at("/settings/confidentialVM/uefiSettings"),
            _ => return profile,
        };
        profile["securityType"] = chosen.at("/settings/securityType").clone();
        profile["uefiSettings"] = json!({
            "secureBootEnabled": uefi.is("/secureBoot", "Enabled"),
            "vTpmEnabled": uefi.is("/virtualizedTrustedPlatformModule", "Enabled"),
        });
        profile
    }
}

/// Those of an object's fields that are not blank.
fn given(object: &Value, keys: &[&str]) -> Value {
    let mut chosen = json!({});
    for key in keys {
        set_if_given(&mut chosen, key, object[key].clone());
    }
    chosen
}

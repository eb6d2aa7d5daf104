//! Looks at simulated Azure directly, without believing the app.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};
use touchpaper::simulated::SUBSCRIPTION;
use touchpaper_sandbox::{Existing, Sandbox};

use crate::subjects::NAMES;

const SECURITY_GROUPS: &str = "Microsoft.Network/networkSecurityGroups";
const ADDED_RULE: &str = "securityRules/of-a-service";

/// How many resources of each type a cluster has.
pub type Shape = BTreeMap<String, usize>;

pub struct Inspector {
    sandbox: Sandbox,
    region: &'static str,
    /// All that is no cluster's, as it should stay.
    foreign: BTreeMap<String, Value>,
    /// The groups that the clusters have had.
    groups: BTreeSet<String>,
}

impl Inspector {
    pub fn new(sandbox: Sandbox, region: &'static str) -> Self {
        let (subscription, group) = (SUBSCRIPTION.to_owned(), "dns".to_owned());
        sandbox.provide(Existing::DnsZone { subscription, group, name: "example.com".to_owned() });
        let mut inspector =
            Self { foreign: inventory(&sandbox), sandbox, region, groups: BTreeSet::new() };
        inspector.put_record("api.neighbour");
        inspector
    }

    /// Someone else puts a resource in the user's group.
    pub fn move_in(&mut self, name: &str) {
        let id = format!("{}/providers/Microsoft.Network/routeTables/theirs", group(name));
        self.put_foreign(&id, json!({"location": self.region}));
    }

    /// Someone else takes the names that the clusters have given up.
    pub fn take_their_names(&mut self) {
        for id in self.groups.clone() {
            self.put_foreign(&id, json!({"location": self.region}));
        }
        for name in NAMES {
            self.put_record(&format!("api.{name}"));
        }
    }

    fn put_record(&mut self, name: &str) {
        let zone = format!("{}/providers/Microsoft.Network/dnszones/example.com", group("dns"));
        let body = json!({"properties": {"TTL": 60, "CNAMERecord": {"cname": "example.org"}}});
        self.put_foreign(&format!("{zone}/CNAME/{name}"), body);
    }

    fn put_foreign(&mut self, id: &str, body: Value) {
        if self.sandbox.read(|world| world.cloud.get(id).is_none()) {
            self.sandbox.change(|world| world.put_now(id, body)).unwrap();
            self.foreign.extend(inventory(&self.sandbox).remove_entry(&id.to_lowercase()));
        }
    }

    /// The id, type and state of all that is not foreign.
    pub fn ours(&mut self) -> Vec<[String; 3]> {
        let ours: Vec<_> = self.sandbox.read(|world| {
            let ours =
                world.cloud.all().filter(|it| !self.foreign.contains_key(&it.id.to_lowercase()));
            ours.map(|it| [&it.id, &it.kind, it.state()].map(str::to_owned)).collect()
        });
        let groups = ours.iter().filter(|[_, kind, _]| kind.ends_with("/resourceGroups"));
        self.groups.extend(groups.map(|[id, ..]| id.clone()));
        ours
    }

    /// The same, without what is another cluster's. Role assignments on the zone belong to all.
    pub fn of_cluster(&mut self, name: &str) -> Vec<[String; 3]> {
        let mut all = self.ours();
        all.retain(|[id, ..]| NAMES.iter().all(|it| *it == name || !id.contains(it)));
        all
    }

    pub fn running_machines(&self, name: &str) -> Vec<String> {
        self.sandbox.read(|world| {
            let is_on = |power: &Value| power.is_string() && power != "deallocated";
            let own = world.cloud.all().filter(|it| it.id.contains(name));
            own.filter(|it| is_on(&it.notes["power"])).map(|it| it.id.clone()).collect()
        })
    }

    /// The id and the serial number of each of a cluster's machines.
    pub fn machines(&self, name: &str) -> BTreeSet<(String, u64)> {
        self.sandbox.read(|world| {
            let all = world.cloud.all().filter(|it| it.kind.ends_with("/virtualMachines"));
            all.filter(|it| it.id.contains(name)).map(|it| (it.id.clone(), it.serial)).collect()
        })
    }

    pub fn shape(&mut self, name: &str) -> Shape {
        let mut shape = Shape::new();
        let mut own = self.of_cluster(name);
        // The cloud provider makes its balancer in its own time, and upkeep its storage and commands.
        let is_kubernetes = own.iter().any(|[id, ..]| id.contains("/control-plane-"));
        let parts = ["/kubernetes-internal", "/runCommands/", "/Microsoft.Storage/"];
        own.retain(|[id, ..]| !is_kubernetes || parts.iter().all(|part| !id.contains(part)));
        for [_, kind, _] in own {
            *shape.entry(kind).or_default() += 1;
        }
        shape
    }

    fn added_rules(&self, name: &str) -> Vec<String> {
        self.sandbox.read(|world| {
            let own = world.cloud.of_kind(SECURITY_GROUPS).filter(|it| it.id.contains(name));
            own.map(|it| format!("{}/{ADDED_RULE}", it.id)).collect()
        })
    }

    /// Opens a port in each of a cluster's security groups, as a cloud provider does for a Service.
    pub fn add_rules(&self, name: &str) {
        let rule = json!({"properties": {
            "priority": 3500, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
            "sourceAddressPrefix": "Internet", "sourcePortRange": "*",
            "destinationAddressPrefix": "*", "destinationPortRange": "30080",
        }});
        for id in self.added_rules(name) {
            self.sandbox.change(|world| world.put_now(&id, rule.clone())).unwrap();
        }
    }

    pub fn erased_rules(&self, name: &str) -> Vec<String> {
        let mut rules = self.added_rules(name);
        self.sandbox.read(|world| rules.retain(|id| world.cloud.part(id).is_none()));
        rules
    }

    /// By the id and serial number of each scale set and interface of a cluster's pools, whether it
    /// has the cloud provider's backend pool.
    pub fn balanced(&self, name: &str) -> BTreeMap<(String, u64), bool> {
        self.sandbox.read(|world| {
            let kinds = [
                "Microsoft.Compute/virtualMachineScaleSets",
                "Microsoft.Network/networkInterfaces",
            ];
            let all = kinds.into_iter().flat_map(|kind| world.cloud.of_kind(kind));
            let has_pool = |body: &Value| body.to_string().contains("/kubernetes-internal/");
            let own = all.filter(|it| it.name().starts_with(name));
            own.map(|it| ((it.id.clone(), it.serial), has_pool(&it.body))).collect()
        })
    }

    pub fn assert_nothing_foreign_changed(&self) {
        let now = inventory(&self.sandbox);
        for (id, before) in &self.foreign {
            assert_eq!(now.get(id), Some(before), "nothing foreign changes: {id}");
        }
    }

    /// Asks the cluster's API, at whichever address accepts the user's kubeconfig.
    pub fn list(&self, kubeconfig: &str, path: &str) -> Vec<Value> {
        let field = |key: &str| {
            let words = kubeconfig.split_whitespace().skip_while(|word| !word.contains(key));
            words.skip(1).find(|word| !word.starts_with('>')).unwrap().trim_matches(['"', ','])
        };
        let pem = |key| String::from_utf8(BASE64_STANDARD.decode(field(key)).unwrap()).unwrap();
        let (authority, client) =
            (pem("certificate-authority-data"), pem("client-certificate-data"));
        let addresses: Vec<_> = self.sandbox.read(|world| {
            let all = world.cloud.of_kind("Microsoft.Network/publicIPAddresses");
            let balancers = world.cloud.of_kind("Microsoft.Network/loadBalancers");
            let private = "/properties/frontendIPConfigurations/0/properties/privateIPAddress";
            let public = all.filter_map(|it| it.body.pointer("/properties/ipAddress"));
            let all = public.chain(balancers.filter_map(|it| it.body.pointer(private)));
            all.filter_map(|it| it.as_str()?.parse().ok()).collect()
        });
        let reply = addresses.into_iter().find_map(|address| {
            let request = Request::get(format!("{}{path}", field("server"))).body(Bytes::new());
            let address = SocketAddr::new(address, 6443);
            self.sandbox.handle_cluster(address, &authority, &client, request.unwrap()).ok()
        });
        let list: Value =
            serde_json::from_slice(reply.expect("`ready` is true: no API answers").body()).unwrap();
        list["items"].as_array().unwrap_or_else(|| panic!("`ready` is true: {list}")).clone()
    }
}

pub fn has_condition(object: &Value, name: &str) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == name && condition["status"] == "True")
}

fn group(name: &str) -> String {
    format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{name}")
}

/// A zone counts its records and a subnet lists its interfaces, the clusters' among them.
fn inventory(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    fn forget_uses(resource: &mut Value) {
        let Some(properties) = resource.get_mut("properties").and_then(Value::as_object_mut) else {
            return;
        };
        properties.retain(|key, _| key != "numberOfRecordSets" && key != "ipConfigurations");
        let subnets = properties.get_mut("subnets").and_then(Value::as_array_mut);
        subnets.into_iter().flatten().for_each(forget_uses);
    }
    let mut all = sandbox.inventory();
    all.values_mut().for_each(forget_uses);
    all
}

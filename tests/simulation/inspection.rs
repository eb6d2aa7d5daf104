//! Looks at simulated Azure directly, without believing the app.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};
use touchpaper::simulated::SUBSCRIPTION;
use touchpaper_sandbox::{Existing, Sandbox};

use crate::subjects::{NAME, USERS_GROUP};

/// How many resources of each type a cluster has.
pub type Shape = BTreeMap<String, usize>;

pub struct Inspector {
    sandbox: Sandbox,
    /// All that is not the cluster's, as it should stay.
    foreign: BTreeMap<String, Value>,
    /// The groups that the cluster has had.
    groups: BTreeSet<String>,
}

impl Inspector {
    pub fn new(sandbox: Sandbox) -> Self {
        let (subscription, group) = (SUBSCRIPTION.to_owned(), "dns".to_owned());
        sandbox.provide(Existing::DnsZone { subscription, group, name: "example.com".to_owned() });
        let mut inspector = Self { foreign: inventory(&sandbox), sandbox, groups: BTreeSet::new() };
        inspector.put_record("api.neighbour");
        inspector
    }

    /// Someone else puts a resource in the user's group.
    pub fn move_in(&mut self) {
        let id = format!("{}/providers/Microsoft.Network/routeTables/theirs", group(USERS_GROUP));
        self.put_foreign(&id, json!({"location": "centralus"}));
    }

    /// Someone else takes the names that the cluster has given up.
    pub fn take_its_names(&mut self) {
        for id in self.groups.clone() {
            self.put_foreign(&id, json!({"location": "centralus"}));
        }
        self.put_record(&format!("api.{NAME}"));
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

    pub fn running_machines(&self) -> Vec<String> {
        self.sandbox.read(|world| {
            let is_on = |power: &Value| power.is_string() && power != "deallocated";
            world
                .cloud
                .all()
                .filter(|it| is_on(&it.notes["power"]))
                .map(|it| it.id.clone())
                .collect()
        })
    }

    pub fn shape(&mut self) -> Shape {
        let mut shape = Shape::new();
        for [_, kind, _] in self.ours() {
            *shape.entry(kind).or_default() += 1;
        }
        shape
    }

    pub fn assert_nothing_foreign_changed(&self) {
        let now = inventory(&self.sandbox);
        for (id, before) in &self.foreign {
            assert_eq!(now.get(id), Some(before), "nothing foreign changes: {id}");
        }
    }

    /// Asks the cluster's API, at whichever public address accepts the user's kubeconfig.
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
            all.filter_map(|it| it.body["properties"]["ipAddress"].as_str()?.parse().ok()).collect()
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

/// A zone counts its records, the cluster's among them.
fn inventory(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let mut all = sandbox.inventory();
    for count in all.values_mut().filter_map(|it| it.pointer_mut("/properties/numberOfRecordSets"))
    {
        count.take();
    }
    all
}

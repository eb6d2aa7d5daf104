//! A stamp as its tenants see it.

mod compute;
mod network;
mod openshift;
mod resources;
mod signin;
mod storage;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::{Value, json};
use time::macros::datetime;
use time::{Duration, OffsetDateTime};

use crate::arm::stamp::types;
use crate::signin::Audience;
use crate::wire::Json;
use crate::{Account, Options, Sandbox, StageTimes, Stamp};

const ARM: &str = "https://management.stack.example.com";

struct Tenant {
    sandbox: Sandbox,
    stamp: Stamp,
    account: Account,
    seconds: Arc<AtomicI64>,
    subscription: String,
    group: String,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: http::HeaderMap,
    text: String,
    body: Value,
}

impl Answer {
    fn code(&self) -> &str {
        self.body.get("error").unwrap_or(&self.body).text("/code")
    }

    #[track_caller]
    fn ok(self) -> Value {
        assert!(self.status < 300, "{self:?}");
        self.body
    }

    #[track_caller]
    fn refused(&self, words: &str) {
        assert!(self.status >= 400 && self.text.contains(words), "no {words:?} in {self:?}");
    }
}

impl Tenant {
    /// An Owner with the empty group `group`.
    fn new(adfs: bool) -> Self {
        let tenant = Self::open(adfs, None);
        tenant.sandbox.provide_stamp(tenant.stamp.clone());
        tenant.call("PUT", &tenant.group, here(json!({}))).ok();
        tenant
    }

    fn open(adfs: bool, state: Option<std::path::PathBuf>) -> Self {
        let seconds = Arc::new(AtomicI64::new(0));
        let elapsed = seconds.clone();
        let clock = Arc::new(move || {
            datetime!(2026-10-01 09:00 UTC) + Duration::seconds(elapsed.load(Ordering::Relaxed))
        });
        let options = Options { state, seed: Some(1), clock, times: StageTimes::default() };
        let sandbox = Sandbox::open(options).unwrap();
        let arm_host = ARM.trim_start_matches("https://").to_owned();
        let (stamp, account) =
            (Stamp { arm_host, region: "local".into(), adfs }, sandbox.account());
        let subscription = format!("/subscriptions/{}", account.subscription_id);
        let group = format!("{subscription}/resourceGroups/group");
        Self { sandbox, stamp, account, seconds, subscription, group }
    }

    fn now(&self) -> OffsetDateTime {
        self.sandbox.read(|world| world.now)
    }

    fn pass(&self, seconds: i64) {
        self.seconds.fetch_add(seconds, Ordering::Relaxed);
    }

    fn id(&self, path: &str) -> String {
        format!("{}/providers/Microsoft.{path}", self.group)
    }

    fn send(&self, method: &str, url: &str, headers: &[(&str, &str)], body: String) -> Answer {
        let request = http::Request::builder().method(method).uri(url);
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let response = self.sandbox.handle(request.body(body.into()).unwrap()).unwrap();
        let (head, body) = response.into_parts();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            text: String::from_utf8_lossy(&body).into_owned(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        }
    }

    fn token(&self, resource: &str) -> String {
        self.sandbox.read(|world| world.token(&self.account.app.object_id, resource).unwrap())
    }

    fn send_with(&self, token: &str, method: &str, url: &str, body: &Value) -> Answer {
        let bearer = format!("Bearer {token}");
        let headers = [("authorization", bearer.as_str()), ("content-type", "application/json")];
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.send(method, url, &headers, body)
    }

    /// A path that names no API version gets the stamp's newest.
    fn call(&self, method: &str, target: &str, body: Value) -> Answer {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let url = format!("{ARM}{path}?{query}&api-version={}", types::version_for(path));
        let token = self.token(&self.stamp.audience(Audience::Arm).unwrap());
        self.send_with(&token, method, &url, &body)
    }

    fn get(&self, target: &str) -> Answer {
        self.call("GET", target, Value::Null)
    }

    fn put(&self, path: &str, body: Value) -> Answer {
        self.call("PUT", &self.id(path), body)
    }

    /// Creates a resource, waits for it, and returns its id.
    #[track_caller]
    fn make(&self, path: &str, body: Value) -> String {
        self.put(path, body).ok();
        self.pass(120);
        self.id(path)
    }

    /// Each change alone is refused with these words. The body itself is then accepted, can be
    /// sent again as a GET shows it, and can have its tags changed.
    #[track_caller]
    fn refuses_each(&self, path: &str, good: &Value, spoilers: &[(&str, Value, &str)]) -> String {
        for (pointer, value, words) in spoilers {
            self.put(path, with(good, pointer, value.clone())).refused(words);
        }
        let id = self.make(path, good.clone());
        self.pass(600);
        self.make(path, self.get(&id).ok());
        if good.has("/location") {
            self.call("PATCH", &id, json!({"tags": {"team": "blue"}})).ok();
            self.pass(120);
            assert_eq!(self.get(&id).ok()["tags"], json!({"team": "blue"}));
        }
        id
    }

    fn subnet(&self) -> String {
        self.make("Network/virtualNetworks/net", network()) + "/subnets/nodes"
    }

    /// A body for an Ubuntu machine, whose interface exists and is in these pools.
    fn machine(&self, name: &str, subnet: &str, pools: &[&str]) -> Value {
        let pools = Vec::from_iter(pools.iter().map(|id| json!({"id": id})));
        let wiring = json!({"subnet": {"id": subnet}, "loadBalancerBackendAddressPools": pools});
        let nic = here(json!({"ipConfigurations": [{"name": "main", "properties": wiring}]}));
        let nic = self.make(&format!("Network/networkInterfaces/{name}"), nic);
        let image = json!({"publisher": "Canonical", "offer": "0001-com-ubuntu-server-jammy", "sku": "22_04-lts", "version": "latest"});
        here(json!({
            "hardwareProfile": {"vmSize": "Standard_DS4_v2"},
            "storageProfile": {"imageReference": image, "osDisk": {"createOption": "FromImage"}},
            "osProfile": {"computerName": name, "adminUsername": "core", "adminPassword": "Not-used-1234"},
            "networkProfile": {"networkInterfaces": [{"id": nic}]},
        }))
    }

    fn availability_set(&self, name: &str) -> Value {
        let body = with(&here(json!({})), "/sku/name", json!("Aligned"));
        json!({"id": self.make(&format!("Compute/availabilitySets/{name}"), body)})
    }
}

fn here(properties: Value) -> Value {
    json!({"location": "local", "properties": properties})
}

fn with(body: &Value, pointer: &str, value: Value) -> Value {
    let mut body = body.clone();
    let steps = pointer.split('/').skip(1);
    *steps.fold(&mut body, |place, step| match step.parse::<usize>() {
        Ok(index) => &mut place[index],
        Err(_) => &mut place[step],
    }) = value;
    body
}

fn network() -> Value {
    let subnet = json!({"name": "nodes", "properties": {"addressPrefix": "10.0.0.0/24"}});
    here(json!({"addressSpace": {"addressPrefixes": ["10.0.0.0/16"]}, "subnets": [subnet]}))
}

fn account() -> Value {
    json!({"location": "local", "kind": "Storage", "sku": {"name": "Standard_LRS"}})
}

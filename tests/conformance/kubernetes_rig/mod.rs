//! Kubernetes clusters to render, and their boot files as a machine would find them.

pub mod machine;
pub mod network;
pub mod node;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::prelude::*;
use serde_json::{Value, json};
use time::OffsetDateTime;
use touchpaper_blueprint::access;
use touchpaper_blueprint::kubernetes::boot::{self, Boot, Changes, Data, KmsKey, Member, Wiring};
use touchpaper_cluster::Secrets;
use touchpaper_cluster::kubernetes::{Kubernetes, secret};
use touchpaper_cluster::machines::{Machine, Ssh};
use touchpaper_plan::{Access, Bindings, Script, Start};

pub type Files = BTreeMap<String, String>;

/// Every printable character, and what a shell, ARM or PowerShell would act on.
pub fn awkward_text() -> String {
    (' '..='~').collect::<String>() + "$(touch /spliced)`touch /spliced`[concat('x')]"
}

/// A script as Azure's agent gets it.
pub struct Sent {
    pub script: String,
    pub variables: Vec<(String, String)>,
}

impl Sent {
    pub fn files(&self) -> Files {
        let texts = self.variables.iter().map(|it| &it.1).chain([&self.script]);
        texts.flat_map(|text| carried_by(text)).collect()
    }

    pub fn of(extension: &boot::Extension) -> Self {
        let script = decoded(extension.protected_settings["script"].as_str().unwrap());
        Self { script, variables: Vec::new() }
    }
}

/// For the first member. All commands have one time, so that none is overtaken by another.
pub fn data() -> Data<'static> {
    static NOW: LazyLock<OffsetDateTime> = LazyLock::new(OffsetDateTime::now_utc);
    static MEMBERS: LazyLock<[String; 1]> = LazyLock::new(|| ["control000000".to_owned()]);
    Data {
        now: *NOW,
        members: &*MEMBERS,
        node: &MEMBERS[0],
        bindings: access::bindings(&Access::default(), Bindings::FIRST),
        changes: Changes::default(),
        autoscaled: Vec::new(),
    }
}

pub struct Cluster {
    pub config: Kubernetes,
    pub secrets: Secrets,
    pub wiring: Wiring,
}

impl Cluster {
    /// Three members and one pool, on Ubuntu with Flannel, and then each JSON pointer's value.
    pub fn with(changes: &[(&str, Value)]) -> Self {
        Self::submitted(changes, Secrets::default())
    }

    pub fn submitted(changes: &[(&str, Value)], mut secrets: Secrets) -> Self {
        let config = config(changes);
        secrets.insert(secret::CLIENT_SECRET, awkward_text());
        secrets.insert(secret::REGISTRY_PASSWORD, awkward_text());
        secrets.insert(secret::JOIN_TOKEN, "abcdef.0123456789abcdef");
        secrets
            .merge(boot::secrets(&config, &secrets, OffsetDateTime::now_utc(), &random).unwrap());
        Self { config, secrets, wiring: wiring() }
    }

    pub fn boot(&self) -> Boot<'_> {
        Boot { name: "orchid", config: &self.config, secrets: &self.secrets, wiring: &self.wiring }
    }

    pub fn pool(&self) -> Member<'_> {
        Member::Pool(&self.config.pools[0])
    }

    pub fn custom_data(&self, member: Member) -> String {
        self.boot().custom_data(member).unwrap()
    }

    /// What makes the machine a node: a worker's extension, or a member's command.
    pub fn script(&self, member: Member, start: Start) -> Sent {
        match member {
            Member::ControlPlane => self.command(&Script::Members(start), &data()),
            Member::Pool(_) => self.extension(member),
        }
    }

    pub fn extension(&self, member: Member) -> Sent {
        Sent::of(&self.boot().extension(member).unwrap())
    }

    pub fn command(&self, script: &Script, data: &Data) -> Sent {
        let command = self.boot().command(script, data).unwrap();
        Sent { script: command.script, variables: command.secrets }
    }
}

pub fn random(bytes: &mut [u8]) {
    rand::fill(bytes);
}

pub fn config(changes: &[(&str, Value)]) -> Kubernetes {
    let ranges = |v4| json!({"v4": v4, "v6": null});
    let mut config = json!({
        "version": {"minor": 34, "patch": 3},
        "controlPlane": {
            "count": 3, "node": node("ubuntu"), "etcdDiskGb": 64,
            "apiServerFlags": {}, "controllerManagerFlags": {}, "schedulerFlags": {},
            "etcdFlags": {}, "cloudControllerFlags": {},
        },
        "join": null,
        "pools": [pool("linux", "ubuntu")],
        "api": {"private": false, "extraNames": ["api.example.com"]},
        "network": {
            "vnet": {"existing": {"resourceGroup": "net", "name": "net", "controlPlane": "a", "nodes": "b"}},
            "dualStack": false, "egress": "userDefinedRouting", "dnsServers": [], "allowedAddresses": [],
        },
        "pods": {
            "plugin": "flannel", "networkPolicy": false, "proxyMode": "iptables",
            "pods": ranges("10.244.0.0/16"), "services": ranges("10.96.0.0/16"),
        },
        "searchDomain": null,
        "outboundCheck": true,
        "ssh": Ssh::default(),
        "identity": {"userAssigned": {}},
        "encryption": "none",
        "oidc": null,
        "registry": null,
        "suppliedCa": false,
        "cloudProvider": {},
        "existingResources": [],
        "addons": {"azureDisk": false, "azureFiles": false, "metricsServer": false},
        "manifests": [],
    });
    for (pointer, value) in changes {
        *config.pointer_mut(pointer).unwrap_or_else(|| panic!("no {pointer}")) = value.clone();
    }
    serde_json::from_value(config).unwrap()
}

pub fn pool(name: &str, os: &str) -> Value {
    json!({"name": name, "count": 2, "node": node(os), "backendPools": []})
}

fn node(os: &str) -> Value {
    json!({
        "machine": Machine::default(), "placement": {"scaleSet": {"singlePlacementGroup": false}},
        "os": os, "addressCount": 1, "maxPods": 110, "auditd": false,
        "labels": {}, "taints": [], "kubeletFlags": {}, "sysctls": {},
    })
}

pub fn azure_cni() -> Vec<(&'static str, Value)> {
    vec![("/pods/plugin", json!("azure")), ("/pods/pods", Value::Null)]
}

/// As many options as go together. The issuer is on loopback, because an API server dials it.
pub fn every_option() -> Vec<(&'static str, Value)> {
    let oidc = json!({"issuerUrl": "https://127.0.0.1:1", "clientId": "app", "adminGroups": [awkward_text()]});
    let registry = json!({"server": "r.example.com", "username": "me", "imageRepository": "r.example.com/k8s"});
    vec![
        (
            "/pools",
            json!([pool("linux", "ubuntu"), pool("win", "windows"), pool("flat", "flatcar")]),
        ),
        ("/pods/plugin", json!("calico")),
        ("/pods/networkPolicy", json!(true)),
        ("/pods/proxyMode", json!("ipvs")),
        ("/encryption", json!("key")),
        ("/oidc", oidc),
        ("/registry", registry),
        ("/searchDomain", json!("corp.example.com")),
        ("/identity", json!({"servicePrincipal": {"clientId": "app"}})),
        ("/controlPlane/apiServerFlags", json!({"event-ttl": "2h"})),
        ("/controlPlane/cloudControllerFlags", json!({"v": awkward_text()})),
        ("/pools/0/node/auditd", json!(true)),
        ("/pools/0/node/machine/gpu", json!(true)),
        ("/pools/0/node/labels", json!({"team": "0123", "example.com/on": "true"})),
        ("/pools/0/node/taints", json!([{"key": "gpu", "value": "", "effect": "NoExecute"}])),
        ("/pools/0/node/kubeletFlags", json!({"eviction-hard": "memory.available<750Mi"})),
        ("/pools/0/node/sysctls", json!({"net.ipv4.ip_local_port_range": "1024 65000"})),
        (
            "/pools/1/node/taints",
            json!([{"key": "os", "value": "windows", "effect": "NoSchedule"}]),
        ),
        ("/pools/2/node/machine/sgx", json!(true)),
    ]
}

fn wiring() -> Wiring {
    let text = String::from;
    Wiring {
        tags: Default::default(),
        api_address: [127, 0, 0, 1].into(),
        api_names: vec![text("orchid.eastus.cloudapp.azure.com"), text("203.0.113.7")],
        cloud: touchpaper_cluster::Cloud::PUBLIC,
        authority: None,
        shared_set: None,
        way_out_revision: text("0"),
        tenant_id: text("tenant"),
        subscription_id: text("subscription"),
        region: text("eastus"),
        group: text("orchid"),
        vnet_group: text("net"),
        vnet: text("net"),
        subnet: text("b"),
        security_group: text("nodes"),
        security_group_group: text("orchid"),
        route_table: None,
        load_balancer: text("kubernetes"),
        identity_client_id: Some(text("client")),
        kms_key: Some(KmsKey { vault: text("vault"), name: text("etcd"), version: text("0f") }),
    }
}

pub fn decoded(base64: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(base64).unwrap()).unwrap()
}

/// What a cloud-config or an Ignition config writes.
pub fn written_by(custom_data: &str) -> Files {
    let config: Value =
        serde_json::from_str(custom_data.trim_start_matches("#cloud-config")).unwrap();
    let files = config.get("write_files").unwrap_or(&config["storage"]["files"]);
    let file = |entry: &Value| {
        let contents =
            entry.get("content").unwrap_or(&entry["contents"]["source"]).as_str().unwrap();
        (
            entry["path"].as_str().unwrap().to_owned(),
            decoded(contents.trim_start_matches("data:;base64,")),
        )
    };
    files.as_array().unwrap().iter().map(file).collect()
}

/// What follows a script's code.
pub fn carried_by(script: &str) -> Files {
    let file = |line: &str| {
        let words: Vec<_> = line.strip_prefix("#file ")?.split(' ').collect();
        Some((words[1].to_owned(), decoded(words[2])))
    };
    script.lines().filter_map(file).collect()
}

pub fn documents(yaml: &str) -> Vec<Value> {
    yaml.split("\n---\n").map(|document| serde_json::from_str(document).unwrap()).collect()
}

pub fn yaml(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("{document:#}")).collect::<Vec<_>>().join("\n---\n")
}

//! Stands in, inside guests, for three programs that no package has. Its own name says which.
//! Each runs under the real manifest, with the rights and the way to the API that this gives it.

mod certificate;
#[path = "../tls.rs"]
mod tls;

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use reqwest::{Certificate, Client, Method};
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::macros::format_description;
use tokio::net::TcpListener;
use tokio::time::sleep;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const LEASE_SECONDS: u64 = 15;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let authority = Certificate::from_pem(&fs::read(format!("{ACCOUNT}/ca.crt"))?)?;
    let client = Client::builder().tls_certs_only([authority]).timeout(Duration::from_secs(30));
    let pod = Pod(client.build()?);
    match env::args().next().unwrap_or_default().rsplit('/').next() {
        Some("cloud-node-manager") => node_manager(&pod).await,
        Some("cloud-controller-manager") => controller(&pod).await,
        Some("flanneld") => flanneld(&pod).await,
        other => Err(format!("this stands in for no program named {other:?}").into()),
    }
}

struct Pod(Client);

impl Pod {
    async fn api(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let [host, port] = ["HOST", "PORT"].map(|it| env::var(format!("KUBERNETES_SERVICE_{it}")));
        let kind = if method == Method::PATCH { "merge-patch+json" } else { "json" };
        let request = (self.0.request(method, format!("https://{}:{}{path}", host?, port?)))
            .bearer_auth(fs::read_to_string(format!("{ACCOUNT}/token"))?)
            .header("content-type", format!("application/{kind}"))
            .body(if body.is_null() { String::new() } else { body.to_string() });
        Ok(request.send().await?.error_for_status()?.json().await?)
    }

    async fn get(&self, path: &str) -> Result<Value> {
        self.api(Method::GET, path, &Value::Null).await
    }

    async fn metadata(&self, path: &str) -> Result<Value> {
        let request = self.0.get(format!("http://169.254.169.254/metadata/{path}"));
        Ok(request.header("metadata", "true").send().await?.error_for_status()?.json().await?)
    }
}

fn flag(name: &str) -> Result<String> {
    let value = env::args().find_map(|it| Some(it.strip_prefix(&format!("--{name}="))?.to_owned()));
    Ok(value.ok_or(format!("--{name} is missing"))?)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn serve_health(listener: impl axum::serve::Listener<Addr = std::net::SocketAddr>) {
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async || "ok")).into_future());
}

/// Gives the node its address and provider id from instance metadata, and takes its taint off.
async fn node_manager(pod: &Pod) -> Result {
    let name = flag("node-name")?;
    let path = format!("/api/v1/nodes/{name}");
    let metadata = pod.metadata("instance?api-version=2021-10-01").await?;
    let address = &metadata["network"]["interface"][0]["ipv4"]["ipAddress"][0]["privateIpAddress"];
    let addresses =
        json!([{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}]);
    let status = json!({"status": {"addresses": addresses}});
    pod.api(Method::PATCH, &format!("{path}/status"), &status).await?;
    loop {
        let node = pod.get(&path).await?;
        let taints = items(&node["spec"]["taints"]).filter(|it| it["key"] != UNINITIALIZED);
        let patch = json!({
            "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
            "spec": {
                "providerID": format!("azure://{}", text(&metadata["compute"]["resourceId"])),
                "taints": Vec::from_iter(taints),
            },
        });
        match pod.api(Method::PATCH, &path, &patch).await {
            Ok(_) => return std::future::pending().await,
            Err(error) => eprintln!("{error:?}"),
        }
        sleep(Duration::from_secs(1)).await;
    }
}

/// Competes for the leader's Lease. The leader asks for a token as `azure.json` says, and exits
/// without one.
async fn controller(pod: &Pod) -> Result {
    let config: Value = serde_json::from_slice(&fs::read(flag("cloud-config")?)?)?;
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let listener = TcpListener::bind(format!("0.0.0.0:{}", flag("secure-port")?)).await?;
    serve_health(tls::TlsListener::new(
        listener,
        &own.cert.pem(),
        &own.signing_key.serialize_pem(),
    )?);

    let identity = format!("{}_{:x}", host_name()?, rand::random::<u64>());
    let (mut seen, mut signed_in) = ((Value::Null, Instant::now()), false);
    loop {
        match hold_lease(pod, &identity, &mut seen).await {
            Ok(true) if !signed_in => {
                sign_in(pod, &config).await?;
                signed_in = true;
            }
            Ok(_) => {}
            Err(error) => eprintln!("{error:?}"),
        }
        sleep(Duration::from_secs(2)).await;
    }
}

async fn sign_in(pod: &Pod, config: &Value) -> Result {
    if config["aadClientCertPath"].is_string() {
        return certificate::sign_in(config).await;
    }
    let query = format!(
        "api-version=2018-02-01&resource=https://management.azure.com/&client_id={}",
        text(&config["userAssignedIdentityID"])
    );
    pod.metadata(&format!("identity/oauth2/token?{query}")).await.map(drop)
}

/// `seen` is the Lease as it last changed, and when that was noticed.
async fn hold_lease(pod: &Pod, identity: &str, seen: &mut (Value, Instant)) -> Result<bool> {
    let now = OffsetDateTime::now_utc().format(format_description!(
        "[year]-[month]-[day]T[hour]:[minute]:[second].[subsecond digits:6]Z"
    ))?;
    let acquired = json!({
        "holderIdentity": identity, "leaseDurationSeconds": LEASE_SECONDS,
        "acquireTime": now, "renewTime": now,
    });
    let path = format!("{LEASES}/cloud-controller-manager");
    let Ok(mut lease) = pod.get(&path).await else {
        let lease = json!({"metadata": {"name": "cloud-controller-manager"}, "spec": acquired});
        return pod.api(Method::POST, LEASES, &lease).await.map(|_| true);
    };
    if lease["spec"] != seen.0 {
        *seen = (lease["spec"].clone(), Instant::now());
    }
    if lease["spec"]["holderIdentity"] == identity {
        lease["spec"]["renewTime"] = now.into();
    } else if seen.1.elapsed().as_secs() >= LEASE_SECONDS {
        lease["spec"] = acquired;
    } else {
        return Ok(false);
    }
    pod.api(Method::PUT, &path, &lease).await.map(|_| true)
}

/// Keeps a VXLAN mesh between the nodes' ranges, on Flannel's port.
async fn flanneld(pod: &Pod) -> Result {
    serve_health(TcpListener::bind("0.0.0.0:8081").await?);
    let config: Value = serde_json::from_slice(&fs::read("/etc/kube-flannel/net-conf.json")?)?;
    let (own, mut applied) = (host_name()?.to_lowercase(), String::new());
    loop {
        match pod.get("/api/v1/nodes").await {
            Ok(nodes) => {
                let script = mesh(&nodes, &own, text(&config["Network"])).unwrap_or_default();
                if script != applied
                    && Command::new("sh").args(["-ec", &script]).status()?.success()
                {
                    applied = script;
                }
            }
            Err(error) => eprintln!("{error:?}"),
        }
        sleep(Duration::from_secs(10)).await;
    }
}

/// The commands that make it, once this node has a range and an address. The shell has an `ip` of
/// its own, which knows no VXLAN.
fn mesh(nodes: &Value, own: &str, network: &str) -> Option<String> {
    let places = Vec::from_iter(items(&nodes["items"]).filter_map(|node| {
        let range: ipnet::Ipv4Net = text(&node["spec"]["podCIDR"]).parse().ok()?;
        let address = items(&node["status"]["addresses"]).find(|it| it["type"] == "InternalIP")?;
        let mac =
            format!("02:00:{}", range.addr().octets().map(|it| format!("{it:02x}")).join(":"));
        Some((node["metadata"]["name"] == own, range, mac, text(&address["address"])))
    }));
    let (_, range, mac, _) = places.iter().find(|(is_own, ..)| *is_own)?;
    let masquerade = format!("POSTROUTING -t nat -s {network} ! -d {network} -j MASQUERADE");
    let mut script = format!(
        "[ -e /sys/class/net/flannel.1 ] ||
            /usr/sbin/ip link add flannel.1 address {mac} up type vxlan id 1 dstport 8472 dev eth0 nolearning
        /usr/sbin/ip address replace {}/32 dev flannel.1
        iptables -C {masquerade} || iptables -A {masquerade}
        echo {range} >/run/flannel/subnet\n",
        range.addr()
    );
    for (_, range, mac, address) in places.iter().filter(|(is_own, ..)| !is_own) {
        script += &format!(
            "/usr/sbin/ip neighbour replace {gateway} lladdr {mac} dev flannel.1
            bridge fdb replace {mac} dev flannel.1 dst {address}
            /usr/sbin/ip route replace {range} via {gateway} dev flannel.1 onlink\n",
            gateway = range.addr()
        );
    }
    Some(script)
}

fn host_name() -> Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/hostname")?.trim().to_owned())
}

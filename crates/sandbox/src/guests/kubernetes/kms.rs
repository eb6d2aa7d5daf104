//! Encryption of Secrets, without whose key an API server never becomes healthy.

use std::time::Duration;

use serde_json::Value;

use super::identity::{AZURE_JSON, Session};
use super::orders::{Orders, argument, documents, flag};
use super::provision::Obstacle;
use crate::arm::id;
use crate::wire::Json;
use crate::world::World;

const HEALTH_CHECK_TIME: Duration = Duration::from_mins(10);
const MANIFESTS: &str = "/etc/touchpaper/root/etc/kubernetes/manifests/";

/// `config` is the cluster's `ClusterConfiguration`.
pub(super) fn check(
    world: &mut World,
    machine: &str,
    orders: &Orders,
    config: &Value,
) -> Result<(), Obstacle> {
    load_providers(world, machine, orders, &config["apiServer"]).map_err(|why| {
        Obstacle::lasting(HEALTH_CHECK_TIME, format!("kube-apiserver is not healthy: {why}"))
    })
}

fn load_providers(
    world: &mut World,
    machine: &str,
    orders: &Orders,
    server: &Value,
) -> Result<(), String> {
    let path = flag(&server["extraArgs"], "encryption-provider-config");
    if path.is_empty() {
        return Ok(());
    }
    let is_mounted = |path| {
        server.items("/extraVolumes").iter().any(|it| id::within(path, it.text("/mountPath")))
    };
    let encryption = documents(orders.staged(path)).next().unwrap_or_default();
    if !is_mounted(path) || encryption["kind"] != "EncryptionConfiguration" {
        return Err(format!("error opening encryption provider configuration file {path:?}"));
    }
    let providers = encryption.items("/resources").iter().flat_map(|it| it.items("/providers"));
    for socket in providers.filter_map(|provider| provider["kms"]["endpoint"].as_str()) {
        let arguments = plugin(orders, socket)
            .filter(|_| is_mounted(socket.trim_start_matches("unix://")))
            .ok_or_else(|| format!("[-]kms-providers failed: nothing listens at {socket}"))?;
        use_key(world, machine, orders, &arguments)
            .map_err(|why| format!("[-]kms-providers failed: {why}"))?;
    }
    Ok(())
}

/// The arguments of the static pod that listens at the socket.
fn plugin(orders: &Orders, socket: &str) -> Option<Value> {
    let manifests = orders.files.iter().filter(|(path, _)| path.starts_with(MANIFESTS));
    let pods = manifests.flat_map(|(_, text)| documents(text));
    pods.map(|pod| pod.at("/spec/containers/0/args").clone())
        .find(|arguments| argument(arguments, "listen-addr") == Some(socket))
}

fn use_key(
    world: &mut World,
    machine: &str,
    orders: &Orders,
    arguments: &Value,
) -> Result<(), String> {
    let Session { object_id, .. } = Session::open(world, machine, orders.staged(AZURE_JSON), "")?;
    let [vault, name, version] = ["keyvault-name", "key-name", "key-version"]
        .map(|it| argument(arguments, it).unwrap_or_default());
    let found = world.cloud.named("Microsoft.KeyVault/vaults", vault).next();
    let found = found.ok_or_else(|| format!("lookup of the vault {vault}: no such host"))?;
    let key = format!("{}/keys/{name}", found.id);
    let operations = ["encrypt", "decrypt"];
    let by_role = found.body["properties"]["enableRbacAuthorization"] != false;
    let may = |verb| {
        world.may_data(&object_id, &format!("Microsoft.KeyVault/vaults/keys/{verb}/action"), &key)
    };
    if !by_role || !operations.into_iter().all(may) {
        return Err("Status=403 Code=\"Forbidden\": Caller is not authorized to use the key".into());
    }
    let key = world.cloud.get(&key).map(|key| &key.body["properties"]);
    let key = key.filter(|key| id::name(key.text("/keyUriWithVersion")) == version);
    let key = key.ok_or_else(|| format!("Status=404 Code=\"KeyNotFound\": {name}/{version}"))?;
    let allows = |verb| !key.has("/keyOps") || key.items("/keyOps").iter().any(|it| it == verb);
    let is_usable = key.text("/kty").starts_with("RSA")
        && key["attributes"]["enabled"] != false
        && operations.into_iter().all(allows);
    is_usable.then_some(()).ok_or_else(|| "Operation encrypt is not permitted on this key.".into())
}

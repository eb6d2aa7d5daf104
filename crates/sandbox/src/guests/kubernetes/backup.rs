//! Snapshots of etcd. A simulated one is the cluster's state, as JSON.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use serde_json::Value;

use super::cluster::Cluster;
use super::orders::Orders;
use super::provision::{Next, Obstacle};
use super::served;
use crate::guests::{client, machine};
use crate::world::World;

const TRANSFER_TRIES: Duration = Duration::from_secs(15);

pub(super) fn snapshot(
    world: &mut World,
    machine: &str,
    orders: &Orders,
) -> Result<Next, Obstacle> {
    let cluster = served(world, machine)
        .ok_or_else(|| Obstacle::fatal("Failed: etcd has no quorum on this member."))?;
    let mut state = serde_json::to_value(cluster).unwrap_or_default();
    // These are on the members' disks, and not in etcd.
    (state["authority_key"], state["serving"]["key"], state["members"]) =
        ("".into(), "".into(), serde_json::json!({}));
    let text = state.to_string();
    let request = http::Request::put(url(orders)).header("x-ms-blob-type", "BlockBlob");
    transfer(world, machine, request, text.clone()).map_err(|why| {
        Obstacle::lasting(TRANSFER_TRIES, format!("{why}\nFailed: cannot upload the snapshot."))
    })?;
    Ok(Next::Answer(format!("{} {}", text.len(), hex::encode(digest(&SHA256, text.as_bytes())))))
}

pub(super) fn reset(world: &mut World, machine: &str, orders: &Orders) -> Result<Next, Obstacle> {
    let mut snapshot = None;
    if !url(orders).is_empty() {
        let bytes = transfer(world, machine, http::Request::get(url(orders)), String::new())
            .map_err(|why| {
                Obstacle::lasting(
                    TRANSFER_TRIES,
                    format!("{why}\nFailed: cannot download the snapshot, so nothing was reset."),
                )
            })?;
        if hex::encode(digest(&SHA256, &bytes)) != orders.order("sha256") {
            return Err(Obstacle::fatal(
                "Failed: the snapshot is not as it was uploaded, so nothing was reset.",
            ));
        }
        snapshot = Some(String::from_utf8_lossy(&bytes).into_owned());
    }
    world.guests.kubernetes.counts.is_stale = true;
    if let Some(host) = world.guests.kubernetes.hosts.get_mut(machine) {
        host.has_served &= snapshot.is_none();
        host.snapshot = snapshot.or(host.snapshot.take());
        (host.provisioned, host.membership) = (false, None);
        (host.has_unfinished_join, host.has_expired_kubelet) = (false, false);
    }
    Ok(Next::Answer(String::new()))
}

/// The cluster that the machine's snapshot holds, without members.
pub(super) fn restored(world: &mut World, machine: &str) -> Result<Cluster, Obstacle> {
    let snapshot =
        world.guests.kubernetes.hosts.get_mut(machine).and_then(|host| host.snapshot.take());
    let cluster = snapshot.and_then(|text| serde_json::from_str::<Cluster>(&text).ok());
    let cluster = cluster
        .ok_or_else(|| Obstacle::fatal("Failed: this machine does not have the snapshot."))?;
    Ok(Cluster { learner: None, term: None, ..cluster })
}

/// From curl's configuration. Empty if the command has none.
fn url(orders: &Orders) -> String {
    let quoted = orders.file("/blob").strip_prefix("url = ").unwrap_or_default();
    serde_json::from_str::<Value>(quoted)
        .ok()
        .and_then(|it| it.as_str().map(str::to_owned))
        .unwrap_or_default()
}

fn transfer(
    world: &mut World,
    machine: &str,
    request: http::request::Builder,
    body: String,
) -> Result<Bytes, String> {
    machine::reach_internet(world, machine)?;
    let response = client::send(world, request, body)?;
    match response.status().as_u16() {
        200..300 => Ok(response.into_body()),
        status => Err(format!("curl: (22) The requested URL returned error: {status}")),
    }
}

//! The data plane of Blob Storage. Accounts and containers are ARM's; the blobs are kept here.

mod access;
mod account_key;
mod blobs;
mod containers;
mod copy;
mod delegation;
mod public;
mod refusal;
mod sas;
#[cfg(test)]
pub(crate) mod scene;
mod service_sas;
mod stamp;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use self::blobs::Blob;
pub use self::containers::is_name as is_container_name;
pub use self::copy::disk_image;
use self::refusal::Refusal;
use crate::arm::Resource;
use crate::table::{Table, Tables};
use crate::wire::{self, Json, Request, Response, Unreachable, WithHeader};
use crate::world::{Hosts, World};

#[derive(Default, Serialize, Deserialize)]
pub struct Storage {
    /// By `account/container`, then by name.
    containers: Table<String, BTreeMap<String, Blob>>,
    /// Numbers the ETags.
    writes: u64,
    /// What every delegation key is derived from, so that none needs to be stored.
    root_key: Option<[u8; 32]>,
}

impl Storage {
    pub(crate) fn tables(&mut self) -> Tables<'_> {
        vec![("blob containers", &mut self.containers)]
    }
}

/// What a URL names. The container and the blob may be empty.
struct Target {
    account: String,
    account_id: String,
    account_serial: u64,
    is_on_stamp: bool,
    container: String,
    blob: String,
}

impl Target {
    fn new(world: &World, account: &Resource, path: &str) -> Self {
        let path = path.strip_prefix('/').unwrap_or(path);
        let (container, blob) = path.split_once('/').unwrap_or((path, ""));
        Self {
            account: account.name().to_owned(),
            account_id: account.id.clone(),
            account_serial: account.serial,
            is_on_stamp: world.cloud.stamp_holding(&account.id).is_some(),
            container: container.to_owned(),
            blob: blob.to_owned(),
        }
    }

    fn container_id(&self) -> String {
        format!("{}/blobServices/default/containers/{}", self.account_id, self.container)
    }

    fn key(&self) -> String {
        format!("{}/{}", self.account, self.container)
    }

    fn require_container(&self, world: &World) -> Result<(), Refusal> {
        world.cloud.get(&self.container_id()).map(drop).ok_or(refusal::NO_CONTAINER)
    }

    fn find<'a>(&self, world: &'a World) -> Option<&'a Blob> {
        world.storage.containers.get(&self.key())?.get(&self.blob)
    }

    fn existing<'a>(&self, world: &'a World) -> Result<&'a Blob, Refusal> {
        self.require_container(world)?;
        self.find(world).ok_or(refusal::NO_BLOB)
    }
}

pub fn handle(
    world: &mut World,
    account: &str,
    request: &Request,
) -> Result<Response, Unreachable> {
    let host = request.uri().host().unwrap_or_default();
    if host == public::HOST {
        return Ok(public::answer(request));
    }
    let Some(account) = world.cloud.storage_account(account).filter(|it| answers_at(it, host))
    else {
        return Err(Unreachable(format!("lookup {host}: no such host")));
    };
    let target = Target::new(world, account, &wire::path(request));
    let answer = admit(account, request).and_then(|()| route(world, &target, request));

    // Not drawn at random, because a read must leave the world as it was.
    let call = format!("{} {} {}", world.now, request.method(), request.uri().path());
    let id = Uuid::new_v5(&Uuid::NAMESPACE_URL, call.as_bytes()).to_string();
    let mut response = answer.unwrap_or_else(|refusal| refusal.response(&id, world.now));
    if request.method() == http::Method::HEAD {
        response.body_mut().clear();
    }
    Ok(response.with("x-ms-request-id", id))
}

/// Whether a host name resolves to an account.
pub fn serves(world: &World, host: &str) -> bool {
    let account = host.split_once(".blob.").and_then(|(name, _)| world.cloud.storage_account(name));
    host == public::HOST || account.is_some_and(|account| answers_at(account, host))
}

/// Drops the blobs of a container that has been deleted.
pub fn forget(world: &mut World, account: &str, container: &str) {
    world.storage.containers.remove(&format!("{account}/{container}"));
}

/// An account's name resolves once it is made, and only in its own cloud.
fn answers_at(account: &Resource, host: &str) -> bool {
    // An account that only stands in for the user's has no endpoint of its own.
    let suffix = Hosts::of_region(account.body.text("/location")).storage;
    let usual = format!("https://{}.blob.{suffix}/", account.name());
    let endpoint = account.body.at("/properties/primaryEndpoints/blob").as_str().unwrap_or(&usual);
    account.succeeded() && endpoint.eq_ignore_ascii_case(&format!("https://{host}/"))
}

/// The account's own network rules. Every caller comes from the internet.
fn admit(account: &Resource, request: &Request) -> Result<(), Refusal> {
    let properties = account.body.at("/properties");
    if properties.text("/publicNetworkAccess").eq_ignore_ascii_case("Disabled")
        || properties.text("/networkAcls/defaultAction").eq_ignore_ascii_case("Deny")
    {
        Err(refusal::FIREWALL)
    } else if !is_https(request) && properties["supportsHttpsTrafficOnly"] != false {
        Err(refusal::HTTPS_ONLY)
    } else {
        Ok(())
    }
}

fn is_https(request: &Request) -> bool {
    request.uri().scheme_str() == Some("https")
}

fn route(world: &mut World, target: &Target, request: &Request) -> Result<Response, Refusal> {
    let grant = access::authenticate(world, target, request)?;
    if target.is_on_stamp
        && let Some(log) = stamp::serial_log(world, target, &grant, request)
    {
        return log;
    }
    let parameter = |name| wire::query(request, name).unwrap_or_default();
    let (kind, part) = (parameter("restype"), parameter("comp"));
    let operation = (request.method().as_str(), kind.as_str(), part.as_str());
    if target.container.is_empty() {
        return match operation {
            ("POST", "service", "userdelegationkey") if target.is_on_stamp => {
                Err(refusal::INVALID_QUERY)
            }
            ("POST", "service", "userdelegationkey") => {
                delegation::issue(world, target, &grant, request)
            }
            _ => Err(refusal::NOT_SIMULATED),
        };
    }
    if !containers::is_name(&target.container) || target.blob.chars().count() > 1024 {
        return Err(refusal::INVALID_NAME);
    }
    match (target.blob.is_empty(), operation) {
        (true, ("PUT", "container", "")) => containers::create(world, target, &grant),
        (true, ("GET" | "HEAD", "container", "")) => containers::get(world, target, &grant),
        (true, ("DELETE", "container", "")) => containers::delete(world, target, &grant),
        (true, ("GET", "container", "list")) => containers::list(world, target, &grant, request),
        (false, ("PUT", "", "")) if request.headers().contains_key("x-ms-copy-source") => {
            copy::start(world, target, &grant, request)
        }
        (false, ("PUT", "", "")) => blobs::put(world, target, &grant, request),
        (false, ("GET" | "HEAD", "", "")) => blobs::get(world, target, &grant, request),
        (false, ("DELETE", "", "")) => blobs::delete(world, target, &grant, request),
        _ => Err(refusal::NOT_SIMULATED),
    }
}

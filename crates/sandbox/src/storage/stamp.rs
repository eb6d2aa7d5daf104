//! Blob Storage on Azure Stack Hub: older versions, keys as the only credential, and the blobs
//! that a user or a machine puts there.

use std::collections::BTreeMap;

use serde_json::json;

use super::access::{Grant, Need};
use super::blobs::{self, BINARY, Blob, Content, Data};
use super::copy::DISK_LENGTH;
use super::refusal::{self, Refusal};
use super::{Target, account_key, containers, service_sas};
use crate::arm::{self, Fault};
use crate::wire::{self, Request, Response};
use crate::world::World;
use crate::{Existing, Sandbox, guests};

const VERSIONS: [&str; 11] = [
    "2019-07-07",
    "2019-02-02",
    "2018-11-09",
    "2018-03-28",
    "2017-11-09",
    "2017-07-29",
    "2017-04-17",
    "2016-05-31",
    "2015-12-11",
    "2015-07-08",
    "2015-04-05",
];

/// The file that the user uploaded, by whose name a machine knows that it boots CoreOS.
const UPLOADED_IMAGE: &str = "file:///rhcos-azurestack.x86_64.vhd";

pub(super) fn authenticate(
    world: &World,
    target: &Target,
    request: &Request,
) -> Result<Grant, Refusal> {
    let version = wire::header(request, "x-ms-version");
    if version.is_some_and(|version| !VERSIONS.contains(&version)) {
        return Err(refusal::INVALID_HEADER.with("HeaderName", "x-ms-version"));
    }
    if wire::query(request, "sig").is_some() {
        let is_known = wire::query(request, "sv").is_some_and(|it| VERSIONS.contains(&it.as_str()));
        if !is_known || wire::query(request, "skoid").is_some() {
            return Err(super::sas::malformed());
        }
        return service_sas::verify(world, target, request);
    }
    let authorization = wire::header(request, "authorization").ok_or(refusal::NOT_PUBLIC)?;
    match authorization.strip_prefix("SharedKey ") {
        None => Err(refusal::NOT_AUTHENTICATED
            .because("Only the authentication scheme SharedKey is supported.")),
        Some(_) if version.is_none() => {
            Err(refusal::MISSING_HEADER.with("HeaderName", "x-ms-version"))
        }
        Some(proof) => account_key::verify(world, target, request, proof),
    }
}

/// Answers a read of a machine's serial log, if the request is one.
pub(super) fn serial_log(
    world: &World,
    target: &Target,
    grant: &Grant,
    request: &Request,
) -> Option<Result<Response, Refusal>> {
    let url = format!("{}{}", wire::origin(request), wire::path(request));
    let machine = arm::stamp::compute::machine_logging_to(world, &url)?;
    let read = |()| blobs::read(guests::serial_log(world, machine).into(), request);
    request.method().is_safe().then(|| grant.allow(world, target, Need::Read).and_then(read))
}

impl Sandbox {
    /// Uploads CoreOS to `https://{account}.blob.{suffix}/{container}/{name}.vhd` on a stamp, as
    /// its user does once. A new account goes in the group `os-images-{region}`.
    pub fn provide_os_image(&self, url: &str) {
        if let Err(fault) = self.change(|world| upload_image(world, url)) {
            tracing::warn!("the sandbox cannot upload the boot image: {}", fault.message);
        }
    }
}

fn upload_image(world: &mut World, url: &str) -> Result<(), Fault> {
    let elsewhere = || Fault::bad("InvalidUri", "Its URL names no blob of a stamp's storage.");
    let request = http::Request::get(url).body(bytes::Bytes::new()).map_err(|_| elsewhere())?;
    let stamp = world.cloud.stamps.of_request(&request).ok_or_else(elsewhere)?.clone();
    let host = request.uri().host().unwrap_or_default();
    let name = stamp.account_at(host).ok_or_else(elsewhere)?;
    if world.cloud.storage_account(name).is_none() {
        let subscription = world.directory.account.subscription_id.clone();
        let (group, region) = (format!("os-images-{}", stamp.region), stamp.region.clone());
        let id = format!(
            "/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Storage/storageAccounts/{name}"
        );
        world.provide(Existing::Resource { id, region })?;
    }
    let account = world.cloud.storage_account(name).filter(|it| super::answers_at(it, host));
    let target = Target::new(world, account.ok_or_else(elsewhere)?, &wire::path(&request));
    if !containers::is_name(&target.container) || target.blob.is_empty() {
        return Err(elsewhere());
    }
    if target.require_container(world).is_err() {
        world.put_unchecked(&target.container_id(), json!({"properties": {}}));
    }
    let data = Data::Disk(UPLOADED_IMAGE.to_owned());
    let content = Content { length: DISK_LENGTH, media_type: BINARY.into(), data };
    let (etag, metadata) = (blobs::next_etag(world), BTreeMap::new());
    let blob = Blob { etag, modified: world.now, metadata, content, copy: None };
    world.storage.containers.entry(target.key()).or_default().entry(target.blob).or_insert(blob);
    Ok(())
}

//! Copy Blob, and whether what it made can become a machine image.

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::access::{self, Grant, Need};
use super::blobs::{self, BINARY, Content, Data, http_date};
use super::refusal::{self, Refusal};
use super::{Target, admit};
use crate::arm::Resource;
use crate::wire::{self, Request, Response, WithHeader};
use crate::world::{CLOUDS, World};

/// A fixed VHD of 16 GiB, with its footer.
pub const DISK_LENGTH: u64 = (16 << 30) + 512;
const FOREIGN_LENGTH: u64 = 1 << 30;
const LONGEST_SOURCE: usize = 2048;

#[derive(Clone, Serialize, Deserialize)]
pub struct Transfer {
    id: String,
    /// Without its query, which may be a secret.
    source: String,
    started: OffsetDateTime,
    finishes: OffsetDateTime,
}

impl Transfer {
    pub fn is_pending(&self, now: OffsetDateTime) -> bool {
        now < self.finishes
    }

    pub fn announce(&self, response: Response, now: OffsetDateTime) -> Response {
        let status = if self.is_pending(now) { "pending" } else { "success" };
        response.with("x-ms-copy-id", &self.id).with("x-ms-copy-status", status)
    }

    pub fn describe(&self, response: Response, length: u64, now: OffsetDateTime) -> Response {
        let response = self.announce(response, now).with("x-ms-copy-source", &self.source);
        if self.is_pending(now) {
            let share = (now - self.started) / (self.finishes - self.started);
            let copied = (length as f64 * share) as u64;
            return response.with("x-ms-copy-progress", format!("{copied}/{length}"));
        }
        response
            .with("x-ms-copy-progress", format!("{length}/{length}"))
            .with("x-ms-copy-completion-time", http_date(self.finishes))
    }
}

pub fn start(
    world: &mut World,
    target: &Target,
    grant: &Grant,
    request: &Request,
) -> Result<Response, Refusal> {
    blobs::check_write(world, target, grant, request)?;
    // Either header makes this a synchronous copy, which cannot carry a disk image.
    if ["x-ms-requires-sync", "x-ms-blob-type"].iter().any(|it| request.headers().contains_key(*it))
    {
        return Err(refusal::NOT_SIMULATED);
    }
    let url = wire::header(request, "x-ms-copy-source").filter(|url| url.len() <= LONGEST_SOURCE);
    let source = url.and_then(request_for);
    let source = source.ok_or(refusal::INVALID_HEADER.with("HeaderName", "x-ms-copy-source"))?;
    // No stamp is known to copy from another cloud, or to be reached by one.
    if world.cloud.stamps.of_request(&source) != world.cloud.stamps.of_request(request) {
        return Err(refusal::FOREIGN_SOURCE);
    }
    let content = match account_of(world, &source).map(|name| world.cloud.storage_account(name)) {
        Some(Some(account)) => read_simulated(world, account, &source, target, grant)?,
        None if target.is_on_stamp => return Err(refusal::FOREIGN_SOURCE),
        Some(None) if wire::path(&source).ends_with(".vhd") => {
            let data = Data::Disk(location(&source));
            Content { length: DISK_LENGTH, media_type: BINARY.into(), data }
        }
        _ => Content { length: FOREIGN_LENGTH, media_type: BINARY.into(), data: Data::Foreign },
    };
    let span = world.times.image_copy.try_into().unwrap_or(time::Duration::MAX);
    let transfer = Transfer {
        id: world.random.guid(),
        source: location(&source),
        started: world.now,
        finishes: world.now.saturating_add(span),
    };
    blobs::store(world, target, request, content, Some(transfer))
}

/// The URL that a finished page blob was copied from, or why no image can be made of the blob.
pub fn disk_image(world: &World, url: &str) -> Result<String, String> {
    let find = |request: Request| {
        let account = world.cloud.storage_account(account_of(world, &request)?)?;
        Target::new(world, account, &wire::path(&request)).existing(world).ok()
    };
    let Some(blob) = request_for(url).and_then(find) else {
        return Err(format!("The source blob {url} was not found."));
    };
    match &blob.content.data {
        Data::Disk(_) if blob.is_pending(world.now) => {
            Err(format!("The source blob {url} has a pending copy operation."))
        }
        Data::Disk(source) => Ok(source.clone()),
        _ => Err(format!("The source blob {url} is not a page blob.")),
    }
}

/// A source needs a SAS of its own, unless the caller's token covers it within one account.
fn read_simulated(
    world: &World,
    account: &Resource,
    request: &Request,
    destination: &Target,
    grant: &Grant,
) -> Result<Content, Refusal> {
    let source = Target::new(world, account, &wire::path(request));
    let read = || {
        admit(account, request)?;
        let is_covered = matches!(grant, Grant::Token(_))
            || destination.is_on_stamp && matches!(grant, Grant::AccountKey);
        if source.account == destination.account && is_covered {
            grant.allow(world, &source, Need::Read)?;
        } else {
            access::authenticate(world, &source, request)?.allow(world, &source, Need::Read)?;
        }
        let blob = source.existing(world)?;
        if blob.is_pending(world.now) {
            Err(refusal::COPY_PENDING)
        } else {
            Ok(blob.content.clone())
        }
    };
    read().map_err(|mut refusal: Refusal| {
        refusal.code = "CannotVerifyCopySource";
        refusal
    })
}

fn request_for(url: &str) -> Option<Request> {
    let request = http::Request::get(url).body(bytes::Bytes::new()).ok()?;
    matches!(request.uri().scheme_str(), Some("http" | "https")).then_some(request)
}

fn account_of<'a>(world: &World, request: &'a Request) -> Option<&'a str> {
    let (account, suffix) = request.uri().host()?.split_once(".blob.")?;
    let found = world.cloud.storage_account(account);
    let holder = found.and_then(|it| world.cloud.stamp_holding(&it.id));
    let is_its_cloud = match world.cloud.stamps.of_request(request) {
        Some(stamp) => holder.is_some_and(|it| it.region == stamp.region),
        None => holder.is_none() && CLOUDS.iter().any(|cloud| cloud.storage == suffix),
    };
    is_its_cloud.then_some(account)
}

fn location(request: &Request) -> String {
    format!("{}{}", wire::origin(request), request.uri().path())
}

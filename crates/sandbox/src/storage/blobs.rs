//! Put, Get and Delete Blob.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::macros::format_description;

use super::Target;
use super::access::{Grant, Need};
use super::copy::Transfer;
use super::refusal::{self, Refusal};
use crate::bulk::BulkId;
use crate::wire::{self, Request, Response, WithHeader};
use crate::world::World;

pub const BINARY: &str = "application/octet-stream";

#[derive(Clone, Serialize, Deserialize)]
pub struct Blob {
    /// Without quotes.
    pub etag: String,
    pub modified: OffsetDateTime,
    pub metadata: BTreeMap<String, String>,
    pub content: Content,
    pub copy: Option<Transfer>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Content {
    pub length: u64,
    pub media_type: String,
    pub data: Data,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Data {
    Held(BulkId),
    /// A page blob: the public VHD at this URL, without its bytes.
    Disk(String),
    /// A block blob from elsewhere on the internet, without its bytes.
    Foreign,
}

impl Content {
    pub fn blob_type(&self) -> &'static str {
        if matches!(self.data, Data::Disk(_)) { "PageBlob" } else { "BlockBlob" }
    }
}

impl Blob {
    pub fn is_pending(&self, now: OffsetDateTime) -> bool {
        self.copy.as_ref().is_some_and(|copy| copy.is_pending(now))
    }

    fn versioned(&self, response: Response) -> Response {
        response
            .with("etag", format!("\"{}\"", self.etag))
            .with("last-modified", http_date(self.modified))
    }
}

pub fn put(
    world: &mut World,
    target: &Target,
    grant: &Grant,
    request: &Request,
) -> Result<Response, Refusal> {
    check_write(world, target, grant, request)?;
    match wire::header(request, "x-ms-blob-type") {
        Some("BlockBlob") => {}
        Some("PageBlob" | "AppendBlob") => return Err(refusal::NOT_SIMULATED),
        Some(_) => return Err(refusal::INVALID_HEADER.with("HeaderName", "x-ms-blob-type")),
        None => return Err(refusal::MISSING_HEADER.with("HeaderName", "x-ms-blob-type")),
    }
    let header = |name| wire::header(request, name);
    let media_type = header("x-ms-blob-content-type").or(header("content-type"));
    let content = Content {
        length: request.body().len() as u64,
        media_type: media_type.unwrap_or(BINARY).to_owned(),
        data: Data::Held(world.bulk.put(request.body().clone())),
    };
    store(world, target, request, content, None)
}

pub fn get(
    world: &World,
    target: &Target,
    grant: &Grant,
    request: &Request,
) -> Result<Response, Refusal> {
    grant.allow(world, target, Need::Read)?;
    let blob = target.existing(world)?;
    check_conditions(request, Some(blob), refusal::NOT_MODIFIED)?;
    let response = match &blob.content.data {
        _ if request.method() == http::Method::HEAD => {
            wire::empty(200).with("content-length", blob.content.length.to_string())
        }
        Data::Held(id) if !blob.is_pending(world.now) => read(world.bulk.get(id), request)?,
        _ => return Err(refusal::NOT_SIMULATED),
    };
    let mut response = blob
        .versioned(response)
        .with("content-type", &blob.content.media_type)
        .with("x-ms-blob-type", blob.content.blob_type());
    for (name, value) in &blob.metadata {
        response = response.with(&format!("x-ms-meta-{name}"), value);
    }
    Ok(match &blob.copy {
        Some(copy) => copy.describe(response, blob.content.length, world.now),
        None => response,
    })
}

pub fn delete(
    world: &mut World,
    target: &Target,
    grant: &Grant,
    request: &Request,
) -> Result<Response, Refusal> {
    grant.allow(world, target, Need::Delete)?;
    let blob = target.existing(world)?;
    check_conditions(request, Some(blob), refusal::CONDITION_NOT_MET)?;
    if blob.is_pending(world.now) {
        return Err(refusal::COPY_PENDING);
    }
    world.storage.containers.entry(target.key()).or_default().remove(&target.blob);
    Ok(wire::empty(202))
}

/// What Put Blob and Copy Blob both ask of their destination.
pub fn check_write(
    world: &World,
    target: &Target,
    grant: &Grant,
    request: &Request,
) -> Result<(), Refusal> {
    let existing = target.find(world);
    grant.allow(world, target, if existing.is_some() { Need::Overwrite } else { Need::Create })?;
    target.require_container(world)?;
    if existing.is_some() && wire::header(request, "if-none-match") == Some("*") {
        return Err(refusal::BLOB_EXISTS);
    }
    check_conditions(request, existing, refusal::CONDITION_NOT_MET)?;
    if existing.is_some_and(|blob| blob.is_pending(world.now)) {
        return Err(refusal::COPY_PENDING);
    }
    Ok(())
}

pub fn store(
    world: &mut World,
    target: &Target,
    request: &Request,
    content: Content,
    copy: Option<Transfer>,
) -> Result<Response, Refusal> {
    let metadata = metadata(request)?;
    if target.find(world).is_some_and(|old| old.content.blob_type() != content.blob_type()) {
        return Err(refusal::WRONG_TYPE);
    }
    let etag = next_etag(world);
    let blob = Blob { etag, modified: world.now, metadata, content, copy };
    let response = blob.versioned(match &blob.copy {
        Some(copy) => copy.announce(wire::empty(202), world.now),
        None => wire::empty(201),
    });
    world.storage.containers.entry(target.key()).or_default().insert(target.blob.clone(), blob);
    Ok(response)
}

pub fn next_etag(world: &mut World) -> String {
    world.storage.writes += 1;
    format!("0x8DE{:012X}", world.storage.writes)
}

fn check_conditions(
    request: &Request,
    blob: Option<&Blob>,
    if_unchanged: Refusal,
) -> Result<(), Refusal> {
    let matches =
        |tag: &str| blob.is_some_and(|blob| tag == "*" || tag.trim_matches('"') == blob.etag);
    if !wire::header(request, "if-match").is_none_or(matches) {
        Err(refusal::CONDITION_NOT_MET)
    } else if wire::header(request, "if-none-match").is_some_and(matches) {
        Err(if_unchanged)
    } else {
        Ok(())
    }
}

/// Names must be C# identifiers, and values ASCII.
fn metadata(request: &Request) -> Result<BTreeMap<String, String>, Refusal> {
    let mut metadata = BTreeMap::new();
    for (name, value) in request.headers() {
        let Some(name) = name.as_str().strip_prefix("x-ms-meta-") else {
            continue;
        };
        let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let value = value.to_str().ok().filter(|_| is_identifier);
        metadata.insert(name.to_owned(), value.ok_or(refusal::INVALID_METADATA)?.to_owned());
    }
    Ok(metadata)
}

pub fn read(bytes: bytes::Bytes, request: &Request) -> Result<Response, Refusal> {
    let Some(wanted) = wire::header(request, "x-ms-range").or(wire::header(request, "range"))
    else {
        return Ok(wire::reply(200, BINARY, bytes));
    };
    let range = range(wanted, bytes.len())?;
    let sent = format!("bytes {}-{}/{}", range.start, range.end - 1, bytes.len());
    Ok(wire::reply(206, BINARY, bytes.slice(range)).with("content-range", sent))
}

/// A range that is never empty and ends within the blob.
fn range(header: &str, length: usize) -> Result<Range<usize>, Refusal> {
    let bounds = header.strip_prefix("bytes=").and_then(|bounds| bounds.split_once('-'));
    let (first, last) = bounds.ok_or(refusal::INVALID_HEADER)?;
    let number = |text: &str| text.parse::<usize>().map_err(|_| refusal::INVALID_HEADER);
    let end = if last.is_empty() { length } else { number(last)?.saturating_add(1).min(length) };
    Some(number(first)?..end).filter(|range| !range.is_empty()).ok_or(refusal::INVALID_RANGE)
}

pub fn http_date(time: OffsetDateTime) -> String {
    let format = format_description!(
        "[weekday repr:short], [day] [month repr:short] [year] [hour]:[minute]:[second] GMT"
    );
    time.format(format).unwrap_or_default()
}

//! Containers as the data plane sees them, and List Blobs.

use base64::prelude::*;
use md5::{Digest, Md5};
use quick_xml::escape::escape;
use serde_json::json;

use super::Target;
use super::access::{Grant, Need};
use super::blobs::{Blob, Data, http_date};
use super::refusal::{self, Refusal, xml};
use crate::wire::{self, Request, Response};
use crate::world::World;

const LARGEST_PAGE: usize = 5000;

pub fn is_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
    };
    (3..=63).contains(&name.len()) && name.split('-').all(is_word)
}

pub fn create(world: &mut World, target: &Target, grant: &Grant) -> Result<Response, Refusal> {
    grant.allow_on_container(world, target, "write")?;
    if target.require_container(world).is_ok() {
        return Err(refusal::CONTAINER_EXISTS);
    }
    world.put_unchecked(&target.container_id(), json!({"properties": {}}));
    Ok(wire::empty(201))
}

pub fn get(world: &World, target: &Target, grant: &Grant) -> Result<Response, Refusal> {
    grant.allow_on_container(world, target, "read")?;
    target.require_container(world)?;
    Ok(wire::empty(200))
}

pub fn delete(world: &mut World, target: &Target, grant: &Grant) -> Result<Response, Refusal> {
    grant.allow_on_container(world, target, "delete")?;
    target.require_container(world)?;
    world.remove_unchecked(&target.container_id());
    Ok(wire::empty(202))
}

pub fn list(
    world: &World,
    target: &Target,
    grant: &Grant,
    request: &Request,
) -> Result<Response, Refusal> {
    grant.allow(world, target, Need::List)?;
    target.require_container(world)?;
    let parameter = |name| wire::query(request, name);
    if parameter("delimiter").is_some() {
        return Err(refusal::NOT_SIMULATED);
    }
    let prefix = parameter("prefix").unwrap_or_default();
    let first = BASE64_URL_SAFE_NO_PAD.decode(parameter("marker").unwrap_or_default());
    let first = first.map_err(|_| refusal::INVALID_QUERY)?;
    let size = parameter("maxresults").map_or(Some(LARGEST_PAGE), |size| size.parse().ok());
    let size = size.filter(|size| *size > 0).ok_or(refusal::INVALID_QUERY)?.min(LARGEST_PAGE);
    let with_metadata =
        parameter("include").is_some_and(|parts| parts.split(',').any(|part| part == "metadata"));

    let blobs = world.storage.containers.get(&target.key()).into_iter().flatten();
    let mut blobs =
        blobs.filter(|(name, _)| name.starts_with(&prefix) && *name.as_bytes() >= *first);
    let page: String = blobs
        .by_ref()
        .take(size)
        .map(|(name, blob)| entry(world, name, blob, with_metadata))
        .collect();
    let next = blobs.next().map(|(name, _)| BASE64_URL_SAFE_NO_PAD.encode(name));
    let root = format!(
        "<EnumerationResults ContainerName=\"{}\"><Blobs>{page}</Blobs>\
         <NextMarker>{}</NextMarker></EnumerationResults>",
        target.container,
        next.unwrap_or_default(),
    );
    Ok(xml(200, &root))
}

fn entry(world: &World, name: &str, blob: &Blob, with_metadata: bool) -> String {
    let md5 = match &blob.content.data {
        Data::Held(id) => BASE64_STANDARD.encode(Md5::digest(world.bulk.get(id))),
        _ => String::new(),
    };
    let metadata = with_metadata.then(|| {
        let element = |(key, value): (_, &String)| format!("<{key}>{}</{key}>", escape(value));
        format!("<Metadata>{}</Metadata>", blob.metadata.iter().map(element).collect::<String>())
    });
    format!(
        "<Blob><Name>{}</Name><Properties><Last-Modified>{}</Last-Modified><Etag>{}</Etag>\
         <Content-Length>{}</Content-Length><Content-MD5>{md5}</Content-MD5>\
         <BlobType>{}</BlobType></Properties>{}</Blob>",
        escape(name),
        http_date(blob.modified),
        blob.etag,
        blob.content.length,
        blob.content.blob_type(),
        metadata.unwrap_or_default(),
    )
}

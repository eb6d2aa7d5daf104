//! Verifies a request that is signed with one of its account's keys.

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use base64::prelude::*;
use time::format_description::well_known::Rfc2822;
use time::{Duration, OffsetDateTime};

use super::Target;
use super::access::Grant;
use super::refusal::{self, Refusal};
use crate::arm::Resource;
use crate::wire::{self, Json, Request};
use crate::world::World;

const OLDEST_REQUEST: Duration = Duration::minutes(15);
const SIGNED_HEADERS: &str = "content-encoding content-language content-length content-md5 \
    content-type date if-modified-since if-match if-none-match if-unmodified-since range";

/// `proof` is what follows `SharedKey ` in the request's authorization.
pub fn verify(
    world: &World,
    target: &Target,
    request: &Request,
    proof: &str,
) -> Result<Grant, Refusal> {
    let account = world.cloud.get(&target.account_id).ok_or(refusal::NOT_AUTHENTICATED)?;
    if account.body["properties"]["allowSharedKeyAccess"] == false {
        return Err(refusal::NO_KEYS);
    }
    let date = wire::header(request, "x-ms-date").or(wire::header(request, "date"));
    let date = date.and_then(|date| OffsetDateTime::parse(date, &Rfc2822).ok());
    if date.is_none_or(|date| (world.now - date).abs() > OLDEST_REQUEST) {
        return Err(refusal::NOT_AUTHENTICATED.because("Request date header too old"));
    }
    let text = signed_text(&target.account, request);
    let proof_with = |key: hmac::Key| {
        let tag = hmac::sign(&key, text.as_bytes());
        format!("{}:{}", target.account, BASE64_STANDARD.encode(tag))
    };
    match keys(account).any(|key| proof_with(key) == proof) {
        true => Ok(Grant::AccountKey),
        false => Err(refusal::NOT_AUTHENTICATED
            .because("The MAC signature found in the HTTP request is not the same as any computed signature.")),
    }
}

pub fn keys(account: &Resource) -> impl Iterator<Item = hmac::Key> {
    let keys = account.notes.items("").iter().flat_map(|key| BASE64_STANDARD.decode(key.text("")));
    keys.map(|key| hmac::Key::new(hmac::HMAC_SHA256, &key))
}

fn signed_text(account: &str, request: &Request) -> String {
    let mut text = request.method().to_string();
    for name in SIGNED_HEADERS.split_whitespace() {
        let value = wire::header(request, name).filter(|it| (name, *it) != ("content-length", "0"));
        text += &format!("\n{}", value.unwrap_or_default());
    }
    let headers = request.headers().iter().map(|(name, value)| (name.as_str(), value.to_str()));
    for (name, value) in BTreeMap::from_iter(headers.filter(|(it, _)| it.starts_with("x-ms-"))) {
        text += &format!("\n{name}:{}", value.unwrap_or_default().trim());
    }
    text += &format!("\n/{account}{}", request.uri().path());
    let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    for (name, value) in BTreeMap::from_iter(query.map(|(name, it)| (name.to_lowercase(), it))) {
        text += &format!("\n{name}:{value}");
    }
    text
}

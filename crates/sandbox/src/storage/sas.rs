//! Verifies a user delegation SAS.

use aws_lc_rs::hmac;
use base64::prelude::*;
use time::OffsetDateTime;

use super::access::Grant;
use super::blobs::http_date;
use super::refusal::{self, Refusal};
use super::{Target, delegation, is_https};
use crate::wire::{self, Request};
use crate::world::World;

const OLDEST_VERSION: &str = "2020-12-06";

pub fn verify(world: &World, target: &Target, request: &Request) -> Result<Grant, Refusal> {
    let field = |name: &str| wire::query(request, name).unwrap_or_default();
    let terms = ["skoid", "sktid", "skt", "ske", "sks", "skv"].map(field);
    if terms.iter().any(String::is_empty) || field("sv").as_str() < OLDEST_VERSION {
        return Err(malformed());
    }
    let resource = resource(target, request)?;
    let terms = terms.each_ref().map(String::as_str);
    let key = world.storage.root_key.map(|root| delegation::key(&root, target, terms));
    if !key.is_some_and(|key| is_signed(key.as_ref(), &resource, request)) {
        return Err(refusal::NOT_AUTHENTICATED.because("Signature did not match."));
    }

    check_period("Key ", &field("skt"), &field("ske"), world.now)?;
    check_terms(request, world.now)?;
    Ok(Grant::Sas { signer: field("skoid"), permissions: field("sp") })
}

/// What a SAS of any kind is signed for.
pub fn resource(target: &Target, request: &Request) -> Result<String, Refusal> {
    let field = |name: &str| wire::query(request, name).unwrap_or_default();
    let resource = match field("sr").as_str() {
        "b" if !target.blob.is_empty() => format!("/blob/{}/{}", target.key(), target.blob),
        "c" => format!("/blob/{}", target.key()),
        _ => {
            let reason = "The specified signed resource is not allowed for this resource level";
            return Err(refusal::NOT_AUTHENTICATED.because(reason));
        }
    };
    Ok(resource)
}

/// The time, the protocol and the addresses to which a SAS of any kind is limited.
pub fn check_terms(request: &Request, now: OffsetDateTime) -> Result<(), Refusal> {
    let field = |name: &str| wire::query(request, name).unwrap_or_default();
    check_period("", &field("st"), &field("se"), now)?;
    match field("spr").as_str() {
        "https" if !is_https(request) => return Err(refusal::WRONG_PROTOCOL),
        "" | "https" | "https,http" => {}
        _ => return Err(malformed()),
    }
    // Callers have no address here, so none can be within a range.
    if !field("sip").is_empty() {
        return Err(refusal::WRONG_ADDRESS);
    }
    Ok(())
}

pub fn is_signed(key: &[u8], resource: &str, request: &Request) -> bool {
    let field = |name: &str| wire::query(request, name).unwrap_or_default();
    let version = field("sv");
    let mut lines = vec![field("sp"), field("st"), field("se"), resource.to_owned()];
    lines.extend(
        ["skoid", "sktid", "skt", "ske", "sks", "skv", "saoid", "suoid", "scid"].map(field),
    );
    if version.as_str() >= "2025-07-05" {
        lines.extend(["skdutid", "sduoid"].map(field));
    }
    lines.extend(["sip", "spr", "sv", "sr", "snapshot", "ses"].map(field));
    if version.as_str() >= "2026-04-06" {
        lines.extend(["srh", "srq"].map(field));
    }
    lines.extend(["rscc", "rscd", "rsce", "rscl", "rsct"].map(field));

    let key = hmac::Key::new(hmac::HMAC_SHA256, key);
    BASE64_STANDARD
        .decode(field("sig"))
        .is_ok_and(|signature| hmac::verify(&key, lines.join("\n").as_bytes(), &signature).is_ok())
}

fn check_period(of: &str, start: &str, expiry: &str, now: OffsetDateTime) -> Result<(), Refusal> {
    let start = if start.is_empty() { Some(now) } else { delegation::utc(start) };
    let (start, expiry) = start.zip(delegation::utc(expiry)).ok_or_else(malformed)?;
    if (start..expiry).contains(&now) {
        return Ok(());
    }
    let [start, expiry, now] = [start, expiry, now].map(http_date);
    Err(refusal::NOT_AUTHENTICATED.because(format!(
        "Signature not valid in the specified time frame: {of}Start [{start}] - {of}Expiry [{expiry}] - Current [{now}]"
    )))
}

pub fn malformed() -> Refusal {
    refusal::NOT_AUTHENTICATED.because("Signature fields not well formed.")
}

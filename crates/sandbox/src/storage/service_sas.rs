//! Verifies a service SAS, which is signed with one of its account's keys.

use aws_lc_rs::hmac;
use base64::prelude::*;

use super::access::Grant;
use super::refusal::{self, Refusal};
use super::{Target, account_key, sas};
use crate::wire::{self, Request};
use crate::world::World;

/// From this version on, the signature also covers the kind of resource and the snapshot's time.
const FIRST_WITH_RESOURCE: &str = "2018-11-09";

/// The caller has checked that `sv` lies between 2015-04-05 and 2020-10-02.
pub fn verify(world: &World, target: &Target, request: &Request) -> Result<Grant, Refusal> {
    let field = |name: &str| wire::query(request, name).unwrap_or_default();
    // No container here has a stored access policy for `si` to name.
    if !field("si").is_empty() {
        return Err(sas::malformed());
    }
    let mut lines = vec![field("sp"), field("st"), field("se"), sas::resource(target, request)?];
    lines.extend(["si", "sip", "spr", "sv"].map(field));
    if field("sv").as_str() >= FIRST_WITH_RESOURCE {
        lines.extend(["sr", "snapshot"].map(field));
    }
    lines.extend(["rscc", "rscd", "rsce", "rscl", "rsct"].map(field));
    let (text, signature) = (lines.join("\n"), BASE64_STANDARD.decode(field("sig")));
    let signature = signature.or(Err(sas::malformed()))?;
    let account = world.cloud.get(&target.account_id).ok_or(refusal::NOT_AUTHENTICATED)?;
    let signs = |key: hmac::Key| hmac::verify(&key, text.as_bytes(), &signature).is_ok();
    if !account_key::keys(account).any(signs) {
        return Err(refusal::NOT_AUTHENTICATED.because("Signature did not match."));
    }
    sas::check_terms(request, world.now)?;
    Ok(Grant::ServiceSas { permissions: field("sp") })
}

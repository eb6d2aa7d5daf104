//! Signs a SAS for one blob. The SDK signs only with a delegation key, and only for the newest
//! version of the API, which the other clouds get later.

use std::time::Duration;

pub use azure_storage_common::models::UserDelegationKey;
use secrecy::SecretString;
use time::OffsetDateTime;
use time::macros::format_description;

use crate::{Error, Result, wire};

/// Storage's clock can be behind ours.
const BACKDATING: time::Duration = time::Duration::minutes(15);
/// A delegation key lasts seven days at most, the backdating included.
const LONGEST: Duration = Duration::from_secs(7 * 24 * 3600 - 15 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SasPermission {
    Read,
    /// Write the blob once: neither read nor replace it.
    Create,
}

#[derive(Clone, Debug)]
pub struct Sas<'a> {
    pub account: &'a str,
    pub container: &'a str,
    pub blob: &'a str,
    pub permission: SasPermission,
    pub start: OffsetDateTime,
    pub expiry: OffsetDateTime,
}

/// Each method gives the query that grants this over HTTPS, which is a secret. The fields that are
/// signed, and their order, are those of Microsoft's REST reference for the signed version.
impl Sas<'_> {
    /// A user delegation SAS.
    pub fn query(&self, key: &UserDelegationKey) -> Result<String> {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        let signer = [
            ("skoid", text(&key.signed_oid)),
            ("sktid", text(&key.signed_tid)),
            ("skt", key.signed_start.map(instant).unwrap_or_default()),
            ("ske", key.signed_expiry.map(instant).unwrap_or_default()),
            ("sks", text(&key.signed_service)),
            ("skv", text(&key.signed_version)),
        ];
        let value = key.value.as_deref().filter(|_| signer.iter().all(|it| !it.1.is_empty()));
        let value = value.ok_or_else(|| Error::unexpected("The delegation key is incomplete."))?;
        // Two object ids, a correlation id and an address are left empty.
        Ok(self.signed(value, &signer, (4, "2020-12-06", 7)))
    }

    /// A service SAS, at the newest version that a stamp has.
    pub(super) fn query_by_key(&self, key: &SecretString) -> Result<String> {
        // A stored policy and an address are left empty.
        Ok(self.signed(&super::auth::decode(key)?, &[], (2, "2019-07-07", 6)))
    }

    /// `before` and `after` count the empty fields around the protocol, the version and the kind.
    fn signed(
        &self,
        key: &[u8],
        signer: &[(&str, String)],
        (before, version, after): (usize, &str, usize),
    ) -> String {
        let permission = if self.permission == SasPermission::Read { "r" } else { "c" };
        let (start, expiry) = (instant(self.start), instant(self.expiry));
        let resource = format!("/blob/{}/{}/{}", self.account, self.container, self.blob);
        let signer = signer.iter().map(|(name, value)| (*name, value.as_str()));
        let mut fields = vec![("sp", permission), ("st", &start), ("se", &expiry), ("", &resource)];
        fields.extend(signer.chain(vec![("", ""); before]));
        fields.extend([("spr", "https"), ("sv", version), ("sr", "b")]);
        fields.extend(vec![("", ""); after]);
        let proof =
            wire::hmac_base64(key, &Vec::from_iter(fields.iter().map(|it| it.1)).join("\n"));
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(fields.iter().filter(|it| !it.0.is_empty()));
        query.append_pair("sig", &proof).finish()
    }
}

fn instant(time: OffsetDateTime) -> String {
    let format = format_description!("[year]-[month]-[day]T[hour]:[minute]:[second]Z");
    time.to_offset(time::UtcOffset::UTC).format(format).unwrap_or_default()
}

pub(super) fn window(
    now: OffsetDateTime,
    lifetime: Duration,
) -> Result<(OffsetDateTime, OffsetDateTime)> {
    match time::Duration::try_from(lifetime) {
        Ok(span) if lifetime <= LONGEST => {
            Ok((now.saturating_sub(BACKDATING), now.saturating_add(span)))
        }
        _ => Err(Error::invalid("A signed blob URL must last less than seven days.")),
    }
}

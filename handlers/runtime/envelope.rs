//! An HTTP request and its reply, as the host wraps them for a function that has two outputs.

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use url::Url;

/// The host adds an identity of this type for a key that it knows, even to an anonymous function.
const KEY_IDENTITY: &str = "WebJobsAuthLevel";
const KEY_CLAIM: &str = "http://schemas.microsoft.com/2017/07/functions/claims/authlevel";

/// Its address and headers may hold the key, so it has no `Debug`.
pub struct Visit {
    pub url: Url,
    pub headers: HeaderMap,
    pub has_key: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub status_code: u16,
    pub headers: BTreeMap<&'static str, String>,
    pub body: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Invocation {
    data: BTreeMap<String, Request>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    url: String,
    headers: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    identities: Vec<Identity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Identity {
    authentication_type: Option<String>,
    claims: Vec<Claim>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Claim {
    r#type: String,
    value: String,
}

impl Visit {
    pub fn read(invocation: &[u8]) -> Option<Self> {
        let Invocation { data } = serde_json::from_slice(invocation).ok()?;
        let Request { url, headers, identities } = data.into_values().next()?;
        let headers = headers.iter().flat_map(|(name, values)| {
            values.iter().filter_map(move |value| {
                HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok())
            })
        });
        let keys =
            identities.iter().filter(|it| it.authentication_type.as_deref() == Some(KEY_IDENTITY));
        // A system key is an extension's, and does not open the API either.
        let has_key = keys
            .flat_map(|it| &it.claims)
            .any(|it| it.r#type == KEY_CLAIM && ["Function", "Admin"].contains(&it.value.as_str()));
        Some(Self { url: url.parse().ok()?, headers: headers.collect(), has_key })
    }

    /// The first value of a query parameter, whose case does not count for the host either.
    pub fn parameter(&self, name: &str) -> Option<String> {
        self.url
            .query_pairs()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.into())
    }
}

//! Authorizes blob requests with an Entra token or with the account's key, which the SDK cannot.

use std::collections::BTreeMap;

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use url::{Url, form_urlencoded};

use crate::{
    Cloud, Credential, Error, Result, Seams,
    sdk::Sender,
    seams::{describe, succeeded},
    wire,
};

const SCOPE: &str = "https://storage.azure.com/.default";

/// What `UseDevelopmentStorage=true` stands for. Microsoft publishes this key.
const DEVELOPMENT_STORAGE: &str = "BlobEndpoint=http://127.0.0.1:10000/devstoreaccount1;AccountName=devstoreaccount1;\
    AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

#[derive(Clone, Debug)]
pub enum BlobAuth {
    Token(Credential),
    /// `key` is in base64, as Azure shows it.
    SharedKey {
        account: String,
        key: SecretString,
    },
}

impl BlobAuth {
    /// The account's blob endpoint and key.
    pub fn from_connection_string(connection: &str) -> Result<(Url, Self)> {
        let field = |name| wire::connection_field(connection, name);
        if field("UseDevelopmentStorage").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
            return Self::from_connection_string(DEVELOPMENT_STORAGE);
        }
        let account = wire::required_field(connection, "AccountName")?;
        let key = SecretString::from(wire::required_field(connection, "AccountKey")?);
        decode(&key)?;
        let protocol = field("DefaultEndpointsProtocol").unwrap_or("https");
        let public = Cloud::PUBLIC;
        let suffix = field("EndpointSuffix").unwrap_or(public.storage_suffix());
        let usual = format!("{protocol}://{account}.blob.{suffix}/");
        let url = wire::parse_url(field("BlobEndpoint").unwrap_or(&usual), "The blob endpoint")?;
        Ok((url, Self::SharedKey { account: account.to_owned(), key }))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Signer {
    pub auth: BlobAuth,
    pub seams: Seams,
    /// In place of the SDK's own, which is the newest.
    pub version: Option<&'static str>,
}

#[async_trait]
impl Sender for Signer {
    async fn deliver(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        let call = describe(&request);
        let date = HeaderValue::try_from(azure_core::time::to_rfc7231(&self.seams.clock.now()));
        request
            .headers_mut()
            .extend(date.map(|date| (http::HeaderName::from_static("x-ms-date"), date)));
        if let Some(version) = self.version {
            request.headers_mut().insert("x-ms-version", HeaderValue::from_static(version));
        }
        let reply = match &self.auth {
            BlobAuth::Token(credential) => credential.exchange(SCOPE, request, &self.seams).await?,
            BlobAuth::SharedKey { account, key } => {
                let proof = wire::hmac_base64(&decode(key)?, &string_to_sign(account, &request));
                wire::authorize(&mut request, "SharedKey", &format!("{account}:{proof}"))?;
                self.seams.exchange(request).await?
            }
        };
        match reply.status() {
            // The blob is empty. The SDK needs to see this, and asks again without a range.
            StatusCode::RANGE_NOT_SATISFIABLE => Ok(reply),
            _ => succeeded(reply, &call),
        }
    }
}

pub(super) fn decode(key: &SecretString) -> Result<Vec<u8>> {
    BASE64_STANDARD
        .decode(key.expose_secret())
        .map_err(|_| Error::invalid("The storage account's key is not base64."))
}

pub(super) fn string_to_sign(account: &str, request: &Request<Bytes>) -> String {
    let header = |name: &str| wire::header(request.headers(), name).unwrap_or_default().trim();
    let length = match request.body().len() {
        0 => String::new(),
        length => length.to_string(),
    };
    let mut lines = vec![request.method().to_string()];
    lines.extend(
        [header("content-encoding"), header("content-language"), &length].map(str::to_owned),
    );
    let standard = [
        "content-md5",
        "content-type",
        "date",
        "if-modified-since",
        "if-match",
        "if-none-match",
        "if-unmodified-since",
        "range",
    ];
    lines.extend(standard.map(|name| header(name).to_owned()));

    let mut names: Vec<_> = request.headers().keys().map(|name| name.as_str()).collect();
    names.retain(|name| name.starts_with("x-ms-"));
    names.sort_unstable();
    lines.extend(names.into_iter().map(|name| format!("{name}:{}", header(name))));

    lines.push(format!("/{account}{}", request.uri().path()));
    let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let query: BTreeMap<_, _> = query.map(|(name, value)| (name.to_lowercase(), value)).collect();
    lines.extend(query.iter().map(|(name, value)| format!("{name}:{value}")));
    lines.join("\n")
}

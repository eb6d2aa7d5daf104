//! One blob container: conditional reads and writes, listing, copying and signed URLs.

mod auth;
mod download;
mod sas;

use std::{collections::BTreeMap, num::NonZero, time::Duration};

use azure_core::http::{ClientOptions, headers::Headers};
use azure_storage_blob::{
    BlobClient, BlobClientOptions, BlobContainerClient, BlobContainerClientOptions,
    BlobServiceClient, BlobServiceClientOptions,
    models::{
        BlobClientDeleteOptions, BlobClientDownloadOptions, BlobClientUploadOptions,
        BlobContainerClientListBlobsOptions, BlobItem, DeleteSnapshotsOptionType, KeyInfo,
        ListBlobsIncludeItem,
    },
};
use bytes::Bytes;
use futures::TryStreamExt;
use secrecy::SecretString;
use url::Url;

pub use auth::BlobAuth;
pub use download::download;
pub use sas::{Sas, SasPermission, UserDelegationKey};

use crate::{
    Api, Cloud, Error, Etag, Precondition, Result, Seams, network::MAX_REPLY_BYTES, sdk, wire,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob {
    pub bytes: Bytes,
    pub etag: Etag,
    /// Names are in lower case.
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub name: String,
    pub bytes: Option<u64>,
    /// Of the content. Storage computes it for a blob that is written in one call.
    pub md5: Option<Vec<u8>>,
    pub etag: Etag,
    /// Names are in lower case.
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CopyState {
    /// Bytes copied and bytes in all, once Azure knows them.
    Pending {
        progress: Option<(u64, u64)>,
    },
    Succeeded,
    Failed {
        reason: String,
    },
}

/// Reading or writing in a container that does not exist is an error with the code
/// `ContainerNotFound`, so a lost container never looks like an empty one.
#[derive(Clone, Debug)]
pub struct Container {
    account_url: Url,
    name: String,
    sender: auth::Signer,
}

impl Container {
    /// `account_url` names the account in its host or, as emulators do, in its path.
    pub fn new(account_url: &Url, name: &str, auth: BlobAuth, seams: &Seams) -> Result<Self> {
        if matches!(auth, BlobAuth::Token(_)) && account_url.scheme() != "https" {
            return Err(Error::invalid("The blob endpoint must use HTTPS to be sent a token."));
        }
        wire::below(account_url, [name])?;
        let sender = auth::Signer { auth, seams: seams.clone(), version: None };
        Ok(Self { account_url: account_url.clone(), name: name.to_owned(), sender })
    }

    pub fn from_connection_string(connection: &str, name: &str, seams: &Seams) -> Result<Self> {
        let (account_url, auth) = BlobAuth::from_connection_string(connection)?;
        Self::new(&account_url, name, auth, seams)
    }

    /// Speaks the version of the API that this cloud has.
    pub fn in_cloud(mut self, cloud: &Cloud) -> Self {
        self.sender.version = Api::Blobs.version(cloud.name);
        self
    }

    /// A blob's address, without a signature.
    pub fn url(&self, name: &str) -> Result<Url> {
        wire::below(&self.account_url, [self.name.as_str()].into_iter().chain(name.split('/')))
    }

    /// Succeeds if the container exists already.
    pub async fn create(&self) -> Result<()> {
        unless(self.container()?.create(None).await, &["ContainerAlreadyExists"]).map(drop)
    }

    pub async fn get(&self, name: &str) -> Result<Option<Blob>> {
        // One request, so that the bytes and the ETag belong together.
        let options = BlobClientDownloadOptions {
            partition_size: NonZero::new(MAX_REPLY_BYTES),
            ..Default::default()
        };
        let Some(found) =
            unless(self.blob(name)?.download(Some(options)).await, &["BlobNotFound"])?
        else {
            return Ok(None);
        };
        Ok(Some(Blob {
            bytes: found.body.collect().await.map_err(failed)?,
            etag: etag(found.properties.etag)?,
            metadata: lower_case(found.properties.metadata),
        }))
    }

    /// `None` if the condition failed. The metadata replaces any that was there.
    pub async fn put(
        &self,
        name: &str,
        bytes: Bytes,
        metadata: &BTreeMap<String, String>,
        condition: Precondition,
    ) -> Result<Option<Etag>> {
        if bytes.len() > MAX_REPLY_BYTES {
            return Err(Error::invalid(format!(
                "{name} is larger than {MAX_REPLY_BYTES} bytes, so it could not be read back."
            )));
        }
        let options = BlobClientUploadOptions {
            if_match: condition.if_match().map(Into::into),
            if_none_match: condition.if_none_match().map(Into::into),
            metadata: Some(metadata.clone().into_iter().collect()),
            partition_size: Some(NonZero::<u64>::MAX),
            ..Default::default()
        };
        let written = self.blob(name)?.upload(bytes.into(), Some(options)).await;
        let refusals: &[&str] = match condition {
            Precondition::Always => &[],
            Precondition::Absent => &["BlobAlreadyExists", "ConditionNotMet"],
            Precondition::Matches(_) => &["BlobNotFound", "ConditionNotMet"],
        };
        unless(written, refusals)?.map(|written| etag(written.etag)).transpose()
    }

    /// `false` if the condition failed; `true` if the blob is gone, even with its container.
    pub async fn delete(&self, name: &str, condition: Precondition) -> Result<bool> {
        let options = BlobClientDeleteOptions {
            // A blob that was undeleted has snapshots, and Azure would otherwise refuse.
            delete_snapshots: Some(DeleteSnapshotsOptionType::Include),
            if_match: condition.if_match().map(Into::into),
            if_none_match: condition.if_none_match().map(Into::into),
            ..Default::default()
        };
        match self.blob(name)?.delete(Some(options)).await.map_err(failed) {
            Err(error) if error.has_code("ConditionNotMet") => Ok(false),
            Err(error) if !error.is_absent() => Err(error),
            _ => Ok(true),
        }
    }

    /// Every page, in order of name.
    pub async fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        let pages = self.container()?.list_blobs(Some(listing(prefix))).map_err(failed)?;
        let blobs: Vec<BlobItem> = pages.try_collect().await.map_err(failed)?;
        blobs.into_iter().map(listed).collect()
    }

    /// At most `size` blobs from the marker `start` on, and the next page's marker. An empty marker is
    /// the first page's.
    pub async fn list_page(
        &self,
        prefix: &str,
        start: &str,
        size: i32,
    ) -> Result<(Vec<Listed>, Option<String>)> {
        let options = BlobContainerClientListBlobsOptions {
            marker: (!start.is_empty()).then(|| start.to_owned()),
            maxresults: Some(size),
            ..listing(prefix)
        };
        let mut pages = self.container()?.list_blobs(Some(options)).map_err(failed)?.into_pages();
        let page = pages.try_next().await.map_err(failed)?;
        let page = page.ok_or_else(|| Error::unexpected("Blob Storage gave no page."))?;
        let page = page.into_model().map_err(failed)?;
        let blobs = page.blob_items.into_iter().map(listed).collect::<Result<_>>()?;
        Ok((blobs, page.next_marker.filter(|it| !it.is_empty())))
    }

    /// Has Azure fetch `source_url` in the background. Succeeds if a copy is under way already.
    pub async fn start_copy(&self, name: &str, source_url: &str) -> Result<()> {
        let started = self.blob(name)?.start_copy_from_url(source_url.to_owned(), None).await;
        unless(started, &["PendingCopyOperation"]).map(drop)
    }

    /// `None` if the blob is absent or did not come from a copy.
    pub async fn copy_state(&self, name: &str) -> Result<Option<CopyState>> {
        let properties = unless(self.blob(name)?.get_properties(None).await, &["BlobNotFound"])?;
        Ok(properties.and_then(|properties| copy_state(properties.headers())))
    }

    /// A URL with a SAS: of the account's key, or else a user delegation SAS.
    pub async fn sign(
        &self,
        name: &str,
        permission: SasPermission,
        lifetime: Duration,
    ) -> Result<SecretString> {
        let url = self.url(name)?;
        let (start, expiry) = sas::window(self.sender.seams.clock.now(), lifetime)?;
        let (account, container) = (account(&self.account_url), self.name.as_str());
        let sas = Sas { account, container, blob: name, permission, start, expiry };
        if let BlobAuth::SharedKey { key, .. } = &self.sender.auth {
            return Ok(format!("{url}?{}", sas.query_by_key(key)?).into());
        }
        let wanted = KeyInfo { start: Some(start), expiry: Some(expiry), ..Default::default() };
        let options =
            BlobServiceClientOptions { client_options: self.options(), ..Default::default() };
        let service = BlobServiceClient::new(self.account_url.clone(), None, Some(options))
            .map_err(failed)?;
        let key = service.get_user_delegation_key(wanted.try_into().map_err(failed)?, None).await;
        let key = key.and_then(|key| key.into_model()).map_err(failed)?;
        Ok(format!("{url}?{}", sas.query(&key)?).into())
    }

    fn options(&self) -> ClientOptions {
        sdk::options(self.sender.clone())
    }

    fn container(&self) -> Result<BlobContainerClient> {
        let options =
            BlobContainerClientOptions { client_options: self.options(), ..Default::default() };
        BlobContainerClient::new(
            wire::below(&self.account_url, [self.name.as_str()])?,
            None,
            Some(options),
        )
        .map_err(failed)
    }

    fn blob(&self, name: &str) -> Result<BlobClient> {
        let options = BlobClientOptions { client_options: self.options(), ..Default::default() };
        BlobClient::new(self.url(name)?, None, Some(options)).map_err(failed)
    }
}

/// The blob endpoint of a storage account.
pub fn blob_url(cloud: &Cloud, account: &str) -> Result<Url> {
    if account.is_empty() || !account.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(Error::invalid(format!("{account:?} is not a storage account's name.")));
    }
    wire::parse_url(&cloud.blob_endpoint(account), "The blob endpoint")
}

fn listing(prefix: &str) -> BlobContainerClientListBlobsOptions<'static> {
    BlobContainerClientListBlobsOptions {
        prefix: (!prefix.is_empty()).then(|| prefix.to_owned()),
        include: Some(vec![ListBlobsIncludeItem::Metadata]),
        ..Default::default()
    }
}

fn failed(error: azure_core::Error) -> Error {
    Error::from_sdk(&error, Error::UNEXPECTED_REPLY)
}

/// `None` for a failure with one of the `expected` codes.
fn unless<T>(outcome: azure_core::Result<T>, expected: &[&str]) -> Result<Option<T>> {
    match outcome.map_err(failed) {
        Err(error) if expected.iter().any(|code| error.has_code(code)) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Listings leave out the quotes that headers have.
fn etag(etag: Option<azure_core::http::Etag>) -> Result<Etag> {
    let etag = etag.ok_or_else(|| Error::unexpected("Blob Storage gave no ETag."))?;
    Ok(Etag(format!("\"{}\"", etag.to_string().trim_matches('"'))))
}

fn lower_case(metadata: impl IntoIterator<Item = (String, String)>) -> BTreeMap<String, String> {
    metadata.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value)).collect()
}

fn listed(blob: BlobItem) -> Result<Listed> {
    Ok(Listed {
        name: blob
            .name
            .ok_or_else(|| Error::unexpected("Blob Storage listed a blob without a name."))?,
        bytes: blob.properties.as_ref().and_then(|properties| properties.content_length),
        md5: blob.properties.as_ref().and_then(|properties| properties.content_md5.clone()),
        etag: etag(blob.properties.and_then(|properties| properties.etag))?,
        metadata: lower_case(
            blob.metadata.and_then(|metadata| metadata.values).unwrap_or_default(),
        ),
    })
}

fn copy_state(headers: &Headers) -> Option<CopyState> {
    let header = |name: &'static str| headers.get_optional_str(&name.into());
    let progress = || {
        let (done, total) = header("x-ms-copy-progress")?.split_once('/')?;
        Some((done.parse().ok()?, total.parse().ok()?))
    };
    Some(match header("x-ms-copy-status")? {
        "success" => CopyState::Succeeded,
        "pending" => CopyState::Pending { progress: progress() },
        other => CopyState::Failed {
            reason: crate::scrub(header("x-ms-copy-status-description").unwrap_or(other)),
        },
    })
}

fn account(url: &Url) -> &str {
    match url.path().trim_matches('/') {
        "" => url.host_str().and_then(|host| host.split('.').next()).unwrap_or_default(),
        in_path => in_path,
    }
}

#[cfg(test)]
mod tests;

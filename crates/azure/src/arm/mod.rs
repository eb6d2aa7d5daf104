//! A thin client for Azure Resource Manager. This file has the calls that suit any resource.

mod access;
mod allowance;
mod commands;
mod compute;
mod containers;
mod deployments;
mod dns;
mod entitlements;
mod extension_commands;
mod fleet;
mod groups;
mod id;
mod machines;
mod operation;
mod repair;
mod subscription;
mod tags;

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

pub use access::RoleAssignment;
pub use commands::{CommandView, NewCommand};
pub use compute::{InstanceView, Offers, Sku, Status};
pub use containers::ContainerState;
pub use deployments::{Deployment, DeploymentState, FailedOperation, Outputs};
pub use dns::{RecordData, RecordSet};
pub use entitlements::PublishedImage;
pub use fleet::Machine;
pub use groups::{Group, Resource};
pub use id::ResourceId;
pub use machines::{Instance, Provisioning, ScaleSet, command_output};
pub use operation::{Operation, Progress, Reply};
pub use subscription::{Provider, Subnet, Usage};
pub use tags::TagChange;

use crate::{
    Ability, Api, Cloud, Credential, Error, Precondition, Result, Seams,
    seams::{describe, succeeded},
    wire,
};

const MAX_PAGES: usize = 200;

#[derive(Clone, Debug)]
pub struct Arm {
    cloud: Cloud,
    credential: Credential,
    seams: Seams,
    allowance: Arc<allowance::Allowance>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deletion {
    Gone,
    /// Read the resource again, or poll the operation, to learn when it has gone.
    Started(Option<Operation>),
    ConditionFailed,
}

impl Arm {
    pub fn new(cloud: &Cloud, credential: Credential, seams: &Seams) -> Self {
        Self { cloud: cloud.clone(), credential, seams: seams.clone(), allowance: Arc::default() }
    }

    /// Whether ARM's buckets hold enough for another turn, beside those under way. The last of
    /// them is kept for `urgent` work.
    pub fn has_room(&self, subscription: &str, urgent: bool) -> bool {
        let needed = if urgent { 0.1 } else { 0.25 };
        self.allowance.share_left(subscription, self.seams.clock.now()) >= needed
    }

    /// `None` only if Azure confirms that the resource is absent.
    pub async fn get(&self, id: &ResourceId, api: Api) -> Result<Option<Value>> {
        Ok(present(self.read(&self.url(id, api, &[])?).await)?.map(|reply| reply.body))
    }

    /// Every page. An absent parent is an error, for which `is_absent` is true.
    pub async fn list(
        &self,
        collection: &ResourceId,
        api: Api,
        filter: Option<&str>,
    ) -> Result<Vec<Value>> {
        let filter = filter.map(|filter| ("$filter", filter));
        self.list_with(collection, api, filter.as_slice()).await
    }

    async fn list_with<T: DeserializeOwned>(
        &self,
        collection: &ResourceId,
        api: Api,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page<T> {
            value: Vec<T>,
            next_link: Option<String>,
        }
        let mut url = self.url(collection, api, query)?;
        let mut found = Vec::new();
        for _ in 0..MAX_PAGES {
            let (reply, call) =
                self.exchange(Method::GET, &url, None, &Precondition::Always).await?;
            let page = wire::json(reply.body(), &format!("The list of {collection}"));
            let Page { value, next_link } = page.map_err(|error| error.during(&call))?;
            found.extend::<Vec<T>>(value);
            // An empty page can have a successor.
            match next_link.filter(|link| !link.is_empty()) {
                Some(link) => url = wire::parse_url(&link, "The next page's address")?,
                None => return Ok(found),
            }
        }
        Err(Error::unexpected(format!("{collection} has more than {MAX_PAGES} pages.")))
    }

    /// `None` if the condition failed.
    pub async fn put(
        &self,
        id: &ResourceId,
        api: Api,
        body: &Value,
        condition: Precondition,
    ) -> Result<Option<Reply>> {
        match self.send(Method::PUT, &self.url(id, api, &[])?, Some(body), &condition).await {
            Err(error) if condition_failed(&error, &condition) => Ok(None),
            reply => reply.map(Some),
        }
    }

    pub async fn post(&self, action: &ResourceId, api: Api, body: Option<&Value>) -> Result<Reply> {
        self.send(Method::POST, &self.url(action, api, &[])?, body, &Precondition::Always).await
    }

    pub async fn delete(
        &self,
        id: &ResourceId,
        api: Api,
        condition: Precondition,
    ) -> Result<Deletion> {
        self.delete_at(&self.url(id, api, &[])?, &condition).await
    }

    async fn delete_at(&self, url: &Url, condition: &Precondition) -> Result<Deletion> {
        match present(self.send(Method::DELETE, url, None, condition).await) {
            Ok(Some(reply)) if reply.status == 202 || reply.operation.is_some() => {
                Ok(Deletion::Started(reply.operation))
            }
            Ok(_) => Ok(Deletion::Gone),
            Err(error) if condition_failed(&error, condition) => Ok(Deletion::ConditionFailed),
            Err(error) => Err(error),
        }
    }

    async fn write(&self, id: &ResourceId, api: Api, body: &Value) -> Result<Reply> {
        self.send(Method::PUT, &self.url(id, api, &[])?, Some(body), &Precondition::Always).await
    }

    async fn read(&self, url: &Url) -> Result<Reply> {
        self.send(Method::GET, url, None, &Precondition::Always).await
    }

    fn origin(&self) -> Result<Url> {
        wire::parse_url(&format!("https://{}/", self.cloud.arm_host()), "ARM's address")
    }

    fn url(&self, id: &ResourceId, api: Api, query: &[(&str, &str)]) -> Result<Url> {
        let version = api.version(self.cloud.name).ok_or_else(|| {
            Error::invalid(format!(
                "There is no API for {id} in {}.",
                self.cloud.name.profile().title
            ))
        })?;
        let mut url = wire::below(&self.origin()?, id.segments())?;
        url.query_pairs_mut().append_pair("api-version", version).extend_pairs(query);
        Ok(url)
    }

    /// Every call passes here, so the token goes nowhere but to this cloud's ARM.
    async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
        condition: &Precondition,
    ) -> Result<Reply> {
        let (reply, call) = self.exchange(method, url, body, condition).await?;
        Reply::read(&reply).map_err(|error| error.during(&call))
    }

    /// A reply that has succeeded, and the call's name.
    async fn exchange(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
        condition: &Precondition,
    ) -> Result<(Response<Bytes>, String)> {
        if url.origin() != self.origin()?.origin() {
            let elsewhere = url.origin().ascii_serialization();
            return Err(Error::unexpected(format!(
                "Refused to follow a link to {elsewhere}, which is not ARM in {}.",
                self.cloud
            )));
        }
        let headers = [
            ("accept", Some("application/json")),
            ("content-type", body.map(|_| "application/json")),
            ("if-match", condition.if_match()),
            ("if-none-match", condition.if_none_match()),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let request = wire::request(
            method.clone(),
            url,
            headers,
            body.map(Value::to_string).unwrap_or_default().into(),
        )?;
        let call = describe(&request);
        let scope = self.credential.arm_scope().await?;
        let reply: Response<Bytes> = self.credential.exchange(&scope, request, &self.seams).await?;
        if let Some(subscription) =
            url.path().strip_prefix("/subscriptions/").and_then(|rest| rest.split('/').next())
        {
            self.allowance.note(subscription, &method, reply.headers(), self.seams.clock.now());
        }
        Ok((succeeded(reply, &call)?, call))
    }
}

fn present<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_absent() => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn condition_failed(error: &Error, condition: &Precondition) -> bool {
    error.status == Some(412) && *condition != Precondition::Always
}

/// An OData string, in which a quote is doubled.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

#[cfg(test)]
mod tests;

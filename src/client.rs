//! Calls the API: of a function app, of another process on this machine, or of this one.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use touchpaper_azure::{Network, NetworkOptions, SystemClock, Transport};
use touchpaper_cluster::Failure;
use touchpaper_handlers::view::Page;
use touchpaper_operations::API_PREFIX;

use crate::cli::Common;
use crate::exit::{Exit, Result};
use crate::local::{self, Address, DISK_HEADER, Duty, Holder, Joined, Local};
use crate::token::Token;
use crate::{home, show, simulated};

pub const NOT_FOUND: &str = "ClusterNotFound";
/// Long enough for one local process to take over from another, or for an app to start.
const TRIES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// How long a reply from another process here may take before that process is pinged.
const SLOW_REPLY: Duration = Duration::from_secs(1);

pub struct Client {
    network: Network,
    address: Address,
    /// How to start a host here if the one at `address` goes away.
    fallback: Option<local::Options>,
    hosted: Option<Local>,
    /// Whether `address` is that of a `touchpaper host` for this folder of state.
    joined_a_host: bool,
    token: Option<Token>,
    told_of_the_disk: bool,
    /// Whether the server has said that its Azure is simulated.
    pub simulated: bool,
    /// A file is sent in its translation, which hides this from a sandbox.
    pub sends_imported_file: bool,
    /// Who is to own what a file makes, if not the caller.
    pub owner: Option<String>,
}

/// A reply as the server wrote it, and the parts of it that this release knows.
pub struct Reply<T> {
    pub status: StatusCode,
    pub json: Value,
    pub value: T,
}

impl Client {
    /// Runs `work`, and then stops the host if this process started one. Ctrl-C loses nothing.
    pub async fn with<T>(
        common: &Common,
        duty: Duty,
        work: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut client = Self::connect(common, duty).await?;
        let result = tokio::select! {
            result = work(&mut client) => result,
            () = local::interrupted() => Err(Exit::failed(
                "Interrupted",
                "Stopped watching. Nothing is lost.",
                "Run the same command again to go on.",
            )),
        };
        if let Some(local) = client.hosted {
            local.stop().await;
        }
        result
    }

    async fn connect(common: &Common, duty: Duty) -> Result<Self> {
        let clock = Arc::new(SystemClock);
        let server = common.server();
        let options = NetworkOptions {
            proxy: None,
            only_roots_pem: None,
            more_roots_pem: None,
            loopback_only: server.is_none(),
            clock,
        };
        let network = Network::new(options)?;
        let mut client = Self {
            network,
            address: Address::default(),
            fallback: None,
            hosted: None,
            joined_a_host: false,
            token: None,
            told_of_the_disk: false,
            simulated: false,
            sends_imported_file: false,
            owner: None,
        };
        match server {
            Some(url) => {
                client.address = Address::of_server(&url, common.key.clone())?;
                client.token = common
                    .audience
                    .as_deref()
                    .filter(|audience| !audience.trim().is_empty())
                    .map(|audience| Token::new(audience, common.settings(), &client.network))
                    .transpose()?;
            }
            None => {
                client.fallback = Some(local::Options::new(common, duty)?);
                client.rejoin().await?;
            }
        }
        if common.sandbox && common.server.is_some() && !client.is_simulated().await? {
            let advice =
                "Leave out --sandbox to use real Azure, or --server to use the local sandbox.";
            return Err(Exit::bad_input("NotASandbox", "The server is not a sandbox.", advice));
        }
        Ok(client)
    }

    async fn rejoin(&mut self) -> Result {
        let Some(options) = self.elsewhere_on_this_machine() else { return Ok(()) };
        if self.joined_a_host {
            self.address = local::await_host(&options.folder).await?;
            return Ok(());
        }
        (self.address, self.hosted, self.joined_a_host) = match local::join(options).await? {
            Joined::Started(local) => (local.address.clone(), Some(*local), false),
            Joined::Found(address) => {
                let holder = Holder::of(&options.folder).await?;
                (address, None, holder.is_some_and(|holder| holder.is_host))
            }
        };
        Ok(())
    }

    /// The local state's options, if another process runs its service.
    fn elsewhere_on_this_machine(&self) -> Option<&local::Options> {
        self.fallback.as_ref().filter(|_| self.hosted.is_none())
    }

    /// Whether the clusters are real, and no process stays to act on a `ttl` or a schedule.
    pub fn is_unattended(&self) -> bool {
        self.fallback.as_ref().is_some_and(|options| !options.simulated) && !self.joined_a_host
    }

    pub fn server(&self) -> &str {
        &self.address.url
    }

    /// Whether the work stops when this command ends.
    pub fn is_the_host(&self) -> bool {
        self.hosted.is_some()
    }

    pub async fn is_simulated(&mut self) -> Result<bool> {
        self.get::<Value>("/refusals").await?;
        Ok(self.simulated)
    }

    /// Where a cluster's kubeconfig is saved. Two servers may each have a cluster of one name.
    pub fn kubeconfig_path(&self, cluster: &str) -> Result<PathBuf> {
        let folder = match &self.fallback {
            Some(options) => options.folder.clone(),
            None => home::root()?.join("servers").join(self.address.folder_name()),
        };
        Ok(folder.join(home::KUBECONFIGS).join(cluster))
    }

    pub async fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<Reply<T>> {
        self.call(Method::GET, path, &Value::Null).await
    }

    /// Every page of a list.
    pub async fn list(&mut self, path: &str) -> Result<Vec<Value>> {
        self.list_up_to(path, usize::MAX).await
    }

    pub async fn list_up_to(&mut self, path: &str, most: usize) -> Result<Vec<Value>> {
        let (mut items, mut next) = (Vec::new(), Some(path.to_owned()));
        while let Some(path) = next.filter(|_| items.len() < most) {
            let page: Page<Value> = self.get(&path).await?.value;
            items.extend(page.value);
            next = page.next_link.and_then(|link| link.strip_prefix(API_PREFIX).map(str::to_owned));
        }
        items.truncate(most);
        Ok(items)
    }

    /// Sends a cluster's or a pool's file.
    pub async fn send_file<T: DeserializeOwned>(
        &mut self,
        method: Method,
        path: &str,
        file: &Value,
    ) -> Result<Reply<T>> {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let owner = self.owner.as_deref().map(|id| ("owner", id));
        let query =
            url::form_urlencoded::Serializer::new(query.to_owned()).extend_pairs(owner).finish();
        self.call(method, format!("{path}?{query}").trim_end_matches('?'), file).await
    }

    /// For a request that does no harm if it arrives twice.
    pub async fn call<T: DeserializeOwned>(
        &mut self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Reply<T>> {
        for pause in (0..TRIES - 1).map(|doublings| FIRST_PAUSE * 2u32.pow(doublings)) {
            match self.send(&method, path, body).await? {
                Ok(response) if !is_passing(&response) => return self.read(&response),
                _ => tokio::time::sleep(pause).await,
            }
            self.rejoin().await?;
        }
        self.call_once(method, path, body).await
    }

    pub async fn call_once<T: DeserializeOwned>(
        &mut self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Reply<T>> {
        let response = self.send(&method, path, body).await?.map_err(|cause| {
            let message = format!("{} does not answer: {cause}.", self.address.url);
            let advice = match self.fallback {
                Some(_) => "It is a touchpaper process on this machine. Run the command again.",
                None => "Check --server, and that the app, host or sandbox is running.",
            };
            Exit::failed("ServerUnreachable", message, advice)
        })?;
        self.read(&response)
    }

    /// The inner error means that no reply came.
    async fn send(
        &self,
        method: &Method,
        path: &str,
        body: &Value,
    ) -> Result<Result<Response<Bytes>, String>> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{API_PREFIX}{path}", self.address.url))
            .header("x-functions-key", &self.address.key)
            .header("content-type", "application/json");
        if self.sends_imported_file {
            request = request.header(simulated::IMPORTED_HEADER, "true");
        }
        if let Some(token) = &self.token {
            request = request.header("authorization", token.header().await?);
        }
        let body = if body.is_null() { Bytes::new() } else { body.to_string().into() };
        // Azure's front end answers 411 to a write that does not state its length, even if empty.
        if *method != Method::GET {
            request = request.header("content-length", body.len());
        }
        let request = request.body(body).map_err(|error| {
            Exit::bad_input("BadServer", error.to_string(), "Check --server and TOUCHPAPER_KEY.")
        })?;
        tokio::select! {
            reply = self.network.send(request) => Ok(reply.map_err(|error| error.0)),
            exit = self.suspension() => Err(exit),
        }
    }

    /// Ends if the process that runs the local service is suspended, as Ctrl-Z leaves it.
    async fn suspension(&self) -> Exit {
        let Some(options) = self.elsewhere_on_this_machine() else {
            return std::future::pending().await;
        };
        loop {
            tokio::time::sleep(SLOW_REPLY).await;
            if let Err(exit) = Holder::of(&options.folder).await {
                return exit;
            }
        }
    }

    /// A service that outlasts this command goes on once there is space, so its callers can wait.
    fn heed_the_disk(&mut self, response: &Response<Bytes>) -> Result {
        let Some(cause) = response.headers().get(DISK_HEADER) else { return Ok(()) };
        let cause = String::from_utf8_lossy(cause.as_bytes());
        if self.hosted.is_some() {
            let advice =
                "Free some space on that disk, and run the command again. Nothing is lost.";
            return Err(Exit::failed("LocalDiskUnusable", format!("Touchpaper {cause}."), advice));
        }
        if !std::mem::replace(&mut self.told_of_the_disk, true) {
            show::note(format!("warning: Work waits for as long as the server {cause}."));
        }
        Ok(())
    }

    fn read<T: DeserializeOwned>(&mut self, response: &Response<Bytes>) -> Result<Reply<T>> {
        if !self.simulated && response.headers().contains_key(simulated::HEADER) {
            self.simulated = true;
            show::note(simulated::NOTICE);
        }
        let status = response.status();
        let json: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        if !status.is_success() {
            return Err(refusal(status, &json));
        }
        self.heed_the_disk(response)?;
        let value = T::deserialize(&json).map_err(|_| not_ours(status))?;
        Ok(Reply { status, json, value })
    }
}

fn is_passing(response: &Response<Bytes>) -> bool {
    matches!(response.status().as_u16(), 429 | 502..=504)
        && !response.headers().contains_key(DISK_HEADER)
}

fn refusal(status: StatusCode, json: &Value) -> Exit {
    let failure = json.get("error").and_then(|error| Failure::deserialize(error).ok());
    match (status.as_u16(), failure) {
        (400 | 413, Some(failure)) => Exit::BadInput(failure),
        (_, Some(failure)) => failure.into(),
        (401, None) => Exit::failed(
            "Unauthorized",
            "The server refused the key.",
            "Put its key in TOUCHPAPER_KEY, and pass --audience if it signs callers in.",
        ),
        _ => not_ours(status),
    }
}

fn not_ours(status: StatusCode) -> Exit {
    let message = format!("The server answered {status}, but not as Touchpaper does.");
    Exit::failed("UnexpectedReply", message, "Check --server, and the app's logs.")
}

/// The API's path for a cluster.
pub fn path_of(name: &str) -> Result<String> {
    touchpaper_cluster::check_name(name)?;
    Ok(format!("/clusters/{name}"))
}

/// The path for one of the clusters that have had the name.
pub fn with_uid(path: &str, uid: &str) -> String {
    format!(
        "{path}?uid={}",
        String::from_iter(url::form_urlencoded::byte_serialize(uid.as_bytes()))
    )
}

//! The real transport: sockets, TLS, timeouts and a cap on the size of a reply.

mod address;
mod dial;
mod public;
mod tls;

use std::error::Error as StdError;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

pub use address::check_outside_url;
pub(crate) use address::is_loopback;
pub(crate) use public::{NO_SUCH_HOST, PublicOnly, may_be_public};

use crate::{Clock, Dial, Error, Result, Transport, TransportError, scrub};

pub(crate) const MAX_REPLY_BYTES: usize = 64 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Short, because a cluster that is still booting drops packets and is asked again anyway.
const DIAL_TIMEOUT: Duration = Duration::from_secs(15);

type Failure = Box<dyn StdError + Send + Sync>;

#[derive(Clone, Debug)]
pub struct NetworkOptions {
    /// An HTTP CONNECT proxy for everything but loopback. It replaces the environment's proxies.
    pub proxy: Option<Url>,
    /// Trust these authorities instead of the system's.
    pub only_roots_pem: Option<String>,
    /// Trust these too, such as the private authority of a stamp.
    pub more_roots_pem: Option<String>,
    /// Refuse to open any connection that would leave this machine.
    pub loopback_only: bool,
    /// Judges whether certificates are in date.
    pub clock: Arc<dyn Clock>,
}

#[derive(Clone, Debug)]
pub struct Network {
    options: NetworkOptions,
    clients: Arc<OnceLock<Result<Clients, String>>>,
}

#[derive(Debug)]
struct Clients {
    local: reqwest::Client,
    outward: reqwest::Client,
    tls: rustls::ClientConfig,
}

#[derive(Debug, PartialEq)]
enum Route<'a> {
    Local,
    Outward { proxy: Option<&'a Url> },
}

impl Clients {
    fn build(options: &NetworkOptions) -> Result<Self, Failure> {
        let tls = tls::for_services(options)?;
        let client = || builder(&tls);
        let outward = match &options.proxy {
            Some(proxy) => client().no_proxy().proxy(reqwest::Proxy::all(proxy.clone())?),
            None => client().dns_resolver(Arc::new(address::OutsideResolver)),
        };
        Ok(Self { local: client().no_proxy().build()?, outward: outward.build()?, tls })
    }

    /// Connects only to the public addresses that the host has now.
    async fn public(&self, url: &Url) -> Result<reqwest::Client, Failure> {
        let client = match url.domain() {
            Some(name) => builder(&self.tls).resolve_to_addrs(name, &public::resolve(name).await?),
            None => builder(&self.tls),
        };
        Ok(client.build()?)
    }
}

fn builder(tls: &rustls::ClientConfig) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls.clone())
        .user_agent(concat!("touchpaper/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
}

impl Network {
    /// Reading the system's authorities takes longer than all the rest of a cold start, so it waits
    /// for the first call.
    pub fn new(options: NetworkOptions) -> Result<Self> {
        let network = Self { options, clients: Arc::default() };
        if network.options.only_roots_pem.is_some() || network.options.more_roots_pem.is_some() {
            network.clients().map_err(Error::invalid)?;
        }
        Ok(network)
    }

    fn clients(&self) -> Result<&Clients, String> {
        let build = || Clients::build(&self.options).map_err(|failure| explain(&*failure));
        self.clients.get_or_init(build).as_ref().map_err(String::clone)
    }

    async fn send_ordinary(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Failure> {
        let only_public = request.extensions().get::<PublicOnly>().is_some();
        let request = reqwest::Request::try_from(request).map_err(reqwest::Error::without_url)?;
        if only_public && !may_be_public(request.url()) {
            return Err("refused: only public addresses may be called".into());
        }
        let client = match route(&self.options, is_loopback(request.url()))? {
            Route::Local => self.clients()?.local.clone(),
            // Behind a proxy this machine's DNS may know no public name, so the proxy looks it up.
            Route::Outward { proxy: None } if only_public && !has_proxy(request.url()) => {
                self.clients()?.public(request.url()).await?
            }
            Route::Outward { .. } => self.clients()?.outward.clone(),
        };
        let reply = client.execute(request).await.map_err(reqwest::Error::without_url)?;
        if only_public {
            return Ok(Response::from(reply).map(|_| Bytes::new()));
        }
        collect(Response::from(reply), MAX_REPLY_BYTES).await
    }

    async fn send_dialled(
        &self,
        request: Request<Bytes>,
        dial: &Dial,
    ) -> Result<Response<Bytes>, Failure> {
        let proxy = match route(&self.options, dial.address.ip().is_loopback())? {
            Route::Local => None,
            Route::Outward { proxy } => proxy,
        };
        dial::send(request, dial, proxy, &self.options.clock).await
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, TransportError> {
        let sent = match request.extensions_mut().remove::<Dial>() {
            Some(dial) => within(DIAL_TIMEOUT, self.send_dialled(request, &dial)).await,
            None => within(CALL_TIMEOUT, self.send_ordinary(request)).await,
        };
        sent.map_err(|failure| TransportError(explain(&*failure)))
    }
}

/// Whether the environment names a proxy for this address.
fn has_proxy(url: &Url) -> bool {
    url.as_str().parse().is_ok_and(|uri| Matcher::from_env().intercept(&uri).is_some())
}

/// Decided from the address as written, so a refusal comes before any name is looked up.
fn route(options: &NetworkOptions, to_loopback: bool) -> Result<Route<'_>, Failure> {
    let proxy = options.proxy.as_ref();
    if to_loopback {
        Ok(Route::Local)
    } else if options.loopback_only && !proxy.is_some_and(is_loopback) {
        Err("refused: only loopback addresses may be called".into())
    } else {
        Ok(Route::Outward { proxy })
    }
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let late = |_| format!("no reply within {} seconds", limit.as_secs());
    tokio::time::timeout(limit, work).await.map_err(late)?
}

async fn collect<B>(reply: Response<B>, limit: usize) -> Result<Response<Bytes>, Failure>
where
    B: hyper::body::Body<Error: Into<Failure>>,
{
    let (head, body) = reply.into_parts();
    match Limited::new(body, limit).collect().await {
        Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(format!("the reply is larger than {limit} bytes").into())
        }
        Err(error) => Err(error),
    }
}

/// The outermost error alone would say only "error sending request".
fn explain(failure: &(dyn StdError + 'static)) -> String {
    let chain = std::iter::successors(Some(failure), |&error| error.source());
    let mut steps: Vec<_> = chain.map(ToString::to_string).collect();
    steps.dedup();
    scrub(&steps.join(": "))
}

#[cfg(test)]
mod tests;

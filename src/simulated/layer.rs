//! Stands between the host and the app. It prepares the sandbox for each submission, marks every
//! reply as simulated, and makes each kubeconfig lead to the sandbox.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, Uri};
use serde_json::Value;
use tokio::sync::{RwLock, RwLockWriteGuard};
use touchpaper_cluster::{Origin, Overrides, Reference};
use touchpaper_handlers::Message;
use touchpaper_host::Handler;
use touchpaper_operations::messages::FILE_ACTIONS;
use touchpaper_operations::{API_PREFIX, blocking};
use touchpaper_sandbox::Sandbox;

use super::{HEADER, NOTICE, account, premises, stamp};

/// Marks a cluster file that the command line has translated from an apimodel.
pub const IMPORTED_HEADER: &str = "x-touchpaper-imported";

const RECEIVER_PATIENCE: Duration = Duration::from_millis(250);

pub struct Layer {
    app: Arc<dyn Handler>,
    sandbox: Sandbox,
    /// A sandbox without sockets has none.
    cluster_port: Option<u16>,
    in_flight: RwLock<()>,
}

#[async_trait]
impl Handler for Layer {
    async fn call(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        if request.uri().path() == "/webhook" {
            return self.deliver(request).await;
        }
        let _in_flight = self.in_flight.read().await;
        let is_page = request.uri().path() == "/anonymous_page";
        let is_api = request.uri().path().starts_with(API_PREFIX);
        let completed =
            if is_api { self.complete_request(&request) } else { self.complete_message(&request) };
        if let Some(mut body) = completed {
            if is_api {
                self.add_bundle(&mut body).await?;
            }
            request.headers_mut().remove(CONTENT_LENGTH);
            *request.body_mut() = body.to_string().into();
        }
        if let Some(uri) = doctor_with_subscription(request.uri()) {
            *request.uri_mut() = uri;
        }
        let mut response = self.app.call(request).await?;
        if is_page {
            response.headers_mut().remove(CONTENT_LENGTH);
            return Ok(response.map(marked_page));
        }
        Ok(if is_api { marked(response, |body| self.redirect_kubeconfig(body)) } else { response })
    }
}

impl Layer {
    pub fn new(app: Arc<dyn Handler>, sandbox: Sandbox) -> Self {
        Self { app, sandbox, cluster_port: None, in_flight: RwLock::default() }
    }

    /// Names the loopback port on which the sandbox serves its clusters.
    pub fn with_cluster_port(self, port: u16) -> Self {
        Self { cluster_port: Some(port), ..self }
    }

    /// Waits for the calls in flight, and holds back new ones.
    pub(super) async fn pause(&self) -> RwLockWriteGuard<'_, ()> {
        self.in_flight.write().await
    }

    /// The clock stands still while a call is in flight, so a slow receiver is not waited for.
    async fn deliver(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        let app = self.app.clone();
        let delivery = tokio::spawn(async move { app.call(request).await });
        match tokio::time::timeout(RECEIVER_PATIENCE, delivery).await {
            Ok(ended) => ended.map_err(|error| error.to_string())?,
            Err(_) => {
                let reply = Response::builder().header(CONTENT_TYPE, "application/json");
                reply.body("{}".into()).map_err(|error| error.to_string())
            }
        }
    }

    /// On a stamp the user renders the bundle. A cluster that exists keeps its own.
    async fn add_bundle(&self, file: &mut Value) -> Result<(), String> {
        if file["installConfig"]["platform"]["azure"]["armEndpoint"].is_null() {
            return Ok(());
        }
        let document = touchpaper_cluster::read(file.to_string().as_bytes(), &Overrides::default());
        let Some(document) = document.ok().filter(stamp::lacks_bundle) else { return Ok(()) };
        let look = Request::get(format!("{API_PREFIX}/clusters/{}", document.cluster.name));
        let found = self.app.call(look.body(Bytes::new()).map_err(|it| it.to_string())?).await?;
        let state =
            serde_json::from_slice::<Value>(found.body()).unwrap_or_default()["state"].take();
        if (state.is_null() || state == "destroyed")
            && let Some(whole) = blocking(|| stamp::with_bundle(&self.sandbox, &document))
        {
            premises::provide(&self.sandbox, &whole);
            *file = whole.to_json();
        }
        Ok(())
    }

    fn complete_request(&self, request: &Request<Bytes>) -> Option<Value> {
        let path = request.uri().path().strip_prefix(API_PREFIX)?;
        let path = path.strip_prefix("/clusters/").or(path.strip_prefix("/pools/"))?;
        let name = match path.split_once('/') {
            None if request.method() == Method::PUT => path,
            Some((name, action))
                if request.method() == Method::POST && FILE_ACTIONS.contains(&action) =>
            {
                name
            }
            _ => return None,
        };
        let query = request.uri().query().unwrap_or_default();
        let supplied = |key: &str| match key {
            "name" => Some(name.to_owned()),
            IMPORTED_HEADER => request.headers().contains_key(key).then(String::new),
            _ => url::form_urlencoded::parse(query.as_bytes())
                .find(|(found, _)| found == key)
                .map(|(_, value)| value.into()),
        };
        blocking(|| self.complete(request.body(), supplied))
    }

    fn complete_message(&self, request: &Request<Bytes>) -> Option<Value> {
        if request.uri().path() != "/submit" {
            return None;
        }
        let mut order: Value = serde_json::from_slice(&Message::read(request.body())?.body).ok()?;
        order.get("action")?.as_str().filter(|action| FILE_ACTIONS.contains(action))?;
        let cluster = order.get("cluster")?;
        let file = cluster.as_str().map_or_else(|| cluster.to_string(), str::to_owned);
        order["cluster"] = blocking(|| {
            self.complete(file.as_bytes(), |key| order.get(key)?.as_str().map(str::to_owned))
        })?;
        let mut invocation: Value = serde_json::from_slice(request.body()).ok()?;
        *invocation.pointer_mut("/Data/message")? =
            BASE64_STANDARD.encode(order.to_string()).into();
        Some(invocation)
    }

    /// `None` leaves a bad file for the app to refuse in its own words.
    fn complete(&self, file: &[u8], supplied: impl Fn(&str) -> Option<String>) -> Option<Value> {
        let [name, subscription, region, ttl] =
            ["name", "subscription", "region", "ttl"].map(&supplied);
        let mut overrides = Overrides { name, subscription, region, ttl, ..Overrides::default() };
        let mut document = account::read(file, &overrides).ok()?;
        // The app follows the references itself. Here they only say which principals must exist.
        let completed = document.to_json();
        if !document.references.is_empty() {
            overrides.secrets = document.references.iter().filter_map(|it| self.peek(it)).collect();
            let Ok(whole) = account::read(file, &overrides) else { return Some(completed) };
            document = whole;
        }
        if document.references.is_empty() {
            document.imported |= supplied(IMPORTED_HEADER).is_some();
            premises::provide(&self.sandbox, &document);
        }
        Some(completed)
    }

    /// The app's kubeconfig names a host in real Azure, which may be a stranger's.
    fn redirect_kubeconfig(&self, body: &mut Value) {
        if let (Some(port), Some(Value::String(text))) =
            (self.cluster_port, body.get_mut("kubeconfig"))
        {
            *text = self.sandbox.loopback_kubeconfig(text, port);
        }
    }

    fn peek(&self, reference: &Reference) -> Option<(Origin, Vec<u8>)> {
        let Origin::KeyVault(secret) = &reference.origin else { return None };
        let value = self.sandbox.secret(&secret.vault, &secret.name, secret.version.as_deref())?;
        Some((reference.origin.clone(), value.into_bytes()))
    }
}

/// A sandbox takes any subscription, so no setting names one in which to check the rights.
fn doctor_with_subscription(uri: &Uri) -> Option<Uri> {
    uri.path().strip_prefix(API_PREFIX).filter(|route| *route == "/doctor")?;
    let query = uri.query().unwrap_or_default();
    if url::form_urlencoded::parse(query.as_bytes()).any(|(name, _)| name == "subscription") {
        return None;
    }
    let mut query = url::form_urlencoded::Serializer::new(query.to_owned());
    let query = query.append_pair("subscription", account::SUBSCRIPTION).finish();
    format!("{}?{query}", uri.path()).parse().ok()
}

fn marked_page(answer: Bytes) -> Bytes {
    let mut answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
    if let Some(reply) = answer.pointer_mut("/Outputs/response") {
        let banner = format!(r#"<p class="simulated">{NOTICE}</p></header>"#);
        reply["body"] =
            reply["body"].as_str().unwrap_or_default().replacen("</header>", &banner, 1).into();
        reply["headers"][HEADER] = "true".into();
    }
    answer.to_string().into()
}

/// `change` may change a body that is JSON.
fn marked(mut response: Response<Bytes>, change: impl FnOnce(&mut Value)) -> Response<Bytes> {
    response.headers_mut().insert(HEADER, HeaderValue::from_static("true"));
    let Ok(mut body) = serde_json::from_slice::<Value>(response.body()) else { return response };
    change(&mut body);
    mark(&mut body);
    body.get_mut("cluster").into_iter().for_each(mark);
    if let Some(items) = body.get_mut("value").and_then(Value::as_array_mut) {
        items.iter_mut().for_each(mark);
    }
    response.headers_mut().remove(CONTENT_LENGTH);
    response.map(|_| body.to_string().into())
}

/// Clusters, plans and their costs get the field too, because a script keeps a body and drops its headers.
fn mark(value: &mut Value) {
    if let Some(fields) = value.as_object_mut().filter(|fields| fields.contains_key("distribution"))
    {
        fields.insert("simulated".to_owned(), true.into());
        if let Some(Value::Object(cost)) = fields.get_mut("cost") {
            cost.insert("simulated".to_owned(), true.into());
        }
    }
}

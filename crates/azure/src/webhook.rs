//! Sends an event to the operator's receiver, signed as Standard Webhooks describes.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use url::Url;

use crate::network::is_loopback;
use crate::{Clock, Seams, SystemClock, wire};

const TIMEOUT: Duration = Duration::from_secs(15);

/// Its address may be a secret too, so it has no `Debug`, and no error repeats it.
pub struct Webhook {
    url: Url,
    keys: Vec<Vec<u8>>,
}

impl Webhook {
    /// `None` unless it is HTTPS, or leads to this machine.
    pub fn parse_url(text: &str) -> Option<Url> {
        let is_safe =
            |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
        Url::parse(text).ok().filter(is_safe)
    }

    /// `secrets` has one `whsec_…` or, while one is being replaced, several with commas between.
    pub fn new(url: Url, secrets: &str) -> Option<Self> {
        let key = |text: &str| {
            let key = BASE64_STANDARD.decode(text.trim().strip_prefix("whsec_")?).ok();
            key.filter(|key| (24..=64).contains(&key.len()))
        };
        Some(Self { url, keys: secrets.split(',').map(key).collect::<Option<_>>()? })
    }

    pub fn is_on_this_machine(&self) -> bool {
        is_loopback(&self.url)
    }

    /// Only a 2xx reply counts as delivered, so a redirect is not followed.
    pub async fn send(&self, id: &str, payload: String, seams: &Seams) -> Result<(), String> {
        // The receiver holds this against its own clock, to refuse a replay.
        let timestamp = SystemClock.now().unix_timestamp().to_string();
        let signature = self.sign(id, &timestamp, &payload);
        let headers = [
            ("content-type", "application/json"),
            ("webhook-id", id),
            ("webhook-timestamp", &timestamp),
            ("webhook-signature", &signature),
        ];
        let request = wire::request(Method::POST, &self.url, headers, payload.into());
        let sent = seams.transport.send(request.map_err(|error| error.message().to_owned())?);
        match tokio::time::timeout(TIMEOUT, sent).await {
            Ok(Ok(reply)) if reply.status().is_success() => Ok(()),
            Ok(Ok(reply)) => Err(format!("The receiver answered {}.", reply.status())),
            Ok(Err(error)) => Err(format!("The receiver could not be reached: {error}.")),
            Err(_) => Err(format!("The receiver did not answer in {} seconds.", TIMEOUT.as_secs())),
        }
    }

    fn sign(&self, id: &str, timestamp: &str, payload: &str) -> String {
        let content = format!("{id}.{timestamp}.{payload}");
        let signatures =
            self.keys.iter().map(|key| format!("v1,{}", wire::hmac_base64(key, &content)));
        Vec::from_iter(signatures).join(" ")
    }
}

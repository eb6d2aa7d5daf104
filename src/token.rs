//! The Entra token with which the command line signs in to a function app.

use std::sync::Arc;

use secrecy::ExposeSecret;
use touchpaper_azure::{Credential, Network, Seams, SystemClock};
use touchpaper_operations::{Settings, setting};

use crate::exit::Result;

pub struct Token {
    credential: Credential,
    scope: String,
}

impl Token {
    /// The user names the audience. A server that could would be able to ask for a token for ARM.
    pub fn new(audience: &str, mut settings: Settings, network: &Network) -> Result<Self> {
        if settings.get(setting::IDENTITY).is_none() {
            settings.insert(setting::IDENTITY, "cli");
        }
        let seams = Seams { transport: Arc::new(network.clone()), clock: Arc::new(SystemClock) };
        let credential = Credential::new(settings.identity()?, &settings.cloud()?, &seams);
        Ok(Self {
            credential,
            scope: format!("{}/.default", audience.trim().trim_end_matches('/')),
        })
    }

    pub async fn header(&self) -> Result<String> {
        Ok(format!("Bearer {}", self.credential.token(&self.scope).await?.expose_secret()))
    }
}

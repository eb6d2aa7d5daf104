//! `touchpaper page`

use http::Method;
use serde_json::json;
use touchpaper_handlers::view::PageLink;

use crate::cli::Common;
use crate::client::Client;
use crate::exit::{Exit, Result};
use crate::local::Duty;
use crate::show;

#[derive(clap::Args)]
pub struct Args {
    /// How long the link lasts, 12h at most [default: 1h]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    let ask = async |client: &mut Client| {
        if client.is_the_host() {
            let command = if common.sandbox { "sandbox" } else { "host" };
            let advice = format!(
                "Run `touchpaper {command}` in another terminal, or name a server with --server."
            );
            return Err(Exit::failed(
                "NoServer",
                "Nothing is running that could serve the page.",
                advice,
            ));
        }
        let reply =
            client.call::<PageLink>(Method::POST, "/page", &json!({"ttl": args.ttl})).await?;
        Ok((format!("{}{}", client.server(), reply.value.link), reply))
    };
    let (url, reply) = Client::with(common, Duty::Answer, ask).await?;
    if common.json {
        show::json(&json!({"url": url, "expiresAt": reply.json["expiresAt"]}));
    } else {
        show::text(url);
        let end = show::time(reply.value.expires_at);
        show::note(format!(
            "Whoever has this link can see the fleet until {end}, and change nothing."
        ));
    }
    Ok(())
}

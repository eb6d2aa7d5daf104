//! `touchpaper claim POOL --id ID`

use http::Method;
use serde_json::json;
use touchpaper_handlers::view::ClaimView;

use super::operation::{self, Waiting};
use super::{kubeconfig, pools};
use crate::cli::Common;
use crate::client::{Client, Reply};
use crate::exit::{Exit, Result};
use crate::local::Duty;
use crate::{progress, show, unattended};

#[derive(clap::Args)]
pub struct Args {
    /// The pool's name
    pool: String,
    /// Any name for this claim. The same id gets the same cluster, until that is destroyed
    #[arg(long)]
    id: String,
    /// Destroy the cluster this long after the claim, such as 2h. By default the pool's claimTtl
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,
    /// End the claim instead: it waits no longer, or its cluster is destroyed
    #[arg(long, conflicts_with = "ttl")]
    cancel: bool,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    let (Args { pool, id, ttl, .. }, duty) = (args, args.waiting.duty());
    let (path, body) = match args.cancel {
        true => (format!("{}/cancel", pools::path_of(pool)?), json!({"id": id})),
        false => (format!("{}/claim", pools::path_of(pool)?), json!({"id": id, "ttl": ttl})),
    };
    Client::with(common, duty, async |client| {
        if !args.cancel {
            unattended::check_pool(client)?;
        }
        let query = String::from_iter(url::form_urlencoded::byte_serialize(id.as_bytes()));
        let (mut reply, mut shown) = (client.call(Method::POST, &path, &body).await?, None);
        loop {
            let Reply::<ClaimView> { status, json, value } = reply;
            if let Some(value) = value.cluster {
                let saved = kubeconfig::save(client, &value.name).await?;
                operation::print(
                    &Reply { status, json: json["cluster"].clone(), value },
                    common,
                    saved.as_deref(),
                );
                return Ok(());
            }
            match &value.waiting_for {
                None if !args.cancel => {
                    let advice = "It was cancelled, waited for a day, or would have passed a limit, or the pool has changed. Claim again.";
                    return Err(Exit::failed("ClaimEnded", format!("The claim {id} has ended."), advice));
                }
                None => show::note(format!(
                    "The claim {id} has ended. If it had a cluster, that is being destroyed."
                )),
                Some(what) if shown != value.waiting_for => {
                    show::note(format!("Waiting for {what}"))
                }
                Some(_) => {}
            }
            if args.cancel || duty == Duty::Answer {
                if common.json {
                    show::json(&json);
                }
                return Ok(());
            }
            shown = value.waiting_for;
            progress::pause(client).await;
            reply = client.get(&format!("{path}?id={query}")).await?;
        }
    })
    .await
}

//! `touchpaper transfer NAME OWNER`

use http::Method;
use serde_json::json;
use touchpaper_handlers::view::ClusterView;

use crate::cli::Common;
use crate::client::{Client, path_of};
use crate::exit::Result;
use crate::local::Duty;
use crate::show;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's name
    name: String,
    /// The object id of a group or a user in Entra, or `me`
    owner: String,
    /// What to show in place of that id
    #[arg(long, value_name = "TEXT")]
    owner_name: Option<String>,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    let (name, path) = (&args.name, format!("{}/transfer", path_of(&args.name)?));
    let body = json!({"owner": args.owner, "ownerName": args.owner_name});
    // A repeat would be refused, if the first try had taken the cluster from the caller.
    let transfer = async |client: &mut Client| {
        client.call_once::<ClusterView>(Method::POST, &path, &body).await
    };
    let reply = Client::with(common, Duty::Answer, transfer).await?;
    match (&reply.value.offered_to, show::owner(reply.value.owner.as_ref())) {
        _ if common.json => show::json(&reply.json),
        (Some(next), owner) => show::text(format!(
            "{name} is offered to {}, and belongs to {owner} until they run:\n  touchpaper transfer {name} {}",
            next.label(),
            next.id
        )),
        (None, owner) => {
            show::text(format!("{name} now belongs to {owner}."));
            if !reply.value.users.is_empty() {
                show::note("Its users' credentials still work. `touchpaper revoke` ends them.");
            }
        }
    }
    Ok(())
}

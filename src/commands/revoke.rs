//! `touchpaper revoke NAME USER`

use serde_json::json;

use super::operation::Waiting;
use crate::cli::Common;
use crate::exit::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's name
    name: String,
    /// The user, as `status` lists them
    user: String,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    args.waiting.request(&args.name, "revoke", &json!({"user": args.user}), common).await
}

//! `touchpaper repair NAME [NODE]`

use serde_json::json;

use super::operation::Waiting;
use crate::cli::Common;
use crate::exit::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's name
    name: String,
    /// The node to replace. Without one, each that is not Ready
    node: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    args.waiting.request(&args.name, "repair", &json!({"node": args.node}), common).await
}

//! `touchpaper restore NAME`

use serde_json::json;

use super::operation::Waiting;
use crate::cli::Common;
use crate::confirm::confirm;
use crate::exit::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's name
    name: String,
    /// The backup, as `status` lists them. By default the newest
    #[arg(long, value_name = "ID")]
    from: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    if !args.yes {
        let which = args
            .from
            .as_ref()
            .map_or("its newest backup".to_owned(), |id| format!("the backup {id}"));
        let question =
            format!("Restore {} to {which}? Every later change to its objects is lost.", args.name);
        confirm(question, "restored").await?;
    }
    args.waiting.request(&args.name, "restore", &json!({"from": args.from}), common).await
}

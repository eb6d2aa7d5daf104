//! `touchpaper backup NAME`

use serde_json::Value;

use super::operation::Waiting;
use crate::cli::Common;
use crate::exit::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's name
    name: String,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    args.waiting.request(&args.name, "backup", &Value::Null, common).await
}

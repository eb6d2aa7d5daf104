//! `touchpaper audit [NAME]`

use serde::Deserialize;
use serde_json::json;
use touchpaper_engine::AuditEntry;

use crate::cli::Common;
use crate::client::Client;
use crate::exit::Result;
use crate::local::Duty;
use crate::show;

#[derive(clap::Args)]
pub struct Args {
    /// Show only what concerns the clusters and pools that have had this name
    name: Option<String>,
    /// How many of the latest entries to show
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    args.name.as_deref().map(touchpaper_cluster::check_name).transpose()?;
    let path = args.name.as_ref().map_or("/audit".to_owned(), |name| format!("/audit?name={name}"));
    let read = async |client: &mut Client| client.list_up_to(&path, args.limit).await;
    let entries = Client::with(common, Duty::Answer, read).await?;
    if common.json {
        show::json(&json!({"value": entries, "nextLink": null}));
    } else if entries.is_empty() {
        show::note("No entries.");
    } else {
        let heading =
            ["TIME", "ACTOR", "ENTRANCE", "ACTION", "NAME", "RESULT", "DETAILS"].map(str::to_owned);
        let rows = entries.iter().filter_map(|json| AuditEntry::deserialize(json).ok()).map(row);
        show::text(show::table(&Vec::from_iter([heading].into_iter().chain(rows))));
    }
    Ok(())
}

fn row(entry: AuditEntry) -> [String; 7] {
    let name =
        entry.name.or(entry.pool.map(|pool| format!("pool {pool}"))).unwrap_or("-".to_owned());
    let fields = entry.fields.iter().map(|(key, value)| format!("{key}={value}"));
    let details = Vec::from_iter(entry.code.into_iter().chain(fields)).join(" ");
    let (entrance, result) = (show::word(entry.entrance), show::word(entry.result));
    // A line break in a caller's words must not pass for another entry.
    [show::time(entry.time), entry.actor, entrance, entry.action, name, result, details]
        .map(|cell| cell.replace('\n', " "))
}

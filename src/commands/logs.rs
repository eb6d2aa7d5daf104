//! `touchpaper logs NAME`

use touchpaper_engine::Event;
use touchpaper_handlers::view::Page;

use crate::cli::Common;
use crate::client::{Client, path_of};
use crate::exit::Result;
use crate::local::Duty;
use crate::show;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's name
    name: String,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    let path = format!("{}/events", path_of(&args.name)?);
    let events =
        Client::with(common, Duty::Answer, async |client| client.get::<Page<Event>>(&path).await)
            .await?;
    match common.json {
        true => show::json(&events.json),
        false => events.value.value.iter().for_each(|event| show::text(line(event))),
    }
    Ok(())
}

fn line(event: &Event) -> String {
    let step = event.step.as_ref().map(|step| format!("{step}: ")).unwrap_or_default();
    let message = event.message.replace('\n', "\n    ");
    let actor = event.actor.as_ref().map(|actor| format!(" (by {actor})")).unwrap_or_default();
    format!("{}  {:7}  {step}{message}{actor}", show::time(event.time), show::word(event.level))
}

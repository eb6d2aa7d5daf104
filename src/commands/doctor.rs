//! `touchpaper doctor`

use serde_json::json;
use touchpaper_handlers::view::Page;
use touchpaper_operations::{Check, doctor};
use url::form_urlencoded::Serializer;

use crate::cli::Common;
use crate::client::Client;
use crate::exit::{Exit, Result};
use crate::local::Duty;
use crate::show;

#[derive(clap::Args)]
pub struct Args {
    /// The one subscription to check rights in [default: all in TOUCHPAPER_SUBSCRIPTIONS]
    #[arg(long, value_name = "ID")]
    subscription: Option<String>,
}

pub async fn run(args: &Args, common: &Common) -> Result {
    let mut checks = match examine(args, common).await {
        Ok(checks) => checks,
        Err(Exit::BadInput(failure)) => vec![Check::of("settings", Err(failure))],
        Err(Exit::Failed(failure)) => vec![Check::of("service", Err(failure))],
        Err(Exit::Shown) => return Err(Exit::Shown),
    };
    checks.insert(0, Check::of("command line version", Ok(doctor::version())));
    match common.json {
        true => show::json(&json!({ "value": checks })),
        false => checks.iter().for_each(print),
    }
    if checks.iter().all(|check| check.error.is_none()) { Ok(()) } else { Err(Exit::Shown) }
}

async fn examine(args: &Args, common: &Common) -> Result<Vec<Check>> {
    if common.is_laptop() {
        // A host that only answers would start without a choice of identity.
        common.settings().identity()?;
    }
    let subscription = args.subscription.as_deref().map(|id| ("subscription", id));
    let query = Serializer::new(String::new()).extend_pairs(subscription).finish();
    let path = format!("/doctor?{query}");
    let ask = async |client: &mut Client| client.get::<Page<Check>>(&path).await;
    let mut checks = Client::with(common, Duty::Answer, ask).await?.value.value;
    if checks.iter().all(|check| check.name != doctor::SERVICE_VERSION) {
        checks.insert(0, Check::of(doctor::SERVICE_VERSION, Ok("earlier than 0.2.0".to_owned())));
    }
    Ok(checks)
}

fn print(Check { name, found, error }: &Check) {
    match error {
        None => show::text(format!("ok      {name}: {}", found.as_deref().unwrap_or_default())),
        Some(failure) => show::text(format!("FAILED  {name}\n{}", show::failure(failure))),
    }
}

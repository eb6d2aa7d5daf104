//! Tries what an install depends on, and says how to fix what fails.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use touchpaper_azure::ResourceId;
use touchpaper_cluster::Failure;
use touchpaper_engine::azure_failure;

use crate::app::App;
use crate::{EVENTS_QUEUE, trigger_queues};

/// One action for each service that installs write to.
const ACTIONS: [&str; 11] = [
    "Microsoft.Resources/subscriptions/resourceGroups/write",
    "Microsoft.Resources/subscriptions/resourceGroups/delete",
    "Microsoft.Resources/deployments/write",
    "Microsoft.Authorization/roleAssignments/write",
    "Microsoft.Authorization/roleAssignments/delete",
    "Microsoft.Compute/virtualMachines/write",
    "Microsoft.ContainerInstance/containerGroups/write",
    "Microsoft.KeyVault/vaults/write",
    "Microsoft.ManagedIdentity/userAssignedIdentities/write",
    "Microsoft.Network/virtualNetworks/write",
    "Microsoft.Storage/storageAccounts/write",
];
/// A test message is sent to this queue. That is harmless, because its function drops any message
/// that is not a ticket.
const PROBED_QUEUE: &str = "preflight";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    /// What was seen, if the check passed.
    pub found: Option<String>,
    pub error: Option<Failure>,
}

impl Check {
    pub fn of(name: impl Into<String>, result: Result<String, Failure>) -> Self {
        Self { name: name.into(), found: result.clone().ok(), error: result.err() }
    }
}

/// The name of the check that gives the service's [`version`].
pub const SERVICE_VERSION: &str = "service version";

/// Of this program.
pub fn version() -> String {
    format!("{}, with stored format {}", env!("CARGO_PKG_VERSION"), touchpaper_engine::FORMAT)
}

type Finding = Result<String, Failure>;

pub async fn examine(app: &App, subscription: Option<&str>) -> Vec<Check> {
    let check = |name: &str, found: Finding| Check::of(name, found);
    let mut checks = vec![
        check(SERVICE_VERSION, Ok(version())),
        check("settings", Ok(format!("complete, for {}", app.cloud))),
        check("identity", identity(app).await),
        check("storage", storage(app).await),
        check("queues", queues(app).await),
    ];
    if app.webhook.is_some() {
        checks.push(check("webhook", webhook(app).await));
    }
    if let Some(container) = &app.backup {
        let copied = app.engine.store.back_up(container).await;
        let found = copied.map(|count| format!("{count} records")).map_err(|error| error.failure());
        checks.push(Check::of("backup", found));
    }
    // Without storage, this would fail in the same words.
    if checks.iter().any(|check| check.name == "storage" && check.error.is_none()) {
        checks.push(check("sealing keys", sealing_keys(app).await));
    }
    // Without a sign-in, each subscription would fail in the same words.
    if checks.iter().any(|check| check.name == "identity" && check.error.is_some()) {
        return checks;
    }
    let subscriptions =
        subscription.map_or(app.subscriptions.allowed.clone(), |id| vec![id.to_owned()]);
    if subscriptions.is_empty() {
        let advice = "Pass --subscription, or set TOUCHPAPER_SUBSCRIPTIONS.";
        let failure = Failure::new("NoSubscription", "No subscription is named.", advice);
        checks.push(check("rights", Err(failure)));
    }
    for id in subscriptions {
        checks.push(check(&format!("rights in {id}"), rights(app, &id).await));
    }
    checks
}

fn advised(failure: Failure, advice: &str) -> Failure {
    Failure { advice: advice.to_owned(), ..failure }
}

async fn identity(app: &App) -> Finding {
    let advice = "For the identity `cli`, run `az login`. For the others, check AZURE_TENANT_ID, \
                  AZURE_CLIENT_ID and the credential. Check TOUCHPAPER_CLOUD too.";
    let principal = app.credential.principal().await;
    let principal = principal.map_err(|error| advised(azure_failure(&error), advice))?;
    Ok(format!("object {} in tenant {}", principal.object_id, principal.tenant_id))
}

async fn storage(app: &App) -> Finding {
    let advice = "Check the AzureWebJobsStorage settings, and that the identity is a Storage Blob \
                  Data Owner of that account. A new role can take ten minutes to apply.";
    let failed = |error: touchpaper_engine::Error| advised(error.failure(), advice);
    app.engine.store.prepare().await.map_err(failed)?;
    Ok(format!("{} records", app.engine.store.summaries().await.map_err(failed)?.len()))
}

async fn sealing_keys(app: &App) -> Finding {
    let failed = |error: touchpaper_engine::Error| error.failure();
    let engine = &app.engine;
    engine.check_key().map_err(failed)?;
    let waiting = engine.awaiting_reseal().await.map_err(failed)?;
    if !engine.is_rotating_keys() {
        // A blob that was restored without its metadata is listed too, and may well open.
        for name in waiting {
            let Some(stored) = engine.store.read(&name).await.map_err(failed)? else { continue };
            let sets: Vec<_> = stored.record.secrets.keys().map(String::as_str).collect();
            let opened = engine.open(&stored.record, &sets).await;
            opened.map_err(|error| error.failure().at(name))?;
        }
        return Ok("the key opens every cluster's secrets".to_owned());
    }
    if waiting.is_empty() {
        return Ok("every key but the first can be dropped".to_owned());
    }
    let message = format!("An earlier key still seals the secrets of: {}.", waiting.join(", "));
    let advice = "Keep every key, and look again in an hour. If a cluster stays on this list, the \
                  key that sealed it is missing from TOUCHPAPER_SEALING_KEY.";
    Err(Failure::new("RotationUnfinished", message, advice))
}

async fn webhook(app: &App) -> Finding {
    let store = &app.engine.store;
    let waiting = store.deliveries().await.map_err(|error| error.failure())?;
    let Some(oldest) = waiting.first() else { return Ok("no event waits".to_owned()) };
    let delivery = store.delivery(&oldest.id).await.map_err(|error| error.failure())?;
    let count = format!("{} events wait", waiting.len());
    let Some(error) = delivery.and_then(|it| it.error) else { return Ok(count) };
    let advice =
        "Mend the receiver, or TOUCHPAPER_WEBHOOK_URL. Each event is tried again within an hour.";
    Err(Failure::new("WebhookFailing", format!("{count}. {error}"), advice))
}

/// Asking for a dead letter shows that a queue exists, and takes nothing out of it.
async fn queues(app: &App) -> Finding {
    let advice = "Run infra/deploy again: it creates every queue, and makes the identity an Azure \
                  Service Bus Data Owner. A new role can take ten minutes to apply.";
    let failed = |queue: &str, error| advised(azure_failure(&error).at(queue), advice);
    let bus = &app.engine.bus;
    let names = trigger_queues().chain([EVENTS_QUEUE]);
    let looks = names.map(async |queue| {
        bus.lock_dead_letter(queue).await.map(drop).map_err(|error| failed(queue, error))
    });
    let count = futures::future::try_join_all(looks).await?.len();
    let sent = bus.send(PROBED_QUEUE, "{}", Some(Duration::from_secs(1))).await;
    sent.map_err(|error| failed(PROBED_QUEUE, error))?;
    Ok(format!("all {count} exist, and a message was sent"))
}

async fn rights(app: &App, subscription: &str) -> Finding {
    let advice = "Check the id, and deploy infra/rights.bicep in that subscription for this \
                  identity. A new role can take ten minutes to apply.";
    app.subscriptions.check(&format!("/subscriptions/{subscription}"))?;
    if !app.cloud.has(touchpaper_azure::Ability::RoleDetails) {
        let listed = app.arm.groups(subscription).await;
        listed
            .map_err(|error| advised(azure_failure(&error), "Make the identity an Owner of it."))?;
        return Ok("it can be read; this cloud lists no other rights".to_owned());
    }
    let lacking = app.arm.denied(&ResourceId::subscription(subscription), &ACTIONS).await;
    let lacking = lacking.map_err(|error| advised(azure_failure(&error), advice))?;
    if lacking.is_empty() {
        return Ok("enough to install and destroy".to_owned());
    }
    let message = format!("The identity may not: {}.", lacking.join(", "));
    Err(Failure::new("RightsMissing", message, advice))
}

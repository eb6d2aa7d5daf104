//! What clusters cost, at Azure's list prices. A price that cannot be had is unknown, and fails nothing.

mod estimate;
pub mod rows;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use time::{Duration, OffsetDateTime};
use touchpaper_azure::{Ability, PriceRow, retail_prices};
use touchpaper_blueprint::{Inputs, billing};
use touchpaper_cluster::Secrets;
use touchpaper_plan::{Bill, Item, Meter};

pub use self::estimate::{CURRENCY, Estimate, EstimatedItem, rounded};
use self::rows::Filter;
use crate::app::App;

pub const PRICES_KEPT: Duration = Duration::DAY;
/// After a call that has failed, the list is left alone for this long.
const REST: Duration = Duration::minutes(5);
/// For all the prices of one cluster, so that a slow list holds nothing up.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Cache(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    rows: BTreeMap<Filter, (OffsetDateTime, Arc<Vec<PriceRow>>)>,
    failed_at: Option<OffsetDateTime>,
}

/// The hourly price of each meter that has one.
#[derive(Default)]
struct Prices(Vec<(Meter, f64)>);

impl Prices {
    fn of(&self, meter: &Meter) -> Option<f64> {
        self.0.iter().find(|it| it.0 == *meter).map(|it| it.1)
    }
}

/// All that a cluster is billed for, with the prices that are known.
pub async fn items(app: &App, inputs: Inputs<'_>, submitted: &Secrets) -> Vec<Item> {
    let mut items = crate::blocking(|| billing::items(inputs, submitted));
    let meters = Vec::from_iter(items.iter().map(|it| it.meter.clone()));
    let prices = prices(app, &inputs.cluster.region, &meters).await;
    items.iter_mut().for_each(|item| item.price = prices.of(&item.meter));
    items
}

/// Charges for the time of each item whose price was unknown, if it can now be had.
pub async fn fill_in(app: &App, region: &str, bill: &mut Bill) {
    let unknown = bill.items.iter().filter(|it| it.price.is_none());
    let found = prices(app, region, &Vec::from_iter(unknown.map(|it| it.meter.clone()))).await;
    if !found.0.is_empty() {
        let mut items = bill.items.clone();
        items.iter_mut().for_each(|it| it.price = it.price.or(found.of(&it.meter)));
        bill.set_items(items, app.engine.now().unix_timestamp());
    }
}

/// The list is that of the public cloud, and an app in another calls no host outside its own.
async fn prices(app: &App, region: &str, meters: &[Meter]) -> Prices {
    let (mut found, now) = (Prices::default(), app.engine.now());
    let find_all = async {
        for meter in meters.iter().filter(|_| app.cloud.has(Ability::Prices)) {
            if let Some(filter) = rows::filter(meter, region)
                && let Some(rows) = listed(app, filter, now).await
            {
                found.0.extend(rows::price(meter, &rows, now).map(|price| (meter.clone(), price)));
            }
        }
    };
    if tokio::time::timeout(PATIENCE, find_all).await.is_err() {
        kept(app).failed_at = Some(now);
    }
    found
}

fn kept(app: &App) -> MutexGuard<'_, Kept> {
    app.prices.0.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn listed(app: &App, filter: Filter, now: OffsetDateTime) -> Option<Arc<Vec<PriceRow>>> {
    {
        let mut kept = kept(app);
        // Sizes have vanished from the list for a while, and come back.
        kept.rows
            .retain(|_, (at, rows)| now - *at < if rows.is_empty() { REST } else { PRICES_KEPT });
        if let Some((_, rows)) = kept.rows.get(&filter) {
            return Some(rows.clone());
        } else if kept.failed_at.is_some_and(|at| now - at < REST) {
            return None;
        }
    }
    match retail_prices(&filter, &app.seams).await.map(Arc::new) {
        Ok(rows) => {
            kept(app).rows.insert(filter, (now, rows.clone()));
            Some(rows)
        }
        Err(error) => {
            tracing::warn!(%error, "the price list cannot be read");
            kept(app).failed_at = Some(now);
            None
        }
    }
}

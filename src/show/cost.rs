//! Amounts of money.

use touchpaper_operations::cost::Estimate;

use super::{rate, table};

pub fn price_note(is_simulated: bool) -> &'static str {
    match is_simulated {
        true => "Costs are estimates from simulated prices, which are not Azure's.",
        false => "Costs are estimates from Azure's list prices, in US dollars, and not a bill.",
    }
}

pub fn estimate(cost: &Estimate) -> String {
    let mut rows = vec![["GROUP", "ITEM", "COUNT", "HOURLY", "STOPPED"].map(String::from)];
    rows.extend(cost.items.iter().map(|it| {
        [
            it.group.clone(),
            it.name.clone(),
            it.count.to_string(),
            rate(it.hourly),
            rate(it.stopped_hourly),
        ]
    }));
    rows.push([
        "Total".to_owned(),
        String::new(),
        String::new(),
        rate(cost.hourly),
        rate(cost.stopped_hourly),
    ]);
    table(&rows)
}

/// What a change does to the price.
pub fn added(cost: &Estimate) -> String {
    match cost.added_hourly {
        Some(0.0) => "The price stays as it is.".to_owned(),
        Some(less @ ..0.0) => format!("This saves {} an hour.", rate(Some(-less))),
        Some(more) => format!("This adds {} an hour.", rate(Some(more))),
        None => "What this adds to the price is unknown.".to_owned(),
    }
}

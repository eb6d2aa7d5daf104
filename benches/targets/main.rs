//! Measures Touchpaper beside its peers and its targets. `benches/run` starts it.

// Lets clippy see that a panic here is how a broken measurement is reported.
#![cfg(test)]

#[path = "../../tests/support/mod.rs"]
mod support;

mod cold_start;
mod commands;
mod fleet;
mod idle;
mod inputs;
mod instance;
mod openshift;
mod sandbox;

/// One line of the table. `holds` is `None` where there is no target, or nothing to compare with.
pub fn row(measure: &str, ours: String, beside: String, target: &str, holds: Option<bool>) {
    let verdict = holds.map_or("", |holds| if holds { "Met" } else { "**Missed**" });
    println!("| {measure} | {ours} | {beside} | {target} | {verdict} |");
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

const PARTS: [&str; 8] =
    ["claim", "processes", "inputs", "openshift", "idle", "fleet", "year", "sandbox"];

fn main() {
    match std::env::args().skip(1).find(|argument| !argument.starts_with('-')).as_deref() {
        Some(instance::ROLE) => instance::serve(),
        Some(part) if !PARTS.contains(&part) => {
            eprintln!("There is no part {part}. Choose one of: {}.", PARTS.join(", "));
            std::process::exit(2);
        }
        only => measure(only),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn measure(only: Option<&str>) {
    let wanted = |part: &str| only.is_none_or(|only| only == part);
    println!("| Measure | Touchpaper | Beside | Target | |\n|---|---|---|---|---|");
    // First, because a child's peak memory starts at that of its parent.
    if wanted("processes") {
        commands::beside_aks_engine();
        commands::at_ten_times_the_size();
        cold_start::size();
        cold_start::measure();
    }
    if wanted("inputs") {
        inputs::measure();
    }
    if wanted("openshift") {
        openshift::measure().await;
    }
    if wanted("idle") {
        idle::measure().await;
    }
    if wanted("fleet") {
        fleet::measure().await;
    }
    if wanted("claim") {
        sandbox::claims().await;
    }
    if wanted("year") {
        sandbox::year().await;
    }
    if wanted("sandbox") {
        sandbox::installs().await;
    }
}

/// Of each world's clock.
fn start_time() -> time::OffsetDateTime {
    time::OffsetDateTime::now_utc()
}

//! Promises to users, each tried through the public interfaces against simulated Azure.

// Lets clippy see that the helpers are test code too.
#![cfg(test)]

#[path = "../support/options.rs"]
mod openshift_options;
#[path = "../support/rehearsal.rs"]
mod rehearsal;
#[path = "../support/released_states.rs"]
mod released_states;
#[path = "../support/store_contract.rs"]
mod store_contract;
#[path = "../support/mod.rs"]
mod support;

mod access;
mod api;
mod apply;
mod apply_failed_install;
mod apply_pools;
mod apply_series;
mod audit;
mod backup;
mod borrowing;
mod closed_networks;
mod cost;
mod dcos;
mod dcos_upgrade;
mod destroy;
mod destroy_obstacles;
mod downloads;
mod egress;
mod events;
mod failed_install;
mod failures;
mod file_schema;
mod fleet_page;
mod formats;
mod kubernetes;
mod kubernetes_addons;
mod kubernetes_azure;
mod kubernetes_broken;
mod kubernetes_later;
mod kubernetes_releases;
mod kubernetes_repair;
mod kubernetes_restore;
mod kubernetes_upgrade;
mod kubernetes_years;
mod limits;
mod message_order;
mod messages;
mod openshift;
mod openshift_azure;
mod openshift_refused;
mod openshift_render;
mod openshift_tags;
mod options;
mod options_docs;
mod options_text;
mod pools;
mod power;
mod preflight;
mod preflight_reports;
mod preflight_sizes;
mod protect;
mod released;
mod retry;
mod roles;
mod sandbox_says_no;
mod scale;
mod secrets;
mod shared_roles;
mod stack_hub;
mod store;
mod upkeep;
mod users;

/// Of each world's clock. With the real time, a schedule or the end of a day would strike some runs.
fn start_time() -> time::OffsetDateTime {
    time::macros::datetime!(2026-12-01 09:00 UTC)
}

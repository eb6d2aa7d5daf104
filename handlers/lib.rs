//! The function app: a folder for each function, and the runtime that the Functions host calls.

mod anonymous_page;
mod api;
mod check_bootstrap;
mod check_cluster;
mod check_due;
mod copy_image;
mod deploy_template;
mod grant_roles;
mod preflight;
mod publish_dns;
mod reconcile;
mod remove_resources;
mod render_ignition;
mod runtime;
mod scale_pool;
mod submit;
mod switch_power;
mod tend;
mod update_cluster;
mod update_machines;
mod webhook;

use std::sync::Arc;

use touchpaper_operations::App;
use touchpaper_plan::Phase;

pub use api::view;
pub use runtime::{Function, Message};
use runtime::{Trigger, function};

pub const HOST_JSON: &str = include_str!("../host.json");

pub static FUNCTIONS: &[Function] = &[
    // The host tries routes in the order of their functions' names, so this name must sort first.
    function!(anonymous_page, page),
    function!(api, http),
    function!(submit, queue),
    function!(preflight, Phase::Preflight),
    function!(render_ignition, Phase::RenderIgnition),
    function!(deploy_template, Phase::DeployTemplate),
    function!(update_machines, Phase::UpdateMachines),
    function!(grant_roles, Phase::GrantRoles),
    function!(copy_image, Phase::CopyImage),
    function!(publish_dns, Phase::PublishDns),
    function!(check_bootstrap, Phase::CheckBootstrap),
    function!(check_cluster, Phase::CheckCluster),
    function!(remove_resources, Phase::RemoveResources),
    function!(scale_pool, Phase::ScalePool),
    function!(update_cluster, Phase::UpdateCluster),
    function!(switch_power, Phase::SwitchPower),
    function!(tend, queue),
    function!(webhook, queue),
    function!(check_due, timer),
    function!(reconcile, timer),
];

/// The custom handler, ready to serve.
pub fn router(app: Arc<App>) -> axum::Router {
    runtime::router(FUNCTIONS, app)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queues_that_the_app_checks_are_those_that_trigger_its_functions() {
        let triggers = Vec::from_iter(FUNCTIONS.iter().filter_map(Function::queue));
        assert_eq!(triggers, Vec::from_iter(touchpaper_operations::trigger_queues()));
    }
}

//! The conformance suite: outside programs and public data judge what Touchpaper makes.
//! `tests/conformance/run` installs the programs and runs it. Whatever is missing fails; nothing skips.
#![cfg(test)]

#[path = "../support/mod.rs"]
mod harness;
#[path = "../support/options.rs"]
mod openshift_options;
mod programs;
#[path = "../support/rehearsal.rs"]
mod rehearsal;
mod replay;
#[path = "../support/store_contract.rs"]
mod store_contract;
mod support;

mod change_templates;
mod client_certificate;
mod cluster_api;
mod cluster_checks;
mod container;
mod dcos;
mod dcos_machine;
mod edge_names;
mod fence;
mod file_schema;
mod guides;
mod host_unit;
mod infra;
mod infra_clouds;
mod infra_deploy;
mod infra_gate;
mod infra_package;
mod infra_queries;
mod infra_rights;
mod interfaces;
mod kubernetes_boot;
mod kubernetes_cluster;
mod kubernetes_etcd;
mod kubernetes_flags;
mod kubernetes_ready;
mod kubernetes_rig;
mod kubernetes_scripts;
mod kubernetes_templates;
mod kubernetes_updates;
mod pairwise;
mod pairwise_rows;
mod pointer;
mod recipes;
mod release;
mod samples;
mod sandbox_kubectl;
mod sdk;
mod stamp;
mod store;
mod templates;
mod webhook;

/// Of each world's clock. Outside programs accept only what is signed at about the real time.
fn start_time() -> time::OffsetDateTime {
    time::OffsetDateTime::now_utc()
}

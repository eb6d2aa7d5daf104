//! The commands, a file each.

mod apply;
mod audit;
mod backup;
mod change;
mod claim;
mod completions;
mod convert;
mod cost;
mod destroy;
mod doctor;
mod extend;
mod get;
mod host;
mod kubeconfig;
mod list;
mod logs;
mod many;
mod operation;
mod orphans;
mod package;
mod page;
mod plan;
mod pools;
mod render;
mod repair;
mod restore;
mod retry;
mod revoke;
mod sandbox;
mod scale;
mod serve;
mod start;
mod status;
mod stop;
mod submission;
mod transfer;
mod up;
mod upgrade;
mod validate;

use clap::Subcommand;

use crate::cli::Common;
use crate::exit::Result;
use crate::file::FileArgs;
use crate::logging;

#[derive(Subcommand)]
pub enum Command {
    /// Check a file offline, and list every problem
    Validate(FileArgs),
    /// Print the equivalent Touchpaper cluster file, secrets included
    Convert(FileArgs),
    /// Write the boot files and ARM templates, and create nothing in Azure
    Render(render::Args),
    /// Check a file against Azure and list what it would make or change, writing nothing
    Plan(FileArgs),
    /// Install a cluster and show progress; run again, it resumes
    Up(up::Args),
    /// Install a cluster or a pool of clusters, or change it to what the file says
    Apply(change::Args),
    /// Change a cluster to what the file says, and never install one
    Upgrade(change::Args),
    /// Print a cluster's file as it now stands, without secrets
    Get(get::Args),
    /// List the clusters, and any refused messages
    List(many::Tags),
    /// Show what the clusters have cost so far, destroyed ones too
    Cost(many::Tags),
    /// List the pools of clusters
    Pools,
    /// Take a ready cluster from a pool
    Claim(claim::Args),
    /// Show a cluster's state, health, addresses and steps
    Status(status::Args),
    /// Show a cluster's events, with the boot logs of machines that failed
    Logs(logs::Args),
    /// Print a link to the fleet page, which only reads and ends by itself
    Page(page::Args),
    /// Show who has changed something or read a credential
    Audit(audit::Args),
    /// Give a cluster to a group or to another user
    Transfer(transfer::Args),
    /// Print a kubeconfig with a new credential, which ends by itself
    Kubeconfig(kubeconfig::Args),
    /// End the access of a user's credentials
    Revoke(revoke::Args),
    /// Resume a failed operation at the step that failed
    Retry(retry::Args),
    /// Give a pool another number of machines
    Scale(scale::Args),
    /// Deallocate every machine of a cluster, and keep its disks
    Stop(many::Switch),
    /// Start a stopped cluster, and wait until it is healthy
    Start(many::Switch),
    /// Replace a Kubernetes machine, or each that is unhealthy
    Repair(repair::Args),
    /// Take a snapshot of a Kubernetes cluster's etcd
    Backup(backup::Args),
    /// Rebuild a Kubernetes control plane from a snapshot
    Restore(restore::Args),
    /// Put off a cluster's expiry, or set it
    Extend(extend::Args),
    /// Remove all that is a cluster's, and nothing else
    Destroy(destroy::Args),
    /// List, or delete, what has Touchpaper's tag but no record
    Orphans(orphans::Args),
    /// Keep the service running on this machine, against real Azure
    Host(host::Args),
    /// Keep a sandbox running, let its time pass, or arrange a fault in it
    Sandbox(sandbox::Args),
    /// Write the zip that a function app runs
    Package(package::Args),
    /// Check the settings, identity, storage, queues and rights, here or of a server
    Doctor(doctor::Args),
    /// Run as the function app's custom handler
    Serve,
    /// Print a shell's completion script
    Completions(completions::Args),
}

pub async fn run(command: Command, common: &Common) -> Result {
    match command {
        // It logs for the Functions host.
        Command::Serve => {}
        Command::Host(_) => logging::for_people(touchpaper_serve::SERVICE_LOG),
        Command::Sandbox(_) => {
            logging::for_people("touchpaper_host::disk=error,touchpaper_host::bus=error")
        }
        _ => logging::for_people("off"),
    }
    match command {
        Command::Validate(file) => validate::run(&file, common),
        Command::Convert(file) => convert::run(&file, common),
        Command::Render(args) => render::run(&args, common).await,
        Command::Plan(file) => plan::run(&file, common).await,
        Command::Up(args) => up::run(&args, common).await,
        Command::Apply(args) => apply::run(&args, common).await,
        Command::Upgrade(args) => upgrade::run(&args, common).await,
        Command::Get(args) => get::run(&args, common).await,
        Command::List(tags) => list::run(&tags, common).await,
        Command::Cost(tags) => cost::run(&tags, common).await,
        Command::Pools => pools::list(common).await,
        Command::Claim(args) => claim::run(&args, common).await,
        Command::Status(args) => status::run(&args, common).await,
        Command::Logs(args) => logs::run(&args, common).await,
        Command::Kubeconfig(args) => kubeconfig::run(&args, common).await,
        Command::Page(args) => page::run(&args, common).await,
        Command::Audit(args) => audit::run(&args, common).await,
        Command::Transfer(args) => transfer::run(&args, common).await,
        Command::Retry(args) => retry::run(&args, common).await,
        Command::Completions(args) => completions::run(&args),
        Command::Orphans(args) => orphans::run(&args, common).await,
        Command::Scale(args) => scale::run(&args, common).await,
        Command::Stop(args) => stop::run(&args, common).await,
        Command::Start(args) => start::run(&args, common).await,
        Command::Revoke(args) => revoke::run(&args, common).await,
        Command::Repair(args) => repair::run(&args, common).await,
        Command::Backup(args) => backup::run(&args, common).await,
        Command::Restore(args) => restore::run(&args, common).await,
        Command::Extend(args) => extend::run(&args, common).await,
        Command::Destroy(args) => destroy::run(&args, common).await,
        Command::Package(args) => package::run(&args, common),
        Command::Doctor(args) => doctor::run(&args, common).await,
        Command::Sandbox(args) => sandbox::run(&args, common).await,
        Command::Host(args) => host::run(&args, common).await,
        Command::Serve => serve::run(common).await,
    }
}

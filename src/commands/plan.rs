//! `touchpaper plan FILE`

use http::Method;
use touchpaper_cluster::pool::Spec;
use touchpaper_operations::requests::Change;
use touchpaper_operations::{Plan, choice};

use super::submission::{self, has_failed_preflight};
use crate::cli::Common;
use crate::exit::{Exit, Result};
use crate::file::FileArgs;
use crate::local::Duty;
use crate::{show, unattended};

pub async fn run(file: &FileArgs, common: &Common) -> Result {
    let (reply, pool) =
        submission::with_file(file, common, Duty::Answer, async |client, document, _| {
            if let Some(pool) = &document.pool {
                let path = format!("/pools/{}/plan", pool.name);
                return Ok((
                    client.send_file::<Plan>(Method::POST, &path, &document.to_json()).await?,
                    document.pool.clone(),
                ));
            }
            let existing = submission::existing(client, &document.cluster.name).await?;
            let stored =
                existing.as_ref().map(|it| &it.value).filter(|it| !has_failed_preflight(it));
            if let Err(Exit::BadInput(refusal)) =
                unattended::check_file(client, &document.cluster, stored).await
            {
                let verb = if stored.is_some() { "apply" } else { "up" };
                let (message, advice) = (refusal.message, refusal.advice);
                show::note(format!("warning: `{verb}` would refuse this. {message} {advice}"));
            }
            Ok((submission::plan(client, document, "").await?.1, None))
        })
        .await?;
    let plan = reply.value;
    // Reading the file has shown its own warnings.
    for warning in plan.warnings.iter().filter(|warning| warning.code != "InvalidField") {
        show::note(format!("warning: {} {}", warning.message, warning.advice));
    }
    match (common.json, &plan.changes) {
        (true, _) => show::json(&reply.json),
        (false, Some(changes)) if pool.is_some() && !changes.is_empty() => {
            show::text(show::changes(changes))
        }
        (false, Some(_)) if pool.is_some() => {
            show::text(format!("No changes: the file matches {}.", plan.name))
        }
        (false, Some(changes)) => show::text(describe_changes(&plan, changes)),
        (false, None) => show::text(describe_install(&plan)),
    }
    let is_refused_change = plan.changes.is_some() && plan.failure().is_some();
    if !common.json && !is_refused_change {
        show::text(describe_cost(&plan, pool.as_ref()));
        show::note(show::price_note(reply.json["simulated"] == true));
    }
    match (plan.failure(), &plan.changes) {
        (Some(failure), _) => {
            show::note(show::failure(&failure));
            return Err(Exit::Shown);
        }
        (None, None) => show::note("Preflight found no problem. Nothing was created."),
        (None, Some(changes))
            if changes.is_empty() && (plan.steps.is_empty() || pool.is_some()) => {}
        (None, Some(_)) => show::note("Nothing was changed. `touchpaper apply` carries this out."),
    }
    Ok(())
}

fn describe_install(plan: &Plan) -> String {
    let Plan { name, distribution, region, cores, .. } = plan;
    let mut resources = vec![["TYPE", "NAME"].map(String::from)];
    resources.extend(plan.resources.iter().map(|it| [it.kind.clone(), it.name.clone()]));
    let estimate = if plan.estimated { " Without a bundle, this is an estimate." } else { "" };
    let access = plan.api_open_to.as_deref().map(access).unwrap_or_default();
    let (resources, machines) = (show::table(&resources), machines(plan));
    format!(
        "{resources}\n{machines}{name}: {distribution} in {region}, {cores} vCPUs.{estimate}{access}"
    )
}

fn describe_changes(plan: &Plan, changes: &[Change]) -> String {
    let mut text = match changes {
        [] => format!("No changes: the file matches {}.\n", plan.name),
        _ => show::changes(changes),
    };
    if !plan.machines.is_empty() {
        text += &format!("\nMachines to be made:\n{}", machines(plan).trim_end());
        text += "\n";
    }
    if !plan.steps.is_empty() {
        text += &format!("\nSteps: {}.", plan.steps.join(", "));
    }
    text
}

fn describe_cost(Plan { cost, changes, .. }: &Plan, pool: Option<&Spec>) -> String {
    let last = match (pool, changes) {
        (Some(Spec { size, running, max_size, .. }), _) => {
            let [size, running, most] = [size, running, max_size].map(|it| f64::from(*it));
            let spares = cost
                .hourly
                .zip(cost.stopped_hourly)
                .map(|(on, off)| on * running + off * (size - running));
            let [spares, full] = [spares, cost.hourly.map(|on| on * most)].map(show::rate);
            format!(
                "That is one cluster. The pool's {size} unclaimed ones cost {spares} an hour, and all {most} running {full}."
            )
        }
        (None, Some(changes)) if !changes.is_empty() => show::added(cost),
        (None, _) => String::new(),
    };
    format!("\n{}{last}", show::estimate(cost))
}

fn machines(plan: &Plan) -> String {
    let mut machines = vec![["SIZE", "MACHINES", "VCPUS"].map(String::from)];
    machines.extend(plan.machines.iter().map(|it| {
        let spot = if it.spot { " (Spot)" } else { "" };
        [format!("{}{spot}", it.size), it.count.to_string(), it.cores.to_string()]
    }));
    let choices = plan.choices.iter().map(|it| {
        format!("Chose {}.\n", choice::describe(it.size.as_deref(), &it.zones, &it.group))
    });
    format!("{}\n{}", show::table(&machines), String::from_iter(choices))
}

fn access(ranges: &[String]) -> String {
    match ranges {
        [] => "\nIt opens no API to the internet.".to_owned(),
        _ if ranges.iter().any(|range| range.ends_with("/0")) => {
            "\nIts API is public, and open to every address.".to_owned()
        }
        _ => format!("\nIts API is public, and open to {}.", ranges.join(", ")),
    }
}

//! Holds a cluster against the limits of the service's owner. A request is checked first, so that a
//! refusal changes nothing. Preflight checks again, and only its check holds against a race.

use std::collections::BTreeSet;

use touchpaper_blueprint::{Inputs, demand};
use touchpaper_cluster::{Cap, Cluster, Failure, Secrets, ServiceLimits, limit_exceeded};
use touchpaper_engine::{Error, Owner, Record};
use touchpaper_plan::{Applied, Item, Load, Meter};

use crate::app::App;
use crate::cost;
use crate::preflight::choice::{self, Supply};
use crate::requests::{NO_UID, RequestError};

/// A cluster as it is to be, with its sizes chosen.
pub struct Subject<'a> {
    pub inputs: Inputs<'a>,
    pub submitted: &'a Secrets,
    pub items: &'a [Item],
    pub cores: u64,
    pub owner: Option<&'a Owner>,
    /// A pool's cluster gets its ttl from its claim.
    pub is_spare: bool,
}

/// Of the machines at their most. `None` if Azure's list cannot be read, and no limit needs it.
pub async fn cores(app: &App, cluster: &Cluster, items: &[Item]) -> Result<Option<u64>, Error> {
    let limits = &app.engine.limits;
    let reader = app.preflight.reader(app.engine.now());
    let offers = match reader.offers(&app.arm, cluster).await {
        Err(_) if limits.cluster.cores.or(limits.owner.cores).is_none() => return Ok(None),
        offers => offers?,
    };
    let cores = items.iter().filter_map(|item| match &item.meter {
        Meter::Machine { size, .. } => {
            Some(u64::from(offers.size(size)?.cores()?) * u64::from(item.most))
        }
        _ => None,
    });
    Ok(Some(cores.sum()))
}

impl Subject<'_> {
    /// With the record that preflight has claimed, the load is also announced.
    pub async fn problems(
        &self,
        app: &App,
        claimed: Option<&Record>,
    ) -> Result<Vec<Failure>, Error> {
        let (limits, Inputs { cluster, applied, now, uid, .. }) = (&app.engine.limits, self.inputs);
        if *limits == ServiceLimits::default() {
            return Ok(Vec::new());
        }
        let before = applied.cluster.as_ref();
        // At today's prices, so that one that has risen does not make a change look like growth.
        let (mut earlier, mut held) = (Vec::new(), applied.bill.load());
        if let Some(cluster) = before {
            earlier = cost::items(app, Inputs { cluster, ..self.inputs }, self.submitted).await;
            let cores = cores(app, cluster, &earlier).await.ok().flatten().unwrap_or_default();
            held = held.max(Load::of(&earlier, cores));
        }
        let (known, all) = (sizes(&earlier), sizes(self.items));
        let mut problems =
            limits.problems(cluster, before, &Vec::from_iter(all.difference(&known).copied()));
        if before.is_none() && !self.is_spare {
            let now = now.unix_timestamp();
            problems.extend(limits.life_problem(cluster.expiry(now).map(|end| end - now)));
        }
        let load = Load::of(self.items, self.cores);
        problems.extend(over("cluster", limits.cluster, (load, held), Load::default()));
        if problems.is_empty() && limits.owner != Cap::default() {
            let judge = |others| over("owner", limits.owner, (load, held), others);
            problems = match claimed {
                Some(record) => app.engine.announce_load(record, (self.owner, load), judge).await?,
                None => judge(app.engine.load_of(self.owner, uid).await?),
            };
        }
        Ok(problems)
    }
}

fn sizes(items: &[Item]) -> BTreeSet<&str> {
    let sizes = items.iter().filter_map(|item| match &item.meter {
        Meter::Machine { size, .. } => Some(size.as_str()),
        _ => None,
    });
    sizes.collect()
}

/// Only what grows from what is `held` is refused, so that a cluster over a new limit can shrink.
pub fn over(scope: &str, cap: Cap, (load, held): (Load, Load), others: Load) -> Vec<Failure> {
    let (total, whose) =
        (load + others, if scope == "owner" { "The owner's clusters" } else { "The cluster" });
    let advice =
        if scope == "owner" { "Ask for less, or destroy another." } else { "Ask for less." };
    let cores = cap
        .cores
        .filter(|most| load.cores > held.cores && total.cores > u64::from(*most))
        .map(|most| {
            let message =
                format!("{whose} would have {} vCPUs, and the limit is {most}.", total.cores);
            limit_exceeded(&format!("{scope}.cores"), message, advice)
        });
    let dollars = total.micros as f64 / 1e6;
    let hourly =
        cap.hourly.filter(|most| load.micros > held.micros && dollars > *most).map(|most| {
            let message =
                format!("{whose} would cost ${dollars:.2} an hour, and the limit is ${most:.2}.");
            limit_exceeded(&format!("{scope}.hourly"), message, advice)
        });
    cores.into_iter().chain(hourly).collect()
}

/// For the job that has claimed the record: the cluster's items and cores, or the limits that it passes.
pub async fn weigh(
    app: &App,
    record: &Record,
    inputs: Inputs<'_>,
    submitted: &Secrets,
) -> Result<Result<(Vec<Item>, Option<u64>), Vec<Failure>>, Error> {
    let items = cost::items(app, inputs, submitted).await;
    let found = cores(app, inputs.cluster, &items).await?;
    let (cores, owner, is_spare) =
        (found.unwrap_or_default(), record.owner.as_ref(), record.is_spare());
    let subject = Subject { inputs, submitted, items: &items, cores, owner, is_spare };
    let problems = subject.problems(app, Some(record)).await?;
    Ok(if problems.is_empty() { Ok((items, found)) } else { Err(problems) })
}

/// An unknown price fails nothing, so it escapes the hourly limits.
pub fn warning(app: &App, items: &[Item]) -> Option<Failure> {
    let limits = &app.engine.limits;
    limits.cluster.hourly.or(limits.owner.hourly)?;
    let message = "Some prices are unknown, so the limit on cost per hour has not counted them.";
    let warning = Failure::new("PriceUnknown", message, "The limits on cores still hold.");
    items.iter().any(|it| it.price.is_none()).then_some(warning)
}

/// Refuses a request for what [`passed_by`] finds.
pub async fn admit(
    app: &App,
    file: (&Cluster, &Secrets),
    stored: Option<&Record>,
    whose: (Option<&Owner>, bool),
) -> Result<(), RequestError> {
    refuse(passed_by(app, file, stored, whose).await?)
}

/// `stored` is the record that the file would change, and `owner` whose a new one would be.
pub async fn passed_by(
    app: &App,
    (cluster, submitted): (&Cluster, &Secrets),
    stored: Option<&Record>,
    (owner, is_spare): (Option<&Owner>, bool),
) -> Result<Vec<Failure>, Error> {
    let limits = &app.engine.limits;
    if *limits == ServiceLimits::default() {
        return Ok(Vec::new());
    }
    let groups = choice::allowed(demand::groups(cluster, submitted), limits);
    let (cluster, nothing) =
        (cluster.with_choices(&Supply::default().choose(&groups)), Applied::default());
    let inputs = match stored {
        Some(record) => app.inputs(&cluster, &record.uid, &record.applied),
        None => app.inputs(&cluster, NO_UID, &nothing),
    };
    let items = &cost::items(app, inputs, submitted).await;
    // Preflight says better why Azure's list of sizes cannot be read.
    let cores = cores(app, &cluster, items).await.ok().flatten().unwrap_or_default();
    let owner = stored.map_or(owner, |record| record.owner.as_ref());
    Subject { inputs, submitted, items, cores, owner, is_spare }.problems(app, None).await
}

pub fn refuse(problems: Vec<Failure>) -> Result<(), RequestError> {
    RequestError::forbid(problems, |count| {
        format!("The request passes {count} of the service's limits.")
    })
}

/// Announces the cluster's load under another owner, or gives the limits that this would pass.
pub async fn passed_by_transfer(
    app: &App,
    record: &Record,
    owner: Option<&Owner>,
) -> Result<Vec<Failure>, Error> {
    let (cap, load) = (app.engine.limits.owner, record.applied.bill.load());
    if cap == Cap::default() || crate::pools::is_same_owner(record.owner.as_ref(), owner) {
        return Ok(Vec::new());
    }
    let judge = |others| over("owner", cap, (load, Load::default()), others);
    app.engine.announce_load(record, (owner, load), judge).await
}

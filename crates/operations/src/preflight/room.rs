//! Whether the install fits the subscription's quotas and caps, beside the others under way.

use std::collections::BTreeMap;
use std::sync::Arc;

use touchpaper_azure::Usage;
use touchpaper_cluster::{Ability, Failure};
use touchpaper_engine::{Amounts, Error};

use super::reservations::{self, CORES, GALLERIES, GROUPS, ROLE_ASSIGNMENTS, SPOT_CORES};
use super::{Look, sizes};

// Azure publishes these caps, and has no call that returns them.
const MOST_GROUPS: u64 = 980;
const MOST_ROLE_ASSIGNMENTS: u64 = 4000;
const MOST_GALLERIES_IN_A_REGION: u64 = 100;

pub const QUOTA_TOO_LOW: &str = "QuotaTooLow";
const RAISE: &str =
    "Raise the quota (Quotas, in the Azure portal), free some of it, or ask for less.";
const FREE: &str = "Azure does not raise this cap. Delete some, or use another subscription.";

/// By the counter's name in a claim.
pub type Limits = BTreeMap<String, Limit>;

pub struct Limit {
    pub code: &'static str,
    /// In the plural.
    pub what: String,
    pub used: u64,
    pub most: u64,
    pub advice: &'static str,
}

/// Empty if they could not be read.
pub async fn usages(look: &mut Look<'_>, namespace: &str) -> Result<Arc<Vec<Usage>>, Error> {
    let (subscription, region) = (look.subscription(), look.region());
    let asked = look.arm().usages(subscription, namespace, region);
    let usages =
        look.reader.get(format!("usages {subscription} {namespace} {region}"), asked).await;
    Ok(look.findings.optional(&format!("the quotas of {namespace}"), usages)?.unwrap_or_default())
}

/// Reads only the limits that `claim` counts against, where a call can be spared.
pub async fn limits(look: &mut Look<'_>, claim: &Amounts) -> Result<Limits, Error> {
    let (arm, subscription, region) = (look.arm(), look.subscription(), look.region());
    let claims_regional = |counter| claim.contains_key(&reservations::regional(region, counter));
    let mut limits = Limits::new();
    let has_quota = look.subject.app.cloud.has(Ability::StorageQuota);
    let storage = (has_quota && claims_regional("StorageAccounts")).then_some("Microsoft.Storage");
    for namespace in [reservations::COMPUTE, "Microsoft.Network"].into_iter().chain(storage) {
        for usage in usages(look, namespace).await?.iter() {
            let what = format!("{} in {region}", describe(&usage.name));
            let limit = Limit {
                code: QUOTA_TOO_LOW,
                what,
                used: usage.used,
                most: usage.limit,
                advice: if sizes::is_closed(&usage.name) { sizes::ANOTHER_SERIES } else { RAISE },
            };
            limits.insert(reservations::regional(region, &usage.name), limit);
        }
    }

    let mut counts = Vec::new();
    if claim.contains_key(GROUPS) {
        let count = async { arm.groups(subscription).await.map(|groups| groups.len()) };
        let count = look.reader.get(format!("groups {subscription}"), count).await;
        counts.push((GROUPS.to_owned(), "resource groups".to_owned(), count, MOST_GROUPS));
    }
    if claim.contains_key(ROLE_ASSIGNMENTS) {
        let count = arm.count_role_assignments(subscription);
        let count = look.reader.get(format!("roles {subscription}"), count).await;
        let what = "role assignments".to_owned();
        counts.push((ROLE_ASSIGNMENTS.to_owned(), what, count, MOST_ROLE_ASSIGNMENTS));
    }
    if claims_regional(GALLERIES) {
        let count = arm.count_galleries(subscription, region);
        let count = look.reader.get(format!("galleries {subscription} {region}"), count).await;
        let (counter, what) =
            (reservations::regional(region, GALLERIES), format!("galleries in {region}"));
        counts.push((counter, what, count, MOST_GALLERIES_IN_A_REGION));
    }
    for (counter, what, count, most) in counts {
        if let Some(used) = look.findings.optional(&format!("the number of {what}"), count)? {
            let used = *used as u64;
            limits.insert(
                counter,
                Limit { code: "SubscriptionFull", what, used, most, advice: FREE },
            );
        }
    }
    Ok(limits)
}

fn describe(usage: &str) -> String {
    match usage {
        CORES => "vCPUs".to_owned(),
        SPOT_CORES => "Spot vCPUs".to_owned(),
        family if family.ends_with("Family") => format!("vCPUs of {family}"),
        other => other.to_owned(),
    }
}

pub fn shortages(claim: &Amounts, others: &Amounts, limits: &Limits) -> Vec<Failure> {
    let shortage = |(counter, needed): (&String, &u64)| {
        let Limit { code, what, used, most, advice } = limits.get(counter)?;
        let claimed = others.get(counter).copied().unwrap_or_default();
        let free = most.saturating_sub(*used).saturating_sub(claimed);
        let others = match claimed {
            0 => String::new(),
            _ => format!(", and other installs under way will take {claimed}"),
        };
        let message = format!(
            "Too few {what}: the cluster needs {needed} and {free} are free. Of {most}, {used} are in use{others}."
        );
        (*needed > free).then(|| Failure::new(code, message, *advice))
    };
    claim.iter().filter_map(shortage).collect()
}

//! Looks for what the cluster's file says exists, and for what must not exist yet.

use std::collections::BTreeSet;

use serde_json::Value;
use touchpaper_azure::ResourceId;
use touchpaper_blueprint::arm::kind;
use touchpaper_blueprint::{OWNER_KEY, Prerequisites};
use touchpaper_cluster::{Cluster, Distribution, Failure};
use touchpaper_engine::Error;

use super::Subject;
use super::findings::Findings;
use crate::destroy::has;
use crate::{deployments, dns};

pub async fn groups(
    subject: &Subject<'_>,
    needs: &Prerequisites,
    findings: &mut Findings,
) -> Result<(), Error> {
    if let Some(id) = needs.new_group.as_ref().map(|name| subject.group(name))
        && let Some(Some(group)) = findings.note(subject.app.arm.group(&id).await)?
        && !has(&group.tags, OWNER_KEY, subject.uid)
    {
        findings.add(deployments::foreign_group(&id));
    }
    // Azure goes on listing what an earlier try has made there.
    if let Some(name) =
        needs.empty_group.as_ref().filter(|_| !subject.applied.may_have_made_anything())
    {
        findings.note(empty_group(subject, &subject.group(name)).await)?;
    }
    Ok(())
}

async fn empty_group(subject: &Subject<'_>, id: &ResourceId) -> Result<(), Error> {
    let (name, region) = (id.name(), &subject.cluster.region);
    let group = subject.app.arm.group(id).await?.filter(|group| !group.deleting);
    let group = group.ok_or_else(|| missing("ResourceGroupNotFound", "resource group", id))?;
    let contents = subject.app.arm.resources_in(id).await?;
    let (code, message) = if !group.region.eq_ignore_ascii_case(region) {
        (
            "ResourceGroupElsewhere",
            format!("The resource group {name} is in {}, not {region}.", group.region),
        )
    } else if let Some(first) = contents.first() {
        (
            "ResourceGroupNotEmpty",
            format!("The resource group {name} is not empty: it holds {}.", first.id.name()),
        )
    } else if let Some(tag) = group.tags.keys().find(|tag| tag.starts_with("kubernetes.io_cluster"))
    {
        (
            "ResourceGroupInUse",
            format!("The resource group {name} has another cluster's tag, {tag}."),
        )
    } else {
        return Ok(());
    };
    let advice =
        "Name an empty group in the cluster's region, or name none and let Touchpaper make one.";
    Err(Failure::new(code, message, advice).at(id.to_string()).into())
}

pub async fn dns(
    subject: &Subject<'_>,
    needs: &Prerequisites,
    findings: &mut Findings,
) -> Result<(), Error> {
    let zones: BTreeSet<_> = needs.free_names.iter().map(|name| &name.zone_id).collect();
    for zone in zones {
        if findings
            .note(must_exist(subject, "DnsZoneNotFound", "public DNS zone", zone).await)?
            .is_none()
        {
            continue;
        }
        for name in needs.free_names.iter().filter(|name| name.zone_id == *zone) {
            for set in findings.note(dns::sets_named(subject.app, name).await)?.unwrap_or_default()
            {
                if !dns::may_replace(subject.app, &subject.cluster.name, subject.uid, &set).await? {
                    findings.add(dns::taken(&set));
                }
            }
        }
    }
    Ok(())
}

pub async fn resources(
    subject: &Subject<'_>,
    needs: &Prerequisites,
    confidential_sets: &[String],
    findings: &mut Findings,
) -> Result<(), Error> {
    for id in &needs.resources {
        let found = findings.note(must_exist(subject, "ResourceNotFound", "resource", id).await)?;
        let is_confidential = confidential_sets.iter().any(|set| set.eq_ignore_ascii_case(id));
        let fault = found.and_then(|found| fault_of(subject.cluster, &found, is_confidential));
        if let Some(fault) = fault {
            let message = format!("{} {fault}.", ResourceId::new(id).name());
            findings
                .add(Failure::new("ResourceUnsuitable", message, "Name one that suits.").at(id));
        }
    }
    Ok(())
}

/// The rules of OpenShift's installer. Only what Azure states counts against a resource.
fn fault_of(cluster: &Cluster, resource: &Value, is_confidential_set: bool) -> Option<String> {
    const CONFIDENTIAL: &str = "ConfidentialVmEncryptedWithCustomerKey";
    const FOR_BOOT_LOGS: [&str; 3] = ["Standard_LRS", "Standard_GRS", "Standard_RAGRS"];
    let differs = |pointer, allowed: &[&str]| {
        let stated = resource.pointer(pointer)?.as_str();
        stated.filter(|it| !allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(it)))
    };
    if is_confidential_set {
        let kind = differs("/properties/encryptionType", &[CONFIDENTIAL])?;
        return Some(format!("has the type {kind}, and a confidential disk needs {CONFIDENTIAL}"));
    }
    // An install-config names a storage account only for boot diagnostics.
    let is_account = resource["type"].as_str()?.eq_ignore_ascii_case(kind::STORAGE_ACCOUNT.name);
    if !is_account || !matches!(cluster.distribution, Distribution::OpenShift(_)) {
        return None;
    }
    if let Some(region) = differs("/location", &[&cluster.region]) {
        return Some(format!(
            "is in {region}, and boot diagnostics need an account in {}",
            cluster.region
        ));
    }
    let sku = differs("/sku/name", &FOR_BOOT_LOGS)?;
    Some(format!("is {sku}, and boot diagnostics need one of {}", FOR_BOOT_LOGS.join(", ")))
}

async fn must_exist(
    subject: &Subject<'_>,
    code: &str,
    what: &str,
    id: &str,
) -> Result<Value, Error> {
    let id = ResourceId::new(id);
    let found = subject.app.arm.get(&id, id.api()?).await?;
    Ok(found.ok_or_else(|| missing(code, what, &id))?)
}

pub fn missing(code: &str, what: &str, id: &ResourceId) -> Failure {
    let advice =
        "Create it, or correct its name, resource group or subscription in the cluster file.";
    Failure::new(code, format!("The {what} {} does not exist.", id.name()), advice)
        .at(id.to_string())
}

//! Tells whose a public DNS record is, and writes ours.

use std::collections::BTreeMap;

use touchpaper_azure::{Api, Precondition, RecordData, RecordSet, ResourceId};
use touchpaper_blueprint::{DnsRecord, DnsTarget, OWNER_KEY};
use touchpaper_cluster::{Ability, Failure};
use touchpaper_engine::Error;
use touchpaper_plan::DnsName;

use crate::app::App;
use crate::destroy::has;
use crate::job::Job;

/// Every set that gives this name an address.
pub async fn sets_named(app: &App, name: &DnsName) -> Result<Vec<RecordSet>, Error> {
    let mut sets = Vec::new();
    for kind in ["CNAME", "A"].into_iter().chain(app.cloud.has(Ability::Ipv6).then_some("AAAA")) {
        sets.extend(
            app.arm.record_set(&ResourceId::new(&name.zone_id).child(kind, &name.name)).await?,
        );
    }
    Ok(sets)
}

/// Ours, or left by a destroyed cluster of the same name.
pub async fn may_replace(
    app: &App,
    cluster: &str,
    uid: &str,
    set: &RecordSet,
) -> Result<bool, Error> {
    if has(&set.metadata, OWNER_KEY, uid) {
        return Ok(true);
    }
    let tombstones = app.engine.store.tombstones(Some(cluster)).await?;
    Ok(tombstones.iter().any(|tombstone| has(&set.metadata, OWNER_KEY, &tombstone.uid)))
}

pub fn taken(set: &RecordSet) -> Failure {
    let message = format!("The DNS record {} exists, and is not this cluster's.", set.id.name());
    let advice = "Choose another cluster name, or delete the record if nothing uses it.";
    Failure::new("DnsNameTaken", message, advice).at(set.id.to_string())
}

/// `None` while the cluster has yet to make the address.
pub async fn data_of(job: &Job<'_>, record: &DnsRecord) -> Result<Option<RecordData>, Error> {
    Ok(match &record.target {
        DnsTarget::Name(name) => Some(RecordData::Cname(name.clone())),
        DnsTarget::Address(address) => Some(RecordData::A(vec![address.clone()])),
        DnsTarget::Service { group, name } => {
            let addresses = service_addresses(job, group, name).await?;
            (!addresses.is_empty()).then_some(RecordData::A(addresses))
        }
    })
}

/// `false` if the record changed between the read and the write.
pub async fn publish(job: &Job<'_>, record: &DnsRecord, data: &RecordData) -> Result<bool, Error> {
    let kind = if matches!(data, RecordData::Cname(_)) { "CNAME" } else { "A" };
    let (id, mut condition) = (
        ResourceId::new(&record.name.zone_id).child(kind, &record.name.name),
        Precondition::Absent,
    );
    for set in sets_named(job.app, &record.name).await? {
        if !may_replace(job.app, &job.turn.record.desired.name, job.uid(), &set).await? {
            return Err(taken(&set).into());
        } else if set.id == id {
            condition = Precondition::Matches(set.etag);
        } else {
            // A CNAME can share its name with no other record.
            job.app.arm.delete_record_set(&set).await?;
        }
    }
    let metadata = BTreeMap::from([(OWNER_KEY.to_owned(), job.uid().to_owned())]);
    let written =
        job.app.arm.put_record_set(&id, data, record.ttl_seconds.into(), &metadata, condition);
    Ok(written.await?.is_some())
}

/// The cloud provider tags each address with the Services that use it.
async fn service_addresses(
    job: &Job<'_>,
    group: &str,
    service: &str,
) -> Result<Vec<String>, Error> {
    let all = job.group(group).collection("Microsoft.Network/publicIPAddresses");
    let listed = job.app.arm.list(&all, Api::Network, None).await?;
    let own = listed.iter().filter(|it| {
        it["tags"]["k8s-azure-service"]
            .as_str()
            .is_some_and(|all| all.split(',').any(|it| it == service))
    });
    let addresses = own.filter_map(|it| it["properties"]["ipAddress"].as_str()?.parse().ok());
    Ok(addresses.map(|address: std::net::Ipv4Addr| address.to_string()).collect())
}

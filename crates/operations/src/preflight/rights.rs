//! Whether the subscription may use the providers, and the app's identity may do the work.

use std::collections::BTreeSet;

use touchpaper_azure::{Ability, Api, Provider, ResourceId};
use touchpaper_blueprint::demand::Demand;
use touchpaper_cluster::{CloudName, Cluster, Distribution, Failure};
use touchpaper_engine::Error;

use super::Look;

const ALWAYS_REGISTERED: [&str; 2] = ["Microsoft.Resources", "Microsoft.Authorization"];
const STORAGE: &str = "Microsoft.Storage";

pub async fn providers(look: &mut Look<'_>, demand: &Demand) -> Result<(), Error> {
    let subscription = look.subscription();
    let actions = demand.actions.values().flatten();
    let mut namespaces: BTreeSet<_> =
        actions.filter_map(|action| action.split('/').next()).collect();
    let (is_stamp, applied) = (look.subject.app.cloud.is_stamp(), look.subject.applied);
    // A stamp's plan may leave it out, and the first backup comes only after the install.
    let only_for_backups = is_stamp
        && makes_backups(look.subject.cluster)
        && !(applied.is_installed() && applied.cluster.as_ref().is_some_and(makes_backups))
        && namespaces.insert(STORAGE);
    for namespace in namespaces {
        if ALWAYS_REGISTERED.contains(&namespace) {
            continue;
        }
        let asked = look.arm().provider(subscription, namespace);
        let answer = look.reader.get(format!("provider {subscription} {namespace}"), asked).await;
        let check = format!("the registration of {namespace}");
        let Some(provider) = look.findings.optional(&check, answer)? else { continue };
        if is_stamp {
            let lacks =
                lacking(namespace, Option::as_ref(&provider), demand, look.subject.cluster.cloud);
            let advice = if only_for_backups && namespace == STORAGE {
                "Backups need it. Ask the stamp's operator to add it to your plan, or set \
                 `backup.enabled: false`."
            } else {
                "Ask the stamp's operator to update it, or to add the service to your plan."
            };
            for what in lacks {
                look.findings.add(Failure::new(
                    "ProviderNotOffered",
                    format!("The stamp does not offer {what}."),
                    advice,
                ));
            }
        }
        if !Option::as_ref(&provider).map_or(is_stamp, |it| it.is_registered) {
            let message = format!("The subscription is not registered to use {namespace}.");
            let advice = format!("Run: az provider register --wait --namespace {namespace}");
            look.findings.add(Failure::new("ProviderNotRegistered", message, advice));
        }
    }
    Ok(())
}

fn makes_backups(cluster: &Cluster) -> bool {
    matches!(&cluster.distribution, Distribution::Kubernetes(it) if it.backup.enabled)
}

/// A provider need not list the types of its children, so only a listed type counts.
fn lacking(
    namespace: &str,
    provider: Option<&Provider>,
    demand: &Demand,
    cloud: CloudName,
) -> BTreeSet<String> {
    let Some(provider) = provider else { return [namespace.to_owned()].into() };
    let lacks = |kind: &str| {
        let (listed, wanted) =
            (provider.versions.get(&kind.to_lowercase())?, Api::of_kind(kind)?.version(cloud)?);
        (!listed.iter().any(|it| it == wanted)).then(|| format!("{kind} at version {wanted}"))
    };
    demand.resources.iter().filter_map(|resource| lacks(&resource.kind)).collect()
}

pub async fn permissions(
    look: &mut Look<'_>,
    demand: &Demand,
    deployer_id: &str,
) -> Result<(), Error> {
    for (scope, actions) in &demand.actions {
        // Another check has reported it.
        if look.findings.is_missing(scope) {
            continue;
        }
        let id = ResourceId::new(scope);
        if !scope.contains("/resourcegroups/") && !look.subject.app.cloud.has(Ability::RoleDetails)
        {
            continue;
        }
        let actions: Vec<_> = actions.iter().map(String::as_str).collect();
        let asked = async { look.arm().denied(&id, &actions).await.map(|all| all.join(", ")) };
        let missing = look.reader.get(format!("permissions {scope} {actions:?}"), asked).await;
        let missing = look.findings.optional(&format!("the permissions on {scope}"), missing)?;
        if let Some(missing) = missing.filter(|it| !it.is_empty()) {
            let message = format!("The identity {deployer_id} lacks {missing}.");
            let advice = "Give it a role with these actions at this scope. Contributor cannot assign \
                          roles: add Role Based Access Control Administrator. A new role can take \
                          ten minutes to work.";
            look.findings.add(Failure::new("PermissionMissing", message, advice).at(scope));
        }
    }
    Ok(())
}

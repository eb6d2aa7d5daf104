//! Creates in the sandbox whatever a file says already exists.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use ipnet::IpNet;
use touchpaper_blueprint::{Inputs, Prerequisites, demand};
use touchpaper_cluster::kubernetes::Kubernetes;
use touchpaper_cluster::machines::{Egress, Image, Vnet};
use touchpaper_cluster::openshift::{OpenShift, Outbound, secret};
use touchpaper_cluster::{Cluster, Distribution, Document};
use touchpaper_operations::NO_UID;
use touchpaper_plan::Applied;
use touchpaper_sandbox::{Existing, Sandbox};

pub fn provide(sandbox: &Sandbox, document: &Document) {
    let cluster = &document.cluster;
    super::stamp::provide(sandbox, document);
    if super::stamp::lacks_bundle(document) {
        return sandbox.provide(Existing::Subscription {
            id: cluster.subscription.clone().unwrap_or_default(),
        });
    }
    let now = sandbox.read(|world| world.now);
    let inputs = Inputs { cluster, uid: NO_UID, applied: &Applied::default(), now };
    // The app refuses such a file, so it needs nothing.
    let Ok(needs) = touchpaper_blueprint::of(inputs).prerequisites(&document.secrets) else {
        return;
    };
    let subscription = cluster.subscription.clone().unwrap_or_default();
    sandbox.provide(Existing::Subscription { id: subscription.clone() });
    // aks-engine and DC/OS ended before Azure closed any series, so their users have the quota.
    if document.imported || matches!(cluster.distribution, Distribution::Dcos(_)) {
        for size in &needs.sizes {
            sandbox.change(|world| world.keep_closed_series(&subscription, &cluster.region, size));
        }
    }
    if let Some(login) = needs.login.clone() {
        let tenant_id = login.tenant_id.unwrap_or_else(|| sandbox.account().tenant_id);
        let (client_id, secret) = (login.client_id.clone(), login.client_secret);
        // A certificate must not also work as a password.
        let client_secret = if login.has_certificate { client_id.clone() } else { secret.clone() };
        sandbox.provide(Existing::Principal { tenant_id, client_id, client_secret });
        if login.has_certificate {
            sandbox.provide_certificate(&login.client_id, &secret);
        }
    }
    needs.downloads.iter().for_each(|download| sandbox.provide_download(&download.url));
    let particular = match &cluster.distribution {
        Distribution::OpenShift(config) => openshift(cluster, &subscription, config),
        Distribution::Dcos(_) => Vec::new(),
        Distribution::Kubernetes(config) => kubernetes(cluster, &subscription, config),
    };
    for id in demand::confidential_sets(cluster, &document.secrets) {
        sandbox.provide(Existing::ConfidentialEncryptionSet { id, region: cluster.region.clone() });
    }
    named(cluster, &subscription, needs)
        .chain(particular)
        .for_each(|existing| sandbox.provide(existing));
    if let Distribution::OpenShift(config) = &cluster.distribution {
        openshift_access(sandbox, document, &subscription, config);
    }
}

/// The machine sizes that the file names, and that the sandbox's catalogue lacks.
pub fn unknown_sizes(document: &Document) -> BTreeSet<String> {
    let groups = demand::groups(&document.cluster, &document.secrets).into_iter();
    let sizes = groups.filter(|group| !group.size_is_open).map(|group| group.machines.size);
    sizes.filter(|size| !Sandbox::knows_size(size)).collect()
}

/// The image, mirrors and access that an OpenShift file leaves to its author.
fn openshift_access(
    sandbox: &Sandbox,
    document: &Document,
    subscription: &str,
    config: &OpenShift,
) {
    config.os_image.iter().for_each(|url| sandbox.provide_os_image(url));
    for (_, mirror) in touchpaper_blueprint::openshift::installer::mirrors(&document.secrets) {
        sandbox.provide_mirror(&mirror);
    }
    let is_public = config.public_api || config.public_ingress;
    if let Some(network) = config.existing_network.as_ref().filter(|_| is_public) {
        let id = format!(
            "/subscriptions/{subscription}/resourceGroups/{}/providers/Microsoft.Network/virtualNetworks/{}",
            network.resource_group, network.name
        );
        sandbox.provide_open_ports(&id, &[22, 80, 443, 6443]);
    }
    if let Some(key) = &config.storage_key {
        let group = format!("/subscriptions/{subscription}/resourceGroups/{}", key.resource_group);
        let vault = format!("{group}/providers/Microsoft.KeyVault/vaults/{}", key.vault);
        let identities =
            format!("{group}/providers/Microsoft.ManagedIdentity/userAssignedIdentities");
        let (id, region) = (format!("{vault}/keys/{}", key.key), document.cluster.region.clone());
        sandbox.provide(Existing::Resource { id, region });
        sandbox.provide_key_access(&format!("{identities}/{}", key.identity), &vault);
    }
    if config.manual_credentials {
        let manifests = document.secrets.under(secret::MANIFEST_PREFIX).map(|(_, text)| text);
        let bootstrap = document.secrets.get(&format!("{}bootstrap.ign", secret::BUNDLE_PREFIX));
        for file in manifests.chain(bootstrap) {
            sandbox.provide_operator_principals(subscription, file);
        }
    }
}

/// What is known by its id alone.
fn named(
    cluster: &Cluster,
    subscription: &str,
    needs: Prerequisites,
) -> impl Iterator<Item = Existing> {
    let region = &cluster.region;
    let group = needs.empty_group.map(|name| Existing::Group {
        subscription: subscription.to_owned(),
        name,
        region: region.clone(),
    });
    let zones = needs.free_names.into_iter().flat_map(|name| {
        let [_, _, subscription, _, group, .., name] =
            name.zone_id.split('/').collect::<Vec<_>>()[..]
        else {
            return Vec::new();
        };
        let [subscription, group, name] = [subscription, group, name].map(str::to_owned);
        // Its group's region says which cloud a zone is in.
        let holder = Existing::Group {
            subscription: subscription.clone(),
            name: group.clone(),
            region: region.clone(),
        };
        vec![
            Existing::Subscription { id: subscription.clone() },
            holder,
            Existing::DnsZone { subscription, group, name },
        ]
    });
    let resources =
        needs.resources.into_iter().map(|id| Existing::Resource { id, region: region.clone() });
    group.into_iter().chain(zones).chain(resources)
}

fn openshift(cluster: &Cluster, subscription: &str, config: &OpenShift) -> Vec<Existing> {
    let plans = config.pools.iter().filter_map(|pool| pool.purchase_plan.clone());
    let terms = plans.map(|plan| Existing::MarketplaceTerms {
        subscription: subscription.to_owned(),
        publisher: plan.publisher,
        offer: plan.offer,
        plan: plan.plan,
    });
    let network = config.existing_network.as_ref().map(|network| {
        let mut names = vec![network.control_plane_subnet.clone()];
        names.extend(
            network
                .compute_subnets
                .iter()
                .filter(|name| **name != network.control_plane_subnet)
                .cloned(),
        );
        Existing::VirtualNetwork {
            subscription: subscription.to_owned(),
            group: network.resource_group.clone(),
            name: network.name.clone(),
            region: cluster.region.clone(),
            address_space: config.machine_networks.iter().map(ToString::to_string).collect(),
            subnets: share_out(config, names),
            user_defined_egress: config.outbound == Outbound::UserDefinedRouting,
            peered_with_app: config.network_reachable,
        }
    });
    terms.chain(network).collect()
}

fn kubernetes(cluster: &Cluster, subscription: &str, config: &Kubernetes) -> Vec<Existing> {
    let nodes = config
        .control_plane
        .iter()
        .map(|it| &it.node)
        .chain(config.pools.iter().map(|it| &it.node));
    let machines =
        nodes.map(|node| &node.machine).chain(config.jumpbox.iter().map(|it| &it.machine));
    let terms = machines.filter_map(|machine| match machine.image.clone()? {
        Image::Marketplace { publisher, offer, sku: plan, plan: true, .. } => {
            Some(Existing::MarketplaceTerms {
                subscription: subscription.to_owned(),
                publisher,
                offer,
                plan,
            })
        }
        _ => None,
    });
    let Vnet::Existing { resource_group, name, control_plane, nodes } = config.network.vnet.clone()
    else {
        return terms.collect();
    };
    let of_pools = config.pools.iter().filter_map(|pool| pool.subnet.clone());
    let names: BTreeSet<_> = of_pools.chain([nodes]).collect();
    // The control plane's subnet must hold the API's address, if the file gives one.
    let inner = config.pods.pods.into_iter().chain([config.pods.services]);
    let inner: Vec<_> = inner.flat_map(|ranges| ranges.all()).collect();
    let is_clear = |range: &IpNet| !inner.iter().any(|it| it.contains(range) || range.contains(it));
    let mut starts = (0..=255).step_by(16).map(|second| Ipv4Addr::new(10, second, 0, 0));
    let clear = starts.find(|start| is_clear(&IpNet::new_assert((*start).into(), 12)));
    let address = config.api.private_address.or(clear).unwrap_or(Ipv4Addr::new(172, 16, 0, 0));
    let around = |prefix| IpNet::new(address.into(), prefix).ok().map(|range| range.trunc());
    let (space, own) = (around(12), around(16));
    let others = space.iter().flat_map(|space| space.subnets(18)).flatten();
    let others =
        others.filter(|range| is_clear(range) && !own.is_some_and(|own| own.contains(range)));
    let names = names.into_iter().filter(|name| *name != control_plane).zip(others);
    let subnets = own.map(|range| (control_plane.clone(), range)).into_iter().chain(names);
    let network = Existing::VirtualNetwork {
        subscription: subscription.to_owned(),
        group: resource_group,
        name,
        region: cluster.region.clone(),
        address_space: space.iter().map(ToString::to_string).collect(),
        subnets: subnets.map(|(name, range)| (name, range.to_string())).collect(),
        user_defined_egress: config.network.egress == Egress::UserDefinedRouting,
        peered_with_app: false,
    };
    terms.chain([network]).collect()
}

/// Gives each subnet an equal part of the IPv4 range, and a /64 of any IPv6 one.
fn share_out(config: &OpenShift, names: Vec<String>) -> Vec<(String, String)> {
    let extra_bits = u8::try_from(names.len().next_power_of_two().trailing_zeros()).unwrap_or(0);
    let v4 =
        config.machine_network(false).map(|range| range.subnets(range.prefix_len() + extra_bits));
    let v6 = config.machine_network(true).map(|range| range.subnets(64));
    let [v4, mut v6] = [v4, v6].map(|parts| parts.into_iter().flatten().flatten());
    let ranges = v4.map(|v4| v6.next().map_or(v4.to_string(), |v6| format!("{v4},{v6}")));
    names.into_iter().zip(ranges).collect()
}

//! A Kubernetes cluster, written as its own keys of a cluster file.

use std::time::Duration;

use super::model::*;
use crate::Secrets;
use crate::machines::write as machines;
use crate::output::{Entry, mapping};

pub fn write(cluster: &Kubernetes, secrets: &Secrets) -> Entry {
    let Kubernetes {
        version,
        control_plane,
        join,
        pools,
        api: own_api,
        network,
        pods,
        search_domain,
        outbound_check,
        ssh,
        jumpbox,
        windows,
        identity: own_identity,
        encryption: own_encryption,
        oidc: own_oidc,
        registry,
        // It says whether the secrets hold a CA.
        supplied_ca: _,
        cloud_provider,
        // These are the ids in the other fields.
        existing_resources: _,
        addons: Addons { azure_disk, azure_files, metrics_server },
        manifests,
        backup: Backups { enabled, every_seconds, keep },
        proxy,
        mirrors: Mirrors { downloads, images, packages },
    } = cluster;
    let hidden = |name| Entry::secret(secrets.get(name));
    let groups = Groups { azure_cni: pods.plugin == Plugin::Azure, secrets };
    let pools = pools.iter().map(|pool| (pool.name.clone(), groups.pool(pool)));
    let manifests = manifests.iter().map(|it| (it.name.clone(), manifest(it, secrets)));
    let (is_own, usual) = (control_plane.is_some(), Backups::default());
    let every = |seconds| humantime::format_duration(Duration::from_secs(seconds)).to_string();
    mapping! {
        "version": version.to_string(),
        "controlPlane": Entry::optional(control_plane, |it| groups.control_plane(it)),
        "join": Entry::optional(join, |Join { endpoint, ca_hashes }| mapping! {
            "endpoint": endpoint,
            "caCertHashes": ca_hashes,
            "token": hidden(secret::JOIN_TOKEN),
            "kubeconfig": hidden(secret::JOIN_KUBECONFIG),
        }),
        "pools": Entry::Named(pools.collect()),
        "api": api(own_api),
        "network": machines::network(network).and(mapping! {
            "searchDomain": search_domain,
            "outboundCheck": Entry::unless(outbound_check, true),
        }),
        "podNetwork": pod_network(pods, is_own),
        "ssh": machines::ssh(ssh),
        "jumpbox": Entry::optional(jumpbox, |Jumpbox { machine, user, keys }| {
            let own = mapping! { "user": user, "keys": Entry::unless(keys, &ssh.keys) };
            machines::machine(machine, secrets).and(own)
        }),
        "windows": Entry::optional(windows, |Windows { user, automatic_updates, hybrid_benefit }| {
            mapping! {
                "user": user,
                "password": hidden(secret::WINDOWS_PASSWORD),
                "automaticUpdates": Entry::flag(automatic_updates),
                "hybridBenefit": Entry::flag(hybrid_benefit),
            }
        }),
        "identity": identity(own_identity, secrets),
        "encryption": if is_own { encryption(own_encryption, secrets) } else { Entry::ABSENT },
        "oidc": Entry::optional(own_oidc, oidc),
        "registry": Entry::optional(registry, |Registry { server, username, image_repository }| {
            mapping! {
                "server": server,
                "username": username,
                "password": hidden(secret::REGISTRY_PASSWORD),
                "imageRepository": image_repository,
            }
        }),
        "proxy": Entry::optional(proxy, |Proxy { url, username, no_proxy }| mapping! {
            "url": url,
            "username": username,
            "password": hidden(secret::PROXY_PASSWORD),
            "noProxy": no_proxy,
        }),
        "trustBundle": hidden(secret::TRUST_BUNDLE),
        "mirrors": mapping! {
            "downloads": Entry::map(downloads),
            "images": Entry::map(images),
            "packages": packages,
        },
        "certificates": mapping! {
            "caCertificate": hidden(secret::CA_CERTIFICATE),
            "caKey": hidden(secret::CA_KEY),
        },
        "cloudProvider": Entry::map(cloud_provider),
        "addons": mapping! {
            "azureDisk": Entry::unless(azure_disk, is_own),
            "azureFiles": Entry::flag(azure_files),
            "metricsServer": Entry::flag(metrics_server),
        },
        "manifests": Entry::Named(manifests.collect()),
        "backup": mapping! {
            "enabled": Entry::unless(enabled, usual.enabled),
            "every": Entry::unless(every(*every_seconds), every(usual.every_seconds)),
            "keep": Entry::unless(keep, usual.keep),
        },
    }
}

fn manifest(Manifest { name, download }: &Manifest, secrets: &Secrets) -> Entry {
    let (url, sha256) = download.clone().unzip();
    let content = secrets.get(&format!("{}{name}", secret::MANIFEST_PREFIX));
    mapping! { "name": name, "url": url, "sha256": sha256, "content": Entry::secret(content) }
}

struct Groups<'a> {
    azure_cni: bool,
    secrets: &'a Secrets,
}

impl Groups<'_> {
    fn control_plane(&self, control_plane: &ControlPlane) -> Entry {
        let ControlPlane {
            count,
            node,
            etcd_disk_gb,
            api_server_flags,
            controller_manager_flags,
            scheduler_flags,
            etcd_flags,
            cloud_controller_flags,
        } = control_plane;
        mapping! { "count": count }.and(self.node(node)).and(mapping! {
            "etcdDiskGB": Entry::unless(etcd_disk_gb, 256),
            "apiServerFlags": Entry::map(api_server_flags),
            "controllerManagerFlags": Entry::map(controller_manager_flags),
            "schedulerFlags": Entry::map(scheduler_flags),
            "etcdFlags": Entry::map(etcd_flags),
            "cloudControllerFlags": Entry::map(cloud_controller_flags),
        })
    }

    fn pool(&self, pool: &Pool) -> Entry {
        let Pool { name, count, node, subnet, backend_pools, autoscale, auto_repair } = pool;
        let rest = mapping! {
            "subnet": subnet,
            "backendPools": backend_pools,
            "autoscale": Entry::optional(autoscale, |Autoscale { min, max }| mapping! { "min": min, "max": max }),
            "autoRepair": auto_repair,
        };
        mapping! { "name": name, "count": count }.and(self.node(node)).and(rest)
    }

    fn node(&self, node: &Node) -> Entry {
        let Node {
            machine,
            placement: own_placement,
            os,
            address_count,
            max_pods,
            labels,
            taints,
            kubelet_flags,
            sysctls,
            auditd,
        } = node;
        let (usual_pods, usual_addresses) =
            if self.azure_cni { (30, max_pods + 1) } else { (110, 1) };
        machines::machine(machine, self.secrets).and(placement(*own_placement)).and(mapping! {
            "os": Entry::unless(os, Os::Ubuntu),
            "maxPods": Entry::unless(max_pods, usual_pods),
            "addressCount": Entry::unless(address_count, usual_addresses),
            "labels": Entry::map(labels),
            "taints": Vec::from_iter(taints.iter().map(Taint::to_string)),
            "kubeletFlags": Entry::map(kubelet_flags),
            "sysctls": Entry::map(sysctls),
            "auditd": Entry::flag(auditd),
        })
    }
}

fn placement(placement: Placement) -> Entry {
    match placement {
        Placement::ScaleSet { single_placement_group } => mapping! {
            "placement": Entry::Default("scaleSet".into()),
            "singlePlacementGroup": Entry::flag(&single_placement_group),
        },
        Placement::VirtualMachines { fault_domains, update_domains } => mapping! {
            "placement": "virtualMachines",
            "faultDomains": Entry::unless(fault_domains, 2),
            "updateDomains": Entry::unless(update_domains, 5),
        },
    }
}

fn api(Api { private, dns_label, private_address, extra_names, dns_zone }: &Api) -> Entry {
    mapping! {
        "private": Entry::flag(private),
        "dnsLabel": dns_label,
        "privateAddress": private_address,
        "extraNames": extra_names,
        "dnsZone": Entry::optional(dns_zone, |DnsZone { name, resource_group, subscription }| {
            mapping! { "name": name, "resourceGroup": resource_group, "subscription": subscription }
        }),
    }
}

fn pod_network(network: &PodNetwork, is_own: bool) -> Entry {
    let PodNetwork { plugin, network_policy, pods, services, proxy_mode } = network;
    mapping! {
        "plugin": plugin,
        "networkPolicy": Entry::unless(network_policy, is_own || *plugin == Plugin::Calico),
        "pods": Entry::optional(pods, machines::ranges),
        "services": machines::ranges(services),
        "proxyMode": Entry::unless(proxy_mode, "iptables"),
    }
}

fn identity(identity: &Identity, secrets: &Secrets) -> Entry {
    match identity {
        Identity::UserAssigned { id } => {
            mapping! { "type": Entry::Default("userAssigned".into()), "id": id }
        }
        Identity::SystemAssigned => mapping! { "type": "systemAssigned" },
        Identity::ServicePrincipal(principal) => mapping! { "type": "servicePrincipal" }
            .and(machines::service_principal(principal, secrets.get(secret::CLIENT_SECRET))),
    }
}

fn encryption(encryption: &Encryption, secrets: &Secrets) -> Entry {
    match encryption {
        Encryption::None => mapping! { "type": "none" },
        Encryption::Key => {
            mapping! { "type": "key", "key": Entry::secret(secrets.get(secret::ENCRYPTION_KEY)) }
        }
        Encryption::Kms { premium } => {
            mapping! { "type": "kms", "vaultSku": if *premium { "premium" } else { "standard" } }
        }
    }
}

fn oidc(
    Oidc { issuer_url, client_id, username_claim, groups_claim, admin_groups }: &Oidc,
) -> Entry {
    mapping! {
        "issuerURL": issuer_url,
        "clientId": client_id,
        "usernameClaim": username_claim,
        "groupsClaim": groups_claim,
        "adminGroups": admin_groups,
    }
}

//! `masterProfile` and `agentPoolProfiles`.

use super::network::Plan;
use super::notes::{Entries, Notes, fixed, list, nothing};
use super::{Model, components};
use crate::Ability;
use crate::input::{Field, Node};
use crate::kubernetes::groups::WINDOWS_IMAGE_GB;
use crate::values::size::Size;

const DISTROS: [&str; 16] = [
    "ubuntu",
    "ubuntu-18.04",
    "ubuntu-18.04-gen2",
    "ubuntu-20.04",
    "ubuntu-20.04-gen2",
    "ubuntu-22.04",
    "aks",
    "aks-1804",
    "aks-docker-engine",
    "aks-ubuntu-16.04",
    "aks-ubuntu-18.04",
    "aks-ubuntu-20.04",
    "aks-ubuntu-22.04",
    "acc-16.04",
    "flatcar",
    "coreos",
];
const SCRIPTS: &str =
    "Use `extensions` for Azure's own, and an image of yours for scripts and files.";

pub fn is_windows(pool: &Field) -> bool {
    pool.get("osType").choice(&["Linux", "Windows"]) == Some("Windows")
}

pub fn control_plane(model: &Model, network: &Plan) -> Node {
    let profile = &model.master;
    let mut entries =
        vec![("count", profile.get("count").required("Say how many machines.").carry())];
    entries.extend(group(model, profile, network, "AvailabilitySet", false));
    entries.push(("security", security(profile, nothing())));
    entries.extend(components::control_plane(model));
    if profile.get("cosmosEtcd").is_on() {
        let why = "Azure has withdrawn etcd on Cosmos DB. Back etcd up yourself.";
        profile.get("cosmosEtcd").becomes("etcd on the control plane's own disks", why);
    }
    if profile.get("oauthEnabled").is_on() {
        profile.get("oauthEnabled").cannot_honour("Use `aadProfile` for sign-in.", "false");
    }
    profile.leave_out("customFiles", SCRIPTS);
    Node::mapping(entries)
}

pub fn pools(model: &Model, network: &Plan) -> Node {
    let pools = model.pools.iter().map(|profile| pool(model, profile, network));
    model.properties.get("agentPoolProfiles").translate(Vec::from_iter(pools))
}

fn pool(model: &Model, profile: &Field, network: &Plan) -> Node {
    let windows = is_windows(profile);
    let mut entries = vec![
        ("name", profile.get("name").carry()),
        ("count", profile.get("count").required("Say how many machines.").carry()),
    ];
    let has_sets = model.cloud.has(Ability::ScaleSets);
    let usual = if has_sets { "VirtualMachineScaleSets" } else { "AvailabilitySet" };
    entries.extend(group(model, profile, network, usual, windows));
    let for_linux = profile.get("acceleratedNetworkingEnabled");
    let for_windows = profile.get("acceleratedNetworkingEnabledWindows");
    let (accelerated, other) =
        if windows { (for_windows, for_linux) } else { (for_linux, for_windows) };
    if other.is_on() {
        other.not_carried("It is for the other operating system.");
    }
    entries.extend([
        ("security", security(profile, profile.get("diskEncryptionSetID").carry())),
        ("spot", spot(profile)),
        ("dataDisks", data_disks(profile)),
        ("acceleratedNetworking", accelerated.carry()),
        ("publicIP", profile.get("enableVMSSNodePublicIP").carry()),
        ("backendPools", profile.get("loadBalancerBackendAddressPoolIDs").carry()),
        ("subnet", network.pool_subnet(profile)),
        ("labels", components::labels(model, profile)),
    ]);
    profile.leave_out("fqdn", "Publish ports with a Service of type LoadBalancer.");
    profile.leave_out("vmssName", "Scale sets are named after the cluster and the pool.");
    if profile.get("vmssOverProvisioningEnabled").is_on() {
        let why = "Spare machines would join the cluster and then vanish.";
        profile.get("vmssOverProvisioningEnabled").not_carried(why);
    }
    Node::mapping(entries)
}

/// The fields that both kinds of profile have.
fn group(model: &Model, profile: &Field, network: &Plan, default: &str, windows: bool) -> Entries {
    let size = size(&profile.get("vmSize").required("Give the machines a size."));
    let image = if windows { windows_image(model, profile) } else { image(profile) };
    let needs_large_disk = windows && image.is_blank();
    let secrets = if windows { &model.windows } else { &model.linux }.get("secrets");
    let mut entries = vec![
        ("os", os(profile, windows)),
        ("osDisk", os_disk(profile, size.text(), needs_large_disk)),
        ("size", size),
        ("image", image),
        ("zones", profile.get("availabilityZones").carry()),
        ("ultraSSD", profile.get("ultraSSDEnabled").carry()),
        ("proximityPlacementGroup", profile.get("proximityPlacementGroupID").carry()),
        ("tags", profile.get("customVMTags").carry_texts()),
        ("vaultCertificates", list(secrets.items().iter().map(|entry| vault(entry, windows)))),
        ("addressCount", network.address_count(&profile.get("ipAddressCount"))),
        ("auditd", profile.get("auditDEnabled").carry()),
    ];
    if windows {
        profile.leave_out("sysctldConfig", "Windows has no such settings.");
    } else {
        entries.push(("sysctls", profile.get("sysctldConfig").carry_texts()));
    }
    entries.extend(placement(profile, default));
    entries.extend(components::kubelet(model, profile));
    profile.leave_out("preProvisionExtension extensions", SCRIPTS);
    entries
}

fn security(profile: &Field, encryption_set: Node) -> Node {
    let at_host = profile.get("encryptionAtHost").carry();
    Node::mapping([("encryptionAtHost", at_host), ("diskEncryptionSet", encryption_set)])
}

/// Azure has retired the GPU series of aks-engine's time.
pub fn size(field: &Field) -> Node {
    let Some(size) = field.text().and_then(|text| Size::parse(text).ok()) else {
        return field.carry();
    };
    let name = size.to_string();
    let is_retired = ["NC", "ND", "NV"].contains(&size.family.as_str())
        && (size.version() == 1 || size.family == "NC" && size.version() <= 3)
        && ["", "r", "s", "rs"].contains(&size.features.as_str());
    let vcpus = name.trim_start_matches(|c: char| !c.is_ascii_digit());
    let successor = match vcpus.split(|c: char| !c.is_ascii_digit()).next() {
        Some("6") if is_retired => "Standard_NC4as_T4_v3",
        Some("12") if is_retired => "Standard_NC16as_T4_v3",
        Some("24") if is_retired => "Standard_NC64as_T4_v3",
        _ => return field.carry(),
    };
    field.becomes(successor, &format!("Azure has retired {name}. Check the GPU and the price."));
    field.translate(successor)
}

fn os(profile: &Field, windows: bool) -> Node {
    let distro = profile.get("distro");
    if windows {
        let is_known = |text: &str| DISTROS.iter().any(|known| known.eq_ignore_ascii_case(text));
        if !distro.text().is_none_or(is_known) {
            distro.problem_if_new("is not an allowed value", "Remove it: it is for Linux.");
        }
        distro.not_carried("It is for Linux.");
        return profile.get("osType").translate("windows");
    }
    match distro.choice(&DISTROS) {
        None => nothing(),
        Some("flatcar") => distro.translate("flatcar"),
        Some("coreos") => {
            distro.becomes("Flatcar", "CoreOS Container Linux is retired.");
            distro.translate("flatcar")
        }
        Some(_) => {
            let is_new = distro.cloud().has(Ability::Generation2);
            distro.becomes(
                if is_new { "Ubuntu 24.04" } else { "Ubuntu 22.04" },
                "aks-engine's images are retired.",
            );
            distro.translate("ubuntu")
        }
    }
}

fn image(profile: &Field) -> Node {
    let reference = profile.get("imageReference");
    if !reference.has_content() {
        return nothing();
    }
    let advice = "Check that it is a current image of that operating system, or remove it.";
    reference.warn("is carried over, but must now be able to run containerd and kubeadm", advice);
    Node::mapping([
        ("subscription", reference.get("subscriptionId").carry()),
        ("resourceGroup", reference.get("resourceGroup").carry()),
        ("gallery", reference.get("gallery").carry()),
        ("name", reference.get("name").carry()),
        ("version", reference.get("version").carry()),
    ])
}

fn windows_image(model: &Model, profile: &Field) -> Node {
    let own = image(profile);
    let shared = image(&model.windows);
    if own.is_blank() { shared } else { own }
}

fn os_disk(profile: &Field, size: Option<&str>, needs_large_disk: bool) -> Node {
    let storage = profile.get("storageProfile");
    let holds_disk =
        size.and_then(|size| Size::parse(size).ok()).is_none_or(|s| s.can_hold_os_disk());
    let ephemeral = match storage.choice(&["ManagedDisks", "StorageAccount", "Ephemeral"]) {
        Some("StorageAccount") => {
            storage.becomes("managed disks", "Azure has retired unmanaged disks.");
            nothing()
        }
        Some("Ephemeral") if !holds_disk || needs_large_disk => {
            let why = "The size's local disk may not hold the image. `osDisk.ephemeral` insists.";
            storage.becomes("a managed disk", why);
            nothing()
        }
        Some("Ephemeral") => storage.translate("true"),
        _ => nothing(),
    };
    let field = profile.get("osDiskSizeGB");
    let mut size_gb = field.carry_number();
    if needs_large_disk
        && field.number(0..=4095).is_some_and(|gb| (1..WINDOWS_IMAGE_GB).contains(&gb))
    {
        field.becomes("the image's own size", "The Windows image needs more.");
        size_gb = nothing();
    }
    let caching = profile.get("osDiskCachingType").carry();
    Node::mapping([("sizeGB", size_gb), ("ephemeral", ephemeral), ("caching", caching)])
}

fn data_disks(profile: &Field) -> Node {
    let (sizes, caching) = (profile.get("diskSizesGB"), profile.get("dataDiskCachingType"));
    if !sizes.is_set() {
        caching.not_carried("The pool has no data disks.");
    }
    let disk =
        |size: &Field| Node::mapping([("sizeGB", size.carry()), ("caching", caching.carry())]);
    sizes.translate(Vec::from_iter(sizes.items().iter().map(disk)))
}

fn vault(entry: &Field, windows: bool) -> Node {
    let certificate = |field: &Field| {
        let store = field.get("certificateStore");
        if !windows {
            store.not_carried("Only Windows has certificate stores.");
        }
        let store = if windows { store.carry() } else { nothing() };
        Node::mapping([("url", field.get("certificateUrl").carry()), ("store", store)])
    };
    let listed = entry.get("vaultCertificates");
    Node::mapping([
        ("vault", entry.get("sourceVault").get("id").carry()),
        ("certificates", listed.translate(Vec::from_iter(listed.items().iter().map(certificate)))),
    ])
}

fn placement(profile: &Field, default: &str) -> Entries {
    let field = profile.get("availabilityProfile");
    let kind = field.choice(&["AvailabilitySet", "VirtualMachineScaleSets"]).unwrap_or(default);
    let [single, faults, updates] =
        ["singlePlacementGroup", "platformFaultDomainCount", "platformUpdateDomainCount"]
            .map(|key| profile.get(key));
    let in_scale_set = kind != "AvailabilitySet";
    let mut entries = Entries::new();
    if in_scale_set {
        entries.push(("singlePlacementGroup", single.carry()));
    } else {
        single.not_carried("It is only for a scale set.");
        entries.push(("placement", field.translate("virtualMachines")));
    }
    for (key, field) in [("faultDomains", faults), ("updateDomains", updates)] {
        if in_scale_set || profile.get("availabilityZones").is_set() {
            field.not_carried("Azure spreads scale sets and zonal machines by itself.");
        } else {
            entries.push((key, field.carry_number()));
        }
    }
    entries
}

fn spot(profile: &Field) -> Node {
    let priority = profile.get("scaleSetPriority");
    let (policy, price) = (profile.get("scaleSetEvictionPolicy"), profile.get("spotMaxPrice"));
    match priority.choice(&["Regular", "Low", "Spot"]) {
        Some("Spot") => {}
        Some("Low") => priority.becomes("Spot", "Spot has replaced low priority."),
        _ => {
            [policy, price].iter().for_each(|field| field.not_carried("It is only for Spot."));
            return nothing();
        }
    }
    let policy = if policy.is_set() { policy.carry() } else { fixed("Delete") };
    let spot = Node::mapping([("evictionPolicy", policy), ("maxPrice", price.carry_number())]);
    priority.translate(spot.value)
}

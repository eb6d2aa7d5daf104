//! Touchpaper's own keys inside an install-config. Passed on like other unknown keys, a `ttl` would
//! never expire, and an API that was meant to be closed would be open.

use super::FORMAT;
use crate::envelope;
use crate::input::Field;
use crate::source::FORMATS;

/// Keys of cluster files that the installer has too, at the top level.
const SHARED: [&str; 4] = ["apiVersion", "controlPlane", "proxy", "sshKey"];
/// Keys of cluster files that the installer has further down.
const SHARED_BELOW: [&str; 3] = ["apiVersion", "name", "region"];
/// Keys of a Kubernetes cluster's groups of machines.
const OF_GROUPS: [&str; 4] = ["count", "size", "spot", "security"];

pub fn refuse(config: &Field) {
    let own = || envelope::KEYS.iter().chain(FORMAT.keys).copied();
    let foreign = FORMATS.iter().flat_map(|format| format.keys.iter().copied());
    let foreign = foreign.filter(|key| own().all(|own| own != *key));
    refuse_in(config, own().filter(|key| !SHARED.contains(key)), Owner::OpenShift);
    refuse_in(config, foreign.filter(|key| !SHARED.contains(key)), Owner::Other);

    let platform = config.get("platform");
    let sections = [config.get("metadata"), config.get("networking"), platform.get("azure")];
    let mut pools = config.get("compute").items();
    pools.push(config.get("controlPlane"));
    for section in sections.iter().chain([&platform]).chain(&pools) {
        refuse_in(section, own().filter(|key| !SHARED_BELOW.contains(key)), Owner::OpenShift);
    }
    for pool in &pools {
        refuse_in(pool, OF_GROUPS, Owner::Other);
    }
}

/// Whose cluster file a key belongs in.
#[derive(Clone, Copy)]
enum Owner {
    OpenShift,
    Other,
}

fn refuse_in(section: &Field, keys: impl IntoIterator<Item = &'static str>, owner: Owner) {
    for key in keys.into_iter().filter(|key| section.has(key)) {
        let (message, advice) = match owner {
            Owner::OpenShift => (
                "belongs to the cluster file, not to the install-config",
                "Write it beside `installConfig`. `touchpaper convert` prints a cluster file.",
            ),
            Owner::Other => {
                ("is Touchpaper's key for other distributions than OpenShift", instead(key))
            }
        };
        section.get(key).problem_if_new(message, advice);
    }
}

fn instead(key: &str) -> &'static str {
    match key {
        "network" | "api" => {
            "Remove it. `allowedAddresses.api`, beside the install-config, limits the API, and \
             `publish: Internal` makes it private. Ranges go under `networking`."
        }
        "trustBundle" => "Use `additionalTrustBundle`.",
        "mirrors" => "Use `imageDigestSources`.",
        "ssh" => "Use `sshKey`, and `bootstrapSSH.allowedAddresses` beside the install-config.",
        "version" => "Use `release`, beside the install-config.",
        "pools" => "Use `compute`.",
        "count" => "Use `replicas`.",
        "size" => "Use the pool's `platform.azure.type`.",
        _ => "Remove it. The installer would pass over it.",
    }
}

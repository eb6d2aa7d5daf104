//! The public hosts that machines download from. They answer whether a file exists, and send none.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use url::Url;

use crate::Sandbox;
use crate::guests::is_released;
use crate::wire::{self, Request, Response};

/// Mesosphere's hosts stopped resolving in July 2023 (d2iq-archive/universe, issue 2638). That
/// report does not name those of `dcos.io`, which are taken to have gone with them.
const CLOSED_DOMAINS: [&str; 4] = ["dcos.io", "invalid", "mesosphere.com", "mesosphere.io"];
const KUBERNETES: &str = "dl.k8s.io";
/// Each has whatever it is asked for. RFC 2606 reserves the `example` domains.
const FILE_DOMAINS: [&str; 8] = [
    "download.docker.com",
    "example",
    "example.com",
    "example.net",
    "example.org",
    "github.com",
    "raw.githubusercontent.com",
    "vault.centos.org",
];
/// The last three are in Microsoft's lists of hosts for AKS and Azure Arc in China.
const REGISTRIES: [&str; 7] = [
    "ghcr.io",
    "mcr.microsoft.com",
    "registry-1.docker.io",
    "registry.k8s.io",
    "mcr.azure.cn",
    "quay.azk8s.cn",
    "registryk8s.azk8s.cn",
];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Internet {
    /// The host and the path of each file that a user has published.
    published: BTreeSet<(String, String)>,
}

impl Sandbox {
    /// Puts a file of the user's at an address. The hosts that the sandbox knows stay as they are.
    pub fn provide_download(&self, address: &str) {
        let Some(place) = place(address).filter(|(host, _)| !is_known(host)) else { return };
        self.change(|world| world.guests.internet.published.insert(place));
    }
}

impl Internet {
    pub fn serves(&self, host: &str) -> bool {
        !is_under(host, &CLOSED_DOMAINS)
            && (is_known(host) || self.published.iter().any(|(own, _)| own == host))
    }

    pub fn answer(&self, host: &str, request: &Request, now: OffsetDateTime) -> Response {
        let path = request.uri().path();
        let exists = match host {
            _ if !request.method().is_safe() => return wire::empty(405),
            _ if REGISTRIES.contains(&host) => return wire::empty(401),
            KUBERNETES => path.split('/').nth(2).is_some_and(|version| is_released(version, now)),
            _ => is_known(host) || self.published.contains(&(host.to_owned(), path.to_owned())),
        };
        wire::empty(if exists { 200 } else { 404 })
    }
}

pub(crate) fn is_closed(address: &str) -> bool {
    place(address).is_none_or(|(host, _)| is_under(&host, &CLOSED_DOMAINS))
}

fn is_known(host: &str) -> bool {
    host == KUBERNETES
        || REGISTRIES.contains(&host)
        || is_under(host, &FILE_DOMAINS)
        || is_under(host, &CLOSED_DOMAINS)
}

fn is_under(host: &str, domains: &[&str]) -> bool {
    let starts = |rest: &str| rest.is_empty() || rest.ends_with('.');
    domains.iter().any(|domain| host.strip_suffix(domain).is_some_and(starts))
}

fn place(address: &str) -> Option<(String, String)> {
    let url = Url::parse(address).ok()?;
    Some((url.host_str()?.to_owned(), url.path().to_owned()))
}

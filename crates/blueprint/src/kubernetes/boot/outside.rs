//! How a machine reaches what is outside its network: its proxy, its mirrors, and the
//! authorities that it trusts.

use std::collections::BTreeMap;

use serde_json::json;
use touchpaper_cluster::kubernetes::{Kubernetes, secret};
use touchpaper_cluster::machines::Vnet;
use touchpaper_cluster::{Cloud, Failure};
use url::Url;

use super::Boot;
use super::linux::own;
use crate::cloud_init::File;

pub(super) const HOSTS_FOLDER: &str = "/etc/containerd/certs.d";
pub(super) const WINDOWS_HOSTS_FOLDER: &str = "C:/k/certs.d";
/// The machine itself, the cluster's own names, instance metadata and Azure's WireServer.
const NEVER_PROXIED: [&str; 6] =
    ["localhost", "127.0.0.1", ".svc", ".cluster.local", "169.254.169.254", "168.63.129.16"];
/// Ubuntu's two install its security updates.
const PROXIED_UNITS: [&str; 3] = ["containerd", "apt-daily", "apt-daily-upgrade"];

/// The environment of a program that is to use the proxy. It holds the password.
pub(super) fn proxy_variables(boot: &Boot) -> Result<Vec<(&'static str, String)>, Failure> {
    let config = boot.config;
    let Some(proxy) = &config.proxy else { return Ok(Vec::new()) };
    let mut url = proxy.url.clone();
    if let Some(user) = &proxy.username {
        let escaped = |text: &str| {
            String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()))
                .replace('+', "%20")
        };
        let login =
            format!("://{}:{}@", escaped(user), escaped(boot.secret(secret::PROXY_PASSWORD)?));
        url = url.replacen("://", &login, 1);
    }
    let mut ranges = Vec::from_iter(config.pods.pods.into_iter().chain([config.pods.services]));
    if let Vnet::New { space, .. } = config.network.vnet {
        ranges.push(space);
    }
    let mut direct = Vec::from_iter(NEVER_PROXIED.map(str::to_owned));
    direct.extend(ranges.into_iter().flat_map(|it| it.all()).map(|it| it.to_string()));
    direct.extend(config.control_plane.as_ref().map(|_| boot.wiring.api_address.to_string()));
    let cloud = &boot.wiring.cloud;
    direct.extend(cloud.is_stamp().then(|| format!(".{}", cloud.storage_suffix())));
    direct.extend_from_slice(&proxy.no_proxy);
    Ok(vec![("http_proxy", url.clone()), ("https_proxy", url), ("no_proxy", direct.join(","))])
}

/// For protected settings.
pub(super) fn private_files(boot: &Boot) -> Result<Vec<File>, Failure> {
    let lines = proxy_variables(boot)?.into_iter().map(|(name, value)| format!("{name}={value}\n"));
    let proxy = boot.config.proxy.as_ref().map(|_| own("proxy", String::from_iter(lines)));
    let trust = boot.secrets.get(secret::TRUST_BUNDLE).map(|pem| own("trust.pem", pem));
    Ok(proxy.into_iter().chain(trust).collect())
}

/// For custom data.
pub(super) fn public_files(boot: &Boot) -> Vec<File> {
    let unit = |name| {
        let path = format!("/etc/systemd/system/{name}.service.d/touchpaper-proxy.conf");
        File::plain(path, "[Service]\nEnvironmentFile=-/etc/touchpaper/proxy\n")
    };
    let units = PROXIED_UNITS.into_iter().filter(|_| boot.config.proxy.is_some()).map(unit);
    units.chain(hosts_files(boot, HOSTS_FOLDER)).collect()
}

/// containerd's file for each registry that has a mirror.
pub(super) fn hosts_files(boot: &Boot, folder: &str) -> Vec<File> {
    let file = |(registry, mirror): (String, String)| {
        let (origin, path) = mirror.split_at(origin_of(&mirror).len());
        let api = json!(format!("{origin}/v2{path}"));
        let keys = "capabilities = [\"pull\", \"resolve\"]\noverride_path = true\n";
        // The user's mirror is the only source. The cloud's own falls back on the registry.
        let text = match boot.config.mirrors.images.contains_key(&registry) {
            // Without that table, containerd 1.7 passes over the file.
            true => format!("server = {api}\n{keys}[host]\n"),
            false => format!("[host.{api}]\n{keys}"),
        };
        File::plain(format!("{folder}/{registry}/hosts.toml"), text)
    };
    image_mirrors(boot.config, &boot.wiring.cloud).into_iter().map(file).collect()
}

pub(super) fn settings(boot: &Boot) -> Vec<(&'static str, String)> {
    let mirrors = &boot.config.mirrors;
    let downloads = mirrors.downloads.iter().map(|(host, url)| ("mirror", format!("{host} {url}")));
    let packages = mirrors.packages.clone().map(|url| ("package-mirror", url));
    let stamp = boot.wiring.cloud.is_stamp().then(|| ("agent-authorities", "true".to_owned()));
    downloads.chain(packages).chain(stamp).collect()
}

/// By registry: the user's mirror, or else the cloud's.
pub(super) fn image_mirrors(config: &Kubernetes, cloud: &Cloud) -> BTreeMap<String, String> {
    let own = cloud.name.profile().image_mirrors.iter();
    let own = own.map(|(registry, host)| ((*registry).to_owned(), format!("https://{host}")));
    own.chain(config.mirrors.images.clone()).collect()
}

/// `host` or `host:port`.
pub(super) fn host_of(mirror: &str) -> &str {
    origin_of(mirror).trim_start_matches("https://")
}

fn origin_of(mirror: &str) -> &str {
    mirror.match_indices('/').nth(2).map_or(mirror, |(end, _)| &mirror[..end])
}

/// Where a machine gets this file. `mirrored` in common.sh does the same.
pub(super) fn mirrored(config: &Kubernetes, url: &str) -> String {
    let parsed = Url::parse(url).ok();
    let mirror = parsed
        .as_ref()
        .and_then(|it| Some((config.mirrors.downloads.get(it.host_str()?)?, it.path())));
    mirror.map_or_else(|| url.to_owned(), |(mirror, path)| format!("{mirror}{path}"))
}

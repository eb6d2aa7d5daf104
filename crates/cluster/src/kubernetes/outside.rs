//! `proxy`, `trustBundle` and `mirrors`: how machines in a closed network get what they need.

use std::collections::BTreeMap;

use url::Url;

use super::access::one_line;
use super::{Encryption, Kubernetes, Mirrors, Os, Proxy, secret};
use crate::input::Field;
use crate::values::{names, network, pem};
use crate::{Failure, Secrets, limits};

pub fn proxy(field: &Field, secrets: &mut Secrets) -> Option<Proxy> {
    if !field.has_content() {
        return None;
    }
    let url = field.get("url").required("Give it as `http://host:port`.").spelt(|text| {
        let is_bare = |it: &String| Url::parse(it).is_ok_and(|url| url.path() == "/");
        plain_url(text, &["http", "https"]).filter(is_bare).ok_or_else(|| {
            let advice = "Write `http://host:port`. A login goes in `username` and `password`.";
            Failure::invalid_value("is not a proxy's address", advice)
        })
    });
    let (mut username, mut password) = (field.get("username"), field.get("password").secret());
    if username.is_set() || password.is_set() {
        let advice = "A login needs both `username` and `password`.";
        (username, password) = (username.required(advice), password.required(advice));
    }
    if let Some(password) = password.spelt(one_line) {
        secrets.insert(secret::PROXY_PASSWORD, password);
    }
    let no_proxy = field.get("noProxy").words(network::proxy_exception);
    Some(Proxy { username: username.spelt(one_line), no_proxy, url: url? })
}

pub fn trust_bundle(field: &Field, secrets: &mut Secrets) {
    let field = field.clone().secret();
    let Some(certificates) = field.spelt(pem::certificates) else { return };
    if certificates.len() > limits::TRUST_BUNDLE_BYTES {
        let message = format!("is larger than {} KiB", limits::TRUST_BUNDLE_BYTES / 1024);
        field.problem(message, "Give only your own authorities. The public ones stay trusted.");
    }
    secrets.insert(secret::TRUST_BUNDLE, certificates);
}

pub fn mirrors(field: &Field) -> Mirrors {
    let by_host = |key| -> BTreeMap<_, _> {
        let entry = |(host, field): (&str, Field)| {
            let known = names::domain(host.trim()).map_err(|_| {
                field.problem("is not under the name of a host", "Use one such as `dl.k8s.io`.");
            });
            known.ok().zip(field.spelt(|text| mirror(text, &["https"])))
        };
        field
            .get(key)
            .entries_up_to(limits::MIRRORS, "hosts")
            .into_iter()
            .filter_map(entry)
            .collect()
    };
    Mirrors {
        downloads: by_host("downloads"),
        images: by_host("images"),
        // Packages are signed, so their archives often have no TLS.
        packages: field.get("packages").spelt(|text| mirror(text, &["https", "http"])),
    }
}

fn mirror(text: &str, schemes: &[&str]) -> Result<String, Failure> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    plain_url(&whole, schemes).ok_or_else(|| {
        let advice = "Write `https://host/path`, without a login or a query.";
        Failure::invalid_value("is not a mirror's address", advice)
    })
}

/// It goes into scripts' settings and the record, so it has no login and no unusual character.
fn plain_url(text: &str, schemes: &[&str]) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| schemes.contains(&url.scheme()))?;
    let is_plain = url.as_str().chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/".contains(c));
    // The parser drops a scheme's usual port, and programs differ on a proxy's.
    let port = url
        .port_or_known_default()
        .filter(|it| text.trim_end_matches('/').ends_with(&format!(":{it}")));
    let port = url.port().or(port).map(|it| format!(":{it}")).unwrap_or_default();
    let whole = format!("{}://{}{port}{}", url.scheme(), url.host_str()?, url.path());
    (is_plain && whole.len() <= 300).then(|| whole.trim_end_matches('/').to_owned())
}

pub fn check(file: &Field, cluster: &Kubernetes) {
    let has_windows = cluster.pools.iter().any(|pool| pool.node.os == Os::Windows);
    if has_windows && cluster.proxy.as_ref().is_some_and(|it| it.url.starts_with("https:")) {
        file.get("proxy").get("url").problem(
            "cannot be `https` for Windows machines, whose curl must fetch the proxy's revocations",
            "Give the proxy's `http://` address.",
        );
    }
    let calls_out = matches!(cluster.encryption, Encryption::Kms { .. }) || cluster.oidc.is_some();
    if cluster.proxy.is_some() && calls_out {
        let advice = "Give the control plane a direct route to the vault and the sign-in provider.";
        file.get("proxy").warn("is not used for KMS or `oidc`", advice);
    }
}

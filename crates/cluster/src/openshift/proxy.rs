//! `proxy`: the way out for a cluster that has no direct one.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::input::Field;
use crate::values::network;

const URL_REMEDY: &str =
    "Write `http://host:port`. Percent-encode symbols in a user name or password.";

/// `internal` has the ranges that the cluster routes to itself, each with its kind.
pub fn check(field: &Field, internal: &[(&str, IpNet)]) {
    // Each may hold a password.
    let (http, https) = (field.get("httpProxy").secret(), field.get("httpsProxy").secret());
    check_url(&http, &["http"], internal);
    check_url(&https, &["http", "https"], internal);
    let exceptions = field.get("noProxy");
    let hosts = exceptions.words(network::proxy_exception);
    // The installer takes one text, without spaces.
    exceptions.rewrite(hosts.join(","));
    if hosts.len() > 1 && hosts.iter().any(|host| host == "*") {
        exceptions.problem_if_new("has `*` beside other entries", "Keep `*` alone, or remove it.");
    }
    if field.is_mapping() && !http.is_set() && !https.is_set() {
        field.problem("names no proxy", "Set `httpProxy` or `httpsProxy`, or remove it.");
    }
}

fn check_url(field: &Field, schemes: &[&str], internal: &[(&str, IpNet)]) {
    let Some(text) = field.text() else { return };
    let url = Url::parse(text).ok().filter(|url| schemes.contains(&url.scheme()));
    let rest = text.split_once("://").filter(|_| !text.contains(char::is_whitespace));
    let Some((url, (_, rest))) = url.zip(rest) else {
        return field.problem(format!("is not an {} URL", schemes.join(" or ")), URL_REMEDY);
    };
    field.rewrite(text);
    if !suits_go(rest.split(['/', '?']).next().unwrap_or_default()) {
        return field.problem_if_new("has a character that a URL cannot hold", URL_REMEDY);
    }
    let address = match url.host() {
        Some(Host::Ipv4(address)) => IpAddr::from(address),
        Some(Host::Ipv6(address)) => IpAddr::from(address),
        _ => return,
    };
    if let Some((kind, range)) = internal.iter().find(|(_, range)| range.contains(&address)) {
        field.problem_if_new(
            format!("has an address in the {kind} network {range}, which never leaves the cluster"),
            format!("Give the {kind} network another range."),
        );
    }
}

/// Whether Go takes this `user:password@host:port`. It repairs nothing, unlike a browser's parser.
fn suits_go(authority: &str) -> bool {
    let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    login.chars().all(|c| c.is_ascii_alphanumeric() || "-._:~!$&'()*+,;=%@".contains(c))
        && login.split('%').skip(1).all(is_escape)
        && !host.is_empty()
        && !host.contains(['\\', '#'])
}

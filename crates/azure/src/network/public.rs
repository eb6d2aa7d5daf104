//! Calls that may reach the public internet and nothing else.

use std::net::{IpAddr, SocketAddr};

use url::Url;

use super::address::{check_outside_url, ip, is_internal};

/// A request extension: refuse the call unless every address of its host is public, and
/// leave the reply's body unread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PublicOnly;

/// How a transport's error ends when DNS says that the name does not exist.
pub(crate) const NO_SUCH_HOST: &str = "no such host";

/// Top-level names that only private DNS has.
const PRIVATE_DOMAINS: [&str; 9] =
    ["arpa", "corp", "home", "internal", "intranet", "lan", "local", "localdomain", "private"];
/// How glibc, musl, macOS and Windows word `EAI_NONAME`, which the standard library keeps only as text.
const NO_NAME: [&str; 4] =
    ["Name or service not known", "Name does not resolve", "nodename nor servname", "error 11001"];

/// Whether a URL is HTTPS, and public as far as its text shows.
pub(crate) fn may_be_public(url: &Url) -> bool {
    let is_public_name = |name: &str| {
        let top = name.trim_end_matches('.').rsplit_once('.');
        top.is_some_and(|(_, top)| !PRIVATE_DOMAINS.contains(&top))
    };
    check_outside_url(url).is_ok()
        && ip(url).map_or_else(|| url.domain().is_some_and(is_public_name), is_public)
}

fn is_public(ip: IpAddr) -> bool {
    let is_global = match ip.to_canonical() {
        IpAddr::V4(ip) => {
            let is_reserved = matches!(
                ip.octets(),
                [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..]
            );
            !ip.is_private() && !is_reserved
        }
        // Global unicast, less Teredo and 6to4, which hold an IPv4 address.
        IpAddr::V6(ip) => match ip.segments() {
            [0x2001, 0, ..] | [0x2002, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    };
    is_global && !is_internal(ip)
}

/// The caller must connect to these and not look the name up again, since its owner can change it.
pub(super) async fn resolve(name: &str) -> Result<Vec<SocketAddr>, String> {
    addresses(name, tokio::net::lookup_host((name, 0)).await.map(Vec::from_iter))
}

fn addresses(
    name: &str,
    found: std::io::Result<Vec<SocketAddr>>,
) -> Result<Vec<SocketAddr>, String> {
    match found {
        Ok(found) if found.iter().all(|it| is_public(it.ip())) => Ok(found),
        Ok(_) => Err(format!("refused: {name} is not a public address")),
        Err(error) if NO_NAME.iter().any(|words| error.to_string().contains(words)) => {
            Err(format!("lookup {name}: {NO_SUCH_HOST}"))
        }
        Err(error) => Err(format!("lookup {name}: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Network, NetworkOptions, SystemClock, Transport};

    #[test]
    fn only_https_to_a_public_name_or_address_may_be_asked() {
        let may = |text: &str| may_be_public(&Url::parse(text).unwrap());
        for host in ["files.example.com", "203.0.113.7:8443", "[2001:db8::1]"] {
            assert!(may(&format!("https://{host}/a")), "{host}");
            assert!(!may(&format!("http://{host}/a")), "{host}");
        }
        let private = "10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 0xa010203 127.0.0.1 \
            169.254.169.254 168.63.129.16 [fd00::1] [::ffff:10.0.0.1] [64:ff9b::a00:1] \
            [2002:a00:1::] localhost files files.corp a.internal.";
        for host in private.split_whitespace() {
            assert!(!may(&format!("https://{host}/a")), "{host}");
        }
    }

    #[tokio::test]
    async fn the_transport_itself_refuses_such_a_call_to_a_server_of_this_test() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let clock = std::sync::Arc::new(SystemClock);
        let options = NetworkOptions {
            proxy: None,
            only_roots_pem: None,
            more_roots_pem: None,
            loopback_only: true,
            clock,
        };
        let request = http::Request::head(format!("https://{}/", server.local_addr().unwrap()));
        let request = request.extension(PublicOnly).body(bytes::Bytes::new()).unwrap();
        let error = Network::new(options).unwrap().send(request).await.unwrap_err();
        assert!(error.0.contains("only public") && server.accept().is_err(), "{error}");
    }

    #[test]
    fn a_name_with_one_private_address_is_refused() {
        let found = |all: &[&str]| Ok(all.iter().map(|it| it.parse().unwrap()).collect());
        assert_eq!(addresses("a.example", found(&["203.0.113.7:0"])).unwrap().len(), 1);
        let mixed = addresses("a.example", found(&["203.0.113.7:0", "10.0.0.4:0"]));
        assert!(mixed.unwrap_err().starts_with("refused"));
    }

    #[test]
    fn a_resolver_that_fails_does_not_say_that_the_name_is_gone() {
        let error = |text| addresses("a.example", Err(std::io::Error::other(text))).unwrap_err();
        assert!(error("failed to lookup: Name or service not known").ends_with(NO_SUCH_HOST));
        assert!(!error("Temporary failure in name resolution").ends_with(NO_SUCH_HOST));
    }
}

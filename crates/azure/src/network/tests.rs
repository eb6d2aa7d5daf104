//! The transport against servers on loopback. Its refusals are tested as pure functions.

use std::net::SocketAddr;

use aws_lc_rs::{
    encoding::AsDer,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use http_body_util::Full;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::{RootCertStore, ServerConfig, pki_types::PrivateKeyDer, server::WebPkiClientVerifier};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    task::JoinHandle,
};

use super::*;
use crate::testing::TestClock;

type Authority = CertifiedIssuer<'static, KeyPair>;

const CLIENT: &str = "admin";

fn authority() -> Authority {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A server's is valid only around the test clock's date. Servers judge a client's by the system's.
fn issue(authority: &Authority, name: &str, key: &KeyPair) -> rcgen::Certificate {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    if name != CLIENT {
        params.not_before = TestClock::new().now() - time::Duration::HOUR;
        params.not_after = TestClock::new().now() + time::Duration::DAY;
    }
    params.signed_by(key, authority).unwrap()
}

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> std::io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await?.into());
    }
    Ok(head)
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Service,
    Cluster,
    ProxiedService,
    ProxiedCluster,
}

/// Answers one request with a redirect, and returns all that it read and the TLS name asked for.
async fn serve(
    authority: &Authority,
    name: &str,
    role: Role,
) -> (SocketAddr, JoinHandle<std::io::Result<String>>) {
    let (key, mut roots) = (KeyPair::generate().unwrap(), RootCertStore::empty());
    roots.add(authority.der().clone()).unwrap();
    let provider = std::sync::Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let config = match role {
        Role::Service | Role::ProxiedService => config.with_no_client_auth(),
        _ => config.with_client_cert_verifier(clients.build().unwrap()),
    };
    let chain = vec![issue(authority, name, &key).der().clone()];
    let config =
        config.with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into())).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server = tokio::spawn(async move {
        let (mut stream, mut seen) = (listener.accept().await?.0, String::new());
        if matches!(role, Role::ProxiedService | Role::ProxiedCluster) {
            seen += &read_head(&mut stream).await?;
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        let mut stream = tokio_rustls::TlsAcceptor::from(Arc::new(config)).accept(stream).await?;
        seen += &read_head(&mut stream).await?;
        stream
            .write_all(b"HTTP/1.1 302 Found\r\nlocation: /next\r\ncontent-length: 2\r\n\r\nhi")
            .await?;
        stream.flush().await?;
        Ok(format!("{seen}sni {:?}", stream.get_ref().1.server_name()))
    });
    (address, server)
}

fn options(authority: &Authority) -> NetworkOptions {
    NetworkOptions {
        proxy: None,
        only_roots_pem: Some(authority.pem()),
        more_roots_pem: None,
        loopback_only: true,
        clock: TestClock::new(),
    }
}

fn get(url: &str, dial: Option<Dial>) -> Request<Bytes> {
    let request = dial.into_iter().fold(Request::get(url), |request, dial| request.extension(dial));
    request.body(Bytes::new()).unwrap()
}

fn dial(address: SocketAddr, authority: &Authority, key: &KeyPair) -> Dial {
    let certificate_pem = issue(authority, CLIENT, key).pem();
    Dial { address, ca_pem: authority.pem(), certificate_pem, key_pem: key.serialize_pem().into() }
}

#[tokio::test]
async fn loopback_bypasses_the_proxy_and_a_redirect_is_not_followed() {
    let authority = authority();
    let (address, _server) = serve(&authority, "127.0.0.1", Role::Service).await;
    let (proxy, unused) = serve(&authority, "127.0.0.1", Role::ProxiedService).await;
    let network = Network::new(NetworkOptions {
        proxy: format!("http://{proxy}").parse().ok(),
        ..options(&authority)
    });
    let reply = network.unwrap().send(get(&format!("https://{address}/"), None)).await.unwrap();
    assert_eq!((reply.status().as_u16(), &reply.body()[..]), (302, &b"hi"[..]));
    assert!(!unused.is_finished());
}

#[tokio::test]
async fn our_clock_decides_whether_a_certificate_has_expired() {
    let (authority, clock) = (authority(), TestClock::new());
    clock.advance(time::Duration::days(2));
    let (address, _server) = serve(&authority, "127.0.0.1", Role::Service).await;
    let network = Network::new(NetworkOptions { clock, ..options(&authority) }).unwrap();
    let error =
        network.send(get(&format!("https://{address}/b?private=1"), None)).await.unwrap_err().0;
    assert!(error.contains("expired") && !error.contains("private"), "{error}");
}

#[tokio::test]
async fn outward_calls_tunnel_through_the_proxy() {
    let authority = authority();
    let (proxy, server) = serve(&authority, "127.0.0.1", Role::ProxiedService).await;
    let network = Network::new(NetworkOptions {
        proxy: format!("http://{proxy}").parse().ok(),
        ..options(&authority)
    });
    network
        .unwrap()
        .clients()
        .unwrap()
        .outward
        .get(format!("https://{proxy}/"))
        .send()
        .await
        .unwrap();
    assert!(server.await.unwrap().unwrap().starts_with(&format!("CONNECT {proxy} ")));

    let (proxy, server) = serve(&authority, "api.demo.test", Role::ProxiedCluster).await;
    let dial = dial(proxy, &authority, &KeyPair::generate().unwrap());
    let (request, url) =
        (get("https://api.demo.test:6443/", None), format!("http://{proxy}").parse().unwrap());
    dial::send(request, &dial, Some(&url), &options(&authority).clock).await.unwrap();
    assert!(server.await.unwrap().unwrap().starts_with(&format!("CONNECT {proxy} ")));
}

#[tokio::test]
async fn a_dial_uses_the_name_only_for_tls_and_takes_each_form_of_key() {
    let (cluster, network) = (authority(), Network::new(options(&authority())).unwrap());
    let ec = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let rsa = KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
    let sec1 = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, ec.serialized_der());
    let sec1 = sec1.unwrap().private_key().as_der().unwrap();
    for (key, label, der) in [
        (&ec, "PRIVATE KEY", ec.serialized_der()),
        (&ec, "EC PRIVATE KEY", sec1.as_ref()),
        // PKCS#8 is a header of fixed length in front of PKCS#1.
        (&rsa, "RSA PRIVATE KEY", &rsa.serialized_der()[26..]),
    ] {
        let (address, server) = serve(&cluster, "api.demo.test", Role::Cluster).await;
        let der = BASE64_STANDARD.encode(der);
        let key_pem = format!("-----BEGIN {label}-----\n{der}\n-----END {label}-----\n").into();
        let dial = Dial { key_pem, ..dial(address, &cluster, key) };
        let reply =
            network.send(get("https://api.demo.test:6443/readyz?verbose", Some(dial))).await;
        assert_eq!(reply.unwrap().body(), "hi", "{label}");
        let expected = "GET /readyz?verbose HTTP/1.1\r\nhost: api.demo.test:6443\r\n\r\nsni Some(\"api.demo.test\")";
        assert_eq!(server.await.unwrap().unwrap(), expected);
    }
}

#[tokio::test]
async fn a_dial_refuses_another_name_or_an_authority_that_is_trusted_only_elsewhere() {
    let (cluster, elsewhere, key) = (authority(), authority(), KeyPair::generate().unwrap());
    let network = Network::new(options(&elsewhere)).unwrap();
    for (issuer, name) in [(&cluster, "api.other.test"), (&elsewhere, "api.demo.test")] {
        let (address, _server) = serve(issuer, name, Role::Service).await;
        let error = network
            .send(get("https://api.demo.test/", Some(dial(address, &cluster, &key))))
            .await
            .unwrap_err();
        assert!(error.0.contains("invalid peer certificate"), "{error}");
    }
}

#[tokio::test]
async fn a_reply_past_the_cap_is_refused() {
    let reply = || Response::new(Full::new(Bytes::from_static(b"12345")));
    assert_eq!(collect(reply(), 5).await.unwrap().body(), "12345");
    assert_eq!(
        collect(reply(), 4).await.unwrap_err().to_string(),
        "the reply is larger than 4 bytes"
    );
}

#[test]
fn loopback_only_leaves_no_way_out_but_a_proxy_on_loopback() {
    let with = |proxy: &str| NetworkOptions { proxy: proxy.parse().ok(), ..options(&authority()) };
    assert!(route(&with(""), false).is_err());
    assert!(route(&with("http://proxy.test:3128"), false).is_err());
    assert_eq!(route(&with(""), true).unwrap(), Route::Local);
    let local = with("http://127.0.0.1:3128");
    assert_eq!(route(&local, false).unwrap(), Route::Outward { proxy: local.proxy.as_ref() });
    assert!(!is_loopback(&"https://127.0.0.1.example.test/".parse().unwrap()));
}

#[test]
fn internal_addresses_are_refused_however_they_are_written() {
    let passes = |url: &str| check_outside_url(&url.parse().unwrap()).is_ok();
    for host in [
        "localhost",
        "a.LOCALHOST.",
        "127.1",
        "0x7f000001",
        "0.0.0.0",
        "169.254.169.254",
        "168.63.129.16",
        "[::1]",
        "[fe80::1]",
        "[::ffff:169.254.169.254]",
    ] {
        assert!(!passes(&format!("https://{host}/")), "{host}");
    }
    assert!(!passes("http://quay.io/"));
    assert!(passes("https://quay.io/") && passes("https://10.0.0.4:5000/"));

    let [inside, outside] =
        ["169.254.169.254:0", "192.0.2.1:0"].map(|text| text.parse::<SocketAddr>().unwrap());
    assert_eq!(address::usable("mirror.test", [inside, outside].into_iter()), Ok(vec![outside]));
    assert!(address::usable("mirror.test", [inside].into_iter()).is_err());
}

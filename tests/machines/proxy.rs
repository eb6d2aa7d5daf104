//! A closed network, whose only way out is a proxy that asks for a password and opens every TLS
//! connection with an authority of its own.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::Request;
use axum::handler::HandlerWithoutStateExt;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use rcgen::{CertificateParams, CertifiedIssuer, KeyPair};
use tokio::net::TcpListener;
use touchpaper_sandbox::Sandbox;

use crate::authority::authority;
use crate::cloud::Cloud;
use crate::network::USER;
use crate::user::{CLUSTER, User};
use crate::{services, tls};

const PASSWORD: &str = "p@ss w0rd:/$#%";
/// Each mirror's place, and the one whose files it has. The proxy refuses the latter.
const MIRRORS: [(&str, &str); 2] = [
    ("files.example/kubernetes/", "dl.k8s.io/"),
    ("images.example/v2/kubernetes/", "registry.k8s.io/v2/"),
];

struct Proxy {
    authority: CertifiedIssuer<'static, KeyPair>,
    password: Mutex<String>,
    sandbox: Sandbox,
    /// The hosts from which it has passed on a file.
    served: Mutex<BTreeSet<String>>,
}

impl Proxy {
    fn new(sandbox: Sandbox) -> Self {
        let (authority, password) = (authority("The proxy's"), Mutex::new(PASSWORD.to_owned()));
        Self { authority, password, sandbox, served: Mutex::default() }
    }

    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let login = format!("node:{}", self.password.lock().unwrap());
        let login = format!("Basic {}", BASE64_STANDARD.encode(login));
        if request.headers().get("proxy-authorization").is_none_or(|given| *given != login) {
            let challenge = [("proxy-authenticate", "Basic realm=\"test\"")];
            return (StatusCode::PROXY_AUTHENTICATION_REQUIRED, challenge).into_response();
        } else if request.method() != Method::CONNECT {
            return self.file(request).await;
        }
        let (host, key) = (request.uri().host().unwrap().to_owned(), KeyPair::generate().unwrap());
        let certificate = CertificateParams::new([host]).unwrap().signed_by(&key, &self.authority);
        let acceptor = tls::acceptor(&certificate.unwrap().pem(), &key.serialize_pem()).unwrap();
        tokio::spawn(async move {
            let tunnel = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
            let opened = TokioIo::new(acceptor.accept(tunnel).await.ok()?);
            let files = hyper::service::service_fn(|request: http::Request<_>| {
                let file = self.clone().file(request.map(Body::new));
                async { Ok::<_, std::convert::Infallible>(file.await) }
            });
            hyper::server::conn::http1::Builder::new().serve_connection(opened, files).await.ok()
        });
        StatusCode::OK.into_response()
    }

    async fn file(self: Arc<Self>, mut request: Request) -> Response {
        let asked = request.headers()["host"].to_str().unwrap().to_owned();
        let place = format!("{asked}{}", request.uri().path());
        if MIRRORS.iter().any(|(_, origin)| place.starts_with(origin)) {
            return StatusCode::FORBIDDEN.into_response();
        }
        let place =
            MIRRORS.iter().fold(place, |place, (own, origin)| place.replacen(own, origin, 1));
        let (host, path) = place.split_once('/').unwrap();
        let query = request.uri().query().map(|it| format!("?{it}")).unwrap_or_default();
        *request.uri_mut() = format!("/{path}{query}").parse().unwrap();
        request.headers_mut().insert("host", host.parse().unwrap());
        let reply = services::web(&self.sandbox, request).await;
        self.served.lock().unwrap().extend(reply.status().is_success().then_some(asked));
        reply
    }
}

#[test]
fn behind_a_proxy_with_a_private_authority_a_member_and_a_worker_boot_from_mirrors() {
    let cloud = Cloud::start("proxy", 4, |machine| machine.has_egress = false);
    let proxy = Arc::new(Proxy::new(cloud.sandbox.clone()));
    let serving = proxy.clone();
    cloud.spawn(async move {
        let answer = move |request: Request| serving.clone().answer(request);
        let listener = TcpListener::bind((USER, 3128)).await.unwrap();
        axum::serve(listener, answer.into_make_service()).await.unwrap();
    });
    std::fs::write(cloud.folder.join("proxy.pem"), proxy.authority.pem()).unwrap();
    std::fs::write(cloud.folder.join("password"), PASSWORD).unwrap();
    let user = User::new(
        &cloud,
        &format!(
            "controlPlane: {{count: 1}}\npools: [{{name: linux, count: 1}}]\n\
             proxy: {{url: 'http://{USER}:3128', username: node, password: {{fromFile: password}}}}\n\
             trustBundle: {{fromFile: proxy.pem}}\n\
             mirrors:\n  downloads: {{dl.k8s.io: 'https://files.example/kubernetes'}}\n  \
             images: {{registry.k8s.io: images.example/kubernetes}}"
        ),
    );
    user.reach("ready", "up cluster.yaml");

    let served = proxy.served.lock().unwrap().clone();
    for host in
        ["archive.test", "files.example", "github.com", "images.example", "mcr.microsoft.com"]
    {
        assert!(served.contains(host), "nothing came from {host}: {served:?}");
    }
    let workloads = user.ask("get pods,daemonsets,configmaps --all-namespaces --output json");
    assert!(workloads.contains("touchpaper-proxy") && !workloads.contains("w0rd"), "{workloads}");
    for node in cloud.nodes("") {
        let direct =
            "curl --silent --max-time 5 --output /dev/null https://dl.k8s.io/ || echo closed";
        assert_eq!(cloud.run(&node, direct).trim(), "closed");
        let leaks = "grep -rl w0rd /var/log /var/lib/cloud /etc/systemd /etc/kubernetes || true";
        assert_eq!(cloud.run(&node, leaks), "");
    }

    let (newer, second) = (format!("new {PASSWORD}"), authority("Another").pem());
    std::fs::write(cloud.folder.join("proxy.pem"), proxy.authority.pem() + &second).unwrap();
    std::fs::write(cloud.folder.join("password"), &newer).unwrap();
    *proxy.password.lock().unwrap() = newer;
    // A drain stops waiting for a pod whose deletion looks five minutes old.
    cloud.catch_up();
    user.reach("ready", "apply cluster.yaml");
    let taken_up = format!(
        "grep -c '{}' /etc/ssl/certs/ca-certificates.crt
        grep -zc '^https_proxy=http://node:new' /proc/$(systemctl show --value -p MainPID containerd)/environ",
        second.lines().nth(1).unwrap()
    );
    for node in cloud.nodes("") {
        assert_eq!(Vec::from_iter(cloud.run(&node, &taken_up).split_whitespace()), ["1", "1"]);
    }

    user.ask("create configmap witness");
    user.reach("ready", &format!("backup {CLUSTER}"));
    user.ask("delete configmap witness");
    user.reach("ready", &format!("restore {CLUSTER} --yes"));
    user.ask("get configmap witness");
}

//! A stamp of Azure Stack Hub, with AD FS and a private authority. Scripts go through the Custom
//! Script extension, and no node manager runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::extract::Request;
use rcgen::{CertificateParams, KeyPair, PKCS_RSA_SHA256};
use serde_json::Value;
use tokio::net::TcpListener;
use touchpaper_sandbox::{Existing, Stamp};

use crate::authority::authority;
use crate::cloud::Cloud;
use crate::network::{STAMP, STAMP_DOMAIN};
use crate::services;
use crate::tls::TlsListener;
use crate::user::{CLUSTER, User};

const CLIENT_ID: &str = "5a4db0c5-0000-4000-8000-000000000007";

/// Serves the stamp to the guests, and counts the tokens that AD FS grants them.
fn serve(cloud: &Cloud) -> Arc<AtomicUsize> {
    let (root, key) = (authority("The stamp's"), KeyPair::generate().unwrap());
    let names = ["adfs", "*.blob"].map(|host| format!("{host}.{STAMP_DOMAIN}"));
    let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &root).unwrap();
    cloud.guests.stamp_authority.set(root.pem()).unwrap();
    let (sandbox, tokens) = (cloud.sandbox.clone(), Arc::new(AtomicUsize::new(0)));
    let counted = tokens.clone();
    let answer = async move |request: Request| {
        let is_sign_in = request.uri().path().ends_with("/token");
        let reply = services::ask(&sandbox, request).await;
        counted.fetch_add((is_sign_in && reply.status().is_success()).into(), Ordering::Relaxed);
        reply
    };
    cloud.spawn(async move {
        let listener = TcpListener::bind((STAMP, 443)).await.unwrap();
        let secure = TlsListener::new(listener, &certificate.pem(), &key.serialize_pem()).unwrap();
        axum::serve(secure, Router::new().fallback(answer)).await.unwrap();
    });
    tokens
}

/// Makes a new certificate the principal's only one, and gives a line of its key.
fn renew_certificate(cloud: &Cloud) -> String {
    let key = KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap();
    let pem = CertificateParams::default().self_signed(&key).unwrap().pem() + &key.serialize_pem();
    cloud.sandbox.withdraw_certificates(CLIENT_ID);
    cloud.sandbox.provide_certificate(CLIENT_ID, &pem);
    std::fs::write(cloud.folder.join("client.pem"), pem).unwrap();
    key.serialize_pem().lines().nth(10).unwrap().to_owned()
}

#[test]
fn on_a_stamp_nodes_describe_themselves_and_only_the_member_holds_the_certificate() {
    let cloud = Cloud::start("stamp", 4, |_| {});
    let (arm_host, region) = (format!("management.{STAMP_DOMAIN}"), "local".to_owned());
    cloud.sandbox.provide_stamp(Stamp { arm_host, region, adfs: true });
    let [tenant_id, client_id, client_secret] = ["adfs", CLIENT_ID, "unused"].map(str::to_owned);
    cloud.sandbox.provide(Existing::Principal { tenant_id, client_id, client_secret });
    let (tokens, key) = (serve(&cloud), renew_certificate(&cloud));
    let user = User::new(
        &cloud,
        &format!(
            "controlPlane: {{count: 1}}\npools: [{{name: general, count: 1}}]\n\
             identity: {{tenantId: adfs, clientId: {CLIENT_ID}, clientCertificate: {{fromFile: client.pem}}}}"
        ),
    );
    user.reach("ready", "up cluster.yaml");
    let signed_in = |times| {
        let has = || (tokens.load(Ordering::Relaxed) >= times).then_some(());
        cloud.wait_for("the cloud controller to sign in", has);
    };
    signed_in(1);

    let (member, worker) =
        (cloud.nodes("control-plane").remove(0), cloud.nodes("general").remove(0));
    for name in [&member, &worker] {
        let node: Value =
            serde_json::from_str(&user.ask(&format!("get node {name} --output json"))).unwrap();
        let machine = cloud.guest(name, |it| it.machine.clone());
        let id = machine.metadata["compute"]["resourceId"].as_str().unwrap();
        assert_eq!(node["spec"]["providerID"], format!("azure://{id}"));
        assert_eq!(node["status"]["addresses"][0]["address"], machine.address.to_string());
        assert_eq!(
            node["metadata"]["labels"]["node.kubernetes.io/instance-type"],
            "Standard_DS3_v2"
        );
    }
    let ready = "--namespace kube-system --output jsonpath={.status.numberReady}";
    assert_eq!(user.ask(&format!("get daemonset csi-azuredisk-node {ready}")), "2");
    let holders = format!("grep -rlF -e '{key}' -e aadClient /etc /var/log /var/lib/cloud || true");
    assert_eq!(cloud.run(&worker, &holders), "");
    assert!(cloud.run(&member, &holders).contains("/etc/kubernetes/azure-client.pem"));

    let before = tokens.load(Ordering::Relaxed);
    renew_certificate(&cloud);
    user.reach("ready", "apply cluster.yaml");
    signed_in(before + 1);
    assert_eq!(cloud.nodes("general"), [worker]);

    user.reach("ready", &format!("backup {CLUSTER}"));
}

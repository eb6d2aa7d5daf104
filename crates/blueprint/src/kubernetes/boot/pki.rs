//! The cluster's keys and tokens, made once. kubeadm adopts the authorities and issues the rest.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use time::OffsetDateTime;
use touchpaper_cluster::kubernetes::{Encryption, Kubernetes, secret};
use touchpaper_cluster::{Failure, Secrets};
use x509_parser::pem::parse_x509_pem;

use super::{missing, required};
use crate::access::CA_CERTIFICATE;
use crate::authority::{Authority, Client, LIFETIME, Random, bytes, new_key};

/// The start of the names of the files that belong in `/etc/kubernetes/pki`.
pub(super) const FOLDER: &str = "pki/";
pub(super) const TOKEN: &str = "bootstrap-token";
pub(super) const ENCRYPTION_KEY: &str = "secretbox-key";
const ADMIN_CERTIFICATE: &str = "admin.crt";
const ADMIN_KEY: &str = "admin.key";

/// Everything random that the boot files hold. Pools that join another's cluster need none of it.
pub fn secrets(
    config: &Kubernetes,
    submitted: &Secrets,
    now: OffsetDateTime,
    random: Random<'_>,
) -> Result<Secrets, Failure> {
    let mut made = Secrets::default();
    if config.control_plane.is_none() {
        return Ok(made);
    }

    let cluster = if config.supplied_ca {
        let certificate = required(submitted, secret::CA_CERTIFICATE)?;
        Authority::read(certificate, required(submitted, secret::CA_KEY)?, now)?
    } else {
        Authority::new("kubernetes", now, random)?
    };
    // kubeadm binds this group to cluster-admin. Only the app has this certificate.
    let admin =
        Client { name: "touchpaper-admin", group: "kubeadm:cluster-admins", until: now + LIFETIME };
    let (certificate, key) = cluster.issue(admin, now, random)?;
    made.insert(ADMIN_CERTIFICATE, certificate);
    made.insert(ADMIN_KEY, key);

    let front_proxy = Authority::new("front-proxy-ca", now, random)?;
    let etcd = Authority::new("etcd-ca", now, random)?;
    for (name, authority) in [("ca", cluster), ("front-proxy-ca", front_proxy), ("etcd/ca", etcd)] {
        made.insert(format!("{FOLDER}{name}.crt"), authority.certificate_pem);
        made.insert(format!("{FOLDER}{name}.key"), authority.key_pem);
    }

    let service_accounts = new_key(random)?;
    made.insert(format!("{FOLDER}sa.key"), service_accounts.serialize_pem());
    made.insert(format!("{FOLDER}sa.pub"), service_accounts.public_key_pem());
    made.insert(TOKEN, format!("{}.{}", word::<6>(random), word::<16>(random)));
    if config.encryption == Encryption::Key {
        made.insert(ENCRYPTION_KEY, BASE64_STANDARD.encode(bytes::<32>(random)));
    }
    Ok(made)
}

/// The admin's kubeconfig, for the API at the URL `server`.
pub fn kubeconfig(secrets: &Secrets, cluster: &str, server: &str) -> Result<String, Failure> {
    let data = |name| required(secrets, name).map(|pem| BASE64_STANDARD.encode(pem));
    let user = format!("{cluster}-admin");
    let document = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{
            "name": cluster,
            "cluster": { "server": server, "certificate-authority-data": data(CA_CERTIFICATE)? },
        }],
        "users": [{
            "name": user,
            "user": {
                "client-certificate-data": data(ADMIN_CERTIFICATE)?,
                "client-key-data": data(ADMIN_KEY)?,
            },
        }],
        "contexts": [{ "name": cluster, "context": { "cluster": cluster, "user": user } }],
        "current-context": cluster,
    });
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(&document, options).map_err(|_| missing("kubeconfig"))
}

/// How a joining machine recognises the cluster: the hash of its CA's public key.
pub(super) fn ca_hash(secrets: &Secrets) -> Result<String, Failure> {
    let hash = |text: &str| {
        let (_, pem) = parse_x509_pem(text.as_bytes()).ok()?;
        Some(digest(&SHA256, pem.parse_x509().ok()?.public_key().raw))
    };
    let hash = hash(required(secrets, CA_CERTIFICATE)?).ok_or_else(|| missing(CA_CERTIFICATE))?;
    Ok(format!("sha256:{}", hex::encode(hash)))
}

/// 32 of the 36 characters that a token may have, so that each is as likely as the next.
fn word<const N: usize>(random: Random<'_>) -> String {
    const ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";
    bytes::<N>(random).iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

//! What a cluster signs in with, encrypts with and trusts. Most of it is secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::KeyPair;
use x509_parser::pem::parse_x509_pem;

use super::access::one_line;
use super::{Encryption, Identity, Join, Registry, secret};
use crate::input::Field;
use crate::machines::{Found, ServicePrincipal, read_service_principal};
use crate::values::resource_id::IDENTITY;
use crate::values::{client_certificate, names, pem};
use crate::{Ability, Failure, Secrets};

pub fn identity(field: &Field, found: &mut Found) -> Identity {
    let kind = field.get("type").choice(&["userAssigned", "systemAssigned", "servicePrincipal"]);
    let id = field.get("id");
    let [password, certificate] =
        ["clientSecret", "clientCertificate"].map(|key| field.get(key).secret());
    let principal_keys =
        [field.get("tenantId"), field.get("clientId"), password.clone(), certificate.clone()];
    let has_principal =
        principal_keys.iter().any(Field::is_set) || !field.cloud().has(Ability::ManagedIdentities);
    let kind = kind.unwrap_or(if has_principal { "servicePrincipal" } else { "userAssigned" });
    if kind == "servicePrincipal" {
        field.get("clientId").required("Give its `appId`.");
    }
    let others = [("userAssigned", &id)].into_iter();
    for (own, key) in others.chain(principal_keys.iter().map(|key| ("servicePrincipal", key))) {
        if key.is_set() && own != kind {
            key.problem(format!("is only for `type: {own}`"), "Set that, or remove this.");
        }
    }
    let principal = match kind {
        "systemAssigned" => return Identity::SystemAssigned,
        "userAssigned" => None,
        _ if certificate.is_set() => {
            if password.is_set() {
                password.problem("is set beside `clientCertificate`", "Remove one of them.");
            }
            let pem = certificate.spelt(client_certificate::to_pem);
            found.secrets.insert(secret::CLIENT_SECRET, pem.unwrap_or_default());
            let tenant_id = field.get("tenantId").spelt(names::tenant);
            let client_id = field.get("clientId").spelt(names::guid);
            client_id.map(|client_id| ServicePrincipal {
                tenant_id,
                client_id,
                has_certificate: true,
            })
        }
        _ => read_service_principal(field, secret::CLIENT_SECRET, &mut found.secrets),
    };
    let assigned = || Identity::UserAssigned { id: found.id(&id, IDENTITY) };
    principal.map_or_else(assigned, Identity::ServicePrincipal)
}

pub fn encryption(
    field: &Field,
    identity: &Identity,
    joins: bool,
    secrets: &mut Secrets,
) -> Encryption {
    let [kind_field, key, vault] = ["type", "key", "vaultSku"].map(|key| field.get(key));
    let key = key.secret();
    let has_none =
        field.installed().kubernetes().is_some_and(|it| it.encryption == Encryption::None);
    let implied = if !key.is_set() && (joins || has_none) { "none" } else { "key" };
    let kind = kind_field.choice(&["none", "key", "kms"]).unwrap_or(implied);
    for (own, field) in [("key", &key), ("kms", &vault)] {
        if field.is_set() && own != kind {
            field.problem(format!("is only for `type: {own}`"), "Set that, or remove this.");
        }
    }
    if let Some(key) = key.spelt(encryption_key) {
        secrets.insert(secret::ENCRYPTION_KEY, key);
    }
    if kind == "kms" && !matches!(identity, Identity::UserAssigned { .. }) {
        let message = "needs an identity that can use the vault before the first machine starts";
        kind_field.problem(message, "Set `identity.type` to `userAssigned`.");
    }
    match kind {
        "key" => Encryption::Key,
        "kms" => {
            Encryption::Kms { premium: vault.choice(&["standard", "premium"]) == Some("premium") }
        }
        _ => Encryption::None,
    }
}

fn encryption_key(text: &str) -> Result<String, Failure> {
    if !BASE64_STANDARD.decode(text).is_ok_and(|key| [16, 24, 32].contains(&key.len())) {
        let advice = "Run `openssl rand -base64 32`, or leave it out to have one made.";
        return Err(Failure::invalid_value("is not base64 of 16, 24 or 32 bytes", advice));
    }
    Ok(text.to_owned())
}

pub fn registry(field: &Field, secrets: &mut Secrets) -> Option<Registry> {
    if !field.has_content() {
        return None;
    }
    let server = field.get("server").required("Give its host, such as `team.azurecr.io`.");
    let (mut username, mut password) = (field.get("username"), field.get("password").secret());
    if username.is_set() || password.is_set() {
        let advice = "A login needs both `username` and `password`.";
        (username, password) = (username.required(advice), password.required(advice));
    }
    if let Some(password) = password.text() {
        secrets.insert(secret::REGISTRY_PASSWORD, password);
    }
    let username = username.spelt(one_line);
    let image_repository = field.get("imageRepository").spelt(repository);
    Some(Registry { server: server.spelt(host_and_port)?, username, image_repository })
}

fn host_and_port(text: &str) -> Result<String, Failure> {
    let text = text.to_ascii_lowercase();
    let text = text.trim_start_matches("https://").trim_end_matches('/');
    let (host, port) = text.split_once(':').unwrap_or((text, "443"));
    if !names::is_domain(host) || !port.parse().is_ok_and(|port: u16| port > 0) {
        return Err(Failure::invalid_value(
            "is not a host",
            "Write `host` or `host:port`, with no path.",
        ));
    }
    Ok(text.to_owned())
}

fn repository(text: &str) -> Result<String, Failure> {
    let mut steps = text.trim_end_matches('/').split('/');
    let is_step = |step: &str| names::resource(step).is_ok() && !step.is_empty();
    let has_host = steps.next().is_some_and(|host| host_and_port(host).is_ok());
    if !has_host || !steps.all(is_step) {
        let advice = "Write one such as `team.azurecr.io/kubernetes`, without a tag.";
        return Err(Failure::invalid_value("is not an image repository", advice));
    }
    Ok(text.trim_end_matches('/').to_ascii_lowercase())
}

/// Whether the file brings the cluster's CA.
pub fn supplied_ca(field: &Field, secrets: &mut Secrets) -> bool {
    let (certificate_field, key_field) =
        (field.get("caCertificate").secret(), field.get("caKey").secret());
    if !certificate_field.is_set() && !key_field.is_set() {
        return false;
    }
    let advice = "A CA needs both its certificate and its key, in PEM.";
    let certificate = certificate_field.clone().required(advice).spelt(pem::certificates);
    let key = key_field.clone().required(advice).spelt(|text| Ok(pem::tidy(text)));
    let (Some(certificate), Some(key)) = (certificate, key) else { return true };
    match (ca_public_key(&certificate), KeyPair::from_pem(&key)) {
        (None, _) => certificate_field
            .problem("is not a CA's certificate", "Give one with `basicConstraints: CA:TRUE`."),
        (_, Err(_)) => key_field
            .problem("is not an RSA or ECDSA key in PEM", "Give it whole, without a passphrase."),
        (Some(public), Ok(pair)) if pair.public_key_raw() != public => {
            key_field.problem("is not the key of that certificate", "Give the matching pair.");
        }
        _ => {}
    }
    secrets.insert(secret::CA_CERTIFICATE, certificate);
    secrets.insert(secret::CA_KEY, key);
    true
}

fn ca_public_key(text: &str) -> Option<Vec<u8>> {
    let (_, block) = parse_x509_pem(text.as_bytes()).ok()?;
    let certificate = block.parse_x509().ok()?;
    certificate.is_ca().then(|| certificate.public_key().subject_public_key.data.to_vec())
}

pub fn join(field: &Field, secrets: &mut Secrets) -> Option<Join> {
    if !field.has_content() {
        return None;
    }
    let advice = "`kubeadm token create --print-join-command` prints it.";
    let endpoint = field.get("endpoint").required(advice).spelt(|text| {
        let host = host_and_port(text)?;
        Ok(if host.contains(':') { host } else { format!("{host}:6443") })
    });
    let ca_hashes = field.get("caCertHashes").required(advice).words(|text| {
        let hash = text.to_ascii_lowercase();
        let digits = hash.strip_prefix("sha256:").unwrap_or(&hash);
        if digits.len() != 64 || !digits.bytes().all(|b| b.is_ascii_hexdigit()) {
            return Err(Failure::invalid_value(
                "is not `sha256:` and 64 hexadecimal digits",
                advice,
            ));
        }
        Ok(format!("sha256:{digits}"))
    });
    let token = field.get("token").secret().required(advice).spelt(|text| {
        let is_token = text.split('.').map(str::len).eq([6, 16])
            && text.bytes().all(|b| b == b'.' || b.is_ascii_lowercase() || b.is_ascii_digit());
        let refusal = || Failure::invalid_value("is not a bootstrap token", advice);
        is_token.then(|| text.to_owned()).ok_or_else(refusal)
    });
    if let Some(kubeconfig) = field.get("kubeconfig").secret().text() {
        secrets.insert(secret::JOIN_KUBECONFIG, kubeconfig);
    }
    secrets.insert(secret::JOIN_TOKEN, token.unwrap_or_default());
    Some(Join { endpoint: endpoint?, ca_hashes })
}

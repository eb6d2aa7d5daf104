//! Who may log in to a machine, and what a cluster signs in to Azure with.

use super::{ServicePrincipal, Ssh};
use crate::input::Field;
use crate::values::{names, network, ssh};
use crate::{Failure, Secrets};

pub const DEFAULT_USER: &str = "azureuser";
/// From the compute API's description of `adminUsername`.
const FORBIDDEN_USERS: &str = "a actuser adm admin admin1 admin2 administrator aspnet backup \
    console david guest john owner root server sql support support_388945a0 sys test test1 test2 \
    test3 user user1 user2 user3 user4 user5";

pub fn read_ssh(field: &Field) -> Ssh {
    Ssh {
        user: read_user(&field.get("user"), 32),
        keys: read_keys(&field.get("keys")),
        allowed_addresses: field.get("allowedAddresses").words(network::source),
    }
}

pub fn read_user(field: &Field, longest: usize) -> String {
    field.spelt(|text| user(text, longest)).unwrap_or_else(|| DEFAULT_USER.to_owned())
}

fn user(text: &str, longest: usize) -> Result<String, Failure> {
    let is_legal = text.len() <= longest
        && text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if !is_legal {
        let advice = format!("Use up to {longest} letters, digits and `_-`, with a letter first.");
        return Err(Failure::invalid_value("is not a user name", advice));
    }
    if FORBIDDEN_USERS.split(' ').any(|name| name.eq_ignore_ascii_case(text)) {
        let advice = format!("Choose another, such as `{DEFAULT_USER}`.");
        return Err(Failure::invalid_value("is a user name that Azure forbids", advice));
    }
    Ok(text.to_owned())
}

/// Keys that Azure itself puts on a machine.
pub fn read_keys(field: &Field) -> Vec<String> {
    let mut lines = Vec::new();
    if !field.is_set() {
        return lines;
    }
    for (key, number) in ssh::read(field).into_iter().zip(1..) {
        if !key.suits_azure {
            let message = format!("key {number} is not a plain Ed25519 key, or RSA of 2048 bits");
            field.problem(message, "Azure takes no other. Run `ssh-keygen -t ed25519`.");
        }
        if !lines.contains(&key.line) {
            lines.push(key.line);
        }
    }
    lines
}

/// Puts the client secret in `secrets`, under `secret_name`.
pub fn read_service_principal(
    field: &Field,
    secret_name: &str,
    secrets: &mut Secrets,
) -> Option<ServicePrincipal> {
    let tenant_id = field.get("tenantId").spelt(names::tenant);
    let secret = field.get("clientSecret").secret();
    let texts = [field.get("clientId").text(), secret.text()];
    if tenant_id.is_none() && texts == [None; 2] && !secret.is_reference() {
        return None;
    }
    let client_id = field.get("clientId").required("Give its `appId`.").spelt(names::guid);
    let client_secret = secret.required("Give its `password`.").text();
    secrets.insert(secret_name, client_secret.unwrap_or_default());
    Some(ServicePrincipal { tenant_id, client_id: client_id?, has_certificate: false })
}

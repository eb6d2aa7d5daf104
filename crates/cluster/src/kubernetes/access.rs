//! The ways into a cluster: its API, sign-in, the jumpbox and the Windows administrator.

use std::net::{IpAddr, Ipv4Addr};

use url::Url;

use super::{Api, DnsZone, Jumpbox, Oidc, Windows, secret};
use crate::input::Field;
use crate::machines::{Defaults, Found, Network, Ssh, Vnet, read_keys, read_machine, read_user};
use crate::values::names;
use crate::{Failure, Secrets};

/// From the compute API's description of `adminPassword`.
const FORBIDDEN_PASSWORDS: &str = "abc@123 P@$$w0rd P@ssw0rd P@ssword123 Pa$$word pass@word1 \
    Password! Password1 Password22 iloveyou!";

pub fn api(field: &Field, network: &Network) -> Api {
    let private = field.get("private").is_on();
    let (label, zone) = (field.get("dnsLabel"), field.get("dnsZone"));
    for public in [&label, &zone].into_iter().filter(|field| private && field.has_content()) {
        public.problem("is only for a public API", "Remove it. `extraNames` takes your own names.");
    }
    Api {
        private,
        dns_label: label.spelt(dns_label),
        private_address: field.get("privateAddress").parse(|text| private_address(text, network)),
        extra_names: field.get("extraNames").words(host),
        dns_zone: dns_zone(&zone),
    }
}

pub fn dns_label(text: &str) -> Result<String, Failure> {
    let label = text.to_ascii_lowercase();
    let is_legal = label.len() >= 3
        && label.starts_with(|c: char| c.is_ascii_lowercase())
        && !label.contains('.')
        && names::is_domain(&label);
    if !is_legal {
        let advice =
            "Use 3 to 63 letters, digits and dashes, with a letter first and no dash last.";
        return Err(Failure::invalid_value("is not a DNS label that Azure allows", advice));
    }
    names::check_not_reserved(&label).map(|()| label)
}

fn dns_zone(field: &Field) -> Option<DnsZone> {
    if !field.has_content() {
        return None;
    }
    let name = field.get("name").required("Name the zone.").spelt(names::domain);
    let group = field.get("resourceGroup").required("Name the zone's resource group.");
    let resource_group = group.spelt(names::resource_group);
    let subscription = field.get("subscription").spelt(names::guid);
    Some(DnsZone { name: name?, resource_group: resource_group?, subscription })
}

fn private_address(text: &str, network: &Network) -> Result<Ipv4Addr, Failure> {
    let address: Ipv4Addr = text.parse().map_err(|_| {
        Failure::invalid_value("is not an IPv4 address", "Write one such as `10.0.0.10`.")
    })?;
    let Vnet::New { control_plane, .. } = network.vnet else { return Ok(address) };
    let subnet = control_plane.v4;
    let usable = u32::from(subnet.network()).saturating_add(4)..u32::from(subnet.broadcast());
    if !usable.contains(&address.into()) {
        let advice = "Azure keeps a subnet's first four addresses, and its last.";
        return Err(Failure::invalid_value(format!("is not a usable address of {subnet}"), advice));
    }
    Ok(address)
}

fn host(text: &str) -> Result<String, Failure> {
    match (text.parse::<IpAddr>(), text.strip_prefix("*.")) {
        (Ok(address), _) => Ok(address.to_string()),
        (_, Some(domain)) => names::domain(domain).map(|domain| format!("*.{domain}")),
        _ => names::domain(text),
    }
}

pub fn oidc(field: &Field) -> Option<Oidc> {
    if !field.has_content() {
        return None;
    }
    let issuer = field.get("issuerURL").required("Give the provider's issuer.").spelt(issuer_url);
    let client_id = field.get("clientId").required("Give the tokens' audience.").spelt(one_line);
    let username_claim = field.get("usernameClaim").spelt(one_line);
    let admin_groups = field.get("adminGroups").words(one_line);
    let groups_claim = field.get("groupsClaim").spelt(one_line);
    let groups_claim = groups_claim.or((!admin_groups.is_empty()).then(|| "groups".to_owned()));
    Some(Oidc {
        issuer_url: issuer?,
        client_id: client_id?,
        username_claim,
        groups_claim,
        admin_groups,
    })
}

/// Left as written, since it must equal the tokens' `iss`.
fn issuer_url(text: &str) -> Result<String, Failure> {
    let is_plain = text.starts_with("https://") && !text.contains(['?', '#', '@', ' ']);
    if !is_plain || Url::parse(text).is_err() {
        let advice = "Write one such as `https://login.microsoftonline.com/TENANT/v2.0`.";
        return Err(Failure::invalid_value("is not an https URL without a query", advice));
    }
    one_line(text)
}

pub fn one_line(text: &str) -> Result<String, Failure> {
    if text.len() > 512 || text.contains(char::is_control) {
        return Err(Failure::invalid_value("must be one line of up to 512 bytes", "Shorten it."));
    }
    Ok(text.to_owned())
}

/// `jumpbox: true`, or a mapping.
pub fn jumpbox(field: &Field, ssh: &Ssh, found: &mut Found) -> Option<Jumpbox> {
    let described = match field.is_mapping() {
        true => field.clone(),
        false => field.is_on().then(|| field.absent(""))?,
    };
    let installed = field.installed().kubernetes().and_then(|cluster| cluster.jumpbox.as_ref());
    let (size, installed) = ("Standard_D2s_v5", installed.map(|jumpbox| &jumpbox.machine));
    let defaults = Defaults {
        size,
        older_size: "Standard_DS2_v2",
        installed,
        secret_prefix: "jump-box",
        windows: false,
    };
    let machine = read_machine(&described, &defaults, found);
    let (user, keys_field) = (described.get("user"), described.get("keys"));
    let own_keys = keys_field.has_content();
    let keys = if own_keys { read_keys(&keys_field) } else { ssh.keys.clone() };
    if !own_keys && keys.is_empty() {
        keys_field.problem("is required", "Give a public key here, or under `ssh.keys`.");
    }
    if machine.zones.len() > 1 {
        described.get("zones").problem("lists several zones for one machine", "Keep one.");
    }
    if ssh.allowed_addresses.is_empty() {
        let advice = "Name who may connect: `--set ssh.allowedAddresses=203.0.113.7`.";
        field.warn("cannot be reached from the internet", advice);
    }
    let user = if user.is_set() { read_user(&user, 32) } else { ssh.user.clone() };
    Some(Jumpbox { machine, user, keys })
}

pub fn windows(field: &Field, has_pools: bool, secrets: &mut Secrets) -> Option<Windows> {
    let password = field.get("password").secret();
    let windows = Windows {
        user: read_user(&field.get("user"), 20),
        automatic_updates: field.get("automaticUpdates").is_on(),
        hybrid_benefit: field.get("hybridBenefit").is_on(),
    };
    if !has_pools {
        if field.has_content() {
            field.warn("has no effect without a Windows pool", "Add one with `os: windows`.");
        }
        return None;
    }
    let password = password.required(
        "Windows pools need an administrator's password. Export one, and pass \
        `--set windows.password.fromEnv=VARIABLE`.",
    );
    secrets.insert(secret::WINDOWS_PASSWORD, password.spelt(windows_password).unwrap_or_default());
    Some(windows)
}

fn windows_password(text: &str) -> Result<String, Failure> {
    let classes: [fn(char) -> bool; 4] =
        [char::is_lowercase, char::is_uppercase, char::is_numeric, |c| !c.is_alphanumeric()];
    let is_strong = (8..=123).contains(&text.chars().count())
        && classes.into_iter().filter(|class| text.contains(class)).count() >= 3
        && !text.contains(char::is_control)
        && !FORBIDDEN_PASSWORDS.split(' ').any(|common| common == text);
    if !is_strong {
        let advice = "Use an uncommon one of 8 to 123 characters, with three of: \
            lowercase, uppercase, digits and symbols.";
        return Err(Failure::invalid_value("is not a password that Azure allows", advice));
    }
    Ok(text.to_owned())
}

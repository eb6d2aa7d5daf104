//! Key Vault's data plane, as far as reading a secret.

use serde_json::{Value, json};

use crate::arm::{Fault, Resource, id, role_id};
use crate::signin::{Audience, BadToken, Caller};
use crate::wire::{self, Json, Request, Response, Unreachable, WithHeader};
use crate::world::{CLOUDS, World};
use crate::{Existing, Sandbox, Stamp};

const VAULTS: &str = "Microsoft.KeyVault/vaults";
const GET_SECRET: &str = "Microsoft.KeyVault/vaults/secrets/getSecret/action";
const VERSIONS: [&str; 3] = ["7.4", "7.5", "7.6"];
const STAMP_VERSIONS: [&str; 3] = ["2016-10-01", "7.0", "7.1"];

impl Sandbox {
    /// Adds a version of a secret, making the vault if need be, and gives that version's URL.
    pub fn put_secret(&self, vault: &str, name: &str, value: &str) -> Result<String, Fault> {
        self.change(|world| {
            let subscription = &world.directory.account.subscription_id;
            let id = format!(
                "/subscriptions/{subscription}/resourceGroups/vaults/providers/{VAULTS}/{vault}"
            );
            let on_stamp = |it: &&Resource| world.cloud.stamp_holding(&it.id).is_some();
            let id = world.cloud.named(VAULTS, vault).find(on_stamp).map_or(id, |it| it.id.clone());
            world.provide(Existing::Resource { id: id.clone(), region: "eastus".into() })?;
            let version = hex::encode(world.random.bytes::<16>());
            world.cloud.edit(&id, |vault| {
                let versions = &mut vault.notes["secrets"][id::key(name)];
                let added = json!({"version": version, "value": value});
                *versions = versions.items("").iter().cloned().chain([added]).collect();
            });
            let address = world.cloud.require(&id)?.body.text("/properties/vaultUri");
            Ok(format!("{address}secrets/{name}/{version}"))
        })
    }

    /// Makes the app a Key Vault Secrets User, or on a stamp gives it an access policy. As Owner
    /// alone, it reads no secret.
    pub fn let_the_app_read_secrets(&self, vault: &str) {
        self.change(|world| {
            let scope = world.cloud.named(VAULTS, vault).next()?.id.clone();
            let app = world.directory.account.app.object_id.clone();
            if let Some(stamp) = world.cloud.stamp_holding(&scope) {
                let policy = json!({
                    "tenantId": world.directory.account.tenant_id,
                    "objectId": stamp.object_id(&app),
                    "permissions": {"secrets": ["get"]},
                });
                world.cloud.edit(&scope, |vault| {
                    let policies = &mut vault.body["properties"]["accessPolicies"];
                    let others = policies.items("").iter().filter(|it| **it != policy).cloned();
                    *policies = others.chain([policy.clone()]).collect();
                });
                return Some(());
            }
            world.grant(&app, role_id("Key Vault Secrets User")?, &scope, None);
            Some(())
        });
    }

    /// Looks into a vault, with no need of a role.
    pub fn secret(&self, vault: &str, name: &str, version: Option<&str>) -> Option<String> {
        self.read(|world| {
            let vault = world.cloud.named(VAULTS, vault).next()?;
            Some(find(vault, name, version)?.text("/value").to_owned())
        })
    }
}

pub fn serves(host: &str) -> bool {
    host.split_once('.').is_some_and(|(_, suffix)| CLOUDS.iter().any(|cloud| cloud.vault == suffix))
}

pub fn handle(world: &World, host: &str, request: &Request) -> Result<Response, Unreachable> {
    let (name, suffix) = host.split_once('.').unwrap_or_default();
    let address = format!("https://{host}/");
    let vault = world
        .cloud
        .named(VAULTS, name)
        .find(|vault| vault.body.text("/properties/vaultUri") == address)
        .ok_or_else(|| Unreachable(format!("{host} does not resolve")))?;
    let caller = world.caller(request, Audience::Vault);
    if let Some(stamp) = world.cloud.stamps.of_host(host)
        && let Err(bad) = caller
    {
        return Ok(stamp_challenge(world, stamp, bad));
    }
    let message = match caller {
        Ok(caller) => return Ok(get_secret(world, vault, &caller, request)),
        Err(BadToken::Missing) => "AKV10000: Request is missing a Bearer or PoP token.".into(),
        Err(BadToken::WrongAudience) => {
            format!("AKV10022: Invalid audience. Expected https://{suffix}.")
        }
        Err(BadToken::Invalid | BadToken::Expired) => "Error validating token.".into(),
    };
    let challenge = format!(r#"Bearer resource="https://{suffix}""#);
    Ok(refusal(401, "Unauthorized", &message).with("www-authenticate", challenge))
}

/// The only place from which a client can learn the audience of a stamp's vaults.
fn stamp_challenge(world: &World, stamp: &Stamp, bad: BadToken) -> Response {
    let message = match bad {
        BadToken::Missing => "Request is missing a Bearer or PoP token.",
        _ => "Error validating token.",
    };
    let challenge = format!(
        r#"Bearer authorization="https://{}/{}{}", resource="{}""#,
        stamp.login_host(),
        if stamp.adfs { "adfs/" } else { "" },
        world.directory.account.tenant_id,
        stamp.audience(Audience::Vault).unwrap_or_default()
    );
    refusal(401, "Unauthorized", message).with("www-authenticate", challenge)
}

fn policy_lets_read(vault: &Resource, object_id: &str) -> bool {
    let allows = |right: &Value| ["get", "all"].contains(&id::key(right.text("")).as_str());
    vault.body.items("/properties/accessPolicies").iter().any(|policy| {
        policy.text("/objectId").eq_ignore_ascii_case(object_id)
            && policy.items("/permissions/secrets").iter().any(allows)
    })
}

fn get_secret(world: &World, vault: &Resource, caller: &Caller, request: &Request) -> Response {
    let asked = wire::query(request, "api-version").unwrap_or_default();
    if caller.stamp.is_some() && !STAMP_VERSIONS.contains(&asked.as_str()) {
        let message = format!(
            "The specified version ({asked}) is not recognized. Consider using the latest supported version (7.1)."
        );
        return refusal(400, "BadParameter", &message);
    }
    if caller.stamp.is_none() && !VERSIONS.contains(&asked.as_str()) {
        return refusal(400, "BadParameter", "The specified version is not recognized.");
    }
    let path = wire::path(request);
    let steps: Vec<_> = path.trim_matches('/').split('/').collect();
    let (name, version) = match (request.method().as_str(), steps.as_slice()) {
        ("GET", ["secrets", name]) => (*name, None),
        ("GET", ["secrets", name, version]) => (*name, Some(*version)),
        _ => return refusal(400, "BadParameter", "The sandbox's vaults only give out secrets."),
    };
    let scope = format!("{}/secrets/{name}", vault.id);
    if let Some(stamp) = &caller.stamp {
        if !policy_lets_read(vault, &stamp.object_id(&caller.object_id)) {
            return refusal(
                403,
                "Forbidden",
                "Access denied. Caller was not found on any access policy.",
            );
        }
    } else if !world.may_data(&caller.object_id, GET_SECRET, &scope) {
        let message = format!(
            "Caller is not authorized to perform action on resource.\r\nAction: '{GET_SECRET}'\r\nResource: '{scope}'"
        );
        let inner = json!({"code": "ForbiddenByRbac"});
        let error = json!({"code": "Forbidden", "message": message, "innererror": inner});
        return wire::json(403, &json!({"error": error}));
    }
    let Some(found) = find(vault, name, version) else {
        let message = format!("A secret with (name/id) {name} was not found in this key vault.");
        return refusal(404, "SecretNotFound", &message);
    };
    let id = format!("{}/secrets/{name}/{}", wire::origin(request), found.text("/version"));
    wire::json(200, &json!({"value": found["value"], "id": id, "attributes": {"enabled": true}}))
}

fn find<'a>(vault: &'a Resource, name: &str, version: Option<&str>) -> Option<&'a Value> {
    let versions = vault.notes["secrets"][id::key(name)].items("");
    versions.iter().rfind(|it| version.is_none_or(|version| it.text("/version") == version))
}

fn refusal(status: u16, code: &str, message: &str) -> Response {
    wire::json(status, &json!({"error": {"code": code, "message": message}}))
}

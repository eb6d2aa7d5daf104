//! `/metadata/endpoints`, from which a client learns a stamp's other names without a token.

use serde_json::json;

use super::{ADFS_TENANT, Stamp};
use crate::arm::Fault;
use crate::signin::Audience;
use crate::wire::{self, Request, Response};

pub fn answer(stamp: &Stamp, request: &Request) -> Response {
    if request.method() != http::Method::GET {
        return wire::empty(405);
    }
    let (suffix, guid) = (stamp.suffix(), stamp.deployment_id());
    let (path, graph) = match stamp.adfs {
        true => (ADFS_TENANT, format!("https://graph.{suffix}/")),
        false => ("", "https://graph.windows.net/".to_owned()),
    };
    let authentication = json!({
        "loginEndpoint": format!("https://{}/{path}", stamp.login_host()),
        "audiences": [stamp.audience(Audience::Arm)],
    });
    let portal = format!("https://portal.{suffix}/");
    let gallery = format!("https://providers.{}.selfhost.local:30016/", stamp.region);
    let body = match wire::query(request, "api-version").unwrap_or_default().as_str() {
        "1.0" | "2015-01-01" => json!({
            "galleryEndpoint": gallery,
            "graphEndpoint": graph,
            "portalEndpoint": portal,
            "authentication": authentication,
        }),
        "2019-05-01" => json!([{
            "portal": portal,
            "authentication": authentication,
            "graphAudience": graph,
            "graph": graph,
            "name": format!("AzureStack-User-{guid}"),
            "suffixes": {"keyVaultDns": stamp.vault_suffix(), "storage": suffix},
            "gallery": gallery,
        }]),
        other => {
            let message = format!(
                "The api-version '{other}' is invalid. The supported versions are '2019-05-01,2015-01-01,1.0'."
            );
            return Fault::bad("InvalidApiVersionParameter", message).response();
        }
    };
    wire::json(200, &body)
}

use aws_lc_rs::hmac;
use base64::prelude::*;
use serde_json::{Value, json};
use time::format_description::well_known::Rfc2822;

use super::{Answer, Tenant, account, here};
use crate::wire::{self, Json};

const ACCOUNT: &str = "Storage/storageAccounts/store";
const STORE: &str = "https://store.blob.stack.example.com";
const BLOCK: (&str, &str) = ("x-ms-blob-type", "BlockBlob");

impl Tenant {
    fn sign(&self, text: &str) -> String {
        let keys = self.call("POST", &self.id(&format!("{ACCOUNT}/listKeys")), Value::Null).ok();
        let key = BASE64_STANDARD.decode(keys.text("/keys/0/value")).unwrap();
        BASE64_STANDARD
            .encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()))
    }

    /// A service SAS of two hours for a blob of the account `store`.
    pub(super) fn signed_url(&self, blob: &str, version: &str, permissions: &str) -> String {
        let expiry = wire::timestamp(self.now() + time::Duration::hours(2));
        let resource = if version >= "2018-11-09" { "\nb\n" } else { "" };
        let text = format!(
            "{permissions}\n\n{expiry}\n/blob/store/{blob}\n\n\nhttps\n{version}{resource}\n\n\n\n\n"
        );
        let signature = self.sign(&text).replace('+', "%2B");
        format!(
            "{STORE}/{blob}?sp={permissions}&se={expiry}&spr=https&sv={version}&sr=b&sig={signature}"
        )
    }

    fn create_container(&self, version: &str) -> Answer {
        let date = self.now().format(&Rfc2822).unwrap();
        let headers = format!("x-ms-date:{date}\nx-ms-version:{version}");
        let text = format!("PUT{}{headers}\n/store/box\nrestype:container", "\n".repeat(12));
        let proof = format!("SharedKey store:{}", self.sign(&text));
        let headers = [("authorization", &*proof), ("x-ms-date", &date), ("x-ms-version", version)];
        self.send("PUT", &format!("{STORE}/box?restype=container"), &headers, String::new())
    }

    /// Makes the account `store` with this blob in it, and gives a URL that reads it.
    pub(super) fn publish(&self, text: &str) -> String {
        self.make(ACCOUNT, account());
        self.create_container("2019-07-07").ok();
        self.send("PUT", &self.signed_url("box/file", "2019-07-07", "c"), &[BLOCK], text.into())
            .ok();
        self.signed_url("box/file", "2019-07-07", "r")
    }
}

#[test]
fn an_account_is_of_the_first_kind_and_keeps_its_keys() {
    let tenant = Tenant::new(false);
    let id = tenant.refuses_each(
        ACCOUNT,
        &account(),
        &[
            ("/kind", json!("StorageV2"), "kind"),
            ("/sku/name", json!("Standard_ZRS"), "sku.name"),
            ("/properties/networkAcls", json!({"defaultAction": "Allow"}), "networkAcls"),
            ("/properties/encryption/keySource", json!("Microsoft.Keyvault"), "keySource"),
            ("/properties/allowSharedKeyAccess", json!(false), "Shared key"),
        ],
    );
    assert_eq!(tenant.get(&id).ok().text("/properties/primaryEndpoints/blob"), format!("{STORE}/"));
    let check =
        format!("{}/providers/Microsoft.Storage/checkNameAvailability", tenant.subscription);
    assert_eq!(tenant.call("POST", &check, json!({"name": "store"})).ok()["nameAvailable"], false);
    for host in ["store.blob.core.windows.net", "absent.blob.stack.example.com"] {
        let request = http::Request::get(format!("https://{host}/")).body("".into()).unwrap();
        assert!(tenant.sandbox.handle(request).is_err(), "{host}");
    }
}

#[test]
fn blobs_take_only_the_accounts_key_at_old_versions() {
    let tenant = Tenant::new(false);
    let url = tenant.publish("text");
    let read = |url: &str| tenant.send("GET", url, &[], String::new());
    assert_eq!(read(&url).text, "text");
    assert_eq!(read(&tenant.signed_url("box/file", "2017-11-09", "r")).text, "text");
    read(&tenant.signed_url("box/file", "2020-02-10", "r")).refused("not well formed");
    read(&tenant.signed_url("box/file", "2019-07-07", "w")).refused("PermissionMismatch");
    read(&url.replace("sp=r", "sp=rw")).refused("did not match");
    tenant.create_container("2026-04-06").refused("InvalidHeaderValue");
    let token = tenant.token("https://storage.azure.com/");
    for (method, path) in [("GET", "box/file"), ("POST", "?restype=service&comp=userdelegationkey")]
    {
        tenant
            .send_with(&token, method, &format!("{STORE}/{path}"), &Value::Null)
            .refused("SharedKey");
    }
    let source = ("x-ms-copy-source", "https://rhcos.blob.core.windows.net/imagebucket/a.vhd");
    let copy = tenant.signed_url("box/a.vhd", "2019-07-07", "c");
    tenant.send("PUT", &copy, &[source], String::new()).refused("CannotVerifyCopySource");
    tenant.pass(3 * 3600);
    read(&url).refused("time frame");
}

#[test]
fn an_image_is_made_of_the_users_page_blob() {
    let tenant = Tenant::new(false);
    let url = "https://images.blob.stack.example.com/vhd/coreos.vhd";
    tenant.sandbox.provide_os_image(url);
    let disk = json!({"osType": "Linux", "osState": "Generalized", "blobUri": url});
    let blob = "/properties/storageProfile/osDisk/blobUri";
    tenant.refuses_each(
        "Compute/images/os",
        &here(json!({"storageProfile": {"osDisk": disk}})),
        &[
            ("/properties/hyperVGeneration", json!("V2"), "hyperVGeneration"),
            (blob, json!(url.replace("coreos", "other")), "not found"),
            (blob, json!(url.replace("stack.example.com", "core.windows.net")), "this location"),
        ],
    );
}

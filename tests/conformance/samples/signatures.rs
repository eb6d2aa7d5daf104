//! Our user delegation signatures, held against those of Microsoft's Python library.

use std::collections::BTreeMap;
use std::fs;

use aws_lc_rs::hmac;
use base64::prelude::*;
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use touchpaper_azure::{Sas, SasPermission};

use super::shared;

/// The number of signed fields in the service version that we use.
const FIELDS: u64 = 24;

fn fields(query: &str) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

#[test]
fn the_sas_signer_agrees_with_microsofts_in_all_but_the_service_version() {
    let data: Value =
        serde_json::from_slice(&fs::read(shared("data/sas-vectors.json")).unwrap()).unwrap();
    let text = |name: &str| data[name].as_str().unwrap();
    let vector =
        data["vectors"].as_array().unwrap().iter().find(|it| it["fields"] == FIELDS).unwrap();
    let mut theirs = fields(vector["query"].as_str().unwrap());
    let key = json!({
        "SignedOid": theirs["skoid"],
        "SignedTid": theirs["sktid"],
        "SignedStart": theirs["skt"],
        "SignedExpiry": theirs["ske"],
        "SignedService": theirs["sks"],
        "SignedVersion": theirs["skv"],
        "Value": text("key_base64"),
    });
    let sas = Sas {
        account: text("account"),
        container: text("container"),
        blob: text("blob"),
        permission: SasPermission::Read,
        start: OffsetDateTime::parse(&theirs["st"], &Rfc3339).unwrap(),
        expiry: OffsetDateTime::parse(&theirs["se"], &Rfc3339).unwrap(),
    };
    let ours = fields(&sas.query(&serde_json::from_value(key).unwrap()).unwrap());

    // Each library signs its own version, so Microsoft's string is signed again with ours in it.
    let key =
        hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(text("key_base64")).unwrap());
    let sign = |text: &str| BASE64_STANDARD.encode(hmac::sign(&key, text.as_bytes()));
    let signed = vector["string_to_sign"].as_str().unwrap();
    assert_eq!(sign(signed), theirs["sig"]);
    // The key's own version comes earlier, and may be the same.
    let (before, after) = signed.rsplit_once(&theirs["sv"]).unwrap();
    theirs.insert("sig".into(), sign(&format!("{before}{}{after}", ours["sv"])));
    theirs.insert("sv".into(), ours["sv"].clone());
    assert_eq!(ours, theirs);
}

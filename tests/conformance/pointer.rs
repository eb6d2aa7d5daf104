//! Ignition follows the bootstrap machine's custom data to a blob, through a SAS that Azurite verifies.

use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::Value;
use tempfile::NamedTempFile;
use touchpaper_azure::{Precondition, SasPermission};
use touchpaper_blueprint::UPLOAD_URL;

use crate::programs::azurite::Azurite;
use crate::programs::ignition;
use crate::rehearsal::{EXAMPLE, Rehearsal};
use crate::support::{isolated, run};

const BLOB: &str = "bootstrap.ign";

fn paths(config: &Value) -> Vec<&Value> {
    config["storage"]["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect()
}

#[tokio::test]
async fn azurite_takes_an_address_that_the_accounts_key_signed_and_no_other() {
    // A signed address asks for HTTPS.
    let (azurite, authority) = (Azurite::with_tokens(), NamedTempFile::new().unwrap());
    std::fs::write(&authority, &azurite.ca_pem).unwrap();
    let container = azurite.container("boot");
    container.create().await.unwrap();
    container.put(BLOB, "text".into(), &Default::default(), Precondition::Always).await.unwrap();
    let fetch = async |name, permission| {
        let url = container.sign(name, permission, Duration::from_hours(1)).await.unwrap();
        let url = url.expose_secret().replace("other.ign", BLOB);
        run(isolated("curl")
            .args(["--silent", "--show-error", "--fail", &url, "--cacert"])
            .arg(authority.path()))
    };
    assert_eq!(fetch(BLOB, SasPermission::Read).await.assert_succeeded().stdout, "text");
    fetch("other.ign", SasPermission::Read).await.assert_failed_with("403");
    fetch(BLOB, SasPermission::Create).await.assert_failed_with("403");
}

#[tokio::test]
async fn ignition_follows_the_pointer_and_refuses_a_bad_signature_or_a_changed_blob() {
    let azurite = Azurite::with_tokens();
    // Ignition can trust Azurite only if the pointer carries the user's trust bundle.
    let trust = azurite.ca_pem.replace('\n', "\n  ");
    let mut rehearsal =
        Rehearsal::new(&format!("{EXAMPLE}additionalTrustBundle: |\n  {trust}"), &[]);
    rehearsal.accept_bundle().unwrap();
    let contents = rehearsal.bundle[BLOB].clone();
    let mut pointer_to = |url: &str| {
        rehearsal.secrets.insert(UPLOAD_URL, url);
        rehearsal.custom_data("-bootstrap")
    };

    let url = azurite.signed_url(BLOB, Some(&contents), SasPermission::Read).await;
    ignition::assert_valid(&pointer_to(&url));
    let (finished, fetched) = ignition::fetch(&pointer_to(&url));
    finished.assert_succeeded();
    let (fetched, uploaded) = (fetched.unwrap(), serde_json::from_str(&contents).unwrap());
    assert!(paths(&uploaded).len() > 10);
    assert_eq!(paths(&fetched), paths(&uploaded));

    let other = azurite.signed_url("other.ign", None, SasPermission::Read).await;
    let create_only = azurite.signed_url(BLOB, None, SasPermission::Create).await;
    for refused in [other.replace("other.ign", BLOB), create_only, azurite.expired_url(BLOB).await]
    {
        ignition::fetch(&pointer_to(&refused)).0.assert_failed_with("Forbidden");
    }

    azurite.signed_url(BLOB, Some(&format!("{contents} ")), SasPermission::Read).await;
    ignition::fetch(&pointer_to(&url)).0.assert_failed_with("hash verification failed");
}

#[test]
fn ignition_accepts_a_pointer_with_a_proxy() {
    let proxy = "proxy: {httpProxy: 'http://p.test:3128', httpsProxy: 'https://p.test:3128', noProxy: 'a.test,10.0.0.0/8'}";
    let mut rehearsal = Rehearsal::new(&format!("{EXAMPLE}{proxy}\n"), &[]);
    rehearsal.accept_bundle().unwrap();
    let pointer = rehearsal.custom_data("-bootstrap");
    assert!(pointer.contains("p.test:3128"));
    ignition::assert_valid(&pointer);
}

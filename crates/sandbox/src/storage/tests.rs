//! The data plane as callers see it, with accounts and roles made through ARM.

use aws_lc_rs::hmac;
use base64::prelude::*;
use serde_json::Value;
use time::Duration;

use super::disk_image;
use super::scene::{ACCOUNT, BLOCK, STORE, Scene, element};
use crate::wire::Response;

const PUBLIC_VHD: &str = "https://rhcos.blob.core.windows.net/imagebucket/boot.vhd";

fn code(response: &Response) -> &str {
    response.headers().get("x-ms-error-code").map_or("", |code| code.to_str().unwrap())
}

#[test]
fn an_owner_needs_a_data_role_and_must_wait_for_it() {
    let mut scene = Scene::owner();
    let url = scene.sign("2026-04-06", "r", 30);
    assert_eq!(code(&scene.fetch(&url)), "AuthorizationPermissionMismatch");
    scene.grant();
    let early = scene.call("PUT", "box/a%20b", &[BLOCK], "boot");
    assert_eq!(code(&early), "AuthorizationPermissionMismatch");

    scene.pass(60);
    assert_eq!(scene.call("PUT", "box/a%20b", &[BLOCK], "boot").status(), 201);
    assert_eq!(scene.fetch(&url).body(), "boot");
}

#[test]
fn an_account_key_needs_no_role_but_a_fresh_signature_and_the_accounts_consent() {
    let mut scene = Scene::owner();
    let key = scene.0.cloud.storage_account("store").unwrap().notes[1].as_str().unwrap();
    let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(key).unwrap());
    let (date, version) = ("Sun, 01 Mar 2026 09:02:00 GMT", "2026-04-06");
    let blank = "\n".repeat(12);
    let text = format!("GET{blank}x-ms-date:{date}\nx-ms-version:{version}\n/store/box/a");
    let proof = BASE64_STANDARD.encode(hmac::sign(&key, text.as_bytes()));
    let proof = format!("SharedKey store:{proof}");
    let headers = [("authorization", &*proof), ("x-ms-date", date), ("x-ms-version", version)];
    let read = |scene: &mut Scene, blob| {
        code(&scene.send("GET", &format!("{STORE}/box/{blob}"), &headers, "").unwrap()).to_owned()
    };
    assert_eq!(read(&mut scene, "a"), "BlobNotFound");
    assert_eq!(read(&mut scene, "b"), "AuthenticationFailed");
    scene.pass(16 * 60);
    assert_eq!(read(&mut scene, "a"), "AuthenticationFailed");
    let id = scene.0.cloud.storage_account("store").unwrap().id.clone();
    scene.0.cloud.edit(&id, |it| it.body["properties"]["allowSharedKeyAccess"] = false.into());
    assert_eq!(read(&mut scene, "a"), "KeyBasedAuthenticationNotPermitted");
}

#[test]
fn nothing_is_read_without_a_credential_for_storage() {
    let mut scene = Scene::contributor();
    scene.call("PUT", "box/a", &[BLOCK], "boot");
    let url = format!("{STORE}/box/a");
    assert_eq!(code(&scene.fetch(&url)), "PublicAccessNotPermitted");
    let token = scene.bearer("https://management.azure.com/");
    let headers = [("authorization", &*token), ("x-ms-version", "2026-04-06")];
    assert_eq!(code(&scene.send("GET", &url, &headers, "").unwrap()), "InvalidAuthenticationInfo");
}

#[test]
fn each_version_of_a_sas_is_verified_and_covers_one_blob_and_permission() {
    let mut scene = Scene::contributor();
    scene.call("PUT", "box/a%20b", &[BLOCK], "boot");
    for version in ["2024-08-04", "2025-07-05", "2026-04-06"] {
        let url = scene.sign(version, "r", 30);
        assert_eq!(scene.fetch(&url).body(), "boot", "{version}");
        for altered in [url.replace("sp=r", "sp=rw"), url.replace("a%20b", "other")] {
            assert_eq!(code(&scene.fetch(&altered)), "AuthenticationFailed");
        }
        assert_eq!(code(&scene.fetch(&url.replacen("https", "http", 1))), "AccountRequiresHttps");
    }
}

#[test]
fn a_sas_ends_at_its_expiry_or_with_its_key() {
    let mut scene = Scene::contributor();
    scene.call("PUT", "box/a%20b", &[BLOCK], "boot");
    let urls = [30, 600].map(|minutes| scene.sign("2026-04-06", "r", minutes));
    for expected in [[200, 200], [403, 200], [403, 403]] {
        assert_eq!(urls.each_ref().map(|url| scene.fetch(url).status().as_u16()), expected);
        scene.pass(30 * 60);
    }
    assert_eq!(scene.key(Duration::days(7)).status(), 200);
    assert_eq!(code(&scene.key(Duration::days(7) + Duration::SECOND)), "InvalidXmlNodeValue");
}

#[test]
fn a_create_only_sas_neither_overwrites_nor_reads() {
    let mut scene = Scene::contributor();
    let url = scene.sign("2026-04-06", "c", 30);
    let mut put = |headers, body| scene.send("PUT", &url, headers, body).unwrap();
    assert_eq!(code(&put(&[], "untyped")), "MissingRequiredHeader");
    assert_eq!(put(&[BLOCK], "first").status(), 201);
    assert_eq!(code(&put(&[BLOCK], "second")), "UnauthorizedBlobOverwrite");
    assert_eq!(code(&scene.fetch(&url)), "AuthorizationPermissionMismatch");
    assert_eq!(scene.call("GET", "box/a%20b", &[], "").body(), "first");
}

#[test]
fn conditions_ranges_and_pages_work_as_clients_expect() {
    let mut scene = Scene::contributor();
    let absent = [BLOCK, ("if-none-match", "*"), ("x-ms-meta-turn", "1")];
    for name in ["box/a", "box/b"] {
        assert_eq!(scene.call("PUT", name, &absent, "boot").status(), 201);
    }
    assert_eq!(code(&scene.call("PUT", "box/a", &absent, "")), "BlobAlreadyExists");
    assert_eq!(code(&scene.call("DELETE", "box/a", &[("if-match", "0x1")], "")), "ConditionNotMet");
    let part = scene.call("GET", "box/a", &[("range", "bytes=1-67108863")], "");
    assert_eq!(part.headers()["content-range"], "bytes 1-3/4");
    assert_eq!(part.body(), "oot");

    let list = "box?restype=container&comp=list&include=metadata&maxresults=1";
    let first = scene.call("GET", list, &[], "");
    assert_eq!(["Name", "turn"].map(|name| element(&first, name)), ["a", "1"]);
    let second =
        scene.call("GET", &format!("{list}&marker={}", element(&first, "NextMarker")), &[], "");
    assert_eq!(["Name", "NextMarker"].map(|name| element(&second, name)), ["b", ""]);
}

#[test]
fn a_copy_is_no_image_until_it_has_finished() {
    let mut scene = Scene::contributor();
    let (source, url) = ([("x-ms-copy-source", PUBLIC_VHD)], format!("{STORE}/box/os.vhd"));
    assert_eq!(scene.call("PUT", "box/os.vhd", &source, "").status(), 202);
    scene.pass(186);
    assert_eq!(scene.call("HEAD", "box/os.vhd", &[], "").headers()["x-ms-copy-status"], "pending");
    assert_eq!(code(&scene.call("PUT", "box/os.vhd", &source, "")), "PendingCopyOperation");
    assert!(disk_image(&scene.0, &url).unwrap_err().contains("pending"));

    scene.pass(1);
    assert_eq!(scene.call("HEAD", "box/os.vhd", &[], "").headers()["x-ms-copy-status"], "success");
    assert_eq!(disk_image(&scene.0, &url).as_deref(), Ok(PUBLIC_VHD));
}

#[test]
fn a_compressed_or_missing_source_makes_no_image() {
    let mut scene = Scene::contributor();
    let (compressed, missing) = (format!("{PUBLIC_VHD}.gz"), format!("{STORE}/box/missing.vhd"));
    let refused = scene.call("PUT", "box/os.vhd", &[("x-ms-copy-source", &missing)], "");
    assert_eq!((refused.status().as_u16(), code(&refused)), (404, "CannotVerifyCopySource"));

    scene.call("PUT", "box/os.vhd", &[("x-ms-copy-source", &compressed)], "");
    scene.pass(187);
    let problem = disk_image(&scene.0, &format!("{STORE}/box/os.vhd")).unwrap_err();
    assert!(problem.contains("not a page blob"), "{problem}");
}

#[test]
fn blobs_go_with_their_container() {
    let mut scene = Scene::contributor();
    scene.call("PUT", "box/a", &[BLOCK], "boot");
    assert_eq!(scene.call("DELETE", "box?restype=container", &[], "").status(), 202);
    assert_eq!(code(&scene.call("GET", "box/a", &[], "")), "ContainerNotFound");
    scene.call("PUT", "box?restype=container", &[], "");
    assert_eq!(code(&scene.call("GET", "box/a", &[], "")), "BlobNotFound");
}

#[test]
fn blobs_and_signatures_go_with_their_account() {
    let mut scene = Scene::contributor();
    scene.call("PUT", "box/a%20b", &[BLOCK], "boot");
    let url = scene.sign("2026-04-06", "r", 60);
    scene.arm("DELETE", &format!("{ACCOUNT}?api-version=2023-05-01"), Value::Null);
    scene.pass(120);
    assert!(scene.send("GET", &url, &[], "").is_err());

    scene.make_account();
    assert_eq!(code(&scene.call("GET", "box/a%20b", &[], "")), "BlobNotFound");
    assert_eq!(code(&scene.fetch(&url)), "AuthenticationFailed");
}

#[test]
fn a_published_disk_image_shows_anyone_its_type_and_length() {
    let mut scene = Scene::owner();
    let found = scene.send("HEAD", PUBLIC_VHD, &[], "").unwrap();
    assert_eq!(found.headers()["x-ms-blob-type"], "PageBlob");
    assert_eq!(found.headers()["content-length"], "17179869696");
    assert_eq!(scene.send("HEAD", &format!("{PUBLIC_VHD}.xz"), &[], "").unwrap().status(), 404);
}

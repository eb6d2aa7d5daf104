//! A container against scripted replies.

use std::sync::Arc;

use http::Response;
use secrecy::ExposeSecret;

use super::*;
use crate::{
    Cloud, Reaction,
    testing::{Script, credential, reply},
};

const DAY: Duration = Duration::from_secs(24 * 3600);

fn container(replies: impl IntoIterator<Item = Response<Bytes>>) -> (Container, Arc<Script>) {
    let (script, url) = (Script::new(replies), blob_url(&Cloud::PUBLIC, "store").unwrap());
    (Container::new(&url, "box", BlobAuth::Token(credential()), &script.seams()).unwrap(), script)
}

fn refusal(status: u16, code: &str) -> Response<Bytes> {
    reply(status, &[("x-ms-error-code", code)], "")
}

fn matches() -> Precondition {
    Precondition::Matches(Etag("\"0x1\"".into()))
}

#[tokio::test]
async fn a_blob_has_one_etag_whether_read_or_listed_over_several_pages() {
    let page = |blobs: &str, next: &str| {
        reply(
            200,
            &[],
            format!(
                "\u{feff}<?xml version=\"1.0\"?><EnumerationResults><Blobs>{blobs}</Blobs><NextMarker>{next}</NextMarker></EnumerationResults>"
            ),
        )
    };
    let entry = "<Blob><Name>a/b c?</Name><Properties><Etag>0x1</Etag><Content-Length>2</Content-Length></Properties><Metadata><Due>9</Due></Metadata></Blob>";
    let found = reply(
        206,
        &[("etag", "\"0x1\""), ("content-range", "bytes 0-1/2"), ("x-ms-meta-due", "9")],
        "hi",
    );
    let (container, script) = container([found, page("", "more"), page(entry, "")]);

    let Blob { bytes, etag, metadata } = container.get("a/b c?").await.unwrap().unwrap();
    assert_eq!((&bytes[..], metadata["due"].as_str()), (&b"hi"[..], "9"));
    assert_eq!(
        container.list("a/").await.unwrap(),
        [Listed { name: "a/b c?".into(), bytes: Some(2), md5: None, etag, metadata }]
    );
    assert_eq!(script.calls()[0], "GET https://store.blob.core.windows.net/box/a/b%20c%3F");
    assert_eq!(script.header(0, "authorization").unwrap(), "Bearer first");
    assert!(script.calls()[2].contains("marker=more"));
}

#[tokio::test]
async fn an_empty_blob_can_be_read() {
    let (container, _) =
        container([refusal(416, "InvalidRange"), reply(200, &[("etag", "\"0x1\"")], "")]);
    assert_eq!(container.get("a").await.unwrap().unwrap().bytes, "");
}

#[tokio::test]
async fn a_missing_container_is_not_a_missing_blob() {
    let lost = || refusal(404, "ContainerNotFound");
    let (container, _) = container([refusal(404, "BlobNotFound"), lost(), lost(), lost()]);
    assert_eq!(container.get("a").await, Ok(None));
    assert_eq!(container.get("a").await.unwrap_err().code(), "ContainerNotFound");
    assert_eq!(container.list("").await.unwrap_err().code(), "ContainerNotFound");
    assert!(container.put("a", Bytes::new(), &BTreeMap::new(), matches()).await.is_err());
}

#[tokio::test]
async fn a_failed_condition_is_an_answer() {
    let stale = || refusal(412, "ConditionNotMet");
    let (container, script) = container([
        refusal(409, "BlobAlreadyExists"),
        stale(),
        stale(),
        refusal(404, "BlobNotFound"),
    ]);
    assert_eq!(
        container.put("a", Bytes::new(), &BTreeMap::new(), Precondition::Absent).await,
        Ok(None)
    );
    assert_eq!(container.put("a", Bytes::new(), &BTreeMap::new(), matches()).await, Ok(None));
    assert_eq!(container.delete("a", matches()).await, Ok(false));
    assert_eq!(container.delete("a", matches()).await, Ok(true));
    assert_eq!(script.header(0, "if-none-match").unwrap(), "*");
    assert_eq!([1, 2].map(|call| script.header(call, "if-match").unwrap()), ["\"0x1\""; 2]);
}

#[tokio::test]
async fn a_delete_takes_the_snapshots_that_an_undeleted_blob_has() {
    let (container, script) = container([reply(202, &[], "")]);
    assert_eq!(container.delete("a", Precondition::Always).await, Ok(true));
    assert_eq!(script.header(0, "x-ms-delete-snapshots").unwrap(), "include");
}

#[tokio::test]
async fn a_large_blob_goes_in_one_request_that_is_not_retried() {
    let (container, script) = container([refusal(503, "ServerBusy")]);
    let error = container
        .put("a", vec![0; 5 << 20].into(), &BTreeMap::new(), Precondition::Always)
        .await
        .unwrap_err();
    assert!(matches!(error.reaction(), Reaction::Retry { .. }));
    assert_eq!(error.call, "PUT store.blob.core.windows.net/box/a");
    assert_eq!((script.calls().len(), script.sent(0).body().len()), (1, 5 << 20));
}

#[tokio::test]
async fn a_name_cannot_leave_the_container() {
    let (container, script) = container([]);
    for name in ["../other/a", "a//b", "", ".\t./a"] {
        assert_eq!(container.get(name).await.unwrap_err().code(), Error::INVALID_INPUT);
    }
    assert!(script.calls().is_empty());
}

#[tokio::test]
async fn a_copy_is_started_once_and_watched() {
    let state = |status, more| reply(200, &[("x-ms-copy-status", status), more], "");
    let (container, _) = container([
        refusal(409, "PendingCopyOperation"),
        state("pending", ("x-ms-copy-progress", "1/8")),
        state("failed", ("x-ms-copy-status-description", "500 InternalError")),
        state("success", ("x-ms-copy-progress", "8/8")),
        refusal(404, "BlobNotFound"),
    ]);
    container.start_copy("disk", "https://source.test/disk").await.unwrap();
    let failed = CopyState::Failed { reason: "500 InternalError".into() };
    for expected in [
        Some(CopyState::Pending { progress: Some((1, 8)) }),
        Some(failed),
        Some(CopyState::Succeeded),
        None,
    ] {
        assert_eq!(container.copy_state("disk").await, Ok(expected));
    }
}

#[tokio::test]
async fn a_signed_url_is_backdated_and_grants_one_thing() {
    let key = "<UserDelegationKey><SignedOid>o</SignedOid><SignedTid>t</SignedTid><SignedStart>2031-03-04T04:51:07Z</SignedStart>\
        <SignedExpiry>2031-03-05T05:06:07Z</SignedExpiry><SignedService>b</SignedService><SignedVersion>2026-04-06</SignedVersion>\
        <Value>AAEC</Value></UserDelegationKey>";
    let (container, script) = container([reply(200, &[], key)]);
    let url = Url::parse(
        container.sign("a/b", SasPermission::Create, DAY).await.unwrap().expose_secret(),
    )
    .unwrap();
    let query: BTreeMap<_, _> = url.query_pairs().collect();
    assert_eq!(url.path(), "/box/a/b");
    assert_eq!(
        ["sp", "spr", "st", "se"].map(|name| &*query[name]),
        ["c", "https", "2031-03-04T04:51:07Z", "2031-03-05T05:06:07Z"]
    );
    assert!(
        String::from_utf8_lossy(script.sent(0).body())
            .contains("<Start>2031-03-04T04:51:07Z</Start>")
    );
    assert_eq!(
        container.sign("a", SasPermission::Read, 7 * DAY).await.unwrap_err().code(),
        Error::INVALID_INPUT
    );
}

#[tokio::test]
async fn a_shared_key_signs_the_request_as_sent() {
    let script = Script::new([reply(201, &[], "")]);
    let container =
        Container::from_connection_string("UseDevelopmentStorage=true", "box", &script.seams())
            .unwrap();
    container.create().await.unwrap();
    let expected = "PUT\n\n\n\n\n\n\n\n\n\n\n\nx-ms-date:Tue, 04 Mar 2031 05:06:07 GMT\nx-ms-version:2026-04-06\n\
        /devstoreaccount1/devstoreaccount1/box\nrestype:container";
    assert_eq!(auth::string_to_sign("devstoreaccount1", &script.sent(0)), expected);
    assert!(script.header(0, "authorization").unwrap().starts_with("SharedKey devstoreaccount1:"));
}

#[test]
fn a_connection_string_names_its_endpoint_and_hides_its_key() {
    let read = BlobAuth::from_connection_string;
    let (url, auth) =
        read(" accountname=a; AccountKey=U0VDUkVUIQ==;EndpointSuffix=core.usgovcloudapi.net;\n")
            .unwrap();
    assert_eq!((url.as_str(), account(&url)), ("https://a.blob.core.usgovcloudapi.net/", "a"));
    assert!(!format!("{auth:?}").contains("U0VD"));
    assert_eq!(account(&read("UseDevelopmentStorage=true").unwrap().0), "devstoreaccount1");
    assert_eq!(
        read("AccountName=a").unwrap_err().message(),
        "The connection string has no AccountKey."
    );
}

#[tokio::test]
async fn a_download_keeps_the_tail_and_goes_only_to_blob_storage() {
    let part = |range, body| reply(206, &[("content-range", range)], body);
    let script = Script::new([part("bytes 0-3/10", "0123"), part("bytes 6-9/10", "6789")]);
    let get = async |url| download(url, 4, &Cloud::PUBLIC, &script.seams()).await;
    for url in [
        "http://a.blob.core.windows.net/c",
        "https://a.blob.core.windows.net.other.test/c",
        "https://a.blob.core.chinacloudapi.cn/c",
    ] {
        assert_eq!(get(url).await.unwrap_err().code(), Error::INVALID_INPUT);
    }
    assert_eq!(get("https://md-a.z1.blob.storage.azure.net/c?sig=x").await.unwrap(), "6789");
    assert_eq!(script.header(1, "range").unwrap(), "bytes=6-9");
}

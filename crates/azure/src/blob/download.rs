//! Reads the end of a blob through a signed URL that Azure handed us.

use bytes::Bytes;
use http::{Method, Response};
use url::Url;

use crate::{Cloud, Error, Result, Seams, wire};

/// At most the last `limit` bytes. Only the cloud's own blob hosts are called.
pub async fn download(url: &str, limit: usize, cloud: &Cloud, seams: &Seams) -> Result<Bytes> {
    let url = wire::parse_url(url, "The blob's address")?;
    let host = url.host_str().unwrap_or_default();
    if url.scheme() != "https" || !cloud.serves_blobs_at(host) {
        return Err(Error::invalid(format!(
            "Refused to download from {host}: it is not Blob Storage over HTTPS in {}.",
            cloud
        )));
    }
    // Blob Storage has no range for "the last bytes", so the first reply tells us the size.
    let mut reply = match read(&url, 0, limit, seams).await {
        Err(error) if error.status == Some(416) => return Ok(Bytes::new()),
        reply => reply?,
    };
    let size = wire::header(reply.headers(), "content-range")
        .and_then(|range| range.rsplit('/').next()?.parse::<usize>().ok());
    if let Some(size) = size.filter(|size| *size > limit) {
        reply = read(&url, size - limit, limit, seams).await?;
    }
    Ok(reply.body().slice(reply.body().len().saturating_sub(limit)..))
}

async fn read(url: &Url, from: usize, length: usize, seams: &Seams) -> Result<Response<Bytes>> {
    let range = format!("bytes={from}-{}", (from + length).saturating_sub(1));
    seams.call(wire::request(Method::GET, url, [("range", range.as_str())], Bytes::new())?).await
}

//! The front door: passes a request on only if an HTTP function takes it and its key is right.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::{
    body::Body,
    extract::{Request, State},
    response::Response,
};
use http::{HeaderMap, StatusCode, request::Parts};

use super::{Handler, definition::HttpFunction, envelope, handler};
use crate::{Host, wire};

const MAX_BODY_BYTES: usize = 104_857_600;

#[derive(Clone)]
pub struct Front {
    pub host: Host,
    pub key: Arc<str>,
    pub handler: Arc<dyn Handler>,
}

pub async fn serve(
    State(Front { host, key, handler }): State<Front>,
    request: Request,
) -> Result<Response, StatusCode> {
    let (mut request, body) = request.into_parts();
    let function = host.0.app.http.iter().find(|function| takes(function, &request));
    let (function, has_key) = (function.ok_or(StatusCode::NOT_FOUND)?, has_key(&key, &request));
    if function.needs_key && !has_key {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let body = wire::read_body(body, MAX_BODY_BYTES).await.map_err(|unread| match unread {
        wire::Unread::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        wire::Unread::Unfinished => StatusCode::REQUEST_TIMEOUT,
    })?;

    remove_hop_headers(&mut request.headers);
    let mut request = http::Request::from_parts(request, body);
    if let Some((trigger, _)) = &function.envelope {
        request = envelope::wrap(&function.name, trigger, &request, has_key)?;
    }
    handler::stamp(request.headers_mut(), host.state().random.guid());
    let mut response = handler.call(request).await.map_err(|cause| {
        tracing::warn!("the handler did not answer: {cause}");
        StatusCode::BAD_GATEWAY
    })?;
    if let Some((_, reply)) = &function.envelope {
        response = envelope::unwrap(reply, &response).ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
    }
    remove_hop_headers(response.headers_mut());
    Ok(response.map(Body::from))
}

fn takes(function: &HttpFunction, request: &Parts) -> bool {
    let is_method = |method: &String| method.eq_ignore_ascii_case(request.method.as_str());
    (function.methods.is_empty() || function.methods.iter().any(is_method))
        && function.route.matches(request.uri.path())
}

fn has_key(wanted: &str, request: &Parts) -> bool {
    let header = wire::header(&request.headers, "x-functions-key").map(str::to_owned);
    header
        .or_else(|| wire::query(&request.uri, "code"))
        .is_some_and(|key| verify_slices_are_equal(key.as_bytes(), wanted.as_bytes()).is_ok())
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "expect", "keep-alive", "te", "transfer-encoding", "upgrade"] {
        headers.remove(name);
    }
}

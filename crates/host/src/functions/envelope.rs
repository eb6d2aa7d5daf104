//! An HTTP function that does not pass requests through gets each as an invocation, together with
//! what the host has learnt of its key.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::wire;

pub fn wrap(
    function: &str,
    trigger: &str,
    request: &Request<Bytes>,
    has_key: bool,
) -> Result<Request<Bytes>, StatusCode> {
    let (mut query, mut headers) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for (name, value) in wire::query_pairs(request.uri()) {
        query.entry(name).or_default().push(value);
    }
    for (name, value) in request.headers() {
        // The host's web server spells the names that it knows with capitals.
        let name = name.as_str()[..1].to_uppercase() + &name.as_str()[1..];
        headers.entry(name).or_default().push(String::from_utf8_lossy(value.as_bytes()));
    }
    let level = "http://schemas.microsoft.com/2017/07/functions/claims/authlevel";
    let identity = match has_key {
        true => json!({
            "AuthenticationType": "WebJobsAuthLevel",
            "IsAuthenticated": true,
            "Claims": [{"Type": level, "Value": "Function"}],
        }),
        false => json!({"AuthenticationType": null, "IsAuthenticated": false, "Claims": []}),
    };
    let host = wire::header(request.headers(), "host").unwrap_or("localhost");
    let target = request.uri().path_and_query().map_or("/", |it| it.as_str());
    let mut fields = json!({
        "Url": format!("http://{host}{target}"),
        "Method": request.method().as_str(),
        "Query": BTreeMap::from_iter(query.iter().map(|(name, values)| (name, values.join(",")))),
        "Headers": headers,
        "Params": {},
        "Identities": [identity],
    });
    if !request.body().is_empty() {
        fields["Body"] = String::from_utf8_lossy(request.body()).into();
    }
    let body = json!({"Data": {trigger: fields}, "Metadata": {}}).to_string();
    let invocation = Request::post(format!("http://127.0.0.1/{function}"));
    let invocation = invocation.header("content-type", "application/json; charset=utf-8");
    invocation.body(body.into()).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    status_code: u16,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: String,
}

/// `None` if the invocation has failed, or has set any output but its reply.
pub fn unwrap(reply: &str, response: &Response<Bytes>) -> Option<Response<Bytes>> {
    let answer: Value = serde_json::from_slice(response.body()).ok()?;
    let outputs = answer["Outputs"].as_object().filter(|it| it.len() == 1);
    let outputs = outputs.filter(|_| response.status().is_success())?;
    let Reply { status_code, headers, body } = Reply::deserialize(outputs.get(reply)?).ok()?;
    let start = Response::builder().status(status_code);
    headers.iter().fold(start, |it, (name, value)| it.header(name, value)).body(body.into()).ok()
}

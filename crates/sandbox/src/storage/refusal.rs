//! Blob Storage's errors, with its codes and wording.

use std::borrow::Cow;

use quick_xml::escape::partial_escape;
use time::OffsetDateTime;

use crate::wire::{self, Response, WithHeader};

#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    pub status: u16,
    pub code: &'static str,
    pub message: &'static str,
    /// An element that says more, and its text.
    detail: Option<(&'static str, Cow<'static, str>)>,
}

const fn refusal(status: u16, code: &'static str, message: &'static str) -> Refusal {
    Refusal { status, code, message, detail: None }
}

pub use known::*;

#[rustfmt::skip]
mod known {
    use super::{Refusal, refusal};

    pub const NOT_MODIFIED: Refusal = refusal(304, "ConditionNotMet", "");
    pub const HTTPS_ONLY: Refusal = refusal(400, "AccountRequiresHttps", "The account being accessed does not support http.");
    pub const INVALID_HEADER: Refusal = refusal(400, "InvalidHeaderValue", "The value for one of the HTTP headers is not in the correct format.");
    pub const INVALID_METADATA: Refusal = refusal(400, "InvalidMetadata", "The metadata specified is invalid. It has characters that are not permitted.");
    pub const INVALID_NAME: Refusal = refusal(400, "InvalidResourceName", "The specified resource name contains invalid characters.");
    pub const INVALID_QUERY: Refusal = refusal(400, "InvalidQueryParameterValue", "Value for one of the query parameters specified in the request URI is invalid.");
    pub const INVALID_XML: Refusal = refusal(400, "InvalidXmlDocument", "XML specified is not syntactically valid.");
    pub const INVALID_XML_VALUE: Refusal = refusal(400, "InvalidXmlNodeValue", "The value for one of the XML nodes is not in the correct format.");
    pub const MISSING_HEADER: Refusal = refusal(400, "MissingRequiredHeader", "An HTTP header that's mandatory for this request is not specified.");
    pub const NOT_SIMULATED: Refusal = refusal(400, "UnsupportedQueryParameter", "The sandbox does not simulate this operation.");
    pub const BAD_TOKEN: Refusal = refusal(401, "InvalidAuthenticationInfo", "Server failed to authenticate the request. Please refer to the information in the www-authenticate header.");
    pub const NO_CREDENTIAL: Refusal = refusal(401, "NoAuthenticationInformation", "Server failed to authenticate the request. Please refer to the information in the www-authenticate header.");
    pub const NOT_AUTHENTICATED: Refusal = refusal(403, "AuthenticationFailed", "Server failed to authenticate the request. Make sure the value of Authorization header is formed correctly including the signature.");
    pub const FIREWALL: Refusal = refusal(403, "AuthorizationFailure", "This request is not authorized to perform this operation.");
    pub const NOT_PERMITTED: Refusal = refusal(403, "AuthorizationPermissionMismatch", "This request is not authorized to perform this operation using this permission.");
    pub const WRONG_PROTOCOL: Refusal = refusal(403, "AuthorizationProtocolMismatch", "This request is not authorized to perform this operation using this protocol.");
    pub const WRONG_ADDRESS: Refusal = refusal(403, "AuthorizationSourceIPMismatch", "This request is not authorized to perform this operation using this source IP.");
    pub const NO_KEYS: Refusal = refusal(403, "KeyBasedAuthenticationNotPermitted", "Key based authentication is not permitted on this storage account.");
    pub const OVERWRITE: Refusal = refusal(403, "UnauthorizedBlobOverwrite", "This request is not authorized to perform blob overwrites.");
    pub const FOREIGN_SOURCE: Refusal = refusal(404, "CannotVerifyCopySource", "The specified resource does not exist.");
    pub const NO_BLOB: Refusal = refusal(404, "BlobNotFound", "The specified blob does not exist.");
    pub const NO_CONTAINER: Refusal = refusal(404, "ContainerNotFound", "The specified container does not exist.");
    pub const BLOB_EXISTS: Refusal = refusal(409, "BlobAlreadyExists", "The specified blob already exists.");
    pub const CONTAINER_EXISTS: Refusal = refusal(409, "ContainerAlreadyExists", "The specified container already exists.");
    pub const WRONG_TYPE: Refusal = refusal(409, "InvalidBlobType", "The blob type is invalid for this operation.");
    pub const COPY_PENDING: Refusal = refusal(409, "PendingCopyOperation", "There is currently a pending copy operation.");
    pub const NOT_PUBLIC: Refusal = refusal(409, "PublicAccessNotPermitted", "Public access is not permitted on this storage account.");
    pub const CONDITION_NOT_MET: Refusal = refusal(412, "ConditionNotMet", "The condition specified using HTTP conditional header(s) is not met.");
    pub const INVALID_RANGE: Refusal = refusal(416, "InvalidRange", "The range specified is invalid for the current size of the resource.");
}

impl Refusal {
    pub fn with(self, element: &'static str, text: impl Into<Cow<'static, str>>) -> Self {
        Self { detail: Some((element, text.into())), ..self }
    }

    pub fn because(self, reason: impl Into<Cow<'static, str>>) -> Self {
        self.with("AuthenticationErrorDetail", reason)
    }

    pub fn response(self, request_id: &str, now: OffsetDateTime) -> Response {
        let Self { status, code, message, detail } = self;
        let detail =
            detail.map(|(name, text)| format!("<{name}>{}</{name}>", partial_escape(text)));
        let body = format!(
            "<Error><Code>{code}</Code><Message>{message}\nRequestId:{request_id}\nTime:{}</Message>{}</Error>",
            wire::timestamp(now),
            detail.unwrap_or_default(),
        );
        let response = match status {
            304 => wire::empty(status),
            401 => xml(status, &body)
                .with("www-authenticate", "Bearer resource_id=https://storage.azure.com"),
            _ => xml(status, &body),
        };
        response.with("x-ms-error-code", code)
    }
}

pub fn xml(status: u16, root: &str) -> Response {
    wire::reply(
        status,
        "application/xml",
        format!(r#"<?xml version="1.0" encoding="utf-8"?>{root}"#),
    )
}

//! What a client certificate's groups may do.

use rustls::pki_types::CertificateDer;
use serde_json::Value;

use super::{Server, failure};
use crate::wire::{Json, Response};

const ADMINS: [&str; 2] = ["system:masters", "kubeadm:cluster-admins"];
/// Those that the roles `view` and `edit` cover, of all that a simulated cluster serves.
const FOR_USERS: [&str; 4] = ["configmaps", "pods", "daemonsets", "deployments"];

/// The refusal, unless the client may use the resource.
pub(in crate::guests) fn refusal(
    server: &dyn Server,
    client: &CertificateDer,
    resource: &str,
    writes: bool,
) -> Option<Response> {
    let parsed = x509_parser::parse_x509_certificate(client).ok();
    let subject = parsed.as_ref().map(|(_, certificate)| certificate.subject());
    let groups =
        subject.iter().flat_map(|it| it.iter_organization()).filter_map(|it| it.as_str().ok());
    let groups = Vec::from_iter(groups);
    let is_theirs = |it: &Value| it["kind"] == "Group" && groups.contains(&it.text("/name"));
    let allows = |binding: &Value| match binding.text("/roleRef/name") {
        "cluster-admin" => true,
        "edit" => FOR_USERS.contains(&resource),
        "view" => FOR_USERS.contains(&resource) && !writes,
        _ => false,
    };
    if groups.iter().any(|group| ADMINS.contains(group))
        || server
            .bindings()
            .iter()
            .any(|it| allows(it) && it.items("/subjects").iter().any(is_theirs))
    {
        return None;
    }
    let name =
        subject.and_then(|it| it.iter_common_name().next()?.as_str().ok()).unwrap_or_default();
    let message =
        format!("{resource} is forbidden: User {name:?} cannot use resource {resource:?}");
    Some(failure(403, "Forbidden", &message))
}

//! `customCloudProfile`, which puts the cluster on a stamp of Azure Stack Hub.

use super::Model;
use super::notes::{Notes, nothing};
use crate::input::{Field, Node};
use crate::values::names;
use crate::{Authority, Cloud, CloudName};

fn profile<'a>(root: &Field<'a>) -> Field<'a> {
    root.get("properties").get("customCloudProfile")
}

/// As in aks-engine, the mere presence of the profile means a stamp.
pub fn cloud(root: &Field) -> Cloud {
    let (profile, location) = (profile(root), root.get("location").text());
    let region = location.and_then(|text| names::region(text).ok()).unwrap_or_default();
    if !profile.is_mapping() {
        return Cloud::of(CloudName::of_region(&region).unwrap_or_default());
    }
    root.set_cloud(CloudName::AzureStackCloud);
    let (portal, arm) =
        (profile.get("portalURL"), profile.get("environment").peek("resourceManagerEndpoint"));
    let stamp = if arm.is_set() {
        arm.text().and_then(Cloud::stamp)
    } else {
        let text = portal.text().unwrap_or_default().to_ascii_lowercase();
        let rest = text.strip_prefix("https://portal.");
        rest.and_then(|rest| Cloud::stamp(&format!("https://management.{rest}")))
    };
    let advice = "Give the stamp's portal, such as `https://portal.REGION.DOMAIN/`.";
    let given = arm.or(portal).required(advice);
    if stamp.is_none() && given.is_set() {
        given.problem("is not a stamp's address", advice);
    }
    stamp.unwrap_or(Cloud::of(CloudName::AzureStackCloud))
}

pub fn arm_endpoint(model: &Model) -> Node {
    if !model.cloud.is_stamp() {
        return nothing();
    }
    let profile = profile(&model.root);
    profile.leave_out(
        "azureEnvironmentSpecConfig dependenciesLocation",
        "A cluster file's `mirrors` say where machines download from.",
    );
    profile.leave_out("customCloudSourcesList", "`mirrors.packages` names Ubuntu's archive.");
    profile.leave_out(
        "customCloudRootCertificates",
        "Machines trust the stamp's own authority. `trustBundle` adds others.",
    );
    profile.get("portalURL").translate(&*model.cloud.to_string())
}

/// Under AD FS, the word that stands for the tenant.
pub fn tenant(model: &Model) -> Node {
    let system = profile(&model.root).get("identitySystem");
    match system.choice(&["azure_ad", Authority::ADFS]) {
        Some(Authority::ADFS) => system.translate(Authority::ADFS),
        _ => nothing(),
    }
}

/// The cluster file's key for what `servicePrincipalProfile.secret` holds.
pub fn credential_key(model: &Model) -> &'static str {
    let method = profile(&model.root).get("authenticationMethod");
    match method.choice(&["client_secret", "client_certificate"]) {
        Some("client_certificate") => "clientCertificate",
        _ => "clientSecret",
    }
}

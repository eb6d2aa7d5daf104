//! Stands in for the values that only a real Azure account has. They are the same every time, so a
//! file that is submitted twice is one cluster.

use touchpaper_cluster::{Distribution, Document, Failure, Overrides};
use touchpaper_sandbox::Sandbox;

pub const SUBSCRIPTION: &str = "5a4db0c5-0000-4000-8000-000000000001";
/// A version, so that the image follows from the machines' architecture.
const RELEASE: &str = "4.22.0";
const CLIENT_ID: &str = "5a4db0c5-0000-4000-8000-000000000002";
const CLIENT_SECRET: &str = "sandbox~not-a-real-secret";
const WINDOWS_PASSWORD: &str = "Sandbox~not-a-real-passw0rd";
const VAULT: &str = "resourceGroups/sandbox/providers/Microsoft.KeyVault/vaults/sandbox";
const CERTIFICATE: &str =
    "https://sandbox.vault.azure.net/secrets/tls/5a4db0c5000040008000000000000003";
/// Its private half was never kept.
const SSH_KEY: &str = "ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQCMFBeR7ZQbpBAwoOrd/v6+KsoibBCqzHajEglFB+mMIjb73LLiFun1HO+qc4dVwDQJ+kERvROSLdO0QPilGfzLIF23XpuMa+02VzHWyS6s7Ta7Pfz6KRcXMk3CGhn6C3haIxli2+1q40/Hw+iS0Rw2MEqDna+weqjaYPh1JrmEp87i5Vdbu3aQ3WUmYiRazzJGZuNfmx48q9hltSPUVTDLCCV+LHoPUHS+7k1Sahpv59m/oilP4YfDLUQr428y7TBa1KecIkWBt+oLPa057AZTH9IqKPvoQvFmaCRUXGfAAgqakhHJ8idiS/LD2vBqtRe5pbxrnYpCQZeV0Cearm0N sandbox";
/// Supplying one value can bring the next lack to light.
const ROUNDS: usize = 4;

/// Reads a file, filling in whichever of those values it is refused for or still lacks.
pub fn read(bytes: &[u8], overrides: &Overrides) -> Result<Document, Vec<Failure>> {
    let mut overrides = overrides.clone();
    overrides.defaults.push(("subscription".to_owned(), SUBSCRIPTION.to_owned()));
    let mut read = touchpaper_cluster::read(bytes, &overrides);
    for _ in 0..ROUNDS {
        let problems = read.as_ref().map_or_else(Clone::clone, Document::missing);
        let home = read.as_ref().ok().map(|document| document.cluster.home());
        // An apimodel's blank portal tells of a stamp before its region can be read.
        let is_stamp = problems.iter().any(|it| it.target().ends_with("portalURL"));
        let supplied = problems.iter().flat_map(|it| match it.target() {
            "region" | "location" if is_stamp => vec![(it.target().to_owned(), "local".to_owned())],
            place if place.ends_with("clusterOSImage") => {
                let account = home.as_ref().map(|cloud| cloud.blob_endpoint("images"));
                Vec::from_iter(account.map(|it| (place.to_owned(), format!("{it}/vhds/rhcos.vhd"))))
            }
            place => supply(place),
        });
        let fresh: Vec<_> =
            supplied.filter(|default| !overrides.defaults.contains(default)).collect();
        if fresh.is_empty() {
            break;
        }
        overrides.defaults.extend(fresh);
        read = touchpaper_cluster::read(bytes, &overrides);
    }
    let Some(release) = read.as_ref().ok().and_then(stand_in_release) else { return read };
    overrides.set.push(("release".to_owned(), release));
    let mut document = touchpaper_cluster::read(bytes, &overrides)?;
    document.warnings.push(Failure::invalid(
        "release",
        "has a digest that only the real registry can serve",
        "The sandbox installs a stand-in for 4.22.0, by that one's digest.",
    ));
    Ok(document)
}

fn stand_in_release(document: &Document) -> Option<String> {
    let Distribution::OpenShift(config) = &document.cluster.distribution else { return None };
    let release = config.release.as_ref()?;
    Sandbox::pinned_release(release).filter(|served| served != release)
}

/// Defaults for the field at `place`. A default never replaces what the file says.
fn supply(place: &str) -> Vec<(String, String)> {
    let at = |path: &str, value: &str| (format!("{place}{path}"), value.to_owned());
    let field = place.to_lowercase();
    let is = |endings: &[&str]| endings.iter().any(|ending| field.ends_with(ending));
    match field.as_str() {
        "release" => vec![at("", RELEASE)],
        "serviceprincipal" => vec![at(".clientId", CLIENT_ID), at(".clientSecret", CLIENT_SECRET)],
        "name" | "cluster_name" => vec![at("", "sandbox")],
        "region" | "location" => vec![at("", "centralus")],
        "jumpbox.keys" => vec![("ssh.keys".to_owned(), SSH_KEY.to_owned())],
        _ if is(&[".portalurl"]) => vec![at("", "https://portal.local.azurestack.external/")],
        _ if is(&[".dnsprefix"]) => vec![at("", "sandbox")],
        _ if is(&["serviceprincipalprofile.clientid", "identity.clientid"]) => {
            vec![at("", CLIENT_ID)]
        }
        _ if is(&[
            "serviceprincipalprofile.secret",
            "serviceprincipal.clientsecret",
            "identity.clientsecret",
        ]) =>
        {
            vec![at("", CLIENT_SECRET)]
        }
        _ if is(&["windowsprofile.adminpassword", "windows.password"]) => {
            vec![at("", WINDOWS_PASSWORD)]
        }
        _ if is(&["sourcevault.id"]) => {
            vec![at("", &format!("/subscriptions/{SUBSCRIPTION}/{VAULT}"))]
        }
        _ if is(&[".certificateurl"]) => vec![at("", CERTIFICATE)],
        _ if is(&["ssh.keys", ".keydata", ".publickey", "sshkey"]) => vec![at("", SSH_KEY)],
        _ => Vec::new(),
    }
}

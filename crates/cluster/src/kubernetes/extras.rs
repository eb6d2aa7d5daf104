//! `addons`, `manifests` and `backup`.

use std::time::Duration;

use url::Url;

use super::{Addons, Backups, Manifest, secret};
use crate::input::Field;
use crate::values::duration;
use crate::{Failure, Secrets, limits};

pub fn addons(field: &Field) -> Addons {
    // A cluster that was installed without the driver may have one of its owner's.
    let has_disks = field.installed().kubernetes().is_none_or(|it| it.addons.azure_disk);
    Addons {
        azure_disk: field.get("azureDisk").flag().unwrap_or(has_disks),
        azure_files: field.get("azureFiles").is_on(),
        metrics_server: field.get("metricsServer").is_on(),
    }
}

pub fn backups(field: &Field) -> Backups {
    let usual = Backups::default();
    let range = Duration::from_hours(1)..=Duration::from_hours(30 * 24);
    let every = field.get("every").parse(|text| duration::within(text, &range));
    Backups {
        enabled: field.get("enabled").flag().unwrap_or(usual.enabled),
        every_seconds: every.map_or(usual.every_seconds, |it| it.as_secs()),
        keep: field.get("keep").number(1..=limits::BACKUPS).unwrap_or(usual.keep),
    }
}

pub fn manifests(list: &Field, secrets: &mut Secrets) -> Vec<Manifest> {
    let (mut all, mut bytes) = (Vec::<Manifest>::new(), 0);
    for entry in list.items_up_to(limits::OWN_MANIFESTS, "manifests") {
        let name = entry.get("name").required("Name the manifest.").spelt(name).unwrap_or_default();
        if !name.is_empty() && all.iter().any(|earlier| earlier.name == name) {
            entry.get("name").problem("is the name of an earlier manifest", "Give each its own.");
        }
        let (content, url, sum) =
            (entry.get("content").secret(), entry.get("url"), entry.get("sha256"));
        let mut download = None;
        if url.is_set() || sum.is_set() {
            if content.is_set() {
                content.problem("cannot be used with `url`", "Keep one of the two.");
            }
            let url = url.required("Say where the manifest is.").spelt(public_url);
            download = url.zip(sum.required("`sha256sum FILE` prints it.").spelt(checksum));
        } else if let Some(text) = own_text(content) {
            bytes += text.len();
            secrets.insert(format!("{}{name}", secret::MANIFEST_PREFIX), text);
        }
        all.push(Manifest { name, download });
    }
    if bytes > limits::OWN_MANIFEST_BYTES {
        let message = format!("have more than {} KiB of text", limits::OWN_MANIFEST_BYTES / 1024);
        list.problem(message, "Give the large ones by `url` and `sha256`.");
    }
    all
}

/// With Unix line ends, so that a file from Windows is no change.
fn own_text(content: Field) -> Option<String> {
    let advice = "Give the objects as text, `{fromFile: PATH}`, or a `url`.";
    let content = content.required(advice);
    content.text()?;
    let text = content.verbatim()?.replace("\r\n", "\n");
    if !text.contains("kind") {
        content.problem("holds no Kubernetes object", advice);
    }
    Some(text)
}

fn name(text: &str) -> Result<String, Failure> {
    let is_legal = text.len() <= 40
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let refusal =
        || Failure::invalid_value("is not a name", "Use up to 40 letters, digits and dashes.");
    is_legal.then(|| text.to_ascii_lowercase()).ok_or_else(refusal)
}

/// The record holds it, so it may have no login and no signature.
fn public_url(text: &str) -> Result<String, Failure> {
    let is_public = |url: &Url| {
        url.scheme() == "https"
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
    };
    let advice =
        "Give an `https://` address without a login or a query. Use `content` for a private file.";
    let url = Url::parse(text).ok().filter(is_public);
    url.map(String::from).ok_or_else(|| Failure::invalid_value("is not a public URL", advice))
}

fn checksum(text: &str) -> Result<String, Failure> {
    let digits = text.to_ascii_lowercase().trim_start_matches("sha256:").to_owned();
    if digits.len() != 64 || !digits.bytes().all(|it| it.is_ascii_hexdigit()) {
        let advice = "`sha256sum FILE` prints it.";
        return Err(Failure::invalid_value("is not 64 hexadecimal digits", advice));
    }
    Ok(digits)
}

//! Names of clusters, domains, regions and Azure resources.

use crate::{Authority, Failure, limits};

/// Azure refuses these as whole names of public endpoints.
const RESERVED_WORDS: &str = "access azure bing bizspark biztalk cortana directx dotnet dynamics \
    excel exchange forefront groove hololens hyperv kinect lync msdn o365 office office365 \
    onedrive onenote outlook powerpoint sharepoint skype visio visualstudio web.config xbox";

/// A cluster's name goes into URLs, blob names and DNS as it is.
pub fn check_name(name: &str) -> Result<(), Failure> {
    let message = if name.len() > limits::NAME_LENGTH {
        format!("is longer than {} characters", limits::NAME_LENGTH)
    } else if !name.starts_with(|c: char| c.is_ascii_lowercase()) {
        "must start with a lowercase letter".to_owned()
    } else if !is_domain(name) {
        "must be lowercase letters and digits, with dashes or dots only between them".to_owned()
    } else {
        return Ok(());
    };
    Err(Failure::invalid("name", message, "Choose a name such as `team-dev1`."))
}

/// For a name from which public endpoints are named.
pub fn check_not_reserved(name: &str) -> Result<(), Failure> {
    let message = match ["microsoft", "windows"].iter().find(|word| name.contains(**word)) {
        Some(word) => format!("contains `{word}`, which Azure reserves"),
        None if name.starts_with("login") => "starts with `login`, which Azure reserves".to_owned(),
        None if RESERVED_WORDS.split(' ').any(|word| word == name) => {
            "is a word that Azure reserves".to_owned()
        }
        None => return Ok(()),
    };
    Err(Failure::invalid("name", message, "Choose another name."))
}

pub fn is_domain(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.trim_matches('-') == label
            && label.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

pub fn domain(text: &str) -> Result<String, Failure> {
    let domain = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    if !is_domain(&domain) {
        return Err(Failure::invalid_value(
            "is not a domain name",
            "Write one such as `example.com`.",
        ));
    }
    Ok(domain)
}

/// `East US 2`, and the portal's `(US) East US 2`, are `eastus2`.
pub fn region(text: &str) -> Result<String, Failure> {
    let name = text.strip_prefix('(').and_then(|rest| rest.split_once(')')).map_or(text, |p| p.1);
    let region = name.split_whitespace().collect::<String>().to_ascii_lowercase();
    let is_region = region.len() <= 40
        && region.starts_with(|c: char| c.is_ascii_lowercase())
        && region.bytes().all(|b| b.is_ascii_alphanumeric());
    if !is_region {
        let advice =
            "Write one such as `eastus2`. `az account list-locations -o table` lists them.";
        return Err(Failure::invalid_value("is not the name of an Azure region", advice));
    }
    Ok(region)
}

pub fn guid(text: &str) -> Result<String, Failure> {
    let guid = text.trim_matches(['{', '}']).to_ascii_lowercase();
    let is_guid = guid.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && guid.bytes().all(|b| b == b'-' || b.is_ascii_hexdigit());
    if !is_guid {
        let advice = "Give the id, not the name: 32 hexadecimal digits, grouped 8-4-4-4-12.";
        return Err(Failure::invalid_value("is not a GUID", advice));
    }
    Ok(guid)
}

/// AD FS has a word in place of an id.
pub fn tenant(text: &str) -> Result<String, Failure> {
    if text.eq_ignore_ascii_case(Authority::ADFS) {
        Ok(Authority::ADFS.to_owned())
    } else {
        guid(text)
    }
}

pub fn resource_group(text: &str) -> Result<String, Failure> {
    let allowed = |c: char| c.is_alphanumeric() || "_-.()".contains(c);
    if text.chars().count() > 90 || !text.chars().all(allowed) || text.ends_with('.') {
        let advice = "Use up to 90 letters, digits and `_-.()`, not ending in a dot.";
        return Err(Failure::invalid_value("is not the name of a resource group", advice));
    }
    Ok(text.to_owned())
}

/// The name of something that already exists, safe to put in a resource id.
pub fn resource(text: &str) -> Result<String, Failure> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if text.len() > 128 || !text.chars().all(allowed) || text.ends_with('.') {
        let advice = "Give the name, not the id: letters, digits and `_-.`, not ending in a dot.";
        return Err(Failure::invalid_value("is not a name that Azure allows", advice));
    }
    Ok(text.to_owned())
}

pub fn zone(text: &str) -> Result<String, Failure> {
    match text.parse::<u8>() {
        Ok(zone @ 1..=9) => Ok(zone.to_string()),
        _ => Err(Failure::invalid_value(
            "is not an availability zone",
            "Use numbers, such as [1, 2, 3].",
        )),
    }
}

//! Address ranges.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};

use crate::Failure;

/// Azure keeps the first four addresses of a subnet, and the last.
pub const RESERVED_PER_SUBNET: u64 = 5;

const NOT_FOR_VNETS: [Ipv4Net; 5] = [
    Ipv4Net::new_assert(Ipv4Addr::new(127, 0, 0, 0), 8),
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
    Ipv4Net::new_assert(Ipv4Addr::new(169, 254, 0, 0), 16),
    Ipv4Net::new_assert(Ipv4Addr::new(224, 0, 0, 0), 4),
    Ipv4Net::new_assert(Ipv4Addr::BROADCAST, 32),
];

pub fn cidr(text: &str) -> Result<IpNet, Failure> {
    let range: IpNet = text.split_whitespace().collect::<String>().parse().map_err(|_| {
        Failure::invalid_value("is not an address range", "Write one such as `10.0.0.0/16`.")
    })?;
    if range != range.trunc() {
        let advice = format!("Write `{}`.", range.trunc());
        return Err(Failure::invalid_value(
            "does not start at the first address of its range",
            advice,
        ));
    }
    match NOT_FOR_VNETS.into_iter().find(|reserved| overlap(range, (*reserved).into())) {
        Some(reserved) => Err(Failure::invalid_value(
            format!("overlaps {reserved}, which Azure reserves"),
            "Choose a private range, such as one within `10.0.0.0/8`.",
        )),
        None => Ok(range),
    }
}

/// Where traffic may come from: a range, or one address.
pub fn source(text: &str) -> Result<IpNet, Failure> {
    let range = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    let range = range.map_err(|_| {
        Failure::invalid_value(
            "is not an address or a range",
            "Write one such as `203.0.113.0/24`.",
        )
    })?;
    if range != range.trunc() {
        let advice = format!("Write `{}` for one address, or `{}`.", range.addr(), range.trunc());
        return Err(Failure::invalid_value(
            "does not start at the first address of its range",
            advice,
        ));
    }
    Ok(range)
}

pub fn overlap(one: IpNet, other: IpNet) -> bool {
    one.contains(&other) || other.contains(&one)
}

/// How many blocks with the longer `prefix` fit in `range`.
pub fn blocks(range: IpNet, prefix: u32) -> u64 {
    prefix.checked_sub(range.prefix_len().into()).map_or(0, |bits| 2u64.saturating_pow(bits))
}

/// A host that is reached without a proxy.
pub fn proxy_exception(text: &str) -> Result<String, Failure> {
    if text == "*" || text.parse::<std::net::IpAddr>().is_ok() || text.parse::<IpNet>().is_ok() {
        return Ok(text.to_owned());
    }
    let domain = text.strip_prefix('.').unwrap_or(text);
    super::names::domain(domain).map(|_| text.to_ascii_lowercase()).map_err(|_| {
        let advice = "Separate entries with commas. Write `.example.com` for all its subdomains.";
        Failure::invalid_value("has an entry that is no domain, address or range", advice)
    })
}

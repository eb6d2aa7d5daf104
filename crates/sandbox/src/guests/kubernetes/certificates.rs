//! The certificates that kubeadm gives a member, and the one that each kubelet renews by itself.

use std::time::Duration;

use time::OffsetDateTime;
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use super::orders::Orders;
use super::provision::Obstacle;
use super::{authorities, membership};
use crate::guests::pki::{Pair, Profile, Purpose};
use crate::world::World;

pub(super) const YEAR: Duration = Duration::from_hours(365 * 24);
/// A kubelet renews its certificate when 70 to 90% of a year have passed. So a real one survives a
/// stop of between 36 days and a year, and a simulated one only the shortest.
const KUBELET_MARGIN: Duration = Duration::from_hours(36 * 24);

/// Follows a machine's power. Whatever ran on it ends when it goes off.
pub(super) fn note_power(world: &mut World, machine: &str, is_on: bool) {
    let (now, hosts) = (world.now, &mut world.guests.kubernetes.hosts);
    if hosts.get(machine).is_none_or(|host| host.off_since.is_none() == is_on) {
        return;
    }
    let Some(host) = hosts.get_mut(machine) else { return };
    host.has_expired_kubelet |= host.off_since.is_some_and(|since| now > since + KUBELET_MARGIN);
    host.off_since = (!is_on).then_some(now);
    host.commands.iter_mut().for_each(|run| run.next = None);
}

/// `kubeadm certs renew all`, and a new certificate for the member's kubelet.
pub(super) fn renew(world: &mut World, machine: &str) -> Result<(), Obstacle> {
    let missing =
        || Obstacle::fatal("failed to load the CA: open /etc/kubernetes/pki/ca.crt: no such file");
    let key = membership(world, machine).ok_or_else(missing)?.cluster.clone();
    let (now, first_key) = (world.now, key_from_extension(world, machine));
    let cluster = world.guests.kubernetes.clusters.get_mut(&key).ok_or_else(missing)?;
    let (names, end) = read(&cluster.serving).ok_or_else(missing)?;
    for (own, member) in &mut cluster.members {
        member.certified_until =
            Some(if own == machine { now + YEAR } else { member.certified_until.unwrap_or(end) });
    }
    if cluster.authority_key.is_empty() {
        cluster.authority_key = first_key.ok_or_else(missing)?;
    }
    // A client may reach any member that runs.
    let ends =
        cluster.members.values().filter_map(|it| it.certified_until).filter(|end| *end > now);
    let until = ends.min().unwrap_or(now);
    let authority =
        Pair { certificate: cluster.authority.clone(), key: cluster.authority_key.clone() };
    let profile = Profile {
        name: "kube-apiserver",
        purpose: Purpose::Server { names },
        from: until - YEAR,
        until,
    };
    cluster.serving =
        profile.issue(Some(&authority)).map_err(|error| Obstacle::fatal(error.to_string()))?;
    if let Some(host) = world.guests.kubernetes.hosts.get_mut(machine) {
        host.has_expired_kubelet = false;
    }
    Ok(())
}

/// State that an earlier release stored has the CA's key only there.
fn key_from_extension(world: &World, machine: &str) -> Option<String> {
    let found = world.cloud.get(machine)?;
    let mut all =
        world.cloud.children(machine, "extensions").filter_map(|it| Orders::read(world, found, it));
    Some(authorities::file(&all.next()?, "ca.key").to_owned())
}

/// Its names and its end.
fn read(serving: &Pair) -> Option<(Vec<String>, OffsetDateTime)> {
    let (_, pem) = parse_x509_pem(serving.certificate.as_bytes()).ok()?;
    let certificate = pem.parse_x509().ok()?;
    let name = |it: &GeneralName| match it {
        GeneralName::DNSName(name) => Some((*name).to_owned()),
        GeneralName::IPAddress(bytes) => {
            Some(std::net::IpAddr::from(<[u8; 4]>::try_from(*bytes).ok()?).to_string())
        }
        _ => None,
    };
    let names =
        certificate.subject_alternative_name().ok()??.value.general_names.iter().filter_map(name);
    Some((names.collect(), certificate.validity().not_after.to_datetime()))
}

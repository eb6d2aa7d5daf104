//! Azure Stack Hub: what a stamp is called, where it answers, and whom it signs in.
//!
//! A stamp shares the world's directory, subscriptions and store. A resource belongs to the stamp
//! whose region its group is in. What its Resource Manager refuses is in `arm::stamp`.

mod adfs;
mod metadata;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::arm::{self, Cloud, id};
use crate::signin::{Audience, Caller};
use crate::wire::{self, Request, Response, Unreachable};
use crate::world::{CLOUDS, World};
use crate::{Sandbox, key_vault, storage};

/// What AD FS calls its only tenant.
pub(crate) const ADFS_TENANT: &str = "adfs";
const SID_PREFIX: &str = "S-1-5-21-";

/// One installation of Azure Stack Hub.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// Such as `management.local.azurestack.external`. It need not hold the region.
    pub arm_host: String,
    pub region: String,
    /// Whether principals sign in at the stamp's own AD FS, and not at Entra.
    pub adfs: bool,
}

impl Stamp {
    /// What its host names end in.
    pub fn suffix(&self) -> &str {
        self.arm_host.strip_prefix("management.").unwrap_or(&self.arm_host)
    }

    /// What the stamp calls the principal that has this object id in the directory.
    pub fn object_id(&self, object_id: &str) -> String {
        let Some(guid) = Uuid::try_parse(object_id).ok().filter(|_| self.adfs) else {
            return object_id.to_owned();
        };
        let parts = [96, 64, 32, 0].map(|shift| ((guid.as_u128() >> shift) as u32).to_string());
        format!("{SID_PREFIX}{}", parts.join("-"))
    }

    /// The reverse of [`Self::object_id`]. `None` for what is not of the stamp's form.
    pub(crate) fn directory_id(&self, own: &str) -> Option<String> {
        if !self.adfs {
            return Some(own.to_owned());
        }
        let parts = own.strip_prefix(SID_PREFIX)?.split('-').map(|part| part.parse().ok());
        let parts: [u32; 4] = parts.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        let guid = parts.into_iter().fold(0, |whole, part| whole << 32 | u128::from(part));
        Some(Uuid::from_u128(guid).to_string())
    }

    /// The tenant that a client names in order to sign in to this one.
    pub(crate) fn tenant<'a>(&self, tenant_id: &'a str) -> &'a str {
        if self.adfs { ADFS_TENANT } else { tenant_id }
    }

    pub(crate) fn login_host(&self) -> String {
        if self.adfs { format!("adfs.{}", self.suffix()) } else { CLOUDS[0].login.to_owned() }
    }

    pub(crate) fn vault_suffix(&self) -> String {
        format!("vault.{}", self.suffix())
    }

    /// What follows the label in the name of a public address.
    pub(crate) fn address_suffix(&self) -> String {
        let domain = self.suffix().strip_prefix(&format!("{}.", self.region));
        format!("{}.cloudapp.{}", self.region, domain.unwrap_or(self.suffix()))
    }

    /// The storage account that a host name is meant for, whether or not there is one.
    pub(crate) fn account_at<'a>(&self, host: &'a str) -> Option<&'a str> {
        label(host, &format!("blob.{}", self.suffix()))
    }

    fn deployment_id(&self) -> Uuid {
        Uuid::new_v5(&Uuid::NAMESPACE_DNS, self.arm_host.as_bytes())
    }

    /// Its host is internal, so a client can only be told it. Storage takes no tokens.
    pub(crate) fn audience(&self, service: Audience) -> Option<String> {
        let service = match service {
            Audience::Arm => "management",
            Audience::Vault => "vault",
            Audience::Storage => return None,
        };
        let (guid, name) = (self.deployment_id(), self.deployment_id().as_fields().0);
        Some(match self.adfs {
            true => format!("https://{service}.adfs.n{name:08x}.selfhost.local/{guid}"),
            false => format!("https://{service}.n{name:08x}.onmicrosoft.com/{guid}"),
        })
    }

    fn has_audience(&self, resource: &str) -> bool {
        let services = [Audience::Arm, Audience::Vault];
        services.into_iter().filter_map(|it| self.audience(it)).any(|own| own == resource)
    }

    fn owns(&self, host: &str) -> bool {
        host == self.arm_host
            || label(host, self.suffix()) == Some("adfs")
            || label(host, &self.vault_suffix()).is_some()
            || label(host, &self.address_suffix()).is_some()
            || self.account_at(host).is_some()
    }

    /// Whether one of its own host names resolves to a service, at present.
    pub(crate) fn serves(&self, world: &World, host: &str) -> bool {
        host == self.arm_host
            || host == self.login_host()
            || label(host, &self.vault_suffix()).is_some()
            || storage::serves(world, host)
    }

    /// Answers at one of its own host names.
    pub(crate) fn handle(
        &self,
        world: &mut World,
        host: &str,
        request: &Request,
    ) -> Result<Response, Unreachable> {
        if !self.serves(world, host) {
            return Err(Unreachable(format!("lookup {host}: no such host")));
        }
        let is_discovery = wire::path(request).trim_matches('/') == "metadata/endpoints";
        match self.account_at(host) {
            Some(account) => storage::handle(world, account, request),
            None if host == self.login_host() => Ok(adfs::handle(world, self, request)),
            None if host != self.arm_host => key_vault::handle(world, host, request),
            None if is_discovery => Ok(metadata::answer(self, request)),
            None => Ok(arm::stamp::reworded(self, request, arm::handle(world, request))),
        }
    }
}

/// The one label that a host has before a suffix.
fn label<'a>(host: &'a str, suffix: &str) -> Option<&'a str> {
    host.split_once('.').filter(|(_, rest)| *rest == suffix).map(|(label, _)| label)
}

#[derive(Default, Serialize, Deserialize)]
pub struct Stamps {
    /// The one that was last provided comes first, and so has its region if another shares it.
    all: Vec<Stamp>,
    /// In lower case.
    withdrawn: BTreeSet<String>,
}

impl Stamps {
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(crate) fn has_entra(&self) -> bool {
        self.all.iter().any(|stamp| !stamp.adfs)
    }

    pub(crate) fn of_region(&self, region: &str) -> Option<&Stamp> {
        self.all.iter().find(|stamp| stamp.region.eq_ignore_ascii_case(region))
    }

    pub(crate) fn of_host(&self, host: &str) -> Option<&Stamp> {
        self.all.iter().find(|stamp| stamp.owns(&host.to_ascii_lowercase()))
    }

    pub(crate) fn of_request(&self, request: &Request) -> Option<&Stamp> {
        self.of_host(request.uri().host()?)
    }

    pub(crate) fn of_audience(&self, resource: &str) -> Option<&Stamp> {
        self.all.iter().find(|stamp| stamp.has_audience(resource))
    }

    pub(crate) fn is_withdrawn(&self, what: &str) -> bool {
        self.withdrawn.contains(&id::key(what))
    }
}

impl Cloud {
    /// The stamp that holds a group or a resource.
    pub fn stamp_holding(&self, id: &str) -> Option<&Stamp> {
        let stamps = Some(&self.stamps).filter(|stamps| !stamps.is_empty())?;
        stamps.of_region(self.region(id::group_id(id)))
    }

    /// Whether an id lies in a group of another cloud than the one that is being called.
    pub(crate) fn is_hidden_from(&self, caller: &Caller, id: &str) -> bool {
        let [holder, called] = [self.stamp_holding(id), caller.stamp.as_ref()];
        holder.map(|it| &it.region) != called.map(|it| &it.region)
            && self.get(id::group_id(id)).is_some()
    }
}

impl World {
    pub fn stamp_of(&self, region: &str) -> Option<&Stamp> {
        self.cloud.stamps.of_region(region)
    }
}

impl Sandbox {
    /// Adds a stamp, or replaces the one that has its host.
    pub fn provide_stamp(&self, stamp: Stamp) {
        let [arm_host, region] = [&stamp.arm_host, &stamp.region].map(|name| id::key(name));
        self.change(|world| {
            world.open_every_series(&region);
            let all = &mut world.cloud.stamps.all;
            all.retain(|known| known.arm_host != arm_host);
            all.insert(0, Stamp { arm_host, region, ..stamp });
        });
    }

    pub fn stamp_at(&self, arm_host: &str) -> Option<Stamp> {
        self.read(|world| world.cloud.stamps.all.iter().find(|it| it.arm_host == arm_host).cloned())
    }

    /// Takes from every stamp what its operator must add: a namespace such as `Microsoft.Storage`,
    /// an image as `publisher:offer:sku`, or an extension as `publisher.type`.
    pub fn withdraw_from_stamp(&self, what: &str) {
        self.change(|world| world.cloud.stamps.withdrawn.insert(id::key(what)));
    }
}

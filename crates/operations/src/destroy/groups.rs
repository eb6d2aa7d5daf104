//! Deletes our own groups whole, and picks what is ours out of any other.

use std::collections::BTreeMap;

use touchpaper_azure::{Precondition, Resource, ResourceId};
use touchpaper_blueprint::{OWNER_KEY, VOLUME_KEY};
use touchpaper_engine::{Error, Outcome};

use super::listings::{listing, newest};
use super::{Entries, Remover, may_be_a_copy};
use crate::job::LATER;

/// A record names this many of the things that stay in one group.
const MOST_NAMED: usize = 50;
/// And this many of the volumes that go with one.
const MOST_VOLUMES: usize = 1000;

/// What shows that a resource is ours.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Proof {
    AnyMark,
    /// Only our `uid` tag counts. This is for a group that is neither ours nor named by the user,
    /// where another cluster from the same bundle may have written the cluster's own tag.
    UidOnly,
}

enum Fate {
    Gone,
    Going,
    /// Something else still uses it.
    InUse(String),
    Stays,
}

impl Remover<'_> {
    pub async fn remove_everything(&mut self) -> Result<Outcome, Error> {
        let mut waiting_for = Vec::new();
        for name in self.footprint.own_groups.clone() {
            waiting_for.extend(self.delete_group(&name).await?);
        }
        for name in self.footprint.borrowed_groups.clone() {
            let group = self.group(&name);
            self.ledger.keep(group.to_string(), "The resource group is yours.");
            waiting_for.extend(self.vacate(&group, Proof::AnyMark).await?);
        }
        if waiting_for.is_empty() {
            self.report_locks()?;
            waiting_for.extend(self.purge_vaults().await?);
        }
        Ok(if waiting_for.is_empty() {
            Outcome::Done
        } else {
            Outcome::wait(LATER, waiting_for.join(", and "))
        })
    }

    /// Says what is awaited, until the group is gone or nothing more can go.
    pub async fn delete_group(&mut self, name: &str) -> Result<Option<String>, Error> {
        let id = self.group(name);
        let Some(group) = self.app.arm.group(&id).await? else {
            self.ledger.confirm_gone(&id);
            return Ok(None);
        };
        if !self.has_our_uid(&group.tags) {
            self.ledger
                .keep(id.to_string(), "It does not carry this cluster's touchpaper_uid tag.");
            return self.vacate(&id, Proof::UidOnly).await;
        }
        let mut awaited = format!("the resource group {name} to be deleted");
        if !group.deleting {
            let repeated = self.ledger.removing.contains(&id.to_string());
            self.note_volumes(&id).await?;
            let asked = self.app.arm.begin_delete_group(&id).await;
            if self.unless_locked(&id, asked)?.is_none() {
                return self.vacate(&id, Proof::AnyMark).await;
            }
            if repeated {
                awaited += &self.survivors(&id).await?;
            }
        } else if self.last_look {
            awaited += &self.survivors(&id).await?;
        }
        self.ledger.await_removal(&id);
        Ok(Some(awaited))
    }

    /// Enters the cluster's volumes, which go with its group whatever their reclaim policy.
    async fn note_volumes(&mut self, group: &ResourceId) -> Result<(), Error> {
        let listed = listing(self.app, group).await?;
        for volume in listed.iter().filter(|it| it.tags.contains_key(VOLUME_KEY)).take(MOST_VOLUMES)
        {
            self.ledger.await_removal(&volume.id);
        }
        Ok(())
    }

    /// Names what keeps a group from going.
    async fn survivors(&mut self, group: &ResourceId) -> Result<String, Error> {
        let mut left = listing(self.app, group).await?;
        left.truncate(MOST_NAMED);
        for resource in &left {
            self.ledger.keep(resource.id.to_string(), "Azure has not deleted it.");
        }
        let names = Vec::from_iter(left.iter().map(|it| it.id.name())).join(", ");
        Ok(format!(" (it still holds {names}, which something outside it may be using)"))
    }

    /// Each pass deletes what nothing else uses any more, so no order need be known.
    pub(super) async fn vacate(
        &mut self,
        group: &ResourceId,
        proof: Proof,
    ) -> Result<Option<String>, Error> {
        let listed = listing(self.app, group).await?;
        let (ours, foreign): (Vec<_>, Vec<_>) =
            listed.into_iter().partition(|it| self.proves(proof, it));
        let (machines, others): (Vec<_>, Vec<_>) =
            ours.into_iter().map(|it| it.id).partition(is_machine);
        for batch in [machines, others] {
            if let Some(awaited) = self.delete_all(&batch).await? {
                return Ok(Some(awaited));
            }
        }
        if !self.locks.is_empty() {
            return Ok(None);
        }
        let mut unlisted = self.ledger.removing_below(group);
        let newest = newest(self.app, group).await?.into_iter();
        unlisted.extend(newest.filter(|it| self.proves(proof, it)).map(|it| it.id));
        if let Some(awaited) = self.delete_all(&unlisted).await? {
            return Ok(Some(awaited));
        }
        for deployment in self.our_deployments(group).await? {
            self.app.arm.delete_deployment(group, &deployment.name).await?;
        }
        for resource in foreign.iter().take(MOST_NAMED) {
            let reason = if self.is_marked(proof, &resource.tags) {
                "It may be a backup: it has this cluster's tag, but nothing shows that the cluster made it."
            } else {
                "No tag marks it as this cluster's."
            };
            self.ledger.keep(resource.id.to_string(), reason);
        }
        Ok(None)
    }

    pub(super) fn proves(&self, proof: Proof, resource: &Resource) -> bool {
        self.is_marked(proof, &resource.tags) && !may_be_a_copy(resource)
    }

    fn is_marked(&self, proof: Proof, tags: &BTreeMap<String, String>) -> bool {
        self.has_our_uid(tags) || (proof == Proof::AnyMark && self.owns(tags))
    }

    /// Says what is awaited. What a locked resource uses is not worth waiting for.
    pub(super) async fn delete_all(&mut self, ids: &[ResourceId]) -> Result<Option<String>, Error> {
        let (mut going, mut in_use) = (None, None);
        for id in ids {
            match self.delete(id).await? {
                Fate::Going => going = Some(format!("{} to be deleted", id.name())),
                Fate::InUse(why) => in_use = Some(format!("{} to be deleted ({why})", id.name())),
                Fate::Gone | Fate::Stays => {}
            }
        }
        let own_locks = self.locks.iter().any(|lock| {
            lock.target.as_deref().is_some_and(|id| ResourceId::new(id).kind().is_some())
        });
        Ok(going.or(in_use.filter(|_| !own_locks)))
    }

    async fn delete(&mut self, id: &ResourceId) -> Result<Fate, Error> {
        let Ok(version) = id.api() else {
            self.ledger.keep(id.to_string(), "Touchpaper cannot delete resources of this type.");
            return Ok(Fate::Stays);
        };
        // The group's listing lags behind.
        let Some(found) = self.app.arm.get(id, version).await? else {
            self.ledger.confirm_gone(id);
            return Ok(Fate::Gone);
        };
        if found["tags"][OWNER_KEY].as_str().is_some_and(|uid| uid != self.record.uid) {
            self.ledger.keep(id.to_string(), "It is now another cluster's.");
            return Ok(Fate::Stays);
        }
        if found["properties"]["provisioningState"] != "Deleting" {
            crate::machine_parts::mark_disks(self.app, &found, &self.record.uid).await?;
            let asked = self.app.arm.delete(id, version, Precondition::Always).await;
            if let Some(error) = asked.as_ref().err().filter(|error| is_in_use(error)) {
                self.ledger.keep(id.to_string(), error.message());
                return Ok(Fate::InUse(format!("{}: {}", error.code(), error.message())));
            }
            if self.unless_locked(id, asked)?.is_none() {
                return Ok(Fate::Stays);
            }
        }
        self.ledger.await_removal(id);
        Ok(Fate::Going)
    }
}

pub(super) fn is_machine(id: &ResourceId) -> bool {
    let kind = id.kind().unwrap_or_default().to_lowercase();
    kind.ends_with("/virtualmachines") || kind.ends_with("/virtualmachinescalesets")
}

/// Each provider has its own codes for this.
fn is_in_use(error: &touchpaper_azure::Error) -> bool {
    matches!(error.status, Some(400 | 409)) && !error.is_locked()
}

//! Who is asking, and whether a cluster is theirs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use touchpaper_cluster::Failure;

use crate::record::Record;

/// A user, a service principal or a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    /// The Entra object id, which alone decides.
    pub id: String,
    pub name: Option<String>,
}

impl Owner {
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }
}

/// Each may do all that the one before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AppRole {
    /// Signed in, and given no role.
    None,
    Viewer,
    Member,
    Admin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// What events and the audit log call the caller.
    pub actor: String,
    /// Owns what this caller creates.
    pub identity: Option<Owner>,
    /// The object id of a caller who has signed in, and then those of their groups.
    pub ids: Vec<String>,
    pub role: AppRole,
}

impl Caller {
    /// A timer, a sender on the queue, or the holder of the key where nobody signs in.
    pub fn trusted(actor: &str) -> Self {
        Self { actor: actor.to_owned(), identity: None, ids: Vec::new(), role: AppRole::Admin }
    }

    pub fn is_admin(&self) -> bool {
        self.role == AppRole::Admin
    }

    /// Whether the caller is that owner, is in that group, or is an admin.
    pub fn stands_for(&self, owner: Option<&Owner>) -> bool {
        self.is_admin()
            || owner.is_some_and(|it| self.ids.iter().any(|id| id.eq_ignore_ascii_case(&it.id)))
    }

    /// Whether the caller may change the cluster and read its credentials.
    pub fn may_control(&self, record: &Record) -> Result<(), Failure> {
        if self.stands_for(record.owner.as_ref()) {
            return Ok(());
        }
        let owner = record.owner.as_ref().map_or("the admins", Owner::label);
        let message = format!("The cluster {} belongs to {owner}.", record.desired.name);
        Err(Failure::new(
            "NotYourCluster",
            message,
            "Ask its owner or an admin, or choose another name.",
        ))
    }
}

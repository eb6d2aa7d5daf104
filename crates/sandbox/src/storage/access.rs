//! Who is calling, and what they may do. A SAS grants no more than its signer's roles allow.

use super::refusal::{self, Refusal};
use super::{Target, account_key, is_https, sas, stamp};
use crate::signin::{Audience, BadToken, Caller};
use crate::wire::{self, Request};
use crate::world::World;

const SERVICE: &str = "Microsoft.Storage/storageAccounts/blobServices";
const FIRST_VERSION_WITH_TOKENS: &str = "2017-11-09";

pub enum Grant {
    Token(Caller),
    AccountKey,
    Sas { signer: String, permissions: String },
    ServiceSas { permissions: String },
}

#[derive(Clone, Copy)]
pub enum Need {
    Read,
    List,
    Create,
    Overwrite,
    Delete,
}

pub fn authenticate(world: &World, target: &Target, request: &Request) -> Result<Grant, Refusal> {
    if target.is_on_stamp {
        return stamp::authenticate(world, target, request);
    }
    if wire::query(request, "sig").is_some() {
        return sas::verify(world, target, request);
    }
    let authorization = wire::header(request, "authorization").unwrap_or_default();
    if let Some(proof) = authorization.strip_prefix("SharedKey ") {
        return account_key::verify(world, target, request, proof);
    }
    let version = wire::header(request, "x-ms-version");
    let bad_token = |reason| refusal::BAD_TOKEN.because(reason);
    match world.caller(request, Audience::Storage) {
        Err(BadToken::Missing) if version.is_some() => Err(refusal::NO_CREDENTIAL),
        Err(BadToken::Missing) => Err(refusal::NOT_PUBLIC),
        Err(BadToken::Invalid) => Err(bad_token("Signature validation failed.")),
        Err(BadToken::Expired) => {
            Err(bad_token("Lifetime validation failed. The token is expired."))
        }
        Err(BadToken::WrongAudience) => {
            Err(bad_token("Audience validation failed. Audience did not match."))
        }
        Ok(_) if !is_https(request) => Err(refusal::NOT_AUTHENTICATED
            .because("Authentication scheme Bearer is not allowed with HTTP.")),
        Ok(_) if version < Some(FIRST_VERSION_WITH_TOKENS) => Err(refusal::NOT_AUTHENTICATED
            .because("Authentication scheme Bearer is not supported in this version.")),
        Ok(caller) => Ok(Grant::Token(caller)),
    }
}

impl Grant {
    /// Blobs take data actions, which Owner does not have.
    pub fn allow(&self, world: &World, target: &Target, need: Need) -> Result<(), Refusal> {
        let (letters, actions): (&[char], &[&str]) = match need {
            Need::Read => (&['r'], &["read"]),
            Need::List => (&['l'], &["read"]),
            Need::Create => (&['c', 'w'], &["write", "add/action"]),
            Need::Overwrite => (&['w'], &["write"]),
            Need::Delete => (&['d'], &["delete"]),
        };
        let principal = match self {
            Self::AccountKey => return Ok(()),
            Self::Token(caller) => &caller.object_id,
            Self::ServiceSas { permissions } if permissions.contains(letters) => return Ok(()),
            Self::Sas { signer, permissions } if permissions.contains(letters) => signer,
            Self::Sas { permissions, .. } | Self::ServiceSas { permissions }
                if matches!(need, Need::Overwrite) && permissions.contains('c') =>
            {
                return Err(refusal::OVERWRITE);
            }
            Self::Sas { .. } | Self::ServiceSas { .. } => return Err(refusal::NOT_PERMITTED),
        };
        let scope = target.container_id();
        let may = |action: &&str| {
            world.may_data(principal, &format!("{SERVICE}/containers/blobs/{action}"), &scope)
        };
        actions.iter().any(may).then_some(()).ok_or(refusal::NOT_PERMITTED)
    }

    /// On a stamp, only the account's key makes, reads and deletes a container.
    pub fn allow_on_container(
        &self,
        world: &World,
        target: &Target,
        verb: &str,
    ) -> Result<(), Refusal> {
        if target.is_on_stamp && matches!(self, Self::AccountKey) {
            return Ok(());
        }
        self.manager(world, &format!("containers/{verb}"), &target.container_id()).map(drop)
    }

    /// Containers and delegation keys take ordinary actions, and never a delegated SAS.
    pub fn manager(&self, world: &World, action: &str, scope: &str) -> Result<&Caller, Refusal> {
        let action = format!("{SERVICE}/{action}");
        match self {
            Self::Token(caller) if world.may(&caller.object_id, &action, scope) => Ok(caller),
            Self::AccountKey => Err(refusal::NOT_SIMULATED),
            _ => Err(refusal::NOT_PERMITTED),
        }
    }
}

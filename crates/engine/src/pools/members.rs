//! What a pool writes to the records of its clusters. Each write checks again what it rests on.

use std::time::Duration;

use touchpaper_cluster::Failure;
use touchpaper_plan::Step;

use super::{Claim, Member, MemberState, Origin, Pool};
use crate::caller::{Caller, Owner};
use crate::decision::Decide;
use crate::engine::{Engine, WRITE_TRIES};
use crate::outcome::Error;
use crate::record::{Record, State, later};
use crate::requests::{Action, Request};
use crate::store::Stored;
use crate::submissions::Submission;

const ACTOR: &str = "pool";

impl Engine {
    /// Makes the member's record, unless it has one. A fatal error says that it never can.
    pub async fn create_member(
        &self,
        pool: &Pool,
        member: &Member,
        submission: &Submission,
    ) -> Result<(), Error> {
        let caller = Caller { identity: pool.owner.clone(), ..Caller::trusted(ACTOR) };
        let request = Request::new(caller, self.now());
        let mut record = self.draft(member.uid.clone(), submission, &request).await?;
        record.pool = Some(Origin { name: pool.spec.name.clone(), claim: None });
        if self.store.write(&record, None, self.now()).await?.is_some() {
            self.nudge(&record).await;
        } else if self.store.read(&member.name).await?.is_some_and(|it| it.record.uid != member.uid)
        {
            let message = format!("Another cluster is named {}.", member.name);
            return Err(
                Failure::new("ClusterExists", message, "The pool chooses another name.").into()
            );
        }
        Ok(())
    }

    /// Gives the member to its claim by one conditional write, unless `admit` finds fault with that. The
    /// record is `None` while it is not fit to be given.
    pub async fn hand_over<F: Future<Output = Result<Vec<Failure>, Error>>>(
        &self,
        member: &Member,
        claim: &Claim,
        admit: impl Fn(Record) -> F,
    ) -> Result<Result<Option<Record>, Vec<Failure>>, Error> {
        for _ in 0..WRITE_TRIES {
            let stored = self.store.read_with_uid(&member.name, Some(&member.uid)).await?;
            let Some(Stored { mut record, etag }) = stored else { return Ok(Ok(None)) };
            match MemberState::of(&record) {
                MemberState::Claimed => return Ok(Ok(Some(record))),
                MemberState::Ready => {}
                _ => return Ok(Ok(None)),
            }
            let problems = admit(record.clone()).await?;
            if !problems.is_empty() {
                return Ok(Err(problems));
            }
            let now = self.now();
            if let Some(origin) = &mut record.pool {
                origin.claim = Some((claim.id.clone(), now.unix_timestamp()));
            }
            record.owner.clone_from(&claim.owner);
            record.expires_at = claim.ttl_seconds.map(|ttl| later(now, Duration::from_secs(ttl)));
            record.upkeep.schedule_heeded_at = Some(now);
            let actor = claim.owner.as_ref().map_or(ACTOR, Owner::label);
            record.events.add_request(now, Some(actor), &format!("Claimed as {}.", claim.id));
            if self.store.write(&record, Some(&etag), now).await?.is_some() {
                return Ok(Ok(Some(record)));
            }
        }
        Err(Error::Busy("The record kept changing while it was being claimed."))
    }

    /// Starts or stops the member, unless it has been claimed.
    pub async fn switch_member(&self, member: &Member, decide: &Decide<'_>) -> Result<(), Error> {
        let switch = |record: &mut Record| {
            let now = self.now();
            let request = Request::new(Caller::trusted(ACTOR), now);
            record.is_spare() && record.apply(&Action::Decide(decide), &request, now) == Ok(true)
        };
        self.change_member(member, switch).await.map(drop)
    }

    /// Only a cancelled claim destroys a cluster that has been handed over.
    pub async fn destroy_member(
        &self,
        member: &Member,
        steps: fn() -> Vec<Step>,
    ) -> Result<(), Error> {
        let is_cancelled = member.claim.as_ref().is_some_and(|claim| claim.is_cancelled);
        let destroy = |record: &mut Record| {
            let now = self.now();
            let request = Request::new(Caller::trusted(ACTOR), now);
            // With an expiry, a destroy that fails is tried again every hour.
            record.expires_at = Some(now);
            (record.is_spare() || is_cancelled)
                && record.apply(&Action::Destroy(steps), &request, now) == Ok(true)
        };
        let (key, entry) = self.enter_own((ACTOR, "destroy"), &member.name, &member.uid).await?;
        let state = self.change_member(member, destroy).await?;
        self.enter_result(&key, entry, state == Some(State::Destroying)).await;
        Ok(())
    }

    async fn change_member(
        &self,
        member: &Member,
        change: impl Fn(&mut Record) -> bool,
    ) -> Result<Option<State>, Error> {
        let record = self.update(&member.name, &member.uid, change).await?;
        if let Some(record) = record.as_ref().filter(|it| !it.state().is_settled()) {
            self.nudge(record).await;
        }
        Ok(record.map(|it| it.state()))
    }
}

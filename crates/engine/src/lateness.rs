//! A worker that stalls is stopped before its next call, but Azure has no way to refuse the one that
//! was already on its way. So the worker owns up, and the record makes amends.

use time::OffsetDateTime;
use touchpaper_cluster::Step;

use crate::events::Level;
use crate::record::{Record, State};

/// What puts a cluster right after a write that came late.
pub struct Amends {
    /// They run ahead of whatever is left of the operation, even one that has ended.
    pub steps: Vec<Step>,
    /// Replaces the record's own.
    pub memory: Option<serde_json::Value>,
}

impl Record {
    /// Says whether the record has changed. After a destroy, the sweeps make the amends.
    pub(crate) fn make_amends(
        &mut self,
        late: &Step,
        amends: Option<Amends>,
        now: OffsetDateTime,
    ) -> bool {
        if self.is_doomed() {
            return false;
        }
        let message = "A worker stalled in this step, and its last call may have come late.";
        self.events.add(now, Level::Warning, Some(&late.name), message);
        self.upkeep.inspect_at = self.upkeep.inspect_at.map(|at| at.min(now));
        let Some(Amends { steps, memory }) = amends else { return true };
        if let Some(memory) = memory {
            self.memory = memory;
        }
        let has_failed = self.state() == State::Failed;
        let operation = &mut self.operation;
        if has_failed {
            operation.owed.retain(|step| !steps.contains(step));
            operation.owed.extend(steps);
            return true;
        }
        // A worker that is still at its turn has not seen the late write, so its outcome is
        // discarded. Its lease stands, so that nobody works beside it.
        let lease_ends_at = operation.lease_ends_at;
        operation.resume(steps, now);
        operation.lease_ends_at = lease_ends_at;
        self.turn += 1;
        true
    }
}

//! A worker that stalls is stopped before its next call, but one call may already be on its way.
//! Most writes have a condition that refuses them then. For the others, the worker reports the late
//! call and steps are added to undo it, or the name that it may delete is left unused.

use std::time::Duration;

use time::OffsetDateTime;
use touchpaper_cluster::Ability;
use touchpaper_plan::{Step, Task};

use crate::events::Level;
use crate::operation::Kind;
use crate::record::{Record, State, later};

/// How long a step waits for a lost worker's call that nothing would refuse.
const LATE_CALL_WAIT: Duration = Duration::from_mins(30);

impl Record {
    /// For a claim that follows one whose worker never reported. A deletion takes no condition, so
    /// one that is still on its way would strike whatever has the same name by then. Nor does a
    /// deployment where templates have no clock, and it would undo what later steps add.
    pub(crate) fn note_lost_worker(&mut self, now: OffsetDateTime) {
        let has_fence = self.desired.cloud.has(Ability::TemplateClock);
        let operation = self.background.as_mut().unwrap_or(&mut self.operation);
        let is_install = operation.kind == Kind::Install;
        let Some(run) = operation.current_mut() else { return };
        let task = &run.step.task;
        let deletes = (is_install && task.frees_names()) || task.removes_members();
        if deletes || (!has_fence && matches!(task, Task::Deploy(_))) {
            run.scratch.held_until = Some(later(now, LATE_CALL_WAIT).unix_timestamp());
        }
        // The drain and the removal of the Nodes go by the machines' names too.
        if run.in_batch {
            for run in operation.steps.iter().filter(|run| run.in_batch) {
                if let Task::RemoveMachines { group, numbers } = &run.step.task {
                    self.applied.retire(group, numbers);
                }
            }
        }
    }

    pub(crate) fn held_until(&self) -> Option<OffsetDateTime> {
        OffsetDateTime::from_unix_timestamp(self.running().current()?.scratch.held_until?).ok()
    }

    /// `repairs` run ahead of whatever is left of the operation, even one that has ended. Says
    /// whether the record has changed. After a destroy, the sweeps remove what came late.
    pub(crate) fn report_late_write(
        &mut self,
        late: &Step,
        repairs: Vec<Step>,
        now: OffsetDateTime,
    ) -> bool {
        if self.is_destroy_requested() {
            return false;
        }
        let message = "A worker stalled in this step, and its last call may have come late.";
        self.events.add(now, Level::Warning, Some(&late.name), message);
        self.upkeep.inspect_at = self.upkeep.inspect_at.map(|at| at.min(now));
        if repairs.is_empty() {
            return true;
        }
        if self.state() == State::Failed {
            self.operation.repairs = repairs;
            return true;
        }
        // A worker that is still at its turn has not seen the late write, so its outcome is
        // discarded. Its lease stands, so that nobody works beside it.
        let lease_ends_at = self.running().lease_ends_at;
        self.background = None;
        self.operation.resume(repairs, now);
        self.operation.lease_ends_at = lease_ends_at;
        self.turn += 1;
        true
    }
}

//! A write that reaches Azure, or the cluster, long after its worker's lease has ended.

use std::time::Duration;

use crate::changes::Change;
use crate::faults::{Call, Fault, Plan};
use crate::story::Act::{Finish, Rest};
use crate::story::Operation::{self, Apply, Start, Stop};
use crate::story::Story;
use crate::strikes::Strikes;
use crate::subjects::Subject;

/// Until just after another worker has taken over.
const SHORT_STALL: Duration = Duration::from_secs(290);
/// Until a later step.
const MEDIUM_STALL: Duration = Duration::from_secs(350);
/// Until the operation and the next one have ended.
const LONG_STALL: Duration = Duration::from_hours(2);
/// A corrected install deletes what it then makes again under the same name. It waits this long for
/// a lost worker's deletion, and a later one does remove what should stay.
const LONGEST_BEFORE_REUSE: Duration = Duration::from_mins(30);
/// In which every late write arrives, and is repaired if it must be.
const REST: Duration = Duration::from_hours(2);

/// Each kind of write counts once in each step.
fn every_write(span: Duration) -> Strikes {
    Strikes::new(Fault::Stall(span), |call| {
        let kind = call.history.rsplit(", ").next().filter(|_| call.changes_azure)?;
        Some(kind.trim().to_owned())
    })
}

/// The writes of each operation arrive when the other has undone it.
fn stall_both(strikes: &Strikes, scope: String, subject: Subject, [one, other]: [Operation; 2]) {
    let (one, other) = (Finish(one), Finish(other));
    // A change of a model is the same both ways. Any other has writes of its own on the way back.
    let round = [one, other, Rest(REST), one, other, one, Rest(REST), other];
    let length = if one == Finish(Apply(Change::Size)) { 3 } else { round.len() };
    strikes.cover(scope, &Story::around(subject, &round[..length]), &[1, 5]);
}

#[test]
fn a_late_write_of_an_install_changes_nothing_in_a_control_plane_of_three() {
    let strikes = every_write(LONG_STALL);
    let story = Story { round: 0..0, ..Story::around(Subject::ThreeMembers, &[Rest(REST)]) };
    strikes.cover(String::new(), &story, &[0]);
    strikes.report("Three members");
}

/// No fence refuses a deployment there, so the step waits for it instead.
#[test]
fn a_late_write_on_a_stamp_changes_nothing_for_as_long_as_its_step_waits() {
    for strikes in [MEDIUM_STALL, LONGEST_BEFORE_REUSE].map(every_write) {
        let story = Story { round: 0..0, ..Story::around(Subject::OnStamp, &[Rest(REST)]) };
        strikes.cover("Install".into(), &story, &[0]);
        let there_and_back =
            [Finish(Apply(Change::Count)), Finish(Apply(Change::Count)), Rest(REST)];
        strikes.cover("Count".into(), &Story::around(Subject::OnStamp, &there_and_back), &[1, 2]);
        strikes.report("On a stamp");
    }
}

#[test]
fn a_late_switch_leaves_the_machines_as_they_were_last_asked_to_be() {
    let strikes = every_write(LONG_STALL);
    stall_both(&strikes, String::new(), Subject::Kubernetes, [Stop, Start]);
    strikes.report("Stop and start");
}

#[test]
fn a_worker_that_wakes_past_its_budget_makes_no_further_call_to_azure() {
    struct StallOnARead(bool);
    impl Plan for StallOnARead {
        fn fault(&mut self, call: &Call) -> Option<Fault> {
            let strikes =
                call.place == "Install network" && call.history.ends_with("GET resourceGroups ");
            (strikes && !std::mem::replace(&mut self.0, true)).then_some(Fault::Stall(LONG_STALL))
        }
    }
    let story = Story::around(Subject::Kubernetes, &[Rest(REST)]);
    let trace = story.run(StallOnARead(false)).passed().trace;
    let mut since = trace.iter().skip_while(|line| !line.contains("FAULT"));
    let worker = format!(" {} ", since.next().unwrap().split(' ').nth(2).unwrap());
    let calls =
        since.filter(|line| line.contains(&worker) && line.contains("management.azure.com"));
    assert_eq!(calls.count(), 1, "only the read that stalled arrives");
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn any_write_of_an_install_or_a_destroy_may_come_late() {
    for strikes in [SHORT_STALL, MEDIUM_STALL, LONG_STALL].map(every_write) {
        for subject in Subject::ALL {
            let story = Story { round: 0..0, ..Story::around(subject, &[Rest(REST)]) };
            strikes.cover(format!("{subject:?}"), &story, &[0, 2]);
        }
        strikes.report("Install and destroy");
    }
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn any_write_of_an_install_may_come_after_its_destroy() {
    let strikes = every_write(LONG_STALL);
    for subject in Subject::ALL {
        strikes.cover(format!("{subject:?}"), &Story::install_and_destroy(subject), &[0]);
    }
    strikes.report("After the destroy");
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn any_write_of_a_change_may_come_late() {
    let (soon, much_later) = (every_write(MEDIUM_STALL), every_write(LONG_STALL));
    let mut changes = Subject::distinct_changes();
    changes.retain(|(_, it)| !Change::IN_THE_RECORD.contains(it));
    changes.retain(|(_, it)| *it == Change::Size || !Change::OF_THE_MODEL.contains(it));
    let changes = changes.into_iter().map(|(subject, it)| (subject, [Apply(it); 2]));
    let switches = [Subject::SingleMachines, Subject::ThreeMasters].map(|it| (it, [Stop, Start]));
    for (subject, operations) in changes.chain(switches) {
        let scope = format!("{subject:?} {:?}", operations[0]);
        soon.cover(scope.clone(), &Story::around(subject, &operations.map(Finish)), &[1, 2]);
        stall_both(&much_later, scope, subject, operations);
    }
    soon.report("Changes");
    much_later.report("Changes");
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn any_write_of_a_corrected_install_may_come_late() {
    for strikes in [MEDIUM_STALL, LONGEST_BEFORE_REUSE].map(every_write) {
        for (subject, obstacle) in Story::CORRECTIONS {
            let story = Story::corrected(subject, obstacle, &[Rest(REST)]);
            strikes.cover(format!("{subject:?} {obstacle:?}"), &story, &[0, 1]);
        }
        strikes.report("Corrected installs");
    }
}

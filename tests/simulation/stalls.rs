//! A write that reaches Azure long after its worker's lease has ended.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::faults::{Call, Fault, Plan};
use crate::run::{Report, Story};
use crate::subjects::Operation::{self, Destroy, Install, Start, Stop};
use crate::subjects::Subject;
use crate::user::Act::{Finish, Rest};

/// Just after another worker has taken over, in the steps that follow, and once all is done.
const STALLS: [Duration; 3] =
    [Duration::from_secs(290), Duration::from_secs(350), Duration::from_mins(20)];
const LONG_ENOUGH: Duration = Duration::from_hours(1);

/// A step, and a kind of write that it makes.
type Site = (String, String);

fn site(call: &Call) -> Option<Site> {
    let last = call.history.rsplit(", ").next()?.trim();
    call.changes_azure.then(|| (call.place.to_owned(), last.to_owned()))
}

struct Survey(Arc<Mutex<BTreeSet<Site>>>);

impl Plan for Survey {
    fn fault(&mut self, call: &Call) -> Option<Fault> {
        self.0.lock().unwrap().extend(site(call));
        None
    }
}

struct StallOnce(Option<Site>, Duration);

impl Plan for StallOnce {
    fn fault(&mut self, call: &Call) -> Option<Fault> {
        self.0.take_if(|wanted| site(call).as_ref() == Some(wanted)).map(|_| Fault::Stall(self.1))
    }
}

/// Each list of operations is followed by a rest, in which the late write and its amends end.
fn story(subject: Subject, lists: &[&[Operation]]) -> Story {
    let acts =
        lists.iter().flat_map(|it| it.iter().copied().map(Finish).chain([Rest(LONG_ENOUGH)]));
    Story::new(subject, &Vec::from_iter(acts.chain([Finish(Destroy)])))
}

fn stall(story: &Story, (place, call): (&str, &str), span: Duration) -> Report {
    let report = story.run(StallOnce(Some((place.to_owned(), call.to_owned())), span));
    assert_eq!(report.faults, 1, "no worker makes the call {call} in {place}");
    report
}

#[test]
fn a_late_deployment_leaves_no_second_bootstrap_machine() {
    let story = story(Subject::Bundle, &[&[Install]]);
    stall(&story, ("Install machines", "PUT deployments"), STALLS[2]).passed();
}

#[test]
fn a_late_switch_leaves_the_machines_as_they_were_last_asked_to_be() {
    let started = story(Subject::Kubernetes, &[&[Install, Stop, Start]]);
    stall(&started, ("Stop stop-machines", "POST deallocate"), STALLS[2]).passed();
    let stopped = story(Subject::Kubernetes, &[&[Install, Stop, Start, Stop]]);
    stall(&stopped, ("Start start-machines", "POST start"), STALLS[2]).passed();
}

#[test]
fn a_worker_that_wakes_past_its_budget_makes_no_further_call_to_azure() {
    struct StallOnARead(bool);
    impl Plan for StallOnARead {
        fn fault(&mut self, call: &Call) -> Option<Fault> {
            let strikes =
                call.place == "Install network" && call.history.ends_with("GET resourceGroups ");
            (strikes && !std::mem::replace(&mut self.0, true)).then_some(Fault::Stall(STALLS[2]))
        }
    }
    let trace = story(Subject::Kubernetes, &[&[Install]]).run(StallOnARead(false)).passed().trace;
    let mut since = trace.iter().skip_while(|line| !line.contains("FAULT"));
    let worker = format!(" {} ", since.next().unwrap().split(' ').nth(2).unwrap());
    let calls =
        since.filter(|line| line.contains(&worker) && line.contains("management.azure.com"));
    assert_eq!(calls.count(), 1, "only the read that stalled arrives");
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn any_write_may_reach_azure_late() {
    let mut broken = Vec::new();
    for subject in Subject::ALL {
        let mut lists = [&[&[Install][..]], subject.changes()].concat();
        lists.extend((!subject.is_openshift()).then_some(&[Stop][..]));
        let (story, sites) = (story(subject, &lists), Arc::default());
        story.run(Survey(Arc::clone(&sites))).passed();
        let sites = sites.lock().unwrap();
        for (place, call) in sites.iter() {
            for span in STALLS {
                let violation = stall(&story, (place, call), span).violation;
                broken.extend(
                    violation.map(|it| format!("{subject:?}, {place}, {call}, {span:?}: {it}")),
                );
            }
        }
        println!("{subject:?}: {} writes came late, each by 3 spans", sites.len());
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

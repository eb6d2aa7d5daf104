//! One kind of fault, at every place where it can strike. No run may fail or need a retry.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::changes::Change;
use crate::faults::{Call, Calm, Delivery, Fault, Plan};
use crate::story::Act::{self, Await, Fail, Finish, Interrupt, TurnTo};
use crate::story::Operation::{self, Apply, Destroy, Install};
use crate::story::{Obstacle, Story};
use crate::strikes::{Strikes, scope_of};
use crate::subjects::Subject;

/// Delivers every message twice at once, and lets the two workers take turns call by call.
struct Twins(usize);

impl Plan for Twins {
    fn delivery(&mut self) -> Delivery {
        Delivery::Twice(Duration::ZERO)
    }

    fn choose(&mut self, workers: usize) -> usize {
        self.0 += 1;
        self.0 % workers
    }
}

struct Stragglers;

impl Plan for Stragglers {
    fn delivery(&mut self) -> Delivery {
        Delivery::Twice(Duration::from_secs(20))
    }
}

/// Two calls are the same if their step, and all that their workers did and saw before, are.
fn every_call(fault: Fault) -> Strikes {
    Strikes::new(fault, |call| Some(call.history.to_owned()))
}

/// The same, but a loop over many resources counts only where it does or sees something new.
fn outside_loops(call: &Call) -> Option<String> {
    let calls = Vec::from_iter(call.history.split(", "));
    let (latest, earlier) = calls.split_last()?;
    Some(format!("{:?} {:?} {latest}", BTreeSet::from_iter(earlier), earlier.last()))
}

fn strike_installs(strikes: &Strikes, subjects: &[Subject]) {
    for &subject in subjects {
        strikes.cover(format!("{subject:?}"), &Story::install_and_destroy(subject), &[0, 1, 2]);
    }
    strikes.report("Install and destroy");
}

/// Each round makes the change and takes it back, on a cluster that is installed once.
fn strike_changes(strikes: &Strikes, is_wanted: impl Fn(Subject, Change) -> bool) {
    for (subject, change) in Subject::distinct_changes() {
        if is_wanted(subject, change) {
            let story = Story::around(subject, &[Finish(Apply(change)); 2]);
            strikes.cover(scope_of(subject, change), &story, &[1, 2]);
        }
    }
    strikes.report("Changes");
}

/// `story` interrupts an operation at the moment that it is given.
fn at_every_moment(what: &str, story: impl Fn(usize) -> Story) {
    let moments = (1..).find(|it| story(*it).run(Calm).passed().outran_the_story).unwrap();
    assert!(moments > 10);
    println!("{what}: a destroy at {moments} moments");
}

/// Each cluster is asked for the operation before any is waited for.
fn together(clusters: usize, operations: &[Operation]) -> Vec<Act> {
    let each = |act| (0..clusters).flat_map(move |cluster| [TurnTo(cluster), act]);
    operations.iter().flat_map(|it| each(Interrupt(*it, 0)).chain(each(Await))).collect()
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn a_worker_beside_a_stamp_may_die_after_any_call() {
    let strikes = Strikes::new(Fault::CrashAfter, outside_loops);
    let story = Story::around(Subject::OnStamp, &[Finish(Apply(Change::Count)); 2]);
    strikes.cover("Count".into(), &story, &[1, 2]);
    strike_installs(&strikes, &[Subject::OnStamp]);
}

#[test]
fn every_message_may_come_twice() {
    let story = Story::around(Subject::Kubernetes, &[Finish(Apply(Change::Size))]);
    Story { by_queue: true, ..story }.run(Twins(0)).passed();
}

#[test]
fn a_predecessors_tickets_do_nothing_to_a_cluster_of_the_same_name() {
    let acts = [Interrupt(Install, 8), Finish(Destroy), Finish(Install), Finish(Destroy)];
    Story::new(Subject::Kubernetes, &acts).run(Calm).passed();
}

#[test]
fn a_newer_file_is_refused_over_http_and_waits_its_turn_in_the_queue() {
    let acts = [Interrupt(Apply(Change::Labels), 8), Finish(Apply(Change::Count))];
    let story = Story::around(Subject::PrivateKubernetes, &acts);
    assert_eq!(story.run(Calm).passed().conflicts, 1);
    let requests = Story { by_queue: true, ..story.clone() }.run(Calm).passed().requests;
    assert_eq!(requests, story.acts.len(), "each is sent once");
}

#[test]
fn the_last_good_file_takes_back_a_replacement_that_has_failed() {
    let acts = [Fail(Apply(Change::Size), Obstacle::Pool), Finish(Apply(Change::Size))];
    Story::around(Subject::Kubernetes, &acts).run(Calm).passed();
}

#[test]
fn new_tags_do_not_hide_that_a_new_machine_has_failed() {
    let acts = [Fail(Apply(Change::Size), Obstacle::Pool), Finish(Apply(Change::Tags))];
    Story::around(Subject::PrivateKubernetes, &acts).run(Calm).passed();
}

#[test]
fn each_message_of_upkeep_may_come_twice() {
    for (subject, acts) in Story::upkeep() {
        Story { by_queue: true, ..Story::around(subject, &acts) }.run(Twins(0)).passed();
    }
}

#[test]
fn clusters_that_share_a_zone_and_a_principal_come_and_go_together() {
    let subjects = vec![Subject::Bundle, Subject::BundleInUsersGroup, Subject::Kubernetes];
    let story = Story::new(subjects[0], &together(subjects.len(), &[Install, Destroy]));
    Story { subjects, ..story }.run(Twins(0)).passed();
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn every_message_of_every_cluster_may_come_twice_at_once_or_later() {
    for subject in Subject::ALL {
        let story = Story::around(subject, &[Finish(Apply(Change::Count))]);
        let story = Story { by_queue: true, ..story };
        story.run(Twins(0)).passed();
        story.run(Stragglers).passed();
    }
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn a_worker_may_crash_at_any_call_of_an_install_or_a_destroy() {
    strike_installs(&every_call(Fault::CrashAfter), &Subject::ALL);
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn a_worker_may_crash_at_any_call_of_a_change() {
    // Every distribution has the same loop over its resources' tags, and it takes the most calls.
    let repeats = |subject, change| change == Change::Tags && subject != Subject::Kubernetes;
    strike_changes(&every_call(Fault::CrashAfter), |subject, change| !repeats(subject, change));
    strike_changes(&Strikes::new(Fault::CrashAfter, outside_loops), repeats);
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn a_worker_may_crash_at_any_call_of_a_corrected_install() {
    let strikes = every_call(Fault::CrashAfter);
    for (subject, obstacle) in Story::CORRECTIONS {
        let story = Story::corrected(subject, obstacle, &[]);
        strikes.cover(format!("{subject:?} {obstacle:?}"), &story, &[1]);
    }
    strikes.report("Corrected installs");
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn a_worker_may_crash_at_any_call_of_upkeep_or_of_an_upgrade() {
    let strikes = Strikes::new(Fault::CrashAfter, outside_loops);
    for (subject, acts) in Story::upkeep() {
        let (last, story) = (acts.len(), Story::around(subject, &acts));
        let scope = format!("{subject:?} {:?}", acts[last - 1]);
        strikes.cover(scope, &Story { round: last..last + 1, ..story }, &[last]);
    }
    let story = Story::around(Subject::ThreeMembers, &[Finish(Apply(Change::Release))]);
    strikes.cover("ThreeMembers Release".to_owned(), &Story { round: 0..0, ..story }, &[1]);
    strikes.report("Upkeep");
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn any_reply_in_an_install_or_a_destroy_may_be_lost() {
    strike_installs(&Strikes::new(Fault::LoseReply, outside_loops), &Subject::MOST_DIFFERENT);
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn the_reply_to_any_write_of_a_change_may_be_lost() {
    let strikes =
        Strikes::new(Fault::LoseReply, |call| outside_loops(call).filter(|_| call.is_write));
    strike_changes(&strikes, |_, _| true);
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn a_destroy_may_come_at_any_moment_of_an_install() {
    for subject in Subject::MOST_DIFFERENT {
        let story = |moment| Story::new(subject, &[Interrupt(Install, moment), Finish(Destroy)]);
        at_every_moment(&format!("{subject:?}"), story);
    }
}

#[test]
#[ignore = "takes minutes; .ci/run includes it"]
fn a_destroy_may_come_at_any_moment_of_a_replacement() {
    let story =
        |moment| Story::around(Subject::Kubernetes, &[Interrupt(Apply(Change::Size), moment)]);
    at_every_moment("A replacement", story);
}

#[test]
fn workers_join_although_an_outage_has_outlasted_their_token() {
    struct OutageBeforeAdding(bool);
    impl Plan for OutageBeforeAdding {
        fn fault(&mut self, call: &Call) -> Option<Fault> {
            let strikes =
                call.place.ends_with("add-machines") && !std::mem::replace(&mut self.0, true);
            strikes.then_some(Fault::Outage(Duration::from_hours(25)))
        }
    }
    let grow = Finish(Apply(Change::Count));
    for subject in [Subject::Kubernetes, Subject::PrivateKubernetes] {
        let resumed = Story::new(subject, &[Fail(Install, Obstacle::Pool), grow, Finish(Destroy)]);
        for story in [Story::around(subject, &[grow]), resumed] {
            let trace = story.run(OutageBeforeAdding(false)).passed().trace;
            let mut since = trace.iter().skip_while(|line| !line.contains("FAULT"));
            assert!(since.any(|line| line.contains("join-token")), "{subject:?}");
        }
    }
}

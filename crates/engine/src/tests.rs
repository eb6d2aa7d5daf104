//! The engine's rules, tried on records alone.

use std::time::Duration;

use time::OffsetDateTime;
use time::macros::datetime;
use touchpaper_cluster::{CloudName, Failure, Overrides, Wait};
use touchpaper_plan::{Deploy, Phase, Step, Task, Template};

use crate::timer::{Sent, TICKETS_PER_SUBSCRIPTION};
use crate::transition::{Claim, TurnResult};
use crate::*;

fn at(seconds: u64) -> OffsetDateTime {
    later(datetime!(2026-03-01 09:00 UTC), Duration::from_secs(seconds))
}

fn record() -> Record {
    let file = include_bytes!("../../../examples/openshift/install-config.yaml");
    let overrides = Overrides { ttl: Some("1h".into()), ..Overrides::default() };
    let cluster = touchpaper_cluster::read(file, &overrides).unwrap().cluster;
    let steps = vec![
        Step::new("preflight", Task::Preflight, Wait::Preflight),
        Step::new("dns", Task::PublishDns, Wait::Dns),
    ];
    Record::new("u1".into(), cluster, steps, at(0))
}

fn destroy_steps() -> Vec<Step> {
    vec![Step::new("remove", Task::RemoveEverything, Wait::Removal)]
}

fn claim(record: &mut Record, seconds: u64) -> Claim {
    let (ticket, phase) = (Ticket::from(&*record), record.next_phase().unwrap());
    record.claim(&ticket, phase, at(seconds))
}

fn settle(record: &mut Record, result: Result<Outcome, Error>, seconds: u64) {
    let last_look = record.is_last_look(at(seconds));
    record.settle(
        &TurnResult { result, changes: Changes::default(), last_look, jitter: 0 },
        at(seconds),
    );
}

fn turn(record: &mut Record, result: Result<Outcome, Error>, seconds: u64) {
    assert_eq!(claim(record, seconds), Claim::Taken);
    settle(record, result, seconds);
}

fn apply(record: &mut Record, action: Action, id: &str, seconds: u64) -> Result<bool, String> {
    let request =
        Request { id: Some(id.into()), ..Request::new(Caller::trusted("key"), at(seconds)) };
    record.apply(&action, &request, at(seconds)).map_err(|failure| failure.code)
}

fn not_yet(seconds: u64) -> Result<Outcome, Error> {
    Ok(Outcome::wait(Duration::from_secs(seconds), "the API"))
}

#[test]
fn a_stale_foreign_or_misdelivered_ticket_changes_nothing() {
    let mut record = record();
    let ticket = Ticket::from(&record);
    for (ticket, phase) in [
        (Ticket { turn: 1, ..ticket.clone() }, Phase::Preflight),
        (Ticket { uid: "u2".into(), ..ticket.clone() }, Phase::Preflight),
        (ticket, Phase::PublishDns),
    ] {
        assert_eq!(record.claim(&ticket, phase, at(0)), Claim::Dropped);
    }
    assert_eq!(record, self::record());
}

#[test]
fn a_live_lease_keeps_others_out_and_its_end_is_when_the_record_is_due() {
    let mut record = record();
    assert_eq!(claim(&mut record, 0), Claim::Taken);
    assert_eq!(record.due(at(1)), Some(at(270)));
    assert_eq!(claim(&mut record, 269), Claim::Dropped);
    assert_eq!(claim(&mut record, 270), Claim::Taken);
}

#[test]
fn five_claims_without_an_outcome_fail_with_advice_and_destroy_still_works() {
    let mut record = record();
    for attempt in 0..5 {
        assert_eq!(claim(&mut record, attempt * 1000), Claim::Taken);
    }
    assert_eq!(claim(&mut record, 5000), Claim::GaveUp);
    assert_eq!(record.operation.failure.as_ref().unwrap().code, "WorkerDied");
    assert_eq!(record.due(at(5000)), None);

    apply(&mut record, Action::Destroy(destroy_steps), "d", 5001).unwrap();
    turn(&mut record, Ok(Outcome::Done), 5002);
    assert_eq!(record.state(), State::Destroyed);
}

#[test]
fn a_wait_ends_with_one_last_look_at_its_deadline() {
    let mut record = record();
    turn(&mut record, not_yet(590), 0);
    turn(&mut record, not_yet(590), 590);
    assert_eq!(record.due(at(590)), Some(at(600)));

    let mut lucky = record.clone();
    turn(&mut lucky, Ok(Outcome::Done), 90_000);
    assert_eq!(lucky.next_phase(), Some(Phase::PublishDns));

    turn(&mut record, not_yet(590), 600);
    let failure = record.operation.failure.unwrap();
    assert_eq!(
        (failure.code.as_str(), failure.step.as_deref()),
        ("DeadlineExceeded", Some("preflight"))
    );
    assert!(failure.message.contains("the API") && failure.advice.contains("timeouts.preflight"));
}

#[test]
fn failed_calls_back_off_and_do_not_count_as_the_last_look() {
    let mut record = record();
    let mut now = 0;
    let mut waits = Vec::new();
    while record.state() == State::Installing {
        turn(&mut record, Err(Error::Busy("slow")), now);
        let wait = record.due(at(now)).map(|due| (due - at(now)).whole_seconds().unsigned_abs());
        waits.extend(wait);
        now += wait.unwrap_or(0);
    }
    assert_eq!(waits, [10, 20, 40, 80, 160, 300, 300]);
}

#[test]
fn a_destroy_waits_for_the_lease_and_outlives_the_running_turn() {
    let mut record = record();
    claim(&mut record, 0);
    assert_eq!(apply(&mut record, Action::Destroy(destroy_steps), "d", 5), Ok(true));
    assert_eq!((record.turn, record.due(at(5))), (1, Some(at(270))));

    settle(&mut record, not_yet(300), 6);
    assert_eq!(
        (record.due(at(6)), record.next_phase()),
        (Some(at(6)), Some(Phase::RemoveResources))
    );
}

#[test]
fn a_request_applies_once_and_never_to_a_later_cluster() {
    let mut record = record();
    let hour = || Action::Extend(Duration::from_hours(1));
    assert_eq!(apply(&mut record, hour(), "e", 5), Ok(true));
    assert_eq!(apply(&mut record, hour(), "e", 6), Ok(false));
    assert_eq!(record.expires_at, Some(at(7200)));

    record.created_at = at(100);
    assert_eq!(
        apply(&mut record, Action::Destroy(destroy_steps), "d", 99),
        Err("RequestTooOld".into())
    );
    assert_eq!(apply(&mut record, Action::Destroy(destroy_steps), "d", 100), Ok(true));
    assert_eq!(apply(&mut record, hour(), "f", 101), Err("BeingDestroyed".into()));
}

#[test]
fn expiry_destroys_only_once_the_time_is_up_and_retries_hourly() {
    let mut record = record();
    assert_eq!(apply(&mut record, Action::Expire(destroy_steps), "a", 3599), Ok(false));
    assert_eq!(apply(&mut record, Action::Expire(destroy_steps), "b", 3600), Ok(true));
    turn(&mut record, Ok(Outcome::Failed(Failure::new("ScopeLocked", "", ""))), 3600);
    assert_eq!(apply(&mut record, Action::Expire(destroy_steps), "c", 7199), Ok(false));
    assert_eq!(apply(&mut record, Action::Expire(destroy_steps), "d", 7200), Ok(true));
}

#[test]
fn events_are_bounded_in_number_and_length() {
    let mut record = record();
    for _ in 0..MAX_EVENTS + 5 {
        record.note(at(0), Level::Info, &"é".repeat(5000));
    }
    assert_eq!(record.events.iter().count(), MAX_EVENTS);
    let last = record.events.iter().next_back().unwrap();
    assert_eq!((last.sequence, last.message.len()), (205, 4099));
}

fn summary(index: u64, subscription: &str, destroy_requested: bool) -> Summary {
    let uid = format!("{subscription}{index}");
    let due = Some((at(index), Phase::Preflight));
    Summary {
        uid,
        due,
        subscription: subscription.into(),
        destroy_requested,
        ..Summary::of(&record(), at(0))
    }
}

#[test]
fn metadata_repeats_all_that_the_timers_need() {
    let summary = summary(3, "s", true);
    assert_eq!(Summary::from_metadata("demo", &summary.to_metadata()), Some(summary));
}

#[test]
fn the_oldest_go_first_within_each_budget_and_a_destroy_is_never_starved() {
    let mut all: Vec<_> = (0..90).rev().map(|index| summary(index, "a", false)).collect();
    all.extend([summary(95, "a", true), summary(70, "b", false), summary(101, "b", false)]);
    let chosen: Vec<_> = Sent::default().choose(all, at(100)).into_iter().map(|s| s.uid).collect();

    let oldest = (0..TICKETS_PER_SUBSCRIPTION - 1).map(|index| format!("a{index}"));
    let expected: Vec<_> =
        ["a95".to_owned()].into_iter().chain(oldest).chain(["b70".to_owned()]).collect();
    assert_eq!(chosen, expected);
}

#[test]
fn an_unclaimed_turn_is_resent_at_growing_intervals_and_a_new_one_at_once() {
    let (mut sent, waiting) = (Sent::default(), summary(0, "a", false));
    let mut times = Vec::new();
    for now in (0..1100).step_by(10) {
        for chosen in sent.choose(vec![waiting.clone()], at(now)) {
            sent.note(&chosen, at(now));
            times.push(now);
        }
    }
    assert_eq!(times, [0, 30, 90, 210, 450, 750, 1050]);
    assert_eq!(sent.choose(vec![Summary { turn: 2, ..waiting }], at(1100)).len(), 1);
}

fn begin(record: &mut Record, steps: impl Fn() -> Steps + Sync, id: &str) -> Result<bool, String> {
    apply(record, Action::Decide(&|_| Ok(Some(Decision::new(steps(), "Asked.")))), id, 10)
}

#[test]
fn an_operation_begins_only_on_a_settled_cluster_that_is_not_being_destroyed() {
    let mut record = record();
    let steps = destroy_steps();
    let stop = || Steps::New(Kind::Stop, steps.clone());
    assert_eq!(begin(&mut record, stop, "a"), Err("OperationRunning".into()));
    turn(&mut record, Ok(Outcome::Done), 0);
    turn(&mut record, Ok(Outcome::Done), 0);

    assert_eq!((begin(&mut record, stop, "b"), record.state()), (Ok(true), State::Stopping));
    turn(&mut record, Ok(Outcome::Done), 10);
    assert_eq!(record.state(), State::Stopped);
    apply(&mut record, Action::Destroy(destroy_steps), "d", 10).unwrap();
    assert_eq!(begin(&mut record, stop, "c"), Err("BeingDestroyed".into()));
}

#[test]
fn a_retry_gives_the_failed_step_a_new_deadline_and_adds_its_own_steps_only_once() {
    let mut record = record();
    let repair = destroy_steps();
    for id in ["a", "b"] {
        turn(&mut record, Ok(Outcome::Done), 10);
        turn(&mut record, Ok(Outcome::Failed(Failure::new("No", "", ""))), 10);
        assert_eq!(begin(&mut record, || Steps::Resume(repair.clone()), id), Ok(true));
    }
    let steps: Vec<_> = record
        .operation
        .steps
        .iter()
        .map(|it| (it.step.name.as_str(), it.started_at.is_some()))
        .collect();
    assert_eq!(steps, [("preflight", true), ("remove", false), ("dns", false)]);
    assert_eq!((record.state(), record.due(at(10))), (State::Installing, Some(at(10))));
}

#[test]
fn the_wait_for_a_lost_deployment_outlasts_a_failure_and_does_not_use_up_the_deadline() {
    let deploy = Task::Deploy(Deploy::new("network", Template::Network));
    let steps = vec![Step::new("network", deploy, Wait::Deployment)];
    let mut cluster = record().desired;
    cluster.cloud = CloudName::AzureStackCloud;
    let mut record = Record::new("u1".into(), cluster, steps, at(0));
    assert_eq!(claim(&mut record, 0), Claim::Taken);
    let mut expanded = record.clone();
    turn(&mut expanded, Ok(Outcome::Expand(destroy_steps())), 300);
    turn(&mut expanded, Ok(Outcome::Failed(Failure::new("No", "", ""))), 300);
    let next = || Steps::New(Kind::Install, destroy_steps());
    assert_eq!(
        (begin(&mut expanded, next, "a"), expanded.held_until()),
        (Ok(true), Some(at(2100)))
    );

    turn(&mut record, Ok(Outcome::Failed(Failure::new("No", "", ""))), 300);
    assert_eq!(begin(&mut record, || Steps::Resume(Vec::new()), "a"), Ok(true));
    turn(&mut record, Ok(Outcome::Done), 310);
    assert_eq!((record.state(), record.due(at(310))), (State::Installing, Some(at(2100))));
    turn(&mut record, not_yet(60), 2150);
    turn(&mut record, Ok(Outcome::Done), 2210);
    assert_eq!(record.state(), State::Ready);
}

fn repair_with_removal(record: &mut Record, seconds: u64) -> bool {
    let (late, steps) = (record.operation.steps[0].step.clone(), destroy_steps());
    record.report_late_write(&late, steps, at(seconds))
}

fn steps_to_come(Record { operation, .. }: &Record) -> Vec<&str> {
    operation.steps[operation.position..].iter().map(|it| it.step.name.as_str()).collect()
}

#[test]
fn repairs_go_first_and_void_the_turn_under_way_but_not_its_lease() {
    let mut record = record();
    turn(&mut record, Ok(Outcome::Done), 0);
    claim(&mut record, 10);
    let under_way = Ticket::from(&record);
    assert!(repair_with_removal(&mut record, 20));
    assert_eq!(steps_to_come(&record), ["remove", "dns"]);
    assert_ne!(Ticket::from(&record), under_way);
    assert_eq!(record.due(at(20)), Some(at(280)));
}

#[test]
fn repairs_reopen_an_operation_that_has_ended_but_leave_a_destroy_alone() {
    let mut record = record();
    (0..2).for_each(|_| turn(&mut record, Ok(Outcome::Done), 0));
    assert!(repair_with_removal(&mut record, 20));
    assert_eq!((record.state(), steps_to_come(&record)), (State::Installing, vec!["remove"]));
    apply(&mut record, Action::Destroy(destroy_steps), "destroy", 30).unwrap();
    assert!(!repair_with_removal(&mut record, 40));
}

#[test]
fn a_failure_stays_on_show_and_its_retry_starts_with_the_repairs() {
    let mut record = record();
    turn(&mut record, Ok(Outcome::Failed(Failure::new("Broken", "It broke.", "Retry."))), 0);
    (1..3).for_each(|seconds| assert!(repair_with_removal(&mut record, seconds)));
    assert_eq!((record.state(), steps_to_come(&record)), (State::Failed, vec!["preflight", "dns"]));
    begin(&mut record, || Steps::Resume(Vec::new()), "retry").unwrap();
    assert_eq!(steps_to_come(&record), ["remove", "preflight", "dns"]);
}

#[test]
fn a_step_runs_again_after_each_batch_and_only_the_last_batch_is_kept() {
    let mut record = record();
    for batch in 0..50 {
        let steps = ["a", "b"].map(|it| Step::new(format!("{it}{batch}"), Task::Pause, Wait::Dns));
        turn(&mut record, Ok(Outcome::Expand(steps.to_vec())), batch * 500);
        assert_eq!(steps_to_come(&record), [&steps[0].name, &steps[1].name, "preflight", "dns"]);
        assert_eq!(record.operation.steps.len(), 4);
        (0..2).for_each(|_| turn(&mut record, Ok(Outcome::Done), batch * 500));
    }
    // Each look after a batch has a deadline of its own.
    turn(&mut record, not_yet(10), 25_000);
    assert_eq!(record.state(), State::Installing);
}

fn with_upkeep() -> Record {
    let mut record = record();
    (0..2).for_each(|_| turn(&mut record, Ok(Outcome::Done), 0));
    assert!(record.begin_upkeep(
        &[Step::new("inspect", Task::Inspect, Wait::Cluster)],
        false,
        at(1)
    ));
    record
}

#[test]
fn upkeep_that_fails_leaves_the_cluster_ready_with_a_condition() {
    let mut record = with_upkeep();
    assert_eq!((record.state(), record.next_phase()), (State::Ready, Some(Phase::CheckCluster)));
    turn(&mut record, Ok(Outcome::Failed(Failure::new("Broken", "It broke.", ""))), 2);
    assert_eq!((record.state(), record.next_phase()), (State::Ready, None));
    assert_eq!(record.upkeep.conditions[0].code, "UpkeepFailed");
}

#[test]
fn an_operation_ends_upkeep_and_waits_only_for_its_lease() {
    let mut record = with_upkeep();
    claim(&mut record, 5);
    assert_eq!(begin(&mut record, || Steps::New(Kind::Stop, destroy_steps()), "a"), Ok(true));
    assert_eq!((record.state(), record.due(at(10))), (State::Stopping, Some(at(275))));
    settle(&mut record, Ok(Outcome::Failed(Failure::new("Broken", "It broke.", ""))), 11);
    assert_eq!((record.background.as_ref(), record.due(at(11))), (None, Some(at(10))));
    assert_eq!(
        (steps_to_come(&record), record.operation.failure.is_none()),
        (vec!["remove"], true)
    );
}

//! Stories and mixed faults, all drawn from one number.

use std::num::NonZero;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::changes::Change;
use crate::faults::{Call, Delivery, Fault, Plan, Refusal};
use crate::run::Report;
use crate::story::Operation::{Apply, Destroy, Extend, Install, Scale, Start, Stop};
use crate::story::{Act, Obstacle, Operation, Story};
use crate::subjects::{Distribution, NAMES, Subject};

const SEEDS: &str = "TOUCHPAPER_SEEDS";
const USUAL_SEEDS: Range<u64> = 0..4;
const DAY: Duration = Duration::from_hours(24);
/// Longer than a phase's lease, though not always than rendering's.
const STALL_SECONDS: Range<u64> = 280..1800;

/// Each seed has only some kinds of fault, so that common ones do not drown the rare.
struct Weather {
    random: StdRng,
    kinds: Vec<fn(&mut StdRng) -> Fault>,
    faults_left: u32,
    /// No call fails before this act, so that an install does not use up every fault.
    first_act: usize,
    has_begun: bool,
    call_odds: f64,
    message_odds: f64,
    skew_seconds: i64,
}

const KINDS: [fn(&mut StdRng) -> Fault; 9] = [
    |_| Fault::CrashBefore,
    |_| Fault::CrashAfter,
    |_| Fault::LoseRequest,
    |_| Fault::LoseReply,
    |_| Fault::ErrorBefore,
    |_| Fault::ErrorAfter,
    |random| Fault::Stall(seconds(random, STALL_SECONDS)),
    |random| Fault::Storm(*Refusal::ALL.choose(random).unwrap(), seconds(random, 5..300)),
    |random| match random.random_range(0..12) {
        0 => Fault::Outage(DAY),
        1 => Fault::Storm(Refusal::Unavailable, DAY),
        _ => Fault::Outage(seconds(random, 30..600)),
    },
];

fn seconds(random: &mut StdRng, range: Range<u64>) -> Duration {
    Duration::from_secs(random.random_range(range))
}

impl Weather {
    fn draw(story: &Story, mut random: StdRng) -> Self {
        Self {
            kinds: KINDS.into_iter().filter(|_| random.random_bool(0.4)).collect(),
            faults_left: random.random_range(2..20),
            first_act: if random.random_bool(0.5) {
                0
            } else {
                random.random_range(0..story.acts.len())
            },
            has_begun: false,
            call_odds: random.random_range(0.005..0.04),
            message_odds: *[0.0, 0.05, 0.25].choose(&mut random).unwrap(),
            skew_seconds: *[0, 0, 5, 120].choose(&mut random).unwrap(),
            random,
        }
    }
}

impl Plan for Weather {
    fn begin(&mut self, act: usize) {
        self.has_begun = act >= self.first_act;
    }

    fn fault(&mut self, call: &Call) -> Option<Fault> {
        let odds = if call.is_write { self.call_odds } else { self.call_odds / 2.0 };
        if !self.has_begun || self.faults_left == 0 || !self.random.random_bool(odds) {
            return None;
        }
        self.faults_left -= 1;
        self.kinds.choose(&mut self.random).map(|kind| kind(&mut self.random))
    }

    fn delivery(&mut self) -> Delivery {
        let random = &mut self.random;
        match random.random_bool(self.message_odds).then(|| random.random_range(0..4)) {
            None => Delivery::Once,
            Some(0) => Delivery::Lost,
            Some(1) => Delivery::Late(seconds(random, 1..120)),
            Some(2) => Delivery::Twice(Duration::ZERO),
            Some(_) => Delivery::Twice(seconds(random, 1..900)),
        }
    }

    fn choose(&mut self, workers: usize) -> usize {
        self.random.random_range(0..workers)
    }

    fn skew(&mut self) -> time::Duration {
        time::Duration::seconds(self.random.random_range(-self.skew_seconds..=self.skew_seconds))
    }
}

fn draw_story(seed: u64, random: &mut StdRng) -> Story {
    let clusters = if random.random_bool(0.1) { random.random_range(2..=NAMES.len()) } else { 1 };
    let weight = |subject: &Subject| match subject.distribution() {
        _ if *subject == Subject::OpenShift => 1,
        Distribution::OpenShift | Distribution::Dcos => 2,
        Distribution::Kubernetes => 4,
    };
    let mut draw_subject = |_| *Subject::ALL.choose_weighted(random, weight).unwrap();
    let subjects = Vec::from_iter((0..clusters).map(&mut draw_subject));
    let acts = match subjects[..] {
        [subject] => {
            let lives = if random.random_bool(0.1) { 2 } else { 1 };
            (0..lives).flat_map(|_| draw_life(subject, true, random)).collect()
        }
        _ => {
            let lives = subjects.iter().map(|it| draw_life(*it, false, random)).collect();
            interleave(lives, random)
        }
    };
    let mut story = Story::new(subjects[0], &acts);
    if random.random_bool(0.15) {
        story.times.role_propagation = seconds(random, 60..480);
    }
    Story { subjects, seed, by_queue: random.random_bool(0.4), may_fail: true, ..story }
}

/// The user asks for each operation, and sees to the other clusters before waiting for it.
fn interleave(lives: Vec<Vec<Act>>, random: &mut StdRng) -> Vec<Act> {
    let split = |act| match act {
        Act::Finish(operation) => vec![Act::Interrupt(operation, 0), Act::Await],
        other => vec![other],
    };
    let lives = lives.into_iter().map(|life| life.into_iter().flat_map(split).peekable());
    let (mut lives, mut acts) = (Vec::from_iter(lives.enumerate()), Vec::new());
    while !lives.is_empty() {
        // Asking comes first, so that operations overlap.
        let asks = |index: &usize| lives[*index].1.clone().next() != Some(Act::Await);
        let weighted =
            Vec::from_iter((0..lives.len()).map(|it| (it, if asks(&it) { 4 } else { 1 })));
        let index = weighted.choose_weighted(random, |it| it.1).unwrap().0;
        let (cluster, life) = &mut lives[index];
        acts.extend([Act::TurnTo(*cluster), life.next().unwrap()]);
        if life.peek().is_none() {
            drop(lives.remove(index));
        }
    }
    acts
}

/// From one install to its destroy. An obstacle or an expiry would meet other clusters too.
fn draw_life(subject: Subject, is_alone: bool, random: &mut StdRng) -> Vec<Act> {
    // A bundle is too large for a message.
    if !subject.has_bundle() && random.random_bool(0.06) {
        return vec![Act::InstallAndDestroyAtOnce];
    }
    if random.random_bool(0.2) {
        return vec![Act::Interrupt(Install, random.random_range(1..40)), Act::Finish(Destroy)];
    }
    let mut acts = draw_install(subject, is_alone, random);
    for _ in 0..random.random_range(0..=if is_alone { 2 } else { 1 }) {
        acts.extend(draw_changes(subject, is_alone, random));
    }
    match acts.last_mut() {
        Some(last @ &mut Act::Finish(operation)) if random.random_bool(0.3) => {
            *last = Act::Interrupt(operation, random.random_range(1..20));
        }
        _ if random.random_bool(0.4) => acts.push(Act::Rest(seconds(random, 60..1800))),
        _ => {}
    }
    acts.push(if is_alone && random.random_bool(0.1) { Act::Expire } else { Act::Finish(Destroy) });
    acts
}

fn draw_install(subject: Subject, is_alone: bool, random: &mut StdRng) -> Vec<Act> {
    let obstacles: &[_] = match subject.distribution() {
        _ if subject.has_bundle() || !is_alone => &[],
        Distribution::Kubernetes => &[Obstacle::Network, Obstacle::ControlPlane, Obstacle::Pool],
        _ => &[Obstacle::Network, Obstacle::ControlPlane],
    };
    match obstacles.choose(random).filter(|_| random.random_bool(0.15)) {
        Some(obstacle) => vec![Act::Fail(Install, *obstacle), Act::Finish(Apply(Change::Size))],
        None if random.random_bool(0.1) => {
            let newer = Apply(*[Change::Tags, Change::Timeouts].choose(random).unwrap());
            vec![Act::Interrupt(Install, random.random_range(1..40)), Act::Finish(newer)]
        }
        None => vec![Act::Finish(Install)],
    }
}

/// They leave the cluster ready, with a `ttl` and no schedule.
fn draw_changes(subject: Subject, is_alone: bool, random: &mut StdRng) -> Vec<Act> {
    let mut changes = subject.changes();
    changes.retain(|it| ![Change::Schedule, Change::Protect].contains(it));
    // The six changes of a model take the same steps.
    let weight = |it: &Change| if Change::OF_THE_MODEL.contains(it) { 1 } else { 2 };
    let [first, second] = [(); 2].map(|()| *changes.choose_weighted(random, weight).unwrap());
    let finish = |operations: &[Operation]| operations.iter().copied().map(Act::Finish).collect();
    let moment = random.random_range(1..20);
    let brief = Apply(*[Change::Schedule, Change::Protect].choose(random).unwrap());
    let is_kubernetes = subject.distribution() == Distribution::Kubernetes;
    match random.random_range(0..17) {
        0 => finish(&[Extend]),
        1 => finish(&[brief, brief]),
        2 => finish(&[Scale, Scale]),
        // OpenShift may not be stopped on its first day.
        3 if !subject.is_openshift() => finish(&[Stop, Start]),
        4 | 5 => vec![Act::Interrupt(Apply(first), moment), Act::Finish(Apply(second))],
        6 => vec![Act::Interrupt(Apply(first), moment), Act::Finish(Apply(first))],
        7 if is_alone && is_kubernetes => {
            // A new `ttl` alone does not resume what has failed.
            let other = if second == Change::Ttl { Change::Timeouts } else { second };
            let newer = *[Change::Size, other].choose(random).unwrap();
            vec![Act::Fail(Apply(Change::Size), Obstacle::Pool), Act::Finish(Apply(newer))]
        }
        8 if subject.distribution() != Distribution::Dcos => finish(&[Operation::Revoke]),
        9 if is_kubernetes => finish(&[Apply(Change::Release)]),
        10 if is_kubernetes && subject.members() > 1 => finish(&[Operation::RepairMember]),
        10 if is_kubernetes => finish(&[Operation::RepairWorker]),
        11 if is_kubernetes => finish(&[Operation::Backup, Apply(first), Operation::Restore]),
        12 if is_kubernetes && is_alone => vec![Act::AgeCertificates],
        _ => finish(&[Apply(first)]),
    }
}

fn run(seed: u64) -> (Story, Report) {
    let mut random = StdRng::seed_from_u64(seed);
    let story = draw_story(seed, &mut random);
    let report = story.run(Weather::draw(&story, random));
    (story, report)
}

/// One seed, or a range such as `0..10000`.
fn wanted_seeds() -> Range<u64> {
    let Ok(text) = std::env::var(SEEDS) else { return USUAL_SEEDS };
    let number = |text: &str| text.parse().expect("a seed is a whole number");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[derive(Debug, Default)]
struct Totals {
    seeds: usize,
    calls: usize,
    faults: usize,
    retries: usize,
    conflicts: usize,
    abandoned: usize,
    failed: Vec<u64>,
}

#[test]
fn every_seed_keeps_the_invariants() {
    let seeds = wanted_seeds();
    let is_replay = seeds.clone().count() == 1;
    let (seeds, totals) = (Mutex::new(seeds), Mutex::new(Totals::default()));
    let next = || seeds.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next() {
            let (story, report) = run(seed);
            let mut totals = totals.lock().unwrap();
            totals.seeds += 1;
            totals.calls += report.trace.iter().filter(|line| line.contains(": ")).count();
            totals.faults += report.faults;
            totals.retries += report.retries;
            totals.conflicts += report.conflicts;
            totals.abandoned += report.abandoned;
            if is_replay {
                println!("{story:?}\n{}", report.trace.join("\n"));
            }
            if let Some(violation) = report.violation {
                println!("{SEEDS}={seed} ({:?}) breaks: {violation}", story.subjects);
                totals.failed.push(seed);
            }
        }
    };
    std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZero::get) {
            threads.spawn(work);
        }
    });
    let totals = totals.into_inner().unwrap();
    println!("{totals:?}");
    assert!(totals.seeds > 0 && totals.failed.is_empty(), "replay one with {SEEDS}=SEED");
}

#[test]
fn a_seed_replays_the_same_calls() {
    let mut runs = (100..130).map(|seed| (seed, run(seed).1));
    let (seed, first) = runs.find(|(_, report)| report.faults > 3).unwrap();
    assert_eq!(first.trace, run(seed).1.trace);
}

//! One run: a user goes through a story while a plan makes things go wrong.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, MutexGuard, OnceLock};
use std::time::Duration;

use time::OffsetDateTime;
use time::macros::datetime;
use touchpaper::simulated::{InMemory, SteppedClock};
use touchpaper_azure::{Bus, Clock, Container, Seams};
use touchpaper_engine::{Record, State};
use touchpaper_operations::{App, RECORDS_CONTAINER, setting};
use touchpaper_sandbox::Sandbox;

use crate::capacity::Capacity;
use crate::faults::{Calm, Plan};
use crate::file::File;
use crate::inspection::{Inspector, Shape};
use crate::scheduler::Scheduler;
use crate::secrecy::Secrecy;
use crate::story::Story;
use crate::subjects::{NAMES, STAMP, Subject};
use crate::user::Awaited;
use crate::wire::{self, Wire};

const START: OffsetDateTime = datetime!(2026-12-01 00:10 UTC);
/// How long after the last fault anything may take. It is more than any step's deadline.
pub const PATIENCE: Duration = Duration::from_hours(4);
/// Ends a run in which workers keep each other busy while the clock stands still.
const MOST_CALLS: usize = 200_000;
/// How much of its trace a failed test prints.
const LINES_SHOWN: usize = 3000;

pub struct Run {
    pub story: Story,
    pub scheduler: Scheduler,
    pub inspector: Inspector,
    pub secrecy: Secrecy,
    /// These three reach the store and the queues past all faults.
    pub observer: App,
    pub blobs: Container,
    pub bus: Bus,
    pub clusters: Vec<Tracked>,
    /// The index of the cluster that the present act is about.
    pub at: usize,
    pub report: Report,
    /// The sealed sets whose secrets are known.
    opened: Vec<String>,
}

/// What the user knows of one cluster.
pub struct Tracked {
    pub file: File,
    /// What an undisturbed install has.
    pub model: Option<&'static Shape>,
    pub awaited: Option<Awaited>,
    pub capacity: Capacity,
    /// The `uid` of the life in which the cloud provider has added its security rule.
    pub has_added_rule: Option<String>,
    /// Its boot files have expired during the faults, so it can only be destroyed.
    pub is_abandoned: bool,
    pub planned_failures: usize,
    /// How often a new file has replaced members that may have run `init` before their step failed.
    pub fresh_starts: u32,
}

#[derive(Default)]
pub struct Report {
    pub trace: Vec<String>,
    pub violation: Option<String>,
    pub shape: Option<Shape>,
    pub faults: usize,
    pub requests: usize,
    pub retries: usize,
    /// Requests over HTTP that were refused because an operation was running.
    pub conflicts: usize,
    /// Installs whose boot files expired during the faults, and that could only be destroyed.
    pub abandoned: usize,
    /// Whether an operation ended before the moment at which the story interrupts it.
    pub outran_the_story: bool,
}

impl Story {
    pub fn run(&self, plan: impl Plan + 'static) -> Report {
        self.play(Box::new(plan), true)
    }

    fn play(&self, plan: Box<dyn Plan>, has_models: bool) -> Report {
        let models = Vec::from_iter(self.subjects.iter().map(|it| has_models.then(|| model(*it))));
        // An unoptimised build needs more stack than a test's thread has.
        let thread = std::thread::Builder::new().stack_size(16 << 20);
        std::thread::scope(|scope| {
            thread.spawn_scoped(scope, || self.play_here(plan, &models)).unwrap().join().unwrap()
        })
    }

    fn play_here(&self, plan: Box<dyn Plan>, models: &[Option<&'static Shape>]) -> Report {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let mut run = Run::new(self.clone(), plan, models);
        let _log = run.secrecy.capture_log();
        let panic = catch_unwind(AssertUnwindSafe(|| runtime.block_on(run.act_out()))).err();
        let mut state = run.scheduler.wire.state();
        Report {
            violation: panic
                .map(|it| it.downcast_ref().cloned().unwrap_or_else(|| "a panic".into())),
            trace: std::mem::take(&mut state.trace),
            faults: state.faults,
            ..run.report
        }
    }
}

fn model(subject: Subject) -> &'static Shape {
    static MODELS: [OnceLock<Shape>; Subject::OnStamp as usize + 1] =
        [const { OnceLock::new() }; _];
    MODELS[subject as usize].get_or_init(|| {
        Story::install_and_destroy(subject).play(Box::new(Calm), false).passed().shape.unwrap()
    })
}

impl Report {
    #[track_caller]
    pub fn passed(self) -> Self {
        if let Some(violation) = &self.violation {
            let shown = &self.trace[self.trace.len().saturating_sub(LINES_SHOWN)..];
            panic!("{}\n{violation}", shown.join("\n"));
        }
        self
    }
}

impl Run {
    fn new(story: Story, plan: Box<dyn Plan>, models: &[Option<&'static Shape>]) -> Self {
        let clock = Arc::new(SteppedClock::new(START, story.seed));
        let mut memory = InMemory::new(clock.clone(), Some(story.seed)).unwrap();
        if story.subjects.contains(&Subject::OnStamp) {
            memory.settings.insert(setting::CLOUD, STAMP);
        }
        memory.sandbox.change(|world| world.times = story.times.clone());
        let track = |((&subject, name), &model)| {
            let (has_long_timeouts, edits) = (!story.may_fail, Default::default());
            let file = File { subject, name, has_long_timeouts, edits };
            file.provide(&memory.sandbox);
            Tracked {
                file,
                model,
                awaited: None,
                capacity: Capacity::default(),
                has_added_rule: None,
                is_abandoned: false,
                planned_failures: 0,
                fresh_starts: 0,
            }
        };
        let clusters = story.subjects.iter().zip(NAMES).zip(models).map(track).collect();

        let setting = |name| memory.settings.get(name).unwrap();
        let secrecy = Secrecy::default();
        for name in [setting::CLIENT_SECRET, setting::SEALING_KEY] {
            secrecy.add(name, setting(name));
        }
        let seams = Seams { transport: Arc::new(memory.clone()), clock: clock.clone() };
        let blobs =
            Container::from_connection_string(setting(setting::STORAGE), RECORDS_CONTAINER, &seams);
        let wire = Wire::new(memory.clone(), clock.clone(), secrecy.clone(), plan);
        Self {
            inspector: Inspector::new(memory.sandbox.clone(), story.subjects[0].region()),
            blobs: blobs.unwrap(),
            bus: Bus::from_connection_string(setting(setting::BUS), &seams).unwrap(),
            observer: App::new(&memory.settings, seams).unwrap(),
            scheduler: Scheduler::new(memory, clock, wire, secrecy.clone()),
            report: Report::default(),
            opened: Vec::new(),
            story,
            secrecy,
            clusters,
            at: 0,
        }
    }

    pub fn now(&self) -> OffsetDateTime {
        self.scheduler.clock.now()
    }

    pub fn state(&self) -> MutexGuard<'_, wire::State> {
        self.scheduler.wire.state()
    }

    pub fn sandbox(&self) -> Sandbox {
        self.scheduler.memory.sandbox.clone()
    }

    pub fn cluster(&self) -> &Tracked {
        &self.clusters[self.at]
    }

    pub fn cluster_mut(&mut self) -> &mut Tracked {
        &mut self.clusters[self.at]
    }

    pub fn file(&self) -> &File {
        &self.cluster().file
    }

    pub fn record(&self) -> Option<Record> {
        self.state().ledgers[self.at].record.clone()
    }

    pub fn cluster_state(&self) -> State {
        self.state().ledgers[self.at].state()
    }

    pub async fn run_until_settled(&mut self) {
        let at = self.at;
        self.run_until(|it| it.wire.state().ledgers[at].state().is_settled()).await;
    }

    pub async fn run_until(&mut self, is_over: impl Fn(&Scheduler) -> bool) {
        let start = self.now();
        while !is_over(&self.scheduler) {
            if !self.step().await {
                let (state, calm_at) = (self.cluster_state(), self.state().calm_at.max(start));
                assert!(self.now() < calm_at + PATIENCE, "everything settles: {state:?}");
                self.scheduler.skip(None);
            }
        }
    }

    pub async fn run_to(&mut self, time: OffsetDateTime) {
        loop {
            while self.step().await {}
            if self.now() >= time {
                return;
            }
            self.scheduler.skip(Some(time));
        }
    }

    async fn step(&mut self) -> bool {
        let moved = self.scheduler.step().await;
        let unopened = {
            let state = self.scheduler.wire.state();
            if let Some(invariant) = state.ledgers.iter().find_map(|it| it.violation.as_ref()) {
                panic!("{invariant}");
            }
            assert!(state.trace.len() < MOST_CALLS, "everything settles: {MOST_CALLS} calls");
            let has_new =
                |it: &&Record| it.secrets.values().any(|blob| !self.opened.contains(blob));
            state.records().find(has_new).cloned()
        };
        if let Some(record) = unopened {
            for (set, blob) in &record.secrets {
                if !self.opened.contains(blob) {
                    self.secrecy.learn(&self.observer.engine.open(&record, &[set]).await.unwrap());
                    self.opened.push(blob.clone());
                }
            }
        }
        moved
    }
}

//! Goes through a story in rounds, and strikes in each some calls that no earlier round has, until
//! an undisturbed round makes no call that has not been struck.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use crate::changes::Change;
use crate::faults::{Call, Fault, Plan};
use crate::story::Story;
use crate::subjects::Subject;

/// After a fifth dead worker in a row, a step gives up.
const FAULTS_PER_STEP: usize = 4;

/// A scope, a step or function, and what tells the call from the others there.
type Site = [String; 3];

/// One kind of fault, and the calls that have met it.
#[derive(Clone)]
pub struct Strikes {
    fault: Fault,
    /// What tells a call from the others of its step, if it is to be struck at all.
    identify: fn(&Call) -> Option<String>,
    sites: Arc<Mutex<Sites>>,
}

#[derive(Default)]
struct Sites {
    /// Those of the undisturbed rounds, and whether each has been struck.
    known: BTreeMap<Site, bool>,
    seen_in_round: BTreeSet<Site>,
    is_disturbed: bool,
    rounds: usize,
    violations: Vec<String>,
}

struct Round {
    strikes: Strikes,
    scope: String,
    /// The acts whose calls are struck.
    targets: Vec<usize>,
    act: usize,
    struck: BTreeMap<String, usize>,
}

impl Strikes {
    pub fn new(fault: Fault, identify: fn(&Call) -> Option<String>) -> Self {
        Self { fault, identify, sites: Arc::default() }
    }

    /// Strikes the calls of the acts at `targets`. Stories of one `scope` share their calls. A story
    /// without a round of its own is repeated whole.
    pub fn cover(&self, scope: String, story: &Story, targets: &[usize]) {
        let replayed = std::env::var(REPLAY).ok();
        if replayed.as_ref().is_some_and(|it| *it != scope) {
            return;
        }
        let (before, mut calls) = (self.sites.lock().unwrap().rounds, 0);
        loop {
            let (strikes, targets) = (self.clone(), targets.to_vec());
            let round = Round { strikes, scope: scope.clone(), targets, act: 0, struck: [].into() };
            let report = story.run(round);
            let mut sites = self.sites.lock().unwrap();
            calls += report.trace.len();
            if let Some(violation) = &report.violation {
                let lines =
                    report.trace.iter().filter(|it| it.contains("FAULT") || it.contains("USER"));
                let lines = Vec::from_iter(lines.map(String::as_str));
                let last = lines[lines.len().saturating_sub(SHOWN)..].join("\n");
                sites.violations.push(format!("{last}\n{REPLAY}='{scope}' breaks: {violation}"));
                if replayed.is_some() {
                    println!("{scope}:\n{}", report.trace.join("\n"));
                }
                sites.is_disturbed = false;
                return sites.seen_in_round.clear();
            }
            if !story.round.is_empty() || !sites.end_round() {
                return println!("{scope}: {} rounds, {calls} lines", sites.rounds - before);
            }
        }
    }

    /// Prints what was struck, and fails if any run has.
    pub fn report(&self, what: &str) {
        let sites = self.sites.lock().unwrap();
        let calls = sites.known.values().filter(|is_struck| **is_struck).count();
        println!("{what}: {:?} at {calls} calls, in {} rounds", self.fault, sites.rounds);
        assert!(sites.violations.is_empty(), "{}", sites.violations.join("\n\n"));
        assert!(calls > 0 || std::env::var_os(REPLAY).is_some(), "no call was struck");
    }
}

/// How many of its last acts and faults a failed run prints.
const SHOWN: usize = 30;
/// Names the one scope to run. If that fails, it prints every call.
const REPLAY: &str = "TOUCHPAPER_SCOPE";

/// The changes that take the same steps share a scope.
pub fn scope_of(subject: Subject, change: Change) -> String {
    let is_of_the_model = Change::OF_THE_MODEL.contains(&change);
    format!("{subject:?} {:?}", if is_of_the_model { Change::Size } else { change })
}

impl Sites {
    /// Says whether another is needed.
    fn end_round(&mut self) -> bool {
        let (seen, before) = (std::mem::take(&mut self.seen_in_round), self.known.len());
        self.rounds += 1;
        if std::mem::take(&mut self.is_disturbed) {
            return true;
        }
        for site in seen {
            self.known.entry(site).or_default();
        }
        self.known.len() > before
    }
}

impl Plan for Round {
    fn begin(&mut self, act: usize) {
        self.act = act;
        self.struck.clear();
    }

    fn wants_another_round(&mut self) -> bool {
        self.strikes.sites.lock().unwrap().end_round()
    }

    fn fault(&mut self, call: &Call) -> Option<Fault> {
        let identity =
            (self.strikes.identify)(call).filter(|_| self.targets.contains(&self.act))?;
        // Preflight and upkeep are the same after any operation, and a timer is about no cluster.
        let is_common = call.place.ends_with("preflight")
            || call.place.starts_with("Upkeep")
            || ["check_due", "tend", "reconcile"].contains(&call.place);
        let scope = if is_common { String::new() } else { format!("{} {}", self.scope, self.act) };
        let site = [scope, call.place.to_owned(), identity];
        let sites = &mut *self.strikes.sites.lock().unwrap();
        let struck = self.struck.entry(call.place.to_owned()).or_default();
        match sites.known.get_mut(&site) {
            Some(is_struck @ false) if *struck < FAULTS_PER_STEP => {
                (*is_struck, sites.is_disturbed) = (true, true);
                *struck += 1;
                Some(self.strikes.fault)
            }
            Some(_) => None,
            None => {
                sites.seen_in_round.insert(site);
                None
            }
        }
    }
}

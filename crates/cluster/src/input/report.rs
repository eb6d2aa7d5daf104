//! Collects problems and warnings, so that a user sees all of them at once.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use super::{Trace, WHOLE_FILE};
use crate::{Failure, Installed, Origin, Reference, limits};

#[derive(Default)]
pub struct Report {
    problems: RefCell<Vec<Failure>>,
    warnings: RefCell<Vec<Failure>>,
    /// Problems unless the installed cluster has them already.
    pub(super) if_new: RefCell<Vec<Failure>>,
    pub(super) installed: Installed,
    /// The file's, once that has been read.
    pub(super) cloud: std::cell::Cell<crate::CloudName>,
    /// What references stand for, as far as the caller knows.
    pub(super) supplied: BTreeMap<Origin, Vec<u8>>,
    deferred: RefCell<Vec<Reference>>,
    pub(super) trace: Option<RefCell<Trace>>,
}

impl Report {
    pub fn new(supplied: BTreeMap<Origin, Vec<u8>>, installed: Installed) -> Self {
        Self { supplied, installed, ..Self::default() }
    }

    pub fn tracing(trace: Trace) -> Self {
        Self { trace: Some(trace.into()), ..Self::default() }
    }

    pub fn into_trace(self) -> Trace {
        self.trace.unwrap_or_default().into_inner()
    }

    pub(super) fn defer(&self, reference: Reference) {
        self.deferred.borrow_mut().push(reference);
    }

    /// The references whose secrets were not supplied.
    pub fn take_deferred(&self) -> Vec<Reference> {
        self.deferred.take()
    }

    pub fn problem(&self, problem: Failure) {
        self.problems.borrow_mut().push(problem);
    }

    pub fn take_problems_if_new(&self) -> Vec<Failure> {
        self.if_new.take()
    }

    pub fn warn(&self, warning: Failure) {
        self.warnings.borrow_mut().push(warning);
    }

    /// Whether there are already as many problems as can be shown.
    pub fn is_full(&self) -> bool {
        self.problems.borrow().len() >= limits::PROBLEMS
    }

    /// Whether `place`, or a field around it, is already known to be wrong.
    pub(super) fn covers(&self, place: &str) -> bool {
        self.problems.borrow().iter().take(limits::PROBLEMS).any(|problem| {
            let rest = place.strip_prefix(problem.target());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        })
    }

    /// The problems, then the warnings, each in the order of the file.
    pub fn finish(self) -> (Vec<Failure>, Vec<Failure>) {
        (tidy(self.problems.into_inner()), tidy(self.warnings.into_inner()))
    }
}

fn tidy(mut found: Vec<Failure>) -> Vec<Failure> {
    found.sort_by_key(|problem| problem.line);
    // A field that several parts of a cluster use is reported by each.
    let mut seen = HashSet::new();
    found.retain(|problem| seen.insert((problem.target.clone(), problem.message.clone())));
    if found.len() > limits::PROBLEMS {
        let more = found.len() - limits::PROBLEMS;
        // One of each kind goes first, so that many alike do not hide another.
        let mut kinds = HashSet::new();
        let (firsts, repeats): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|it| kinds.insert((it.message.clone(), it.advice.clone())));
        found = firsts.into_iter().chain(repeats).take(limits::PROBLEMS).collect();
        found.sort_by_key(|problem| problem.line);
        let advice = "Fix those above to see the rest.";
        found.push(Failure::invalid(WHOLE_FILE, format!("has {more} more like these"), advice));
    }
    found
}

//! What a phase reports, and what it may change.

use std::collections::BTreeMap;
use std::time::Duration;

use touchpaper_cluster::{Distribution, Failure};
use touchpaper_plan::{Applied, Step};

use crate::events::Level;
use crate::operation::Scratch;
use crate::reservations::Amounts;
use crate::upkeep::{Health, Inspection};

const MAX_DETAILS: usize = 20;

#[must_use]
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// This cluster turned out not to need the step.
    Skipped,
    /// These steps are to run first, and then this one again.
    Expand(Vec<Step>),
    /// This step is done, and has found that these must follow it.
    Then(Vec<Step>),
    CheckAgain {
        after: Duration,
        waiting_for: String,
    },
    Failed(Failure),
}

impl Outcome {
    pub fn wait(after: Duration, waiting_for: impl Into<String>) -> Self {
        Self::CheckAgain { after, waiting_for: waiting_for.into() }
    }
}

/// Why a phase or a request stopped short.
#[derive(Clone, Debug)]
pub enum Error {
    /// A call to Azure failed. The runner decides whether to try again.
    Azure(touchpaper_azure::Error),
    /// Trying again cannot help.
    Fatal(Failure),
    /// The work ran out of time, or lost one race after another.
    Busy(&'static str),
}

impl Error {
    /// Whether the same call could succeed later.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Azure(error) => {
                matches!(error.reaction(), touchpaper_azure::Reaction::Retry { .. })
            }
            Self::Fatal(_) => false,
            Self::Busy(_) => true,
        }
    }

    pub fn failure(&self) -> Failure {
        match self {
            Self::Azure(error) => azure_failure(error),
            Self::Fatal(failure) => failure.clone(),
            Self::Busy(reason) => Failure::new("Busy", *reason, "Try again."),
        }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let failure = self.failure();
        write!(f, "{}: {}", failure.code, failure.message)
    }
}

impl std::error::Error for Error {}

impl From<touchpaper_azure::Error> for Error {
    fn from(error: touchpaper_azure::Error) -> Self {
        Self::Azure(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Fatal(failure)
    }
}

/// Azure's error, with its main cause first and advice for it.
pub fn azure_failure(error: &touchpaper_azure::Error) -> Failure {
    let main = error.main_cause();
    let others = error.causes.iter().filter(|cause| Some(*cause) != main).take(MAX_DETAILS);
    let details = others.map(|cause| Failure {
        target: cause.target.clone(),
        ..Failure::new(&cause.code, &cause.message, "")
    });
    let target = main.and_then(|cause| cause.target.clone());
    Failure {
        target: target.or_else(|| Some(error.call.clone()).filter(|call| !call.is_empty())),
        details: details.collect(),
        ..Failure::new(error.code(), error.message(), error.advice())
    }
}

/// Committed together with the outcome, or discarded with it.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub applied: Option<Applied>,
    pub scratch: Option<Scratch>,
    /// The blob of each set of secrets sealed during this turn.
    pub secrets: BTreeMap<String, String>,
    pub events: Vec<(Level, String)>,
    pub reservations: Option<BTreeMap<String, Amounts>>,
    /// The desired description, with what its file left open filled in.
    pub distribution: Option<Distribution>,
    pub health: Option<Health>,
    pub inspection: Option<Inspection>,
}

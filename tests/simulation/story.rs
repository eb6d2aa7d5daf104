//! What a user does in a run.

use std::ops::Range;
use std::time::Duration;

use touchpaper_engine::State;
use touchpaper_sandbox::StageTimes;

use crate::changes::Change;
use crate::subjects::{Subject, short_times};

#[derive(Clone, Debug)]
pub struct Story {
    /// One for each cluster. The acts are about the first, until one turns to another.
    pub subjects: Vec<Subject>,
    pub acts: Vec<Act>,
    /// These acts are repeated for as long as the plan wants another round.
    pub round: Range<usize>,
    pub seed: u64,
    pub times: StageTimes,
    /// Whether requests go by the queue wherever they fit in a message.
    pub by_queue: bool,
    /// Whether the faults are enough to excuse a failure that a retry mends.
    pub may_fail: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    /// Asks, and waits for the end.
    Finish(Operation),
    /// Asks, and waits only for so many of the operation's moments.
    Interrupt(Operation, usize),
    /// Waits for the end of the operation that was interrupted.
    Await,
    /// Asks while Azure refuses something, and waits for the failure. Then the refusal ends.
    Fail(Operation, Obstacle),
    /// Queues an install and then its destroy, with no pause, and asks for neither again.
    InstallAndDestroyAtOnce,
    Rest(Duration),
    /// A worker of the first pool dies, and the user waits until the app has replaced it unasked.
    LoseWorker,
    /// The record is made to say that the members' certificates are a year old, and the user waits
    /// until the app has renewed them.
    AgeCertificates,
    /// Waits for the `ttl` to pass.
    Expire,
    /// The acts that follow are about the cluster of this index.
    TurnTo(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Install,
    Extend,
    /// Edits the file, and applies it.
    Apply(Change),
    /// Does by `scale` what [`Change::Count`] does, and edits the file to match.
    Scale,
    Stop,
    Start,
    Retry,
    Backup,
    /// From the newest backup.
    Restore,
    RepairWorker,
    RepairMember,
    Revoke,
    /// Applies the unchanged file, which resumes what has failed.
    ApplyAgain,
    Destroy,
}

/// What Azure fails to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Network,
    ControlPlane,
    /// The new machines of a Kubernetes cluster's first pool.
    Pool,
}

impl Operation {
    /// The state in which it should end.
    pub fn goal(self) -> State {
        match self {
            Self::Stop => State::Stopped,
            Self::Destroy => State::Destroyed,
            _ => State::Ready,
        }
    }

    pub fn change(self) -> Option<Change> {
        match self {
            Self::Apply(change) => Some(change),
            Self::Scale => Some(Change::Count),
            _ => None,
        }
    }
}

impl Story {
    pub fn new(subject: Subject, acts: &[Act]) -> Self {
        Self {
            subjects: vec![subject],
            acts: acts.to_vec(),
            round: 0..0,
            seed: 1,
            times: short_times(),
            by_queue: false,
            may_fail: false,
        }
    }

    pub fn install_and_destroy(subject: Subject) -> Self {
        Self::around(subject, &[])
    }

    /// These acts are its round, between an install and a destroy.
    pub fn around(subject: Subject, round: &[Act]) -> Self {
        let acts = [&[Act::Finish(Operation::Install)], round, &[Act::Finish(Operation::Destroy)]];
        Self { round: 1..1 + round.len(), ..Self::new(subject, &acts.concat()) }
    }

    /// An install that fails, the corrected file, these acts, and a destroy.
    pub fn corrected(subject: Subject, obstacle: Obstacle, then: &[Act]) -> Self {
        let first =
            [Act::Fail(Operation::Install, obstacle), Act::Finish(Operation::Apply(Change::Size))];
        Self::new(subject, &[&first, then, &[Act::Finish(Operation::Destroy)]].concat())
    }

    /// Each kind of upkeep, on each cluster for which it makes other calls. The last act is the
    /// upkeep, and those before it prepare for it.
    pub fn upkeep() -> Vec<(Subject, Vec<Act>)> {
        use Operation::*;
        let finish =
            |operations: &[Operation]| operations.iter().copied().map(Act::Finish).collect();
        vec![
            (Subject::Kubernetes, finish(&[Backup])),
            (Subject::Kubernetes, finish(&[Revoke])),
            (Subject::Bundle, finish(&[Revoke])),
            (Subject::PrivateKubernetes, finish(&[RepairWorker])),
            (Subject::ThreeMembers, finish(&[RepairMember])),
            (Subject::SingleMachines, finish(&[RepairMember])),
            (Subject::ThreeMembers, finish(&[Backup, Restore])),
            (Subject::ThreeMembers, vec![Act::AgeCertificates]),
            (Subject::Kubernetes, vec![Act::Finish(Scale), Act::LoseWorker]),
        ]
    }

    /// Each way in which a corrected file takes up a failed install.
    pub const CORRECTIONS: [(Subject, Obstacle); 8] = [
        (Subject::Kubernetes, Obstacle::Network),
        (Subject::ThreeMembers, Obstacle::ControlPlane),
        (Subject::SingleMachines, Obstacle::ControlPlane),
        (Subject::Kubernetes, Obstacle::Pool),
        (Subject::PrivateKubernetes, Obstacle::Pool),
        (Subject::Dcos, Obstacle::Network),
        (Subject::Dcos, Obstacle::ControlPlane),
        (Subject::OpenShift, Obstacle::ControlPlane),
    ];
}

//! What a look at a pool's machines finds, and which of them stay.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use touchpaper_cluster::Failure;
use touchpaper_plan::{Applied, GroupId, Step};

use crate::Deployment;

/// Where a group's machines are in Azure.
pub enum Home {
    ScaleSet {
        id: String,
    },
    /// Each is named `prefix` and a number.
    Singles {
        group: String,
        prefix: String,
        availability_set_id: String,
    },
}

pub struct Survey {
    pub group: GroupId,
    /// Whether Azure has the group's scale set or availability set.
    pub has_set: bool,
    pub machines: Vec<Surveyed>,
}

#[derive(Clone, Debug, Default)]
pub struct Surveyed {
    pub node: String,
    pub number: u32,
    pub failed: bool,
    /// It has failed, and nothing shows that it ever became a node.
    pub broken: bool,
    /// It has been stopped, deallocated or evicted.
    pub is_off: bool,
    /// Azure has not heard from its agent.
    pub is_silent: bool,
}

/// What a repair has found.
pub struct Findings {
    /// Of the control plane, and of every group of every pool.
    pub surveys: Vec<Survey>,
    /// What [`touchpaper_plan::Script::Readiness`] has answered for each node. Any other counts as Ready.
    pub readiness: BTreeMap<String, char>,
    /// How long the repair has been looking.
    pub elapsed: Duration,
}

#[derive(Debug, PartialEq)]
pub enum Diagnosis {
    /// The nodes that are to be replaced, and the steps that do it.
    Replace(Vec<String>, Vec<Step>),
    /// A node has not been unhealthy for long enough yet.
    Wait(Duration, String),
}

/// What a change to a pool asks of Azure, for preflight.
pub struct Growth {
    /// Makes one of the new machines.
    pub sample: Deployment,
    /// How many are made while every old machine is still there.
    pub added: u32,
    /// How many more each take an old machine's place, with the old size and whether it is Spot.
    pub replacing: Option<(u32, String, bool)>,
}

impl Survey {
    /// Puts last the machines that leave first: broken ones, failed ones, those that are off, those that are cordoned
    /// already, and then the highest numbers.
    pub(crate) fn sort(&mut self, cordoned: &BTreeSet<String>) {
        self.machines.sort_by_key(|it| {
            (it.broken, it.failed, it.is_off, cordoned.contains(&it.node), it.number)
        });
    }

    pub(crate) fn count(&self) -> u32 {
        self.machines.len() as u32
    }

    pub(crate) fn numbers(&self) -> BTreeSet<u32> {
        self.machines.iter().map(|it| it.number).collect()
    }

    /// The lowest free numbers that would bring it to `count` machines.
    pub(crate) fn numbers_to_add(&self, count: u32, applied: &Applied) -> Vec<u32> {
        let mut taken = self.numbers();
        taken.extend(applied.retired.iter().filter(|it| it.0 == self.group).map(|it| it.1));
        (0..)
            .filter(|it| !taken.contains(it))
            .take(count.saturating_sub(self.count()) as usize)
            .collect()
    }
}

pub(crate) fn cannot_scale(message: impl Into<String>, advice: impl Into<String>) -> Failure {
    Failure::new("CannotScale", message, advice)
}

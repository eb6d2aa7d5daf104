//! Records, tickets, the runner and the schedule. The record is the truth and a message is only a
//! nudge. Nothing here knows a distribution.

mod caller;
mod claims;
mod engine;
mod events;
mod failure;
mod lateness;
mod order;
mod outcome;
mod record;
mod refusals;
mod requests;
mod retry;
mod rotation;
mod runner;
mod schedule;
mod seal;
mod store;
mod summary;
mod tending;
mod ticket;
mod timetable;
mod tombstones;
mod transition;
mod upkeep;
mod vault;

#[cfg(test)]
mod tests;

pub use caller::{Caller, Owner};
pub use claims::{Amounts, total};
pub use engine::Engine;
pub use events::{Event, Level, MAX_EVENTS};
pub use failure::Failure;
pub use lateness::Amends;
pub use order::{Decide, Order, Steps};
pub use outcome::{Changes, Error, Outcome};
pub use record::{Kind, Progress, Record, SUBMITTED, State, later};
pub use refusals::Refusal;
pub use requests::{Action, Answer, Request, Submission};
pub use runner::{Turn, Work};
pub use seal::Keys;
pub use store::{Store, Stored};
pub use summary::Summary;
pub use tending::TEND_QUEUE;
pub use ticket::Ticket;
pub use tombstones::Grave;
pub use upkeep::{Condition, News};

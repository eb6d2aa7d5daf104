//! Lays an operation's steps along a line of time, for the fleet page and the terminal.

use time::{Duration, OffsetDateTime};

use super::view::{ClusterView, StepState};

pub struct Timeline<'a> {
    pub rows: Vec<Row<'a>>,
    pub total: Duration,
}

/// A step, or an earlier try at one.
pub struct Row<'a> {
    pub name: &'a str,
    pub state: StepState,
    /// From the operation's start. The time in which it waited for a retry is left out.
    pub span: Option<(Duration, Duration)>,
    pub note: Option<String>,
}

impl<'a> Timeline<'a> {
    /// A step that is running counts until `now`, if that is known.
    pub fn of(cluster: &'a ClusterView, now: Option<OffsetDateTime>) -> Self {
        let (steps, tries) = (&cluster.steps, &cluster.failed_tries);
        let starts =
            steps.iter().filter_map(|it| it.started_at).chain(tries.iter().map(|it| it.started_at));
        let starts = Vec::from_iter(starts);
        let idle = Vec::from_iter(tries.iter().map(|failed| {
            let later =
                starts.iter().filter(|at| **at >= failed.ended_at && **at != failed.started_at);
            (failed.ended_at, later.min().copied().unwrap_or(failed.ended_at))
        }));
        let offset = |time: OffsetDateTime| {
            let waits =
                idle.iter().filter(|(_, end)| *end <= time).map(|(start, end)| *end - *start);
            time - starts.iter().copied().min().unwrap_or(time) - waits.sum::<Duration>()
        };
        let mut rows = Vec::from_iter(steps.iter().map(|step| {
            let times = step.started_at.zip(step.ended_at.or(now));
            Row {
                name: &step.name,
                state: step.state,
                span: times
                    .filter(|_| step.state != StepState::Skipped)
                    .map(|(from, to)| (offset(from), offset(to))),
                note: step.waiting_for.as_ref().map(|what| format!("waiting for {what}")),
            }
        }));
        for failed in tries {
            let span = (offset(failed.started_at), offset(failed.ended_at));
            let is_later = |row: &Row| {
                row.state != StepState::Skipped && row.span.is_none_or(|(start, _)| start > span.0)
            };
            let place = rows.iter().position(is_later).unwrap_or(rows.len());
            let note = Some(format!("{}, and then retried", failed.code));
            rows.insert(
                place,
                Row { name: &failed.step, state: StepState::Failed, span: Some(span), note },
            );
        }
        let total = rows.iter().filter_map(|row| Some(row.span?.1)).max().unwrap_or_default();
        Self { rows, total }
    }

    /// From 0 to 1.
    pub fn fraction(&self, offset: Duration) -> f64 {
        offset / self.total.max(Duration::SECOND)
    }
}

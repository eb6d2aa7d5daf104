//! Follows an operation to its end, and shows each step as it goes.

use std::collections::BTreeSet;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use time::OffsetDateTime;
use touchpaper_handlers::view::{ClusterView, StepState};

use crate::client::{Client, NOT_FOUND, Reply, path_of, with_uid};
use crate::exit::{Exit, Result};
use crate::show;

const SIMULATED_LOOK: Duration = Duration::from_millis(100);
const REAL_LOOK: Duration = Duration::from_secs(5);

/// Ends when the cluster has settled. `first` is the reply that started the operation.
pub async fn follow(client: &mut Client, first: Reply<ClusterView>) -> Result<Reply<ClusterView>> {
    let (path, uid) = (path_of(&first.value.name)?, first.value.uid.clone());
    let mut display = Display::new();
    let mut latest = first;
    while !latest.value.state.is_settled() {
        display.update(&latest.value);
        pause(client).await;
        latest = match client.get::<ClusterView>(&with_uid(&path, &uid)).await {
            Ok(reply) if reply.value.uid != uid => return Err(replaced()),
            Err(Exit::Failed(failure)) if failure.code == NOT_FOUND => return Err(replaced()),
            reply => reply?,
        };
        if latest.value.state.is_settled() {
            display.update(&latest.value);
        }
    }
    Ok(latest)
}

/// The time between two looks at a cluster.
pub async fn pause(client: &Client) {
    tokio::time::sleep(if client.simulated { SIMULATED_LOOK } else { REAL_LOOK }).await;
}

fn replaced() -> Exit {
    let message = "The cluster is gone, and another now has its name.";
    Exit::failed("ClusterReplaced", message, "See `touchpaper status` for the new one.")
}

/// A line for each finished step. A terminal also gets a spinner for the running one, and a log
/// gets a line whenever that one waits for something new.
struct Display {
    spinner: ProgressBar,
    /// The operation on show, and the steps that have had their line. Batches come and go, so a
    /// step is known by its name and its end.
    shown: (String, BTreeSet<(String, Option<OffsetDateTime>)>),
    waiting: String,
}

impl Display {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {wide_msg}");
        let spinner = ProgressBar::new_spinner()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        spinner.enable_steady_tick(SIMULATED_LOOK);
        Self { spinner, shown: Default::default(), waiting: String::new() }
    }

    fn update(&mut self, view: &ClusterView) {
        let operation = show::word(view.operation);
        if self.shown.0 != operation {
            self.shown = (operation, BTreeSet::new());
        }
        for (index, step) in view.steps.iter().enumerate() {
            let key = (step.name.clone(), step.ended_at);
            if self.shown.1.contains(&key) {
                continue;
            }
            let title = format!("[{:2}/{}] {}", index + 1, view.steps.len(), step.name);
            let ending = match (step.state, show::took(step)) {
                (StepState::Skipped, _) => "skipped".to_owned(),
                (state, Some(took)) => {
                    format!("{} after {}", show::word(state), show::duration(took))
                }
                _ => return self.show_running(title, step.waiting_for.as_deref()),
            };
            self.spinner.suspend(|| show::note(format!("{title}: {ending}")));
            self.shown.1.insert(key);
        }
    }

    fn show_running(&mut self, title: String, waiting_for: Option<&str>) {
        let line = waiting_for.map_or(title.clone(), |what| format!("{title}: waiting for {what}"));
        if self.spinner.is_hidden() && waiting_for.is_some() && line != self.waiting {
            show::note(&line);
        }
        self.spinner.set_message(show::printable(&line).replace('\n', " "));
        self.waiting = line;
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.spinner.finish_and_clear();
    }
}

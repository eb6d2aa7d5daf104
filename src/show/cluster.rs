//! One cluster: its state, its addresses and a timeline of its steps.

use std::path::Path;

use time::Duration;
use touchpaper_engine::State;
use touchpaper_handlers::view::{ClusterView, Row, StepView, Timeline};

use super::{dollars, duration, rate, table, time, word};

const BAR_WIDTH: f64 = 40.0;

pub fn cluster(view: &ClusterView, simulated: bool, kubeconfig: Option<&Path>) -> String {
    let place = if simulated { "simulated Azure" } else { "Azure" };
    let heading = format!(
        "{}: {} ({} in {}, {place})",
        view.name,
        word(view.state),
        view.distribution,
        view.region
    );
    let health = (view.state != State::Destroyed).then(|| [label("health"), word(view.health)]);
    let mut facts = Vec::from_iter(health);
    facts.extend(view.version.clone().map(|version| [label("version"), version]));
    facts.extend(view.endpoints.iter().map(|(name, address)| [label(name), address.clone()]));
    facts.extend(kubeconfig.map(|path| [label("kubeconfig"), path.display().to_string()]));
    facts
        .extend(view.pools.iter().map(|(name, count)| [label("pool"), format!("{name}: {count}")]));
    facts.extend(view.tags.iter().map(|(key, value)| [label("tag"), format!("{key}: {value}")]));
    facts.extend(view.users.iter().map(|it| {
        [label("user"), format!("{}: {}, until {}", it.name, word(it.role), time(it.expires_at))]
    }));
    facts.extend(
        view.backups.iter().map(|it| {
            [label("backup"), format!("{} ({}, {})", it.id, word(it.reason), it.version)]
        }),
    );
    facts.extend(view.owner.as_ref().map(|it| [label("owner"), it.label().to_owned()]));
    facts.extend(view.offered_to.as_ref().map(|it| [label("offered to"), it.label().to_owned()]));
    facts.extend(view.protect.then(|| [label("protected"), "from destroy".to_owned()]));
    let is_gone = view.state == State::Destroyed;
    facts.extend(view.expires_at.filter(|_| !is_gone).map(|at| [label("expires"), time(at)]));
    facts.extend(view.pool.as_ref().map(|pool| match &view.claim {
        Some(id) => [label("claim"), format!("{id}, from the pool {pool}")],
        None => [label("spare"), format!("of the pool {pool}")],
    }));
    let (accrued, hourly) = (dollars(view.cost.accrued), rate(view.cost.hourly));
    let prices = if simulated { "simulated" } else { "list" };
    let spent = if is_gone { "in all".to_owned() } else { format!("so far, and {hourly} an hour") };
    facts.push([label("cost"), format!("{accrued} {spent}, estimated from {prices} prices")]);
    facts.extend(view.notices.iter().map(|notice| [label("note"), notice.replace('\n', " ")]));
    facts.extend(
        view.conditions.iter().map(|it| [label("drift"), format!("{}: {}", it.code, it.message)]),
    );
    facts.extend(view.removed.iter().map(|id| [label("removed"), id.clone()]));
    facts.extend(
        view.kept.iter().map(|kept| [label("kept"), format!("{}: {}", kept.id, kept.reason)]),
    );
    let sections = [format!("{heading}\n"), table(&facts), timeline(view, simulated)];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn label(name: &str) -> String {
    let mut letters = name.chars();
    let first = letters.next().unwrap_or_default().to_ascii_uppercase();
    if name == "api" { "  API".to_owned() } else { format!("  {first}{}", letters.as_str()) }
}

pub fn took(step: &StepView) -> Option<Duration> {
    Some(step.ended_at? - step.started_at?)
}

fn timeline(view: &ClusterView, simulated: bool) -> String {
    let timeline = Timeline::of(view, None);
    let row = |row: &Row| {
        let took = row.span.map(|(from, to)| duration(to - from));
        let picture = row.note.clone().or(row.span.map(|span| bar(&timeline, span)));
        [
            format!("  {}", row.name),
            word(row.state),
            format!("{:>6}", took.unwrap_or_default()),
            picture.unwrap_or_default(),
        ]
    };
    let clock = if simulated { " of simulated time" } else { "" };
    let rows = Vec::from_iter(timeline.rows.iter().map(row));
    let (operation, total) = (word(view.operation), duration(timeline.total));
    format!("Timeline of the {operation}, {total}{clock}:\n{}", table(&rows))
}

fn bar(timeline: &Timeline, (from, to): (Duration, Duration)) -> String {
    let [from, to] = [from, to].map(|it| (timeline.fraction(it) * BAR_WIDTH).round() as usize);
    let mark = if to > from { "█".repeat(to - from) } else { "▏".to_owned() };
    format!("{}{mark}", " ".repeat(from))
}

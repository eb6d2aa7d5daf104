//! A chart of what the fleet has cost, by the hour while its history is short, and then by the day.

use maud::{Markup, html};
use time::OffsetDateTime;
use touchpaper_engine::Spend;
use touchpaper_operations::wording::{dollars, time};

const HOUR: i64 = 60 * 60;
const DAY: i64 = 24 * HOUR;

pub struct Chart {
    unit: &'static str,
    /// The start of each hour or day in UTC, and what was spent in it.
    bars: Vec<(String, f64)>,
}

impl Chart {
    pub fn of(spend: &Spend, now: OffsetDateTime) -> Self {
        let now = now.unix_timestamp();
        let (unit, width, count, length) = match now - spend.start().unwrap_or(now) {
            ..DAY => ("hour", HOUR, 25, "2027-01-01 00:00".len()),
            _ => ("day", DAY, 30, "2027-01-01".len()),
        };
        let bars = (0..count).rev().filter_map(|back| {
            let start = (now / width - back) * width;
            let label = time(OffsetDateTime::from_unix_timestamp(start).ok()?);
            Some((format!("{label:.length$}"), spend.between(start, start + width)))
        });
        Self { unit, bars: bars.collect() }
    }

    pub fn total(&self) -> f64 {
        self.bars.iter().map(|(_, amount)| amount).sum()
    }

    pub fn period(&self) -> &'static str {
        if self.unit == "hour" { "24 hours" } else { "30 days" }
    }

    pub fn section(&self) -> Markup {
        let most = self.bars.iter().map(|(_, amount)| *amount).fold(0.0, f64::max);
        let (slot, percent) = (100.0 / self.bars.len() as f64, |value: f64| format!("{value:.2}%"));
        let summary = format!(
            "Spend in each {} of the last {}, at most {}",
            self.unit,
            self.period(),
            dollars(Some(most))
        );
        html! {
            section #spend aria-labelledby="spend-title" {
                h2 #spend-title { "Spend by " (self.unit) }
                p.axis.top { span { (dollars(Some(most))) } }
                svg role="img" aria-label=(summary) {
                    @for (index, (label, amount)) in self.bars.iter().enumerate() {
                        @let height = if most > 0.0 { amount / most * 100.0 } else { 0.0 };
                        rect x=(percent(slot * (index as f64 + 0.1))) width=(percent(slot * 0.8))
                            y=(percent(100.0 - height)) height=(percent(height)) {
                            title { (label) ": " (dollars(Some(*amount))) }
                        }
                    }
                }
                p.axis { @for (label, _) in self.bars.first().into_iter().chain(self.bars.last()) { span { (label) } } }
                details {
                    summary { "Figures" }
                    p.quiet { "Estimates from list prices, with the destroyed clusters, and without those that have no price. Times are UTC." }
                    table {
                        thead { tr { th { "From" } th.number { "Spent" } } }
                        tbody { @for (label, amount) in self.bars.iter().rev() { tr { td { (label) } td.number { (dollars(Some(*amount))) } } } }
                    }
                }
            }
        }
    }
}
